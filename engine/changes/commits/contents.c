/* The files that crossing commits hold, as the judge and the record need them. */
#include "base/files.h"
#include "base/text.h"
#include "changes/commits/crossing.h"
#include "changes/commits/lfs.h"
#include "changes/patch.h"
#include "record/digest.h"

#include <fcntl.h>

#define MAX_CONTENTS_BYTES (1ULL << 30)
#define MAX_LFS_BYTES (16ULL << 30)
#define IN_STEPS "; bring an earlier commit first, with --from"

/* No policy, trust file or link is larger, and only those are judged by what they hold. */
enum { MAX_JUDGED_BYTES = 4 << 20, MAX_CHANGED_PATHS = 1000000 };

static err_t list_steps(struct branching *b, struct crossing *crossing)
{
	const struct graph *graph = &crossing->graph;
	const struct id base = graph_base(graph, &crossing->tip);
	AUTO_BUF struct buf ids = { 0 };

	for (size_t i = graph->commits.count; i-- > 0;)
		buf_addf(&ids, "%s\n", graph_at(graph, i)->id.text);
	if (ids.failed)
		return FAIL_MEMORY(b->why);
	/* Against every parent, or a merge could undo the user's own fix and show nothing. */
	TRY(STORE_GIT(&crossing->store, buf_view(&ids), &crossing->steps, "diff-tree", "--stdin",
		      "-r", "-z", "-m", "--root", "--no-renames", "--ignore-submodules=none"));
	if (graph->commits.count < 2)
		return ERR_NONE;
	buf_add_string(&crossing->sum, crossing->tip.text);
	return store_compare(&crossing->store, &base, &crossing->tip, &crossing->sum);
}

static err_t want(struct branching *b, struct crossing *crossing, uint32_t mode,
		  const struct id *id, bool is_new)
{
	if (!mode || mode == MODE_SUBMODULE)
		return ERR_NONE;

	struct blob *blob = map_get(&crossing->blobs, 0, cursor_of_text(id->text));

	if (!blob) {
		blob = arena_take(&b->memory, sizeof *blob);
		if (!blob)
			return ERR_MEMORY;
		*blob = (struct blob){ .id = *id, .contents = cursor_of_text("") };
		TRY(map_add(&crossing->blobs, 0, cursor_of_text(blob->id.text), blob));
	}
	blob->is_new |= is_new;
	return ERR_NONE;
}

static err_t want_all(struct branching *b, struct crossing *crossing, struct cursor in)
{
	struct difference entry;
	size_t count = 0;

	for (const char *commit; in.left > 0;) {
		TRY(cursor_string(&in, &commit));
		for (err_t err; (err = difference_read(&in, &entry)) != ERR_SHORT;) {
			TRY(err);
			if (++count > MAX_CHANGED_PATHS)
				return FAIL(b->why, ERR_REFUSED,
					    "the commits change over %d paths in all" IN_STEPS,
					    MAX_CHANGED_PATHS);
			TRY(want(b, crossing, entry.old_mode, &entry.old, false));
			TRY(want(b, crossing, entry.new_mode, &entry.new, true));
		}
	}
	return ERR_NONE;
}

static struct blob *blob_at(const struct crossing *crossing, size_t at)
{
	return crossing->blobs.entries[at].value;
}

/* Sizes come first, because a small object can unpack to a huge one. */
static err_t choose_readable(struct branching *b, struct crossing *crossing, struct buf *out)
{
	AUTO_BUF struct buf ids = { 0 };
	AUTO_BUF struct buf sizes = { 0 };
	uint64_t total = 0, size;

	for (size_t i = 0; i < crossing->blobs.count; i++)
		buf_addf(&ids, "%s\n", blob_at(crossing, i)->id.text);
	TRY(buf_status(&ids));
	TRY(STORE_GIT(&crossing->store, buf_view(&ids), &sizes, "cat-file",
		      "--batch-check=%(objectsize)", "--buffer"));

	struct cursor rest = buf_view(&sizes);

	for (size_t i = 0; i < crossing->blobs.count; i++) {
		struct blob *blob = blob_at(crossing, i);
		const err_t err = cursor_decimal(
			cursor_field(&rest, '\n'),
			blob->is_new ? PATCH_MAX_FILE_BYTES : MAX_JUDGED_BYTES, &size);

		if (err != ERR_NONE) {
			blob->fault =
				err == ERR_LIMIT ? "over 128 MiB" : "its contents are missing";
			continue;
		}
		total += size;
		buf_addf(out, "%s\n", blob->id.text);
	}
	if (total > MAX_CONTENTS_BYTES)
		return FAIL(b->why, ERR_REFUSED, "the commits' files are over 1 GiB" IN_STEPS);
	return buf_status(out);
}

static err_t read_blobs(struct branching *b, struct crossing *crossing)
{
	AUTO_BUF struct buf ids = { 0 };
	AUTO_FD int fd = store_temporary(&crossing->store);
	struct object object;

	TRY(fd < 0 ? ERR_SYS : choose_readable(b, crossing, &ids));

	struct git_call call = store_call(&crossing->store, buf_view(&ids), NULL);

	call.output_fd = fd;
	TRY(GIT(&call, b->why, "cat-file", "--batch", "--buffer"));
	TRY(mapping_open(fd, &crossing->contents));
	for (struct cursor rest = crossing->contents.bytes; rest.left > 0;) {
		TRY(object_read(&rest, &object));

		struct blob *blob = map_get(&crossing->blobs, 0, object.id);
		const struct digest digest = digest_of(object.bytes);

		if (!blob)
			return ERR_SYNTAX;
		blob->contents = object.bytes;
		digest_format(&digest, blob->sha256);
	}
	return ERR_NONE;
}

static err_t find_lfs_folder(struct branching *b, struct crossing *crossing)
{
	AUTO_BUF struct buf setting = { 0 };

	TRY(USER_GIT(&crossing->user, ((struct git_call){ .may_say_no = true, .output = &setting }),
		     b->why, "config", "-z", "--get", "lfs.storage"));

	AUTO_FREE char *storage = repository_resolve(
		crossing->user.common_folder, *buf_text(&setting) ? buf_text(&setting) : "lfs");
	AUTO_FREE char *objects = storage ? repository_resolve(storage, "objects") : NULL;

	if (!objects)
		return ERR_MEMORY;
	buf_add_text(&crossing->lfs_folder, objects);
	return buf_status(&crossing->lfs_folder);
}

static int open_in_box(const struct crossing *crossing, const struct lfs_pointer *pointer)
{
	const int fd = lfs_open(crossing->store.fd, LFS_OBJECTS, pointer);

	return fd < 0 ? lfs_open(crossing->git_fd, LFS_OBJECTS, pointer) : fd;
}

/* What a checkout will write is what counts, and the job names its LFS objects as it likes. */
static err_t look_behind(struct branching *b, struct crossing *crossing, struct blob *blob,
			 uint64_t *total)
{
	AUTO_FD int folder = tree_open_folder(AT_FDCWD, buf_text(&crossing->lfs_folder));
	AUTO_FD int users = lfs_open(folder, ".", &blob->pointer);
	AUTO_FD int fd = users < 0 ? open_in_box(crossing, &blob->pointer) : fd_move(&users);
	AUTO_MAPPING struct mapping contents = { 0 };

	memcpy(blob->sha256, blob->pointer.oid, sizeof blob->sha256);
	if (fd < 0) {
		blob->lacks_lfs = true;
		return ERR_NONE;
	}
	blob->needs_lfs = folder < 0 || !tree_has(folder, lfs_pointer_path(&blob->pointer).text);
	*total += blob->needs_lfs ? blob->pointer.size : 0;
	if (*total > MAX_LFS_BYTES)
		return FAIL(b->why, ERR_REFUSED, "the commits' LFS files are over 16 GiB" IN_STEPS);
	TRY(mapping_open(fd, &contents));
	if (blob->needs_lfs && !lfs_matches(contents.bytes, &blob->pointer))
		blob->fault = "its LFS object is not what its pointer says";
	if (contents.bytes.left <= MAX_JUDGED_BYTES)
		blob->behind =
			cursor_of(arena_copy(&b->memory, contents.bytes), contents.bytes.left);
	return blob->behind.left && !blob->behind.at ? ERR_MEMORY : ERR_NONE;
}

err_t contents_read(struct branching *b, struct crossing *crossing)
{
	uint64_t lfs_bytes = 0;

	TRY(list_steps(b, crossing));
	TRY(want_all(b, crossing, buf_view(&crossing->steps)));
	TRY(want_all(b, crossing, buf_view(&crossing->sum)));
	TRY(read_blobs(b, crossing));
	for (size_t i = 0; i < crossing->blobs.count; i++) {
		struct blob *blob = blob_at(crossing, i);

		if (!blob->is_new || !lfs_pointer_read(blob->contents, &blob->pointer))
			continue;
		if (crossing->lfs_folder.len == 0)
			TRY(find_lfs_folder(b, crossing));
		TRY(look_behind(b, crossing, blob, &lfs_bytes));
	}
	return ERR_NONE;
}

static err_t bring_one(const struct crossing *crossing, const struct lfs_pointer *pointer)
{
	AUTO_FD int fd = open_in_box(crossing, pointer);
	AUTO_MAPPING struct mapping contents = { 0 };

	TRY(fd < 0 ? ERR_SYS : mapping_open(fd, &contents));
	TRY(tree_make(AT_FDCWD, buf_text(&crossing->lfs_folder), 0777));

	AUTO_FD int folder = tree_open_folder(AT_FDCWD, buf_text(&crossing->lfs_folder));

	return folder < 0 ? ERR_SYS : lfs_install(folder, pointer, contents.bytes);
}

err_t contents_bring_lfs(struct branching *b, const struct crossing *crossing)
{
	for (size_t i = 0; i < crossing->blobs.count; i++)
		if (blob_at(crossing, i)->needs_lfs &&
		    bring_one(crossing, &blob_at(crossing, i)->pointer) != ERR_NONE)
			return FAIL_SYS(b->why, "cannot write to %s",
					buf_text(&crossing->lfs_folder));
	return ERR_NONE;
}
