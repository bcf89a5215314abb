#include "job/mirrors/source.h"

#include "job/mirrors/search.h"

static MUST_USE err_t run_search(const char *preset, struct preset_search *search)
{
	if (strcmp(preset, "npm") == 0)
		return preset_search_npm(search);
	return strcmp(preset, "debian") == 0 ? preset_search_apt(search) : ERR_NONE;
}

err_t preset_source_rules(const char *preset, struct why *why, struct strings *rules)
{
	AUTO_STRINGS struct strings paths = { 0 };
	const err_t err = run_search(preset, &(struct preset_search){ rules, &paths, why, false });

	if (err == ERR_MEMORY)
		return FAIL_MEMORY(why);
	if (err != ERR_NONE)
		return FAIL(why, err, "the preset %s: %s", preset, why->text);
	return ERR_NONE;
}

err_t preset_source_paths(const char *preset, struct strings *paths)
{
	AUTO_STRINGS struct strings rules = { 0 };
	struct why why;
	const err_t err = run_search(preset, &(struct preset_search){ &rules, paths, &why, true });

	/* A search that finds no host has still named its files. */
	return err == ERR_MEMORY || err == ERR_SYS ? err : ERR_NONE;
}
