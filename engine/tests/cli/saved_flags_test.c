/* The flags that a box keeps for when it is resumed. */
#include "agent/agent.h"
#include "cli/saved_flags.h"
#include "tests/cli/rig.h"

static const char *saved;

STAND_IN(err_t, agent_recall, const char *name, UNUSED struct why *why, struct strings *out)
{
	note("%s: ", name);
	for (struct cursor rest = cursor_of_text(saved); rest.left > 0;)
		TRY(strings_add_cursor(out, cursor_field(&rest, ' ')));
	return ERR_NONE;
}

STAND_IN(err_t, latest_run, UNUSED enum default_run kind, UNUSED struct why *why, char *out)
{
	memcpy(out, "last", 5);
	return ERR_NONE;
}

TRIAL(commands, flags_that_last_are_given_again_unless_replaced, .machine = true, .keeps = true)
{
	static const struct {
		bool for_box;
		const char *saved, *given, *result, *said;
	} rows[] = {
		{ false, " codex allow=a", "-json", "json ", "" },
		{ false, " codex allow=a allow=b no-config root", "-resume -allow=b -json",
		  "last: allow=a no-config root resume=last allow=b json ", "" },
		{ false, " codex secret=A=x@h secret=B@h secret=C@h secret=D",
		  "-resume=r -secret=A@i -secret=B=y -secret=CC -secret=D",
		  "r: secret=C@h resume=r secret=A@i secret=B=y secret=CC secret=D ", "" },
		{ false, " codex proxy via=a allow=a", "-resume=r -wireguard=/f",
		  "r: allow=a resume=r wireguard=/f ", "" },
		{ false, " codex via=a", "-resume=r -allow=a", "r: via=a resume=r allow=a ", "" },
		{ false, " claude", "-resume=r", "r: resume=r ", "that box ran claude, so" },
		{ false, " claude allow=a", "-resume=r", "r: resume=r ",
		  "that box ran claude, so" },
		{ false, "", "-resume=r", "r: resume=r ", "" },
		{ false, " codex proxy", "-resume=r", "r: that box's --proxy had a login", "" },
		{ false, " codex out=x", "-resume=r", "r: that box had --out,", "" },
		{ false, " codex allow", "-resume=r", "r: that box had --allow,", "" },
		{ false, " codex policy", "-resume=r", "r: that box had --policy,", "" },
		{ true, " codex proxy=p", "-resume=r", "r: proxy=p resume=r ",
		  "codex goes on with the flags of r" },
		{ true, "codex codex", "-resume=r -json", "r: resume=r json as codex", "" },
		{ true, " codex root", "-resume=r -allow=a", "resume=r allow=a ", "" },
		{ true, " codex root", "-json", "json ", "" },
		{ true, " claude root", "-resume=r", "r: resume=r ", "" },
		{ true, "codex", "-resume=r", "r: resume=r ", "" },
	};
	static struct agent asked, found;

	begin("/w/");
	CHECK(!chdir("/w") && !profile_find("codex", &cause, &asked.profile));

	const struct arguments given = arguments_of(
		"-policy=p -signer=/s -no-config -no-deny-exit -json -workspace=w -read=~/r "
		"-read=r -allow=a@b "
		"-proxy=u@h -proxy=h -secret=A=file:f -secret=B=json:j -secret=C=env:e -secret=D");

	CHECK(!flags_save(&given, &asked, &cause));
	CHECK_TEXT(joined(&asked.saved_words),
		   "codex codex policy=/w/p signer=/s no-config no-deny-exit read=~/r read=/w/r "
		   "allow=a@b "
		   "proxy proxy=h secret=A=file:/w/f secret=B=json:/w/j secret=C=env:e secret=D");
	CHECK(FAILING("malloc", ENOMEM, flags_save(&given, &asked, &cause)) == ERR_MEMORY);
	for (trial_row = 0; trial_row < COUNT_OF(rows); trial_row++) {
		AUTO_RECALLED struct recalled recalled = { arguments_of(rows[trial_row].given) };
		const struct arguments *now = &recalled.arguments;

		saved = rows[trial_row].saved;
		recalled.arguments.agent = rows[trial_row].for_box ? NULL : &asked;
		if (rows[trial_row].for_box ? flags_recall_for_box(&recalled, &found, &cause)
					    : flags_recall(&recalled, &cause)) {
			note("%s", cause.text);
			CHECK(!strstr(rows[trial_row].result, "resume"));
			CHECK_PART(noted(), rows[trial_row].result);
			continue;
		}
		for (size_t i = 0; i < now->flag_count; i++)
			note("%s%s%s ", now->flags[i].name, now->flags[i].value ? "=" : "",
			     now->flags[i].value ?: "");
		if (now->agent == &found && found.is_asked_for)
			note("as %s", found.profile.name);
		CHECK_NOTED(rows[trial_row].result);

		const char *said = overheard();

		CHECK(strstr(said, rows[trial_row].said) && !*said == !*rows[trial_row].said);
	}
}
