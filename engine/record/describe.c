#include "record/describe.h"

#include "base/text.h"
#include "record/events.h"
#include "wire/json.h"

static void add_scalar(struct buf *out, const cJSON *value)
{
	if (cJSON_IsString(value))
		buf_add_text(out, value->valuestring);
	else if (cJSON_IsNumber(value))
		buf_addf(out, "%.0f", value->valuedouble);
	else if (cJSON_IsBool(value))
		buf_add_text(out, cJSON_IsTrue(value) ? "true" : "false");
}

static void add_value(struct buf *out, const cJSON *value, bool as_command)
{
	const cJSON *item;

	if (!cJSON_IsArray(value)) {
		add_scalar(out, value);
		return;
	}
	cJSON_ArrayForEach(item, value) {
		if (as_command && cJSON_IsString(item))
			text_add_shell_word(out, item->valuestring);
		else
			add_scalar(out, item);
		buf_add_text(out, !item->next ? "" : as_command ? " " : ", ");
	}
}

static void add_destination(struct buf *out, const cJSON *event)
{
	const char *host = json_text(event, "host", NULL);

	if (!host)
		return;
	buf_addf(out, strchr(host, ':') ? "[%s]:" : "%s:", host);
	add_scalar(out, json_member(event, "port"));
}

static void add_field(struct buf *out, const cJSON *event, struct cursor name)
{
	const bool as_size = cursor_eat(&name, "#"), as_command = cursor_eat(&name, "$");
	char key[32];

	REQUIRE(cursor_to_text(name, sizeof key, key) == ERR_NONE);

	const cJSON *value = json_member(event, key);
	const double number = cJSON_GetNumberValue(value);

	if (cursor_is(name, "@"))
		add_destination(out, event);
	else if (as_size && number >= 0 && number < (double)INT64_MAX)
		text_add_size(out, (uint64_t)number);
	else if (cJSON_IsArray(value) && !value->child && strcmp(key, "addresses") == 0)
		buf_add_text(out, "nothing");
	else
		add_value(out, value, as_command);
}

static void fill_in(struct buf *out, const cJSON *event, struct cursor phrase)
{
	size_t part_at = 0;
	bool part_is_whole = true;
	struct cursor name;

	for (uint8_t next; cursor_u8(&phrase, &next) == ERR_NONE;) {
		const size_t before = out->len;

		if (next == '[') {
			part_at = before;
			part_is_whole = true;
		} else if (next == ']') {
			buf_truncate(out, part_is_whole ? before : part_at);
		} else if (next == '{' && cursor_until(&phrase, '}', &name) == ERR_NONE) {
			add_field(out, event, name);
			part_is_whole &= out->len > before;
		} else {
			buf_add_u8(out, next);
		}
	}
}

/* For an unknown type: its name, and the fields that follow it. */
static void list_fields(struct buf *out, const cJSON *type)
{
	buf_add_text(out, type->valuestring);
	for (const cJSON *field = type->next; field; field = field->next) {
		buf_addf(out, " %s=", field->string);
		add_value(out, field, false);
	}
}

err_t record_describe_as(struct cursor line, const char *phrase, struct buf *out)
{
	AUTO_JSON cJSON *event = json_or_null(line);
	const cJSON *type = json_member(event, "type");

	if (!cJSON_IsString(type))
		return ERR_SYNTAX;

	const struct event_kind *kind = event_kind_of(cursor_of_text(type->valuestring));

	if (kind)
		fill_in(out, event, cursor_of_text(phrase ? phrase : kind->phrase));
	else
		list_fields(out, type);
	return buf_status(out);
}

err_t record_describe(struct cursor line, struct buf *out)
{
	return record_describe_as(line, NULL, out);
}
