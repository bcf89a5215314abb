#include "secrets/reach.h"

#include "base/files.h"
#include "base/text.h"
#include "job/state.h"
#include "secrets/trust.h"

#include <stdio.h>
#include <unistd.h>

enum { MAX_LINKS = 40 };

#define USUAL_PATH "/usr/local/bin:/usr/bin:/bin"

/* One step at a time, since a link within reach can lead anywhere, and one outside can lead in. */
static bool walk(const struct strings *folders, struct cursor rest, unsigned *links, struct buf *at)
{
	if (cursor_eat(&rest, "/"))
		buf_truncate(at, 0);
	while (rest.left > 0) {
		const struct cursor name = cursor_field(&rest, '/');
		char link[PATH_MAX];

		if (cursor_is(name, ".."))
			path_pop(at);
		else if (name.left > 0 && !cursor_is(name, "."))
			buf_addf(at, "/%.*s", CURSOR_ARGS(name));
		if (at->failed || paths_hold(folders, buf_text(at)))
			return true;

		const ssize_t length = readlink(buf_text(at), link, sizeof link);

		if (length <= 0)
			continue;
		path_pop(at);
		if (++*links > MAX_LINKS ||
		    walk(folders, cursor_of(link, (size_t)length), links, at))
			return true;
	}
	return false;
}

static bool covers(const struct strings *folders, struct cursor path)
{
	AUTO_BUF struct buf at = { 0 };
	unsigned links = 0;

	return path.left > 0 && path.at[0] == '/' && walk(folders, path, &links, &at);
}

bool reach_covers(const struct strings *folders, const char *path)
{
	return covers(folders, cursor_of_text(path));
}

static MUST_USE err_t add_clean(const struct strings *folders, const char *entry,
				struct strings *out)
{
	AUTO_BUF struct buf kept = { .secret = true };
	struct cursor rest = cursor_of_text(entry), item;
	const struct cursor name = cursor_field(&rest, '=');
	char joint = '=';

	buf_add_cursor(&kept, name);
	for (bool more = true; more;) {
		more = cursor_until(&rest, ':', &item) == ERR_NONE;
		item = more ? item : rest;
		if (covers(folders, item) ||
		    (cursor_is(name, "PATH") && (item.left == 0 || item.at[0] != '/')))
			continue;
		buf_addf(&kept, "%c%.*s", joint, CURSOR_ARGS(item));
		joint = ':';
	}
	TRY(buf_status(&kept));
	return joint == ':' ? strings_add(out, buf_text(&kept)) : ERR_NONE;
}

err_t reach_clean_variables(const struct strings *folders, struct strings *out)
{
	for (char **entry = environ; *entry; entry++)
		TRY(add_clean(folders, *entry, out));
	return variables_value(out, "PATH") ? ERR_NONE : strings_add(out, "PATH=" USUAL_PATH);
}

err_t reach_spell(const char *given, struct why *why, char **out)
{
	const bool is_in_home = strncmp(given, "~/", 2) == 0;
	char here[PATH_MAX];
	const char *start = is_in_home      ? state_home()
			    : *given == '/' ? ""
					    : getcwd(here, sizeof here);

	if (!start)
		return FAIL(why, ERR_REFUSED, "its folder is not known; write an absolute path");
	return asprintf(out, "%s%s%s", start, *given == '/' ? "" : "/", given + 2 * is_in_home) < 0
		       ? FAIL_MEMORY(why)
		       : ERR_NONE;
}

static MUST_USE err_t search(const struct strings *variables, const char *name, struct why *why,
			     char **out)
{
	for (struct cursor rest = cursor_of_text(variables_value(variables, "PATH"));
	     rest.left > 0;) {
		const struct cursor folder = cursor_field(&rest, ':');
		char path[PATH_MAX];
		struct stat status;

		if (snprintf(path, sizeof path, "%.*s/%s", CURSOR_ARGS(folder), name) < PATH_MAX &&
		    stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
			return reach_spell(path, why, out);
	}
	return FAIL(why, ERR_REFUSED,
		    "its program is in no folder of PATH outside the workspace; install it, or "
		    "give its absolute path");
}

err_t reach_settle_command(const struct strings *folders, const struct strings *variables,
			   struct why *why, struct strings *words)
{
	const char *name = words->items[0];
	char *program;

	TRY(strchr(name, '/') ? reach_spell(name, why, &program)
			      : search(variables, name, why, &program));
	free(words->items[0]);
	words->items[0] = program;
	for (size_t i = 0; i < words->count; i++) {
		const char *value = strchr(words->items[i], '=');

		if (reach_covers(folders, words->items[i]) ||
		    (value && reach_covers(folders, value + 1)))
			return FAIL(why, ERR_REFUSED,
				    "its %s is in the workspace or in Postern's state, where a job "
				    "could change it; keep it elsewhere",
				    i == 0 ? "program" : "argument");
	}
	return ERR_NONE;
}
