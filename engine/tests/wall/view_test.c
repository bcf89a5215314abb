/* The net wall's view of a made-up machine. */
#include "tests/support/trial/machine.h"
#include "wall/kernel_folders.h"
#include "wall/view.h"

#include <sys/sysmacros.h>

#define STATE "/home/u/state"

static void add_paths(struct strings *list, const char *words)
{
	for (struct cursor rest = cursor_of_text(words); rest.left > 0;)
		CHECK(strings_add_cursor(list, cursor_field(&rest, ' ')) == ERR_NONE);
}

static bool is_pinned(const char *path)
{
	char other[PATH_MAX];

	(void)snprintf(other, sizeof other, "%s.moved", path);
	return rename(path, other) < 0 && errno == EBUSY;
}

static void check_kernel_folders(bool as_root)
{
	CHECK_TEXT(flags_of("/proc"), "rw nosuid nodev noexec");
	CHECK_TEXT(target_of("/proc/self"), "1");
	CHECK_TEXT(flags_of("/proc/sys"), as_root ? "ro nosuid nodev noexec" : flags_of("/proc"));
	CHECK_TEXT(flags_of("/sys/fs/cgroup"), "ro");
	CHECK_TEXT(flags_of("/dev/pts"), "rw nosuid noexec");
	CHECK_TEXT(names_in("/dev/pts"), "ptmx");
	CHECK_TEXT(names_in("/dev/shm"), "shared");
	CHECK_TEXT(names_in("/dev"), as_root ? "fd null ptmx pts shm stderr stdin stdout zero"
					     : "disk mqueue null pts shm zero");
	if (as_root)
		return;
	CHECK_TEXT(flags_of("/dev/mqueue"), "rw nosuid nodev noexec");
	CHECK_TEXT(names_in("/dev/mqueue"), "");
}

TRIAL(shared_view, posterns_files_are_hidden_or_read_only_and_cannot_be_moved, .machine = true,
      .rows = 2, .sweeps = true,
      .survived = "access,lstat /etc/hosts,lstat /etc/absent,lstat shown,"
		  "lstat state.pem",
      .unexplained = "access,lstat /etc/absent,lstat shown,malloc")
{
	struct view view = { .state_folder = STATE };

	lay_out(STATE "/key " STATE ".pem=host /home/u/secret/key /home/u/token=made-up /alias/ "
		      "/work/deep/policy=text /work/link>deep /work/other/ /etc/hosts=host "
		      "/run/nscd/socket /var/run/nscd/socket /run/systemd/resolve/socket "
		      "/run/avahi-daemon/socket /sys/fs/cgroup/ /dev/mqueue/host /dev/shm/shared "
		      "/dev/disk /dev/pts/7 /home/u/ours1/file=host");
	mount_memory("/sys");
	lay_out("/sys/fs/cgroup/");
	mount_memory("/sys/fs/cgroup");
	bind_over("/home", "/alias");
	add_paths(&view.hidden, "/home/u/secret /home/u/token /absent " STATE "/key");
	add_paths(&view.read_only, "/work/link/policy");
	for (const char *const *path =
		     (const char *const[]){ "/etc/absent", "/etc/hosts", "/home/u/ours1/file",
					    STATE ".pem", STATE "/shown", NULL };
	     *path; path++)
		CHECK(view_add_file(&view, *path, cursor_of_text("ours")) == ERR_NONE);
	become_user(trial_row ? 0 : TRIAL_USER, TRIAL_GROUP);
	if (!SUCCEEDS(view_enter_shared(&view, &cause)))
		return;
	check_kernel_folders(trial_row);
	for (const char *const *folder =
		     (const char *const[]){ "/home/u/secret", "/alias/u/secret", "/alias/u/state",
					    "/run/nscd", "/var/run/nscd", "/run/systemd/resolve",
					    "/run/avahi-daemon", NULL };
	     *folder; folder++)
		CHECK_TEXT(names_in(*folder), "");
	CHECK_TEXT(text_of("/alias/u/token"), "");
	CHECK_TEXT(names_in(STATE), "shown");
	CHECK_TEXT(text_of(STATE "/shown"), "ours");
	CHECK_TEXT(flags_of(STATE), "ro nosuid nodev");
	CHECK_TEXT(text_of("/etc/hosts"), "ours");
	CHECK_TEXT(flags_of("/etc/hosts"), "ro nosuid");
	CHECK_TEXT(flags_of("/work/deep/policy"), "ro");
	CHECK(is_pinned("/home/u") && is_pinned("/work/link") && is_pinned("/work/deep"));
	CHECK(is_pinned("/work") && is_pinned("/home") && !is_pinned("/work/other"));
}

TRIAL(shared_view, it_needs_its_state_folder_and_none_of_the_kernels, .machine = true, .rows = 2)
{
	const struct view view = { .state_folder = "/state" };

	CHECK(view_enter_shared(&view, &cause) == ERR_SYS);
	CHECK_SAID("the state folder /state has gone");
	lay_out("/state/");
	CHECK(rmdir("/dev/pts") == 0);
	become_user(trial_row ? 0 : TRIAL_USER, TRIAL_GROUP);
	CHECK(view_enter_shared(&view, &cause) == ERR_NONE);
}

/* As a user who owns nothing, and may write nowhere. */
static bool as_reader(struct call *call)
{
	if (call_is(call, "geteuid"))
		return call_gives(call, TRIAL_USER + 1);
	return call_is(call, "access") && call_gives(call, -EACCES);
}

TRIAL(shared_view, what_the_user_cannot_change_is_hidden_all_the_same, .machine = true)
{
	struct view view = { .state_folder = "/state" };

	lay_out("/state/key /etc/password=made-up /etc/policy=text /sys/ /dev/mqueue/");
	mount_memory("/sys");
	add_paths(&view.hidden, "/etc/password");
	add_paths(&view.read_only, "/etc/policy");
	become_user(TRIAL_USER, TRIAL_GROUP);
	trial_stand_in = as_reader;
	CHECK(WATCHED(view_enter_shared(&view, &cause)) == ERR_NONE);
	CHECK_TEXT(names_in("/state"), "");
	CHECK_TEXT(text_of("/etc/password"), "");
	CHECK_TEXT(flags_of("/etc/policy"), "rw");
	view_fini(&view);
}

/* A /proc with all that any kernel has. */
static bool full_proc(struct call *call)
{
	return call_is(call, "mount /new") && call_gives(call, 0);
}

TRIAL(kernel_folders, root_can_change_none_of_the_kernels_settings, .machine = true)
{
	const char *const names[] = {
		"sys",  "sysrq-trigger", "irq",    "bus",    "fs",
		"acpi", "scsi",          "asound", "driver", "dynamic_debug"
	};

	lay_out("/new/self/");
	become_user(0, 0);
	CHECK(chdir("/new") == 0);
	for (size_t i = 0; i < COUNT_OF(names); i++)
		lay_out(names[i]);
	trial_stand_in = full_proc;
	CHECK(WATCHED(kernel_folders_mount_proc("/new", &cause)) == ERR_NONE);
	for (size_t i = 0; i < COUNT_OF(names); i++)
		CHECK_TEXT(flags_of(names[i]), "ro");
	CHECK_TEXT(flags_of("self"), "rw");
}

TRIAL(kernel_folders, dev_has_the_harmless_devices_and_terminals_of_its_own, .machine = true)
{
	const char *const devices[] = { "full", "random", "urandom", "tty" };

	lay_out("/new/ /dev/full=full /dev/random=random /dev/urandom=urandom /dev/tty=tty "
		"/dev/kvm");
	CHECK(kernel_folders_make_dev("/new", &cause) == ERR_NONE && chdir("/new") == 0);
	CHECK_TEXT(names_in("."),
		   "fd full null ptmx pts random shm stderr stdin stdout tty urandom zero");
	for (size_t i = 0; i < COUNT_OF(devices); i++) {
		CHECK_TEXT(text_of(devices[i]), devices[i]);
		CHECK_TEXT(flags_of(devices[i]), "ro");
	}
	CHECK(status_of("null").st_rdev == makedev(1, 3) &&
	      status_of("zero").st_rdev == makedev(1, 5));
	CHECK(status_of("ptmx").st_mode == (S_IFCHR | 0666));
	CHECK_TEXT(target_of("fd"), "/proc/self/fd");
	CHECK_TEXT(target_of("stdin"), "/proc/self/fd/0");
	CHECK_TEXT(target_of("stdout"), "/proc/self/fd/1");
	CHECK_TEXT(target_of("stderr"), "/proc/self/fd/2");
}

static const char *shown(const struct view *view, const char *path)
{
	for (size_t i = 0; i < view->file_count; i++)
		if (!strcmp(view->files[i].path, path))
			return buf_text(&view->files[i].content);
	return "(not shown)";
}

TRIAL(view, names_are_resolved_by_the_doors_and_users_as_outside, .machine = true, .rows = 2,
      .sweeps = true, .survived = "openat,read,malloc")
{
	struct view view = { 0 };

	lay_out("/etc/ssh/ssh_config.d/a=first /etc/ssh/ssh_config.d/folder/ "
		"/etc/ssh/ssh_config.d/b=second");
	CHECK(put_text("/etc/nsswitch.conf", "passwd: sss\n\n  hosts: mdns\n#\ngroup: sss"));
	if (trial_row)
		become_user(0, 0);
	CHECK(!WATCHED(strings_add(&view.hidden, "/a") || strings_add(&view.read_only, "/b")));
	if (SUCCEEDS(view_add_system_files(&view, cursor_of_text("ours"), &cause))) {
		CHECK_TEXT(shown(&view, "/etc/resolv.conf"),
			   "nameserver 127.0.0.1\noptions ndots:0\n");
		CHECK_TEXT(shown(&view, "/etc/hosts"), "ours");
		CHECK(strstr(shown(&view, "/etc/nsswitch.conf"), "hosts: files dns\n"));
	}
	if (!trial_struck(NULL)) {
		CHECK_TEXT(shown(&view, "/etc/nsswitch.conf"),
			   "passwd: sss\n#\ngroup: sss\nhosts: files dns\n");
		CHECK_TEXT(shown(&view, "/etc/ssh/ssh_config.d/b"),
			   trial_row ? "(not shown)" : "second");
		CHECK(view.file_count == (trial_row ? 3 : 5));
	}
	view_fini(&view);
}

TRIAL(view, it_shows_64_files_at_most, .machine = true)
{
	struct view view = { 0 };
	char path[64];

	for (unsigned count = 0; count <= 63; count++) {
		const err_t err =
			(err_t)WATCHED(view_add_system_files(&view, cursor_of("", 0), &cause));

		CHECK(count > 61 ? err == ERR_LIMIT
				 : err == ERR_NONE && view.file_count == 3 + count);
		CHECK_SAID(count > 61 ? "at most 64 copies" : "");
		view_fini(&view);
		(void)snprintf(path, sizeof path, "/etc/ssh/ssh_config.d/%u", count);
		lay_out(path);
	}
}
