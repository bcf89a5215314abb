#include "base/say.h"
#include "base/text.h"
#include "cli/command.h"
#include "verify/explain.h"

enum { NOTE_COLUMNS = 84 };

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

static err_t read_required(const char *word, struct why *why, enum assurance *out)
{
	for (*out = ASSURANCE_DEV; word && strcmp(word, assurance_name(*out)) != 0; ++*out)
		if (*out == ASSURANCE_WITNESSED)
			return FAIL(why, ERR_SYNTAX, "--require takes dev, local or witnessed");
	return ERR_NONE;
}

static err_t examine(const struct arguments *arguments, struct why *why, struct findings *out)
{
	const char *trust_path = arguments_value(arguments, "trust");
	AUTO_FD int fd = -1;
	enum assurance required;
	struct bundle bundle;
	struct trust trust;

	if (!trust_path)
		return FAIL(why, ERR_SYNTAX,
			    "verify needs --trust FILE, which lists the keys that you believe; "
			    "`postern key --trust` writes one on the signer's machine");
	TRY(read_required(arguments_value(arguments, "require"), why, &required));
	TRY(trust_load(trust_path, why, &trust));
	TRY(bundle_open(arguments->operands[0], why, &fd));
	verify_archive(fd, &trust, &bundle, out);
	if (out->integrity == INTEGRITY_VERIFIED && out->assurance < required) {
		out->integrity = INTEGRITY_FAILED;
		why_format(&out->problem, "the assurance is %s, and %s is required",
			   assurance_name(out->assurance), assurance_name(required));
	}
	return ERR_NONE;
}

static int run(const struct arguments *arguments)
{
	AUTO_BUF struct buf text = { 0 };
	struct findings findings;
	struct why why;

	if (examine(arguments, &why, &findings) != ERR_NONE)
		return say_why(&why, EXIT_USAGE);
	if (arguments_has(arguments, "json"))
		explain_json(&findings, &text);
	else if (explain_rows(&findings, add_row, &text) != ERR_NONE)
		text.failed = true;
	return command_print(&text, "the result",
			     findings.integrity == INTEGRITY_VERIFIED ? 0 : EXIT_NO);
}

const struct command command_verify = {
	.usage = "FILE --trust FILE [options]",
	.description = "Checks a bundle, offline, against the keys in a trust file, and names the "
		       "first thing\n"
		       "wrong. Exit 0: it is whole and unchanged. Exit 1: it is not, or the run "
		       "was cut short.\n",
	.examples =
		"  postern verify job.pstn --trust team.trust.json\n"
		"  postern verify job.pstn --trust team.trust.json --require witnessed --json\n",
	.flags = OWN_FLAGS({ "trust", "FILE", "The signers and witnesses to believe", 0 },
			   { "require", "dev|local|witnessed", "Fail below this assurance", 0 },
			   { "json", NULL, "Print one JSON object", 0 }),
	.min_operands = 1,
	.max_operands = 1,
	.run = run,
};
