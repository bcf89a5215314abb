#include "secrets/renewal.h"

#include "base/fd.h"
#include "confine/call.h"
#include "doors/protocol.h"
#include "record/fields.h"
#include "secrets/vault.h"

#include <event2/event.h>
#include <sys/param.h>

enum { DEFAULT_INTERVAL_SECONDS = 300, EXPIRY_MARGIN_SECONDS = 60, FIRST_PAUSE_SECONDS = 10 };

static uint64_t now(void)
{
	return (uint64_t)time(NULL);
}

static uint64_t interval_of(const struct renewal *r)
{
	return r->context->policy->secret_renew_seconds ?: DEFAULT_INTERVAL_SECONDS;
}

static bool is_command(const struct renewal *r)
{
	return r->source->binding->source == SECRET_FROM_COMMAND;
}

/* A command may give the old token until its very end, so the margin halves with each try. */
static void schedule(struct renewal *r)
{
	const uint64_t moment = now(), expiry = r->source->expiry;
	const uint64_t left = expiry > moment ? expiry - moment : 0;
	const uint64_t in_time = expiry - MIN(EXPIRY_MARGIN_SECONDS, left / 2);

	r->due = moment + (r->failures ? r->pause_seconds : interval_of(r));
	r->due_cause = r->failures ? "retry" : "interval";
	if (left > 0 && in_time < r->due) {
		r->due = in_time;
		r->due_cause = "expiry";
	}
}

void renewal_init(struct renewal *r, struct job_context *context, struct source *source,
		  uint8_t index)
{
	*r = (struct renewal){ .context = context, .source = source, .index = index };
	schedule(r);
}

/* The job can earn a 401 at will, so each reading that brings nothing new doubles the pause. */
static void conclude(struct renewal *r, bool changed, const char *error)
{
	AUTO_BUF struct buf fields = { 0 };

	r->failures = error ? r->failures + 1 : 0;
	r->pause_seconds = MIN(MAX(changed ? 0 : 2 * r->pause_seconds, FIRST_PAUSE_SECONDS),
			       MIN(interval_of(r), DEFAULT_INTERVAL_SECONDS));
	r->quiet_until = now() + r->pause_seconds;
	r->rejected = false;
	schedule(r);
	/* The file may have been caught half written. */
	if (!is_command(r) && r->failures == 1)
		return;
	fields_text(&fields, "name", r->source->binding->name);
	fields_text(&fields, "cause", r->cause);
	if (error)
		fields_text(&fields, "error", error);
	else
		fields_flag(&fields, "changed", changed);
	journal_event(r->context->job, error ? "secret.stale" : "secret.renew", &fields);
	journal_send(r->context->job);
}

static void hand_over(struct renewal *r, struct cursor value)
{
	struct channel *doors = r->context->doors;
	struct buf *out = channel_begin(doors, DOORS_RENEW);

	r->ticket = (uint32_t)job_new_ticket(r->context->job);
	buf_add_u32(out, r->ticket);
	buf_add_u8(out, r->index);
	buf_add_cursor(out, value);
	channel_end(doors);
	job_send(r->context->job, doors, NULL, 0);
	buf_fini(out);
}

static void on_read(UNUSED evutil_socket_t fd, UNUSED short what, void *self)
{
	struct renewal *r = self;
	AUTO_BUF struct buf value = { .secret = true };
	struct why why;

	event_free(r->watch);
	r->watch = NULL;

	const err_t err = reading_finish(&r->reading, r->source, &why, &value);

	if (r->context->stopping)
		return;
	if (err == ERR_NONE) {
		hand_over(r, cursor_trim(buf_view(&value)));
		return;
	}
	why_format(&why, "cannot read it %s", why.text);
	conclude(r, false, why.text);
}

static bool has_changed(const struct source *source)
{
	const struct stat *then = &source->status;
	struct stat status;

	if (stat(source->path, &status) < 0)
		return then->st_mode != 0;
	return status.st_dev != then->st_dev || status.st_ino != then->st_ino ||
	       status.st_size != then->st_size || status.st_ctim.tv_sec != then->st_ctim.tv_sec ||
	       status.st_ctim.tv_nsec != then->st_ctim.tv_nsec;
}

static const char *find_cause(const struct renewal *r)
{
	if (!is_command(r) && (r->failures == 1 || has_changed(r->source)))
		return "change";
	if (r->rejected && now() >= r->quiet_until)
		return "rejection";
	return (is_command(r) || r->failures) && now() >= r->due ? r->due_cause : NULL;
}

void renewal_tick(struct renewal *r)
{
	const struct timeval limit = clock_interval(1000 * r->source->limit_seconds);
	struct why why;

	if (!r->source->renews || r->watch || r->ticket || r->context->stopping ||
	    !(r->cause = find_cause(r)))
		return;
	if (reading_start(r->source, &why, &r->reading) == ERR_NONE) {
		r->watch = event_new(r->context->loop, r->reading.fd, EV_READ, on_read, r);
		if (r->watch && event_add(r->watch, &limit) == 0)
			return;
		renewal_stop(r);
		why_format(&why, "with no memory to be had");
	}
	why_format(&why, "cannot read it %s", why.text);
	conclude(r, false, why.text);
}

bool renewal_deliver(struct renewal *r, uint64_t ticket, struct cursor answer)
{
	uint8_t outcome;
	struct why why;

	if (ticket == 0 || ticket != r->ticket || cursor_u8(&answer, &outcome) != ERR_NONE)
		return false;
	r->ticket = 0;
	if (outcome == RENEWED_TOO_OFTEN)
		why_format(&why,
			   "the run has had its %d new values; go on in a new one, with --resume",
			   VAULT_MAX_RENEWALS);
	else
		why_format(&why, "the new value is not one line of %d to %d printable characters",
			   MATCHER_MIN_TEXT_BYTES, MATCHER_MAX_TEXT_BYTES);
	conclude(r, outcome == RENEWED_CHANGED,
		 outcome == RENEWED_CHANGED || outcome == RENEWED_SAME ? NULL : why.text);
	return true;
}

void renewal_stop(struct renewal *r)
{
	if (r->watch)
		event_free(r->watch);
	r->watch = NULL;
	if (r->reading.pid > 0) {
		(void)confine_end(r->reading.pid);
		fd_drop(&r->reading.fd);
	}
	r->reading.pid = 0;
}
