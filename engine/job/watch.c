/* The supervisor's loop while the job runs. */
#include "base/clock.h"
#include "base/fd.h"
#include "base/say.h"
#include "doors/protocol.h"
#include "job/supervisor.h"
#include "path/protocol.h"

#include <inttypes.h>
#include <sys/wait.h>

static err_t pass_sockets(struct job *job, uint32_t count)
{
	AUTO_FD int ipv4 = count > 0 ? channel_take_fd(&job->wall.init) : -1;
	AUTO_FD int ipv6 = count > 1 ? channel_take_fd(&job->wall.init) : -1;
	const int sockets[] = { ipv4, ipv6 };
	const uint8_t passed = (uint8_t)((ipv4 >= 0) + (ipv6 >= 0));

	channel_put(&job->path, PATH_SOCKETS, cursor_of(&passed, 1));
	job_send(job, &job->path, sockets, passed);
	return ERR_NONE;
}

static err_t from_init(struct job *job, struct message message)
{
	struct init_note note;

	if (message.type == INIT_FAILED) {
		why_format(&job->stop_why, "%.*s", CURSOR_ARGS(message.body));
		job_stop(job, EXIT_NO_WALL, job->stop_why.text);
		return ERR_NONE;
	}
	if (message.type != INIT_MADE && message.type != INIT_STATUS)
		return job->ops->receive ? job->ops->receive(job->wall_self, message) : ERR_SYNTAX;
	if (init_note_get(message.body, &note) != ERR_NONE)
		return ERR_SYNTAX;
	if (note.id == INIT_EVERYONE) {
		job->over = true;
		return ERR_NONE;
	}
	if (note.id != JOB_MAIN_ID)
		return parts_deliver(job, note.id, message.body) ? ERR_NONE : ERR_SYNTAX;
	if (message.type == INIT_MADE)
		return pass_sockets(job, note.value);
	if (WIFSTOPPED((int)note.value)) {
		signals_follow_stop(job);
		return ERR_NONE;
	}
	job->wait_status = (int)note.value;
	job->start_error = (int)note.error;
	job->ended = true;
	job->over |= !job->context.stopping;
	return ERR_NONE;
}

static err_t from_doors(struct job *job, struct message message)
{
	uint32_t ticket;

	if (message.type == DOORS_ANSWER && cursor_u32(&message.body, &ticket) == ERR_NONE)
		return parts_deliver(job, ticket, message.body) ? ERR_NONE : ERR_SYNTAX;
	return ERR_SYNTAX;
}

static err_t from_path(struct job *job, struct message message)
{
	if (message.type != PATH_WANT_SOCKETS || job->policy->wall == WALL_NONE)
		return ERR_SYNTAX;
	channel_put(&job->wall.init, INIT_REACH, message.body);
	return channel_drain(&job->wall.init, NULL, 0, clock_ms() + JOB_SEND_MS);
}

static err_t from_signer(struct job *job, struct message message)
{
	journal_receive(job, message);
	return ERR_NONE;
}

/* False once the channel is of no more use. */
static bool receive(struct job *job, struct channel *channel,
		    err_t (*handle)(struct job *, struct message))
{
	const err_t filled = channel_fill(channel);
	struct message message;
	err_t err;

	while ((err = channel_next(channel, &message)) == ERR_NONE)
		if (handle(job, message) != ERR_NONE)
			return false;
	return err == ERR_SHORT && (filled == ERR_NONE || filled == ERR_SHORT);
}

static void stop_for_wall(struct job *job, bool alarm)
{
	struct why why;
	const int code =
		job->ops->explain_stop ? job->ops->explain_stop(job->wall_self, alarm, &why) : 0;

	job_stop(job, code ?: EXIT_BROKEN, code ? why.text : "init died, and the job with it");
}

static void on_init(struct job *job)
{
	if (!receive(job, &job->wall.init, from_init) && !job->over)
		stop_for_wall(job, false);
}

static void on_signer(struct job *job)
{
	if (!receive(job, &job->signer.channel, from_signer))
		journal_lose_signer(job, "the signer died");
	/* What the job wrote before the event is shown before it. */
	if (job->display.queued.len > 0)
		(void)streams_flush(&job->streams);
	display_flush(&job->display);
}

static void on_doors(struct job *job)
{
	if (receive(job, &job->doors, from_doors))
		return;
	/* The doors close when the signer stops the run, and its reason is the better one. */
	if (journal_confirm(job) == ERR_NONE)
		job_stop(job, EXIT_BROKEN, "the doors process died");
	job->over = true;
}

static void on_path(struct job *job)
{
	if (!receive(job, &job->path, from_path))
		job_stop(job, EXIT_BROKEN, "the path process died");
}

static void on_refusal(struct job *job)
{
	size_t kind;
	const err_t err = filter_answer(job->wall.notify_fd, &kind);

	if (err == ERR_NONE)
		job_count_refusal(job, kind);
	else if (err == ERR_CLOSED)
		(void)event_del(job->watches[WATCH_REFUSALS]);
	else if (err != ERR_SHORT)
		job_stop(job, EXIT_BROKEN, "cannot answer a system call that the wall refused");
}

static void on_alarm(struct job *job)
{
	stop_for_wall(job, true);
}

static void on_tick(struct job *job)
{
	name_files_follow(job);
	journal_blocked(job);
	if (job->ops->tick)
		job->ops->tick(job->wall_self);
	journal_ping(job);
	journal_send(job);
	display_flush(&job->display);
	EACH_PART(job, tick, i)
		CALL_PART(job, tick, i);
	if (job->context.hold == HOLD_ON && !job->freezer.on)
		job_signal(job, INIT_EVERYONE, SIGSTOP, true);
}

static void on_timeout(struct job *job)
{
	struct why why;

	why_format(&why, "the job reached its time limit of %" PRIu64 " s; raise it with --timeout",
		   job->policy->limits.timeout_seconds);
	job_note_stop(job, EXIT_LIMIT, why.text);
	job_wind_down(job);
}

struct watcher {
	void (*handle)(struct job *job);
	int fd;            /* or -1 */
	uint64_t every_ms; /* or 0 */
	struct job *job;
};

static void dispatch(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	const struct watcher *watcher = context;

	watcher->handle(watcher->job);
}

static err_t add_watches(struct job *job, struct watcher *watchers)
{
	for (size_t i = 0; i < WATCHES; i++) {
		const struct timeval interval = clock_interval(watchers[i].every_ms);
		const int fd = watchers[i].fd;

		if (fd < 0 && watchers[i].every_ms == 0)
			continue;
		job->watches[i] =
			event_new(job->context.loop, fd, fd < 0 ? EV_PERSIST : EV_PERSIST | EV_READ,
				  dispatch, &watchers[i]);
		if (!job->watches[i] || event_add(job->watches[i], fd < 0 ? &interval : NULL) < 0)
			return ERR_SYS;
	}
	return ERR_NONE;
}

void job_watch(struct job *job)
{
	const bool mediated = job->wall.unix_sockets == UNIX_SOCKETS_MEDIATED;
	struct watcher watchers[WATCHES] = {
		[WATCH_INIT] = { on_init, job->wall.init.fd, 0, job },
		[WATCH_DOORS] = { on_doors, job->doors.fd, 0, job },
		[WATCH_PATH] = { on_path, job->path.fd, 0, job },
		[WATCH_SIGNER] = { on_signer, job->signer.channel.fd, 0, job },
		[WATCH_SIGNALS] = { signals_forward, job->context.signal_fd, 0, job },
		[WATCH_REFUSALS] = { on_refusal, mediated ? -1 : job->wall.notify_fd, 0, job },
		[WATCH_ALARM] = { on_alarm, job->context.alarm_fd, 0, job },
		[WATCH_TICK] = { on_tick, -1, SIGNER_PING_MS, job },
		[WATCH_TIMEOUT] = { on_timeout, -1, 1000 * job->policy->limits.timeout_seconds,
				    job },
	};

	if (add_watches(job, watchers) != ERR_NONE)
		job_stop(job, EXIT_BROKEN, "cannot watch the job");
	/* Messages that came with the last one awaited are already in the channel. */
	on_signer(job);
	if (job->ops->boot)
		on_init(job);
	while (!job->over)
		if (event_base_loop(job->context.loop, EVLOOP_ONCE) < 0)
			job_stop(job, EXIT_BROKEN, "cannot watch the job");
	for (size_t i = 0; i < WATCHES; i++) {
		if (job->watches[i])
			event_free(job->watches[i]);
		job->watches[i] = NULL;
	}
}
