#include "ssh/broker.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/say.h"
#include "record/fields.h"
#include "record/protocol.h"

#include <errno.h>
#include <event2/event.h>
#include <sys/socket.h>
#include <unistd.h>

/* An agent may wait for a touch of a key, or for a click. */
enum { AGENT_SECONDS = 120, READ_BYTES = 16 << 10 };

static const char *const reasons[SSH_REFUSALS] = {
	[SSH_UNKNOWN_HOST] = "the server's key is not known for any host of --ssh-agent",
	[SSH_BAD_PROOF] = "the server did not sign that session",
	[SSH_FORWARDED] = "the agent cannot be forwarded",
	[SSH_UNBOUND] = "it signs only to log in, for OpenSSH 8.9 or later",
	[SSH_NOT_A_SIGN_IN] = "the text is no login to the bound session",
	[SSH_OTHER_USER] = "--ssh-agent names another user",
	[SSH_OTHER_REQUEST] = "it only lists keys and signs",
};

int broker_connect(const struct broker *b)
{
	AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0 || connect(fd, (const struct sockaddr *)&b->address, sizeof b->address) < 0)
		return -1;
	return fd_move(&fd);
}

static void forget_request(struct broker *b)
{
	if (b->agent_watch)
		event_free(b->agent_watch);
	b->agent_watch = NULL;
	fd_drop(&b->agent_fd);
	buf_fini(&b->requests);
	buf_fini(&b->replies);
	b->ticket = 0;
	b->is_busy = false;
}

static void lose_helper(struct broker *b)
{
	(void)event_del(b->helper_watch);
	job_stop(b->context->job, EXIT_BROKEN, "the job's ssh agent died");
}

static void answer(struct broker *b, struct cursor reply)
{
	channel_put(&b->helper, SSH_ANSWER, reply);
	forget_request(b);
	if (channel_drain(&b->helper, NULL, 0, clock_ms() + JOB_SEND_MS) != ERR_NONE)
		lose_helper(b);
}

static void fail(struct broker *b, const char *error)
{
	AUTO_BUF struct buf fields = { 0 };

	fields_text(&fields, "error", error);
	journal_event(b->context->job, "ssh.error", &fields);
	journal_send(b->context->job);
	answer(b, cursor_of_text(""));
}

/* The first reply is to the binding, which an agent need not know. */
static void on_agent(evutil_socket_t fd, short what, void *self)
{
	struct broker *b = self;
	uint8_t *room = what & EV_READ ? buf_reserve(&b->replies, READ_BYTES) : NULL;
	const ssize_t count = room ? read(fd, room, READ_BYTES) : 0;

	if (count <= 0) {
		fail(b, what & EV_READ ? "it hung up" : "it gave no answer within two minutes");
		return;
	}
	buf_commit(&b->replies, (size_t)count);

	struct cursor rest = buf_view(&b->replies), bound, reply;

	if (b->replies.len > AGENT_MAX_REPLY_BYTES)
		fail(b, "its answer is over 128 KiB");
	else if (ssh_string(&rest, &bound) || ssh_string(&rest, &reply))
		return;
	else if (cursor_equal(reply, cursor_of((uint8_t[]){ AGENT_FAILURE }, 1)))
		fail(b, "it declined");
	else if (cursor_equal(reply, cursor_of((uint8_t[]){ AGENT_KEYS, 0, 0, 0, 0 }, 5)))
		fail(b, "it has no key for that host; add one with ssh-add");
	else
		answer(b, reply);
}

static MUST_USE err_t ask_agent(struct broker *b, struct why *why)
{
	const struct timeval limit = { .tv_sec = AGENT_SECONDS };

	b->agent_fd = broker_connect(b);
	if (b->agent_fd < 0 || send(b->agent_fd, buf_text(&b->requests), b->requests.len,
				    MSG_NOSIGNAL) != (ssize_t)b->requests.len)
		return FAIL_SYS(why, "it cannot be reached");
	b->agent_watch =
		event_new(b->context->loop, b->agent_fd, EV_READ | EV_PERSIST, on_agent, b);
	return b->agent_watch && event_add(b->agent_watch, &limit) == 0 ? ERR_NONE
									: FAIL_MEMORY(why);
}

bool broker_deliver(struct broker *b, uint64_t ticket)
{
	struct why why;

	if (ticket == 0 || ticket != b->ticket)
		return false;
	b->ticket = 0;
	if (b->requests.len == 0)
		answer(b, cursor_of_text(""));
	else if (b->context->hold != HOLD_OFF || b->context->stopping)
		fail(b, "it is not asked while the job is held or stopping");
	else if (ask_agent(b, &why) != ERR_NONE)
		fail(b, why.text);
	return true;
}

static MUST_USE err_t add_field(struct buf *fields, const char *key, struct cursor value)
{
	char text[SSH_USER_SIZE];

	if (value.left == 0)
		return ERR_NONE;
	TRY(cursor_to_text(value, sizeof text, text));
	fields_text(fields, key, text);
	return ERR_NONE;
}

static MUST_USE err_t read_denial(struct cursor body, struct buf *fields)
{
	uint8_t refusal;

	if (cursor_u8(&body, &refusal) != ERR_NONE || refusal >= SSH_REFUSALS)
		return ERR_SYNTAX;
	fields_text(fields, "reason", reasons[refusal]);
	return add_field(fields, "host_key", body);
}

static MUST_USE err_t read_ask(struct broker *b, struct message message, struct buf *fields)
{
	struct ssh_ask ask;

	if ((message.type != SSH_LIST && message.type != SSH_SIGN) ||
	    ssh_ask_get(message.body, &ask) != ERR_NONE || ask.target >= b->target_count)
		return ERR_SYNTAX;
	fields_text(fields, "host", b->targets[ask.target].destination.host.text);
	fields_number(fields, "port", b->targets[ask.target].destination.port);
	TRY(add_field(fields, "user", ask.user));
	TRY(add_field(fields, "key", ask.fingerprint));
	ssh_ask_write(message.type, &ask, &b->requests);
	return buf_status(&b->requests);
}

static MUST_USE err_t record(struct broker *b, struct message message)
{
	AUTO_BUF struct buf fields = { 0 };
	const char *type = message.type == SSH_DENY   ? "ssh.deny"
			   : message.type == SSH_SIGN ? "ssh.sign"
						      : "ssh.list";

	if (b->is_busy)
		return ERR_REFUSED;
	TRY(message.type == SSH_DENY ? read_denial(message.body, &fields)
				     : read_ask(b, message, &fields));
	TRY(buf_status(&fields));
	b->is_busy = true;
	b->ticket = job_new_ticket(b->context->job);
	signer_event_put(b->context->signer,
			 &(struct signer_event){ b->ticket, type, buf_view(&fields) });
	journal_send(b->context->job);
	return ERR_NONE;
}

static void on_helper(UNUSED evutil_socket_t fd, UNUSED short what, void *self)
{
	struct broker *b = self;
	struct message message;
	err_t err = channel_fill(&b->helper);

	while (err == ERR_NONE && (err = channel_next(&b->helper, &message)) == ERR_NONE)
		err = record(b, message) == ERR_NONE ? ERR_NONE : ERR_SYNTAX;
	if (err != ERR_SHORT)
		lose_helper(b);
}

err_t broker_begin(struct broker *b)
{
	b->helper_watch =
		event_new(b->context->loop, b->helper.fd, EV_READ | EV_PERSIST, on_helper, b);
	return b->helper_watch && event_add(b->helper_watch, NULL) == 0 ? ERR_NONE : ERR_MEMORY;
}

void broker_stop(struct broker *b)
{
	forget_request(b);
	if (b->helper_watch)
		event_free(b->helper_watch);
	b->helper_watch = NULL;
	channel_fini(&b->helper);
}
