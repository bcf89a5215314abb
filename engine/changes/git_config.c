#include "changes/git_config.h"

#include "base/text.h"

#include <limits.h>

/* The index describes the real files, and the objects are shared and read-only. */
static const char copy_settings[] = "[core]\n\tcheckStat = minimal\n\ttrustctime = false\n"
				    "\tfsmonitor = false\n[gc]\n\tauto = 0\n"
				    "[maintenance]\n\tauto = false\n";

static const char *const secret_words[] = {
	"extraheader", "cookie", "pass",       "token",      "secret",    "apikey", "api-key",
	"sslkey",      "bearer", "privatekey", "sshcommand", "accesskey", "oauth",  "sslcert",
};
static const char *const secret_names[] = { "key", "auth", "pat", "pwd", "credentials" };

/* How a command or a URL's query gives a credential. */
static const char *const login_marks[] = {
	"token=",      "token ",         "password=", "password ", "passwd=",
	"passphrase=", "secret=",        "_key=",     "-key=",     "apikey=",
	"?key=",       "authorization:", "bearer ",   "-token:",   "api-key:",
};

/* The job has no key. */
static const char *const signing_switches[] = { "commit.gpgsign", "tag.gpgsign", "push.gpgsign",
						"tag.forcesignannotated" };

/* The user's own settings that mean nothing in a box, or would break git there. */
static const char host_settings[] = "gpg.* user.signingkey *.proxy core.gitproxy core.fsmonitor "
				    "maintenance.* include.* includeif.* trace2.*";
/* These name a program of this machine's. */
static const char program_settings[] =
	"core.pager core.editor sequence.editor pager.* interactive.difffilter diff.external "
	"diff.*.command diff.*.textconv merge.*.driver filter.*";
static const char file_settings[] =
	"core.excludesfile core.attributesfile core.hookspath commit.template init.templatedir "
	"blame.ignorerevsfile diff.orderfile mailmap.file http.*sslcainfo http.*sslcapath";

struct setting {
	struct cursor key, section, subsection, name, value;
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
	out->key = key;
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

bool git_config_spells_login(struct cursor text)
{
	for (size_t at = 0; at < text.left; at++) {
		for (size_t i = 0; i < COUNT_OF(login_marks); i++) {
			const char *mark = login_marks[i];

			if (ascii_lower(text.at[at]) == (uint8_t)mark[0] &&
			    strlen(mark) < text.left - at &&
			    cursor_is_folded(cursor_of(text.at + at, strlen(mark)), mark))
				return true;
		}
	}
	return false;
}

static bool is_secret(const struct setting *setting)
{
	for (size_t i = 0; i < COUNT_OF(secret_words); i++)
		if (holds(setting->name, secret_words[i]))
			return true;
	for (size_t i = 0; i < COUNT_OF(secret_names); i++)
		if (cursor_is(setting->name, secret_names[i]))
			return true;
	/* A proxy may be written without a scheme. */
	return cursor_is(setting->section, "credential") ||
	       (cursor_is(setting->name, "proxy") && holds(setting->value, "@")) ||
	       git_config_spells_login(setting->value);
}

/* Turns a switch for signing off, and says in *signs whether commits were signed. */
static bool unsign(struct setting *setting, bool *signs)
{
	static const char *const negatives[] = { "false", "no", "off", "0", "" };
	bool is_on = true;

	for (size_t i = 0; setting->has_value && i < COUNT_OF(negatives); i++)
		is_on &= !cursor_is_folded(setting->value, negatives[i]);
	for (size_t i = 0; i < COUNT_OF(signing_switches); i++) {
		if (!cursor_is(setting->key, signing_switches[i]))
			continue;
		*signs = i == 0 ? is_on : *signs;
		setting->has_value = true;
		setting->value = cursor_of_text("false");
		return true;
	}
	return false;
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

err_t git_config_rewrite(struct cursor listing, struct buf *out, struct strings *dropped,
			 bool *signs)
{
	while (listing.left > 0) {
		struct setting setting;
		struct cursor entry;

		TRY(cursor_until(&listing, '\0', &entry));
		TRY(read_setting(entry, &setting));
		(void)unsign(&setting, signs);
		TRY(rewrite_setting(setting, out, dropped));
	}
	buf_add_text(out, copy_settings);
	return buf_status(out);
}

/* The job has no key for ssh, where it could have fetched over HTTPS. */
static bool turns_to_ssh(const struct setting *setting)
{
	struct cursor from = setting->value, to = setting->subsection;

	return cursor_is(setting->section, "url") && cursor_eat(&from, "http") &&
	       (cursor_eat(&to, "ssh://") || (!holds(to, "://") && holds(to, ":")));
}

static bool is_for_box(const struct setting *setting, const struct git_user_config *config)
{
	char path[PATH_MAX];

	if (text_matches_any(setting->key, host_settings, 0) || turns_to_ssh(setting) ||
	    (config->lacks_programs && text_matches_any(setting->key, program_settings, 0)))
		return false;
	return !text_matches_any(setting->key, file_settings, 0) ||
	       (cursor_to_text(setting->value, sizeof path, path) == ERR_NONE &&
		config->provide(config->context, path));
}

err_t git_config_rewrite_users(struct cursor listing, struct git_user_config *config)
{
	AUTO_STRINGS struct strings dropped = { 0 };

	while (listing.left > 0) {
		struct setting setting;
		struct cursor scope, entry;

		TRY(cursor_until(&listing, '\0', &scope));
		TRY(cursor_until(&listing, '\0', &entry));
		TRY(read_setting(entry, &setting));

		const bool is_switch = unsign(&setting, &config->signs);

		if ((is_switch && cursor_is(scope, "system")) ||
		    (cursor_is(scope, "global") && is_for_box(&setting, config)))
			TRY(rewrite_setting(setting, &config->text, &dropped));
	}
	return buf_status(&config->text);
}
