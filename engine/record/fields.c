#include "record/fields.h"

#include "base/text.h"

static void put_key(struct buf *fields, enum field_kind kind, const char *key)
{
	buf_add_u8(fields, (uint8_t)kind);
	buf_add_string(fields, key);
}

void fields_text(struct buf *fields, const char *key, const char *value)
{
	put_key(fields, FIELD_TEXT, key);
	buf_add_string(fields, value);
}

void fields_number(struct buf *fields, const char *key, uint64_t value)
{
	put_key(fields, FIELD_NUMBER, key);
	buf_add_u64(fields, value);
}

void fields_flag(struct buf *fields, const char *key, bool value)
{
	put_key(fields, FIELD_FLAG, key);
	buf_add_u64(fields, value);
}

void fields_list(struct buf *fields, const char *key, const struct strings *values)
{
	put_key(fields, FIELD_LIST, key);
	strings_put(values, fields);
}

static bool is_key(const char *key)
{
	const size_t len = strspn(key, "abcdefghijklmnopqrstuvwxyz0123456789_");

	return ascii_is_letter((uint8_t)key[0]) && key[len] == '\0' && len <= FIELD_KEY_MAX_BYTES;
}

static err_t read_list(struct cursor *in, struct field *field)
{
	const char *item;
	uint32_t count;

	TRY(cursor_u32(in, &count));
	field->number = count;
	field->text = *in;
	for (uint32_t i = 0; i < count; i++)
		TRY(cursor_string(in, &item));
	field->text.left -= in->left;
	return ERR_NONE;
}

static err_t read_field(struct cursor *in, struct field *field)
{
	uint8_t kind;

	TRY(cursor_u8(in, &kind));
	TRY(cursor_string(in, &field->key));
	if (!is_key(field->key))
		return ERR_SYNTAX;
	field->kind = kind;
	switch (field->kind) {
	case FIELD_TEXT:
		return cursor_until(in, '\0', &field->text);
	case FIELD_NUMBER:
	case FIELD_FLAG:
		return cursor_u64(in, &field->number);
	case FIELD_LIST:
		return read_list(in, field);
	}
	return ERR_SYNTAX;
}

err_t fields_read(struct cursor packed, struct field_set *out)
{
	struct field_set set = { 0 };

	while (packed.left > 0) {
		struct field field = { 0 };

		if (set.count == FIELDS_MAX)
			return ERR_LIMIT;
		TRY(read_field(&packed, &field));
		if (fields_find(&set, cursor_of_text(field.key)))
			return ERR_REFUSED;
		set.items[set.count++] = field;
	}
	*out = set;
	return ERR_NONE;
}

const struct field *fields_find(const struct field_set *set, struct cursor key)
{
	for (size_t i = 0; i < set->count; i++)
		if (cursor_is(key, set->items[i].key))
			return &set->items[i];
	return NULL;
}
