/* Makes the engine's calls fail in turn, and notes what it says, records and writes. */
#pragma once

#include "base/buf.h"

#include <sys/types.h>

#define ALLOCATIONS "malloc calloc reallocarray strdup strndup arena_take arena_copy"
#define WRITES                                                                              \
	"create mkdirat symlinkat renameat renameat2 write pwrite ftruncate fchown fchmod " \
	"fgetxattr fsetxattr fremovexattr fsync syncfs close fd_random faccessat"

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
};

extern struct world world;

void mishap_plan(struct mishap mishap);
/* Ends it, and gives the call that it struck, or NULL. */
const char *mishap_end(void);
void world_reset(void);
