/* The registries that npm would use outside any project: npmrc(5). */
#include "base/text.h"
#include "job/mirrors/search.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

/* The keys that matter here. The first source to give a key wins. */
struct npm {
	struct preset_search *search;
	struct strings keys, values, sources;
	const char *home;
	char workspace[PATH_MAX]; /* empty where it holds the home folder too */
	char root[PATH_MAX];      /* of the installed npm, or empty */
};

static const char *value_of(const struct npm *npm, const char *key)
{
	for (size_t i = 0; i < npm->keys.count; i++)
		if (strcmp(npm->keys.items[i], key) == 0)
			return npm->values.items[i];
	return NULL;
}

static bool is_registry_key(const char *key)
{
	const char *colon = strrchr(key, ':');

	return strcmp(key[0] == '@' && colon ? colon + 1 : key, "registry") == 0;
}

/* ${NAME} takes the variable's value, and ${NAME?} may be unset. */
static void add_expanded(struct buf *out, struct cursor text)
{
	struct cursor rest = text, name;
	char variable[128];
	uint8_t c;

	for (; text.left > 0; rest = text) {
		const char *value = NULL;

		if (cursor_eat(&rest, "${") && cursor_until(&rest, '}', &name) == ERR_NONE &&
		    cursor_to_text(name, sizeof variable, variable) == ERR_NONE) {
			char *mark = strchr(variable, '?');

			if (mark)
				*mark = '\0';
			value = getenv(variable);
			value = !value && mark ? "" : value;
		}
		if (value) {
			buf_add_text(out, value);
			text = rest;
		} else if (cursor_u8(&text, &c) == ERR_NONE) {
			buf_add_u8(out, c);
		}
	}
}

static MUST_USE err_t set(struct npm *npm, const char *key, struct cursor value, const char *source)
{
	AUTO_BUF struct buf expanded = { .secret = true };

	if (value.left == 0 || value_of(npm, key) ||
	    !(is_registry_key(key) || strcmp(key, "userconfig") == 0 ||
	      strcmp(key, "globalconfig") == 0 || strcmp(key, "prefix") == 0))
		return ERR_NONE;
	if (npm->keys.count == PRESET_MAX_RULES)
		return FAIL(npm->search->why, ERR_LIMIT, "%s names more than %d registries", source,
			    PRESET_MAX_RULES);
	if (cursor_eat(&value, "~/"))
		buf_addf(&expanded, "%s/", npm->home);
	add_expanded(&expanded, value);
	TRY(buf_status(&expanded));
	TRY(strings_add(&npm->values, buf_text(&expanded)));
	TRY(strings_add(&npm->sources, source));
	return strings_add(&npm->keys, key);
}

/* Of two variables that differ only in case, npm takes the later. */
static MUST_USE err_t read_environment(struct npm *npm)
{
	size_t count = 0;

	while (environ && environ[count])
		count++;
	while (count-- > 0) {
		struct cursor value = cursor_of_text(environ[count]), prefix, name;
		char key[256];

		if (cursor_take(&value, strlen("npm_config_"), &prefix) != ERR_NONE ||
		    !cursor_is_folded(prefix, "npm_config_") ||
		    cursor_until(&value, '=', &name) != ERR_NONE ||
		    cursor_to_text(name, sizeof key, key) != ERR_NONE)
			continue;
		for (char *at = key; *at; at++)
			*at = (char)ascii_lower((uint8_t)*at);
		TRY(set(npm, key, value, "an npm_config_ variable"));
	}
	return ERR_NONE;
}

/* Without its quotes, or else without a comment after it. */
static struct cursor bare(struct cursor text)
{
	struct cursor inside;
	size_t length = 0;

	text = cursor_trim(text);
	if ((cursor_eat(&text, "\"") && cursor_until(&text, '"', &inside) == ERR_NONE) ||
	    (cursor_eat(&text, "'") && cursor_until(&text, '\'', &inside) == ERR_NONE))
		return inside;
	while (length < text.left && text.at[length] != ';' && text.at[length] != '#')
		length++;
	return cursor_trim(cursor_of(text.at, length));
}

/* Within a file the last line wins, so it is read from the end. Sections hold no settings. */
static MUST_USE err_t read_npmrc(struct npm *npm, const char *path)
{
	AUTO_BUF struct buf file = { .secret = true };
	struct cursor line, name;
	char key[256];
	size_t end = 0;

	TRY(preset_search_read(npm->search, path, &file));
	for (struct cursor text = buf_view(&file);
	     preset_search_line(&text, &line) && !cursor_eat(&line, "[");)
		end = file.len - text.left;
	while (end > 0) {
		const char *text = buf_text(&file), *newline = memrchr(text, '\n', end);
		const size_t start = newline ? (size_t)(newline - text) + 1 : 0;

		line = cursor_of(text + start, end - start);
		end = newline ? start - 1 : 0;
		if (cursor_until(&line, '=', &name) == ERR_NONE &&
		    cursor_to_text(bare(name), sizeof key, key) == ERR_NONE)
			TRY(set(npm, key, bare(line), path));
	}
	return ERR_NONE;
}

static bool is_within(const char *path, const char *folder)
{
	struct cursor rest = cursor_of_text(path);

	return folder[0] && cursor_eat(&rest, folder) && (rest.left == 0 || cursor_eat(&rest, "/"));
}

static bool in_workspace(const struct npm *npm, const char *path)
{
	char real[PATH_MAX];

	return path[0] != '/' || is_within(path, npm->workspace) ||
	       (npm->workspace[0] && realpath(path, real) && is_within(real, npm->workspace));
}

/* The folder two above the first such program on PATH that is not the workspace's. */
static void find_installation(const struct npm *npm, const char *program, char out[PATH_MAX])
{
	const char *folder = getenv("PATH");
	char path[PATH_MAX];

	for (; folder; folder = strchr(folder, ':') ? strchr(folder, ':') + 1 : NULL) {
		const int length = (int)strcspn(folder, ":");

		if (length == 0 ||
		    snprintf(path, sizeof path, "%.*s/%s", length, folder, program) >= PATH_MAX ||
		    strstr(path, "/node_modules/.bin/") || access(path, X_OK) != 0 ||
		    in_workspace(npm, path) || !realpath(path, out))
			continue;
		for (int i = 0; i < 2 && strrchr(out, '/'); i++)
			*strrchr(out, '/') = '\0';
		return;
	}
	out[0] = '\0';
}

/* The file that `key` names, or else `folder` and `name`. */
static MUST_USE err_t read_named(struct npm *npm, const char *key, const char *folder,
				 const char *name)
{
	AUTO_BUF struct buf path = { 0 };
	const char *named = key ? value_of(npm, key) : NULL;

	if (!named && !folder[0])
		return ERR_NONE;
	buf_addf(&path, "%s%s", named ? named : folder, named ? "" : name);
	TRY(buf_status(&path));
	if ((named || folder != npm->home) && in_workspace(npm, buf_text(&path)))
		return FAIL(
			npm->search->why, ERR_REFUSED,
			"npm is told to read %s, which is in the workspace; move it out, or name "
			"the registry with --allow instead",
			buf_text(&path));
	return read_npmrc(npm, buf_text(&path));
}

static void forget(struct npm *npm)
{
	for (size_t i = 0; i < npm->values.count; i++)
		explicit_bzero(npm->values.items[i], strlen(npm->values.items[i]));
	strings_fini(&npm->keys);
	strings_fini(&npm->values);
	strings_fini(&npm->sources);
}

/* npm's own npmrc ranks last, but may say where the global one is. */
static MUST_USE err_t read_global(struct npm *npm)
{
	char node[PATH_MAX];
	const size_t ranked = npm->keys.count;

	TRY(read_named(npm, NULL, npm->root, "/npmrc"));
	for (size_t i = npm->keys.count; i-- > ranked;) {
		if (is_registry_key(npm->keys.items[i])) {
			strings_remove(&npm->keys, i);
			strings_remove(&npm->values, i);
			strings_remove(&npm->sources, i);
		}
	}

	const char *prefix = value_of(npm, "prefix") ? value_of(npm, "prefix") : getenv("PREFIX");

	find_installation(npm, "node", node);
	TRY(read_named(npm, "globalconfig", prefix ? prefix : node, "/etc/npmrc"));
	return read_named(npm, NULL, npm->root, "/npmrc");
}

/* In npm's table of settings: the first "default: '...'" after the name 'registry'. */
static MUST_USE err_t read_default(struct npm *npm, const char *file_name)
{
	AUTO_BUF struct buf path = { 0 }, file = { 0 };
	struct cursor url;

	buf_addf(&path, "%s/%s", npm->root, file_name);
	TRY(buf_status(&path));
	if (npm->search->paths_only)
		return strings_add(npm->search->paths, buf_text(&path));
	TRY(preset_search_read(npm->search, buf_text(&path), &file));

	const char *entry = strstr(buf_text(&file), "('registry', {");
	const char *field = entry ? strstr(entry, "default: '") : NULL;
	struct cursor rest = cursor_of_text(field ? field + strlen("default: '") : "");

	if (cursor_until(&rest, '\'', &url) != ERR_NONE)
		return ERR_NONE;
	return set(npm, "registry", url, buf_text(&path));
}

static MUST_USE err_t read_all(struct npm *npm)
{
	static const char *const definitions[] = {
		"node_modules/@npmcli/config/lib/definitions/definitions.js",
		"lib/utils/config/definitions.js",
		"../@npmcli/config/lib/definitions/definitions.js",
	};

	TRY(read_environment(npm));
	TRY(read_named(npm, "userconfig", npm->home, "/.npmrc"));
	TRY(read_global(npm));
	for (size_t i = 0; i < COUNT_OF(definitions); i++)
		if (npm->root[0] && !value_of(npm, "registry"))
			TRY(read_default(npm, definitions[i]));
	if (!value_of(npm, "registry"))
		return FAIL(npm->search->why, ERR_REFUSED,
			    "no registry is configured, and no npm on PATH shows its default; run "
			    "`npm config set registry \"$(npm config get registry)\"` outside the "
			    "workspace, or name the registry with --allow");
	for (size_t i = 0; i < npm->keys.count; i++)
		if (is_registry_key(npm->keys.items[i]))
			TRY(preset_search_add_url(npm->search, cursor_of_text(npm->values.items[i]),
						  false, npm->sources.items[i]));
	return ERR_NONE;
}

err_t preset_search_npm(struct preset_search *search)
{
	const char *home = getenv("HOME");
	struct npm npm = { .search = search, .home = home && home[0] == '/' ? home : "" };

	if (!getcwd(npm.workspace, sizeof npm.workspace) || is_within(npm.home, npm.workspace))
		npm.workspace[0] = '\0';
	find_installation(&npm, "npm", npm.root);

	const err_t err = read_all(&npm);

	forget(&npm);
	return err;
}
