/* Which of an agent's settings the job may see. */
#include "agent/profile.h"
#include "agent/redact.h"
#include "agent/settings.h"
#include "base/text.h"
#include "box/scrub/scrub.h"

enum { MAX_DEPTH = 2 * TOML_MAX_DEPTH, MAX_PATTERN_BYTES = 64, MAX_NUMBER_BYTES = 7 };

/* Whatever their keys are called, the values in these go to a server or a program. */
#define VALUE_TABLES "env environment set headers http?headers *Headers query?params"
/* The keys in these are names that the user chose, which say nothing of a value. */
#define NAME_TABLES "mcp*servers model?providers profiles projects *plugins *marketplaces"
/* These name a variable in which the agent is to find a value. */
#define VARIABLE_KEYS "env?key env?http?headers"
/* As in ["-e", "NAME=VALUE"] and ["--header", "Name: value"]. */
#define VALUE_OPTIONS "-e --env -H --header --headers"

struct cleaning {
	const struct toml_value *rules;
	const char *workspace;
	struct strings *left_out;
	size_t depth;
	const char *keys[MAX_DEPTH]; /* from the top down to the setting at hand */
};

enum fit { FIT_NONE, FIT_ON_THE_WAY, FIT_WHOLE };

/* A pattern is keys with dots between, each of them a shell's pattern or {workspace}. */
static enum fit fit_of_pattern(const struct cleaning *c, struct cursor pattern)
{
	char part[MAX_PATTERN_BYTES];

	for (size_t i = 0; i < c->depth; i++) {
		if (cursor_to_text(cursor_field(&pattern, '.'), sizeof part, part) != ERR_NONE ||
		    !(strcmp(part, "{workspace}") == 0
			      ? strcmp(c->keys[i], c->workspace) == 0
			      : scrub_matches(part, cursor_of_text(c->keys[i]))))
			return FIT_NONE;
		if (pattern.left == 0)
			return FIT_WHOLE;
	}
	return FIT_ON_THE_WAY;
}

static enum fit fit_of(const struct cleaning *c, const char *list)
{
	enum fit best = FIT_NONE;

	for (const struct toml_value *pattern = c->rules ? profile_first(c->rules, list) : NULL;
	     pattern; pattern = pattern->next) {
		const enum fit fit = fit_of_pattern(c, pattern->text);

		best = fit > best ? fit : best;
	}
	return best;
}

static bool key_is(const struct cleaning *c, size_t up, const char *patterns)
{
	return c->depth > up && scrub_matches(patterns, cursor_of_text(c->keys[c->depth - 1 - up]));
}

static err_t note(const struct cleaning *c)
{
	AUTO_BUF struct buf name = { 0 };
	const size_t server_up = key_is(c, 3, NAME_TABLES) ? 2 : key_is(c, 2, NAME_TABLES) ? 1 : 0;

	if (server_up)
		buf_addf(&name, "%.40s's ", c->keys[c->depth - 1 - server_up]);
	buf_addf(&name, "%.60s", c->keys[c->depth - 1]);
	TRY(buf_status(&name));
	return strings_add(c->left_out, buf_text(&name));
}

/* "$NAME" or "${NAME}", perhaps after a scheme, with which the job could use a --secret. */
static bool is_reference(struct cursor text)
{
	(void)cursor_eat(&text, "Bearer ");
	if (cursor_eat(&text, "${"))
		return text.left > 1 && text.at[text.left - 1] == '}' &&
		       text_is_variable_name(cursor_of(text.at, text.left - 1));
	if (!cursor_eat(&text, "$") || !text_is_variable_name(text))
		return false;
	/* A password may start with a dollar. */
	for (size_t i = 0; i < text.left; i++)
		if (text.at[i] >= 'a')
			return false;
	return true;
}

static bool is_switch_or_number(struct cursor text)
{
	uint64_t number;

	return text.left == 0 || cursor_is_folded(text, "true") ||
	       cursor_is_folded(text, "false") ||
	       (text.left <= MAX_NUMBER_BYTES && cursor_decimal(text, UINT64_MAX, &number) == 0);
}

static bool names_credential(const struct cleaning *c, enum redact_kind kind)
{
	return c->depth > 0 && !key_is(c, 1, NAME_TABLES) && !key_is(c, 0, VARIABLE_KEYS) &&
	       redact_is_credential_name(cursor_of_text(c->keys[c->depth - 1]), kind);
}

/* `is_suspect` is for one whose place or name says that it may be a credential. */
static bool must_go(const struct cleaning *c, const cJSON *value, bool is_suspect)
{
	const struct cursor text = cursor_of_text(value->valuestring ?: "");

	if (cJSON_IsNumber(value) || cJSON_IsRaw(value))
		return names_credential(c, REDACT_PROSE);
	if (!cJSON_IsString(value) || is_reference(text))
		return false;
	if (is_switch_or_number(text))
		return text.left > 1 && names_credential(c, REDACT_PROSE);
	return is_suspect || redact_holds_private_key(text);
}

/* `option` is the item before it in a list, or "". */
static bool redact_item(struct cursor text, const char *option, struct buf *out)
{
	const struct cursor name = cursor_of(text.at, strcspn((const char *)text.at, "=:"));

	if (option[0] == '-' && !strchr(option, '=') && text.left > 0 && text.at[0] != '-' &&
	    redact_is_credential_name(cursor_of_text(option), REDACT_SETTING)) {
		buf_add_text(out, REDACTED);
		return true;
	}
	if (name.left < text.left && scrub_matches(VALUE_OPTIONS, cursor_of_text(option)) &&
	    text_is_word(name, "_-")) {
		if (is_reference(cursor_trim(
			    cursor_of(text.at + name.left + 1, text.left - name.left - 1))))
			return false;
		buf_addf(out, "%.*s" REDACTED, (int)name.left + 1, (const char *)text.at);
		return true;
	}
	return redact(text, REDACT_SETTING, out);
}

static err_t clean_string(const struct cleaning *c, cJSON *value, const char *option)
{
	AUTO_BUF struct buf kept = { 0 };
	const struct cursor text = cursor_of_text(value->valuestring);

	if (is_reference(text) || !redact_item(text, option, &kept))
		return buf_status(&kept);
	TRY(buf_status(&kept));
	return cJSON_SetValuestring(value, buf_text(&kept)) ? note(c) : ERR_MEMORY;
}

static err_t clean_all(struct cleaning *c, cJSON *parent, bool is_suspect);

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it.
static err_t clean_one(struct cleaning *c, cJSON *value, const char *option, bool is_suspect,
		       bool *goes)
{
	const enum fit only =
		c->rules && profile_first(c->rules, "only") ? fit_of(c, "only") : FIT_WHOLE;

	*goes = only == FIT_NONE || (only == FIT_ON_THE_WAY && !cJSON_IsObject(value));
	if (*goes || fit_of(c, "keep") == FIT_WHOLE)
		return ERR_NONE;
	is_suspect |= names_credential(c, REDACT_SETTING) ||
		      (key_is(c, 0, VALUE_TABLES) && !key_is(c, 0, VARIABLE_KEYS) &&
		       !key_is(c, 1, NAME_TABLES));
	*goes = fit_of(c, "drop") == FIT_WHOLE || must_go(c, value, is_suspect);
	if (*goes)
		return note(c);
	if (cJSON_IsString(value))
		return clean_string(c, value, option);
	TRY(clean_all(c, value, is_suspect));
	*goes = only == FIT_ON_THE_WAY && !value->child;
	return ERR_NONE;
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it.
static err_t clean_all(struct cleaning *c, cJSON *parent, bool is_suspect)
{
	const size_t depth = c->depth;
	const char *option = "";

	if (depth == MAX_DEPTH)
		return ERR_SYNTAX;
	for (cJSON *value = parent->child, *next; value; value = next) {
		bool goes;

		next = value->next;
		if (value->string)
			c->keys[c->depth++] = value->string;
		TRY(clean_one(c, value, option, is_suspect, &goes));
		c->depth = depth;
		option = !goes && !value->string && cJSON_IsString(value) ? value->valuestring : "";
		if (goes)
			cJSON_Delete(cJSON_DetachItemViaPointer(parent, value));
	}
	return ERR_NONE;
}

err_t settings_clean(cJSON *settings, const struct toml_value *rules, const char *workspace,
		     struct strings *left_out)
{
	struct cleaning cleaning = { .rules = rules, .workspace = workspace, .left_out = left_out };

	return clean_all(&cleaning, settings, false);
}
