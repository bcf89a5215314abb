#include "policy/url.h"
#include "tests/support/exact.h"

Test(url, it_is_split_within_its_bounds_whatever_follows)
{
	static const char *const rows[][2] = {
		{ "", "|||" },
		{ "a.test:1", "||a.test:1|" },
		{ "http:/", "||http:|/" },
		{ "http://a.test", "http||a.test|" },
		{ "http://@a.test?q", "http|@|a.test|?q" },
		{ "http://u:p@/w@a.test#f", "http|u:p@/w@|a.test|#f" },
		{ "u@", "|u@||" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		for (const char *next = "@:/x"; *next; next++) {
			AUTO_BUF struct buf text = { 0 }, parts = { 0 };
			struct url url;

			buf_addf(&text, "%s%c", rows[i][0], *next);
			url_split(cursor_of(text.store, text.len - 1), &url);
			buf_addf(&parts, "%.*s|%.*s%s|%.*s|%.*s", CURSOR_ARGS(url.scheme),
				 CURSOR_ARGS(url.credentials), url.has_credentials ? "@" : "",
				 CURSOR_ARGS(url.authority), CURSOR_ARGS(url.rest));
			expect_text(buf_text(&text), buf_text(&parts), rows[i][1]);
		}
}
