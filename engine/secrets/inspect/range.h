/*
 * A part of a response from a host that knows a value (RFC 9110 section 14). The server is asked
 * for a margin on both sides of what the job wants, so that a value which crosses an edge is seen
 * whole and masked. The margins are then cut off.
 */
#pragma once

#include "base/buf.h"

/* `{ 0 }` is none. */
struct range {
	bool asked;
	bool is_suffix;       /* the last `last` bytes */
	uint64_t first, last; /* as the job asked; an open end is RANGE_MAX_POSITION */
	uint64_t margin;

	bool granted;
	uint64_t skip, keep; /* of the body that is still to come */
};

#define RANGE_MAX_POSITION (UINT64_C(1) << 62)

/* Takes the value of Range, and adds the one to send. False unless it is one range of bytes. */
bool range_widen(struct range *range, struct cursor wanted, uint64_t margin, struct buf *out);
/*
 * Takes the Content-Range of a 206, and adds the job's. If `keep` is then 0, the job's range lies
 * past the end. ERR_SYNTAX or ERR_LIMIT if it is malformed; ERR_REFUSED if it lacks a margin.
 */
MUST_USE err_t range_grant(struct range *range, struct cursor sent, struct buf *out);
/* What the job gets of the body's next bytes. */
struct cursor range_trim(struct range *range, struct cursor bytes);
