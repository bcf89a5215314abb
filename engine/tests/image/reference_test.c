#include "image/challenge.h"
#include "image/reference.h"

#include <criterion/criterion.h>

#define HEX "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

Test(reference, each_has_one_full_spelling_and_a_server)
{
	static const char *const rows[][3] = {
		{ "debian", "docker.io/library/debian:latest", "registry-1.docker.io:443" },
		{ "team/a__b--c.d:V_1.0-x", "docker.io/team/a__b--c.d:V_1.0-x",
		  "registry-1.docker.io:443" },
		{ "index.docker.io/a:1", "docker.io/library/a:1", "registry-1.docker.io:443" },
		{ "a.b:5000", "docker.io/library/a.b:5000", "registry-1.docker.io:443" },
		{ "Registry.Test:443/a", "registry.test/a:latest", "registry.test:443" },
		{ "localhost/a", "localhost:443/a:latest", "localhost:443" },
		{ "[::1]:5000/a/b:1", "[::1]:5000/a/b:1", "[::1]:5000" },
		{ "a.test/b:1@sha256:" HEX, "a.test/b@sha256:" HEX, "a.test:443" },
	};
	struct reference reference;
	struct why why;
	char server[DESTINATION_TEXT_SIZE];

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		cr_assert_eq(reference_parse(rows[i][0], &why, &reference), ERR_NONE, "%s",
			     why.text);
		destination_format(&reference.registry, server);
		cr_expect_str_eq(reference.text, rows[i][1]);
		cr_expect_str_eq(server, rows[i][2]);
	}
}

Test(reference, nothing_that_could_bend_a_path_or_a_url_is_taken)
{
	static const char *const rows[] = {
		"",
		"A",
		"a/",
		"/a",
		"a//b",
		"a/../b",
		"a/.b",
		"a___b",
		"a-",
		"a:",
		"a:.b",
		"a:-b",
		"a:b/c?d",
		"a:b:c",
		"a?b",
		"a%2fb",
		"a b",
		"a@",
		"a@sha256:0",
		("a@sha512:" HEX),
		("a@sha256:" HEX "0"),
		"https://a.test/b",
		"user@a.test/b",
		"a.test:0/b",
		"127.1/a",
	};
	struct reference reference;
	struct why why;

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		cr_expect_neq(reference_parse(rows[i], &why, &reference), ERR_NONE, "%s", rows[i]);
}

Test(reference, the_full_spelling_fits_a_file_name)
{
	char text[REFERENCE_SIZE] = "a.test/";
	struct reference reference;
	struct why why;

	memset(text + strlen(text), 'a', REFERENCE_SIZE - sizeof "a.test/:latest");
	cr_expect_eq(reference_parse(text, &why, &reference), ERR_NONE);
	text[strlen(text)] = 'a';
	cr_expect_eq(reference_parse(text, &why, &reference), ERR_LIMIT);
	cr_expect(strstr(why.text, "longer than 255 bytes"), "%s", why.text);
}

Test(reference, the_hubs_names_are_shortened_where_they_read_back_the_same)
{
	static const char *const rows[][2] = {
		{ "docker.io/library/debian:12", "debian:12" },
		{ "docker.io/team/a:1", "team/a:1" },
		{ "docker.io/library/a/b:1", "library/a/b:1" },
		{ "docker.io/library/sha256:" HEX, "library/sha256:" HEX },
		{ "docker.io/a.b/c:1", "docker.io/a.b/c:1" },
		{ "a.test/library/b:1", "a.test/library/b:1" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		cr_expect_str_eq(reference_shorten(rows[i][0]), rows[i][1]);
}

Test(challenge, gives_the_url_of_a_token_for_our_own_scope)
{
	static const char *const rows[][2] = {
		{ "Bearer "
		  "realm=\"https://a.test/t\",service=\"s\",scope=\"repository:x:pull,push\"",
		  "https://a.test:443/t?scope=repository:r:pull&service=s" },
		{ "Basic realm=\"x\", bearer SERVICE = \"a\\\"&, b\" , realm=https://a.test:1?q,",
		  "https://a.test:1/?q&scope=repository:r:pull&service=a%22%26%2C%20b" },
		{ "Bearer realm=\"https://a.test\", Basic realm=\"https://b.test\"",
		  "https://a.test:443/?scope=repository:r:pull" },
		{ "Bearer realm=\"https://a.test\",realm=\"https://b.test\"", "" },
		{ "Bearer realm=\"https://a.test", "" },
		{ "Bearer realm=\"http://a.test\"", "" },
		{ "Bearer realm=\"https://a.test@b.test/\"", "" },
		{ "Bearer realm=\"https://a.test\\\\.b.test/\"", "" },
		{ "Bearer realm=\"https://a.test/\r\nA: b\"", "" },
		{ "Bearer realm=\"https://2130706433/\"", "" },
		{ "Basic realm=\"https://a.test\"", "" },
		{ "Bearer", "" },
		{ "", "" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_BUF struct buf url = { 0 };
		struct location location;
		struct why why;

		if (challenge_read(cursor_of_text(rows[i][0]), "r", &why, &location) == ERR_NONE)
			location_format(&location, &url);
		cr_expect_str_eq(buf_text(&url), rows[i][1], "%s: %s", rows[i][0], buf_text(&url));
	}
}

Test(challenge, a_refusal_names_the_cause)
{
	static const char *const rows[][2] = {
		{ "Basic realm=\"x\"", "wants a password" },
		{ "Bearer service=\"s\"", "header is malformed" },
		{ "Bearer realm=\"https://a.test/#\"", "header is malformed" },
		{ "Bearer realm=\"h\"", "is not HTTPS" },
		{ "Bearer realm=\"https://a.test/\xc3\xa9\"", "a byte that no URL may" },
		{ "Bearer realm=\"https://a.test/ \"", "a byte that no URL may" },
		{ "Bearer realm=\"https://a..test\"", "has a bad host" },
	};
	struct location location;
	struct why why;

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		cr_assert_neq(challenge_read(cursor_of_text(rows[i][0]), "r", &why, &location), 0);
		cr_expect(strstr(why.text, rows[i][1]), "%s: %s", rows[i][0], why.text);
	}
}

Test(challenge, a_url_is_limited_and_never_cut)
{
	AUTO_BUF struct buf url = { 0 };
	struct location location;
	struct why why;

	buf_addf(&url, "https://a.test/!%08173d~", 0);
	cr_assert_eq(location_parse(buf_view(&url), &why, &location), ERR_NONE);
	cr_expect_str_eq(location.target, buf_text(&url) + strlen("https://a.test"));
	buf_add_u8(&url, '0');
	cr_expect_eq(location_parse(buf_view(&url), &why, &location), ERR_LIMIT);
}
