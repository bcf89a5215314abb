/* What the files of the box share. An ERR_MEMORY from these calls may leave `why` empty. */
#pragma once

#include "box/box.h"
#include "box/limits.h"
#include "box/root/root.h"
#include "changes/workspace/workspace.h"
#include "image/store.h"

/* In a run's folder. */
#define BOX_HOME "home"

/* All of it is borrowed for as long as the box lives. */
struct box_plan {
	const struct policy *policy;
	const struct run_folder *run;
	const char *state_folder;
	const char *resume;  /* the name of an earlier box, or NULL */
	const char *command; /* argv[0], or NULL */
	struct secrets *secrets;
	int *exit_code; /* set if the pull of an image fails, which has codes of its own */
};

struct box {
	struct job_context *context;
	struct box_plan plan;
	struct box_root root;
	struct workspace workspace;
	struct box_limits limits;
	struct image image;
	/* These have no link in them. */
	char workspace_path[PATH_MAX], folder[PATH_MAX], state[PATH_MAX], home[PATH_MAX];
	char home_given[PATH_MAX]; /* as $HOME spells it */
	char stage[PATH_MAX];
	char earlier_id[RUN_NAME_SIZE]; /* of the resumed run */
	int home_fd;                    /* the private home */
	struct buf caches;              /* the folder that holds this workspace's */
	int caches_fd;
	bool shares_caches;     /* with another box, now or later */
	struct strings shown;   /* --read paths, installs and download caches */
	struct strings named;   /* --read paths alone */
	struct strings cached;  /* --cache paths */
	struct strings to_keep; /* those of them that lie in the private home until the end */
	struct strings lent;    /* those of these that started with the cache's copy */

	struct strings excluded;       /* --exclude paths outside the workspace */
	struct strings tool_variables; /* NAME=VALUE, for where the download caches are */
	int earlier_fd; /* the resumed run's folder while the box is prepared, or -1 */
	bool hint_said, image_pulled;
	struct buf pull_requests; /* as box_pull() gave them */
};

/* box.c */

/*
 * Tells the user what was left out. ERR_REFUSED, ERR_SYNTAX and ERR_LIMIT are the user's to mend;
 * any other error means that the wall cannot be built. SIGCHLD must not be ignored.
 */
MUST_USE err_t box_prepare(struct box *box, struct why *why);

/* paths.c */

/* Absolute, with ~ expanded and with no "." or "..". Links stay, but for one to the home. */
MUST_USE err_t box_path_spell(const struct box *box, const char *given, struct why *why,
			      char out[PATH_MAX]);
/* Settles the home, the workspace and the starting folder. */
MUST_USE err_t box_paths_settle(struct box *box, const char *workspace, struct why *why);
/* Whether the box makes that folder itself, as it does /proc. */
bool box_path_is_reserved(const char *path);
/* Whether the job finds the host's file, or a copy of it, under that name. */
bool box_shows(const struct box *box, const char *path);
/* Shows `real` read-only, with a link to it at `spelt` if that differs. */
MUST_USE err_t box_show_path(struct box *box, const char *spelt, const char *real);
MUST_USE err_t box_add_reads(struct box *box, struct why *why);
/* Hides the --exclude paths of the home, and adds the patterns for the workspace to `out`. */
MUST_USE err_t box_read_exclusions(struct box *box, struct why *why, struct strings *out);

/* tools/ */

/* The next folder of a search path such as $PATH. False at the end. */
bool box_next_folder(struct cursor *search_path, char out[PATH_MAX]);
const char *box_search_path(void);
/* Their programs, settings and download caches. Call it after the user's own mounts. */
MUST_USE err_t box_add_tools(struct box *box, struct why *why);
/* Warns if the command will start, but not as it does outside. */
void box_check_command(struct box *box);
/* Names the --read that would show `command`, if one would. */
void box_explain_not_found(const struct box *box, const char *command, struct why *why);

/* home.c */

/* `earlier` is the run to resume, or NULL. */
MUST_USE err_t box_home_make(struct box *box, const struct run_folder *earlier, struct why *why);
/* The user's tools and account. */
MUST_USE err_t box_home_furnish(struct box *box, struct why *why);
/* `path` is from the home. What a resumed or cached home has under that name stays. */
MUST_USE err_t box_home_put(const struct box *box, const char *path, const struct buf *text,
			    struct why *why);
/* The job finds `text` in place of the host's file. */
MUST_USE err_t box_replace_file(struct box *box, const char *path, const struct buf *text,
				struct why *why);

/* image.c */

/* That of --image, or NULL. */
const struct image *box_image(const struct box *box);
/* Pulls it if it is not cached. */
MUST_USE err_t box_open_image(struct box *box, struct why *why);
/* After the last mount: behind the files wall, the image takes the system's place. */
MUST_USE err_t box_use_image(struct box *box, struct why *why);
void box_drop_image(struct box *box);

/* cache.c */

/* Adds a path as one name or, if it is long, as several. No two paths come out the same. */
void box_add_as_name(struct buf *out, const char *path);
MUST_USE err_t box_add_caches(struct box *box, struct why *why);
/* Adds a line for each cache that could not be kept. */
MUST_USE err_t box_keep_caches(struct box *box, struct strings *lines);

/* variables.c */

MUST_USE err_t box_check_variables(const struct policy *policy, struct why *why);
/* Adds the job's variables, as NAME=VALUE. */
MUST_USE err_t box_variables(const struct box *box, struct strings *out);
