/* Header and trailer fields packed in a buffer, the same for both HTTP versions. */
#pragma once

#include "wire/http.h"

struct header {
	struct cursor name, value;
	bool has_secret; /* keep it out of compression tables */
};

void headers_add(struct buf *list, struct header header);
void headers_add_text(struct buf *list, const char *name, const char *value);
void headers_add_fields(struct buf *list, const struct http_field *fields, size_t count);
/* Takes the next one off a list. False at its end. */
bool headers_next(struct cursor *list, struct header *out);
/* The first value under this name, in any case. Empty if there is none. */
struct cursor headers_value(struct cursor list, const char *name);
/* `names` ends in NULL. */
bool header_is_one_of(const struct header *header, const char *const *names);
/* As HTTP/1.1 lines, with the empty one after them. */
void headers_write(struct cursor list, struct buf *out);
