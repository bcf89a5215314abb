#include "changes/changes.h"

#include "base/files.h"
#include "base/say.h"
#include "changes/apply/early.h"
#include "changes/collector.h"
#include "changes/commits/commits.h"
#include "changes/ignored_work.h"
#include "changes/saved.h"
#include "changes/scan.h"
#include "changes/scratch.h"
#include "changes/shrink.h"
#include "confine/call.h"
#include "record/files.h"
#include "record/line.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SHA256_OF_NOTHING "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

enum { MAX_LISTED = 10, MAX_NAMED = 3 };

bool changes_is_box(int run_fd)
{
	return tree_has(run_fd, START_INDEX);
}

static err_t glance(void *run_fd, struct why *why, struct buf *answer)
{
	AUTO_START struct start start = START_EMPTY;
	AUTO_SCAN struct scan scan = { .first_only = true };

	TRY(start_load(*(int *)run_fd, why, &start));
	/* What cannot be read here is left to the collector, which may open it up. */
	if (scan_tree(*(int *)run_fd, &start, why, &scan) == ERR_NONE &&
	    scan.changed.count + scan.omitted.count == 0 && !scan.met_unreadable)
		buf_add_u64(answer, scan.ignored);
	return ERR_NONE;
}

/* Far quicker than the collector. If nothing is found, it counts the ignored files. */
static err_t find_first_change(int run_fd, struct why *why, bool *found, uint64_t *ignored)
{
	const struct grant run = { GRANT_READ, NULL, run_fd };
	const struct confined_call call = { .confinement = { HELPER_WALKER, &run, 1 },
					    .work = glance,
					    .context = &run_fd,
					    .max_answer_bytes = sizeof *ignored,
					    .max_ms = COLLECT_MAX_MS };
	AUTO_BUF struct buf answer = { 0 };

	TRY(confine_call(&call, why, &answer));

	struct cursor count = buf_view(&answer);

	*found = cursor_u64(&count, ignored) != ERR_NONE;
	return ERR_NONE;
}

/* The collector cannot write beside the record, so only these names get there, and as files. */
static err_t take_results(int run_fd)
{
	static const char *const names[] = { SAVED_FORCED, CHANGES_PATCH, SAVED_SUMMARY };
	AUTO_FD int results = tree_open_folder(run_fd, SCRATCH_FOLDER);
	struct stat status;

	for (size_t i = tree_has(results, SAVED_FORCED) ? 0 : 1; i < COUNT_OF(names); i++) {
		AUTO_FD int file = tree_open_regular(results, names[i], &status);

		if (file < 0 || renameat(results, names[i], run_fd, names[i]) < 0 ||
		    fsync(run_fd) < 0)
			return ERR_SYS;
	}
	return ERR_NONE;
}

static err_t run_helper(int run_fd, struct why *why)
{
	TRY(collector_ask(run_fd, COLLECT_ASK, cursor_of_text(""), why));
	return take_results(run_fd) ? FAIL_SYS(why, "cannot save the patch") : ERR_NONE;
}

static err_t save(int run_fd, struct why *why)
{
	struct changes none = { .sha256 = SHA256_OF_NOTHING };
	bool found;

	TRY(find_first_change(run_fd, why, &found, &none.ignored));
	if (found || none.ignored > 0)
		return run_helper(run_fd, why);
	(void)unlinkat(run_fd, CHANGES_PATCH, 0);
	if (tree_write(run_fd, CHANGES_PATCH, cursor_of_text("")) != ERR_NONE ||
	    saved_write_summary(run_fd, &none) != ERR_NONE)
		return FAIL_SYS(why, "cannot save the patch");
	return ERR_NONE;
}

err_t changes_collect(int run_fd, struct why *why, struct changes *out)
{
	if (shrink_finish(run_fd) != ERR_NONE)
		return FAIL_SYS(why, "cannot remove the box's unchanged files");
	if (saved_read_summary(run_fd, out) == ERR_NONE)
		return tree_has(run_fd, SAVED_APPLIED) ? ERR_NONE
						       : early_list_unapplied(run_fd, why);

	/* First, since it needs the files that did not change. A failure is told later. */
	const bool owes_commits = changes_is_box(run_fd) && commits_may_exist(run_fd) &&
				  commits_collect(run_fd, NULL, why) != ERR_NONE;

	why->text[0] = '\0';

	const err_t err = save(run_fd, why);
	char folder[PATH_MAX];

	if (err == ERR_NONE && saved_read_summary(run_fd, out) != ERR_NONE)
		return FAIL_SYS(why, "cannot read the patch's summary");
	if (err == ERR_NONE && !owes_commits &&
	    shrink_box(run_fd, out->files + out->omitted == 0, why) != ERR_NONE)
		say("the box keeps its unchanged files too: %s", why->text);
	if (err != ERR_NONE && changes_is_box(run_fd) &&
	    realpath(tree_path_of(run_fd).text, folder))
		why_format(why,
			   "no patch was made: %.500s. The box's files are kept in %s/" START_TREE
			   ", and `postern box --resume` goes on with them",
			   why->text, folder);
	return err ? err : early_list_unapplied(run_fd, why);
}

static bool is_recorded(int run_fd)
{
	AUTO_MAPPING struct mapping events = { 0 };

	if (mapping_open_file(run_fd, RECORD_EVENTS, &events) != ERR_NONE)
		return false;
	/* A line that a crash cut short does not count. */
	for (struct cursor rest = events.bytes, line; cursor_until(&rest, '\n', &line) == ERR_NONE;)
		if (line_has_type(line, "file.patch"))
			return true;
	return false;
}

static err_t record_patch(const struct record_place *place, const struct changes *changes,
			  struct why *why)
{
	AUTO_BUF struct buf fields = { 0 };
	struct record_append append;
	err_t err = record_append_open(place, why, &append);

	if (err != ERR_NONE)
		return err == ERR_REFUSED ? ERR_NONE : err;
	changes_fields(changes, &fields);
	record_append_event(&append, "file.patch", &fields);
	err = record_append_commit(&append, why);
	record_append_close(&append);
	return err;
}

err_t changes_settle(const struct record_place *place, struct why *why, struct changes *out)
{
	AUTO_CHANGES struct changes changes = { 0 };

	TRY(changes_collect(place->folder_fd, why, &changes));
	if (!is_recorded(place->folder_fd))
		TRY(record_patch(place, &changes, why));
	*out = changes;
	changes = (struct changes){ 0 };
	return ERR_NONE;
}

static void add_list(const struct strings *paths, size_t most, struct buf *out)
{
	for (size_t i = 0; i < paths->count && i < most; i++)
		buf_addf(out, "%s%.200s", i > 0 ? ", " : "", paths->items[i]);
	if (paths->count > most)
		buf_addf(out, ", and %zu more", paths->count - most);
}

bool changes_hold_ignored_work(int run_fd, struct buf *names)
{
	AUTO_STRINGS struct strings paths = { 0 };
	struct why why;
	const bool failed = ignored_work_find(run_fd, &why, &paths) != ERR_NONE;

	if (names)
		add_list(&paths, MAX_NAMED, names);
	return failed || paths.count > 0;
}

bool changes_are_unapplied(int run_fd)
{
	AUTO_CHANGES struct changes changes = { 0 };
	AUTO_STRINGS struct strings skipped = { 0 };
	struct why why;
	uint64_t ignored;
	bool found;

	if (!changes_is_box(run_fd))
		return false;
	if (saved_read_summary(run_fd, &changes) != ERR_NONE)
		return find_first_change(run_fd, &why, &found, &ignored) != ERR_NONE || found ||
		       commits_may_exist(run_fd) ||
		       (ignored > 0 && changes_hold_ignored_work(run_fd, NULL));
	return changes.omitted > 0 || tree_has(run_fd, SAVED_APPLYING) ||
	       commits_are_unreturned(run_fd) ||
	       (changes.files > 0 && !commits_hold_patch(run_fd) &&
		(saved_read_paths(run_fd, SAVED_APPLIED, &skipped) != ERR_NONE ||
		 skipped.count > 0)) ||
	       (changes.ignored > 0 && changes_hold_ignored_work(run_fd, NULL));
}

void changes_name_leftovers(int run_fd, struct buf *out)
{
	AUTO_CHANGES struct changes changes = { 0 };
	AUTO_BUF struct buf refs = { 0 };
	struct why why;
	bool found;

	if (!changes_is_box(run_fd) ||
	    (saved_read_summary(run_fd, &changes) != ERR_NONE &&
	     find_first_change(run_fd, &why, &found, &changes.ignored) != ERR_NONE))
		return;
	if (changes.ignored > 0)
		buf_addf(out, "%" PRIu64 " ignored file%s%s", changes.ignored,
			 changes.ignored == 1 ? "" : "s", changes.ignored_paths.count ? " (" : "");
	add_list(&changes.ignored_paths, SIZE_MAX, out);
	buf_add_text(out, changes.ignored_paths.count ? ")" : "");
	commits_name_unbrought(run_fd, &refs);
	if (refs.len > 0)
		buf_addf(out, "%sthe job's commits on %s", changes.ignored ? " and " : "",
			 buf_text(&refs));
}

void changes_fields(const struct changes *changes, struct buf *fields)
{
	fields_text(fields, "sha256", changes->sha256);
	fields_number(fields, "bytes", changes->bytes);
	fields_number(fields, "files", changes->files);
	fields_number(fields, "added", changes->added);
	fields_number(fields, "removed", changes->removed);
	fields_number(fields, "ignored", changes->ignored);
	fields_number(fields, "omitted", changes->omitted);
}

static err_t list_omitted(const struct changes *changes, const char *run_name, struct strings *out)
{
	if (changes->omitted == 0)
		return ERR_NONE;
	TRY(strings_addf(
		out, "not in the patch, but kept in runs/%s/" START_TREE " of the state folder:",
		run_name));
	for (size_t i = 0; i < changes->notes.count; i++)
		TRY(strings_addf(out, "  %s", changes->notes.items[i]));
	return changes->omitted > changes->notes.count
		       ? strings_addf(out, "  and %" PRIu64 " more",
				      changes->omitted - changes->notes.count)
		       : ERR_NONE;
}

void changes_say_omitted(const struct changes *changes, const char *run_name)
{
	AUTO_STRINGS struct strings lines = { 0 };

	if (list_omitted(changes, run_name, &lines) != ERR_NONE)
		say("some of the box's files are not in the patch");
	for (size_t i = 0; i < lines.count; i++)
		say("%s", lines.items[i]);
}

static err_t list_ignored(const struct changes *changes, const char *run_name, struct strings *out)
{
	AUTO_BUF struct buf line = { 0 };

	add_list(&changes->ignored_paths, SIZE_MAX, &line);
	TRY(buf_status(&line));
	if (line.len > 0 && !run_name)
		return strings_addf(out, "ignored, and removed with the box: %.800s",
				    buf_text(&line));
	return line.len > 0 ? strings_addf(out,
					   "ignored, but changed: %.800s (postern apply %s "
					   "--ignored -- PATH)",
					   buf_text(&line), run_name)
			    : ERR_NONE;
}

void changes_say_ignored(const struct changes *changes, const char *run_name)
{
	AUTO_STRINGS struct strings lines = { 0 };

	if (list_ignored(changes, run_name, &lines) == ERR_NONE && lines.count > 0)
		say("%s", lines.items[0]);
}

/* After rounds that were made while the box ran. */
static err_t list_unapplied(const struct strings *paths, const char *run_name, struct strings *out)
{
	if (paths->count == 0)
		return strings_addf(
			out, "all of it has been applied; postern undo %s takes it back", run_name);
	TRY(strings_add(out, "not applied yet:"));
	for (size_t i = 0; i < paths->count && i < MAX_LISTED; i++)
		TRY(strings_addf(out, "  %.300s", paths->items[i]));
	if (paths->count > MAX_LISTED)
		TRY(strings_addf(out, "  and %zu more", paths->count - MAX_LISTED));
	return strings_addf(out, "next: postern diff %s, then postern apply %s", run_name,
			    run_name);
}

err_t changes_lines(int run_fd, const struct changes *changes, const char *run_name,
		    struct strings *out)
{
	AUTO_STRINGS struct strings unapplied = { 0 };
	AUTO_BUF struct buf line = { 0 };

	if (changes->files == 0)
		buf_add_text(&line, "no files changed");
	else
		buf_addf(&line, "%" PRIu64 " file%s changed, +%" PRIu64 " -%" PRIu64,
			 changes->files, changes->files == 1 ? "" : "s", changes->added,
			 changes->removed);
	if (changes->ignored > 0)
		buf_addf(&line, "; %" PRIu64 " ignored file%s left out", changes->ignored,
			 changes->ignored == 1 ? "" : "s");
	TRY(buf_status(&line));
	TRY(strings_add(out, buf_text(&line)));
	TRY(list_ignored(changes, run_name, out));
	TRY(list_omitted(changes, run_name, out));
	if (run_name && saved_read_paths(run_fd, SAVED_APPLIED, &unapplied) == ERR_NONE)
		return list_unapplied(&unapplied, run_name, out);
	return changes->files > 0 && run_name
		       ? strings_addf(out, "next: postern diff %s, then postern apply %s", run_name,
				      run_name)
		       : ERR_NONE;
}
