#include "changes/scratch.h"

#include "base/files.h"
#include "changes/patch.h"

#include <inttypes.h>
#include <stdio.h>

void scratch_close(struct scratch *scratch)
{
	const bool made = scratch->fd >= 0;

	fd_drop(&scratch->stream_fd);
	fd_drop(&scratch->fd);
	if (made && tree_remove(scratch->run_fd, scratch->name) != ERR_NONE)
		return; /* it goes with the run */
}

static err_t make_repository(bool locked, struct scratch *scratch)
{
	uint64_t number = 0;

	if (!locked)
		TRY(fd_random(sizeof number, &number));
	(void)snprintf(scratch->name, sizeof scratch->name, SCRATCH_FOLDER "/%" PRIx64, number);
	TRY(tree_make(scratch->run_fd, SCRATCH_FOLDER, 0700));
	TRY(tree_remove(scratch->run_fd, scratch->name));
	scratch->fd = tree_make_folder(scratch->run_fd, scratch->name);
	if (scratch->fd < 0 || mkdirat(scratch->fd, "objects", 0700) < 0 ||
	    mkdirat(scratch->fd, "refs", 0700) < 0)
		return ERR_SYS;
	TRY(tree_write(scratch->fd, "HEAD", cursor_of_text("ref: refs/heads/none\n")));
	scratch->stream_fd = tree_create(scratch->fd, "stream", 0600);
	return scratch->stream_fd < 0 ? ERR_SYS : ERR_NONE;
}

err_t scratch_open(int run_fd, bool locked, struct why *why, struct scratch *scratch)
{
	scratch->run_fd = run_fd;
	return make_repository(locked, scratch) != ERR_NONE
		       ? FAIL_SYS(why, "cannot make a scratch repository in the run's folder")
		       : ERR_NONE;
}

struct git_call scratch_call(const struct scratch *scratch)
{
	return (struct git_call){ .folder_fd = scratch->fd, .git_folder = "." };
}

static err_t send_command(const struct scratch *scratch, const struct buf *command,
			  struct cursor data, struct why *why)
{
	if (command->failed || fd_write_all(scratch->stream_fd, buf_view(command)) != ERR_NONE ||
	    fd_write_all(scratch->stream_fd, data) != ERR_NONE)
		return FAIL_SYS(why, "cannot write to the scratch repository in the run's folder");
	return ERR_NONE;
}

err_t scratch_check_size(uint64_t bytes, struct why *why)
{
	return bytes > 1 << 30
		       ? FAIL(why, ERR_LIMIT, "the changed files, before and after, are over 1 GiB")
		       : ERR_NONE;
}

err_t scratch_begin(struct scratch *scratch, const char *branch, struct why *why)
{
	AUTO_BUF struct buf command = { 0 };

	buf_addf(&command, "commit refs/heads/%s\ncommitter Postern <> 0 +0000\ndata 0\n", branch);
	return send_command(scratch, &command, cursor_of_text(""), why);
}

err_t scratch_begin_after(struct scratch *scratch, const char *branch, const char *parent,
			  struct why *why)
{
	AUTO_BUF struct buf command = { 0 };

	TRY(scratch_begin(scratch, branch, why));
	buf_addf(&command, "from refs/heads/%s\ndeleteall\n", parent);
	return send_command(scratch, &command, cursor_of_text(""), why);
}

err_t scratch_add(struct scratch *scratch, const char *path, uint32_t mode, struct cursor contents,
		  struct why *why)
{
	AUTO_BUF struct buf command = { 0 };

	scratch->bytes += contents.left;
	TRY(scratch_check_size(scratch->bytes, why));
	buf_addf(&command, "M %o inline ", mode);
	patch_add_path(&command, "", path, true);
	buf_addf(&command, "\ndata %zu\n", contents.left);
	return send_command(scratch, &command, contents, why);
}

err_t scratch_add_old(struct scratch *scratch, const struct start *start, const char *path,
		      struct why *why)
{
	const struct start_file *old = start_find(start, path);

	return old ? scratch_add(scratch, path, old->mode, start_contents(start, old), why)
		   : ERR_NONE;
}

err_t scratch_import(struct scratch *scratch, struct why *why)
{
	struct git_call call = scratch_call(scratch);

	call.input_fd = scratch->stream_fd;
	return GIT(&call, why, "fast-import", "--quiet", "--depth=0");
}

err_t scratch_read_objects(const struct scratch *scratch, struct cursor ids, struct why *why,
			   struct mapping *out)
{
	AUTO_FD int built = tree_create(scratch->fd, "built", 0600);
	struct git_call call = scratch_call(scratch);

	if (built < 0)
		return FAIL_SYS(why, "cannot write to the scratch repository");
	call.input = ids;
	call.output_fd = built;
	TRY(GIT(&call, why, "cat-file", "--batch=%(objectsize)", "--buffer"));
	return mapping_open(built, out) != ERR_NONE
		       ? FAIL_SYS(why, "cannot read the scratch repository")
		       : ERR_NONE;
}

/* Each is its size, a line end, its bytes and a line end. */
bool scratch_next_object(struct cursor *objects, struct cursor *out)
{
	struct cursor line;
	uint64_t size;

	return cursor_until(objects, '\n', &line) == ERR_NONE &&
	       cursor_decimal(line, PATCH_MAX_FILE_BYTES, &size) == ERR_NONE &&
	       cursor_take(objects, size, out) == ERR_NONE && cursor_eat(objects, "\n");
}
