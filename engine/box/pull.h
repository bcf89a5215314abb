/*
 * Has postern-tools pull a box's image, so that libcurl stays out of the supervisor. Its standard
 * input brings four strings (the state folder, the reference, the path's user and its password),
 * then the effective policy. Its standard output brings back a string, which is the reason for a
 * failure or empty, then the requests that it made, as in struct https_route.
 */
#pragma once

#include "job/part.h"

#define BOX_PULL_COMMAND "pull-for-box"

/* A failure sets *exit_code, and adds to `requests` too. */
MUST_USE err_t box_pull(const struct policy *policy, const char *state_folder, struct why *why,
			int *exit_code, struct buf *requests);
/* Adds an image.request to the record for each. */
MUST_USE err_t box_pull_record(struct job *job, struct cursor requests);
