/* The net wall's mounts: files are shared, so Postern's own are hidden, read-only and pinned. */
#include "base/fd.h"
#include "confine/mount.h"
#include "wall/kernel_folders.h"
#include "wall/protected.h"
#include "wall/view.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* These resolve names for whoever asks, so they stay hidden even with --allow-unix-sockets. */
static const char *const resolver_folders[] = {
	"/run/nscd",
	"/var/run/nscd",
	"/run/systemd/resolve",
	"/run/avahi-daemon",
};

/* Worked out before the first mount changes what the paths lead to. */
struct plan {
	struct protected_search search;
	struct strings hidden, read_only;
};

static err_t make_plan(const struct view *view, struct why *why, struct plan *plan)
{
	struct protected_search *search = &plan->search;

	TRY(protected_search_init(search, why));
	TRY(protected_find(search, view->state_folder, PROTECTED_ALWAYS, why, &plan->hidden));
	if (plan->hidden.count == 0)
		return FAIL(why, ERR_SYS, "the state folder %s has gone", view->state_folder);
	for (size_t i = 0; i < view->hidden.count; i++)
		TRY(protected_find(search, view->hidden.items[i], PROTECTED_ALWAYS, why,
				   &plan->hidden));
	for (size_t i = 0; i < view->read_only.count; i++)
		TRY(protected_find(search, view->read_only.items[i], PROTECTED_IF_CHANGEABLE, why,
				   &plan->read_only));
	return ERR_NONE;
}

static int longest_first(const void *a, const void *b)
{
	const size_t a_len = strlen(*(char *const *)a), b_len = strlen(*(char *const *)b);

	return (a_len < b_len) - (a_len > b_len);
}

/*
 * The kernel refuses to rename what is a mount point anywhere in the namespace. So the pins go
 * into a copy of the tree that the job never sees, and its own renames cross no new mount.
 */
static err_t pin(struct strings *pins, const char *scratch, struct why *why)
{
	char copy[PATH_MAX], empty[PATH_MAX], target[2 * PATH_MAX];
	struct stat status;

	(void)snprintf(copy, sizeof copy, "%s/tree", scratch);
	(void)snprintf(empty, sizeof empty, "%s/empty", scratch);
	if (mkdir(copy, S_IRWXU) < 0 || mkdir(empty, S_IRWXU) < 0)
		return FAIL_SYS(why, "cannot make %s", copy);
	TRY(mount_bind("/", copy, 0, why));
	qsort(pins->items, pins->count, sizeof *pins->items, longest_first);
	for (size_t i = 0; i < pins->count; i++) {
		(void)snprintf(target, sizeof target, "%s%s", copy, pins->items[i]);
		if (lstat(target, &status) == 0)
			TRY(mount_bind(S_ISDIR(status.st_mode) ? empty : "/dev/null", target, 0,
				       why));
		else if (errno != ENOENT)
			return FAIL_SYS(why, "cannot pin %s", pins->items[i]);
	}
	return ERR_NONE;
}

/* The last cover of the state folder: empty, but for shown files that have no other place. */
static err_t cover_state(const struct view *view, const char *state, struct why *why)
{
	const size_t len = strlen(view->state_folder);

	TRY(mount_new("tmpfs", state, MS_NODEV, "mode=755", why));
	for (size_t i = 0; i < view->file_count; i++) {
		const struct shown_file *file = &view->files[i];

		if (strncmp(file->path, view->state_folder, len) != 0 || file->path[len] != '/')
			continue;

		AUTO_FD int fd = open(file->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);

		if (fd < 0 || fd_write_all(fd, buf_view(&file->content)) != ERR_NONE)
			return FAIL_SYS(why, "cannot write %s for the job", file->path);
	}
	return mount_restrict(state, MOUNT_ATTR_RDONLY, false, why);
}

static err_t follow_plan(const struct view *view, struct plan *plan, struct why *why)
{
	const char *state = plan->hidden.items[0];

	for (size_t i = 0; i < plan->read_only.count; i++)
		TRY(mount_bind(plan->read_only.items[i], plan->read_only.items[i],
			       MOUNT_ATTR_RDONLY, why));
	/* The state folder's first cover is our scratch space; the second hides that in turn. */
	TRY(mount_new("tmpfs", state, 0, "mode=700", why));
	if (plan->search.pins.count > 0)
		TRY(pin(&plan->search.pins, state, why));
	TRY(view_show_files(view, state, "", why));
	TRY(kernel_folders_share(state, why));
	TRY(cover_state(view, state, why));
	for (size_t i = 1; i < plan->hidden.count; i++)
		TRY(mount_hide(plan->hidden.items[i], why));
	for (size_t i = 0; i < COUNT_OF(resolver_folders); i++)
		TRY(mount_hide(resolver_folders[i], why));
	return ERR_NONE;
}

err_t view_enter_shared(const struct view *view, struct why *why)
{
	struct plan plan = { 0 };
	err_t err = make_plan(view, why, &plan);

	if (err == ERR_NONE)
		err = follow_plan(view, &plan, why);
	protected_search_fini(&plan.search);
	strings_fini(&plan.hidden);
	strings_fini(&plan.read_only);
	return err;
}
