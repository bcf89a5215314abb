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
		{ "alias.up\n!curl -H 'Authorization: SECRET'", "", "alias.up" },
		{ "assistant.key\nSECRET", "", "assistant.key" },
		{ "commit.gpgsign", "gpgsign = \"false\"", NULL },
		{ "include.path\nSECRET", "", NULL },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_BUF struct buf out = { 0 };
		AUTO_STRINGS struct strings dropped = { 0 };
		bool signs = false;
		const char *setting = rows[i].setting,
			   *name = rows[i].dropped ? rows[i].dropped : "";
		const size_t whole = strlen(setting) + 1;

		for (size_t len = 1; len < whole; len++)
			cr_assert_eq(
				git_config_rewrite(cursor_of(setting, len), &out, &dropped, &signs),
				ERR_SHORT);
		cr_assert_eq(git_config_rewrite(cursor_of(setting, whole), &out, &dropped, &signs),
			     ERR_NONE);
		cr_expect(strstr(buf_text(&out), rows[i].kept) && !strstr(buf_text(&out), "SECRET"),
			  "%s", buf_text(&out));
		cr_expect_eq(strcmp(dropped.count ? dropped.items[0] : "", name), 0, "%s", setting);
	}
}

static bool is_provided(UNUSED void *context, const char *path)
{
	return strcmp(path, "/shown") == 0;
}

Test(git_config, the_users_own_settings_stay_if_they_work_in_a_box)
{
	static const struct {
		const char *scope, *setting;
		bool kept, signs, lacks_programs;
	} rows[] = {
		{ "global", "alias.st\nstatus", true, false, false },
		{ "local", "alias.st\nstatus", false, false, false },
		{ "global", "commit.gpgsign\nyes", true, true, false },
		{ "global", "commit.gpgsign\nOff", true, false, false },
		{ "system", "commit.gpgsign", true, true, false },
		{ "global", "tag.gpgsign\ntrue", true, false, false },
		{ "global", "user.signingkey\n1", false, false, false },
		{ "global", "gpg.ssh.program\nx", false, false, false },
		{ "global", "http.https://h.test.proxy\nx", false, false, false },
		{ "global", "github.token\nx", false, false, false },
		{ "global", "url.git@h.test:.insteadof\nhttps://h.test/", false, false, false },
		{ "global", "url.https://m.test/.insteadof\nhttps://h.test/", true, false, false },
		{ "global", "commit.template\n/shown", true, false, false },
		{ "global", "commit.template\n/absent", false, false, false },
		{ "global", "core.pager\ndelta", true, false, false },
		{ "global", "core.pager\ndelta", false, false, true },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct git_user_config config = { .provide = is_provided,
						  .lacks_programs = rows[i].lacks_programs };
		AUTO_BUF struct buf listing = { 0 };

		buf_add_string(&listing, rows[i].scope);
		buf_add_string(&listing, rows[i].setting);
		cr_assert_eq(git_config_rewrite_users(buf_view(&listing), &config), ERR_NONE);
		cr_expect_eq(config.text.len > 0, rows[i].kept, "%s", rows[i].setting);
		cr_expect_eq(config.signs, rows[i].signs, "%s", rows[i].setting);
		cr_expect(!strstr(rows[i].setting, "gpgsign") ||
			  strstr(buf_text(&config.text), "false"));
		buf_fini(&config.text);
	}
}
