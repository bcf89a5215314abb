#include "base/files.h"
#include "base/replace.h"
#include "base/text.h"
#include "changes/commits/sources.h"
#include "changes/git.h"
#include "changes/git_config.h"
#include "changes/workspace/preparation.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <unistd.h>

/* Where the job finds the real objects. Inside the workspace, a mount would stop `rm -rf .git`. */
#define OBJECTS_ROOT "/postern/git"

enum { MAX_OBJECT_MOUNTS = 512, MAX_LOG_BYTES = 256 << 20, MAX_ALTERNATE_DEPTH = 5 };

enum treatment { LEAVE, COPY, SCRUB, CONFIG, OBJECTS, HOOKS, GIT_FOLDERS };

/* The first match wins. What git does not need stays out: tools keep tokens in this folder too. */
static const struct {
	const char *pattern;
	enum treatment treatment;
} parts[] = {
	{ "*.lock", LEAVE },
	{ "config", CONFIG },
	{ "config.worktree", CONFIG },
	{ "objects", OBJECTS },
	{ "hooks", HOOKS },
	{ "modules", GIT_FOLDERS },
	{ "worktrees", GIT_FOLDERS },
	{ "logs", SCRUB },
	{ "FETCH_HEAD", SCRUB },
	{ "*HEAD", COPY },
	{ "index", COPY },
	{ "sharedindex.*", COPY },
	{ "refs", COPY },
	{ "packed-refs", COPY },
	{ "reftable", COPY },
	{ "shallow", COPY },
	{ "info", COPY },
	{ "commondir", COPY },
	{ "gitdir", COPY },
	{ "locked", COPY },
	{ "description", COPY },
	{ "MERGE_*", SCRUB },
	{ "AUTO_MERGE", COPY },
	{ "SQUASH_MSG", COPY },
	{ "BISECT_*", COPY },
	{ "rebase-*", COPY },
	{ "sequencer", COPY },
	{ "rr-cache", COPY },
};

static err_t copy_part(struct preparation *p, int from, struct folder_entry entry, int to,
		       enum treatment treatment, unsigned depth);

static enum treatment treatment_of(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(parts); i++)
		if (fnmatch(parts[i].pattern, name, 0) == 0)
			return parts[i].treatment;
	return LEAVE;
}

/* Any other repository merely lies in the workspace, and cannot ask for files from elsewhere. */
static bool belongs_to_outer(const struct preparation *p)
{
	return p->outer.top && path_within(buf_text(&p->path), p->outer.common_folder);
}

/* `git lfs install` writes to the user's own configuration, which the job does not get. */
static err_t list_lfs_filter(const struct preparation *p, int from, struct buf *listing)
{
	const struct git_call call = { .folder_fd = from,
				       .git_folder = ".",
				       .has_work_tree = true,
				       .as_user = true,
				       .may_say_no = true,
				       .output = listing };

	return tree_has(from, "lfs")
		       ? GIT(&call, p->why, "config", "-z", "--get-regexp", "^filter\\.lfs\\.")
		       : ERR_NONE;
}

static err_t copy_config(struct preparation *p, int from, const char *name, int to)
{
	AUTO_BUF struct buf listing = { .secret = true };
	AUTO_BUF struct buf text = { 0 };
	AUTO_STRINGS struct strings dropped = { 0 };
	const struct git_call call = {
		.folder_fd = from, .git_folder = ".", .as_user = true, .output = &listing
	};
	const err_t err = GIT(&call, p->why, "config", "--file", name,
			      belongs_to_outer(p) ? "--includes" : "--no-includes", "--list", "-z");

	if (err == ERR_REFUSED) {
		p->why->text[0] = '\0';
		return preparation_leave_out(p, "git cannot read it");
	}
	TRY(err);
	TRY(list_lfs_filter(p, from, &listing));
	TRY(git_config_rewrite(buf_view(&listing), &text, &dropped, &p->result.signs_commits));
	for (size_t i = 0; i < dropped.count; i++)
		TRY(strings_addf(&p->result.left_out, "%s in %s (a credential)", dropped.items[i],
				 preparation_relative(p)));
	return tree_write(to, name, buf_view(&text));
}

/* `git pull URL` writes the URL, password and all, into the reflog. */
static err_t copy_scrubbed(int from, const char *name, int to)
{
	AUTO_BUF struct buf text = { .secret = true };
	AUTO_BUF struct buf scrubbed = { 0 };

	if (tree_read(from, name, MAX_LOG_BYTES, &text) != ERR_NONE)
		return errno == ENOMEM ? ERR_MEMORY : ERR_NONE;
	(void)git_config_scrub_urls(buf_view(&text), &scrubbed);
	TRY(buf_status(&scrubbed));
	return tree_write(to, name, buf_view(&scrubbed));
}

/* A clone made with --shared or --reference needs the objects that it borrows. */
static err_t mount_objects(struct preparation *p, const char *real, const char *target,
			   unsigned depth)
{
	AUTO_BUF struct buf text = { 0 };
	AUTO_FD int dir = tree_open_folder(AT_FDCWD, real);
	char line[PATH_MAX];
	struct cursor rest, next;

	for (size_t i = 0; i < p->result.mount_count; i++)
		if (strcmp(p->result.mounts[i].target, target) == 0)
			return ERR_NONE;
	if (dir < 0 || depth > MAX_ALTERNATE_DEPTH)
		return ERR_NONE;
	TRY(preparation_mount(p, WORKSPACE_BIND_READ_ONLY, real, target));
	if (tree_read(dir, "info/alternates", 1 << 16, &text) != ERR_NONE)
		return ERR_NONE;
	buf_add_u8(&text, '\n');
	for (rest = buf_view(&text); cursor_until(&rest, '\n', &next) == ERR_NONE;) {
		if (cursor_to_text(next, sizeof line, line) != ERR_NONE || line[0] != '/')
			continue;

		AUTO_FREE char *other = repository_resolve("", line);

		if (other && strcmp(path_last_name(other), "objects") == 0 &&
		    !path_within(other, p->request->path))
			TRY(mount_objects(p, other, other, depth + 1));
	}
	return ERR_NONE;
}

static err_t share_objects(struct preparation *p, int from, int to)
{
	AUTO_FREE char *real = repository_resolve("", buf_text(&p->path));
	AUTO_FREE char *large = real ? repository_resolve(real, "../lfs/objects") : NULL;
	AUTO_FD int objects = tree_make_folder(to, "objects");
	AUTO_FD int plain = tree_open_folder(from, "objects");
	char target[64];
	const bool trusted = belongs_to_outer(p);

	if (!large || objects < 0 || mkdirat(objects, "info", 0777) < 0 ||
	    mkdirat(objects, "pack", 0777) < 0)
		return ERR_SYS;
	if (p->object_mounts == MAX_OBJECT_MOUNTS || (plain < 0 && !trusted))
		return preparation_leave_out(p, plain < 0 ? "a link" : "over 512 repositories");
	(void)snprintf(target, sizeof target, OBJECTS_ROOT "/%zu/lfs/objects", ++p->object_mounts);
	if (trusted)
		TRY(mount_objects(p, large, target, MAX_ALTERNATE_DEPTH));
	(void)snprintf(target, sizeof target, OBJECTS_ROOT "/%zu/objects", p->object_mounts);
	TRY(mount_objects(p, real, target, trusted ? 0 : MAX_ALTERNATE_DEPTH));
	return tree_write(objects, "info/alternates", cursor_of_text(target));
}

static enum treatment treatment_beneath(enum treatment above, bool is_git_folder, const char *name)
{
	if (is_git_folder)
		return treatment_of(name);
	if (above == HOOKS)
		return fnmatch("*.sample", name, 0) == 0 ? LEAVE : COPY;
	return above;
}

static err_t copy_parts(struct preparation *p, int from_dir, const char *name, int to_dir,
			enum treatment treatment, unsigned depth)
{
	AUTO_BUF struct buf listing = { 0 };
	AUTO_FD int from = tree_open_folder(from_dir, name);
	struct folder_entry entry;

	if (from < 0 || depth > TREE_MAX_DEPTH)
		return preparation_leave_out(p, "unreadable");

	AUTO_FD int to = tree_make_folder(to_dir, name);
	const bool is_git_folder = treatment == GIT_FOLDERS && tree_has(from, "HEAD");

	if (to < 0)
		return ERR_SYS;
	TRY(tree_list(from, &listing));
	for (struct cursor rest = buf_view(&listing); tree_next(&rest, &entry);) {
		const size_t len = path_push(&p->path, entry.name);

		TRY(copy_part(p, from, entry, to,
			      treatment_beneath(treatment, is_git_folder, entry.name), depth + 1));
		buf_truncate(&p->path, len);
	}
	return ERR_NONE;
}

static bool has_secret_beneath(const struct preparation *p)
{
	const struct strings *hidden = p->request->hidden;

	for (size_t i = 0; hidden && i < hidden->count; i++)
		if (path_within(hidden->items[i], buf_text(&p->path)))
			return true;
	return false;
}

static err_t copy_part(struct preparation *p, int from, struct folder_entry entry, int to,
		       enum treatment treatment, unsigned depth)
{
	if (treatment == LEAVE)
		return ERR_NONE;
	if (preparation_is_secret(p, buf_text(&p->path)))
		return preparation_leave_out(p, "holds a secret");
	if (treatment == CONFIG)
		return copy_config(p, from, entry.name, to);
	if (treatment == OBJECTS)
		return share_objects(p, from, to);
	if ((treatment == COPY && !has_secret_beneath(p)) ||
	    (treatment == HOOKS && entry.type == DT_LNK))
		return tree_copy(from, entry.name, to);
	if (entry.type == DT_DIR)
		return copy_parts(p, from, entry.name, to, treatment, depth);
	return treatment == SCRUB && entry.type == DT_REG ? copy_scrubbed(from, entry.name, to)
							  : ERR_NONE;
}

err_t git_folder_copy(struct preparation *p, int from_dir, const char *name, int to_dir)
{
	TRY(strings_add(&p->git_folders, buf_text(&p->path)));
	TRY(strings_addf(&p->git_copies, "%s/" START_TREE "/%s", p->request->run_path,
			 preparation_relative(p)));
	return copy_parts(p, from_dir, name, to_dir, GIT_FOLDERS, 0);
}

/* Copies a git folder or a ".git" file from outside the workspace, to be shown at its own path. */
static err_t copy_outside(struct preparation *p, const char *real, const char *holder_name)
{
	AUTO_FREE char *above = repository_resolve(real, "..");
	AUTO_BUF struct buf copy = { 0 };
	const char *name = path_last_name(real);
	struct stat status;

	buf_addf(&copy, "%s/" START_FOLDER "/%s", p->request->run_path, holder_name);
	buf_truncate(&p->path, 0);
	buf_add_text(&p->path, real);

	AUTO_FD int from = above ? open(above, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
	AUTO_FD int to = tree_make_folder(AT_FDCWD, buf_text(&copy));

	(void)path_push(&copy, name);
	if (from < 0 || to < 0 || copy.failed || lstat(real, &status) < 0)
		return ERR_SYS;
	if (S_ISLNK(status.st_mode))
		return preparation_leave_out(p, "a link");
	TRY(preparation_mount(p, WORKSPACE_BIND, buf_text(&copy), real));
	if (!S_ISDIR(status.st_mode))
		return tree_copy(from, name, to);
	TRY(strings_add(&p->git_folders, real));
	TRY(strings_add(&p->git_copies, buf_text(&copy)));
	return copy_parts(p, from, name, to, GIT_FOLDERS, 0);
}

err_t git_folder_copy_outer(struct preparation *p)
{
	const struct repository *outer = &p->outer;
	AUTO_BUF struct buf pointer = { 0 };

	if (!outer->top)
		return ERR_NONE;
	buf_addf(&pointer, "%s/.git", outer->top);
	TRY(buf_status(&pointer));
	if (!path_within(outer->common_folder, p->request->path))
		TRY(copy_outside(p, outer->common_folder, "git"));
	if (!path_within(outer->top, p->request->path) &&
	    strcmp(buf_text(&pointer), outer->common_folder) != 0)
		TRY(copy_outside(p, buf_text(&pointer), "git-pointer"));
	buf_truncate(&p->path, 0);
	buf_add_text(&p->path, p->request->path);
	return buf_status(&p->path);
}

static char *copy_of(const struct preparation *p, const char *real)
{
	for (size_t i = 0; i < p->git_folders.count; i++) {
		const char *inside = path_within(real, p->git_folders.items[i]);

		if (inside)
			return repository_resolve(p->git_copies.items[i], inside);
	}
	return NULL;
}

static bool is_withheld(const struct preparation *p, const char *path)
{
	return paths_hold(&p->withheld, path) || !path_within(path, p->request->path);
}

/* The deepest repository that a path lies in; they are listed from the top down. */
static const char *top_of(const struct preparation *p, const char *path)
{
	for (size_t i = p->tops.count; i-- > 0;) {
		const char *inside = path_within(path, p->tops.items[i]);

		if (inside && *inside)
			return p->tops.items[i];
	}
	return NULL;
}

/* Without this, `git add -A` would commit their removal and `git stash` would bring them back. */
static err_t skip_withheld(struct preparation *p, const char *top)
{
	AUTO_REPOSITORY struct repository repository = { 0 };
	AUTO_BUF struct buf paths = { 0 };

	for (size_t i = 0; i < p->tracked.count; i++) {
		const char *path = p->tracked.items[i], *inside = path_within(path, top);

		if (inside && is_withheld(p, path) && top_of(p, path) == top)
			buf_add_string(&paths, inside);
	}
	TRY(buf_status(&paths));
	if (paths.len > 0)
		TRY(repository_locate(top, &repository));

	AUTO_FREE char *copy = repository.top ? copy_of(p, repository.git_folder) : NULL;
	const struct git_call call = { .folder_fd = p->tree_fd,
				       .git_folder = copy,
				       .has_work_tree = true,
				       .trusted = true,
				       .input = buf_view(&paths) };
	struct why refusal;

	/* It fails on an index in mid-merge, and the box is still usable then. */
	if (copy && GIT(&call, &refusal, "update-index", "--skip-worktree", "-z", "--stdin"))
		return strings_addf(&p->result.left_out, "tracked files will show as deleted (%s)",
				    refusal.text);
	return ERR_NONE;
}

/* The job has another home, so the user's own ignore rules go into the repository's. */
static err_t add_user_excludes(const struct preparation *p)
{
	AUTO_FREE char *copy = p->outer.excludes.len ? copy_of(p, p->outer.common_folder) : NULL;
	AUTO_FD int folder = copy ? tree_open_folder(AT_FDCWD, copy) : -1;
	AUTO_FD int info = folder < 0 ? -1 : tree_make_folder(folder, "info");
	AUTO_BUF struct buf text = { 0 };

	if (info < 0)
		return ERR_NONE;
	buf_add_cursor(&text, buf_view(&p->outer.excludes));
	buf_add_u8(&text, '\n');
	if (tree_has(info, "exclude"))
		TRY(tree_read(info, "exclude", IGNORE_MAX_FILE_BYTES, &text));
	TRY(buf_status(&text));
	return replacement_write(info, "exclude", buf_view(&text), false);
}

err_t git_folder_settle(struct preparation *p)
{
	for (size_t i = 0; i < p->tops.count; i++)
		TRY(skip_withheld(p, p->tops.items[i]));
	return add_user_excludes(p);
}

/* A worktree that the user keeps inside the workspace shares its refs with another repository. */
static err_t add_source(struct preparation *p, const struct repository *repository,
			struct strings *seen, struct buf *text)
{
	AUTO_FREE char *run = repository_resolve("", p->request->run_path);
	AUTO_FREE char *copy = repository->top ? copy_of(p, repository->common_folder) : NULL;
	const char *inside = run && copy ? path_within(copy, run) : NULL;

	if (text->len > 0 &&
	    (!inside || strings_has(seen, inside) || seen->count == MAX_OBJECT_MOUNTS))
		return ERR_NONE;
	TRY(strings_add(seen, inside ? inside : START_TREE "/.git"));
	return sources_add(p->request->path, repository, seen->items[seen->count - 1], p->why,
			   text);
}

err_t git_folder_list(struct preparation *p)
{
	AUTO_STRINGS struct strings seen = { 0 };
	AUTO_BUF struct buf text = { 0 };

	TRY(add_source(p, &p->outer, &seen, &text));
	for (size_t i = p->outer.top ? 1 : 0; i < p->tops.count; i++) {
		AUTO_REPOSITORY struct repository inner = { 0 };

		TRY(repository_locate(p->tops.items[i], &inner));
		TRY(add_source(p, &inner, &seen, &text));
	}
	return tree_write(p->request->run_fd, SOURCES_FILE, buf_view(&text));
}
