/*
 * How the supervisor reaches what the core does not know: a table for the run's wall, and one for
 * each optional part. job/start.c gives the order of the calls. Any hook may be NULL.
 */
#pragma once

#include "job/job.h"
#include "job/state.h"
#include "record/link.h"
#include "wall/wall.h"
#include "wire/resolv_conf.h"

struct job;
struct event_base;

/* Init's name for the job's own command; the others go by their tickets, which start at 1. */
enum { JOB_MAIN_ID = 0, JOB_SEND_MS = 10000 };

enum hold_state { HOLD_OFF, HOLD_CHANGING, HOLD_ON };
enum freeze { FREEZE_CGROUP, FREEZE_SIGNAL_OUTSIDE, FREEZE_SIGNAL };

/* All that a wall or a part sees of its job. It lasts until the last `free` has returned. */
struct job_context {
	struct job *job; /* for the calls below */
	const struct job_request *request;
	const struct policy *policy;
	const struct run_folder *run;
	const char *state_folder;
	const struct why *stop_why;
	const struct strings *closing_lines;
	struct wall *wall;
	struct view *view;
	struct strings *variables;
	struct channel *doors, *signer;
	struct event_base *loop;
	int signal_fd;
	bool stopping; /* the job has had SIGTERM, and has a moment left */

	/* A hook may change these. */
	const char *folder;       /* where commands start, as the job sees it */
	const char *trust_folder; /* where the job may be shown files of ours */
	const char *inspector;    /* a program that stands in for the doors, or NULL */
	const char *path_program; /* one that stands in for postern-path, or NULL */
	const struct private_view *private_view;
	const struct search_list *search; /* NULL, or the path's own in place of the machine's */
	bool can_mediate; /* a part will serve the filter if the wall has UNIX_SOCKETS_MEDIATED */
	int alarm_fd;     /* -1, or it becomes readable when a limit must stop the job */
	int exit_code;    /* for a failure that knows better than its stage */
	bool fetched_in_vain; /* `prepare` failed, and `recount` has requests for a record */
	enum hold_state hold;
	bool quarantined;
	bool discarded;       /* the run is removed at its end */
	struct strings notes; /* for the user at the end, not for the record */
};

struct wall_ops {
	const char *name;
	/* `self` goes to the other hooks. If it is set, `free` gets it even after a failure. */
	err_t (*prepare)(struct job_context *context, struct why *why, void **self);
	/* In place of the caller's variables. */
	err_t (*variables)(void *self, struct strings *out);
	/* Just after wall_start(), and just after wall_await(). */
	err_t (*build)(void *self, struct why *why);
	err_t (*built)(void *self, struct why *why);
	/* Adds to the fields of run.start. */
	err_t (*describe)(void *self, struct buf *fields);
	/* Adds events, just after run.start, for what `prepare` had to fetch. */
	err_t (*recount)(void *self);
	/* Once the record has begun. Returns when commands can run. */
	err_t (*boot)(void *self, struct why *why);
	void (*tick)(void *self);
	/* A message on init's channel that init itself would not send. */
	err_t (*receive)(void *self, struct message message);
	/* Stops or continues the whole job from outside, where its own init is not trusted to. */
	void (*signal)(void *self, int number);
	/* The datagrams refused so far, where the host's capture does not see them. */
	uint64_t (*count_udp)(void *self);
	/* Why alarm_fd fired, or else why init went. Gives the exit code, or 0 if it cannot say. */
	int (*explain_stop)(void *self, bool alarm, struct why *why);
	void (*explain_not_found)(void *self, const char *command, struct why *why);
	/* Ends a job that must outlive its doors. Without this hook, the job is killed first. */
	void (*finish)(void *self);
	/* Once the job has gone: records what it left, and adds lines to the summary. */
	err_t (*collect)(void *self, struct why *why, struct strings *lines);
	void (*free)(void *self);
};

/* The walls that the core builds by itself. */
extern const struct wall_ops no_wall, net_wall;

struct job_part {
	/* Before any other process starts. `self` is as for a wall. */
	err_t (*read)(struct job_context *context, struct why *why, void **self);
	/* Adds to the path's set-up, which is wiped. */
	void (*set_up_path)(void *self, struct buf *setup);
	/* Once the job's variables are known. Adds to the doors' set-up, which is wiped. */
	err_t (*set_up_doors)(void *self, struct buf *setup, struct why *why);
	/* Before the wall is built. `reply` is the inspector's, or empty. */
	err_t (*equip)(void *self, struct cursor reply, struct why *why);
	/* Just before the record begins. */
	err_t (*listen)(void *self, struct why *why);
	/* Adds to the fields of run.start. */
	void (*describe)(void *self, struct buf *fields);
	void (*tick)(void *self);
	/* A line of the record that is shown. */
	void (*event)(void *self, struct cursor line);
	/* An answer from init, the doors or the signer. False if the ticket is not this part's. */
	bool (*deliver)(void *self, uint64_t ticket, struct cursor answer);
	/* Once the job has gone. It may be called more than once. */
	void (*close)(void *self);
	/* Last of all, when the run's folder is free. */
	void (*free)(void *self, int exit_code);
};

/* parts.c */
/* The `self` of one of this run's parts. */
void *job_part(const struct job *job, const struct job_part *part);
void job_explain_start_error(const struct job *job, const char *command, const char *folder,
			     int error, struct why *why);

/* stop.c */
/* Ends the run with this exit code. The first reason stands. */
void job_stop(struct job *job, int code, const char *reason);
/* Sends what is queued for init or a helper. If it is not taken in time, the job is stopped. */
void job_send(struct job *job, struct channel *channel, const int *fds, size_t fd_count);

/* journal.c. Each gives up the signer if it cannot be reached. */
void journal_event(struct job *job, const char *type, const struct buf *fields);
void journal_send(struct job *job);
/* Waits until the signer has written all so far. ERR_CLOSED if the record is not being kept. */
MUST_USE err_t journal_settle(struct job *job);
uint64_t job_new_ticket(struct job *job);
/* `kind` is a row of wall/refusals.c. */
void job_count_refusal(struct job *job, size_t kind);

/* hold.c */
void job_signal(struct job *job, uint32_t id, int number, bool whole_group);
enum freeze job_freeze(struct job *job);
void job_thaw(struct job *job);
/* Closes the network, and gives the job's processes a moment to end by themselves. */
void job_wind_down(struct job *job);
/* For a wall whose `finish` takes a while: gives the terminal back, and takes no more requests. */
void job_leave_user(struct job *job);

/* signals.c: the next signal on signal_fd that asks us to end, or 0. Others are dropped. */
int job_take_ending_signal(struct job *job);
