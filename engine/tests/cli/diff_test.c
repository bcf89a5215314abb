/* `postern diff`, with the test in place of the saved changes. */
#include "base/files.h"
#include "changes/saved.h"
#include "changes/snapshot.h"
#include "job/state.h"
#include "tests/cli/rig.h"

#define BLOB "1111111111111111111111111111111111111111"
#define PATCH                                       \
	"diff --git a/f b/f\nindex " BLOB ".." BLOB \
	" 100644\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+\033\n"

extern const struct command command_diff;

static err_t step(const char *name, struct why *why)
{
	note("%s ", name);
	return strcmp(name, failing) ? ERR_NONE : FAIL(why, ERR_SYS, "%s failed", name);
}

STAND_IN(err_t, saved_read_summary, int run, UNUSED struct changes *out)
{
	return tree_has(run, SAVED_SUMMARY) ? ERR_NONE : ERR_SYS;
}

STAND_IN(err_t, snapshot_open_saved, UNUSED int run, struct why *why, struct snapshot *out)
{
	CHECK(!mapping_open(open("/patch", O_RDONLY | O_CLOEXEC), &out->text));
	return step("open", why);
}

STAND_IN(err_t, snapshot_take, int run, struct why *why, UNUSED struct snapshot *out)
{
	CHECK(!tree_has(run, "ends") || !renameat(run, "ends", run, SAVED_SUMMARY));
	return step("take", why);
}

STAND_IN(err_t, changes_settle, const struct record_place *place, struct why *why,
	 UNUSED struct changes *out)
{
	(void)renameat(place->folder_fd, "ends", place->folder_fd, SAVED_SUMMARY);
	return step("settle", why);
}

STAND_IN(err_t, commits_list, UNUSED int run, UNUSED bool stopped, struct why *why,
	 struct strings *out)
{
	TRY(step("commits", why));
	return strings_add(out, "a\033");
}

STAND_IN(void, changes_say_ignored, UNUSED const struct changes *changes, UNUSED const char *name)
{
	note("ignored ");
}

STAND_IN(void, changes_say_omitted, UNUSED const struct changes *changes, UNUSED const char *name)
{
	note("omitted");
}

TRIAL(commands, a_pipe_gets_the_patch_and_a_person_a_safe_one, .machine = true, .keeps = true)
{
	static const struct {
		const char *words, *failing, *steps, *said;
		int code;
	} rows[] = {
		{ "none", "", "", "no run named", EXIT_USAGE },
		{ "plain", "", "", "is not a box", EXIT_USAGE },
		{ "r -color=x", "", "", "--color takes", EXIT_USAGE },
		{ "r", "open", "open ", "open failed", EXIT_BROKEN },
		{ "crashed", "", "settle open omitted", "apply` refuses it" },
		{ "crashed", "settle", "settle ", "settle failed", EXIT_BROKEN },
		{ "sealed", "settle", "settle open omitted", "settle failed" },
		{ "live", "", "take omitted", "live is still running" },
		{ "live", "take", "take ", "take failed", EXIT_BROKEN },
		{ "ending", "take", "take open omitted", "" },
		{ "r -stat", "commits", "open commits ignored omitted", "commits failed" },
		{ "r /x", "", "open ", "/x", EXIT_USAGE },
		{ "r -stat /w/g", "", "open omitted", "r has no change at g" },
	};
	static char *const variables[] = { "NO_COLOR=", "TERM=vt", "NO_COLOR=1", "TERM=dumb" };
	struct run_folder live;

	begin("plain/ r/box r/" SAVED_SUMMARY
	      " crashed/box crashed/incomplete sealed/box sealed/ends");
	CHECK(!run_folder_create("live", &cause, &live) &&
	      !run_folder_create("ending", &cause, &live));
	lay_out("live/box ending/box ending/ends /w/");
	CHECK(put_text("/patch", PATCH));
	for (trial_row = 0; trial_row < COUNT_OF(rows); trial_row++) {
		failing = rows[trial_row].failing;

		const long code = RUN(diff, rows[trial_row].words);
		const char *said = overheard();

		CHECK_PART(said, rows[trial_row].said);
		CHECK_NOTED(rows[trial_row].steps);
		CHECK(code == rows[trial_row].code);
		CHECK(!*said == !*rows[trial_row].said);
	}
	CHECK(*printed() && !RUN(diff, "r") && !strcmp(printed(), PATCH));
	CHECK(!RUN(diff, "r /w/f") && !strcmp(printed(), PATCH) && !*overheard());
	CHECK(!RUN(diff, "r -stat") && strstr(printed(), "\na\\x1b\n"));
	CHECK(!RUN(diff, "r -color=always") && strstr(printed(), "\033["));
	terminals = 1 << STDOUT_FILENO;
	CHECK(!RUN(diff, "r -color=never") && !strchr(printed(), '\033'));
	for (size_t i = 0; i < COUNT_OF(variables); i++) {
		environ[1] = variables[i];
		CHECK(!RUN(diff, "r") && !strchr(printed(), '\033') == (i >= 2));
	}
	CHECK(run_failing("write", &command_diff, "r") == EXIT_BROKEN);

	const struct arguments arguments = arguments_of("r");

	CHECK(!FAILING("write", EPIPE, command_diff.run(&arguments)));
}
