/* The menu at a box's end, with the test at the keyboard. */
#include "cli/closing_menu.h"
#include "tests/cli/rig.h"

static const char *typed;

static bool types(struct call *call)
{
	static bool is_flushed;

	if (call_is(call, "tcflush"))
		return (is_flushed = true) && call_gives(call, 0);
	if (!call_is(call, "read"))
		return false;

	const size_t len = strcspn(typed, ";");

	CHECK(is_flushed);
	is_flushed = false;
	memcpy(call_pointer(call, 1), typed, len);
	typed += len + (typed[len] != '\0');
	return call_gives(call, (long)len);
}

TRIAL(commands, each_answer_to_the_menu_runs_its_command, .machine = true)
{
	static const struct {
		const char *typed, *ran, *said;
		int status;
	} rows[] = {
		{ "", "", "kept as r" },
		{ "\n;x;K\n;v", "", "type a letter" },
		{ "v \tp\r\n;View;keep;v", "diff r p; diff r; ", "kept as r" },
		{ "a p;a all;v", "apply r p; apply r all; ", "" },
		{ "a all;k", "apply r all; ", "kept as r", 1 },
		{ "b;v", "apply r --branch agent/r; ", "" },
		{ "b x -y", "apply r --branch x -y; ", "" },
		{ "b -y", "apply r --branch agent/r -y; ", "cannot run", -1 },
		{ "d;n;d;y;v", "rm r --force; ", "" },
		{ "d", "", "kept as r" },
		{ "v 1 2 3 4 5 6 7 8 9 a b c d e f g", "diff r 1 2 3 4 5 6 7 8 9 a b c d e f; ",
		  "kept as r" },
	};

	begin("r/work applied/");
	trial_stand_in = types;
	applies = "all";
	for (int row = 0; row < 5; row++) {
		terminals = row < 2 ? 2U << row : 6;
		is_in_front = row != 2;
		(void)WATCHED((closing_menu(row < 3 ? "r" : row == 3 ? "applied" : "none"), 0));
		CHECK(!*noted() && !*overheard());
	}
	for (trial_row = 0; trial_row < COUNT_OF(rows); trial_row++) {
		lay_out("r/work");
		typed = rows[trial_row].typed;
		child_status = rows[trial_row].status;
		(void)WATCHED((closing_menu("r"), 0));
		CHECK_NOTED(text_for("diff r --stat; %s", rows[trial_row].ran));

		const char *said = overheard();

		CHECK(*rows[trial_row].said ? !!strstr(said, rows[trial_row].said)
					    : !strstr(said, "kept"));
		CHECK(!strstr(said, "type a letter") == (trial_row != 1));
	}
}
