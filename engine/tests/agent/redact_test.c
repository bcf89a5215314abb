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
