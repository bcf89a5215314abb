/* One HTTPS request at a time, by way of a policy's path. It follows no redirect. */
#pragma once

#include "image/challenge.h"
#include "policy/policy.h"
#include "record/own_addresses.h"

/* All of it is borrowed. */
struct https_route {
	const struct policy *policy; /* decides each destination */
	const char *user, *password; /* of its path */
	const char *roots_file;      /* PEM; NULL for the system's */
	/* Unless it is NULL, it gets the fields of an image.request, counted, for each one made. */
	struct buf *requests;
};

struct https {
	void *curl;
	struct https_route route;
	struct own_addresses own;
};

struct https_request {
	const struct location *location;
	const char *accept, *authorization; /* either may be NULL */
	const char *form;                   /* unless it is NULL, the request is a POST of this */
	int file;                           /* gets a body of status 200 or 206 */
	uint64_t max_bytes;
	bool resumes;      /* ask only for what the file lacks */
	const char *label; /* shows progress, unless it is NULL */
};

/* `{ 0 }` is an empty one. Free it even after a failure. */
struct https_reply {
	long status;
	bool may_pass; /* after a failure: another try could succeed */
	unsigned retry_after_seconds;
	struct buf redirect, challenge, body; /* the body of any other status, cut short */
};

MUST_USE err_t https_open(const struct https_route *route, struct why *why, struct https *out);
void https_close(struct https *https);

/* ERR_REFUSED if the policy denies the destination, ERR_CLOSED if it cannot be reached. */
MUST_USE err_t https_get(struct https *https, const struct https_request *request, struct why *why,
			 struct https_reply *out);
void https_reply_fini(struct https_reply *reply);
#define AUTO_REPLY __attribute__((cleanup(https_reply_fini)))
