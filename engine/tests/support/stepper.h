/*
 * Runs a program's main function beside the test, in turns, with descriptors and a clock of its
 * own. So a test knows when all that can be done is done, and lets a minute pass at no cost. It
 * replaces calls of libc and the confinement, so only one file of a program includes it.
 */
#pragma once

#include "base/program.h"
#include "confine/confine.h"
#include "tests/support/transcript.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { STEPPER_RUNNING = -1, STEPPER_MOST_TURNS = 200000 };

static struct {
	int (*main)(void);
	int channel_fd, echo_fd, code;
	pid_t thread;
	sem_t its_turn, our_turn;
	uint64_t now_ms, until_ms;
	unsigned turns;
	err_t confinement_fails;
	const char *confined; /* as which helper, and how else it had protected itself by then */
} stepper;
static _Thread_local bool is_stepped;

static void stepper_await(sem_t *turn)
{
	while (sem_wait(turn) < 0)
		;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *now)
{
	if (!is_stepped)
		return (int)syscall(SYS_clock_gettime, clock, now);
	*now = (struct timespec){ (time_t)(stepper.now_ms / 1000),
				  (long)(stepper.now_ms % 1000) * 1000000 };
	return 0;
}

static uint64_t stepper_due_ms(int wait_ms)
{
	/* A loop that spins never gives up its turn. */
	REQUIRE(++stepper.turns < STEPPER_MOST_TURNS);
	return wait_ms < 0 ? UINT64_MAX : stepper.now_ms + (uint64_t)wait_ms;
}

/* For a wait that found nothing. False once its time is up. */
static bool stepper_waits(uint64_t due_ms)
{
	if (due_ms <= stepper.until_ms) {
		stepper.now_ms = due_ms;
		return false;
	}
	stepper.now_ms = stepper.until_ms;
	(void)sem_post(&stepper.our_turn);
	stepper_await(&stepper.its_turn);
	return true;
}

int epoll_wait(int fd, struct epoll_event *events, int most, int wait_ms)
{
	if (!is_stepped)
		return epoll_pwait(fd, events, most, wait_ms, NULL);

	const uint64_t due_ms = stepper_due_ms(wait_ms);
	int count;

	while ((count = epoll_pwait(fd, events, most, 0, NULL)) == 0 && stepper_waits(due_ms))
		;
	return count;
}

int stepper_poll(struct pollfd *fds, nfds_t size, int wait_ms) __asm__("poll");
int stepper_poll(struct pollfd *fds, nfds_t size, int wait_ms)
{
	const struct timespec wait = { wait_ms / 1000, wait_ms % 1000 * 1000000L }, none = { 0 };

	if (!is_stepped)
		return ppoll(fds, size, wait_ms < 0 ? NULL : &wait, NULL);

	const uint64_t due_ms = stepper_due_ms(wait_ms);
	int count;

	while ((count = ppoll(fds, size, &none, NULL)) == 0 && stepper_waits(due_ms))
		;
	return count;
}

/* What a fortified build calls in its place. */
int stepper_checked_poll(struct pollfd *fds, nfds_t size, int wait_ms) __asm__("__poll_chk");
int stepper_checked_poll(struct pollfd *fds, nfds_t size, int wait_ms)
{
	return stepper_poll(fds, size, wait_ms);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

err_t confine_enter(const struct confinement *confinement, struct why *why)
{
	struct sigaction on_pipe;
	int on_death = 0;

	REQUIRE(prctl(PR_GET_PDEATHSIG, &on_death) == 0 && !sigaction(SIGPIPE, NULL, &on_pipe));
	stepper.confined =
		spelt("helper %d, %zu grants%s%s%s", confinement->helper, confinement->grant_count,
		      prctl(PR_GET_DUMPABLE) ? "" : ", not dumpable",
		      on_death == SIGKILL ? ", dies with its parent" : "",
		      on_pipe.sa_handler == SIG_IGN ? ", ignores SIGPIPE" : "");
	return FAIL(why, stepper.confinement_fails, "no confinement");
}

/* The thread stays, so that the leak check still finds what the program held to its end. */
void confine_exit(int code)
{
	(void)close_range(PROGRAM_CHANNEL_FD, ~0U, 0);
	stepper.code = code;
	(void)sem_post(&stepper.our_turn);
	for (;;)
		(void)pause();
}

static void *stepper_thread(UNUSED void *nothing)
{
	REQUIRE(unshare(CLONE_FILES) == 0 && dup2(stepper.channel_fd, PROGRAM_CHANNEL_FD) >= 0 &&
		close_range(PROGRAM_CHANNEL_FD + 1, ~0U, 0) == 0);
	stepper.thread = gettid();
	is_stepped = true;
	confine_exit(stepper.main());
}

/* On one processor loopback keeps order: once our own datagram is back, all before it has come. */
static void stepper_open_echo(void)
{
	struct sockaddr_in self = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t len = sizeof self;
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET((size_t)sched_getcpu(), &one);
	stepper.echo_fd = socket(AF_INET, SOCK_DGRAM, 0);
	REQUIRE(!sched_setaffinity(0, sizeof one, &one) && !bind(stepper.echo_fd, &self, len) &&
		!getsockname(stepper.echo_fd, &self, &len) &&
		!connect(stepper.echo_fd, &self, len));
}

/* Lets the program do all that it can, while that much time passes. */
static void stepper_run(uint64_t ms)
{
	for (;; stepper.until_ms += ms, ms = 0) {
		char byte = 0;

		REQUIRE(write(stepper.echo_fd, &byte, 1) == 1 &&
			read(stepper.echo_fd, &byte, 1) == 1);
		if (stepper.code != STEPPER_RUNNING)
			return;
		stepper.turns = 0;
		(void)sem_post(&stepper.its_turn);
		stepper_await(&stepper.our_turn);
		if (stepper.turns == 0 && ms == 0)
			return;
	}
}

/* Takes the program's end of its channel. Any earlier program must have exited. */
static void stepper_start(int (*main_function)(void), int channel_fd)
{
	pthread_t thread;

	if (!stepper.main)
		stepper_open_echo();
	REQUIRE(stepper.code != STEPPER_RUNNING && signal(SIGPIPE, SIG_DFL) != SIG_ERR &&
		!prctl(PR_SET_DUMPABLE, 1));
	stepper.main = main_function;
	stepper.channel_fd = channel_fd;
	stepper.code = STEPPER_RUNNING;
	stepper.confined = "";
	stepper.now_ms = stepper.until_ms = 1000000;
	REQUIRE(!sem_init(&stepper.its_turn, 0, 0) && !sem_init(&stepper.our_turn, 0, 0) &&
		!pthread_create(&thread, NULL, stepper_thread, NULL));
	stepper_await(&stepper.our_turn);
	(void)close(channel_fd);
}

/* How many of the program's descriptors are of this kind, such as "socket". */
static inline size_t stepper_count(const char *kind)
{
	const int was_dumpable = prctl(PR_GET_DUMPABLE);

	REQUIRE(!prctl(PR_SET_DUMPABLE, 1));

	DIR *folder = opendir(spelt("/proc/thread-self/../%d/fd", stepper.thread));
	size_t count = 0;
	char target[64];

	REQUIRE(folder);
	for (const struct dirent *entry; (entry = readdir(folder));)
		count += readlinkat(dirfd(folder), entry->d_name, target, sizeof target) > 0 &&
			 !strncmp(target, kind, strlen(kind));
	REQUIRE(!closedir(folder) && !prctl(PR_SET_DUMPABLE, was_dumpable));
	return count;
}
