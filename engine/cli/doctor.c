#include "base/say.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/doctor_trials.h"
#include "confine/obstacles.h"

struct finding {
	const struct trial *trial;
	bool tried;
	struct trial_outcome outcome;
};

static void examine(const struct trial *trial, bool have_namespaces, struct finding *out)
{
	*out = (struct finding){ trial,
				 .tried = have_namespaces || trial->namespaces == NEEDS_NONE };
	if (out->tried)
		trial_run(trial, &out->outcome);
	else
		why_format(&out->outcome.detail, "needs user namespaces");
}

static void add_line(struct buf *out, const struct finding *finding)
{
	const char *verdict = finding->trial->required ? "FAILED" : "limited";

	if (finding->outcome.ok || !finding->tried)
		verdict = finding->outcome.ok ? "ok" : "untried";
	buf_addf(out, "%-8s %-16s ", verdict, finding->trial->name);
	text_add_safe(out, cursor_of_text(finding->outcome.detail.text));
	if (*finding->outcome.remedy.text)
		buf_addf(out, "\n%26s", "");
	text_add_safe(out, cursor_of_text(finding->outcome.remedy.text));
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
	buf_addf(out, ",\"ok\":%s,\"required\":%s,\"tried\":%s,", json_bool(finding->outcome.ok),
		 json_bool(finding->trial->required), json_bool(finding->tried));
	add_json_text(out, "detail", finding->outcome.detail.text);
	buf_add_u8(out, ',');
	add_json_text(out, "remedy", finding->outcome.remedy.text);
	buf_add_u8(out, '}');
}

static int run(const struct arguments *arguments)
{
	const bool json = arguments_has(arguments, "json");
	const char *place = obstacles_place();
	bool have_namespaces = true, has_git = true, usable = true;
	AUTO_BUF struct buf out = { 0 };
	struct finding finding;

	for (size_t i = 0; trial_at(i); i++) {
		examine(trial_at(i), have_namespaces, &finding);
		if (i == 0)
			have_namespaces = finding.outcome.ok;
		if (strcmp(finding.trial->name, "git") == 0)
			has_git = finding.outcome.ok;
		usable &= finding.outcome.ok || !finding.trial->required;
		(json ? add_object : add_line)(&out, &finding);
	}
	if (json) {
		buf_add_text(&out, "],");
		add_json_text(&out, "place", place ?: "");
		buf_addf(&out, ",\"ok\":%s}\n", json_bool(usable));
	} else {
		if (place)
			buf_addf(&out, "\nThis is %s.", place);
		buf_addf(&out, "\nPostern %s run jobs behind its wall here%s.\n",
			 usable ? "can" : "cannot", usable && !has_git ? ", but no box" : "");
	}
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
