/* Starts children and waits for them, even if our own caller left SIGCHLD ignored. */
#pragma once

#include "base/buf.h"
#include "base/clock.h"

#include <signal.h>
#include <sys/wait.h>

enum { CHILD_CHANNEL_FD = 3 };
/* For a child that makes a few calls and exits, and for one that fetches or builds an image. */
enum { CHILD_TRIAL_MS = 60 * 1000, CHILD_IMAGE_MS = 6 * 60 * 60 * 1000 };

/* A child gets no descriptor but those that its plan names. */
struct child_plan {
	const char *path;                        /* with no slash, it is looked for in $PATH */
	char *const *argv, *const *envp;         /* a NULL `envp` passes on ours */
	int streams[3];                          /* -1 for /dev/null */
	int folder_fd;                           /* where it starts; 0 for where we are */
	uint64_t max_file_bytes, max_data_bytes; /* 0 for no limit */
	int channel_fd;                          /* it finds this at CHILD_CHANNEL_FD; 0 for none */
	bool dies_with_us;
	bool is_helper; /* it gets a session of its own, and keeps the signals blocked that we block
			 */
};

/* Makes sure that the kernel keeps the status of a child that is started in another way. */
void child_expect(void);
pid_t child_fork(void);
/* In a forked child: all of the plan but starting the program. False, with errno, on failure. */
bool child_arrange(const struct child_plan *plan);
/* ERR_SYS, with the child's errno, if it could not be run. */
MUST_USE err_t child_start(const struct child_plan *plan, pid_t *pid);

/*
 * Each of these leaves the child gone, and *status as waitpid() gives it, or -1. A child is killed
 * when clock_ms() reaches `deadline_ms`, which is ERR_LIMIT.
 */
MUST_USE err_t child_wait(pid_t pid, uint64_t deadline_ms, int *status);
MUST_USE err_t child_run(const struct child_plan *plan, uint64_t deadline_ms, int *status);
/* First reads `fd` to its end. A child that says more than `max_bytes` is killed too. */
MUST_USE err_t child_collect(pid_t pid, int fd, size_t max_bytes, uint64_t deadline_ms,
			     struct buf *out, int *status);

/* Whether `pid` is a child that exits with 0 in time. */
bool child_succeeds(pid_t pid, uint64_t deadline_ms);
/* Sends the signal, unless it is 0, and gives the status or -1. A `pid` below 1 is passed over. */
int child_end(pid_t pid, int signal_number);
