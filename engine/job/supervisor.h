/* All that the supervisor holds, shared by the files that start, watch and finish a job. */
#pragma once

#include "control/control.h"
#include "job/display.h"
#include "job/job.h"
#include "job/state.h"
#include "record/link.h"
#include "wall/filter.h"
#include "wall/freezer.h"
#include "wall/wall.h"

#include <event2/event.h>
#include <signal.h>

/* Init's name for the job's own command; the others go by their tickets, which start at 1. */
enum { JOB_MAIN_ID = 0, JOB_SEND_MS = 10000 };

enum job_watch {
	WATCH_INIT,
	WATCH_DOORS,
	WATCH_SIGNER,
	WATCH_SIGNALS,
	WATCH_REFUSALS,
	WATCH_BOX,
	WATCH_TICK,
	WATCH_TIMEOUT,
	WATCHES,
};

struct job {
	const struct job_request *request;
	struct policy *policy;
	struct event_base *loop;
	char state_folder[PATH_MAX], folder[PATH_MAX];
	struct run_folder run;
	int out_fd;
	struct secrets *secrets;
	struct box *box; /* NULL unless the wall is "files" or "vm" */
	struct vm *vm;
	struct strings argv, variables;
	struct view view;
	struct wall wall;
	struct terminal terminal;
	struct display display;
	struct control control;
	struct freezer freezer;
	struct strings closing_lines;

	pid_t doors_pid;
	struct channel doors;
	char token[64];
	struct signer_link signer;
	uint64_t last_ticket, ping_ticket, ping_waited_ms;
	const char *signer_lost; /* why, once it has died or stalled */

	uint64_t ignored_signals; /* as the caller left them */
	int signal_fd;
	struct event *watches[WATCHES];
	uint64_t refused[FILTER_MAX_KINDS], udp_reported;

	bool recorded; /* run.start is written */
	bool ended;    /* the command has, with this status */
	bool over;     /* the loop has no more to do */
	bool stopping; /* it has had SIGTERM, and has a moment left */
	bool quarantined;
	int wait_status, start_error;
	int stop_code; /* 0 unless Postern stopped the job */
	struct why stop_why;
};

/* job.c */
/* Where commands start, as the job sees it. */
const char *job_folder(const struct job *job);
const char *job_wall_name(const struct job *job);
/* Sends what is queued for init or the doors. If it is not taken in time, the job is stopped. */
void job_send(struct job *job, struct channel *channel, const int *fds, size_t fd_count);
void job_explain_start_error(const struct job *job, const char *command, const char *folder,
			     int error, struct why *why);

/* start.c. Gives 0, or an exit code with `why`. */
int job_start(struct job *job, struct why *why);

/* variables.c */
/* Takes the proxy password out of our own environment, and into the policy's path. */
MUST_USE err_t variables_take_password(struct policy *policy, struct why *why);
/* The caller's variables, less those that hold a proxy's password. */
MUST_USE err_t variables_inherit(const struct policy *policy, struct strings *out);
/* In place of any proxy settings that are there. */
MUST_USE err_t variables_add_proxy(struct job *job);
/* A proxy variable that the caller has set, as NAME=VALUE, or NULL. */
const char *variables_find_proxy(void);
void variables_wipe_proxy_logins(void);

/* out_file.c. It is emptied only once the job is sure to start. */
MUST_USE err_t out_file_open(struct job *job, struct why *why);

/* own_files.c: fills job->view. */
MUST_USE err_t own_files_protect(struct job *job, struct why *why);

/* journal.c: the supervisor's events. Each gives up the signer if it cannot be reached. */
void journal_event(struct job *job, const char *type, const struct buf *fields);
/* Returns once all events so far are written. Otherwise the job has been told to stop. */
MUST_USE err_t journal_confirm(struct job *job);
/* run.start and process.start, confirmed. */
MUST_USE err_t journal_start(struct job *job, struct why *why);
void journal_blocked(struct job *job);
void journal_ping(struct job *job);
void journal_send(struct job *job);
/* Handles any message from the signer but the one that the caller waits for. */
void journal_receive(struct job *job, struct message message);
MUST_USE err_t journal_await(struct job *job, enum signer_message type, uint64_t wait_ms,
			     struct cursor *body);
void journal_lose_signer(struct job *job, const char *reason);

/* signals.c */
void signals_note_inherited(struct job *job);
MUST_USE err_t signals_catch(struct job *job, struct why *why);
void signals_forward(struct job *job);
/* The job has stopped itself, or was stopped from its terminal. */
void signals_follow_stop(struct job *job);
void signals_send_to(struct job *job, uint32_t id, int number, bool whole_group);

/* watch.c */
void job_watch(struct job *job);
/* Ends the run with this exit code. The first reason stands. */
void job_stop(struct job *job, int code, const char *reason);

/* Closes the network, and gives the job's processes a moment to end by themselves. */
void job_wind_down(struct job *job);
void job_thaw(struct job *job);

/* finish.c. Gives the exit code. */
int job_finish(struct job *job);
