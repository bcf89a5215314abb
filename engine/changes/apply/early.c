#include "changes/apply/early.h"

#include "base/files.h"
#include "base/replace.h"
#include "changes/saved.h"
#include "changes/scan.h"
#include "confine/call.h"

#include <errno.h>
#include <unistd.h>

enum { MAX_LISTS_BYTES = 1 << 30 };

err_t early_load(int run_fd, struct why *why, struct ledger *ledger)
{
	return tree_has(run_fd, SAVED_EARLY) && ledger_load(run_fd, ledger) != ERR_NONE
		       ? FAIL(why, ERR_CLOSED, "cannot read the run's " SAVED_LEDGER)
		       : ERR_NONE;
}

struct version early_base(const struct ledger *ledger, const struct start *start, const char *path)
{
	const struct ledger_entry *entry = ledger_latest(ledger, path);

	return entry ? ledger_version(ledger, entry->job) : version_at_start(start, path);
}

void standing_fini(struct standing *standing)
{
	strings_fini(&standing->at_base);
	strings_fini(&standing->at_start);
}

struct comparison {
	int run_fd;
	const struct start *start;
	const struct ledger *ledger;
};

static err_t compare(const struct comparison *c, struct standing *out)
{
	AUTO_FD int tree = tree_open_folder(c->run_fd, START_TREE);

	for (size_t i = 0; tree >= 0 && i < c->ledger->latest.count; i++) {
		const struct ledger_entry *entry = c->ledger->latest.entries[i].value;
		AUTO_BUF struct buf bytes = { 0 };
		struct version now;

		if (scan_read(tree, entry->path, &now.mode, &bytes) != ERR_NONE)
			continue;
		now.bytes = buf_view(&bytes);
		if (version_equal(now, ledger_version(c->ledger, entry->job)))
			TRY(strings_add(&out->at_base, entry->path));
		if (version_equal(now, version_at_start(c->start, entry->path)))
			TRY(strings_add(&out->at_start, entry->path));
	}
	paths_sort(&out->at_base);
	paths_sort(&out->at_start);
	return ERR_NONE;
}

static err_t answer_standing(void *comparison, UNUSED struct why *why, struct buf *answer)
{
	AUTO_STANDING struct standing standing = { 0 };

	TRY(compare(comparison, &standing));
	strings_put(&standing.at_base, answer);
	strings_put(&standing.at_start, answer);
	return ERR_NONE;
}

static err_t ask(struct comparison *c, err_t (*work)(void *, struct why *, struct buf *),
		 struct why *why, struct buf *answer)
{
	const struct grant run = { GRANT_READ, NULL, c->run_fd };
	const struct confined_call call = { .confinement = { HELPER_WALKER, &run, 1 },
					    .work = work,
					    .context = c,
					    .max_answer_bytes = MAX_LISTS_BYTES,
					    .max_ms = COLLECT_MAX_MS };

	return confine_call(&call, why, answer);
}

err_t early_compare(int run_fd, const struct start *start, const struct ledger *ledger,
		    struct why *why, struct standing *out)
{
	AUTO_BUF struct buf answer = { 0 };

	TRY(ask(&(struct comparison){ run_fd, start, ledger }, answer_standing, why, &answer));

	struct cursor rest = buf_view(&answer);

	if (strings_get(&rest, &out->at_base) || strings_get(&rest, &out->at_start))
		return FAIL(why, ERR_CLOSED, "cannot compare the box with what it has applied");
	out->is_known = true;
	return ERR_NONE;
}

static err_t answer_unapplied(void *comparison, struct why *why, struct buf *answer)
{
	struct comparison c = *(struct comparison *)comparison;
	AUTO_START struct start start = START_EMPTY;
	AUTO_STANDING struct standing standing = { 0 };
	AUTO_SCAN struct scan scan = { 0 };

	TRY(start_load(c.run_fd, why, &start));
	TRY(scan_tree(c.run_fd, &start, why, &scan));
	c.start = &start;
	TRY(compare(&c, &standing));
	for (size_t i = 0; i < scan.changed.count; i++)
		if (!paths_have(&standing.at_base, scan.changed.items[i]))
			buf_add_string(answer, scan.changed.items[i]);
	for (size_t i = 0; i < standing.at_start.count; i++)
		if (!paths_have(&standing.at_base, standing.at_start.items[i]))
			buf_add_string(answer, standing.at_start.items[i]);
	return ERR_NONE;
}

err_t early_list_unapplied(int run_fd, struct why *why)
{
	AUTO_LEDGER struct ledger ledger = { 0 };
	AUTO_BUF struct buf paths = { 0 };

	if (!tree_has(run_fd, SAVED_EARLY))
		return ERR_NONE;
	TRY(early_load(run_fd, why, &ledger));
	if (ledger.latest.count > 0)
		TRY(ask(&(struct comparison){ run_fd, NULL, &ledger }, answer_unapplied, why,
			&paths));
	if (ledger.latest.count > 0
		    ? replacement_write(run_fd, SAVED_APPLIED, buf_view(&paths), true) != ERR_NONE
		    : unlinkat(run_fd, SAVED_APPLIED, 0) < 0 && errno != ENOENT)
		return FAIL_SYS(why, "cannot write to the run's folder");
	return ERR_NONE;
}
