/* The control API's server (docs/reference/api.md): its connections, and what the routes share. */
#pragma once

#include "base/channel.h"
#include "control/request.h"
#include "job/part.h"

#include <event2/event.h>
#include <event2/event_struct.h>
#include <sys/queue.h>

extern const struct job_part control_part;

enum call_state {
	CALL_READING,
	CALL_WAITING, /* for another of Postern's processes; it outlives a caller who hangs up */
	CALL_RUNNING, /* a command */
	CALL_CLOSING,
};

/* One connection, which carries one request. */
struct call {
	TAILQ_ENTRY(call) all;
	struct control *control;
	struct job_context *context;
	struct job *job;
	enum call_state state;
	struct channel peer;
	struct event readable, writable, timer;
	struct http_reader *reader;
	struct buf method, target, body;
	bool upgraded, hung_up, awaits_end;

	uint32_t ticket;
	void (*then)(struct call *call, struct cursor answer);
	struct box_command *command;
	struct errand *errand;
	struct port_change *port_change;
};

struct control {
	struct job_context *context;
	int fd;
	struct event accepting;
	TAILQ_HEAD(, call) calls;
	LIST_HEAD(, sink) sinks;
	size_t call_count, sink_count, running_commands;
	uint32_t last_command;
	struct strings denials;
	enum freeze freeze; /* of the last hold */
};

/* control.c */
/* Gives the ticket whose answer `then` gets. */
uint32_t call_await(struct call *call, void (*then)(struct call *call, struct cursor answer));
/* Records an event, and goes on once it is written. */
void call_record(struct call *call, const char *type, const struct buf *fields,
		 void (*then)(struct call *call, struct cursor answer));
void call_reply(struct call *call, unsigned status, const char *content_type, struct cursor body);
void call_reply_json(struct call *call, const char *json);
void call_refuse(struct call *call, unsigned status, const char *text);
/* Sends what is queued as the socket takes it; after call_close(), then closes. */
void call_flush(struct call *call);
void call_close(struct call *call);
void call_set_timer(struct call *call, uint64_t ms);

/* routes.c */
void control_route(struct call *call);

/* errand.c */
void route_errand(struct call *call, struct cursor argument);
void errand_free(struct call *call);

/* hold.c */
void route_hold(struct call *call, struct cursor argument);
void route_resume(struct call *call, struct cursor argument);
void route_stop(struct call *call, struct cursor argument);
void route_quarantine(struct call *call, struct cursor argument);

/* ports.c */
void route_forward(struct call *call, struct cursor argument);
void route_publish(struct call *call, struct cursor argument);
void port_change_free(struct call *call);

/* command_door.c */
void route_exec(struct call *call, struct cursor argument);
void route_read_file(struct call *call, struct cursor query);
void route_write_file(struct call *call, struct cursor query);
