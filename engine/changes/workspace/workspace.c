#include "changes/workspace/workspace.h"

#include "base/files.h"
#include "base/say.h"
#include "base/text.h"
#include "changes/commits/carry.h"
#include "changes/workspace/preparation.h"
#include "changes/workspace/screen.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { MAX_LISTED = 50 };

static err_t check_request(struct preparation *p)
{
	const struct workspace_request *request = p->request;

	if (request->path[0] != '/' || request->path[1] == '\0' ||
	    (request->state_folder && path_within(request->path, request->state_folder)))
		return FAIL(p->why, ERR_REFUSED,
			    "%s cannot be a workspace; name a project's folder with --workspace",
			    request->path);
	p->real_fd = tree_open_folder(AT_FDCWD, request->path);
	if (p->real_fd < 0)
		return FAIL(p->why, ERR_REFUSED, "cannot open the workspace %s: %s", request->path,
			    strerror(errno));
	return choice_read(p);
}

/* Its links are kept, since apply guards them too. One through our descriptors would not last. */
static void spell_steering(const char *given, struct buf *out)
{
	struct cursor rest = cursor_of_text(given);
	const bool by_descriptor = cursor_eat(&rest, "/proc/") || cursor_eat(&rest, "/dev/fd/") ||
				   cursor_is(rest, "/dev/stdin");
	char path[PATH_MAX];

	if (by_descriptor)
		buf_add_text(out, realpath(given, path) ? path : "");
	else if (*given == '/')
		buf_add_text(out, given);
	else if (getcwd(path, sizeof path))
		buf_addf(out, "%s/%s", path, given);
	else
		out->failed = true;
	buf_add_text(out, START_PATH_END);
}

static char *list_steering(const struct workspace_request *request)
{
	AUTO_BUF struct buf all = { 0 };

	for (size_t list = 0; list < WORKSPACE_STEERING_LISTS; list++)
		for (size_t i = 0; request->steering[list] && i < request->steering[list]->count;
		     i++)
			spell_steering(request->steering[list]->items[i], &all);
	return all.failed ? NULL : strdup(buf_text(&all));
}

static err_t begin(struct preparation *p)
{
	const struct workspace_request *request = p->request;

	p->start.policy_file = list_steering(request);
	p->start.workspace = strdup(request->path);
	buf_add_text(&p->path, request->path);
	if (!p->start.policy_file || !p->start.workspace || p->path.failed)
		return ERR_MEMORY;
	if (mkdirat(request->run_fd, START_FOLDER, 0700) < 0)
		return ERR_SYS;
	p->tree_fd = tree_make_folder(request->run_fd, START_TREE);
	return p->tree_fd < 0 ? ERR_SYS : start_begin(&p->start, request->run_fd);
}

static err_t mount_tree(struct preparation *p)
{
	const struct workspace_request *request = p->request;
	AUTO_BUF struct buf tree = { 0 };
	AUTO_BUF struct buf work = { 0 };

	buf_addf(&tree, "%s/" START_TREE, request->run_path);
	TRY(buf_status(&tree));
	if (p->borrowed.count == 0)
		return preparation_mount(p, WORKSPACE_BIND, buf_text(&tree), request->path);
	buf_addf(&work, "%s/" START_FOLDER "/work", request->run_path);
	TRY(buf_status(&work));
	if (mkdir(buf_text(&work), 0700) < 0)
		return ERR_SYS;
	TRY(overlay_seal(p));
	TRY(preparation_mount(p, WORKSPACE_OVERLAY, request->path, request->path));

	struct workspace_mount *mount = &p->result.mounts[p->result.mount_count - 1];

	mount->upper = strdup(buf_text(&tree));
	mount->work = strdup(buf_text(&work));
	return mount->upper && mount->work ? ERR_NONE : ERR_MEMORY;
}

static err_t resume(struct preparation *p)
{
	const struct carry_request commits = { p->request->resume_path, p->request->path,
					       p->request->run_fd };

	TRY(carry_refs(&commits, p->why));
	TRY(git_folder_settle(p));
	TRY(resume_carry(p));
	return carry_files(&commits, p->why);
}

static err_t run_stages(struct preparation *p)
{
	TRY(check_request(p));
	TRY(begin(p));
	TRY(screen_save(p));
	TRY(repository_around(p->request->path, &p->start.rules, p->why, &p->outer));
	p->start.git_folder = strdup(p->outer.top ? p->outer.common_folder : "");
	if (!p->start.git_folder)
		return ERR_MEMORY;
	TRY(git_folder_copy_outer(p));
	TRY(copy_workspace(p));
	TRY(git_folder_list(p));
	TRY(p->request->resume_path ? resume(p) : git_folder_settle(p));
	TRY(origin_find(p));
	TRY(mount_tree(p));
	paths_sort(&p->result.credentials);
	paths_sort(&p->result.excluded);
	TRY(choice_list_unmatched(&p->choice, &p->result.unmatched));
	TRY(start_save(&p->start, p->request->run_fd));
	return resume_claim_extras(p);
}

static void preparation_fini(struct preparation *p)
{
	choice_fini(&p->choice);
	committed_fini(&p->committed);
	strings_fini(&p->entered);
	strings_fini(&p->tracked);
	strings_fini(&p->borrowed);
	strings_fini(&p->withheld);
	strings_fini(&p->tops);
	strings_fini(&p->git_folders);
	strings_fini(&p->git_copies);
	strings_fini(&p->carried_extras);
	workspace_fini(&p->result);
	start_fini(&p->start);
	repository_fini(&p->outer);
	buf_fini(&p->path);
	fd_drop(&p->real_fd);
	fd_drop(&p->tree_fd);
}

err_t workspace_prepare(const struct workspace_request *request, struct why *why,
			struct workspace *out)
{
	struct preparation p = { .request = request,
				 .why = why,
				 .start = START_EMPTY,
				 .real_fd = -1,
				 .tree_fd = -1,
				 .copy_all = request->copy_all };

	why->text[0] = '\0';

	const err_t err = run_stages(&p);

	if (err == ERR_NONE) {
		*out = p.result;
		p.result = (struct workspace){ 0 };
	} else if (!why->text[0]) {
		/* The path still names the entry that failed. */
		why_format_errno(why, "cannot make the private copy of %s", buf_text(&p.path));
	}
	preparation_fini(&p);
	return err;
}

void workspace_fini(struct workspace *workspace)
{
	for (size_t i = 0; i < workspace->mount_count; i++) {
		free(workspace->mounts[i].source);
		free(workspace->mounts[i].target);
		free(workspace->mounts[i].upper);
		free(workspace->mounts[i].work);
	}
	free(workspace->mounts);
	strings_fini(&workspace->credentials);
	strings_fini(&workspace->excluded);
	strings_fini(&workspace->unmatched);
	strings_fini(&workspace->left_out);
	strings_fini(&workspace->conflicts);
	strings_fini(&workspace->not_carried);
	*workspace = (struct workspace){ 0 };
}

void workspace_say(const struct workspace *workspace, const char *let_in_flag)
{
	if (workspace->credentials.count > 0)
		say("credential files left out of the box (%s PATH lets one in):", let_in_flag);
	say_items(&workspace->credentials, MAX_LISTED);
	if (workspace->left_out.count > 0)
		say("%sleft out of the box:", workspace->credentials.count ? "also " : "");
	say_items(&workspace->left_out, MAX_LISTED);
	if (workspace->excluded.count > 0)
		say("excluded from the box, though git's history shows what was committed:");
	say_items(&workspace->excluded, MAX_LISTED);
	for (size_t i = 0; i < workspace->unmatched.count; i++)
		say("%s", workspace->unmatched.items[i]);
	if (workspace->no_overlay)
		say("an overlay cannot be mounted here, so the ignored files were copied too");
	if (workspace->carried > 0)
		say("carried over %zu unapplied change%s", workspace->carried,
		    workspace->carried == 1 ? "" : "s");
	if (workspace->conflicts.count > 0)
		say("in conflict with your changes; the job gets markers, or else its own "
		    "version:");
	say_items(&workspace->conflicts, MAX_LISTED);
	if (workspace->not_carried.count > 0)
		say("not carried over, since they are outside the patch and you have your own:");
	say_items(&workspace->not_carried, MAX_LISTED);
}

err_t workspace_path_of(int run_fd, struct why *why, struct buf *out)
{
	AUTO_START struct start start = START_EMPTY;

	TRY(start_load(run_fd, why, &start));
	buf_add_text(out, start.workspace);
	return out->failed ? FAIL_MEMORY(why) : ERR_NONE;
}
