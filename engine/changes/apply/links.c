/* Follows links through the checkout as it is, or as the patch will leave it. */
#include "base/files.h"
#include "changes/apply/plan.h"

#include <unistd.h>

enum { MAX_LINKS_FOLLOWED = 40 };

struct trail {
	const struct plan *plan;
	bool after; /* the patch */
	unsigned followed;
	struct buf at; /* "/a/b", with no link in it; empty at the top of the checkout */
};

static const char *follow(struct trail *trail, struct cursor path);

/* Adds nothing if the place at hand is no link. */
static void read_target(const struct trail *trail, struct buf *out)
{
	const char *path = buf_text(&trail->at) + 1, *name;
	const struct step *step = trail->after ? plan_step_at(trail->plan, path) : NULL;
	char target[PATH_MAX];

	if (step) {
		if (step->file->new_mode == PATCH_MODE_LINK)
			buf_add_cursor(out, step->new);
		return;
	}

	AUTO_FD int dir = tree_open_parent(trail->plan->checkout_fd, path, false, &name);
	const ssize_t len = dir < 0 ? -1 : readlinkat(dir, name, target, sizeof target);

	if (len > 0)
		buf_add(out, target, (size_t)len);
}

static const char *take_name(struct trail *trail, struct cursor name)
{
	AUTO_BUF struct buf target = { 0 };
	const size_t len = trail->at.len;

	if (name.left == 0 || cursor_is(name, "."))
		return NULL;
	if (cursor_is(name, "..")) {
		if (len == 0)
			return "a link that points out of the checkout";
		buf_truncate(&trail->at, len - strlen(strrchr(buf_text(&trail->at), '/')));
		return NULL;
	}
	buf_addf(&trail->at, "/%.*s", CURSOR_ARGS(name));
	if (trail->at.failed)
		return "a link that could not be followed";
	if (judge_forbidden(trail->plan, buf_text(&trail->at) + 1))
		return "a link into a git, hooks or state folder";
	read_target(trail, &target);
	if (target.failed || (target.len > 0 && ++trail->followed > MAX_LINKS_FOLLOWED))
		return "a link that could not be followed to its end";
	if (target.len == 0)
		return NULL;
	buf_truncate(&trail->at, len);
	return follow(trail, buf_view(&target));
}

static const char *follow(struct trail *trail, struct cursor path)
{
	if (cursor_eat(&path, "/"))
		return "a link that points out of the checkout (it is absolute)";
	for (bool more = true; more;) {
		struct cursor name = path;

		more = cursor_until(&path, '/', &name) == ERR_NONE;

		const char *fault = take_name(trail, name);

		if (fault)
			return fault;
	}
	return NULL;
}

static const char *fault_of(const struct plan *plan, const char *path, bool after)
{
	struct trail trail = { .plan = plan, .after = after };
	const char *fault = follow(&trail, cursor_of_text(path));

	buf_fini(&trail.at);
	return fault;
}

/* Where "name/.." leads depends on what that name is, which a later patch could change. */
static bool climbs_after_descending(struct cursor target)
{
	bool descended = false;

	for (bool more = true; more;) {
		struct cursor name = target;

		more = cursor_until(&target, '/', &name) == ERR_NONE;
		if (descended && cursor_is(name, ".."))
			return true;
		descended |= name.left > 0 && !cursor_is(name, ".") && !cursor_is(name, "..");
	}
	return false;
}

static const char *fault_of_new(const struct plan *plan, const struct step *step)
{
	if (step->new.left == 0 || step->new.left >= PATH_MAX ||
	    memchr(step->new.at, '\0', step->new.left))
		return "a link with no usable target";

	const char *fault = fault_of(plan, step->file->path, true);

	return !fault && climbs_after_descending(step->new)
		       ? "a link that could come to point out (it has \"..\" after a name)"
		       : fault;
}

/* A link of the user's may run through one that the patch adds, changes or removes. */
static bool bends_a_link_outwards(const struct plan *plan)
{
	for (size_t i = 0; i < plan->survey.links.count; i++) {
		const char *link = plan->survey.links.items[i];

		if (!plan_step_at(plan, link) && fault_of(plan, link, true) &&
		    !fault_of(plan, link, false))
			return true;
	}
	return false;
}

void links_judge(struct plan *plan)
{
	bool checked = false, bends = false;

	for (size_t i = 0; i < plan->patch.count; i++) {
		struct step *step = &plan->steps[i];
		const bool is_link = step->file->new_mode == PATCH_MODE_LINK;

		if (step_is_left_alone(step) ||
		    (!is_link && step->file->old_mode != PATCH_MODE_LINK))
			continue;

		const char *fault = is_link ? fault_of_new(plan, step) : NULL;

		bends = checked ? bends : bends_a_link_outwards(plan);
		checked = true;
		if (fault || bends)
			step_find(step, FINDING_REFUSED,
				  fault ? fault : "with it, another link would point out");
	}
}
