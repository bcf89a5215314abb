#include "image/unpack.h"

#include "base/child.h"
#include "confine/landlock.h"
#include "confine/namespaces.h"
#include "confine/obstacles.h"
#include "image/cache.h"
#include "wall/filters.h"
#include "wall/privileges.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ARCHIVE_FD, REPORT_FD, FIRST_CLOSED_FD };

#define NEVER                                                           \
	(LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_MAKE_CHAR |    \
	 LANDLOCK_ACCESS_FS_MAKE_BLOCK | LANDLOCK_ACCESS_FS_MAKE_SOCK | \
	 LANDLOCK_ACCESS_FS_MAKE_FIFO)

struct order {
	int archive, jail, report;
	enum unpack_kind kind;
	uid_t uid;
	gid_t gid;
};

/* Both ends are one program. The reader still trusts none of it. */
struct report {
	uint32_t err;
	struct unpack_budget budget;
	char digest[IMAGE_DIGEST_SIZE];
	struct why why;
};

/*
 * The new "/" is the folder above the image's root, so that a library which loads a module late,
 * as iconv does, cannot be given the image's own.
 */
static err_t confine(const struct order *order, struct why *why)
{
	struct landlock_support support;
	struct landlock landlock;

	if (namespaces_map_ids(order->uid, order->gid, why) != ERR_NONE)
		return obstacles_explain(why);
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || fchdir(order->jail) < 0 || chroot(".") < 0 ||
	    close_range(FIRST_CLOSED_FD, ~0U, 0) < 0)
		return FAIL_SYS(why, "cannot confine the unpacker");
	TRY(privileges_drop(why));
	TRY(landlock_probe(why, &support));
	TRY(landlock_init(&support, support.file_rights, why, &landlock));
	TRY(landlock_grant(&landlock, "/" IMAGE_CACHE_ROOT, ~(uint64_t)NEVER, why));
	TRY(landlock_enter(&landlock, why));
	/* With nobody to answer them, the calls that a job is refused fail here too. */
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter_for_job_without_unix_sockets) < 0)
		return FAIL_SYS(why, "cannot give the unpacker its system-call filter");
	return ERR_NONE;
}

static err_t do_order(const struct order *order, struct report *report)
{
	TRY(confine(order, &report->why));
	(void)umask(0);

	AUTO_FD int root = open("/" IMAGE_CACHE_ROOT, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (root < 0)
		return FAIL_SYS(&report->why, "cannot open the image's root");
	return layer_apply(ARCHIVE_FD, order->kind, root, &report->budget, &report->why,
			   report->digest);
}

/* The two descriptors take the places of the standard streams, so no terminal is left. */
static _Noreturn void serve(const struct order *order, struct report *report)
{
	if (dup2(order->archive, ARCHIVE_FD) < 0 || dup2(order->report, REPORT_FD) < 0)
		_exit(1);
	report->err = do_order(order, report);
	_exit(fd_write_all(REPORT_FD, cursor_of(report, sizeof *report)) != ERR_NONE);
}

static err_t hear(int fd, pid_t pid, struct why *why, struct report *out)
{
	AUTO_BUF struct buf bytes = { 0 };
	int status;
	const err_t err =
		child_collect(pid, fd, sizeof *out, clock_ms() + CHILD_IMAGE_MS, &bytes, &status);
	struct cursor in = buf_view(&bytes);

	if (err != ERR_NONE || status != 0 || cursor_copy(&in, sizeof *out, out) != ERR_NONE)
		return FAIL(why, ERR_SYS, "the unpacker died or took over 6 hours (status %#x)",
			    (unsigned)status);
	out->why.text[sizeof out->why.text - 1] = '\0';
	out->digest[sizeof out->digest - 1] = '\0';
	if (out->err == ERR_NONE)
		return ERR_NONE;
	*why = out->why;
	return out->err <= ERR_CLOSED ? (err_t)out->err : ERR_SYS;
}

err_t unpack(int archive, enum unpack_kind kind, int jail, struct unpack_budget *budget,
	     struct why *why, char digest[IMAGE_DIGEST_SIZE])
{
	struct report report = { .budget = *budget };
	int ends[2];
	pid_t pid;

	if ((mkdirat(jail, IMAGE_CACHE_ROOT, 0) == 0 ? fchmodat(jail, IMAGE_CACHE_ROOT, 0755, 0) < 0
						     : errno != EEXIST) ||
	    pipe2(ends, O_CLOEXEC) < 0)
		return FAIL_SYS(why, "cannot prepare to unpack");

	AUTO_FD int ours = ends[0];
	AUTO_FD int theirs = ends[1];
	const struct order order = { archive, jail, theirs, kind, geteuid(), getegid() };

	if (namespaces_fork(why, &pid) != ERR_NONE)
		return obstacles_explain(why);
	if (pid == 0)
		serve(&order, &report);
	fd_drop(&theirs);
	TRY(hear(ours, pid, why, &report));
	budget->bytes = report.budget.bytes;
	budget->entries = report.budget.entries;
	memcpy(digest, report.digest, IMAGE_DIGEST_SIZE);
	return ERR_NONE;
}
