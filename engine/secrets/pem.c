#include "secrets/pem.h"

#include "base/text.h"

#define BEGIN "-----BEGIN CERTIFICATE-----"
#define END "-----END CERTIFICATE-----"

enum { LINE_DER_BYTES = 48, DER_SEQUENCE = 0x30 };

static MUST_USE err_t take_until(struct cursor *text, const char *marker, struct cursor *out)
{
	const uint8_t *found = memmem(text->at, text->left, marker, strlen(marker));

	if (!found)
		return ERR_SYNTAX;
	TRY(cursor_take(text, (size_t)(found - text->at), out));
	return cursor_skip(text, strlen(marker));
}

/* One SEQUENCE that fills the bytes. One broken entry would make clients drop the whole bundle. */
static MUST_USE err_t check_outline(struct cursor der)
{
	uint8_t tag, form, byte;
	size_t len = 0;

	TRY(cursor_u8(&der, &tag));
	TRY(cursor_u8(&der, &form));
	if (tag != DER_SEQUENCE || form < 0x81 || form > 0x83)
		return ERR_SYNTAX;
	for (; form > 0x80; form--) {
		TRY(cursor_u8(&der, &byte));
		len = len << 8 | byte;
	}
	return len == der.left ? ERR_NONE : ERR_SYNTAX;
}

err_t pem_read_certificates(struct cursor text, struct buf *list)
{
	AUTO_BUF struct buf der = { 0 };
	struct cursor body;

	while (take_until(&text, BEGIN, &body) == ERR_NONE) {
		buf_truncate(&der, 0);
		TRY(take_until(&text, END, &body));
		TRY(text_read_loose_base64(body, &der));
		if (check_outline(buf_view(&der)) != ERR_NONE)
			return ERR_SYNTAX;
		buf_add_u32(list, (uint32_t)der.len);
		buf_add_cursor(list, buf_view(&der));
	}
	return buf_status(list);
}

bool pem_next_certificate(struct cursor *list, struct cursor *der)
{
	return cursor_counted(list, 4, der) == ERR_NONE;
}

void pem_write_certificates(struct cursor list, struct buf *out)
{
	struct cursor der, line;

	while (pem_next_certificate(&list, &der)) {
		buf_add_text(out, BEGIN "\n");
		while (der.left > 0 &&
		       cursor_take(&der, der.left < LINE_DER_BYTES ? der.left : LINE_DER_BYTES,
				   &line) == ERR_NONE) {
			text_add_base64(out, line);
			buf_add_u8(out, '\n');
		}
		buf_add_text(out, END "\n");
	}
}
