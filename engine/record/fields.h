/* The named values of one event, packed to travel to the signer, which checks and writes them. */
#pragma once

#include "base/buf.h"
#include "base/strings.h"

/* Text may be any bytes; the record holds it as valid UTF-8. */
void fields_text(struct buf *fields, const char *key, const char *value);
void fields_number(struct buf *fields, const char *key, uint64_t value);
void fields_flag(struct buf *fields, const char *key, bool value);
void fields_list(struct buf *fields, const char *key, const struct strings *values);

enum { FIELDS_MAX = 40, FIELD_KEY_MAX_BYTES = 32 };
enum field_kind { FIELD_TEXT = 1, FIELD_NUMBER, FIELD_FLAG, FIELD_LIST };

/* Borrowed from the packed bytes. */
struct field {
	const char *key;
	enum field_kind kind;
	uint64_t number;    /* a number, a flag's 0 or 1, or a list's length */
	struct cursor text; /* a text, or a list's items, each ending in NUL */
};

struct field_set {
	size_t count;
	struct field items[FIELDS_MAX];
};

/* A key is a lower-case letter, then letters, digits and '_'. A repeated one is ERR_REFUSED. */
MUST_USE err_t fields_read(struct cursor packed, struct field_set *out);
/* NULL if it is not there. */
const struct field *fields_find(const struct field_set *set, struct cursor key);
