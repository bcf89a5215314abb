#include "verify/page/summary.h"

#include "verify/page/html.h"

#include <inttypes.h>

enum { NAMED_MAX = 5, FIRST_OWN_CODE = 120, SIGNAL_BASE = 128 };

static void begin_row(const char *label, bool is_bad, struct buf *out)
{
	buf_addf(out, "<tr%s><th>%s</th><td>", is_bad ? " class=\"bad\"" : "", label);
}

static const char *meaning_of(const struct tally *tally)
{
	static const char *const own[] = {
		"the job exited with 0, but something was denied, cut or leaked",
		"the usage or the configuration was bad",
		"the wall could not be built",
		"the path's proxy was unusable",
		"Postern failed, or the record could not be kept",
		"a limit stopped the job",
		"the command was refused, or could not run",
		"the command was not found",
	};

	if (tally->code == 0)
		return "the run ended well";
	if (tally->code == tally->job_code)
		return "the job failed with this code of its own";
	if (tally->code >= FIRST_OWN_CODE && tally->code < SIGNAL_BASE)
		return own[tally->code - FIRST_OWN_CODE];
	return tally->code > SIGNAL_BASE ? "a signal ended the job" : "the job failed";
}

static void add_ending(const struct tally *tally, struct buf *out)
{
	begin_row("Exit", !tally->has_ended || tally->code != 0, out);
	if (tally->has_ended)
		buf_addf(out, "%" PRIu64 ": %s", tally->code, meaning_of(tally));
	else
		buf_add_text(out, "None: the run goes on, or its record was cut short");
	buf_add_text(out, "</td></tr>\n");
}

static void name_hosts(const struct tally *tally, bool denied, struct buf *out)
{
	size_t count = 0;

	for (size_t i = 0; i < tally->destination_count; i++) {
		const struct visited *each = &tally->destinations[i];

		if ((denied ? each->denied : each->opened) == 0 || ++count > NAMED_MAX)
			continue;
		buf_add_text(out, count > 1 ? ", " : denied ? "Denied: " : "");
		html_add(out, cursor_of_text(each->name));
	}
	if (count > NAMED_MAX)
		buf_addf(out, " and %s%zu more",
			 tally->destination_count == TALLY_MAX_DESTINATIONS ? "at least " : "",
			 count - NAMED_MAX);
}

static void add_refusals(const struct tally *tally, struct buf *out)
{
	const uint64_t count = tally->problems.count;

	begin_row("Refusals", count > 0, out);
	if (count > 0)
		buf_addf(out, "<a href=\"#problems\">%" PRIu64 " in all</a>. ", count);
	else
		buf_add_text(out, "None");
	name_hosts(tally, true, out);
	buf_add_text(out, "</td></tr>\n");
}

static void add_secrets(const struct tally *tally, struct buf *out)
{
	begin_row("Secrets", false, out);
	if (tally->secret_count == 0)
		buf_add_text(out, "None was used");
	for (size_t i = 0; i < tally->secret_count; i++) {
		const struct secret_note *note = &tally->secrets[i];

		buf_add_text(out, note->is_problem ? "<div class=\"removed\">" : "<div>");
		html_add(out, buf_view(&note->phrase));
		buf_addf(out, note->count > 1 ? " (%" PRIu64 " times)</div>" : "</div>",
			 note->count);
	}
	if (tally->more_secrets > 0)
		buf_addf(out, "and %" PRIu64 " more events, in the timeline", tally->more_secrets);
	buf_add_text(out, "</td></tr>\n");
}

static void add_files(const struct file_fates *fates, struct buf *out)
{
	begin_row("Files", fates_count(fates, FATE_HELD) > 0, out);
	if (fates->has_patch)
		buf_addf(out, "%" PRIu64 " changed", fates->changed);
	else
		buf_add_text(out, "No changes are recorded; only a box that has ended has a patch");
	for (enum fate fate = 0; fate < FATE_COUNT; fate++)
		if (fates_count(fates, fate) > 0)
			buf_addf(out, "; %s%" PRIu64 " %s", fates->has_more ? "at least " : "",
				 fates_count(fates, fate), fate_word(fate));
	if (fates->changed > 0 && fates->by_path.count == 0)
		buf_add_text(out, "; none applied");
	html_add_element(out, "span", "note", buf_text(&fates->latest));
	buf_add_text(out, "</td></tr>\n");
}

void summary_add(const struct tally *tally, struct buf *out)
{
	buf_add_text(out, "<table id=\"summary\">\n");
	add_ending(tally, out);
	begin_row("Hosts", false, out);
	buf_add_text(out, tally->total.opened ? "" : "None was reached");
	name_hosts(tally, false, out);
	buf_add_text(out, "</td></tr>\n");
	add_refusals(tally, out);
	add_secrets(tally, out);
	add_files(&tally->files, out);
	buf_add_text(out, "</table>\n");
}
