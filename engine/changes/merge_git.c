/* Three commits in the scratch repository, and `git merge-tree`, which is what `git merge` runs. */
#include "base/files.h"
#include "base/map.h"
#include "base/text.h"
#include "changes/markers.h"
#include "changes/merge.h"
#include "changes/patch.h"
#include "changes/scratch.h"

enum { OBJECT_ID_DIGITS = 40 };

/* The trees hold only some files, so a folder would seem renamed when it is not. */
#define SETTINGS "[merge]\ndirectoryRenames = false\n"

struct merging {
	struct merge_file *const *files;
	size_t count;
	struct why *why;
	struct map by_path;
	struct scratch scratch;
};

static void merging_fini(struct merging *m)
{
	map_fini(&m->by_path);
	scratch_close(&m->scratch);
}

static err_t add_side(struct merging *m, const char *branch, size_t member)
{
	if (member == offsetof(struct merge_file, base))
		TRY(scratch_begin(&m->scratch, branch, m->why));
	else
		TRY(scratch_begin_after(&m->scratch, branch, "base", m->why));
	for (size_t i = 0; i < m->count; i++) {
		const struct version *version = (const void *)((char *)m->files[i] + member);

		if (version->mode)
			TRY(scratch_add(&m->scratch, m->files[i]->path, version->mode,
					version->bytes, m->why));
	}
	return ERR_NONE;
}

static err_t load(struct merging *m, int run_fd)
{
	for (size_t i = 0; i < m->count; i++)
		if (map_add(&m->by_path, 0, cursor_of_text(m->files[i]->path), m->files[i]))
			return FAIL_MEMORY(m->why);
	TRY(scratch_open(run_fd, true, m->why, &m->scratch));
	if (tree_write(m->scratch.fd, "config", cursor_of_text(SETTINGS)) != ERR_NONE)
		return FAIL_SYS(m->why, "cannot write to the scratch repository");
	TRY(add_side(m, "base", offsetof(struct merge_file, base)));
	TRY(add_side(m, MARKERS_OURS, offsetof(struct merge_file, ours)));
	TRY(add_side(m, MARKERS_THEIRS, offsetof(struct merge_file, theirs)));
	return scratch_import(&m->scratch, m->why);
}

static err_t find(const struct merging *m, struct cursor path, struct merge_file **out)
{
	*out = map_get(&m->by_path, 0, path);
	return *out ? ERR_NONE
		    : FAIL(m->why, ERR_SHORT, "git's merge made up the path %.*s",
			   CURSOR_ARGS(path));
}

static err_t refuse_answer(const struct merging *m)
{
	return FAIL(m->why, ERR_CLOSED, "cannot read the result of git's merge");
}

/* The answer is the tree's id, then the paths in conflict. */
static err_t merge_trees(const struct merging *m, char tree[OBJECT_ID_DIGITS + 1])
{
	AUTO_BUF struct buf answer = { 0 };
	struct git_call call = scratch_call(&m->scratch);
	struct merge_file *file;

	call.output = &answer;
	call.may_say_no = true;
	if (GIT(&call, m->why, "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages",
		MARKERS_OURS, MARKERS_THEIRS) != ERR_NONE)
		return FAIL(m->why, ERR_CLOSED, "%s (merging needs git 2.38 or later)",
			    m->why->text);

	struct cursor rest = buf_view(&answer), word = cursor_field(&rest, '\0');

	if (word.left != OBJECT_ID_DIGITS || !text_is_word(word, "") ||
	    cursor_to_text(word, OBJECT_ID_DIGITS + 1, tree) != ERR_NONE)
		return refuse_answer(m);
	while ((word = cursor_field(&rest, '\0')).left > 0) {
		TRY(find(m, word, &file));
		file->outcome = MERGE_MARKED;
	}
	return ERR_NONE;
}

static err_t take_entry(const struct merging *m, struct cursor entry, struct cursor *contents)
{
	struct cursor head;
	struct merge_file *file;

	if (cursor_until(&entry, '\t', &head) != ERR_NONE)
		return refuse_answer(m);
	TRY(find(m, entry, &file));
	file->result.mode = cursor_eat(&head, "100644 blob ")   ? PATCH_MODE_FILE
			    : cursor_eat(&head, "100755 blob ") ? PATCH_MODE_PROGRAM
			    : cursor_eat(&head, "120000 blob ") ? PATCH_MODE_LINK
								: 0;
	return file->result.mode && scratch_next_object(contents, &file->result.bytes)
		       ? ERR_NONE
		       : refuse_answer(m);
}

/* Each entry is "MODE blob ID", a tab and the path. */
static err_t read_tree(const struct merging *m, const char *tree, struct mapping *store)
{
	AUTO_BUF struct buf listing = { 0 };
	AUTO_BUF struct buf ids = { 0 };
	struct git_call call = scratch_call(&m->scratch);
	struct cursor entry, id;

	call.output = &listing;
	TRY(GIT(&call, m->why, "ls-tree", "-r", "-z", tree));
	for (struct cursor rest = buf_view(&listing); !cursor_until(&rest, '\0', &entry);) {
		if (cursor_skip(&entry, strlen("100644 blob ")) != ERR_NONE ||
		    cursor_take(&entry, OBJECT_ID_DIGITS, &id) != ERR_NONE)
			return refuse_answer(m);
		buf_addf(&ids, "%.*s\n", CURSOR_ARGS(id));
	}
	if (ids.failed)
		return FAIL_MEMORY(m->why);
	TRY(scratch_read_objects(&m->scratch, buf_view(&ids), m->why, store));
	for (size_t i = 0; i < m->count; i++)
		m->files[i]->result = (struct version){ 0, cursor_of_text("") };

	struct cursor contents = store->bytes;

	for (struct cursor rest = buf_view(&listing); !cursor_until(&rest, '\0', &entry);)
		TRY(take_entry(m, entry, &contents));
	return ERR_NONE;
}

err_t merge_with_git(const struct merge *merge, struct merge_file *const *files, size_t count,
		     struct mapping *store)
{
	__attribute__((cleanup(merging_fini))) struct merging m = {
		.files = files, .count = count, .why = merge->why, .scratch = SCRATCH_NONE
	};
	char tree[OBJECT_ID_DIGITS + 1];

	TRY(load(&m, merge->run_fd));
	TRY(merge_trees(&m, tree));
	return read_tree(&m, tree, store);
}
