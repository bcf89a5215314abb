#include "live/watch.h"

#include "base/clock.h"
#include "base/files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

enum {
	MAX_HINTS = 200000,
	MAX_OPEN = 64,
	MAX_GUIDE = 100000,
	MAX_WALKS = 8,
	MAX_READS = 64,
	CHANGES = IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB |
		  IN_ONLYDIR | IN_EXCL_UNLINK,
};

static void note_time(struct watch *watch)
{
	watch->last_ms = clock_ms();
	if (!watch->first_ms)
		watch->first_ms = watch->last_ms;
}

err_t watch_hint_all(struct watch *watch, enum side side)
{
	note_time(watch);
	if (side == SIDE_CHECKOUT) {
		watch->offering->has_guide = false;
		watch->git_has_moved = true;
	}
	strings_fini(&watch->sides[side].folders);
	return strings_add(&watch->sides[side].folders, "");
}

err_t watch_hint(struct watch *watch, const char *path)
{
	note_time(watch);
	if (watch->files.count < MAX_HINTS)
		return strings_add(&watch->files, path);
	strings_fini(&watch->files);
	TRY(watch_hint_all(watch, SIDE_BOX));
	return watch_hint_all(watch, SIDE_CHECKOUT);
}

err_t watch_init(struct watch *watch, struct pair *pair, struct offering *offering)
{
	watch->pair = pair;
	watch->offering = offering;
	for (enum side side = 0; side < SIDES; side++)
		watch->sides[side].fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	TRY(watch_hint_all(watch, SIDE_BOX));
	return watch_hint_all(watch, SIDE_CHECKOUT);
}

void watch_fini(struct watch *watch)
{
	for (enum side side = 0; watch->pair && side < SIDES; side++) {
		struct watched_side *watched = &watch->sides[side];

		fd_drop(&watched->fd);
		for (size_t i = 0; i < watched->capacity; i++)
			free(watched->paths[i]);
		free(watched->paths);
		strings_fini(&watched->folders);
	}
	strings_fini(&watch->files);
	strings_fini(&watch->open);
}

void watch_git_folder(struct watch *watch, const char *folder)
{
	static const char *const parts[] = { "", "/reftable" };
	char path[PATH_MAX];

	for (size_t i = 0; i < COUNT_OF(parts); i++)
		if (snprintf(path, sizeof path, "%s%s", folder, parts[i]) < PATH_MAX)
			watch->git_watches[i] = inotify_add_watch(watch->sides[SIDE_CHECKOUT].fd,
								  path, IN_DELETE | IN_MOVED_TO);
}

/* Half a file would only be an edit too many, but a program on the other side may read it. */
static err_t hint_file(struct watch *watch, const char *path, uint32_t mask)
{
	size_t at = 0;

	while (at < watch->open.count && strcmp(watch->open.items[at], path) != 0)
		at++;
	if (at < watch->open.count && mask & (IN_MODIFY | IN_ATTRIB))
		return ERR_NONE;
	if (at < watch->open.count)
		strings_remove(&watch->open, at);
	if (!(mask & IN_MODIFY) || watch->open.count == MAX_OPEN)
		return watch_hint(watch, path);
	if (watch->open.count == 0)
		watch->open_ms = clock_ms();
	return strings_add(&watch->open, path);
}

static err_t hint_folder(struct watch *watch, enum side side, const char *path)
{
	note_time(watch);
	return watch->sides[side].folders.count < MAX_HINTS
		       ? strings_add(&watch->sides[side].folders, path)
		       : watch_hint_all(watch, side);
}

static err_t take_change(struct watch *watch, enum side side, const char *path, uint32_t mask)
{
	struct offering *offering = watch->offering;
	const bool is_folder = mask & IN_ISDIR;

	if (side == SIDE_CHECKOUT && mask & (IN_CREATE | IN_MOVED_TO)) {
		offering->has_guide &= offering->guide.count < MAX_GUIDE;
		if (offering->has_guide)
			TRY(strings_add(&offering->guide, path));
	}
	if (side == SIDE_CHECKOUT && !(mask & IN_MODIFY) &&
	    !strcmp(path_last_name(path), ".gitignore"))
		return watch_hint_all(watch, side);
	if (!pair_follows(watch->pair, side, path, is_folder))
		return ERR_NONE;
	return is_folder ? hint_folder(watch, side, path) : hint_file(watch, path, mask);
}

static err_t take_event(struct watch *watch, enum side side, const struct inotify_event *event,
			struct cursor name)
{
	struct watched_side *watched = &watch->sides[side];
	char **folder = (size_t)event->wd < watched->capacity ? &watched->paths[event->wd] : NULL;
	AUTO_BUF struct buf path = { 0 };

	if (event->mask & IN_Q_OVERFLOW)
		return watch_hint_all(watch, side);
	if (side == SIDE_CHECKOUT &&
	    (event->wd == watch->git_watches[0] || event->wd == watch->git_watches[1])) {
		watch->git_has_moved = true;
		note_time(watch);
	}
	if (folder && event->mask & IN_IGNORED) {
		free(*folder);
		*folder = NULL;
	}
	if (!folder || !*folder || name.left == 0)
		return ERR_NONE;
	buf_addf(&path, "%s%s%.*s", *folder, **folder ? "/" : "", CURSOR_ARGS(name));
	TRY(buf_status(&path));
	return take_change(watch, side, buf_text(&path), event->mask);
}

err_t watch_read(struct watch *watch, enum side side)
{
	uint8_t block[1 << 16];
	ssize_t len;

	for (unsigned reads = 0;
	     reads < MAX_READS && (len = read(watch->sides[side].fd, block, sizeof block)) > 0;
	     reads++) {
		struct cursor rest = cursor_of(block, (size_t)len), name;
		struct inotify_event event;

		while (cursor_copy(&rest, sizeof event, &event) == ERR_NONE &&
		       cursor_take(&rest, event.len, &name) == ERR_NONE)
			TRY(take_event(watch, side, &event, cursor_field(&name, '\0')));
	}
	return ERR_NONE;
}

static err_t remember(struct watched_side *watched, size_t number, const char *path, bool *is_new)
{
	if (number >= watched->capacity) {
		const size_t capacity = 2 * number + 1;
		char **paths = reallocarray(watched->paths, capacity, sizeof *paths);

		if (!paths)
			return ERR_MEMORY;
		memset(paths + watched->capacity, 0,
		       (capacity - watched->capacity) * sizeof *paths);
		watched->paths = paths;
		watched->capacity = capacity;
	}
	if (watched->paths[number] && strcmp(watched->paths[number], path) == 0)
		return ERR_NONE;
	*is_new = true;
	free(watched->paths[number]);
	watched->paths[number] = strdup(path);
	return watched->paths[number] ? ERR_NONE : ERR_MEMORY;
}

/* The box is watched through its mount: an overlay's upper layer hears of no write. */
static err_t add_watch(struct watch *watch, enum side side, const char *path, bool *is_new)
{
	struct watched_side *watched = &watch->sides[side];
	const int root =
		side == SIDE_BOX ? watch->pair->attachment->view_fd : watch->pair->roots[side];
	const char *name;
	AUTO_FD int parent = watched->fd < 0 ? -1 : tree_open_parent(root, path, false, &name);
	AUTO_FD int dir = parent < 0 ? -1 : tree_open_folder(parent, *path ? name : ".");

	if (dir < 0)
		return ERR_NONE;

	const int number = inotify_add_watch(watched->fd, tree_path_of(dir).text, CHANGES);

	if (number >= 0)
		return remember(watched, (size_t)number, path, is_new);
	/* With too few watches, the ones taken are of more use to the user's editor. */
	if (errno == ENOSPC || errno == ENOMEM)
		fd_drop(&watched->fd);
	return ERR_NONE;
}

/* What came into a folder before its watch did is found by walking it once more. */
static err_t walk_and_watch(struct watch *watch, enum side side, struct strings *files)
{
	struct strings *tops = &watch->sides[side].folders;

	for (unsigned walks = 0; tops->count > 0 && walks < MAX_WALKS; walks++) {
		AUTO_WALKED struct walked walked = { 0 };

		paths_make_unique(tops);
		TRY(walk_side(watch->pair, side, tops, &walked));
		strings_fini(tops);
		for (size_t i = 0; i < walked.files.count; i++)
			TRY(strings_add(files, walked.files.items[i]));
		for (size_t i = 0; i < walked.folders.count; i++) {
			const char *folder = walked.folders.items[i];
			bool is_new = false, shows_through = false;

			TRY(add_watch(watch, side, folder, &is_new));
			if (side == SIDE_CHECKOUT && is_new && watch->pair->is_overlay)
				TRY(add_watch(watch, SIDE_BOX, folder, &shows_through));
			if (is_new)
				TRY(strings_add(tops, folder));
			if (shows_through)
				TRY(strings_add(&watch->sides[SIDE_BOX].folders, folder));
		}
	}
	if (tops->count > 0)
		note_time(watch);
	return ERR_NONE;
}

err_t watch_take(struct watch *watch, bool with_open, struct strings *out)
{
	watch->first_ms = 0;
	TRY(walk_and_watch(watch, SIDE_CHECKOUT, &watch->files));
	TRY(walk_and_watch(watch, SIDE_BOX, &watch->files));
	for (size_t i = 0; with_open && i < watch->open.count; i++)
		TRY(strings_add(&watch->files, watch->open.items[i]));
	if (with_open)
		strings_fini(&watch->open);
	for (size_t i = 0; i < watch->files.count; i++)
		if (!strings_has(&watch->open, watch->files.items[i]))
			TRY(strings_add(out, watch->files.items[i]));
	strings_fini(&watch->files);
	paths_make_unique(out);
	return ERR_NONE;
}
