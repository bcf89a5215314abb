#include "secrets/inspect/headers.h"

void headers_add(struct buf *list, struct header header)
{
	buf_add_u8(list, header.has_secret);
	buf_add_u32(list, (uint32_t)header.name.left);
	buf_add_cursor(list, header.name);
	buf_add_u32(list, (uint32_t)header.value.left);
	buf_add_cursor(list, header.value);
}

void headers_add_text(struct buf *list, const char *name, const char *value)
{
	headers_add(list, (struct header){ cursor_of_text(name), cursor_of_text(value), false });
}

void headers_add_fields(struct buf *list, const struct http_field *fields, size_t count)
{
	for (size_t i = 0; i < count; i++)
		headers_add(list, (struct header){ fields[i].name, fields[i].value, false });
}

bool headers_next(struct cursor *list, struct header *out)
{
	uint8_t has_secret;

	if (cursor_u8(list, &has_secret) != ERR_NONE)
		return false;
	out->has_secret = has_secret;
	return cursor_counted(list, 4, &out->name) == ERR_NONE &&
	       cursor_counted(list, 4, &out->value) == ERR_NONE;
}

struct cursor headers_value(struct cursor list, const char *name)
{
	struct header header;

	while (headers_next(&list, &header))
		if (cursor_is_folded(header.name, name))
			return header.value;
	return cursor_of_text("");
}

bool header_is_one_of(const struct header *header, const char *const *names)
{
	for (; *names; names++)
		if (cursor_is_folded(header->name, *names))
			return true;
	return false;
}

void headers_write(struct cursor list, struct buf *out)
{
	struct header header;

	while (headers_next(&list, &header)) {
		buf_add_cursor(out, header.name);
		buf_add_text(out, ": ");
		buf_add_cursor(out, header.value);
		buf_add_text(out, "\r\n");
	}
	buf_add_text(out, "\r\n");
}
