#include "doors/doors.h"

#include "base/clock.h"
#include "base/loop.h"
#include "base/program.h"
#include "base/say.h"
#include "confine/confine.h"
#include "doors/accept.h"
#include "doors/conn.h"
#include "doors/report.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
	HANDOVERS_PER_TURN = 16,
	SPARE_DESCRIPTORS = 192,
	LAST_WORDS_MS = 5000,
	FINISH_TICK_MS = 250,
	FINISH_TICKS = 20,
};

static void on_finish_tick(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	struct doors *doors = context;

	doors->done |= ++doors->finish_ticks == FINISH_TICKS;
	conns_pump_all(doors);
}

static err_t begin_finish(struct doors *doors)
{
	const struct timeval interval = clock_interval(FINISH_TICK_MS);

	doors->finishing = true;
	doors->done |= doors->held;
	accept_the_rest(doors);
	conns_pump_all(doors);
	return event_assign(&doors->finish_timer, doors->loop, -1, EV_PERSIST, on_finish_tick,
			    doors) ||
			       event_add(&doors->finish_timer, &interval)
		       ? ERR_SYS
		       : ERR_NONE;
}

static void answer(struct doors *doors, uint32_t ticket, uint8_t outcome)
{
	struct buf *out = channel_begin(&doors->supervisor, DOORS_ANSWER);

	buf_add_u32(out, ticket);
	buf_add_u8(out, outcome);
	channel_end(&doors->supervisor);
}

static err_t obey(struct doors *doors, struct message message)
{
	uint32_t ticket;
	uint8_t value;

	if (message.type == DOORS_FINISH)
		return begin_finish(doors);
	if (message.type == DOORS_HOSTS) {
		names_take_hosts(&doors->names, message.body);
		return buf_status(&doors->names.hosts);
	}
	if (message.type == DOORS_SCAN && doors->inspector) {
		TRY(cursor_u32(&message.body, &ticket));
		answer(doors, ticket, doors->inspector->holds_value(message.body));
		return ERR_NONE;
	}
	if (message.type == DOORS_RENEW && doors->inspector) {
		TRY(cursor_u32(&message.body, &ticket));
		TRY(doors->inspector->renew(message.body, &value));
		answer(doors, ticket, value);
		return ERR_NONE;
	}
	TRY(cursor_u8(&message.body, &value));
	if (message.type == DOORS_LISTEN) {
		doors->names.ipv6 = value;
		return accept_listen(doors, message.body);
	}
	if (message.type != DOORS_HOLD)
		return ERR_SYNTAX;
	TRY(cursor_u32(&message.body, &ticket));
	doors->held = value;
	conns_pump_all(doors);
	answer(doors, ticket, doors->held);
	return ERR_NONE;
}

static void on_supervisor(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	struct doors *doors = context;
	struct message message;
	err_t err = channel_fill(&doors->supervisor);

	while (err == ERR_NONE && (err = channel_next(&doors->supervisor, &message)) == ERR_NONE)
		err = obey(doors, message) == ERR_NONE ? ERR_NONE : ERR_SYNTAX;
	doors->done |= err != ERR_SHORT;
}

static void on_path(evutil_socket_t fd, UNUSED short what, void *context)
{
	struct doors *doors = context;
	struct handover handover;
	err_t err = ERR_NONE;

	/* Under light load a second call would only find nothing. */
	for (size_t i = 0; i < HANDOVERS_PER_TURN && i <= doors->conn_count / 4; i++) {
		err = handover_receive(fd, doors->scratch, &handover);
		if (err != ERR_NONE)
			break;
		attempt_take_handover(doors, &handover);
	}
	/* The supervisor notices that the path has died, and names it. */
	if (err == ERR_CLOSED)
		(void)event_del(&doors->path_readable);
	else
		doors->done |= err != ERR_NONE && err != ERR_SHORT;
}

/* Each connection takes two descriptors. */
static void raise_descriptor_limit(struct limits *limits)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) < 0)
		return;
	files.rlim_cur = files.rlim_max;
	if (setrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur > SPARE_DESCRIPTORS &&
	    (files.rlim_cur - SPARE_DESCRIPTORS) / 2 < limits->connections)
		limits->connections = (files.rlim_cur - SPARE_DESCRIPTORS) / 2;
}

static err_t read_setup(struct doors *doors, struct why *why, struct buf *reply)
{
	struct message message;

	doors->supervisor.in.secret = true;
	if (channel_await(&doors->supervisor, CLOCK_NEVER, &message) != ERR_NONE ||
	    message.type != DOORS_SETUP || doors->supervisor.fd_count != 2 ||
	    cursor_copy(&message.body, sizeof doors->setup, &doors->setup) != ERR_NONE ||
	    (!doors->inspector && message.body.left > 0))
		return FAIL(why, ERR_SYNTAX,
			    "the doors were not told what to do; are Postern's "
			    "programs all of one version?");
	channel_init(&doors->signer, channel_take_fd(&doors->supervisor),
		     SIGNER_MAX_DOOR_MESSAGE_BYTES);
	doors->path_fd = channel_take_fd(&doors->supervisor);
	doors->names.limit = doors->setup.limits.names;
	doors->names.public_blocks = doors->setup.public_blocks;
	if (doors->inspector)
		TRY(doors->inspector->start(message.body, why, reply));
	buf_fini(&doors->supervisor.in);
	return ERR_NONE;
}

/* Gives 0 or an exit code. */
static int prepare(struct doors *doors, struct why *why, struct buf *reply)
{
	doors->loop = loop_new();
	if (!doors->loop) {
		why_format(why, "cannot make the doors' event loop");
		return EXIT_BROKEN;
	}

	const err_t err = read_setup(doors, why, reply);

	if (err != ERR_NONE)
		return doors->signer.fd >= 0 && err != ERR_MEMORY ? EXIT_USAGE : EXIT_BROKEN;
	raise_descriptor_limit(&doors->setup.limits);
	if (confine_enter(&(struct confinement){ .helper = HELPER_DOORS }, why) != ERR_NONE)
		return EXIT_NO_WALL;
	if (event_assign(&doors->supervisor_event, doors->loop, PROGRAM_CHANNEL_FD,
			 EV_READ | EV_PERSIST, on_supervisor, doors) < 0 ||
	    event_assign(&doors->path_readable, doors->loop, doors->path_fd, EV_READ | EV_PERSIST,
			 on_path, doors) < 0 ||
	    event_add(&doors->supervisor_event, NULL) < 0 ||
	    event_add(&doors->path_readable, NULL) < 0 || report_init(doors) != ERR_NONE) {
		why_format(why, "cannot watch the doors' channels");
		return EXIT_BROKEN;
	}
	return 0;
}

static err_t serve(struct doors *doors)
{
	while (!doors->done && !(doors->finishing && doors->conn_count == 0)) {
		if (event_base_loop(doors->loop, EVLOOP_ONCE) < 0)
			return ERR_SYS;
		TRY(report_flush(doors));
		TRY(channel_drain(&doors->supervisor, NULL, 0, clock_ms() + LAST_WORDS_MS));
		accept_update(doors);
	}
	return ERR_NONE;
}

static int run(struct doors *doors)
{
	AUTO_BUF struct buf reply = { 0 };
	struct why why;
	const int code = prepare(doors, &why, &reply);
	struct buf *out = channel_begin(&doors->supervisor, code ? DOORS_FAILED : DOORS_READY);

	if (code) {
		buf_add_u8(out, (uint8_t)code);
		buf_add_string(out, why.text);
	} else {
		buf_add_cursor(out, buf_view(&reply));
	}
	channel_end(&doors->supervisor);
	if (channel_drain(&doors->supervisor, NULL, 0, CLOCK_NEVER) != ERR_NONE || code)
		return EXIT_BROKEN;

	const err_t err = serve(doors);

	conns_close_all(doors);
	report_blocked_now(doors);
	if (doors->inspector)
		doors->inspector->stop();
	if (channel_drain(&doors->signer, NULL, 0, clock_ms() + LAST_WORDS_MS) != ERR_NONE)
		return EXIT_BROKEN;
	return err == ERR_NONE ? 0 : EXIT_BROKEN;
}

int doors_main(const struct inspector *inspector)
{
	struct doors doors = { .inspector = inspector, .signer.fd = -1 };

	/* Before any secret is read. The death signal ends even doors that are stuck. */
	if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
	    signal(SIGPIPE, SIG_IGN) == SIG_ERR)
		return EXIT_BROKEN;
	TAILQ_INIT(&doors.conns);
	for (size_t i = 0; i < WAITING_BUCKETS; i++)
		TAILQ_INIT(&doors.waiting[i]);
	TAILQ_INIT(&doors.tickets);
	channel_init(&doors.supervisor, PROGRAM_CHANNEL_FD, DOORS_MAX_MESSAGE_BYTES);

	const int code = run(&doors);

	explicit_bzero(&doors.setup, sizeof doors.setup);
	confine_exit(code);
}
