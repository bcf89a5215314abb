#include "box/box.h"

#include "base/files.h"
#include "base/text.h"
#include "box/parts.h"
#include "changes/changes.h"
#include "changes/git.h"
#include "changes/start.h"
#include "job/history.h"
#include "secrets/secrets.h"

#include <fcntl.h>
#include <stdio.h>

#define STAGE "stage"

static err_t open_earlier(struct box *box, struct why *why, struct run_folder *earlier,
			  struct buf *workspace)
{
	struct history history;

	TRY(run_folder_open(box->plan.resume, why, earlier));
	TRY(run_folder_lock(earlier, why));
	if (!changes_is_box(earlier->fd))
		return FAIL(why, ERR_REFUSED, "\"%s\" was no box, so there is nothing to resume",
			    earlier->name);
	history_read(earlier->fd, &history);
	memcpy(box->earlier_id, history.id, sizeof box->earlier_id);
	return workspace_path_of(earlier->fd, why, workspace);
}

static err_t add_real(struct strings *list, const char *path)
{
	char real[PATH_MAX];

	return realpath(path, real) ? strings_add(list, real) : ERR_NONE;
}

static err_t add_each_real(struct strings *list, const struct strings *paths)
{
	for (size_t i = 0; i < paths->count; i++)
		TRY(add_real(list, paths->items[i]));
	return ERR_NONE;
}

/* The wall only covers these, and a copy would come out from under that with its folder. */
static err_t list_secret_paths(const struct box *box, struct strings *out)
{
	const struct strings *sources = secrets_source_files(box->plan.secrets);
	AUTO_BUF struct buf usual_state = { 0 };
	const char *home = state_home();

	for (size_t i = 0; i < sources->count; i++)
		TRY(strings_add(out, sources->items[i]));
	TRY(add_each_real(out, &box->plan.policy->password_files));
	TRY(add_each_real(out, &box->context->view->hidden));
	if (!home)
		return ERR_NONE;
	buf_addf(&usual_state, "%s/" STATE_BELOW_HOME, home);
	TRY(buf_status(&usual_state));
	return add_real(out, buf_text(&usual_state));
}

static err_t add_workspace(struct box *box, const struct run_folder *earlier, struct why *why)
{
	const struct policy *policy = box->plan.policy;
	AUTO_STRINGS struct strings hidden = { 0 }, shut_out = { 0 };
	const struct workspace_request request = {
		.run_fd = box->plan.run->fd,
		.run_path = box->plan.run->path,
		.path = box->workspace_path,
		.state_folder = box->state,
		.steering = { &policy->files, &box->context->view->hidden,
			      &box->context->view->read_only },
		.let_in = &policy->box.include,
		.shut_out = &shut_out,
		.hidden = &hidden,
		.out_file = box->context->request->out_file,
		.copy_all = policy->box.copy_all,
		.resume_path = earlier ? earlier->path : NULL,
	};

	TRY(list_secret_paths(box, &hidden));
	TRY(box_read_exclusions(box, why, &shut_out));
	TRY(workspace_prepare(&request, why, &box->workspace));
	for (size_t i = 0; i < box->workspace.mount_count; i++) {
		const struct workspace_mount *theirs = &box->workspace.mounts[i];
		const struct box_mount mount = {
			.kind = theirs->kind == WORKSPACE_BIND_READ_ONLY ? BOX_SHOWN
									 : BOX_WORKSPACE,
			.source = theirs->source,
			.target = theirs->target,
			.upper = theirs->upper,
			.work = theirs->work,
			.options = WORKSPACE_OVERLAY_OPTIONS,
		};

		TRY(box_root_add(&box->root, &mount));
	}
	return ERR_NONE;
}

static err_t add_if_within(struct strings *list, const char *path, const char *folder)
{
	char real[PATH_MAX];
	const char *inside = realpath(path, real) ? path_within(real, folder) : NULL;

	return inside && *inside ? strings_add(list, inside) : ERR_NONE;
}

/* Adds to `unseen` what the wall hides below `folder`, and searches the rest. */
static err_t search_for_secrets(const struct box *box, const char *folder, struct strings *unseen,
				struct why *why)
{
	const struct strings *sources = secrets_source_files(box->plan.secrets);

	TRY(add_if_within(unseen, box->state, folder));
	TRY(add_if_within(unseen, box->home, folder));
	TRY(add_if_within(unseen, box->workspace_path, folder));
	for (size_t i = 0; i < sources->count; i++)
		TRY(add_if_within(unseen, sources->items[i], folder));
	for (size_t i = 0; i < box->root.hidden.count; i++)
		TRY(add_if_within(unseen, box->root.hidden.items[i], folder));
	for (size_t i = 0; i < box->root.replaced.file_count; i++)
		TRY(add_if_within(unseen, box->root.replaced.files[i].path, folder));
	return secrets_check_tree(box->plan.secrets, folder, folder, unseen, why);
}

/* The copy is searched, since not all of the earlier tree is carried. The remedy lies there. */
static err_t search_carried_work(const struct box *box, const struct run_folder *earlier,
				 struct why *why)
{
	AUTO_BUF struct buf tree = { 0 };
	AUTO_BUF struct buf original = { 0 };

	buf_addf(&tree, "%s/" START_TREE, box->plan.run->path);
	buf_addf(&original, "%s/" START_TREE, earlier->path);
	TRY(buf_status(&tree));
	return secrets_check_tree(box->plan.secrets, buf_text(&tree), buf_text(&original), NULL,
				  why);
}

/*
 * Our copies, with their cleaned settings, go by the names that the job and the user know. A lower
 * layer is the real workspace, which has been searched, or an install or a cache, which is too big.
 */
static err_t search_mount(const struct box *box, const struct box_mount *mount, bool resumes,
			  struct why *why)
{
	const bool is_new_home = !resumes && strcmp(mount->target, box->home) == 0;
	AUTO_STRINGS struct strings unseen = { 0 };

	if (mount->upper || mount->kind == BOX_WORKSPACE ||
	    (mount->kind == BOX_PRIVATE && is_new_home))
		return secrets_check_tree(box->plan.secrets, mount->upper ?: mount->source,
					  mount->target, NULL, why);
	if (mount->kind == BOX_PRIVATE || strings_has(&box->named, mount->target) ||
	    (mount->kind == BOX_SHOWN && !box_image(box) && strcmp(mount->target, "/etc") == 0))
		return search_for_secrets(box, mount->source, &unseen, why);
	return ERR_NONE;
}

static err_t check_secrets(const struct box *box, const struct run_folder *earlier, struct why *why)
{
	const struct strings *credentials = &box->workspace.credentials;
	AUTO_STRINGS struct strings unseen = { 0 };

	if (box->plan.policy->secrets.count == 0)
		return ERR_NONE;
	/* The job gets git's configuration without its credentials. */
	TRY(strings_add(&unseen, ".git/config"));
	for (size_t i = 0; i < credentials->count; i++)
		TRY(strings_add(&unseen, credentials->items[i]));
	for (size_t i = 0; i < box->workspace.excluded.count; i++)
		TRY(strings_add(&unseen, box->workspace.excluded.items[i]));
	TRY(search_for_secrets(box, box->workspace_path, &unseen, why));
	if (earlier)
		TRY(search_carried_work(box, earlier, why));
	for (size_t i = 0; i < box->root.mount_count; i++)
		TRY(search_mount(box, &box->root.mounts[i], earlier, why));
	for (size_t i = 0; i < box->root.replaced.file_count; i++) {
		const struct shown_file *file = &box->root.replaced.files[i];

		TRY(secrets_check_file(box->plan.secrets, file->path, buf_view(&file->content),
				       why));
	}
	return ERR_NONE;
}

/* A box that shares a cache with a running one could reach that job's sockets there. */
static err_t choose_overlays(struct box *box, struct why *why)
{
	struct landlock_support landlock;

	TRY(landlock_probe(why, &landlock));
	box->root.view.hides_outside_sockets = !landlock.own_unix_sockets && !box->shares_caches &&
					       !box->plan.policy->allow_unix_sockets;
	return ERR_NONE;
}

static err_t make_stage(struct box *box, struct why *why)
{
	const struct run_folder *run = box->plan.run;

	if (snprintf(box->stage, sizeof box->stage, "%s/" STAGE, run->path) >= PATH_MAX ||
	    mkdirat(run->fd, STAGE, S_IRWXU) < 0)
		return FAIL_SYS(why, "cannot make a folder in %s", run->path);
	box->root.stage = box->stage;
	box->root.trust_folder = BOX_TRUST_FOLDER;
	box->root.temporary_bytes = box->plan.policy->limits.disk_bytes;
	return ERR_NONE;
}

static err_t furnish(struct box *box, const struct run_folder *earlier, struct why *why)
{
	struct box_tenant *tenant = box->context->request->for_wall;

	box->earlier_fd = earlier ? earlier->fd : -1;
	TRY(tenant ? tenant->guard(tenant, box->context->view) : ERR_NONE);
	TRY(box_home_make(box, earlier, why));
	TRY(add_workspace(box, earlier, why));
	TRY(box_add_reads(box, why));
	TRY(box_add_caches(box, why));
	TRY(box_home_furnish(box, why));
	TRY(tenant ? tenant->furnish(tenant, box, why) : ERR_NONE);
	TRY(box_root_hide_closed(&box->root, why));
	TRY(check_secrets(box, earlier, why));
	TRY(choose_overlays(box, why));
	TRY(make_stage(box, why));
	TRY(box_use_image(box, why));
	workspace_say(&box->workspace, "--include");
	if (!box_image(box))
		box_check_command(box);
	return ERR_NONE;
}

static err_t prepare(struct box *box, struct why *why)
{
	const struct policy *policy = box->plan.policy;
	__attribute__((cleanup(run_folder_close))) struct run_folder earlier = { .fd = -1 };
	AUTO_BUF struct buf earlier_workspace = { 0 };
	const char *workspace = policy->box.workspace;

	TRY(box_check_variables(policy, why));
	/* Or the job would do its work, and no patch could be made of it. */
	TRY(git_find(why, &(struct git_program){ 0 }));
	/* A VM's limits are its size. */
	if (policy->wall != WALL_VM)
		TRY(box_limits_prepare(&box->limits, &policy->limits, why));
	if (box->plan.resume)
		TRY(open_earlier(box, why, &earlier, &earlier_workspace));
	if (!*workspace)
		workspace = box->plan.resume ? buf_text(&earlier_workspace) : ".";
	TRY(box_root_add_system(&box->root));
	TRY(box_paths_settle(box, workspace, why));
	TRY(secrets_settle(box->plan.secrets, box->workspace_path, box->state, why));
	TRY(box_open_image(box, why));
	return furnish(box, box->plan.resume ? &earlier : NULL, why);
}

err_t box_prepare(struct box *box, struct why *why)
{
	const err_t err = prepare(box, why);

	return err == ERR_MEMORY ? FAIL_MEMORY(why) : err;
}
