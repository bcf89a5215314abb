#include "changes/git_config.h"

#include "base/text.h"

/* The index describes the real files, and the objects are shared and read-only. */
static const char copy_settings[] = "[core]\n\tcheckStat = minimal\n\ttrustctime = false\n"
				    "\tfsmonitor = false\n[gc]\n\tauto = 0\n"
				    "[maintenance]\n\tauto = false\n";

static const char *const secret_words[] = {
	"extraheader", "cookie", "pass",   "token",      "secret",     "apikey",
	"api-key",     "sslkey", "bearer", "privatekey", "sshcommand", "accesskey",
};

struct setting {
	struct cursor section, subsection, name, value;
	bool has_subsection, has_value;
};

static bool ends_authority(uint8_t c)
{
	return c == '/' || c == '\0' || ascii_is_space(c);
}

bool git_config_scrub_urls(struct cursor text, struct buf *out)
{
	bool found = false;

	for (const uint8_t *mark; text.left > 0 && (mark = memmem(text.at, text.left, "://", 3));) {
		const size_t head = (size_t)(mark - text.at) + 3;
		const bool is_ssh = head >= 6 && memcmp(mark - 3, "ssh", 3) == 0;
		size_t user = 0;

		buf_add(out, text.at, head);
		text = cursor_of(text.at + head, text.left - head);
		for (size_t i = 0; i < text.left && !ends_authority(text.at[i]); i++)
			if (text.at[i] == '@')
				user = i + 1;
		/* Over HTTP, a token often stands where the user's name would. */
		if (user > 0 && (!is_ssh || memchr(text.at, ':', user))) {
			text = cursor_of(text.at + user, text.left - user);
			found = true;
		}
	}
	buf_add_cursor(out, text);
	return found;
}

static err_t read_setting(struct cursor entry, struct setting *out)
{
	struct cursor key = entry;

	*out = (struct setting){ .has_value = cursor_until(&entry, '\n', &key) == ERR_NONE };
	if (out->has_value)
		out->value = entry;
	TRY(cursor_until(&key, '.', &out->section));

	const uint8_t *dot = memrchr(key.at, '.', key.left);

	out->has_subsection = dot != NULL;
	if (dot) {
		TRY(cursor_take(&key, (size_t)(dot - key.at), &out->subsection));
		TRY(cursor_skip(&key, 1));
	}
	out->name = key;
	return ERR_NONE;
}

static bool holds(struct cursor text, const char *word)
{
	return text.left > 0 && memmem(text.at, text.left, word, strlen(word));
}

static bool is_secret(const struct setting *setting)
{
	for (size_t i = 0; i < COUNT_OF(secret_words); i++)
		if (holds(setting->name, secret_words[i]))
			return true;
	/* A proxy may be written without a scheme. */
	return cursor_is(setting->section, "credential") ||
	       (cursor_is(setting->name, "proxy") && holds(setting->value, "@")) ||
	       holds(setting->value, "token=");
}

static void add_quoted(struct buf *out, struct cursor text)
{
	buf_add_u8(out, '"');
	for (size_t i = 0; i < text.left; i++) {
		if (text.at[i] == '"' || text.at[i] == '\\' || text.at[i] == '\n')
			buf_add_u8(out, '\\');
		buf_add_u8(out, text.at[i] == '\n' ? 'n' : text.at[i]);
	}
	buf_add_u8(out, '"');
}

static void add_setting(struct buf *out, const struct setting *setting)
{
	buf_addf(out, "[%.*s", CURSOR_ARGS(setting->section));
	if (setting->has_subsection) {
		buf_add_u8(out, ' ');
		add_quoted(out, setting->subsection);
	}
	buf_addf(out, "]\n\t%.*s", CURSOR_ARGS(setting->name));
	if (setting->has_value) {
		buf_add_text(out, " = ");
		add_quoted(out, setting->value);
	}
	buf_add_u8(out, '\n');
}

static err_t rewrite_setting(struct setting setting, struct buf *out, struct strings *dropped)
{
	AUTO_BUF struct buf subsection = { 0 };
	AUTO_BUF struct buf value = { 0 };
	const bool secret =
		git_config_scrub_urls(setting.subsection, &subsection) || is_secret(&setting);
	const bool scrubbed = git_config_scrub_urls(setting.value, &value);

	TRY(buf_status(&subsection));
	TRY(buf_status(&value));
	setting.value = buf_view(&value);
	/* The listing already has what these included. */
	if (cursor_is(setting.section, "include") || cursor_is(setting.section, "includeif"))
		return ERR_NONE;
	if (!secret)
		add_setting(out, &setting);
	if (!secret && !scrubbed)
		return ERR_NONE;
	return strings_addf(dropped, "%.*s.%s%s%.*s", CURSOR_ARGS(setting.section),
			    buf_text(&subsection), setting.has_subsection ? "." : "",
			    CURSOR_ARGS(setting.name));
}

err_t git_config_rewrite(struct cursor listing, struct buf *out, struct strings *dropped)
{
	while (listing.left > 0) {
		struct setting setting;
		struct cursor entry;

		TRY(cursor_until(&listing, '\0', &entry));
		TRY(read_setting(entry, &setting));
		TRY(rewrite_setting(setting, out, dropped));
	}
	buf_add_text(out, copy_settings);
	return buf_status(out);
}
