/*
 * The path process resolves names, dials, and speaks to the upstream proxy, each only on the
 * signer's order. It hands the doors the connected socket, and sees none of the job's bytes.
 */
#include "path/process.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/loop.h"
#include "base/program.h"
#include "base/say.h"
#include "confine/confine.h"
#include "path/protocol.h"
#include "path/resolver.h"
#include "path/tasks.h"

#include <event2/event.h>
#include <event2/event_struct.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

enum { SEND_MS = 10000 };

struct process {
	struct event_base *loop;
	const struct path_ops *own;
	struct path path;
	struct tasks tasks;
	struct channel supervisor, signer;
	int doors_fd;
	struct event supervisor_readable, signer_readable, signer_writable, doors_writable;
	bool job_has_ended, broken;
};

static err_t take_sockets(struct process *p, struct message message)
{
	int sockets[2] = { -1, -1 };
	uint8_t count;

	if (message.type != PATH_SOCKETS || cursor_u8(&message.body, &count) != ERR_NONE)
		return ERR_SYNTAX;
	for (size_t i = 0; i < count && i < COUNT_OF(sockets); i++)
		sockets[i] = channel_take_fd(&p->supervisor);
	tasks_take_sockets(&p->tasks, sockets);
	return ERR_NONE;
}

static err_t take_news(struct process *p, struct message message)
{
	struct resolver *direct = p->tasks.direct.resolver, *chosen = p->tasks.chosen.resolver;
	err_t (*const take)(struct resolver *, struct cursor) =
		message.type == PATH_HOSTS ? resolver_take_hosts : resolver_take_servers;

	if (message.type != PATH_HOSTS && message.type != PATH_SERVERS)
		return take_sockets(p, message);
	TRY(take(direct, message.body));
	return chosen == direct ? ERR_NONE : take(chosen, message.body);
}

static err_t take_order(struct process *p, struct message message)
{
	struct order order;

	if (message.type != SIGNER_ORDER || order_get(message.body, &order) != ERR_NONE)
		return ERR_SYNTAX;
	tasks_obey(&p->tasks, &order);
	return ERR_NONE;
}

/* False at the end of the stream. */
static bool hear(struct process *p, struct channel *channel,
		 err_t (*take)(struct process *, struct message))
{
	struct message message;
	err_t err = channel_fill(channel);

	while (err == ERR_NONE && (err = channel_next(channel, &message)) == ERR_NONE)
		err = take(p, message) == ERR_NONE ? ERR_NONE : ERR_SYNTAX;
	p->broken |= err != ERR_SHORT && err != ERR_CLOSED;
	return err != ERR_CLOSED;
}

static void on_supervisor(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	struct process *p = context;

	if (hear(p, &p->supervisor, take_news))
		return;
	p->job_has_ended = true;
	(void)event_del(&p->supervisor_readable);
}

/* The signer waits for this hang-up to know that the doors get no further socket. */
static void leave_signer(struct process *p)
{
	tasks_fini(&p->tasks);
	(void)event_del(&p->signer_readable);
	(void)event_del(&p->signer_writable);
	channel_fini(&p->signer);
}

static void on_signer(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	struct process *p = context;

	if (!hear(p, &p->signer, take_order))
		leave_signer(p);
}

/* Each turn of the loop is followed by send_results() anyway. */
static void on_writable(UNUSED evutil_socket_t fd, UNUSED short what, UNUSED void *context)
{
}

/* The signer first: the doors must hold no socket that it cannot learn of. */
static err_t send_results(struct process *p)
{
	struct event *awaited = &p->signer_writable;
	err_t err = channel_flush(&p->signer);

	if (err == ERR_NONE) {
		awaited = &p->doors_writable;
		err = tasks_hand_over(&p->tasks, p->doors_fd);
	}
	if (err == ERR_SHORT)
		return event_add(awaited, NULL) < 0 ? ERR_SYS : ERR_NONE;
	if (err != ERR_CLOSED)
		return err;
	leave_signer(p);
	return ERR_NONE;
}

/* It outlasts the signer and the doors, so that the supervisor learns which of them went first. */
static err_t serve(struct process *p)
{
	while (!p->job_has_ended || p->signer.fd >= 0) {
		if (event_base_loop(p->loop, EVLOOP_ONCE) < 0 || p->broken)
			return ERR_SYS;
		TRY(send_results(p));
		TRY(channel_drain(&p->supervisor, NULL, 0, clock_ms() + SEND_MS));
	}
	return ERR_NONE;
}

static err_t read_setup(struct process *p, struct why *why, struct cursor *rest)
{
	struct message message;

	p->supervisor.in.secret = true;
	if (channel_await(&p->supervisor, CLOCK_NEVER, &message) != ERR_NONE ||
	    message.type != PATH_SETUP || p->supervisor.fd_count != 2 ||
	    cursor_copy(&message.body, sizeof p->path, &p->path) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX,
			    "the path process was not told what to do; are Postern's programs all "
			    "of one version?");
	*rest = message.body;
	channel_init(&p->signer, channel_take_fd(&p->supervisor), ORDER_MAX_BYTES);
	p->doors_fd = channel_take_fd(&p->supervisor);
	return ERR_NONE;
}

static err_t watch_peers(struct process *p, struct why *why)
{
	if (event_assign(&p->supervisor_readable, p->loop, p->supervisor.fd, EV_READ | EV_PERSIST,
			 on_supervisor, p) ||
	    event_assign(&p->signer_readable, p->loop, p->signer.fd, EV_READ | EV_PERSIST,
			 on_signer, p) ||
	    event_assign(&p->signer_writable, p->loop, p->signer.fd, EV_WRITE, on_writable, p) ||
	    event_assign(&p->doors_writable, p->loop, p->doors_fd, EV_WRITE, on_writable, p) ||
	    event_add(&p->supervisor_readable, NULL) || event_add(&p->signer_readable, NULL))
		return FAIL(why, ERR_SYS, "cannot watch the path's channels");
	return ERR_NONE;
}

/* The direct route comes first: it needs no set-up, so it opens while the supervisor is busy. */
static err_t open_routes(struct process *p, struct why *why)
{
	struct route *direct = &p->tasks.direct, *chosen = &p->tasks.chosen;
	struct cursor setup;

	p->loop = loop_new();
	if (!p->loop)
		return FAIL(why, ERR_SYS, "cannot make the path's event loop");
	*direct = (struct route){ .ops = path_ops_of(PATH_DIRECT), .loop = p->loop };
	TRY(direct->ops->open(direct, why));
	TRY(read_setup(p, why, &setup));
	if (p->path.kind == PATH_DIRECT) {
		*chosen = *direct;
		return ERR_NONE;
	}
	*chosen = (struct route){ .ops = path_ops_of(p->path.kind) ?: p->own,
				  .loop = p->loop,
				  .path = &p->path,
				  .direct = direct,
				  .setup = setup };
	if (!chosen->ops)
		return FAIL(why, ERR_REFUSED, "this build of Postern lacks that kind of path");
	return chosen->ops->open(chosen, why);
}

/* Each dial under way takes a descriptor or more. */
static void raise_descriptor_limit(void)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) < 0)
		return;
	files.rlim_cur = files.rlim_max;
	(void)setrlimit(RLIMIT_NOFILE, &files);
}

static int unusable(const struct process *p, struct why *why)
{
	why_format(why, "the path \"%s\" is unusable: %s", p->path.name, why->text);
	return EXIT_NO_PATH;
}

/* Gives 0 or an exit code. */
static int prepare(struct process *p, struct why *why)
{
	struct route *chosen = &p->tasks.chosen;

	raise_descriptor_limit();
	if (open_routes(p, why) != ERR_NONE)
		return p->own && chosen->ops ? unusable(p, why) : EXIT_BROKEN;
	buf_fini(&p->supervisor.in);
	if (confine_enter(&(struct confinement){ .helper = HELPER_PATH }, why) != ERR_NONE)
		return EXIT_NO_WALL;
	if (chosen->ops->check && chosen->ops->check(chosen, why) != ERR_NONE)
		return unusable(p, why);
	return watch_peers(p, why) == ERR_NONE ? 0 : EXIT_BROKEN;
}

static int run(struct process *p)
{
	struct route *chosen = &p->tasks.chosen;
	struct why why;
	const int code = prepare(p, &why);
	struct buf *out = channel_begin(&p->supervisor, code ? PATH_FAILED : PATH_READY);

	if (code) {
		buf_add_u8(out, (uint8_t)code);
		buf_add_string(out, why.text);
	} else if (chosen->means) {
		buf_add_text(out, chosen->means);
	}
	channel_end(&p->supervisor);
	if (channel_drain(&p->supervisor, NULL, 0, clock_ms() + SEND_MS) != ERR_NONE || code)
		return EXIT_BROKEN;
	if (serve(p) != ERR_NONE)
		return EXIT_BROKEN;
	if (chosen->ops->linger)
		chosen->ops->linger(chosen);
	return 0;
}

void path_serve(const struct path_ops *own)
{
	struct process p = { .own = own, .signer.fd = -1, .doors_fd = -1 };

	/* Before the password is read. The death signal ends even a process that is stuck. */
	if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
	    signal(SIGPIPE, SIG_IGN) == SIG_ERR)
		confine_exit(EXIT_BROKEN);
	channel_init(&p.supervisor, PROGRAM_CHANNEL_FD, PATH_MAX_HOSTS_BYTES);
	tasks_init(&p.tasks, &p.signer, &p.supervisor);

	const int code = run(&p);

	explicit_bzero(&p.path, sizeof p.path);
	confine_exit(code);
}
