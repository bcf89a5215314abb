/*
 * Drafts are what no ref of the job's leads to: commits that it amended, reset away or deleted,
 * stashes that it dropped, and what it only staged. A file of which the job has a later version is
 * not work that the box owes.
 */
#include "base/files.h"
#include "base/mapping.h"
#include "changes/commits/gathering.h"
#include "changes/patch_path.h"

#include <stdio.h>

/* So that drafts never take the places of the job's refs. */
enum { MAX_TIPS_WITH_DRAFTS = MAX_TIPS / 2 };

struct drafting {
	struct gathering *g;
	const struct graph *graph;   /* of the other tips */
	size_t end;                  /* of those tips */
	struct strings paths, blobs; /* that they bring */
	size_t passed;               /* drafts that held nothing of their own */
	bool is_listed;
	bool in_doubt; /* there are drafts that could not be taken */
};

static void drafting_fini(struct drafting *d)
{
	strings_fini(&d->paths);
	strings_fini(&d->blobs);
}

static bool has_contents(const struct difference *entry)
{
	return entry->new_mode && entry->new_mode != MODE_SUBMODULE;
}

static err_t list_brought(struct drafting *d)
{
	struct difference entry;

	for (size_t i = d->g->first_tip; !d->is_listed && i < d->end; i++) {
		const struct tip *tip = &d->g->tips->items[i];
		const struct id base =
			graph_base(d->graph, tip->kind == TIP_REF ? &tip->whole : &tip->id);
		AUTO_BUF struct buf listing = { 0 };

		TRY(store_compare(&d->g->store, &base, &tip->whole, &listing));
		for (struct cursor in = buf_view(&listing); !difference_read(&in, &entry);) {
			if (!has_contents(&entry))
				continue;
			TRY(strings_add(&d->paths, entry.path));
			TRY(strings_add(&d->blobs, entry.new.text));
		}
	}
	if (!d->is_listed) {
		paths_sort(&d->paths);
		paths_sort(&d->blobs);
	}
	d->is_listed = true;
	return ERR_NONE;
}

static bool is_in_tree(const struct gathering *g, const char *inside, struct cursor bytes)
{
	const struct source *source = g->source;
	struct cursor rest = cursor_of_text(inside);
	AUTO_BUF struct buf path = { 0 };
	const char *name;
	bool same = false;

	if (patch_path_fault(rest) || !cursor_eat(&rest, source->prefix))
		return false;
	buf_addf(&path, "%s%s%.*s", source->top, *source->top ? "/" : "", CURSOR_ARGS(rest));

	AUTO_FD int dir = tree_open_parent(g->tree_fd, buf_text(&path), false, &name);

	return dir >= 0 && tree_compare(dir, name, bytes, &same) == ERR_NONE && same;
}

/* Sets `beyond_patch`. *is_own says whether it has contents that are nowhere else in the box. */
static err_t judge(struct drafting *d, const struct id *base, struct tip *tip, bool *is_own)
{
	const struct store *store = &d->g->store;
	AUTO_BUF struct buf listing = { 0 };
	AUTO_BUF struct buf ids = { 0 };
	AUTO_STRINGS struct strings paths = { 0 };
	AUTO_MAPPING struct mapping blobs = { 0 };
	struct difference entry;
	struct object blob;

	TRY(list_brought(d));
	TRY(store_compare(store, base, &tip->id, &listing));
	for (struct cursor in = buf_view(&listing); !difference_read(&in, &entry);) {
		if (!has_contents(&entry) || id_equal(&entry.old, &entry.new) ||
		    paths_have(&d->blobs, entry.new.text))
			continue;
		buf_addf(&ids, "%s\n", entry.new.text);
		TRY(strings_add(&paths, entry.path));
	}
	TRY(buf_status(&ids));
	if (ids.len > 0)
		TRY(store_read_objects(store, buf_view(&ids), &blobs));

	struct cursor rest = blobs.bytes;

	for (size_t i = 0; i < paths.count; i++) {
		TRY(object_read(&rest, &blob));
		if (is_in_tree(d->g, paths.items[i], blob.bytes))
			continue;
		*is_own = true;
		tip->beyond_patch |= !paths_have(&d->paths, paths.items[i]);
	}
	return ERR_NONE;
}

static err_t add_draft(struct drafting *d, struct tip tip)
{
	tip.kind = TIP_DRAFT;
	tip.source = d->g->number;
	tip.whole = tip.id;
	return tips_add(d->g->tips, tip);
}

static bool has_room(struct drafting *d)
{
	const bool has = d->g->tips->count + d->passed < MAX_TIPS_WITH_DRAFTS;

	d->in_doubt |= !has;
	return has;
}

/* A worktree's name in the git folder, or "" for the main one; NULL if the tip is no head. */
static const char *worktree_of(const struct drafting *d, const struct tip *tip)
{
	if (tip->kind == TIP_HEAD)
		return d->g->source->worktree;
	return tip->kind == TIP_WORKTREE ? tip->name : NULL;
}

/* Lines for the commits that a head has been at. */
static void list_moves(const struct drafting *d, struct buf *out)
{
	for (size_t i = d->g->first_tip; i < d->end; i++) {
		const struct tip *tip = &d->g->tips->items[i];
		const char *worktree = worktree_of(d, tip);

		if (worktree && *tip->id.text)
			quarantine_list_moves(d->g, worktree, out);
	}
}

/* A stash that is dropped and a worktree that is removed leave no log, only their objects. */
static err_t list_unlogged(const struct drafting *d, struct buf *out)
{
	AUTO_BUF struct buf objects = { 0 };
	struct id id;

	TRY(buf_status(&d->g->written));
	if (d->g->written.len > 0)
		TRY(QUARANTINE_GIT(d->g, buf_view(&d->g->written), &objects, "cat-file", "--buffer",
				   "--batch-check=%(objecttype) %(objectname)"));
	for (struct cursor rest = buf_view(&objects); rest.left > 0;) {
		struct cursor line = cursor_field(&rest, '\n');

		if (cursor_eat(&line, "commit ") && id_read(line, &id) == ERR_NONE &&
		    !graph_find(d->graph, &id))
			buf_addf(out, "%s\n", id.text);
	}
	return ERR_NONE;
}

/* Those commits that neither a tip nor the user has. What was fetched leaves no log either. */
static err_t find_dropped(const struct drafting *d, bool unlogged, struct buf *range,
			  struct graph *out)
{
	const struct gathering *g = d->g;
	AUTO_BUF struct buf question = { 0 };
	AUTO_BUF struct buf lines = { 0 };

	if (unlogged)
		TRY(list_unlogged(d, &question));
	else
		list_moves(d, &question);
	if (question.len == 0)
		return buf_status(&question);
	for (size_t i = g->first_tip; i < g->tips->count; i++)
		if (*g->tips->items[i].id.text)
			buf_addf(range, "^%s\n", g->tips->items[i].id.text);
	buf_add_cursor(range, buf_view(&g->store.known));
	buf_add_cursor(&question, buf_view(range));
	TRY(buf_status(&question));
	TRY(QUARANTINE_GIT(g, buf_view(&question), &lines, "rev-list", "--topo-order",
			   "--no-commit-header", GRAPH_FORMAT, "--stdin", unlogged ? "--not" : NULL,
			   "--remotes"));
	TRY(graph_read(buf_view(&lines), out));
	for (size_t i = 0; i < out->commits.count; i++)
		buf_addf(range, "%s\n", graph_at(out, i)->id.text);
	return buf_status(range);
}

static bool is_stash(const struct commit *commit)
{
	struct cursor subject = cursor_of_text(commit->subject);

	return memchr(commit->parents.at, ' ', commit->parents.left) &&
	       (cursor_eat(&subject, "WIP on ") || cursor_eat(&subject, "On "));
}

/* Each `git stash pop` leaves one with no log, so those count only for contents of their own. */
static err_t add_line(struct drafting *d, struct graph *graph, const struct commit *last,
		      bool unlogged)
{
	const struct id base = graph_base(graph, &last->id);
	const bool was_stash = unlogged && is_stash(last);
	char name[64];
	struct tip tip = { .kind = was_stash ? TIP_STASH : TIP_DRAFT,
			   .name = name,
			   .id = last->id };
	bool is_own = false;

	(void)snprintf(name, sizeof name, "refs/dropped/%.10s", last->id.text);
	TRY(gather_log(d->g, graph, &tip, &last->id));
	if (was_stash) {
		if (rest_of_stash(d->g, &tip, last) != ERR_NONE)
			tip.beyond_patch = is_own = true;
		tip.id = tip.whole;
		tip.uncommitted = false;
		tip.commits = 1;
	}
	if (judge(d, &base, &tip, &is_own) != ERR_NONE)
		tip.beyond_patch = is_own = true;
	if (is_own || !unlogged)
		return add_draft(d, tip);
	d->passed++;
	return ERR_NONE;
}

static err_t add_dropped(struct drafting *d, bool unlogged)
{
	AUTO_BUF struct buf range = { 0 };
	AUTO_GRAPH struct graph graph = { 0 };
	bool is_taken = false;

	d->in_doubt |= find_dropped(d, unlogged, &range, &graph) != ERR_NONE;
	if (d->in_doubt || graph.commits.count == 0)
		return ERR_NONE;
	TRY(quarantine_admit(d->g, buf_view(&range), &is_taken));
	d->in_doubt = !is_taken;
	/* Children come first, so one that has no mark yet is the last of its line. */
	for (size_t i = 0; is_taken && i < graph.commits.count; i++) {
		const struct commit *commit = graph_at(&graph, i);

		if (commit->mark || !has_room(d))
			continue;
		TRY(add_line(d, &graph, commit, unlogged));
	}
	return ERR_NONE;
}

/* Adds lines of --index-info for the staged blobs that the store lacks, and their ids. */
static err_t list_staged(const struct gathering *g, const struct id *head, struct buf *entries,
			 struct buf *ids)
{
	AUTO_BUF struct buf listing = { 0 };
	AUTO_BUF struct buf all = { 0 };
	AUTO_BUF struct buf had = { 0 };
	AUTO_BUF struct buf types = { 0 };
	struct difference entry;
	const err_t err = QUARANTINE_GIT(g, NO_INPUT, &listing, "diff-index", "--cached", "-z",
					 "--no-renames", "--ita-invisible-in-index",
					 store_tree(&g->store, head), "--");

	/* An index that git refuses holds nothing that git would give back. */
	if (err != ERR_NONE)
		return err == ERR_REFUSED ? ERR_NONE : err;
	for (struct cursor in = buf_view(&listing); !difference_read(&in, &entry);)
		if (has_contents(&entry))
			buf_addf(&all, "%s\n", entry.new.text);
	TRY(buf_status(&all));
	if (all.len == 0)
		return ERR_NONE;
	TRY(STORE_GIT(&g->store, buf_view(&all), &had, "cat-file", "--batch-check=had"));
	if (!strstr(buf_text(&had), "missing"))
		return ERR_NONE;
	TRY(QUARANTINE_GIT(g, buf_view(&all), &types, "cat-file", "--batch-check=%(objecttype)"));

	struct cursor hads = buf_view(&had), kinds = buf_view(&types);

	for (struct cursor in = buf_view(&listing); !difference_read(&in, &entry);) {
		if (!has_contents(&entry))
			continue;

		const bool is_had = cursor_is(cursor_field(&hads, '\n'), "had");

		if (!cursor_is(cursor_field(&kinds, '\n'), "blob") || is_had)
			continue;
		if (path_depth(entry.path) >= TREE_MAX_DEPTH)
			return ERR_LIMIT;
		buf_addf(entries, "%o %s\t%s%c", entry.new_mode, entry.new.text, entry.path, '\0');
		buf_addf(ids, "%s\n", entry.new.text);
	}
	return entries->failed ? ERR_MEMORY : buf_status(ids);
}

static err_t add_staged(struct drafting *d, const struct tip *head, const char *worktree)
{
	static const char subject[] = "Staged work of the box";
	const struct store *store = &d->g->store;
	AUTO_BUF struct buf entries = { 0 };
	AUTO_BUF struct buf ids = { 0 };
	const struct id parents[2] = { head->id };
	char name[64], log[64];
	struct tip tip = { .name = name, .log = log, .commits = 1 };
	bool has_index = false, is_own = false;
	struct id tree;

	TRY(quarantine_take_index(d->g, worktree, &has_index));
	if (has_index)
		TRY(list_staged(d->g, &head->id, &entries, &ids));
	if (ids.len == 0 || !has_room(d))
		return ERR_NONE;
	TRY(quarantine_admit_blobs(d->g, buf_view(&ids)));
	TRY(STORE_GIT(store, NO_INPUT, NULL, "read-tree", store_tree(store, &head->id)));
	TRY(STORE_GIT(store, buf_view(&entries), NULL, "update-index", "--replace", "-z",
		      "--index-info"));
	TRY(store_write_tree(store, &tree));
	TRY(store_commit(store, &tree, parents, subject, &tip.id));
	/* The tree's id stays the same from one reading of a running box to the next. */
	(void)snprintf(name, sizeof name, "refs/staged/%.10s", tree.text);
	(void)snprintf(log, sizeof log, "%.10s %s\n", tip.id.text, subject);
	TRY(judge(d, &head->id, &tip, &is_own));
	return is_own ? add_draft(d, tip) : ERR_NONE;
}

/* A draft that cannot be taken keeps the box, but does not hold up the job's other commits. */
err_t drafts_gather(struct gathering *g, const struct graph *graph)
{
	__attribute__((cleanup(drafting_fini))) struct drafting d = { .g = g,
								      .graph = graph,
								      .end = g->tips->count };

	TRY(add_dropped(&d, false));
	TRY(add_dropped(&d, true));
	for (size_t i = g->first_tip; i < d.end; i++) {
		const struct tip *tip = &g->tips->items[i];
		const char *worktree = worktree_of(&d, tip);

		if (worktree && add_staged(&d, tip, worktree) != ERR_NONE)
			d.in_doubt = true;
	}
	g->why->text[0] = '\0';
	return d.in_doubt ? add_draft(&d, (struct tip){ .name = "refs/dropped/unread",
							.beyond_patch = true })
			  : ERR_NONE;
}
