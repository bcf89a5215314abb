/* postern presets: what each preset becomes on this machine. */
#include "policy/presets.h"

#include "base/say.h"
#include "base/text.h"
#include "box/tools/mirrors.h"
#include "cli/command.h"
#include "job/mirrors/source.h"

static MUST_USE err_t describe(const struct preset *preset, struct why *why, struct buf *out)
{
	AUTO_STRINGS struct strings rules = { 0 }, mirrors = { 0 };

	buf_addf(out, "%s%s: %s\n", out->len > 0 ? "\n" : "", preset->name, preset->summary);
	TRY(preset_expand(preset, preset_source_rules, why, &rules));
	for (size_t i = 0; i < rules.count; i++)
		buf_addf(out, "  %s\n", rules.items[i]);
	TRY(box_preset_mirrors(preset->name, why, &rules, &mirrors));
	for (size_t i = 0; i < mirrors.count; i++) {
		buf_add_text(out, "  # in a box, also ");
		text_add_safe(out, cursor_of_text(mirrors.items[i]));
		buf_add_text(out, "\n");
	}
	if (preset->left_out)
		buf_addf(out, "  # not included: %s\n", preset->left_out);
	return ERR_NONE;
}

/* One preset that this machine cannot give does not hide the others. */
static void describe_all(struct buf *out)
{
	const struct preset *preset;
	struct why why;

	for (size_t i = 0; (preset = preset_at(i)); i++) {
		if (describe(preset, &why, out) == ERR_NONE)
			continue;
		buf_add_text(out, "  # unusable here: ");
		text_add_safe(out, cursor_of_text(why.text));
		buf_add_text(out, "\n");
	}
}

static int run(const struct arguments *arguments)
{
	AUTO_BUF struct buf out = { 0 };
	const struct preset *preset;
	struct why why;

	if (arguments->operand_count == 0)
		describe_all(&out);
	for (size_t i = 0; i < arguments->operand_count; i++)
		if (preset_find(cursor_of_text(arguments->operands[i]), &why, &preset) !=
			    ERR_NONE ||
		    describe(preset, &why, &out) != ERR_NONE)
			return say_why(&why, EXIT_USAGE);
	return command_print(&out, "the list", 0);
}

const struct command command_presets = {
	.usage = "[NAME]...",
	.description =
		"Shows the hosts and ports that each preset allows. Those of npm and debian come\n"
		"from your own npm and apt configuration, never from the workspace's. In a box,\n"
		"each package preset also follows the mirrors in its tools' settings.\n",
	.examples = "  postern presets\n"
		    "  postern presets npm\n"
		    "  postern guard --preset pypi -- pip install requests\n",
	.max_operands = 64,
	.run = run,
};
