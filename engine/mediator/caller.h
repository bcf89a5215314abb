/* A thread of the job that waits in a call. Each function gives -1 and errno when it fails. */
#pragma once

#include "base/err.h"

#include <sys/types.h>

struct caller {
	pid_t thread;
	int pidfd;
};

int caller_open(pid_t thread, struct caller *out);
/* A copy of one of its descriptors. */
int caller_take(const struct caller *caller, int fd);
int caller_read(const struct caller *caller, uint64_t address, size_t len, void *out);
/* With O_PATH, from the caller's root, folder or descriptors. */
int caller_open_path(const struct caller *caller, const char *path);

/* The errno with which a signal that waits for the thread must end its call, or 0. */
int caller_interruption(pid_t thread);
