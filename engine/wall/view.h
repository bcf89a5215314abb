/* What the job is shown differently from the host. `{ 0 }` changes nothing. */
#pragma once

#include "base/buf.h"
#include "base/strings.h"

enum { VIEW_MAX_FILES = 64 };

/* Read-only, and owned by the job's user. */
struct shown_file {
	char *path;
	struct buf content;
};

/* All paths are absolute. Those that are hidden or read-only cannot be moved away either. */
struct view {
	const char *state_folder; /* hidden; a shown file may have a new path directly inside it */
	struct strings hidden, read_only;
	size_t file_count;
	struct shown_file files[VIEW_MAX_FILES];
};

void view_fini(struct view *view);
MUST_USE err_t view_add_file(struct view *view, const char *path, struct cursor content);
/* Our own resolv.conf, hosts and nsswitch.conf, and what else ordinary tools need replaced. */
MUST_USE err_t view_add_system_files(struct view *view, struct cursor hosts, struct why *why);

/*
 * The rest runs inside the new mount namespace.
 *
 * Writes the shown files into `scratch`, a writable folder, and mounts each over its path below
 * `root` ("" for the real one). A path that does not exist there is passed over.
 */
MUST_USE err_t view_show_files(const struct view *view, const char *scratch, const char *root,
			       struct why *why);
/* The net wall's view: the host's files, less Postern's own. */
MUST_USE err_t view_enter_shared(const struct view *view, struct why *why);
