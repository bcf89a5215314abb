/*
 * A pretended machine, for code that waits, syncs or can fail: its clock moves only when a test
 * says so, any call can be made to fail, and leaks are noticed. A program that uses it includes
 * pretend_calls.h in one file. Until pretend_begin(), every call is the real one.
 */
#pragma once

#include "tests/support/bytes.h"

#include <sys/socket.h>
#include <time.h>

struct ifaddrs;

struct pretend {
	bool is_on;
	uint64_t now_ms;
	struct timespec date;
	struct ifaddrs *interfaces;
	bool threads_are_slow; /* they end only when they are waited for */
	int (*connect)(int fd, const struct sockaddr *to,
		       socklen_t len); /* in the real one's place */

	/* A call is named as in "malloc" or "fsync runs.log". */
	const char *failing;
	size_t passes;
	int error;          /* of the failure, if not EIO */
	char failed[96];    /* the call that was made to fail, or empty */
	const char *logged; /* the functions whose calls go to `log`, each between spaces */
	char log[2048];
};

extern struct pretend pretend;

void pretend_begin(void);
/* Fails the test if memory or a descriptor was left, or one could have been inherited. */
void pretend_end(void);
/* Of the calls whose name starts so, lets `passes` pass and fails the next. NULL for none. */
void pretend_fail(const char *call, size_t passes);
/*
 * For pretend_fail(), in place of a failure: a new descriptor gets the number 0, as it can in a
 * program that was started with its input closed.
 */
#define PRETEND_ZERO "zero"
/* Whether a message names what the failed call gave. Any will do for a want of memory. */
bool pretend_cause_is_in(const char *text);
/* For a stand-in of the program's own. `fd` may be -1, and `name` NULL. */
bool pretend_fails(const char *function, int fd, const char *name);

/* Runs `work` in turns with the test, which then meets no failure itself. */
void pretend_start(void (*work)(void));
/* Lets `ms` pass, and the work go on until it waits in poll(). False once it has returned. */
bool pretend_run(uint64_t ms);
/* How long the work means to wait; -1 for ever. */
int64_t pretend_wait_ms(void);

/* Compares a whole text, in which `x*40` stands for a long run of one character. */
void expect_whole(const char *text, const char *wanted, const char *file, int line);
#define EXPECT_WHOLE(text, wanted) expect_whole(text, wanted, __FILE__, __LINE__)
