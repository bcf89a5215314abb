#pragma once

#include <event2/event.h>

/* NULL on failure. Where libevent gives up by itself, the process ends with Postern's own code. */
struct event_base *loop_new(void);
