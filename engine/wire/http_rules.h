/*
 * What the HTTP reader demands on top of llhttp, whose strictness differs from version to version.
 * Lines come without their CRLF. Each call gives NULL, or a constant phrase for what is wrong.
 */
#pragma once

#include "wire/http.h"

MUST_USE const char *http_split_request_line(struct cursor line, struct http_head *head);
MUST_USE const char *http_split_status_line(struct cursor line, struct http_head *head);
MUST_USE const char *http_split_field(struct cursor line, struct http_field *out);
MUST_USE const char *http_check_chunk_line(struct cursor line);

/* Both fill in the framing, keep_alive and upgrade of a head that has its first line and fields. */
MUST_USE const char *http_frame_request(struct http_head *head);
MUST_USE const char *http_frame_response(struct http_head *head, bool no_body);
