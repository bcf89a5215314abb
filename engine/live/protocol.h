/*
 * What a running box's supervisor and a command that works on its files say to each other. The
 * command also sends SIGNER_EVENT and SIGNER_PING, as it would to a signer. It asks one thing at a
 * time.
 */
#pragma once

#define LIVE_SOCKET "changes.sock"

enum { LIVE_MAX_SCAN_BYTES = 16 << 20, LIVE_MAX_MESSAGE_BYTES = LIVE_MAX_SCAN_BYTES + 64 };

enum live_message {
	/*
	 * Unasked: a byte that says whether there are secrets, the state folder and the run's name.
	 * Beside it: the run's locked folder, a pipe that closes once the job has gone, and perhaps
	 * the workspace as the job has it mounted.
	 */
	LIVE_HELLO = 128,
	/* Each is answered with a LIVE_ANSWER of one byte. */
	LIVE_STATE, /* enum live_state */
	LIVE_PAUSE, /* a byte: whether the job is to stand still. Hanging up ends that too */
	LIVE_SCAN,  /* bytes: 0 if they hold no secret's value */
	LIVE_ANSWER,
};

enum live_state { LIVE_RUNNING, LIVE_HELD, LIVE_ENDED };
