#include "doors/report.h"

#include "base/clock.h"
#include "doors/dns_stub.h"
#include "record/fields.h"

enum { LINGER_MS = 4, COALESCE_MS = 1000, MAX_QUEUED_BYTES = 1 << 20 };

static const char *const blocked_names[BLOCKED_KINDS] = {
	[BLOCKED_CONNECTION_LIMIT] = "connection_limit",
	[BLOCKED_NAME_LIMIT] = "name_limit",
	[BLOCKED_HANDSHAKE_LIMIT] = "handshake_limit",
	[BLOCKED_MALFORMED] = "malformed_request",
	[BLOCKED_NO_TOKEN] = "proxy_login",
};

static err_t deliver(struct doors *doors, struct message message)
{
	struct signer_answer answer;
	struct finding finding;
	uint64_t ticket;

	if (message.type == SIGNER_WRITTEN) {
		TRY(cursor_u64(&message.body, &ticket));
		inspection_confirm(doors, ticket);
		return ERR_NONE;
	}
	if (message.type == SIGNER_FINDING) {
		TRY(finding_get(message.body, &finding));
		dns_stub_take_finding(doors, &finding);
		return ERR_NONE;
	}
	if (message.type != SIGNER_ANSWER)
		return ERR_SYNTAX;
	TRY(signer_answer_get(message.body, &answer));
	attempt_take_answer(doors, &answer);
	return ERR_NONE;
}

static void on_readable(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	struct doors *doors = context;
	struct message message;
	err_t err = channel_fill(&doors->signer);

	while (err == ERR_NONE && (err = channel_next(&doors->signer, &message)) == ERR_NONE)
		err = deliver(doors, message) == ERR_NONE ? ERR_NONE : ERR_SYNTAX;
	/* With no record, nothing more may cross. */
	doors->done |= err != ERR_SHORT;
}

static void on_flush_due(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	((struct doors *)context)->answer_awaited = true;
}

static void on_blocked_due(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	report_blocked_now(context);
}

err_t report_init(struct doors *doors)
{
	const int fd = doors->signer.fd;

	if (event_assign(&doors->signer_readable, doors->loop, fd, EV_READ | EV_PERSIST,
			 on_readable, doors) ||
	    event_assign(&doors->signer_writable, doors->loop, fd, EV_WRITE, on_flush_due, doors) ||
	    evtimer_assign(&doors->flush_timer, doors->loop, on_flush_due, doors) ||
	    evtimer_assign(&doors->blocked_timer, doors->loop, on_blocked_due, doors) ||
	    event_add(&doors->signer_readable, NULL))
		return ERR_SYS;
	return ERR_NONE;
}

static err_t start_timer(struct event *timer, uint64_t ms)
{
	const struct timeval wait = clock_interval(ms);

	return evtimer_pending(timer, NULL) || event_add(timer, &wait) == 0 ? ERR_NONE : ERR_SYS;
}

err_t report_flush(struct doors *doors)
{
	TRY(buf_status(&doors->signer.out));
	if (!doors->answer_awaited)
		return doors->signer.out.len ? start_timer(&doors->flush_timer, LINGER_MS)
					     : ERR_NONE;
	doors->answer_awaited = false;
	(void)event_del(&doors->flush_timer);

	const err_t err = channel_flush(&doors->signer);

	TRY(conns_resume_inspections(doors));
	if (err == ERR_SHORT)
		return event_add(&doors->signer_writable, NULL) < 0 ? ERR_SYS : ERR_NONE;
	return err;
}

bool report_is_backed_up(const struct doors *doors)
{
	return doors->signer.out.len > MAX_QUEUED_BYTES;
}

static void send_event(struct doors *doors, const char *type, const struct buf *fields)
{
	signer_event_put(&doors->signer, &(struct signer_event){ 0, type, buf_view(fields) });
	doors->signer.out.failed |= fields->failed;
}

void report_blocked(struct doors *doors, enum blocked blocked)
{
	doors->blocked[blocked]++;
	doors->done |= start_timer(&doors->blocked_timer, COALESCE_MS) != ERR_NONE;
}

void report_blocked_now(struct doors *doors)
{
	for (size_t i = 0; i < BLOCKED_KINDS; i++) {
		AUTO_BUF struct buf fields = { 0 };

		if (doors->blocked[i] == 0)
			continue;
		fields_text(&fields, "what", blocked_names[i]);
		fields_number(&fields, "count", doors->blocked[i]);
		send_event(doors, "wall.blocked", &fields);
		doors->blocked[i] = 0;
	}
}

void report_upload_cut(struct doors *doors, uint64_t conn, const struct upload_limit *limit)
{
	AUTO_BUF struct buf fields = { 0 };

	fields_number(&fields, "conn", conn);
	fields_text(&fields, "rule", limit->rule);
	fields_number(&fields, "limit_bytes", limit->bytes);
	send_event(doors, "upload.cut", &fields);
}
