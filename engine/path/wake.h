#pragma once

/* Called from the event loop, never from within the call that was given it: "ask me again". */
struct wake {
	void (*call)(void *context);
	void *context;
};
