/*
 * The workspace as it was when the box started: an index, and one file of all contents. The job
 * sees neither.
 */
#pragma once

#include "base/mapping.h"
#include "changes/ignore.h"

#include <sys/stat.h>

/* In the run's folder. The tree is the job's: the private copy, or the overlay's upper layer. */
#define START_FOLDER "workspace"
#define START_INDEX START_FOLDER "/start"
#define START_CONTENTS START_FOLDER "/contents"
#define START_AMENDMENTS START_FOLDER "/amendments" /* see amend.h */
#define START_TREE START_FOLDER "/tree"
/* Once this index is there, the pair counts in place of the first. */
#define START_NEXT_INDEX START_FOLDER "/start.next"
#define START_NEXT_CONTENTS START_FOLDER "/contents.next"
/* A name may hold a line end, but no path to a file has one alone between doubled slashes. */
#define START_PATH_END "//\n//"

struct start_file {
	char *path;    /* from the workspace */
	uint32_t mode; /* as git has it; 0 once the entry is dropped */
	bool tracked;
	bool seen; /* by a scan */
	uint64_t offset, size;
	uint64_t inode, changed_ns, modified_ns; /* of the copy: while they hold, it is unchanged */
};

struct start {
	char *workspace;
	char *policy_file; /* absolute paths, parted by START_PATH_END; or "" */
	char *git_folder;  /* likewise; it may lie in the workspace under any name */
	struct ignore_rules rules;
	struct start_file *files;
	size_t count, capacity;
	int contents_fd;
	uint64_t contents_bytes;
	struct mapping contents; /* once loaded */
	struct mapping dropped; /* once loaded: sorted hashes of the paths that a shrink left out */
	uint64_t amended_bytes; /* once loaded: how much of START_AMENDMENTS it has taken in */
	uint64_t ready_ns;      /* once loaded: when the copy was complete */
};

#define START_EMPTY ((struct start){ .contents_fd = -1 })
void start_fini(struct start *start);
#define AUTO_START __attribute__((cleanup(start_fini)))

uint32_t start_mode_of(mode_t mode);
uint64_t start_nanoseconds(struct timespec time);

MUST_USE err_t start_begin(struct start *start, int run_fd);
/* Adds a file whose copy has `status`. Its contents are `bytes`, or else all of `fd`. */
MUST_USE err_t start_add(struct start *start, const char *path, const struct stat *status,
			 struct cursor bytes, int fd);
/* Adds an entry whose contents are there already. */
MUST_USE err_t start_append(struct start *start, const char *path, struct start_file file);
/* Sorts the entries, and forgets the dropped ones. */
void start_sort(struct start *start);
/* The entries alone, for a child that changes them and adds contents, and then for its parent. */
void start_put_files(const struct start *start, struct buf *out);
MUST_USE err_t start_get_files(struct cursor in, struct start *start);
MUST_USE err_t start_replace_files(struct start *start, struct cursor in);
MUST_USE err_t start_save(struct start *start, int run_fd);
/* Saves the entries of a loaded one that are not `seen`, as the next pair. It is then spent. */
MUST_USE err_t start_save_unseen(struct start *start, int run_fd, bool lasting);
/* Gives the next pair the first one's names. */
MUST_USE err_t start_adopt_next(int run_fd);

/* ERR_REFUSED if the run is no box. */
MUST_USE err_t start_load(int run_fd, struct why *why, struct start *start);
/* Only the workspace's path. This needs no lock, even while the box shrinks. */
MUST_USE err_t start_read_workspace(int run_fd, struct buf *out);
/* Whether the start is older than the last change to this file of the job's tree. */
bool start_is_older(const struct start *start, const struct stat *status);
/* For a workspace that is now at `path`. Its ignore rules go on speaking of the old place. */
MUST_USE err_t start_move(struct start *start, const char *path);
struct start_file *start_find(const struct start *start, const char *path);
/* Whether `path` was there at the start, though its entry went with a shrink. */
bool start_has_dropped(const struct start *start, const char *path);
/* The place of the first entry that is not before `path`. */
size_t start_seek(const struct start *start, const char *path);
struct cursor start_contents(const struct start *start, const struct start_file *file);
