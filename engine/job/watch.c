/* The supervisor's loop while the job runs. */
#include "base/clock.h"
#include "base/fd.h"
#include "base/say.h"
#include "box/box.h"
#include "doors/protocol.h"
#include "vm/host/vm.h"

#include <inttypes.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* Between SIGTERM and SIGKILL. */
enum { GRACE_MS = 1000 };

static void note_stop(struct job *job, int code, const char *reason)
{
	if (job->stop_code)
		return;
	job->stop_code = code;
	why_format(&job->stop_why, "%s", reason);
}

void job_stop(struct job *job, int code, const char *reason)
{
	note_stop(job, code, reason);
	job->over = true;
}

static err_t pass_sockets(struct job *job, uint32_t count)
{
	AUTO_FD int ipv4 = count > 0 ? channel_take_fd(&job->wall.init) : -1;
	AUTO_FD int ipv6 = count > 1 ? channel_take_fd(&job->wall.init) : -1;
	const int sockets[] = { ipv4, ipv6 };
	const uint8_t passed = (uint8_t)((ipv4 >= 0) + (ipv6 >= 0));

	channel_put(&job->doors, DOORS_SOCKETS, cursor_of(&passed, 1));
	job_send(job, &job->doors, sockets, passed);
	return ERR_NONE;
}

static err_t from_init(struct job *job, struct message message)
{
	struct init_note note;

	if (job->vm && message.type >= VM_MESSAGE_PLAN)
		return vm_receive(job, message);
	if (message.type == INIT_FAILED) {
		why_format(&job->stop_why, "%.*s", CURSOR_ARGS(message.body));
		job_stop(job, EXIT_NO_WALL, job->stop_why.text);
		return ERR_NONE;
	}
	if (init_note_get(message.body, &note) != ERR_NONE)
		return ERR_SYNTAX;
	if (message.type != INIT_MADE && message.type != INIT_STATUS)
		return ERR_SYNTAX;
	if (note.id == INIT_EVERYONE) {
		job->over = true;
		return ERR_NONE;
	}
	if (note.id != JOB_MAIN_ID)
		return control_deliver(job, note.id, message.body) ? ERR_NONE : ERR_SYNTAX;
	if (message.type == INIT_MADE)
		return pass_sockets(job, note.value);
	if (WIFSTOPPED((int)note.value)) {
		signals_follow_stop(job);
		return ERR_NONE;
	}
	job->wait_status = (int)note.value;
	job->start_error = (int)note.error;
	job->ended = true;
	job->over |= !job->stopping;
	return ERR_NONE;
}

static err_t from_doors(struct job *job, struct message message)
{
	uint32_t ticket;

	if (message.type == DOORS_ANSWER && cursor_u32(&message.body, &ticket) == ERR_NONE)
		return control_deliver(job, ticket, message.body) ? ERR_NONE : ERR_SYNTAX;
	if (message.type != DOORS_WANT_SOCKETS || job->policy->publish.count == 0)
		return ERR_SYNTAX;
	init_note_put(&job->wall.init, INIT_MAKE,
		      (struct init_note){ .value = INIT_LOOPBACK_SOCKETS });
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

static void on_init(struct job *job)
{
	if (receive(job, &job->wall.init, from_init) || job->over)
		return;
	if (job->box && box_ran_out_of_memory(job->box))
		job_stop(job, EXIT_LIMIT, "the job ran out of memory; --memory raises the limit");
	else
		job_stop(job, EXIT_BROKEN,
			 job->vm ? "the VM's bridge died" : "init died, and the job with it");
}

static void on_signer(struct job *job)
{
	if (!receive(job, &job->signer.channel, from_signer))
		journal_lose_signer(job, "the signer died");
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

static void on_refusal(struct job *job)
{
	size_t kind;
	const err_t err = filter_answer(job->wall.notify_fd, &kind);

	if (err == ERR_NONE)
		job->refused[kind]++;
	else if (err == ERR_CLOSED)
		(void)event_del(job->watches[WATCH_REFUSALS]);
	else if (err != ERR_SHORT)
		job_stop(job, EXIT_BROKEN, "cannot answer a system call that the wall refused");
}

static void on_box_alarm(struct job *job)
{
	struct why why;

	box_alarm_why(job->box, &why);
	job_stop(job, EXIT_LIMIT, why.text);
}

static void on_tick(struct job *job)
{
	journal_blocked(job);
	journal_ping(job);
	journal_send(job);
	display_flush(&job->display);
	control_tick(job);
	if (job->control.hold == HOLD_ON && !job->freezer.on)
		signals_send_to(job, INIT_EVERYONE, SIGSTOP, true);
}

void job_thaw(struct job *job)
{
	if (job->freezer.on)
		freezer_thaw(&job->freezer);
	else if (job->control.hold != HOLD_OFF)
		signals_send_to(job, INIT_EVERYONE, SIGCONT, true);
	job->control.hold = HOLD_OFF;
}

static void on_grace_over(evutil_socket_t fd, short what, void *context)
{
	(void)fd;
	(void)what;
	((struct job *)context)->over = true;
}

void job_wind_down(struct job *job)
{
	const struct timeval grace = clock_interval(GRACE_MS);

	if (job->stopping || job->over)
		return;
	job->stopping = true;
	/* With their channel gone, the doors cut every connection and exit. */
	(void)event_del(job->watches[WATCH_DOORS]);
	(void)shutdown(job->doors.fd, SHUT_WR);
	while (channel_await(&job->doors, clock_ms() + GRACE_MS, &(struct message){ 0 }) ==
	       ERR_NONE)
		;
	channel_fini(&job->doors);
	if (!job->stop_code)
		journal_event(job, "job.stop", &(struct buf){ 0 });
	job_thaw(job);
	signals_send_to(job, INIT_EVERYONE, SIGTERM, true);
	job->over |= event_base_once(job->loop, -1, EV_TIMEOUT, on_grace_over, job, &grace) < 0;
}

static void on_timeout(struct job *job)
{
	struct why why;

	why_format(&why, "the job reached its time limit of %" PRIu64 " s; raise it with --timeout",
		   job->policy->limits.timeout_seconds);
	note_stop(job, EXIT_LIMIT, why.text);
	job_wind_down(job);
}

struct watcher {
	void (*handle)(struct job *job);
	int fd;            /* or -1 */
	uint64_t every_ms; /* or 0 */
	struct job *job;
};

static void dispatch(evutil_socket_t fd, short what, void *context)
{
	const struct watcher *watcher = context;

	(void)fd;
	(void)what;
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
			event_new(job->loop, fd, fd < 0 ? EV_PERSIST : EV_PERSIST | EV_READ,
				  dispatch, &watchers[i]);
		if (!job->watches[i] || event_add(job->watches[i], fd < 0 ? &interval : NULL) < 0)
			return ERR_SYS;
	}
	return ERR_NONE;
}

void job_watch(struct job *job)
{
	struct watcher watchers[WATCHES] = {
		[WATCH_INIT] = { on_init, job->wall.init.fd, 0, job },
		[WATCH_DOORS] = { on_doors, job->doors.fd, 0, job },
		[WATCH_SIGNER] = { on_signer, job->signer.channel.fd, 0, job },
		[WATCH_SIGNALS] = { signals_forward, job->signal_fd, 0, job },
		[WATCH_REFUSALS] = { on_refusal, job->wall.notify_fd, 0, job },
		[WATCH_BOX] = { on_box_alarm, job->box ? box_alarm_fd(job->box) : -1, 0, job },
		[WATCH_TICK] = { on_tick, -1, SIGNER_PING_MS, job },
		[WATCH_TIMEOUT] = { on_timeout, -1, 1000 * job->policy->limits.timeout_seconds,
				    job },
	};

	if (add_watches(job, watchers) != ERR_NONE)
		job_stop(job, EXIT_BROKEN, "cannot watch the job");
	/* Messages that came with the last one awaited are already in the channel. */
	on_signer(job);
	if (job->vm)
		on_init(job);
	while (!job->over)
		if (event_base_loop(job->loop, EVLOOP_ONCE) < 0)
			job_stop(job, EXIT_BROKEN, "cannot watch the job");
	for (size_t i = 0; i < WATCHES; i++) {
		if (job->watches[i])
			event_free(job->watches[i]);
		job->watches[i] = NULL;
	}
}
