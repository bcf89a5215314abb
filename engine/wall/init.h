/*
 * Init forks every command, reaps orphans, and ends when its channel closes, upon which the kernel
 * kills all else in the namespace. It is PID 1 behind the wall, and of the job's part of a guest.
 */
#pragma once

#include "wall/init_protocol.h"

/* Serves the channel at PROGRAM_CHANNEL_FD. */
_Noreturn void init_main(void);

/* Its master side, then its other side. Either is -1 on failure. */
void init_open_terminal(int fds[2]);
/* Answers an INIT_MAKE. `prepare`, if any, is given a new terminal first. */
MUST_USE err_t init_make(struct channel *supervisor, struct init_note asked,
			 void (*prepare)(int terminal));
