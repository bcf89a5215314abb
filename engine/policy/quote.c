#include "policy/quote.h"

#include "base/text.h"
#include "policy/url.h"

static void add_printable(struct quoted *quoted, struct cursor text)
{
	size_t used = strlen(quoted->text);
	uint8_t c;

	while (used < QUOTE_MAX_BYTES && cursor_u8(&text, &c) == ERR_NONE)
		quoted->text[used++] = (char)(c >= ' ' && c <= '~' ? c : '?');
	if (text.left > 0)
		memcpy(quoted->text + QUOTE_MAX_BYTES, "...", sizeof "...");
}

struct quoted quote(struct cursor text)
{
	struct quoted quoted = { 0 };
	struct url url;

	url_split(text, &url);
	if (url.has_credentials) {
		add_printable(&quoted, cursor_of_text("...@"));
		text = url.authority;
	} else if (url.scheme.left > 0) {
		/* With its '@' mistyped, a URL's password would pass for a port. */
		struct cursor rest = url.authority, host = rest;

		(void)!cursor_until(&rest, ':', &host);
		add_printable(&quoted, cursor_of(text.at, (size_t)(host.at - text.at) + host.left));
		text = cursor_of_text(host.at + host.left < text.at + text.left ? "..." : "");
	}
	add_printable(&quoted, text);
	return quoted;
}

void guess_consider(struct guess *guess, const char *word)
{
	struct quoted typed = quote(guess->typed);

	for (char *at = typed.text; *at; at++)
		*at = (char)ascii_lower((uint8_t)*at);

	const size_t distance = text_distance(typed.text, word);

	if (guess->best ? distance < guess->distance : distance <= 1 + strlen(word) / 4) {
		guess->best = word;
		guess->distance = distance;
	}
}
