/* hold, resume, stop and quarantine. */
#include "base/say.h"
#include "control/control.h"
#include "doors/protocol.h"
#include "record/fields.h"

#include <signal.h>

static void tell_doors(struct call *call, bool hold, void (*then)(struct call *, struct cursor))
{
	struct channel *doors = call->context->doors;
	struct buf *out = channel_begin(doors, DOORS_HOLD);

	buf_add_u8(out, hold);
	buf_add_u32(out, call_await(call, then));
	channel_end(doors);
	job_send(call->job, doors, NULL, 0);
}

static void on_hold_recorded(struct call *call, UNUSED struct cursor answer)
{
	if (!call->context->stopping)
		call->context->hold = HOLD_ON;
	call_reply_json(call, call->control->freeze == FREEZE_CGROUP ? "{\"freeze\":\"cgroup\"}\n"
								     : "{\"freeze\":\"signal\"}\n");
}

static void on_doors_held(struct call *call, UNUSED struct cursor answer)
{
	const enum freeze freeze = call->control->freeze = job_freeze(call->job);
	AUTO_BUF struct buf fields = { 0 };

	fields_text(&fields, "freeze", freeze == FREEZE_CGROUP ? "cgroup" : "signal");
	/* Outside a VM, a job can undo SIGSTOP with a timer. Its doors stay shut all the same. */
	fields_flag(&fields, "best_effort", freeze == FREEZE_SIGNAL);
	call_record(call, "job.hold", &fields, on_hold_recorded);
}

static bool begin_change(struct call *call, enum hold_state from, const char *otherwise)
{
	if (call->context->hold != from || call->context->stopping) {
		call_refuse(call, 409, call->context->stopping ? "the job is stopping" : otherwise);
		return false;
	}
	call->context->hold = HOLD_CHANGING;
	return true;
}

void route_hold(struct call *call, UNUSED struct cursor argument)
{
	if (begin_change(call, HOLD_OFF, "the job is held already"))
		tell_doors(call, true, on_doors_held);
}

static void on_doors_resumed(struct call *call, UNUSED struct cursor answer)
{
	job_thaw(call->job);
	call_reply_json(call, "{}\n");
}

static void on_resume_recorded(struct call *call, UNUSED struct cursor answer)
{
	tell_doors(call, false, on_doors_resumed);
}

void route_resume(struct call *call, UNUSED struct cursor argument)
{
	if (begin_change(call, HOLD_ON, "the job is not held"))
		call_record(call, "job.resume", &(struct buf){ 0 }, on_resume_recorded);
}

static void await_end(struct call *call)
{
	call->state = CALL_WAITING;
	call->awaits_end = true;
}

void route_stop(struct call *call, UNUSED struct cursor argument)
{
	await_end(call);
	job_wind_down(call->job);
}

void route_quarantine(struct call *call, UNUSED struct cursor argument)
{
	await_end(call);
	call->context->quarantined = true;
	journal_event(call->job, "job.quarantine", &(struct buf){ 0 });
	job_stop(call->job, EXIT_SIGNAL_BASE + SIGKILL, "the job was quarantined");
}
