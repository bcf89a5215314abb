#include "verify/page/tally.h"

#include "base/text.h"
#include "record/describe.h"
#include "record/events.h"
#include "verify/page/html.h"

#include <stdio.h>

enum { DESCRIBED_MAX_BYTES = 256 << 10, SHOWN_MAX_BYTES = 2000 };

uint64_t tally_number(struct cursor line, const char *key)
{
	struct cursor digits;
	uint64_t number;

	if (!line_find(line, key, &digits) ||
	    cursor_decimal(digits, INT64_MAX, &number) != ERR_NONE)
		return 0;
	return number;
}

static err_t find_destination(struct tally *tally, struct cursor line, struct visited **out)
{
	struct cursor host = cursor_of_text("?");
	struct visited seen = { 0 };

	(void)line_find(line, "host", &host);
	(void)snprintf(seen.name, sizeof seen.name,
		       memchr(host.at, ':', host.left) ? "[%.*s]:%u" : "%.*s:%u", CURSOR_ARGS(host),
		       (unsigned)tally_number(line, "port"));
	*out = map_get(&tally->by_name, 0, cursor_of_text(seen.name));
	if (*out)
		return ERR_NONE;
	if (tally->destination_count == TALLY_MAX_DESTINATIONS) {
		*out = &tally->others;
		return ERR_NONE;
	}
	*out = &tally->destinations[tally->destination_count++];
	**out = seen;
	return map_add(&tally->by_name, 0, cursor_of_text((*out)->name), *out);
}

static void add_counts(struct visited *sum, const struct visited *more)
{
	sum->opened += more->opened;
	sum->denied += more->denied;
	sum->failed += more->failed;
	sum->bytes_up += more->bytes_up;
	sum->bytes_down += more->bytes_down;
}

static err_t count(struct tally *tally, struct cursor type, struct cursor line)
{
	const bool closed = cursor_is(type, "connection.close");
	const struct visited counts = { .opened = cursor_is(type, "connection.open"),
					.denied = cursor_is(type, "policy.deny"),
					.failed = cursor_is(type, "connection.error"),
					.bytes_up = closed ? tally_number(line, "bytes_up") : 0,
					.bytes_down =
						closed ? tally_number(line, "bytes_down") : 0 };
	struct visited *destination;

	if (cursor_is(type, "wall.blocked"))
		tally->blocked += tally_number(line, "count");
	tally->leaks += cursor_is(type, "secret.leak");
	if (cursor_is(type, "process.exit"))
		tally->job_code = tally_number(line, "code");
	if (cursor_is(type, "run.end")) {
		tally->has_ended = true;
		tally->code = tally_number(line, "code");
	}
	if (!closed && counts.opened + counts.denied + counts.failed == 0)
		return ERR_NONE;
	TRY(find_destination(tally, line, &destination));
	add_counts(destination, &counts);
	add_counts(&tally->total, &counts);
	return ERR_NONE;
}

err_t tally_phrase(struct cursor line, const char *form, struct buf *out)
{
	if (line.left > DESCRIBED_MAX_BYTES || record_describe_as(line, form, out) != ERR_NONE)
		buf_add_text(out, "(this record cannot be shown)");
	if (out->len > SHOWN_MAX_BYTES) {
		buf_truncate(out, SHOWN_MAX_BYTES);
		buf_add_text(out, " ...");
	}
	return buf_status(out);
}

/* Half of the room is kept for problems, so that ordinary uses cannot crowd them out. */
static err_t note_secret(struct tally *tally, struct cursor type, struct cursor line)
{
	const struct event_kind *kind = event_kind_of(type);
	AUTO_BUF struct buf phrase = { 0 };

	if (!kind || !(cursor_eat(&type, "secret.") || cursor_eat(&type, "ssh.")))
		return ERR_NONE;

	const bool is_problem = kind->traits & EVENT_PROBLEM;

	TRY(tally_phrase(line, NULL, &phrase));
	for (size_t i = 0; i < tally->secret_count; i++) {
		if (cursor_is(buf_view(&phrase), buf_text(&tally->secrets[i].phrase))) {
			tally->secrets[i].count++;
			return ERR_NONE;
		}
	}
	if (tally->secret_count >=
	    (is_problem ? COUNT_OF(tally->secrets) : TALLY_MAX_SECRET_NOTES)) {
		tally->more_secrets++;
		return ERR_NONE;
	}
	tally->secrets[tally->secret_count++] = (struct secret_note){ phrase, 1, is_problem };
	phrase = (struct buf){ 0 };
	return ERR_NONE;
}

static struct cursor at_most(struct cursor text, size_t bytes)
{
	return cursor_of(text.at, text.left < bytes ? text.left : bytes);
}

static void add_row(struct row_list *list, const struct line_head *head, const char *phrase,
		    bool is_problem)
{
	struct cursor time = head->ts, date;

	if (++list->count > TALLY_MAX_ROWS)
		return;
	if (cursor_until(&time, 'T', &date) != ERR_NONE)
		time = head->ts;
	buf_addf(&list->html, "<tr%s><td class=\"n\">%llu</td><td class=\"when\">",
		 is_problem ? " class=\"bad\"" : "", (unsigned long long)head->seq);
	html_add(&list->html, at_most(time, strlen("00:00:00.000")));
	buf_add_text(&list->html, "</td><td class=\"type\">");
	html_add(&list->html, at_most(head->type, 40));
	buf_add_text(&list->html, "</td>");
	html_add_element(&list->html, "td", "", phrase);
	buf_add_text(&list->html, "</tr>\n");
}

static err_t list(struct tally *tally, const struct line_head *head, struct cursor line)
{
	AUTO_BUF struct buf phrase = { 0 };
	const struct event_kind *kind = event_kind_of(head->type);
	const bool is_problem = kind && kind->traits & EVENT_FLAGGED;
	/* On a terminal, the summary stands for this event. */
	const char *form =
		cursor_is(head->type, "run.end") ? "the run ends with exit {code}" : NULL;

	if (kind && kind->traits & EVENT_UNLISTED)
		return ERR_NONE;
	if ((is_problem ? tally->problems.count : tally->timeline.count) < TALLY_MAX_ROWS)
		TRY(tally_phrase(line, form, &phrase));
	if (cursor_is(head->type, "process.start") && tally->command.len == 0)
		TRY(tally_phrase(line, "{$argv}", &tally->command));
	add_row(&tally->timeline, head, buf_text(&phrase), is_problem);
	if (is_problem)
		add_row(&tally->problems, head, buf_text(&phrase), true);
	return ERR_NONE;
}

static err_t take_line(struct cursor line, void *context)
{
	struct tally *tally = context;
	struct line_head head;

	if (line_read_head(line, &head) != ERR_NONE) {
		tally->unreadable++;
		return ERR_NONE;
	}
	if (!*tally->run) {
		(void)snprintf(tally->run, sizeof tally->run, "%.*s", CURSOR_ARGS(head.run));
		(void)snprintf(tally->started, sizeof tally->started, "%.*s", CURSOR_ARGS(head.ts));
	}
	TRY(count(tally, head.type, line));
	TRY(note_secret(tally, head.type, line));
	TRY(fates_take(&tally->files, head.type, line));
	return list(tally, &head, line);
}

err_t tally_read(const struct part *events, struct tally *tally)
{
	struct line_feed lines = { .take = take_line, .context = tally };

	tally->destinations = calloc(TALLY_MAX_DESTINATIONS, sizeof *tally->destinations);
	if (!tally->destinations)
		return ERR_MEMORY;

	const err_t err = events->present ? part_stream(events, line_feed_add, &lines) : ERR_NONE;

	tally->unreadable += err == ERR_LIMIT || lines.partial.len > 0;
	buf_fini(&lines.partial);
	map_fini(&tally->by_name);
	TRY(buf_status(&tally->timeline.html));
	TRY(buf_status(&tally->problems.html));
	return err == ERR_LIMIT ? ERR_NONE : err;
}

void tally_fini(struct tally *tally)
{
	buf_fini(&tally->command);
	buf_fini(&tally->timeline.html);
	buf_fini(&tally->problems.html);
	fates_fini(&tally->files);
	for (size_t i = 0; i < tally->secret_count; i++)
		buf_fini(&tally->secrets[i].phrase);
	free(tally->destinations);
	tally->destinations = NULL;
}
