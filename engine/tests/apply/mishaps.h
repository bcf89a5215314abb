/* Makes the engine's calls fail in turn, and notes what it says, records and writes. */
#pragma once

#include "changes/git.h"

#include <sys/types.h>

#define ALLOCATIONS "malloc calloc reallocarray strdup strndup arena_take arena_copy"
#define WRITES                                                                              \
	"create mkdirat symlinkat renameat renameat2 write pwrite ftruncate fchown fchmod " \
	"fgetxattr fsetxattr fremovexattr fsync syncfs close fd_random faccessat"

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WRAP(type, call, parameters)   \
	type __real_##call parameters; \
	type __wrap_##call parameters; \
	type __wrap_##call parameters
#define FAILS(type, failure, call, name, parameters, ...)                           \
	WRAP(type, call, parameters)                                                \
	{                                                                           \
		return strikes(#call, name) ? failure : __real_##call(__VA_ARGS__); \
	}
/* NOLINTEND(bugprone-macro-parentheses) */

struct mishap {
	/* With spaces between. "create" is an openat() for writing, and "close" is of such a file.
	 */
	const char *calls;
	size_t turn;        /* from 1 */
	int error;          /* 0 lets the call go on */
	bool lasts;         /* for all later ones too, which is as if the process had been killed */
	const char *edit;   /* for put(), just before that call */
	const char *name;   /* NULL, or the start of the name of the one file that it is about */
	void (*then)(void); /* called just before each call that it strikes */
};

struct world {
	struct buf said, recorded;
	const char *noted_calls; /* these are added to `calls` */
	struct buf calls;
	size_t commits, open_records;
	uid_t uid;          /* 0 for the real one */
	uint64_t paused_us; /* the clock jumps by a hundred times each pause, and none is made */
	void (*on_pause)(void);
	bool renames_plainly;    /* as on a file system where rename takes no flags */
	bool dies_at_rename;     /* from the first such rename on, nothing more is written */
	bool remembers_git;      /* the user's git gives the answer that it gave before */
	const char *git_says[3]; /* in the answer to this command, this text becomes that */
	bool shows_opaque;       /* an overlay's opaque folder gets a file "opaque" instead */
	/* For ../workspace/sweep.c: the errno of any call, a new descriptor's number, and git. */
	int (*error_of)(const char *call);
	int (*renumber)(int fd);
	err_t (*git)(const struct git_call *call, const char *const *words, struct why *why);
};

extern struct world world;

/* Whether that call is to fail now. If so, errno is set. */
bool strikes(const char *call, const char *name);
void mishap_plan(struct mishap mishap);
/* Ends it, and gives the call that it struck, or NULL. */
const char *mishap_end(void);
void world_reset(void);
