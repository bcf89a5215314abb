/* The matrix's probe: each verb tries one way out, and its outcome is printed as one line. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A verb gives "ok", the name of an errno, or what a server or proxy answered. */
struct verb {
	const char *name;
	int argument_count;
	const char *(*run)(char **arguments);
};

/* Each ends with an empty row. */
extern const struct verb network_verbs[], proxy_verbs[], local_verbs[], mediator_verbs[],
	call_verbs[];

/* "ok" unless `result` is negative. */
const char *outcome(long result);
/* A socket with time limits, or -1. */
int timed_socket(int family, int type, int protocol);
/* Connects to the first address of the host. -1 and errno otherwise; ENXIO if it has none. */
int dial(const char *host, const char *port, int type, int protocol);
/* Sends the text and waits for any reply. A status line other than 200 is the outcome. */
const char *exchange(int fd, const char *text);
