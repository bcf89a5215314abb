/* The vault on its way to the doors, and what is read in a login file or a token. */
#include "secrets/token.h"
#include "tests/inspect/rig.h"

static const struct secret_settings settings = {
	.secrets = { (char *[]){ "KEY@a.test", "OTHER@b.test" }, 2, 2 },
	.inspect = { (char *[]){ "c.test" }, 1, 1 },
	.allow_requests = { (char *[]){ "GET d.test/" }, 1, 1 },
	.deny_requests = { (char *[]){ "PUT e.test/" }, 1, 1 },
	.placeholders_in_bodies = true,
};

static const char *owner_of(const struct vault *vault, const struct matcher *matcher,
			    const char *text)
{
	struct match match;

	if (matcher_find(matcher, cursor_of_text(text), true, &match) != FOUND_MATCH)
		return "nobody";
	return spelt("%s%s", vault_name_of(vault, &match), vault_is_placeholder(&match) ? "?" : "");
}

static struct buf packed;

static err_t unpack_and_renew(struct vault *vault)
{
	struct cursor in = buf_view(&packed);
	enum renewed outcome;
	struct why why;

	TRY(vault_get(&in, &why, vault));
	TRY(vault_renew(vault, 1, cursor_of_text("a-renewed-value-that-is-the-longest"), &outcome));
	return outcome == RENEWED_CHANGED && in.left == 0 ? ERR_NONE : ERR_CLOSED;
}

Test(vault, it_arrives_whole_or_fails)
{
	struct vault vault;
	struct why why;
	err_t err = ERR_MEMORY;

	EXPECT(!vault_init(&settings, &why, &vault));
	EXPECT(vault_fill(&vault, 0, cursor_of_text(VALUE), repeated("p", PLACEHOLDER_SIZE)));
	EXPECT(!vault_fill(&vault, 0, cursor_of_text(VALUE), PLACEHOLDER));
	EXPECT(!vault_fill(&vault, 1, cursor_of_text(OTHER_VALUE), OTHER_PLACEHOLDER));
	vault_put(&vault, &settings, &packed);
	for (size_t turn = 1; err != ERR_NONE; turn++) {
		watch_allocations(0);
		vault_fini(&vault);
		watch_allocations(turn);
		err = unpack_and_renew(&vault);
		EXPECT((err == ERR_NONE) == (allocations_watched() > 0) && err != ERR_CLOSED);
	}
	EXPECT(vault.plan.host_count == 5 && vault.plan.rule_count == 2 &&
	       vault.plan.placeholders_in_bodies);
	EXPECT_NUMBER(vault.longest_bytes, 35);
	EXPECT_TEXT(owner_of(&vault, vault.values, OTHER_VALUE), "OTHER");
	EXPECT_TEXT(owner_of(&vault, vault.values, OTHER_PLACEHOLDER), "nobody");
	EXPECT_TEXT(owner_of(&vault, vault.values_and_placeholders, OTHER_PLACEHOLDER), "OTHER?");
	EXPECT_TEXT(
		owner_of(&vault, vault.values_and_placeholders, buf_text(&vault.secrets[1].value)),
		"OTHER");
	watch_allocations(0);
	vault_wipe(&vault);
	EXPECT(!vault.values && !vault.secrets[0].value.store && !vault.secrets[1].known.store);
	vault_fini(&vault);
	(void)allocations_watched();
	EXPECT_NUMBER(unwiped_frees(), 0);
}

Test(token, a_field_is_named_by_dots_or_by_a_pointer)
{
	static const char file[] =
		"{\"a\":{\"b\":\"1\",\"c\":[\"2\",\"3\"]},\"a.b\":\"4\",\"/~\":\"5\","
		"\"~0\":\"6\",\"~1\":\"7\",\"n\":8}";
	static const char *const rows[][2] = {
		{ "a.b", "1" },
		{ "a.c.0", "2" },
		{ "/a/c/1", "3" },
		{ "/a.b", "4" },
		{ "/~1~0", "5" },
		{ "~0", "6" },
		{ "~1", "7" },
		{ "/~01", "7" },
		{ "n", "that field is not a string" },
		{ "a.c.2", "the file has no such field*" },
		{ "a.c.x", "the file has no such field*" },
		{ "a.c.4294967296", "the file has no such field*" },
		{ "/n", "that field is not a string" },
		{ "x.b", "the file has no such field*" },
	};
	AUTO_BUF struct buf value = { 0 };
	struct why why;

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		const err_t err = token_from_json(cursor_of_text(file), rows[i][0], &why, &value);

		in_row(rows[i][0]);
		EXPECT_TEXT(err == ERR_NONE ? taken(&value) : why.text, "%s", rows[i][1]);
	}
	EXPECT_NUMBER(token_from_json(cursor_of_text("{"), "a", &why, &value), ERR_SYNTAX);
	EXPECT_TEXT(why.text, "the file is not valid JSON: *near line 1*");
	EXPECT_NUMBER(token_from_json(cursor_of_text("{\"k\":1,\"k\":1}"), "k", &why, &value),
		      ERR_SYNTAX);
	EXPECT_TEXT(why.text, "the file repeats a key*");
	value.failed = true;
	EXPECT_NUMBER(token_from_json(cursor_of_text(file), "a.b", &why, &value), ERR_MEMORY);
}

Test(token, its_claims_are_the_second_of_three_parts_in_the_urls_alphabet)
{
	/* {"exp":7,"a":"??>>>>???"} */
#define CLAIMS "eyJleHAiOjcsImEiOiI_Pz4-Pj4_Pz8ifQ"
	EXPECT_NUMBER(token_expiry(cursor_of_text("h." CLAIMS ".s")), 7);
	EXPECT_NUMBER(token_expiry(cursor_of_text("h." CLAIMS)), 0);
	EXPECT_NUMBER(token_expiry(cursor_of_text(CLAIMS)), 0);
	EXPECT_NUMBER(token_expiry(cursor_of_text("h.e30.s")), 0);
	EXPECT_NUMBER(token_expiry(cursor_of_text("h.eyJleHAiOjd9!.s")), 0);
}
