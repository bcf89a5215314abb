#include "record/signer/notary.h"

#include "base/clock.h"
#include "record/audit.h"
#include "record/files.h"
#include "record/signer/ledger.h"

#include <fcntl.h>
#include <unistd.h>

enum { INTERVAL_MS = 1000 };

err_t notary_sign(const struct key *key, const struct digest *first_leaf,
		  const struct tree_head *head, struct buf *out)
{
	AUTO_BUF struct buf origin = { 0 };

	audit_add_origin(key->public.name, first_leaf, &origin);
	TRY(buf_status(&origin));
	return key_sign_checkpoint(key, buf_view(&origin), head, out);
}

static err_t write_checkpoint(struct notary *notary)
{
	AUTO_BUF struct buf note = { 0 };

	if (notary_sign(&notary->store->key, &notary->first_leaf, &notary->head, &note) != ERR_NONE)
		return FAIL_MEMORY(&notary->why);
	if (fd_write_all(notary->checkpoints, buf_view(&note)) != ERR_NONE)
		return FAIL_SYS(&notary->why, "cannot write the record's checkpoint");
	return ERR_NONE;
}

/* The events are synced first, so that no checkpoint outlasts the lines that it covers. */
static err_t sync_and_sign(struct notary *notary)
{
	if (fdatasync(notary->events) < 0)
		return FAIL_SYS(&notary->why, "cannot sync the record");
	TRY(write_checkpoint(notary));
	if (fdatasync(notary->checkpoints) < 0)
		return FAIL_SYS(&notary->why, "cannot sync the record's checkpoint");
	return ERR_NONE;
}

static void *work(void *context)
{
	struct notary *notary = context;

	notary->result = notary->head.size == 0 ? store_complete_key(notary->store, &notary->why)
						: sync_and_sign(notary);
	return NULL;
}

static void start_task(struct notary *notary)
{
	notary->due_ms = clock_ms() + INTERVAL_MS;
	notary->busy = pthread_create(&notary->thread, NULL, work, notary) == 0;
	if (!notary->busy)
		(void)work(notary);
}

void notary_start(struct notary *notary, struct store *store)
{
	notary->store = store;
	notary->due_ms = clock_ms() + INTERVAL_MS;
	if (!store->key_complete)
		start_task(notary);
}

err_t notary_open(struct notary *notary, int folder)
{
	notary->folder = folder;
	if (!notary->store)
		return ERR_NONE;
	notary->events = openat(folder, RECORD_EVENTS, O_RDONLY | O_CLOEXEC);
	if (notary->events >= 0)
		notary->checkpoints = files_create(folder, RECORD_CHECKPOINTS);
	if (notary->checkpoints >= 0)
		notary->log = ledger_open_file(notary->store);
	return notary->log < 0 ? ERR_SYS : ERR_NONE;
}

static bool has_unsigned_lines(const struct notary *notary, const struct journal *journal)
{
	return notary->log >= 0 && journal->tree.size > notary->signed_size;
}

int notary_wait_ms(const struct notary *notary, const struct journal *journal)
{
	if (!notary->busy && (notary->result != ERR_NONE || !has_unsigned_lines(notary, journal)))
		return -1;

	const uint64_t now_ms = clock_ms();

	return now_ms < notary->due_ms ? (int)(notary->due_ms - now_ms) : 0;
}

static void take_head(struct notary *notary, const struct journal *journal)
{
	notary->first_leaf = journal->first_leaf;
	notary->head = merkle_head(&journal->tree);
	notary->signed_size = notary->head.size;
}

err_t notary_tick(struct notary *notary, const struct journal *journal)
{
	const uint64_t now_ms = clock_ms();

	if (now_ms < notary->due_ms)
		return ERR_NONE;
	if (notary->busy && pthread_tryjoin_np(notary->thread, NULL) != 0) {
		notary->due_ms = now_ms + INTERVAL_MS;
		return ERR_NONE;
	}
	notary->busy = false;
	if (notary->result == ERR_NONE && has_unsigned_lines(notary, journal)) {
		take_head(notary, journal);
		start_task(notary);
	}
	return notary->busy ? ERR_NONE : notary->result;
}

err_t notary_rest(struct notary *notary)
{
	if (notary->busy)
		(void)pthread_join(notary->thread, NULL);
	notary->busy = false;
	return notary->result;
}

err_t notary_finish(struct notary *notary, const struct journal *journal)
{
	AUTO_BUF struct buf entry = { 0 };

	TRY(notary_rest(notary));
	if (has_unsigned_lines(notary, journal)) {
		take_head(notary, journal);
		TRY(write_checkpoint(notary));
	}
	if (notary->signed_size == 0)
		return ERR_NONE;
	audit_add_log_entry(notary->store->key.public.name, &notary->first_leaf, &notary->head,
			    &entry);
	if (entry.failed || ledger_append(notary->log, buf_view(&entry)) != ERR_NONE)
		return FAIL_SYS(&notary->why, "cannot add the run to the log in %s",
				notary->store->path);
	return ERR_NONE;
}

void notary_fini(struct notary *notary)
{
	int *const fds[] = { &notary->events, &notary->checkpoints, &notary->log, &notary->folder };
	const bool is_kept = notary_rest(notary) == ERR_NONE && notary->signed_size > 0;

	/* Nobody is left to tell of a failure. Sealing syncs again, and checks. */
	for (size_t i = 0; i < COUNT_OF(fds); i++) {
		if (is_kept)
			(void)fsync(*fds[i]);
		fd_drop(fds[i]);
	}
}
