/* A whole signer, with real sockets and files, on a pretended machine. The test is its peers. */
#pragma once

#include "signer/serve.h"
#include "tests/support/pretend.h"
#include "tests/support/record.h"

#define PUBLIC "44.128.0.80"
#define SERVED_ID "0123456789abcdef0123456789abcdef"
#define SERVED_POLICY "version = 1\n[policy]\ndefault = \"ask\"\nallow = [\"44.128.0.80\"]\n"

enum { SERVED_UID = 1000 };

struct served {
	char state[32];
	int state_fd, folder; /* the run's is STATE/job */
	struct store store;
	uid_t caller_uid;
	struct channel supervisor, doors, path;
	struct buf told, file;
	size_t told_bytes;

	bool counts_children; /* in place of fork() */
	pid_t children, ended_child;
	int listener; /* with one, confinement expects to be in a child of the service */
};

extern struct served served;

/* Ends any signer before it. */
void served_begin(void);
void served_begin_as_service(void);
/* Hangs up, and waits for the signer. */
void served_hang_up(void);
void served_end(void);

/* Starts a signer, and says nothing yet. */
void served_call(void);
/* The run's folder or, for a service, its copy of the record. */
int served_open_place(void);
/* Calls, and sends SIGNER_OPEN with `fd_count` of the doors, the path, `place` and `out`. */
void served_open_with(struct signer_open open, size_t fd_count, int place, int out);
void served_open(void);
void served_event(const char *type);
/* Opens, and has the start confirmed. */
void served_start(void);
/* Ends the run as its supervisor and doors would. */
void served_finish(void);
/* Calls, and sends the request with the run's folder, or with its copy to a service. */
void served_request(struct signer_request request);

/* These queue a message of the doors', or for the second of the path's: it has reached PUBLIC. */
void served_ask(uint64_t conn, const char *destination);
void served_report_dial(uint64_t conn);
void served_report(uint64_t conn, enum outcome outcome);

/* Sends what the peers have queued, and lets `ms` pass. */
void served_run(uint64_t ms);
/* The same, and gives the logged calls, the new lines and the messages since the last time. */
const char *served_told(uint64_t ms);
#define EXPECT_AFTER(ms, wanted) EXPECT_WHOLE(served_told(ms), wanted)

/* Of a path below the state folder. The text is empty if it is missing, and lasts one call. */
const char *served_file(const char *path);
size_t served_count_lines(const char *path);
void served_write(const char *path, const char *text);
