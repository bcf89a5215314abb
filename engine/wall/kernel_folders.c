#include "wall/kernel_folders.h"

#include "confine/mount.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* uid 0 may write these with no capability at all. */
static const char *const root_writable[] = {
	"sys",  "sysrq-trigger", "irq",    "bus",    "fs",
	"acpi", "scsi",          "asound", "driver", "dynamic_debug",
};

static const char *const devices[] = { "null", "zero", "full", "random", "urandom", "tty" };

static const struct {
	const char *name, *target;
} links[] = {
	{ "ptmx", "pts/ptmx" },          { "fd", "/proc/self/fd" },
	{ "stdin", "/proc/self/fd/0" },  { "stdout", "/proc/self/fd/1" },
	{ "stderr", "/proc/self/fd/2" },
};

static bool may_exist(const char *path)
{
	return access(path, F_OK) == 0 || errno != ENOENT;
}

static const char *join(const char *folder, const char *name, char out[PATH_MAX])
{
	(void)snprintf(out, PATH_MAX, "%s/%s", folder, name);
	return out;
}

err_t kernel_folders_mount_proc(const char *target, struct why *why)
{
	char path[PATH_MAX];

	TRY(mount_new("proc", target, MS_NODEV | MS_NOEXEC, NULL, why));
	for (size_t i = 0; geteuid() == 0 && i < COUNT_OF(root_writable); i++)
		if (may_exist(join(target, root_writable[i], path)))
			TRY(mount_bind(path, path, MOUNT_ATTR_RDONLY, why));
	return ERR_NONE;
}

/* With the host's terminals in view, a job could read what its user types in another window. */
static err_t mount_terminals(const char *target, struct why *why)
{
	return mount_new("devpts", target, MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0600", why);
}

err_t kernel_folders_make_dev(const char *dev, struct why *why)
{
	char source[PATH_MAX], path[PATH_MAX];

	for (size_t i = 0; i < COUNT_OF(devices); i++) {
		if (!may_exist(join("/dev", devices[i], source)))
			continue;
		if (mknod(join(dev, devices[i], path), S_IFREG, 0) < 0)
			return FAIL_SYS(why, "cannot make %s", path);
		/* Read-only stops chmod, and leaves the device itself writable. */
		TRY(mount_bind(source, path, MOUNT_ATTR_RDONLY, why));
	}
	for (size_t i = 0; i < COUNT_OF(links); i++)
		if (symlink(links[i].target, join(dev, links[i].name, path)) < 0)
			return FAIL_SYS(why, "cannot make %s", path);
	if (mkdir(join(dev, "shm", path), 0755) < 0 || mkdir(join(dev, "pts", path), 0755) < 0)
		return FAIL_SYS(why, "cannot make %s", path);
	return mount_terminals(path, why);
}

/* Root owns the raw disks, through which it could read the state folder. */
static err_t replace_dev(const char *scratch, struct why *why)
{
	char dev[PATH_MAX], shm[PATH_MAX];

	if (mkdir(join(scratch, "dev", dev), 0755) < 0)
		return FAIL_SYS(why, "cannot make %s", dev);
	TRY(kernel_folders_make_dev(dev, why));
	if (may_exist("/dev/shm"))
		TRY(mount_bind("/dev/shm", join(scratch, "dev/shm", shm), 0, why));
	return mount_bind(dev, "/dev", 0, why);
}

static err_t share_dev(struct why *why)
{
	if (may_exist("/dev/pts"))
		TRY(mount_terminals("/dev/pts", why));
	/* A mounted queue folder belongs to the IPC namespace that mounted it. */
	if (may_exist("/dev/mqueue"))
		TRY(mount_new("mqueue", "/dev/mqueue", MS_NODEV | MS_NOEXEC, NULL, why));
	return ERR_NONE;
}

err_t kernel_folders_share(const char *scratch, struct why *why)
{
	TRY(kernel_folders_mount_proc("/proc", why));
	/* Through its own control group, a job could freeze or kill Postern. */
	if (may_exist("/sys/fs"))
		TRY(mount_restrict("/sys", MOUNT_ATTR_RDONLY, true, why));
	return geteuid() == 0 ? replace_dev(scratch, why) : share_dev(why);
}
