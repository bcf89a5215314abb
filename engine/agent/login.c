/* Finds the key or the login that the agent would use outside a box. */
#include "agent/parts.h"
#include "base/disguise.h"
#include "base/fd.h"
#include "base/lex.h"
#include "base/text.h"
#include "box/tools/catalog.h"
#include "secrets/source.h"

#include <stdio.h>
#include <unistd.h>

/* With no allocation, whose failure would pass for "no such file" and leave a login in sight. */
bool agent_host_path(const struct agent *agent, const char *path, char out[PATH_MAX])
{
	const char *home = state_home();
	char place[PATH_MAX];

	if (!home || strchr(path, '~'))
		return home && tool_place(path, home, out);
	for (struct cursor rest = cursor_of_text(profile_text(agent->profile.agent, "folder"));
	     rest.left > 0;) {
		const struct cursor folder = cursor_field(&rest, '|');

		if (snprintf(place, sizeof place, "%.*s/%s", CURSOR_ARGS(folder), path) <
			    PATH_MAX &&
		    tool_place(place, home, out))
			return true;
	}
	return false;
}

static struct cursor variable_of(const char *secret)
{
	return cursor_of(secret, strcspn(secret, "=@"));
}

static void take(struct agent *agent, const struct toml_value *login)
{
	agent->login = login;
	(void)snprintf(agent->variable, sizeof agent->variable, "%.*s",
		       CURSOR_ARGS(variable_of(profile_text(login, "secret"))));
}

static void take_given(struct agent *agent, const struct policy *policy)
{
	PROFILE_EACH(login, agent->profile.agent, "login")
		for (size_t i = 0; !agent->login && i < policy->secrets.count; i++)
			if (cursor_equal(variable_of(policy->secrets.items[i]),
					 variable_of(profile_text(login, "secret"))))
				take(agent, login);
	agent->login_is_given = agent->login != NULL;
}

/* The last line of the form NAME=VALUE counts, as it does for the agents. */
static struct cursor find_assignment(struct cursor text, const char *name)
{
	struct cursor value = { 0 };

	lex_skip_byte_order_mark(&text);
	while (text.left > 0) {
		struct cursor line = cursor_trim(cursor_field(&text, '\n'));

		(void)cursor_eat(&line, "export ");
		if (!cursor_is(cursor_trim(cursor_field(&line, '=')), name))
			continue;
		line = cursor_trim(line);
		(void)(cursor_eat(&line, "\"") || cursor_eat(&line, "'"));
		value = cursor_word(&line, "\"'#");
	}
	return value;
}

/* With `take_it`, the secrets door then finds the value in our environment, and wipes it there. */
static err_t read_variables_file(const char *path, const char *name, bool take_it,
				 struct why *trouble, bool *found)
{
	AUTO_BUF struct buf text = { .secret = true }, value = { .secret = true };
	struct why unsaid;

	if (tool_read(path, &unsaid, &text) == ERR_NONE)
		buf_add_cursor(&value, find_assignment(buf_view(&text), name));
	*found = value.len > 0;
	if (disguise_of_file(buf_view(&text)))
		why_format(trouble, "from %s: %s", path, disguise_of_file(buf_view(&text)));
	return *found && take_it && setenv(name, buf_text(&value), 1) < 0 ? ERR_MEMORY : ERR_NONE;
}

/* A file is looked at even once a login is chosen, since the job may see none that holds one. */
static err_t try_login(struct agent *agent, const struct toml_value *login, bool is_wanted,
		       struct policy *policy, struct why *trouble, struct why *why)
{
	AUTO_BUF struct buf secret = { 0 };
	const char *file = profile_text(login, "file");
	struct secret_binding binding;
	char path[PATH_MAX] = "";
	bool found;

	if (file ? !agent_host_path(agent, file, path) || access(path, F_OK) < 0 : !is_wanted)
		return ERR_NONE;
	profile_fill(profile_text(login, "secret"), "{file}", path, &secret);
	if (secret.failed)
		return FAIL_MEMORY(why);
	TRY(secret_binding_parse(buf_view(&secret), why, &binding));
	if (file && binding.source == SECRET_FROM_VARIABLE) {
		if (read_variables_file(path, binding.place, is_wanted, trouble, &found) !=
		    ERR_NONE)
			return FAIL_MEMORY(why);
	} else {
		found = binding.source == SECRET_FROM_COMMAND ||
			secret_source_has_value(buf_text(&secret), trouble);
	}
	if (found && file && strings_add(&agent->login_files, path) != ERR_NONE)
		return FAIL_MEMORY(why);
	if (!found || !is_wanted)
		return ERR_NONE;
	take(agent, login);
	return agent_set_flag(policy, "secret", buf_text(&secret), why);
}

/* Such a key is another server's, and the profile would send it to the vendor. */
static err_t check_not_redirected(const struct agent *agent, struct why *why)
{
	PROFILE_EACH(name, agent->profile.agent, "redirected_by") {
		const char *value = getenv(profile_item(name));

		if (value && *value)
			return FAIL(why, ERR_REFUSED,
				    "%s sends %s to another server; unset it, or give --env %s, "
				    "--allow HOST and --secret NAME@HOST for its key",
				    profile_item(name), agent->profile.name, profile_item(name));
	}
	return ERR_NONE;
}

err_t agent_choose_login(struct agent *agent, struct policy *policy, struct why *why)
{
	const struct toml_value *table = agent->profile.agent;
	bool seeks = agent->is_asked_for && profile_first(table, "login");
	struct why trouble = { "" };

	take_given(agent, policy);
	if (seeks && !agent->login && check_not_redirected(agent, why) != ERR_NONE) {
		if (policy->secrets.count == 0)
			return ERR_REFUSED;
		seeks = false;
	}
	PROFILE_EACH(login, table, "login")
		TRY(try_login(agent, login, seeks && !agent->login, policy, &trouble, why));
	if (seeks && !agent->login && policy->secrets.count == 0)
		return FAIL(why, ERR_REFUSED, "found no key or login for %s%s%s; %s",
			    agent->profile.name, *trouble.text ? ", and cannot read one " : "",
			    trouble.text,
			    profile_text(table, "log_in") ?: "bind one with --secret");
	if (!seeks || !agent->login)
		return ERR_NONE;
	PROFILE_EACH(rule, agent->login, "allow")
		TRY(agent_set_flag(policy, "allow", profile_item(rule), why));
	PROFILE_EACH(rule, agent->login, "allow_requests")
		TRY(agent_set_flag(policy, "allow-request", profile_item(rule), why));
	PROFILE_EACH(variable, agent->login, "env")
		TRY(agent_set_flag(policy, "env", profile_item(variable), why));
	return ERR_NONE;
}
