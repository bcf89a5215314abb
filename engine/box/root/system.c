/* Which of the host's folders make up "the system". All that is not listed here is absent. */
#include "base/files.h"
#include "box/root/root.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const system_folders[] = {
	"/usr",
	"/etc",
	"/opt",
	"/bin",
	"/sbin",
	"/lib",
	"/lib32",
	"/lib64",
	"/libx32",
	"/nix/store",
	"/gnu/store",
	"/sys/devices/system/cpu",
	"/var/cache/fontconfig",
	"/var/lib/ca-certificates",
	"/var/lib/dpkg",
	"/var/lib/rpm",
	"/var/lib/texmf",
};

static const char *const temporary_folders[] = { "/tmp", "/var/tmp", "/dev/shm" };

/* All of /usr or /opt would take too long to search at every start. */
static const struct {
	const char *path;
	unsigned depth;
} searched[] = { { "/etc", 32 }, { "/usr/etc", 32 }, { "/usr/local/etc", 32 }, { "/opt", 2 } };

static err_t add_system_folder(struct box_root *root, const char *path)
{
	char real[PATH_MAX];

	if (access(path, X_OK) < 0 || !realpath(path, real))
		return ERR_NONE;
	if (strcmp(real, path) != 0)
		TRY(box_root_place(root, BOX_LINK, real, path));
	return box_root_find(root, real) ? ERR_NONE : box_root_place(root, BOX_SHOWN, real, real);
}

err_t box_root_add_system(struct box_root *root)
{
	for (size_t i = 0; i < COUNT_OF(system_folders); i++)
		TRY(add_system_folder(root, system_folders[i]));
	for (size_t i = 0; i < root->mount_count; i++)
		root->mounts[i].of_system = true;
	for (size_t i = 0; i < COUNT_OF(temporary_folders); i++)
		TRY(box_root_place(root, BOX_TEMPORARY, NULL, temporary_folders[i]));
	/* Every login's variables, which may include a proxy's password. */
	return strings_add(&root->hidden, "/etc/environment");
}

static bool is_closed(const struct stat *status)
{
	return !(status->st_mode & (S_ISDIR(status->st_mode) ? S_IXOTH : S_IROTH));
}

struct search {
	struct box_root *root;
	char path[PATH_MAX];
};

static err_t search_folder(struct search *search, unsigned depth, bool all_closed);

static err_t search_entry(struct search *search, int dir, const char *name, unsigned depth,
			  bool all_closed)
{
	struct stat status;

	if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT || errno == EACCES ? ERR_NONE : ERR_SYS;
	if (S_ISLNK(status.st_mode))
		return ERR_NONE;

	const bool closed = all_closed || is_closed(&status);
	const struct box_mount *mount = closed ? box_root_find(search->root, search->path) : NULL;

	if (mount && strcmp(mount->target, search->path) == 0)
		return ERR_NONE;
	/* The way to a workspace or a --read path stays open, and nothing beside it. */
	if (closed && !box_root_has_within(search->root, search->path))
		return strings_add(&search->root->hidden, search->path);
	if (S_ISDIR(status.st_mode) && (closed || depth > 1))
		return search_folder(search, depth > 1 ? depth - 1 : 1, closed);
	return ERR_NONE;
}

static err_t search_folder(struct search *search, unsigned depth, bool all_closed)
{
	const struct box_mount *mount = box_root_find(search->root, search->path);
	const size_t len = strlen(search->path), room = sizeof search->path - len;

	if (!mount || mount->kind != BOX_SHOWN)
		return ERR_NONE;

	AUTO_FD int folder = open(search->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct listing listing = { .dir = folder };

	if (folder < 0)
		return errno == ENOENT || errno == EACCES ? ERR_NONE : ERR_SYS;
	for (struct folder_entry entry; listing_next(&listing, &entry);)
		if (entry.type != DT_LNK &&
		    (size_t)snprintf(search->path + len, room, "/%s", entry.name) < room)
			TRY(search_entry(search, folder, entry.name, depth, all_closed));
	return listing.err;
}

err_t box_root_hide_closed(struct box_root *root, struct why *why)
{
	struct search search = { .root = root };

	/* With no capability left, uid 0 still reads root's files as their owner. */
	if (geteuid() != 0 && getegid() != 0)
		return ERR_NONE;
	for (size_t i = 0; i < COUNT_OF(searched); i++)
		if (realpath(searched[i].path, search.path) &&
		    search_folder(&search, searched[i].depth, false) != ERR_NONE)
			return FAIL_SYS(why, "cannot tell whether %s is for root only",
					search.path);
	return ERR_NONE;
}
