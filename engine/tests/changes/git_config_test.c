#include "changes/git_config.h"

#include <criterion/criterion.h>

Test(git_config, credentials_go_and_the_rest_stays)
{
	static const struct {
		const char *setting, *kept, *dropped;
	} rows[] = {
		{ "core.bare", "[core]\n\tbare\n", NULL },
		{ "a.b.\"c.d\nx\\\ny", "[a \"b.\\\"c\"]\n\td = \"x\\\\\\ny\"\n", NULL },
		{ "remote.o.url\nssh://git@h.test/a@b", "\"ssh://git@h.test/a@b\"", NULL },
		{ "remote.o.url\nssh://git:SECRET@h.test/", "\"ssh://h.test/\"", "remote.o.url" },
		{ "remote.o.url\nhttps://SECRET@h.test/", "\"https://h.test/\"", "remote.o.url" },
		{ "remote.o.url\nhttps://a:b@SECRET@h.test", "\"https://h.test\"", "remote.o.url" },
		{ "remote.o.url\nhttps://h.test/?private_token=SECRET", "", "remote.o.url" },
		{ "url.https://SECRET@h.test/.insteadof\nh:", "", "url.https://h.test/.insteadof" },
		{ "http.extraheader\nSECRET", "", "http.extraheader" },
		{ "http.proxy\nme:SECRET@h.test", "", "http.proxy" },
		{ "credential.https://h.test.helper\nSECRET", "",
		  "credential.https://h.test.helper" },
		{ "sendemail.smtppass\nSECRET", "", "sendemail.smtppass" },
		{ "include.path\nSECRET", "", NULL },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_BUF struct buf out = { 0 };
		AUTO_STRINGS struct strings dropped = { 0 };
		const char *setting = rows[i].setting,
			   *name = rows[i].dropped ? rows[i].dropped : "";
		const size_t whole = strlen(setting) + 1;

		for (size_t len = 1; len < whole; len++)
			cr_assert_eq(git_config_rewrite(cursor_of(setting, len), &out, &dropped),
				     ERR_SHORT);
		cr_assert_eq(git_config_rewrite(cursor_of(setting, whole), &out, &dropped),
			     ERR_NONE);
		cr_expect(strstr(buf_text(&out), rows[i].kept) && !strstr(buf_text(&out), "SECRET"),
			  "%s", buf_text(&out));
		cr_expect_eq(strcmp(dropped.count ? dropped.items[0] : "", name), 0, "%s", setting);
	}
}
