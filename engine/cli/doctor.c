#include "base/say.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/doctor_trials.h"

struct finding {
	const struct trial *trial;
	bool ok, tried;
	struct why detail, remedy;
};

/* The wall's own errors give a cause and then a remedy, which fits better than a general one. */
static void choose_remedy(struct finding *finding)
{
	char *rest = strstr(finding->detail.text, ". ");

	why_format(&finding->remedy, "%s",
		   rest && !strstr(rest, "doctor") ? rest + 2 : finding->trial->remedy);
	if (rest)
		*rest = '\0';
}

static void examine(const struct trial *trial, bool have_namespaces, struct finding *out)
{
	*out = (struct finding){ trial, .tried = have_namespaces || !trial->in_namespaces };
	if (!out->tried) {
		why_format(&out->detail, "needs user namespaces");
		return;
	}
	out->ok = trial_run(trial, &out->detail) == ERR_NONE;
	if (!out->ok)
		choose_remedy(out);
}

static void add_line(struct buf *out, const struct finding *finding)
{
	const char *verdict = finding->trial->required ? "FAILED" : "limited";

	if (finding->ok || !finding->tried)
		verdict = finding->ok ? "ok" : "untried";
	buf_addf(out, "%-8s %-16s ", verdict, finding->trial->name);
	text_add_safe(out, cursor_of_text(finding->detail.text));
	if (*finding->remedy.text)
		buf_addf(out, "\n%26s", "");
	text_add_safe(out, cursor_of_text(finding->remedy.text));
	buf_add_u8(out, '\n');
}

static void add_json_text(struct buf *out, const char *key, const char *text)
{
	AUTO_BUF struct buf safe = { 0 };

	text_add_safe(&safe, cursor_of_text(text));
	out->failed |= safe.failed;
	buf_addf(out, "\"%s\":", key);
	text_add_json(out, buf_text(&safe));
}

static const char *json_bool(bool value)
{
	return value ? "true" : "false";
}

static void add_object(struct buf *out, const struct finding *finding)
{
	buf_add_text(out, finding->trial == trial_at(0) ? "{\"checks\":[{" : ",{");
	add_json_text(out, "name", finding->trial->name);
	buf_addf(out, ",\"ok\":%s,\"required\":%s,\"tried\":%s,", json_bool(finding->ok),
		 json_bool(finding->trial->required), json_bool(finding->tried));
	add_json_text(out, "detail", finding->detail.text);
	buf_add_u8(out, ',');
	add_json_text(out, "remedy", finding->remedy.text);
	buf_add_u8(out, '}');
}

static int run(const struct arguments *arguments)
{
	const bool json = arguments_has(arguments, "json");
	bool have_namespaces = true, usable = true;
	AUTO_BUF struct buf out = { 0 };
	struct finding finding;

	for (size_t i = 0; trial_at(i); i++) {
		examine(trial_at(i), have_namespaces, &finding);
		if (i == 0)
			have_namespaces = finding.ok;
		usable &= finding.ok || !finding.trial->required;
		(json ? add_object : add_line)(&out, &finding);
	}
	if (json)
		buf_addf(&out, "],\"ok\":%s}\n", json_bool(usable));
	else
		buf_addf(&out, "\nPostern %s run jobs behind its wall here.\n",
			 usable ? "can" : "cannot");
	return command_print(&out, "the findings", usable ? 0 : EXIT_NO_WALL);
}

const struct command command_doctor = {
	.usage = "[--json]",
	.description = "Tries each thing that the wall uses, and gives the remedy for what fails.\n"
		       "It sends nothing off this machine. Exit 122: no wall can be built here.\n",
	.examples = "  postern doctor\n"
		    "  postern doctor --json\n",
	.flags = OWN_FLAGS({ "json", NULL, "Print one JSON object", 0 }),
	.run = run,
};
