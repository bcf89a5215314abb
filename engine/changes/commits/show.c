#include "changes/commits/show.h"

#include "base/files.h"

#include <inttypes.h>

enum { BRIEF_TIPS = 10, BRIEF_COMMITS = 5 };

/* The branch that HEAD or a worktree is on is shown with that. */
static bool is_worth_showing(const struct tips *tips, const struct tip *tip, bool brief)
{
	if (tip->kind == TIP_DRAFT)
		return tip->beyond_patch || !brief;
	if (tip->kind == TIP_HEAD)
		return tip->commits > 0;
	for (size_t i = 0; tip->kind == TIP_REF && i < tips->count; i++)
		if (tips->items[i].source == tip->source &&
		    strcmp(tips->items[i].branch, tip->name) == 0)
			return false;
	return tip_has_work(tip);
}

static void add_title(const struct tip *tip, struct buf *out)
{
	const char *kind = path_within(tip->name, "refs/heads")  ? "branch "
			   : path_within(tip->name, "refs/tags") ? "tag "
			   : tip->kind == TIP_WORKTREE           ? "worktree "
								 : "";

	buf_addf(out, "%s%.200s", kind, tip_short_name(tip->name));
	if (*tip->branch)
		buf_addf(out, ", on %.200s", tip_short_name(tip->branch));
	buf_add_u8(out, ':');
	if (tip->kind == TIP_STASH)
		return;
	if (tip->commits > 0)
		buf_addf(out, " %" PRIu64 " commit%s%s", tip->commits, tip->commits == 1 ? "" : "s",
			 tip->uncommitted ? " and" : "");
	if (tip->uncommitted)
		buf_add_text(out, " uncommitted work");
}

static err_t show_tip(const struct tips *tips, const struct tip *tip, const char *top,
		      uint64_t most, struct strings *out)
{
	AUTO_BUF struct buf title = { 0 };
	struct cursor log = cursor_of_text(tip->log);
	uint64_t shown = 0;

	if (*top)
		buf_addf(&title, "in %.200s, ", top);
	add_title(tip, &title);
	if (tips_were_brought(tips, &tip->whole))
		buf_add_text(&title, " (on a branch of yours)");
	else if (tip->beyond_patch)
		buf_add_text(&title, " (not in the patch)");
	TRY(buf_status(&title));
	TRY(strings_add(out, buf_text(&title)));
	for (; log.left > 0 && shown < most; shown++) {
		const struct cursor line = cursor_field(&log, '\n');

		TRY(strings_addf(out, "  %.*s", CURSOR_ARGS(line)));
	}
	return tip->kind != TIP_STASH && tip->commits > shown
		       ? strings_addf(out, "  and %" PRIu64 " more", tip->commits - shown)
		       : ERR_NONE;
}

err_t show_tips(const struct tips *tips, const struct sources *sources, enum show_length length,
		struct strings *out)
{
	const bool brief = length == SHOW_BRIEFLY;
	size_t count = 0;

	for (size_t number = 0; number < sources->count; number++)
		for (size_t i = 0; i < tips->count; i++) {
			const struct tip *tip = &tips->items[i];

			if (tip->source == number && is_worth_showing(tips, tip, brief) &&
			    (++count <= BRIEF_TIPS || !brief))
				TRY(show_tip(tips, tip, sources->items[number].top,
					     brief ? BRIEF_COMMITS : MAX_LOGGED, out));
		}
	return brief && count > BRIEF_TIPS
		       ? strings_addf(out, "and %zu more, which `postern diff --stat` lists",
				      count - BRIEF_TIPS)
		       : ERR_NONE;
}

err_t show_next_step(const struct tips *tips, const char *run_name, struct strings *out)
{
	bool any = false, others = false;

	for (size_t i = 0; i < tips->count; i++) {
		const bool shown = is_worth_showing(tips, &tips->items[i], true);

		any |= shown;
		others |= shown && tips->items[i].kind != TIP_HEAD;
	}
	return any ? strings_addf(out, "for the commits: postern apply %s --branch BRANCH%s",
				  run_name, others ? " [--from REF]" : "")
		   : ERR_NONE;
}

void show_unbrought(const struct tips *tips, struct buf *out)
{
	size_t count = 0;

	for (size_t i = 0; i < tips->count; i++) {
		const struct tip *tip = &tips->items[i];

		if (is_worth_showing(tips, tip, false) && !tips_were_brought(tips, &tip->whole) &&
		    count++ < BRIEF_COMMITS)
			buf_addf(out, "%s%.60s", count > 1 ? ", " : "", tip_short_name(tip->name));
	}
	if (count > BRIEF_COMMITS)
		buf_addf(out, ", and %zu more", count - BRIEF_COMMITS);
}
