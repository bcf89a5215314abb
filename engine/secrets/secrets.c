#include "secrets/secrets.h"

#include "base/files.h"
#include "base/text.h"
#include "policy/secrets/presets.h"
#include "policy/secrets/words.h"
#include "secrets/reach.h"
#include "secrets/search.h"
#include "secrets/source.h"
#include "secrets/trust.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PLACEHOLDER_RANDOM_BYTES = 16, MAX_COMMAND_LINE_BYTES = 64 << 20, SCRUBBED = '*' };

struct secrets {
	struct secret_settings settings; /* the policy's own lists */
	struct vault vault;
	struct trust trust;
	struct source sources[PLAN_MAX_SECRETS];
	struct strings source_files;
	struct strings within_reach;
	struct strings scrubbed; /* "VARIABLE=SECRET" for each that held a value */
};

static MUST_USE err_t read_outside(struct secrets *s, struct source *source, struct why *why,
				   struct buf *out)
{
	const struct secret_binding *binding = source->binding;
	const bool is_command = binding->source == SECRET_FROM_COMMAND;
	char real[PATH_MAX];

	if (is_command && strcmp(binding->place, SECRET_WITHHELD_COMMAND) == 0)
		return FAIL(why, ERR_REFUSED,
			    "from a run's saved policy, which withholds its command; write that "
			    "in place of the dots");
	TRY(is_command ? secret_command_words(cursor_of_text(binding->place), why, &source->words)
		       : reach_spell(binding->place, why, &source->path));
	TRY(source_read(source, why, out));
	/* A pipe, as from a password manager, leaves nothing behind to hide or to read again. */
	source->renews =
		is_command || (S_ISREG(source->status.st_mode) && realpath(source->path, real));
	if (source->renews && !is_command && strings_add(&s->source_files, real) != ERR_NONE)
		return FAIL_MEMORY(why);
	return ERR_NONE;
}

static MUST_USE err_t read_source(struct secrets *s, struct source *source, struct why *why,
				  struct buf *out)
{
	const struct secret_binding *binding = source->binding;

	if (binding->source != SECRET_FROM_VARIABLE) {
		const err_t err = read_outside(s, source, why, out);

		return err == ERR_NONE
			       ? ERR_NONE
			       : FAIL(why, err == ERR_MEMORY ? err : ERR_REFUSED,
				      "cannot read the secret %s %s", binding->name, why->text);
	}

	const char *value = getenv(binding->place);

	if (!value)
		return FAIL(why, ERR_REFUSED,
			    "the secret %s comes from the variable %s, which is not set; export it",
			    secret_shown(binding->name), secret_shown(binding->place));
	buf_add_text(out, value);
	return buf_status(out) == ERR_NONE ? ERR_NONE : FAIL_MEMORY(why);
}

static MUST_USE err_t read_secret(struct secrets *s, size_t index, struct why *why)
{
	AUTO_BUF struct buf source = { .secret = true }, placeholder = { 0 };
	const struct secret_binding *binding = &s->vault.plan.secrets[index];
	uint8_t random[PLACEHOLDER_RANDOM_BYTES];

	TRY(read_source(s, &s->sources[index], why, &source));
	if (fd_random(sizeof random, random) != ERR_NONE)
		return FAIL_SYS(why, "cannot make a placeholder");
	buf_add_text(&placeholder, "postern-placeholder-");
	text_add_hex(&placeholder, cursor_of(random, sizeof random));
	if (buf_status(&placeholder) != ERR_NONE)
		return FAIL_MEMORY(why);

	const struct cursor value = cursor_trim(buf_view(&source));
	const err_t err = vault_fill(&s->vault, index, value, buf_text(&placeholder));

	if (err == ERR_LIMIT && value.left < MATCHER_MIN_TEXT_BYTES)
		return FAIL(
			why, err,
			"the value of the secret %s is too short to tell from ordinary text; it "
			"needs at least %d bytes",
			binding->name, MATCHER_MIN_TEXT_BYTES);
	if (err == ERR_LIMIT || err == ERR_SYNTAX)
		return FAIL(
			why, err,
			"the value of the secret %s cannot go in a header: it must be one line of "
			"printable ASCII, of at most %d bytes",
			binding->name, MATCHER_MAX_TEXT_BYTES);
	return err == ERR_NONE ? ERR_NONE : FAIL_MEMORY(why);
}

/* The command line is recorded, and shown to the job and to every user of the machine. */
static MUST_USE err_t check_command_line(const struct secrets *s, struct why *why)
{
	AUTO_BUF struct buf line = { .secret = true };
	struct cursor word;
	size_t position = 0;

	if (fd_read_file(AT_FDCWD, "/proc/self/cmdline", MAX_COMMAND_LINE_BYTES, &line) != ERR_NONE)
		return FAIL_SYS(why, "cannot read /proc/self/cmdline");
	for (struct cursor rest = buf_view(&line); cursor_until(&rest, '\0', &word) == ERR_NONE;
	     position++) {
		const char *name = secret_search_text(&s->vault, word);

		if (name)
			return FAIL(
				why, ERR_REFUSED,
				"the value of the secret %s is on the command line, in argument "
				"%zu; let the job read its placeholder from $%s",
				name, position, name);
	}
	return ERR_NONE;
}

/* In place, because /proc goes on showing a variable that is only unset. */
static MUST_USE err_t scrub_environment(struct secrets *s, struct why *why)
{
	for (char **entry = environ; *entry; entry++) {
		char *value = strchr(*entry, '=');
		const char *name =
			value ? secret_search_text(&s->vault, cursor_of_text(++value)) : NULL;

		if (!name)
			continue;
		/* A command that only passes this on would find it gone, and might change account.
		 */
		for (size_t i = 0; i < s->vault.plan.secret_count; i++)
			if (s->sources[i].words.count > 0 && s->sources[i].binding->name == name)
				s->sources[i].renews = false;
		memset(value, SCRUBBED, strlen(value));
		if (strings_addf(&s->scrubbed, "%.*s%s", (int)(value - *entry), *entry, name) !=
		    ERR_NONE)
			return FAIL_MEMORY(why);
	}
	return ERR_NONE;
}

static MUST_USE err_t read_secrets(struct secrets *s, bool of_commands, struct why *why)
{
	bool any = false;

	for (size_t i = 0; i < s->vault.plan.secret_count; i++) {
		if ((s->vault.plan.secrets[i].source == SECRET_FROM_COMMAND) != of_commands)
			continue;
		TRY(read_secret(s, i, why));
		any = true;
	}
	if (!any)
		return ERR_NONE;
	TRY(scrub_environment(s, why));
	return check_command_line(s, why);
}

static MUST_USE err_t read_all(struct secrets *s, const struct policy *policy, bool hides_files,
			       struct why *why)
{
	s->settings = secret_settings_of(policy);
	if (policy->secrets.count > 0 && !hides_files)
		return FAIL(
			why, ERR_REFUSED,
			"a secret needs a wall that hides your files, where the job could find "
			"its value; use `postern box`. In a policy file, move bind from "
			"[secrets] to [box], which is left to boxes; --no-config leaves out your "
			"config.toml and the project's postern.toml");
	TRY(vault_init(&s->settings, why, &s->vault));
	for (size_t i = 0; i < s->vault.plan.secret_count; i++)
		s->sources[i] = (struct source){
			.binding = &s->vault.plan.secrets[i],
			.folders = &s->within_reach,
			.withheld = &s->scrubbed,
			.limit_seconds = policy->secret_read_seconds ?: SOURCE_DEFAULT_SECONDS,
		};
	TRY(read_secrets(s, false, why));
	if (secrets_need_inspector(s) || policy->ca_files.count > 0)
		TRY(trust_read(&s->trust, &policy->ca_files, why));
	return ERR_NONE;
}

err_t secrets_read(const struct policy *policy, bool hides_files, struct why *why,
		   struct secrets **out)
{
	struct secrets *s = calloc(1, sizeof *s);
	const err_t err = s ? read_all(s, policy, hides_files, why) : FAIL_MEMORY(why);

	if (err == ERR_NONE)
		*out = s;
	else
		secrets_free(s);
	return err;
}

/* Not followed again: a link that the job's changes could turn, or one to a descriptor of ours. */
static MUST_USE err_t pin_path(const struct secrets *s, struct source *source, struct why *why)
{
	if (!source->path || !source->renews ||
	    !(reach_covers(&s->within_reach, source->path) ||
	      path_within(source->path, "/dev/fd") || path_within(source->path, "/dev/stdin")))
		return ERR_NONE;

	char *real = realpath(source->path, NULL);

	if (!real)
		return FAIL_SYS(why, "the file of the secret %s has gone", source->binding->name);
	free(source->path);
	source->path = real;
	return ERR_NONE;
}

err_t secrets_settle(struct secrets *s, const char *workspace, const char *state_folder,
		     struct why *why)
{
	if (strings_add(&s->within_reach, workspace) != ERR_NONE ||
	    strings_add(&s->within_reach, state_folder) != ERR_NONE)
		return FAIL_MEMORY(why);
	for (size_t i = 0; i < s->vault.plan.secret_count; i++)
		TRY(pin_path(s, &s->sources[i], why));
	return read_secrets(s, true, why);
}

struct source *secrets_source_at(struct secrets *s, size_t index)
{
	return index < s->vault.plan.secret_count ? &s->sources[index] : NULL;
}

void secrets_free(struct secrets *s)
{
	if (!s)
		return;
	for (size_t i = 0; i < PLAN_MAX_SECRETS; i++)
		source_fini(&s->sources[i]);
	strings_fini(&s->within_reach);
	vault_fini(&s->vault);
	trust_fini(&s->trust);
	strings_fini(&s->source_files);
	strings_fini(&s->scrubbed);
	free(s);
}

bool secrets_need_inspector(const struct secrets *s)
{
	return s->vault.plan.host_count > 0 || s->vault.plan.inspect_all;
}

const char *secrets_placeholder(const struct secrets *s, const char *name)
{
	for (size_t i = 0; i < s->vault.plan.secret_count; i++)
		if (strcmp(s->vault.plan.secrets[i].name, name) == 0)
			return s->vault.secrets[i].placeholder;
	return NULL;
}

const struct strings *secrets_source_files(const struct secrets *s)
{
	return &s->source_files;
}

static MUST_USE err_t refuse_variable(const char *secret, struct cursor variable, struct why *why)
{
	return FAIL(
		why, ERR_REFUSED,
		"the value of the secret %s is in the variable %.*s, which would be passed to the "
		"job; leave that out, since the job gets a placeholder in $%s",
		secret, CURSOR_ARGS(variable), secret);
}

/* A variable that was scrubbed and is passed on still has the look that scrubbing gave it. */
static MUST_USE err_t check_scrubbed(const struct secrets *s, const struct strings *variables,
				     struct why *why)
{
	for (size_t i = 0; i < s->scrubbed.count; i++) {
		AUTO_BUF struct buf name = { 0 };
		const char *entry = s->scrubbed.items[i], *secret = strchr(entry, '=') + 1;

		buf_add(&name, entry, (size_t)(secret - 1 - entry));
		if (buf_status(&name) != ERR_NONE)
			return FAIL_MEMORY(why);

		const char *passed = variables_value(variables, buf_text(&name));

		if (passed && passed[0] == SCRUBBED)
			return refuse_variable(secret, buf_view(&name), why);
	}
	return ERR_NONE;
}

err_t secrets_check_variables(const struct secrets *s, const struct strings *variables,
			      struct why *why)
{
	TRY(check_scrubbed(s, variables, why));
	for (size_t i = 0; i < variables->count && s->vault.plan.secret_count > 0; i++) {
		const struct cursor entry = cursor_of_text(variables->items[i]);
		const struct cursor name = cursor_of(entry.at, strcspn(variables->items[i], "="));
		const char *secret = secret_search_text(&s->vault, entry);

		if (secret)
			return refuse_variable(secret,
					       secret_search_text(&s->vault, name)
						       ? cursor_of_text("of that name")
						       : name,
					       why);
	}
	for (size_t i = 0; i < s->vault.plan.secret_count; i++)
		if (variables_value(variables, s->vault.plan.secrets[i].name))
			return FAIL(why, ERR_REFUSED,
				    "%s names both a secret and a variable of the job; drop one",
				    s->vault.plan.secrets[i].name);
	return ERR_NONE;
}

err_t secrets_check_tree(const struct secrets *s, const char *path, const char *shown_as,
			 const struct strings *left_out, struct why *why)
{
	if (s->vault.plan.secret_count == 0)
		return ERR_NONE;
	return secret_search_tree(&s->vault, path, shown_as, left_out, why);
}

err_t secrets_check_file(const struct secrets *s, const char *shown_as, struct cursor content,
			 struct why *why)
{
	const char *name =
		s->vault.plan.secret_count ? secret_search_text(&s->vault, content) : NULL;

	return name ? secret_search_refuse(name, "the file", shown_as, why) : ERR_NONE;
}

void secrets_put_setup(const struct secrets *s, struct buf *setup)
{
	REQUIRE(setup->secret && s->vault.values);
	vault_put(&s->vault, &s->settings, setup);
	buf_add_u32(setup, (uint32_t)s->trust.system.len);
	buf_add_cursor(setup, buf_view(&s->trust.system));
	buf_add_u32(setup, (uint32_t)s->trust.added.len);
	buf_add_cursor(setup, buf_view(&s->trust.added));
}

void secrets_wipe(struct secrets *s)
{
	vault_wipe(&s->vault);
}

static MUST_USE err_t equip(struct secrets *s, struct cursor reply, const char *folder,
			    struct strings *variables)
{
	const struct preset_variable *quiet;

	for (size_t i = 0; i < s->vault.plan.secret_count; i++)
		TRY(variables_set(variables, s->vault.plan.secrets[i].name,
				  s->vault.secrets[i].placeholder));
	for (size_t i = 0; (quiet = secret_preset_variable_at(i)); i++)
		if (strings_has(&s->settings.presets, quiet->preset) &&
		    !variables_value(variables, quiet->name))
			TRY(variables_set(variables, quiet->name, quiet->value));
	if (reply.left == 0 && s->trust.added.len == 0)
		return ERR_NONE;
	return trust_equip(&s->trust, reply, folder, variables);
}

err_t secrets_equip(struct secrets *s, struct cursor reply, const char *folder, struct why *why,
		    struct strings *variables)
{
	return equip(s, reply, folder, variables) == ERR_NONE ? ERR_NONE : FAIL_MEMORY(why);
}

const struct trust_file *secrets_file_at(const struct secrets *s, size_t index)
{
	return index < s->trust.file_count ? &s->trust.files[index] : NULL;
}
