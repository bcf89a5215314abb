/* From a TOML document to settings. */
#include "base/disguise.h"
#include "policy/presets.h"
#include "policy/quote.h"
#include "policy/settings/setting.h"

#include <inttypes.h>
#include <stdio.h>

/* One table of the file, and the settings that may appear in it. */
struct section {
	struct policy_rules *rules;
	const char *name;
	const struct setting *(*setting_at)(size_t index);
	void *base; /* what the settings' offsets count from */
};

static struct origin origin_of(const struct policy_rules *rules, const struct toml_value *value)
{
	struct origin origin = rules->reading;

	origin.line = value->line;
	return origin;
}

#define FAIL_AT(rules, value, why, ...) \
	policy_blame(origin_of((rules), (value)), FAIL((why), ERR_SYNTAX, __VA_ARGS__), (why))

static MUST_USE err_t refuse_type(const struct given *given, const struct toml_value *value,
				  struct why *why)
{
	return FAIL_AT(given->rules, value, why, "%s must be %s, but this is %s",
		       given->setting->key, given->setting->type->expected,
		       toml_type_name(value->type));
}

/* Leaves `out` empty unless the value holds a relative path that starts at the file's folder. */
static void anchor_path(const struct given *given, struct buf *out)
{
	const char *text = (const char *)given->text.at;
	const char *path = given->setting->find_path && given->rules->anchor
				   ? given->setting->find_path(text)
				   : NULL;

	if (!path || strchr("/~", *path))
		return;
	buf_addf(out, "%.*s%s/", (int)(path - text), text, given->rules->anchor);
	buf_add(out, path, given->text.left - (size_t)(path - text));
}

static MUST_USE err_t read_item(struct given given, const struct toml_value *value, struct why *why)
{
	AUTO_BUF struct buf anchored = { .secret = true };
	char decimal[24];

	if (!(given.setting->type->accepts & TOML_BIT(value->type)))
		return refuse_type(&given, value, why);
	given.origin.line = value->line;
	given.key = value->key;
	given.text = value->text;
	if (value->type == TOML_INTEGER) {
		(void)snprintf(decimal, sizeof decimal, "%" PRId64, value->integer);
		given.text = cursor_of_text(decimal);
	}
	anchor_path(&given, &anchored);
	if (anchored.failed)
		return FAIL_MEMORY(why);
	if (anchored.len > 0)
		given.text = buf_view(&anchored);

	const err_t err = setting_apply(&given, why);

	if (err == ERR_SYNTAX)
		disguise_add_clue(disguise_in_text(value->key) ? value->key : value->text, why);
	return err;
}

/* A list is passed over as a whole, which must not lose the items from outside [box]. */
static bool joins_others(const struct given *given)
{
	return given->setting->also_under_box && given->setting->type->shape == SHAPE_LIST &&
	       setting_is_set(given->setting, given->rules) &&
	       !setting_origin(given->rules, given->field).for_boxes;
}

static MUST_USE err_t read_setting(const struct section *section, const struct setting *setting,
				   const struct toml_value *value, struct why *why)
{
	const struct setting_type *type = setting->type;
	struct given given = { .rules = section->rules,
			       .setting = setting,
			       .field = (char *)section->base + setting->offset,
			       .origin = origin_of(section->rules, value) };

	given.origin.for_boxes = strcmp(section->name, "box") == 0 && !joins_others(&given);
	if (type->shape == SHAPE_SINGLE)
		return read_item(given, value, why);
	if (type->begin && type->begin(&given, value, why) != ERR_NONE)
		return policy_blame(given.origin, ERR_SYNTAX, why);
	if (!type->begin && value->type != (type->shape == SHAPE_LIST ? TOML_ARRAY : TOML_TABLE))
		return refuse_type(&given, value, why);
	/* An empty list is a statement too. */
	setting_note_origin(&given);
	for (const struct toml_value *item = value->first; item; item = item->next)
		TRY(read_item(given, item, why));
	return ERR_NONE;
}

/* The table that a key belongs in, or NULL. */
static const char *home_of(struct cursor key)
{
	const struct setting *(*const lists[])(size_t) = { setting_at, path_setting_at };
	const struct setting *setting;

	for (size_t list = 0; list < COUNT_OF(lists); list++)
		for (size_t i = 0; (setting = lists[list](i)); i++)
			if (setting->key && cursor_is(key, setting->key))
				return setting->table;
	return cursor_is(key, "version") || cursor_is(key, "relative_to") ? "" : NULL;
}

static void offer(struct guess *guess, struct why *known, const char *word)
{
	guess_consider(guess, word);
	why_format(known, "%s%s%s", known->text, known->text[0] ? ", " : "", word);
}

static void offer_keys(const struct section *section, struct guess *guess, struct why *known)
{
	const struct setting *setting;
	const bool top = !section->name[0];
	const char *table = "";

	if (top)
		offer(guess, known, "version");
	for (size_t i = 0; (setting = section->setting_at(i)); i++) {
		if (setting->key && strcmp(setting->table, section->name) == 0)
			offer(guess, known, setting->key);
		if (top && strcmp(setting->table, table) != 0)
			offer(guess, known, setting->table);
		table = setting->table;
	}
	if (top) {
		offer(guess, known, "paths");
		offer(guess, known, "relative_to");
	}
}

static MUST_USE err_t refuse_key(const struct section *section, const struct toml_value *value,
				 struct why *why)
{
	const char *home = home_of(value->key);
	struct guess guess = { .typed = value->key };
	struct why remedy = { 0 };

	offer_keys(section, &guess, &remedy);
	if (home && home[0])
		why_format(&remedy, "it belongs under [%s]", home);
	else if (home)
		why_format(&remedy, "it belongs at the top, before any [table]");
	else if (guess.best)
		why_format(&remedy, "did you mean \"%s\"?", guess.best);
	else
		why_format(&remedy, "the keys here are %s", remedy.text);
	if (!section->name[0])
		return FAIL_AT(section->rules, value, why, "unknown key \"%s\"; %s",
			       quote(value->key).text, remedy.text);
	return FAIL_AT(section->rules, value, why, "unknown key \"%s\" in [%s]; %s",
		       quote(value->key).text, section->name, remedy.text);
}

static MUST_USE err_t read_member(const struct section *section, const struct toml_value *value,
				  struct why *why)
{
	const struct setting *setting;

	for (size_t i = 0; (setting = section->setting_at(i)); i++)
		if (setting->key && cursor_is(value->key, setting->key) &&
		    (strcmp(setting->table, section->name) == 0 ||
		     ((setting->needs >= WALL_FILES || setting->also_under_box) &&
		      strcmp(section->name, "box") == 0)))
			return read_setting(section, setting, value, why);
	return refuse_key(section, value, why);
}

static MUST_USE err_t expect_table(const struct policy_rules *rules, const char *name,
				   const struct toml_value *value, struct why *why)
{
	if (value->type != TOML_TABLE)
		return FAIL_AT(rules, value, why,
			       "this is %s, but must be a table; write [%s] with its keys below",
			       toml_type_name(value->type), name);
	return ERR_NONE;
}

static MUST_USE err_t read_section(const struct section *section, const struct toml_value *table,
				   struct why *why)
{
	TRY(expect_table(section->rules, section->name, table, why));
	for (const struct toml_value *value = table->first; value; value = value->next)
		TRY(read_member(section, value, why));
	return ERR_NONE;
}

static MUST_USE err_t check_path(const struct policy_rules *rules, const struct toml_value *table,
				 const struct path *path, struct why *why)
{
	if (path->wireguard[0] && (path->kind != PATH_DIRECT || path->password_env[0]))
		return FAIL_AT(rules, table, why,
			       "[paths.%s] has both wireguard and a proxy's keys; keep one kind",
			       path->name);
	if (path->kind == PATH_DIRECT && !path->wireguard[0])
		return FAIL_AT(rules, table, why,
			       "[paths.%s] has no url; add url = \"socks5h://HOST:PORT\", or "
			       "wireguard = \"FILE\"",
			       path->name);
	if (path->password_env[0] && path->password[0])
		return FAIL_AT(rules, table, why,
			       "[paths.%s] has a password in its url and a password_env; keep one",
			       path->name);
	if (path->password_env[0] && !path->user[0] && !rules->effective)
		return FAIL_AT(rules, table, why,
			       "[paths.%s] has a password_env but no user; write the url as "
			       "SCHEME://USER@HOST:PORT",
			       path->name);
	return ERR_NONE;
}

static MUST_USE err_t read_path(struct policy_rules *rules, const struct toml_value *table,
				struct why *why)
{
	struct policy *policy = &rules->policy;
	struct named_path *named = arena_take(&rules->arena, sizeof *named);

	if (!named)
		return FAIL_MEMORY(why);
	if (rules->path_count == POLICY_MAX_PATHS)
		return FAIL_AT(rules, table, why, "a policy has at most %d paths",
			       POLICY_MAX_PATHS);
	if (path_name_check(quote(table->key).text, why) != ERR_NONE)
		return FAIL_AT(rules, table, why, "%s", why->text);
	if (cursor_is(table->key, "direct"))
		return FAIL_AT(rules, table, why, "\"direct\" means no proxy; choose another name");
	rules->paths[rules->path_count++] = named;
	named->origin = origin_of(rules, table);
	TRY(cursor_to_text(table->key, sizeof named->path.name, named->path.name));
	TRY(read_section(&(struct section){ rules, "paths.NAME", path_setting_at, named }, table,
			 why));
	TRY(check_path(rules, table, &named->path, why));
	named->path.local_dns = named->dns == DNS_LOCAL;
	if (named->path.wireguard[0]) {
		named->path.kind = PATH_WIREGUARD;
		return strings_add(&policy->wireguard_files, named->path.wireguard) == ERR_NONE
			       ? ERR_NONE
			       : FAIL_MEMORY(why);
	}
	named->path.remote_dns = named->dns == DNS_REMOTE;
	if (named->path.password[0] &&
	    strings_add(&policy->password_files, rules->reading.file) != ERR_NONE)
		return FAIL_MEMORY(why);
	if (named->path.password_env[0] &&
	    strings_add(&policy->password_variables, named->path.password_env) != ERR_NONE)
		return FAIL_MEMORY(why);
	return ERR_NONE;
}

static MUST_USE err_t read_paths(struct policy_rules *rules, const struct toml_value *paths,
				 struct why *why)
{
	TRY(expect_table(rules, "paths.NAME", paths, why));
	for (const struct toml_value *table = paths->first; table; table = table->next)
		TRY(read_path(rules, table, why));
	return ERR_NONE;
}

/* What policy_write() adds: the mode, and a list of rules for each preset. */
static MUST_USE err_t read_effective(struct policy_rules *rules, const struct toml_value *table,
				     struct why *why)
{
	const struct preset *preset;

	if (!rules->effective)
		return FAIL_AT(
			rules, table, why,
			"[effective] appears only in a run's own copy of its policy; remove it "
			"to use that copy again");
	for (const struct toml_value *value = table->first; value; value = value->next) {
		if (cursor_is(value->key, "guarded")) {
			rules->mode =
				cursor_is(value->text, "false") ? POLICY_OPEN : POLICY_GUARDED;
			continue;
		}
		TRY(preset_find(value->key, why, &preset));
		for (const struct toml_value *rule = value->first; rule; rule = rule->next)
			TRY(policy_add_preset_rule(rules, preset->name, origin_of(rules, rule),
						   rule->text, why));
	}
	return ERR_NONE;
}

static MUST_USE err_t read_top(struct policy_rules *rules, const struct toml_value *value,
			       struct why *why)
{
	struct section section = { rules, "", setting_at, rules };
	const struct setting *setting;

	if (cursor_is(value->key, "version") || cursor_is(value->key, "relative_to"))
		return ERR_NONE;
	if (cursor_is(value->key, "paths"))
		return read_paths(rules, value, why);
	if (cursor_is(value->key, "effective"))
		return read_effective(rules, value, why);
	for (size_t i = 0; (setting = setting_at(i)); i++) {
		if (setting->table[0] && cursor_is(value->key, setting->table)) {
			section.name = setting->table;
			return read_section(&section, value, why);
		}
	}
	return read_member(&section, value, why);
}

static MUST_USE err_t choose_anchor(struct policy_rules *rules, struct policy_file file,
				    const struct toml_value *value, struct why *why)
{
	const bool to_file = value ? cursor_is(value->text, "file") : file.found;

	if (value && !to_file && !cursor_is(value->text, "current"))
		return FAIL_AT(rules, value, why, "relative_to must be \"file\" or \"current\"");
	if (value && to_file && !file.folder)
		return FAIL_AT(rules, value, why,
			       "this policy is in no folder; remove relative_to, or save it");
	rules->anchor = to_file ? file.folder : NULL;
	return ERR_NONE;
}

err_t policy_read_file(struct policy *policy, struct policy_file file, struct cursor text,
		       struct why *why)
{
	struct policy_rules *rules = policy->rules;
	AUTO_TOML struct toml document = { 0 };

	if (policy->files.count == POLICY_MAX_FILES)
		return FAIL(why, ERR_LIMIT, "%s: a policy has at most %d files; merge some",
			    file.name, POLICY_MAX_FILES);
	if (strings_add(&policy->files, file.name) != ERR_NONE)
		return FAIL_MEMORY(why);
	rules->reading = (struct origin){ .file = policy->files.items[policy->files.count - 1],
					  .found = file.found };
	TRY(toml_read(file.name, text, why, &document));

	/* First, because a later version's keys would be reported as misspelt. */
	const struct toml_value *version = toml_get(&document, document.root, "version");

	if (version && (version->type != TOML_INTEGER || version->integer != 1))
		return FAIL_AT(rules, version, why,
			       "unknown version; this Postern reads only version = 1, a number");
	TRY(choose_anchor(rules, file, toml_get(&document, document.root, "relative_to"), why));
	for (const struct toml_value *value = document.root->first; value; value = value->next)
		if (!file.own_table || !cursor_is(value->key, file.own_table))
			TRY(read_top(rules, value, why));
	if (!version)
		return FAIL_AT(rules, document.root, why,
			       "the version is missing; start the file with version = 1");
	return ERR_NONE;
}
