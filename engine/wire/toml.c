/* The structure of a document: lines, tables, arrays and dotted keys. */
#include "base/disguise.h"
#include "base/lex.h"
#include "base/text.h"
#include "wire/toml_reader.h"

void toml_fini(struct toml *document)
{
	arena_fini(&document->arena);
	map_fini(&document->members);
	document->root = NULL;
}

const struct toml_value *toml_get(const struct toml *document, const struct toml_value *table,
				  const char *key)
{
	return map_get(&document->members, (uintptr_t)table, cursor_of_text(key));
}

const char *toml_type_name(enum toml_type type)
{
	static const char *const names[] = {
		[TOML_TABLE] = "a table",
		[TOML_ARRAY] = "a list",
		[TOML_STRING] = "a string",
		[TOML_INTEGER] = "a whole number",
		[TOML_BOOLEAN] = "a boolean",
		[TOML_FLOAT] = "a fractional number",
		[TOML_OFFSET_DATE_TIME] = "a date and time",
		[TOML_LOCAL_DATE_TIME] = "a date and time",
		[TOML_LOCAL_DATE] = "a date",
		[TOML_LOCAL_TIME] = "a time",
	};

	return names[type];
}

/* No part of the grammar admits other controls or bad UTF-8, so one pass settles that for all. */
static MUST_USE err_t check_characters(struct toml_reader *r)
{
	struct toml_reader scan = *r;
	const char *disguise = disguise_of_file(r->in);
	uint32_t point;

	if (disguise)
		return FAIL(r->why, ERR_SYNTAX, "%s", disguise);
	while (scan.in.left > 0) {
		if (toml_peek(&scan) < 0x20 && toml_eat_line_end(&scan))
			continue;
		r->line = scan.line;
		if (text_read_utf8(&scan.in, &point) != ERR_NONE)
			return FAIL(r->why, ERR_SYNTAX,
				    "this line is not UTF-8; save the file as UTF-8");
		if (point == '\r')
			return FAIL(r->why, ERR_SYNTAX,
				    "a line ends in CR alone; save the file with LF or CRLF");
		if ((point < 0x20 && point != '\t') || point == 0x7f)
			return FAIL(r->why, ERR_SYNTAX, "remove the control character U+%04X",
				    (unsigned)point);
	}
	r->line = 1;
	return ERR_NONE;
}

static MUST_USE err_t keep_text(struct toml_reader *r, struct cursor text, struct cursor *out)
{
	const char *copy = arena_copy(&r->document->arena, text);

	if (!copy)
		return ERR_MEMORY;
	*out = cursor_of(copy, text.left);
	return ERR_NONE;
}

/* A new last member, an empty table so far. In a table, its key is r->word. */
static MUST_USE err_t add_member(struct toml_reader *r, struct toml_value *parent,
				 enum toml_made made, struct toml_value **out)
{
	if (parent->depth == TOML_MAX_DEPTH)
		return FAIL(r->why, ERR_LIMIT, "values are nested more than %d deep",
			    TOML_MAX_DEPTH);
	if (r->value_count++ == TOML_MAX_VALUES)
		return FAIL(r->why, ERR_LIMIT, "the file has more than %d values", TOML_MAX_VALUES);

	struct toml_value *member = arena_take(&r->document->arena, sizeof *member);

	if (!member)
		return ERR_MEMORY;
	*member = (struct toml_value){ .made = made, .line = r->line, .depth = parent->depth + 1 };
	member->key = member->text = cursor_of_text("");
	if (parent->type == TOML_TABLE) {
		TRY(keep_text(r, buf_view(&r->word), &member->key));
		TRY(map_add(&r->document->members, (uintptr_t)parent, member->key, member));
	}
	*(parent->last ? &parent->last->next : &parent->first) = member;
	parent->last = member;
	*out = member;
	return ERR_NONE;
}

static struct toml_value *find_member(const struct toml_reader *r, const struct toml_value *table)
{
	return map_get(&r->document->members, (uintptr_t)table, buf_view(&r->word));
}

static MUST_USE err_t refuse_again(const struct toml_reader *r, const struct toml_value *earlier)
{
	return FAIL(r->why, ERR_SYNTAX, "this key was already defined on line %u; merge the two",
		    earlier->line);
}

/* Moves *table to its member r->word. `made` tells a header from a dotted key. */
static MUST_USE err_t descend(struct toml_reader *r, enum toml_made made, struct toml_value **table)
{
	struct toml_value *member = find_member(r, *table);

	if (!member)
		return add_member(r, *table, made, table);
	if (member->made == TOML_MADE_INLINE ||
	    (made == TOML_MADE_BY_DOTS && member->made == TOML_MADE_BY_HEADER))
		return refuse_again(r, member);
	if (made == TOML_MADE_BY_DOTS)
		member->made = made;
	*table = member->type == TOML_ARRAY ? member->last : member;
	return ERR_NONE;
}

/* Follows all parts of a dotted key but the last, which is left in r->word. */
static MUST_USE err_t read_key_path(struct toml_reader *r, enum toml_made made,
				    struct toml_value **table)
{
	for (;;) {
		toml_skip_blanks(r);
		TRY(toml_read_key(r));
		toml_skip_blanks(r);
		if (!cursor_eat(&r->in, "."))
			return ERR_NONE;
		TRY(descend(r, made, table));
	}
}

static void skip_comment(struct toml_reader *r)
{
	toml_skip_blanks(r);
	if (toml_peek(r) != '#')
		return;
	while (toml_peek(r) != '\n' && cursor_skip(&r->in, 1) == ERR_NONE)
		continue;
}

static void skip_empty_lines(struct toml_reader *r)
{
	do
		skip_comment(r);
	while (toml_eat_line_end(r));
}

/* NOLINTBEGIN(misc-no-recursion): add_member() bounds the depth. */
static MUST_USE err_t read_value(struct toml_reader *r, struct toml_value *value);

static MUST_USE err_t read_pair(struct toml_reader *r, struct toml_value *table)
{
	TRY(read_key_path(r, TOML_MADE_BY_DOTS, &table));
	if (!cursor_eat(&r->in, "="))
		return FAIL(r->why, ERR_SYNTAX, "a key must be followed by '='; write key = value");

	struct toml_value *value = find_member(r, table);

	if (value)
		return refuse_again(r, value);
	TRY(add_member(r, table, TOML_MADE_INLINE, &value));
	toml_skip_blanks(r);
	return read_value(r, value);
}

static MUST_USE err_t read_array(struct toml_reader *r, struct toml_value *array)
{
	struct toml_value *item;

	array->type = TOML_ARRAY;
	do {
		skip_empty_lines(r);
		if (toml_peek(r) == ']' || r->in.left == 0)
			break;
		TRY(add_member(r, array, TOML_MADE_INLINE, &item));
		TRY(read_value(r, item));
		skip_empty_lines(r);
	} while (cursor_eat(&r->in, ","));
	if (cursor_eat(&r->in, "]"))
		return ERR_NONE;
	if (r->in.left == 0)
		r->line = array->line;
	return FAIL(r->why, ERR_SYNTAX, "a ',' or ']' is missing in the list that opens on line %u",
		    array->line);
}

static MUST_USE err_t read_inline_table(struct toml_reader *r, struct toml_value *table)
{
	toml_skip_blanks(r);
	if (cursor_eat(&r->in, "}"))
		return ERR_NONE;
	do {
		TRY(read_pair(r, table));
		toml_skip_blanks(r);
	} while (cursor_eat(&r->in, ","));
	if (!cursor_eat(&r->in, "}"))
		return FAIL(r->why, ERR_SYNTAX,
			    "a ',' or '}' is missing; a table in braces must stay on one line");
	return ERR_NONE;
}

static MUST_USE err_t read_value(struct toml_reader *r, struct toml_value *value)
{
	if (cursor_eat(&r->in, "["))
		return read_array(r, value);
	if (cursor_eat(&r->in, "{"))
		return read_inline_table(r, value);
	if (toml_peek(r) != '"' && toml_peek(r) != '\'') {
		TRY(toml_read_scalar(&r->in, r->why, value));
		return keep_text(r, value->text, &value->text);
	}
	value->type = TOML_STRING;
	TRY(toml_read_string(r));
	return keep_text(r, buf_view(&r->word), &value->text);
}
/* NOLINTEND(misc-no-recursion) */

static MUST_USE err_t open_table(struct toml_reader *r, struct toml_value **table)
{
	struct toml_value *member = find_member(r, *table);

	if (!member)
		return add_member(r, *table, TOML_MADE_BY_HEADER, table);
	if (member->made != TOML_MADE_ON_THE_WAY)
		return refuse_again(r, member);
	member->made = TOML_MADE_BY_HEADER;
	member->line = r->line;
	*table = member;
	return ERR_NONE;
}

static MUST_USE err_t open_table_in_array(struct toml_reader *r, struct toml_value **table)
{
	struct toml_value *array = find_member(r, *table);

	if (!array) {
		TRY(add_member(r, *table, TOML_MADE_BY_HEADER, &array));
		array->type = TOML_ARRAY;
	}
	if (array->type != TOML_ARRAY || array->made != TOML_MADE_BY_HEADER)
		return refuse_again(r, array);
	return add_member(r, array, TOML_MADE_BY_HEADER, table);
}

/* After the first '['. */
static MUST_USE err_t read_header(struct toml_reader *r, struct toml_value **table)
{
	const bool in_array = cursor_eat(&r->in, "[");
	const char *closing = in_array ? "]]" : "]";

	*table = r->document->root;
	TRY(read_key_path(r, TOML_MADE_ON_THE_WAY, table));
	if (!cursor_eat(&r->in, closing))
		return FAIL(r->why, ERR_SYNTAX, "a table's name must be followed by '%s'", closing);
	return in_array ? open_table_in_array(r, table) : open_table(r, table);
}

static MUST_USE err_t read_document(struct toml_reader *r)
{
	struct toml_value *table = arena_take(&r->document->arena, sizeof *table);

	if (!table)
		return ERR_MEMORY;
	table->line = 1;
	r->document->root = table;
	if (r->in.left > TOML_MAX_BYTES)
		return FAIL(r->why, ERR_LIMIT, "the file is larger than %d MiB",
			    TOML_MAX_BYTES >> 20);
	lex_skip_byte_order_mark(&r->in);
	TRY(check_characters(r));
	for (skip_empty_lines(r); r->in.left > 0; skip_empty_lines(r)) {
		TRY(cursor_eat(&r->in, "[") ? read_header(r, &table) : read_pair(r, table));
		skip_comment(r);
		if (r->in.left > 0 && !toml_eat_line_end(r))
			return FAIL(r->why, ERR_SYNTAX,
				    "the line should end here; put text in \"quotes\", a list in "
				    "[brackets] and a comment after #");
	}
	return ERR_NONE;
}

/* Without its comment, or anything else after a '#'. */
static struct cursor line_numbered(struct cursor text, unsigned number)
{
	struct cursor line = { 0 };

	lex_skip_byte_order_mark(&text);
	while (number-- > 0)
		line = cursor_field(&text, '\n');
	return cursor_field(&line, '#');
}

err_t toml_read(const char *file_name, struct cursor text, struct why *why, struct toml *out)
{
	struct toml document = { 0 };
	struct toml_reader r = {
		.in = text, .line = 1, .word.secret = true, .document = &document, .why = why
	};
	const err_t err = read_document(&r);

	buf_fini(&r.word);
	if (err == ERR_NONE) {
		*out = document;
		return ERR_NONE;
	}
	toml_fini(&document);
	if (err == ERR_SYNTAX)
		disguise_add_clue(line_numbered(text, r.line), why);
	return FAIL(why, err, "%s:%u: %s", file_name, r.line,
		    err == ERR_MEMORY ? "out of memory" : why->text);
}
