/* git takes a folder for a repository by the names in it: see gitrepository-layout(5). */
#include "base/files.h"
#include "base/text.h"
#include "changes/names.h"
#include "changes/survey/survey.h"

#include <fcntl.h>

static const struct {
	const char *name;
	unsigned part;
} part_names[] = {
	{ "HEAD", PART_HEAD },
	{ "objects", PART_OBJECTS },
	{ "refs", PART_REFS },
	{ "commondir", PART_COMMONDIR },
};

/* A folder to which the new paths give a part. */
struct growing {
	const char *path;
	unsigned parts;
};

struct forecast {
	struct map folders; /* by folded path */
	struct arena arena;
};

bool survey_parts_suffice(unsigned parts)
{
	return (parts & PART_HEAD) &&
	       ((parts & PART_COMMONDIR) || ((parts & PART_OBJECTS) && (parts & PART_REFS)));
}

unsigned survey_parts_in(int dir)
{
	unsigned parts = 0;
	struct stat status;

	for (size_t i = 0; i < COUNT_OF(part_names); i++)
		if (fstatat(dir, part_names[i].name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		    (part_names[i].part != PART_HEAD || !S_ISDIR(status.st_mode)))
			parts |= part_names[i].part;
	return parts;
}

static unsigned part_named(const char *name, bool is_folder)
{
	AUTO_BUF struct buf folded = { 0 };

	names_fold(name, &folded);
	for (size_t i = 0; i < COUNT_OF(part_names); i++)
		if (cursor_is_folded(buf_view(&folded), part_names[i].name))
			return is_folder && part_names[i].part == PART_HEAD ? 0
									    : part_names[i].part;
	return folded.failed ? ~0U : 0;
}

static err_t add_part(struct forecast *forecast, struct cursor folder, unsigned part)
{
	AUTO_BUF struct buf folded = { 0 };
	const char *path = arena_copy(&forecast->arena, folder);

	if (!path)
		return ERR_MEMORY;
	names_fold(path, &folded);
	TRY(buf_status(&folded));

	struct growing *growing = map_get(&forecast->folders, 0, buf_view(&folded));

	if (!growing) {
		const char *key = arena_copy(&forecast->arena, buf_view(&folded));

		growing = arena_take(&forecast->arena, sizeof *growing);
		if (!key || !growing)
			return ERR_MEMORY;
		growing->path = path;
		TRY(map_add(&forecast->folders, 0, cursor_of(key, folded.len), growing));
	}
	growing->parts |= part;
	return ERR_NONE;
}

static err_t add_parts_of(struct forecast *forecast, const char *path)
{
	AUTO_FREE char *names = strdup(path);

	if (!names)
		return ERR_MEMORY;
	for (char *name = names, *slash;; name = slash + 1) {
		slash = strchr(name, '/');
		if (slash)
			*slash = '\0';

		const unsigned part = part_named(name, slash != NULL);

		if (part)
			TRY(add_part(forecast, cursor_of(path, (size_t)(name - names)), part));
		if (!slash)
			return ERR_NONE;
	}
}

/* Its path is empty, or ends in a slash. */
static err_t judge_folder(struct survey *survey, int top, const struct growing *growing,
			  bool tracked)
{
	const char *name;
	AUTO_FD int dir = tree_open_parent(top, growing->path, false, &name);
	const unsigned now = dir < 0 ? 0 : survey_parts_in(dir);
	AUTO_FREE char *path = strndup(growing->path, strlen(growing->path) - !!*growing->path);

	if (!path)
		return ERR_MEMORY;
	if (survey_parts_suffice(now) || !survey_parts_suffice(now | growing->parts))
		return ERR_NONE;

	const unsigned roles = survey_roles(survey, path);

	/* Without memory it has every role, and must not pass for a fixture. */
	tracked = tracked || ((roles & (ROLE_TRACKED_HEAD | ROLE_FIXTURE)) && !(roles & ROLE_GIT));
	return survey_mark(survey, path, tracked ? ROLE_FIXTURE : ROLE_GIT);
}

err_t survey_foresee(struct survey *survey, int dir, const struct strings *paths, bool tracked)
{
	struct forecast forecast = { 0 };
	err_t err = ERR_NONE;

	for (size_t i = 0; err == ERR_NONE && i < paths->count; i++)
		err = add_parts_of(&forecast, paths->items[i]);
	for (size_t i = 0; err == ERR_NONE && i < forecast.folders.count; i++)
		err = judge_folder(survey, dir, forecast.folders.entries[i].value, tracked);
	map_fini(&forecast.folders);
	arena_fini(&forecast.arena);
	return err;
}
