/* What the readers of npm's and apt's configuration share. */
#pragma once

#include "base/buf.h"
#include "base/strings.h"

enum { PRESET_MAX_FILE_BYTES = 1 << 20, PRESET_MAX_RULES = 1024 };

struct preset_search {
	struct strings *rules; /* found so far */
	struct strings *paths; /* looked at so far */
	struct why *why;
	bool paths_only; /* a file that leads to no other need not be read */
};

MUST_USE err_t preset_search_npm(struct preset_search *search);
MUST_USE err_t preset_search_apt(struct preset_search *search);

/* Notes the path and reads it. A missing file is empty. */
MUST_USE err_t preset_search_read(struct preset_search *search, const char *path, struct buf *out);
/* Adds the rule for an http or https URL, or two if `both_ports` and it names no port. */
MUST_USE err_t preset_search_add_url(struct preset_search *search, struct cursor url,
				     bool both_ports, const char *source);
/* The next line, trimmed. False at the end. */
bool preset_search_line(struct cursor *text, struct cursor *line);
