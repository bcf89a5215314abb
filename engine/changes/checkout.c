#include "changes/checkout.h"

#include "base/files.h"
#include "changes/git.h"
#include "job/part.h"
#include "record/fields.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void take_commit(struct cursor id, struct checkout *out)
{
	if (cursor_to_text(id, sizeof out->commit, out->commit) != ERR_NONE ||
	    out->commit[strspn(out->commit, "0123456789abcdef")])
		out->commit[0] = '\0';
}

static void take_status(struct cursor status, struct checkout *out)
{
	while (status.left > 0 && !out->dirty) {
		struct cursor line = cursor_field(&status, '\0');

		if (cursor_eat(&line, "# branch.oid "))
			take_commit(line, out);
		else
			out->dirty = !cursor_eat(&line, "#");
	}
}

/* Status passes over a file marked assume-unchanged or skip-worktree, unless we look too. */
static bool has_unwatched(int top, struct cursor listing)
{
	for (const char *entry; cursor_string(&listing, &entry) == ERR_NONE;)
		if (*entry != 'H' &&
		    (*entry != 'S' || entry[1] != ' ' || tree_has(top, entry + strlen("S "))))
			return true;
	return false;
}

struct checkout checkout_read(const struct repository *repository, const char *inside,
			      bool with_untracked)
{
	AUTO_FD int top = open(repository->top, O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO_BUF struct buf answer = { 0 };
	const char *const reads[] = { repository->common_folder, repository->excludes_path, NULL };
	const struct git_call call = { .folder_fd = top,
				       .git_folder = repository->git_folder,
				       .has_work_tree = true,
				       .reads = reads,
				       .output = &answer };
	struct checkout found = { 0 };
	char excludes[PATH_MAX + 32];
	struct why why;

	(void)snprintf(excludes, sizeof excludes, "core.excludesFile=%s",
		       repository->excludes_path ?: "/dev/null");
	if (GIT(&call, &why, "-c", excludes, "-c", "core.untrackedCache=false", "status",
		"--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames",
		with_untracked ? "--untracked-files=normal" : "--untracked-files=no",
		with_untracked ? "--ignore-submodules=none" : "--ignore-submodules=untracked", "--",
		inside) != ERR_NONE) {
		buf_fini(&answer);
		if (GIT(&call, &why, "rev-parse", "--quiet", "--verify", "HEAD") == ERR_NONE)
			take_commit(cursor_trim(buf_view(&answer)), &found);
		found.dirty = true;
		return found;
	}
	take_status(buf_view(&answer), &found);
	buf_fini(&answer);
	found.dirty = found.dirty ||
		      GIT(&call, &why, "ls-files", "-vz", "--", inside) != ERR_NONE ||
		      has_unwatched(top, buf_view(&answer));
	return found;
}

/* Before Postern makes any file of its own there. A job runs without git, too. */
static err_t read_part(struct job_context *context, struct why *why, void **self)
{
	AUTO_REPOSITORY struct repository repository = { 0 };
	__attribute__((cleanup(ignore_fini))) struct ignore_rules rules = { 0 };
	struct why unheard;

	if (wall_is_box(context->policy->wall) ||
	    repository_around(context->folder, &rules, &unheard, &repository) || !repository.top)
		return ERR_NONE;

	struct checkout *checkout = *self = malloc(sizeof *checkout);

	if (!checkout)
		return FAIL_MEMORY(why);
	*checkout = checkout_read(&repository, ".", true);
	return ERR_NONE;
}

static void describe(void *self, struct buf *fields)
{
	const struct checkout *checkout = self;

	if (!*checkout->commit)
		return;
	fields_text(fields, "commit", checkout->commit);
	fields_flag(fields, "dirty", checkout->dirty);
}

static void free_part(void *self, UNUSED int exit_code)
{
	free(self);
}

const struct job_part checkout_part = { .read = read_part,
					.describe = describe,
					.free = free_part };
