#include "job/state.h"

#include "base/fd.h"
#include "base/files.h"
#include "base/text.h"
#include "confine/trees.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { LOCK_TRIES = 20, LOCK_PAUSE_US = 2000 };

/* No run's name starts with a dot. */
#define REMAINS_PREFIX ".gone-"
#define STATE_REMEDY "set XDG_STATE_HOME to a folder of your own"

const char *state_home(void)
{
	const char *home = getenv("HOME");

	if (home && *home == '/')
		return home;

	const struct passwd *user = getpwuid(geteuid());

	return user ? user->pw_dir : NULL;
}

err_t state_folder(struct why *why, char out[PATH_MAX])
{
	const char *base = getenv("XDG_STATE_HOME"), *below = "postern";
	char path[PATH_MAX];
	struct stat status;

	/* The XDG specification says to ignore a relative path. */
	if (!base || *base != '/') {
		base = state_home();
		below = STATE_BELOW_HOME;
	}
	if (!base)
		return FAIL(why, ERR_REFUSED, "there is no home folder; " STATE_REMEDY);

	const int len = snprintf(path, sizeof path, "%s/%s", base, below);

	if (len < 0 || len > PATH_MAX / 2)
		return FAIL(why, ERR_LIMIT, "the state folder's path is too long; " STATE_REMEDY);
	if (tree_make(AT_FDCWD, path, S_IRWXU) != ERR_NONE || stat(path, &status) < 0)
		return FAIL(why, ERR_SYS, "cannot make the state folder %s: %s; " STATE_REMEDY,
			    path, strerror(errno));
	if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())
		return FAIL(why, ERR_SYS, "%s is not a folder that you own; " STATE_REMEDY, path);
	if (status.st_mode & (S_IRWXG | S_IRWXO) && chmod(path, S_IRWXU) < 0)
		return FAIL_SYS(why, "cannot make the state folder %s private", path);
	memcpy(out, path, (size_t)len + 1);
	return ERR_NONE;
}

static bool is_run_name(const char *name)
{
	for (const char *at = name; *at; at++)
		if (!ascii_is_letter((uint8_t)*at) && !ascii_is_digit((uint8_t)*at) &&
		    (at == name || !strchr("._-", *at)))
			return false;
	return *name && strlen(name) < RUN_NAME_SIZE;
}

static err_t locate(const char *name, struct why *why, struct run_folder *run)
{
	if (!is_run_name(name))
		return FAIL(
			why, ERR_REFUSED,
			"\"%.80s\" cannot name a run: use up to %d letters, digits, dots, dashes "
			"and underscores, starting with a letter or digit",
			name, RUN_NAME_SIZE - 1);
	TRY(state_folder(why, run->path));

	const size_t len = strlen(run->path);

	(void)snprintf(run->path + len, sizeof run->path - len, "/runs/%s", name);
	memcpy(run->name, name, strlen(name) + 1);
	return ERR_NONE;
}

static err_t generate_name(struct why *why, char out[RUN_NAME_SIZE])
{
	const time_t now = time(NULL);
	struct tm utc;
	uint32_t noise;

	if (fd_random(sizeof noise, &noise) != ERR_NONE || !gmtime_r(&now, &utc))
		return FAIL_SYS(why, "cannot make a name for the run");

	const size_t len = strftime(out, RUN_NAME_SIZE, "%Y%m%d-%H%M%S", &utc);

	(void)snprintf(out + len, RUN_NAME_SIZE - len, "-%06x", noise & 0xffffff);
	return ERR_NONE;
}

static int make_folder(char *path)
{
	char *slash = strrchr(path, '/');

	if (mkdir(path, S_IRWXU) == 0)
		return 0;
	if (errno != ENOENT)
		return -1;
	*slash = '\0';

	const bool has_parent = mkdir(path, S_IRWXU) == 0 || errno == EEXIST;

	*slash = '/';
	return has_parent ? mkdir(path, S_IRWXU) : -1;
}

err_t run_folder_create(const char *name, struct why *why, struct run_folder *out)
{
	char generated[RUN_NAME_SIZE];
	struct run_folder run;

	if (!name)
		TRY(generate_name(why, generated));
	TRY(locate(name ? name : generated, why, &run));
	if (make_folder(run.path) < 0) {
		if (errno != EEXIST)
			return FAIL_SYS(why, "cannot make %s", run.path);
		return FAIL(why, ERR_REFUSED,
			    "the name \"%s\" is in use; choose another, or free it with `postern "
			    "rm %s`",
			    run.name, run.name);
	}
	run.fd = open(run.path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (run.fd < 0 || run_folder_lock(&run, why) != ERR_NONE) {
		why_format_errno(why, "cannot open and lock %s", run.path);
		run_folder_close(&run);
		(void)rmdir(run.path);
		return ERR_SYS;
	}
	*out = run;
	return ERR_NONE;
}

err_t run_folder_open(const char *name, struct why *why, struct run_folder *out)
{
	struct run_folder run;

	TRY(locate(name, why, &run));
	run.fd = open(run.path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (run.fd < 0 && errno == ENOENT)
		return FAIL(why, ERR_REFUSED,
			    "there is no run named \"%s\"; `postern ls` lists them", name);
	if (run.fd < 0)
		return FAIL_SYS(why, "cannot open %s", run.path);
	*out = run;
	return ERR_NONE;
}

/* Whoever had the lock before may have removed the run, and its name may be another's now. */
static err_t check_still_there(const struct run_folder *run, struct why *why)
{
	struct stat ours, named;

	if (fstat(run->fd, &ours) < 0 || lstat(run->path, &named) < 0 ||
	    ours.st_ino != named.st_ino)
		return FAIL(why, ERR_REFUSED, "\"%s\" has just been removed", run->name);
	return ERR_NONE;
}

err_t run_folder_lock(const struct run_folder *run, struct why *why)
{
	/* run_folder_is_live() holds the lock for an instant, so one refusal proves nothing. */
	for (unsigned tries = 0; tries < LOCK_TRIES; tries++) {
		if (flock(run->fd, LOCK_EX | LOCK_NB) == 0)
			return check_still_there(run, why);
		if (errno != EWOULDBLOCK)
			return FAIL_SYS(why, "cannot lock %s", run->path);
		(void)usleep(LOCK_PAUSE_US);
	}
	return FAIL(why, ERR_REFUSED, "\"%s\" is still running or in use; stop it or let it finish",
		    run->name);
}

bool run_folder_is_live(const struct run_folder *run)
{
	AUTO_FD int probe = openat(run->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return probe < 0 || flock(probe, LOCK_SH | LOCK_NB) < 0;
}

static err_t set_aside(const struct run_folder *run, struct why *why, char remains[PATH_MAX])
{
	struct stat status;

	if (fstat(run->fd, &status) < 0)
		return FAIL_SYS(why, "cannot remove %s", run->path);
	(void)snprintf(remains, PATH_MAX, "%.*s" REMAINS_PREFIX "%jx",
		       (int)(path_last_name(run->path) - run->path), run->path,
		       (uintmax_t)status.st_ino);
	if (rename(run->path, remains) == 0)
		return ERR_NONE;
	/* A disk may be too full even for a new name, and removing is then the remedy. */
	if (errno != ENOSPC && errno != EDQUOT)
		return FAIL_SYS(why, "cannot remove %s", run->path);
	(void)snprintf(remains, PATH_MAX, "%s", run->path);
	return ERR_NONE;
}

err_t run_folder_remove(const struct run_folder *run, struct why *why)
{
	char remains[PATH_MAX];

	TRY(set_aside(run, why, remains));
	if (tree_remove(AT_FDCWD, remains) != ERR_NONE)
		return FAIL_SYS(why, "cannot remove all of %s", remains);
	return ERR_NONE;
}

err_t run_folder_remove_confined(const struct run_folder *run, struct why *why)
{
	char remains[PATH_MAX];

	TRY(set_aside(run, why, remains));
	if (confine_remove(AT_FDCWD, remains, why) != ERR_NONE)
		return FAIL(why, ERR_SYS, "cannot remove all of %s: %s", remains, why->text);
	return ERR_NONE;
}

void run_folder_close(struct run_folder *run)
{
	fd_drop(&run->fd);
}

/* Adds "TIME NAME", which sorts by age. policy.toml is written once, as the run starts. */
static err_t add_dated(int runs, const char *name, struct strings *dated)
{
	char policy[RUN_NAME_SIZE + sizeof "/policy.toml"];
	struct stat status;

	(void)snprintf(policy, sizeof policy, "%.*s/policy.toml", RUN_NAME_SIZE - 1, name);
	if (fstatat(runs, policy, &status, 0) < 0 && fstatat(runs, name, &status, 0) < 0)
		return ERR_NONE;
	return strings_addf(dated, "%020lld.%09ld %s", (long long)status.st_mtim.tv_sec,
			    status.st_mtim.tv_nsec, name);
}

/* Before the first run there is no such folder, and so no names. */
static err_t list_folder_of_runs(struct why *why, int *runs, struct strings *names)
{
	struct run_folder any;

	TRY(locate("any", why, &any));
	*strrchr(any.path, '/') = '\0';
	*runs = open(any.path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (*runs < 0 || tree_list_names(*runs, ".", names) != ERR_NONE)
		return errno == ENOENT ? ERR_NONE : FAIL_SYS(why, "cannot read %s", any.path);
	return ERR_NONE;
}

err_t state_clear_remains(bool only_measure, struct why *why, uint64_t *bytes)
{
	AUTO_STRINGS struct strings names = { 0 };
	AUTO_FD int runs = -1;

	*bytes = 0;
	TRY(list_folder_of_runs(why, &runs, &names));
	for (size_t i = 0; i < names.count; i++) {
		struct cursor name = cursor_of_text(names.items[i]);
		AUTO_FD int folder = cursor_eat(&name, REMAINS_PREFIX)
					     ? tree_open_folder(runs, names.items[i])
					     : -1;

		/* While it is locked, its removal is still going on. */
		if (folder < 0 || flock(folder, LOCK_EX | LOCK_NB) < 0)
			continue;
		*bytes += tree_size(folder, ".");
		if (!only_measure && tree_remove(runs, names.items[i]) != ERR_NONE)
			return FAIL_SYS(why, "cannot remove all of runs/%s in the state folder",
					names.items[i]);
	}
	return ERR_NONE;
}

err_t state_list_runs(struct why *why, struct strings *out)
{
	AUTO_STRINGS struct strings dated = { 0 };
	AUTO_STRINGS struct strings names = { 0 };
	AUTO_FD int runs = -1;
	err_t err = ERR_NONE;

	TRY(list_folder_of_runs(why, &runs, &names));
	for (size_t i = 0; err == ERR_NONE && i < names.count; i++)
		if (is_run_name(names.items[i]))
			err = add_dated(runs, names.items[i], &dated);
	paths_sort(&dated);
	for (size_t i = 0; err == ERR_NONE && i < dated.count; i++)
		err = strings_add(out, strchr(dated.items[i], ' ') + 1);
	return err == ERR_NONE ? ERR_NONE : FAIL_MEMORY(why);
}
