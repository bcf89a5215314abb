#include "job/history.h"

#include "base/mapping.h"
#include "record/files.h"
#include "record/line.h"

static void copy_or_clear(struct cursor text, size_t size, char *out)
{
	if (cursor_to_text(text, size, out) != ERR_NONE)
		out[0] = '\0';
}

static void read_start(struct cursor record, struct history *out)
{
	struct cursor line, wall;
	struct line_head head;

	if (cursor_until(&record, '\n', &line) != ERR_NONE ||
	    line_read_head(line, &head) != ERR_NONE)
		return;
	copy_or_clear(head.run, sizeof out->id, out->id);
	copy_or_clear(head.ts, sizeof out->started, out->started);
	if (line_find(line, "wall", &wall))
		copy_or_clear(wall, sizeof out->wall, out->wall);
}

/* From the back, since only apply and export add to a record after run.end. */
static void read_end(struct cursor record, struct history *out)
{
	const uint8_t *end = record.left ? memrchr(record.at, '\n', record.left) : NULL;

	while (end && !out->ended) {
		const uint8_t *before = memrchr(record.at, '\n', (size_t)(end - record.at));
		const uint8_t *start = before ? before + 1 : record.at;
		const struct cursor line = cursor_of(start, (size_t)(end - start));
		struct line_head head;
		struct cursor code;

		out->ended = line_read_head(line, &head) == ERR_NONE &&
			     cursor_is(head.type, "run.end") && line_find(line, "code", &code) &&
			     cursor_decimal(code, UINT64_MAX, &out->code) == ERR_NONE;
		end = before;
	}
}

void history_read(int run_fd, struct history *out)
{
	AUTO_MAPPING struct mapping record = { 0 };

	*out = (struct history){ .ended = false };
	if (mapping_open_file(run_fd, RECORD_EVENTS, &record) != ERR_NONE)
		return;
	read_start(record.bytes, out);
	read_end(record.bytes, out);
}
