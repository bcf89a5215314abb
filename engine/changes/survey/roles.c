#include "base/files.h"
#include "base/text.h"
#include "changes/names.h"
#include "changes/repository.h"
#include "changes/survey/survey.h"

enum { INHERITED = ROLE_GIT | ROLE_FIXTURE | ROLE_HOOKS | ROLE_STATE | ROLE_STEERS };

void survey_fini(struct survey *survey)
{
	strings_fini(&survey->links);
	strings_fini(&survey->notable);
	map_fini(&survey->roles);
	arena_fini(&survey->arena);
	*survey = (struct survey){ 0 };
}

err_t survey_mark(struct survey *survey, const char *path, unsigned roles)
{
	AUTO_BUF struct buf folded = { 0 };

	names_fold(path, &folded);
	TRY(buf_status(&folded));

	unsigned *known = map_get(&survey->roles, 0, buf_view(&folded));

	if (!known) {
		const char *key = arena_copy(&survey->arena, buf_view(&folded));

		known = arena_take(&survey->arena, sizeof *known);
		if (!key || !known)
			return ERR_MEMORY;
		TRY(map_add(&survey->roles, 0, cursor_of(key, folded.len), known));
	}
	*known |= roles;
	return ERR_NONE;
}

static unsigned roles_at(const struct survey *survey, const char *folded, size_t len)
{
	const unsigned *roles = map_get(&survey->roles, 0, cursor_of(folded, len));

	return roles ? *roles : 0;
}

unsigned survey_roles(const struct survey *survey, const char *path)
{
	AUTO_BUF struct buf folded = { 0 };
	unsigned roles = roles_at(survey, "", 0);

	names_fold(path, &folded);
	if (folded.failed)
		return ~0U;
	/* Where hooks or settings lie in the checkout's own folder, they are the files at the top.
	 */
	if (strchr(path, '/'))
		roles &= ROLE_GIT | ROLE_FIXTURE;
	for (const char *text = buf_text(&folded), *end = text; *end;) {
		end = strchrnul(end + 1, '/');

		const unsigned own = roles_at(survey, text, (size_t)(end - text));

		if (own & ROLE_WORK_TREE)
			roles &= ~(unsigned)(ROLE_GIT | ROLE_FIXTURE);
		roles = (roles & INHERITED) | own;
	}
	return roles;
}

err_t survey_known_roles(const struct survey *survey, const char *path, unsigned *out)
{
	*out = survey_roles(survey, path);
	return *out == ~0U ? ERR_MEMORY : ERR_NONE;
}

static err_t mark_if_inside(struct survey *survey, const char *real, unsigned roles)
{
	const char *inside = path_within(real, survey->workspace);

	return inside ? survey_mark(survey, inside, roles) : ERR_NONE;
}

err_t survey_trace(struct survey *survey, const char *base, const char *path, enum role role)
{
	const bool is_closed = role & (ROLE_GIT | ROLE_HOOKS | ROLE_STATE);
	AUTO_STRINGS struct strings ways = { 0 };
	AUTO_FREE char *real = repository_trace(base, path, &ways);

	if (!real)
		return ERR_MEMORY;
	for (size_t i = 0; i < ways.count; i++)
		TRY(mark_if_inside(survey, ways.items[i],
				   is_closed ? ROLE_FOLDER_WAY : ROLE_FILE_WAY));
	return mark_if_inside(survey, real, role);
}
