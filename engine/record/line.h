/* One line of the record: a flat JSON object without spaces, whose first five fields are fixed. */
#pragma once

#include "base/buf.h"
#include "record/fields.h"

enum { LINE_MAX_BYTES = 16 << 20, LINE_RUN_SIZE = 65 };

/* Each adds `,"key":value`. Bytes that are not UTF-8 become U+FFFD. */
void line_text(struct buf *line, const char *key, const char *text);
/* The same, cut so that the value as written takes about `most_bytes` at most. */
void line_cut_text(struct buf *line, const char *key, const char *text, size_t most_bytes);
void line_number(struct buf *line, const char *key, uint64_t number);
void line_flag(struct buf *line, const char *key, bool flag);
void line_list(struct buf *line, const char *key, const struct strings *items);
void line_field(struct buf *line, const struct field *field);

/* What every line starts with. The texts are borrowed, and need no escapes. */
struct line_head {
	uint64_t seq;
	struct cursor ts, run, type;
};

void line_add_head(struct buf *line, const struct line_head *head);
/* `line` is without its line end. */
MUST_USE err_t line_read_head(struct cursor line, struct line_head *out);
bool line_has_type(struct cursor line, const char *type);

/* A value as it is written: a text without its quotes, a list without its brackets. */
bool line_find(struct cursor line, const char *key, struct cursor *out);

/* Cuts a stream into lines, holding at most one. Set `take` and `context`, and zero the rest. */
struct line_feed {
	err_t (*take)(struct cursor line, void *context);
	void *context;
	struct buf partial; /* the caller frees it */
};

/* A files_piece_fn. ERR_LIMIT for a line longer than LINE_MAX_BYTES. */
MUST_USE err_t line_feed_add(struct cursor piece, void *feed);
