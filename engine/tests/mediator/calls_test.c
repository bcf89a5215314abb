/* The mediator's calls, made for a child of the test in a network with no uplink. */
#include "base/fd.h"
#include "mediator/caller.h"
#include "mediator/calls.h"
#include "tests/support/trial/machine.h"
#include "wall/refusals.h"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>

static struct own_sockets own;
static pid_t job;
static bool has_left;

static bool kernel(struct call *call)
{
	if (call_is(call, "connect,listen"))
		CHECK(own_capabilities().effective == 1 << CAP_SYS_PTRACE);
	return call_is(call, "ioctl") &&
	       (unsigned)call->arguments[1] == SECCOMP_IOCTL_NOTIF_ID_VALID &&
	       call_gives(call, has_left ? -ENOENT : 0);
}

/* The job shares our descriptors and trial_shared(), and has a folder of its own. */
static void prepare(void)
{
	lay_out("/work/deep/");
	CHECK(chdir("/work") == 0 && !WATCHED(own_sockets_init(&own)));
	job = (pid_t)syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0);
	trial_idle_if(job == 0);
	CHECK(chdir("/proc") == 0 && own_sockets_lower_capabilities());
	trial_stand_in = kernel;
}

static struct sockaddr_un *address_of(const char *path)
{
	struct sockaddr_un *address = trial_shared();

	*address = (struct sockaddr_un){ AF_UNIX, "" };
	memcpy(address->sun_path, path, strlen(path));
	return address;
}

static int bound(const char *path)
{
	const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	CHECK(bind(fd, (struct sockaddr *)address_of(path), sizeof(struct sockaddr_un)) == 0);
	return fd;
}

static struct outcome outcome;

static err_t make(int number, int fd, uint64_t second, uint64_t third)
{
	const struct seccomp_notif call = {
		.pid = (uint32_t)job, .data = { number, .args = { (unsigned)fd, second, third } }
	};

	outcome = calls_make(&own, 99, &call);
	errno = outcome.error;
	return outcome.error ? ERR_SYS : ERR_NONE;
}

static err_t listen_on(int fd)
{
	return make(SYS_listen, fd, 0, 0);
}

static long listen_on_new(int fd)
{
	return WATCHED(listen_on(fd));
}

static err_t connect_to(int fd, const char *path)
{
	return make(SYS_connect, fd, (uintptr_t)address_of(path), sizeof(struct sockaddr_un));
}

static int reach(const char *path)
{
	AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	(void)WATCHED(connect_to(fd, path));
	return outcome.error;
}

static void forget_all(void)
{
	while (own.count > 0)
		fd_drop(&own.items[--own.count].file);
	fd_drop(&own.knocker);
}

TRIAL(mediator, a_call_that_cannot_be_made_gives_its_cause, .machine = true, .network = true,
      .sweeps = true, .survived = "pidfd_open,fcntl,ioctl", .unexplained = "capset")
{
	prepare();

	const int server = bound("/work/s"), client = socket(AF_UNIX, SOCK_STREAM, 0);

	CHECK(FAILING("getsockopt", EIO, listen_on(server)) && outcome.error == EIO);
	CHECK(FAILING("ioctl", EIO, listen_on(server)) && outcome.error == EIO);
	CHECK(FAILING("fstat", EIO, listen_on(server)) && outcome.error == EIO);
	CHECK(FAILING("ioctl#2", EIO, listen_on(server)) && outcome.error == EIO);
	CHECK(FAILING("listen", EIO, listen_on(server)) && outcome.error == EIO && own.count == 0);
	CHECK(FAILING("pidfd_getfd", EPERM, listen_on(server)) && outcome.refused);
	CHECK(outcome.kind == REFUSAL_UNREADABLE_CALLER && outcome.error == EPERM);
	CHECK(!WATCHED(listen_on(server) || listen_on(server)) && own.count == 1);
	CHECK(FAILING("ioctl#2", EIO, connect_to(client, "s")) && outcome.error == EIO);
	if (SUCCEEDS_QUIETLY(connect_to(client, "s")))
		CHECK(accept(server, NULL, NULL) >= 0 &&
		      (trial_struck("ioctl") || !(fcntl(client, F_GETFL) & O_NONBLOCK)));
	CHECK(!outcome.refused && !outcome.would_block);
	forget_all();
}

TRIAL(mediator, only_a_socket_on_which_the_job_listened_is_reached, .probes = "pidfd_getfd",
      .machine = true, .network = true)
{
	prepare();

	const int outside = bound("/work/outside"), server = bound("/work/deep/s");
	const int folder = open("/work/deep", O_PATH), file = open("/work/deep/s", O_PATH);
	const char *const ways[] = { "deep/s",
				     "//work/deep/s",
				     "/dev/fd/30/s",
				     "/dev/fd/31",
				     "/proc/thread-self/fd/30/s",
				     "/proc/self/fd/30//s",
				     "/dev/fd/0/s" };

	CHECK(dup2(folder, 30) == 30 && dup2(folder, 0) == 0 && dup2(file, 31) == 31);
	CHECK(!listen(outside, 8) && !fcntl(outside, F_SETFL, O_NONBLOCK));
	CHECK(reach("deep/s") == ECONNREFUSED && !outcome.refused && !WATCHED(listen_on(server)));
	for (trial_row = 0; trial_row < COUNT_OF(ways); trial_row++)
		CHECK(reach(ways[trial_row]) == 0 && accept(server, NULL, NULL) >= 0);
	CHECK(reach("/dev/fd/32/s") == EBADF && reach("/dev/fd/x/s") == ENOENT);
	CHECK(reach("outside") == EACCES && outcome.refused &&
	      outcome.kind == REFUSAL_OUTSIDE_SOCKET);
	CHECK(accept(outside, NULL, NULL) < 0);
	has_left = true;
	CHECK(reach("deep/s") == ENOENT && listen_on_new(bound("/work/late")) && own.count == 1);
	has_left = false;
	CHECK(!listen_on_new(socket(AF_INET, SOCK_STREAM, 0)) && own.count == 1);
	forget_all();
}

TRIAL(mediator, an_address_may_be_as_long_as_the_kernel_takes, .machine = true, .network = true)
{
	const struct {
		const char *path;
		sa_family_t family;
		uint64_t len;
		bool is_tried;
	} rows[] = { { "s", AF_UNIX, 110, true },
		     { "s", AF_UNIX, 111, false },
		     { "", AF_UNIX, 111, true },
		     { "x", AF_UNSPEC, 128, true },
		     { "x", AF_UNSPEC, 129, false } };

	prepare();
	CHECK(!listen_on_new(bound("/work/s")));
	for (trial_row = 0; trial_row < COUNT_OF(rows); trial_row++) {
		const int fd = socket(AF_UNIX, SOCK_STREAM, 0);

		address_of(rows[trial_row].path)->sun_family = rows[trial_row].family;
		CHECK(FAILING(
			rows[trial_row].is_tried ? "connect" : NULL, EIO,
			make(SYS_connect, fd, (uintptr_t)trial_shared(), rows[trial_row].len)));
		CHECK(outcome.error == (rows[trial_row].is_tried ? EIO : EINVAL));
	}
	forget_all();
}

static const int *answers;

static bool scripted(struct call *call)
{
	if (!call_is(call, "connect"))
		return kernel(call);
	CHECK(fcntl((int)call->arguments[0], F_GETFL) & O_NONBLOCK);
	return call_gives(call, -*answers++);
}

TRIAL(mediator, a_connect_that_would_block_is_put_off_for_the_sockets_time, .machine = true,
      .network = true)
{
	static const struct {
		sa_family_t family;
		int flags, answers[2], error;
		bool would_block;
	} rows[] = {
		{ AF_UNIX, 0, { EAGAIN }, EAGAIN, true },
		{ AF_UNIX, SOCK_NONBLOCK, { EAGAIN }, EAGAIN, false },
		{ AF_UNIX, 0, { ECONNREFUSED }, ECONNREFUSED, false },
		{ AF_INET, 0, { EAGAIN }, EAGAIN, false },
		{ AF_INET, 0, { EINPROGRESS, 0 }, 0, false },
		{ AF_INET, 0, { EINPROGRESS, EALREADY }, EINPROGRESS, true },
	};
	struct timeval limit = { 2, 1 };

	prepare();
	trial_stand_in = scripted;
	for (trial_row = 0; trial_row < COUNT_OF(rows); trial_row++) {
		const int fd =
			socket(rows[trial_row].family, SOCK_STREAM | rows[trial_row].flags, 0);

		answers = rows[trial_row].answers;
		address_of("")->sun_family = rows[trial_row].family;
		CHECK(!setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit));
		(void)WATCHED(make(SYS_connect, fd, (uintptr_t)trial_shared(), 16));
		CHECK(outcome.error == rows[trial_row].error);
		CHECK(outcome.would_block == rows[trial_row].would_block);
		CHECK((fcntl(fd, F_GETFL) & O_NONBLOCK) == rows[trial_row].flags);

		/* The kernel rounds it up to its tick. */
		struct timeval kept;

		CHECK(!getsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &kept, &(socklen_t){ sizeof kept }));
		CHECK(!outcome.would_block ||
		      (outcome.patience_ms * 1000 >= 2000000 + (uint64_t)kept.tv_usec &&
		       outcome.patience_ms * 1000 < 2001000 + (uint64_t)kept.tv_usec));
	}
	forget_all();
}

TRIAL(mediator, dead_sockets_are_dropped_whenever_the_list_has_doubled, .machine = true,
      .network = true)
{
	char path[32];

	prepare();
	CHECK(FAILING("socketpair", EIO, own_sockets_init(&(struct own_sockets){ 0 })) == ERR_SYS);
	/* The second and third live on. */
	for (size_t i = 0; i < 132; i++) {
		(void)snprintf(path, sizeof path, "/work/%zu", i);

		const int fd = bound(path);

		CHECK(!WATCHED(listen_on(fd)) && (i == 1 || i == 2 || close(fd) == 0));
		CHECK(own.count == (i < 64 ? i + 1 : i < 130 ? i - 61 : i - 127));
	}
	CHECK(reach("1") == 0 && reach("2") == 0 && reach("0") == ECONNREFUSED);
	forget_all();
}

static bool as_linux_6_1(struct call *call)
{
	return call_is(call, "pidfd_open") &&
	       (call->arguments[1] & 0xffff || (int)call->arguments[0] != 1) &&
	       call_gives(call, -EINVAL);
}

TRIAL(mediator, a_thread_is_found_on_a_kernel_that_opens_only_processes, .machine = true,
      .keeps = true)
{
	struct caller caller;

	lay_out("/77/status=Name:\tx\nTgid:\t1\n");
	trial_stand_in = as_linux_6_1;
	CHECK(WATCHED(caller_open(1, &caller)) == 0 && caller_take(&caller, 0) >= 0);
	trial_vacate(0);
	CHECK(WATCHED(caller_open(77, &caller)) == 0 && caller.thread == 77);
	CHECK(caller_take(&caller, 1) >= 0 && WATCHED(caller_open(78, &caller)) == -1);
	caller.thread = 1;

	/* Half of it lies past the end of what is mapped. */
	const size_t page = (size_t)sysconf(_SC_PAGESIZE);
	char *pages = mmap(NULL, 2 * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), out[2];

	CHECK(munmap(pages + page, page) == 0);
	CHECK(caller_read(&caller, (uintptr_t)pages + page - 1, 2, out) == -1 && errno == EFAULT);
}

TRIAL(mediator, only_a_signal_that_is_not_blocked_interrupts_a_call, .machine = true)
{
	const struct {
		const char *status;
		int error;
	} rows[] = {
		{ "\nThreads:\t1\nSigPnd:\t10\nShdPnd:\t10\nSigBlk:\t10", 0 },
		{ "\nThreads:\t2\nSigPnd:\ta0\nShdPnd:\t0\nSigBlk:\t20", 512 },
		{ "\nThreads:\t1\nSigPnd:\t0\nShdPnd:\ta0\nSigBlk:\t0", 512 },
		{ "\nThreads:\t2\nSigPnd:\t0\nShdPnd:\t8000000000000000", EINTR },
		{ "", 0 },
	};

	CHECK(caller_interruption(77) == 0 && mkdir("77", 0755) == 0);
	for (size_t i = 0; i < COUNT_OF(rows); i++)
		CHECK(put_text("77/status", rows[i].status) &&
		      WATCHED(caller_interruption(77)) == rows[i].error);
}
