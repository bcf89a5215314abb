#include "base/text.h"
#include "image/login.h"
#include "tests/support/exact.h"
#include "tests/support/scarce_memory.h"

#define AUTO_LOGIN __attribute__((cleanup(login_fini)))
#define AUTHS(entries) "{'auths':{" entries "}}"
#define GOOD(key) "'" key "':{'password':'good'}"
#define BAD(key) "'" key "':{'password':'bad'}"

/* "PAIR/REFRESH/HELPER", or the refusal. With no image, `quoted` is a helper's answer. */
static const char *outcome(const char *image, const char *quoted)
{
	AUTO_BUF struct buf json = { 0 }, pair = { 0 };
	AUTO_LOGIN struct login login = { 0 };
	struct reference name;
	static struct why why;

	for (; *quoted; quoted++)
		buf_add_u8(&json, *quoted == '\'' ? '"' : (uint8_t)*quoted);
	REQUIRE(!image || reference_parse(image, &why, &name) == ERR_NONE);
	why_format(&why, "refused");
	if (image ? login_read_file(buf_view(&json), &name, &why, &login)
		  : login_read_answer(buf_view(&json), &login))
		return why.text;
	REQUIRE(login.basic.len + login.refresh.len == 0 ||
		(login.basic.secret && login.refresh.secret));
	REQUIRE(text_read_base64(buf_view(&login.basic), &pair) == ERR_NONE);
	why_format(&why, "%s/%s/%s", buf_text(&pair), buf_text(&login.refresh), login.helper);
	return why.text;
}

/* clang-format off */
Test(login, the_closest_key_gives_the_login_and_no_refusal_quotes_the_file)
{
	static const char *const rows[][3] = {
		{ "a.test/b/c", "\xef\xbb\xbf\r\n", "//" },
		{ "a.test/b/c", "1", "it is not a JSON object" },
		{ "a.test/b/c", "{\n// c\n}", "it is not valid JSON: line 2 has a comment; remove it" },
		{ "a.test/b/c", "{'k':1,'k':1}", "it repeats a key, or holds \\u0000" },
		{ "a.test/b/c", "{'auths':[1]}", "//" },
		{ "a.test/b/c", AUTHS(BAD("b.test") "," BAD("a.test/c") "," BAD("a.test/b/d")), "//" },
		{ "a.test/b/c", AUTHS(GOOD("http://A.test/v1/") "," BAD("https://a.test")), ":good//" },
		{ "a.test/b/c", AUTHS(BAD("https://a.test") "," GOOD("a.test") "," BAD("a.test/")), ":good//" },
		{ "a.test/b/c", AUTHS(BAD("a.test") "," GOOD("a.test/b")), ":good//" },
		{ "a.test/b/c", AUTHS(BAD("a.test") "," GOOD("a.test/b/c") "," BAD("a.test/b")), ":good//" },
		{ "debian", AUTHS(GOOD("https://index.docker.io/v1/")), ":good//" },
		{ "debian", AUTHS(GOOD("registry-1.docker.io")), ":good//" },
		{ "a.test/b", AUTHS("'a.test':{'auth':'Og','password':'bad'}"), "://" },
		{ "a.test/b", AUTHS("'a.test':{'username':'u','password':''}"), "u://" },
		{ "a.test/b", AUTHS("'a.test':{'identitytoken':'t'}"), "/t/" },
		{ "a.test/b", AUTHS("'a.test':{'auth':'!'}"), "the registry's \"auth\" is not base64" },
		{ "a.test/b", "{'auths':{'a.test':{}},'credsStore':'s'}", "//docker-credential-s" },
		{ "a.test/b", "{'auths':{" BAD("a.test") "},'credHelpers':{'a.test':'h'}}", "//docker-credential-h" },
		{ "a.test/b", "{'auths':{" GOOD("a.test") "},'credHelpers':{'a.test':''}}", ":good//" },
		{ "a.test/b", "{'credsStore':'../s'}", "a credential helper's name must be one short word" },
		{ NULL, "{'Username':'u','Secret':'p'}", "u:p//" },
		{ NULL, "{'Username':'<token>','Secret':'t'}", "/t/" },
		{ NULL, "{'Username':'u','Secret':''}", "//" },
		{ NULL, "{'Username':'u'}", "refused" },
		{ NULL, "{'Secret':'p'}", "refused" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		expect_text(rows[i][1], outcome(rows[i][0], rows[i][1]), rows[i][2]);
}
/* clang-format on */

Test(login, a_helper_has_a_short_name_and_knows_the_hub_by_its_old_one)
{
	char server[REFERENCE_SIZE];

	for (int over = 0; over <= 1; over++) {
		AUTO_BUF struct buf file = { 0 };

		buf_addf(&file, "{'credsStore':'%0*d'}", 109 + over, 0);
		expect_part("a name", outcome("a", buf_text(&file)),
			    over ? "short word" : "//docker");
	}
	login_server(&(struct reference){ .text = "docker.io/library/a:1" }, server);
	expect_text("the hub", server, "https://index.docker.io/v1/");
	login_server(&(struct reference){ .text = "a.test:1/b:1" }, server);
	expect_text("another", server, "a.test:1");
}

static err_t read_logins(void)
{
	AUTO_LOGIN struct login pair = { 0 }, token = { 0 }, stored = { 0 };
	const struct reference name = { .text = "a/b" };
	struct why why;

	TRY(login_read_file(
		BYTES("{\"auths\":{\"a\":{\"password\":\"p\",\"identitytoken\":\"t\"}}}"), &name,
		&why, &stored));
	TRY(login_read_answer(BYTES("{\"Username\":\"u\",\"Secret\":\"p\"}"), &pair));
	return login_read_answer(BYTES("{\"Username\":\"<token>\",\"Secret\":\"t\"}"), &token);
}

Test(login, a_login_that_there_is_no_memory_for_does_not_pass_for_none)
{
	expect_each_failed_allocation_reported(read_logins);
	expect_no_leak(read_logins);
}
