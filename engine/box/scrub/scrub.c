/* Which settings stay out, whatever the format. */
#include "base/lex.h"
#include "base/text.h"
#include "box/scrub/formats.h"
#include "changes/git_config.h"

#include <fnmatch.h>

enum { MAX_KEY_BYTES = 1024, MAX_MIRRORS = 256, MAX_AUTHORITIES = 8 };

/* npm's keys for one registry start with "//", and all of those are logins. */
static const char credential_keys[] =
	"*auth* *token* *pass* *pwd* *secret* *credential* *username* *login* *otp* *cookie* "
	"*header* *key* *client* *certfile* *//*:* *://* env servers http?basic";
/* These only look like one. A scope may be called anything, as in "@oauth:registry". */
static const char harmless_keys[] = "@*:registry init?author?*";
/* The job's only proxy is Postern, and its home is its own. */
static const char host_keys[] =
	"proxy proxies http?proxy https?proxy httpproxy httpsproxy noproxy no?proxy proxy?servers "
	"cache cache?dir cache?folder cachefolder globalfolder logs-dir log tmp store?dir storedir "
	"target-dir build-dir include localrepository gocache gomodcache gotmpdir";

/* These name a file of roots to trust, which a mirror of one's own often needs. */
static const char authority_keys[] = "cert cafile cainfo *cafilepath ssl?verify ssl?ca?cert";

void scrubbed_fini(struct scrubbed *scrubbed)
{
	buf_fini(&scrubbed->text);
	strings_fini(&scrubbed->mirrors);
	strings_fini(&scrubbed->authorities);
}

bool scrub_matches(const char *patterns, struct cursor word)
{
	return patterns && word.left < MAX_KEY_BYTES &&
	       text_matches_any(word, patterns, FNM_CASEFOLD);
}

bool scrub_withholds(struct cursor key, struct scrubbed *out)
{
	const bool harmless = scrub_matches(harmless_keys, key) && !memchr(key.at, '/', key.left);
	const bool is_login =
		key.left >= MAX_KEY_BYTES || (!harmless && scrub_matches(credential_keys, key));
	const bool withheld = is_login || scrub_matches(host_keys, key);

	out->changed |= withheld;
	return withheld;
}

bool scrub_withholds_value(struct cursor value, struct scrubbed *out)
{
	const bool withheld = git_config_spells_login(value);

	out->changed |= withheld;
	return withheld;
}

bool scrub_holds_names(struct cursor key)
{
	return scrub_matches("source registries alias target profile patch npmscopes", key);
}

static err_t list_urls(struct cursor text, struct strings *out)
{
	while (text.left > 0 && out->count < MAX_MIRRORS) {
		struct cursor rest = text;

		if (cursor_eat(&rest, "https://") || cursor_eat(&rest, "http://"))
			TRY(strings_add_cursor(out, cursor_word(&text, "\"',|<]}")));
		else
			TRY(cursor_skip(&text, 1));
	}
	return ERR_NONE;
}

static err_t list_path(struct cursor text, struct strings *out)
{
	while (text.left > 0 && text.at[0] != '/' && text.at[0] != '~')
		TRY(cursor_skip(&text, 1));
	while (text.left > 0 && strchr("\"' \t", text.at[text.left - 1]))
		text.left--;
	return text.left > 0 && out->count < MAX_AUTHORITIES ? strings_add_cursor(out, text)
							     : ERR_NONE;
}

/* conda's channels take a token as https://HOST/t/TOKEN/CHANNEL. */
static bool add_less_path_tokens(struct cursor text, struct buf *to)
{
	bool found = false;

	for (const uint8_t *mark; text.left > 0 && (mark = memmem(text.at, text.left, "://", 3));) {
		const uint8_t *start = text.at;

		text = cursor_of(mark + 3, text.left - (size_t)(mark + 3 - start));
		(void)cursor_word(&text, "/");
		buf_add(to, start, (size_t)(text.at - start));
		if (cursor_eat(&text, "/t/"))
			found |= cursor_word(&text, "/\"'<").left > 0;
	}
	buf_add_cursor(to, text);
	return found;
}

err_t scrub_add_value(const struct scrub_rules *rules, struct cursor key, struct cursor value,
		      struct buf *to, struct scrubbed *out)
{
	const size_t start = to->len;
	AUTO_BUF struct buf plain = { .secret = true };

	out->changed |= git_config_scrub_urls(value, &plain);
	TRY(buf_status(&plain));
	out->changed |= add_less_path_tokens(buf_view(&plain), to);
	TRY(buf_status(to));
	if (scrub_matches(authority_keys, key))
		return list_path(value, &out->authorities);
	if (!scrub_matches(rules->mirrors, key))
		return ERR_NONE;
	return list_urls(cursor_of(buf_text(to) + start, to->len - start), &out->mirrors);
}

static err_t scrub_text(const struct scrub_rules *rules, struct cursor text, struct scrubbed *out)
{
	return scrub_add_value(rules, cursor_of_text(""), text, &out->text, out);
}

err_t scrub(const struct scrub_rules *rules, struct cursor text, struct scrubbed *out)
{
	static __typeof__(scrub_text) *const scrubbers[] = {
		[SCRUB_INI] = scrub_ini, [SCRUB_YAML] = scrub_yaml, [SCRUB_TOML] = scrub_toml,
		[SCRUB_XML] = scrub_xml, [SCRUB_TEXT] = scrub_text,
	};

	if (text.left == 0)
		return ERR_NONE;
	/* In UTF-16 no key would be recognised. */
	if (memchr(text.at, '\0', text.left))
		return ERR_SYNTAX;
	lex_skip_byte_order_mark(&text);
	TRY(scrubbers[rules->format](rules, text, out));

	/* Whatever its key is called, and also in a format that has none. */
	if (strstr(buf_text(&out->text), "PRIVATE KEY-----"))
		return ERR_SYNTAX;
	return buf_status(&out->text);
}
