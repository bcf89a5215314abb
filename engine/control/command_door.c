/* A command, or a file's bytes, on the way into a box: checked, decided and recorded first. */
#include "control/command_io.h"
#include "doors/protocol.h"
#include "record/control.h"
#include "record/fields.h"

enum { MAX_COMMANDS = 128, FILE_WAIT_MS = 30000, MAX_VARIABLES_BYTES = 1 << 20 };

/* A shell in the box does the work, so a path means exactly what it would to the job. */
#define READ_SCRIPT "exec cat <\"$1\""
#define WRITE_SCRIPT "case $1 in ?*/*) mkdir -p -- \"${1%/*}\" || exit; esac; exec cat >\"$1\""

static bool admit(struct call *call, enum command_kind kind)
{
	if (!wall_is_box(call->context->policy->wall))
		call_refuse(call, 409, "this job is no box; start one with `postern start`");
	else if (call->context->hold != HOLD_OFF || call->context->stopping)
		call_refuse(call, 409,
			    call->context->stopping ? "the box is stopping"
						    : "the box is held; resume it first");
	else if (call->control->running_commands >= MAX_COMMANDS)
		call_refuse(call, 503, "128 commands are running; wait for one to end");
	else if (command_new(call, kind) != ERR_NONE)
		call_refuse(call, 503, "out of memory");
	return call->command;
}

/* Only the doors know the secrets' values. `then` gets one byte: 1 if there is one among these. */
static void scan_for_secrets(struct call *call, void (*then)(struct call *, struct cursor))
{
	const struct exec_request *request = &call->command->request;
	struct channel *doors = call->context->doors;

	if (!call->context->inspector) {
		then(call, cursor_of("", 1));
		return;
	}

	struct buf *out = channel_begin(doors, DOORS_SCAN);

	buf_add_u32(out, call_await(call, then));
	strings_put(&request->argv, out);
	strings_put(&request->variables, out);
	buf_add_string(out, buf_text(&request->folder));
	buf_add_cursor(out, buf_view(&request->input));
	channel_end(doors);
	job_send(call->job, doors, NULL, 0);
}

static bool found_secret(struct cursor answer)
{
	return answer.left != 1 || answer.at[0] != 0;
}

static void on_decided(struct call *call, struct cursor body)
{
	struct signer_controlled answer = { .status = 500,
					    .text = "the signer's answer makes no sense" };

	if (signer_controlled_get(body, &answer) == ERR_NONE && answer.status == 200)
		command_launch(call);
	else
		call_refuse(call, answer.status, answer.text);
}

static void decide(struct call *call, bool holds_secret)
{
	struct box_command *command = call->command;
	const struct exec_request *request = &command->request;
	AUTO_STRINGS struct strings names = { 0 };

	for (size_t i = 0; i < request->variables.count; i++) {
		const char *variable = request->variables.items[i];

		if (strings_add_cursor(&names, cursor_of(variable, strcspn(variable, "="))) !=
		    ERR_NONE) {
			call_refuse(call, 503, "out of memory");
			return;
		}
	}
	command->number = ++call->control->last_command;

	/* The signer must never hold a secret, so of such a command it gets only the number. */
	struct signer_control question = { .op = CONTROL_COMMAND,
					   .text = "",
					   .command = command->number,
					   .holds_secret = holds_secret,
					   .ticket = call_await(call, on_decided) };

	if (!holds_secret) {
		question.text = buf_text(&request->folder);
		question.argv = request->argv;
		question.variable_names = names;
		question.has_input = request->has_input;
		question.input = buf_view(&request->input);
	}
	signer_control_put(call->context->signer, &question);
	journal_send(call->job);
}

static void on_command_scanned(struct call *call, struct cursor answer)
{
	decide(call, found_secret(answer));
}

static void make_folder_absolute(const struct call *call, struct buf *folder)
{
	AUTO_BUF struct buf given = *folder;

	*folder = (struct buf){ .failed = given.failed };
	if (*buf_text(&given) != '/')
		buf_addf(folder, "%s%s", call->context->folder, given.len ? "/" : "");
	buf_add_cursor(folder, buf_view(&given));
}

void route_exec(struct call *call, UNUSED struct cursor argument)
{
	struct why why;

	if (!admit(call, COMMAND_EXEC))
		return;
	if (exec_request_read(buf_view(&call->body), &why, &call->command->request) != ERR_NONE) {
		call_refuse(call, 400, why.text);
		return;
	}
	if (strings_bytes(&call->command->request.variables) > MAX_VARIABLES_BYTES) {
		call_refuse(call, 413, "the variables are over 1 MiB; pass a file instead");
		return;
	}
	buf_fini(&call->body);
	make_folder_absolute(call, &call->command->request.folder);
	scan_for_secrets(call, on_command_scanned);
}

static bool prepare_file_command(struct call *call, struct cursor query, const char *script)
{
	struct exec_request *request = &call->command->request;
	const char *const words[] = { "/bin/sh", "-c", script, "postern" };
	AUTO_BUF struct buf path = { 0 };
	struct why why = { "out of memory" };
	err_t err = control_read_path(query, &why, &path);

	for (size_t i = 0; err == ERR_NONE && i < COUNT_OF(words); i++)
		err = strings_add(&request->argv, words[i]);
	if (err != ERR_NONE || strings_add(&request->argv, buf_text(&path)) ||
	    strings_add(&request->variables, "PATH=/usr/bin:/bin") ||
	    strings_add(&request->variables, "LC_ALL=C")) {
		call_refuse(call, 400, why.text);
		return false;
	}
	make_folder_absolute(call, &request->folder);
	request->timeout_ms = FILE_WAIT_MS;
	request->has_input = true;
	call->upgraded = false;
	return true;
}

void route_read_file(struct call *call, struct cursor query)
{
	if (admit(call, COMMAND_READ_FILE) && prepare_file_command(call, query, READ_SCRIPT))
		command_launch(call);
}

static void on_write_recorded(struct call *call, UNUSED struct cursor answer)
{
	command_launch(call);
}

static void on_file_scanned(struct call *call, struct cursor answer)
{
	const struct exec_request *request = &call->command->request;
	AUTO_BUF struct buf fields = { 0 };

	if (found_secret(answer)) {
		decide(call, true);
		return;
	}
	fields_text(&fields, "path", request->argv.items[request->argv.count - 1]);
	fields_number(&fields, "bytes", request->input.len);
	call_record(call, "file.write", &fields, on_write_recorded);
}

void route_write_file(struct call *call, struct cursor query)
{
	if (!admit(call, COMMAND_WRITE_FILE) || !prepare_file_command(call, query, WRITE_SCRIPT))
		return;
	call->command->request.input = call->body;
	call->body = (struct buf){ 0 };
	scan_for_secrets(call, on_file_scanned);
}
