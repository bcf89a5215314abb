/* All that the supervisor holds. It is private to this folder; features use job/part.h. */
#pragma once

#include "job/display.h"
#include "job/name_files.h"
#include "job/part.h"
#include "wall/filter.h"
#include "wall/freezer.h"
#include "wall/streams.h"

#include <event2/event.h>
#include <signal.h>

/* Between SIGTERM and SIGKILL. */
enum { JOB_GRACE_MS = 1000 };

enum job_watch {
	WATCH_INIT,
	WATCH_DOORS,
	WATCH_PATH,
	WATCH_SIGNER,
	WATCH_SIGNALS,
	WATCH_REFUSALS,
	WATCH_ALARM,
	WATCH_TICK,
	WATCH_TIMEOUT,
	WATCHES,
};

struct job {
	struct job_context context;
	const struct job_request *request;
	const struct wall_ops *ops;
	void *wall_self, *part_selves[JOB_MAX_PARTS];
	struct policy *policy;
	char state_folder[PATH_MAX], folder[PATH_MAX];
	struct run_folder run;
	int out_fd;
	struct strings argv, variables;
	struct view view;
	struct name_files name_files;
	struct wall wall;
	struct terminal terminal;
	struct streams streams;
	struct display display;
	struct freezer freezer;
	struct strings closing_lines;

	pid_t doors_pid, path_pid;
	struct channel doors, path;
	char token[64], path_means[32];
	struct signer_link signer;
	uint64_t last_ticket, ping_ticket, ping_waited_ms;
	const char *signer_lost; /* why, once it has died or stalled */

	uint64_t ignored_signals; /* as the caller left them */
	struct event *watches[WATCHES];
	uint64_t refused[FILTER_MAX_KINDS]; /* and not yet recorded */
	uint64_t refused_in_all[FILTER_MAX_KINDS], udp_reported;

	bool recorded; /* run.start is written */
	bool ended;    /* the command has, with this status */
	bool over;     /* the loop has no more to do */
	uint64_t started_ms;
	int wait_status, start_error;
	int ending_signal; /* the last one that asked us to end, or 0 */
	int stop_code;     /* 0 unless Postern stopped the job */
	struct why stop_why;
};

/* Runs the statement that follows for each part `i` that was read and has this hook. */
#define EACH_PART(job, hook, i)                        \
	for (size_t i = 0; (i) < JOB_MAX_PARTS; (i)++) \
		if ((job)->part_selves[i] && (job)->request->parts[i]->hook)
#define CALL_PART(job, hook, i, ...) \
	(job)->request->parts[i]->hook((job)->part_selves[i], ##__VA_ARGS__)

/* The files follow in order: each calls only those above it. */

/* parts.c */
bool parts_deliver(struct job *job, uint64_t ticket, struct cursor answer);
void parts_close(struct job *job);

/* stop.c: as job_stop(), but the loop goes on. */
void job_note_stop(struct job *job, int code, const char *reason);

/* out_file.c. It is emptied only once the record is about to begin. */
MUST_USE err_t out_file_open(struct job *job, struct why *why);
MUST_USE err_t out_file_empty(const struct job *job, struct why *why);

/* own_files.c: adds to job->view. */
MUST_USE err_t own_files_protect(struct job *job, struct why *why);

/* journal.c: the supervisor's events. */
/* Returns once all events so far are written. Otherwise the job has been told to stop. */
MUST_USE err_t journal_confirm(struct job *job);
/* run.start and process.start, confirmed. */
MUST_USE err_t journal_start(struct job *job, struct why *why);
void journal_blocked(struct job *job);
void journal_ping(struct job *job);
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

/* streams.c */
/* Before the wall is built. Gives a bit for each stream that init is to reopen. */
uint8_t job_choose_streams(struct job *job);
/* Sends what is queued for init, with the job's streams. `terminal` is its private one, or -1. */
MUST_USE err_t job_send_streams(struct job *job, int terminal, struct why *why);
/* Once the job has gone. */
void job_finish_streams(struct job *job);

/* start.c. Gives 0, or an exit code with `why`. */
int job_start(struct job *job, struct why *why);

/* watch.c */
void job_watch(struct job *job);

/* advice.c. `blocked` is the record's count, which includes the doors'. */
MUST_USE err_t advice_add(const struct job *job, uint64_t blocked, struct strings *lines);

/* finish.c. Gives the exit code. */
int job_finish(struct job *job);
/* In its place: the whole record of a run that got no further than its requests. */
void job_record_fetch(struct job *job, int code);
