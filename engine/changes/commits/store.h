/*
 * A git repository of our own for each of the box's. It holds the job's objects that passed the
 * checks, and borrows the user's. Its configuration is never the job's.
 */
#pragma once

#include "base/mapping.h"
#include "changes/commits/answers.h"
#include "changes/git.h"
#include "changes/repository.h"

struct store {
	int fd;
	struct why *why;
	struct strings reads;   /* the user's folders of objects */
	struct strings filters; /* the names of those that the user's git runs */
	struct buf known;       /* a line "^ID" for each commit that a ref of the user's names */
	struct buf identity;    /* the user's: "NAME <ADDRESS>" */
	bool sha256;
};

#define NO_STORE ((struct store){ .fd = -1 })
void store_close(struct store *store);
#define AUTO_STORE __attribute__((cleanup(store_close)))

enum store_knowledge { KNOW_REFS, KNOW_REFLOGS };

/*
 * Makes store `number` in `dir`, or brings it up to date with `user`, whose `top` is NULL if there
 * is no repository. Whatever the store said about the user's repository is replaced.
 */
MUST_USE err_t store_prepare(int dir, size_t number, const struct repository *user,
			     enum store_knowledge knowledge, struct why *why);
MUST_USE err_t store_load(int dir, size_t number, struct why *why, struct store *out);
/* Makes `dir` an empty repository that borrows from `alternate`, unless that is empty. */
MUST_USE err_t store_furnish(int dir, struct cursor config, const char *alternate);

struct git_call store_call(const struct store *store, struct cursor input, struct buf *output);
MUST_USE err_t store_git(const struct store *store, struct cursor input, struct buf *output,
			 const char *const *words);
#define STORE_GIT(store, input, output, ...) \
	store_git((store), (input), (output), (const char *const[]){ __VA_ARGS__, NULL })
#define NO_INPUT cursor_of_text("")

/* `id`, or the empty tree if there is none. */
const char *store_tree(const struct store *store, const struct id *id);
/* For difference_read(). */
MUST_USE err_t store_compare(const struct store *store, const struct id *from, const struct id *to,
			     struct buf *out);
/* The commit that `name` leads to; empty if there is none. */
MUST_USE err_t store_resolve(const struct store *store, const char *name, struct id *out);
MUST_USE err_t store_descends(const struct store *store, const struct id *child,
			      const struct id *ancestor, bool *yes);
/* Of the store's index, which it then removes. */
MUST_USE err_t store_write_tree(const struct store *store, struct id *out);
/* For object_read(). `ids` has one on each line. */
MUST_USE err_t store_read_objects(const struct store *store, struct cursor ids,
				  struct mapping *out);
/* A commit by the user. An empty parent is left out. */
MUST_USE err_t store_commit(const struct store *store, const struct id *tree,
			    const struct id parents[2], const char *message, struct id *out);
/* The commits that lead to `tips`, which has an id on each line, and that the user lacks. */
MUST_USE err_t store_graph(const struct store *store, struct cursor tips, struct graph *out);
/* Packs those commits into `fd`, from the store itself or a repository in it. */
MUST_USE err_t store_pack(const struct store *store, const char *git_folder, struct cursor tips,
			  int fd);
/* An empty file in the store, with no name, or -1. */
int store_temporary(const struct store *store);
