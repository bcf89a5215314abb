#include "box/scrub.h"

#include "base/text.h"
#include "changes/git_config.h"

/* Anywhere in a key. npm's keys for one registry start with "//", and all of those are logins. */
static const char *const credential_words[] = {
	"auth",   "token",  "pass", "secret", "credential", "username", "otp",
	"cookie", "header", "key",  "client", "certfile",   "//",
};
/* The job's only proxy is Postern, and its home is its own. */
static const char *const host_keys[] = { "proxy", "https-proxy", "https_proxy", "noproxy",
					 "cache", "cache-dir",   "cache_dir",   "logs-dir",
					 "log",   "tmp",         "store-dir" };

static bool has_word(struct cursor text, const char *word)
{
	const size_t len = strlen(word);

	for (size_t at = 0; len <= text.left - at; at++)
		if (cursor_is_folded(cursor_of(text.at + at, len), word))
			return true;
	return false;
}

/* pip also takes "key: value", while npm's keys may hold colons; so a colon needs its space. */
static struct cursor key_of(struct cursor line)
{
	const struct cursor key = cursor_word(&line, "=");

	return cursor_of(key.at, key.left - (key.left > 0 && key.at[key.left - 1] == ':'));
}

static bool is_withheld(struct cursor key)
{
	/* A scope may be called anything, as in "@oauth:registry". */
	if (key.left > 0 && key.at[0] == '@' && has_word(key, ":registry") && !has_word(key, "/"))
		return false;
	for (size_t i = 0; i < COUNT_OF(credential_words); i++)
		if (has_word(key, credential_words[i]))
			return true;
	for (size_t i = 0; i < COUNT_OF(host_keys); i++)
		if (cursor_is_folded(key, host_keys[i]))
			return true;
	return false;
}

static bool is_comment(struct cursor trimmed)
{
	return trimmed.left == 0 || trimmed.at[0] == '#' || trimmed.at[0] == ';';
}

static struct cursor without_comment(struct cursor line)
{
	for (size_t at = 1; at < line.left; at++)
		if ((line.at[at] == '#' || line.at[at] == ';') && ascii_is_space(line.at[at - 1]))
			return cursor_of(line.at, at - 1);
	return line;
}

static bool is_url(struct cursor word)
{
	return cursor_eat(&word, "https://") || cursor_eat(&word, "http://") ||
	       cursor_eat(&word, "file://");
}

bool box_scrub_settings(struct cursor text, struct buf *out)
{
	size_t key_indent = SIZE_MAX;
	bool changed = false, dropping = false;

	while (text.left > 0) {
		const struct cursor line = cursor_field(&text, '\n');
		const struct cursor trimmed = cursor_trim(line);

		if (is_comment(trimmed))
			continue;

		const size_t indent = (size_t)(trimmed.at - line.at);
		const bool is_section = trimmed.at[0] == '[';
		/* For pip, a line that is indented further goes on with the value before it. */
		const bool goes_on = !is_section && indent > key_indent;
		const bool withheld =
			!is_section && !is_url(trimmed) && is_withheld(key_of(trimmed));

		if (!goes_on) {
			key_indent = is_section ? SIZE_MAX : indent;
			dropping = withheld;
		}
		changed |= dropping || withheld;
		if (dropping || withheld)
			continue;
		changed |= git_config_scrub_urls(without_comment(line), out);
		buf_add_u8(out, '\n');
	}
	return changed;
}

bool box_scrub_identity(struct cursor text, struct buf *out)
{
	bool in_user = false;

	while (text.left > 0) {
		struct cursor line = cursor_trim(cursor_field(&text, '\n')), section;

		if (is_comment(line))
			continue;
		if (line.at[line.left - 1] == '\\')
			return false;
		if (cursor_eat(&line, "[")) {
			if (cursor_until(&line, ']', &section) != ERR_NONE ||
			    has_word(section, "include"))
				return false;
			in_user = cursor_is_folded(section, "user");
			line = cursor_trim(line);
		}
		if (in_user && (cursor_is_folded(key_of(line), "name") ||
				cursor_is_folded(key_of(line), "email"))) {
			buf_add_u8(out, '\t');
			buf_add_cursor(out, line);
			buf_add_u8(out, '\n');
		}
	}
	return true;
}
