#include "policy/secrets/request_rule.h"

#include "base/disguise.h"
#include "base/files.h"
#include "base/lex.h"
#include "base/text.h"

#define SHAPE "write 'METHOD HOST/PATH', as in 'GET api.github.com/repos/acme/app/*'"

static bool is_unreserved(uint8_t c)
{
	return ascii_is_letter(c) || ascii_is_digit(c) || lex_is_one_of(c, "-._~");
}

/* Takes the part up to the next separator. False once the last part has been taken. */
static bool next_part(struct cursor *rest, uint8_t separator, struct cursor *out)
{
	if (!rest->at)
		return false;
	if (cursor_until(rest, separator, out) != ERR_NONE) {
		*out = *rest;
		*rest = (struct cursor){ 0 };
	}
	return true;
}

static bool eat_escape(struct cursor *in, uint8_t *out)
{
	if (in->left < 3 || in->at[0] != '%' || ascii_hex_value(in->at[1]) < 0 ||
	    ascii_hex_value(in->at[2]) < 0)
		return false;
	*out = (uint8_t)(ascii_hex_value(in->at[1]) << 4 | ascii_hex_value(in->at[2]));
	return cursor_skip(in, 3) == ERR_NONE;
}

static MUST_USE err_t add_segment(struct cursor segment, struct buf *out)
{
	while (segment.left > 0) {
		uint8_t c;
		const bool escaped = eat_escape(&segment, &c);

		if (!escaped)
			TRY(cursor_u8(&segment, &c));
		if (c < ' ' || c == 0x7f || (!escaped && lex_is_one_of(c, "%\\#? ")))
			return ERR_SYNTAX;
		if (is_unreserved(c) || (!escaped && lex_is_one_of(c, "!$&'()*+,;=:@")))
			buf_add_u8(out, c);
		else
			buf_addf(out, "%%%02X", c);
	}
	return buf_status(out);
}

/* The path as the most lenient server reads it: decoded twice, in lower case, without parameters.
 */
static void loosen(struct cursor path, struct buf *out)
{
	AUTO_BUF struct buf once = { 0 };
	bool in_parameters = false;
	uint8_t c, before = 0;

	while (eat_escape(&path, &c) || cursor_u8(&path, &c) == ERR_NONE)
		buf_add_u8(&once, c);
	path = buf_view(&once);
	while (eat_escape(&path, &c) || cursor_u8(&path, &c) == ERR_NONE) {
		c = c == '\\' ? '/' : ascii_lower(c);
		in_parameters = c == ';' || (in_parameters && c != '/');
		if (in_parameters || (c == '/' && before == '/'))
			continue;
		buf_add_u8(out, c);
		before = c;
	}
	if (before == '/' && out->len > 1)
		buf_truncate(out, out->len - 1);
	out->failed |= once.failed;
}

static MUST_USE err_t refuse_hidden_dots(struct cursor path)
{
	AUTO_BUF struct buf loose = { 0 };
	struct cursor segment;

	loosen(path, &loose);
	TRY(buf_status(&loose));
	for (struct cursor rest = buf_view(&loose); next_part(&rest, '/', &segment);)
		if (cursor_is(segment, ".") || cursor_is(segment, ".."))
			return ERR_SYNTAX;
	return ERR_NONE;
}

err_t request_path_normalise(struct cursor path, struct buf *out)
{
	AUTO_BUF struct buf normal = { 0 };
	struct cursor segment;
	bool is_folder = false;

	if (!cursor_eat(&path, "/"))
		return ERR_SYNTAX;
	while (next_part(&path, '/', &segment)) {
		const size_t start = normal.len + 1;

		buf_add_u8(&normal, '/');
		TRY(add_segment(segment, &normal));

		const struct cursor added =
			cursor_of(buf_text(&normal) + start, normal.len - start);
		const bool climbs = cursor_is(added, "..");

		is_folder = climbs || added.left == 0 || cursor_is(added, ".");
		if (is_folder)
			path_pop(&normal);
		if (climbs)
			path_pop(&normal);
	}
	if (is_folder)
		buf_add_u8(&normal, '/');
	TRY(buf_status(&normal));
	TRY(refuse_hidden_dots(buf_view(&normal)));
	buf_add_cursor(out, buf_view(&normal));
	return buf_status(out);
}

static MUST_USE err_t read_methods(struct cursor text, struct why *why, struct request_rule *out)
{
	struct cursor method;

	if (cursor_to_text(text, sizeof out->methods, out->methods) != ERR_NONE)
		return FAIL(why, ERR_LIMIT, "the methods are too long");
	if (cursor_is(text, "*"))
		return ERR_NONE;
	while (next_part(&text, ',', &method)) {
		bool good = method.left > 0;

		for (size_t i = 0; i < method.left; i++)
			good &= (method.at[i] >= 'A' && method.at[i] <= 'Z') || method.at[i] == '-';
		if (!good)
			return FAIL(why, ERR_SYNTAX,
				    "write methods in capitals with commas between, or * for all");
	}
	return ERR_NONE;
}

static bool ends_in_escaped_star(struct cursor segment)
{
	struct cursor before;

	return cursor_until(&segment, '*', &before) == ERR_NONE && segment.left == 0 &&
	       before.left > 3 && memcmp(before.at + before.left - 3, "%2F", 3) == 0;
}

static MUST_USE err_t read_path(struct cursor text, struct why *why, struct request_rule *out)
{
	AUTO_BUF struct buf normal = { 0 }, loose = { 0 };
	struct cursor segment;
	const err_t err = request_path_normalise(text, &normal);

	if (err == ERR_MEMORY)
		return FAIL_MEMORY(why);
	if (err != ERR_NONE)
		return FAIL(why, ERR_SYNTAX,
			    "the path cannot hold a query, a space, a backslash or a stray %%");
	for (struct cursor rest = buf_view(&normal); next_part(&rest, '/', &segment);)
		if (segment.left > 1 && memchr(segment.at, '*', segment.left) &&
		    (rest.at || !ends_in_escaped_star(segment)))
			return FAIL(
				why, ERR_SYNTAX,
				"a * stands alone between slashes; a last one, which may follow "
				"%%2F, covers all below");
	loosen(buf_view(&normal), &loose);
	if (buf_status(&loose) != ERR_NONE)
		return FAIL_MEMORY(why);
	if (cursor_to_text(buf_view(out->deny ? &loose : &normal), sizeof out->path, out->path) !=
	    ERR_NONE)
		return FAIL(why, ERR_LIMIT, "the path is too long, or holds a NUL");
	return ERR_NONE;
}

err_t request_rule_parse(struct cursor text, bool deny, struct why *why, struct request_rule *out)
{
	struct request_rule rule = { .deny = deny };
	struct cursor methods, host;

	if (cursor_to_text(text, sizeof rule.text, rule.text) != ERR_NONE)
		return FAIL(why, ERR_LIMIT, "a request rule has at most %d bytes, and no NUL",
			    REQUEST_RULE_SIZE - 1);
	if (cursor_until(&text, ' ', &methods) != ERR_NONE || strstr(rule.text, "://") ||
	    cursor_until(&text, '/', &host) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX, SHAPE);
	TRY(read_methods(methods, why, &rule));
	TRY(destination_parse(cursor_trim(host), 443, why, &rule.destination));
	if (rule.destination.port == 80)
		return FAIL(why, ERR_REFUSED,
			    "leave out :80, since a host's rules cover its plain HTTP too");
	TRY(read_path(cursor_of(text.at - 1, text.left + 1), why, &rule));
	*out = rule;
	return ERR_NONE;
}

err_t request_rule_check(const char *text, struct why *why)
{
	const char *disguise = disguise_in_text(cursor_of_text(text));
	struct request_rule rule;

	if (disguise)
		return FAIL(why, ERR_REFUSED,
			    "a request rule with %s in it would not match; retype it in ASCII, or "
			    "percent-encode it",
			    disguise);
	return request_rule_parse(cursor_of_text(text), false, why, &rule);
}

static bool same_letters(struct cursor a, struct cursor b)
{
	bool same = a.left == b.left;

	for (size_t i = 0; same && i < a.left; i++)
		same = ascii_lower(a.at[i]) == ascii_lower(b.at[i]);
	return same;
}

static bool method_matches(const struct request_rule *rule, struct cursor method)
{
	struct cursor listed;

	for (struct cursor rest = cursor_of_text(rule->methods); next_part(&rest, ',', &listed);)
		if (cursor_is(listed, "*") ||
		    (rule->deny ? same_letters : cursor_equal)(listed, method))
			return true;
	return false;
}

/* Some servers would take an escaped slash for a step down, which a * must not let through. */
static bool is_one_segment(struct cursor segment)
{
	return segment.left > 0 && !memmem(segment.at, segment.left, "%2F", 3) &&
	       !memmem(segment.at, segment.left, "%5C", 3);
}

/* Whether `segment` is `folder`, an escaped slash, and more. */
static bool is_escaped_below(struct cursor segment, struct cursor folder)
{
	struct cursor start;

	return cursor_take(&segment, folder.left, &start) == ERR_NONE &&
	       cursor_equal(start, folder) && cursor_eat(&segment, "%2F") && segment.left > 0;
}

/*
 * An escaped slash is a step down only where the rule spells it so, or after an npm scope.
 * Elsewhere it can name another thing: to GitLab, projects/7%2Fx is not in projects/7.
 */
static bool covers_escaped(struct cursor wanted, struct cursor rest_of_rule, struct cursor segment)
{
	if (ends_in_escaped_star(wanted))
		return is_escaped_below(segment, cursor_of(wanted.at, wanted.left - 4));
	return wanted.left > 1 && wanted.at[0] == '@' && cursor_is(rest_of_rule, "*") &&
	       is_escaped_below(segment, wanted);
}

static bool path_matches(const struct request_rule *rule, struct cursor path)
{
	struct cursor pattern = cursor_of_text(rule->path), wanted, segment;

	while (next_part(&pattern, '/', &wanted)) {
		const bool any = cursor_is(wanted, "*");

		if (any && !pattern.at)
			return true;
		if (!next_part(&path, '/', &segment))
			return false;
		if (covers_escaped(wanted, pattern, segment))
			return true;
		if (!(any ? rule->deny || is_one_segment(segment) : cursor_equal(wanted, segment)))
			return false;
	}
	return !path.at;
}

bool request_rule_matches(const struct request_rule *rule, struct cursor method, struct cursor path)
{
	AUTO_BUF struct buf loose = { 0 };

	if (!method_matches(rule, method))
		return false;
	if (path_matches(rule, path))
		return true;
	if (!rule->deny)
		return false;
	loosen(path, &loose);
	return buf_status(&loose) != ERR_NONE || path_matches(rule, buf_view(&loose));
}
