/* The types of setting that know nothing of networks. */
#include "base/text.h"
#include "policy/quote.h"
#include "policy/settings/setting.h"

#include <inttypes.h>

enum { STRINGS_MAX = 1024 };

static err_t set_boolean(const struct given *given, UNUSED struct why *why)
{
	*(bool *)given->field = cursor_is(given->text, "true");
	return ERR_NONE;
}

static void write_boolean(UNUSED const struct setting *setting, const void *field, struct buf *out)
{
	buf_add_text(out, *(const bool *)field ? "true" : "false");
}

const struct setting_type setting_boolean = {
	.accepts = TOML_BIT(TOML_BOOLEAN),
	.expected = "true or false, without quotes",
	.set = set_boolean,
	.write = write_boolean,
};

static err_t set_choice(const struct given *given, struct why *why)
{
	const struct setting *setting = given->setting;
	const char *joint = "";

	why_format(why, "unknown value \"%s\" for %s; write", quote(given->text).text,
		   given->origin.flag ? given->origin.flag : setting->key);
	for (unsigned i = 0; i < setting->word_count; i++) {
		if (!setting->words[i][0])
			continue;
		if (cursor_is(given->text, setting->words[i])) {
			*(unsigned *)given->field = i;
			return ERR_NONE;
		}
		why_format(why, "%s%s \"%s\"", why->text, joint, setting->words[i]);
		joint = " or";
	}
	return ERR_SYNTAX;
}

static void write_choice(const struct setting *setting, const void *field, struct buf *out)
{
	const unsigned chosen = *(const unsigned *)field;

	if (chosen < setting->word_count && setting->words[chosen][0])
		toml_add_string(out, cursor_of_text(setting->words[chosen]));
}

const struct setting_type setting_choice = {
	.accepts = TOML_BIT(TOML_STRING),
	.expected = "a word in quotes",
	.set = set_choice,
	.write = write_choice,
};

static err_t set_number(const struct given *given, struct why *why)
{
	const struct setting *setting = given->setting;
	uint64_t value;

	if (cursor_decimal(given->text, setting->most, &value) != ERR_NONE ||
	    value < setting->least)
		return FAIL(why, ERR_SYNTAX,
			    "%s must be a whole number from %" PRIu64 " to %" PRIu64, setting->key,
			    setting->least, setting->most);
	*(uint64_t *)given->field = value;
	return ERR_NONE;
}

static void write_number(UNUSED const struct setting *setting, const void *field, struct buf *out)
{
	buf_addf(out, "%" PRIu64, *(const uint64_t *)field);
}

const struct setting_type setting_number = {
	.accepts = TOML_BIT(TOML_INTEGER),
	.expected = "a whole number, without quotes",
	.set = set_number,
	.write = write_number,
};

err_t size_parse(struct cursor text, struct why *why, uint64_t *out)
{
	static const struct {
		const char *name;
		uint64_t bytes;
	} units[] = { { "", 1 },
		      { "B", 1 },
		      { "kB", 1000 },
		      { "MB", 1000000 },
		      { "GB", 1000000000 },
		      { "TB", 1000000000000 },
		      { "KiB", 1 << 10 },
		      { "MiB", 1 << 20 },
		      { "GiB", 1 << 30 },
		      { "TiB", 1ULL << 40 } };
	struct cursor digits;
	size_t length = 0;
	uint64_t count;

	while (length < text.left && ascii_is_digit(text.at[length]))
		length++;
	TRY(cursor_take(&text, length, &digits));
	for (size_t i = 0; i < COUNT_OF(units); i++) {
		if (cursor_is_folded(cursor_trim(text), units[i].name) &&
		    cursor_decimal(digits, INT64_MAX / units[i].bytes, &count) == ERR_NONE) {
			*out = count * units[i].bytes;
			return ERR_NONE;
		}
	}
	return FAIL(
		why, ERR_SYNTAX,
		"a size is a whole number of bytes, kB, MB, GB, TB, KiB, MiB, GiB or TiB, as in "
		"\"10MiB\", and is less than 2^63 bytes");
}

static err_t set_size(const struct given *given, struct why *why)
{
	const struct setting *setting = given->setting;
	uint64_t bytes;

	TRY(size_parse(given->text, why, &bytes));
	if (bytes < setting->least || bytes > setting->most)
		return FAIL(why, ERR_SYNTAX, "%s must be from %" PRIu64 " to %" PRIu64 " bytes",
			    setting->key, setting->least, setting->most);
	*(uint64_t *)given->field = bytes;
	return ERR_NONE;
}

const struct setting_type setting_size = {
	.accepts = TOML_BIT(TOML_STRING) | TOML_BIT(TOML_INTEGER),
	.expected = "a size, as in \"10MiB\"",
	.set = set_size,
	.write = write_number,
};

/* A flag may bring any bytes, but the effective policy must stay TOML. */
static MUST_USE err_t check_printable(const struct given *given, struct why *why)
{
	struct cursor text = given->text;
	uint32_t point;

	while (text.left > 0)
		if (text_read_utf8(&text, &point) != ERR_NONE || point < ' ' || point == 0x7f)
			return FAIL(why, ERR_SYNTAX, "%s must be UTF-8 with no control characters",
				    given->setting->key);
	return ERR_NONE;
}

static err_t set_text(const struct given *given, struct why *why)
{
	TRY(check_printable(given, why));
	if (cursor_to_text(given->text, given->setting->size, given->field) != ERR_NONE)
		return FAIL(why, ERR_LIMIT, "%s is at most %zu bytes long", given->setting->key,
			    given->setting->size - 1);
	return ERR_NONE;
}

static void write_text(UNUSED const struct setting *setting, const void *field, struct buf *out)
{
	if (*(const char *)field)
		toml_add_string(out, cursor_of_text(field));
}

const struct setting_type setting_text = {
	.accepts = TOML_BIT(TOML_STRING),
	.expected = "a string in quotes",
	.set = set_text,
	.write = write_text,
};

static err_t add_string(const struct given *given, struct why *why)
{
	struct strings *list = given->field;

	TRY(check_printable(given, why));
	for (size_t i = 0; i < list->count; i++)
		if (cursor_is(given->text, list->items[i]))
			return ERR_NONE;
	if (list->count == STRINGS_MAX)
		return FAIL(why, ERR_LIMIT, "%s holds at most %d items", given->setting->key,
			    STRINGS_MAX);
	return strings_add_cursor(list, given->text) == ERR_NONE ? ERR_NONE : FAIL_MEMORY(why);
}

static void write_strings(UNUSED const struct setting *setting, const void *field, struct buf *out)
{
	const struct strings *list = field;

	buf_add_text(out, "[");
	for (size_t i = 0; i < list->count; i++) {
		buf_add_text(out, i > 0 ? ", " : "");
		toml_add_string(out, cursor_of_text(list->items[i]));
	}
	buf_add_text(out, "]");
}

void setting_free_strings(void *field)
{
	strings_fini(field);
}

const struct setting_type setting_strings = {
	.shape = SHAPE_LIST,
	.accepts = TOML_BIT(TOML_STRING),
	.expected = "a list of strings, as in [\"one\", \"two\"]",
	.set = add_string,
	.write = write_strings,
	.fini = setting_free_strings,
};

static err_t add_preset(const struct given *given, struct why *why)
{
	const size_t place = given->rules->policy.presets.count;

	/* The name has been checked, and there are fewer presets than this. */
	REQUIRE(place < POLICY_MAX_PRESETS);
	given->rules->preset_origins[place] = given->origin;
	return add_string(given, why);
}

const struct setting_type setting_presets = {
	.shape = SHAPE_LIST,
	.accepts = TOML_BIT(TOML_STRING),
	.expected = "a list of strings, as in [\"one\", \"two\"]",
	.set = add_preset,
	.write = write_strings,
	.fini = setting_free_strings,
};
