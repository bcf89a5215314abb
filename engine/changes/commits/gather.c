/* Runs in postern-collect: fills the stores from the job's git folders, and lists what they hold.
 */
#include "base/files.h"
#include "base/replace.h"
#include "changes/commits/commits.h"
#include "changes/commits/gathering.h"
#include "changes/forced.h"
#include "changes/saved.h"
#include "changes/scratch.h"

#include <errno.h>

enum { SHORT_ID_DIGITS = 10 };

err_t gather_log(struct gathering *g, struct graph *graph, struct tip *tip, const struct id *commit)
{
	AUTO_BUF struct buf log = { 0 };
	const size_t most = tip->kind == TIP_STASH ? 1 : MAX_LOGGED;

	tip->commits = graph_mark(graph, commit);
	for (size_t i = 0, logged = 0; i < graph->commits.count && logged < most; i++) {
		const struct commit *next = graph_at(graph, i);

		if (next->mark != graph->last_mark)
			continue;
		buf_addf(&log, "%.*s %s\n", SHORT_ID_DIGITS, next->id.text, next->subject);
		logged++;
	}
	TRY(buf_status(&log));
	tip->log = arena_copy(&g->tips->memory, buf_view(&log));
	return tip->log ? ERR_NONE : ERR_MEMORY;
}

static err_t complete(struct gathering *g, struct graph *graph, struct tip *tip)
{
	struct id commit = tip->id;

	if (tip->kind == TIP_REF && !graph_find(graph, &commit))
		TRY(store_resolve(&g->store, tip->id.text, &commit));
	TRY(gather_log(g, graph, tip, &commit));
	tip->whole = commit;
	if (tip->kind == TIP_STASH && tip->commits > 0)
		return rest_of_stash(g, tip, graph_find(graph, &commit));
	return tip->kind == TIP_HEAD || tip->kind == TIP_WORKTREE ? rest_commit(g, tip) : ERR_NONE;
}

static err_t list_differing(const struct gathering *g, const struct id *a, const struct id *b,
			    struct strings *out)
{
	AUTO_BUF struct buf listing = { 0 };
	struct difference entry;

	TRY(store_compare(&g->store, a, b, &listing));
	for (struct cursor in = buf_view(&listing); !difference_read(&in, &entry);)
		TRY(strings_add(out, entry.path));
	paths_sort(out);
	return ERR_NONE;
}

/* A file that HEAD has committed reaches the user by the patch if it is there, or was edited on. */
static bool patch_covers(const struct gathering *g, const struct difference *entry, bool differs)
{
	const struct source *source = g->source;
	struct cursor inside = cursor_of_text(entry->path);
	AUTO_BUF struct buf path = { 0 };
	uint32_t mode;

	if (!entry->new_mode || entry->new_mode == MODE_SUBMODULE)
		return true;
	if (!cursor_eat(&inside, source->prefix))
		return false;
	buf_addf(&path, "%s%s%s", source->top, *source->top ? "/" : "", (const char *)inside.at);
	if (path.failed || !paths_have(&g->scan->changed, buf_text(&path)))
		return !differs && !path.failed;
	return scan_read(g->tree_fd, buf_text(&path), &mode, NULL) == ERR_NONE && mode;
}

/* Whether what it changes, from the user's commit beneath it, is missing from the job's files. */
static err_t find_beyond_patch(const struct gathering *g, const struct graph *graph,
			       struct tip *tip)
{
	const struct tip *head = &g->tips->items[g->first_tip];
	const struct id *top = tip == head ? &tip->id : &tip->whole;
	const struct id base = graph_base(graph, tip->kind == TIP_REF ? &tip->whole : &tip->id);
	AUTO_STRINGS struct strings differing = { 0 };
	AUTO_BUF struct buf own = { 0 };
	struct difference entry;

	TRY(store_compare(&g->store, &base, top, &own));
	if (own.len > 0)
		TRY(list_differing(g, top, &head->whole, &differing));
	for (struct cursor in = buf_view(&own); !difference_read(&in, &entry);) {
		const bool differs = paths_have(&differing, entry.path);

		tip->beyond_patch |= tip == head ? !patch_covers(g, &entry, differs) : differs;
	}
	return ERR_NONE;
}

static err_t gather_source(struct gathering *g)
{
	AUTO_BUF struct buf ids = { 0 };
	AUTO_GRAPH struct graph graph = { 0 };
	struct tips *tips = g->tips;

	TRY(quarantine_take(g));
	for (size_t i = g->first_tip; i < tips->count; i++)
		if (*tips->items[i].id.text)
			buf_addf(&ids, "%s\n", tips->items[i].id.text);
	TRY(buf_status(&ids));
	TRY(store_graph(&g->store, buf_view(&ids), &graph));
	for (size_t i = g->first_tip; i < tips->count; i++)
		TRY(complete(g, &graph, &tips->items[i]));
	(void)graph_mark(&graph, &tips->items[g->first_tip].id);
	for (size_t i = g->first_tip; i < tips->count; i++) {
		const struct commit *commit = graph_find(&graph, &tips->items[i].whole);

		/* What HEAD has built on is HEAD's to answer for. */
		if (i == g->first_tip || !commit || commit->mark != graph.last_mark)
			TRY(find_beyond_patch(g, &graph, &tips->items[i]));
	}
	if (g->git_fd >= 0)
		TRY(drafts_gather(g, &graph));
	return quarantine_remove(g);
}

static err_t gather_numbered(struct gathering g, int run_fd, int dir, size_t number)
{
	g.number = number;
	g.source = &g.sources->items[number];
	g.first_tip = g.tips->count;
	g.git_fd = source_open_copy(g.source, run_fd);
	g.store = NO_STORE;
	g.quarantine_fd = -1;

	err_t err = g.git_fd < 0 && errno != ENOENT && errno != ENOTDIR
			    ? FAIL_SYS(g.why, "cannot open the job's git folder")
			    : store_load(dir, number, g.why, &g.store);

	if (err == ERR_NONE)
		err = gather_source(&g);
	if (err != ERR_NONE && !g.why->text[0])
		why_format_errno(g.why, "cannot read the job's work");
	if (err != ERR_NONE && number > 0)
		why_format(g.why, "in %.300s: %.600s", g.source->top, g.why->text);
	store_close(&g.store);
	buf_fini(&g.written);
	fd_drop(&g.git_fd);
	fd_drop(&g.quarantine_fd);
	return err;
}

static int open_stores(int run_fd, const char *folder)
{
	AUTO_FD int above = tree_open_folder(run_fd, SCRATCH_FOLDER);

	return above < 0 ? -1 : tree_open_folder(above, folder);
}

err_t commits_gather(int run_fd, const char *folder, bool stopped, struct why *why)
{
	AUTO_START struct start start = START_EMPTY;
	AUTO_SCAN struct scan scan = { .stopped = stopped };
	AUTO_SOURCES struct sources sources = { 0 };
	AUTO_TIPS struct tips tips = { 0 };
	AUTO_BUF struct buf text = { 0 };

	TRY(start_load(run_fd, why, &start));
	TRY(forced_scan(run_fd, &start, why, &scan));
	TRY(sources_load(run_fd, why, &sources));

	AUTO_FD int dir = open_stores(run_fd, folder);
	AUTO_FD int tree = tree_open_folder(run_fd, START_TREE);
	const struct gathering shared = { .start = &start,
					  .scan = &scan,
					  .sources = &sources,
					  .tree_fd = tree,
					  .is_whole = !tree_has(run_fd, SAVED_SUMMARY),
					  .tips = &tips,
					  .why = why };

	if (dir < 0 || tree < 0)
		return FAIL_SYS(why, "cannot open the box's folder");
	/* A parent's rest names its submodules' commits. */
	for (size_t i = sources.count; i-- > 0;) {
		why->text[0] = '\0';
		TRY(gather_numbered(shared, run_fd, dir, i));
	}
	tips_put(&tips, &text);
	if (text.failed || replacement_write(dir, TIPS_FILE, buf_view(&text), false) != ERR_NONE)
		return FAIL_SYS(why, "cannot save the list of commits");
	return ERR_NONE;
}

err_t commits_list_reads(int run_fd, const char *folder, struct strings *out)
{
	AUTO_SOURCES struct sources sources = { 0 };
	AUTO_FD int dir = open_stores(run_fd, folder);
	struct why why;

	TRY(sources_load(run_fd, &why, &sources));
	for (size_t i = 0; i < sources.count; i++) {
		AUTO_STORE struct store store = NO_STORE;

		TRY(store_load(dir, i, &why, &store));
		for (size_t j = 0; j < store.reads.count; j++)
			TRY(strings_add(out, store.reads.items[j]));
	}
	return ERR_NONE;
}
