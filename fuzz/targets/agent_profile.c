/* A profile that is accepted has a command, and none of its paths leads out of the home. */
#include "agent/profile.h"
#include "agent/settings.h"
#include "box/tools/catalog.h"
#include "fuzz.h"

static void check_path(const struct profile *profile, const char *path)
{
	AUTO_BUF struct buf place = { 0 };

	profile_place(profile, path, &place);
	for (struct cursor rest = cursor_of_text(tool_place_in_home(buf_text(&place)));;) {
		const struct cursor name = cursor_field(&rest, '/');

		REQUIRE(name.left > 0 && !cursor_is(name, ".."));
		if (rest.left == 0)
			return;
	}
}

static void check_set(const struct profile *profile, const struct toml_value *table)
{
	AUTO_JSON cJSON *settings = cJSON_CreateObject();

	check_path(profile, profile_text(table, "path"));
	REQUIRE(settings_format_of(profile_text(table, "path")) != SETTINGS_NONE);
	REQUIRE(settings_set(settings, profile_member(table, "values"),
			     &(struct settings_marks){ "/work", "placeholder" }) == ERR_NONE);
}

void fuzz_one(struct cursor input)
{
	__attribute__((cleanup(profile_fini))) struct profile profile = { 0 };
	struct why why = { "" };

	buf_add_cursor(&profile.text, input);
	if (profile_read(&profile, &why) != ERR_NONE) {
		REQUIRE(why.text[0]);
		return;
	}
	REQUIRE(*profile_item(profile_first(profile.agent, "command")));
	PROFILE_EACH(table, profile.agent, "carry")
		PROFILE_EACH(path, table, "paths")
			check_path(&profile, profile_item(path));
	PROFILE_EACH(table, profile.agent, "set")
		check_set(&profile, table);
}
