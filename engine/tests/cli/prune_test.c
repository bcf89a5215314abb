/* `postern prune` and `postern rm`. */
#include "job/state.h"
#include "tests/cli/rig.h"

extern const struct command command_prune, command_rm;

static bool is_the_year_2001(struct call *call)
{
	return call_is(call, "time") && call_gives(call, 1000000000);
}

static void age(const char *path, time_t seconds)
{
	CHECK(!utimensat(AT_FDCWD, path, (struct timespec[]){ { 0 }, { 1000000000 - seconds, 0 } },
			 0));
}

TRIAL(commands, prune_and_rm_take_only_what_is_stopped_and_applied, .machine = true)
{
	static const char *const bad[] = { "", "1", "d", "1x", "1dd", "1000000001s" };
	static const char *const ages[][2] = { { "604800s", "604801s" },
					       { "10080M", "10081m" },
					       { "168h", "169h" },
					       { "7d", "8d" },
					       { "1w", "1000000000w" } };
	struct run_folder live;

	begin("a/events.jsonl");
	trial_stand_in = is_the_year_2001;
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		CHECK(RUN(prune, text_for("-older-than=%s", bad[i])) == EXIT_USAGE && *overheard());
	age("a/events.jsonl", 604800);
	for (size_t i = 0; i < 2 * COUNT_OF(ages); i++) {
		CHECK(RUN(prune, text_for("-dry-run -older-than=%s", ages[i / 2][i % 2])) == 0);
		CHECK_TEXT(printed(),
			   i % 2 ? "would free 0 B\n" : "would remove a (0 B)\nwould free 0 B\n");
	}
	lay_out("b/work c/leftovers=caches ../kept/new ../kept/old/f=x .gone-x/f=x");
	CHECK(!run_folder_create("live", &cause, &live));
	age("a", 9);
	age("b", 8);
	age("c", 7);
	age("live", 6);
	age("../kept/old", 5);
	for (int dry = 1; dry >= 0 && getpagesize() == 4096; dry--) {
		const char *verb = dry ? "would remove" : "removed";

		const long code = RUN(prune, dry ? "-older-than=1s -dry-run" : "-older-than=1s");

		CHECK_TEXT(overheard(), "");
		CHECK(code == 0);

		const char *list = printed();

		CHECK_TEXT(list, text_for("%s a (0 B)\nkept b (0 B): it holds unapplied work\n%s c "
					  "(4.0 KiB), "
					  "and with it caches\n%s kept/old (4.0 KiB): files that "
					  "an apply or undo "
					  "replaced\n%s the remains of an interrupted removal (4.0 "
					  "KiB)\n%s 12.0 KiB\n",
					  verb, verb, verb, verb, dry ? "would free" : "freed"));
		CHECK_TEXT(names_in("."), dry ? ".gone-x a b c live" : "b live");
		CHECK_TEXT(names_in("../kept"), dry ? "new old" : "new");
	}
	lay_out("d/ ../kept/e");
	CHECK(run_failing("openat kept", &command_prune, "-dry-run") == EXIT_BROKEN &&
	      *overheard());
	CHECK(run_failing("rename", &command_prune, "") == EXIT_BROKEN && *overheard());
	lay_out("../kept/e");
	CHECK(run_failing("unlinkat kept/e", &command_prune, "") == EXIT_BROKEN && *overheard());
	lay_out("b/ignored=out c/leftovers=caches d/work d/ignored e/ f/leftovers=x f/work "
		".gone-x/");
	CHECK(RUN(rm, "b c") == EXIT_USAGE && !strcmp(names_in("."), "b d e f live"));

	const char *said = overheard();

	CHECK(strstr(said, "has not come back: out (") &&
	      strstr(said, "removed c, and with it caches"));
	CHECK(RUN(rm, "d") == EXIT_USAGE && !strstr(overheard(), "ignored"));
	CHECK(RUN(rm, "-force live") == EXIT_USAGE &&
	      run_failing("rename", &command_rm, "e none") == EXIT_BROKEN);
	CHECK(*overheard() && RUN(rm, "-force e f") == 0 && !*overheard() &&
	      !strcmp(names_in("."), "b d live"));
}
