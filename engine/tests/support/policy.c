#include "tests/support/policy.h"

static bool next_word(struct cursor *list, size_t size, char *out)
{
	const struct cursor word = cursor_field(list, ' ');

	cr_assert_eq(cursor_to_text(word, size, out), ERR_NONE);
	return word.left > 0;
}

static err_t give_mirror(const char *preset, UNUSED struct why *why, struct strings *rules)
{
	if (strcmp(preset, "npm") != 0 && strcmp(preset, "debian") != 0)
		return ERR_NONE;
	return strings_addf(rules, "%s.mirror.test:443", preset);
}

static err_t build(struct policy *policy, const char *file, struct cursor flags, struct why *why)
{
	char word[1024];

	if (file)
		TRY(policy_read(policy, "p.toml", cursor_of_text(file), why));
	while (next_word(&flags, sizeof word, word)) {
		char *value = strchr(word, '=');
		size_t index = 0;

		if (value)
			*value++ = '\0';
		while (policy_flag_at(index) && strcmp(policy_flag_at(index)->name, word) != 0)
			index++;
		cr_assert(policy_flag_at(index), "no flag %s", word);
		TRY(policy_set_flag(policy, policy_flag_at(index), value, why));
	}
	return policy_finish(policy, give_mirror, why);
}

struct policy *try_policy(enum policy_mode mode, const char *file, const char *flags,
			  struct why *why)
{
	struct policy *policy = policy_new(mode);

	cr_assert(policy);
	why->text[0] = '\0';
	if (build(policy, file, cursor_of_text(flags), why) == ERR_NONE)
		return policy;
	policy_free(policy);
	return NULL;
}

struct policy *make_policy(enum policy_mode mode, const char *file, const char *flags)
{
	struct why why;
	struct policy *policy = try_policy(mode, file, flags, &why);

	cr_assert(policy, "%s: %s", flags, why.text);
	return policy;
}

struct address address_of(const char *text)
{
	struct address address;

	cr_assert_eq(address_parse(cursor_of_text(text), &address), ERR_NONE, "%s", text);
	return address;
}

struct decision ask(const struct policy *policy, const char *destination, const char *resolved)
{
	const struct address own[] = { address_of("44.9.9.8"), address_of("44.9.9.9") };
	struct cursor list = cursor_of_text(resolved ? resolved : "");
	struct addresses addresses = { 0 };
	struct destination parsed;
	struct decision decision;
	char word[ADDRESS_TEXT_SIZE];
	struct why why;

	cr_assert_eq(destination_parse(cursor_of_text(destination), 443, &why, &parsed), ERR_NONE);
	while (next_word(&list, sizeof word, word))
		addresses.items[addresses.count++] = address_of(word);
	memset(&decision, 1, sizeof decision);
	policy_decide(policy,
		      &(struct question){ .destination = &parsed,
					  .resolved = resolved ? &addresses : NULL,
					  .own = own,
					  .own_count = COUNT_OF(own) },
		      &decision);
	return decision;
}
