#include "changes/commits/answers.h"
#include "tests/support/exact.h"

#define A "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define B "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"
#define C "cccccccccccccccccccccccccccccccccccccccc"

Test(commits, a_difference_is_read_whole_or_not_at_all)
{
	static const char text[] = ":000000 120000 " A " " B " A\0a b/c";
	struct difference entry;

	for (size_t len = 0; len <= sizeof text; len++) {
		struct cursor in = cursor_of(text, len);
		const bool whole = len == sizeof text;

		cr_assert_eq(difference_read(&in, &entry) == ERR_NONE, whole, "%zu bytes", len);
		cr_assert_eq(in.left, whole ? 0 : len);
	}
	cr_expect(entry.old_mode == 0 && entry.new_mode == 0120000);
	cr_expect_str_eq(entry.path, "a b/c");
	cr_expect_str_eq(entry.new.text, B);
}

Test(commits, an_id_is_sha1_or_sha256_in_hexadecimal)
{
	struct id a, b = { B };

	CHECK(id_read(BYTES(A), &a) == ERR_NONE && id_equal(&a, &(struct id){ A }));
	CHECK(!id_equal(&a, &b) && !id_equal(&b, &a));
	CHECK(id_read(BYTES(A "0123456789abcdef01234567"), &a) == ERR_NONE && strlen(a.text) == 64);
	CHECK(id_read(BYTES(A "0"), &a) == ERR_SYNTAX);
	CHECK(id_read(cursor_of("g" A, 40), &a) == ERR_SYNTAX);
}

Test(commits, a_difference_with_a_wrong_field_is_refused)
{
	const struct cursor rows[] = {
		BYTES(":10064 100644 " A " " B " M\0a\0"),
		BYTES(":100644 1006440 " A " " B " M\0a\0"),
		BYTES(":100648 100644 " A " " B " M\0a\0"),
		BYTES(":/00644 100644 " A " " B " M\0a\0"),
		BYTES(":100644 100644 " A "0 " B " M\0a\0"),
		BYTES(":100644 100644 " A " " B "0 M\0a\0"),
		BYTES(":100644 100644 " A " " B " M\0\0"),
	};
	struct cursor in = BYTES(":100755 100644 " A " " B " M\0a\0" C);
	struct difference entry;

	CHECK(difference_read(&in, &entry) == ERR_NONE && entry.old_mode == 0100755);
	CHECK(difference_read(&in, &entry) == ERR_SHORT && cursor_is(in, C));
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		in = rows[i];
		expect_true(difference_read(&in, &entry) == ERR_SYNTAX, (const char *)in.at);
	}
}

Test(commits, an_object_is_read_whole_or_not_at_all)
{
	const struct cursor whole = BYTES(A " blob 2\n\nx\n");
	static const char *const refused[] = { A " missing\n", A "\n", A " blob x\n\n",
					       A " blob 1\nxy\n" };
	struct object object;

	for (size_t len = 0; len <= whole.left; len++) {
		struct cursor in = cursor_of(whole.at, len);

		CHECK((object_read(&in, &object) == ERR_NONE) == (len == whole.left));
		CHECK(in.left == (len == whole.left ? 0 : len));
	}
	CHECK(cursor_is(object.id, A) && cursor_is(object.type, "blob") &&
	      cursor_is(object.bytes, "\nx"));
	for (size_t i = 0; i < COUNT_OF(refused); i++)
		expect_true(trees_check(cursor_of_text(refused[i])) == ERR_SYNTAX, refused[i]);
	CHECK(trees_check(whole) == ERR_NONE);
	CHECK(trees_check(BYTES(A " tree 1\nx\n")) != ERR_NONE);
	CHECK(trees_check(BYTES(A " tree 3\nx\0y\n")) != ERR_NONE);
	CHECK(trees_check(BYTES(A " tree 0\n\n" A " tree 1\nx\n")) == ERR_NONE);
}

static err_t read_graph(struct cursor lines)
{
	AUTO_GRAPH struct graph graph = { 0 };

	return graph_read(lines, &graph);
}

Test(commits, a_graph_has_each_commit_once_and_is_limited)
{
	AUTO_BUF struct buf lines = { 0 };
	AUTO_GRAPH struct graph graph = { 0 };
	const struct id a = { A }, c = { C };

	CHECK(read_graph(BYTES(A "\t\n" A "\t\n")) == ERR_SYNTAX);
	CHECK(read_graph(BYTES("a\t\n")) == ERR_SYNTAX);
	buf_addf(&lines, A " " B "\t%0401d\n" B "\t\n", 0);
	CHECK(graph_read(buf_view(&lines), &graph) == ERR_NONE);
	CHECK(strlen(graph_at(&graph, 0)->subject) == 400);
	CHECK(!graph_base(&graph, &a).text[0] && graph_mark(&graph, &c) == 0);
	for (unsigned i = 2; i < 50000; i++)
		buf_addf(&lines, "%040x\t\n", i);
	CHECK(read_graph(buf_view(&lines)) == ERR_NONE);
	buf_add_text(&lines, C "\t\n");
	CHECK(read_graph(buf_view(&lines)) == ERR_LIMIT);
}

Test(commits, a_graph_has_children_first_and_no_circle)
{
	AUTO_GRAPH struct graph graph = { 0 };
	AUTO_GRAPH struct graph circle = { 0 };
	const struct id a = { A }, b = { B };

	cr_assert_eq(graph_read(cursor_of_text(A " " B "\tTwo  \n" B " " C "\tOne\n"), &graph), 0);
	cr_expect_eq(graph_mark(&graph, &a), 2);
	cr_expect_eq(graph_mark(&graph, &b), 1);

	const struct id base = graph_base(&graph, &a);

	cr_expect_str_eq(base.text, C);
	cr_expect_str_eq(graph_find(&graph, &a)->subject, "Two");
	cr_expect_eq(graph_read(cursor_of_text(A " " B "\t\n" B " " A "\t\n"), &circle),
		     ERR_SYNTAX);
}

/* Each tree names the next one `width` times. */
static err_t check_chain(unsigned levels, unsigned width)
{
	AUTO_BUF struct buf batch = { 0 };

	for (unsigned level = 0; level < levels; level++) {
		const uint8_t next[20] = { [19] = (uint8_t)(level + 1) };

		buf_addf(&batch, "%040x tree %zu\n", level,
			 width * (sizeof "40000 d" + sizeof next));
		for (unsigned i = 0; i < width; i++) {
			buf_add_string(&batch, "40000 d");
			buf_add(&batch, next, sizeof next);
		}
		buf_add_u8(&batch, '\n');
	}
	return trees_check(buf_view(&batch));
}

Test(commits, trees_are_limited_as_they_are_when_spelt_out)
{
	cr_expect_eq(check_chain(2, 999), ERR_NONE);
	cr_expect_eq(check_chain(2, 1000), ERR_LIMIT);
	cr_expect_eq(check_chain(129, 1), ERR_NONE);
	cr_expect_eq(check_chain(130, 1), ERR_LIMIT);
}
