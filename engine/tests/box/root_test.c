/* A box's root, built from a made-up machine. */
#include "box/root/root.h"
#include "box/root/show.h"
#include "tests/support/trial/landlock.h"

#include <sys/ioctl.h>

#define SHOWN "ro nosuid nodev"
#define WRITABLE "rw nosuid nodev"

static struct box_root root;
static struct view view = { .state_folder = "/shown/state" };

static bool kernel(struct call *call)
{
	if (call_is(call, "readlink /proc/self/exe"))
		return call_gives(call, snprintf(call_pointer(call, 1), 64, "/programs/postern"));
	return landlock_stand_in(call);
}

static void place(enum box_mount_kind kind, const char *source, const char *target)
{
	CHECK(box_root_place(&root, kind, source, target) == ERR_NONE);
}

static void layer(enum box_mount_kind kind, char *lower, char *target)
{
	char upper[64], work[64];

	(void)snprintf(upper, sizeof upper, "/upper%s/", target);
	(void)snprintf(work, sizeof work, "/scratch%s/", target);
	lay_out(upper);
	lay_out(work);
	CHECK(!box_root_add(&root, &(struct box_mount){ kind, lower, target, upper, work,
							"userxattr", false }));
}

static void show_file(struct view *among, const char *path)
{
	CHECK(view_add_file(among, path, cursor_of_text("ours")) == ERR_NONE);
}

static void prepare(void)
{
	lay_out("/programs/postern-init /programs/postern-init-static /stage/ /shown/state/key "
		"/shown/file=host /a/ /b/ /c/");
	if (mount("overlay", "/c", "overlay", 0, "lowerdir=/a:/b,userxattr") < 0)
		trial_skip("this kernel mounts no overlay in a user namespace");
	CHECK(umount("/c") == 0);
	box_root_init(&root);
	root.stage = "/stage";
	root.trust_folder = "/trust";
	trial_stand_in = kernel;
	place(BOX_SHOWN, "/shown", "/shown");
}

static err_t enter(void)
{
	return root.view.enter(&root.view, &view, &cause);
}

/* But for init's program, which Landlock must still be told of. */
static bool entered(void)
{
	const bool succeeded = SUCCEEDS(enter());

	CHECK(!succeeded || fcntl(root.init_program_fd, F_GETFD) == FD_CLOEXEC);
	(void)close(root.init_program_fd);
	return succeeded;
}

static void check_root(void)
{
	CHECK_TEXT(flags_of("/proc"), "rw nosuid nodev noexec");
	CHECK_TEXT(flags_of("/dev"), SHOWN);
	CHECK_TEXT(names_in("/dev"), "fd null ptmx pts shm stderr stdin stdout zero");
	CHECK(!strstr(text_of("/proc/self/mountinfo"), " /stage "));
	CHECK(is_open_at(open(".", O_PATH | O_CLOEXEC), "/") && !strstr(names_in("/.."), "stage"));
	CHECK_TEXT(names_in("/shown/state"), "");
}

TRIAL(box_root, each_kind_of_mount_is_there_and_nothing_else, .machine = true, .sweeps = true,
      .survived = "access,lstat,open /upper/install/,open /shown,open /scratch/install/,"
		  "mount root/install",
      .unexplained = "access,lstat,malloc,openat")
{
	prepare();
	lay_out("/shown/secret/key /shown/token=made-up /shown/hosts=host /shown/login=made-up "
		"/home/ /home/.env=own /work/.env=made-up /work/kept /device=device /alias/state/");
	bind_over("/shown/state", "/alias/state");
	place(BOX_SHOWN, "/alias", "/alias");
	place(BOX_SHOWN, "/shown/file", "/one/file");
	place(BOX_TEMPORARY, NULL, "/tmp");
	place(BOX_TEMPORARY, NULL, "/var/tmp");
	place(BOX_PRIVATE, "/home", "/home");
	place(BOX_WORKSPACE, "/work", "/work");
	place(BOX_DEVICE, "/device", "/device");
	place(BOX_LINK, "/shown", "/deep/link");
	layer(BOX_INSTALL, "/shown", "/install");
	layer(BOX_WORKSPACE, "/work", "/layered");
	for (const char *const *path =
		     (const char *const[]){ "/shown/token", "/home/.env", "/work/.env",
					    "/install/token", "/shown/absent/x", "/unplanned",
					    NULL };
	     *path; path++)
		CHECK(strings_add(&root.hidden, *path) == ERR_NONE);
	CHECK(strings_add(&view.hidden, "/shown/secret") == ERR_NONE);
	show_file(&root.replaced, "/shown/login");
	show_file(&view, "/shown/hosts");
	show_file(&view, "/trust/authority");
	show_file(&view, "/elsewhere");
	root.temporary_bytes = 1 << 20;
	if (!entered())
		return;
	check_root();
	CHECK_TEXT(names_in("/"),
		   "alias deep dev device home install layered one proc shown tmp trust var work");
	CHECK_TEXT(flags_of("/"), SHOWN);
	CHECK_TEXT(flags_of("/shown"), SHOWN);
	CHECK_TEXT(flags_of("/one/file"), SHOWN);
	CHECK_TEXT(flags_of("/home"), WRITABLE);
	CHECK_TEXT(flags_of("/work"), WRITABLE);
	CHECK_TEXT(flags_of("/tmp"), WRITABLE);
	CHECK_TEXT(flags_of("/device"), "ro");
	CHECK_TEXT(flags_of("/layered"), "overlay " WRITABLE);
	CHECK_TEXT(flags_of("/install"), trial_struck("open,mount") ? SHOWN : "overlay " WRITABLE);
	CHECK_TEXT(target_of("/deep/link"), "/shown");
	CHECK_TEXT(text_of("/install/file"), "host");
	CHECK_TEXT(text_of("/home/.env"), "own");
	CHECK(!*text_of("/shown/token") && !*text_of("/work/.env") && !*text_of("/install/token"));
	CHECK(!*names_in("/shown/secret") && !*names_in("/alias/state"));
	CHECK_TEXT(flags_of("/work/.env"), SHOWN);
	CHECK_TEXT(text_of("/shown/login"), "ours");
	CHECK_TEXT(text_of("/shown/hosts"), "ours");
	CHECK_TEXT(text_of("/trust/authority"), "ours");

	struct statfs room;

	CHECK(status_of("/tmp").st_mode == (S_IFDIR | 01777) && statfs("/var/tmp", &room) == 0);
	CHECK(room.f_blocks * (size_t)room.f_bsize == 1 << 20 && room.f_files == 1024);
	CHECK(put_text("/tmp/x", "") && !*names_in("/var/tmp"));
}

TRIAL(box_root, no_link_of_the_jobs_leads_a_mount_astray, .machine = true, .rows = 6, .keeps = true)
{
	static const struct {
		enum box_mount_kind kind;
		const char *target, *said;
	} rows[] = {
		{ BOX_TEMPORARY, "/home/link/x", "where a link or a file is in the way" },
		{ BOX_TEMPORARY, "/home/link", "where a link or a file is in the way" },
		{ BOX_TEMPORARY, "/home/file/x", "where a link or a file is in the way" },
		{ BOX_LINK, "/home/link/x", "" },
		{ BOX_LINK, "/home/file", "" },
		{ BOX_TEMPORARY, NULL, "in the box: File name too long" },
	};
	char too_long[NAME_MAX + 8];

	prepare();
	lay_out("/home/link>/victim /home/file /victim/");
	(void)snprintf(too_long, sizeof too_long, "/%0*d/x", NAME_MAX + 1, 0);
	place(BOX_PRIVATE, "/home", "/home");
	place(rows[trial_row].kind, trial_row == 3 || trial_row == 4 ? "/shown" : NULL,
	      rows[trial_row].target ?: too_long);

	const int victim = open("/victim", O_RDONLY);

	CHECK(WATCHED(enter()) == (*rows[trial_row].said ? ERR_SYS : ERR_NONE));
	CHECK_SAID(rows[trial_row].said);
	CHECK(fchdir(victim) == 0 && !*names_in("."));
}

TRIAL(box_root, what_cannot_be_hidden_stops_it_unless_it_is_out_of_reach, .machine = true,
      .rows = 5, .keeps = true)
{
	static const struct {
		const char *hidden;
		int error;
		bool stops;
	} rows[] = {
		{ "/shown/key", EACCES, false },    { "/shown/key", ENOTDIR, true },
		{ "/layered/key", ENOTDIR, false }, { "/layered/key", ENOENT, false },
		{ "/layered/key", ELOOP, true },
	};

	prepare();
	layer(BOX_WORKSPACE, "/a", "/layered");
	CHECK(strings_add(&root.hidden, rows[trial_row].hidden) == ERR_NONE);
	CHECK(!FAILING("fstatat key", rows[trial_row].error, enter()) == !rows[trial_row].stops);
}

static bool without_overlays(struct call *call)
{
	if (call_is(call, "mount") && call->arguments[2] &&
	    !strcmp(call_pointer(call, 2), "overlay"))
		return call_gives(call, -ENODEV);
	return kernel(call);
}

TRIAL(box_root, without_overlays_it_says_what_changes_and_leaves_the_hosts_later_mounts_out,
      .machine = true, .rows = 2, .keeps = true)
{
	const int said = memfd_create("said", 0);

	prepare();
	layer(BOX_INSTALL, "/shown", "/install");
	layer(BOX_WARM, "/shown", "/warm");
	root.view.hides_outside_sockets = true;
	CHECK(mount(NULL, "/", NULL, MS_REC | MS_SHARED, NULL) == 0 && dup2(said, 2) == 2);
	trial_stand_in = trial_row ? without_overlays : kernel;
	CHECK(WATCHED(enter()) == ERR_NONE && root.view.hides_outside_sockets == !trial_row);
	CHECK(!strstr(text_of("/proc/self/mountinfo"), "shared:") && lseek(said, 0, SEEK_SET) == 0);
	CHECK_TEXT(flags_of("/shown"), trial_row ? SHOWN : "overlay " SHOWN);
	CHECK_TEXT(flags_of("/warm"), trial_row ? WRITABLE : "overlay " WRITABLE);
	CHECK_TEXT(names_in("/warm"), trial_row ? "" : "file state");
	CHECK_TEXT(
		text_from(said),
		trial_row ? "postern: an overlay cannot be mounted here, so /install is read-only\n"
			    "postern: an overlay cannot be mounted here, so /warm starts empty\n"
			  : "");
}

static void prepare_image(void)
{
	prepare();
	lay_out("/victim/ /image/proc>/victim /image/dev=file /image/etc>/victim "
		"/image/shown>/victim "
		"/image/var=file /image/tmp/ /image/bin/sh=image /image/link=image "
		"/image/own/passwd/x "
		"/upper/ /scratch/ /shown/hosts=host /shown/login=made-up");
	box_root_use_image(&root, "/image");
	(void)snprintf(root.image.upper, PATH_MAX, "/upper");
	(void)snprintf(root.image.work, PATH_MAX, "/scratch");
}

TRIAL(box_root, an_images_links_and_files_make_way_and_are_never_followed, .machine = true,
      .sweeps = true, .survived = "access,lstat,fstatat,fchmodat,unlinkat passwd",
      .unexplained = "access,lstat,malloc,openat,unlinkat passwd,fstatat,fchmodat")
{
	prepare_image();

	const int victim = open("/victim", O_RDONLY);

	place(BOX_TEMPORARY, NULL, "/tmp");
	place(BOX_TEMPORARY, NULL, "/var/new/tmp");
	place(BOX_LINK, "/shown", "/link");
	show_file(&root.image.files, "/own/passwd");
	show_file(&root.replaced, "/shown/login");
	show_file(&root.replaced, "/bin/sh");
	show_file(&view, "/shown/hosts");
	show_file(&view, "/link");
	show_file(&view, "/etc/resolv.conf");
	show_file(&view, "/etc/ssh/ssh_config.d/host");
	if (!entered()) {
		CHECK(!trial_struck("mount root") || strstr(cause.text, "XDG_STATE_HOME"));
		return;
	}
	check_root();
	CHECK_TEXT(flags_of("/"), "overlay " WRITABLE);
	CHECK_TEXT(flags_of("/var/new/tmp"), WRITABLE);
	CHECK_TEXT(flags_of("/etc/resolv.conf"), flags_of("/"));
	CHECK_TEXT(names_in("/etc"), "resolv.conf");
	CHECK(!strcmp(text_of("/bin/sh"), "image") && !strcmp(text_of("/link"), "image"));
	for (const char *const *path =
		     (const char *const[]){ "/own/passwd", "/shown/login", "/shown/hosts",
					    "/etc/resolv.conf", NULL };
	     *path; path++)
		CHECK_TEXT(text_of(*path), "ours");
	CHECK(fchdir(victim) == 0 && !*names_in("."));
}

TRIAL(box_root, a_name_too_long_for_the_image_is_refused, .machine = true, .keeps = true)
{
	char too_long[NAME_MAX + 8];

	prepare_image();
	(void)snprintf(too_long, sizeof too_long, "/%0*d/x", NAME_MAX + 1, 0);
	show_file(&view, too_long);
	CHECK(WATCHED(enter()) == ERR_SYS);
	CHECK_SAID("File name too long");
}

TRIAL(box_root, landlock_grants_changes_only_where_the_mounts_do, .machine = true, .rows = 2,
      .sweeps = true, .survived = "fcntl", .keeps = true, .needs_stdin = true)
{
	const uint64_t writing = MAY_WRITE | MAY_TRUNCATE, running = MAY_READ | MAY_RUN;
	const int modes[] = { O_RDONLY, O_WRONLY, O_RDWR };
	const struct landlock_support support = { .abi = domain.abi = 9 };
	struct landlock landlock;

	prepare();
	place(BOX_PRIVATE, "/a", "/a");
	place(BOX_LINK, "/a", "/b");
	root.image.lower = trial_row ? "/image" : NULL;
	root.init_program_fd = open("/programs/postern-init", O_PATH);
	CHECK(mount("devpts", "/dev/pts", "devpts", 0, "newinstance,ptmxmode=0666") == 0);
	for (int fd = 0; fd < 3; fd++) {
		const int master = open("/dev/pts/ptmx", O_RDWR | O_NOCTTY);

		CHECK(!unlockpt(master) &&
		      dup2(ioctl(master, TIOCGPTPEER, modes[fd] | O_NOCTTY), fd) == fd);
	}
	CHECK(!trial_row || dup2(open("/shown/file", O_RDWR), STDERR_FILENO) == STDERR_FILENO);
	CHECK(!WATCHED(landlock_init(&support, ALL_FILE_RIGHTS | MAY_RESOLVE, &cause, &landlock)));
	if (!SUCCEEDS(root.view.grant(&root.view, &landlock, &cause)))
		return;
	CHECK(granted("/") == (trial_row ? ALL_FILE_RIGHTS : running | MAY_LIST));
	CHECK(granted("/dev") == writing && granted("/proc") == writing);
	CHECK(granted("/a") == ALL_FILE_RIGHTS && granted("/programs/postern-init") == running);
	CHECK(granted("/dev/pts/0") == (trial_struck(NULL) ? 0 : MAY_READ));
	CHECK(granted("/dev/pts/1") == writing);
	CHECK(granted("/dev/pts/2") == (trial_row ? 0 : MAY_READ | writing));
	CHECK(domain.rule_count == (trial_struck(NULL) ? 7 : 8));
	CHECK(!FAILING("landlock_add_rule#6", EBADFD,
		       root.view.grant(&root.view, &landlock, &cause)));
}

static struct strings hidden;
static struct box_show show = { .by_overlay = true, .empty = "/a", .hidden = &hidden };

/* Locked, so that the kernel takes no overlay of /shown as a whole. */
static void prepare_pieces(void)
{
	prepare();
	lay_out("/shown/inner/ /shown/link>file /shown/closed/ /target/");
	mount_memory("/shown/inner");
	lay_out("/shown/inner/file=inner");
	CHECK(mkfifo("/shown/fifo", 0600) == 0);
	become_user(TRIAL_USER, TRIAL_GROUP);
	show.mountinfo = cursor_of_text(strdup(text_of("/proc/self/mountinfo")));
}

static bool closed_to_us(struct call *call)
{
	return call_is(call, "access /closed") && call_gives(call, -EACCES);
}

TRIAL(show, a_folder_with_mounts_is_taken_apart_or_else_known_to_show_sockets, .machine = true,
      .sweeps = true,
      .survived = "open,openat,getdents64,malloc,realloc,reallocarray,strdup,strndup,"
		  "mount,mount_setattr,open_tree,move_mount,lstat,stat,statfs,"
		  "access,readlink,symlink,mkdir,mknod")
{
	prepare_pieces();
	trial_stand_in = closed_to_us;
	if (!SUCCEEDS(box_show(&show, "/shown", "/target", &cause)))
		return;
	CHECK_TEXT(flags_of("/target"), SHOWN);
	CHECK_TEXT(text_of("/target/link"), "host");
	CHECK(show.by_overlay || trial_struck(NULL));
	if (!show.by_overlay || trial_struck("access"))
		return;
	CHECK_TEXT(names_in("/target"), "closed file inner link state");
	CHECK_TEXT(text_of("/target/inner/file"), "inner");
	CHECK_TEXT(flags_of("/target/inner"), "overlay " SHOWN);
	CHECK_TEXT(flags_of("/target/closed"), SHOWN);
	CHECK(is_open_at(open("/target/file", O_PATH), "/shown/file"));
}

TRIAL(show, the_way_to_a_hidden_file_is_a_list_of_what_was_there, .machine = true, .rows = 4)
{
	prepare_pieces();
	CHECK(!strings_add(&hidden, "/shown/absent") && !strings_add(&hidden, "/shown/state"));
	CHECK(!strings_add(&hidden, "/programs/postern-init") &&
	      !strings_add(&hidden, "/shown/inner/file"));
	show.by_overlay = false;
	/* It takes four of the 4,096, with one for its last name. */
	show.pieces = trial_row == 1 ? 4092 : trial_row == 2 ? 4091 : 0;
	if (trial_row == 1) {
		CHECK(WATCHED(box_show(&show, "/shown", "/target", &cause)) == ERR_LIMIT);
		CHECK_SAID("has over 4096 entries");
		return;
	}
	CHECK(!FAILING(trial_row == 3 ? "lstat /link" : NULL, ENOENT,
		       box_show(&show, "/shown", "/target", &cause)));
	lay_out("/shown/inner/new=made-up /shown/state/new");
	CHECK(rename("/shown/inner/new", "/shown/inner/file") == 0);
	CHECK_TEXT(text_of("/target/inner/file"), "");
	CHECK_TEXT(names_in("/target/state"), "key new");
}

static bool all_is_sysfs(struct call *call)
{
	if (call_is(call, "statfs"))
		((struct statfs *)call_pointer(call, 1))->f_type = SYSFS_MAGIC;
	return call_is(call, "statfs") && call_gives(call, 0);
}

TRIAL(show, sysfs_holds_no_socket_unless_something_is_mounted_in_it, .machine = true)
{
	prepare_pieces();
	trial_stand_in = all_is_sysfs;
	CHECK(WATCHED(box_show(&show, "/shown", "/target", &cause)) == ERR_NONE && show.by_overlay);
	CHECK_TEXT(names_in("/target"), "closed file inner link state");
	CHECK_TEXT(flags_of("/target/inner"), SHOWN);
}

TRIAL(show, a_list_or_an_overlay_that_cannot_be_made_gives_its_cause, .machine = true,
      .sweeps = true, .survived = "access,lstat /key", .unexplained = "lstat /key")
{
	prepare_pieces();
	CHECK(strings_add(&hidden, "/shown/state/key") == ERR_NONE);
	show.by_overlay = false;
	if (SUCCEEDS(box_show(&show, "/shown", "/target", &cause)) && !trial_struck(NULL))
		CHECK_TEXT(flags_of("/target/state"), SHOWN);
	if (SUCCEEDS(box_show_overlay("/a", "/programs", "/b", "userxattr", "/c", &cause)))
		CHECK_TEXT(flags_of("/c"), "overlay " WRITABLE);
}

TRIAL(show, a_place_whose_path_would_be_cut_is_refused, .machine = true, .rows = 2)
{
	char target[PATH_MAX] = "/c";

	prepare();
	lay_out("/a/key");
	memset(target + 2, '/', PATH_MAX - sizeof "/c/key" + trial_row);
	CHECK(strings_add(&hidden, "/a/key") == ERR_NONE);
	CHECK(WATCHED(box_show(&show, "/a", target, &cause)) == (trial_row ? ERR_LIMIT : ERR_NONE));
}
