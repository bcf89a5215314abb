#include "box/tools/tools.h"

#include "base/say.h"
#include "box/tools/mirrors.h"
#include "policy/presets.h"

static err_t say_mirrors(const char *name, struct why *why)
{
	AUTO_STRINGS struct strings rules = { 0 }, origins = { 0 };
	const struct preset *preset;

	TRY(preset_find(cursor_of_text(name), why, &preset));
	if (preset->rules)
		TRY(preset_expand(preset, NULL, why, &rules));
	TRY(box_preset_mirrors(name, why, &rules, &origins));
	for (size_t i = 0; i < origins.count; i++)
		say("the preset %s follows your mirror %s", name, origins.items[i]);
	return ERR_NONE;
}

err_t box_add_tools(struct box *box, struct why *why)
{
	const struct strings *presets = &box->plan.policy->presets;

	if (!box_image(box))
		TRY(box_follow_search_path(box, why));
	for (const struct tool_settings *row = tool_settings; row->place; row++)
		TRY(box_carry_settings(box, row, why));
	for (const struct tool_settings *row = tool_shown_settings; row->place; row++)
		if (row->place[0] == '/')
			TRY(box_replace_settings(box, row->place, &row->rules, why));
	for (size_t i = 0; i < presets->count; i++)
		TRY(say_mirrors(presets->items[i], why));
	TRY(box_carry_git(box, why));
	return box_warm_caches(box, why);
}
