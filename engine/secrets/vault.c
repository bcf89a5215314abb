#include "secrets/vault.h"

/* A match's owner is its secret's index, with this bit for the placeholder. */
enum { OWNER_PLACEHOLDER = 0x100 };

err_t vault_init(const struct secret_settings *settings, struct why *why, struct vault *out)
{
	*out = (struct vault){ 0 };
	TRY(secret_plan_init(settings, why, &out->plan));
	out->values = matcher_new();
	out->values_and_placeholders = matcher_new();
	return out->values && out->values_and_placeholders ? ERR_NONE : FAIL_MEMORY(why);
}

static MUST_USE err_t learn(struct vault *vault, size_t index, struct cursor value)
{
	struct buf *known = &vault->secrets[index].known;

	TRY(matcher_add(vault->values, value, (unsigned)index));
	TRY(matcher_add(vault->values_and_placeholders, value, (unsigned)index));
	if (value.left > vault->longest_bytes)
		vault->longest_bytes = value.left;
	known->secret = true;
	buf_add_cursor(known, value);
	buf_add_u8(known, '\0');
	return buf_status(known);
}

static MUST_USE err_t set_value(struct secret *secret, struct cursor value)
{
	buf_fini(&secret->value);
	secret->value.secret = true;
	buf_add_cursor(&secret->value, value);
	return buf_status(&secret->value);
}

err_t vault_fill(struct vault *vault, size_t index, struct cursor value, const char *placeholder)
{
	struct secret *secret = &vault->secrets[index];

	REQUIRE(index < vault->plan.secret_count);
	TRY(cursor_to_text(cursor_of_text(placeholder), PLACEHOLDER_SIZE, secret->placeholder));
	TRY(learn(vault, index, value));
	TRY(matcher_add(vault->values_and_placeholders, cursor_of_text(placeholder),
			(unsigned)index | OWNER_PLACEHOLDER));
	return set_value(secret, value);
}

static bool is_known(const struct secret *secret, struct cursor value)
{
	for (struct cursor rest = buf_view(&secret->known); rest.left > 0;)
		if (cursor_equal(cursor_field(&rest, '\0'), value))
			return true;
	return false;
}

err_t vault_renew(struct vault *vault, size_t index, struct cursor value, enum renewed *out)
{
	struct secret *secret = &vault->secrets[index];

	REQUIRE(index < vault->plan.secret_count);
	if (!is_known(secret, value)) {
		const bool is_full = vault->renewals == VAULT_MAX_RENEWALS;
		const err_t err = is_full ? ERR_LIMIT : learn(vault, index, value);

		*out = is_full ? RENEWED_TOO_OFTEN : RENEWED_UNFIT;
		if (err != ERR_NONE)
			return err == ERR_MEMORY ? err : ERR_NONE;
		vault->renewals++;
	}
	*out = cursor_equal(buf_view(&secret->value), value) ? RENEWED_SAME : RENEWED_CHANGED;
	return set_value(secret, value);
}

void vault_wipe(struct vault *vault)
{
	for (size_t i = 0; i < PLAN_MAX_SECRETS; i++) {
		buf_fini(&vault->secrets[i].value);
		buf_fini(&vault->secrets[i].known);
	}
	matcher_free(vault->values);
	matcher_free(vault->values_and_placeholders);
	vault->values = vault->values_and_placeholders = NULL;
}

void vault_fini(struct vault *vault)
{
	vault_wipe(vault);
	secret_plan_fini(&vault->plan);
}

void vault_put(const struct vault *vault, const struct secret_settings *settings, struct buf *out)
{
	strings_put(&settings->secrets, out);
	strings_put(&settings->inspect, out);
	strings_put(&settings->allow_requests, out);
	strings_put(&settings->deny_requests, out);
	strings_put(&settings->presets, out);
	buf_add_u8(out, settings->placeholders_in_bodies);
	for (size_t i = 0; i < vault->plan.secret_count; i++) {
		buf_add_string(out, buf_text(&vault->secrets[i].value));
		buf_add_string(out, vault->secrets[i].placeholder);
	}
}

static void settings_fini(struct secret_settings *settings)
{
	strings_fini(&settings->secrets);
	strings_fini(&settings->inspect);
	strings_fini(&settings->allow_requests);
	strings_fini(&settings->deny_requests);
	strings_fini(&settings->presets);
}

err_t vault_get(struct cursor *in, struct why *why, struct vault *out)
{
	__attribute__((cleanup(settings_fini))) struct secret_settings settings = { 0 };
	const char *value, *placeholder;
	uint8_t in_bodies;

	*out = (struct vault){ 0 };
	why_format(why, "the doors cannot take in the secrets");
	TRY(strings_get(in, &settings.secrets));
	TRY(strings_get(in, &settings.inspect));
	TRY(strings_get(in, &settings.allow_requests));
	TRY(strings_get(in, &settings.deny_requests));
	TRY(strings_get(in, &settings.presets));
	TRY(cursor_u8(in, &in_bodies));
	settings.placeholders_in_bodies = in_bodies;
	TRY(vault_init(&settings, why, out));
	for (size_t i = 0; i < out->plan.secret_count; i++) {
		TRY(cursor_string(in, &value));
		TRY(cursor_string(in, &placeholder));
		TRY(vault_fill(out, i, cursor_of_text(value), placeholder));
	}
	return ERR_NONE;
}

const char *vault_name_of(const struct vault *vault, const struct match *match)
{
	return vault->plan.secrets[match->owner & ~(unsigned)OWNER_PLACEHOLDER].name;
}

bool vault_is_placeholder(const struct match *match)
{
	return match->owner & OWNER_PLACEHOLDER;
}
