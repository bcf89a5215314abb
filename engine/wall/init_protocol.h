/* What the supervisor and init, the first process behind the wall, say to each other. */
#pragma once

#include "base/channel.h"
#include "base/strings.h"

enum { INIT_MAX_MESSAGE_BYTES = 16 << 20, INIT_MAX_COMMANDS = 256, INIT_STREAMS = 3 };

/*
 * In INIT_SIGNAL: every process behind the wall. After SIGTERM to them all, an INIT_STATUS with
 * this id says that none is left.
 */
#define INIT_EVERYONE UINT32_MAX
/* In place of an errno: the starting folder is closed, or the command is there and cannot load. */
enum { INIT_BAD_FOLDER = 4096, INIT_NO_INTERPRETER };

enum init_message {
	/* From the process that builds the wall, before it becomes init. */
	INIT_BUILT,
	INIT_FAILED, /* a string */
	/* To init. */
	INIT_SPAWN,  /* struct init_spawn, beside the three standard streams */
	INIT_SIGNAL, /* struct init_note: id, signal; `error` is 1 to signal the whole group */
	INIT_MAKE,   /* struct init_note: id, enum init_thing, and a forward's port */
	/* From init. */
	INIT_STATUS, /* struct init_note: id, wait status (ended or stopped), errno of a failed
			start */
	INIT_MADE,   /* struct init_note: id, how many descriptors are beside it, errno */
	/*
	 * To init: a 16-bit port and the 4 or 16 bytes of an address of the job's. INIT_MADE brings
	 * sockets to dial it with, as the job's own command; from a VM's bridge they are connected.
	 */
	INIT_REACH,
};

enum init_thing {
	INIT_TERMINAL,         /* its master side, then its other side */
	INIT_LOOPBACK_SOCKETS, /* an unconnected TCP socket for IPv4 and, if it can, one for IPv6 */
	INIT_FORWARD_SOCKETS,  /* the same, once a VM's guest listens on that port too */
	INIT_UNIX_LISTENER,    /* a socket that listens at INIT_LISTENER_PATH */
};

/* A box has that folder to itself. */
#define INIT_LISTENER_PATH "/dev/shm/postern.socket"

enum init_session {
	INIT_SHARED_SESSION, /* a process group in init's session, so that it can be suspended */
	INIT_FOREGROUND,     /* the same, in front on the terminal that is its standard input */
	INIT_OWN_SESSION,    /* a session of its own, with that terminal if it is one */
};

struct init_spawn {
	uint32_t id;
	enum init_session session;
	uint64_t ignored_signals; /* bit n: signal n + 1 */
	uint8_t own_streams;      /* a bit for each that is init's own, in place of the one sent */
	const char *folder;
	struct strings argv, environment;
};

struct init_note {
	uint32_t id, value, error;
};

void init_spawn_put(struct channel *ch, const struct init_spawn *spawn);
/* The caller owns the lists; `folder` points into the body. */
MUST_USE err_t init_spawn_get(struct cursor body, struct init_spawn *out);
/* The same with its streams. Release them all, whether or not it succeeds. */
MUST_USE err_t init_spawn_take(struct channel *ch, struct cursor body, struct init_spawn *out,
			       int streams[INIT_STREAMS]);
void init_spawn_release(struct init_spawn *spawn, int streams[INIT_STREAMS]);
void init_note_put(struct channel *ch, enum init_message type, struct init_note note);
MUST_USE err_t init_note_get(struct cursor body, struct init_note *out);
