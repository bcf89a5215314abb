#include "box/scrub/scrub.h"
#include "tests/support/bytes.h"
#include "tests/support/transcript.h"

/* Each "!" is a credential. A row that keeps NULL is refused. */
static const struct {
	enum scrub_format format;
	bool changed;
	const char *text, *kept;
} rows[] = {
	{ SCRUB_INI, false, "", "" },
	{ SCRUB_INI, false,
	  "\xef\xbb\xbf"
	  "fund=false\r\n",
	  "fund=false\n" },
	{ SCRUB_INI, false, "# x\n ; x\n\na=b # x\nc=d#e\n", "a=b\nc=d#e\n" },
	{ SCRUB_INI, false, "@oauth:registry=https://r.test/\n",
	  "@oauth:registry=https://r.test/\n" },
	{ SCRUB_INI, true, "registry=https://a:x@r.test/\n", "registry=https://r.test/\n" },
	{ SCRUB_INI, true, "//r.test/:email=!\n_AUTH = !\r\n_password=!\nkey=!\n", "" },
	{ SCRUB_INI, true, "@a:registry//r.test/:_authToken=!\n", "" },
	{ SCRUB_INI, true, "a=b\r_auth=!\r", "a=b\n" },
	{ SCRUB_INI, true, "\"//r.test/:_authToken\" \"!\"\n", "" },
	{ SCRUB_INI, true, "proxy=x\ncache-dir: x\nproxy-like=y\n", "proxy-like=y\n" },
	{ SCRUB_INI, true, "[a]\npassword =\n  !\n\n  !\nb = c\n", "[a]\nb = c\n" },
	{ SCRUB_INI, true, "a=b\n  _authToken=!\n", "a=b\n" },
	{ SCRUB_INI, true, "[http]\n\textraHeader = !\n\tversion = 2\n",
	  "[http]\n\tversion = 2\n" },
	{ SCRUB_INI, true, "[http] extraHeader = !\n\tversion = 2\n", "[http]\n\tversion = 2\n" },
	{ SCRUB_INI, false, "url =\n https://keys.test/\n", "url =\n https://keys.test/\n" },
	{ SCRUB_INI, true, "url = https://r.test/?token=!\nGOAUTH=!\n", "" },

	{ SCRUB_YAML, false, "---\n:sources:\n- https://r.test/ # !\n",
	  "---\n:sources:\n- https://r.test/\n" },
	{ SCRUB_YAML, true, "a:\n  npmAuthToken: >-\n    !\n  b: c\n", "a:\n  b: c\n" },
	{ SCRUB_YAML, true, "a: {b: c, npmAuthToken: !}\nd: {\"token\":\"!\"}\ntoken : !\n", "" },
	{ SCRUB_YAML, true, "tokens:\n- !\n- !\nb: c\n", "b: c\n" },
	{ SCRUB_YAML, true, "a:\n- token: !\n  more: !\n- b\n", "a:\n- b\n" },
	{ SCRUB_YAML, true, "npmScopes:\n  auth0:\n    npmAuthIdent: !\n    a: b\n",
	  "npmScopes:\n  auth0:\n    a: b\n" },
	/* Only a key that opens a table, right below a top table of names, may be called anything.
	 */
	{ SCRUB_YAML, true, "npmScopes:\n  token: !\n", "npmScopes:\n" },
	{ SCRUB_YAML, true, "npmScopes:\n  a: {token:\n    !}\n", "npmScopes:\n" },
	{ SCRUB_YAML, true, "npmScopes:\n  a:\n    token:\n      !\n", "npmScopes:\n  a:\n" },
	{ SCRUB_YAML, true, "npmScopes: a\n  token:\n    !\n", "npmScopes: a\n" },
	{ SCRUB_YAML, true, "a:\n  npmScopes:\n    token:\n      !\n", "a:\n  npmScopes:\n" },
	{ SCRUB_YAML, true, "npmScopes:\n  b:\na:\n  token:\n    !\n", "npmScopes:\n  b:\na:\n" },
	{ SCRUB_YAML, true, "token:\n\n  !\n", "" },
	{ SCRUB_YAML, true, ":rubygems_api_key: !\nhttps://r.test: !\n", "" },
	{ SCRUB_YAML, true, "channels:\n - https://r.test/t/x-1/main\n",
	  "channels:\n - https://r.test/main\n" },

	{ SCRUB_TOML, false, "a = 1 # !\n[b.c]\nd = ['e', true]\n",
	  "a = 1\n[b]\nc = {d = [\"e\", true]}\n" },
	{ SCRUB_TOML, true, "[registries.auth]\n\"tok\\u0065n\" = \"\"\"\n!\"\"\"\n",
	  "[registries]\nauth = {}\n" },
	{ SCRUB_TOML, true, "[[index]]\nurl = 'https://a:x@r.test'\npassword = '!'\n",
	  "index = [{url = \"https://r.test\"}]\n" },
	{ SCRUB_TOML, true, "[env]\nA = '!'\n[alias]\nup = ['publish', '--token', '!']\n",
	  "[alias]\n" },
	{ SCRUB_TOML, true, "'a b' = 1\n'https://a:!@r.test' = 1\n", "\"a b\" = 1\n" },
	{ SCRUB_TOML, false, "a = ", NULL },

	{ SCRUB_XML, false, "<?xml?><a b='>'><!-- ! --><c/><![CDATA[<]]></a>",
	  "<?xml?><a b='>'><c/><![CDATA[<]]></a>" },
	{ SCRUB_XML, true, "<a><servers><server><x>!</x><y/></server></servers><b/></a>",
	  "<a><b/></a>" },
	{ SCRUB_XML, true, "<a><gpg.passphrase>!</gpg.passphrase><b token='!'/></a>", "<a></a>" },
	{ SCRUB_XML, true, "<url>https://a:x@r.test</url>", "<url>https://r.test</url>" },
	{ SCRUB_XML, true, "<argLine>-Ddb.password=!</argLine>", "<argLine></argLine>" },
	{ SCRUB_XML, false, "<?a <token>?>", "<?a <token>?>" },
	{ SCRUB_XML, false, "<?a", NULL },
	{ SCRUB_XML, false, "<a", NULL },
	{ SCRUB_XML, false, "<a b='", NULL },
	{ SCRUB_XML, false, "<servers>!", NULL },
	{ SCRUB_XML, false, "<!DOCTYPE a>", NULL },

	{ SCRUB_TEXT, true, "# a https://a:x@r.test/", "# a https://r.test/" },
	{ SCRUB_TEXT, false, "-----BEGIN PRIVATE KEY-----", NULL },
};

Test(scrub, settings_lose_their_credentials_and_keep_the_rest)
{
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		const struct scrub_rules rules = { .format = rows[i].format };
		AUTO_SCRUBBED struct scrubbed out = { 0 };

		cr_expect_eq(scrub(&rules, cursor_of_text(rows[i].text), &out),
			     rows[i].kept ? ERR_NONE : ERR_SYNTAX, "%s", rows[i].text);
		if (!rows[i].kept)
			continue;
		cr_expect_eq(out.changed, rows[i].changed, "%s", rows[i].text);
		cr_expect_str_eq(buf_text(&out.text), rows[i].kept);
	}
}

Test(scrub, no_prefix_lets_a_value_out)
{
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		for (size_t len = 0; len <= strlen(rows[i].text); len++) {
			const struct scrub_rules rules = { .format = rows[i].format };
			AUTO_SCRUBBED struct scrubbed out = { 0 };

			if (scrub(&rules, cursor_of(rows[i].text, len), &out) == ERR_NONE &&
			    !strstr(buf_text(&out.text), "<![CDATA["))
				cr_expect_null(strchr(buf_text(&out.text), '!'), "%.*s", (int)len,
					       rows[i].text);
		}
	}
}

Test(scrub, text_in_utf16_is_refused)
{
	AUTO_SCRUBBED struct scrubbed out = { 0 };

	cr_expect_eq(
		scrub(&(struct scrub_rules){ .format = SCRUB_INI }, BYTES("k\0e\0y\0=\0!\0"), &out),
		ERR_SYNTAX);
}

Test(scrub, only_listed_keys_stay_and_only_mirrors_are_noted)
{
	const struct scrub_rules rules = { SCRUB_YAML, "mirror_* home", "mirror_*" };
	AUTO_SCRUBBED struct scrubbed out = { 0 };

	cr_assert_eq(
		scrub(&rules,
		      BYTES("HOST: a:!\nhome: http://h.test\nMIRROR_A: \"https://a:x@a.test\"\n"
			    "mirror_b:\n- http://b.test/,https://c.test|direct\n"),
		      &out),
		ERR_NONE);
	cr_expect_null(strchr(buf_text(&out.text), '!'));
	cr_assert_eq(out.mirrors.count, 3);
	cr_expect_str_eq(out.mirrors.items[0], "https://a.test");
	cr_expect_str_eq(out.mirrors.items[2], "https://c.test");
}

/* "TEXT; COUNT LAST-MIRROR; COUNT LAST-AUTHORITY", and "!" if anything changed. */
static const char *scrubbed(enum scrub_format format, const char *text)
{
	const struct scrub_rules rules = { format, .mirrors = "url" };
	AUTO_SCRUBBED struct scrubbed out = { 0 };

	EXPECT_NUMBER(scrub(&rules, cursor_of_text(text), &out), ERR_NONE);
	return spelt("%s; %zu %s; %zu %s%s", buf_text(&out.text), out.mirrors.count,
		     out.mirrors.count ? out.mirrors.items[out.mirrors.count - 1] : "",
		     out.authorities.count,
		     out.authorities.count ? out.authorities.items[out.authorities.count - 1] : "",
		     out.changed ? "!" : "");
}

Test(scrub, only_an_elements_own_text_is_its_value)
{
	EXPECT_TEXT(
		scrubbed(SCRUB_XML, "<url>http://a</url>http://b<url/>http://c<url><?x?>http://d"),
		"*; 1 http://a; 0 ");
}

Test(scrub, keys_mirrors_and_authorities_have_limits)
{
	EXPECT_TEXT(scrubbed(SCRUB_TEXT, "x"), "x; 0 ; 0 ");
	EXPECT_TEXT(scrubbed(SCRUB_TEXT, "a://h/t/ b://h/t/x"), "a://h b://h; 0 ; 0 !");
	EXPECT_TEXT(scrubbed(SCRUB_TEXT, "a://h/t/"), "a://h; 0 ; 0 ");
	EXPECT_TEXT(scrubbed(SCRUB_INI, spelt("%s=b", repeated("k", 1023))), "k*k=b\n; 0 ; 0 ");
	EXPECT_TEXT(scrubbed(SCRUB_INI, spelt("%s=b", repeated("k", 1024))), "; 0 ; 0 !");
	EXPECT_TEXT(scrubbed(SCRUB_INI, "@a/token:registry=b"), "; 0 ; 0 !");
	EXPECT_TEXT(scrubbed(SCRUB_INI,
			     spelt("url=%sxhttp://last http://more", repeated("http://a ", 255))),
		    "*; 256 http://last; 0 ");
	EXPECT_TEXT(scrubbed(SCRUB_INI, spelt("cert=none\n%scafile=\"~ \"\ncert=/more",
					      repeated("cert=/\n", 7))),
		    "*; 0 ; 8 ~");
	EXPECT_TEXT(scrubbed(SCRUB_INI, "cert='/a b'"), "*; 0 ; 1 /a b");
}
