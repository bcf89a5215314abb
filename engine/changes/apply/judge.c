#include "base/files.h"
#include "base/text.h"
#include "changes/apply/plan.h"
#include "changes/names.h"
#include "changes/repository.h"
#include "changes/saved.h"
#include "wire/json.h"

enum { MAX_TRUST_FILE_BYTES = 256 << 10 };

/* `path` ends in a slash. */
static err_t read_folder(struct plan *plan, const char *path)
{
	AUTO_REPOSITORY struct repository inner = { 0 };
	AUTO_BUF struct buf real = { 0 };
	const char *name;
	AUTO_FD int dir = tree_open_parent(plan->checkout_fd, path, false, &name);

	if (dir < 0)
		return ERR_NONE;
	buf_addf(&real, "%s/%.*s", plan->start.workspace, (int)strlen(path) - 1, path);
	TRY(buf_status(&real));
	TRY(repository_locate(buf_text(&real), &inner));
	if (inner.top)
		TRY(repository_read(&inner, &plan->rules, plan->why));
	return repository_read_ignore_file(dir, buf_text(&real), &plan->rules, plan->why);
}

/* The paths are sorted, so a folder is new exactly when the path before did not lie in it. */
static err_t read_folders(struct plan *plan)
{
	char folder[PATCH_MAX_PATH_BYTES + 1];

	for (size_t i = 0; i < plan->patch.count; i++) {
		const char *path = plan->patch.files[i].path;
		const char *before = i ? plan->patch.files[i - 1].path : "";

		for (const char *slash = path; (slash = strchr(slash, '/'));) {
			const size_t len = (size_t)(++slash - path);

			if (strncmp(path, before, len) == 0)
				continue;
			TRY(cursor_to_text(cursor_of(path, len), sizeof folder, folder));
			TRY(read_folder(plan, folder));
		}
	}
	return ERR_NONE;
}

static err_t foresee_git_folders(struct plan *plan)
{
	AUTO_STRINGS struct strings paths = { 0 };

	for (size_t i = 0; i < plan->patch.count; i++)
		if (plan->patch.files[i].new_mode)
			TRY(strings_add(&paths, plan->patch.files[i].path));
	return survey_foresee(&plan->survey, plan->checkout_fd, &paths, plan->as_commits);
}

static err_t trace_policy_files(struct survey *survey, const char *paths)
{
	char path[2 * PATH_MAX];

	while (*paths) {
		const char *end = strstr(paths, START_PATH_END) ?: strchr(paths, '\0');

		TRY(cursor_to_text(cursor_of(paths, (size_t)(end - paths)), sizeof path, path));
		if (*path)
			TRY(survey_trace(survey, "", path, ROLE_STEERS));
		paths = *end ? end + strlen(START_PATH_END) : end;
	}
	return ERR_NONE;
}

err_t judge_read_checkout(struct plan *plan)
{
	AUTO_REPOSITORY struct repository outer = { 0 };
	const struct start *start = &plan->start;
	struct survey *survey = &plan->survey;

	survey_fini(survey);
	survey->workspace = start->workspace;
	survey->guide = plan->offering && plan->offering->has_guide ? &plan->offering->guide : NULL;
	TRY(repository_around(start->workspace, &plan->rules, plan->why, &outer));
	TRY(repository_read_ignore_file(plan->checkout_fd, start->workspace, &plan->rules,
					plan->why));
	TRY(read_folders(plan));
	TRY(survey_trace(survey, "", plan->state_folder, ROLE_STATE));
	if (plan->usual_state_folder)
		TRY(survey_trace(survey, "", plan->usual_state_folder, ROLE_STATE));
	TRY(trace_policy_files(survey, start->policy_file));
	TRY(survey_checkout(survey, plan->checkout_fd, outer.top, plan->why));
	/* What an unfinished apply has staged is no link of the user's. */
	for (size_t i = survey->links.count; i-- > 0;)
		if (write_is_staged(plan, path_last_name(survey->links.items[i])))
			strings_remove(&survey->links, i);
	TRY(survey_follow_links(survey));
	return foresee_git_folders(plan);
}

const char *judge_forbidden(const struct plan *plan, const char *path)
{
	const unsigned roles = survey_roles(&plan->survey, path);

	if (names_is_in_git(path) || (roles & ROLE_GIT))
		return "in a git folder";
	if (roles & ROLE_STATE)
		return "in Postern's state folder";
	return roles & ROLE_HOOKS ? "in the hooks folder" : NULL;
}

/* Whether it makes, changes or removes a link on such a way, or takes such a link's place. */
static bool diverts(const struct plan *plan, enum role way, const struct patch_file *file)
{
	const bool is_link = file->old_mode == PATCH_MODE_LINK || file->new_mode == PATCH_MODE_LINK;
	char folder[PATCH_MAX_PATH_BYTES + 1];

	if ((is_link && (survey_roles(&plan->survey, file->path) & way)) ||
	    cursor_to_text(cursor_of_text(file->path), sizeof folder, folder) != ERR_NONE)
		return true;
	for (char *slash; (slash = strrchr(folder, '/'));) {
		*slash = '\0';

		const struct patch_file *above = patch_find(&plan->patch, folder);

		if (above && above->old_mode == PATCH_MODE_LINK &&
		    (survey_roles(&plan->survey, folder) & way))
			return true;
	}
	return false;
}

void judge_places(struct plan *plan)
{
	for (size_t i = 0; i < plan->patch.count; i++) {
		struct step *step = &plan->steps[i];
		const char *reason = judge_forbidden(plan, step->file->path);

		if (!reason && diverts(plan, ROLE_FOLDER_WAY, step->file))
			reason = "a link on the way to a git, hooks or state folder";
		if (reason && !step->settled)
			step_find(step, FINDING_REFUSED, reason);
	}
}

static bool has_policy_table(struct cursor text)
{
	for (bool more = true; more;) {
		struct cursor line = text;

		more = cursor_until(&text, '\n', &line) == ERR_NONE;
		line = cursor_trim(line);
		if (cursor_eat(&line, "["))
			line = cursor_trim(line);
		(void)(cursor_eat(&line, "\"") || cursor_eat(&line, "'"));
		if (cursor_eat(&line, "policy") && line.left > 0 && strchr("]\"'.= \t", line.at[0]))
			return true;
	}
	return false;
}

/* It may have any name. A key is written NAME+ID+KEY. */
static bool is_trust_file(struct cursor text)
{
	if (text.left == 0 || text.left > MAX_TRUST_FILE_BYTES || !memchr(text.at, '{', text.left))
		return false;

	AUTO_JSON cJSON *root = json_or_null(text);
	const cJSON *signers = json_member(root, "signers");
	const char *key = cJSON_IsArray(signers) ? cJSON_GetStringValue(signers->child) : NULL;

	return key && strchr(key, '+') && json_member(root, "version");
}

static const char *sensitive_kind(const struct plan *plan, const struct step *step)
{
	const char *path = step->file->path, *dot = strrchr(path, '.');
	const char *kind = names_sensitive_kind(path);
	const unsigned roles = survey_roles(&plan->survey, path);
	char target[PATH_MAX];

	if (kind)
		return kind;
	if (roles & ROLE_FIXTURE)
		return "in a tracked folder that git takes for a repository";
	if (roles & (ROLE_STEERS | ROLE_NAMED))
		return "used as a hook, a setting or a policy here";
	if (diverts(plan, ROLE_FILE_WAY, step->file))
		return "a link on the way to a hook, a setting or a policy";
	if (dot && cursor_is_folded(cursor_of_text(dot), ".toml") &&
	    (has_policy_table(step->old) || has_policy_table(step->new)))
		return "a Postern policy";
	if (is_trust_file(step->old) || is_trust_file(step->new))
		return "a Postern trust file";
	if (step->file->new_mode == PATCH_MODE_LINK &&
	    cursor_to_text(step->new, sizeof target, target) == ERR_NONE &&
	    names_leads_to_credential(target))
		return "a link to a credential file";
	return NULL;
}

void judge_sensitive(struct plan *plan)
{
	for (size_t i = 0; i < plan->patch.count; i++) {
		struct step *step = &plan->steps[i];
		const char *kind = step->settled ? NULL : sensitive_kind(plan, step);

		if (kind)
			step_find(step, FINDING_SENSITIVE, kind);
		step->skipped = kind && plan->choice == SENSITIVE_SKIP;
	}
}

static bool is_ignored(const struct plan *plan, char *real)
{
	char *slash = real + strlen(plan->start.workspace);

	while ((slash = strchr(slash + 1, '/'))) {
		*slash = '\0';
		if (ignore_covers(&plan->rules, real, true))
			return true;
		*slash = '/';
	}
	return ignore_covers(&plan->rules, real, false);
}

err_t judge_ignored(struct plan *plan)
{
	AUTO_STRINGS struct strings begun = { 0 };

	/* An apply that was cut short has passed these, and may itself have changed the rules. */
	if (tree_has(plan->run_fd, SAVED_APPLYING))
		TRY(saved_read_paths(plan->run_fd, SAVED_APPLYING, &begun));
	for (size_t i = 0; i < plan->patch.count; i++) {
		struct step *step = &plan->steps[i];
		const struct start_file *old = start_find(&plan->start, step->file->path);
		AUTO_BUF struct buf real = { 0 };

		if (!step_is_due(step) || step->may_be_ignored || (old && old->tracked) ||
		    paths_have(&begun, step->file->path))
			continue;
		buf_addf(&real, "%s/%s", plan->start.workspace, step->file->path);
		TRY(buf_status(&real));
		if (is_ignored(plan, (char *)real.store))
			step_find(step, FINDING_REFUSED, "ignored by the checkout");
	}
	return ERR_NONE;
}
