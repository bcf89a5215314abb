#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "control/client.h"
#include "control/command_io.h"
#include "record/line.h"
#include "wire/http.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { MAX_CALLS = 256, KEPT_DENIALS = 64, REQUEST_MS = 30000, LAST_WORDS_MS = 1000 };

static void call_free(struct call *call)
{
	struct control *control = call->control;

	command_free(call);
	errand_free(call);
	port_change_free(call);
	(void)event_del(&call->readable);
	(void)event_del(&call->writable);
	(void)event_del(&call->timer);
	channel_fini(&call->peer);
	if (call->reader)
		http_reader_free(call->reader);
	buf_fini(&call->method);
	buf_fini(&call->target);
	buf_fini(&call->body);
	TAILQ_REMOVE(&control->calls, call, all);
	control->call_count--;
	free(call);
}

void call_set_timer(struct call *call, uint64_t ms)
{
	const struct timeval wait = clock_interval(ms);

	(void)(ms ? event_add(&call->timer, &wait) : event_del(&call->timer));
}

/* The work is done from the loop, so that no route has its call freed under it. */
void call_flush(struct call *call)
{
	event_active(&call->writable, EV_WRITE, 0);
}

void call_close(struct call *call)
{
	call->state = CALL_CLOSING;
	call->ticket = 0;
	call_flush(call);
}

void call_reply(struct call *call, unsigned status, const char *content_type, struct cursor body)
{
	http_write_reply(status, status == 200 ? "OK" : "Refused", content_type, body,
			 &call->peer.out);
	call_set_timer(call, REQUEST_MS);
	call_close(call);
}

void call_reply_json(struct call *call, const char *json)
{
	call_reply(call, 200, "application/json", cursor_of_text(json));
}

void call_refuse(struct call *call, unsigned status, const char *text)
{
	AUTO_BUF struct buf json = { 0 };

	buf_add_text(&json, "{\"error\":");
	text_add_json(&json, text);
	buf_add_text(&json, "}\n");
	call_reply(call, status, "application/json", buf_view(&json));
}

uint32_t call_await(struct call *call, void (*then)(struct call *call, struct cursor answer))
{
	call->state = CALL_WAITING;
	call->then = then;
	call->ticket = (uint32_t)job_new_ticket(call->job);
	return call->ticket;
}

void call_record(struct call *call, const char *type, const struct buf *fields,
		 void (*then)(struct call *call, struct cursor answer))
{
	journal_event(call->job, type, fields);
	signer_ticket_put(call->context->signer, SIGNER_PING, call_await(call, then));
	journal_send(call->job);
}

static bool control_deliver(void *self, uint64_t ticket, struct cursor answer)
{
	struct control *control = self;
	struct call *call;

	TAILQ_FOREACH(call, &control->calls, all) {
		if (ticket != 0 && call->ticket == ticket) {
			call->then(call, answer);
			return true;
		}
	}
	return false;
}

static void hang_up(struct call *call)
{
	call->hung_up = true;
	buf_fini(&call->peer.out);
	(void)event_del(&call->readable);
	if (call->state == CALL_RUNNING)
		command_abandon(call);
	else if (call->state != CALL_WAITING)
		call_free(call);
}

/* A caller may close only its sending side, and still want the answer. */
static bool has_gone(const struct call *call)
{
	struct pollfd peer = { .fd = call->peer.fd };

	return poll(&peer, 1, 0) > 0 && peer.revents & POLLHUP;
}

static void on_writable(evutil_socket_t fd, UNUSED short what, void *context)
{
	struct call *call = context;
	const err_t err = call->hung_up ? ERR_CLOSED : channel_flush(&call->peer);

	if (err == ERR_SHORT) {
		(void)event_add(&call->writable, NULL);
	} else if (err != ERR_NONE) {
		hang_up(call);
	} else if (call->state == CALL_RUNNING) {
		command_pump(call);
	} else if (call->state == CALL_CLOSING) {
		/* We read on until the caller closes, or one still sending would lose the answer.
		 */
		(void)shutdown(fd, SHUT_WR);
		call_set_timer(call, REQUEST_MS);
		(void)event_add(&call->readable, NULL);
	}
}

static err_t take_head(struct call *call, const struct http_head *head)
{
	struct cursor value;

	if (head->framing == HTTP_SIZED && head->body_bytes > CONTROL_MAX_BODY_BYTES)
		return ERR_REFUSED;
	buf_add_cursor(&call->method, head->method);
	buf_add_cursor(&call->target, head->target);
	call->upgraded =
		http_field_find(head, "Upgrade", &value) && cursor_is(value, CONTROL_UPGRADE);
	if (http_field_find(head, "Expect", &value)) {
		buf_add_text(&call->peer.out, "HTTP/1.1 100 Continue\r\n\r\n");
		call_flush(call);
	}
	return ERR_NONE;
}

/* ERR_REFUSED if the body is too long. */
static err_t read_request(struct call *call, struct cursor *in)
{
	for (struct http_piece piece = { .kind = HTTP_BODY }; piece.kind != HTTP_END;) {
		TRY(http_read(call->reader, in, &piece));
		if (piece.kind == HTTP_HEAD)
			TRY(take_head(call, piece.head));
		if (piece.kind == HTTP_BODY)
			buf_add_cursor(&call->body, piece.body);
		if (call->body.len > CONTROL_MAX_BODY_BYTES)
			return ERR_REFUSED;
	}
	return buf_status(&call->body);
}

static void take_request(struct call *call)
{
	struct cursor in = buf_view(&call->peer.in);
	const err_t err = read_request(call, &in);

	buf_consume(&call->peer.in, call->peer.in.len - in.left);
	if (err == ERR_NONE) {
		(void)event_del(&call->readable);
		call_set_timer(call, 0);
		control_route(call);
	} else if (err == ERR_REFUSED) {
		call_refuse(call, 413, "the body is over 16 MiB; send less at a time");
	} else if (err != ERR_SHORT) {
		call_refuse(call, err == ERR_LIMIT ? 431 : 400,
			    err == ERR_MEMORY ? "out of memory"
					      : http_reader_problem(call->reader));
	}
}

static void on_readable(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	struct call *call = context;
	const err_t err = channel_fill(&call->peer);

	if (err == ERR_SHORT)
		return;
	if (err != ERR_NONE) {
		(void)event_del(&call->readable);
		if (has_gone(call) || (call->state != CALL_RUNNING && call->peer.out.len == 0))
			hang_up(call);
		else if (call->state == CALL_RUNNING)
			command_caller_is_done(call);
	} else if (call->state == CALL_READING) {
		take_request(call);
	} else if (call->state == CALL_RUNNING && call->upgraded) {
		command_pump(call);
	} else {
		buf_consume(&call->peer.in, call->peer.in.len);
	}
}

static void on_timer(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	struct call *call = context;

	if (call->state == CALL_READING)
		call_refuse(call, 408, "the request took over 30 s to arrive");
	else if (call->state == CALL_RUNNING)
		command_time_out(call);
	else
		hang_up(call);
}

static bool is_own_user(int fd)
{
	struct ucred peer;
	socklen_t len = sizeof peer;

	return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &len) == 0 && peer.uid == geteuid();
}

static void on_connection(evutil_socket_t listening_fd, UNUSED short what, void *context)
{
	struct control *control = context;
	struct event_base *loop = control->context->loop;
	AUTO_FD int fd = accept4(listening_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct call *call =
		fd >= 0 && is_own_user(fd) && control->call_count < 2 * (size_t)MAX_CALLS
			? calloc(1, sizeof *call)
			: NULL;

	/* The socket stays readable, so the loop would spin. The next tick listens again. */
	if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED)
		(void)event_del(&control->accepting);
	if (!call)
		return;
	call->control = control;
	call->context = control->context;
	call->job = control->context->job;
	call->reader = http_reader_new(HTTP_REQUESTS);
	(void)event_assign(&call->readable, loop, fd, EV_READ | EV_PERSIST, on_readable, call);
	(void)event_assign(&call->writable, loop, fd, EV_WRITE, on_writable, call);
	(void)evtimer_assign(&call->timer, loop, on_timer, call);
	channel_init(&call->peer, fd_move(&fd), CONTROL_MAX_FRAME_BYTES);
	TAILQ_INSERT_TAIL(&control->calls, call, all);
	call_set_timer(call, REQUEST_MS);
	if (++control->call_count > MAX_CALLS || !call->reader ||
	    event_add(&call->readable, NULL) < 0)
		call_refuse(call, 503, "256 connections to this job are open; close some");
}

static err_t control_listen(void *self, struct why *why)
{
	struct control *control = self;
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	/* Through the folder's descriptor, since its path may be too long for a socket's. */
	(void)snprintf(address.sun_path, sizeof address.sun_path,
		       "/proc/self/fd/%d/" CONTROL_SOCKET, control->context->run->fd);
	control->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (control->fd < 0)
		return FAIL_SYS(why, "cannot make the control socket");
	(void)event_assign(&control->accepting, control->context->loop, control->fd,
			   EV_READ | EV_PERSIST, on_connection, control);
	if (bind(control->fd, (struct sockaddr *)&address, sizeof address) < 0 ||
	    listen(control->fd, MAX_CALLS) < 0 || event_add(&control->accepting, NULL) < 0)
		return FAIL_SYS(why, "cannot make the control socket in %s",
				control->context->run->path);
	return ERR_NONE;
}

static void control_note_event(void *self, struct cursor line)
{
	struct control *control = self;
	struct strings *denials = &control->denials;

	if (line_has_type(line, "policy.deny") && strings_add_cursor(denials, line) == ERR_NONE &&
	    denials->count > KEPT_DENIALS)
		strings_remove(denials, 0);
}

static void control_tick(void *self)
{
	struct control *control = self;
	struct call *call;

	if (control->fd >= 0)
		(void)event_add(&control->accepting, NULL);
	TAILQ_FOREACH(call, &control->calls, all) {
		if (call->state == CALL_RUNNING && !call->hung_up && has_gone(call)) {
			call->hung_up = true;
			call_flush(call);
		}
	}
}

static void control_close(void *self)
{
	struct control *control = self;
	struct call *call;

	if (control->fd < 0)
		return;
	(void)event_del(&control->accepting);
	fd_drop(&control->fd);
	(void)unlinkat(control->context->run->fd, CONTROL_SOCKET, 0);
	TAILQ_FOREACH(call, &control->calls, all) {
		if (call->state == CALL_RUNNING)
			command_end(call, SIGKILL, "the box stopped");
		else if (call->state != CALL_CLOSING && !call->awaits_end)
			call_refuse(call, 409, "the job has ended");
	}
}

static void control_free(void *self, int code)
{
	struct control *control = self;
	const uint64_t deadline_ms = clock_ms() + LAST_WORDS_MS;
	AUTO_BUF struct buf json = { 0 };

	buf_addf(&json, "{\"code\":%d,\"lines\":[", code);
	for (size_t i = 0; i < control->context->closing_lines->count; i++) {
		buf_add_text(&json, i ? "," : "");
		text_add_json(&json, control->context->closing_lines->items[i]);
	}
	buf_add_text(&json, "]}\n");
	for (struct call *call = TAILQ_FIRST(&control->calls), *next; call; call = next) {
		next = TAILQ_NEXT(call, all);
		if (call->awaits_end)
			call_reply_json(call, buf_text(&json));
		call->hung_up = channel_drain(&call->peer, NULL, 0, deadline_ms) != ERR_NONE;
		call_free(call);
	}
	command_free_sinks(control);
	strings_fini(&control->denials);
	free(control);
}

static err_t control_new(struct job_context *context, struct why *why, void **self)
{
	struct control *control = *self = malloc(sizeof *control);

	if (!control)
		return FAIL_MEMORY(why);
	*control = (struct control){ .context = context, .fd = -1 };
	TAILQ_INIT(&control->calls);
	return ERR_NONE;
}

const struct job_part control_part = {
	.read = control_new,
	.listen = control_listen,
	.tick = control_tick,
	.event = control_note_event,
	.deliver = control_deliver,
	.close = control_close,
	.free = control_free,
};
