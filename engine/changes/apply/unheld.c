/* Compares what a plan replaces with the checkout's last commit. In doubt, git does not hold it. */
#include "base/files.h"
#include "base/text.h"
#include "changes/apply/plan.h"
#include "changes/hashes.h"
#include "changes/repository.h"
#include "changes/scratch.h"

#include <fcntl.h>

enum { MAX_COMPARED_BYTES = 16 << 20, MAX_NAMED = 100 };

struct committed {
	struct cursor id; /* empty if the commit has no such file */
	struct cursor bytes;
	bool is_unknown; /* it lies in a submodule, or git stores something else for it */
};

/* Blank lines and the space around a line do not count. */
static bool next_line(struct cursor *text, struct cursor *line)
{
	while (text->left > 0) {
		*line = cursor_trim(cursor_field(text, '\n'));
		if (line->left > 0)
			return true;
	}
	return false;
}

static void lines_add(struct buf *lines, struct cursor text)
{
	for (struct cursor line; text.left <= MAX_COMPARED_BYTES && next_line(&text, &line);)
		hashes_add(lines, line);
}

/* An edit of other lines takes nothing away, and nor does moving the file. */
static bool loses_work(const struct step *step, const struct committed *committed,
		       const struct buf *added)
{
	AUTO_BUF struct buf known = { 0 };

	if (committed->id.left > 0 && step->file->new_mode &&
	    cursor_equal(step->new, committed->bytes))
		return !step->file->old_mode || step->unheld;
	if (!step->unheld || (step->renamed && !step->base.mode))
		return false;
	lines_add(&known, committed->bytes);
	lines_add(&known, step->new);
	hashes_sort(&known);
	for (struct cursor rest = step->old, line; next_line(&rest, &line);)
		if (!hashes_have(buf_view(&known), line) && !hashes_have(buf_view(added), line))
			return true;
	return false;
}

static err_t ask(const struct repository *repository, const char *const *words, struct cursor input,
		 struct buf *out)
{
	struct why unused;

	return user_git(repository, (struct git_call){ .input = input, .output = out }, &unused,
			words);
}

static void mark_submodule(const struct plan *plan, const char *path, struct committed *all)
{
	for (size_t i = 0; i < plan->patch.count; i++)
		all[i].is_unknown |= path_within(plan->steps[i].path, path) != NULL;
}

/* Each entry is "MODE KIND ID", a tab and the path from the repository's top. */
static void take_listing(const struct plan *plan, const char *prefix, struct cursor listing,
			 struct committed *all)
{
	for (const char *text; cursor_string(&listing, &text) == ERR_NONE;) {
		struct cursor entry = cursor_of_text(text), head = cursor_field(&entry, '\t');
		const char *whole = entry.left > 0 ? (const char *)entry.at : "";
		const char *path = *prefix ? path_within(whole, prefix) : whole;
		const struct patch_file *file = path ? patch_find(&plan->patch, path) : NULL;

		(void)cursor_field(&head, ' ');
		if (path && cursor_eat(&head, "commit "))
			mark_submodule(plan, path, all);
		else if (file && cursor_eat(&head, "blob ") &&
			 step_is_due(&plan->steps[file - plan->patch.files]))
			all[file - plan->patch.files].id = head;
	}
}

/* A small live round asks for its own files alone, and so learns nothing of submodules. */
static err_t ask_for_listing(const struct plan *plan, const char *prefix, struct strings *out)
{
	static const char *const words[] = { "ls-tree", "-r", "-z", "--full-tree", "HEAD", "--" };

	for (size_t i = 0; i < COUNT_OF(words); i++)
		TRY(strings_add(out, words[i]));
	for (size_t i = 0;
	     plan->offering && plan->patch.count <= MAX_NAMED && i < plan->patch.count; i++)
		TRY(strings_addf(out, "%s%s%s", prefix, *prefix ? "/" : "", plan->steps[i].path));
	return ERR_NONE;
}

static bool read_commit(const struct plan *plan, const struct repository *repository,
			struct buf *listing, struct buf *objects, struct committed *all)
{
	const char *prefix =
		repository->top ? path_within(plan->start.workspace, repository->top) : NULL;
	AUTO_STRINGS struct strings list = { 0 };
	static const char *const show[] = { "cat-file", "--batch=%(objectsize)", "--buffer", NULL };
	AUTO_BUF struct buf ids = { 0 };

	if (!prefix || ask_for_listing(plan, prefix, &list) != ERR_NONE ||
	    ask(repository, (const char *const *)list.items, cursor_of_text(""), listing) !=
		    ERR_NONE)
		return false;
	take_listing(plan, prefix, buf_view(listing), all);
	for (size_t i = 0; i < plan->patch.count; i++)
		if (all[i].id.left > 0)
			buf_addf(&ids, "%.*s\n", CURSOR_ARGS(all[i].id));
	if (ids.failed ||
	    (ids.len > 0 && ask(repository, show, buf_view(&ids), objects) != ERR_NONE))
		return false;

	struct cursor rest = buf_view(objects);

	for (size_t i = 0; i < plan->patch.count; i++) {
		if (all[i].id.left > 0 && !scratch_next_object(&rest, &all[i].bytes))
			return false;

		struct cursor start = all[i].bytes;

		all[i].is_unknown |= cursor_eat(&start, "version https://git-lfs.github.com/spec/");
	}
	return true;
}

static void compare(struct plan *plan, const struct committed *all, bool known)
{
	AUTO_BUF struct buf added = { 0 };
	bool any = false;

	for (size_t i = 0; i < plan->patch.count; i++) {
		struct step *step = &plan->steps[i];

		step->unheld =
			step_is_due(step) && step->file->old_mode && !step->goes_on &&
			!(step->file->new_mode && cursor_equal(step->old, step->new)) &&
			!(known && all[i].id.left > 0 && cursor_equal(step->old, all[i].bytes));
		/* What the apply wrote is still in the box. */
		step->unheld &= !plan->undoes || !version_equal(step_old(step), step->base);
		any |= step->unheld;
	}
	/* What an undo removes is the job's. */
	if (!known || plan->undoes)
		return;
	for (size_t i = 0; any && i < plan->patch.count && added.len < MAX_COMPARED_BYTES; i++)
		if (!step_is_left_alone(&plan->steps[i]) && !plan->patch.files[i].old_mode)
			lines_add(&added, plan->steps[i].new);
	hashes_sort(&added);
	for (size_t i = 0; i < plan->patch.count; i++) {
		struct step *step = &plan->steps[i];

		step->takes_your_work = step_is_due(step) && step->finding < FINDING_CONFLICT &&
					!step->goes_on && !all[i].is_unknown &&
					loses_work(step, &all[i], &added);
	}
}

err_t unheld_find(struct plan *plan)
{
	AUTO_REPOSITORY struct repository repository = { 0 };
	AUTO_FREE struct committed *all = calloc(plan->patch.count, sizeof *all);
	AUTO_BUF struct buf listing = { 0 };
	AUTO_BUF struct buf objects = { 0 };
	struct ignore_rules unused = { 0 };
	const err_t err = repository_around(plan->start.workspace, &unused, plan->why, &repository);

	ignore_fini(&unused);
	if (err != ERR_NONE || !all)
		return err ? err : FAIL_MEMORY(plan->why);
	compare(plan, all, read_commit(plan, &repository, &listing, &objects, all));
	return ERR_NONE;
}
