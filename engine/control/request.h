/* The bodies and targets of control requests. No I/O. */
#pragma once

#include "base/buf.h"
#include "base/strings.h"
#include "policy/ports.h"

enum { EXEC_MAX_TIMEOUT_SECONDS = 30 * 24 * 3600 };

struct exec_request {
	struct strings argv;
	struct strings variables; /* NAME=VALUE */
	struct buf folder, input;
	bool has_input, terminal, merge_stderr, count_input;
	uint16_t rows, columns;
	uint64_t timeout_ms; /* 0: none */
};

/* `out` starts as `{ 0 }`, and needs exec_request_fini() whatever the result. */
MUST_USE err_t exec_request_read(struct cursor body, struct why *why, struct exec_request *out);
void exec_request_fini(struct exec_request *request);

/* An object whose only member, if it has one, is the string `key`. An empty body counts as {}. */
MUST_USE err_t control_read_member(struct cursor body, const char *key, struct why *why,
				   struct buf *out);
/* Adds the words for apply, undo or sync that the body stands for. */
MUST_USE err_t control_read_flags(struct cursor body, struct why *why, struct strings *out);
/* An object of `port`, the job's, and `host_port`. Either may stand for both. */
MUST_USE err_t control_read_ports(struct cursor body, enum port_way way, struct why *why,
				  struct port_pair *out);
/* The path of a query that is exactly path=PATH. */
MUST_USE err_t control_read_path(struct cursor query, struct why *why, struct buf *out);
/* Percent-decodes. ERR_SYNTAX for a broken escape or a NUL. */
MUST_USE err_t control_read_escaped(struct cursor text, struct buf *out);
