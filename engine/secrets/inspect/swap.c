#include "secrets/inspect/swap.h"

#include "base/text.h"

static bool replace(const struct secret *secret, struct cursor text, struct buf *swapped,
		    struct buf *rest)
{
	const size_t len = strlen(secret->placeholder);
	const uint8_t *found = memmem(text.at, text.left, secret->placeholder, len);

	if (!found)
		return false;

	const struct cursor before = cursor_of(text.at, (size_t)(found - text.at));
	const struct cursor after = cursor_of(found + len, text.left - before.left - len);

	buf_add_cursor(swapped, before);
	buf_add_cursor(swapped, buf_view(&secret->value));
	buf_add_cursor(swapped, after);
	buf_add_cursor(rest, before);
	buf_add_u8(rest, '\0');
	buf_add_cursor(rest, after);
	return true;
}

bool swap_placeholder(const struct secret *secret, struct cursor value, struct buf *swapped,
		      struct buf *rest)
{
	AUTO_BUF struct buf login = { 0 }, real_login = { .secret = true };
	struct cursor scheme;

	if (replace(secret, value, swapped, rest))
		return true;
	if (cursor_until(&value, ' ', &scheme) != ERR_NONE || !cursor_is_folded(scheme, "basic"))
		return false;

	const err_t err = text_read_loose_base64(value, &login);

	swapped->failed |= login.failed;
	if (err != ERR_NONE || !replace(secret, buf_view(&login), &real_login, rest))
		return false;
	buf_add_cursor(swapped, scheme);
	buf_add_u8(swapped, ' ');
	text_add_base64(swapped, buf_view(&real_login));
	swapped->failed |= real_login.failed;
	return true;
}
