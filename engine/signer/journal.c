#include "signer/journal.h"

#include "base/fd.h"
#include "record/events.h"

#include <errno.h>
#include <time.h>
#include <unistd.h>

enum { KEPT_CAPACITY_BYTES = 1 << 20 };

err_t journal_set_run(struct journal *journal, struct cursor name)
{
	for (size_t i = 0; i < name.left; i++)
		if (name.at[i] <= ' ' || name.at[i] > '~' || strchr("\"\\/", name.at[i]))
			return ERR_SYNTAX;
	return name.left > 0 ? cursor_to_text(name, sizeof journal->run, journal->run) : ERR_SYNTAX;
}

void journal_fini(struct journal *journal)
{
	fd_drop(&journal->fd);
	buf_fini(&journal->pending);
}

static struct cursor time_now(struct journal *journal)
{
	char *const zone = journal->time + JOURNAL_TIME_SIZE - 2;
	struct timespec now = { 0 };
	struct tm date;

	(void)clock_gettime(CLOCK_REALTIME, &now);
	if (now.tv_sec != journal->second || *zone != 'Z') {
		REQUIRE(gmtime_r(&now.tv_sec, &date));
		(void)strftime(journal->time, sizeof journal->time, "%Y-%m-%dT%H:%M:%S.000000Z",
			       &date);
		journal->second = now.tv_sec;
	}

	long microseconds = now.tv_nsec / 1000;

	for (char *digit = zone - 1; digit >= zone - 6; digit--, microseconds /= 10)
		*digit = (char)('0' + microseconds % 10);
	return cursor_of(journal->time, JOURNAL_TIME_SIZE - 1);
}

struct buf *journal_begin(struct journal *journal, const char *type)
{
	const struct line_head head = {
		.seq = journal->tree.size + journal->pending_count + 1,
		.ts = time_now(journal),
		.run = cursor_of_text(journal->run),
		.type = cursor_of_text(type),
	};

	REQUIRE(event_kind_of(head.type));
	journal->line_at = journal->pending.len;
	line_add_head(&journal->pending, &head);
	return &journal->pending;
}

struct cursor journal_end(struct journal *journal)
{
	buf_add(&journal->pending, "}\n", 2);
	journal->pending_count++;
	if (journal->pending.failed)
		return cursor_of("", 0);
	return cursor_of(buf_text(&journal->pending) + journal->line_at,
			 journal->pending.len - journal->line_at - 1);
}

void journal_cancel(struct journal *journal)
{
	buf_truncate(&journal->pending, journal->line_at);
}

err_t journal_write(struct journal *journal)
{
	struct cursor lines = buf_view(&journal->pending), line;

	if (journal->pending.failed) {
		errno = ENOMEM;
		return ERR_MEMORY;
	}
	if (fd_write_all(journal->fd, lines) != ERR_NONE) {
		const int cause = errno;

		/* Nothing may follow a torn line that could not be taken back. */
		if (ftruncate(journal->fd, (off_t)journal->written_bytes) < 0)
			fd_drop(&journal->fd);
		errno = cause;
		return ERR_SYS;
	}
	journal->written_bytes += lines.left;
	while (cursor_until(&lines, '\n', &line) == ERR_NONE) {
		const struct digest leaf = merkle_leaf(line);

		if (journal->tree.size == 0)
			journal->first_leaf = leaf;
		merkle_add(&journal->tree, &leaf);
	}
	return ERR_NONE;
}

void journal_clear(struct journal *journal)
{
	if (journal->pending.failed || journal->pending.capacity > KEPT_CAPACITY_BYTES)
		buf_fini(&journal->pending);
	buf_truncate(&journal->pending, 0);
	journal->pending_count = 0;
}
