/* What the path hands the doors: one packet for each dial. Nothing goes the other way. */
#pragma once

#include "base/cursor.h"

enum { HANDOVER_MAX_BYTES = 8192 };

struct handover {
	uint64_t conn;
	bool connected;
	/* If it is, what the server has sent already. If not, the reason, which has no NUL. */
	struct cursor bytes;
	int fd; /* the connected socket; -1 if the receiver had no descriptor to spare */
};

/* The path's end, then the doors'. */
MUST_USE err_t handover_open(int ends[2]);
/* Borrows the socket. ERR_SHORT if the doors are behind. */
MUST_USE err_t handover_send(int end, const struct handover *handover);
/* The caller owns out->fd. ERR_SHORT if nothing was there, ERR_CLOSED if the path has gone. */
MUST_USE err_t handover_receive(int end, uint8_t room[HANDOVER_MAX_BYTES], struct handover *out);
/* All of that but the socket. */
MUST_USE err_t handover_get(struct cursor packet, struct handover *out);
