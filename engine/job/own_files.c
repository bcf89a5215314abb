/* The files that decide or record a run, which its job must neither change nor read. */
#include "base/program.h"
#include "job/mirrors/source.h"
#include "job/supervisor.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const configured_presets[] = { "npm", "debian" };

/* A pipe, such as the shell's <(...), has no path to protect. */
static err_t add_file(const struct job *job, const char *path, struct strings *list)
{
	char real[PATH_MAX];
	struct stat status;

	if (!path)
		return ERR_NONE;
	if (stat(path, &status) < 0)
		return ERR_SYS;
	if (!S_ISREG(status.st_mode))
		return ERR_NONE;
	/* These lead through our own descriptors, which mean nothing behind the wall. */
	if (!strncmp(path, "/dev/", strlen("/dev/")) || !strncmp(path, "/proc/", strlen("/proc/")))
		return realpath(path, real) ? strings_add(list, real) : ERR_NONE;
	return *path == '/' ? strings_add(list, path)
			    : strings_addf(list, "%s/%s", job->folder, path);
}

static err_t add_files(const struct job *job, const struct strings *paths, struct strings *list)
{
	for (size_t i = 0; i < paths->count; i++)
		TRY(add_file(job, paths->items[i], list));
	return ERR_NONE;
}

static err_t add_programs(struct strings *read_only, struct why *why)
{
	char folder[PATH_MAX];

	TRY(program_path("", why, folder));
	for (const char *const *name = program_names; *name; name++)
		TRY(strings_addf(read_only, "%s%s", folder, *name));
	return ERR_NONE;
}

/*
 * Only a file that exists can be made read-only, so an empty one is made before the job can.
 * Where this fails for want of permission, the job cannot make it either.
 */
static void reserve_npmrc(char *path)
{
	char *slash = strrchr(path, '/');

	if (strcmp(slash, "/.npmrc") != 0 && strcmp(slash, "/npmrc") != 0)
		return;
	*slash = '\0';
	(void)mkdir(path, 0755);
	*slash = '/';
	(void)mknod(path, S_IFREG | (slash[1] == '.' ? 0600 : 0644), 0);
}

static err_t add_preset_sources(const struct policy *policy, struct strings *read_only)
{
	const size_t first = read_only->count;

	for (size_t i = 0; i < COUNT_OF(configured_presets); i++)
		TRY(preset_source_paths(configured_presets[i], read_only));
	for (size_t i = first; strings_has(&policy->presets, "npm") && i < read_only->count; i++)
		reserve_npmrc(read_only->items[i]);
	return ERR_NONE;
}

static err_t add_hidden(const struct job *job, struct strings *hidden)
{
	const char *home = state_home();

	/* Another XDG_STATE_HOME for this run must not lay the usual one open. */
	if (home && getenv("XDG_STATE_HOME"))
		TRY(strings_addf(hidden, "%s/" STATE_BELOW_HOME, home));
	if (*job->signer.socket_path)
		TRY(strings_add(hidden, job->signer.socket_path));
	return add_files(job, &job->policy->password_files, hidden);
}

static err_t add_all(struct job *job, struct why *why)
{
	struct view *view = &job->view;

	view->state_folder = job->state_folder;
	TRY(add_hidden(job, &view->hidden));
	/* A wall with mounts of its own shows none of these. */
	if (job->context.private_view)
		return ERR_NONE;
	TRY(add_files(job, &job->policy->files, &view->read_only));
	TRY(add_file(job, job->request->out_file, &view->read_only));
	TRY(add_programs(&view->read_only, why));
	return add_preset_sources(job->policy, &view->read_only);
}

err_t own_files_protect(struct job *job, struct why *why)
{
	if (add_all(job, why) != ERR_NONE)
		return FAIL_SYS(why, "cannot list the files to protect");
	return view_add_system_files(&job->view, buf_view(&job->name_files.job_hosts), why);
}
