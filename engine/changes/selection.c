#include "changes/selection.h"

#include "base/files.h"
#include "base/text.h"
#include "changes/repository.h"

#include <unistd.h>

void selection_fini(struct selection *selection)
{
	strings_fini(&selection->paths);
	free(selection->used);
}

/* Links count only on the way to the workspace: inside it, they are the box's or the user's. */
static err_t spell(const char *word, const char *workspace, struct buf *path)
{
	for (struct cursor rest = cursor_of_text(word); rest.left > 0;) {
		const struct cursor name = cursor_field(&rest, '/');
		const bool is_inside = path_within(buf_text(path), workspace);

		if (cursor_is(name, ".."))
			path_pop(path);
		else if (name.left > 0 && !cursor_is(name, "."))
			buf_addf(path, "/%.*s", CURSOR_ARGS(name));
		if (is_inside)
			continue;

		AUTO_FREE char *real = repository_resolve("", buf_text(path));

		if (!real)
			return ERR_MEMORY;
		buf_truncate(path, 0);
		buf_add_text(path, strcmp(real, "/") == 0 ? "" : real);
	}
	return buf_status(path);
}

err_t selection_read(char *const *words, size_t count, const char *workspace, struct why *why,
		     struct selection *out)
{
	char here[PATH_MAX];
	const char *base =
		getcwd(here, sizeof here) && path_within(here, workspace) ? here : workspace;

	for (size_t i = 0; i < count; i++) {
		AUTO_BUF struct buf path = { 0 };

		buf_add_text(&path, *words[i] == '/' ? "" : base);
		if (spell(words[i], workspace, &path) != ERR_NONE)
			return FAIL_MEMORY(why);

		const char *inside = path_within(buf_text(&path), workspace);

		if (!inside || !*words[i])
			return FAIL(why, ERR_SYNTAX, "\"%.300s\" is not a path in the workspace %s",
				    words[i], workspace);
		if (strings_add(&out->paths, inside) != ERR_NONE)
			return FAIL_MEMORY(why);
	}
	paths_sort(&out->paths);
	out->used = calloc(count + 1, sizeof *out->used);
	return out->used ? ERR_NONE : FAIL_MEMORY(why);
}

/* Looks for the first `len` bytes of `path`. */
static bool use(const struct selection *selection, const char *path, size_t len, bool counts)
{
	char *const *items = selection->paths.items;
	size_t low = 0, high = selection->paths.count;
	bool found = false;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (strncmp(items[middle], path, len) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	for (; items[low] && strncmp(items[low], path, len) == 0 && !items[low][len]; low++) {
		selection->used[low] |= counts;
		found = true;
	}
	return found;
}

static bool look_up(const struct selection *selection, const char *path, bool counts)
{
	if (selection->paths.count == 0)
		return true;

	bool taken = use(selection, path, 0, counts);

	for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
		taken |= use(selection, path, (size_t)(slash - path), counts);
	return use(selection, path, strlen(path), counts) || taken;
}

bool selection_takes(struct selection *selection, const char *path)
{
	return look_up(selection, path, true);
}

bool selection_covers(const struct selection *selection, const char *path)
{
	return look_up(selection, path, false);
}

const char *selection_unused(const struct selection *selection)
{
	for (size_t i = 0; i < selection->paths.count; i++)
		if (!selection->used[i] && *selection->paths.items[i])
			return selection->paths.items[i];
	return NULL;
}
