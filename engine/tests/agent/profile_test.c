#include "agent/profile.h"
#include "tests/support/exact.h"

#define AUTO_PROFILE __attribute__((cleanup(profile_fini)))
#define AGENT "[agent]\ncommand = ['c']\n"
#define HOMED AGENT "folder = '$A|~/a'\n"
#define CARRY(path) "[[agent.carry]]\nwhat = 'w'\npaths = ['" path "']"
#define SET(path) "[[agent.set]]\npath = '" path "'\n"
#define LOGIN "[[agent.login]]\nwhat = 'w'\n"

/* The refusal, or "". */
static const char *read_into(struct profile *profile, const char *text)
{
	static struct why why;

	buf_add_text(&profile->file_name, "p");
	buf_add_text(&profile->text, text);
	return profile_read(profile, &why) == ERR_NONE ? "" : why.text;
}

static void expect_outcome(const char *text, const char *refusal)
{
	AUTO_PROFILE struct profile profile = { 0 };

	(*refusal ? expect_part : expect_text)(text, read_into(&profile, text), refusal);
}

/* clang-format off */
Test(profile, each_key_is_checked_and_a_refusal_names_its_line)
{
	static const char *const rows[][2] = {
		{ HOMED "continue = ['a']\nlog_in = 'b'\nredirected_by = ['c']\nside_requests = ['d']\n"
		  LOGIN "secret = 'K@a'\nfile = 'f'\nallow = []\nallow_requests = []\nenv = []\n"
		  CARRY("a/b") "\nwhen = []\nonly = []\ndrop = []\nkeep = []\n"
		  SET("a.toml") "when = []\nvalues = { a = '', b = [1, true] }", "" },
		{ "a =", "p:1: a value is missing" },
		{ "", "p:1: a profile needs the table [agent]" },
		{ "agent = 1", "p:1: a profile needs the table [agent]" },
		{ "\n[agent]", "p:2: this table needs its \"command\"" },
		{ "[agent]\ncommand = []", "p:1: this table needs its \"command\"" },
		{ "[agent]\ncommand = 'c'", "p:2: command must be a list of strings" },
		{ "[agent]\ncommand = [1, 'c']", "p:2: command must be a list of strings" },
		{ "[agent]\ncommand = ['c',\n'']", "p:3: command holds an empty string" },
		{ AGENT "log_in = ''", "p:3: log_in holds an empty string" },
		{ AGENT "log_in = []", "p:3: log_in must be a string" },
		{ AGENT "login = ['a']", "p:3: login must be a list of tables" },
		{ AGENT "foldr = 1", "p:3: unknown key \"foldr\"; did you mean \"folder\"?" },
		{ AGENT "'\u00a0' = 1", "the keys here are command, continue, folder, log_in, redirected_by, side_requests, login, carry, set (there is a no-break space" },
		{ AGENT "log_in = 1.5", "p:3: a value must be a string with no" },
		{ AGENT "log_in = \"\\u0000\"", "p:3: a value must be a string with no" },
		{ AGENT "\"\\u0000\" = 1", "p:3: a value must be a string with no" },
		{ AGENT LOGIN, "p:3: this table needs its \"secret\"" },
		{ AGENT LOGIN "z = 1", "the keys here are what, secret, file, allow, allow_requests, env" },
		{ AGENT LOGIN "secret = 'K=x'", "p:5: secret must be as for --secret" },
		{ AGENT "[[agent.carry]]\nz = 1", "the keys here are what, paths, when, only, drop, keep" },
		{ AGENT SET("~/a.json") "z = 1", "the keys here are path, values, when" },
		{ AGENT SET("~/a.json") "values = {}", "" },
		{ AGENT SET("~/a.json") "values = 1", "p:5: values must be a table" },
		{ AGENT SET("~/a.yaml"), "p:4: path must end in .json or .toml" },
		{ HOMED SET(".json"), "path must end in .json or .toml" },
		{ HOMED SET("../a.json"), "path may have no \"..\"" },
		{ AGENT CARRY("a"), "p:5: paths starts from the agent's folder, but" },
		{ AGENT CARRY("$B/b|~/b"), "" },
		{ HOMED CARRY("a/"), "paths may have no" },
		{ HOMED CARRY("a//b"), "paths may have no" },
		{ HOMED CARRY("a/."), "paths may have no" },
		{ HOMED CARRY("/a"), "paths must be a path in the home" },
		{ HOMED CARRY("$A"), "paths must be a path in the home" },
		{ HOMED CARRY("~/a|b"), "paths must be a path in the home" },
		{ HOMED CARRY("~/"), "paths must be a path in the home" },
		{ HOMED CARRY("~/a~"), "paths must be a path in the home" },
		{ AGENT "folder = 'a'", "p:3: folder must be a path in the home" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		expect_outcome(rows[i][0], rows[i][1]);
}
/* clang-format on */

Test(profile, a_list_has_a_limit_and_a_text_that_was_cut_short_is_not_read)
{
	struct profile unnamed = { .file_name.failed = true }, cut = { .text.failed = true };
	struct why why;

	for (size_t over = 0; over <= 1; over++) {
		AUTO_BUF struct buf text = { 0 };

		buf_add_text(&text, "agent.command = [");
		add_repeated(&text, "'a',", 256 + over);
		buf_add_text(&text, "]");
		expect_outcome(buf_text(&text), over ? "p:1: a list or table has at most 256" : "");
	}
	CHECK(profile_read(&unnamed, &why) == ERR_MEMORY && profile_read(&cut, &why) == ERR_MEMORY);
}

Test(profile, a_path_starts_from_each_of_the_agents_folders_and_each_mark_is_filled)
{
	struct profile profile = { 0 };
	AUTO_BUF struct buf out = { 0 };

	expect_text("a profile", read_into(&profile, AGENT "folder = 'x|y|~/a'"), "");
	CHECK(!profile_text(profile.agent, "log_in") && !profile_first(profile.agent, "login"));
	profile_place(&profile, "b", &out);
	profile_fill(" {m}{m}. ", "{m}", "v", &out);
	profile_place(&profile, "~/c", &out);
	expect_text("the text", buf_text(&out), "x/b|y/b|~/a/b vv. ~/c");
	profile_fini(&profile);
	CHECK(!profile.agent);
}
