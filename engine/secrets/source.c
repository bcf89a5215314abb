#include "secrets/source.h"

#include "base/disguise.h"
#include "base/fd.h"
#include "base/lex.h"
#include "confine/call.h"
#include "secrets/matcher.h"
#include "secrets/reach.h"
#include "secrets/token.h"
#include "secrets/trust.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The child's reply is an err_t byte, the expiry, and then the value or the complaint. */
enum { MAX_OUTPUT_BYTES = MATCHER_MAX_TEXT_BYTES + 2, MAX_REPLY_BYTES = 9 + MAX_OUTPUT_BYTES };

void source_fini(struct source *source)
{
	free(source->path);
	strings_fini(&source->words);
}

static MUST_USE err_t read_file(const struct source *source, size_t max_bytes, struct why *why,
				struct buf *out)
{
	const err_t err = fd_read_file(AT_FDCWD, source->path, max_bytes, out);

	if (err == ERR_SYS)
		return FAIL_SYS(why, "from %s", secret_shown(source->binding->place));
	if (err == ERR_LIMIT)
		return FAIL(why, err, "from its file, which has over %zu bytes",
			    max_bytes == MAX_OUTPUT_BYTES ? MATCHER_MAX_TEXT_BYTES : max_bytes);
	return err == ERR_NONE ? ERR_NONE : FAIL_MEMORY(why);
}

/* As Notepad and PowerShell save it. A password may start like any other disguise. */
static MUST_USE err_t read_value(const struct source *source, struct why *why, struct buf *out)
{
	TRY(read_file(source, MAX_OUTPUT_BYTES, why, out));

	struct cursor value = buf_view(out);

	if (strlen(buf_text(out)) < value.left && disguise_of_file(value))
		return FAIL(why, ERR_SYNTAX, "from %s: %s", secret_shown(source->binding->place),
			    disguise_of_file(value));
	lex_skip_byte_order_mark(&value);
	buf_consume(out, out->len - value.left);
	return ERR_NONE;
}

static MUST_USE err_t read_field(const struct source *source, struct why *why, struct buf *out)
{
	AUTO_BUF struct buf text = { .secret = true };

	TRY(read_file(source, SOURCE_MAX_JSON_BYTES, why, &text));

	const err_t err = token_from_json(buf_view(&text), source->binding->field, why, out);

	if (err != ERR_NONE)
		return FAIL(why, err, "from %s#%s: %s", secret_shown(source->binding->place),
			    secret_shown(source->binding->field), why->text);
	if (out->len > MAX_OUTPUT_BYTES)
		return FAIL(why, ERR_LIMIT, "from its field, which has over %d bytes",
			    MATCHER_MAX_TEXT_BYTES);
	return ERR_NONE;
}

/* Up to its exit, not to the end of its output, which a daemon that it started may keep open. */
static MUST_USE err_t read_output(pid_t pid, int fd, struct buf *out)
{
	AUTO_FD int process = (int)syscall(SYS_pidfd_open, pid, 0);
	struct pollfd awaited[] = { { fd, POLLIN, 0 }, { process, POLLIN, 0 } };

	for (;;) {
		uint8_t *room = buf_reserve(out, MAX_OUTPUT_BYTES);

		if (!room || process < 0 || TEMP_FAILURE_RETRY(poll(awaited, 2, -1)) < 0)
			return ERR_SYS;
		if (!awaited[0].revents)
			return ERR_NONE;

		const ssize_t count = read(fd, room, MAX_OUTPUT_BYTES);

		if (count <= 0)
			return count == 0 ? ERR_NONE : ERR_SYS;
		buf_commit(out, (size_t)count);
		if (out->len > MAX_OUTPUT_BYTES)
			return ERR_LIMIT;
	}
}

static MUST_USE err_t list_variables(const struct source *source, struct strings *out)
{
	TRY(reach_clean_variables(source->folders, out));
	for (size_t i = out->count; i-- > 0;)
		for (size_t j = 0; j < source->withheld->count; j++)
			if (strncmp(out->items[i], source->withheld->items[j],
				    strcspn(out->items[i], "=") + 1) == 0) {
				strings_remove(out, i);
				break;
			}
	return ERR_NONE;
}

/* What it says on standard error could hold anything, so only a terminal gets that. */
static MUST_USE err_t run_command(struct source *source, struct why *why, struct buf *out)
{
	AUTO_STRINGS struct strings variables = { 0 };
	int ends[2], status;
	pid_t pid;

	if (list_variables(source, &variables) != ERR_NONE)
		return FAIL_MEMORY(why);
	TRY(reach_settle_command(source->folders, &variables, why, &source->words));
	if (chdir("/") < 0 || pipe2(ends, O_CLOEXEC) < 0)
		return FAIL_SYS(why, "it cannot be prepared");

	const struct child_plan plan = {
		.path = source->words.items[0],
		.argv = source->words.items,
		.envp = variables.items,
		.streams = { -1, ends[1], isatty(STDERR_FILENO) ? STDERR_FILENO : -1 },
		.dies_with_us = true,
	};

	if (child_start(&plan, &pid) != ERR_NONE)
		return FAIL_SYS(why, "it cannot be run");
	fd_drop(&ends[1]);

	const err_t err = read_output(pid, ends[0], out);

	if (err == ERR_LIMIT)
		return FAIL(why, err, "it printed over %d bytes", MATCHER_MAX_TEXT_BYTES);
	if (err != ERR_NONE || child_wait(pid, CLOCK_NEVER, &status) != ERR_NONE)
		return FAIL_SYS(why, "its output cannot be read");
	if (status != 0)
		return FAIL(why, ERR_REFUSED, "it %s %d; run it yourself to see why",
			    WIFEXITED(status) ? "exited with" : "was killed by signal",
			    WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
	return ERR_NONE;
}

static MUST_USE err_t fetch(struct source *source, struct why *why, struct buf *out)
{
	if (source->binding->source == SECRET_FROM_FILE)
		return read_value(source, why, out);
	if (source->binding->source == SECRET_FROM_JSON)
		return read_field(source, why, out);

	const err_t err = run_command(source, why, out);

	return err == ERR_NONE ? ERR_NONE : FAIL(why, err, "from its command: %s", why->text);
}

static _Noreturn void serve(struct source *source, bool is_first, int fd)
{
	const struct child_plan plan = {
		.streams = { -1, -1, -1 }, .channel_fd = fd, .dies_with_us = true, .is_helper = true
	};
	struct buf value = { .secret = true }, reply = { .secret = true };
	struct why why;

	/* A prompt needs the terminal's foreground. Without one, a session is easier to end whole.
	 */
	if (is_first ? prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
			       (!isatty(STDERR_FILENO) && setsid() < 0)
		     : !child_arrange(&plan))
		confine_exit(1);

	const err_t err = fetch(source, &why, &value);

	buf_add_u8(&reply, (uint8_t)err);
	buf_add_u64(&reply, err ? 0 : token_expiry(cursor_trim(buf_view(&value))));
	buf_add_cursor(&reply, err ? cursor_of_text(why.text) : buf_view(&value));
	confine_exit(reply.failed ||
		     fd_write_all(is_first ? fd : CHILD_CHANNEL_FD, buf_view(&reply)) != ERR_NONE);
}

static void note_status(struct source *source)
{
	if (!source->path || stat(source->path, &source->status) < 0)
		source->status = (struct stat){ 0 };
}

static MUST_USE err_t start(struct source *source, bool is_first, struct why *why,
			    struct reading *out)
{
	int ends[2];

	note_status(source);
	if (pipe2(ends, O_CLOEXEC) < 0)
		return FAIL_SYS(why, "with no pipe to be had");

	AUTO_FD int ours = ends[0];
	const pid_t pid = child_fork();

	if (pid == 0)
		serve(source, is_first, ends[1]);
	fd_drop(&ends[1]);
	if (pid < 0)
		return FAIL_SYS(why, "with no process to be had");
	*out = (struct reading){ pid, fd_move(&ours), clock_ms() + 1000 * source->limit_seconds };
	return ERR_NONE;
}

err_t reading_start(struct source *source, struct why *why, struct reading *out)
{
	return start(source, false, why, out);
}

err_t reading_finish(struct reading *reading, struct source *source, struct why *why,
		     struct buf *out)
{
	AUTO_BUF struct buf reply = { .secret = true };
	const err_t heard =
		fd_read_until(reading->fd, MAX_REPLY_BYTES, reading->deadline_ms, &reply);
	const int status =
		heard == ERR_NONE ? child_end(reading->pid, 0) : confine_end(reading->pid);
	struct cursor rest = buf_view(&reply);
	uint64_t expiry;
	uint8_t err;

	fd_drop(&reading->fd);
	reading->pid = 0;
	if (heard == ERR_LIMIT)
		return FAIL(why, heard,
			    "within %" PRIu64 " s; raise read_seconds under [secrets] in a policy",
			    source->limit_seconds);
	if (status != 0 || cursor_u8(&rest, &err) != ERR_NONE ||
	    cursor_u64(&rest, &expiry) != ERR_NONE)
		return FAIL(why, ERR_CLOSED, "because the process that read it died");
	if (err != ERR_NONE)
		return FAIL(why, err, "%.*s", CURSOR_ARGS(rest));
	source->expiry = expiry;
	buf_add_cursor(out, rest);
	return out->failed ? FAIL_MEMORY(why) : ERR_NONE;
}

err_t source_read(struct source *source, struct why *why, struct buf *out)
{
	struct reading reading;

	/* A pipe may be a password manager's that asks first, so it has all the time it wants. */
	if (source->binding->source == SECRET_FROM_FILE) {
		note_status(source);
		return fetch(source, why, out);
	}
	TRY(start(source, true, why, &reading));
	return reading_finish(&reading, source, why, out);
}

bool secret_source_has_value(const char *text, struct why *why)
{
	AUTO_BUF struct buf value = { .secret = true };
	struct secret_binding binding;
	__attribute__((cleanup(source_fini))) struct source source = {
		.binding = &binding, .limit_seconds = SOURCE_DEFAULT_SECONDS
	};

	if (secret_binding_parse(cursor_of_text(text), why, &binding) != ERR_NONE ||
	    binding.source == SECRET_FROM_COMMAND)
		return false;
	if (binding.source == SECRET_FROM_VARIABLE)
		buf_add_text(&value, getenv(binding.place) ?: "");
	else if (reach_spell(binding.place, why, &source.path) != ERR_NONE ||
		 source_read(&source, why, &value) != ERR_NONE)
		return false;
	return cursor_trim(buf_view(&value)).left > 0;
}
