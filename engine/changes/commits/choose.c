/* Which commit `--from` means, and which commits of the submodules go with it. */
#include "base/files.h"
#include "base/text.h"
#include "changes/commits/crossing.h"

enum { LEAST_ID_DIGITS = 7 };

static err_t open_crossing(struct branching *b, size_t number)
{
	struct crossing *crossing = &b->crossings[number];

	TRY(source_locate(crossing->source, b->workspace, b->why, &crossing->user));
	TRY(store_prepare(b->stores_fd, number, &crossing->user, KNOW_REFS, b->why));
	crossing->git_fd = source_open_copy(crossing->source, b->run_fd);
	return store_load(b->stores_fd, number, b->why, &crossing->store);
}

static bool is_ref_named(const char *ref, const char *name)
{
	return *ref && (strcmp(ref, name) == 0 || strcmp(tip_short_name(ref), name) == 0);
}

/* In rising order of how well. A branch that is checked out comes with its uncommitted rest. */
static unsigned fit_of(const struct tip *tip, const char *name)
{
	const char *worktree = path_within(name, "worktrees");

	if (is_ref_named(tip->branch, name))
		return 3;
	if (tip->kind == TIP_WORKTREE)
		return strcmp(tip->name, worktree ? worktree : name) == 0 ||
		       (*name && strcmp(tip->folder, name) == 0);
	if (strcmp(name, "stash") == 0 && strcmp(tip->name, "stash@{0}") == 0)
		return 1;
	return is_ref_named(tip->name, name) ? 2 : 0;
}

static const struct tip *find_tip(const struct tips *tips, size_t number, const char *name)
{
	const struct tip *best = NULL;
	unsigned best_fit = 0;

	for (size_t i = 0; i < tips->count; i++) {
		const struct tip *tip = &tips->items[i];
		const unsigned fit = tip->source == number ? fit_of(tip, name) : 0;

		if (fit > best_fit) {
			best = tip;
			best_fit = fit;
		}
	}
	return best;
}

static bool looks_like_id(const char *name)
{
	return strlen(name) >= LEAST_ID_DIGITS && !name[strspn(name, "0123456789abcdef")];
}

static err_t choose_named(struct branching *b, size_t number, const char *name)
{
	struct crossing *crossing = &b->crossings[number];
	const struct tip *tip = find_tip(&b->tips, number, name);

	TRY(open_crossing(b, number));
	if (tip && tip_has_work(tip))
		crossing->tip = tip->whole;
	if (!tip && looks_like_id(name))
		TRY(store_resolve(&crossing->store, name, &crossing->tip));
	if (!tip && !*crossing->tip.text)
		return FAIL(b->why, ERR_SYNTAX,
			    "the job made no branch, tag, stash, worktree or commit called "
			    "\"%.200s\"; `postern diff %s --stat` lists them",
			    name, b->place->run);
	/* A workspace that is no repository may still hold some. */
	if (tip && tip->kind == TIP_HEAD && !crossing->user.top && b->sources.count > 1)
		crossing->tip = (struct id){ "" };
	return ERR_NONE;
}

/* What the parent names at the place of a submodule: at its tip, or else when the box started. */
static err_t find_linked(const struct branching *b, size_t number, bool at_tip, struct id *out)
{
	const char *top = b->sources.items[number].top;
	const struct crossing *parent = &b->crossings[sources_find(&b->sources, number, top)];
	const struct id *commit = at_tip ? &parent->tip : &parent->source->head;
	const char *inside = *parent->source->top ? path_within(top, parent->source->top) : top;
	AUTO_BUF struct buf path = { 0 };
	AUTO_BUF struct buf entry = { 0 };

	if (!*parent->tip.text || !*commit->text)
		return ERR_NONE;
	buf_addf(&path, "%s%s", parent->source->prefix, inside);
	TRY(buf_status(&path));
	TRY(STORE_GIT(&parent->store, NO_INPUT, &entry, "ls-tree", "-z", commit->text, "--",
		      buf_text(&path)));

	struct cursor rest = buf_view(&entry);

	return cursor_eat(&rest, "160000 commit ") ? id_read(cursor_field(&rest, '\t'), out)
						   : ERR_NONE;
}

static err_t choose_inner(struct branching *b, size_t number, bool follows_head)
{
	struct crossing *crossing = &b->crossings[number];
	const struct tip *head = tips_head(&b->tips, number);
	const bool head_has_work = head && tip_has_work(head);
	AUTO_GRAPH struct graph graph = { 0 };
	struct id wanted = { "" }, before = { "" };

	TRY(find_linked(b, number, true, &wanted));
	TRY(find_linked(b, number, false, &before));
	if (!*wanted.text && follows_head && head_has_work)
		wanted = head->whole;
	if (!*wanted.text || id_equal(&wanted, &before))
		return ERR_NONE;
	TRY(open_crossing(b, number));
	TRY(store_resolve(&crossing->store, wanted.text, &wanted));
	TRY(store_graph(&crossing->store, cursor_of_text(wanted.text), &graph));
	/* The second is work that an earlier apply has put on another branch. */
	if (graph.commits.count > 0 || (head_has_work && id_equal(&wanted, &head->whole)))
		crossing->tip = wanted;
	return ERR_NONE;
}

/* "FOLDER:REF" is a ref of the repository in that folder. */
static size_t find_named_source(const struct sources *sources, const char **name)
{
	for (size_t i = 1; i < sources->count; i++) {
		struct cursor rest = cursor_of_text(*name);

		if (cursor_eat(&rest, sources->items[i].top) && cursor_eat(&rest, ":")) {
			*name = (const char *)rest.at;
			return i;
		}
	}
	return 0;
}

err_t choose_tips(struct branching *b)
{
	const char *name = b->request->from ? b->request->from : "HEAD";
	const size_t first = find_named_source(&b->sources, &name);
	const struct tip *tip = find_tip(&b->tips, first, name);
	const char *top = b->sources.items[first].top;

	TRY(choose_named(b, first, name));
	for (size_t i = first + 1; i < b->sources.count; i++)
		if (!*top || path_within(b->sources.items[i].top, top))
			TRY(choose_inner(b, i, tip && tip->kind == TIP_HEAD));
	return ERR_NONE;
}
