#include "tests/apply/rig.h"

#include <sys/xattr.h>

SUITE(permissions);

/* Criterion does not tidy up after a skip. */
static void skip(const char *reason)
{
	rig_close();
	cr_skip_test("%s", reason);
}

static const char *octal(struct cursor levels)
{
	const char *all = "";

	for (uint16_t bits; cursor_u16(&levels, &bits) == ERR_NONE;)
		all = spelt("%s%s%o", all, *all ? " " : "", bits);
	return all;
}

Test(permissions, they_are_read_as_far_as_folders_and_a_plain_file_go)
{
	static const char *const rows[][2] = {
		{ "a/b/f", "750 711 640" },
		{ "a/b/absent", "750 711" },
		{ "a/b", "750" },
		{ "a/b/f/g", "750 711" },
		{ "l/b/f", "" },
		{ "a/m", "750" },
		{ "absent/a", "" },
	};
	struct cursor levels;

	put(spelt("a/@2750 a/b/@711 a/b/f=@640 l->a a/m->b/f %s=@600", repeated("n", 255)));
	EACH(row, rows) {
		OK(permissions_read(rig.work_fd, (*row)[0], &rig.texts, &levels));
		SAME(octal(levels), (*row)[1]);
	}
	OK(permissions_read(rig.work_fd, repeated("n", 255), &rig.texts, &levels));
	SAME(octal(levels), "600");
}

#define LEAVING "d/a=1 b=1 e= k=3 l->4 gone=5"
#define COMING "x/moved=1@755 x/empty=@666 k=4 copy=3@666 target=4@666 was=5@666 absent/f=6"

Test(permissions, a_new_file_gets_no_more_than_it_had_in_the_box_or_under_its_old_name)
{
	put("d/@700 d/a=1@660 b=1@644 e=@600 k=3@600 l->4");
	put_in(rig.tree_fd, "x/@755 x/moved=1@777 x/empty=@666 copy=3@666 target=4@666 was=5@666");
	for (size_t turn = 1;; turn++) {
		plan_from(LEAVING, COMING);
		step_at("k")->in_place = true;
		mishap_plan((struct mishap){ ALLOCATIONS, turn, ENOMEM });

		const err_t err = permissions_limit(&rig.plan);
		const bool struck = mishap_end();

		IS(err, struck ? ERR_SYS : ERR_NONE);
		if (!struck)
			break;
	}
	SAME(octal(step_at("x/moved")->permissions), "755 750");
	SAME(octal(step_at("x/empty")->permissions), "755 666");
	SAME(octal(step_at("copy")->permissions), "666");
	SAME(octal(step_at("target")->permissions), "666");
	SAME(octal(step_at("was")->permissions), "666");
	SAME(octal(step_at("absent/f")->permissions), "777 777");
	SAME(octal(step_at("k")->permissions), "");
	SAME(octal(step_at("b")->permissions), "");
	put_in(rig.run_fd, "-" START_TREE);
	IS(permissions_limit(&rig.plan), ERR_SYS);
	HAS(complaint(), "cannot read the permissions of the box's files");
}

static void limit_to(const char *modes)
{
	AUTO_BUF struct buf levels = { 0 };

	for (char *end; *modes; modes = end)
		buf_add_u16(&levels, (uint16_t)strtoul(modes, &end, 8));
	rig.plan.steps->permissions =
		cursor_of(arena_copy(&rig.texts, buf_view(&levels)), levels.len);
}

static const char *created(void)
{
	AUTO_FD int fd = permissions_create(&rig.plan, rig.plan.steps, rig.work_fd, "new");
	struct stat status;

	(void)mishap_end();
	return fd < 0 || fstat(fd, &status) < 0 ? "failed" : spelt("%o", status.st_mode & 07777);
}

Test(permissions, a_file_is_created_with_those_of_what_it_replaces_or_within_its_limit)
{
	static const struct {
		const char *checkout, *before, *after, *limit, *mode;
		struct mishap mishap;
		bool undoes;
	} rows[] = {
		{ "", "", "a", "", "644" },
		{ "", "", "a=@755", "", "755" },
		{ "", "", "a", "777", "644" },
		{ "", "", "a", "040", "440" },
		{ "", "", "a=@755", "040", "540" },
		{ "", "", "a", "666", "666", .undoes = true },
		{ "", "", "a", "", "644", .undoes = true },
		{ "a=@600", "a", "a", "666", "600", .undoes = true },
		{ "a->b", "a->b", "a", "640", "640" },
		{ "a=@4666", "a", "a", "600", "666" },
		{ "a=@711", "a=@755", "a=@755", "", "711" },
		{ "a=@654", "a", "a", "", "654" },
		{ "a=@640", "a", "a=@755", "", "750" },
		{ "a=@644", "a", "a=@755", "650", "754" },
		{ "a=@775", "a=@755", "a", "", "664" },
		{ "", "a", "a", "", "600" },
		{ "a->b", "a", "a", "", "600" },
		{ "a|", "a", "a", "", "600" },
		{ "a=@674", "a", "a", "", "644", { "fchown", 1, EPERM } },
		{ "a=@646", "a", "a", "", "646", { "fchown", 1, EINVAL } },
		{ "a", "a", "a", "", "644", { "fgetxattr", 1, ENOTSUP } },
		{ "a", "a", "a", "", "644", { "fremovexattr", 1, ENODATA } },
		{ "a", "a", "a", "", "failed", { "fchown", 1, EIO } },
		{ "a", "a", "a", "", "failed", { "fgetxattr", 1, EIO } },
		{ "a", "a", "a", "", "failed", { "fchmod", 1, EIO } },
		{ "a", "a", "a", "", "failed", { "openat", 1, EACCES } },
		{ "a", "a", "a", "", "failed", { "malloc", 1, ENOMEM } },
		{ "", "", "a", "644", "failed", { "fchmod", 1, EIO }, true },
		{ "new", "", "a", "", "failed" },
	};

	EACH(row, rows) {
		rig_clear(row->checkout);
		put(row->checkout);
		plan_from(row->before, row->after)->undoes = row->undoes;
		limit_to(row->limit);
		mishap_plan(row->mishap);
		SAME(created(), row->mode);
	}
}

Test(permissions, a_replaced_file_keeps_its_access_list_and_gains_none)
{
	static const char *const access = "system.posix_acl_access";
	/* The owner, user 0, the group, the ceiling and all others. */
	const struct cursor list =
		BYTES("\2\0\0\0\1\0\6\0\377\377\377\377\2\0\6\0\0\0\0\0\4\0\0\0\377\377\377\377"
		      "\20\0\6\0\377\377\377\377\40\0\0\0\377\377\377\377");

	put("a b");
	if (setxattr("a", access, list.at, list.left, 0) < 0)
		skip("this file system takes no access list");
	plan_from("a", "a");
	SAME(created(), "660");
	IS(getxattr("new", access, NULL, 0), list.left);
	put("-new");
	mishap_plan((struct mishap){ "fsetxattr", 1, EIO });
	SAME(created(), "failed");
	put("-new");
	IS(setxattr(".", "system.posix_acl_default", list.at, list.left, 0), 0);
	plan_from("b", "b");
	SAME(created(), "644");
	IS(getxattr("new", access, NULL, 0), -1);
	put("-new");
	mishap_plan((struct mishap){ "fremovexattr", 1, EIO });
	SAME(created(), "failed");
}

Test(permissions, new_folders_stay_within_their_limits_and_no_link_is_followed)
{
	put("a/@711 l->a");
	plan_from("", spelt("a/b/c/%s/f", repeated("n", 255)));
	limit_to("700 050 0");
	IS(close(permissions_make_folders(&rig.plan, rig.plan.steps)), 0);
	SAME(files(), spelt("a/@711 a/b/@750 a/b/c/@700 a/b/c/%s/ l->a", repeated("n", 255)));
	plan_from("", "l/x/f");
	IS(permissions_make_folders(&rig.plan, rig.plan.steps), -1);
	IS(errno, ENOTDIR);
	plan_from("", "x/f");
	mishap_plan((struct mishap){ "mkdirat", 1, ENOSPC });
	IS(permissions_make_folders(&rig.plan, rig.plan.steps), -1);
	IS(errno, ENOSPC);
}

Test(permissions, root_leaves_a_replaced_file_to_its_owner)
{
	struct stat status;

	put("a");
	if (chown("a", 1, 2) < 0)
		skip("only root can give a file away");
	plan_from("a", "a");
	for (world.uid = 0; world.uid < 2; world.uid++) {
		put("-new");
		SAME(created(), "644");
		IS(stat("new", &status), 0);
		IS(status.st_uid * 10 + status.st_gid, world.uid ? 2 : 12);
	}
}
