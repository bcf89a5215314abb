/* The supervisor's channel to the signer, and the events that only it can know. */
#include "base/build_id.h"
#include "base/clock.h"
#include "base/program.h"
#include "base/say.h"
#include "job/supervisor.h"
#include "record/control.h"
#include "record/fields.h"
#include "wall/capture.h"

void journal_lose_signer(struct job *job, const char *reason)
{
	struct why why;

	if (!job->signer_lost)
		job->signer_lost = reason;
	why_format(&why, "%s, so the record cannot be kept", reason);
	job_stop(job, EXIT_BROKEN, why.text);
}

static void lose_signer_for(struct job *job, err_t err)
{
	journal_lose_signer(job, err == ERR_LIMIT    ? "the signer stalled"
				 : err == ERR_MEMORY ? "memory ran out"
						     : "the signer died");
}

void journal_send(struct job *job)
{
	const err_t err = job->signer_lost ? ERR_NONE
					   : channel_drain(&job->signer.channel, NULL, 0,
							   clock_ms() + SIGNER_STALL_MS);

	/* A signer that hung up may have said why first; reading finds that out. */
	if (err != ERR_NONE && err != ERR_CLOSED)
		lose_signer_for(job, err);
}

void journal_receive(struct job *job, struct message message)
{
	struct signer_controlled answer;
	const char *text;
	uint64_t ticket;
	uint8_t code;

	if (message.type == SIGNER_SHOW) {
		display_event(&job->display, message.body);
		EACH_PART(job, event, i)
			CALL_PART(job, event, i, message.body);
	} else if (message.type == SIGNER_WRITTEN && !cursor_u64(&message.body, &ticket)) {
		if (ticket == job->ping_ticket)
			job->ping_ticket = 0;
		(void)parts_deliver(job, ticket, message.body);
	} else if (message.type == SIGNER_CONTROLLED &&
		   !signer_controlled_get(message.body, &answer)) {
		(void)parts_deliver(job, answer.ticket, message.body);
	} else if (message.type == SIGNER_STOP && !cursor_u8(&message.body, &code) &&
		   !cursor_string(&message.body, &text)) {
		job_stop(job, code, text);
	} else {
		journal_lose_signer(job, "the signer sent a message that makes no sense");
	}
}

err_t journal_await(struct job *job, enum signer_message type, uint64_t wait_ms,
		    struct cursor *body)
{
	const uint64_t deadline_ms = clock_ms() + wait_ms;
	struct message message;

	journal_send(job);
	while (!job->signer_lost) {
		const err_t err = channel_await(&job->signer.channel, deadline_ms, &message);

		if (err != ERR_NONE) {
			lose_signer_for(job, err);
		} else if (message.type == type) {
			*body = message.body;
			return ERR_NONE;
		} else {
			journal_receive(job, message);
			if (message.type == SIGNER_STOP && type != SIGNER_ENDED)
				return ERR_REFUSED;
		}
	}
	return ERR_CLOSED;
}

void journal_event(struct job *job, const char *type, const struct buf *fields)
{
	signer_event_put(&job->signer.channel, &(struct signer_event){ 0, type, buf_view(fields) });
	job->signer.channel.out.failed |= fields->failed;
}

uint64_t job_new_ticket(struct job *job)
{
	return ++job->last_ticket;
}

err_t journal_confirm(struct job *job)
{
	const uint64_t wanted = job_new_ticket(job);
	struct cursor body;
	uint64_t ticket = 0;

	signer_ticket_put(&job->signer.channel, SIGNER_PING, wanted);
	while (ticket != wanted) {
		TRY(journal_await(job, SIGNER_WRITTEN, SIGNER_STALL_MS, &body));
		journal_receive(job, (struct message){ SIGNER_WRITTEN, body });
		TRY(cursor_u64(&body, &ticket));
	}
	return ERR_NONE;
}

err_t journal_settle(struct job *job)
{
	struct message message;

	if (!job->recorded || journal_confirm(job) != ERR_NONE)
		return ERR_CLOSED;
	/* The loop would not wake for what has been read already. */
	while (channel_next(&job->signer.channel, &message) == ERR_NONE)
		journal_receive(job, message);
	display_flush(&job->display);
	return ERR_NONE;
}

static err_t list_off(const struct wall *wall, struct strings *off)
{
	if (!wall->enforced)
		return strings_add(off, "wall");
	if (wall->network.capture_fd < 0)
		TRY(strings_add(off, "capture"));
	if (wall->landlock.abi == 0)
		TRY(strings_add(off, "landlock"));
	return wall->unix_sockets == UNIX_SOCKETS_ALL ? strings_add(off, "unix_sockets") : ERR_NONE;
}

static err_t queue_run_start(struct job *job)
{
	static const char *const unix_sockets[] = { [UNIX_SOCKETS_OWN] = "own",
						    [UNIX_SOCKETS_REFUSED] = "refused",
						    [UNIX_SOCKETS_ALL] = "all",
						    [UNIX_SOCKETS_MEDIATED] = "mediated" };
	const struct wall *wall = &job->wall;
	AUTO_STRINGS struct strings off = { 0 };
	AUTO_BUF struct buf fields = { 0 };
	AUTO_BUF struct buf build = { 0 };

	build_id_add(&build);
	TRY(buf_status(&build));
	fields_text(&fields, "command", job->request->command);
	fields_text(&fields, "version", POSTERN_VERSION);
	fields_text(&fields, "build", buf_text(&build));
	fields_text(&fields, "wall", job->ops->name);
	fields_flag(&fields, "enforced", wall->enforced);
	fields_flag(&fields, "capture", wall->network.capture_fd >= 0);
	fields_text(&fields, "unix_sockets", unix_sockets[wall->unix_sockets]);
	fields_number(&fields, "landlock_abi", wall->enforced ? (uint64_t)wall->landlock.abi : 0);
	if (list_off(wall, &off) != ERR_NONE ||
	    (job->ops->describe && !job->context.fetched_in_vain &&
	     job->ops->describe(job->wall_self, &fields)))
		return ERR_MEMORY;
	if (*job->path_means)
		fields_text(&fields, "tunnel", job->path_means);
	EACH_PART(job, describe, i)
		CALL_PART(job, describe, i, &fields);
	fields_list(&fields, "off", &off);
	journal_event(job, "run.start", &fields);
	return ERR_NONE;
}

err_t journal_start(struct job *job, struct why *why)
{
	AUTO_BUF struct buf fields = { 0 };

	if (queue_run_start(job) != ERR_NONE)
		return FAIL_MEMORY(why);
	if (job->ops->recount && job->ops->recount(job->wall_self) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX, "cannot record what was fetched for the job");
	fields_list(&fields, "argv", &job->argv);
	if (job->request->argv && !job->context.fetched_in_vain)
		journal_event(job, "process.start", &fields);
	if (journal_confirm(job) != ERR_NONE)
		return FAIL(why, ERR_CLOSED, "%s", job->stop_why.text);
	job->recorded = true;
	return ERR_NONE;
}

void job_count_refusal(struct job *job, size_t kind)
{
	job->refused[kind]++;
	job->refused_in_all[kind]++;
}

static void report_blocked(struct job *job, const char *what, uint64_t count)
{
	AUTO_BUF struct buf fields = { 0 };

	fields_text(&fields, "what", what);
	fields_number(&fields, "count", count);
	journal_event(job, "wall.blocked", &fields);
}

void journal_blocked(struct job *job)
{
	const int capture_fd = job->wall.network.capture_fd;
	uint64_t udp = job->ops->count_udp ? job->ops->count_udp(job->wall_self) : 0;

	for (size_t kind = 0; kind < FILTER_MAX_KINDS; kind++) {
		if (job->refused[kind] > 0)
			report_blocked(job, filter_kind_name(kind), job->refused[kind]);
		job->refused[kind] = 0;
	}
	if ((job->ops->count_udp ||
	     (capture_fd >= 0 && capture_count_udp(capture_fd, &udp) == ERR_NONE)) &&
	    udp > job->udp_reported) {
		report_blocked(job, "udp", udp - job->udp_reported);
		job->udp_reported = udp;
	}
}

void journal_ping(struct job *job)
{
	if (job->ping_ticket == 0) {
		job->ping_ticket = job_new_ticket(job);
		job->ping_waited_ms = 0;
		signer_ticket_put(&job->signer.channel, SIGNER_PING, job->ping_ticket);
		return;
	}
	/* Counted in ticks, so that time spent suspended is not held against the signer. */
	job->ping_waited_ms += SIGNER_PING_MS;
	if (job->ping_waited_ms >= SIGNER_STALL_MS)
		lose_signer_for(job, ERR_LIMIT);
}
