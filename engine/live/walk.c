/* Finds the files of one side that may differ from their base. A round then reads the truth. */
#include "base/files.h"
#include "changes/apply/plan.h"
#include "changes/patch_path.h"
#include "changes/repository.h"
#include "changes/saved.h"
#include "changes/scan.h"
#include "confine/call.h"
#include "live/pair.h"

#include <fcntl.h>

enum { MAX_ANSWER_BYTES = 1 << 30 };

struct walk {
	struct pair *pair;
	enum side side;
	const struct strings *tops;
	struct buf path; /* absolute */
	struct strings present;
	struct walked *out;
	bool times_tell;
};

static err_t walk_folder(struct walk *walk, int parent, const char *name, bool may_be_moved);

void walked_fini(struct walked *walked)
{
	strings_fini(&walked->files);
	strings_fini(&walked->folders);
}

static const char *relative(const struct walk *walk)
{
	return path_within(buf_text(&walk->path), walk->pair->start.workspace);
}

/* The copy has its original's time of modification. */
static bool is_as_copied(const struct walk *walk, const struct start_file *old,
			 const struct stat *status)
{
	return old->mode == start_mode_of(status->st_mode) &&
	       old->size == (uint64_t)status->st_size &&
	       old->modified_ns == start_nanoseconds(status->st_mtim) &&
	       start_nanoseconds(status->st_ctim) < walk->pair->begun_ns;
}

static bool is_at_base(const struct walk *walk, int dir, const char *name, bool may_be_moved)
{
	const struct pair *pair = walk->pair;
	const char *path = relative(walk);
	const struct start_file *old =
		ledger_latest(&pair->ledger, path) ? NULL : start_find(&pair->start, path);
	const struct version base = pair_base(pair, path);
	struct stat status;
	bool same;

	if (!base.mode || fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return false;
	if (old && walk->side == SIDE_BOX)
		return !scan_compare(&pair->start, old, walk->times_tell, dir, name, &status,
				     &same) &&
		       same;
	return (old && !may_be_moved && walk->times_tell && is_as_copied(walk, old, &status)) ||
	       checkout_holds(dir, name, base.mode, base.bytes);
}

static err_t walk_entry(struct walk *walk, int dir, struct folder_entry entry, bool may_be_moved)
{
	TRY(buf_status(&walk->path));
	if (entry.type == DT_DIR)
		return walk_folder(walk, dir, entry.name, may_be_moved);
	if ((entry.type != DT_REG && entry.type != DT_LNK) ||
	    !pair_follows(walk->pair, walk->side, relative(walk), false))
		return ERR_NONE;
	if (walk->present.count == SCAN_MAX_ENTRIES)
		return ERR_LIMIT;
	TRY(strings_add(&walk->present, relative(walk)));
	return is_at_base(walk, dir, entry.name, may_be_moved)
		       ? ERR_NONE
		       : strings_add(&walk->out->files, relative(walk));
}

static err_t read_rules(struct walk *walk, int dir)
{
	struct pair *pair = walk->pair;
	AUTO_REPOSITORY struct repository repository = { 0 };

	if (*relative(walk)) {
		TRY(repository_locate(buf_text(&walk->path), &repository));
		if (repository.top)
			TRY(repository_read(&repository, &pair->rules, pair->why));
	} else {
		ignore_fini(&pair->rules);
		strings_fini(&pair->tracked);
		TRY(repository_around(pair->start.workspace, &pair->rules, pair->why, &repository));
	}
	if (repository.top)
		TRY(repository_list_tracked(&repository, pair->why, &pair->tracked));
	return repository_read_ignore_file(dir, buf_text(&walk->path), &pair->rules, pair->why);
}

/* A file's times do not show that a folder above it has taken another's place. */
static err_t walk_folder(struct walk *walk, int parent, const char *name, bool may_be_moved)
{
	const bool is_top = !*relative(walk), is_users = walk->side == SIDE_CHECKOUT;
	AUTO_BUF struct buf listing = { 0 };
	struct folder_entry entry;
	struct stat status;

	if (!is_top && (path_depth(relative(walk)) >= TREE_MAX_DEPTH ||
			!pair_follows(walk->pair, walk->side, relative(walk), true) ||
			(is_users && screen_hides(walk->pair->screen, relative(walk), true))))
		return ERR_NONE;

	AUTO_FD int dir = tree_open_folder(parent, name);

	if (dir < 0 || fstat(dir, &status) < 0 || tree_list(dir, &listing) != ERR_NONE)
		return ERR_NONE;
	may_be_moved |= !is_top && start_nanoseconds(status.st_ctim) >= walk->pair->begun_ns;
	TRY(strings_add(&walk->out->folders, relative(walk)));
	if (is_users)
		TRY(read_rules(walk, dir));
	for (struct cursor rest = buf_view(&listing); tree_next(&rest, &entry);) {
		const size_t len = path_push(&walk->path, entry.name);

		TRY(walk_entry(walk, dir, entry, may_be_moved));
		buf_truncate(&walk->path, len);
	}
	return ERR_NONE;
}

static bool is_in_tops(const struct strings *tops, const char *path, bool or_itself)
{
	AUTO_BUF struct buf folder = { 0 };

	buf_add_text(&folder, path);
	if (or_itself && paths_have(tops, path))
		return true;
	while (folder.len > 0) {
		path_pop(&folder);
		if (paths_have(tops, buf_text(&folder)))
			return true;
	}
	return false;
}

static err_t add_if_gone(struct walk *walk, const char *path)
{
	return pair_base(walk->pair, path).mode && !paths_have(&walk->present, path)
		       ? strings_add(&walk->out->files, path)
		       : ERR_NONE;
}

static err_t add_gone(struct walk *walk)
{
	const struct start *start = &walk->pair->start;
	const struct map *latest = &walk->pair->ledger.latest;

	paths_sort(&walk->present);
	for (size_t i = 0; i < walk->tops->count; i++) {
		const char *top = walk->tops->items[i];

		for (size_t at = start_seek(start, top);
		     at < start->count && !strncmp(start->files[at].path, top, strlen(top)); at++)
			if (!*top || path_within(start->files[at].path, top))
				TRY(add_if_gone(walk, start->files[at].path));
	}
	for (size_t i = 0; i < latest->count; i++) {
		const struct ledger_entry *entry = latest->entries[i].value;

		if (is_in_tops(walk->tops, entry->path, true))
			TRY(add_if_gone(walk, entry->path));
	}
	return ERR_NONE;
}

static err_t walk_tops(struct walk *walk)
{
	const struct pair *pair = walk->pair;

	walk->times_tell = scan_times_tell(pair->roots[walk->side]);
	for (size_t i = 0; i < walk->tops->count; i++) {
		const char *top = walk->tops->items[i], *name;
		AUTO_FD int parent = tree_open_parent(pair->roots[walk->side], top, false, &name);

		buf_truncate(&walk->path, 0);
		buf_addf(&walk->path, "%s%s%s", pair->start.workspace, *top ? "/" : "", top);
		TRY(buf_status(&walk->path));
		if (parent >= 0 && !is_in_tops(walk->tops, top, false))
			TRY(walk_folder(walk, parent, *top ? name : ".", *top));
	}
	return add_gone(walk);
}

static err_t walk_here(struct walk *walk, struct why *why)
{
	*why->text = '\0';

	const err_t err = walk_tops(walk);

	if (err == ERR_LIMIT && !*why->text)
		why_format(why, "there are over %d files", SCAN_MAX_ENTRIES);
	else if (err != ERR_NONE && !*why->text)
		why_format_errno(why, "cannot read %.600s", buf_text(&walk->path));
	buf_fini(&walk->path);
	strings_fini(&walk->present);
	return err;
}

static err_t answer_walk(void *context, struct why *why, struct buf *answer)
{
	struct walk *walk = context;
	AUTO_WALKED struct walked walked = { 0 };

	walk->out = &walked;

	const err_t err = walk_here(walk, why);

	walk->out = NULL;
	strings_put(&walked.files, answer);
	strings_put(&walked.folders, answer);
	return err;
}

err_t walk_side(struct pair *pair, enum side side, const struct strings *tops, struct walked *out)
{
	struct walk walk = { .pair = pair, .side = side, .tops = tops, .out = out };
	const struct grant tree = { GRANT_READ, NULL, pair->roots[SIDE_BOX] };
	const struct confined_call call = { .confinement = { HELPER_WALKER, &tree, 1 },
					    .work = answer_walk,
					    .context = &walk,
					    .max_answer_bytes = MAX_ANSWER_BYTES,
					    .max_ms = COLLECT_MAX_MS };
	AUTO_BUF struct buf answer = { 0 };

	if (side == SIDE_CHECKOUT)
		return walk_here(&walk, pair->why);
	TRY(confine_call(&call, pair->why, &answer));

	struct cursor rest = buf_view(&answer);

	if (strings_get(&rest, &out->files) || strings_get(&rest, &out->folders))
		return FAIL(pair->why, ERR_CLOSED, "cannot read the list of the box's files");
	return ERR_NONE;
}
