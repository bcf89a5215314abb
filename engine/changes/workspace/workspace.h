/*
 * A box's private workspace, kept in the folder "workspace" of its run. What git would track is
 * copied; only big ignored trees come from the real folder, as the lower layer of an overlay.
 */
#pragma once

#include "base/strings.h"

enum { WORKSPACE_STEERING_LISTS = 3 };

struct workspace_request {
	int run_fd;
	const char *run_path;
	const char *path;         /* the real workspace: absolute, with no link in it */
	const char *state_folder; /* left out if it lies inside; may be NULL */
	const struct strings *steering[WORKSPACE_STEERING_LISTS]; /* paths that steer later runs, so
								     apply guards them */
	const struct strings *let_in;   /* credentials, as paths or patterns; may be NULL */
	const struct strings *shut_out; /* patterns, as in .gitignore; may be NULL */
	const struct strings *hidden;   /* always left out; spelt like `path`; may be NULL */
	const char *out_file; /* which the run itself has made, if it is empty; may be NULL */
	bool copy_all;
	const char *resume_path; /* the folder of a stopped box, or NULL */
};

enum workspace_mount_kind {
	WORKSPACE_BIND,           /* `source`, a folder or a file, writable */
	WORKSPACE_BIND_READ_ONLY, /* a folder of git objects */
	WORKSPACE_OVERLAY,        /* `source` is the lower layer */
};

/* Tried beforehand. Without "volatile", unmounting would sync the whole host file system. */
#define WORKSPACE_OVERLAY_OPTIONS "userxattr,volatile"

/* All paths are absolute and may hold any byte. The target may have to be made first. */
struct workspace_mount {
	enum workspace_mount_kind kind;
	char *source, *target;
	char *upper, *work; /* for an overlay */
};

struct workspace {
	struct workspace_mount *mounts; /* in the order to make them */
	size_t mount_count;
	struct strings credentials; /* files left out, from the workspace; `let_in` takes these */
	struct strings excluded;    /* likewise, by `shut_out` */
	struct strings unmatched;   /* the patterns that matched nothing */
	bool signs_commits;         /* the repository asks for that, and its copy does not */
	struct strings left_out;    /* all else, as "WHAT (why)": git settings, unreadable files */
	bool no_overlay;            /* one was wanted but cannot be had here, so all was copied */
	size_t carried;             /* unapplied changes taken over from `resume_path` */
	struct strings conflicts;   /* among those, as "PATH: where" */
	struct strings
		not_carried; /* what that job wrote outside its patch, and the user has too */
	char commit[65];     /* that it starts from, in hex; empty if there is none */
	bool dirty;          /* the job is given more, or less, than that commit */
};

/*
 * Runs as the user, outside any namespace, and waits for its own children. ERR_REFUSED means that
 * the request is wrong (exit 121).
 */
MUST_USE err_t workspace_prepare(const struct workspace_request *request, struct why *why,
				 struct workspace *out);
void workspace_fini(struct workspace *workspace);
/* Tells the user what was left out. `let_in_flag` is the flag's name, with its dashes. */
void workspace_say(const struct workspace *workspace, const char *let_in_flag);

/* The real workspace of the box in `run_fd`. ERR_REFUSED if that run is no box. */
MUST_USE err_t workspace_path_of(int run_fd, struct why *why, struct buf *out);
