/* The job's variables: a short list of harmless ones, and those of --env. */
#include "base/files.h"
#include "base/say.h"
#include "box/tools/tools.h"
#include "changes/git_config.h"

#include <stdlib.h>
#include <unistd.h>

/* For an image that names none. */
#define IMAGE_SEARCH_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

static const char *const harmless[] = {
	"USER",
	"LOGNAME",
	"TERM",
	"COLORTERM",
	"COLUMNS",
	"LINES",
	"NO_COLOR",
	"FORCE_COLOR",
	"LANG",
	"LANGUAGE",
	"LC_ALL",
	"LC_COLLATE",
	"LC_CTYPE",
	"LC_MESSAGES",
	"LC_MONETARY",
	"LC_NUMERIC",
	"LC_TIME",
	"TZ",
	"CI",
	"GIT_AUTHOR_NAME",
	"GIT_AUTHOR_EMAIL",
	"GIT_COMMITTER_NAME",
	"GIT_COMMITTER_EMAIL",
};
/* Only if the job can see what they name. */
static const char *const paths[] = {
	"SHELL",       "JAVA_HOME",     "GOROOT",       "PYENV_ROOT",          "RUSTUP_HOME",
	"VIRTUAL_ENV", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE",
	"PIP_CERT",    "CONDA_PREFIX",  "CONDA_EXE",    "RBENV_ROOT",          "ASDF_DATA_DIR",
	"MAVEN_HOME",
};
/* Where installs go: the same, or if that is in the home. */
static const char *const destinations[] = {
	"NPM_CONFIG_PREFIX", "npm_config_prefix", "PNPM_HOME",       "VOLTA_HOME",
	"BUN_INSTALL",       "NVM_DIR",           "PYTHONUSERBASE",  "PIPX_HOME",
	"PIPX_BIN_DIR",      "UV_TOOL_DIR",       "UV_TOOL_BIN_DIR", "GOBIN",
	"GEM_HOME",
};

static err_t set(struct strings *list, struct cursor name, const char *value)
{
	for (size_t i = list->count; i-- > 0;)
		if (strncmp(list->items[i], (const char *)name.at, name.left) == 0 &&
		    list->items[i][name.left] == '=')
			strings_remove(list, i);
	return strings_addf(list, "%.*s=%s", CURSOR_ARGS(name), value);
}

static err_t pass(struct strings *list, const char *name, const char *value)
{
	return value ? set(list, cursor_of_text(name), value) : ERR_NONE;
}

static err_t pass_path(const struct box *box, const char *name, bool may_be_new,
		       struct strings *out)
{
	const char *value = getenv(name);
	char path[PATH_MAX];
	struct why unused;

	if (!value || box_path_spell(box, value, &unused, path) != ERR_NONE)
		return ERR_NONE;
	return box_shows(box, path) || (may_be_new && path_within(path, box->home))
		       ? pass(out, name, value)
		       : ERR_NONE;
}

static err_t pass_given(const char *given, struct strings *out)
{
	const char *equals = strchr(given, '=');

	if (equals)
		return set(out, cursor_of(given, (size_t)(equals - given)), equals + 1);
	return pass(out, given, getenv(given));
}

static err_t pass_less_logins(const char *assignment, struct strings *out)
{
	AUTO_BUF struct buf scrubbed = { 0 };

	if (git_config_spells_login(cursor_of_text(assignment)))
		return ERR_NONE;
	(void)git_config_scrub_urls(cursor_of_text(assignment), &scrubbed);
	TRY(buf_status(&scrubbed));
	return pass_given(buf_text(&scrubbed), out);
}

err_t box_variables(const struct box *box, struct strings *out)
{
	const struct strings *given = &box->plan.policy->box.env;
	const struct image *image = box_image(box);

	TRY(pass(out, "PATH", image ? IMAGE_SEARCH_PATH : box_search_path()));
	/* A workspace below the top of its repository is a mount of its own. */
	TRY(pass(out, "GIT_DISCOVERY_ACROSS_FILESYSTEM", "1"));
	for (size_t i = 0; i < COUNT_OF(harmless); i++)
		TRY(pass(out, harmless[i], getenv(harmless[i])));
	for (size_t i = 0; !image && i < COUNT_OF(paths); i++)
		TRY(pass_path(box, paths[i], false, out));
	for (size_t i = 0; !image && i < COUNT_OF(destinations); i++)
		TRY(pass_path(box, destinations[i], true, out));
	for (char **at = environ; at && *at; at++)
		if (tool_variable_of(*at))
			TRY(pass_less_logins(*at, out));
	for (size_t i = 0; i < box->tool_variables.count; i++)
		TRY(pass_given(box->tool_variables.items[i], out));
	/* A bare name would ask for the host's value. */
	for (size_t i = 0; image && i < image->variables.count; i++)
		if (strchr(image->variables.items[i], '='))
			TRY(pass_given(image->variables.items[i], out));
	if (box->plan.policy->box.root) {
		TRY(pass(out, "USER", "root"));
		TRY(pass(out, "LOGNAME", "root"));
		/* In a VM the workspace stays the user's, and root's git trusts it only so. */
		if (box->plan.policy->wall == WALL_VM)
			TRY(strings_addf(out, "SUDO_UID=%u", geteuid()));
	}
	TRY(pass(out, "HOME", box->home_given));
	TRY(pass(out, "PWD", box->folder));
	for (size_t i = 0; i < given->count; i++)
		TRY(pass_given(given->items[i], out));
	return ERR_NONE;
}

err_t box_check_variables(const struct policy *policy, struct why *why)
{
	for (size_t i = 0; i < policy->box.env.count; i++) {
		const char *given = policy->box.env.items[i];

		if (strings_has(&policy->password_variables, given))
			return FAIL(
				why, ERR_REFUSED,
				"%s holds a proxy's password, which no job gets; take it off env",
				given);
		if (!strchr(given, '=') && !getenv(given))
			say("%s is not set here, so the job does not get it", given);
	}
	return ERR_NONE;
}
