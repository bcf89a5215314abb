#include "cli/mcp/tools.h"

#include "base/child.h"
#include "base/fd.h"
#include "base/mapping.h"
#include "base/program.h"
#include "base/text.h"
#include "changes/workspace/workspace.h"
#include "control/client.h"
#include "job/state.h"
#include "policy/policy.h"
#include "record/line.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE_BYTES = 64 << 10, KEPT_BYTES = 16 << 10, GRACE_MS = 60000 };

struct call {
	const struct mcp_launch *launch;
	const struct mcp_request *request;
	const char *box;
	struct buf text, note;
	bool failed;
	struct why why;
};

/* Files rather than pipes, which a box that lives on could hold open. Its remarks are the note. */
static err_t run_postern(struct call *call, const struct strings *argv, struct mapping *out)
{
	AUTO_FD int output = memfd_create("output", MFD_CLOEXEC);
	AUTO_FD int errors = memfd_create("errors", MFD_CLOEXEC);
	char path[PATH_MAX];
	int status;

	TRY(program_path("postern", &call->why, path));

	const struct child_plan plan = { path, argv->items, .streams = { -1, output, errors } };

	if (output < 0 || errors < 0 ||
	    child_run(&plan, clock_ms() + CHILD_IMAGE_MS, &status) != ERR_NONE ||
	    lseek(errors, 0, SEEK_SET) < 0 ||
	    fd_read_all(errors, 1 << 20, &call->note) != ERR_NONE ||
	    mapping_open(output, out) != ERR_NONE)
		return FAIL_SYS(&call->why, "cannot run %s", path);
	return status ? FAIL(&call->why, ERR_REFUSED, "`postern %s` failed", argv->items[1])
		      : ERR_NONE;
}

static err_t check_policy_file(struct call *call, size_t index)
{
	const struct buf *then = &call->launch->policy_texts[index];
	const char *path = call->launch->policy_files.items[index];
	AUTO_BUF struct buf now = { .secret = true };

	if (fd_read_file(AT_FDCWD, path, POLICY_MAX_FILE_BYTES, &now) != ERR_NONE ||
	    !cursor_equal(buf_view(&now), buf_view(then)))
		return FAIL(
			&call->why, ERR_REFUSED,
			"%s has changed since the server was launched; the user must restart it",
			path);
	return ERR_NONE;
}

static err_t start_box(struct call *call)
{
	const struct strings *flags = &call->launch->flags;
	AUTO_STRINGS struct strings argv = { 0 };
	AUTO_MAPPING struct mapping unused = { 0 };

	for (size_t i = 0; i < call->launch->policy_files.count; i++)
		TRY(check_policy_file(call, i));
	TRY(strings_add(&argv, "postern"));
	TRY(strings_add(&argv, "start"));
	TRY(strings_addf(&argv, "--name=%s", call->box));
	for (size_t i = 0; i < flags->count; i++)
		TRY(strings_add(&argv, flags->items[i]));
	TRY(run_postern(call, &argv, &unused));
	buf_add_text(&call->text, call->box);
	return ERR_NONE;
}

static void add_page(struct call *call, struct cursor whole)
{
	const uint64_t offset = mcp_number(call->request, "offset", 0);
	const size_t start = offset < whole.left ? offset : whole.left;
	size_t end = whole.left - start > PAGE_BYTES ? start + PAGE_BYTES : whole.left;

	/* Not in the middle of a character. */
	for (unsigned back = 0; back < 3 && end < whole.left && (whole.at[end] & 0xc0) == 0x80;
	     back++)
		end--;
	if (end > start)
		buf_add(&call->text, whole.at + start, end - start);
	if (end < whole.left)
		buf_addf(&call->note, "Cut at byte %zu of %zu; call again with that offset.", end,
			 whole.left);
}

/* `postern diff` would take a relative path from the folder that the server was launched in. */
static err_t add_paths(struct call *call, struct strings *argv)
{
	const cJSON *paths = json_member(call->request->arguments, "paths");
	AUTO_RUN_FOLDER struct run_folder run = { .fd = -1 };
	AUTO_BUF struct buf workspace = { 0 };

	if (!paths)
		return ERR_NONE;
	TRY(run_folder_open(call->box, &call->why, &run));
	TRY(workspace_path_of(run.fd, &call->why, &workspace));
	TRY(strings_add(argv, "--"));
	for (const cJSON *path = paths->child; path; path = path->next)
		TRY(*path->valuestring == '/'
			    ? strings_add(argv, path->valuestring)
			    : strings_addf(argv, "%s/%s", buf_text(&workspace), path->valuestring));
	return ERR_NONE;
}

static err_t diff(struct call *call)
{
	AUTO_STRINGS struct strings argv = { 0 };
	AUTO_MAPPING struct mapping patch = { 0 };

	TRY(strings_add(&argv, "postern"));
	TRY(strings_add(&argv, "diff"));
	TRY(strings_add(&argv, call->box));
	if (mcp_number(call->request, "stat", false))
		TRY(strings_add(&argv, "--stat"));
	TRY(add_paths(call, &argv));
	TRY(run_postern(call, &argv, &patch));
	add_page(call, patch.bytes);
	return ERR_NONE;
}

static err_t call_on_file(struct call *call, const char *method, const char *body,
			  struct buf *reply)
{
	AUTO_BUF struct buf target = { 0 };
	unsigned status;

	buf_add_text(&target, "/v1/files?path=");
	for (const char *at = mcp_text(call->request, "path", ""); *at; at++)
		buf_addf(&target, "%%%02X", (uint8_t)*at);
	TRY(buf_status(&target));

	const struct control_request request = { call->box, method, buf_text(&target),
						 cursor_of_text(body) };

	return control_call(&request, &call->why, &status, reply);
}

static err_t read_file(struct call *call)
{
	AUTO_BUF struct buf bytes = { 0 };
	uint32_t point;

	TRY(call_on_file(call, "GET", "", &bytes));
	/* Text with bytes replaced could be written back, and damage the file. */
	for (struct cursor rest = buf_view(&bytes); rest.left > 0;)
		if (text_read_utf8(&rest, &point) != ERR_NONE || point == 0)
			return FAIL(
				&call->why, ERR_REFUSED,
				"the file is not UTF-8 text; run a command such as base64 on it");
	add_page(call, buf_view(&bytes));
	return ERR_NONE;
}

static err_t write_file(struct call *call)
{
	const char *content = mcp_text(call->request, "content", "");
	AUTO_BUF struct buf reply = { 0 };

	TRY(call_on_file(call, "PUT", content, &reply));
	buf_addf(&call->text, "wrote %zu bytes", strlen(content));
	return ERR_NONE;
}

/* The start and the end of a command's output, both streams in the order that they came. */
struct output {
	struct buf head, tail;
	uint64_t dropped;
};

static void keep(struct output *output, struct cursor bytes)
{
	const size_t room = KEPT_BYTES - output->head.len;
	const size_t first = bytes.left < room ? bytes.left : room;

	buf_add(&output->head, bytes.at, first);
	buf_add(&output->tail, bytes.at + first, bytes.left - first);
	if (output->tail.len > KEPT_BYTES) {
		output->dropped += output->tail.len - KEPT_BYTES;
		buf_consume(&output->tail, output->tail.len - KEPT_BYTES);
	}
}

static void read_exit(struct call *call, struct cursor json)
{
	AUTO_JSON cJSON *end = json_or_null(json);
	const cJSON *code = json_member(end, "code");
	const char *error = json_text(end, "error", NULL);

	call->failed = !code || code->valueint != 0;
	buf_addf(&call->note, "exit code %d%s%s", code ? code->valueint : -1, error ? ": " : "",
		 error ? error : "");
}

static err_t follow(struct call *call, struct channel *stream, uint64_t seconds)
{
	const uint64_t deadline_ms = clock_ms() + 1000 * seconds + GRACE_MS;
	struct output output = { 0 };
	struct message frame;
	err_t err;

	while (!(err = channel_await(stream, deadline_ms, &frame)) && frame.type != FRAME_EXIT)
		keep(&output, frame.body);
	call->text = output.head;
	if (output.dropped > 0)
		buf_addf(&call->text, "\n[%" PRIu64 " bytes left out]\n", output.dropped);
	buf_add_cursor(&call->text, buf_view(&output.tail));
	call->text.failed |= output.tail.failed;
	buf_fini(&output.tail);
	if (err != ERR_NONE)
		return FAIL(&call->why, err, "the box stopped before the command had ended");
	read_exit(call, frame.body);
	return ERR_NONE;
}

static err_t run_command(struct call *call)
{
	const struct mcp_request *given = call->request;
	const uint64_t seconds = mcp_number(given, "timeout_seconds", MCP_USUAL_SECONDS);
	AUTO_FREE char *argv = cJSON_PrintUnformatted(json_member(given->arguments, "argv"));
	AUTO_BUF struct buf body = { 0 };
	struct channel stream;
	unsigned status;

	if (!argv)
		return ERR_MEMORY;
	buf_addf(&body, "{\"argv\":%s", argv);
	line_number(&body, "timeout_seconds", seconds);
	line_text(&body, "input", mcp_text(given, "input", ""));
	if (mcp_text(given, "folder", NULL))
		line_text(&body, "folder", mcp_text(given, "folder", NULL));
	buf_add_u8(&body, '}');
	TRY(buf_status(&body));

	const struct control_request request = { call->box, "POST", "/v1/exec", buf_view(&body) };

	TRY(control_stream(&request, &call->why, &status, &stream));

	const err_t err = follow(call, &stream, seconds);

	channel_fini(&stream);
	return err;
}

err_t mcp_tools_stop(const char *box, struct why *why, struct buf *summary)
{
	const struct control_request request = { box, "POST", "/v1/stop", cursor_of_text("") };
	AUTO_BUF struct buf reply = { 0 };
	unsigned status;

	TRY(control_call(&request, why, &status, &reply));

	AUTO_JSON cJSON *end = json_or_null(buf_view(&reply));
	const cJSON *lines = json_member(end, "lines");

	for (const cJSON *line = lines ? lines->child : NULL; line && cJSON_IsString(line);
	     line = line->next)
		buf_addf(summary, "%s\n", line->valuestring);
	return ERR_NONE;
}

static err_t stop_box(struct call *call)
{
	return mcp_tools_stop(call->box, &call->why, &call->text);
}

void mcp_tools_call(const struct mcp_launch *launch, const struct mcp_request *request,
		    const char *box, struct buf *answer)
{
	static err_t (*const tools[MCP_TOOLS])(struct call * call) = {
		[MCP_START] = start_box,  [MCP_RUN] = run_command, [MCP_READ] = read_file,
		[MCP_WRITE] = write_file, [MCP_DIFF] = diff,       [MCP_STOP] = stop_box,
	};
	struct call call = { .launch = launch, .request = request, .box = box };
	const err_t err = tools[request->tool](&call);

	if (err != ERR_NONE)
		buf_add_text(call.text.len ? &call.note : &call.text,
			     err == ERR_MEMORY ? "out of memory" : call.why.text);
	answer->failed |= call.text.failed || call.note.failed;
	mcp_add_result(answer, request->id, buf_view(&call.text),
		       call.note.len ? buf_text(&call.note) : NULL, call.failed || err != ERR_NONE);
	buf_fini(&call.text);
	buf_fini(&call.note);
}
