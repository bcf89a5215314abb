/* A path, a line end, then text that is read as ignore rules and as a listing of git's settings. */
#include "changes/git_config.h"
#include "changes/ignore.h"
#include "changes/names.h"
#include "fuzz.h"

static void check_rules(const char *path, struct cursor text)
{
	struct ignore_rules rules = { 0 }, again = { 0 };
	AUTO_BUF struct buf saved = { 0 };

	REQUIRE(ignore_add(&rules, "/w", text, true) == ERR_NONE);
	ignore_put(&rules, &saved);

	struct cursor in = buf_view(&saved);

	REQUIRE(ignore_get(&in, &again) == ERR_NONE && in.left == 0);
	REQUIRE(ignore_covers(&rules, path, true) == ignore_covers(&again, path, true));
	REQUIRE(!ignore_covers(&rules, "/elsewhere/a", true));
	ignore_fini(&rules);
	ignore_fini(&again);
}

static void check_names(const char *path)
{
	AUTO_BUF struct buf deeper = { 0 };

	buf_addf(&deeper, "%s/a", path);
	REQUIRE(names_is_in_git(path) == names_is_in_git(buf_text(&deeper)));
	REQUIRE(names_is_within(buf_text(&deeper), path));
	REQUIRE(!names_is_credential(path) || names_leads_to_credential(buf_text(&deeper)));
	(void)names_sensitive_kind(path);
}

static bool is_absolute(UNUSED void *context, const char *path)
{
	return path[0] == '/';
}

static void check_settings(struct cursor text)
{
	AUTO_BUF struct buf out = { 0 };
	AUTO_STRINGS struct strings dropped = { 0 };
	struct git_user_config config = { .provide = is_absolute };

	REQUIRE(git_config_scrub_urls(text, &out) != fuzz_same(text, buf_view(&out)));
	REQUIRE(git_config_rewrite(text, &out, &dropped, &config.signs) != ERR_MEMORY);
	REQUIRE(git_config_rewrite_users(text, &config) != ERR_MEMORY);
	(void)names_text_holds_login(text);
	buf_fini(&config.text);
}

void fuzz_one(struct cursor input)
{
	AUTO_BUF struct buf path = { 0 };
	struct cursor line;

	if (cursor_until(&input, '\n', &line) != ERR_NONE)
		return;
	buf_addf(&path, "/w/%.*s", CURSOR_ARGS(line));
	check_rules(buf_text(&path), input);
	check_names(buf_text(&path));
	check_settings(input);
}
