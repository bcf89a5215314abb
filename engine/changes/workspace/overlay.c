#include "base/child.h"
#include "base/files.h"
#include "changes/workspace/preparation.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/xattr.h>
#include <unistd.h>

#define TRIAL START_FOLDER "/trial"

/* The lower layer is live: these stay hidden even if the user makes them during the job. */
static const char *const likely_credentials[] = { ".env", ".env.local", ".envrc", ".npmrc" };

/* In a borrowed tree, tools keep their work in hidden folders and in these. */
static const char *const working_names[] = { "cache", "caches", "tmp", "temp" };
/* Hidden, but they hold the installed packages. */
static const char *const store_names[] = { ".bin", ".pnpm", ".store", ".bun", ".deno", ".git" };
/* Vite cannot do without renaming this one, and makes it anew with no network. */
#define DISPOSABLE ".vite"

/* Installers copy where they cannot rename, and their trees would use up all the room. */
static const char *const install_names[] = { "node_modules", "vendor", "site-packages" };
static const char *const install_signs[] = { "pyvenv.cfg", "conda-meta" };

/* Each has been measured in vain, which a start can afford only so often. */
enum { MAX_BIG_OUTPUTS = 32 };

/* What a folder of a borrowed tree holds. SOME_WORK is the top of an install. */
enum contents { PACKAGES, SOME_WORK, ALL_WORK, OUTPUT };

static err_t make_whiteout(int dir, const char *name)
{
	return mknodat(dir, name, S_IFCHR, 0) < 0 && errno != EEXIST ? ERR_SYS : ERR_NONE;
}

static err_t make_opaque(int dir, const char *name)
{
	AUTO_FD int folder = tree_open_folder(dir, name);

	return folder < 0 || fsetxattr(folder, "user.overlay.opaque", "y", 1, 0) < 0 ? ERR_SYS
										     : ERR_NONE;
}

static bool enter_namespaces(void)
{
	char uid_map[32], gid_map[32];

	(void)snprintf(uid_map, sizeof uid_map, "%u %u 1", geteuid(), geteuid());
	(void)snprintf(gid_map, sizeof gid_map, "%u %u 1", getegid(), getegid());
	return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
	       fd_write_file(AT_FDCWD, "/proc/self/setgroups", "deny") == ERR_NONE &&
	       fd_write_file(AT_FDCWD, "/proc/self/uid_map", uid_map) == ERR_NONE &&
	       fd_write_file(AT_FDCWD, "/proc/self/gid_map", gid_map) == ERR_NONE;
}

static bool mount_trial(const char *workspace, int trial)
{
	char options[128];

	if (fchdir(trial) < 0 || !enter_namespaces())
		return false;

	AUTO_FD int lower = tree_open_folder(AT_FDCWD, workspace);

	(void)snprintf(options, sizeof options,
		       "lowerdir=%s,upperdir=upper,workdir=work," WORKSPACE_OVERLAY_OPTIONS,
		       tree_path_of(lower).text);
	return mount("overlay", "view", "overlay", 0, options) == 0 &&
	       mkdir("view/.postern-trial", 0700) == 0;
}

static bool run_trial(const char *workspace, int trial)
{
	if (mkdirat(trial, "upper", 0700) < 0 || mkdirat(trial, "work", 0700) < 0 ||
	    mkdirat(trial, "view", 0700) < 0 || make_whiteout(trial, "whiteout") != ERR_NONE ||
	    make_opaque(trial, "view") != ERR_NONE)
		return false;

	const pid_t pid = child_fork();

	if (pid == 0)
		_exit(!mount_trial(workspace, trial));
	return child_succeeds(pid, clock_ms() + CHILD_TRIAL_MS);
}

/* The trial's folder stays until the run is removed: the kernel leaves unreadable parts in it. */
bool overlay_is_possible(const struct preparation *p)
{
	AUTO_FD int trial = tree_make_folder(p->request->run_fd, TRIAL);

	return trial >= 0 && run_trial(p->request->path, trial);
}

/* Opens the upper folder of the entry at hand, making it and those above like the real ones. */
static int open_upper_parent(const struct preparation *p)
{
	AUTO_FD int upper = tree_open_folder(p->tree_fd, ".");
	AUTO_FD int real = tree_open_folder(p->real_fd, ".");
	struct cursor rest = cursor_of_text(preparation_relative(p)), step;
	char name[NAME_MAX + 1];
	struct stat status;

	while (cursor_until(&rest, '/', &step) == ERR_NONE) {
		if (cursor_to_text(step, sizeof name, name) != ERR_NONE)
			return -1;

		AUTO_FD int real_above = fd_move(&real);
		AUTO_FD int upper_above = fd_move(&upper);

		real = tree_open_folder(real_above, name);
		upper = real < 0 ? -1 : tree_make_folder(upper_above, name);
		if (upper < 0 || fstat(real, &status) < 0 ||
		    tree_copy_status(upper, &status) != ERR_NONE)
			return -1;
	}
	return fd_move(&upper);
}

static bool is_among(const char *name, const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (strcmp(name, names[i]) == 0)
			return true;
	return false;
}

static bool is_working_folder(struct folder_entry entry, enum contents around)
{
	if (entry.type != DT_DIR || around == PACKAGES ||
	    is_among(entry.name, store_names, COUNT_OF(store_names)))
		return false;
	return around == ALL_WORK || entry.name[0] == '.' ||
	       is_among(entry.name, working_names, COUNT_OF(working_names));
}

static bool is_install(int dir, const char *name)
{
	AUTO_FD int folder = tree_open_folder(dir, name);

	for (size_t i = 0; folder >= 0 && i < COUNT_OF(install_signs); i++)
		if (tree_has(folder, install_signs[i]))
			return true;
	return is_among(name, install_names, COUNT_OF(install_names));
}

static bool is_small_output(struct preparation *p, int dir, struct folder_entry entry,
			    enum contents around)
{
	if (entry.type != DT_DIR || around != OUTPUT || p->big_outputs == MAX_BIG_OUTPUTS ||
	    is_among(entry.name, store_names, COUNT_OF(store_names)))
		return false;

	const bool is_small = copy_is_small(p, dir, entry.name);

	p->big_outputs += !is_small;
	return is_small;
}

/*
 * A rootless overlay cannot rename a folder of its lower layer, and tools replace their caches and
 * their output by renaming. So such a folder gets a copy in the upper layer, if it is small enough.
 */
static err_t lift(struct preparation *p, int dir, struct folder_entry entry, enum contents around,
		  bool *lifted)
{
	const char *name = entry.name;
	const bool is_working = is_working_folder(entry, around);
	const bool has_room =
		is_working ? copy_has_room(p, dir, name) : is_small_output(p, dir, entry, around);

	if (!has_room && !(is_working && strcmp(name, DISPOSABLE) == 0))
		return ERR_NONE;

	AUTO_FD int upper = open_upper_parent(p);

	if (upper < 0)
		return ERR_SYS;
	*lifted = true;
	TRY(has_room ? copy_ignored(p, dir, name, upper)
		     : preparation_leave_out(p, "a cache too big to copy"));
	return tree_has(upper, name) ? make_opaque(upper, name) : make_whiteout(upper, name);
}

static err_t screen_folder(struct preparation *p, int dir, unsigned depth, enum contents contents);

static enum contents contents_of(const struct preparation *p, int dir, struct folder_entry entry,
				 enum contents around)
{
	/* One that was too big may have parts that are not. */
	if (around != ALL_WORK && is_working_folder(entry, around))
		return ALL_WORK;
	if (strcmp(entry.name, "node_modules") == 0 && around != PACKAGES)
		return SOME_WORK;
	if (around != OUTPUT && !paths_have(&p->borrowed, buf_text(&p->path)))
		return PACKAGES;
	if (is_among(entry.name, store_names, COUNT_OF(store_names)))
		return around == OUTPUT ? PACKAGES : SOME_WORK;
	return is_install(dir, entry.name) ? SOME_WORK : OUTPUT;
}

static err_t screen_entry(struct preparation *p, int dir, struct folder_entry entry, unsigned depth,
			  enum contents around)
{
	const bool is_git = entry.type == DT_DIR && strcmp(entry.name, ".git") == 0;
	bool hidden, lifted = false;

	TRY(preparation_hides(p, dir, entry, &hidden));
	if (!hidden)
		TRY(lift(p, dir, entry, around, &lifted));
	if (!hidden && !is_git) {
		if (entry.type != DT_DIR || lifted)
			return ERR_NONE;

		AUTO_FD int folder = tree_open_folder(dir, entry.name);

		if (folder >= 0 && depth < TREE_MAX_DEPTH)
			return screen_folder(p, folder, depth + 1,
					     contents_of(p, dir, entry, around));
		if (folder < 0 && errno != EACCES)
			return errno == ENOENT ? ERR_NONE : ERR_SYS;
		TRY(preparation_leave_out(p, "cannot be searched for credentials"));
	}

	AUTO_FD int upper = open_upper_parent(p);

	if (upper < 0)
		return ERR_SYS;
	if (hidden || !is_git)
		return make_whiteout(upper, entry.name);
	TRY(git_folder_copy(p, dir, entry.name, upper));
	return tree_has(upper, entry.name) ? make_opaque(upper, entry.name)
					   : make_whiteout(upper, entry.name);
}

/* Hides the credentials in a borrowed tree. It reads folders only, which is what makes it quick. */
static err_t screen_folder(struct preparation *p, int dir, unsigned depth, enum contents contents)
{
	AUTO_BUF struct buf listing = { 0 };
	struct folder_entry entry;

	TRY(tree_list(dir, &listing));
	for (struct cursor rest = buf_view(&listing); tree_next(&rest, &entry);) {
		const size_t len = path_push(&p->path, entry.name);

		TRY(screen_entry(p, dir, entry, depth, contents));
		buf_truncate(&p->path, len);
	}
	return ERR_NONE;
}

static err_t seal_folder(struct preparation *p, int real, int upper, unsigned depth);

static err_t seal_entry(struct preparation *p, int real, int upper, struct folder_entry entry,
			unsigned depth)
{
	struct stat copy;
	const bool copied = fstatat(upper, entry.name, &copy, AT_SYMLINK_NOFOLLOW) == 0;

	/* A folder that was taken for absent would get no whiteout, and all in it would show. */
	if (!copied && errno != ENOENT)
		return ERR_SYS;
	TRY(buf_status(&p->path));
	if (copied && !S_ISDIR(copy.st_mode))
		return ERR_NONE;
	if (paths_have(&p->borrowed, buf_text(&p->path)))
		return screen_entry(p, real, entry, depth, PACKAGES);
	if (!copied)
		return make_whiteout(upper, entry.name);
	if (!paths_have_beneath(&p->borrowed, buf_text(&p->path)))
		return make_opaque(upper, entry.name);

	AUTO_FD int real_next = tree_open_folder(real, entry.name);
	AUTO_FD int upper_next = tree_open_folder(upper, entry.name);

	return real_next < 0 || upper_next < 0 ? ERR_SYS
					       : seal_folder(p, real_next, upper_next, depth + 1);
}

/* Whiteouts go only into folders that have both layers: elsewhere they would be listed. */
static err_t seal_folder(struct preparation *p, int real, int upper, unsigned depth)
{
	AUTO_BUF struct buf listing = { 0 };
	struct folder_entry entry;

	TRY(tree_list(real, &listing));
	for (struct cursor rest = buf_view(&listing); tree_next(&rest, &entry);) {
		const size_t len = path_push(&p->path, entry.name);

		TRY(seal_entry(p, real, upper, entry, depth));
		buf_truncate(&p->path, len);
	}
	return ERR_NONE;
}

err_t overlay_seal(struct preparation *p)
{
	TRY(seal_folder(p, p->real_fd, p->tree_fd, 0));
	for (size_t i = 0; i < COUNT_OF(likely_credentials); i++)
		if (!tree_has(p->real_fd, likely_credentials[i]))
			TRY(make_whiteout(p->tree_fd, likely_credentials[i]));
	return ERR_NONE;
}
