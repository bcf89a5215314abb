/*
 * The one way to read JSON (RFC 8259). A program that calls it loads cJSON, so the writer,
 * text_add_json(), is in base/.
 */
#pragma once

#include "base/cursor.h"

#include <cjson/cJSON.h>

enum { JSON_MAX_DEPTH = 64 };

static inline void json_drop(cJSON **json)
{
	cJSON_Delete(*json);
}
#define AUTO_JSON __attribute__((cleanup(json_drop)))

/*
 * One value, with nothing around it but a byte order mark and white space. ERR_REFUSED for what
 * two readers could take differently: a NUL in a string, or a repeated key. Bytes above 127 pass
 * as they are, since a command's words need not be UTF-8. `why` reads on from "the file is ".
 */
MUST_USE err_t json_read(struct cursor text, struct why *why, cJSON **out);
/* The same where the cause is of no use: NULL on any failure. */
cJSON *json_or_null(struct cursor text);
/* What cJSON makes of a text that was ERR_REFUSED. Good only for addressing the refusal. */
cJSON *json_of_refused(struct cursor text);

/* Where `value`, or its key, begins in the `text` from which json_read() made `root`. */
size_t json_line(struct cursor text, const cJSON *root, const cJSON *value);

/* NULL if `object` is no object, or has no such member. */
const cJSON *json_member(const cJSON *object, const char *key);
/* `otherwise` if there is no such string. */
const char *json_text(const cJSON *object, const char *key, const char *otherwise);
/* Whether `value` is a whole number from 0 to `most`, which is at most 2^63. */
bool json_whole(const cJSON *value, uint64_t most, uint64_t *out);
