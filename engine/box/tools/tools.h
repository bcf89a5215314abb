/* The user's tools in a box: their programs, their settings and their downloads. */
#pragma once

#include "box/parts.h"
#include "box/tools/catalog.h"

/* layer.c */

/* Whether the host's `source` may be shown at `target`, where the box has nothing yet. */
bool box_can_layer(const struct box *box, const char *source, const char *target);
/* Shows a folder that the job may change, privately. `kind` is BOX_INSTALL or BOX_WARM. */
MUST_USE err_t box_layer(struct box *box, enum box_mount_kind kind, const char *source,
			 const char *target, struct why *why);
/* In place of each of the listed `parts` of a shown folder, the job gets an empty one. */
MUST_USE err_t box_layer_without(struct box *box, const char *source, const char *target,
				 const char *parts, struct why *why);

/* layer_resume.c: copies what a job wrote in a layer, and what it removed there. */

MUST_USE err_t box_layer_resume(int from, int to, struct why *why);

/* installs.c */

/* Shows the install that a folder of programs belongs to, if it is one that can be told. */
MUST_USE err_t box_show_install(struct box *box, const char *folder, struct why *why);
/* The same for one program, which may also be shown alone. */
MUST_USE err_t box_show_program(struct box *box, const char *program, struct why *why);

/* command.c */

enum { BOX_MAX_PROGRAM_STEPS = 40 };

bool box_is_program(const char *path);
/* Moves `path` on to what it links to, or to its interpreter. False if it has neither. */
bool box_follow_program(const struct box *box, char path[PATH_MAX]);
/* Adds the path that --read would need for `program`, unless `missing` covers it. */
MUST_USE err_t box_add_missing(const struct box *box, const char *program, struct strings *missing);

/* settings.c */

/* Puts the user's file into the private home, less its credentials. Any row will do. */
MUST_USE err_t box_carry_settings(struct box *box, const struct tool_settings *row,
				  struct why *why);
/* If the shown file at `path` holds a credential, the job gets a copy without it. */
MUST_USE err_t box_replace_settings(struct box *box, const char *path,
				    const struct scrub_rules *rules, struct why *why);

/* git.c */

MUST_USE err_t box_carry_git(struct box *box, struct why *why);

/* caches.c. Call it once the settings are there. */

MUST_USE err_t box_warm_caches(struct box *box, struct why *why);

/* search_path.c */

/* Shows what $PATH leads to, and names what it cannot. */
MUST_USE err_t box_follow_search_path(struct box *box, struct why *why);
