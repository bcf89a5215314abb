/*
 * Commands that work on a running box's files are processes of their own, and so is the watcher of
 * --live. The supervisor passes their events to the signer, and waits for them before it collects.
 */
#include "live/part.h"

#include "base/child.h"
#include "base/files.h"
#include "base/program.h"
#include "changes/saved.h"
#include "changes/start.h"
#include "doors/protocol.h"
#include "live/protocol.h"
#include "signer/events.h"

#include <event2/event.h>
#include <event2/event_struct.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { MAX_PEERS = 16, MAX_WATCHER_STARTS = 10, WATCHER = 0 };

struct peer {
	struct host_side *host;
	struct channel channel; /* with no descriptor, the place is free */
	struct event readable;
	uint32_t scan_ticket;
	bool pauses;
};

struct host_side {
	struct job_context *context;
	int socket_fd, view_fd, ending[2];
	struct event accepting;
	struct peer peers[MAX_PEERS];
	pid_t watcher_pid;
	unsigned watcher_starts;
	bool wants_watcher, ended;
};

static err_t answer(struct peer *peer, uint8_t type, struct cursor body)
{
	channel_put(&peer->channel, type, body);
	return channel_drain(&peer->channel, NULL, 0, clock_ms() + JOB_SEND_MS);
}

static err_t answer_byte(struct peer *peer, uint8_t byte)
{
	return answer(peer, LIVE_ANSWER, cursor_of(&byte, 1));
}

static void set_paused(struct peer *peer, bool wanted)
{
	struct job_context *context = peer->host->context;
	const bool runs = !peer->host->ended && !context->stopping;

	if (wanted && runs && context->hold == HOLD_OFF) {
		context->hold = HOLD_CHANGING;
		(void)job_freeze(context->job);
		peer->pauses = true;
	} else if (!wanted && peer->pauses) {
		if (runs)
			job_thaw(context->job);
		peer->pauses = false;
	}
}

/* Only the doors know the secrets' values. Without them, all counts as a secret. */
static err_t scan(struct peer *peer, struct cursor bytes)
{
	struct job_context *context = peer->host->context;

	if (peer->host->ended || context->stopping || !context->inspector)
		return answer_byte(peer, 1);

	struct buf *out = channel_begin(context->doors, DOORS_SCAN);

	peer->scan_ticket = (uint32_t)job_new_ticket(context->job);
	buf_add_u32(out, peer->scan_ticket);
	buf_add_cursor(out, bytes);
	channel_end(context->doors);
	job_send(context->job, context->doors, NULL, 0);
	return ERR_NONE;
}

static err_t pass_on(struct job *job, struct cursor body)
{
	struct checked_event checked;
	struct signer_event event;
	AUTO_BUF struct buf fields = { 0 };
	struct why why;

	TRY(event_check(body, FROM_SUPERVISOR, &why, &checked));
	TRY(signer_event_get(body, &event));
	/* The patch's digest is the supervisor's own word. */
	if (strncmp(event.type, "file.", strlen("file.")) != 0 || !strcmp(event.type, "file.patch"))
		return ERR_REFUSED;
	buf_add_cursor(&fields, event.fields);
	journal_event(job, event.type, &fields);
	return ERR_NONE;
}

static err_t obey(struct peer *peer, struct message message)
{
	const struct job_context *context = peer->host->context;

	switch (message.type) {
	case SIGNER_EVENT:
		return pass_on(context->job, message.body);
	case SIGNER_PING:
		TRY(journal_settle(context->job));
		return answer(peer, SIGNER_WRITTEN, message.body);
	case LIVE_STATE:
		return answer_byte(peer, peer->host->ended           ? LIVE_ENDED
					 : context->hold == HOLD_OFF ? LIVE_RUNNING
								     : LIVE_HELD);
	case LIVE_PAUSE:
		set_paused(peer, message.body.left == 1 && message.body.at[0]);
		return answer_byte(peer, 0);
	case LIVE_SCAN:
		return scan(peer, message.body);
	default:
		return ERR_SYNTAX;
	}
}

static void drop(struct peer *peer)
{
	if (peer->channel.fd < 0)
		return;
	set_paused(peer, false);
	peer->scan_ticket = 0;
	(void)event_del(&peer->readable);
	channel_fini(&peer->channel);
}

static void on_readable(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	struct peer *peer = context;
	struct message message;
	err_t err = channel_fill(&peer->channel);

	while (err == ERR_NONE && (err = channel_next(&peer->channel, &message)) == ERR_NONE)
		err = obey(peer, message);
	if (err != ERR_SHORT)
		drop(peer);
}

/* Takes `fd`. */
static err_t greet(struct host_side *host, struct peer *peer, int fd)
{
	const struct job_context *context = host->context;
	const int fds[] = { context->run->fd, host->ending[0], host->view_fd };

	channel_init(&peer->channel, fd, LIVE_MAX_MESSAGE_BYTES);
	(void)event_assign(&peer->readable, context->loop, fd, EV_READ | EV_PERSIST, on_readable,
			   peer);

	struct buf *out = channel_begin(&peer->channel, LIVE_HELLO);

	buf_add_u8(out, context->policy->secrets.count > 0);
	buf_add_string(out, context->state_folder);
	buf_add_string(out, context->run->name);
	channel_end(&peer->channel);
	if (channel_drain(&peer->channel, fds, COUNT_OF(fds) - (host->view_fd < 0),
			  clock_ms() + JOB_SEND_MS) == ERR_NONE &&
	    event_add(&peer->readable, NULL) == 0)
		return ERR_NONE;
	drop(peer);
	return ERR_CLOSED;
}

static void on_connection(evutil_socket_t socket_fd, UNUSED short what, void *context)
{
	struct host_side *host = context;
	AUTO_FD int fd = accept4(socket_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct ucred caller;
	socklen_t len = sizeof caller;

	/* The socket stays readable, so the loop would spin. The next tick listens again. */
	if (fd < 0)
		(void)event_del(&host->accepting);
	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &caller, &len) < 0 || caller.uid != geteuid())
		return;
	for (size_t i = WATCHER + 1; fd >= 0 && i < MAX_PEERS; i++)
		if (host->peers[i].channel.fd < 0 &&
		    greet(host, &host->peers[i], fd_move(&fd)) != ERR_NONE)
			return;
}

/* It gets our variables, which say where the user's git has its settings. */
static err_t start_watcher(struct host_side *host, struct why *why)
{
	char path[PATH_MAX];
	int pair[2];

	host->watcher_starts++;
	TRY(program_path("postern-live", why, path));
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return FAIL_SYS(why, "cannot make a channel to postern-live");

	AUTO_FD int ours = pair[0], theirs = pair[1];
	const struct child_plan plan = { .path = path,
					 .argv = (char *[]){ path, NULL },
					 .streams = { -1, -1, -1 },
					 .channel_fd = theirs,
					 .is_helper = true };

	if (child_start(&plan, &host->watcher_pid) != ERR_NONE ||
	    greet(host, &host->peers[WATCHER], fd_move(&ours)) != ERR_NONE)
		return FAIL_SYS(why, "cannot start %s", path);
	return ERR_NONE;
}

/* A watcher that was killed left a true account, and the next one compares all. */
static void keep_watcher(struct host_side *host)
{
	struct why why = { "postern-live keeps dying" };

	if (!host->wants_watcher || host->peers[WATCHER].channel.fd >= 0)
		return;
	(void)child_end(host->watcher_pid, SIGKILL);
	host->watcher_pid = 0;
	host->wants_watcher = !tree_has(host->context->run->fd, SAVED_LIVE_ENDED);
	if (!host->wants_watcher ||
	    (host->watcher_starts < MAX_WATCHER_STARTS && start_watcher(host, &why) == ERR_NONE))
		return;

	AUTO_BUF struct buf fields = { 0 };

	why_format(&why, "ended, since %s; use `postern apply` and `postern sync`", why.text);
	fields_text(&fields, "reason", why.text);
	journal_event(host->context->job, "file.live", &fields);
	host->wants_watcher = false;
}

/* An overlay must be written through its mount. The job has not run yet, so the way is true. */
static int open_view(const struct job_context *context)
{
	AUTO_BUF struct buf workspace = { 0 };
	char path[64];

	(void)snprintf(path, sizeof path, "/proc/%d/root", context->wall->init_pid);

	AUTO_FD int root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return root < 0 || start_read_workspace(context->run->fd, &workspace) != ERR_NONE
		       ? -1
		       : tree_open_within(root, buf_text(&workspace), O_RDONLY | O_DIRECTORY);
}

static err_t live_listen(void *self, struct why *why)
{
	struct host_side *host = self;
	const struct job_context *context = host->context;
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (context->policy->wall != WALL_FILES)
		return ERR_NONE;
	(void)snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" LIVE_SOCKET,
		       context->run->fd);
	host->view_fd = open_view(context);
	if (host->view_fd < 0 && context->policy->box.live)
		return FAIL_SYS(why, "--live cannot reach the box's workspace");
	host->socket_fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	(void)event_assign(&host->accepting, context->loop, host->socket_fd, EV_READ | EV_PERSIST,
			   on_connection, host);
	if (pipe2(host->ending, O_CLOEXEC) < 0 ||
	    bind(host->socket_fd, (struct sockaddr *)&address, sizeof address) < 0 ||
	    listen(host->socket_fd, MAX_PEERS) < 0 || event_add(&host->accepting, NULL) < 0)
		return FAIL_SYS(why, "cannot make a socket in %s", context->run->path);
	if (!context->policy->box.live)
		return ERR_NONE;
	if (tree_write(context->run->fd, SAVED_LIVE, cursor_of_text("")) != ERR_NONE)
		return FAIL_SYS(why, "cannot write to %s", context->run->path);
	host->wants_watcher = true;
	return start_watcher(host, why);
}

static void live_tick(void *self)
{
	struct host_side *host = self;

	if (host->socket_fd >= 0)
		(void)event_add(&host->accepting, NULL);
	keep_watcher(host);
}

static void end_scan(struct peer *peer, bool found)
{
	peer->scan_ticket = 0;
	if (answer_byte(peer, found) != ERR_NONE)
		(void)shutdown(peer->channel.fd, SHUT_RDWR);
}

static bool live_deliver(void *self, uint64_t ticket, struct cursor body)
{
	struct host_side *host = self;

	for (size_t i = 0; ticket != 0 && i < MAX_PEERS; i++) {
		if (host->peers[i].scan_ticket == ticket) {
			end_scan(&host->peers[i], body.left != 1 || body.at[0]);
			return true;
		}
	}
	return false;
}

/* False once all have hung up, or the time is over. */
static bool serve_the_rest(struct host_side *host, uint64_t deadline_ms)
{
	struct pollfd peers[MAX_PEERS];
	const uint64_t now = clock_ms();
	bool any = false;

	for (size_t i = 0; i < MAX_PEERS; i++) {
		if (host->peers[i].scan_ticket)
			end_scan(&host->peers[i], true);
		peers[i] = (struct pollfd){ .fd = host->peers[i].channel.fd, .events = POLLIN };
		any |= peers[i].fd >= 0;
	}
	if (!any || now >= deadline_ms || poll(peers, MAX_PEERS, (int)(deadline_ms - now)) == 0)
		return false;
	for (size_t i = 0; i < MAX_PEERS; i++)
		if (peers[i].revents)
			on_readable(peers[i].fd, EV_READ, &host->peers[i]);
	return true;
}

/* The watcher makes a last round, unless the job is under suspicion or never ran. */
static void live_close(void *self)
{
	struct host_side *host = self;
	const struct job_context *context = host->context;
	const uint64_t deadline_ms = clock_ms() + COLLECT_MAX_MS;

	if (host->socket_fd < 0)
		return;
	host->ended = true;
	(void)event_del(&host->accepting);
	fd_drop(&host->socket_fd);
	(void)unlinkat(context->run->fd, LIVE_SOCKET, 0);
	fd_drop(&host->ending[1]);
	if (context->quarantined || (host->wants_watcher && journal_settle(context->job)))
		drop(&host->peers[WATCHER]);
	else
		keep_watcher(host);
	while (serve_the_rest(host, deadline_ms))
		;
	for (size_t i = 0; i < MAX_PEERS; i++)
		drop(&host->peers[i]);
	(void)child_end(host->watcher_pid, SIGKILL);
	fd_drop(&host->view_fd);
	fd_drop(&host->ending[0]);
}

static void live_free(void *self, UNUSED int exit_code)
{
	struct host_side *host = self;

	fd_drop(&host->view_fd);
	free(host);
}

static err_t live_new(struct job_context *context, struct why *why, void **self)
{
	struct host_side *host = *self = calloc(1, sizeof *host);

	if (!host)
		return FAIL_MEMORY(why);
	host->context = context;
	host->socket_fd = host->view_fd = host->ending[0] = host->ending[1] = -1;
	for (size_t i = 0; i < MAX_PEERS; i++) {
		host->peers[i].host = host;
		host->peers[i].channel.fd = -1;
	}
	return ERR_NONE;
}

const struct job_part live_part = {
	.read = live_new,
	.listen = live_listen,
	.tick = live_tick,
	.deliver = live_deliver,
	.close = live_close,
	.free = live_free,
};
