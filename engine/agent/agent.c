#include "agent/parts.h"
#include "base/files.h"
#include "base/replace.h"

#include <stdio.h>
#include <stdlib.h>

/* In a run's folder. */
#define SAVED_WORDS "agent"

enum { MAX_SAVED_BYTES = 16 << 20 };

// NOLINTNEXTLINE(misc-no-recursion): there is at most one for each shipped profile.
void agent_fini(struct agent *agent)
{
	if (agent->next)
		agent_fini(agent->next);
	free(agent->next);
	profile_fini(&agent->profile);
	strings_fini(&agent->login_files);
	strings_fini(&agent->saved_words);
}

/* Its place in `paths`, or their count. */
static size_t find_folder(const struct agent *agent, const struct strings *paths)
{
	const char *folder = profile_text(agent->profile.agent, "folder");
	char path[2 * PATH_MAX], ours[PATH_MAX], theirs[PATH_MAX];
	size_t i = 0;

	if (paths->count == 0 || !folder || !agent_host_path(agent, folder, path) ||
	    !realpath(path, ours))
		return paths->count;
	for (; i < paths->count; i++) {
		const char *in_home = path_within(paths->items[i], "~");

		(void)snprintf(path, sizeof path, "%s%s", in_home ? state_home() : "",
			       paths->items[i] + (in_home ? 1 : 0));
		if (realpath(path, theirs) && strcmp(ours, theirs) == 0)
			break;
	}
	return i;
}

/* Its files come in by the profile in place of that, since it holds the login too. */
static bool unshow_folder(const struct agent *agent, struct strings *paths)
{
	const size_t count = paths->count;

	for (size_t i; (i = find_folder(agent, paths)) < paths->count;)
		strings_remove(paths, i);
	return paths->count < count;
}

static bool unshow(const struct agent *agent, struct policy *policy)
{
	const bool was_shown = unshow_folder(agent, &policy->box.read);

	return unshow_folder(agent, &policy->box.read_if_present) || was_shown;
}

static err_t recognise_next(struct agent *first, size_t index, struct policy *policy,
			    const char *command, struct why *why)
{
	AUTO_AGENT struct agent other = { 0 };

	TRY(profile_shipped(index, why, &other.profile));

	const char *program = profile_item(profile_first(other.profile.agent, "command"));
	const bool is_run =
		!first->is_asked_for && command && strcmp(path_last_name(command), program) == 0;

	other.carries = unshow(&other, policy);
	first->runs_agent |= is_run;
	if (!other.carries && !is_run)
		return ERR_NONE;
	TRY(agent_choose_login(&other, policy, why));
	other.next = first->next;
	first->next = malloc(sizeof other);
	if (!first->next)
		return FAIL_MEMORY(why);
	*first->next = other;
	other = (struct agent){ 0 };
	return ERR_NONE;
}

/* A change to what the real agent reads needs consent, even where the workspace holds it. */
static err_t guard(struct box_tenant *tenant, struct view *view)
{
	for (const struct agent *agent = (struct agent *)tenant; agent; agent = agent->next) {
		if (agent->profile.agent)
			TRY(agent_list_sources(agent, &view->read_only));
		for (size_t i = 0; i < agent->login_files.count; i++)
			TRY(strings_add(&view->hidden, agent->login_files.items[i]));
	}
	return ERR_NONE;
}

static err_t save_words(const struct agent *agent, const struct run_folder *run, struct why *why)
{
	AUTO_BUF struct buf bytes = { .secret = true };

	strings_put(&agent->saved_words, &bytes);
	TRY(buf_status(&bytes));
	if (replacement_write(run->fd, SAVED_WORDS, buf_view(&bytes), false) != ERR_NONE)
		return FAIL_SYS(why, "cannot write in %s", run->path);
	return ERR_NONE;
}

static err_t furnish(struct box_tenant *tenant, struct box *box, struct why *why)
{
	struct agent *first = (struct agent *)tenant;

	memcpy(first->run_name, box->plan.run->name, sizeof first->run_name);
	if (first->runs_agent)
		TRY(save_words(first, box->plan.run, why));
	for (const struct agent *agent = first; agent; agent = agent->next)
		if (agent->profile.agent)
			TRY(agent_furnish(agent, box, why));
	return ERR_NONE;
}

err_t agent_settle(struct agent *agent, struct policy *policy, const char *command, struct why *why)
{
	err_t err = ERR_NONE;

	agent->tenant = (struct box_tenant){ guard, furnish };
	if (agent->is_asked_for) {
		agent->carries = agent->runs_agent = true;
		(void)unshow(agent, policy);
	}
	for (size_t i = 0; err == ERR_NONE; i++)
		err = recognise_next(agent, i, policy, command, why);
	return err == ERR_SHORT ? ERR_NONE : err;
}

err_t agent_recall(const char *run_name, struct why *why, struct strings *out)
{
	AUTO_RUN_FOLDER struct run_folder run = { .fd = -1 };
	AUTO_BUF struct buf bytes = { .secret = true };

	TRY(run_folder_open(run_name, why, &run));
	if (!tree_has(run.fd, SAVED_WORDS))
		return ERR_NONE;
	if (tree_read(run.fd, SAVED_WORDS, MAX_SAVED_BYTES, &bytes) != ERR_NONE)
		return FAIL_SYS(why, "cannot read %s/" SAVED_WORDS, run.path);

	struct cursor rest = buf_view(&bytes);

	if (strings_get(&rest, out) != ERR_NONE || rest.left > 0)
		return FAIL(why, ERR_SYNTAX,
			    "%s/" SAVED_WORDS " is damaged; remove it, and give the flags again",
			    run.path);
	return ERR_NONE;
}
