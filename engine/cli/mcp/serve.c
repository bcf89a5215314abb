/* The MCP server's loop. Each call runs in a process of its own, so a slow one holds up no other.
 */
#include "cli/mcp/serve.h"

#include "base/child.h"
#include "base/fd.h"
#include "base/say.h"
#include "base/text.h"
#include "job/state.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum { MAX_CALLS = 32, MAX_RUNNING_BOXES = 16, MAX_BOXES = 1024, READ_BYTES = 1 << 16 };

struct worker {
	pid_t pid; /* 0: the slot is free */
	int fd;
	char *id;
	enum mcp_tool tool;
	bool cancelled;
	struct buf answer;
};

struct server {
	const struct mcp_launch *launch;
	struct strings boxes; /* all that it has started; no tool reaches any other */
	struct worker workers[MAX_CALLS];
	struct buf in, out;
	bool input_ended, skipping_line;
	int signals;
	sigset_t old_mask;
};

static size_t count_running(const struct server *server)
{
	size_t count = 0;
	struct run_folder run;
	struct why unused;

	for (size_t i = 0; i < MAX_CALLS; i++)
		count += server->workers[i].pid && server->workers[i].tool == MCP_START;
	for (size_t i = 0; i < server->boxes.count; i++) {
		if (run_folder_open(server->boxes.items[i], &unused, &run) != ERR_NONE)
			continue;
		count += run_folder_is_live(&run);
		run_folder_close(&run);
	}
	return count;
}

static err_t choose_box(struct server *server, const struct mcp_request *request, struct why *why,
			const char **box)
{
	uint64_t noise;

	*box = mcp_text(request, "box", NULL);
	if (*box && !strings_has(&server->boxes, *box))
		return FAIL(why, ERR_REFUSED, "this server started no such box; call start_box");
	if (*box)
		return ERR_NONE;
	if (server->boxes.count == MAX_BOXES || count_running(server) >= MAX_RUNNING_BOXES)
		return FAIL(why, ERR_LIMIT, "a server starts at most %d boxes, and %d at once",
			    MAX_BOXES, MAX_RUNNING_BOXES);
	if (fd_random(sizeof noise, &noise) != ERR_NONE ||
	    strings_addf(&server->boxes, "mcp-%012" PRIx64, noise >> 16) != ERR_NONE)
		return FAIL_SYS(why, "cannot make a name for the box");
	*box = server->boxes.items[server->boxes.count - 1];
	return ERR_NONE;
}

static _Noreturn void work(const struct server *server, const struct mcp_request *request,
			   const char *box, int fd)
{
	struct buf answer = { 0 };

	(void)prctl(PR_SET_PDEATHSIG, SIGKILL);
	(void)sigprocmask(SIG_SETMASK, &server->old_mask, NULL);
	mcp_tools_call(server->launch, request, box, &answer);
	_exit(answer.failed || fd_write_all(fd, buf_view(&answer)) != ERR_NONE);
}

static err_t begin_call(struct server *server, struct mcp_request *request, struct why *why)
{
	struct worker *worker = server->workers;
	const char *box;
	int ends[2];

	while (worker->pid)
		if (++worker == server->workers + MAX_CALLS)
			return FAIL(why, ERR_LIMIT, "at most %d calls run at once", MAX_CALLS);
	TRY(choose_box(server, request, why, &box));
	if (pipe2(ends, O_CLOEXEC) < 0)
		return FAIL_SYS(why, "cannot begin the call");

	AUTO_FD int ours = ends[0];
	AUTO_FD int theirs = ends[1];
	const pid_t pid = child_fork();

	if (pid < 0)
		return FAIL_SYS(why, "cannot begin the call");
	if (pid == 0)
		work(server, request, box, theirs);
	*worker = (struct worker){
		.pid = pid, .fd = fd_move(&ours), .id = request->id, .tool = request->tool
	};
	request->id = NULL;
	return ERR_NONE;
}

/* Hanging up ends a command. A box half started, or a file half written, would be worse. */
static void cancel(struct worker *worker)
{
	worker->cancelled = true;
	if (worker->tool == MCP_RUN || worker->tool == MCP_READ)
		(void)kill(worker->pid, SIGKILL);
}

static void on_line(struct server *server, struct cursor line)
{
	AUTO_MCP_REQUEST struct mcp_request request = { 0 };
	struct why why;

	mcp_read(line, &server->out, &request);
	if (request.action == MCP_CALL && begin_call(server, &request, &why) != ERR_NONE)
		mcp_add_result(&server->out, request.id, cursor_of_text(why.text), NULL, true);
	for (size_t i = 0; request.action == MCP_CANCEL && i < MAX_CALLS; i++)
		if (server->workers[i].pid && strcmp(server->workers[i].id, request.id) == 0)
			cancel(&server->workers[i]);
}

static void add_to_line(struct server *server, struct cursor piece, bool ends_line)
{
	if (!server->skipping_line && piece.left > MCP_MAX_LINE_BYTES - server->in.len) {
		mcp_add_too_long(&server->out);
		server->skipping_line = true;
	}
	if (!server->skipping_line)
		buf_add_cursor(&server->in, piece);
	if (!ends_line)
		return;
	if (!server->skipping_line && !server->in.failed)
		on_line(server, buf_view(&server->in));
	buf_truncate(&server->in, 0);
	server->skipping_line = false;
}

static void on_input(struct server *server)
{
	uint8_t bytes[READ_BYTES];
	const ssize_t got = read(STDIN_FILENO, bytes, sizeof bytes);
	struct cursor rest = cursor_of(bytes, got > 0 ? (size_t)got : 0), piece;

	server->input_ended = got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR);
	while (cursor_until(&rest, '\n', &piece) == ERR_NONE)
		add_to_line(server, piece, true);
	add_to_line(server, rest, server->input_ended);
}

/* A worker writes only once it is done, so reading to the end does not wait long. */
static void finish(struct server *server, struct worker *worker)
{
	int status;
	const err_t err = child_collect(worker->pid, worker->fd, MCP_MAX_LINE_BYTES,
					clock_ms() + CHILD_TRIAL_MS, &worker->answer, &status);

	if (!worker->cancelled && err == ERR_NONE && status == 0)
		buf_add_cursor(&server->out, buf_view(&worker->answer));
	else if (!worker->cancelled)
		mcp_add_result(&server->out, worker->id, cursor_of_text("the call's process died"),
			       NULL, true);
	fd_drop(&worker->fd);
	buf_fini(&worker->answer);
	free(worker->id);
	worker->pid = 0;
}

/* ERR_CLOSED when it is time to leave. */
static err_t take_turn(struct server *server, struct why *why)
{
	struct pollfd watched[MAX_CALLS + 2];
	bool busy = false;

	for (size_t i = 0; i < MAX_CALLS; i++) {
		const struct worker *worker = &server->workers[i];

		watched[i] = (struct pollfd){ worker->pid ? worker->fd : -1, POLLIN, 0 };
		busy |= worker->pid != 0;
	}
	watched[MAX_CALLS] = (struct pollfd){ server->input_ended ? -1 : STDIN_FILENO, POLLIN, 0 };
	watched[MAX_CALLS + 1] = (struct pollfd){ server->signals, POLLIN, 0 };
	if (server->input_ended && !busy)
		return ERR_CLOSED;
	if (TEMP_FAILURE_RETRY(poll(watched, COUNT_OF(watched), -1)) < 0)
		return FAIL_SYS(why, "cannot wait for the client");
	if (watched[MAX_CALLS + 1].revents)
		return ERR_CLOSED;
	for (size_t i = 0; i < MAX_CALLS; i++)
		if (watched[i].revents)
			finish(server, &server->workers[i]);
	if (watched[MAX_CALLS].revents)
		on_input(server);
	if (server->in.failed || server->out.failed)
		return FAIL_MEMORY(why);
	if (fd_write_all(STDOUT_FILENO, buf_view(&server->out)) != ERR_NONE)
		return errno == EPIPE ? ERR_CLOSED : FAIL_SYS(why, "cannot write to the client");
	buf_truncate(&server->out, 0);
	return ERR_NONE;
}

static void leave(struct server *server)
{
	for (size_t i = 0; i < MAX_CALLS; i++) {
		if (server->workers[i].pid) {
			cancel(&server->workers[i]);
			finish(server, &server->workers[i]);
		}
	}
	for (size_t i = 0; i < server->boxes.count; i++) {
		AUTO_BUF struct buf summary = { 0 };
		struct why why;
		struct cursor line;

		if (mcp_tools_stop(server->boxes.items[i], &why, &summary) != ERR_NONE)
			continue;
		for (struct cursor rest = buf_view(&summary); !cursor_until(&rest, '\n', &line);)
			say("%.*s", CURSOR_ARGS(line));
	}
	strings_fini(&server->boxes);
	buf_fini(&server->in);
	buf_fini(&server->out);
	fd_drop(&server->signals);
}

err_t mcp_serve(const struct mcp_launch *launch, struct why *why)
{
	static const int endings[] = { SIGTERM, SIGINT, SIGHUP, SIGPIPE };
	struct server server = { .launch = launch };
	sigset_t mask;
	err_t err;

	(void)sigemptyset(&mask);
	for (size_t i = 0; i < COUNT_OF(endings); i++)
		(void)sigaddset(&mask, endings[i]);
	if (sigprocmask(SIG_BLOCK, &mask, &server.old_mask) < 0)
		return FAIL_SYS(why, "cannot take over signals");
	server.signals = signalfd(-1, &mask, SFD_CLOEXEC);
	if (server.signals < 0)
		return FAIL_SYS(why, "cannot take over signals");
	do
		err = take_turn(&server, why);
	while (err == ERR_NONE);
	leave(&server);
	return err == ERR_CLOSED ? ERR_NONE : err;
}
