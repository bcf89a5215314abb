/*
 * An interactive job gets a terminal of its own, and we copy bytes between that and the user's.
 * So the job holds no handle to the real one, and Ctrl-C reaches the job alone.
 */
#pragma once

#include "base/buf.h"

#include <event2/event_struct.h>
#include <termios.h>

struct terminal {
	int master; /* -1: there is no private terminal */
	int output; /* the standard stream that leads to the user's */
	bool raw, input_ended, alternate_screen;
	size_t switch_matched; /* how much of a switch of screens the last output ended in */
	struct termios saved;
	struct buf typed;
	struct event keys, screen, room;
};

/* Whether the standard streams call for one. In a pipeline, a pager needs the user's keys. */
bool terminal_is_wanted(void);

/* Takes `master`, and gives the private terminal the settings and size of the user's. */
MUST_USE err_t terminal_start(struct terminal *terminal, struct event_base *loop, int master);
/* The rest do nothing where there is no private terminal. */
void terminal_resize(const struct terminal *terminal);
/* Gives the user's terminal back as it was, and takes it again if we are in the foreground. */
void terminal_release(struct terminal *terminal);
void terminal_take(struct terminal *terminal);
/* Shows what the job has written so far. */
void terminal_drain(struct terminal *terminal);
/* The job is on the alternate screen or reads key by key, so it is probably drawing all of it. */
bool terminal_is_full_screen(const struct terminal *terminal);
void terminal_fini(struct terminal *terminal);
