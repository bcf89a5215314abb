/* The formats that have a setting on each line, and go on with it by indenting. */
#include "base/text.h"
#include "box/scrub/formats.h"

struct line {
	struct cursor whole, trimmed; /* both without a comment */
	size_t indent;
};

static struct cursor without_comment(struct cursor line, const char *marks)
{
	for (size_t at = 0; at < line.left; at++)
		if (strchr(marks, line.at[at]) && (at == 0 || ascii_is_space(line.at[at - 1])))
			return cursor_of(line.at, at - (at > 0));
	return line;
}

/* The next one that says something. A lone CR ends a line too, as it does for npm. */
static bool next_line(struct cursor *text, const char *comment_marks, struct line *out)
{
	while (text->left > 0) {
		size_t len = 0;

		while (len < text->left && text->at[len] != '\n' && text->at[len] != '\r')
			len++;
		out->whole = without_comment(cursor_of(text->at, len), comment_marks);
		out->trimmed = cursor_trim(out->whole);
		len += len < text->left;
		*text = cursor_of(text->at + len, text->left - len);
		if (out->trimmed.left > 0) {
			out->indent = (size_t)(out->trimmed.at - out->whole.at);
			return true;
		}
	}
	return false;
}

static bool is_one_of(uint8_t c, const char *set)
{
	return strchr(set, c) != NULL;
}

/* Without quotes, and without the colons of "key: value" and of Ruby's ":key:". */
static struct cursor bare(struct cursor key)
{
	while (key.left > 0 && is_one_of(key.at[0], "\"':"))
		key = cursor_of(key.at + 1, key.left - 1);
	while (key.left > 0 && is_one_of(key.at[key.left - 1], "\"':"))
		key.left--;
	return key;
}

static bool is_url(struct cursor word)
{
	word = bare(word);
	return cursor_eat(&word, "https://") || cursor_eat(&word, "http://") ||
	       cursor_eat(&word, "file://");
}

static bool is_unlisted(const struct scrub_rules *rules, struct cursor key, struct scrubbed *out)
{
	const bool unlisted = rules->only && !scrub_matches(rules->only, key);

	out->changed |= unlisted;
	return unlisted;
}

static err_t add_line(const struct scrub_rules *rules, struct cursor key, struct line line,
		      struct scrubbed *out)
{
	TRY(scrub_add_value(rules, key, line.whole, &out->text, out));
	buf_add_u8(&out->text, '\n');
	return ERR_NONE;
}

/* git lets a setting follow on the same line, which is left in `line`. */
static err_t add_section(const struct scrub_rules *rules, struct line *line, struct scrubbed *out)
{
	const uint8_t *end = memchr(line->trimmed.at, ']', line->trimmed.left);
	struct line section = *line;

	TRY(cursor_take(&line->trimmed, end ? (size_t)(end + 1 - line->trimmed.at) : 0,
			&section.whole));
	line->whole = line->trimmed = cursor_trim(line->trimmed);
	/* Nothing is indented below such a setting. */
	line->indent = end ? SIZE_MAX : line->indent;
	return end ? add_line(rules, section.whole, section, out) : ERR_NONE;
}

err_t scrub_ini(const struct scrub_rules *rules, struct cursor text, struct scrubbed *out)
{
	struct cursor setting = cursor_of_text("");
	size_t key_indent = SIZE_MAX;
	bool dropping = false;

	for (struct line line; next_line(&text, "#;", &line);) {
		if (line.trimmed.at[0] == '[') {
			key_indent = SIZE_MAX;
			TRY(add_section(rules, &line, out));
		}
		if (line.trimmed.left == 0)
			continue;

		struct cursor value = line.trimmed;
		const struct cursor key = bare(cursor_word(&value, "="));
		/* For pip, a line that is indented further goes on with the value before it. */
		const bool goes_on = line.indent > key_indent;
		const bool withheld = (!is_url(key) && scrub_withholds(key, out)) ||
				      scrub_withholds_value(line.trimmed, out);

		if (!goes_on) {
			key_indent = line.indent;
			dropping = withheld || is_unlisted(rules, key, out);
			setting = key;
		}
		if (!dropping && !withheld)
			TRY(add_line(rules, setting, line, out));
	}
	return ERR_NONE;
}

/* Takes the next word that a colon makes a key. A line may have several, in braces. */
static bool next_key(struct cursor *line, struct cursor *out)
{
	while ((*line = cursor_trim(*line)).left > 0) {
		const struct cursor word = cursor_word(line, "{[,");
		const uint8_t *quoted = word.left ? memmem(word.at, word.left, "\":", 2) : NULL;
		struct cursor after = cursor_trim(*line);

		if (word.left == 0) {
			*line = cursor_of(line->at + 1, line->left - 1);
		} else if (quoted || word.at[word.left - 1] == ':' || cursor_eat(&after, ":")) {
			*out = bare(quoted ? cursor_of(word.at, (size_t)(quoted - word.at)) : word);
			return true;
		}
	}
	return false;
}

struct yaml {
	struct cursor key;   /* the last one, which a list's items belong to */
	size_t dropped_at;   /* the indent of the key that is being dropped, or SIZE_MAX */
	size_t names_indent; /* that of the names which the user chose, or SIZE_MAX */
	bool names_follow;
};

static bool withholds_line(const struct scrub_rules *rules, struct yaml *yaml, struct line line,
			   struct scrubbed *out)
{
	struct cursor rest = line.trimmed, key;

	if (yaml->names_follow || line.indent < yaml->names_indent)
		yaml->names_indent = yaml->names_follow ? line.indent : SIZE_MAX;
	yaml->names_follow = false;
	for (bool first = true; next_key(&rest, &key); first = false) {
		const bool opens = first && cursor_trim(rest).left == 0;

		if (is_unlisted(rules, key, out))
			return true;
		if (!rules->only && !(opens && line.indent == yaml->names_indent) &&
		    scrub_withholds(key, out))
			return true;
		yaml->names_follow = opens && line.indent == 0 && scrub_holds_names(key);
		yaml->key = key;
	}
	return scrub_withholds_value(line.trimmed, out);
}

err_t scrub_yaml(const struct scrub_rules *rules, struct cursor text, struct scrubbed *out)
{
	struct yaml yaml = { cursor_of_text(""), SIZE_MAX, SIZE_MAX, false };
	bool dropped_item = false;

	for (struct line line; next_line(&text, "#", &line);) {
		const bool is_item = line.trimmed.at[0] == '-';

		/* A list may stand at the indent of its key. */
		if (yaml.dropped_at != SIZE_MAX &&
		    (line.indent > yaml.dropped_at ||
		     (line.indent == yaml.dropped_at && is_item && !dropped_item)))
			continue;
		yaml.dropped_at = withholds_line(rules, &yaml, line, out) ? line.indent : SIZE_MAX;
		dropped_item = is_item;
		if (yaml.dropped_at == SIZE_MAX)
			TRY(add_line(rules, yaml.key, line, out));
	}
	return ERR_NONE;
}
