/* The signer's view of one running job. Messages come in; lines and answers gather to go out. */
#pragma once

#include "signer/approvals.h"
#include "signer/events.h"
#include "signer/journal.h"
#include "signer/judge.h"
#include "signer/known.h"
#include "signer/path_link.h"
#include "signer/search.h"

#include <sys/types.h>

enum { RUN_ATTEMPT_BUCKETS = 512, RUN_MAX_COPIES = 2, RUN_MAX_QUEUED_BYTES = 1 << 20 };

/* What the signer says of itself in run.start. */
struct signer_facts {
	const char *key_name; /* NULL if the run is not signed */
	uid_t uid;            /* of the run */
	bool separate_user;
	char policy_sha256[DIGEST_HEX_SIZE];
	char admin_sha256[DIGEST_HEX_SIZE]; /* or empty */
};

struct run {
	struct channel *supervisor, *doors;
	struct path_link path;
	struct known known;
	struct search_list search;
	struct pending_lookup *lookups;
	size_t lookup_count;
	struct judge judge;
	struct signer_facts facts;
	enum show_level show;
	struct journal journal;
	int copies[RUN_MAX_COPIES]; /* owned; each gets the same lines, or is -1 */

	/* What was queued before these marks depends on no unwritten line. */
	size_t supervisor_mark, doors_mark;

	struct attempt *attempts[RUN_ATTEMPT_BUCKETS]; /* those not finished, by number */
	uint64_t unfinished, last_conn;
	struct signer_summary summary;
	uint64_t unrecorded; /* attempts and events that came after the stop */
	bool saw_denial;
	struct approvals approvals;
	uint64_t widenings;

	bool started, ending;
	struct signer_end end;
	uint8_t stop_code; /* once it is set, nothing more is allowed */
	bool stop_told;
	struct why stop_why;
	bool has_gap, gap_written; /* lines were lost, so no other may follow but record.gap */
};

void run_init(struct run *run, struct channel *supervisor, struct channel *doors,
	      struct channel *path);
void run_fini(struct run *run);
const char *run_sender_name(enum sender sender);

/* Any error means that the sender broke the protocol; the run has then been stopped. */
MUST_USE err_t run_take(struct run *run, enum sender sender, const struct message *message);
/* Writes the pending lines. If that fails, the answers that depend on them are taken back. */
void run_write(struct run *run);
/* Call it after sending, before taking more messages. */
void run_mark(struct run *run);
/* Stops the run, and takes back the confirmation of its start, which is not yet sent. */
void run_refuse_start(struct run *run, uint8_t code, const char *reason);

void run_stop(struct run *run, uint8_t code, const char *format, ...) PRINTF_LIKE(3, 4);
/* Ends every unfinished attempt. */
void run_close_attempts(struct run *run);
/* Settles the exit code and adds run.end. */
void run_end(struct run *run);
/* Adds record.gap in the place of run.end. */
void run_abandon(struct run *run, const char *reason);

/* For the files that take its messages. */
void run_end_line(struct run *run, bool is_problem);
void run_add_addresses(struct buf *line, const struct addresses *addresses);
/* Whether `bytes` more leave room to close the record. If not, the run is stopped. */
bool run_has_room(struct run *run, uint64_t bytes);
