#include "base/loop.h"

#include "base/say.h"

#include <unistd.h>

static void on_log(int severity, const char *text)
{
	if (severity == EVENT_LOG_ERR)
		say("the event loop failed: %s", text);
}

/* libevent would exit with 1, which reads as the job's own status. */
static void on_fatal(UNUSED int code)
{
	_exit(EXIT_BROKEN);
}

struct event_base *loop_new(void)
{
	event_set_log_callback(on_log);
	event_set_fatal_callback(on_fatal);
	return event_base_new();
}
