/*
 * The job's standard streams. A descriptor gives more than bytes: a file's mode and times, a pipe's
 * other end, a socket in the host's network. So the job gets a stand-in, and we move the bytes.
 */
#pragma once

#include "wall/input.h"
#include "wall/view.h"

#include <event2/event_struct.h>

enum { STREAM_COUNT = 3, STREAM_MAX_COPY_BYTES = 64 << 20 };

enum stream_way {
	STREAM_AS_IT_IS,
	STREAM_REOPENED, /* a terminal or /dev/null, which init holds through a read-only mount */
	STREAM_RELAYED,
};

struct inlet {
	struct input source;
	int copy, pipe; /* the job reads one of these; the other is -1 */
	struct input_funnel funnel;
	struct buf peeked;
	size_t written; /* of those */
	struct event readable, drained;
};

struct outlet {
	int pipe, to;
	bool is_file; /* which never makes a writer wait for a reader */
	struct buf held;
	int error; /* of a write, unless its reader had only left */
	struct event readable, writable, abandoned;
};

struct streams {
	enum stream_way ways[STREAM_COUNT];
	struct inlet inlet;
	struct outlet outlets[2];
};

void streams_init(struct streams *streams);
/* Removes from our input what the job has read. It may be called more than once. */
void streams_fini(struct streams *streams);

/* `shared` is the view of a job that sees the host's files, and NULL for a box. */
enum stream_way stream_choose_way(int fd, const struct view *shared);
/* In the process that builds the wall, while it sees the host's mounts: replaces `fd`. */
MUST_USE err_t stream_reopen(int fd, struct why *why);

/* Sets `theirs` for each relayed stream. The caller closes those, also after a failure. */
MUST_USE err_t streams_start(struct streams *streams, struct event_base *loop,
			     int theirs[STREAM_COUNT]);
/* Writes what the job has written, as far as that needs no wait. True if that was all. */
bool streams_flush(struct streams *streams);
/* Whether our standard output and error lead to one place. */
bool streams_share_output(void);
