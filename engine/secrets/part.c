/* The secrets door as a part of a job. */
#include "job/part.h"
#include "base/say.h"
#include "policy/secrets/plan.h"
#include "secrets/renewal.h"
#include "secrets/secrets.h"
#include "wire/json.h"

#include <stdlib.h>

struct secrets_part {
	struct job_context *context;
	struct secrets *secrets;
	size_t renewal_count;
	struct renewal renewals[PLAN_MAX_SECRETS];
};

static err_t read_values(struct job_context *context, struct why *why, void **self)
{
	struct secrets_part *part = *self = calloc(1, sizeof *part);

	if (!part)
		return FAIL_MEMORY(why);
	part->context = context;
	TRY(secrets_read(context->policy, wall_is_box(context->policy->wall), why, &part->secrets));
	if (secrets_need_inspector(part->secrets))
		context->inspector = "postern-inspect";
	return ERR_NONE;
}

/* After this, only the doors hold a value. */
static err_t set_up_doors(void *self, struct buf *setup, struct why *why)
{
	const struct secrets_part *part = self;
	const err_t err = secrets_check_variables(part->secrets, part->context->variables, why);

	if (err == ERR_NONE && part->context->inspector)
		secrets_put_setup(part->secrets, setup);
	secrets_wipe(part->secrets);
	return err;
}

static err_t show_and_hide(const struct secrets *secrets, struct view *view)
{
	const struct strings *sources = secrets_source_files(secrets);
	const struct trust_file *file;

	for (size_t i = 0; i < sources->count; i++)
		TRY(strings_add(&view->hidden, sources->items[i]));
	for (size_t i = 0; (file = secrets_file_at(secrets, i)); i++)
		TRY(view_add_file(view, file->path, buf_view(&file->content)));
	return ERR_NONE;
}

static err_t equip(void *self, struct cursor reply, struct why *why)
{
	const struct secrets_part *part = self;
	struct job_context *context = part->context;

	TRY(secrets_equip(part->secrets, reply, context->trust_folder, why, context->variables));
	if (context->policy->wall == WALL_NONE && secrets_file_at(part->secrets, 0))
		return FAIL(why, ERR_REFUSED,
			    "--ca and --inspect need a wall; leave out --wall none");
	return show_and_hide(part->secrets, context->view) ? FAIL_MEMORY(why) : ERR_NONE;
}

static err_t begin_renewing(void *self, UNUSED struct why *why)
{
	struct secrets_part *part = self;
	struct source *source;

	for (uint8_t i = 0; (source = secrets_source_at(part->secrets, i)); i++)
		renewal_init(&part->renewals[part->renewal_count++], part->context, source, i);
	return ERR_NONE;
}

static void tick(void *self)
{
	struct secrets_part *part = self;

	for (size_t i = 0; i < part->renewal_count; i++)
		renewal_tick(&part->renewals[i]);
}

static void hear_rejection(void *self, struct cursor line)
{
	static const char mark[] = "\"type\":\"secret.reject\"";
	struct secrets_part *part = self;
	AUTO_JSON cJSON *event =
		memmem(line.at, line.left, mark, sizeof mark - 1) ? json_or_null(line) : NULL;

	for (size_t i = 0; event && i < part->renewal_count; i++) {
		struct renewal *renewal = &part->renewals[i];

		if (strcmp(json_text(event, "name", ""), renewal->source->binding->name) != 0)
			continue;
		renewal->rejected = true;
		renewal_tick(renewal);
	}
}

static bool deliver(void *self, uint64_t ticket, struct cursor answer)
{
	struct secrets_part *part = self;

	for (size_t i = 0; i < part->renewal_count; i++)
		if (renewal_deliver(&part->renewals[i], ticket, answer))
			return true;
	return false;
}

static void stop_renewing(void *self)
{
	struct secrets_part *part = self;

	while (part->renewal_count > 0)
		renewal_stop(&part->renewals[--part->renewal_count]);
}

static void free_part(void *self, UNUSED int exit_code)
{
	secrets_free(((struct secrets_part *)self)->secrets);
	free(self);
}

const struct job_part secrets_part = {
	.read = read_values,
	.set_up_doors = set_up_doors,
	.equip = equip,
	.listen = begin_renewing,
	.tick = tick,
	.event = hear_rejection,
	.deliver = deliver,
	.close = stop_renewing,
	.free = free_part,
};

struct secrets *secrets_of(const struct job *job)
{
	return ((struct secrets_part *)job_part(job, &secrets_part))->secrets;
}
