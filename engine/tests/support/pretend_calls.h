/* The calls behind pretend.h. They replace libc's for the program's own code, not for libraries. */
#pragma once

#include "tests/support/pretend.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Starts the function that replaces `name`, in which REAL(name) is libc's. */
#define STAND_IN(type, name, ...)                                                              \
	static void *real_##name;                                                              \
	__attribute__((visibility("hidden"))) type pretend_##name(__VA_ARGS__) __asm__(#name); \
	type pretend_##name(__VA_ARGS__)
#define REAL(name) ((__typeof__(&pretend_##name))find_real(&real_##name, #name))

static void *find_real(void **kept, const char *name)
{
	if (!*kept)
		*kept = dlsym(RTLD_NEXT, name);
	return *kept;
}

enum { PRETEND_MAX_BLOCKS = 1 << 16, PRETEND_MAX_FD = 128, PRETEND_MAX_TURNS = 100000 };

struct pretend pretend;

static struct {
	void *blocks[PRETEND_MAX_BLOCKS];
	size_t block_count, fd_count, inheritable;
	struct ifaddrs *lent;
	void *(*task)(void *), *task_context;
	size_t unjoined;

	void (*work)(void);
	pthread_t worker;
	sem_t go, waiting;
	bool is_working, has_returned;
	uint64_t wakes_at_ms;
	size_t turns;
} books;

static size_t count_fds(void)
{
	size_t count = 0;

	for (int fd = 1; fd < PRETEND_MAX_FD; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

void pretend_begin(void)
{
	pretend = (struct pretend){ .is_on = true, .now_ms = 1000000, .date = { 1767323045, 0 } };
	books.block_count = books.inheritable = books.unjoined = 0;
	if (fcntl(0, F_GETFD) < 0)
		REQUIRE(open("/dev/null", O_RDONLY) == 0);
	books.fd_count = count_fds();
}

void pretend_end(void)
{
	cr_assert_null(books.work, "the work has not returned");
	cr_assert(books.block_count == 0 && !books.lent, "memory was left (%s)", pretend.failed);
	cr_assert_eq(count_fds(), books.fd_count, "a descriptor was left (%s)", pretend.failed);
	cr_assert_eq(books.inheritable, 0, "a descriptor was not made close-on-exec");
	cr_assert_eq(books.unjoined, 0, "a thread was not waited for");
	pretend.is_on = false;
}

void pretend_fail(const char *call, size_t passes)
{
	pretend.failing = call;
	pretend.passes = passes;
	if (call)
		*pretend.failed = '\0';
}

static const char *name_of_fd(int fd, char path[256])
{
	char link[32];

	(void)snprintf(link, sizeof link, "/proc/self/fd/%d", fd);

	const ssize_t len = fd < 0 ? -1 : readlink(link, path, 255);

	path[len < 0 ? 0 : len] = '\0';
	return *path == '/' ? path : NULL;
}

bool pretend_fails(const char *function, int fd, const char *name)
{
	char call[sizeof pretend.failed], path[256];

	if (!pretend.is_on || (books.work && !books.is_working) ||
	    (!pretend.failing && !pretend.logged))
		return false;
	(void)snprintf(call, sizeof call, " %s ", function);

	const bool is_logged = pretend.logged && strstr(pretend.logged, call);
	const size_t used = strlen(pretend.log);

	name = name ?: name_of_fd(fd, path);
	(void)snprintf(call, sizeof call, "%s%s%.60s", function, name ? " " : "",
		       name ? basename(name) : "");
	if (is_logged)
		(void)snprintf(pretend.log + used, sizeof pretend.log - used, "%s\n", call);
	if (!pretend.failing || strncmp(call, pretend.failing, strlen(pretend.failing)) != 0 ||
	    pretend.passes-- > 0)
		return false;
	memcpy(pretend.failed, call, sizeof call);
	pretend.failing = NULL;
	errno = strstr(function, "alloc") ? ENOMEM : pretend.error ?: EIO;
	return true;
}

bool pretend_cause_is_in(const char *text)
{
	return strcmp(pretend.failed, "malloc") == 0 ? *text : strstr(text, strerror(EIO)) != NULL;
}

static int renumber(int fd)
{
	if (fd <= 0 || !pretend.failing || strcmp(pretend.failing, PRETEND_ZERO) != 0 ||
	    !pretend_fails(PRETEND_ZERO, fd, NULL))
		return fd;
	REQUIRE(dup3(fd, 0, O_CLOEXEC) == 0 && close(fd) == 0);
	return 0;
}

/* Memory */

static void *note_block(void *block)
{
	if (pretend.is_on && block && books.block_count < PRETEND_MAX_BLOCKS)
		books.blocks[books.block_count++] = block;
	return block;
}

static void forget_block(const void *block)
{
	for (size_t i = block ? books.block_count : 0; i-- > 0;) {
		if (books.blocks[i] == block) {
			books.blocks[i] = books.blocks[--books.block_count];
			return;
		}
	}
}

STAND_IN(void *, malloc, size_t size)
{
	return pretend_fails("malloc", -1, NULL) ? NULL : note_block(REAL(malloc)(size));
}

STAND_IN(void *, calloc, size_t count, size_t size)
{
	return pretend_fails("malloc", -1, NULL) ? NULL : note_block(REAL(calloc)(count, size));
}

STAND_IN(void *, reallocarray, void *old, size_t count, size_t size)
{
	if (pretend_fails("malloc", -1, NULL))
		return NULL;
	forget_block(old);
	return note_block(REAL(reallocarray)(old, count, size));
}

STAND_IN(void, free, void *block)
{
	forget_block(block);
	REAL(free)(block);
}

/* Files and sockets */

#define ON_FD(name, ...) (pretend_fails(#name, fd, NULL) ? -1 : REAL(name)(fd, __VA_ARGS__))

STAND_IN(int, openat, int folder, const char *name, int flags, ...)
{
	va_list args;

	va_start(args, flags);

	const mode_t mode = flags & O_CREAT ? va_arg(args, mode_t) : 0;

	va_end(args);
	books.inheritable += !(flags & O_CLOEXEC);
	return pretend_fails("open", -1, name) ? -1
					       : renumber(REAL(openat)(folder, name, flags, mode));
}

STAND_IN(int, mkdirat, int folder, const char *name, mode_t mode)
{
	return pretend_fails("mkdir", -1, name) ? -1 : REAL(mkdirat)(folder, name, mode);
}

STAND_IN(int, fstatat, int folder, const char *name, struct stat *status, int flags)
{
	return pretend_fails("stat", -1, name) ? -1 : REAL(fstatat)(folder, name, status, flags);
}

STAND_IN(int, fstat, int fd, struct stat *status)
{
	return ON_FD(fstat, status);
}

STAND_IN(ssize_t, write, int fd, const void *bytes, size_t n)
{
	return ON_FD(write, bytes, n);
}

STAND_IN(ssize_t, pread, int fd, void *room, size_t n, off_t at)
{
	return ON_FD(pread, room, n, at);
}

STAND_IN(ssize_t, __pread_chk, int fd, void *room, size_t n, off_t at, size_t size)
{
	return pretend_fails("pread", fd, NULL) ? -1 : REAL(__pread_chk)(fd, room, n, at, size);
}

STAND_IN(off_t, lseek, int fd, off_t at, int whence)
{
	return ON_FD(lseek, at, whence);
}

STAND_IN(int, ftruncate, int fd, off_t size)
{
	return ON_FD(ftruncate, size);
}

STAND_IN(int, flock, int fd, int operation)
{
	return ON_FD(flock, operation);
}

/* A test has no need to wait for the disk. */
STAND_IN(int, fsync, int fd)
{
	return pretend_fails("sync", fd, NULL) ? -1 : pretend.is_on ? 0 : REAL(fsync)(fd);
}

STAND_IN(int, fdatasync, int fd)
{
	return pretend.is_on ? pretend_fsync(fd) : REAL(fdatasync)(fd);
}

STAND_IN(ssize_t, getrandom, void *room, size_t n, unsigned flags)
{
	return pretend_fails("getrandom", -1, NULL) ? -1 : REAL(getrandom)(room, n, flags);
}

STAND_IN(int, socket, int family, int type, int protocol)
{
	books.inheritable += !(type & SOCK_CLOEXEC);
	return pretend_fails("socket", -1, NULL) ? -1
						 : renumber(REAL(socket)(family, type, protocol));
}

STAND_IN(int, setsockopt, int fd, int level, int option, const void *value, socklen_t len)
{
	return ON_FD(setsockopt, level, option, value, len);
}

STAND_IN(int, shutdown, int fd, int how)
{
	return ON_FD(shutdown, how);
}

STAND_IN(ssize_t, sendmsg, int fd, const struct msghdr *header, int flags)
{
	return ON_FD(sendmsg, header, flags);
}

STAND_IN(ssize_t, recvmsg, int fd, struct msghdr *header, int flags)
{
	const ssize_t n = ON_FD(recvmsg, header, flags);
	struct cmsghdr *rights = n > 0 ? CMSG_FIRSTHDR(header) : NULL;
	int *fds = rights ? (int *)CMSG_DATA(rights) : NULL;

	for (size_t i = 0; rights && CMSG_LEN(i * sizeof *fds) < rights->cmsg_len; i++)
		fds[i] = renumber(fds[i]);
	return n;
}

STAND_IN(int, connect, int fd, const struct sockaddr *to, socklen_t len)
{
	return pretend.connect ? pretend.connect(fd, to, len) : ON_FD(connect, to, len);
}

STAND_IN(int, getifaddrs, struct ifaddrs **out)
{
	if (!pretend.is_on)
		return REAL(getifaddrs)(out);
	if (pretend_fails("getifaddrs", -1, NULL))
		return -1;
	*out = books.lent = pretend.interfaces;
	return 0;
}

STAND_IN(void, freeifaddrs, struct ifaddrs *list)
{
	books.lent = NULL;
	if (!pretend.is_on)
		REAL(freeifaddrs)(list);
}

/* Time and threads */

STAND_IN(int, clock_gettime, clockid_t clock, struct timespec *out)
{
	const struct timespec now = { (time_t)(pretend.now_ms / 1000),
				      (long)(pretend.now_ms % 1000) * 1000000 };

	if (!pretend.is_on)
		return REAL(clock_gettime)(clock, out);
	*out = clock == CLOCK_REALTIME ? pretend.date : now;
	return 0;
}

STAND_IN(int, usleep, useconds_t microseconds)
{
	if (!pretend.is_on)
		return REAL(usleep)(microseconds);
	pretend.now_ms += (microseconds + 999) / 1000;
	return 0;
}

static int join_task(void)
{
	void *(*const task)(void *) = books.task;

	books.task = NULL;
	if (task)
		(void)task(books.task_context);
	REQUIRE(books.unjoined-- == 1);
	return 0;
}

STAND_IN(int, pthread_create, pthread_t *out, const pthread_attr_t *attributes,
	 void *(*task)(void *), void *context)
{
	if (!pretend.is_on)
		return REAL(pthread_create)(out, attributes, task, context);
	if (pretend_fails("pthread_create", -1, NULL))
		return EAGAIN;
	REQUIRE(books.unjoined++ == 0);
	books.task = pretend.threads_are_slow ? task : NULL;
	books.task_context = context;
	if (!books.task)
		(void)task(context);
	return 0;
}

STAND_IN(int, pthread_join, pthread_t thread, void **out)
{
	return pretend.is_on ? join_task() : REAL(pthread_join)(thread, out);
}

STAND_IN(int, pthread_tryjoin_np, pthread_t thread, void **out)
{
	if (!pretend.is_on)
		return REAL(pthread_tryjoin_np)(thread, out);
	return pretend.threads_are_slow ? EBUSY : join_task();
}

STAND_IN(int, poll, struct pollfd *fds, nfds_t count, int timeout_ms)
{
	if (!books.is_working)
		return REAL(poll)(fds, count, timeout_ms);
	REQUIRE(books.turns++ < PRETEND_MAX_TURNS);
	books.wakes_at_ms = timeout_ms < 0 ? UINT64_MAX : pretend.now_ms + (uint64_t)timeout_ms;
	while (!pretend_fails("poll", -1, NULL)) {
		const int ready = REAL(poll)(fds, count, 0);

		if (ready != 0 || pretend.now_ms >= books.wakes_at_ms)
			return ready;
		(void)sem_post(&books.waiting);
		(void)sem_wait(&books.go);
	}
	return -1;
}

static void *do_work(UNUSED void *context)
{
	(void)sem_wait(&books.go);
	books.work();
	books.has_returned = true;
	(void)sem_post(&books.waiting);
	return NULL;
}

void pretend_start(void (*work)(void))
{
	REQUIRE(!books.work);
	books.work = work;
	books.has_returned = false;
	REQUIRE(sem_init(&books.go, 0, 0) == 0 && sem_init(&books.waiting, 0, 0) == 0 &&
		REAL(pthread_create)(&books.worker, NULL, do_work, NULL) == 0);
}

bool pretend_run(uint64_t ms)
{
	const uint64_t until_ms = pretend.now_ms + ms;

	while (books.work) {
		books.turns = 0;
		books.is_working = true;
		(void)sem_post(&books.go);
		(void)sem_wait(&books.waiting);
		books.is_working = false;
		if (books.has_returned) {
			(void)REAL(pthread_join)(books.worker, NULL);
			books.work = NULL;
			pretend.failing = NULL;
		} else if (pretend.now_ms >= until_ms) {
			return true;
		} else {
			pretend.now_ms =
				books.wakes_at_ms < until_ms ? books.wakes_at_ms : until_ms;
		}
	}
	return false;
}

int64_t pretend_wait_ms(void)
{
	return books.wakes_at_ms == UINT64_MAX ? -1 : (int64_t)(books.wakes_at_ms - pretend.now_ms);
}

void expect_whole(const char *text, const char *wanted, const char *file, int line)
{
	AUTO_BUF struct buf folded = { 0 };

	for (size_t run; *text; text += run) {
		run = strspn(text, (char[]){ *text, '\0' });
		if (run < 40)
			buf_add(&folded, text, run);
		else
			buf_addf(&folded, "%c*%zu", *text, run);
	}
	cr_expect(strcmp(buf_text(&folded), wanted) == 0, "%s:%d got <<%s>> and not <<%s>>", file,
		  line, buf_text(&folded), wanted);
}
