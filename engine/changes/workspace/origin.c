/* The commit that the job starts from, and whether it is given anything else. */
#include "base/files.h"
#include "changes/git.h"
#include "changes/workspace/preparation.h"

#include <fcntl.h>

/* Ignored files do not count, nor those that the job does not get. */
static bool has_untracked(const struct preparation *p)
{
	for (size_t i = 0; i < p->start.count; i++)
		if (p->start.files[i].mode && !p->start.files[i].tracked)
			return true;
	/* A repository inside tracks its own files, and must itself be a submodule. */
	for (size_t i = 1; i < p->tops.count; i++)
		if (!paths_have(&p->tracked, p->tops.items[i]))
			return true;
	return false;
}

static void take_commit(struct preparation *p, struct cursor id)
{
	char *commit = p->result.commit;

	if (cursor_to_text(id, sizeof p->result.commit, commit) != ERR_NONE ||
	    commit[strspn(commit, "0123456789abcdef")])
		commit[0] = '\0';
}

/* Confined, since status would start the filters that the repository's settings name. */
static err_t read_status(struct preparation *p, int top, struct why *why)
{
	const char *inside = path_within(p->request->path, p->outer.top);
	const char *const reads[] = { p->outer.common_folder, NULL };
	AUTO_BUF struct buf answer = { 0 };
	const struct git_call call = { .folder_fd = top,
				       .git_folder = p->outer.git_folder,
				       .has_work_tree = true,
				       .reads = reads,
				       .output = &answer };

	TRY(GIT(&call, why, "status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind",
		"--no-renames", "--untracked-files=no", "--ignore-submodules=untracked", "--",
		inside && *inside ? inside : "."));
	for (struct cursor rest = buf_view(&answer); rest.left > 0 && !p->result.dirty;) {
		struct cursor line = cursor_field(&rest, '\0');

		if (cursor_eat(&line, "# branch.oid "))
			take_commit(p, line);
		else
			p->result.dirty = !cursor_eat(&line, "#");
	}
	return ERR_NONE;
}

err_t origin_find(struct preparation *p)
{
	if (!p->outer.top)
		return ERR_NONE;

	AUTO_FD int top = open(p->outer.top, O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO_BUF struct buf answer = { 0 };
	const struct git_call call = { .folder_fd = top,
				       .git_folder = p->outer.git_folder,
				       .as_user = true,
				       .may_say_no = true,
				       .output = &answer };
	struct why why;

	if (top < 0)
		return ERR_SYS;
	/* A tree that cannot be shown to be clean counts as dirty. */
	if (p->request->resume_path || has_untracked(p) || read_status(p, top, &why) != ERR_NONE) {
		p->result.dirty = true;
		TRY(GIT(&call, p->why, "rev-parse", "--quiet", "--verify", "HEAD"));
		take_commit(p, cursor_trim(buf_view(&answer)));
	}
	return ERR_NONE;
}
