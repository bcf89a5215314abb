#include "changes/commits/answers.h"

#include "base/files.h"
#include "base/text.h"

enum { SHA1_DIGITS = 40, MODE_DIGITS = 6, MAX_SUBJECT_BYTES = 400 };

err_t id_read(struct cursor text, struct id *out)
{
	if (text.left != SHA1_DIGITS && text.left != ID_SIZE - 1)
		return ERR_SYNTAX;
	for (size_t i = 0; i < text.left; i++)
		if (ascii_hex_value(text.at[i]) < 0)
			return ERR_SYNTAX;
	return cursor_to_text(text, sizeof out->text, out->text);
}

bool id_equal(const struct id *a, const struct id *b)
{
	return strcmp(a->text, b->text) == 0;
}

static err_t read_mode(struct cursor *in, uint32_t *out)
{
	const struct cursor digits = cursor_field(in, ' ');

	*out = 0;
	for (size_t i = 0; i < digits.left; i++) {
		if (digits.at[i] < '0' || digits.at[i] > '7')
			return ERR_SYNTAX;
		*out = *out << 3 | (digits.at[i] - (uint32_t)'0');
	}
	return digits.left == MODE_DIGITS ? ERR_NONE : ERR_SYNTAX;
}

err_t difference_read(struct cursor *in, struct difference *out)
{
	struct cursor rest = *in;
	struct difference read;
	const char *kind;

	if (!cursor_eat(&rest, ":"))
		return ERR_SHORT;
	TRY(read_mode(&rest, &read.old_mode));
	TRY(read_mode(&rest, &read.new_mode));
	TRY(id_read(cursor_field(&rest, ' '), &read.old));
	TRY(id_read(cursor_field(&rest, ' '), &read.new));
	if (cursor_string(&rest, &kind) != ERR_NONE ||
	    cursor_string(&rest, &read.path) != ERR_NONE || !*read.path)
		return ERR_SYNTAX;
	*in = rest;
	*out = read;
	return ERR_NONE;
}

err_t object_read(struct cursor *in, struct object *out)
{
	struct cursor rest = *in, head;
	struct object read;
	uint64_t size;

	TRY(cursor_until(&rest, '\n', &head));
	TRY(cursor_until(&head, ' ', &read.id));
	TRY(cursor_until(&head, ' ', &read.type));
	TRY(cursor_decimal(head, rest.left, &size));
	TRY(cursor_take(&rest, size, &read.bytes));
	if (!cursor_eat(&rest, "\n"))
		return ERR_SYNTAX;
	*in = rest;
	*out = read;
	return ERR_NONE;
}

struct sized_tree {
	struct object object;
	uint64_t entries; /* with itself, so 0 until it has been counted */
};

/* Ten small trees that each name the next ten times stand for ten billion paths. */
static err_t count_entries(const struct map *trees, struct sized_tree *tree, unsigned depth)
{
	AUTO_BUF struct buf hex = { 0 };
	uint64_t entries = 1;

	if (tree->entries > 0)
		return ERR_NONE;
	if (depth > TREE_MAX_DEPTH)
		return ERR_LIMIT;
	for (struct cursor rest = tree->object.bytes, label, id; rest.left > 0;) {
		TRY(cursor_until(&rest, '\0', &label));
		TRY(cursor_take(&rest, tree->object.id.left / 2, &id));
		buf_truncate(&hex, 0);
		if (cursor_eat(&label, "40000 "))
			text_add_hex(&hex, id);
		TRY(buf_status(&hex));

		struct sized_tree *beneath = hex.len ? map_get(trees, 0, buf_view(&hex)) : NULL;

		if (beneath)
			TRY(count_entries(trees, beneath, depth + 1));
		entries += beneath ? beneath->entries : 1;
		if (entries > MAX_TREE_ENTRIES)
			return ERR_LIMIT;
	}
	tree->entries = entries;
	return ERR_NONE;
}

err_t trees_check(struct cursor batch)
{
	AUTO_ARENA struct arena memory = { 0 };
	__attribute__((cleanup(map_fini))) struct map trees = { 0 };

	for (struct object object; batch.left > 0;) {
		if (object_read(&batch, &object) != ERR_NONE)
			return ERR_SYNTAX;
		if (!cursor_is(object.type, "tree") || map_get(&trees, 0, object.id))
			continue;

		struct sized_tree *tree = arena_take(&memory, sizeof *tree);

		if (!tree)
			return ERR_MEMORY;
		tree->object = object;
		TRY(map_add(&trees, 0, object.id, tree));
	}
	for (size_t i = 0; i < trees.count; i++)
		TRY(count_entries(&trees, trees.entries[i].value, 0));
	return ERR_NONE;
}

void graph_fini(struct graph *graph)
{
	map_fini(&graph->commits);
	arena_fini(&graph->memory);
}

static err_t read_commit(struct cursor line, struct graph *graph)
{
	struct commit *commit = arena_take(&graph->memory, sizeof *commit);
	struct cursor ids = cursor_field(&line, '\t'), subject = cursor_trim(line);

	if (!commit)
		return ERR_MEMORY;
	TRY(id_read(cursor_field(&ids, ' '), &commit->id));
	if (graph_find(graph, &commit->id))
		return ERR_SYNTAX;
	if (subject.left > MAX_SUBJECT_BYTES)
		subject.left = MAX_SUBJECT_BYTES;
	commit->subject = arena_copy(&graph->memory, subject);
	commit->parents = cursor_of(arena_copy(&graph->memory, ids), ids.left);
	if (!commit->subject || !commit->parents.at)
		return ERR_MEMORY;
	return map_add(&graph->commits, 0, cursor_of_text(commit->id.text), commit);
}

/* graph_base() would circle otherwise. */
static bool has_children_first(const struct graph *graph, const struct commit *newest)
{
	for (struct cursor rest = newest->parents; rest.left > 0;)
		if (map_get(&graph->commits, 0, cursor_field(&rest, ' ')))
			return false;
	return true;
}

err_t graph_read(struct cursor lines, struct graph *graph)
{
	while (lines.left > 0) {
		if (graph->commits.count == MAX_COMMITS)
			return ERR_LIMIT;
		TRY(read_commit(cursor_field(&lines, '\n'), graph));
		if (!has_children_first(graph, graph_at(graph, graph->commits.count - 1)))
			return ERR_SYNTAX;
	}
	return ERR_NONE;
}

struct commit *graph_find(const struct graph *graph, const struct id *id)
{
	return map_get(&graph->commits, 0, cursor_of_text(id->text));
}

struct commit *graph_at(const struct graph *graph, size_t at)
{
	return graph->commits.entries[at].value;
}

size_t graph_mark(struct graph *graph, const struct id *tip)
{
	struct commit *first = graph_find(graph, tip);
	const size_t mark = ++graph->last_mark;
	size_t count = 0;

	if (first)
		first->mark = mark;
	for (size_t i = 0; first && i < graph->commits.count; i++) {
		const struct commit *commit = graph_at(graph, i);

		if (commit->mark != mark)
			continue;
		count++;
		for (struct cursor rest = commit->parents; rest.left > 0;) {
			struct commit *parent =
				map_get(&graph->commits, 0, cursor_field(&rest, ' '));

			if (parent)
				parent->mark = mark;
		}
	}
	return count;
}

struct id graph_base(const struct graph *graph, const struct id *tip)
{
	struct id at = *tip;

	for (const struct commit *commit; (commit = graph_find(graph, &at));) {
		struct cursor parents = commit->parents;

		if (id_read(cursor_field(&parents, ' '), &at) != ERR_NONE)
			return (struct id){ "" };
	}
	return at;
}
