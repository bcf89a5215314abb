#include "changes/ignored_work.h"

#include "base/files.h"
#include "base/text.h"
#include "changes/apply/ledger.h"
#include "changes/patch.h"
#include "changes/saved.h"
#include "changes/scan.h"
#include "confine/call.h"

#include <fcntl.h>
#include <fnmatch.h>

/* As git tells text from other files. */
enum { TEXT_PROBE_BYTES = 8000 };

/* Patterns for one name, with spaces between. */
static const char output[] =
	"node_modules bower_components vendor pods site-packages venv .venv .tox .nox .direnv "
	".pixi .bundle .gradle .terraform .dart_tool .yarn .pnp.* *.egg-info .eggs "
	"build _build .build *-build build-* dist out target bin obj _site .next .nuxt .output "
	".svelte-kit .astro .turbo .nx cmakefiles *cache* .hypothesis coverage* .coverage* htmlcov "
	".nyc_output test-results tmp log logs *.log *.tmp *.pid *.lock *-lock.* *.swp *~ "
	".ds_store *.py[co] *.[oad] *.so *.class *.map *.gc?? *.tsbuildinfo next-env.d.ts";

struct search {
	int run_fd, checkout_fd; /* the second may be -1 */
	struct start start;
	struct ledger ledger;
};

static bool is_output_name(struct cursor name)
{
	return name.left <= NAME_MAX && text_matches_any(name, output, FNM_CASEFOLD);
}

bool ignored_work_is_output(const char *path)
{
	for (struct cursor rest = cursor_of_text(path); rest.left > 0;)
		if (is_output_name(cursor_field(&rest, '/')))
			return true;
	return false;
}

/* The length of the outermost folder of which the rules ignore all, or else of the whole path. */
static size_t find_tree(const struct start *start, const char *path)
{
	for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
		AUTO_BUF struct buf folder = { 0 };

		buf_addf(&folder, "%s/%.*s", start->workspace, (int)(slash - path), path);
		if (ignore_covers(&start->rules, buf_text(&folder), true))
			return (size_t)(slash - path);
		(void)path_push(&folder, "-");
		if (ignore_covers(&start->rules, buf_text(&folder), false))
			return (size_t)(slash - path);
	}
	return strlen(path);
}

/* A new file is work if it is a small text. Of the user's, all are but compiled programs. */
static bool is_work(struct version job, bool user_has_one)
{
	const size_t probed = job.bytes.left < TEXT_PROBE_BYTES ? job.bytes.left : TEXT_PROBE_BYTES;
	const bool is_text = !memchr(job.bytes.at, '\0', probed);

	if (user_has_one)
		return is_text || job.mode != PATCH_MODE_PROGRAM;
	return is_text && job.mode != PATCH_MODE_LINK && job.bytes.left > 0 &&
	       job.bytes.left <= IGNORED_WORK_MAX_BYTES;
}

static bool is_unreturned_work(const struct search *search, int tree_fd, const char *path)
{
	const struct ledger_entry *entry = ledger_latest(&search->ledger, path);
	AUTO_BUF struct buf jobs = { 0 };
	AUTO_BUF struct buf users = { 0 };
	struct version job, user = { 0 };
	const bool is_read = scan_read(tree_fd, path, &job.mode, &jobs) == ERR_NONE;

	if (search->checkout_fd >= 0 &&
	    scan_read(search->checkout_fd, path, &user.mode, &users) != ERR_NONE)
		buf_truncate(&users, 0);
	if (!is_read)
		return user.mode;
	job.bytes = cursor_of(buf_text(&jobs), jobs.len);
	user.bytes = buf_view(&users);
	return job.mode && is_work(job, user.mode) && !version_equal(job, user) &&
	       !(entry && version_equal(job, ledger_version(&search->ledger, entry->job)));
}

/* `files` is sorted, so those of one tree follow each other. Many in one tree are a tool's. */
static err_t sift(const struct search *search, const struct strings *files, struct strings *out)
{
	AUTO_FD int tree_fd = tree_open_folder(search->run_fd, START_TREE);

	for (size_t first = 0, end; first < files->count; first = end) {
		const char *path = files->items[first];
		const size_t len = find_tree(&search->start, path);
		const char *slash = memrchr(path, '/', len);
		const size_t named_from = slash ? (size_t)(slash + 1 - path) : 0;

		for (end = first + 1; end < files->count; end++)
			if (strncmp(files->items[end], path, len + 1) != 0)
				break;
		for (size_t i = first; i < end && end - first <= IGNORED_WORK_MAX_FILES; i++)
			if (!ignored_work_is_output(files->items[i] + named_from) &&
			    is_unreturned_work(search, tree_fd, files->items[i]))
				TRY(strings_add(out, files->items[i]));
	}
	return ERR_NONE;
}

static err_t answer_work(void *context, struct why *why, struct buf *answer)
{
	struct search *search = context;
	AUTO_SCAN struct scan scan = { .lists_ignored = true };
	AUTO_STRINGS struct strings files = { 0 };
	AUTO_STRINGS struct strings work = { 0 };

	TRY(scan_tree(search->run_fd, &search->start, why, &scan));
	paths_sort(&scan.ignored_files);
	for (size_t i = 0; i < scan.ignored_roots.count; i++)
		if (!paths_have_beneath(&scan.ignored_files, scan.ignored_roots.items[i]))
			TRY(strings_add(&files, scan.ignored_roots.items[i]));
	for (size_t i = 0; i < scan.ignored_files.count; i++)
		TRY(strings_add(&files, scan.ignored_files.items[i]));
	paths_sort(&files);
	TRY(sift(search, &files, &work));
	strings_put(&work, answer);
	return ERR_NONE;
}

static void search_fini(struct search *search)
{
	fd_drop(&search->checkout_fd);
	start_fini(&search->start);
	ledger_fini(&search->ledger);
}

err_t ignored_work_find(int run_fd, struct why *why, struct strings *out)
{
	__attribute__((cleanup(search_fini))) struct search search = { .run_fd = run_fd,
								       .checkout_fd = -1,
								       .start = START_EMPTY };
	AUTO_BUF struct buf answer = { 0 };

	TRY(start_load(run_fd, why, &search.start));
	if (ledger_load(run_fd, &search.ledger) != ERR_NONE)
		return FAIL(why, ERR_CLOSED, "cannot read the run's " SAVED_LEDGER);
	search.checkout_fd =
		tree_open_folder(AT_FDCWD, search.ledger.workspace ?: search.start.workspace);

	const struct grant grants[] = { { GRANT_READ, NULL, run_fd },
					{ GRANT_READ, NULL, search.checkout_fd } };
	const struct confined_call call = { .confinement = { HELPER_WALKER, grants,
							     search.checkout_fd < 0 ? 1 : 2 },
					    .work = answer_work,
					    .context = &search,
					    .max_answer_bytes = PATCH_MAX_BYTES,
					    .max_ms = COLLECT_MAX_MS };

	TRY(confine_call(&call, why, &answer));

	struct cursor rest = buf_view(&answer);

	return strings_get(&rest, out) ? FAIL(why, ERR_CLOSED, "cannot list the ignored files")
				       : ERR_NONE;
}
