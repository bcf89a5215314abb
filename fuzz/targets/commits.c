/* The same bytes as each answer of git's about a job's objects, and as each list that is saved. */
#include "changes/commits/sources.h"
#include "changes/commits/tips.h"
#include "changes/lfs_pointer.h"
#include "fuzz.h"

static void check_differences(struct cursor in)
{
	struct difference entry;

	for (size_t left = in.left; difference_read(&in, &entry) == ERR_NONE; left = in.left)
		REQUIRE(in.left < left && *entry.path && *entry.new.text);
}

static void check_graph(struct cursor in)
{
	AUTO_GRAPH struct graph graph = { 0 };

	if (graph_read(in, &graph) != ERR_NONE || graph.commits.count == 0)
		return;

	const struct id *tip = &graph_at(&graph, 0)->id;
	const struct id base = graph_base(&graph, tip);
	const size_t count = graph_mark(&graph, tip);

	REQUIRE(!graph_find(&graph, &base) && count >= 1 && count <= graph.commits.count);
}

static void check_tips(struct cursor in)
{
	AUTO_TIPS struct tips tips = { 0 };
	AUTO_BUF struct buf again = { 0 };

	if (tips_get(in, &tips) != ERR_NONE)
		return;
	tips_put(&tips, &again);
	REQUIRE(fuzz_same(in, buf_view(&again)));
	for (size_t i = 0; i < tips.count; i++)
		REQUIRE(tips.items[i].kind != TIP_WORKTREE || !strchr(tips.items[i].name, '/'));
}

static void check_sources(struct cursor in)
{
	AUTO_SOURCES struct sources sources = { 0 };

	buf_add_cursor(&sources.text, in);
	if (sources_read(&sources) == ERR_NONE)
		REQUIRE(sources_find(&sources, sources.count, "sub/file") < sources.count);
}

static void check_pointer(struct cursor in)
{
	AUTO_BUF struct buf text = { 0 };
	struct lfs_pointer pointer, again;

	if (!lfs_pointer_read(in, &pointer))
		return;
	lfs_pointer_write(&pointer, &text);
	REQUIRE(lfs_pointer_read(buf_view(&text), &again) && again.size == pointer.size &&
		strcmp(again.oid, pointer.oid) == 0);
	REQUIRE(!strchr(lfs_pointer_path(&pointer).text, '.'));
}

void fuzz_one(struct cursor input)
{
	check_differences(input);
	check_graph(input);
	REQUIRE(trees_check(input) != ERR_MEMORY);
	check_tips(input);
	check_sources(input);
	check_pointer(input);
}
