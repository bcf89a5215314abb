/* The caller's side of a running job's control API (docs/reference/api.md). */
#pragma once

#include "base/channel.h"

struct control_request {
	const char *run; /* its name */
	const char *method, *target;
	struct cursor body;
};

/*
 * Makes one request and adds the answer's whole body to `reply`. For a status other than 200 it
 * gives ERR_REFUSED with the server's text in `why`; ERR_CLOSED means that no such job is running.
 */
MUST_USE err_t control_call(const struct control_request *request, struct why *why,
			    unsigned *status, struct buf *reply);
/* The same for POST /v1/exec, upgraded: on success `out` carries the frames below. */
MUST_USE err_t control_stream(const struct control_request *request, struct why *why,
			      unsigned *status, struct channel *out);

enum { CONTROL_MAX_BODY_BYTES = 16 << 20, CONTROL_MAX_FRAME_BYTES = 1 << 20 };
enum control_frame {
	FRAME_INPUT,
	FRAME_STDOUT,
	FRAME_STDERR,
	FRAME_EXIT,
	FRAME_RESIZE,
	FRAME_SIGNAL,
	FRAME_TAKEN,
};

#define CONTROL_SOCKET "api.sock"
#define CONTROL_UPGRADE "postern-stream"
