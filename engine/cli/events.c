/* postern events: a run's record, as it is for a program and made safe for a terminal. */
#include "base/mapping.h"
#include "base/say.h"
#include "base/text.h"
#include "cli/command.h"
#include "job/state.h"
#include "record/describe.h"
#include "record/files.h"

#include <errno.h>
#include <unistd.h>

enum { FLUSH_BYTES = 1 << 16 };

/* What a terminal would act on is written as JSON's own escape, so the line stays JSON. */
static void add_safe_json(struct cursor line, struct buf *out)
{
	for (uint8_t byte; line.left > 0;) {
		if (line.at[0] < ' ' || line.at[0] > '~')
			text_escape_json(out, &line);
		else if (cursor_u8(&line, &byte) == ERR_NONE)
			buf_add_u8(out, byte);
	}
}

static void add_phrase(struct cursor line, struct buf *out)
{
	AUTO_BUF struct buf phrase = { 0 };

	if (record_describe(line, &phrase) != ERR_NONE) {
		buf_fini(&phrase);
		buf_add_cursor(&phrase, line);
	}
	out->failed |= phrase.failed;
	text_add_safe(out, buf_view(&phrase));
}

/* A last line with no end is still being written, or was cut by a crash. */
static err_t print(struct cursor record, void (*add)(struct cursor line, struct buf *out))
{
	AUTO_BUF struct buf out = { 0 };

	for (struct cursor line; cursor_until(&record, '\n', &line) == ERR_NONE;) {
		const size_t before = out.len;

		add(line, &out);
		buf_add_text(&out, out.len > before ? "\n" : "");
		TRY(buf_status(&out));
		if (out.len >= FLUSH_BYTES) {
			TRY(fd_write_all(STDOUT_FILENO, buf_view(&out)));
			buf_truncate(&out, 0);
		}
	}
	return fd_write_all(STDOUT_FILENO, buf_view(&out));
}

static void add_unchanged(struct cursor line, struct buf *out)
{
	buf_add_cursor(out, line);
}

static int run(const struct arguments *arguments)
{
	AUTO_RUN_FOLDER struct run_folder folder = { .fd = -1 };
	AUTO_MAPPING struct mapping record = { 0 };
	struct why why;
	const err_t err = run_folder_open(arguments->operands[0], &why, &folder);

	if (err != ERR_NONE)
		return say_why(&why, err == ERR_REFUSED ? EXIT_USAGE : EXIT_BROKEN);
	if (mapping_open_file(folder.fd, RECORD_EVENTS, &record) != ERR_NONE) {
		why_format_errno(&why, "cannot read %s/" RECORD_EVENTS, folder.path);
		return say_why(&why, EXIT_BROKEN);
	}
	if (print(record.bytes, arguments_has(arguments, "text") ? add_phrase
				: isatty(STDOUT_FILENO)          ? add_safe_json
								 : add_unchanged) == ERR_NONE ||
	    errno == EPIPE)
		return 0;
	why_format_errno(&why, "cannot write the record");
	return say_why(&why, EXIT_BROKEN);
}

const struct command command_events = {
	.usage = "[--text] [NAME]",
	.description =
		"Prints a run's record so far, one JSON object a line. On a terminal, control\n"
		"characters are escaped; anywhere else the bytes are those that were signed.\n",
	.examples = "  postern events job\n"
		    "  postern events --text job\n",
	.flags = OWN_FLAGS({ "text", NULL, "Print a phrase for each event instead", 0 }),
	.min_operands = 1,
	.max_operands = 1,
	.default_run = LATEST_BOX,
	.run = run,
};
