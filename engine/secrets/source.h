/*
 * Where a value comes from, and one reading of it. A child does the reading, so that it has a time
 * limit, and so that nothing else in a login file comes into the supervisor's memory.
 */
#pragma once

#include "base/buf.h"
#include "policy/secrets/binding.h"

#include <sys/stat.h>
#include <sys/types.h>

enum { SOURCE_MAX_JSON_BYTES = 16 << 20, SOURCE_DEFAULT_SECONDS = 60 };

/* `{ 0 }` is an empty one. */
struct source {
	const struct secret_binding *binding;
	char *path;                     /* of a file; absolute */
	struct stat status;             /* of that, just before it was last read */
	struct strings words;           /* of a command */
	const struct strings *folders;  /* that a command is kept clear of */
	const struct strings *withheld; /* "VARIABLE=..." for each that a command does not get */
	uint64_t limit_seconds;
	uint64_t expiry; /* of the last value, in seconds since 1970; 0 if not known */
	bool renews;
};

/* One that is under way. */
struct reading {
	pid_t pid;
	int fd;
	uint64_t deadline_ms;
};

void source_fini(struct source *source);

/* No `why` below holds any part of a value or a command. Each reads on from the secret's name. */
/* The first reading, for which a command may use the terminal. Adds the value to `out`. */
MUST_USE err_t source_read(struct source *source, struct why *why, struct buf *out);

/* A later one, which nobody waits for. Finish each that has started. */
MUST_USE err_t reading_start(struct source *source, struct why *why, struct reading *out);
/* Waits until `fd` is readable, or the deadline has passed. */
MUST_USE err_t reading_finish(struct reading *reading, struct source *source, struct why *why,
			      struct buf *out);

/*
 * Whether the text of a --secret names a variable, a file or a field that has a value now.
 * `why` is set only if a file could not be read, and then reads on from "cannot read it ".
 */
bool secret_source_has_value(const char *text, struct why *why);
