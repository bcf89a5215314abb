#include "secrets/token.h"
#include "secrets/vault.h"

#include <criterion/criterion.h>
#include <stdio.h>

static struct cursor value_number(unsigned number, char out[32])
{
	(void)snprintf(out, 32, "%08x-made-up-%08x", number * 2654435761U, number);
	return cursor_of_text(out);
}

static enum renewed renew(struct vault *vault, struct cursor value)
{
	enum renewed outcome;

	cr_assert_eq(vault_renew(vault, 0, value, &outcome), ERR_NONE);
	return outcome;
}

Test(vault, every_value_up_to_the_limit_is_still_found)
{
	const struct secret_settings settings = { .secrets = { (char *[]){ "K@a.test" }, 1, 1 } };
	struct vault vault;
	struct match match;
	struct why why;
	char text[32];

	cr_assert_eq(vault_init(&settings, &why, &vault), ERR_NONE);
	cr_assert_eq(vault_fill(&vault, 0, value_number(0, text), "a-long-placeholder"), ERR_NONE);
	cr_expect_eq(renew(&vault, value_number(0, text)), RENEWED_SAME);
	cr_expect_eq(renew(&vault, cursor_of_text("two lines\nof some length")), RENEWED_UNFIT);
	for (unsigned i = 1; i <= VAULT_MAX_RENEWALS; i++)
		cr_assert_eq(renew(&vault, value_number(i, text)), RENEWED_CHANGED);
	cr_expect_eq(renew(&vault, value_number(VAULT_MAX_RENEWALS + 1, text)), RENEWED_TOO_OFTEN);
	cr_expect(cursor_equal(buf_view(&vault.secrets[0].value),
			       value_number(VAULT_MAX_RENEWALS, text)));
	cr_expect_eq(renew(&vault, value_number(1, text)), RENEWED_CHANGED);
	for (unsigned i = 0; i <= VAULT_MAX_RENEWALS; i++)
		cr_assert_eq(matcher_find(vault.values, value_number(i, text), true, &match),
			     FOUND_MATCH);
	vault_fini(&vault);
}

Test(token, only_a_jwt_with_a_numeric_exp_expires)
{
	cr_expect_eq(token_expiry(cursor_of_text("e30.eyJleHAiOjE3MDAwMDAwMDB9.x")), 1700000000);
	cr_expect_eq(token_expiry(cursor_of_text("e30.eyJleHAiOiJzb29uIn0.x")), 0);
	cr_expect_eq(token_expiry(cursor_of_text("ya29.not-json.at-all")), 0);
	cr_expect_eq(token_expiry(cursor_of_text("sk-plain")), 0);
}
