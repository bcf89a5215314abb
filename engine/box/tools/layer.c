/* Folders of the host's that the job reads through, while its writes go to layers/ of the run. */
#include "base/files.h"
#include "box/tools/tools.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LAYERS "layers"
#define WRITTEN "written"

bool box_can_layer(const struct box *box, const char *source, const char *target)
{
	/* A link, or a variable, may lead where no install is. */
	if (box_path_is_within(box->home, source) || box_path_is_within(box->state, source) ||
	    box_path_is_within(box->workspace_path, source) || path_within(source, box->state) ||
	    path_within(source, box->workspace_path) || box_path_is_reserved(source) ||
	    path_within(source, "/run") || paths_hold(&box->excluded, source))
		return false;
	for (size_t i = 0; i < box->to_keep.count; i++)
		if (path_within(box->to_keep.items[i], target))
			return false;

	const struct box_mount *mount = box_root_find(&box->root, target);

	return !box_shows(box, target) && !paths_hold(&box->cached, target) &&
	       !(mount && strcmp(mount->target, target) == 0);
}

/* Makes the folder for what the job writes at `target`, with what a resumed job wrote there. */
static err_t make_written(const struct box *box, const char *target, struct why *why,
			  struct buf *out)
{
	const struct run_folder *run = box->plan.run;

	buf_addf(out, "%s/" LAYERS, run->path);
	box_add_as_name(out, target);
	TRY(buf_status(out));

	const char *name = buf_text(out) + strlen(run->path) + 1;
	AUTO_FD int to = tree_make(run->fd, name, S_IRWXU) ? -1 : tree_open_folder(run->fd, name);
	AUTO_FD int from = box->earlier_fd < 0 ? -1 : tree_open_folder(box->earlier_fd, name);

	if (to < 0 || mkdirat(to, WRITTEN, 0755) < 0)
		return FAIL_SYS(why, "cannot make the private layer of %s", target);

	AUTO_FD int earlier = from < 0 ? -1 : tree_open_folder(from, WRITTEN);
	AUTO_FD int written = earlier < 0 ? -1 : tree_open_folder(to, WRITTEN);

	if (earlier >= 0 && box_layer_resume(earlier, written, why) != ERR_NONE)
		return FAIL(why, ERR_SYS, "cannot copy the earlier box's %s: %s", target,
			    why->text);
	(void)path_push(out, WRITTEN);
	return buf_status(out);
}

err_t box_layer(struct box *box, enum box_mount_kind kind, const char *source, const char *target,
		struct why *why)
{
	AUTO_BUF struct buf upper = { 0 }, work = { 0 };

	TRY(make_written(box, target, why, &upper));
	buf_addf(&work, "%s.work", buf_text(&upper));
	TRY(buf_status(&work));
	if (mkdir(buf_text(&work), S_IRWXU) < 0)
		return FAIL_SYS(why, "cannot make the private layer of %s", target);
	TRY(strings_add(&box->shown, source));
	return box_root_add(&box->root,
			    &(struct box_mount){ .kind = kind,
						 .source = (char *)source,
						 .target = (char *)target,
						 .upper = (char *)buf_text(&upper),
						 .work = (char *)buf_text(&work),
						 .options = WORKSPACE_OVERLAY_OPTIONS });
}

static err_t leave_out(struct box *box, const char *source, const char *target, struct why *why)
{
	AUTO_BUF struct buf own = { 0 };
	const struct box_mount *mount = box_root_find(&box->root, target);
	struct stat status;

	if (lstat(source, &status) < 0 || S_ISLNK(status.st_mode) ||
	    (mount && strcmp(mount->target, target) == 0))
		return ERR_NONE;
	if (!S_ISDIR(status.st_mode))
		return strings_add(&box->root.hidden, target);
	TRY(make_written(box, target, why, &own));
	return box_root_place(&box->root, BOX_PRIVATE, buf_text(&own), target);
}

err_t box_layer_without(struct box *box, const char *source, const char *target, const char *parts,
			struct why *why)
{
	char part[PATH_MAX], from[2 * PATH_MAX], to[2 * PATH_MAX], real[PATH_MAX];

	for (struct cursor rest = cursor_of_text(parts); tool_next_word(&rest, part);) {
		(void)snprintf(from, sizeof from, "%s/%s", source, part);
		(void)snprintf(to, sizeof to, "%s/%s", target, part);
		if (access(from, F_OK) == 0 && realpath(from, real) && strcmp(real, from) == 0)
			TRY(leave_out(box, from, to, why));
	}
	return ERR_NONE;
}
