/*
 * Adds a forwarded or published port to a running job. The signer is asked twice: whether it may,
 * before any socket listens, and then to record it, before the doors get that socket.
 */
#include "base/fd.h"
#include "control/control.h"
#include "doors/protocol.h"
#include "record/control.h"

#include <errno.h>
#include <stdlib.h>

struct port_change {
	enum port_way way;
	struct port_pair pair;
	struct listeners listeners;
};

void port_change_free(struct call *call)
{
	if (call->port_change)
		listeners_fini(&call->port_change->listeners);
	free(call->port_change);
	call->port_change = NULL;
}

static void refuse(struct call *call, unsigned status, const char *text)
{
	call_refuse(call, status, text);
	port_change_free(call);
}

static void ask_signer(struct call *call, bool for_run,
		       void (*then)(struct call *call, struct cursor answer))
{
	const struct port_change *change = call->port_change;
	char text[PORT_PAIR_TEXT_SIZE];

	port_pair_format(change->pair, text);
	signer_control_put(call->context->signer,
			   &(struct signer_control){ .ticket = call_await(call, then),
						     .op = change->way == PORT_FORWARD
								   ? CONTROL_FORWARD
								   : CONTROL_PUBLISH,
						     .text = text,
						     .for_run = for_run });
	journal_send(call->job);
}

/* False once the caller has been answered. */
static bool is_new(struct call *call, struct cursor body)
{
	struct signer_controlled answer;

	if (signer_controlled_get(body, &answer) != ERR_NONE)
		refuse(call, 500, "the signer's answer makes no sense");
	else if (answer.status != 200)
		refuse(call, answer.status, answer.text);
	else if (strcmp(answer.text, CONTROL_PORT_ADDED) != 0)
		call_reply_json(call, answer.text);
	else
		return true;
	return false;
}

static void on_recorded(struct call *call, struct cursor body)
{
	struct channel *doors = call->context->doors;

	if (!is_new(call, body))
		return;

	const struct listeners *listeners = &call->port_change->listeners;

	buf_add_u8(channel_begin(doors, DOORS_LISTEN), call->context->wall->network.ipv6);
	listeners_put(listeners, &doors->out);
	channel_end(doors);
	job_send(call->job, doors, listeners->fds, listeners->count);
	port_change_free(call);
	call_reply_json(call, CONTROL_PORT_ADDED);
}

static void go_on_if_listening(struct call *call, err_t err, struct why *why)
{
	if (err == ERR_NONE) {
		ask_signer(call, true, on_recorded);
		return;
	}
	why_format(why, "%s; %s", why->text,
		   listeners_remedy(errno, call->port_change->way == PORT_FORWARD));
	refuse(call, 409, why->text);
}

static void on_sockets_made(struct call *call, struct cursor body)
{
	struct port_change *change = call->port_change;
	struct wall *wall = call->context->wall;
	struct init_note made = { .error = EPROTO };
	struct why why;
	err_t err = init_note_get(body, &made);
	AUTO_FD int ipv4 = made.value > 0 ? channel_take_fd(&wall->init) : -1;
	AUTO_FD int ipv6 = made.value > 1 ? channel_take_fd(&wall->init) : -1;
	const struct listener listener = { LISTENER_FORWARD, change->pair.from };

	errno = (int)made.error;
	if (err == ERR_NONE)
		err = listeners_adopt(&change->listeners, listener, AF_INET, fd_move(&ipv4), &why);
	else
		why_format(&why, "init's answer makes no sense");
	if (err == ERR_NONE && ipv6 >= 0 && wall->network.ipv6)
		err = listeners_adopt(&change->listeners, listener, AF_INET6, fd_move(&ipv6), &why);
	go_on_if_listening(call, err, &why);
}

static void on_admitted(struct call *call, struct cursor body)
{
	struct port_change *change = call->port_change;
	struct channel *init = &call->context->wall->init;
	struct why why;

	if (!is_new(call, body))
		return;
	if (change->way == PORT_PUBLISH) {
		go_on_if_listening(call,
				   listeners_add(&change->listeners, LISTENER_PUBLISH, AF_INET,
						 change->pair.from, &why),
				   &why);
		return;
	}
	init_note_put(init, INIT_MAKE,
		      (struct init_note){ call_await(call, on_sockets_made), INIT_FORWARD_SOCKETS,
					  change->pair.from });
	job_send(call->job, init, NULL, 0);
}

static void add_port(struct call *call, enum port_way way)
{
	struct port_pair pair;
	struct why why;

	if (control_read_ports(buf_view(&call->body), way, &why, &pair) != ERR_NONE) {
		refuse(call, 400, why.text);
	} else if (call->context->policy->wall == WALL_NONE) {
		refuse(call, 409, "with --wall none the job shares the host's ports already");
	} else if (call->context->hold != HOLD_OFF || call->context->stopping) {
		refuse(call, 409,
		       call->context->stopping ? "the job is stopping"
					       : "the job is held; `postern resume` ends that");
	} else if (!(call->port_change = malloc(sizeof *call->port_change))) {
		refuse(call, 500, "out of memory");
	} else {
		*call->port_change = (struct port_change){ .way = way, .pair = pair };
		ask_signer(call, false, on_admitted);
	}
}

void route_forward(struct call *call, UNUSED struct cursor argument)
{
	add_port(call, PORT_FORWARD);
}

void route_publish(struct call *call, UNUSED struct cursor argument)
{
	add_port(call, PORT_PUBLISH);
}
