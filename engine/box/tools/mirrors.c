#include "box/tools/mirrors.h"

#include "base/files.h"
#include "box/tools/catalog.h"
#include "job/mirrors/search.h"
#include "job/mirrors/source.h"
#include "job/state.h"

#include <stdlib.h>
#include <unistd.h>

struct mirror_search {
	struct preset_search found;
	struct strings *origins;
	const char *preset, *home;
	char workspace[PATH_MAX]; /* empty where it holds the home too */
};

/* A URL that names no host, as when it holds a variable, is the tool's to complain of. */
static err_t add_urls(struct mirror_search *search, const struct strings *urls, const char *source)
{
	const struct strings *rules = search->found.rules;

	for (size_t i = 0; i < urls->count; i++) {
		const size_t before = rules->count;
		const err_t err = preset_search_add_url(
			&search->found, cursor_of_text(urls->items[i]), false, source);

		if (err != ERR_NONE && err != ERR_SYNTAX)
			return err;
		if (rules->count > before)
			TRY(strings_addf(search->origins, "%s, from %s", rules->items[before],
					 source));
	}
	return ERR_NONE;
}

static err_t read_file(struct mirror_search *search, const struct tool_settings *row)
{
	AUTO_BUF struct buf text = { .secret = true };
	AUTO_SCRUBBED struct scrubbed kept = { 0 };
	char path[PATH_MAX], real[PATH_MAX];

	if (!row->preset || strcmp(row->preset, search->preset) != 0 ||
	    !tool_place(row->place, search->home, path) || !realpath(path, real) ||
	    (*search->workspace && path_within(real, search->workspace)))
		return ERR_NONE;
	TRY(tool_read(real, search->found.why, &text));

	const err_t err = scrub(&row->rules, buf_view(&text), &kept);

	if (err == ERR_SYNTAX)
		return ERR_NONE;
	return err == ERR_NONE ? add_urls(search, &kept.mirrors, path) : err;
}

static err_t read_variable(struct mirror_search *search, const char *assignment)
{
	const struct tool_variable *row = tool_variable_of(assignment);
	const struct scrub_rules rules = { SCRUB_TEXT, .mirrors = "*" };
	AUTO_SCRUBBED struct scrubbed kept = { 0 };
	AUTO_BUF struct buf name = { 0 };

	if (!row || !row->preset || strcmp(row->preset, search->preset) != 0 ||
	    scrub(&rules, cursor_of_text(assignment), &kept) != ERR_NONE)
		return ERR_NONE;
	buf_add(&name, assignment, strcspn(assignment, "="));
	return add_urls(search, &kept.mirrors, buf_text(&name));
}

static err_t search_all(struct mirror_search *search)
{
	for (char **at = environ; at && *at; at++)
		TRY(read_variable(search, *at));
	for (const struct tool_settings *row = tool_settings; row->place; row++)
		TRY(read_file(search, row));
	for (const struct tool_settings *row = tool_shown_settings; row->place; row++)
		TRY(read_file(search, row));
	return ERR_NONE;
}

err_t box_preset_mirrors(const char *preset, struct why *why, struct strings *rules,
			 struct strings *origins)
{
	struct mirror_search search = { .found = { .rules = rules, .why = why },
					.origins = origins,
					.preset = preset,
					.home = state_home() ? state_home() : "" };
	char home[PATH_MAX];

	if (!getcwd(search.workspace, sizeof search.workspace) ||
	    strcmp(search.workspace, "/") == 0 ||
	    (realpath(search.home, home) && path_within(home, search.workspace)))
		search.workspace[0] = '\0';

	const err_t err = search_all(&search);

	if (err == ERR_MEMORY)
		return FAIL_MEMORY(why);
	return err ? FAIL(why, err, "the preset %s: %s", preset, why->text) : ERR_NONE;
}

err_t box_preset_rules(const char *preset, struct why *why, struct strings *rules)
{
	AUTO_STRINGS struct strings origins = { 0 };

	TRY(preset_source_rules(preset, why, rules));
	return box_preset_mirrors(preset, why, rules, &origins);
}
