#include "base/say.h"
#include "base/text.h"
#include "cli/command.h"
#include "verify/demands.h"
#include "verify/explain.h"
#include "verify/table.h"

enum { NOTE_COLUMNS = 84, MAX_BUNDLES = 10000 };

static void add_note(struct buf *out, const char *note)
{
	while (*note) {
		const char *end =
			strlen(note) > NOTE_COLUMNS ? memrchr(note, ' ', NOTE_COLUMNS) : NULL;
		const size_t len = end ? (size_t)(end - note) : strlen(note);

		buf_addf(out, "    %.*s\n", (int)len, note);
		note += len + (end != NULL);
	}
}

static void add_row(const char *label, const char *value, const char *note, void *out)
{
	buf_addf(out, "%s: ", label);
	text_add_safe(out, cursor_of_text(value));
	buf_add_u8(out, '\n');
	add_note(out, note);
}

static err_t read_demands(const struct arguments *arguments, struct why *why, struct demands *out)
{
	for (enum demand demand = 0; demand < DEMAND_COUNT; demand++)
		if (arguments_has(arguments, demand_flag(demand)))
			out->values[demand] = arguments_value(arguments, demand_flag(demand)) ?: "";
	return demands_check(out, why);
}

static err_t examine_one(const char *file, const struct trust *trust, struct findings *out)
{
	AUTO_FD int fd = -1;

	TRY(bundle_open(file, &out->problem, &fd));
	return verify_confined(fd, trust, &out->problem, out) ? ERR_CLOSED : ERR_NONE;
}

static err_t examine(const struct arguments *arguments, struct why *why, struct findings *out)
{
	const char *trust_path = arguments_value(arguments, "trust");
	struct demands demands = { 0 };
	struct trust trust;

	if (!trust_path)
		return FAIL(why, ERR_SYNTAX,
			    "verify needs --trust FILE, which lists the keys that you believe; "
			    "`postern key --trust` writes one on the signer's machine");
	TRY(read_demands(arguments, why, &demands));
	TRY(trust_load(trust_path, why, &trust));
	for (size_t i = 0; i < arguments->operand_count; i++) {
		const err_t err = examine_one(arguments->operands[i], &trust, &out[i]);

		/* Among many, one that cannot be read has failed, and the rest still count. */
		if (err != ERR_NONE && arguments->operand_count == 1)
			return FAIL(why, err, "%s", out->problem.text);
		demands_judge(&demands, &out[i]);
	}
	return ERR_NONE;
}

static int run(const struct arguments *arguments)
{
	const size_t count = arguments->operand_count;
	const bool json = arguments_has(arguments, "json");
	AUTO_FREE struct findings *findings = calloc(count, sizeof *findings);
	AUTO_BUF struct buf text = { 0 };
	struct why why = { "out of memory" };
	const err_t err = findings ? examine(arguments, &why, findings) : ERR_CLOSED;
	int code = 0;

	if (err != ERR_NONE)
		return say_why(&why, err == ERR_CLOSED ? EXIT_BROKEN : EXIT_USAGE);
	for (size_t i = 0; i < count; i++) {
		if (findings[i].integrity != INTEGRITY_VERIFIED)
			code = EXIT_NO;
		if (json)
			explain_json(arguments->operands[i], &findings[i], &text);
	}
	if (!json && count > 1)
		table_write(arguments->operands, findings, count, &text);
	else if (!json && explain_rows(findings, add_row, &text) != ERR_NONE)
		text.failed = true;
	return command_print(&text, "the result", code);
}

const struct command command_verify = {
	.usage = "FILE... --trust FILE [options]",
	.description =
		"Checks bundles, offline, against the keys in a trust file, and names the first\n"
		"thing wrong. Several give one table. Exit 0: each is whole, unchanged and as\n"
		"required. Exit 1: one is not, or its run was cut short.\n",
	.examples = "  postern verify job.pstn --trust team.trust.json\n"
		    "  postern verify *.pstn --trust team.trust.json --require-wall files --json\n",
	.flags = OWN_FLAGS(
		{ "trust", "FILE", "The signers and witnesses to believe", 0 },
		{ "require", "dev|local|witnessed", "Fail below this assurance", 0 },
		{ "require-wall", "WALL", "Fail unless that wall or a stronger one stood", 0 },
		{ "require-protections", NULL, "Fail if any protection was off", 0 },
		{ "require-policy", "SHA256", "Fail unless the run's policy had this digest", 0 },
		{ "require-commit", "ID", "Fail unless a box started from this commit, clean", 0 },
		{ "json", NULL, "Print one JSON object for each bundle", 0 }),
	.min_operands = 1,
	.max_operands = MAX_BUNDLES,
	.run = run,
};
