#include "base/files.h"
#include "changes/apply/plan.h"
#include "changes/scratch.h"

#include <stdio.h>

enum { OBJECT_ID_DIGITS = 40 };

/* Also writes out the steps' sections, which are all of the patch that git gets. */
static err_t load_old_files(struct plan *plan, struct scratch *scratch, int patch_fd)
{
	TRY(scratch_begin(scratch, "old", plan->why));
	for (size_t i = 0; i < plan->patch.count; i++) {
		const struct patch_file *section = plan->steps[i].section;

		if (!section)
			continue;
		if (version_at_start(&plan->start, section->path).mode != section->old_mode)
			return FAIL(plan->why, ERR_REFUSED,
				    "the patch is wrong about what %.300s was when the box started",
				    section->path);
		TRY(scratch_add_old(scratch, &plan->start, section->path, plan->why));
		if (fd_write_all(patch_fd, section->text) != ERR_NONE)
			return FAIL_SYS(plan->why, "cannot write to the scratch repository");
	}
	return scratch_import(scratch, plan->why);
}

/* Gives what changed in git's eyes: ":OLD-MODE NEW-MODE OLD-ID NEW-ID KIND", then the path. */
static err_t apply_in_scratch(struct plan *plan, const struct scratch *scratch, int patch_fd,
			      struct buf *listing)
{
	struct git_call call = scratch_call(scratch);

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
		if (plan->steps[i].section && !agrees(&listing, plan->steps[i].section, new_ids))
			return FAIL(plan->why, ERR_REFUSED,
				    "git and Postern read the patch differently at %.300s",
				    plan->patch.files[i].path);
	if (listing.left > 0)
		return FAIL(plan->why, ERR_REFUSED,
			    "git finds more in the patch than Postern does");
	return buf_status(new_ids);
}

static err_t take_contents(struct plan *plan)
{
	struct cursor rest = plan->built.bytes;

	for (size_t i = 0; i < plan->patch.count; i++) {
		struct step *step = &plan->steps[i];

		if (step->section && step->job.mode &&
		    !scratch_next_object(&rest, &step->job.bytes))
			return FAIL(plan->why, ERR_REFUSED, "%.300s would be over 128 MiB",
				    step->path);
		step->new = step->job.bytes;
		step->built = true;
	}
	return ERR_NONE;
}

err_t build_result(struct plan *plan)
{
	AUTO_SCRATCH struct scratch scratch = SCRATCH_NONE;
	AUTO_BUF struct buf listing = { 0 };
	AUTO_BUF struct buf new_ids = { 0 };
	bool has_sections = false;

	for (size_t i = 0; i < plan->patch.count; i++)
		has_sections |= plan->steps[i].section != NULL;
	if (!has_sections)
		return take_contents(plan);
	TRY(scratch_open(plan->run_fd, true, plan->why, &scratch));

	AUTO_FD int patch_fd = tree_create(scratch.fd, "patch", 0600);

	if (patch_fd < 0)
		return FAIL_SYS(plan->why, "cannot write to the scratch repository");
	TRY(load_old_files(plan, &scratch, patch_fd));
	TRY(apply_in_scratch(plan, &scratch, patch_fd, &listing));
	TRY(compare_readings(plan, buf_view(&listing), &new_ids));
	TRY(scratch_read_objects(&scratch, buf_view(&new_ids), plan->why, &plan->built));
	return take_contents(plan);
}
