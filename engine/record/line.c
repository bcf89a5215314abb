#include "record/line.h"

#include "base/text.h"

static void add_decimal(struct buf *out, uint64_t number)
{
	char digits[20];
	size_t at = sizeof digits;

	do
		digits[--at] = (char)('0' + number % 10);
	while ((number /= 10) > 0);
	buf_add(out, digits + at, sizeof digits - at);
}

static void add_key(struct buf *line, const char *key)
{
	buf_add(line, ",\"", 2);
	buf_add_text(line, key);
	buf_add(line, "\":", 2);
}

void line_cut_text(struct buf *line, const char *key, const char *text, size_t most_bytes)
{
	add_key(line, key);
	text_add_cut_json(line, cursor_of_text(text), most_bytes);
}

void line_text(struct buf *line, const char *key, const char *text)
{
	line_cut_text(line, key, text, SIZE_MAX);
}

void line_number(struct buf *line, const char *key, uint64_t number)
{
	add_key(line, key);
	add_decimal(line, number);
}

void line_flag(struct buf *line, const char *key, bool flag)
{
	add_key(line, key);
	buf_add_text(line, flag ? "true" : "false");
}

void line_list(struct buf *line, const char *key, const struct strings *items)
{
	add_key(line, key);
	buf_add_u8(line, '[');
	for (size_t i = 0; i < items->count; i++) {
		buf_add_text(line, i ? "," : "");
		text_add_cut_json(line, cursor_of_text(items->items[i]), SIZE_MAX);
	}
	buf_add_u8(line, ']');
}

static void add_packed_list(struct buf *line, struct cursor items)
{
	struct cursor item;

	buf_add_u8(line, '[');
	while (cursor_until(&items, '\0', &item) == ERR_NONE) {
		text_add_cut_json(line, item, SIZE_MAX);
		buf_add_text(line, items.left ? "," : "");
	}
	buf_add_u8(line, ']');
}

void line_field(struct buf *line, const struct field *field)
{
	switch (field->kind) {
	case FIELD_TEXT:
		add_key(line, field->key);
		text_add_cut_json(line, field->text, SIZE_MAX);
		break;
	case FIELD_NUMBER:
		line_number(line, field->key, field->number);
		break;
	case FIELD_FLAG:
		line_flag(line, field->key, field->number != 0);
		break;
	case FIELD_LIST:
		add_key(line, field->key);
		add_packed_list(line, field->text);
		break;
	}
}

void line_add_head(struct buf *line, const struct line_head *head)
{
	buf_add_text(line, "{\"v\":1,\"seq\":");
	add_decimal(line, head->seq);
	buf_add_text(line, ",\"ts\":\"");
	buf_add_cursor(line, head->ts);
	buf_add_text(line, "\",\"run\":\"");
	buf_add_cursor(line, head->run);
	buf_add_text(line, "\",\"type\":\"");
	buf_add_cursor(line, head->type);
	buf_add_u8(line, '"');
}

static err_t read_after(struct cursor *in, const char *prefix, uint8_t end, struct cursor *out)
{
	return cursor_eat(in, prefix) && cursor_until(in, end, out) == ERR_NONE ? ERR_NONE
										: ERR_SYNTAX;
}

err_t line_read_head(struct cursor line, struct line_head *out)
{
	struct line_head head;
	struct cursor seq;

	TRY(read_after(&line, "{\"v\":1,\"seq\":", ',', &seq));
	TRY(cursor_decimal(seq, UINT64_MAX, &head.seq));
	TRY(read_after(&line, "\"ts\":\"", '"', &head.ts));
	TRY(read_after(&line, ",\"run\":\"", '"', &head.run));
	TRY(read_after(&line, ",\"type\":\"", '"', &head.type));
	if (line.left == 0 || line.at[line.left - 1] != '}')
		return ERR_SYNTAX;
	*out = head;
	return ERR_NONE;
}

bool line_has_type(struct cursor line, const char *type)
{
	struct line_head head;

	return line_read_head(line, &head) == ERR_NONE && cursor_is(head.type, type);
}

/* The length of the value at the start of `rest`: up to the next , or } outside text and list. */
static size_t value_bytes(struct cursor rest)
{
	bool in_text = false, in_list = false;

	for (size_t at = 0; at < rest.left; at++) {
		const uint8_t byte = rest.at[at];

		if (byte == '"')
			in_text = !in_text;
		else if (in_text)
			at += byte == '\\';
		else if (byte == '[' || byte == ']')
			in_list = byte == '[';
		else if (!in_list && (byte == ',' || byte == '}'))
			return at;
	}
	return 0;
}

/* Inside a text every quote is escaped, so `,"key":` can only be the field itself. */
bool line_find(struct cursor line, const char *key, struct cursor *out)
{
	struct cursor before;

	while (cursor_until(&line, ',', &before) == ERR_NONE) {
		struct cursor rest = line;

		if (!cursor_eat(&rest, "\"") || !cursor_eat(&rest, key) ||
		    !cursor_eat(&rest, "\":"))
			continue;

		const size_t len = value_bytes(rest);
		const bool wrapped = len >= 2 && (rest.at[0] == '"' || rest.at[0] == '[');

		*out = wrapped ? cursor_of(rest.at + 1, len - 2) : cursor_of(rest.at, len);
		return len > 0;
	}
	return false;
}

static err_t hold(struct buf *partial, struct cursor part)
{
	enum { SHORT_LINE_BYTES = 65536 };

	if (part.left > LINE_MAX_BYTES - partial->len)
		return ERR_LIMIT;
	/* Growing by steps would keep two copies of a long line at once. */
	if (partial->len + part.left > SHORT_LINE_BYTES)
		(void)buf_reserve(partial, LINE_MAX_BYTES - partial->len);
	buf_add_cursor(partial, part);
	return buf_status(partial);
}

err_t line_feed_add(struct cursor piece, void *context)
{
	struct line_feed *feed = context;
	struct cursor line;

	while (cursor_until(&piece, '\n', &line) == ERR_NONE) {
		if (feed->partial.len > 0) {
			TRY(hold(&feed->partial, line));
			line = buf_view(&feed->partial);
		}
		TRY(feed->take(line, feed->context));
		buf_truncate(&feed->partial, 0);
	}
	return hold(&feed->partial, piece);
}
