/* Readers of what git says about the job's objects. Their text is the job's. No I/O. */
#pragma once

#include "base/arena.h"
#include "base/map.h"

enum { ID_SIZE = 65, MODE_SUBMODULE = 0160000 };
enum { MAX_COMMITS = 50000, MAX_TREE_ENTRIES = 1000000 };

/* SHA-1 or SHA-256, in hexadecimal; empty for none. */
struct id {
	char text[ID_SIZE];
};

MUST_USE err_t id_read(struct cursor text, struct id *out);
bool id_equal(const struct id *a, const struct id *b);

/* One path of `git diff-tree -r -z --no-renames`. A mode is 0 on the side that lacks it. */
struct difference {
	uint32_t old_mode, new_mode;
	struct id old, new;
	const char *path; /* borrowed */
};

/* ERR_SHORT, with nothing read, at the end or where the next commit's name stands. */
MUST_USE err_t difference_read(struct cursor *in, struct difference *out);

/* One object of `git cat-file --batch`. */
struct object {
	struct cursor id, type, bytes;
};

MUST_USE err_t object_read(struct cursor *in, struct object *out);
/* ERR_LIMIT if a tree in `batch`, spelt out, has too many entries or levels. */
MUST_USE err_t trees_check(struct cursor batch);

#define GRAPH_FORMAT "--format=%H %P%x09%<(100,trunc)%s"

struct commit {
	struct id id;
	struct cursor parents; /* ids, with spaces between */
	const char *subject;
	size_t mark;
};

/* Commits, children first, as `git rev-list --topo-order` gives them. `{ 0 }` is an empty one. */
struct graph {
	struct arena memory;
	struct map commits;
	size_t last_mark;
};

void graph_fini(struct graph *graph);
#define AUTO_GRAPH __attribute__((cleanup(graph_fini)))

/* ERR_LIMIT above MAX_COMMITS. */
MUST_USE err_t graph_read(struct cursor lines, struct graph *graph);
struct commit *graph_find(const struct graph *graph, const struct id *id);
struct commit *graph_at(const struct graph *graph, size_t at);
/* Gives `tip` and its ancestors in the graph a new `last_mark`, and counts them. */
size_t graph_mark(struct graph *graph, const struct id *tip);
/* Where the first parents of `tip` leave the graph; empty at a root. */
struct id graph_base(const struct graph *graph, const struct id *tip);
