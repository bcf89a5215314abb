/* Puts each commit before apply's judge as if it were a patch, and records what is decided. */
#include "base/files.h"
#include "base/say.h"
#include "base/text.h"
#include "changes/apply/plan.h"
#include "changes/commits/crossing.h"
#include "changes/names.h"

#include <fcntl.h>
#include <stdio.h>

enum { MAX_LISTED = 200, EVENTS_PER_COMMIT = 1000, SHORT_ID_DIGITS = 10 };

struct history {
	struct branching *b;
	struct plan plan;
	const struct blob **blobs; /* of each step; NULL for a deletion or a submodule */
	struct arena paths;
	struct map listed; /* each path, by its finding */
	struct strings lines[FINDING_REFUSED + 1];
	size_t queued;
};

static void history_fini(struct history *h)
{
	ignore_fini(&h->plan.rules);
	survey_fini(&h->plan.survey);
	fd_drop(&h->plan.checkout_fd);
	free(h->plan.patch.files);
	free(h->plan.steps);
	free(h->blobs);
	map_fini(&h->listed);
	arena_fini(&h->paths);
	for (size_t i = 0; i < COUNT_OF(h->lines); i++)
		strings_fini(&h->lines[i]);
}

static err_t make_room(struct history *h, size_t count)
{
	free(h->plan.patch.files);
	free(h->plan.steps);
	free(h->blobs);
	h->plan.patch.count = 0;
	h->plan.patch.files = calloc(count + 1, sizeof *h->plan.patch.files);
	h->plan.steps = calloc(count + 1, sizeof *h->plan.steps);
	h->blobs = calloc(count + 1, sizeof(struct blob *));
	return h->plan.patch.files && h->plan.steps && h->blobs ? ERR_NONE : ERR_MEMORY;
}

/* From the workspace, or NULL. *inside is false, and it is from the repository, if it is not. */
static char *place_of(struct history *h, const struct source *source, const char *path,
		      bool *inside)
{
	AUTO_BUF struct buf whole = { 0 };
	struct cursor rest = cursor_of_text(path);

	*inside = cursor_eat(&rest, source->prefix);
	buf_addf(&whole, "%s%s%s", source->top, *source->top ? "/" : "", (const char *)rest.at);
	return whole.failed ? NULL : arena_copy(&h->paths, buf_view(&whole));
}

/* The judge reads the checkout once, along the ways to all files that any commit holds. */
static err_t survey_all(struct history *h)
{
	AUTO_STRINGS struct strings all = { 0 };
	struct difference entry;
	const char *commit;
	bool inside;

	for (size_t i = 0; i < h->b->sources.count; i++) {
		const struct crossing *crossing = &h->b->crossings[i];

		for (struct cursor in = buf_view(&crossing->steps); !cursor_string(&in, &commit);)
			while (difference_read(&in, &entry) == ERR_NONE) {
				const char *path =
					place_of(h, crossing->source, entry.path, &inside);

				if (!path)
					return ERR_MEMORY;
				if (inside && strlen(path) <= PATCH_MAX_PATH_BYTES)
					TRY(strings_add(&all, path));
			}
	}
	paths_sort(&all);
	TRY(make_room(h, all.count));
	for (size_t i = 0; i < all.count; i++)
		h->plan.patch.files[h->plan.patch.count++] =
			(struct patch_file){ .path = all.items[i], .new_mode = PATCH_MODE_FILE };

	const err_t err = judge_read_checkout(&h->plan);

	h->plan.patch.count = 0;
	return err;
}

static const struct blob *blob_of(const struct crossing *crossing, uint32_t mode,
				  const struct id *id)
{
	return mode && mode != MODE_SUBMODULE
		       ? map_get(&crossing->blobs, 0, cursor_of_text(id->text))
		       : NULL;
}

static struct cursor contents_of(const struct blob *blob, uint32_t mode)
{
	if (!blob)
		return cursor_of_text("");
	return blob->behind.at && mode != PATCH_MODE_LINK ? blob->behind : blob->contents;
}

static err_t set_step(struct history *h, size_t at, const struct crossing *crossing,
		      const struct difference *entry, char *path)
{
	struct patch_file *file = &h->plan.patch.files[at];
	const struct blob *blob = blob_of(crossing, entry->new_mode, &entry->new);

	*file = (struct patch_file){ .path = path,
				     .old_mode = entry->old_mode,
				     .new_mode = entry->new_mode };
	h->blobs[at] = blob;
	h->plan.steps[at] = (struct step){
		.file = file,
		.old = contents_of(blob_of(crossing, entry->old_mode, &entry->old),
				   entry->old_mode),
		.new = contents_of(blob, entry->new_mode),
		.built = true,
	};
	return path ? ERR_NONE : ERR_MEMORY;
}

/* The plan gets the paths that the judge can place. The others follow them in the same lists. */
static err_t load_commit(struct history *h, const struct crossing *crossing, struct cursor *in,
			 size_t *count)
{
	struct difference entry;
	bool inside;

	*count = 0;
	for (struct cursor ahead = *in; difference_read(&ahead, &entry) == ERR_NONE;)
		++*count;
	TRY(make_room(h, *count));
	for (size_t last = *count; difference_read(in, &entry) == ERR_NONE;) {
		char *path = place_of(h, crossing->source, entry.path, &inside);
		const bool fits = path && strlen(path) <= PATCH_MAX_PATH_BYTES;
		const size_t at = inside && fits ? h->plan.patch.count++ : --last;
		struct step *step = &h->plan.steps[at];

		TRY(set_step(h, at, crossing, &entry, path));
		if (!fits)
			step_find(step, FINDING_REFUSED, "its path is over 4095 bytes");
		else if (!inside && names_is_in_git(path))
			step_find(step, FINDING_REFUSED, "in a git folder");
		else if (!inside)
			step_find(step, FINDING_SENSITIVE,
				  "outside the workspace, at this path of the repository");
	}
	return ERR_NONE;
}

/* git overwrites an ignored file without a word when it checks out a commit that adds one. */
static err_t judge_added_ignored(struct plan *plan)
{
	for (size_t i = 0; i < plan->patch.count; i++)
		plan->steps[i].in_place = plan->steps[i].file->old_mode != 0;
	TRY(judge_ignored(plan));
	for (size_t i = 0; i < plan->patch.count; i++)
		if (plan->steps[i].finding == FINDING_REFUSED)
			plan->steps[i].finding = FINDING_SENSITIVE;
	return ERR_NONE;
}

static err_t judge_commit(struct history *h, size_t count)
{
	struct plan *plan = &h->plan;

	TRY(judge_added_ignored(plan));
	judge_places(plan);
	judge_sensitive(plan);
	links_judge(plan);
	for (size_t i = 0; i < count; i++) {
		struct step *step = &plan->steps[i];
		const struct blob *blob = h->blobs[i];

		if (blob && blob->fault)
			step_find(step, FINDING_REFUSED, blob->fault);
		if (blob && blob->lacks_lfs)
			step_find(step, FINDING_SENSITIVE,
				  "an LFS pointer whose contents neither the box nor you have");
		if (step->file->new_mode == MODE_SUBMODULE &&
		    step->file->old_mode != MODE_SUBMODULE)
			step_find(step, FINDING_SENSITIVE, "a new submodule");
	}
	return ERR_NONE;
}

static bool allows_sensitive(const struct history *h)
{
	return h->b->request->sensitive == SENSITIVE_ALLOW;
}

static err_t flush(struct history *h)
{
	struct why failure;

	if (h->queued > 0 && record_append_commit(&h->b->append, &failure) != ERR_NONE)
		return FAIL(h->b->why, ERR_CLOSED, "%s", failure.text);
	h->queued = 0;
	return ERR_NONE;
}

static err_t record_step(struct history *h, size_t at, const char *commit)
{
	const struct step *step = &h->plan.steps[at];
	const struct patch_file *file = step->file;
	const struct blob *blob = h->blobs[at];
	const bool denied = step->finding > FINDING_SENSITIVE ||
			    (step->finding == FINDING_SENSITIVE && !allows_sensitive(h));
	AUTO_BUF struct buf fields = { 0 };
	char path[PATCH_MAX_PATH_BYTES + 1], mode[16];

	(void)snprintf(path, sizeof path, "%s", file->path);
	(void)snprintf(mode, sizeof mode, "%06o", file->new_mode);
	fields_text(&fields, "path", path);
	fields_text(&fields, "change",
		    !file->new_mode  ? "delete"
		    : file->old_mode ? "modify"
				     : "add");
	fields_text(&fields, "mode", mode);
	fields_text(&fields, "sha256", blob ? blob->sha256 : "");
	fields_text(&fields, "patch", h->b->changes->sha256);
	fields_text(&fields, "reason", step->reason ? step->reason : "");
	fields_text(&fields, "commit", commit);
	record_append_event(&h->b->append, denied ? "file.deny" : "file.allow", &fields);
	return ++h->queued == EVENTS_PER_COMMIT ? flush(h) : ERR_NONE;
}

/* The sum of the commits is judged too, since links can do together what none does alone. */
static err_t judge_all(struct history *h, const struct crossing *crossing, bool is_sum)
{
	const char *commit;
	size_t count;

	for (struct cursor in = buf_view(is_sum ? &crossing->sum : &crossing->steps);
	     cursor_string(&in, &commit) == ERR_NONE;) {
		TRY(load_commit(h, crossing, &in, &count));
		TRY(judge_commit(h, count));
		for (size_t i = 0; i < count; i++) {
			const struct step *step = &h->plan.steps[i];
			const struct cursor path = cursor_of_text(step->file->path);
			const bool is_news = step->finding != FINDING_NONE &&
					     !map_get(&h->listed, step->finding, path);

			if (is_news) {
				TRY(map_add(&h->listed, step->finding, path, h));
				TRY(strings_addf(&h->lines[step->finding], "%.700s in %.*s (%s)",
						 step->file->path, SHORT_ID_DIGITS, commit,
						 step->reason));
			}
			if (is_news || !is_sum)
				TRY(record_step(h, i, commit));
		}
	}
	return ERR_NONE;
}

static void say_list(const struct strings *lines, const char *heading)
{
	if (lines->count > 0)
		say("%s:", heading);
	for (size_t i = 0; i < lines->count && i < MAX_LISTED; i++)
		say("  %s", lines->items[i]);
	if (lines->count > MAX_LISTED)
		say("  and %zu more, which `postern events` shows", lines->count - MAX_LISTED);
}

static err_t give_verdict(const struct history *h)
{
	const struct apply_request *request = h->b->request;

	say_list(&h->lines[FINDING_REFUSED], "refused");
	say_list(&h->lines[FINDING_SENSITIVE],
		 allows_sensitive(h) ? "sensitive, and allowed" : "sensitive");
	if (h->lines[FINDING_REFUSED].count > 0)
		return FAIL(h->b->why, ERR_REFUSED,
			    "take what was refused out of the commits in `postern box --resume "
			    "%s`, and apply that box",
			    h->b->place->run);
	if (h->lines[FINDING_SENSITIVE].count > 0 && !allows_sensitive(h))
		return FAIL(h->b->why, ERR_REFUSED,
			    "add --allow-sensitive, and read those files with `git log -p %s` "
			    "before you check the branch out or push it",
			    request->branch);
	return ERR_NONE;
}

err_t history_judge(struct branching *b)
{
	__attribute__((cleanup(history_fini))) struct history h = {
		.b = b,
		.plan = { .run_fd = b->stores_fd,
			  .checkout_fd = tree_open_folder(AT_FDCWD, b->workspace),
			  .request = b->request,
			  .why = b->why,
			  .state_folder = b->place->state_folder,
			  .usual_state_folder = b->request->usual_state_folder,
			  .start = { .workspace = b->start.workspace,
				     .policy_file = b->start.policy_file },
			  .as_commits = true },
	};

	if (h.plan.checkout_fd < 0)
		return FAIL_SYS(b->why, "cannot open the checkout %s", b->workspace);
	TRY(survey_all(&h));
	for (size_t i = 0; i < b->sources.count; i++) {
		TRY(judge_all(&h, &b->crossings[i], false));
		TRY(judge_all(&h, &b->crossings[i], true));
	}
	TRY(flush(&h));
	return give_verdict(&h);
}
