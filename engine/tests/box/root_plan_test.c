/* The plan of a box's root, on a made-up machine. */
#include "box/root/root.h"
#include "tests/support/trial/machine.h"

static struct box_root root;

static const char *describe(void)
{
	static struct buf text;

	buf_truncate(&text, 0);
	for (size_t i = 0; i < root.mount_count; i++) {
		const struct box_mount *mount = &root.mounts[i];

		buf_addf(&text, "%s%s", mount->target, mount->kind == BOX_TEMPORARY ? "* " : "");
		if (mount->kind == BOX_SHOWN)
			buf_add_text(&text, strcmp(mount->source, mount->target) ? "? " : " ");
		if (mount->kind == BOX_LINK)
			buf_addf(&text, ">%s ", mount->source);
	}
	return buf_text(&text);
}

TRIAL(root_plan, the_system_is_these_folders_and_no_others, .machine = true)
{
	lay_out("/usr/ /etc/ /opt/ /bin/ /sbin/ /lib/ /lib32/ /lib64/ /libx32/ /nix/store/ "
		"/nix/var/ "
		"/gnu/store/ /sys/devices/system/cpu/ /var/cache/fontconfig/ "
		"/var/lib/ca-certificates/ "
		"/var/lib/dpkg/ /var/lib/rpm/ /var/lib/texmf/ /var/log/ /home/ /root/ /run/ /srv/ "
		"/mnt/");
	box_root_init(&root);
	CHECK(WATCHED(box_root_add_system(&root)) == ERR_NONE);
	CHECK_TEXT(
		describe(),
		"/bin /dev/shm* /etc /gnu/store /lib /lib32 /lib64 /libx32 /nix/store /opt /sbin "
		"/sys/devices/system/cpu /tmp* /usr /var/cache/fontconfig /var/lib/ca-certificates "
		"/var/lib/dpkg /var/lib/rpm /var/lib/texmf /var/tmp* ");
	CHECK(root.hidden.count == 1 && strings_has(&root.hidden, "/etc/environment"));
	CHECK(WATCHED(box_root_place(&root, BOX_SHOWN, "/usr/own", "/usr/own")) == ERR_NONE);
	CHECK_TEXT(root.view.init_program, "postern-init");
	box_root_use_image(&root, "/image");
	CHECK_TEXT(describe(), "/dev/shm* /sys/devices/system/cpu /tmp* /usr/own /var/tmp* ");
	CHECK_TEXT(root.view.init_program, "postern-init-static");
	CHECK(!WATCHED(view_add_file(&root.replaced, "/a", cursor_of("a", 1)) ||
		       view_add_file(&root.image.files, "/b", cursor_of("b", 1))));
	box_root_fini(&root);
}

TRIAL(root_plan, a_link_is_kept_and_a_closed_folder_left_out, .machine = true, .sweeps = true,
      .survived = "access,realpath")
{
	lay_out("/usr/bin/ /bin>usr/bin /data/opt/ /opt>data/opt /etc/");
	CHECK(chmod("/etc", 0600) == 0);
	keep_capabilities(0);
	box_root_init(&root);
	if (SUCCEEDS_QUIETLY(box_root_add_system(&root)) && !trial_struck(NULL))
		CHECK_TEXT(
			describe(),
			"/bin>/usr/bin /data/opt /dev/shm* /opt>/data/opt /tmp* /usr /var/tmp* ");
	CHECK(!strstr(describe(), "/etc") && strncmp(describe(), " ", 1) != 0);
	box_root_fini(&root);
}

TRIAL(root_plan, the_deepest_and_latest_mount_leads_to_a_path, .sweeps = true)
{
	const struct box_mount layered = { BOX_WARM, "/lower",  "/a/b", "/upper",
					   "/work",  "options", false };

	box_root_init(&root);
	CHECK(!box_root_find(&root, "/") && root.init_program_fd < 0);
	if (SUCCEEDS_QUIETLY(box_root_place(&root, BOX_SHOWN, "/first", "/a/b")) &&
	    SUCCEEDS_QUIETLY(box_root_place(&root, BOX_LINK, "/a", "/c/link")) &&
	    SUCCEEDS_QUIETLY(box_root_add(&root, &layered)) &&
	    SUCCEEDS_QUIETLY(box_root_place(&root, BOX_TEMPORARY, NULL, "/a/a"))) {
		const struct box_mount *found = box_root_find(&root, "/a/b/c");

		CHECK(found->kind == BOX_WARM && found->options == layered.options);
		CHECK(!strcmp(found->upper, "/upper") && !strcmp(found->work, "/work"));
		CHECK(box_root_find(&root, "/a/a") == root.mounts && !root.mounts->source);
		CHECK(!box_root_find(&root, "/a/bc") && !box_root_find(&root, "/a"));
		CHECK(box_root_has_within(&root, "/") && box_root_has_within(&root, "/a/a"));
		CHECK(!box_root_has_within(&root, "/c") && !box_root_has_within(&root, "/a/b/c"));
	}
	box_root_fini(&root);
}

static void close_to_others(const char *words)
{
	char path[PATH_MAX];

	for (struct cursor rest = cursor_of_text(words); rest.left > 0;) {
		CHECK(!cursor_to_text(cursor_field(&rest, ' '), sizeof path, path));
		lay_out(path);
		CHECK(chmod(path, S_ISDIR(status_of(path).st_mode) ? 0776 : 0773) == 0);
	}
}

#define DOWN_30 "/1/2/3/4/5/6/7/8/9/0/1/2/3/4/5/6/7/8/9/0/1/2/3/4/5/6/7/8/9/0"

static const struct {
	uid_t user;
	gid_t group;
} users[] = { { 0, 1 }, { 1, 0 }, { 1, 1 } };

TRIAL(root_plan, for_root_all_is_hidden_that_others_may_not_read, .machine = true,
      .rows = COUNT_OF(users))
{
	const char *const hidden[] = {
		"/etc/shadow",        "/etc/closed",          "/opt/a/key",
		"/usr/etc/key",       "/usr/local/etc/key",   "/etc/way/beside",
		"/etc/way/on/beside", "/opt/a/way/on/beside", ("/etc" DOWN_30 "/a/key"),
	};

	lay_out("/etc/open /etc/link>shadow /etc/way/beside /etc/way/on/beside /etc/way/on/read "
		"/etc/way/link>beside /opt/a/way/on/beside /opt/a/way/on/read");
	close_to_others(
		"/etc/shadow /etc/closed/ /etc/way/ /opt/a/key /opt/a/b/too-deep /opt/a/way/ "
		"/usr/etc/key /usr/local/etc/key /usr/unsearched /etc/workspace/key /etc/read "
		"/etc" DOWN_30 "/a/key /etc" DOWN_30 "/a/b/too-deep");
	become_user(users[trial_row].user, users[trial_row].group);
	box_root_init(&root);
	CHECK(!box_root_add_system(&root) &&
	      !box_root_place(&root, BOX_WORKSPACE, "/w", "/etc/workspace"));
	for (const char *const *path = (const char *const[]){ "/etc/read", "/etc/way/on/read",
							      "/opt/a/way/on/read", NULL };
	     *path; path++)
		CHECK(box_root_place(&root, BOX_SHOWN, *path, *path) == ERR_NONE);
	CHECK(WATCHED(box_root_hide_closed(&root, &cause)) == ERR_NONE);
	for (size_t i = 0; trial_row < 2 && i < COUNT_OF(hidden); i++)
		CHECK_TEXT(strings_has(&root.hidden, hidden[i]) ? hidden[i] : "shown", hidden[i]);
	CHECK(root.hidden.count == 1 + (trial_row < 2 ? COUNT_OF(hidden) : 0));
	box_root_fini(&root);
}

TRIAL(root_plan, a_search_that_fails_stops_the_box_unless_the_file_is_out_of_reach, .machine = true,
      .sweeps = true, .survived = "realpath")
{
	close_to_others("/etc/folder/key /opt/not-shown");
	become_user(0, 0);
	box_root_init(&root);
	CHECK(box_root_place(&root, BOX_SHOWN, "/etc", "/etc") == ERR_NONE);
	for (unsigned i = 0; i < 4; i++)
		CHECK(!FAILING(i % 2 ? "open /folder" : "fstatat key", i / 2 ? ENOENT : EACCES,
			       box_root_hide_closed(&root, &cause)));
	if (SUCCEEDS(box_root_hide_closed(&root, &cause)) && !trial_struck(NULL))
		CHECK(root.hidden.count == 1);
	box_root_fini(&root);
}
