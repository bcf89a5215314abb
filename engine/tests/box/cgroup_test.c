/* Against plain files in the shape of a cgroup tree: the kernel's part is not tested here. */
#include "base/fd.h"
#include "base/files.h"
#include "box/limits.h"
#include "record/fields.h"
#include "tests/support/bytes.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static char top[] = "/tmp/cgroup-XXXXXX";

static void enter(void)
{
	cr_assert(mkdtemp(top) && chdir(top) == 0);
}

static void leave(void)
{
	cr_assert_eq(tree_remove(AT_FDCWD, top), ERR_NONE);
}

TestSuite(cgroup, .init = enter, .fini = leave);

static void put(const char *folder, const char *name, const char *text)
{
	cr_assert_eq(tree_make(AT_FDCWD, folder, 0700), ERR_NONE);

	AUTO_FD int dir = tree_open_folder(AT_FDCWD, folder);

	(void)unlinkat(dir, name, 0);
	cr_assert_eq(tree_write(dir, name, cursor_of_text(text)), ERR_NONE);
}

static bool holds(const char *path, const char *text)
{
	struct buf found = { 0 };

	return fd_read_file(AT_FDCWD, path, 64, &found) == ERR_NONE &&
	       drained(&found, cursor_of_text(text));
}

Test(cgroup, a_sibling_is_made_only_where_each_controller_is_enabled)
{
	static const struct {
		const char *own;
		struct box_cgroup_limits limits;
		const char *parent;
	} rows[] = {
		{ "1:cpu:/x\n0::/slice/scope\n", { 1, 0 }, "./slice" },
		{ "0::/slice/scope\n", { 1, 1 }, NULL },
		{ "0::/\n", { 0, 1 }, "." },
		{ "0::/\n", { 1, 0 }, NULL },
		{ "0::/absent/scope\n", { 0, 1 }, NULL },
		{ "0::/slice/../scope\n", { 0, 1 }, NULL },
		{ "4:memory:/slice/scope\n", { 1, 0 }, NULL },
	};

	put(".", "cgroup.procs", "");
	put(".", "cgroup.subtree_control", "cpu pids\n");
	put("slice", "cgroup.procs", "");
	put("slice", "cgroup.subtree_control", "memory\n");
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		char parent[PATH_MAX];
		struct why why;
		const err_t err = box_cgroup_find_parent(".", cursor_of_text(rows[i].own),
							 rows[i].limits, &why, parent);

		cr_assert_eq(err, rows[i].parent ? ERR_NONE : ERR_REFUSED, "row %zu", i);
		if (rows[i].parent)
			cr_expect_str_eq(parent, rows[i].parent);
	}
}

Test(cgroup, each_limit_is_written_or_the_box_is_refused)
{
	const struct box_cgroup group = { "group" };
	const struct box_cgroup_limits limits = { .memory_bytes = 4096, .tasks = 9 };
	struct why why;

	put("group", "pids.max", "");
	cr_assert_eq(box_cgroup_limit(&group, limits, &why), ERR_SYS);
	put("group", "memory.max", "");
	cr_assert_eq(box_cgroup_limit(&group, limits, &why), ERR_NONE);
	put("group", "memory.swap.max", "");
	put("group", "cgroup.procs", "");
	put("group", "memory.events", "oom 3\noom_kill 2\n");
	cr_assert_eq(box_cgroup_limit(&group, limits, &why), ERR_NONE);
	cr_assert_eq(box_cgroup_join(&group, 77, &why), ERR_NONE);
	cr_expect(holds("group/pids.max", "9") && holds("group/memory.max", "4096"));
	cr_expect(holds("group/memory.swap.max", "0") && holds("group/cgroup.procs", "77"));
	cr_expect_eq(box_cgroup_kills(&group), 2);
}

Test(cgroup, each_kill_for_memory_is_taken_once_and_summed_up)
{
	struct box_limits limits = { .wanted.memory_bytes = 64 << 20, .cgroup = { "group" } };
	AUTO_STRINGS struct strings lines = { 0 };
	AUTO_BUF struct buf fields = { 0 };
	AUTO_BUF struct buf wanted = { 0 };

	put("group", "memory.events", "oom_kill 0\n");
	cr_expect_not(box_limits_take_kills(&limits, &fields));
	put("group", "memory.events", "oom_kill 1\n");
	cr_expect(box_limits_take_kills(&limits, &fields));
	cr_expect_not(box_limits_take_kills(&limits, &fields));
	buf_fini(&fields);
	put("group", "memory.events", "oom_kill 3\n");
	cr_expect(box_limits_take_kills(&limits, &fields));
	fields_number(&wanted, "count", 2);
	fields_number(&wanted, "limit_bytes", 64 << 20);
	cr_expect(drained(&fields, buf_view(&wanted)));
	cr_assert_eq(box_limits_end(&limits, &lines), ERR_NONE);
	cr_assert_eq(lines.count, 1);
	cr_expect(strstr(lines.items[0], "killed 3 processes; it is 64.0 MiB"));
}
