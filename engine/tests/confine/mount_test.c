#include "confine/mount.h"
#include "confine/namespaces.h"
#include "tests/support/trial/machine.h"

#include <signal.h>

TRIAL(mount, flags_reach_the_mounts_below_only_when_asked, .machine = true, .sweeps = true)
{
	lay_out("/a/inner/ /b/ /c/");
	mount_memory("/a/inner");
	if (!SUCCEEDS(mount_bind("/a", "/b", MOUNT_ATTR_NOEXEC, &cause)) ||
	    !SUCCEEDS(mount_restrict("/b", MOUNT_ATTR_NODEV, true, &cause)) ||
	    !SUCCEEDS(mount_restrict("/b", MOUNT_ATTR_RDONLY, false, &cause)) ||
	    !SUCCEEDS(mount_new("tmpfs", "/c", MS_NOEXEC, "mode=711", &cause)))
		return;
	CHECK_TEXT(flags_of("/a/inner"), "rw");
	CHECK_TEXT(flags_of("/b"), "ro nodev noexec");
	CHECK_TEXT(flags_of("/b/inner"), "rw nodev noexec");
	CHECK_TEXT(flags_of("/c"), "rw nosuid noexec");
	CHECK(status_of("/c").st_mode == (S_IFDIR | 0711));
}

TRIAL(mount, what_is_hidden_is_empty_and_stays_so, .machine = true, .sweeps = true)
{
	const char *const paths[] = { "/absent", "/file/below", "/folder", "/file" };

	lay_out("/folder/key=made-up /file=made-up");
	for (size_t i = 0; i < COUNT_OF(paths); i++)
		if (!SUCCEEDS(mount_hide(paths[i], &cause)))
			return;
	CHECK_TEXT(names_in("/folder"), "");
	CHECK_TEXT(flags_of("/folder"), "ro nosuid nodev");
	CHECK_TEXT(text_of("/file"), "");
	CHECK(!strncmp(flags_of("/file"), "ro", 2));
}

TRIAL(namespaces, the_child_has_five_of_its_own_and_one_user, .machine = true, .rows = 2,
      .sweeps = true, .survived = "signal")
{
	const char *const spaces[] = { "user", "net", "pid", "ipc", "mnt" };
	ino_t outer[COUNT_OF(spaces)];
	pid_t pid = -1;
	int turn[2];

	CHECK(chdir("/proc/self/ns") == 0 && signal(SIGCHLD, SIG_IGN) != SIG_ERR &&
	      pipe(turn) == 0);
	for (size_t i = 0; i < COUNT_OF(spaces); i++)
		outer[i] = status_of(spaces[i]).st_ino;
	if (!SUCCEEDS(namespaces_fork(&cause, &pid)))
		return;
	CHECK(close(turn[1]) == 0 && !*text_from(turn[0]));
	if (pid != 0) {
		CHECK(trial_status_of(pid) == 0 || trial_struck("signal"));
		return;
	}
	CHECK(chdir("/proc/self/ns") == 0);
	for (size_t i = 0; i < COUNT_OF(spaces); i++)
		CHECK(status_of(spaces[i]).st_ino != outer[i]);
	if (SUCCEEDS((trial_row ? namespaces_map_to_root
				: namespaces_map_ids)(TRIAL_USER, TRIAL_GROUP, &cause)))
		CHECK(geteuid() == (trial_row ? 0 : TRIAL_USER) &&
		      getegid() == (trial_row ? 0 : TRIAL_GROUP));
	trial_exit(0);
}
