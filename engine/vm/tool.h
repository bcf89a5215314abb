/* The distribution's programs that make a VM's disks. */
#pragma once

#include "base/strings.h"

#include <sys/types.h>

/* Starts one, found in the system's folders, with no input. Its output goes to `output_fd`. */
MUST_USE err_t vm_tool_start(char *const argv[], const char *package, int output_fd,
			     struct why *why, pid_t *pid);
/* The same, to its end. If it fails, `why` has the start of what it said. */
MUST_USE err_t vm_tool_run(char *const argv[], const char *package, struct why *why);
/* Adds the words, up to a NULL. */
MUST_USE err_t vm_tool_add(struct strings *argv, const char *const words[]);
