/*
 * --cache PATH lives in caches/WORKSPACE/PATH/NAME of the state folder. A folder is mounted. A
 * file is copied in and moved back at the end, since no program could rename over a mounted one;
 * so is whatever the job makes where nothing yet tells which of the two is meant.
 */
#include "base/files.h"
#include "box/parts.h"
#include "confine/trees.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

enum { MAX_NAME_BYTES = 200 };

void box_add_as_name(struct buf *out, const char *path)
{
	size_t start = out->len;

	buf_add_u8(out, '/');
	for (const char *at = path; *at; at++) {
		if (out->len - start > MAX_NAME_BYTES) {
			buf_add_text(out, "%/%");
			start = out->len;
		}
		if (*at == '/' || *at == '%')
			buf_addf(out, "%%%02X", (unsigned)*at);
		else
			buf_add_u8(out, (uint8_t)*at);
	}
}

static int open_made(const struct buf *path)
{
	if (path->failed || tree_make(AT_FDCWD, buf_text(path), S_IRWXU) != ERR_NONE)
		return -1;
	return tree_open_folder(AT_FDCWD, buf_text(path));
}

static int open_stored(const struct box *box, const char *path, struct buf *stored)
{
	buf_add_cursor(stored, buf_view(&box->caches));
	box_add_as_name(stored, path);
	return open_made(stored);
}

static err_t open_caches(struct box *box, struct why *why)
{
	buf_addf(&box->caches, "%s/caches", box->state);
	box_add_as_name(&box->caches, box->workspace_path);
	box->caches_fd = open_made(&box->caches);
	if (box->caches_fd < 0)
		return FAIL_SYS(why, "cannot make %s", buf_text(&box->caches));
	/* With a mediator a later box has sockets too, which this one must not reach either. */
	box->shares_caches =
		flock(box->caches_fd, LOCK_EX | LOCK_NB) < 0 || box->context->can_mediate;
	return ERR_NONE;
}

static const char *objection(const struct box *box, const char *path)
{
	if (box_path_is_within(box->home, path) || box_path_is_within(box->workspace_path, path))
		return "that is all of the home or the workspace; name a part, or use --resume";
	if (box_path_is_reserved(path) || path_within(path, "/sys"))
		return "the box makes that folder itself";
	for (size_t i = 0; i < box->cached.count; i++)
		if (path_within(path, box->cached.items[i]) ||
		    path_within(box->cached.items[i], path))
			return "it overlaps another cache; keep the outer one";

	const struct box_mount *mount = box_root_find(&box->root, path);

	if (mount && mount->kind == BOX_LINK)
		return "the way there leads through a link; give the path without it";
	if (mount && mount->kind == BOX_SHOWN && access(path, F_OK) < 0)
		return "it does not exist, and the folder around it is read-only";
	return NULL;
}

static err_t lend(struct box *box, int cache, const char *path, struct why *why)
{
	const char *name = path_last_name(path);

	TRY(strings_add(&box->to_keep, path));

	AUTO_FD int dir = tree_open_parent(box->home_fd, path_within(path, box->home), true, &name);

	if (dir >= 0 && !tree_has(cache, name))
		return ERR_NONE;
	if (dir >= 0 && confine_remove(dir, name, why) != ERR_NONE)
		return FAIL(why, ERR_SYS, "cannot make room for the cached %s: %s", path,
			    why->text);
	/* It is no folder, so this walks nothing. */
	if (dir < 0 || tree_copy(cache, name, dir) != ERR_NONE)
		return FAIL_SYS(why, "cannot put the cached %s into the private home", path);
	return strings_add(&box->lent, path);
}

static err_t add_cache(struct box *box, const char *given, struct why *why)
{
	AUTO_BUF struct buf stored = { 0 };
	struct stat status;
	char path[PATH_MAX];

	TRY(box_path_spell(box, given, why, path));
	if (objection(box, path))
		return FAIL(why, ERR_REFUSED, "cannot cache %s: %s", path, objection(box, path));
	TRY(strings_add(&box->cached, path));

	const struct box_mount *mount = box_root_find(&box->root, path);
	const bool in_home = mount && strcmp(mount->target, box->home) == 0;
	const char *name = path_last_name(path);
	AUTO_FD int cache = open_stored(box, path, &stored);

	if (cache < 0)
		return FAIL_SYS(why, "cannot make %s", buf_text(&stored));
	/* The real one only tells the kind. It is never opened. */
	if (fstatat(cache, name, &status, AT_SYMLINK_NOFOLLOW) < 0 && stat(path, &status) < 0)
		status.st_mode = in_home && given[strlen(given) - 1] != '/' ? 0 : S_IFDIR;
	if (!S_ISDIR(status.st_mode) && in_home)
		return lend(box, cache, path, why);
	if (!S_ISDIR(status.st_mode))
		return FAIL(
			why, ERR_REFUSED,
			"cannot cache %s: a single file can be cached only in the home, outside "
			"the workspace; name its folder",
			path);
	if (mkdirat(cache, name, S_IRWXU) < 0 && errno != EEXIST)
		return FAIL_SYS(why, "cannot make the cache for %s", path);
	path_push(&stored, name);
	TRY(buf_status(&stored));
	return box_root_place(&box->root, BOX_PRIVATE, buf_text(&stored), path);
}

err_t box_add_caches(struct box *box, struct why *why)
{
	const struct strings *caches = &box->plan.policy->box.cache;

	if (caches->count > 0)
		TRY(open_caches(box, why));
	for (size_t i = 0; i < caches->count; i++)
		TRY(add_cache(box, caches->items[i], why));
	return ERR_NONE;
}

/* NULL, or what went wrong. */
static const char *keep(const struct box *box, const char *path)
{
	AUTO_BUF struct buf stored = { 0 };
	const char *name;
	struct stat status;
	AUTO_FD int cache = open_stored(box, path, &stored);

	if (cache < 0)
		return strerror(errno);

	AUTO_FD int dir =
		tree_open_parent(box->home_fd, path_within(path, box->home), false, &name);

	if (dir < 0 || fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0) {
		if (errno != ENOENT)
			return strerror(errno);
		if (strings_has(&box->lent, path))
			(void)unlinkat(cache, name, 0);
		return NULL;
	}
	/* The next box would mount whatever a link names. */
	if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
		return "it is neither a file nor a folder";
	return renameat(dir, name, cache, name) < 0 ? strerror(errno) : NULL;
}

err_t box_keep_caches(struct box *box, struct strings *lines)
{
	for (size_t i = 0; i < box->to_keep.count; i++) {
		const char *problem = keep(box, box->to_keep.items[i]);

		if (problem)
			TRY(strings_addf(lines, "%s was not cached: %s", box->to_keep.items[i],
					 problem));
	}
	return ERR_NONE;
}
