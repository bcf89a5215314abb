#include "signer/checkpointer.h"

#include "base/clock.h"
#include "record/audit.h"
#include "record/files.h"
#include "signer/run_log.h"

#include <fcntl.h>
#include <unistd.h>

enum { INTERVAL_MS = 1000 };

err_t checkpointer_sign(const struct key *key, const struct digest *first_leaf,
			const struct tree_head *head, struct buf *out)
{
	AUTO_BUF struct buf origin = { 0 };

	audit_add_origin(key->public.name, first_leaf, &origin);
	TRY(buf_status(&origin));
	return key_sign_checkpoint(key, buf_view(&origin), head, out);
}

static err_t write_checkpoint(struct checkpointer *checkpointer)
{
	AUTO_BUF struct buf note = { 0 };

	if (checkpointer_sign(&checkpointer->store->key, &checkpointer->first_leaf,
			      &checkpointer->head, &note) != ERR_NONE)
		return FAIL_MEMORY(&checkpointer->why);
	if (fd_write_all(checkpointer->checkpoints, buf_view(&note)) != ERR_NONE)
		return FAIL_SYS(&checkpointer->why, "cannot write the record's checkpoint");
	return ERR_NONE;
}

/* The events are synced first, so that no checkpoint outlasts the lines that it covers. */
static err_t sync_and_sign(struct checkpointer *checkpointer)
{
	if (fdatasync(checkpointer->events) < 0)
		return FAIL_SYS(&checkpointer->why, "cannot sync the record");
	TRY(write_checkpoint(checkpointer));
	if (fdatasync(checkpointer->checkpoints) < 0)
		return FAIL_SYS(&checkpointer->why, "cannot sync the record's checkpoint");
	return ERR_NONE;
}

static void *work(void *context)
{
	struct checkpointer *checkpointer = context;

	checkpointer->result = sync_and_sign(checkpointer);
	return NULL;
}

static void start_task(struct checkpointer *checkpointer)
{
	checkpointer->due_ms = clock_ms() + INTERVAL_MS;
	checkpointer->busy = pthread_create(&checkpointer->thread, NULL, work, checkpointer) == 0;
	if (!checkpointer->busy)
		(void)work(checkpointer);
}

void checkpointer_start(struct checkpointer *checkpointer, struct store *store)
{
	checkpointer->store = store;
	checkpointer->due_ms = clock_ms() + INTERVAL_MS;
}

err_t checkpointer_open(struct checkpointer *checkpointer, int folder)
{
	checkpointer->folder = folder;
	if (!checkpointer->store)
		return ERR_NONE;
	checkpointer->events = openat(folder, RECORD_EVENTS, O_RDONLY | O_CLOEXEC);
	if (checkpointer->events >= 0)
		checkpointer->checkpoints = files_create(folder, RECORD_CHECKPOINTS);
	if (checkpointer->checkpoints >= 0)
		checkpointer->log = run_log_open_file(checkpointer->store);
	return checkpointer->log < 0 ? ERR_SYS : ERR_NONE;
}

static bool has_unsigned_lines(const struct checkpointer *checkpointer,
			       const struct journal *journal)
{
	return checkpointer->log >= 0 && journal->tree.size > checkpointer->signed_size;
}

int checkpointer_wait_ms(const struct checkpointer *checkpointer, const struct journal *journal)
{
	if (!checkpointer->busy &&
	    (checkpointer->result != ERR_NONE || !has_unsigned_lines(checkpointer, journal)))
		return -1;

	const uint64_t now_ms = clock_ms();

	return now_ms < checkpointer->due_ms ? (int)(checkpointer->due_ms - now_ms) : 0;
}

static void take_head(struct checkpointer *checkpointer, const struct journal *journal)
{
	checkpointer->first_leaf = journal->first_leaf;
	checkpointer->head = merkle_head(&journal->tree);
	checkpointer->signed_size = checkpointer->head.size;
}

err_t checkpointer_tick(struct checkpointer *checkpointer, const struct journal *journal)
{
	const uint64_t now_ms = clock_ms();

	if (now_ms < checkpointer->due_ms)
		return ERR_NONE;
	if (checkpointer->busy && pthread_tryjoin_np(checkpointer->thread, NULL) != 0) {
		checkpointer->due_ms = now_ms + INTERVAL_MS;
		return ERR_NONE;
	}
	checkpointer->busy = false;
	if (checkpointer->result == ERR_NONE && has_unsigned_lines(checkpointer, journal)) {
		take_head(checkpointer, journal);
		start_task(checkpointer);
	}
	return checkpointer->busy ? ERR_NONE : checkpointer->result;
}

err_t checkpointer_rest(struct checkpointer *checkpointer)
{
	if (checkpointer->busy)
		(void)pthread_join(checkpointer->thread, NULL);
	checkpointer->busy = false;
	return checkpointer->result;
}

err_t checkpointer_finish(struct checkpointer *checkpointer, const struct journal *journal)
{
	AUTO_BUF struct buf entry = { 0 };

	TRY(checkpointer_rest(checkpointer));
	if (has_unsigned_lines(checkpointer, journal)) {
		take_head(checkpointer, journal);
		TRY(write_checkpoint(checkpointer));
	}
	if (checkpointer->signed_size == 0)
		return ERR_NONE;
	audit_add_log_entry(checkpointer->store->key.public.name, &checkpointer->first_leaf,
			    &checkpointer->head, &entry);
	if (entry.failed || run_log_append(checkpointer->log, buf_view(&entry)) != ERR_NONE)
		return FAIL_SYS(&checkpointer->why, "cannot add the run to the log in %s",
				checkpointer->store->path);
	return ERR_NONE;
}

void checkpointer_fini(struct checkpointer *checkpointer)
{
	int *const fds[] = { &checkpointer->events, &checkpointer->checkpoints, &checkpointer->log,
			     &checkpointer->folder };
	const bool is_kept =
		checkpointer_rest(checkpointer) == ERR_NONE && checkpointer->signed_size > 0;

	/* Nobody is left to tell of a failure. Sealing syncs again, and checks. */
	for (size_t i = 0; i < COUNT_OF(fds); i++) {
		if (is_kept)
			(void)fsync(*fds[i]);
		fd_drop(fds[i]);
	}
}
