#include "wire/json.h"

#include "base/disguise.h"
#include "base/lex.h"
#include "base/text.h"

#include <errno.h>

#define NOT_JSON(why, ...) FAIL(why, ERR_SYNTAX, "not valid JSON: " __VA_ARGS__)

static bool eat_digits(struct cursor *in)
{
	const size_t before = in->left;

	while (lex_eat_any(in, "0123456789"))
		continue;
	return in->left < before;
}

/* Section 6. cJSON takes whatever strtod() does, such as 010 and -.5. */
static bool eat_number(struct cursor *in)
{
	(void)lex_eat_any(in, "-");
	if (lex_eat_any(in, "0") ? eat_digits(in) : !eat_digits(in))
		return false;
	return !lex_eat_any(in, ".") || eat_digits(in);
}

/* Section 7. cJSON reads a bad \u escape as a NUL, and a NUL ends the string. */
static bool eat_string(struct cursor *in, bool *holds_nul)
{
	for (uint8_t byte; cursor_u8(in, &byte) == ERR_NONE && byte >= ' ';) {
		if (byte == '"')
			return true;
		if (byte != '\\' || lex_eat_any(in, "\"\\/bfnrt"))
			continue;
		if (cursor_eat(in, "u0000")) {
			*holds_nul = true;
			continue;
		}
		for (int i = 0; i < 5; i++)
			if (!lex_eat_any(in, i == 0 ? "u" : "0123456789abcdefABCDEF"))
				return false;
	}
	return false;
}

static size_t line_at(struct cursor text, const void *at)
{
	size_t line = 1;

	for (const uint8_t *byte = text.at; byte != at; byte++)
		line += *byte == '\n';
	return line;
}

static err_t refuse_token(struct cursor text, struct cursor token, struct why *why)
{
	const size_t line = line_at(text, token.at);

	if (lex_eat_any(&token, "\""))
		return NOT_JSON(
			why, "a string on line %zu has a bad escape, a control character or no end",
			line);
	if (lex_eat_any(&token, "/#"))
		return NOT_JSON(why, "line %zu has a comment; remove it", line);

	const err_t err = NOT_JSON(
		why, "line %zu has a stray character, a bad number or text without \"quotes\"",
		line);

	disguise_add_clue(cursor_word(&token, ""), why);
	return err;
}

/* Any but a bracket. An exponent is one by itself, since it may start with zeros. */
static bool eat_token(struct cursor *in, bool *holds_nul)
{
	if (lex_eat_any(in, "\""))
		return eat_string(in, holds_nul);
	if (lex_eat_any(in, "eE")) {
		(void)lex_eat_any(in, "+-");
		return eat_digits(in);
	}
	return lex_eat_any(in, ",: \t\r\n") || cursor_eat(in, "true") || cursor_eat(in, "false") ||
	       cursor_eat(in, "null") || eat_number(in);
}

/* The spelling of each token, in which cJSON is lax. Their order is left to it. */
static err_t check_tokens(struct cursor text, struct why *why, bool *holds_nul)
{
	struct cursor in = text;

	for (long depth = 0; in.left > 0;) {
		const struct cursor token = in;

		if (lex_eat_any(&in, "[{")) {
			if (++depth > JSON_MAX_DEPTH)
				return FAIL(why, ERR_SYNTAX,
					    "JSON that is nested more than %d deep",
					    JSON_MAX_DEPTH);
		} else if (lex_eat_any(&in, "]}")) {
			depth--;
		} else if (!eat_token(&in, holds_nul)) {
			return refuse_token(text, token, why);
		}
	}
	return ERR_NONE;
}

/* NOLINTNEXTLINE(misc-no-recursion): JSON_MAX_DEPTH bounds it. */
static bool count_before(const cJSON *value, const cJSON *wanted, size_t *count)
{
	if (value == wanted)
		return true;
	++*count;
	for (const cJSON *each = value->child; each; each = each->next)
		if (count_before(each, wanted, count))
			return true;
	return false;
}

/* cJSON keeps no places, but each value after the first follows a comma or an opening bracket. */
size_t json_line(struct cursor text, const cJSON *root, const cJSON *value)
{
	bool starts_value = true, holds_nul;
	size_t before = 0;

	lex_skip_byte_order_mark(&text);
	REQUIRE(count_before(root, value, &before));
	for (struct cursor in = text;;) {
		while (lex_eat_any(&in, " \t\r\n"))
			continue;
		if (lex_eat_any(&in, "]}")) {
			starts_value = false;
			continue;
		}
		if (starts_value && before-- == 0)
			return line_at(text, in.at);
		starts_value = lex_eat_any(&in, "[{,");
		REQUIRE(starts_value || eat_token(&in, &holds_nul));
	}
}

static int compare_keys(const void *a, const void *b)
{
	const cJSON *left = *(const void *const *)a, *right = *(const void *const *)b;

	return strcmp(left->string, right->string);
}

/* Sorted, so that a huge object costs little more than reading it. */
static err_t check_own_keys(const cJSON *object, const cJSON **repeated)
{
	AUTO_FREE const void **members =
		calloc((size_t)cJSON_GetArraySize(object), sizeof *members);
	size_t count = 0;

	if (!members)
		return ERR_MEMORY;
	for (const cJSON *member = object->child; member; member = member->next)
		members[count++] = member;
	qsort(members, count, sizeof *members, compare_keys);
	for (size_t i = 1; i < count; i++) {
		*repeated = members[i];
		if (compare_keys(&members[i - 1], &members[i]) == 0)
			return ERR_REFUSED;
	}
	return ERR_NONE;
}

/* NOLINTNEXTLINE(misc-no-recursion): JSON_MAX_DEPTH bounds it. */
static err_t check_keys(const cJSON *value, const cJSON **repeated)
{
	for (const cJSON *inner = value->child; inner; inner = inner->next)
		TRY(check_keys(inner, repeated));
	return cJSON_IsObject(value) && value->child ? check_own_keys(value, repeated) : ERR_NONE;
}

err_t json_read(struct cursor text, struct why *why, cJSON **out)
{
	const char *end = NULL;
	bool holds_nul = false;

	lex_skip_byte_order_mark(&text);

	const struct cursor value = cursor_trim(text);
	const char *disguise = disguise_of_file(text);

	if (disguise)
		return NOT_JSON(why, "%s", disguise);
	if (value.left == 0)
		return NOT_JSON(why, "it is empty");
	if (memchr(text.at, '\0', text.left))
		return NOT_JSON(why, "it holds a NUL; save it as UTF-8 text");
	TRY(check_tokens(text, why, &holds_nul));
	errno = 0;

	AUTO_JSON cJSON *root =
		cJSON_ParseWithLengthOpts((const char *)value.at, value.left, &end, false);

	if (!root && errno == ENOMEM)
		return FAIL_MEMORY(why);
	if (!root || end != (const char *)value.at + value.left)
		return NOT_JSON(why,
				"it is not one whole value; look for a missing or extra comma or "
				"bracket near line %zu",
				line_at(text, end));
	if (holds_nul)
		return FAIL(why, ERR_REFUSED, "ambiguous: no string may hold \\u0000, a NUL");

	const cJSON *repeated = root;
	const err_t err = check_keys(root, &repeated);

	if (err == ERR_MEMORY)
		return FAIL_MEMORY(why);
	if (err != ERR_NONE)
		return FAIL(why, err, "ambiguous: \"%.64s\" is given twice, once on line %zu",
			    repeated->string, json_line(text, root, repeated));
	*out = root;
	root = NULL;
	return ERR_NONE;
}

cJSON *json_or_null(struct cursor text)
{
	struct why why;
	cJSON *root = NULL;

	return json_read(text, &why, &root) == ERR_NONE ? root : NULL;
}

cJSON *json_of_refused(struct cursor text)
{
	return cJSON_ParseWithLength((const char *)text.at, text.left);
}

const cJSON *json_member(const cJSON *object, const char *key)
{
	return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

const char *json_text(const cJSON *object, const char *key, const char *otherwise)
{
	const char *text = cJSON_GetStringValue(json_member(object, key));

	return text ? text : otherwise;
}

bool json_whole(const cJSON *value, uint64_t most, uint64_t *out)
{
	const double number = cJSON_GetNumberValue(value);

	if (!(number >= 0 && number <= (double)most) || number != (double)(uint64_t)number)
		return false;
	*out = (uint64_t)number;
	return true;
}
