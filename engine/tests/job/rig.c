#include "tests/job/rig.h"

#include "record/fields.h"

#include <event2/event.h>

struct policy policy;
struct job_request request;
struct job job;
struct channel init, doors, path, signer;
struct wall_ops wall;

static bool deliver(UNUSED void *self, uint64_t ticket, struct cursor answer)
{
	note("deliver %d+%zu ", (int)ticket, answer.left);
	return ticket == 7;
}

static void on_event(UNUSED void *self, struct cursor line)
{
	note("event %.*s ", CURSOR_ARGS(line));
}

static void on_tick(void *self)
{
	note("tick %s ", (char *)self);
	job.over = true;
}

static void on_close(UNUSED void *self)
{
	note("close ");
}

static void describe_part(UNUSED void *self, struct buf *fields)
{
	fields_flag(fields, "part", true);
}

static const struct job_part no_hooks;
const struct job_part part = { .tick = on_tick,
			       .event = on_event,
			       .deliver = deliver,
			       .close = on_close,
			       .describe = describe_part };

void begin(void)
{
	static char *words[] = { "echo", "word", NULL };

	(void)signal(SIGPIPE, SIG_IGN);
	policy = (struct policy){ .wall = WALL_NET };
	wall = (struct wall_ops){ .name = "net" };
	request = (struct job_request){ "guard", &policy, &wall, { &no_hooks, &part }, words };
	job = (struct job){ .request = &request,
			    .ops = &wall,
			    .policy = &policy,
			    .wall_self = "wall",
			    .part_selves = { "none", "part" },
			    .argv = { words, 2, 3 },
			    .terminal.master = -1,
			    .display = { true, &job.terminal },
			    .context = {
				    .loop = event_base_new(), .signal_fd = -1, .alarm_fd = -1 } };
	wall_init(&job.wall);
	streams_init(&job.streams);
	channels_join(&job.wall.init, &init);
	channels_join(&job.doors, &doors);
	channels_join(&job.path, &path);
	channels_join(&job.signer.channel, &signer);
	overhear();
}

/* Notes all that a helper has been sent. */
static void hear(struct channel *helper)
{
	struct signer_event event;
	struct init_note order;

	for (struct message m; channel_await(helper, 0, &m) == ERR_NONE;) {
		if (helper == &signer && m.type == SIGNER_EVENT &&
		    !signer_event_get(m.body, &event)) {
			note("%s ", event.type);
			note_fields(event.fields);
		} else if (helper == &signer && m.type == SIGNER_PING) {
			note("ping %d ", m.body.at[7]);
		} else if (helper == &init && m.type == INIT_SIGNAL &&
			   !init_note_get(m.body, &order)) {
			note("signal %d %u %u ", (int)order.id, order.value, order.error);
		} else {
			note("%s:", helper == &path ? "path" : helper == &doors ? "doors" : "sent");
			for (size_t i = 0; i < m.body.left; i++)
				note(m.body.at[i] < '\n' ? "%d" : "%c", m.body.at[i]);
			note(" ");
		}
	}
}

const char *outcome(void)
{
	(void)!channel_flush(&job.signer.channel);
	hear(&init);
	hear(&path);
	hear(&doors);
	hear(&signer);
	if (job.stop_code)
		note("stop %d %s", job.stop_code, job.stop_why.text);
	return noted();
}

bool confirms(struct call *call)
{
	if (call_is(call, "sendmsg") && (int)call->arguments[0] == job.signer.channel.fd) {
		signer_ticket_put(&signer, SIGNER_WRITTEN, job.last_ticket);
		CHECK(!channel_flush(&signer));
	}
	return false;
}

bool stalls(struct call *call)
{
	static time_t seconds;

	if (call_is(call, "clock_gettime"))
		*(struct timespec *)call_pointer(call, 1) = (struct timespec){ seconds, 0 };
	if (call_is(call, "poll") && (int)call->arguments[2] > 0) {
		note("waits %d ", (int)call->arguments[2]);
		seconds += (int)call->arguments[2] / 1000;
	}
	return call_is(call, "sendmsg,write")
		       ? call_gives(call, -EAGAIN)
		       : call_is(call, "clock_gettime,poll") && call_gives(call, 0);
}
