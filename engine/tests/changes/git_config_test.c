#include "changes/git_config.h"
#include "tests/support/transcript.h"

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

/* The names that lose a credential, and what is written before the copy's own settings. */
static const char *rewritten(const char *setting, bool *signs)
{
	AUTO_BUF struct buf out = { 0 };
	AUTO_STRINGS struct strings dropped = { 0 };

	if (git_config_rewrite(cursor_of(setting, strlen(setting) + 1), &out, &dropped, signs))
		return "refused";

	const char *text = buf_text(&out), *own = strstr(text, "[core]\n\tcheckStat");

	return spelt("%s;%.*s", dropped.count ? dropped.items[0] : "", (int)(own - text), text);
}

static const char *users(const char *scope, const char *setting)
{
	struct git_user_config config = { .provide = is_provided };
	AUTO_BUF struct buf listing = { 0 };

	buf_add_string(&listing, scope);
	buf_add_string(&listing, setting);
	if (git_config_rewrite_users(buf_view(&listing), &config) != ERR_NONE)
		buf_add_text(&config.text, "refused");

	AUTO_BUF struct buf text = config.text;

	return text.len > 0 ? taken(&text) : "";
}

#define EACH_WORD(word, words)                                 \
	for (struct cursor rest = cursor_of_text(words), word; \
	     ((word) = cursor_field(&rest, '|')).left > 0;)

Test(git_config, each_word_and_mark_counts_and_only_at_its_place)
{
	bool signs = false;

	EACH_WORD(name, "xextraheader|xcookie|xpass|xtoken|xsecret|xapikey|xapi-key|xsslkey|"
			"xbearer|xprivatekey|"
			"xsshcommand|xaccesskey|xoauth|xsslcert|key|auth|pat|pwd|credentials")
	EXPECT_TEXT(rewritten(spelt("a.%s\nb", text_of(name)), &signs), "a.%s;", text_of(name));
	EACH_WORD(mark, "Token=|token |password=|password "
			"|passwd=|passphrase=|secret=|_key=|-key=|apikey=|?key=|"
			"authorization:|bearer |-token:|api-key:")
	{
		EXPECT(git_config_spells_login(cursor_of_text(spelt("%.*sx", CURSOR_ARGS(mark)))));
		EXPECT(!git_config_spells_login(cursor_of_text(spelt("x%.*s", CURSOR_ARGS(mark)))));
	}
	EXPECT_TEXT(rewritten("a.keys\na@b", &signs), ";[a]\n\tkeys = \"a@b\"\n");
	EXPECT_TEXT(rewritten("a.proxy\nb", &signs), ";[a]\n\tproxy = \"b\"\n");
	EXPECT_TEXT(rewritten("a..b\n", &signs), ";[a \"\"]\n\tb = \"\"\n");
	EXPECT_TEXT(rewritten("a.b", &signs), ";[a]\n\tb\n");
	EXPECT_TEXT(rewritten("a.b\nhttp://h a@b ://@ x", &signs),
		    "a.b;[a]\n\tb = \"http://h a@b :// x\"\n");
	EXPECT_TEXT(rewritten("a.b\nssh://:@h ssh://a@h:1", &signs),
		    "a.b;[a]\n\tb = \"ssh://h ssh://a@h:1\"\n");
	EXPECT_TEXT(rewritten("includeif.x.path\nb", &signs), ";");
	EXPECT_TEXT(rewritten("nodot\nb", &signs), "refused");
	EACH_WORD(key, "tag.gpgsign|push.gpgsign|tag.forcesignannotated")
	EXPECT_TEXT(rewritten(text_of(key), &signs), "*= \"false\"\n");
	EXPECT(!signs);
	EACH_WORD(value, "\nfalse|\nNo|\noff|\n0|\n")
	{
		EXPECT(rewritten("commit.gpgsign", &signs) &&
		       rewritten("tag.gpgsign\nno", &signs) && signs);
		EXPECT(rewritten(spelt("commit.gpgsign%.*s", CURSOR_ARGS(value)), &signs) &&
		       !signs);
	}
	EXPECT_NOTHING(users("system", "a.b"));
	EXPECT_NOTHING(users("local", "commit.gpgsign"));
	EXPECT_NOTHING(users("global", "url.ssh://h/.insteadof\nhttp://h/"));
	EXPECT_NOTHING(users("global", spelt("commit.template\n/shown%s", repeated("/", 4096))));
	EACH_WORD(setting, "url.h:.insteadof\nx:|url./local.insteadof\nhttp://h/|a.h:.b\nhttp://h/")
	EXPECT_TEXT(users("global", spelt("%.*s", CURSOR_ARGS(setting))), "[*");
	EXPECT_TEXT(users("global", spelt("a.%s.b", repeated("x", 4096))), "[a*");
	EXPECT_TEXT(users("global", "nodot"), "refused");
}
