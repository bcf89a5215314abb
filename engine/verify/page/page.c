#include "verify/page/page.h"

#include "base/text.h"
#include "changes/binary_text.h"
#include "verify/explain.h"
#include "verify/page/html.h"
#include "verify/page/summary.h"

#include <inttypes.h>

enum { SHOWN_FILE_MAX_BYTES = 1 << 20 };

static const char head[] =
	"<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
	"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	"style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'\">\n"
	"<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n<style>\n"
	":root{color-scheme:light dark;--ink:#1c2128;--dim:#59636e;--line:#d8dee4;--paper:#fff;"
	"--card:#f6f8fa;--good:#16703a;--bad:#b42318;--warn:#8a5a00;--bar:#3d7fd1}\n"
	"@media(prefers-color-scheme:dark){:root{--ink:#e6edf3;--dim:#9aa5b1;--line:#30363d;"
	"--paper:#0f1318;--card:#181e26;--good:#56d17a;--bad:#ff8a80;--warn:#e3b341}}\n"
	"body{font:15px/1.5 system-ui,sans-serif;color:var(--ink);background:var(--paper);"
	"max-width:68rem;margin:2rem auto;padding:0 1rem;overflow-wrap:anywhere}\n"
	"h1{margin:0;font-size:1.7rem}h2{margin:2rem 0 .5rem;font-size:1.15rem}\n"
	"code,pre,.when,.type{font:13px/1.5 ui-monospace,monospace}\n"
	".note,th,.when,.type{color:var(--dim)}.note{display:block;font-size:13px}\n"
	"#verdict{margin:1rem 0;padding:.6rem 1rem;background:var(--card);"
	"border-left:5px solid var(--tone);border-radius:4px}\n"
	".verified{--tone:var(--good)}.failed{--tone:var(--bad)}.partial{--tone:var(--warn)}\n"
	"#verdict td,#verdict th{border:0}#verdict th{width:6rem}"
	"#verdict tr:first-child td{color:var(--tone);font-weight:700}\n"
	"#totals{display:flex;flex-wrap:wrap;gap:.6rem}#totals div{flex:1 1 7rem;"
	"padding:.5rem 1rem;background:var(--card);border-radius:4px}"
	"#totals b{display:block;font-size:1.3rem}\n"
	".scroll{overflow-x:auto}table{border-collapse:collapse;width:100%}\n"
	"td,th{text-align:left;vertical-align:top;padding:.25rem .5rem;"
	"border-bottom:1px solid var(--line)}td:not([class]){min-width:11rem}\n"
	"th,.n,.when,.type{white-space:nowrap}th{font-weight:500}"
	".n{text-align:right;font-variant-numeric:tabular-nums}.n,.when,.type{width:1%}\n"
	".bad td:not([class]),.bad .type,.removed{color:var(--bad)}.added{color:var(--good)}"
	".hunk{color:var(--bar)}.file{font-weight:700}\n"
	".bar{display:block;height:3px;background:var(--bar)}\n"
	"pre{background:var(--card);padding:.8rem;border-radius:4px;overflow-x:auto}\n"
	"a{color:inherit}#summary{margin:1rem 0}#summary th{width:6rem}"
	".fate{font-weight:400;padding:0 .4rem;border:1px solid;border-radius:4px}"
	".fate.held{color:var(--bad);font-weight:700}#totals .removed b{color:inherit}\n"
	"@media(max-width:44rem){body{margin-top:1rem}td:not([class]){min-width:0}"
	"pre{white-space:pre-wrap}#totals div{flex-basis:4rem}#verdict{padding:.3rem}"
	"#verdict th,#summary th{width:4.5rem}\n"
	":is(#problems,#timeline,#destinations) tr{display:flex;flex-wrap:wrap;"
	"border-bottom:1px solid var(--line);padding:.25rem 0}"
	":is(#problems,#timeline,#destinations) tr:first-child{display:none}"
	":is(#problems,#timeline,#destinations) td{border:0;width:auto;padding:0 .6rem 0 0}"
	":is(#problems,#timeline,#destinations) td:not([class]){flex:0 0 100%;padding:0}\n"
	"#destinations .n{font-size:13px}#destinations .n:nth-child(2)::after{content:' opened'}"
	"#destinations .n:nth-child(3)::after{content:' denied'}"
	"#destinations .n:nth-child(4)::after{content:' failed'}"
	"#destinations .n:nth-child(5)::after{content:' sent'}"
	"#destinations .n:nth-child(6)::after{content:' received'}}\n"
	"</style>\n";

static void add_finding(const char *label, const char *value, const char *note, void *out)
{
	buf_addf(out, "<tr><th>%s</th><td>", label);
	html_add(out, cursor_of_text(value));
	if (*note)
		html_add_element(out, "span", "note", note);
	buf_add_text(out, "</td></tr>\n");
}

static err_t add_verdict(const struct findings *findings, struct buf *out)
{
	const enum integrity integrity = findings ? findings->integrity : INTEGRITY_UNSEALED;

	buf_addf(out, "<section id=\"verdict\" class=\"%s\"><table>\n",
		 integrity == INTEGRITY_VERIFIED ? "verified"
		 : integrity == INTEGRITY_FAILED ? "failed"
						 : "partial");
	if (findings)
		TRY(explain_rows(findings, add_finding, out));
	else
		add_finding("Integrity", "NOT CHECKED",
			    "No trust file was given. Make the page again with --trust FILE.", out);
	if (!findings || integrity == INTEGRITY_FAILED)
		add_finding("Warning", "Anything below may be forged.", "", out);
	buf_add_text(out, "</table></section>\n");
	return ERR_NONE;
}

static void add_totals(const struct tally *tally, struct buf *out)
{
	buf_addf(out,
		 "<section id=\"totals\"><div><b>%" PRIu64 "</b>opened</div><div><b>%" PRIu64
		 "</b>denied</div><div><b>%" PRIu64 "</b>failed</div><div><b>%" PRIu64
		 "</b>blocked</div><div%s><b>%" PRIu64 "</b>leak%s stopped</div><div><b>",
		 tally->total.opened, tally->total.denied, tally->total.failed, tally->blocked,
		 tally->leaks ? " class=\"removed\"" : "", tally->leaks,
		 tally->leaks == 1 ? "" : "s");
	text_add_size(out, tally->total.bytes_up);
	buf_add_text(out, "</b>sent</div><div><b>");
	text_add_size(out, tally->total.bytes_down);
	buf_add_text(out, "</b>received</div></section>\n");
}

static double bytes_of(const struct visited *visited)
{
	return (double)visited->bytes_up + (double)visited->bytes_down;
}

static int busiest_first(const void *a, const void *b)
{
	const struct visited *left = a, *right = b;

	if (bytes_of(left) != bytes_of(right))
		return bytes_of(left) > bytes_of(right) ? -1 : 1;
	return strcmp(left->name, right->name);
}

static void add_destination(const struct visited *visited, const char *name, double most_bytes,
			    struct buf *out)
{
	buf_addf(out, "<tr%s><td>", visited->denied ? " class=\"bad\"" : "");
	html_add(out, cursor_of_text(name));
	if (bytes_of(visited) > 0 && bytes_of(visited) <= most_bytes)
		buf_addf(out, "<span class=\"bar\" style=\"width:%.1f%%\"></span>",
			 100 * bytes_of(visited) / most_bytes);
	buf_addf(out,
		 "</td><td class=\"n\">%" PRIu64 "</td><td class=\"n\">%" PRIu64
		 "</td><td class=\"n\">%" PRIu64 "</td><td class=\"n\">",
		 visited->opened, visited->denied, visited->failed);
	text_add_size(out, visited->bytes_up);
	buf_add_text(out, "</td><td class=\"n\">");
	text_add_size(out, visited->bytes_down);
	buf_add_text(out, "</td></tr>\n");
}

static void add_destinations(const struct tally *tally, struct buf *out)
{
	const struct visited *others = &tally->others;

	buf_add_text(out, "<h2>Destinations</h2>\n");
	if (tally->destination_count == 0) {
		buf_add_text(out, "<p>None.</p>\n");
		return;
	}
	buf_add_text(out,
		     "<div class=\"scroll\"><table id=\"destinations\"><tr><th>Destination</th>"
		     "<th class=\"n\">Opened</th><th class=\"n\">Denied</th>"
		     "<th class=\"n\">Failed</th><th class=\"n\">Sent</th>"
		     "<th class=\"n\">Received</th></tr>\n");
	for (size_t i = 0; i < tally->destination_count; i++)
		add_destination(&tally->destinations[i], tally->destinations[i].name,
				bytes_of(tally->destinations), out);
	if (others->opened + others->denied + others->failed > 0)
		add_destination(others, "(all others)", 0, out);
	buf_add_text(out, "</table></div>\n");
}

static void add_rows(const char *title, const char *id, const struct row_list *rows,
		     struct buf *out)
{
	buf_addf(out, "<h2>%s</h2>\n", title);
	if (rows->count == 0) {
		buf_add_text(out, "<p>None.</p>\n");
		return;
	}
	buf_addf(
		out,
		"<div class=\"scroll\"><table id=\"%s\"><tr><th class=\"n\">Record</th><th>UTC</th>"
		"<th>Event</th><th>What happened</th></tr>\n%s</table></div>\n",
		id, buf_text(&rows->html));
	if (rows->count > TALLY_MAX_ROWS)
		buf_addf(out, "<p class=\"note\">%" PRIu64 " more are in the record.</p>\n",
			 rows->count - TALLY_MAX_ROWS);
}

static const char *patch_line_class(struct cursor line)
{
	if (cursor_eat(&line, "diff "))
		return "file";
	if (cursor_eat(&line, "@@"))
		return "hunk";
	return cursor_eat(&line, "+") ? "added" : cursor_eat(&line, "-") ? "removed" : NULL;
}

/* Puts the readable text of each binary part in the place of its encoding. */
static err_t decode_patch(struct buf *text)
{
	struct buf decoded = { 0 };
	struct cursor line;

	for (struct cursor rest = buf_view(text); cursor_until(&rest, '\n', &line) == ERR_NONE;) {
		buf_add(&decoded, line.at, line.left + 1);
		if (cursor_is(line, "GIT binary patch") &&
		    !binary_text_add(&rest, 2 * (size_t)SHOWN_FILE_MAX_BYTES, &decoded))
			buf_add_text(&decoded, "(the rest of its text is not shown)\n");
	}
	buf_fini(text);
	*text = decoded;
	return buf_status(text);
}

static void add_fate(const char *word, struct buf *out)
{
	if (word)
		buf_addf(out, " <span class=\"fate%s\">%s</span>",
			 word == fate_word(FATE_HELD) ? " held" : "", word);
}

/* `fates` is given for the patch alone. */
static err_t add_file(const struct part *part, const char *id, const struct file_fates *fates,
		      struct buf *out)
{
	const bool is_patch = fates != NULL;
	struct part shown = *part;
	AUTO_BUF struct buf text = { 0 };
	struct cursor line;

	shown.size = part->size < SHOWN_FILE_MAX_BYTES ? part->size : SHOWN_FILE_MAX_BYTES;
	TRY(part_load(&shown, shown.size, &text));
	if (text.len > 0 && buf_text(&text)[text.len - 1] != '\n')
		buf_add_u8(&text, '\n');
	if (is_patch)
		TRY(decode_patch(&text));
	buf_addf(out, "<pre id=\"%s\">%s", id, text.len ? "" : "(empty)");
	for (struct cursor rest = buf_view(&text); cursor_until(&rest, '\n', &line) == ERR_NONE;) {
		const char *class = is_patch ? patch_line_class(line) : NULL;

		if (class)
			buf_addf(out, "<span class=\"%s\">", class);
		html_add(out, line);
		add_fate(is_patch ? fates_word_for(fates, line) : NULL, out);
		buf_add_text(out, class ? "</span>\n" : "\n");
	}
	buf_add_text(out, "</pre>\n");
	if (shown.size < part->size)
		buf_addf(out, "<p class=\"note\">%jd more bytes are not shown.</p>\n",
			 (intmax_t)(part->size - shown.size));
	return buf_status(&text);
}

static void add_heading(const struct tally *tally, struct buf *out)
{
	buf_add_text(out, head);
	buf_add_text(out, "<title>Postern run ");
	html_add(out, cursor_of_text(tally->run));
	buf_add_text(out, "</title></head><body>\n");
	html_add_element(out, "h1", "", *tally->run ? tally->run : "Unreadable run");
	html_add_element(out, "span", "note", tally->started);
	html_add_element(out, "code", "", buf_text(&tally->command));
}

err_t page_write(const struct bundle *bundle, const struct findings *findings, struct buf *out)
{
	__attribute__((cleanup(tally_fini))) struct tally tally = { 0 };
	const bool is_doubted = !findings || findings->integrity == INTEGRITY_FAILED ||
				findings->integrity == INTEGRITY_CUT_SHORT;

	TRY(tally_read(&bundle->parts[MEMBER_EVENTS], &tally));
	qsort(tally.destinations, tally.destination_count, sizeof *tally.destinations,
	      busiest_first);
	add_heading(&tally, out);
	/* A doubt about the record comes before what the record says. */
	if (is_doubted)
		TRY(add_verdict(findings, out));
	summary_add(&tally, out);
	add_totals(&tally, out);
	if (!is_doubted)
		TRY(add_verdict(findings, out));
	fates_add_table(&tally.files, out);
	add_destinations(&tally, out);
	add_rows("Denials and blocked attempts", "problems", &tally.problems, out);
	if (bundle->parts[MEMBER_PATCH].present) {
		buf_add_text(out, "<h2>The job's patch</h2>\n");
		TRY(add_file(&bundle->parts[MEMBER_PATCH], "patch", &tally.files, out));
	}
	add_rows("Timeline", "timeline", &tally.timeline, out);
	if (tally.unreadable > 0)
		buf_addf(out, "<p class=\"note\">%" PRIu64 " lines are not records.</p>\n",
			 tally.unreadable);
	if (bundle->parts[MEMBER_POLICY].present) {
		buf_add_text(out, "<h2>Policy</h2>\n<details><summary>As it was applied</summary>");
		TRY(add_file(&bundle->parts[MEMBER_POLICY], "policy", NULL, out));
		buf_add_text(out, "</details>\n");
	}
	buf_add_text(out,
		     "<p class=\"note\">This page is not signed. To check the run yourself, use "
		     "<code>postern verify</code> on its bundle.</p>\n</body></html>\n");
	return buf_status(out);
}
