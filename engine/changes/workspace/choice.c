/* What the user let in and shut out: paths, and patterns as in .gitignore. */
#include "base/files.h"
#include "base/text.h"
#include "changes/workspace/preparation.h"

#include <fcntl.h>

static err_t read_let_in(struct preparation *p, const char *given)
{
	const char *workspace = p->request->path;
	AUTO_FREE char *folder = strdup(given);
	AUTO_BUF struct buf path = { 0 };

	if (!folder)
		return ERR_MEMORY;
	for (size_t len = strlen(folder); len > 1 && folder[len - 1] == '/';)
		folder[--len] = '\0';

	/* The last name is not resolved: it may be the link that is to be let in. */
	const char *name = path_last_name(folder);
	AUTO_FREE char *above = strndup(folder, (size_t)(name - folder));
	AUTO_FREE char *real = above ? repository_resolve(workspace, above) : NULL;

	if (!real)
		return ERR_MEMORY;
	buf_addf(&path, "%s/%s", real, name);
	if (!path_within(real, workspace) || !*name || strcmp(name, ".") == 0 ||
	    strcmp(name, "..") == 0 || !tree_has(AT_FDCWD, buf_text(&path)))
		return FAIL(p->why, ERR_REFUSED, "cannot let in %s: there is no such file in %s",
			    given, workspace);
	return strings_add(&p->choice.paths, buf_text(&path));
}

static err_t read_pattern(struct preparation *p, const char *given, bool lets_in)
{
	struct choice *choice = &p->choice;
	struct choice_pattern *patterns =
		reallocarray(choice->patterns, choice->count + 1, sizeof *patterns);
	const char *inside = path_within(given, p->request->path);
	AUTO_BUF struct buf rule = { 0 };

	if (!patterns)
		return ERR_MEMORY;
	choice->patterns = patterns;
	patterns[choice->count++] = (struct choice_pattern){ .given = given, .lets_in = lets_in };
	if (!inside && strncmp(given, "./", 2) == 0)
		inside = given + 2;
	if (given[0] == '!' || (inside && !*inside) || path_within(given, "..") ||
	    strcmp(given, ".") == 0)
		return FAIL(p->why, ERR_REFUSED,
			    "cannot %s %s: a pattern names files in %s, and starts with no !",
			    lets_in ? "let in" : "exclude", given, p->request->path);
	buf_addf(&rule, "%s%s",
		 inside            ? "/"
		 : given[0] == '#' ? "\\"
				   : "",
		 inside ? inside : given);
	TRY(buf_status(&rule));
	return ignore_add(&patterns[choice->count - 1].rule, p->request->path, buf_view(&rule),
			  true);
}

err_t choice_read(struct preparation *p)
{
	const struct strings *let_in = p->request->let_in, *shut_out = p->request->shut_out;

	for (size_t i = 0; let_in && i < let_in->count; i++) {
		const char *given = let_in->items[i];
		const bool is_pattern = strpbrk(given, "*?[") && !tree_has(p->real_fd, given);

		TRY(is_pattern ? read_pattern(p, given, true) : read_let_in(p, given));
	}
	for (size_t i = 0; shut_out && i < shut_out->count; i++)
		TRY(read_pattern(p, shut_out->items[i], false));
	return ERR_NONE;
}

void choice_fini(struct choice *choice)
{
	for (size_t i = 0; i < choice->count; i++)
		ignore_fini(&choice->patterns[i].rule);
	free(choice->patterns);
	strings_fini(&choice->paths);
}

static bool matches(struct choice *choice, bool lets_in, const char *path, bool is_folder)
{
	bool found = false;

	for (size_t i = 0; i < choice->count; i++) {
		struct choice_pattern *pattern = &choice->patterns[i];

		if (pattern->lets_in == lets_in && ignore_covers(&pattern->rule, path, is_folder))
			found = pattern->matched = true;
	}
	return found;
}

bool choice_shuts_out(struct choice *choice, const char *path, bool is_folder)
{
	return matches(choice, false, path, is_folder);
}

bool choice_lets_in(struct choice *choice, const char *path, bool is_folder)
{
	char above[PATH_MAX];

	if (paths_hold(&choice->paths, path) || matches(choice, true, path, is_folder))
		return true;
	if (choice->count == 0 || cursor_to_text(cursor_of_text(path), PATH_MAX, above) != ERR_NONE)
		return false;
	for (char *slash; (slash = strrchr(above, '/'));) {
		*slash = '\0';
		if (matches(choice, true, above, true))
			return true;
	}
	return false;
}

static bool matches_beneath(struct choice *choice, int dir, const char *name, struct buf *path,
			    unsigned depth)
{
	AUTO_FD int folder = depth < TREE_MAX_DEPTH ? tree_open_folder(dir, name) : -1;
	AUTO_BUF struct buf listing = { 0 };
	struct folder_entry entry;
	bool found = false;

	if (folder < 0 || tree_list(folder, &listing) != ERR_NONE)
		return false;
	for (struct cursor rest = buf_view(&listing); !found && tree_next(&rest, &entry);) {
		const size_t len = path_push(path, entry.name);

		found = matches(choice, true, buf_text(path), entry.type == DT_DIR) ||
			matches_beneath(choice, folder, entry.name, path, depth + 1);
		buf_truncate(path, len);
	}
	return found;
}

bool choice_lets_in_beneath(struct preparation *p, int dir, const char *name)
{
	for (size_t i = 0; i < p->choice.paths.count; i++)
		if (path_within(p->choice.paths.items[i], buf_text(&p->path)))
			return true;
	return p->choice.count > 0 && matches_beneath(&p->choice, dir, name, &p->path, 0);
}

err_t choice_list_unmatched(const struct choice *choice, struct strings *out)
{
	for (size_t i = 0; i < choice->count; i++) {
		const struct choice_pattern *pattern = &choice->patterns[i];

		if (!pattern->matched)
			TRY(strings_addf(out, "%s %s matches no %sfile of the workspace",
					 pattern->lets_in ? "include" : "exclude", pattern->given,
					 pattern->lets_in ? "credential " : ""));
	}
	return ERR_NONE;
}
