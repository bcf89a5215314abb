#include "agent/profile.h"

#include "base/disguise.h"
#include "base/text.h"
#include "policy/quote.h"
#include "policy/secrets/binding.h"

enum shape { ONE_TEXT, TEXTS, TABLES, ANY_TABLE };

struct key {
	const char *name;
	enum shape shape;
	bool is_required;
	const char *(*objection)(const struct profile *profile, struct cursor text);
	const struct key *keys; /* of each of its tables */
};

static bool is_plain_path(struct cursor path)
{
	if (path.left == 0 || memchr(path.at, '~', path.left) || path.at[path.left - 1] == '/')
		return false;
	while (path.left > 0) {
		const struct cursor name = cursor_field(&path, '/');

		if (name.left == 0 || cursor_is(name, ".") || cursor_is(name, ".."))
			return false;
	}
	return true;
}

static const char *place_objection(UNUSED const struct profile *profile, struct cursor text)
{
	struct cursor last = { 0 };

	while (text.left > 0)
		last = cursor_field(&text, '|');
	return cursor_eat(&last, "~/") && is_plain_path(last)
		       ? NULL
		       : "must be a path in the home, as in \"~/.tool\" or \"$TOOL_HOME|~/.tool\", "
			 "with no \"..\" and no \"/\" at its end";
}

static const char *path_objection(const struct profile *profile, struct cursor text)
{
	if (strpbrk((const char *)text.at, "~|") || strchr("/$", text.at[0]))
		return place_objection(profile, text);
	if (!profile_member(profile->agent, "folder"))
		return "starts from the agent's folder, but [agent] has no folder; start it with "
		       "~/";
	return is_plain_path(text) ? NULL : "may have no \"..\", and no \"/\" at its end";
}

static bool ends_with(struct cursor text, const char *end)
{
	const size_t len = strlen(end);

	return text.left > len && cursor_is(cursor_of(text.at + text.left - len, len), end);
}

static const char *settings_objection(const struct profile *profile, struct cursor text)
{
	return ends_with(text, ".json") || ends_with(text, ".toml") ? path_objection(profile, text)
								    : "must end in .json or .toml";
}

static const char *secret_objection(UNUSED const struct profile *profile, struct cursor text)
{
	struct why unsaid;

	return secret_binding_check((const char *)text.at, &unsaid) == ERR_NONE
		       ? NULL
		       : "must be as for --secret, such as \"NAME=env:VARIABLE@HOST\"";
}

static const struct key login_keys[] = {
	{ "what", ONE_TEXT, .is_required = true },
	{ "secret", ONE_TEXT, .is_required = true, .objection = secret_objection },
	{ "file", ONE_TEXT, .objection = path_objection },
	{ "allow", .shape = TEXTS },
	{ "allow_requests", .shape = TEXTS },
	{ "env", .shape = TEXTS },
	{ 0 },
};

static const struct key carry_keys[] = {
	{ "what", ONE_TEXT, .is_required = true },
	{ "paths", TEXTS, .is_required = true, .objection = path_objection },
	{ "when", .shape = TEXTS },
	{ "only", .shape = TEXTS },
	{ "drop", .shape = TEXTS },
	{ "keep", .shape = TEXTS },
	{ 0 },
};

static const struct key set_keys[] = {
	{ "path", ONE_TEXT, .is_required = true, .objection = settings_objection },
	{ "values", ANY_TABLE, .is_required = true },
	{ "when", .shape = TEXTS },
	{ 0 },
};

static const struct key agent_keys[] = {
	{ "command", TEXTS, .is_required = true },
	{ "continue", .shape = TEXTS },
	{ "folder", ONE_TEXT, .objection = place_objection },
	{ "log_in", .shape = ONE_TEXT },
	{ "redirected_by", .shape = TEXTS },
	{ "side_requests", .shape = TEXTS },
	{ "login", TABLES, .keys = login_keys },
	{ "carry", TABLES, .keys = carry_keys },
	{ "set", TABLES, .keys = set_keys },
	{ 0 },
};

#define FAIL_AT(profile, value, why, format, ...)                                                 \
	FAIL((why), ERR_SYNTAX, "%s:%u: " format, buf_text(&(profile)->file_name), (value)->line, \
	     __VA_ARGS__)

static err_t refuse_key(const struct profile *profile, const struct key *keys,
			const struct toml_value *value, struct why *why)
{
	struct guess guess = { .typed = value->key };
	struct why remedy = { "the keys here are" };

	for (const struct key *key = keys; key->name; key++) {
		guess_consider(&guess, key->name);
		why_format(&remedy, "%s%s %s", remedy.text, key == keys ? "" : ",", key->name);
	}
	if (guess.best)
		why_format(&remedy, "did you mean \"%s\"?", guess.best);

	const err_t err = FAIL_AT(profile, value, why, "unknown key \"%s\"; %s",
				  quote(value->key).text, remedy.text);

	disguise_add_clue(value->key, why);
	return err;
}

static bool holds_nul(struct cursor text)
{
	return memchr(text.at, '\0', text.left);
}

/* What JSON and TOML can both hold. */
// NOLINTNEXTLINE(misc-no-recursion): TOML_MAX_DEPTH bounds it.
static err_t check_values(const struct profile *profile, const struct toml_value *value,
			  struct why *why)
{
	size_t count = 0;

	if (value->type > TOML_BOOLEAN || holds_nul(value->key) || holds_nul(value->text))
		return FAIL_AT(profile, value, why, "%s",
			       "a value must be a string with no \\u0000, a whole number, true, "
			       "false, a list or a table");
	for (const struct toml_value *item = value->first; item; item = item->next) {
		if (++count > PROFILE_MAX_ITEMS)
			return FAIL_AT(profile, item, why, "a list or table has at most %d items",
				       PROFILE_MAX_ITEMS);
		TRY(check_values(profile, item, why));
	}
	return ERR_NONE;
}

static err_t check_text(const struct profile *profile, const struct key *key,
			const struct toml_value *value, struct why *why)
{
	const char *objection = value->text.left == 0 ? "holds an empty string"
				: key->objection      ? key->objection(profile, value->text)
						      : NULL;

	return objection ? FAIL_AT(profile, value, why, "%s %s", key->name, objection) : ERR_NONE;
}

static err_t check_shape(const struct profile *profile, const struct key *key,
			 const struct toml_value *value, struct why *why)
{
	static const struct {
		enum toml_type type, item_type;
		const char *name;
	} shapes[] = {
		[ONE_TEXT] = { TOML_STRING, TOML_STRING, "a string" },
		[TEXTS] = { TOML_ARRAY, TOML_STRING, "a list of strings, as in [\"a\", \"b\"]" },
		[TABLES] = { TOML_ARRAY, TOML_TABLE, "a list of tables; write [[...]] above each" },
		[ANY_TABLE] = { TOML_TABLE, TOML_TABLE, "a table" },
	};
	bool fits = value->type == shapes[key->shape].type;

	for (const struct toml_value *item = value->first; item && key->shape != ANY_TABLE;
	     item = item->next)
		fits &= item->type == shapes[key->shape].item_type;
	return fits ? ERR_NONE
		    : FAIL_AT(profile, value, why, "%s must be %s", key->name,
			      shapes[key->shape].name);
}

// NOLINTNEXTLINE(misc-no-recursion): the tables of keys are two deep.
static err_t check_table(const struct profile *profile, const struct key *keys,
			 const struct toml_value *table, struct why *why)
{
	for (const struct toml_value *value = table->first; value; value = value->next) {
		const struct key *key = keys;

		while (key->name && !cursor_is(value->key, key->name))
			key++;
		if (!key->name)
			return refuse_key(profile, keys, value, why);
		TRY(check_shape(profile, key, value, why));
		if (key->shape == ONE_TEXT)
			TRY(check_text(profile, key, value, why));
		for (const struct toml_value *item = value->first; item && key->shape != ANY_TABLE;
		     item = item->next)
			TRY(key->keys ? check_table(profile, key->keys, item, why)
				      : check_text(profile, key, item, why));
	}
	for (const struct key *key = keys; key->name; key++)
		if (key->is_required && !(key->shape == TEXTS ? profile_first(table, key->name)
							      : profile_member(table, key->name)))
			return FAIL_AT(profile, table, why, "this table needs its \"%s\"",
				       key->name);
	return ERR_NONE;
}

err_t profile_read(struct profile *profile, struct why *why)
{
	if (profile->file_name.failed || profile->text.failed)
		return FAIL_MEMORY(why);
	TRY(toml_read(buf_text(&profile->file_name), buf_view(&profile->text), why,
		      &profile->document));
	profile->agent = toml_get(&profile->document, profile->document.root, PROFILE_TABLE);
	if (!profile->agent || profile->agent->type != TOML_TABLE)
		return FAIL_AT(profile, profile->document.root, why, "%s",
			       "a profile needs the table [agent], with command = [\"PROGRAM\"]");
	TRY(check_values(profile, profile->agent, why));
	return check_table(profile, agent_keys, profile->agent, why);
}

void profile_fini(struct profile *profile)
{
	buf_fini(&profile->file_name);
	buf_fini(&profile->text);
	toml_fini(&profile->document);
	*profile = (struct profile){ 0 };
}

const struct toml_value *profile_member(const struct toml_value *table, const char *key)
{
	const struct toml_value *member = table->first;

	while (member && !cursor_is(member->key, key))
		member = member->next;
	return member;
}

const char *profile_text(const struct toml_value *table, const char *key)
{
	const struct toml_value *member = profile_member(table, key);

	return member ? profile_item(member) : NULL;
}

const struct toml_value *profile_first(const struct toml_value *table, const char *list)
{
	const struct toml_value *member = profile_member(table, list);

	return member ? member->first : NULL;
}

void profile_place(const struct profile *profile, const char *path, struct buf *out)
{
	if (strchr(path, '~')) {
		buf_add_text(out, path);
		return;
	}
	for (struct cursor rest = cursor_of_text(profile_text(profile->agent, "folder"));
	     rest.left > 0;) {
		const struct cursor folder = cursor_field(&rest, '|');

		buf_addf(out, "%.*s/%s%s", CURSOR_ARGS(folder), path, rest.left > 0 ? "|" : "");
	}
}

void profile_fill(const char *text, const char *mark, const char *value, struct buf *out)
{
	for (const char *at; (at = strstr(text, mark)); text = at + strlen(mark)) {
		buf_add(out, text, (size_t)(at - text));
		buf_add_text(out, value);
	}
	buf_add_text(out, text);
}
