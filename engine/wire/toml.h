/* TOML 1.0.0, read in linear time into a tree. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/map.h"

enum { TOML_MAX_BYTES = 16 << 20, TOML_MAX_DEPTH = 64, TOML_MAX_VALUES = 1 << 20 };

enum toml_type {
	TOML_TABLE,
	TOML_ARRAY,
	TOML_STRING,
	TOML_INTEGER,
	TOML_BOOLEAN,
	TOML_FLOAT,
	TOML_OFFSET_DATE_TIME,
	TOML_LOCAL_DATE_TIME,
	TOML_LOCAL_DATE,
	TOML_LOCAL_TIME,
};

/* How a table or array came to be, which settles what may add to it later. */
enum toml_made { TOML_MADE_INLINE, TOML_MADE_BY_HEADER, TOML_MADE_ON_THE_WAY, TOML_MADE_BY_DOTS };

/* `key` and `text` have a NUL after them, and may also hold one. */
struct toml_value {
	enum toml_type type;
	enum toml_made made;
	unsigned line, depth;
	struct cursor key;  /* in its table; empty in an array */
	struct cursor text; /* a string, decoded; any other single value, as written */
	int64_t integer;    /* for a boolean, 0 or 1 */
	struct toml_value *first, *last, *next; /* the members, in the order written */
};

/* `{ 0 }` is ready for toml_read(). */
struct toml {
	struct toml_value *root;
	struct arena arena;
	struct map members;
};

/* Wipes every key and value. */
void toml_fini(struct toml *document);
#define AUTO_TOML __attribute__((cleanup(toml_fini)))

/*
 * Takes a UTF-8 byte order mark. `why` starts with "FILE:LINE: " and quotes none of the text,
 * which may hold a password.
 */
MUST_USE err_t toml_read(const char *file_name, struct cursor text, struct why *why,
			 struct toml *out);
/* NULL if the table has no such key. */
const struct toml_value *toml_get(const struct toml *document, const struct toml_value *table,
				  const char *key);
/* "a string", "a list" and so on. */
const char *toml_type_name(enum toml_type type);

/* Adds valid UTF-8 as a quoted string. */
void toml_add_string(struct buf *out, struct cursor text);
