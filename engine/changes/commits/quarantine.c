/*
 * git never runs in the job's git folder. Its refs and objects, and nothing else, are copied into a
 * repository with our configuration. A pack made there is checked as one from a stranger would be.
 */
#include "base/files.h"
#include "base/mapping.h"
#include "base/replace.h"
#include "base/text.h"
#include "changes/commits/gathering.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>

#define QUARANTINE "quarantine"
#define NEWEST_MOVES "--max-count=1000"
#define MAX_COPIED_BYTES (1ULL << 30)

enum { MAX_COPIED_FILES = 1000000, MAX_CONFIG_BYTES = 1 << 16 };

/* What is copied. A pattern that ends in a slash is a folder to enter. */
static const char *const parts[] = {
	"HEAD",
	"packed-refs",
	"reftable/",
	"reftable/*",
	"refs/",
	"logs/",
	"logs/HEAD",
	"logs/refs/",
	"logs/refs/stash",
	"objects/",
	"objects/[0-9a-f][0-9a-f]/",
	"objects/[0-9a-f][0-9a-f]/[0-9a-f]*",
	"objects/pack/",
	"objects/pack/*.pack",
	"objects/pack/*.idx",
	"worktrees/",
	"worktrees/*/",
	"worktrees/*/HEAD",
	"worktrees/*/logs/",
	"worktrees/*/logs/HEAD",
	"worktrees/*/reftable/",
	"worktrees/*/reftable/*",
};

struct quarantine {
	struct gathering *g;
	struct buf path; /* of the entry at hand, from the git folder */
	uint64_t files, bytes;
	struct buf wanted; /* an id on each line */
};

static bool is_part(const char *path)
{
	for (size_t i = 0; i < COUNT_OF(parts); i++)
		if (fnmatch(parts[i], path, FNM_PATHNAME) == 0)
			return true;
	return fnmatch("refs/*", path, 0) == 0;
}

/* A resumed box starts with loose objects of ours, which are older. */
static void note_written(struct quarantine *q, const char *name, const struct stat *status)
{
	struct cursor rest = buf_view(&q->path);

	if (cursor_eat(&rest, "objects/") && rest.at[2] == '/' &&
	    start_is_older(q->g->start, status))
		buf_addf(&q->g->written, "%.2s%s\n", (const char *)rest.at, name);
}

static err_t copy_file(struct quarantine *q, int from_dir, const char *name, int to_dir)
{
	struct stat status;
	AUTO_FD int from = tree_open_regular(from_dir, name, &status);

	if (from < 0)
		return errno == ENOENT ? ERR_NONE : ERR_SYS;
	q->bytes += (uint64_t)status.st_size;
	if (q->bytes > MAX_COPIED_BYTES)
		return ERR_LIMIT;
	note_written(q, name, &status);

	AUTO_FD int to = tree_remove(to_dir, name) ? -1 : tree_create(to_dir, name, 0600);

	return to < 0 ? ERR_SYS : tree_copy_bytes(from, (uint64_t)status.st_size, to, 0);
}

/* A link could lead git to another repository on the host, and a pipe could make it wait. */
static err_t copy_parts(struct quarantine *q, int from_dir, const char *name, int to_dir,
			unsigned depth)
{
	AUTO_FD int from = tree_open_folder(from_dir, name);
	AUTO_FD int to = from < 0 ? -1 : tree_make_private(to_dir, name);
	AUTO_BUF struct buf listing = { 0 };
	const size_t len = q->path.len;
	struct folder_entry entry;

	if (to < 0)
		return ERR_SYS;
	TRY(tree_list(from, &listing));
	for (struct cursor rest = buf_view(&listing); tree_next(&rest, &entry);) {
		buf_addf(&q->path, "%s%s", entry.name, entry.type == DT_DIR ? "/" : "");
		TRY(buf_status(&q->path));
		if (++q->files > MAX_COPIED_FILES || depth > TREE_MAX_DEPTH)
			return ERR_LIMIT;
		if (entry.type == DT_DIR && is_part(buf_text(&q->path)))
			TRY(copy_parts(q, from, entry.name, to, depth + 1));
		else if (entry.type == DT_REG && is_part(buf_text(&q->path)))
			TRY(copy_file(q, from, entry.name, to));
		buf_truncate(&q->path, len);
	}
	return ERR_NONE;
}

static err_t furnish(struct quarantine *q)
{
	const struct gathering *g = q->g;
	AUTO_BUF struct buf config = { 0 };

	TRY(tree_read(g->store.fd, "config", MAX_CONFIG_BYTES, &config));
	if (tree_has(g->git_fd, "reftable"))
		buf_add_text(&config, "[extensions]\nrefStorage = reftable\n");
	TRY(buf_status(&config));
	TRY(store_furnish(q->g->quarantine_fd, buf_view(&config), "../../objects"));
	if (tree_has(g->store.fd, "shallow"))
		TRY(tree_copy(g->store.fd, "shallow", q->g->quarantine_fd));
	return copy_parts(q, g->git_fd, ".", q->g->quarantine_fd, 0);
}

err_t quarantine_git(const struct gathering *g, struct cursor input, struct buf *output,
		     const char *const *words)
{
	struct git_call call = store_call(&g->store, input, output);

	call.git_folder = QUARANTINE;
	call.may_say_no = strcmp(words[0], "symbolic-ref") == 0;
	return git_run(&call, words, g->why);
}
#define ASK(q, ...) QUARANTINE_GIT((q)->g, __VA_ARGS__)

static err_t add_tip(struct quarantine *q, struct tip tip)
{
	tip.source = q->g->number;
	if (*tip.id.text)
		buf_addf(&q->wanted, "%s\n", tip.id.text);

	const err_t err = tips_add(q->g->tips, tip);

	return err == ERR_LIMIT
		       ? FAIL(q->g->why, err, "the job has made over %d branches, tags and stashes",
			      MAX_TIPS)
		       : err;
}

/* HEAD of the checkout or of a worktree. One that git cannot make out counts as `tip.id`. */
static err_t add_head(struct quarantine *q, const char *worktree, struct tip tip)
{
	AUTO_BUF struct buf ref = { 0 };
	AUTO_BUF struct buf question = { 0 };
	AUTO_BUF struct buf id = { 0 };
	AUTO_BUF struct buf branch = { 0 };

	buf_addf(&ref, *worktree ? "worktrees/%s/HEAD" : "%sHEAD", worktree);
	buf_addf(&question, "%s^{commit}\n", buf_text(&ref));
	TRY(buf_status(&ref));
	TRY(buf_status(&question));
	TRY(ASK(q, buf_view(&question), &id, "cat-file", "--batch-check=%(objectname)"));
	if (ASK(q, NO_INPUT, &branch, "symbolic-ref", "--quiet", buf_text(&ref)) != ERR_NONE)
		buf_truncate(&branch, 0);
	buf_truncate(&branch, cursor_trim(buf_view(&branch)).left);
	tip.branch = path_within(buf_text(&branch), "refs/heads") ? buf_text(&branch) : "";
	if (id_read(cursor_trim(buf_view(&id)), &tip.id) != ERR_NONE && *tip.branch)
		tip.id = (struct id){ "" };
	return add_tip(q, tip);
}

static err_t add_worktrees(struct quarantine *q)
{
	const struct gathering *g = q->g;
	const struct strings *folders = &g->scan->worktree_folders;

	for (size_t i = 0; g->number == 0 && i < folders->count; i++) {
		const struct tip tip = { .kind = TIP_WORKTREE,
					 .name = g->scan->worktree_names.items[i],
					 .folder = folders->items[i],
					 .id = g->tips->items[g->first_tip].id };

		TRY(q->g->quarantine_fd < 0 ? add_tip(q, tip) : add_head(q, tip.name, tip));
	}
	return ERR_NONE;
}

/* Those whose folder was not in the workspace have left only their commits. */
static err_t list_other_heads(const struct quarantine *q, struct buf *out)
{
	AUTO_STRINGS struct strings names = { 0 };

	if (tree_has(q->g->quarantine_fd, "worktrees"))
		TRY(tree_list_names(q->g->quarantine_fd, "worktrees", &names));
	for (size_t i = 0; i < names.count; i++)
		if (tip_is_worktree_name(names.items[i]) &&
		    strcmp(names.items[i], q->g->source->worktree) != 0 &&
		    !strings_has(&q->g->scan->worktree_names, names.items[i]))
			buf_addf(out, "worktrees/%s/HEAD %s\n", names.items[i], names.items[i]);
	return buf_status(out);
}

static err_t list_stashes(const struct quarantine *q, struct buf *out)
{
	AUTO_BUF struct buf ids = { 0 };
	size_t number = 0;

	TRY(ASK(q, NO_INPUT, &ids, "rev-list", "--walk-reflogs", "refs/stash", "--"));
	if (ids.len == 0)
		buf_add_text(&ids, "refs/stash\n");
	for (struct cursor rest = buf_view(&ids); rest.left > 0;) {
		const struct cursor id = cursor_field(&rest, '\n');

		buf_addf(out, "%.*s stash@{%zu}\n", CURSOR_ARGS(id), number++);
	}
	return buf_status(&ids);
}

/* What the job committed on a detached HEAD and then left has no name but in the reflog. */
static err_t list_left_behind(const struct quarantine *q, struct buf *out)
{
	const char *worktree = q->g->source->worktree;
	const struct id *head = &q->g->tips->items[q->g->first_tip].id;
	AUTO_BUF struct buf log = { 0 };
	char ref[NAME_MAX + 32];
	struct id id;

	(void)snprintf(ref, sizeof ref, *worktree ? "worktrees/%s/HEAD" : "%sHEAD", worktree);
	if (!*head->text || ASK(q, NO_INPUT, &log, "log", "--walk-reflogs", NEWEST_MOVES,
				"--format=%gs", ref, "--") != ERR_NONE)
		return ERR_NONE;
	for (struct cursor rest = buf_view(&log); rest.left > 0;) {
		struct cursor line = cursor_field(&rest, '\n');

		if (cursor_eat(&line, "checkout: moving from ") &&
		    id_read(cursor_field(&line, ' '), &id) == ERR_NONE && !id_equal(&id, head) &&
		    !strstr(buf_text(out), id.text))
			buf_addf(out, "%s refs/detached/%.10s\n", id.text, id.text);
	}
	return buf_status(out);
}

/* Lines of an object and its name. What was only fetched is still where it came from. */
static err_t list_named(const struct quarantine *q, struct buf *out)
{
	AUTO_BUF struct buf refs = { 0 };

	TRY(ASK(q, NO_INPUT, &refs, "for-each-ref", "--format=%(objectname) %(refname)"));
	for (struct cursor rest = buf_view(&refs); rest.left > 0;) {
		struct cursor line = cursor_field(&rest, '\n'), name = line;

		(void)cursor_field(&name, ' ');
		if (cursor_is(name, "refs/stash"))
			TRY(list_stashes(q, out));
		else if (!cursor_eat(&name, "refs/remotes/") && !cursor_eat(&name, "refs/replace/"))
			buf_addf(out, "%.*s\n", CURSOR_ARGS(line));
	}
	TRY(list_left_behind(q, out));
	return list_other_heads(q, out);
}

static enum tip_kind kind_of(const char *name)
{
	if (path_within(name, "refs"))
		return TIP_REF;
	return fnmatch("stash@{*}", name, 0) == 0 ? TIP_STASH : TIP_WORKTREE;
}

/* The store has none of the job's objects yet, so what it finds is the user's. */
static err_t add_named(struct quarantine *q)
{
	AUTO_BUF struct buf named = { 0 };
	AUTO_BUF struct buf found = { 0 };
	AUTO_BUF struct buf ids = { 0 };
	AUTO_BUF struct buf users = { 0 };
	char name[PATH_MAX];

	TRY(list_named(q, &named));
	TRY(ASK(q, buf_view(&named), &found, "cat-file", "--batch-check=%(objectname) %(rest)"));
	for (struct cursor rest = buf_view(&found); rest.left > 0;) {
		struct cursor line = cursor_field(&rest, '\n'), id = cursor_field(&line, ' ');

		buf_addf(&ids, "%.*s\n", CURSOR_ARGS(id));
	}
	TRY(buf_status(&ids));
	TRY(STORE_GIT(&q->g->store, buf_view(&ids), &users, "cat-file", "--batch-check=had"));
	for (struct cursor rest = buf_view(&found), answers = buf_view(&users); rest.left > 0;) {
		struct cursor line = cursor_field(&rest, '\n');
		struct tip tip = { .name = name };

		if (cursor_is(cursor_field(&answers, '\n'), "had") ||
		    id_read(cursor_field(&line, ' '), &tip.id) != ERR_NONE ||
		    cursor_is(line, "missing") || cursor_to_text(line, sizeof name, name))
			continue;
		tip.kind = kind_of(name);
		TRY(add_tip(q, tip));
	}
	return ERR_NONE;
}

void quarantine_list_moves(const struct gathering *g, const char *worktree, struct buf *out)
{
	const size_t len = out->len;
	char ref[NAME_MAX + 32];

	(void)snprintf(ref, sizeof ref, *worktree ? "worktrees/%s/HEAD" : "%sHEAD", worktree);
	if (QUARANTINE_GIT(g, NO_INPUT, out, "rev-list", "--walk-reflogs", NEWEST_MOVES, ref, "--"))
		buf_truncate(out, len);
}

static err_t check_trees(const struct store *store, struct cursor wanted)
{
	AUTO_BUF struct buf range = { 0 };
	AUTO_BUF struct buf ids = { 0 };
	AUTO_MAPPING struct mapping trees = { 0 };

	buf_addf(&range, "%.*s%s", CURSOR_ARGS(wanted), buf_text(&store->known));
	if (range.failed)
		return FAIL_MEMORY(store->why);
	TRY(STORE_GIT(store, buf_view(&range), &ids, "rev-list", "--objects", "--no-object-names",
		      "--filter=object:type=tree", "--stdin"));
	TRY(store_read_objects(store, buf_view(&ids), &trees));

	const err_t err = trees_check(trees.bytes);

	return err == ERR_LIMIT ? FAIL(store->why, err,
				       "a commit has over %d paths, or is over %d folders deep",
				       MAX_TREE_ENTRIES, TREE_MAX_DEPTH)
				: err;
}

/* index-pack names each object by its own bytes, and refuses any that is malformed or missing. */
static err_t take_objects(const struct store *store, struct cursor wanted)
{
	AUTO_FD int pack = store_temporary(store);
	struct git_call call = store_call(store, NO_INPUT, NULL);

	TRY(store_pack(store, QUARANTINE, wanted, pack));
	call.input_fd = pack;
	return GIT(&call, store->why, "index-pack", "--stdin", "--strict");
}

err_t quarantine_admit(const struct gathering *g, struct cursor range, bool *taken)
{
	*taken = take_objects(&g->store, range) == ERR_NONE;
	return *taken ? check_trees(&g->store, range) : ERR_NONE;
}

err_t quarantine_admit_blobs(const struct gathering *g, struct cursor ids)
{
	return take_objects(&g->store, ids);
}

err_t quarantine_take_index(struct gathering *g, const char *worktree, bool *taken)
{
	struct quarantine q = { .g = g };
	AUTO_STRINGS struct strings names = { 0 };
	char path[NAME_MAX + 32];
	const char *name;
	struct stat status;

	(void)snprintf(path, sizeof path, *worktree ? "worktrees/%s/index" : "%sindex", worktree);

	AUTO_FD int dir = tree_open_parent(g->git_fd, path, false, &name);

	if (dir < 0 || fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT || errno == ENOTDIR ? ERR_NONE : ERR_SYS;
	if (!S_ISREG(status.st_mode) || !start_is_older(g->start, &status))
		return ERR_NONE;
	TRY(tree_list_names(dir, ".", &names));
	for (size_t i = 0; i < names.count; i++)
		if (fnmatch("sharedindex.*", names.items[i], 0) == 0)
			TRY(copy_file(&q, dir, names.items[i], g->quarantine_fd));
	*taken = true;
	return copy_file(&q, dir, name, g->quarantine_fd);
}

err_t quarantine_remove(struct gathering *g)
{
	fd_drop(&g->quarantine_fd);
	return tree_remove(g->store.fd, QUARANTINE);
}

static err_t take(struct quarantine *q)
{
	struct gathering *g = q->g;
	const struct tip head = { .kind = TIP_HEAD, .name = "HEAD", .id = g->source->head };

	if (g->git_fd < 0) {
		TRY(add_tip(q, head));
		return add_worktrees(q);
	}
	g->quarantine_fd = tree_make_private(g->store.fd, QUARANTINE);

	const err_t err = g->quarantine_fd < 0 ? ERR_SYS : furnish(q);

	if (err == ERR_LIMIT)
		return FAIL(g->why, err, "the job's git folder has over 1 GiB or %d files",
			    MAX_COPIED_FILES);
	if (err != ERR_NONE)
		return FAIL_SYS(g->why, "cannot copy %.300s of the job's git folder",
				buf_text(&q->path));
	TRY(add_head(q, g->source->worktree, head));
	TRY(add_worktrees(q));
	TRY(add_named(q));
	/* A branch of the parent may name a commit that a submodule's HEAD has since left. */
	if (g->number > 0)
		quarantine_list_moves(g, g->source->worktree, &q->wanted);
	TRY(buf_status(&q->wanted));
	TRY(take_objects(&g->store, buf_view(&q->wanted)));
	return check_trees(&g->store, buf_view(&q->wanted));
}

err_t quarantine_take(struct gathering *g)
{
	struct quarantine q = { .g = g };
	const err_t err = take(&q);

	buf_fini(&q.path);
	buf_fini(&q.wanted);
	return err;
}
