/* What the path dials here: no packet leaves, for each connect() gets a socket pair or an error. */
#pragma once

#include "base/channel.h"
#include "path/route.h"
#include "tests/support/pretend.h"
#include "tests/support/record.h"
#include "tests/support/transcript.h"

#include <event2/event.h>

struct world {
	int errors[256];  /* of connect(), by the address's last byte; 0 connects */
	int servers[256]; /* the far end of the newest connection to each, or -1 */
	char dialled[1024];
	int absent_family;
	struct sockaddr_storage newest; /* answers seem to come from here */

	struct event *timer; /* the newest that was set */
	long timer_ms;
	void (*before_turn)(void); /* with this, no turn of the loop waits */

	struct route route;
	struct path path;
	size_t wakes;
};

extern struct world world;

/* The route is a direct one, with no resolver. */
void world_begin(void);
/* Takes the route through a proxy at address 200, as `user` with the password "word". */
void world_use_proxy(enum path_kind kind, const char *user);
/* Fails the test if anything was left. */
void world_end(void);

void world_turn(void);
void world_wake(void *context);
/* The addresses and ports since the last call. */
const char *world_dialled(void);
/* What that server has been sent since the last call. At its end, "(closed)". */
const char *world_heard(uint8_t server);
/* Sends bytes, spelt as in transcript.h, and turns the loop. */
void world_say(uint8_t server, const char *bytes);

/* The addresses have spaces between. */
struct addresses list_of(const char *text);
const char *text_of_list(const struct addresses *list);
struct destination destination_of(const char *text);
bool is_open(int fd);
