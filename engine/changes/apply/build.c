#include "base/files.h"
#include "changes/apply/plan.h"
#include "changes/scratch.h"

#include <stdio.h>

enum { OBJECT_ID_DIGITS = 40 };

static err_t load_old_files(struct plan *plan, struct scratch *scratch)
{
	TRY(scratch_begin(scratch, "old", plan->why));
	for (size_t i = 0; i < plan->patch.count; i++) {
		struct step *step = &plan->steps[i];
		const struct start_file *old = start_find(&plan->start, step->file->path);

		if ((old ? old->mode : 0) != step->file->old_mode)
			return FAIL(plan->why, ERR_REFUSED,
				    "the patch is wrong about what %.300s was when the box started",
				    step->file->path);
		step->old = start_contents(&plan->start, old);
		TRY(scratch_add_old(scratch, &plan->start, step->file->path, plan->why));
	}
	return scratch_import(scratch, plan->why);
}

/* Gives what changed in git's eyes: ":OLD-MODE NEW-MODE OLD-ID NEW-ID KIND", then the path. */
static err_t apply_in_scratch(struct plan *plan, const struct scratch *scratch, struct buf *listing)
{
	struct stat status;
	AUTO_FD int patch_fd = tree_open_regular(plan->run_fd, CHANGES_PATCH, &status);
	struct git_call call = scratch_call(scratch);

	if (patch_fd < 0)
		return FAIL_SYS(plan->why, "cannot open the patch");
	TRY(GIT(&call, plan->why, "read-tree", "refs/heads/old"));
	call.input_fd = patch_fd;
	TRY(GIT(&call, plan->why, "apply", "--cached", "--whitespace=nowarn"));
	call.input_fd = 0;
	call.output = listing;
	return GIT(&call, plan->why, "diff-index", "--cached", "--raw", "-z", "--no-abbrev",
		   "--no-renames", "refs/heads/old", "--");
}

static uint8_t kind_of(const struct patch_file *file)
{
	if (!file->old_mode || !file->new_mode)
		return file->new_mode ? 'A' : 'D';
	return (file->old_mode == PATCH_MODE_LINK) == (file->new_mode == PATCH_MODE_LINK) ? 'M'
											  : 'T';
}

static bool agrees(struct cursor *listing, const struct patch_file *file, struct buf *new_ids)
{
	char modes[32];
	struct cursor id;
	const char *path;
	uint8_t kind;

	(void)snprintf(modes, sizeof modes, ":%06o %06o ", file->old_mode, file->new_mode);
	if (!cursor_eat(listing, modes) || cursor_skip(listing, OBJECT_ID_DIGITS + 1) != ERR_NONE ||
	    cursor_until(listing, ' ', &id) != ERR_NONE || cursor_u8(listing, &kind) != ERR_NONE ||
	    cursor_skip(listing, 1) != ERR_NONE || cursor_string(listing, &path) != ERR_NONE)
		return false;
	if (file->new_mode)
		buf_addf(new_ids, "%.*s\n", CURSOR_ARGS(id));
	return kind == kind_of(file) && strcmp(path, file->path) == 0;
}

static err_t compare_readings(const struct plan *plan, struct cursor listing, struct buf *new_ids)
{
	for (size_t i = 0; i < plan->patch.count; i++)
		if (!agrees(&listing, &plan->patch.files[i], new_ids))
			return FAIL(plan->why, ERR_REFUSED,
				    "git and Postern read the patch differently at %.300s",
				    plan->patch.files[i].path);
	if (listing.left > 0)
		return FAIL(plan->why, ERR_REFUSED,
			    "git finds more in the patch than Postern does");
	return buf_status(new_ids);
}

/* Each is its size, a line end, its bytes and a line end. */
static err_t take_contents(struct plan *plan)
{
	struct cursor rest = plan->built.bytes, line;
	uint64_t size;

	for (size_t i = 0; i < plan->patch.count; i++) {
		struct step *step = &plan->steps[i];

		step->new = cursor_of_text("");
		if (step->file->new_mode &&
		    (cursor_until(&rest, '\n', &line) != ERR_NONE ||
		     cursor_decimal(line, PATCH_MAX_FILE_BYTES, &size) != ERR_NONE ||
		     cursor_take(&rest, size, &step->new) != ERR_NONE || !cursor_eat(&rest, "\n")))
			return FAIL(plan->why, ERR_REFUSED, "%.300s would be over 128 MiB",
				    step->file->path);
		step->built = true;
	}
	return ERR_NONE;
}

static err_t read_new_files(struct plan *plan, const struct scratch *scratch, struct cursor ids)
{
	AUTO_FD int built = tree_create(scratch->fd, "built", 0600);
	struct git_call call = scratch_call(scratch);

	if (built < 0)
		return FAIL_SYS(plan->why, "cannot write to the scratch repository");
	call.input = ids;
	call.output_fd = built;
	TRY(GIT(&call, plan->why, "cat-file", "--batch=%(objectsize)", "--buffer"));
	if (mapping_open(built, &plan->built) != ERR_NONE)
		return FAIL_SYS(plan->why, "cannot read the scratch repository");
	return take_contents(plan);
}

err_t build_result(struct plan *plan)
{
	AUTO_SCRATCH struct scratch scratch = SCRATCH_NONE;
	AUTO_BUF struct buf listing = { 0 };
	AUTO_BUF struct buf new_ids = { 0 };

	TRY(scratch_open(plan->run_fd, true, plan->why, &scratch));
	TRY(load_old_files(plan, &scratch));
	TRY(apply_in_scratch(plan, &scratch, &listing));
	TRY(compare_readings(plan, buf_view(&listing), &new_ids));
	return read_new_files(plan, &scratch, buf_view(&new_ids));
}
