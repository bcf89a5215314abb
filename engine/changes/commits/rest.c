/*
 * Makes a commit of what the job left uncommitted. The files are copied to a folder of ours first,
 * so git never looks at the job's tree. It converts line ends there, and runs no filter.
 */
#include "base/files.h"
#include "base/mapping.h"
#include "base/replace.h"
#include "base/text.h"
#include "changes/commits/gathering.h"
#include "changes/commits/lfs.h"
#include "changes/names.h"
#include "changes/patch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define WORK "work"

static const char ignored[] = "ignored by the job's rules";

/* Paths are from `root_fd`, and are the repository's once `prefix` is put before them. */
struct rest {
	struct gathering *g;
	struct tip *tip;
	int root_fd, work_fd;
	const char *folder, *prefix; /* the first is `root_fd` from the workspace */
	struct buf base_listing;
	struct strings tracked, submodules; /* in the tip's commit */
	struct strings changed;             /* by the job, for certain */
	struct strings vanished; /* committed by the job: if it is absent, it was removed */
	struct strings candidates;
	struct ignore_rules rules;  /* the job's own, beneath "/" */
	struct buf last_folder;     /* whose rules were read last */
	struct buf staged, entries; /* for update-index: paths, and lines of --index-info */
	uint64_t walked;
};

static void rest_fini(struct rest *r)
{
	fd_drop(&r->root_fd);
	fd_drop(&r->work_fd);
	strings_fini(&r->tracked);
	strings_fini(&r->submodules);
	strings_fini(&r->changed);
	strings_fini(&r->vanished);
	strings_fini(&r->candidates);
	ignore_fini(&r->rules);
	buf_fini(&r->base_listing);
	buf_fini(&r->last_folder);
	buf_fini(&r->staged);
	buf_fini(&r->entries);
}

static const char *local_path(const struct rest *r, const char *path)
{
	const size_t len = strlen(r->prefix);

	return strncmp(path, r->prefix, len) == 0 ? path + len : NULL;
}

static err_t leave_out(const struct rest *r, const char *path, const char *reason)
{
	r->tip->incomplete = true;
	return strings_addf(&r->g->tips->left_out, "%s%s%.300s (%s)", r->folder,
			    *r->folder ? "/" : "", path, reason);
}

static err_t list_tracked(struct rest *r)
{
	const struct id none = { "" };
	struct difference entry;

	TRY(store_compare(&r->g->store, &none, &r->tip->id, &r->base_listing));
	for (struct cursor in = buf_view(&r->base_listing); !difference_read(&in, &entry);) {
		const char *path = local_path(r, entry.path);

		if (path)
			TRY(strings_add(entry.new_mode == MODE_SUBMODULE ? &r->submodules
									 : &r->tracked,
					path));
	}
	paths_sort(&r->tracked);
	paths_sort(&r->submodules);
	return ERR_NONE;
}

/* The user's own uncommitted work stays out, unless the job has changed or committed that file. */
static err_t list_for_head(struct rest *r)
{
	const struct gathering *g = r->g;
	AUTO_BUF struct buf moved = { 0 };
	struct difference entry;

	for (size_t i = 0; i < g->scan->changed.count; i++) {
		const char *path = g->scan->changed.items[i];

		if (sources_find(g->sources, g->sources->count, path) != g->number)
			continue;
		path = g->number ? path_within(path, r->folder) : path;
		TRY(strings_add(&r->changed, path));
		TRY(strings_add(&r->candidates, path));
	}
	TRY(store_compare(&g->store, &g->source->head, &r->tip->id, &moved));
	for (struct cursor in = buf_view(&moved); !difference_read(&in, &entry);) {
		const char *path = local_path(r, entry.path);

		if (!path || paths_have(&r->changed, path))
			continue;
		TRY(strings_add(&r->candidates, path));
		if (!entry.old_mode && g->is_whole)
			TRY(strings_add(&r->vanished, path));
	}
	paths_sort(&r->vanished);
	return ERR_NONE;
}

/* By the rules that the checkout had at the start. `path` is "/a/b". */
static bool was_ignored(const struct rest *r, const char *path, bool is_folder)
{
	const char *workspace = r->g->start->workspace;
	const size_t len = strlen(workspace), beneath = strlen(r->g->source->prefix);
	AUTO_BUF struct buf real = { 0 };

	buf_addf(&real, "%.*s%s", (int)(beneath < len ? len - beneath : 0), workspace, path);
	return ignore_covers(&r->g->start->rules, buf_text(&real), is_folder);
}

static err_t walk_worktree(struct rest *r, int dir, struct buf *path, unsigned depth)
{
	AUTO_BUF struct buf listing = { 0 };
	struct folder_entry entry;

	TRY(dir < 0 ? ERR_SYS : tree_list(dir, &listing));
	for (struct cursor rest = buf_view(&listing); tree_next(&rest, &entry);) {
		const size_t len = path_push(path, entry.name);

		TRY(buf_status(path));
		if (++r->walked > MAX_TREE_ENTRIES || depth > TREE_MAX_DEPTH)
			return FAIL(r->g->why, ERR_LIMIT,
				    "the worktree has over %d files, or is over %d folders deep",
				    MAX_TREE_ENTRIES, TREE_MAX_DEPTH);

		const bool counts = strcmp(entry.name, ".git") != 0 &&
				    !was_ignored(r, buf_text(path), entry.type == DT_DIR);

		if (counts && entry.type == DT_DIR) {
			AUTO_FD int folder = tree_open_folder(dir, entry.name);

			TRY(walk_worktree(r, folder, path, depth + 1));
		} else if (counts && !paths_have(&r->tracked, buf_text(path) + 1)) {
			TRY(strings_add(&r->changed, buf_text(path) + 1));
			TRY(strings_add(&r->candidates, buf_text(path) + 1));
		}
		buf_truncate(path, len);
	}
	return ERR_NONE;
}

/* There is no starting state to compare a worktree with, so each of its files is looked at. */
static err_t list_for_worktree(struct rest *r)
{
	AUTO_BUF struct buf path = { 0 };

	for (size_t i = 0; i < r->tracked.count; i++) {
		TRY(strings_add(&r->candidates, r->tracked.items[i]));
		TRY(strings_add(&r->vanished, r->tracked.items[i]));
	}
	TRY(walk_worktree(r, r->root_fd, &path, 0));
	paths_sort(&r->changed);
	return ERR_NONE;
}

/* Why `git add -A` would pass over an untracked path, or NULL. Ask in the order of the paths. */
static err_t find_obstacle(struct rest *r, const char *path, const char **reason)
{
	AUTO_FD int dir = tree_open_folder(r->root_fd, ".");
	AUTO_BUF struct buf at = { 0 };
	char name[NAME_MAX + 1];

	buf_add_text(&at, "/top");
	for (struct cursor rest = cursor_of_text(path); dir >= 0 && !*reason && rest.left > 0;) {
		if (!path_within(buf_text(&r->last_folder), buf_text(&at))) {
			TRY(repository_read_ignore_file(dir, buf_text(&at), &r->rules, r->g->why));
			buf_truncate(&r->last_folder, 0);
			buf_add_cursor(&r->last_folder, buf_view(&at));
		}
		TRY(cursor_to_text(cursor_field(&rest, '/'), sizeof name, name));
		(void)path_push(&at, name);
		TRY(buf_status(&at));

		AUTO_FD int above = fd_move(&dir);

		dir = rest.left > 0 ? tree_open_folder(above, name) : -1;
		if (ignore_covers(&r->rules, buf_text(&at), rest.left > 0))
			*reason = ignored;
		else if (paths_have(&r->submodules, buf_text(&at) + strlen("/top/")) ||
			 (dir >= 0 && tree_has(dir, ".git")))
			*reason = "in another repository";
	}
	return buf_status(&r->last_folder);
}

static void add_entry(struct rest *r, uint32_t mode, const struct id *id, const char *path)
{
	buf_addf(&r->entries, "%o %s\t%s%s%c", mode, id->text, r->prefix, path, '\0');
}

static err_t stage(struct rest *r, int from, const char *path)
{
	AUTO_BUF struct buf whole = { 0 };
	const char *name;

	buf_addf(&whole, "%s%s", r->prefix, path);
	TRY(buf_status(&whole));

	AUTO_FD int to = tree_open_parent(r->work_fd, buf_text(&whole), true, &name);

	if (to < 0 || tree_copy(from, name, to) != ERR_NONE)
		return FAIL_SYS(r->g->why, "cannot copy the box's %.300s", path);
	if (!tree_has(to, name))
		return leave_out(r, path, "unreadable");
	buf_add_string(&r->staged, buf_text(&whole));
	return ERR_NONE;
}

static bool is_forced(const struct rest *r, const char *path)
{
	AUTO_BUF struct buf whole = { 0 };

	buf_addf(&whole, "%s%s%s", r->folder, *r->folder ? "/" : "", path);
	return paths_have(&r->g->scan->forced, buf_text(&whole));
}

static err_t take_candidate(struct rest *r, const char *path)
{
	const char *name, *reason = NULL;
	AUTO_FD int dir = tree_open_parent(r->root_fd, path, false, &name);
	const bool tracked = paths_have(&r->tracked, path), changed = paths_have(&r->changed, path);
	struct stat status = { .st_mode = 0 };

	if ((dir < 0 || fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0) && errno != ENOENT &&
	    errno != ENOTDIR)
		return leave_out(r, path, "unreadable");
	if (!start_mode_of(status.st_mode)) {
		if (tracked && (changed || paths_have(&r->vanished, path)))
			add_entry(r, 0, &r->tip->id, path);
		return ERR_NONE;
	}
	if (status.st_size > PATCH_MAX_FILE_BYTES)
		return r->tip->kind == TIP_WORKTREE ? leave_out(r, path, "over 128 MiB") : ERR_NONE;
	if (!tracked)
		TRY(find_obstacle(r, path, &reason));
	if (reason == ignored && is_forced(r, path))
		reason = NULL;
	if (!reason && names_is_in_git(path))
		reason = "its name can be read as .git";
	if (reason)
		return changed && (reason != ignored || r->tip->kind == TIP_HEAD)
			       ? leave_out(r, path, reason)
			       : ERR_NONE;
	return stage(r, dir, path);
}

/* The submodules have been gathered already. One that the job did not move is the user's affair. */
static void take_submodules(struct rest *r)
{
	const struct gathering *g = r->g;

	for (size_t i = 0; i < g->first_tip; i++) {
		const struct tip *inner = &g->tips->items[i];
		const struct source *source = &g->sources->items[inner->source];
		const char *path = g->number ? path_within(source->top, r->folder) : source->top;

		if (inner->kind == TIP_HEAD && *inner->whole.text && path &&
		    paths_have(&r->submodules, path) && !id_equal(&inner->whole, &source->head))
			add_entry(r, MODE_SUBMODULE, &inner->whole, path);
	}
}

static err_t work_git(const struct rest *r, struct cursor input, struct buf *output,
		      const char *const *words)
{
	struct git_call call = store_call(&r->g->store, input, output);

	call.folder_fd = r->work_fd;
	call.git_folder = "..";
	call.has_work_tree = true;
	return git_run(&call, words, r->g->why);
}
#define WORK_GIT(r, input, output, ...) \
	work_git((r), (input), (output), (const char *const[]){ __VA_ARGS__, NULL })

/* A filter such as git-crypt's decides what may be committed, and we do not run it. */
static err_t obey_filters(struct rest *r)
{
	AUTO_BUF struct buf answer = { 0 };
	const char *path, *attribute, *filter;

	TRY(WORK_GIT(r, buf_view(&r->staged), &answer, "check-attr", "-z", "--stdin", "filter"));
	buf_truncate(&r->staged, 0);
	for (struct cursor in = buf_view(&answer); in.left > 0;) {
		TRY(cursor_string(&in, &path));
		TRY(cursor_string(&in, &attribute));
		TRY(cursor_string(&in, &filter));
		if (strcmp(filter, "lfs") == 0) {
			if (lfs_clean(r->work_fd, path, r->g->git_fd, r->g->store.fd) != ERR_NONE)
				return FAIL_SYS(r->g->why, "cannot keep %.300s for Git LFS", path);
		} else if (strings_has(&r->g->store.filters, filter)) {
			TRY(leave_out(r, path + strlen(r->prefix), "it needs a git filter"));
			continue;
		}
		buf_add_string(&r->staged, path);
	}
	return buf_status(&r->staged);
}

static err_t commit_staged(struct rest *r)
{
	const struct store *store = &r->g->store;
	const struct id parents[2] = { r->tip->id };
	AUTO_BUF struct buf differences = { 0 };
	struct id tree;

	TRY(STORE_GIT(store, NO_INPUT, NULL, "read-tree", store_tree(store, &r->tip->id)));
	if (r->entries.len > 0)
		TRY(WORK_GIT(r, buf_view(&r->entries), NULL, "update-index", "-z", "--index-info"));
	if (r->staged.len > 0) {
		TRY(obey_filters(r));
		TRY(WORK_GIT(r, buf_view(&r->staged), NULL, "update-index", "--add", "--replace",
			     "-z", "--stdin"));
	}
	TRY(store_write_tree(store, &tree));
	TRY(store_compare(store, &r->tip->id, &tree, &differences));
	r->tip->uncommitted = differences.len > 0;
	return r->tip->uncommitted ? store_commit(store, &tree, parents,
						  "Uncommitted work of the box", &r->tip->whole)
				   : ERR_NONE;
}

static int open_root(const struct rest *r)
{
	const char *name;
	AUTO_FD int above = tree_open_parent(r->g->tree_fd, r->folder, false, &name);

	return above < 0 ? -1 : tree_open_folder(above, *name ? name : ".");
}

err_t rest_commit(struct gathering *g, struct tip *tip)
{
	const bool is_head = tip->kind == TIP_HEAD;
	__attribute__((cleanup(rest_fini))) struct rest r = {
		.g = g,
		.tip = tip,
		.folder = is_head ? g->source->top : tip->folder,
		.prefix = is_head ? g->source->prefix : "",
		.root_fd = -1,
		.work_fd = -1,
	};

	tip->whole = tip->id;
	if (!is_head && !*tip->folder)
		return ERR_NONE;
	r.root_fd = open_root(&r);
	/* A submodule that the job removed has no rest. */
	if (r.root_fd < 0)
		return errno == ENOENT || errno == ENOTDIR ? ERR_NONE : ERR_SYS;
	r.work_fd = tree_make_private(g->store.fd, WORK);
	if (r.work_fd < 0)
		return ERR_SYS;
	TRY(list_tracked(&r));
	TRY(is_head ? list_for_head(&r) : list_for_worktree(&r));
	paths_sort(&r.candidates);
	for (size_t i = 0; i < r.candidates.count; i++)
		TRY(take_candidate(&r, r.candidates.items[i]));
	if (is_head)
		take_submodules(&r);
	TRY(buf_status(&r.staged));
	TRY(buf_status(&r.entries));
	if (r.staged.len + r.entries.len > 0)
		TRY(commit_staged(&r));
	return tree_remove(g->store.fd, WORK);
}

/* A stash's parents are the commit beneath it, the index, and perhaps the untracked files. */
err_t rest_of_stash(struct gathering *g, struct tip *tip, const struct commit *stash)
{
	struct cursor parents = stash->parents;
	struct id beneath[2] = { 0 }, untracked, tree;

	tip->whole = stash->id;
	if (id_read(cursor_field(&parents, ' '), &beneath[0]) != ERR_NONE)
		return ERR_NONE;
	(void)cursor_field(&parents, ' ');

	const bool has_untracked = id_read(cursor_field(&parents, ' '), &untracked) == ERR_NONE;

	TRY(STORE_GIT(&g->store, NO_INPUT, NULL, "read-tree", stash->id.text,
		      has_untracked ? untracked.text : NULL));
	TRY(store_write_tree(&g->store, &tree));
	tip->uncommitted = true;
	return store_commit(&g->store, &tree, beneath, stash->subject, &tip->whole);
}
