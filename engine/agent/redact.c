#include "agent/redact.h"

#include "base/lex.h"
#include "base/text.h"
#include "changes/git_config.h"

enum {
	MAX_NAME_BYTES = 128,
	MAX_GAP_BYTES = 8,
	MAX_VALUE_BYTES = 2048,
	LEAST_VALUE_BYTES = 12,
	LEAST_KEY_BYTES = 20,
};

/* Of the words in a name such as "clientSecret" or "DB_PASSWORD". */
static const char *const sure_endings[] = { "token",      "secret", "password",     "passwd",
					    "passphrase", "apikey", "authorization" };
static const char *const kinds_of_key[] = { "api", "access", "private" };
static const char *const doubtful_words[] = { "key",        "keys",        "pass",    "pwd",
					      "auth",       "pat",         "dsn",     "jwt",
					      "credential", "credentials", "secrets", "tokens",
					      "sig",        "cookie",      "bearer" };
/* A name that ends so is about a credential, and holds none. */
static const char *const harmless_ends[] = { "var",  "vars",   "file",  "path",  "dir", "url",
					     "type", "method", "limit", "store", "mode" };
static const char *const schemes[] = { "bearer", "basic", "token" };

static const char *const key_prefixes[] = {
	"sk-",  "sk_live_",    "sk_test_", "rk_live_", "ghp_",    "gho_",     "ghu_", "ghs_",
	"ghr_", "github_pat_", "glpat-",   "xoxb-",    "xoxp-",   "xapp-",    "AKIA", "ASIA",
	"AIza", "ya29.",       "lin_api_", "ntn_",     "sntrys_", "pypi-AgE",
};
/* These also start ordinary names. */
static const char *const doubtful_prefixes[] = { "npm_", "hf_", "eyJ" };

static bool is_among(struct cursor word, const char *const *list, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (cursor_is_folded(word, list[i]))
			return true;
	return false;
}
#define IS_AMONG(word, list) is_among((word), (list), COUNT_OF(list))

static bool starts_with_any(struct cursor word, const char *const *list, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (word.at[0] == (uint8_t)list[i][0] && cursor_eat(&word, list[i]))
			return true;
	return false;
}

static bool is_alphanumeric(uint8_t c)
{
	return ascii_is_letter(c) || ascii_is_digit(c);
}

static bool is_in_word(uint8_t c)
{
	return is_alphanumeric(c) || c == '_' || c == '-' || c == '.' || c == '+';
}

static struct cursor take(struct cursor *text, size_t n)
{
	struct cursor taken;

	REQUIRE(cursor_take(text, n, &taken) == ERR_NONE);
	return taken;
}

static struct cursor take_while(struct cursor *text, bool (*test)(uint8_t), bool wanted)
{
	size_t n = 0;

	while (n < text->left && test(text->at[n]) == wanted)
		n++;
	return take(text, n);
}

/* Letters up to the next mark, or the next capital after a small letter. */
static struct cursor take_word_of_name(struct cursor *name)
{
	size_t n = 0;

	(void)take_while(name, ascii_is_letter, false);
	while (n < name->left && ascii_is_letter(name->at[n]) &&
	       !(n > 0 && name->at[n - 1] >= 'a' && name->at[n] < 'a'))
		n++;
	return take(name, n);
}

static bool has_sure_ending(struct cursor word)
{
	for (size_t i = 0; i < COUNT_OF(sure_endings); i++) {
		const size_t len = strlen(sure_endings[i]);

		if (word.left >= len &&
		    cursor_is_folded(cursor_of(word.at + word.left - len, len), sure_endings[i]))
			return true;
	}
	return false;
}

bool redact_is_credential_name(struct cursor name, enum redact_kind kind)
{
	struct cursor last = { 0 };
	bool found = false;

	if (name.left > MAX_NAME_BYTES)
		return false;
	for (struct cursor word; (word = take_word_of_name(&name)).left > 0; last = word)
		found |= has_sure_ending(word) ||
			 (cursor_is_folded(word, "key") && IS_AMONG(last, kinds_of_key)) ||
			 (kind == REDACT_SETTING && IS_AMONG(word, doubtful_words));
	return found && !IS_AMONG(last, harmless_ends);
}

bool redact_holds_private_key(struct cursor text)
{
	static const char mark[] = "PRIVATE KEY-----";

	return text.left > 0 && memmem(text.at, text.left, mark, sizeof mark - 1);
}

static bool mixes_digits_and_letters(struct cursor text)
{
	bool digit = false, letter = false;

	for (size_t i = 0; i < text.left; i++) {
		digit |= ascii_is_digit(text.at[i]);
		letter |= ascii_is_letter(text.at[i]);
	}
	return digit && letter;
}

/* Names break into short words; keys have long runs. */
static bool has_long_run(struct cursor word, bool must_mix)
{
	while (word.left > 0) {
		const struct cursor run = take_while(&word, is_alphanumeric, true);

		if (run.left >= LEAST_KEY_BYTES && (!must_mix || mixes_digits_and_letters(run)))
			return true;
		(void)take_while(&word, is_alphanumeric, false);
	}
	return false;
}

static bool is_uuid(struct cursor word)
{
	bool fits = word.left == 36;

	for (size_t i = 0; fits && i < word.left; i++)
		fits = word.at[i] == '-' || ascii_hex_value(word.at[i]) >= 0;
	return fits;
}

/* What has been read of a text. */
struct scan {
	enum redact_kind kind;
	bool distrusts_noise;  /* a long random word is a key, as in the URL of a hosted server */
	struct cursor before;  /* the last word */
	bool before_is_scheme; /* it stood where a value was due, as in "Authorization: Bearer" */
};

static bool is_key(const struct scan *scan, struct cursor word)
{
	if (word.left < LEAST_KEY_BYTES)
		return false;
	if (starts_with_any(word, key_prefixes, COUNT_OF(key_prefixes)))
		return mixes_digits_and_letters(word) || has_long_run(word, false);
	if (starts_with_any(word, doubtful_prefixes, COUNT_OF(doubtful_prefixes)))
		return has_long_run(word, false);
	return scan->distrusts_noise && !cursor_is(scan->before, "sha256") &&
	       (has_long_run(word, true) || is_uuid(word));
}

enum due { DUE_NOTHING, DUE_PERHAPS, DUE_SURELY };

/* Whether the last word and what follows it lead to a credential. */
static enum due what_is_due(const struct scan *scan, struct cursor gap)
{
	const enum due named = scan->kind == REDACT_SETTING ? DUE_SURELY : DUE_PERHAPS;
	bool assigns = false;

	if (scan->before.left == 0 || gap.left > MAX_GAP_BYTES)
		return DUE_NOTHING;
	for (size_t i = 0; i < gap.left; i++) {
		if (!lex_is_one_of(gap.at[i], " \t\"'`*=:\\/"))
			return DUE_NOTHING;
		assigns |= gap.at[i] == '=' || gap.at[i] == ':';
	}
	if (gap.left > 0 && gap.at[0] == '/')
		return DUE_NOTHING;
	if (scan->before_is_scheme || ((assigns || scan->before.at[0] == '-') &&
				       redact_is_credential_name(scan->before, scan->kind)))
		return named;
	return IS_AMONG(scan->before, schemes) ? DUE_PERHAPS : DUE_NOTHING;
}

/* Up to its closing quote, or else the end of a shell's word. */
static struct cursor value_at(struct cursor text, uint8_t opening)
{
	const bool is_quoted = opening == '"' || opening == '\'';
	size_t n = 0;

	while (n < text.left && n < MAX_VALUE_BYTES && text.at[n] != '\n' &&
	       (is_quoted ? text.at[n] != opening : !lex_is_one_of(text.at[n], " \t\r\"'`&,;)}\\")))
		n++;
	return cursor_of(text.at, n);
}

static bool looks_like_value(struct cursor value)
{
	return value.left >= LEAST_VALUE_BYTES && text_is_word(value, "_-+/=~!@#%^") &&
	       mixes_digits_and_letters(value);
}

static bool redact_words(struct scan *scan, struct cursor text, struct buf *out)
{
	bool found = false;

	while (text.left > 0) {
		const struct cursor gap = take_while(&text, is_in_word, false);
		const enum due due = text.left > 0 ? what_is_due(scan, gap) : DUE_NOTHING;
		struct cursor after = text, word = take_while(&after, is_in_word, true);

		scan->before_is_scheme = due != DUE_NOTHING && IS_AMONG(word, schemes) &&
					 after.left > 0 && after.at[0] == ' ';

		const struct cursor value = due != DUE_NOTHING && !scan->before_is_scheme
						    ? value_at(text, gap.at[gap.left - 1])
						    : cursor_of(text.at, 0);
		const bool is_value =
			value.left > 0 && (due == DUE_SURELY || looks_like_value(value));
		const bool goes = is_value || is_key(scan, word);

		word = take(&text, is_value && value.left > word.left ? value.left : word.left);
		buf_add_cursor(out, gap);
		buf_add_cursor(out, goes ? cursor_of_text(REDACTED) : word);
		scan->before = goes ? cursor_of(NULL, 0) : word;
		found |= goes;
	}
	return found;
}

bool redact(struct cursor text, enum redact_kind kind, struct buf *out)
{
	AUTO_BUF struct buf plain = { .secret = true };
	const bool had_login = git_config_scrub_urls(text, &plain);
	/* A path may hold a digest, as in Nix's store. */
	const bool is_path = text.left > 0 && lex_is_one_of(text.at[0], "/~") &&
			     !memchr(text.at, ' ', text.left);
	struct scan scan = { kind, .distrusts_noise = kind == REDACT_SETTING && !is_path };

	out->failed |= plain.failed;
	return redact_words(&scan, buf_view(&plain), out) || had_login;
}
