/* For trials of commands, with the test in place of the boxes and of Postern's other runs. */
#pragma once

#include "base/say.h"
#include "cli/command.h"
#include "tests/support/trial/kit.h"

extern unsigned terminals; /* a bit for each descriptor that is one */
extern bool is_in_front;
/* A Postern that a command runs has its words noted, and prints this. */
extern const char *child_says;
extern int child_status;    /* below 0, it cannot be run */
extern const char *applies; /* as its third word, this leaves the run r with no work */
extern const char *failing; /* which stand-in fails, or "" */

/*
 * Lays these out in the folder of runs, and enters it. A run has what its files are named for:
 * "box", "work", "ignored" and "leftovers".
 */
void begin(const char *files);
/* On standard output, since it was last asked. */
const char *printed(void);

/* "FLAG" or "FLAG=VALUE" with a dash before it, and operands. */
struct arguments arguments_of(const char *words);
/* That call, unless it is NULL, fails with EIO. */
long run_failing(const char *call, const struct command *command, const char *words);
#define RUN(command, words) run_failing(NULL, &command_##command, words)
