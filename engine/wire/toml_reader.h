/* What the parts of the TOML reader share. */
#pragma once

#include "wire/toml.h"

struct toml_reader {
	struct cursor in; /* known to be UTF-8 with no controls but tabs and line ends */
	unsigned line;
	size_t value_count;
	struct buf word; /* the key or string last read */
	struct toml *document;
	struct why *why;
};

/* 0 at the end. */
static inline uint8_t toml_peek(const struct toml_reader *r)
{
	return r->in.left > 0 ? r->in.at[0] : 0;
}

void toml_skip_blanks(struct toml_reader *r);
bool toml_eat_line_end(struct toml_reader *r);

/* Both leave their result in r->word. A key here is one part of a dotted key. */
MUST_USE err_t toml_read_key(struct toml_reader *r);
MUST_USE err_t toml_read_string(struct toml_reader *r);
/* A boolean, number, date or time: sets the type, the integer and the text, which it borrows. */
MUST_USE err_t toml_read_scalar(struct cursor *in, struct why *why, struct toml_value *out);
