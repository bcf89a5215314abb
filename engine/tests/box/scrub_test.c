#include "box/scrub.h"
#include "tests/support/bytes.h"

Test(scrub, settings_lose_their_credentials_and_keep_the_rest)
{
	static const struct {
		const char *text, *kept;
		bool changed;
	} rows[] = {
		{ "", "", false },
		{ "fund=false", "fund=false\n", false },
		{ "# x\n ; x\n\na=b # x\nc=d#e\n", "a=b\nc=d#e\n", false },
		{ "@oauth:registry=https://r.test/\n", "@oauth:registry=https://r.test/\n", false },
		{ "registry=https://a:x@r.test/\n", "registry=https://r.test/\n", true },
		{ "//r.test/:email=x\n_AUTH = x\r\n_password=x\nkey=x\n", "", true },
		{ "@a:registry//r.test/:_authToken=x\n", "", true },
		{ "proxy=x\ncache-dir: x\nproxy-like=y\n", "proxy-like=y\n", true },
		{ "[a]\npassword =\n  x\n\n  x\nb = c\n", "[a]\nb = c\n", true },
		{ "a=b\n  _authToken=x\n", "a=b\n", true },
		{ "[http]\n\textraHeader = x\n\tversion = 2\n", "[http]\n\tversion = 2\n", true },
		{ "url =\n https://keys.test/\n", "url =\n https://keys.test/\n", false },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct buf out = { 0 };

		cr_expect_eq(box_scrub_settings(cursor_of_text(rows[i].text), &out),
			     rows[i].changed, "row %zu", i);
		cr_expect(drained(&out, cursor_of_text(rows[i].kept)), "row %zu", i);
	}
}

Test(scrub, only_the_users_name_and_email_are_taken)
{
	static const char *const rows[][2] = {
		{ "", "" },
		{ "[USER]\n Name=a\n signingkey=x\n email = b", "\tName=a\n\temail = b\n" },
		{ "[user] name = a\n[user \"x\"]\nname = b\n[x]\nemail = c\n", "\tname = a\n" },
		{ "[user]\n#name = a\nnames = b\n", "" },
		{ "[include]\npath = x\n", NULL },
		{ "[includeIf \"gitdir:x\"]\n", NULL },
		{ "[x]\na = \\\n[user]\n", NULL },
		{ "[user\n", NULL },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct buf out = { 0 };

		cr_expect_eq(box_scrub_identity(cursor_of_text(rows[i][0]), &out),
			     rows[i][1] != NULL, "row %zu", i);
		cr_expect(drained(&out, cursor_of_text(rows[i][1] ? rows[i][1] : "")), "row %zu",
			  i);
	}
}

Test(scrub, no_prefix_lets_a_value_out)
{
	const struct cursor file =
		BYTES("[user]\nname = a\n_auth=!\n//r/:t=!\npassword =\n !\n#!\n");

	for (size_t len = 0; len <= file.left; len++) {
		AUTO_BUF struct buf out = { 0 };

		(void)box_scrub_settings(cursor_of(file.at, len), &out);
		(void)box_scrub_identity(cursor_of(file.at, len), &out);
		cr_expect_null(strchr(buf_text(&out), '!'), "%zu bytes", len);
	}
}
