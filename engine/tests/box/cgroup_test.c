/* Against plain files in the shape of a cgroup tree: the kernel's part is not tested here. */
#include "base/fd.h"
#include "base/files.h"
#include "box/cgroup.h"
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
