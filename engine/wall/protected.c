#include "wall/protected.h"

#include "base/fd.h"
#include "base/files.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { MAX_LINKS = 40, MAX_REMEMBERED_PLACES = 128, MAX_MOUNTINFO_BYTES = 16 << 20 };

struct place {
	dev_t device;
	ino_t inode;
	mode_t mode;
	bool can_change;
};

struct walk {
	struct protected_search *search;
	struct buf done, rest;
	struct place place; /* of `done` */
	bool changeable;
};

err_t protected_search_init(struct protected_search *search, struct why *why)
{
	if (fd_read_file(AT_FDCWD, "/proc/self/mountinfo", MAX_MOUNTINFO_BYTES, &search->mountinfo))
		return FAIL_SYS(why, "cannot read /proc/self/mountinfo");
	return ERR_NONE;
}

void protected_search_fini(struct protected_search *search)
{
	buf_fini(&search->mountinfo);
	strings_fini(&search->pins);
	strings_fini(&search->seen);
	buf_fini(&search->places);
}

static const char *walked(const struct walk *walk)
{
	return walk->done.len ? buf_text(&walk->done) : "/";
}

/* An owner can always give itself the right to write. In doubt, the answer is yes. */
static bool can_change(const char *path, const struct stat *status)
{
	if (status->st_uid == geteuid() || access(path, W_OK) == 0)
		return true;
	return errno != EACCES && errno != EROFS;
}

static err_t look(struct walk *walk)
{
	struct protected_search *search = walk->search;
	struct place *place = &walk->place;
	const char *path = walked(walk);
	struct stat status;

	for (size_t i = 0; i < search->seen.count && i < MAX_REMEMBERED_PLACES; i++) {
		if (strcmp(search->seen.items[i], path) == 0) {
			memcpy(place, buf_text(&search->places) + i * sizeof *place, sizeof *place);
			return ERR_NONE;
		}
	}
	if (lstat(path, &status) < 0)
		return ERR_SYS;
	*place = (struct place){ status.st_dev, status.st_ino, status.st_mode,
				 can_change(path, &status) };
	buf_add(&search->places, place, sizeof *place);
	TRY(buf_status(&search->places));
	return strings_add(&search->seen, path);
}

static err_t follow_link(struct walk *walk)
{
	AUTO_BUF struct buf old_rest = walk->rest;
	char target[PATH_MAX];

	walk->rest = (struct buf){ 0 };

	const ssize_t len = readlink(walked(walk), target, sizeof target);

	if (len <= 0)
		return ERR_SYS;
	path_pop(&walk->done);
	if (target[0] == '/')
		buf_truncate(&walk->done, 0);
	buf_addf(&walk->rest, "%.*s/%s", (int)len, target, buf_text(&old_rest));
	TRY(buf_status(&walk->rest));
	return look(walk);
}

static err_t step(struct walk *walk, struct cursor name)
{
	struct strings *pins = &walk->search->pins;
	const bool renamable = walk->place.can_change;
	const bool up = cursor_is(name, "..");

	if (up)
		path_pop(&walk->done);
	else
		buf_addf(&walk->done, "/%.*s", CURSOR_ARGS(name));
	TRY(buf_status(&walk->done));
	TRY(look(walk));
	if (up || !renamable)
		return ERR_NONE;
	walk->changeable = true;
	/* A plain file gets a mount of its own, which holds it as well as a pin does. */
	if (S_ISREG(walk->place.mode) || strings_has(pins, walked(walk)))
		return ERR_NONE;
	return strings_add(pins, walked(walk));
}

/* As realpath(), but it sees each folder and link that it passes. */
static err_t resolve(struct walk *walk, const char *path)
{
	struct cursor name;

	buf_addf(&walk->rest, "%s/", path);
	TRY(buf_status(&walk->rest));
	TRY(look(walk));
	for (unsigned links = 0; links <= MAX_LINKS;) {
		struct cursor rest = buf_view(&walk->rest);

		if (cursor_until(&rest, '/', &name) != ERR_NONE)
			return ERR_NONE;
		if (name.left > 0 && !cursor_is(name, "."))
			TRY(step(walk, name));
		buf_consume(&walk->rest, name.left + 1);
		if (S_ISLNK(walk->place.mode)) {
			TRY(follow_link(walk));
			links++;
		}
	}
	errno = ELOOP;
	return ERR_SYS;
}

/* proc(5): a space, tab, line end or backslash is written as three octal digits. */
static void add_unescaped(struct buf *out, struct cursor field)
{
	struct cursor plain, digits;

	if (cursor_is(field, "/"))
		return;
	while (cursor_until(&field, '\\', &plain) == ERR_NONE &&
	       cursor_take(&field, 3, &digits) == ERR_NONE) {
		buf_add_cursor(out, plain);
		buf_add_u8(out, (uint8_t)((digits.at[0] & 3) << 6 | (digits.at[1] & 7) << 3 |
					  (digits.at[2] & 7)));
	}
	buf_add_cursor(out, field);
}

struct mount_line {
	struct cursor id, parent, device, root, point;
};

static bool next_mount(struct cursor *mountinfo, struct mount_line *out)
{
	struct cursor line;

	return !cursor_until(mountinfo, '\n', &line) && !cursor_until(&line, ' ', &out->id) &&
	       !cursor_until(&line, ' ', &out->parent) && !cursor_until(&line, ' ', &out->device) &&
	       !cursor_until(&line, ' ', &out->root) && !cursor_until(&line, ' ', &out->point);
}

/* If `path` is at or below `from`, adds the same place below `to`. Both are still escaped. */
static err_t add_moved(const char *path, struct cursor from, struct cursor to, struct buf *out)
{
	AUTO_BUF struct buf prefix = { 0 };

	add_unescaped(&prefix, from);
	TRY(buf_status(&prefix));
	if (strncmp(path, buf_text(&prefix), prefix.len) != 0 ||
	    (path[prefix.len] && path[prefix.len] != '/'))
		return ERR_NONE;
	add_unescaped(out, to);
	buf_add_text(out, path + prefix.len);
	return buf_status(out);
}

/* `inner` is a path from the root of the file system `device`. */
static err_t add_mounts_of(const char *inner, struct cursor device, struct cursor mountinfo,
			   const struct place *wanted, struct strings *names)
{
	for (struct mount_line mount; next_mount(&mountinfo, &mount);) {
		AUTO_BUF struct buf alias = { 0 };
		struct stat status;

		if (!cursor_equal(mount.device, device))
			continue;
		TRY(add_moved(inner, mount.root, mount.point, &alias));
		if (alias.len == 0 || strings_has(names, buf_text(&alias)))
			continue;
		if (lstat(buf_text(&alias), &status) < 0) {
			if (errno != ENOENT && errno != ENOTDIR && errno != EACCES)
				return ERR_SYS;
		} else if (status.st_dev == wanted->device && status.st_ino == wanted->inode) {
			TRY(strings_add(names, buf_text(&alias)));
		}
	}
	return ERR_NONE;
}

/* A mount covers one path only, so a home that is mounted twice must be covered twice. */
static err_t add_aliases(const struct walk *walk, struct cursor mountinfo, struct strings *names)
{
	struct cursor rest = mountinfo;

	for (struct mount_line mount; next_mount(&rest, &mount);) {
		AUTO_BUF struct buf inner = { 0 };

		TRY(add_moved(walked(walk), mount.point, mount.root, &inner));
		if (inner.len > 0)
			TRY(add_mounts_of(buf_text(&inner), mount.device, mountinfo, &walk->place,
					  names));
	}
	return ERR_NONE;
}

err_t protected_find(struct protected_search *search, const char *path,
		     enum protected_wanted wanted, struct why *why, struct strings *names)
{
	struct walk walk = { .search = search };
	err_t err = resolve(&walk, path);

	if (err == ERR_SYS && (errno == ENOENT || errno == ENOTDIR)) {
		err = ERR_NONE;
	} else if (err == ERR_NONE &&
		   (wanted == PROTECTED_ALWAYS || walk.changeable || walk.place.can_change)) {
		if (!strings_has(names, walked(&walk)))
			err = strings_add(names, walked(&walk));
		if (err == ERR_NONE)
			err = add_aliases(&walk, buf_view(&search->mountinfo), names);
	}
	if (err != ERR_NONE)
		why_format_errno(why, "cannot protect %s", path);
	buf_fini(&walk.done);
	buf_fini(&walk.rest);
	return err;
}
