#include "changes/ignore.h"

#include "base/files.h"
#include "base/lex.h"
#include "base/text.h"

#include <fnmatch.h>

struct ignore_rule {
	const char *pattern; /* its names, each ending in NUL */
	size_t name_count;
	bool negated, folders_only, anchored;
};

struct ignore_file {
	char *folder;
	struct buf text, patterns;
	struct ignore_rule *rules;
	size_t count;
	bool starts_repository;
	struct ignore_file *next;    /* in the order added */
	struct ignore_file *earlier; /* of the same folder */
	struct ignore_file *latest;  /* likewise; only the folder's first file has it */
};

void ignore_fini(struct ignore_rules *rules)
{
	for (struct ignore_file *file; (file = rules->first); free(file)) {
		rules->first = file->next;
		free(file->folder);
		free(file->rules);
		buf_fini(&file->text);
		buf_fini(&file->patterns);
	}
	map_fini(&rules->folders);
	*rules = (struct ignore_rules){ 0 };
}

static void trim_line(char *line)
{
	size_t len = strlen(line), kept = 0;

	if (len > 0 && line[len - 1] == '\r')
		len--;
	for (size_t i = 0; i < len; i++) {
		if (line[i] == '\\' && i + 1 < len)
			kept = ++i + 1;
		else if (line[i] != ' ')
			kept = i + 1;
	}
	line[kept] = '\0';
}

/* Cuts `line` up in place. False if it holds no rule. */
static bool read_rule(char *line, struct ignore_rule *out)
{
	trim_line(line);
	if (*line == '#')
		return false;
	*out = (struct ignore_rule){ .negated = *line == '!', .name_count = 1 };
	line += out->negated;

	const size_t len = strlen(line);

	out->folders_only = len > 0 && line[len - 1] == '/';
	if (out->folders_only)
		line[len - 1] = '\0';
	out->anchored = strchr(line, '/') != NULL;
	line += *line == '/';
	out->pattern = line;
	for (char *slash = line; (slash = strchr(slash, '/')); out->name_count++)
		*slash++ = '\0';
	return *line != '\0';
}

static err_t read_rules(struct ignore_file *file)
{
	struct cursor text = buf_view(&file->text);
	size_t lines = 1;

	lex_skip_byte_order_mark(&text);
	for (size_t i = 0; i < text.left; i++)
		lines += text.at[i] == '\n';
	buf_add_cursor(&file->patterns, text);
	buf_add_u8(&file->patterns, '\n');
	file->rules = calloc(lines, sizeof *file->rules);
	if (!file->rules || !file->folder || file->text.failed || file->patterns.failed)
		return ERR_MEMORY;

	char *line = (char *)file->patterns.store, *const end = line + file->patterns.len;

	for (char *stop; (stop = memchr(line, '\n', (size_t)(end - line))); line = stop + 1) {
		*stop = '\0';
		file->count += read_rule(line, &file->rules[file->count]);
	}
	return ERR_NONE;
}

err_t ignore_add(struct ignore_rules *rules, const char *folder, struct cursor text,
		 bool starts_repository)
{
	struct ignore_file *file = malloc(sizeof *file);

	if (!file)
		return ERR_MEMORY;
	*file = (struct ignore_file){ .folder = strdup(folder),
				      .starts_repository = starts_repository,
				      .latest = file };
	*(rules->last ? &rules->last->next : &rules->first) = file;
	rules->last = file;
	rules->count++;
	buf_add_cursor(&file->text, text);
	TRY(read_rules(file));

	struct ignore_file *first = map_get(&rules->folders, 0, cursor_of_text(folder));

	if (!first)
		return map_add(&rules->folders, 0, cursor_of_text(file->folder), file);
	file->earlier = first->latest;
	first->latest = file;
	return ERR_NONE;
}

static bool name_matches(const char *pattern, const char *name)
{
	const char first = pattern[0];

	if (first != name[0] && first != '*' && first != '?' && first != '[' && first != '\\')
		return false;
	return fnmatch(pattern, name, 0) == 0;
}

static bool first_name_matches(const char *pattern, const char *path)
{
	char name[NAME_MAX + 1];

	return cursor_to_text(cursor_of(path, strcspn(path, "/")), sizeof name, name) == ERR_NONE &&
	       name_matches(pattern, name);
}

static const char *after_first_name(const char *path)
{
	const char *slash = strchrnul(path, '/');

	return slash + (*slash == '/');
}

/* Only the latest "**" is ever retried, so the time is at most names times names. */
static bool path_matches(struct ignore_rule rule, const char *path)
{
	struct ignore_rule retry_rule = rule;
	const char *retry_path = NULL;

	while (*path) {
		const size_t len = rule.name_count ? strlen(rule.pattern) : 0;
		const bool any_depth = len >= 2 && strspn(rule.pattern, "*") == len;

		if (any_depth && rule.name_count == 1)
			return true;
		if (any_depth || (rule.name_count && first_name_matches(rule.pattern, path))) {
			rule.pattern += len + 1;
			rule.name_count--;
			if (any_depth) {
				retry_rule = rule;
				retry_path = path;
			} else {
				path = after_first_name(path);
			}
		} else if (retry_path) {
			rule = retry_rule;
			path = retry_path = after_first_name(retry_path);
		} else {
			return false;
		}
	}
	return rule.name_count == 0;
}

static const struct ignore_rule *last_match(const struct ignore_file *file, const char *inside,
					    bool is_folder)
{
	const char *name = path_last_name(inside);

	for (size_t i = file->count; i-- > 0;) {
		const struct ignore_rule *rule = &file->rules[i];

		if ((is_folder || !rule->folders_only) &&
		    (rule->anchored ? path_matches(*rule, inside)
				    : name_matches(rule->pattern, name)))
			return rule;
	}
	return NULL;
}

/* Only the folders above `path` are looked up, so the number of files does not matter. */
bool ignore_covers(const struct ignore_rules *rules, const char *path, bool is_folder)
{
	size_t len = strlen(path);

	for (const char *slash; (slash = memrchr(path, '/', len));) {
		len = (size_t)(slash - path);

		const struct ignore_file *first =
			slash[1] ? map_get(&rules->folders, 0, cursor_of(path, len)) : NULL;

		for (const struct ignore_file *file = first ? first->latest : NULL; file;
		     file = file->earlier) {
			const struct ignore_rule *rule = last_match(file, slash + 1, is_folder);

			if (rule || file->starts_repository)
				return rule && !rule->negated;
		}
	}
	return false;
}

void ignore_put(const struct ignore_rules *rules, struct buf *out)
{
	buf_add_u64(out, rules->count);
	for (const struct ignore_file *file = rules->first; file; file = file->next) {
		buf_add_string(out, file->folder);
		buf_add_u8(out, file->starts_repository);
		buf_add_u32(out, (uint32_t)file->text.len);
		buf_add_cursor(out, buf_view(&file->text));
	}
}

err_t ignore_get(struct cursor *in, struct ignore_rules *rules)
{
	uint64_t count;

	TRY(cursor_u64(in, &count));
	for (uint64_t i = 0; i < count; i++) {
		const char *folder;
		uint8_t starts_repository;
		struct cursor text;

		TRY(cursor_string(in, &folder));
		TRY(cursor_u8(in, &starts_repository));
		TRY(cursor_counted(in, 4, &text));
		TRY(ignore_add(rules, folder, text, starts_repository));
	}
	return ERR_NONE;
}
