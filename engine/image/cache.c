#include "image/cache.h"

#include "base/files.h"
#include "base/tree.h"
#include "record/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAMES "names"
#define WORK "work"

enum { FOLDER = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC };

struct name_path {
	char text[sizeof NAMES + REFERENCE_SIZE];
};

static void swap_all(char *text, char from, char to)
{
	while ((text = strchr(text, from)))
		*text = to;
}

static struct name_path path_of(const char *name)
{
	struct name_path path;

	(void)snprintf(path.text, sizeof path.text, NAMES "/%s", name);
	swap_all(path.text + sizeof NAMES, '/', '%');
	return path;
}

err_t image_cache_open(const char *state_folder, struct why *why, int *out)
{
	AUTO_FD int state = open(state_folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO_FD int cache = state < 0 ? -1 : tree_make_private(state, IMAGE_CACHE);

	if (cache < 0 || tree_make(cache, NAMES, S_IRWXU) || tree_make(cache, WORK, S_IRWXU))
		return FAIL_SYS(why, "cannot open %s/" IMAGE_CACHE, state_folder);
	*out = fd_move(&cache);
	return ERR_NONE;
}

/* Held only for moments: it keeps a name and its folder together. Closing *out ends it. */
static err_t lock(int cache, int operation, struct why *why, int *out)
{
	AUTO_FD int fd = openat(cache, NAMES, FOLDER);

	if (fd < 0 || files_lock(fd, operation) != ERR_NONE)
		return FAIL_SYS(why, "cannot lock the images");
	*out = fd_move(&fd);
	return ERR_NONE;
}

static err_t read_name(int cache, const char *name, char digest[IMAGE_DIGEST_SIZE])
{
	const ssize_t len = readlinkat(cache, path_of(name).text, digest, IMAGE_DIGEST_SIZE - 1);

	if (len < 0)
		return ERR_SYS;
	digest[len] = '\0';
	errno = EINVAL;
	return image_digest_is_valid(digest) ? ERR_NONE : ERR_SYS;
}

static err_t not_found(const char *name, struct why *why)
{
	if (errno != ENOENT)
		return FAIL_SYS(why, "cannot open the image %s", name);
	return FAIL(why, ERR_REFUSED,
		    "there is no image %s here; `postern image ls` lists them, and `postern image "
		    "pull` or `import` adds one",
		    name);
}

/* `full` stays empty for a bare digest. */
static err_t look_up(int cache, const char *name, struct why *why, char full[REFERENCE_SIZE],
		     char digest[IMAGE_DIGEST_SIZE])
{
	struct reference reference;

	*full = '\0';
	if (image_digest_is_valid(name)) {
		memcpy(digest, name, IMAGE_DIGEST_SIZE);
		return ERR_NONE;
	}
	TRY(reference_parse(name, why, &reference));
	memcpy(full, reference.text, REFERENCE_SIZE);
	if (read_name(cache, full, digest) == ERR_NONE)
		return ERR_NONE;
	if (errno != ENOENT || !*reference.digest)
		return not_found(name, why);
	/* A digest means the same under any name. */
	*full = '\0';
	memcpy(digest, reference.digest, IMAGE_DIGEST_SIZE);
	return ERR_NONE;
}

err_t image_cache_hold(int cache, const char *name, struct why *why, char digest[IMAGE_DIGEST_SIZE],
		       int *folder)
{
	AUTO_FD int guard = -1;
	char full[REFERENCE_SIZE];

	TRY(lock(cache, LOCK_SH, why, &guard));
	TRY(look_up(cache, name, why, full, digest));

	AUTO_FD int fd = openat(cache, IMAGE_CACHE_FOLDER_OF(digest), FOLDER);

	if (fd < 0 || files_lock(fd, LOCK_SH) != ERR_NONE)
		return not_found(name, why);
	*folder = fd_move(&fd);
	return ERR_NONE;
}

err_t image_cache_name(int cache, const struct reference *name, const char *digest, struct why *why)
{
	AUTO_WORK struct work work = NO_WORK;
	AUTO_FD int guard = -1;

	TRY(work_begin(cache, why, &work));
	TRY(lock(cache, LOCK_EX, why, &guard));
	if (faccessat(cache, IMAGE_CACHE_FOLDER_OF(digest), F_OK, 0) < 0)
		return FAIL(why, ERR_REFUSED, "%s was removed meanwhile; try again", digest);
	return work_link(&work, digest, path_of(name->text).text, why);
}

static err_t names_of(int cache, const char *digest, struct strings *out)
{
	AUTO_STRINGS struct strings files = { 0 };
	char found[IMAGE_DIGEST_SIZE];

	TRY(tree_list_names(cache, NAMES, &files));
	for (size_t i = 0; i < files.count; i++) {
		swap_all(files.items[i], '%', '/');
		if (read_name(cache, files.items[i], found) == ERR_NONE && !strcmp(found, digest))
			TRY(strings_add(out, files.items[i]));
	}
	return ERR_NONE;
}

err_t image_cache_remove(int cache, const char *name, struct why *why)
{
	/* Declared first, so that the files are deleted after the lock has gone. */
	AUTO_WORK struct work work = NO_WORK;
	AUTO_STRINGS struct strings names = { 0 };
	AUTO_FD int guard = -1;
	char full[REFERENCE_SIZE], digest[IMAGE_DIGEST_SIZE];

	TRY(work_begin(cache, why, &work));
	TRY(lock(cache, LOCK_EX, why, &guard));
	TRY(look_up(cache, name, why, full, digest));
	if (names_of(cache, digest, &names) != ERR_NONE)
		return FAIL_SYS(why, "cannot list the images");
	if (*full && names.count > 1)
		return unlinkat(cache, path_of(full).text, 0) < 0 ? not_found(name, why) : ERR_NONE;

	AUTO_FD int folder = openat(cache, IMAGE_CACHE_FOLDER_OF(digest), FOLDER);

	if (folder < 0)
		return not_found(name, why);
	if (flock(folder, LOCK_EX | LOCK_NB) < 0)
		return FAIL(why, ERR_REFUSED,
			    "a running box uses %s; `postern ls` shows it, `postern stop` ends it",
			    name);
	for (size_t i = 0; i < names.count; i++)
		if (unlinkat(cache, path_of(names.items[i]).text, 0) < 0)
			return FAIL_SYS(why, "cannot remove %s", names.items[i]);
	if (renameat(cache, IMAGE_CACHE_FOLDER_OF(digest), work.fd, "removed") < 0)
		return FAIL_SYS(why, "cannot remove %s", name);
	return ERR_NONE;
}

static err_t list(int cache, struct strings *out)
{
	AUTO_STRINGS struct strings folders = { 0 };

	TRY(tree_list_names(cache, ".", &folders));
	for (size_t i = 0; i < folders.count; i++) {
		AUTO_STRINGS struct strings names = { 0 };
		char digest[IMAGE_DIGEST_SIZE + 1];

		(void)snprintf(digest, sizeof digest, IMAGE_DIGEST_PREFIX "%.65s",
			       folders.items[i]);
		if (!image_digest_is_valid(digest))
			continue;
		TRY(names_of(cache, digest, &names));
		if (names.count == 0)
			TRY(strings_add(&names, ""));
		for (size_t j = 0; j < names.count; j++)
			TRY(strings_addf(out, "%s %s", digest, names.items[j]));
	}
	return ERR_NONE;
}

err_t image_cache_list(int cache, struct why *why, struct strings *out)
{
	AUTO_FD int guard = -1;

	TRY(lock(cache, LOCK_SH, why, &guard));
	return list(cache, out) == ERR_NONE ? ERR_NONE : FAIL_SYS(why, "cannot list the images");
}

/* Moves what dead processes left into our own folder, which is removed at its end. */
static void adopt_abandoned(int all, int ours)
{
	AUTO_STRINGS struct strings names = { 0 };

	if (tree_list_names(all, ".", &names) != ERR_NONE)
		return;
	for (size_t i = 0; i < names.count; i++) {
		AUTO_FD int fd = openat(all, names.items[i], FOLDER);

		if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
			(void)renameat(all, names.items[i], ours, names.items[i]);
	}
}

err_t work_begin(int cache, struct why *why, struct work *out)
{
	AUTO_FD int all = openat(cache, WORK, FOLDER);
	uint64_t number;

	/* Or another process could find the new folder before it is locked. */
	if (all < 0 || files_lock(all, LOCK_EX) || fd_random(sizeof number, &number))
		return FAIL_SYS(why, "cannot lock the images");
	(void)snprintf(out->name, sizeof out->name, WORK "/%016" PRIx64, number);
	out->cache = cache;
	out->fd = tree_make_private(cache, out->name);
	if (out->fd < 0 || files_lock(out->fd, LOCK_EX) != ERR_NONE)
		return FAIL_SYS(why, "cannot make a folder among the images");
	adopt_abandoned(all, out->fd);
	return ERR_NONE;
}

void work_end(struct work *work)
{
	/* What cannot be removed now is tried again by the next process. */
	if (work->fd >= 0 && tree_remove(work->cache, work->name) != ERR_NONE)
		errno = 0;
	fd_drop(&work->fd);
}

err_t work_publish(const struct work *work, const char *name, const char *place, struct why *why)
{
	if (syncfs(work->fd) < 0 || (renameat(work->fd, name, work->cache, place) < 0 &&
				     errno != ENOTEMPTY && errno != EEXIST))
		return FAIL_SYS(why, "cannot store the image");
	return ERR_NONE;
}

err_t work_link(const struct work *work, const char *target, const char *place, struct why *why)
{
	if (symlinkat(target, work->fd, "link") < 0 ||
	    renameat(work->fd, "link", work->cache, place) < 0)
		return FAIL_SYS(why, "cannot name the image");
	return ERR_NONE;
}
