#include "secrets/search.h"

#include "base/files.h"
#include "base/text.h"
#include "confine/call.h"
#include "confine/trees.h"
#include "secrets/inspect/redactor.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_DEPTH = 512, READ_BYTES = 128 << 10 };
/* Deep enough to part the packages of one node_modules. Each child lists the folders above. */
enum { SHARED_DEPTH = 3 };

struct search {
	const struct vault *vault;
	const struct strings *left_out;
	struct why *why;
	struct buf path; /* of the entry being searched */
	size_t root_bytes;
	struct buf read, passed;
	size_t share, shares; /* which of the children this is */
};

const char *secret_search_text(const struct vault *vault, struct cursor text)
{
	struct match match;

	if (matcher_find(vault->values, text, true, &match) == FOUND_NOTHING)
		return NULL;
	return vault_name_of(vault, &match);
}

err_t secret_search_refuse(const char *name, const char *place, const char *path, struct why *why)
{
	return FAIL(
		why, ERR_REFUSED,
		"the value of the secret %s is in %s %s, where the job could read it; remove it "
		"from there",
		name, place, path);
}

static MUST_USE err_t refuse(struct search *s, const char *name, const char *place)
{
	return secret_search_refuse(name, place, buf_text(&s->path), s->why);
}

/* The job can make its user's own files readable, and no one else's. */
static MUST_USE err_t cannot_read(struct search *s, int dir, const char *name)
{
	const int error = errno;
	struct stat status;

	if (error == ENOENT ||
	    (error == EACCES &&
	     (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || status.st_uid != geteuid())))
		return ERR_NONE;
	errno = error;
	return FAIL_SYS(s->why, "cannot search %s for the secrets' values", buf_text(&s->path));
}

/* Holes are passed over, so a huge sparse file costs only what it holds. */
static MUST_USE err_t search_content(struct search *s, int fd, struct redactor *redactor)
{
	for (ssize_t got = 1; got > 0 && !redactor->found;) {
		uint8_t *room = buf_reserve(&s->read, READ_BYTES);

		if (!room)
			return FAIL_MEMORY(s->why);
		got = TEMP_FAILURE_RETRY(read(fd, room, READ_BYTES));
		if (got < 0)
			return FAIL_SYS(s->why, "cannot read %s", buf_text(&s->path));
		buf_truncate(&s->passed, 0);
		redactor_pass(redactor, cursor_of(room, (size_t)got), got == 0, &s->passed);
		if (got == READ_BYTES && room[got - 1] == '\0' &&
		    lseek(fd, lseek(fd, 0, SEEK_CUR), SEEK_DATA) < 0 && errno == ENXIO)
			break;
	}
	return buf_status(&s->passed) == ERR_NONE ? ERR_NONE : FAIL_MEMORY(s->why);
}

static MUST_USE err_t search_file(struct search *s, int dir, const char *name)
{
	__attribute__((
		cleanup(redactor_fini))) struct redactor redactor = { .matcher = s->vault->values };
	AUTO_FD int fd =
		openat(dir, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0)
		return cannot_read(s, dir, name);
	TRY(search_content(s, fd, &redactor));
	if (redactor.found)
		return refuse(s, vault_name_of(s->vault, &redactor.first), "the file");
	return ERR_NONE;
}

static MUST_USE err_t search_link(struct search *s, int dir, const char *name)
{
	uint8_t *target = buf_reserve(&s->read, PATH_MAX);

	if (!target)
		return FAIL_MEMORY(s->why);

	const ssize_t len = readlinkat(dir, name, (char *)target, PATH_MAX);

	if (len < 0)
		return cannot_read(s, dir, name);

	const char *secret = secret_search_text(s->vault, cursor_of(target, (size_t)len));

	return secret ? refuse(s, secret, "the link") : ERR_NONE;
}

/* By the path alone, so that the children agree in whatever order they find it. */
static bool is_ours(const struct search *s, unsigned type, unsigned depth)
{
	const char *path = buf_text(&s->path);
	uint32_t hash = 0;

	if (depth > SHARED_DEPTH ||
	    (depth < SHARED_DEPTH && (type == DT_DIR || type == DT_UNKNOWN)))
		return true;
	while (*path)
		hash = (hash + (uint8_t)*path++) * 2654435761U;
	return (hash >> 16) % s->shares == s->share;
}

static MUST_USE err_t search_entry(struct search *s, int dir, const char *name, unsigned type,
				   unsigned depth);

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it.
static MUST_USE err_t search_entries(struct search *s, int folder, unsigned depth)
{
	const size_t path_bytes = s->path.len;
	/* MAX_DEPTH of these would take half of the stack. */
	AUTO_FREE struct listing *listing = calloc(1, sizeof *listing);

	if (!listing)
		return FAIL_MEMORY(s->why);
	listing->dir = folder;
	for (struct folder_entry entry; listing_next(listing, &entry);) {
		const struct cursor name = cursor_of_text(entry.name);
		const char *secret = secret_search_text(s->vault, name);

		if (secret)
			return refuse(s, secret, "the name of a file in");
		(void)path_push(&s->path, entry.name);
		if (buf_status(&s->path) != ERR_NONE)
			return FAIL_MEMORY(s->why);
		if (!s->left_out ||
		    !strings_has(s->left_out, buf_text(&s->path) + s->root_bytes + 1))
			TRY(search_entry(s, folder, entry.name, entry.type, depth + 1));
		buf_truncate(&s->path, path_bytes);
	}
	return listing->err ? FAIL_SYS(s->why, "cannot list %s", buf_text(&s->path)) : ERR_NONE;
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it.
static err_t search_entry(struct search *s, int dir, const char *name, unsigned type,
			  unsigned depth)
{
	struct stat status;

	if (!is_ours(s, type, depth))
		return ERR_NONE;
	if (type == DT_UNKNOWN) {
		if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
			return cannot_read(s, dir, name);
		type = IFTODT(status.st_mode);
	}
	if (type == DT_REG)
		return search_file(s, dir, name);
	if (type == DT_LNK)
		return search_link(s, dir, name);
	if (type != DT_DIR)
		return ERR_NONE;
	if (depth == MAX_DEPTH)
		return FAIL(s->why, ERR_LIMIT, "cannot search over %d folders deep for secrets: %s",
			    MAX_DEPTH, buf_text(&s->path));

	AUTO_FD int folder = tree_open_folder(dir, name);

	return folder < 0 ? cannot_read(s, dir, name) : search_entries(s, folder, depth);
}

struct search_order {
	struct search search;
	const char *real;
};

static err_t search_confined(void *context, struct why *why, UNUSED struct buf *answer)
{
	struct search_order *order = context;

	order->search.why = why;
	return search_entry(&order->search, AT_FDCWD, order->real, DT_UNKNOWN, 0);
}

static size_t count_shares(void)
{
	cpu_set_t ours;

	if (sched_getaffinity(0, sizeof ours, &ours) < 0)
		return CONFINE_MAX_CALLS;
	return (size_t)MIN(CPU_COUNT(&ours), CONFINE_MAX_CALLS);
}

/* In confined children, since an earlier job may have written the tree. */
err_t secret_search_tree(const struct vault *vault, const char *path, const char *shown_as,
			 const struct strings *left_out, struct why *why)
{
	char real[PATH_MAX];
	struct search search = { vault,
				 left_out,
				 why,
				 .read.secret = true,
				 .passed.secret = true,
				 .shares = count_shares() };
	const struct grant tree = { GRANT_READ, real, 0 };
	struct search_order orders[CONFINE_MAX_CALLS];
	struct confined_call calls[CONFINE_MAX_CALLS];

	buf_add_text(&search.path, shown_as);
	search.root_bytes = search.path.len;
	for (; search.share < search.shares; search.share++) {
		orders[search.share] = (struct search_order){ search, real };
		calls[search.share] = (struct confined_call){ { HELPER_WALKER, &tree, 1 },
							      search_confined,
							      &orders[search.share],
							      .max_ms = CONFINE_TREE_MAX_MS };
	}

	const err_t err = realpath(path, real) ? confine_calls(calls, search.shares, why, NULL)
					       : cannot_read(&search, AT_FDCWD, path);

	buf_fini(&search.path);
	return err;
}
