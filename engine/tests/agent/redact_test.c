#include "agent/redact.h"
#include "tests/support/exact.h"

#define NOISE "Zq8Vb3mNx7Lr2TyHk4Pw"

Test(redact, a_name_is_a_credentials_surely_perhaps_or_not)
{
	static const struct {
		const char *name;
		bool in_prose, in_settings;
	} rows[] = {
		{ "token", true, true },        { "DB_PASSWORD", true, true },
		{ "clientSecret", true, true }, { "authtoken", true, true },
		{ "--api-key", true, true },    { "accessKeyId", true, true },
		{ "key", false, true },         { "myPat", false, true },
		{ "monkey", false, false },     { "tokenizer", false, false },
		{ "TOKEN_FILE", false, false }, { "file_token", true, true },
		{ "api", false, false },        { "", false, false },
	};
	AUTO_BUF struct buf longest = { 0 };

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		const struct cursor name = cursor_of_text(rows[i].name);

		expect_true(redact_is_credential_name(name, REDACT_PROSE) == rows[i].in_prose &&
				    redact_is_credential_name(name, REDACT_SETTING) ==
					    rows[i].in_settings,
			    rows[i].name);
	}
	buf_addf(&longest, "%-129s", "token");
	CHECK(redact_is_credential_name(cursor_of(longest.store, 128), REDACT_PROSE));
	CHECK(!redact_is_credential_name(buf_view(&longest), REDACT_PROSE));
}

/* Puts each word between `before` and `after`. */
static void expect_each(bool (*is_found)(struct cursor), const char *before, const char *words,
			const char *after, bool wanted)
{
	for (struct cursor rest = cursor_of_text(words); rest.left > 0;) {
		AUTO_BUF struct buf text = { 0 };
		const struct cursor word = cursor_field(&rest, ' ');

		buf_addf(&text, "%s%.*s%s", before, CURSOR_ARGS(word), after);
		expect_true(is_found(buf_view(&text)) == wanted, buf_text(&text));
	}
}

static bool is_name_in_prose(struct cursor name)
{
	return redact_is_credential_name(name, REDACT_PROSE);
}

static bool is_name_in_settings(struct cursor name)
{
	return redact_is_credential_name(name, REDACT_SETTING);
}

static bool is_cut_from_prose(struct cursor text)
{
	AUTO_BUF struct buf out = { 0 };

	return redact(text, REDACT_PROSE, &out);
}

Test(redact, every_known_word_and_prefix_counts)
{
	static const char doubtful[] = "key keys pass pwd auth pat dsn jwt credential credentials "
				       "secrets tokens sig cookie bearer";

	expect_each(is_name_in_prose, "X_",
		    "token secret password passwd passphrase apikey authorization api_key "
		    "access_key private_key",
		    "", true);
	expect_each(is_name_in_prose, "X_", doubtful, "", false);
	expect_each(is_name_in_settings, "X_", doubtful, "", true);
	expect_each(is_name_in_settings, "token_",
		    "var vars file path dir url type method limit store mode", "", false);
	expect_each(is_cut_from_prose, "",
		    "sk- sk_live_ sk_test_ rk_live_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- "
		    "xoxb- xoxp- xapp- AKIA ASIA AIza ya29. lin_api_ ntn_ sntrys_ pypi-AgE",
		    "a1-b2-c3-d4-e5-f6", true);
	expect_each(is_cut_from_prose, "", "npm_ hf_ eyJ", "a1-b2-c3-d4-e5-f6-g7", false);
	expect_each(is_cut_from_prose, "", "npm_ hf_ eyJ", NOISE, true);
	expect_each(is_cut_from_prose, "", "Bearer Basic Token", " abcdefghijk1", true);
}

Test(redact, prose_loses_what_is_sure_and_a_setting_what_is_doubtful_too)
{
	/* The text, and what is left of it as prose and as a setting, unless that is all of it. */
	static const char *const rows[][3] = {
		{ "", NULL, NULL },
		{ "use sk-1234567890abcdefg now", "use REMOVED now", "use REMOVED now" },
		{ "sk-1234567890abcdef", NULL, NULL },
		{ "sk-is-a-name-of-many-words", NULL, NULL },
		{ "ghp_abcdefghijklmnopqrst", "REMOVED", "REMOVED" },
		{ "npm_config_registry_v2_x", NULL, NULL },
		{ "hf_abcdefghijklmnopqrst", "REMOVED", "REMOVED" },
		{ NOISE, NULL, "REMOVED" },
		{ "abcdefghijklmnopqrstu", NULL, NULL },
		{ "01234567-89ab-cdef-0123-456789abcdef", NULL, "REMOVED" },
		{ "01234567-89ab-cdef-0123-456789abcdeg", NULL, NULL },
		{ "sha256:" NOISE, NULL, NULL },
		{ "/store/" NOISE, NULL, NULL },
		{ "/bin/run " NOISE, NULL, "/bin/run REMOVED" },
		{ "token=abcdefghijk1&x", "token=REMOVED&x", "token=REMOVED&x" },
		{ "token=abcdefghij1", NULL, "token=REMOVED" },
		{ "token=abcdefghijkl", NULL, "token=REMOVED" },
		{ "token=abcdef(ghijk1", NULL, "token=REMOVED" },
		{ "password=basic,x", NULL, "password=REMOVED,x" },
		{ "password: 'a b' c", NULL, "password: 'REMOVED' c" },
		{ "password=\"a b\nc", NULL, "password=\"REMOVED\nc" },
		{ "--password x y", NULL, "--password REMOVED y" },
		{ "password x", NULL, NULL },
		{ "password=", NULL, NULL },
		{ "password=$X", NULL, NULL },
		{ "password/:x", NULL, NULL },
		{ "password=       x", NULL, "password=       REMOVED" },
		{ "password=        x", NULL, NULL },
		{ "Authorization: Bearer x", NULL, "Authorization: Bearer REMOVED" },
		{ "Basic abcdefghijk1", "Basic REMOVED", "Basic REMOVED" },
		{ "basic idea", NULL, NULL },
		{ "https://u:p@a.test/", "https://a.test/", "https://a.test/" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		for (enum redact_kind kind = REDACT_PROSE; kind <= REDACT_SETTING; kind++) {
			const char *text = rows[i][0], *left = rows[i][1 + kind];
			AUTO_BUF struct buf out = { 0 };

			expect_true(redact(cursor_of_text(text), kind, &out) == (left != NULL),
				    text);
			expect_text(text, buf_text(&out), left ?: text);
		}
}

Test(redact, a_private_key_is_known_by_its_armour)
{
	CHECK(redact_holds_private_key(BYTES("-----BEGIN EC PRIVATE KEY-----")));
	CHECK(!redact_holds_private_key(BYTES("PRIVATE KEY----")));
	CHECK(!redact_holds_private_key(cursor_of(NULL, 0)));
}
