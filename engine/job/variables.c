#include "job/variables.h"

#include "base/text.h"
#include "doors/protocol.h"

#include <stdlib.h>
#include <unistd.h>

/* In both cases. The first three are those that send traffic somewhere. */
static const char *const proxy_names[] = {
	"http_proxy",         "https_proxy",        "all_proxy",           "no_proxy",
	"ftp_proxy",          "socks_proxy",        "npm_config_proxy",    "npm_config_https_proxy",
	"npm_config_noproxy", "node_use_env_proxy", "postern_socks_proxy",
};
enum { ROUTING_NAMES = 3 };

static struct cursor name_of(const char *variable)
{
	return cursor_of(variable, strcspn(variable, "="));
}

static bool is_proxy_variable(const char *variable, size_t names)
{
	for (size_t i = 0; i < names; i++)
		if (cursor_is_folded(name_of(variable), proxy_names[i]))
			return true;
	return false;
}

const char *variables_find_proxy(void)
{
	for (char **variable = environ; *variable; variable++)
		if (is_proxy_variable(*variable, ROUTING_NAMES) &&
		    strlen(*variable) > name_of(*variable).left + 1)
			return *variable;
	return NULL;
}

/* In place, since unsetenv() would leave the bytes in /proc/PID/environ. */
static void wipe_value(char *variable)
{
	char *value = strchr(variable, '=');

	if (value)
		explicit_bzero(value + 1, strlen(value + 1));
}

void variables_wipe_proxy_logins(void)
{
	for (char **variable = environ; *variable; variable++)
		if (is_proxy_variable(*variable, COUNT_OF(proxy_names)) && strchr(*variable, '@'))
			wipe_value(*variable);
}

static bool is_password_variable(const struct policy *policy, const char *variable)
{
	for (size_t i = 0; i < policy->password_variables.count; i++)
		if (cursor_is(name_of(variable), policy->password_variables.items[i]))
			return true;
	return false;
}

/* Such as the variable that --proxy was filled from. */
static bool holds_login(const struct path *path, const char *variable)
{
	const size_t len = strlen(path->password);

	for (const char *at = variable; len > 0 && (at = strstr(at, path->password)); at++)
		if (at > variable && at[-1] == ':' && at[len] == '@')
			return true;
	return false;
}

err_t variables_take_password(struct policy *policy, struct why *why)
{
	struct path *path = &policy->path;
	const char *value = *path->password_env ? getenv(path->password_env) : NULL;

	if (*path->password_env && (!value || !*value))
		return FAIL(why, ERR_REFUSED,
			    "the path \"%s\" takes its password from %s, which is not set",
			    path->name, path->password_env);
	if (value && cursor_to_text(cursor_of_text(value), sizeof path->password, path->password))
		return FAIL(why, ERR_LIMIT, "the password in %s is longer than %zu bytes",
			    path->password_env, sizeof path->password - 1);
	for (char **variable = environ; *variable; variable++)
		if (is_password_variable(policy, *variable) ||
		    (holds_login(path, *variable) && !is_proxy_variable(*variable, ROUTING_NAMES)))
			wipe_value(*variable);
	return ERR_NONE;
}

err_t variables_inherit(const struct policy *policy, struct strings *out)
{
	for (char **variable = environ; *variable; variable++)
		if (!is_password_variable(policy, *variable))
			TRY(strings_add(out, *variable));
	return ERR_NONE;
}

static err_t add_in_both_cases(struct strings *variables, const char *name, const char *value)
{
	TRY(strings_addf(variables, "%s=%s", name, value));
	TRY(strings_addf(variables, "%s=%s", name, value));
	for (char *at = variables->items[variables->count - 1]; *at != '='; at++)
		if (ascii_is_letter((uint8_t)*at))
			*at = (char)(*at - 'a' + 'A');
	return ERR_NONE;
}

err_t variables_add_proxy(const struct listeners *listeners, const char *token,
			  struct strings *variables)
{
	AUTO_BUF struct buf login = { 0 };
	AUTO_BUF struct buf url = { 0 };

	for (size_t i = variables->count; i-- > 0;)
		if (is_proxy_variable(variables->items[i], COUNT_OF(proxy_names)))
			strings_remove(variables, i);
	if (*token)
		buf_addf(&login, DOORS_TOKEN_USER ":%s@", token);
	/* Not a SOCKS URL even in all_proxy: Python clients without SOCKS support die on one. */
	buf_addf(&url, "http://%s127.0.0.1:%u", buf_text(&login),
		 listeners_port(listeners, LISTENER_HTTP));
	TRY(buf_status(&login));
	TRY(buf_status(&url));
	for (size_t i = 0; i < ROUTING_NAMES; i++)
		TRY(add_in_both_cases(variables, proxy_names[i], buf_text(&url)));
	TRY(add_in_both_cases(variables, "no_proxy", "localhost,127.0.0.1,::1,0.0.0.0"));
	TRY(strings_add(variables, "NODE_USE_ENV_PROXY=1"));
	return strings_addf(variables, "POSTERN_SOCKS_PROXY=socks5h://%s127.0.0.1:%u",
			    buf_text(&login), listeners_port(listeners, LISTENER_SOCKS));
}
