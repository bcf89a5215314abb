#include "base/buf.h"
#include "changes/commits/answers.h"

#include <criterion/criterion.h>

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
