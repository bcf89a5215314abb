#include "secrets/pem.h"
#include "tests/secrets/rig.h"

#define BLOCK(kind, base64) "-----BEGIN " kind "-----\n" base64 "\n-----END " kind "-----"
#define CERTIFICATE BLOCK("CERTIFICATE", "MIEEYWJjZA==")

Test(pem, certificates_are_kept_and_keys_are_not)
{
	AUTO_BUF struct buf list = { 0 }, text = { 0 };

	cr_assert_eq(pem_read_certificates(
			     cursor_of_text("# a note\n" CERTIFICATE "\n" BLOCK(
				     "PRIVATE KEY", "a2V5") BLOCK("CERTIFICATE", "MIEE\r\nYWJjZA")),
			     &list),
		     ERR_NONE);
	pem_write_certificates(buf_view(&list), &text);
	assert_text(&text, CERTIFICATE "\n" CERTIFICATE "\n");
}

Test(pem, a_damaged_certificate_is_refused)
{
	static const char *const texts[] = {
		BLOCK("CERTIFICATE", ""),
		BLOCK("CERTIFICATE", "MIEEYWJj"),
		BLOCK("CERTIFICATE", "MIEEYWJjZGU="),
		BLOCK("CERTIFICATE", "MIEE!YWJjZA=="),
		BLOCK("CERTIFICATE", "MIEE=YWJjZA"),
		BLOCK("CERTIFICATE", "MYEEYWJjZA=="),
	};

	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		AUTO_BUF struct buf list = { 0 };

		cr_expect_eq(pem_read_certificates(cursor_of_text(texts[i]), &list), ERR_SYNTAX,
			     "%s", texts[i]);
	}
}

Test(pem, no_prefix_gives_a_certificate)
{
	for (size_t len = 1; len < strlen(CERTIFICATE); len++) {
		AUTO_BUF struct buf list = { 0 };
		char *exact = malloc(len);

		memcpy(exact, CERTIFICATE, len);
		cr_expect_eq(pem_read_certificates(cursor_of(exact, len), &list),
			     len < strlen("-----BEGIN CERTIFICATE-----") ? ERR_NONE : ERR_SYNTAX);
		cr_expect_eq(list.len, 0);
		free(exact);
	}
}
