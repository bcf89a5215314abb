/* TOML is read whole and written anew, each table of the top under a header. */
#include "wire/toml.h"

#include "base/text.h"
#include "box/scrub/formats.h"

struct writing {
	const struct scrub_rules *rules;
	struct scrubbed *out;
};

static bool spells_login(const struct toml_value *value, struct scrubbed *out)
{
	if (value->type == TOML_STRING)
		return scrub_withholds_value(value->text, out);
	/* As in ["publish", "--token", "..."]. */
	for (const struct toml_value *item = value->first; value->type == TOML_ARRAY && item;
	     item = item->next)
		if (spells_login(item, out) ||
		    (item->type == TOML_STRING && scrub_matches("--token --password", item->text) &&
		     scrub_withholds(item->text, out)))
			return true;
	return false;
}

static bool stays(const struct toml_value *table, const struct toml_value *member,
		  struct scrubbed *out)
{
	const bool is_name = member->type == TOML_TABLE && scrub_holds_names(table->key);

	return (is_name || !scrub_withholds(member->key, out)) && !spells_login(member, out);
}

static err_t add_string(const struct writing *w, struct cursor key, struct cursor text)
{
	AUTO_BUF struct buf kept = { 0 };

	TRY(scrub_add_value(w->rules, key, text, &kept, w->out));
	toml_add_string(&w->out->text, buf_view(&kept));
	return ERR_NONE;
}

static err_t add_key(const struct writing *w, struct cursor key)
{
	if (!text_is_word(key, "-_"))
		return add_string(w, cursor_of_text(""), key);
	buf_add_cursor(&w->out->text, key);
	return ERR_NONE;
}

static err_t add_value(const struct writing *w, struct cursor key, const struct toml_value *value);

static err_t add_member(const struct writing *w, const struct toml_value *member)
{
	TRY(add_key(w, member->key));
	buf_add_text(&w->out->text, " = ");
	return add_value(w, member->key, member);
}

static err_t add_value(const struct writing *w, struct cursor key, const struct toml_value *value)
{
	const bool is_table = value->type == TOML_TABLE;
	struct buf *text = &w->out->text;
	const char *comma = "";

	if (value->type == TOML_STRING)
		return add_string(w, key, value->text);
	if (!is_table && value->type != TOML_ARRAY) {
		buf_add_cursor(text, value->text);
		return ERR_NONE;
	}
	buf_add_text(text, is_table ? "{" : "[");
	for (const struct toml_value *member = value->first; member; member = member->next) {
		if (is_table && !stays(value, member, w->out))
			continue;
		buf_add_text(text, comma);
		TRY(is_table ? add_member(w, member) : add_value(w, key, member));
		comma = ", ";
	}
	buf_add_text(text, is_table ? "}" : "]");
	return ERR_NONE;
}

static err_t add_lines(const struct writing *w, const struct toml_value *table, bool with_tables)
{
	for (const struct toml_value *member = table->first; member; member = member->next) {
		if ((member->type == TOML_TABLE && !with_tables) || !stays(table, member, w->out))
			continue;
		TRY(add_member(w, member));
		buf_add_u8(&w->out->text, '\n');
	}
	return ERR_NONE;
}

err_t scrub_toml(const struct scrub_rules *rules, struct cursor text, struct scrubbed *out)
{
	const struct writing w = { rules, out };
	AUTO_TOML struct toml document = { 0 };
	struct why why;
	const err_t err = toml_read("", text, &why, &document);

	if (err != ERR_NONE)
		return err == ERR_MEMORY ? err : ERR_SYNTAX;
	TRY(add_lines(&w, document.root, false));
	for (const struct toml_value *table = document.root->first; table; table = table->next) {
		if (table->type != TOML_TABLE || !stays(document.root, table, out))
			continue;
		buf_add_u8(&out->text, '[');
		TRY(add_key(&w, table->key));
		buf_add_text(&out->text, "]\n");
		TRY(add_lines(&w, table, true));
	}
	return ERR_NONE;
}
