#include "tests/support/bytes.h"
#include "wire/http.h"

Test(http_url, a_target_is_cut_in_three)
{
	static const char *const rows[][4] = {
		{ "http://a.test/x?y", "http", "a.test", "/x?y" },
		{ "HTTPS://[::1]:8?/", "HTTPS", "[::1]:8", "?/" },
		{ "a1+-.://b", "a1+-.", "b", "" },
		{ "h://a/@b#\\", "h", "a", "/@b#\\" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct http_url url = { 0 };

		cr_assert_eq(http_url_parse(cursor_of_text(rows[i][0]), &url), ERR_NONE);
		cr_assert(cursor_is(url.scheme, rows[i][1]) &&
				  cursor_is(url.authority, rows[i][2]) &&
				  cursor_is(url.rest, rows[i][3]),
			  "%s", rows[i][0]);
	}
}

Test(http_url, a_target_whose_host_is_in_doubt_is_refused)
{
	static const char *const rows[] = {
		"/x",          "*",       "a.test:80",  "://a",        "1a://a",     "a_://a",
		"/x?http://a", "http:/a", "http:///a",  "http://?a",   "http://u@a", "//a",
		"a//b",        "a:b",     "http://a#b", "http://a\\b",
	};
	struct http_url url = { 0 };

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		cr_assert_eq(http_url_parse(cursor_of_text(rows[i]), &url), ERR_SYNTAX, "%s",
			     rows[i]);
	cr_assert_null(url.scheme.at);
}

Test(http_url, every_prefix_without_a_host_is_refused)
{
	static const char text[] = "http://ab/c";
	struct http_url url;

	for (size_t len = 0; len < sizeof text; len++)
		cr_assert_eq(http_url_parse(cursor_of(text, len), &url),
			     len > strlen("http://") ? ERR_NONE : ERR_SYNTAX);
}
