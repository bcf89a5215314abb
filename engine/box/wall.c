/* The files wall's table. */
#include "base/fd.h"
#include "base/say.h"
#include "box/parts.h"
#include "box/pull.h"
#include "changes/changes.h"
#include "changes/commits/commits.h"
#include "secrets/secrets.h"

#include <stdlib.h>

static err_t prepare(struct job_context *context, struct why *why, void **self)
{
	const struct job_request *request = context->request;
	struct box *box = *self = malloc(sizeof *box);

	if (!box)
		return FAIL_MEMORY(why);
	*box = (struct box){
		.context = context,
		.plan = { .policy = context->policy,
			  .run = context->run,
			  .state_folder = context->state_folder,
			  .resume = request->resume,
			  .command = request->argv ? request->argv[0] : NULL,
			  .secrets = secrets_of(context->job),
			  .exit_code = &context->exit_code },
		.limits = BOX_LIMITS_EMPTY,
		.home_fd = -1,
		.caches_fd = -1,
	};
	box_root_init(&box->root);
	context->folder = box->folder;
	context->trust_folder = BOX_TRUST_FOLDER;
	context->private_view = &box->root.view;

	const err_t err = box_prepare(box, why);

	if (err == ERR_REFUSED || err == ERR_SYNTAX || err == ERR_LIMIT)
		context->exit_code = EXIT_USAGE;
	context->fetched_in_vain = box->pull_requests.len > 0 && !box->image_pulled;
	context->discarded = context->fetched_in_vain && context->policy->box.rm;
	return err;
}

static err_t variables(void *self, struct strings *out)
{
	return box_variables(self, out);
}

/* Sets limits from outside, before any command runs. */
static err_t limit(void *self, struct why *why)
{
	struct box *box = self;

	for (size_t i = 0; i < box->root.mount_count; i++) {
		const struct box_mount *mount = &box->root.mounts[i];

		if ((mount->kind == BOX_PRIVATE || mount->kind == BOX_WORKSPACE || mount->upper) &&
		    strings_add(&box->limits.measured, mount->upper ? mount->upper : mount->source))
			return FAIL_MEMORY(why);
	}
	box->limits.has_mediator = box->context->wall->unix_sockets == UNIX_SOCKETS_MEDIATED;
	TRY(box_limits_apply(&box->limits, box->context->wall->init_pid, why));
	box->context->alarm_fd = box->limits.alarm_fd;
	return ERR_NONE;
}

static err_t describe(void *self, struct buf *fields)
{
	const struct box *box = self;

	fields_text(fields, "workspace", box->workspace_path);
	if (*box->workspace.commit) {
		fields_text(fields, "commit", box->workspace.commit);
		fields_flag(fields, "dirty", box->workspace.dirty);
	}
	fields_list(fields, "shown", &box->shown);
	fields_list(fields, "cached", &box->cached);
	if (box_image(box)) {
		fields_text(fields, "image", box->plan.policy->box.image);
		fields_text(fields, "image_digest", box->image.digest);
		fields_flag(fields, "image_pulled", box->image_pulled);
	}
	if (box->plan.resume) {
		fields_text(fields, "resumes", box->plan.resume);
		fields_text(fields, "resumes_run", box->earlier_id);
	}
	return buf_status(fields);
}

static err_t recount(void *self)
{
	const struct box *box = self;

	return box_pull_record(box->context->job, buf_view(&box->pull_requests));
}

static void record_kills(void *self)
{
	struct box *box = self;
	AUTO_BUF struct buf fields = { 0 };

	if (box_limits_take_kills(&box->limits, &fields))
		journal_event(box->context->job, "memory.kill", &fields);
}

static int explain_stop(void *self, bool alarm, struct why *why)
{
	const struct box_limits *limits = &((struct box *)self)->limits;

	if (alarm)
		box_meter_why(limits->alarm_fd, limits->wanted.disk_bytes, why);
	else if (box_cgroup_kills(&limits->cgroup) > 0)
		why_format(why, "the job ran out of memory; --memory raises the limit");
	else
		return 0;
	return EXIT_LIMIT;
}

static void explain_not_found(void *self, const char *command, struct why *why)
{
	box_explain_not_found(self, command, why);
}

/* A quarantined run is evidence. */
static err_t summarise(struct box *box, const struct changes *changes, struct strings *lines)
{
	struct job_context *context = box->context;
	const struct run_folder *run = box->plan.run;
	const bool asked = box->plan.policy->box.rm;

	context->discarded = asked && !context->quarantined && !changes_are_unapplied(run->fd);
	TRY(changes_lines(box->plan.run->fd, changes, context->discarded ? NULL : run->name,
			  lines));
	TRY(commits_summarise(run->fd, context->discarded ? NULL : run->name, lines));
	if (!asked || context->discarded)
		return ERR_NONE;
	return strings_addf(lines, "not removed, because it %s",
			    context->quarantined ? "was quarantined" : "holds unapplied work");
}

static err_t collect(void *self, struct why *why, struct strings *lines)
{
	struct box *box = self;
	AUTO_CHANGES struct changes changes = { 0 };
	AUTO_BUF struct buf fields = { 0 };

	record_kills(box);
	if (box_limits_end(&box->limits, lines) != ERR_NONE ||
	    box_keep_caches(box, lines) != ERR_NONE)
		return FAIL_MEMORY(why);
	TRY(changes_collect(box->plan.run->fd, why, &changes));
	changes_fields(&changes, &fields);
	if (summarise(box, &changes, lines) != ERR_NONE)
		return FAIL_MEMORY(why);
	journal_event(box->context->job, "file.patch", &fields);
	return ERR_NONE;
}

static void free_box(void *self)
{
	struct box *box = self;

	box_drop_image(box);
	box_root_fini(&box->root);
	workspace_fini(&box->workspace);
	box_limits_fini(&box->limits);
	fd_drop(&box->home_fd);
	fd_drop(&box->caches_fd);
	buf_fini(&box->caches);
	strings_fini(&box->shown);
	strings_fini(&box->named);
	strings_fini(&box->cached);
	strings_fini(&box->to_keep);
	strings_fini(&box->lent);
	strings_fini(&box->excluded);
	strings_fini(&box->tool_variables);
	free(box);
}

const struct wall_ops files_wall = {
	.name = "files",
	.prepare = prepare,
	.variables = variables,
	.built = limit,
	.describe = describe,
	.recount = recount,
	.tick = record_kills,
	.explain_stop = explain_stop,
	.explain_not_found = explain_not_found,
	.collect = collect,
	.free = free_box,
};
