#include "base/files.h"
#include "base/text.h"
#include "changes/apply/plan.h"
#include "changes/names.h"
#include "changes/repository.h"
#include "changes/saved.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>

static err_t add_if_inside(const struct plan *plan, const char *real, struct strings *list)
{
	const char *inside = real ? path_within(real, plan->start.workspace) : NULL;

	if (!real)
		return ERR_MEMORY;
	return inside && !strings_has(list, inside) ? strings_add(list, inside) : ERR_NONE;
}

static err_t add_those_inside(const struct plan *plan, const struct strings *reals,
			      struct strings *list)
{
	for (size_t i = 0; i < reals->count; i++)
		TRY(add_if_inside(plan, reals->items[i], list));
	return ERR_NONE;
}

static err_t add_link_target(struct plan *plan, const char *folder, const char *link)
{
	AUTO_STRINGS struct strings ways = { 0 };
	AUTO_FREE char *target = repository_trace(folder, link, &ways);

	TRY(add_if_inside(plan, target, &plan->sensitive));
	return add_those_inside(plan, &ways, &plan->sensitive_ways);
}

static err_t add_linked_hooks(struct plan *plan, const char *hooks_folder)
{
	AUTO_BUF struct buf listing = { 0 };
	AUTO_FD int dir = tree_open_folder(AT_FDCWD, hooks_folder);
	struct folder_entry entry;

	if (dir < 0)
		return ERR_NONE;
	TRY(tree_list(dir, &listing));
	for (struct cursor rest = buf_view(&listing); tree_next(&rest, &entry);)
		if (entry.type == DT_LNK)
			TRY(add_link_target(plan, hooks_folder, entry.name));
	return ERR_NONE;
}

static err_t guard_repository(struct plan *plan, const struct repository *repository)
{
	if (!repository->top)
		return ERR_NONE;
	TRY(add_if_inside(plan, repository->git_folder, &plan->git_folders));
	TRY(add_if_inside(plan, repository->common_folder, &plan->git_folders));
	TRY(add_if_inside(plan, repository->hooks_folder, &plan->hooks_folders));
	TRY(add_those_inside(plan, &repository->folder_ways, &plan->folder_ways));
	TRY(add_those_inside(plan, &repository->included, &plan->sensitive));
	TRY(add_those_inside(plan, &repository->included_ways, &plan->sensitive_ways));
	return add_linked_hooks(plan, repository->hooks_folder);
}

static err_t guard_state(struct plan *plan, const char *folder)
{
	AUTO_STRINGS struct strings ways = { 0 };
	AUTO_FREE char *real = repository_trace("", folder, &ways);

	TRY(add_if_inside(plan, real, &plan->state_folders));
	return add_those_inside(plan, &ways, &plan->folder_ways);
}

/* `path` ends in a slash. */
static err_t read_folder(struct plan *plan, const char *path)
{
	AUTO_REPOSITORY struct repository inner = { 0 };
	AUTO_BUF struct buf real = { 0 };
	const char *name;
	AUTO_FD int dir = tree_open_parent(plan->checkout_fd, path, false, &name);

	if (dir < 0 || names_is_in_git(path))
		return ERR_NONE;
	buf_addf(&real, "%s/%.*s", plan->start.workspace, (int)strlen(path) - 1, path);
	TRY(buf_status(&real));
	TRY(repository_locate(buf_text(&real), &inner));
	if (inner.top)
		TRY(repository_read(&inner, &plan->rules, plan->why));
	TRY(guard_repository(plan, &inner));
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

/* Where a listed folder is the checkout itself, it covers the files at the top. */
static bool is_listed(const struct strings *list, const char *path)
{
	for (size_t i = 0; i < list->count; i++)
		if (*list->items[i] ? names_is_within(path, list->items[i]) : !strchr(path, '/'))
			return true;
	return false;
}

/* `path` is that of `dir`: "/a/b", or empty at the top of the checkout. */
static err_t list_links(const struct plan *plan, int dir, struct buf *path, unsigned depth,
			struct strings *out)
{
	AUTO_BUF struct buf listing = { 0 };
	struct folder_entry entry;

	TRY(tree_list(dir, &listing));
	for (struct cursor rest = buf_view(&listing); tree_next(&rest, &entry);) {
		const size_t len = path_push(path, entry.name);

		TRY(buf_status(path));
		if (entry.type == DT_LNK && !write_is_staged(plan, entry.name))
			TRY(strings_add(out, buf_text(path) + 1));
		if (entry.type == DT_DIR && depth < TREE_MAX_DEPTH &&
		    !judge_forbidden(plan, buf_text(path) + 1)) {
			AUTO_FD int folder = tree_open_folder(dir, entry.name);

			if (folder >= 0)
				TRY(list_links(plan, folder, path, depth + 1, out));
			else if (errno != EACCES && errno != ENOENT)
				return ERR_SYS;
		}
		buf_truncate(path, len);
	}
	return ERR_NONE;
}

/*
 * CLAUDE.md is often a link to another file, which then steers in its place. The box's starting
 * state lacks the links that are ignored, left out or newer, so the checkout itself is listed.
 */
static err_t add_sensitive_links(struct plan *plan)
{
	AUTO_STRINGS struct strings links = { 0 };
	AUTO_BUF struct buf path = { 0 };
	AUTO_FD int top = tree_open_folder(plan->checkout_fd, ".");

	if (top < 0 || list_links(plan, top, &path, 0, &links) != ERR_NONE)
		return FAIL_SYS(plan->why, "cannot list %s%.300s", plan->start.workspace,
				buf_text(&path));
	/* A target may be a folder, whose links then steer too. */
	for (size_t known = SIZE_MAX; known != plan->sensitive.count;) {
		known = plan->sensitive.count;
		for (size_t i = links.count; i-- > 0;) {
			if (!names_sensitive_kind(links.items[i]) &&
			    !is_listed(&plan->sensitive, links.items[i]))
				continue;
			TRY(add_link_target(plan, plan->start.workspace, links.items[i]));
			strings_remove(&links, i);
		}
	}
	return ERR_NONE;
}

err_t judge_read_checkout(struct plan *plan)
{
	AUTO_REPOSITORY struct repository outer = { 0 };
	const struct start *start = &plan->start;

	TRY(repository_around(start->workspace, &plan->rules, plan->why, &outer));
	TRY(guard_repository(plan, &outer));
	TRY(guard_state(plan, plan->state_folder));
	if (plan->usual_state_folder)
		TRY(guard_state(plan, plan->usual_state_folder));
	if (*start->policy_file)
		TRY(add_link_target(plan, "", start->policy_file));
	TRY(repository_read_ignore_file(plan->checkout_fd, start->workspace, &plan->rules,
					plan->why));
	TRY(read_folders(plan));
	return add_sensitive_links(plan);
}

const char *judge_forbidden(const struct plan *plan, const char *path)
{
	if (names_is_in_git(path) || is_listed(&plan->git_folders, path))
		return "in a git folder";
	if (is_listed(&plan->state_folders, path))
		return "in Postern's state folder";
	return is_listed(&plan->hooks_folders, path) ? "in the hooks folder" : NULL;
}

/* Whether it makes, changes or removes a link at one of `ways`, or takes such a link's place. */
static bool diverts(const struct plan *plan, const struct strings *ways,
		    const struct patch_file *file)
{
	const bool is_link = file->old_mode == PATCH_MODE_LINK || file->new_mode == PATCH_MODE_LINK;

	for (size_t i = 0; i < ways->count; i++) {
		const char *way = ways->items[i];
		const struct patch_file *at_way = patch_find(&plan->patch, way);

		if (is_link && names_is_within(file->path, way) && names_is_within(way, file->path))
			return true;
		if (at_way && at_way->old_mode == PATCH_MODE_LINK && path_within(file->path, way))
			return true;
	}
	return false;
}

void judge_places(struct plan *plan)
{
	for (size_t i = 0; i < plan->patch.count; i++) {
		struct step *step = &plan->steps[i];
		const char *reason = judge_forbidden(plan, step->file->path);

		if (!reason && diverts(plan, &plan->folder_ways, step->file))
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

static const char *sensitive_kind(const struct plan *plan, const struct step *step)
{
	const char *path = step->file->path, *dot = strrchr(path, '.');
	const char *kind = names_sensitive_kind(path);
	char target[PATH_MAX];

	if (kind)
		return kind;
	if (is_listed(&plan->sensitive, path))
		return "used as a hook, a setting or a policy here";
	if (diverts(plan, &plan->sensitive_ways, step->file))
		return "a link on the way to a hook, a setting or a policy";
	if (dot && cursor_is_folded(cursor_of_text(dot), ".toml") &&
	    (has_policy_table(step->old) || has_policy_table(step->new)))
		return "a Postern policy";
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

		if (!step_is_due(step) || (old && old->tracked) ||
		    paths_have(&begun, step->file->path))
			continue;
		buf_addf(&real, "%s/%s", plan->start.workspace, step->file->path);
		TRY(buf_status(&real));
		if (is_ignored(plan, (char *)real.store))
			step_find(step, FINDING_REFUSED, "ignored by the checkout");
	}
	return ERR_NONE;
}
