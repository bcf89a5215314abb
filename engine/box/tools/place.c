/* From the catalog's places to paths of this machine. */
#include "base/fd.h"
#include "box/tools/catalog.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_SETTINGS_BYTES = 1 << 20 };

bool tool_next_word(struct cursor *list, char out[PATH_MAX])
{
	return list->left > 0 && cursor_to_text(cursor_field(list, ' '), PATH_MAX, out) == ERR_NONE;
}

err_t tool_read(const char *path, struct why *why, struct buf *out)
{
	struct stat status;

	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || access(path, R_OK) < 0)
		return ERR_NONE;

	const err_t err = fd_read_file(AT_FDCWD, path, MAX_SETTINGS_BYTES, out);

	if (err == ERR_LIMIT)
		return FAIL(why, err, "%s is too long for a file of settings: the limit is 1 MiB",
			    path);
	return err == ERR_NONE ? err : FAIL_SYS(why, "cannot read %s", path);
}

/* `go env -w` stores Go's variables in a file. */
static void add_go_variable(const char *name, const char *home, struct buf *out)
{
	AUTO_BUF struct buf text = { .secret = true };
	char path[PATH_MAX];
	struct why unused;

	if (!tool_place("$GOENV|$XDG_CONFIG_HOME/go/env|~/.config/go/env", home, path) ||
	    tool_read(path, &unused, &text) != ERR_NONE)
		return;
	for (struct cursor rest = buf_view(&text); rest.left > 0 && out->len == 0;) {
		struct cursor line = cursor_trim(cursor_field(&rest, '\n'));

		if (cursor_eat(&line, name) && cursor_eat(&line, "="))
			buf_add_cursor(out, line);
	}
}

static bool expand(struct cursor path, const char *home, char out[PATH_MAX])
{
	AUTO_BUF struct buf stored = { 0 };
	const char *start = "";
	char name[64];

	if (cursor_eat(&path, "~"))
		start = home;
	else if (!cursor_eat(&path, "$"))
		return cursor_to_text(path, PATH_MAX, out) == ERR_NONE;
	else if (cursor_to_text(cursor_word(&path, "/"), sizeof name, name) != ERR_NONE)
		return false;
	else if (getenv(name))
		start = getenv(name);
	else if (strcmp(name, "GOPATH") == 0 || strcmp(name, "GOMODCACHE") == 0)
		add_go_variable(name, home, &stored);

	/* GOPATH is a list. */
	const char *text = *start ? start : buf_text(&stored);
	const size_t len = strcmp(text, home) == 0 ? strlen(text) : strcspn(text, ":");

	return len > 0 &&
	       snprintf(out, PATH_MAX, "%.*s%.*s", (int)len, text, CURSOR_ARGS(path)) < PATH_MAX;
}

bool tool_place(const char *place, const char *home, char out[PATH_MAX])
{
	for (struct cursor rest = cursor_of_text(place); rest.left > 0;)
		if (expand(cursor_field(&rest, '|'), home, out))
			return true;
	return false;
}

const char *tool_place_in_home(const char *place)
{
	return strrchr(place, '~') + strlen("~/");
}

const struct tool_variable *tool_variable_of(const char *assignment)
{
	const struct cursor name = cursor_of(assignment, strcspn(assignment, "="));

	for (const struct tool_variable *row = tool_variables; row->names; row++)
		if (assignment[name.left] == '=' && scrub_matches(row->names, name))
			return row;
	return NULL;
}
