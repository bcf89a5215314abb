/* The public toml-test suite, read from the folder that TOML_TEST_DIR names. */
#include "base/fd.h"
#include "base/text.h"
#include "wire/toml.h"

#include <cjson/cJSON.h>
#include <criterion/criterion.h>
#include <fcntl.h>
#include <math.h>

/* cJSON ends a string at a NUL, so on both sides a NUL becomes this character. */
#define NUL_STAND_IN "\xef\xa3\xbf"

static void add_without_nul(struct buf *out, struct cursor text)
{
	for (size_t i = 0; i < text.left; i++)
		buf_add(out, text.at[i] ? text.at + i : (const uint8_t *)NUL_STAND_IN,
			text.at[i] ? 1 : strlen(NUL_STAND_IN));
}

static cJSON *parse_expected(struct cursor json)
{
	AUTO_BUF struct buf text = { 0 };
	uint8_t byte;

	while (json.left > 0) {
		if (cursor_eat(&json, "\\\\"))
			buf_add_text(&text, "\\\\");
		else if (cursor_eat(&json, "\\u0000"))
			buf_add_text(&text, NUL_STAND_IN);
		else if (cursor_u8(&json, &byte) == ERR_NONE)
			buf_add_u8(&text, byte);
	}
	return cJSON_Parse(buf_text(&text));
}

static double float_of(const char *text)
{
	AUTO_BUF struct buf plain = { 0 };

	for (; *text; text++)
		buf_add(&plain, text, *text != '_');
	return strtod(buf_text(&plain), NULL);
}

/* In one case, with 'T' between date and time, and to the millisecond. */
static void add_moment(struct buf *out, const char *text)
{
	for (; *text; text++) {
		if (*text != '.') {
			buf_add_u8(out, *text == ' ' ? 't' : ascii_lower((uint8_t)*text));
			continue;
		}

		const size_t digits = strspn(text + 1, "0123456789");
		size_t kept = digits < 3 ? digits : 3;

		while (kept > 0 && text[kept] == '0')
			kept--;
		buf_add(out, text, kept > 0 ? kept + 1 : 0);
		text += digits;
	}
}

static bool same_scalar(const struct toml_value *value, const char *want)
{
	const char *text = (const char *)value->text.at;
	AUTO_BUF struct buf ours = { 0 }, theirs = { 0 };

	if (value->type == TOML_INTEGER)
		return value->integer == strtoll(want, NULL, 10);
	if (value->type == TOML_BOOLEAN)
		return strcmp(want, value->integer ? "true" : "false") == 0;
	if (value->type == TOML_FLOAT)
		return float_of(text) == float_of(want) ||
		       (isnan(float_of(text)) && isnan(float_of(want)));
	if (value->type == TOML_STRING) {
		add_without_nul(&ours, value->text);
		return strcmp(buf_text(&ours), want) == 0;
	}
	add_moment(&ours, text);
	add_moment(&theirs, want);
	return strcmp(buf_text(&ours), buf_text(&theirs)) == 0;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool same(const struct toml_value *value, const cJSON *want)
{
	static const char *const types[] = { [TOML_STRING] = "string",
					     [TOML_INTEGER] = "integer",
					     [TOML_BOOLEAN] = "bool",
					     [TOML_FLOAT] = "float",
					     [TOML_OFFSET_DATE_TIME] = "datetime",
					     [TOML_LOCAL_DATE_TIME] = "datetime-local",
					     [TOML_LOCAL_DATE] = "date-local",
					     [TOML_LOCAL_TIME] = "time-local" };
	const char *type = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(want, "type"));
	const bool table = value->type == TOML_TABLE;
	int count = 0;

	if (types[value->type])
		return type && strcmp(type, types[value->type]) == 0 &&
		       same_scalar(value, cJSON_GetObjectItem(want, "value")->valuestring);
	for (const struct toml_value *member = value->first; member;
	     member = member->next, count++) {
		AUTO_BUF struct buf key = { 0 };

		add_without_nul(&key, member->key);
		if (!same(member, table ? cJSON_GetObjectItemCaseSensitive(want, buf_text(&key))
					: cJSON_GetArrayItem(want, count)))
			return false;
	}
	return (table ? cJSON_IsObject(want) : cJSON_IsArray(want)) &&
	       count == cJSON_GetArraySize(want);
}

/* `name` has no extension. */
static void try_document(int folder, struct cursor name, bool valid)
{
	AUTO_BUF struct buf path = { 0 }, text = { 0 }, json = { 0 };
	AUTO_TOML struct toml document = { 0 };
	struct why why = { 0 };

	buf_addf(&path, "%.*s.toml", CURSOR_ARGS(name));
	cr_assert_eq(fd_read_file(folder, buf_text(&path), TOML_MAX_BYTES, &text), ERR_NONE);

	const bool read = toml_read(buf_text(&path), buf_view(&text), &why, &document) == ERR_NONE;

	cr_expect_eq(read, valid, "%s %s", buf_text(&path), why.text);
	if (!read || !valid)
		return;
	buf_truncate(&path, name.left);
	buf_add_text(&path, ".json");
	cr_assert_eq(fd_read_file(folder, buf_text(&path), TOML_MAX_BYTES, &json), ERR_NONE);

	cJSON *want = parse_expected(buf_view(&json));

	cr_expect(same(document.root, want), "%s differs", buf_text(&path));
	cJSON_Delete(want);
}

Test(toml, passes_the_public_conformance_suite)
{
	const char *path = getenv("TOML_TEST_DIR");

	if (!path || !path[0])
		cr_skip_test("TOML_TEST_DIR does not name the tests folder of toml-test");

	AUTO_FD int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_BUF struct buf list = { 0 };
	struct cursor rest, line;
	size_t counts[2] = { 0 };

	cr_assert_eq(fd_read_file(folder, "files-toml-1.0.0", TOML_MAX_BYTES, &list), ERR_NONE);
	for (rest = buf_view(&list); cursor_until(&rest, '\n', &line) == ERR_NONE;) {
		const bool valid = line.left > 0 && line.at[0] == 'v';

		if (line.left < 5 || memcmp(line.at + line.left - 5, ".toml", 5) != 0)
			continue;
		try_document(folder, cursor_of(line.at, line.left - 5), valid);
		counts[valid]++;
	}
	cr_expect(counts[false] > 0 && counts[true] > 0);
}
