#include "secrets/token.h"

#include "base/text.h"
#include "wire/json.h"

static const cJSON *step_into(const cJSON *parent, struct cursor step, bool is_pointer)
{
	AUTO_BUF struct buf key = { 0 };
	uint64_t index;

	if (cJSON_IsArray(parent))
		return cursor_decimal(step, INT32_MAX, &index) == ERR_NONE
			       ? cJSON_GetArrayItem(parent, (int)index)
			       : NULL;
	for (uint8_t c; step.left > 0;) {
		if (is_pointer && cursor_eat(&step, "~0"))
			buf_add_u8(&key, '~');
		else if (is_pointer && cursor_eat(&step, "~1"))
			buf_add_u8(&key, '/');
		else if (cursor_u8(&step, &c) == ERR_NONE)
			buf_add_u8(&key, c);
	}
	return key.failed ? NULL : json_member(parent, buf_text(&key));
}

err_t token_from_json(struct cursor text, const char *field, struct why *why, struct buf *out)
{
	AUTO_JSON cJSON *root = NULL;
	const err_t err = json_read(text, why, &root);
	struct cursor rest = cursor_of_text(field);
	const bool is_pointer = cursor_eat(&rest, "/");
	const cJSON *found = root;

	/* That refusal would quote a key, and any text of this file may be a secret. */
	if (err == ERR_REFUSED)
		return FAIL(why, ERR_SYNTAX, "the file repeats a key, or holds \\u0000; mend it");
	if (err != ERR_NONE)
		return FAIL(why, err, "the file is %s (file: takes a plain value)", why->text);
	while (found && rest.left > 0)
		found = step_into(found, cursor_field(&rest, is_pointer ? '/' : '.'), is_pointer);
	if (!found || !cJSON_IsString(found))
		return FAIL(why, ERR_SYNTAX, "%s",
			    found ? "that field is not a string"
				  : "the file has no such field; log in again, or mend the name");
	buf_add_text(out, found->valuestring);
	return out->failed ? FAIL_MEMORY(why) : ERR_NONE;
}

uint64_t token_expiry(struct cursor value)
{
	AUTO_BUF struct buf claims = { .secret = true }, standard = { .secret = true };
	struct cursor header, payload;
	uint64_t expiry;

	if (cursor_until(&value, '.', &header) != ERR_NONE ||
	    cursor_until(&value, '.', &payload) != ERR_NONE)
		return 0;
	for (uint8_t c; cursor_u8(&payload, &c) == ERR_NONE;)
		buf_add_u8(&standard, c == '-' ? '+' : c == '_' ? '/' : c);
	if (text_read_loose_base64(buf_view(&standard), &claims) != ERR_NONE)
		return 0;

	AUTO_JSON cJSON *root = json_or_null(buf_view(&claims));

	return json_whole(json_member(root, "exp"), UINT32_MAX, &expiry) ? expiry : 0;
}
