/* A rough reading of a shell script: its simple commands, with quotes removed. Nothing is expanded.
 */
#pragma once

#include "base/strings.h"

struct shell_reader {
	/* A simple command, and whether a pipe joins it to the one before. */
	err_t (*command)(const struct strings *words, bool piped, void *context);
	/* The script inside $(...), <(...) or backquotes. It gives the text that stands for its
	 * output. */
	err_t (*substitution)(struct cursor script, void *context, const char **output);
	void *context;
};

/* Stops at the first error of either call. A malformed script is read as far as it makes sense. */
MUST_USE err_t shell_read(struct cursor script, const struct shell_reader *reader);
