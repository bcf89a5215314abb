#include "learn/trace_reader.h"

#include "base/disguise.h"
#include "base/lex.h"
#include "wire/json.h"

#include <inttypes.h>

void trace_reader_fini(struct trace_reader *reader)
{
	buf_fini(&reader->line);
}

static struct cursor text_of(const cJSON *item)
{
	return cursor_of_text(cJSON_IsString(item) ? item->valuestring : "");
}

static MUST_USE err_t pass_addresses(struct learner *learner, const cJSON *list,
				     struct learn_event *event)
{
	const cJSON *item;

	cJSON_ArrayForEach(item, list) {
		event->address = text_of(item);
		TRY(learner_add(learner, event));
	}
	return ERR_NONE;
}

/* ERR_SYNTAX if a field that it needs is missing. */
static MUST_USE err_t pass_event(struct learner *learner, const struct learn_kind *kind,
				 const cJSON *object)
{
	const struct cursor door = text_of(json_member(object, "door"));
	struct learn_event event = { .type = kind->type,
				     .host = text_of(json_member(object, "host")),
				     .address = text_of(json_member(object, "address")),
				     .path = text_of(json_member(object, "path")),
				     .detail = text_of(json_member(object, kind->detail)) };
	const bool has_conn = json_whole(json_member(object, "conn"), INT64_MAX, &event.conn);
	uint64_t port = 0;

	if (kind->type == LEARN_ADDRESS)
		return pass_addresses(learner, json_member(object, "addresses"), &event);
	if (kind->type == LEARN_OWN && !cursor_is(event.detail, "own_loopback"))
		return ERR_NONE;
	if (!has_conn && kind->type != LEARN_RUN_START)
		return ERR_SYNTAX;
	/* The policy's port lists decide these, and no rule does. */
	if (kind->type == LEARN_ATTEMPT &&
	    (cursor_is(door, "forward") || cursor_is(door, "publish")))
		return ERR_NONE;
	if ((kind->type == LEARN_ATTEMPT || kind->type == LEARN_SEARCH) &&
	    !json_whole(json_member(object, "port"), UINT16_MAX, &port))
		return ERR_SYNTAX;
	event.port = (uint16_t)port;
	(void)json_whole(json_member(object, "bytes_up"), INT64_MAX, &event.bytes_up);
	(void)json_whole(json_member(object, "bytes_down"), INT64_MAX, &event.bytes_down);
	return learner_add(learner, &event);
}

static MUST_USE err_t read_object(struct trace_reader *reader, const cJSON *object, struct why *why)
{
	const struct cursor type = text_of(json_member(object, "type"));
	const struct learn_kind *kind = reader->learner ? learn_kind_of(type) : NULL;
	const cJSON *version = json_member(object, "v");

	if (type.left == 0)
		return ERR_SYNTAX;
	if (cJSON_IsNumber(version) && version->valuedouble != 1)
		return FAIL(why, ERR_REFUSED,
			    "line %" PRIu64 " has an unknown version; this Postern reads \"v\":1",
			    reader->line_count);
	reader->event_count++;
	if (cursor_is(type, "run.start")) {
		reader->cut_off |= reader->in_run;
		reader->is_trace = cursor_is(text_of(json_member(object, "command")), "trace");
	}
	if (cursor_is(type, "run.start") || cursor_is(type, "connection.attempt"))
		reader->in_run = true;
	if (cursor_is(type, "run.end"))
		reader->in_run = false;
	reader->cut_off |= cursor_is(type, "record.gap");
	return kind ? pass_event(reader->learner, kind, object) : ERR_NONE;
}

/* Why a file with this first line holds no event, should it hold none; or NULL. */
static const char *name_form(struct cursor line)
{
	const char *disguise = disguise_of_file(line);

	line = cursor_trim(line);
	if (disguise)
		return disguise;
	if (cursor_is(line, "[") || cursor_eat(&line, "[{"))
		return "it is a JSON array; `jq -c '.[]'` gives one event a line";
	if (cursor_is(line, "{"))
		return "its events are spread over lines; `jq -c .` joins them";
	if (memchr(line.at, '\r', line.left) && cursor_eat(&line, "{"))
		return "its lines end in CR alone; save it with LF or CRLF";
	return NULL;
}

static MUST_USE err_t read_line(struct trace_reader *reader, struct why *why)
{
	struct cursor line = buf_view(&reader->line);

	lex_skip_byte_order_mark(&line);
	if (reader->line_count == 1)
		reader->form = name_form(line);
	if (reader->line_too_long)
		return ERR_SYNTAX;
	if (cursor_trim(line).left == 0)
		return ERR_NONE;

	AUTO_JSON cJSON *object = NULL;
	const err_t err = json_read(line, why, &object);

	if (err != ERR_NONE)
		return err == ERR_MEMORY ? err : ERR_SYNTAX;
	return read_object(reader, object, why);
}

static MUST_USE err_t end_line(struct trace_reader *reader, struct why *why)
{
	reader->line_count++;

	const err_t err = reader->line.failed ? ERR_MEMORY : read_line(reader, why);

	buf_truncate(&reader->line, 0);
	reader->line_too_long = false;
	if (err != ERR_SYNTAX)
		return err == ERR_MEMORY ? FAIL_MEMORY(why) : err;
	if (reader->skipped_count++ == 0)
		reader->first_skipped = reader->line_count;
	return ERR_NONE;
}

static void add_to_line(struct trace_reader *reader, struct cursor bytes)
{
	const size_t room = TRACE_MAX_LINE_BYTES - reader->line.len;

	reader->line_too_long |= bytes.left > room;
	buf_add(&reader->line, bytes.at, bytes.left > room ? room : bytes.left);
}

static MUST_USE err_t refuse_no_events(const struct trace_reader *reader, struct why *why)
{
	if (reader->form)
		return FAIL(why, ERR_SYNTAX, "%s", reader->form);
	return FAIL(why, ERR_SYNTAX,
		    "it holds no events (one JSON object a line, ending in LF); make a trace with "
		    "`postern trace --out FILE -- COMMAND`");
}

err_t trace_reader_add(struct trace_reader *reader, struct cursor bytes, struct why *why)
{
	struct cursor piece;

	if (reader->event_count == 0 && reader->byte_count > TRACE_MAX_BYTES_BEFORE_EVENTS)
		return refuse_no_events(reader, why);
	reader->byte_count += bytes.left;
	while (cursor_until(&bytes, '\n', &piece) == ERR_NONE) {
		add_to_line(reader, piece);
		TRY(end_line(reader, why));
	}
	add_to_line(reader, bytes);
	return ERR_NONE;
}

err_t trace_reader_end(struct trace_reader *reader, struct why *why, struct strings *warnings)
{
	const uint64_t skipped = reader->skipped_count;

	TRY(end_line(reader, why));
	if (reader->event_count == 0)
		return refuse_no_events(reader, why);
	if ((reader->cut_off || reader->in_run || reader->skipped_count > skipped) &&
	    strings_add(warnings, "the trace is cut off, so the job may need more than this "
				  "draft allows") != ERR_NONE)
		return FAIL_MEMORY(why);
	if (skipped > 0 && strings_addf(warnings,
					"lines that are not events were skipped: %" PRIu64
					", the first being line %" PRIu64,
					skipped, reader->first_skipped) != ERR_NONE)
		return FAIL_MEMORY(why);
	return ERR_NONE;
}
