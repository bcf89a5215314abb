#include "changes/commits/sources.h"

#include "base/files.h"
#include "base/replace.h"
#include "base/text.h"
#include "changes/commits/store.h"

#include <errno.h>

enum { MAX_SOURCES_BYTES = 16 << 20 };

void sources_fini(struct sources *sources)
{
	buf_fini(&sources->text);
	free(sources->items);
	*sources = (struct sources){ 0 };
}

err_t sources_add(const char *workspace, const struct repository *repository, const char *copy,
		  struct why *why, struct buf *text)
{
	AUTO_BUF struct buf head = { 0 };
	const char *top = repository->top ? repository->top : workspace;
	const char *beneath = path_within(top, workspace), *above = path_within(workspace, top);
	const bool is_linked =
		repository->top && strcmp(repository->git_folder, repository->common_folder) != 0;

	if (repository->top)
		TRY(USER_GIT(repository, ((struct git_call){ .may_say_no = true, .output = &head }),
			     why, "rev-parse", "--quiet", "--verify", "HEAD"));
	buf_add_string(text, beneath ? beneath : "");
	buf_addf(text, "%s%s%c", above ? above : "", above && *above ? "/" : "", '\0');
	buf_add_string(text, copy);
	buf_add_string(text, is_linked ? path_last_name(repository->git_folder) : "");
	buf_add_cursor(text, cursor_trim(buf_view(&head)));
	buf_add_u8(text, '\0');
	return buf_status(text);
}

void sources_put(const struct sources *sources, struct buf *text)
{
	for (size_t i = 0; i < sources->count; i++) {
		const struct source *s = &sources->items[i];
		const char *const parts[] = { s->top, s->prefix, s->copy, s->worktree,
					      s->head.text };

		for (size_t j = 0; j < COUNT_OF(parts); j++)
			buf_add_string(text, parts[j]);
	}
}

err_t sources_read(struct sources *sources)
{
	for (struct cursor rest = buf_view(&sources->text); rest.left > 0;) {
		struct source source = { 0 };
		const char *head;

		TRY(cursor_string(&rest, &source.top));
		TRY(cursor_string(&rest, &source.prefix));
		TRY(cursor_string(&rest, &source.copy));
		TRY(cursor_string(&rest, &source.worktree));
		TRY(cursor_string(&rest, &head));
		if (*head)
			TRY(id_read(cursor_of_text(head), &source.head));

		struct source *items =
			reallocarray(sources->items, sources->count + 1, sizeof *items);

		if (!items)
			return ERR_MEMORY;
		sources->items = items;
		items[sources->count++] = source;
	}
	return sources->count > 0 ? ERR_NONE : ERR_SYNTAX;
}

static err_t make_up(int run_fd, struct why *why, struct buf *text)
{
	AUTO_START struct start start = START_EMPTY;
	AUTO_REPOSITORY struct repository outer = { 0 };
	AUTO_BUF struct buf copy = { 0 };
	const struct source first = { .top = "" };

	TRY(start_load(run_fd, why, &start));
	TRY(source_locate(&first, start.workspace, why, &outer));

	const char *inside =
		*start.git_folder ? path_within(start.git_folder, start.workspace) : ".git";

	if (inside)
		buf_addf(&copy, START_TREE "/%s", inside);
	else
		buf_addf(&copy, START_FOLDER "/git/%s", path_last_name(start.git_folder));
	TRY(buf_status(&copy));
	TRY(sources_add(start.workspace, &outer, buf_text(&copy), why, text));
	buf_add_text(&copy, "/worktrees");
	if (tree_has(run_fd, buf_text(&copy)))
		TRY(replacement_write(run_fd, SOURCES_TOUCHED, cursor_of_text(""), false));
	return replacement_write(run_fd, SOURCES_FILE, buf_view(text), false);
}

err_t sources_load(int run_fd, struct why *why, struct sources *out)
{
	if (!tree_has(run_fd, SOURCES_FILE))
		TRY(make_up(run_fd, why, &out->text));
	else if (tree_read(run_fd, SOURCES_FILE, MAX_SOURCES_BYTES, &out->text) != ERR_NONE)
		return FAIL_SYS(why, "cannot read the box's list of repositories");
	return sources_read(out) != ERR_NONE
		       ? FAIL(why, ERR_SYNTAX, "the box's list of repositories is damaged")
		       : ERR_NONE;
}

size_t sources_find(const struct sources *sources, size_t end, const char *path)
{
	while (--end > 0) {
		const char *inside = path_within(path, sources->items[end].top);

		if (inside && *inside)
			break;
	}
	return end;
}

err_t source_locate(const struct source *source, const char *workspace, struct why *why,
		    struct repository *out)
{
	__attribute__((cleanup(ignore_fini))) struct ignore_rules unused = { 0 };
	AUTO_BUF struct buf top = { 0 };

	if (!*source->top)
		return repository_around(workspace, &unused, why, out);
	buf_addf(&top, "%s/%s", workspace, source->top);
	return top.failed || repository_locate(buf_text(&top), out) != ERR_NONE ? FAIL_MEMORY(why)
										: ERR_NONE;
}

int source_open_copy(const struct source *source, int run_fd)
{
	const char *name;
	AUTO_FD int above = tree_open_parent(run_fd, source->copy, false, &name);

	return above < 0 ? -1 : tree_open_folder(above, name);
}
