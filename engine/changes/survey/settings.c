/*
 * git and its add-ons have too many keys that run or read a file for any list of them, so every
 * value is searched. Every include is followed, since its condition may hold tomorrow.
 */
#include "changes/survey/settings.h"

#include "base/files.h"
#include "base/text.h"
#include "changes/git.h"
#include "changes/repository.h"
#include "changes/survey/words.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>

enum { MAX_INCLUDED_FILES = 1000, MAX_SCRIPT_BYTES = 1 << 20 };

/* Their values name people and branches. */
static const char *const nameless_keys[] = {
	"user.name",
	"user.email",
	"init.defaultbranch",
	"branch.*.merge",
	"branch.*remote",
	"branch.*.description",
	"color.*",
	"remote.*.fetch",
	"remote.*.push",
	"submodule.*.branch",
	"core.bare",
	"core.filemode",
	"core.logallrefupdates",
	"core.worktree",
	"safe.*",
	"maintenance.repo",
	"submodule.active",
	"core.repositoryformatversion",
};

/* They may name a work tree, of which git reads nothing. */
static const char *const address_keys[] = { "*url", "*insteadof", "submodule.*.path" };

/* Under other keys a bare word is seldom a folder: "code" is an editor. */
static const char *const folder_keys[] = { "*dir", "*directory", "*path", "*.hooks" };

static const char *const script_endings[] = {
	"*.sh", "*.bash", "*.py", "*.js", "*.cjs", "*.mjs", "*.rb", "*.pl",
};

/* A listing holds each setting as three strings: its file, its key and its value. */
struct setting {
	const char *file, *key, *value;
};

static bool next_setting(struct cursor *listing, struct setting *out)
{
	return cursor_string(listing, &out->file) == ERR_NONE &&
	       cursor_string(listing, &out->key) == ERR_NONE &&
	       cursor_string(listing, &out->value) == ERR_NONE;
}

static bool matches_any(const char *text, const char *const *patterns, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (fnmatch(patterns[i], text, 0) == 0)
			return true;
	return false;
}

static bool is_include(const char *key)
{
	return strcmp(key, "include.path") == 0 || fnmatch("includeif.*.path", key, 0) == 0;
}

/* `path` as git or a shell would look for it from `base`. Its links stay, to be guarded too. */
static void spell(const char *base, const char *path, struct buf *out)
{
	const char *home = getenv("HOME");

	if (home && strncmp(path, "~/", 2) == 0)
		buf_addf(out, "%s%s", home, path + 1);
	else
		buf_addf(out, "%s%s%s", *path == '/' ? "" : base, *path == '/' ? "" : "/", path);
}

static err_t add_answer(struct cursor answer, struct buf *listing)
{
	struct cursor origin, entry;

	while (cursor_until(&answer, '\0', &origin) == ERR_NONE &&
	       cursor_until(&answer, '\0', &entry) == ERR_NONE) {
		/* The command line's are Postern's own. */
		if (!cursor_eat(&origin, "file:"))
			continue;

		const struct cursor parts[] = { origin, cursor_field(&entry, '\n') };

		for (size_t i = 0; i < COUNT_OF(parts); i++) {
			buf_add_cursor(listing, parts[i]);
			buf_add_u8(listing, 0);
		}
		buf_add_cursor(listing, entry);
		buf_add_u8(listing, 0);
	}
	return buf_status(listing);
}

/* One file, or with NULL the system's and the user's. git obeys nothing in one that it rejects. */
static err_t list_file(const char *file, struct why *why, struct buf *listing)
{
	AUTO_BUF struct buf answer = { .secret = true };
	AUTO_FD int root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	const struct git_call call = {
		.folder_fd = root, .git_folder = "/dev/null", .as_user = true, .output = &answer
	};
	struct stat status;
	struct why failure;

	if (file && (stat(file, &status) < 0 || !S_ISREG(status.st_mode)))
		return ERR_NONE;

	const err_t err = GIT(&call, &failure, "config", "--list", "-z", "--show-origin",
			      "--no-includes", file ? "--file" : NULL, file);

	if (err != ERR_NONE && (err != ERR_REFUSED || !file))
		return FAIL(why, err, "cannot read git's settings: %s", failure.text);
	return add_answer(buf_view(&answer), listing);
}

static err_t include(struct survey *survey, const char *file, struct strings *done, struct why *why,
		     struct buf *listing)
{
	AUTO_FREE char *real = repository_resolve("", file);

	TRY(real ? survey_trace(survey, "", file, ROLE_NAMED) : ERR_MEMORY);
	if (strings_has(done, real))
		return ERR_NONE;
	if (done->count == MAX_INCLUDED_FILES)
		return FAIL(why, ERR_LIMIT, "git's settings include over %d files, such as %s",
			    MAX_INCLUDED_FILES, file);
	TRY(strings_add(done, real));
	return list_file(file, why, listing);
}

/* The listing grows as it is read. git takes a relative path from the file that names it. */
static err_t follow_includes(struct survey *survey, struct why *why, struct buf *listing)
{
	AUTO_STRINGS struct strings done = { 0 };
	struct setting setting;

	for (size_t read = 0; read < listing->len;) {
		struct cursor rest = cursor_of(buf_text(listing) + read, listing->len - read);
		AUTO_BUF struct buf folder = { 0 };
		AUTO_BUF struct buf file = { 0 };

		REQUIRE(next_setting(&rest, &setting));
		read = listing->len - rest.left;
		if (!is_include(setting.key))
			continue;
		buf_add_text(&folder, setting.file);
		path_pop(&folder);
		spell(buf_text(&folder), setting.value, &file);
		TRY(folder.failed ? ERR_MEMORY : buf_status(&file));
		TRY(include(survey, buf_text(&file), &done, why, listing));
	}
	return ERR_NONE;
}

static err_t trace(struct survey *survey, const char *base, const char *path, enum role role)
{
	AUTO_BUF struct buf spelt = { 0 };

	spell(base, path, &spelt);
	TRY(buf_status(&spelt));
	return survey_trace(survey, "", buf_text(&spelt), role);
}

/* The user's own files may be links into a checkout of dotfiles. */
static err_t mark_users_files(struct survey *survey, struct cursor listing)
{
	static const char *const names[] = { "git/config", "git/ignore", "git/attributes" };
	const char *chosen = getenv("XDG_CONFIG_HOME");
	AUTO_BUF struct buf folder = { 0 };

	spell("", chosen && *chosen ? chosen : "~/.config", &folder);
	TRY(buf_status(&folder));
	for (size_t i = 0; i < COUNT_OF(names); i++)
		TRY(trace(survey, buf_text(&folder), names[i], ROLE_NAMED));
	for (struct setting setting; next_setting(&listing, &setting);)
		TRY(trace(survey, "", setting.file, ROLE_NAMED));
	return trace(survey, "", "~/.gitconfig", ROLE_NAMED);
}

err_t settings_read_users(struct survey *survey, struct why *why, struct buf *listing)
{
	TRY(list_file(NULL, why, listing));
	TRY(mark_users_files(survey, buf_view(listing)));
	return follow_includes(survey, why, listing);
}

static err_t mark_line(struct survey *survey, const char *base, struct cursor line)
{
	AUTO_STRINGS struct strings paths = { 0 };

	line = cursor_trim(line);
	if (!cursor_eat(&line, "#"))
		TRY(words_find_paths(line, &paths));
	/* A bare name is more often data, such as the "package.json" that a hook watches. */
	for (size_t i = 0; i < paths.count; i++)
		if (strchr(paths.items[i], '/') ||
		    matches_any(paths.items[i], script_endings, COUNT_OF(script_endings)))
			TRY(trace(survey, base, paths.items[i], ROLE_NAMED));
	return ERR_NONE;
}

err_t settings_mark_scripts(struct survey *survey, const char *base, const char *file)
{
	AUTO_FREE char *real = repository_resolve("", file);
	AUTO_BUF struct buf text = { .secret = true };

	if (!real)
		return ERR_MEMORY;
	if (tree_read(AT_FDCWD, real, MAX_SCRIPT_BYTES, &text) != ERR_NONE ||
	    strlen(buf_text(&text)) < text.len)
		return buf_status(&text);
	for (struct cursor rest = buf_view(&text); rest.left > 0;)
		TRY(mark_line(survey, base, cursor_field(&rest, '\n')));
	return ERR_NONE;
}

/* Hooks that a repository inside takes from outside itself are files of the project around it. */
static err_t mark_hooks(struct survey *survey, const struct site *site, const char *base,
			const char *path)
{
	AUTO_STRINGS struct strings names = { 0 };
	AUTO_BUF struct buf folder = { 0 };

	spell(base, path, &folder);

	AUTO_FREE char *real = folder.failed ? NULL : repository_resolve("", buf_text(&folder));
	const char *inside = path_within(site->top, survey->workspace);
	unsigned roles = 0;

	if (!real)
		return ERR_MEMORY;
	if (inside)
		TRY(survey_known_roles(survey, inside, &roles));

	const bool is_fixture = roles & ROLE_FIXTURE;
	const bool is_closed = site->is_outer || (path_within(real, site->top) && !is_fixture);

	TRY(survey_trace(survey, "", buf_text(&folder), is_closed ? ROLE_HOOKS : ROLE_STEERS));
	if (tree_list_names(AT_FDCWD, real, &names) == ERR_MEMORY)
		return ERR_MEMORY;
	for (size_t i = 0; i < names.count; i++) {
		const size_t len = path_push(&folder, names.items[i]);

		TRY(buf_status(&folder));
		if (fnmatch("*.sample", names.items[i], 0) != 0) {
			TRY(survey_trace(survey, "", buf_text(&folder), ROLE_STEERS));
			TRY(settings_mark_scripts(survey, site->top, buf_text(&folder)));
		}
		buf_truncate(&folder, len);
	}
	return ERR_NONE;
}

/* A folder counts with all in it, unless it is the repository's own top or lies above that. */
static err_t mark_path(struct survey *survey, const struct site *site, const char *path,
		       bool may_be_folder)
{
	AUTO_BUF struct buf spelt = { 0 };

	spell(site->top, path, &spelt);

	AUTO_FREE char *real = spelt.failed ? NULL : repository_resolve("", buf_text(&spelt));

	if (!real)
		return ERR_MEMORY;

	const enum role role =
		may_be_folder && !path_within(site->top, real) ? ROLE_STEERS : ROLE_NAMED;

	TRY(survey_trace(survey, "", buf_text(&spelt), role));
	/* As in "$GIT_DIR/../tool", and in hooks of a push, which start in the git folder. */
	return site->git_folder && strstr(path, "../")
		       ? trace(survey, site->git_folder, path, ROLE_NAMED)
		       : ERR_NONE;
}

static err_t mark_setting(struct survey *survey, const struct site *site, struct setting setting)
{
	const bool is_address = matches_any(setting.key, address_keys, COUNT_OF(address_keys));
	const bool is_folder =
		!is_address && matches_any(setting.key, folder_keys, COUNT_OF(folder_keys));
	AUTO_STRINGS struct strings paths = { 0 };

	if (!*setting.value || is_include(setting.key) ||
	    matches_any(setting.key, nameless_keys, COUNT_OF(nameless_keys)))
		return ERR_NONE;
	if (strcmp(setting.key, "core.hookspath") == 0)
		return site->git_folder || strchr("/~", *setting.value)
			       ? mark_hooks(survey, site, site->top, setting.value)
			       : ERR_NONE;
	TRY(strings_add(&paths, setting.value));
	TRY(words_find_paths(cursor_of_text(setting.value), &paths));
	for (size_t i = 0; i < paths.count; i++) {
		const char *path = paths.items[i];

		if (site->git_folder || strchr("/~", *path))
			TRY(mark_path(survey, site, path,
				      is_folder || (!is_address && strchr(path, '/'))));
	}
	return ERR_NONE;
}

static err_t list_own(struct survey *survey, const struct site *site, struct why *why,
		      struct buf *listing)
{
	static const char *const others[] = { "info/attributes", "info/exclude" };
	AUTO_STRINGS struct strings files = { 0 };
	AUTO_STRINGS struct strings done = { 0 };

	TRY(strings_addf(&files, "%s/config", site->common_folder));
	TRY(strings_addf(&files, "%s/config.worktree", site->git_folder));
	for (size_t i = 0; i < files.count; i++)
		TRY(include(survey, files.items[i], &done, why, listing));
	for (size_t i = 0; i < COUNT_OF(others); i++)
		TRY(trace(survey, site->common_folder, others[i], ROLE_NAMED));
	TRY(mark_hooks(survey, site, site->common_folder, "hooks"));
	return follow_includes(survey, why, listing);
}

err_t settings_mark(struct survey *survey, const struct site *site, struct cursor users,
		    struct why *why)
{
	AUTO_BUF struct buf own = { .secret = true };
	struct setting setting;

	if (site->git_folder)
		TRY(list_own(survey, site, why, &own));
	while (next_setting(&users, &setting))
		TRY(mark_setting(survey, site, setting));
	for (struct cursor rest = buf_view(&own); next_setting(&rest, &setting);)
		TRY(mark_setting(survey, site, setting));
	return ERR_NONE;
}
