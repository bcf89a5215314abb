#include "agent/settings.h"

#include "base/lex.h"
#include "base/text.h"

#include <inttypes.h>

/* Claude Code remembers a key that the user approved by so many of its last bytes. */
enum { PLACEHOLDER_END_BYTES = 20 };

enum settings_format settings_format_of(const char *path)
{
	const char *dot = strrchr(path, '.');

	return !dot                        ? SETTINGS_NONE
	       : strcmp(dot, ".json") == 0 ? SETTINGS_JSON
	       : strcmp(dot, ".toml") == 0 ? SETTINGS_TOML
					   : SETTINGS_NONE;
}

static err_t fill(struct cursor text, const struct settings_marks *marks, struct buf *out)
{
	const size_t len = marks ? strlen(marks->placeholder) : 0;

	if (text.left > 0 && memchr(text.at, '\0', text.left))
		return ERR_SYNTAX;
	while (text.left > 0) {
		if (marks && cursor_eat(&text, "{workspace}")) {
			buf_add_text(out, marks->workspace);
		} else if (marks && cursor_eat(&text, "{placeholder}")) {
			buf_add_text(out, marks->placeholder);
		} else if (marks && cursor_eat(&text, "{placeholder_end}")) {
			buf_add_text(out,
				     marks->placeholder + (len > PLACEHOLDER_END_BYTES
								   ? len - PLACEHOLDER_END_BYTES
								   : 0));
		} else {
			buf_add_u8(out, text.at[0]);
			TRY(cursor_skip(&text, 1));
		}
	}
	return buf_status(out);
}

/* Takes `item`, which may be NULL. A NULL `key` is for a list. */
static err_t attach(cJSON *parent, const char *key, cJSON *item)
{
	if (item &&
	    (key ? cJSON_AddItemToObject(parent, key, item) : cJSON_AddItemToArray(parent, item)))
		return ERR_NONE;
	cJSON_Delete(item);
	return ERR_MEMORY;
}

/* Numbers and dates stay text, so that they are written as they were read. */
static cJSON *node_for(const struct toml_value *value, const char *text)
{
	AUTO_BUF struct buf decimal = { 0 };

	if (value->type == TOML_TABLE || value->type == TOML_ARRAY)
		return value->type == TOML_TABLE ? cJSON_CreateObject() : cJSON_CreateArray();
	if (value->type == TOML_STRING)
		return cJSON_CreateString(text);
	if (value->type == TOML_BOOLEAN)
		return cJSON_CreateBool(value->integer != 0);
	if (value->type != TOML_INTEGER)
		return cJSON_CreateRaw(text);
	buf_addf(&decimal, "%" PRId64, value->integer);
	return decimal.failed ? NULL : cJSON_CreateRaw(buf_text(&decimal));
}

/* Without `marks` the values are a whole file's, and `to` starts empty. */
// NOLINTNEXTLINE(misc-no-recursion): TOML_MAX_DEPTH bounds it.
err_t settings_set(cJSON *to, const struct toml_value *values, const struct settings_marks *marks)
{
	for (const struct toml_value *value = values->first; value; value = value->next) {
		AUTO_BUF struct buf name = { 0 }, text = { .secret = true };

		TRY(fill(value->key, marks, &name));
		TRY(fill(value->text, marks, &text));

		const char *key = values->type == TOML_TABLE ? buf_text(&name) : NULL;
		cJSON *node = key && marks ? cJSON_GetObjectItemCaseSensitive(to, key) : NULL;

		if (value->type != TOML_TABLE || !cJSON_IsObject(node)) {
			if (node)
				cJSON_Delete(cJSON_DetachItemViaPointer(to, node));
			node = node_for(value, buf_text(&text));
			TRY(attach(to, key, node));
		}
		TRY(settings_set(node, value, marks));
	}
	return ERR_NONE;
}

static err_t read_toml(struct cursor text, struct why *why, cJSON **out)
{
	AUTO_TOML struct toml document = { 0 };

	if (toml_read("", text, why, &document) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX, "not valid TOML: line %s", why->text + strlen(":"));
	why_format(why, "a string holds a NUL");
	*out = cJSON_CreateObject();
	return *out ? settings_set(*out, document.root, NULL) : ERR_MEMORY;
}

/* cJSON_Minify() would take an escaped backslash at the end of a string for an escaped quote. */
static void add_less_comments(struct cursor text, struct buf *out)
{
	bool in_string = false;

	for (uint8_t byte; text.left > 0;) {
		if (!in_string && cursor_eat(&text, "//")) {
			(void)cursor_field(&text, '\n');
			buf_add_u8(out, '\n');
		} else if (!in_string && cursor_eat(&text, "/*")) {
			while (!cursor_eat(&text, "*/") && cursor_u8(&text, &byte) == ERR_NONE)
				buf_add_u8(out, byte == '\n' ? '\n' : ' ');
		} else if (cursor_u8(&text, &byte) == ERR_NONE) {
			buf_add_u8(out, byte);
			in_string ^= byte == '"';
			if (byte == '\\' && cursor_u8(&text, &byte) == ERR_NONE)
				buf_add_u8(out, byte);
		}
	}
}

static err_t read_json(struct cursor text, struct why *why, cJSON **out)
{
	AUTO_BUF struct buf plain = { .secret = true };

	lex_skip_byte_order_mark(&text);
	add_less_comments(text, &plain);
	TRY(buf_status(&plain));
	if (json_read(cursor_trim(buf_view(&plain)).left > 0 ? buf_view(&plain)
							     : cursor_of_text("{}"),
		      why, out) != ERR_NONE)
		return ERR_SYNTAX;
	return cJSON_IsObject(*out) ? ERR_NONE : FAIL(why, ERR_SYNTAX, "not a JSON object");
}

err_t settings_read(enum settings_format format, struct cursor text, struct why *why, cJSON **out)
{
	AUTO_JSON cJSON *settings = NULL;

	TRY(format == SETTINGS_TOML ? read_toml(text, why, &settings)
				    : read_json(text, why, &settings));
	*out = settings;
	settings = NULL;
	return ERR_NONE;
}

static void add_key(const char *key, struct buf *out)
{
	if (text_is_word(cursor_of_text(key), "-_"))
		buf_add_text(out, key);
	else
		toml_add_string(out, cursor_of_text(key));
}

// NOLINTNEXTLINE(misc-no-recursion): TOML_MAX_DEPTH bounds it.
static void add_inline(const cJSON *value, struct buf *out)
{
	if (value->string) {
		add_key(value->string, out);
		buf_add_text(out, " = ");
	}
	if (cJSON_IsString(value)) {
		toml_add_string(out, cursor_of_text(value->valuestring));
	} else if (cJSON_IsRaw(value)) {
		buf_add_text(out, value->valuestring);
	} else if (cJSON_IsBool(value)) {
		buf_add_text(out, cJSON_IsTrue(value) ? "true" : "false");
	} else {
		buf_add_text(out, cJSON_IsObject(value) ? "{" : "[");
		for (const cJSON *item = value->child; item; item = item->next) {
			add_inline(item, out);
			buf_add_text(out, item->next ? ", " : "");
		}
		buf_add_text(out, cJSON_IsObject(value) ? "}" : "]");
	}
}

/* Tables of the top get a header; those below are inline, so no name is written twice. */
static void write_toml(const cJSON *settings, struct buf *out)
{
	for (const cJSON *member = settings->child; member; member = member->next) {
		if (cJSON_IsObject(member))
			continue;
		add_inline(member, out);
		buf_add_u8(out, '\n');
	}
	for (const cJSON *table = settings->child; table; table = table->next) {
		if (!cJSON_IsObject(table))
			continue;
		buf_add_text(out, "\n[");
		add_key(table->string, out);
		buf_add_text(out, "]\n");
		for (const cJSON *member = table->child; member; member = member->next) {
			add_inline(member, out);
			buf_add_u8(out, '\n');
		}
	}
}

void settings_write(enum settings_format format, const cJSON *settings, struct buf *out)
{
	if (format == SETTINGS_TOML) {
		write_toml(settings, out);
		return;
	}

	AUTO_FREE char *text = cJSON_Print(settings);

	out->failed |= !text;
	buf_addf(out, "%s\n", text ?: "");
}
