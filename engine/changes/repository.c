#include "changes/repository.h"

#include "base/files.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { MAX_LINKS_FOLLOWED = 40 };

void repository_fini(struct repository *repository)
{
	free(repository->top);
	free(repository->git_folder);
	free(repository->common_folder);
	strings_fini(&repository->folder_ways);
	buf_fini(&repository->excludes);
	free(repository->excludes_path);
	*repository = (struct repository){ 0 };
}

/* Unlike realpath(), it follows a link to what is not there yet: a patch may be about to add it. */
static void resolve_into(struct buf *done, const char *path, unsigned *links_left,
			 struct strings *ways)
{
	if (*path == '/')
		buf_truncate(done, 0);
	for (const char *at = path; *at; at += *at == '/') {
		const struct cursor name = cursor_of(at, strcspn(at, "/"));
		const size_t len = done->len;
		char target[PATH_MAX];

		at += name.left;
		if (cursor_is(name, "..") && len > 0)
			buf_truncate(done, len - strlen(strrchr(buf_text(done), '/')));
		if (name.left == 0 || cursor_is(name, ".") || cursor_is(name, ".."))
			continue;
		buf_addf(done, "/%.*s", CURSOR_ARGS(name));
		if (ways && !strings_has(ways, buf_text(done)))
			done->failed |= strings_add(ways, buf_text(done)) != ERR_NONE;

		const ssize_t target_len = readlink(buf_text(done), target, sizeof target - 1);

		if (target_len > 0 && *links_left > 0) {
			--*links_left;
			target[target_len] = '\0';
			buf_truncate(done, len);
			resolve_into(done, target, links_left, ways);
		}
	}
}

char *repository_trace(const char *base, const char *path, struct strings *ways)
{
	AUTO_BUF struct buf done = { 0 };
	unsigned links_left = MAX_LINKS_FOLLOWED;

	resolve_into(&done, base, &links_left, ways);
	resolve_into(&done, path, &links_left, ways);
	return done.failed ? NULL : strdup(done.len ? buf_text(&done) : "/");
}

char *repository_resolve(const char *base, const char *path)
{
	return repository_trace(base, path, NULL);
}

/* Adds nothing unless FOLDER/NAME is, or links to, a readable regular file. */
static err_t read_optional(const char *folder, const char *name, size_t max_bytes, struct buf *out)
{
	AUTO_FREE char *path = repository_resolve(folder, name);
	struct stat status;

	if (!path)
		return ERR_MEMORY;

	AUTO_FD int fd = tree_open_regular(AT_FDCWD, path, &status);

	return fd < 0 ? ERR_NONE : fd_read_all(fd, max_bytes, out);
}

/* Where the one-line file FOLDER/NAME points, or else `fallback`. */
static char *follow_pointer(const char *folder, const char *name, const char *prefix,
			    const char *fallback, struct strings *ways)
{
	AUTO_BUF struct buf text = { 0 };
	char target[PATH_MAX];

	if (read_optional(folder, name, PATH_MAX, &text) == ERR_MEMORY)
		return NULL;

	struct cursor line = cursor_trim(buf_view(&text));
	const bool points = line.left > 0 && cursor_eat(&line, prefix) &&
			    cursor_to_text(line, sizeof target, target) == ERR_NONE;

	return repository_trace(folder, points ? target : fallback, ways);
}

static bool has(const char *folder, const char *name)
{
	char path[PATH_MAX];

	return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX &&
	       tree_has(AT_FDCWD, path);
}

err_t repository_locate(const char *folder, struct repository *out)
{
	if (!has(folder, ".git"))
		return ERR_NONE;
	out->top = strdup(folder);
	out->git_folder = follow_pointer(folder, ".git", "gitdir: ", ".git", &out->folder_ways);
	if (out->git_folder)
		out->common_folder =
			follow_pointer(out->git_folder, "commondir", "", ".", &out->folder_ways);

	const bool complete = out->top && out->common_folder;

	if (!complete || !has(out->git_folder, "HEAD") || !has(out->common_folder, "objects") ||
	    !has(out->common_folder, "refs"))
		repository_fini(out);
	return complete ? ERR_NONE : ERR_MEMORY;
}

err_t repository_take_bare(const char *folder, struct repository *out)
{
	out->top = strdup(folder);
	out->git_folder = strdup(folder);
	out->common_folder = follow_pointer(folder, "commondir", "", ".", &out->folder_ways);
	return out->top && out->git_folder && out->common_folder ? ERR_NONE : ERR_MEMORY;
}

err_t user_git(const struct repository *user, struct git_call call, struct why *why,
	       const char *const *words)
{
	AUTO_FD int top = open(user->top, O_PATH | O_DIRECTORY | O_CLOEXEC);

	call.folder_fd = top;
	call.git_folder = user->git_folder;
	call.has_work_tree = call.as_user = true;

	const err_t err = top < 0 ? FAIL_SYS(why, "cannot open it") : git_run(&call, words, why);

	return err ? FAIL(why, err, "the repository %s: %s", user->top, why->text) : ERR_NONE;
}

static err_t read_user_excludes(struct repository *repository, const char *chosen)
{
	const char *config_home = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");
	AUTO_FREE char *path = chosen ? repository_resolve(repository->top, chosen)
			       : config_home && *config_home
				       ? repository_resolve(config_home, "git/ignore")
				       : repository_resolve(home ? home : "", ".config/git/ignore");

	if (!path)
		return ERR_MEMORY;
	TRY(read_optional("", path, IGNORE_MAX_FILE_BYTES, &repository->excludes));
	if (repository->excludes.len > 0) {
		free(repository->excludes_path);
		repository->excludes_path = path;
		path = NULL;
	}
	return ERR_NONE;
}

err_t repository_read(struct repository *repository, struct ignore_rules *rules, struct why *why)
{
	static const char *const query[] = {
		"config", "-z", "--path", "--get", "core.excludesfile", NULL,
	};
	AUTO_BUF struct buf answer = { 0 };
	AUTO_BUF struct buf local = { 0 };

	TRY(user_git(repository, (struct git_call){ .may_say_no = true, .output = &answer }, why,
		     query));
	if (read_user_excludes(repository, answer.len ? buf_text(&answer) : NULL) != ERR_NONE ||
	    read_optional(repository->common_folder, "info/exclude", IGNORE_MAX_FILE_BYTES,
			  &local) != ERR_NONE ||
	    ignore_add(rules, repository->top, buf_view(&repository->excludes), true) != ERR_NONE ||
	    ignore_add(rules, repository->top, buf_view(&local), false) != ERR_NONE)
		return FAIL_SYS(why, "cannot read the ignore rules of %s", repository->top);
	return ERR_NONE;
}

err_t repository_read_ignore_file(int dir, const char *folder, struct ignore_rules *rules,
				  struct why *why)
{
	AUTO_BUF struct buf text = { 0 };
	struct stat status;
	AUTO_FD int fd = tree_open_regular(dir, ".gitignore", &status);

	/* git too passes over one that is a link or unreadable. */
	if (fd < 0 && (errno == ENOENT || errno == ELOOP || errno == EACCES || errno == EINVAL))
		return ERR_NONE;
	if (fd < 0 || fd_read_all(fd, IGNORE_MAX_FILE_BYTES, &text) != ERR_NONE ||
	    ignore_add(rules, folder, buf_view(&text), false) != ERR_NONE)
		return FAIL_SYS(why, "cannot read %s/.gitignore (at most 1 MiB)", folder);
	return ERR_NONE;
}

static err_t locate_upwards(const char *workspace, struct repository *out)
{
	const char *home_variable = getenv("HOME");
	AUTO_FREE char *home = repository_resolve("", home_variable ? home_variable : "/");
	AUTO_FREE char *folder = strdup(workspace);
	struct stat status;

	if (!home || !folder)
		return ERR_MEMORY;
	TRY(repository_locate(folder, out));
	for (char *slash; !out->top && (slash = strrchr(folder, '/')) && slash != folder;) {
		*slash = '\0';
		/* In a shared folder such as /tmp, anyone could have made the ".git". */
		if (path_within(home, folder) || stat(folder, &status) < 0 ||
		    status.st_uid != geteuid() || (status.st_mode & S_IWOTH))
			break;
		TRY(repository_locate(folder, out));
	}
	return ERR_NONE;
}

static err_t read_rules_between(const char *top, const char *workspace, struct ignore_rules *rules,
				struct why *why, bool *ignored)
{
	AUTO_FREE char *folder = strdup(workspace);

	if (!folder)
		return FAIL_MEMORY(why);
	for (char *end = folder + strlen(top); *end && !*ignored;) {
		*end = '\0';

		AUTO_FD int dir = tree_open_folder(AT_FDCWD, folder);

		if (dir >= 0)
			TRY(repository_read_ignore_file(dir, folder, rules, why));
		*end = '/';
		end = strchrnul(end + 1, '/');

		const char next = *end;

		*end = '\0';
		*ignored = ignore_covers(rules, folder, true);
		*end = next;
	}
	return ERR_NONE;
}

err_t repository_around(const char *workspace, struct ignore_rules *rules, struct why *why,
			struct repository *out)
{
	bool ignored = false;

	if (locate_upwards(workspace, out) != ERR_NONE)
		return FAIL_MEMORY(why);
	if (!out->top)
		return ERR_NONE;
	TRY(repository_read(out, rules, why));
	TRY(read_rules_between(out->top, workspace, rules, why, &ignored));
	if (ignored) {
		repository_fini(out);
		ignore_fini(rules);
	}
	return ERR_NONE;
}

err_t repository_list_tracked(const struct repository *repository, struct why *why,
			      struct strings *out)
{
	static const char *const query[] = { "ls-files", "-z", "--cached", NULL };
	AUTO_BUF struct buf answer = { 0 };
	const char *path;

	TRY(user_git(repository, (struct git_call){ .output = &answer }, why, query));
	for (struct cursor rest = buf_view(&answer); cursor_string(&rest, &path) == ERR_NONE;)
		if (strings_addf(out, "%s/%s", repository->top, path) != ERR_NONE)
			return FAIL_MEMORY(why);
	paths_sort(out);
	return ERR_NONE;
}
