/* What the stages of workspace_prepare() share. Paths are absolute unless a name says otherwise. */
#pragma once

#include "base/tree.h"
#include "changes/repository.h"
#include "changes/start.h"
#include "changes/workspace/workspace.h"

struct choice_pattern {
	const char *given;
	struct ignore_rules rule;
	bool lets_in, matched;
};

struct choice {
	struct strings paths; /* let in */
	struct choice_pattern *patterns;
	size_t count;
};

struct committed {
	struct strings asked; /* the tops of the repositories that git has answered for */
	struct strings paths; /* files that look like credentials, and are as HEAD has them */
};

struct preparation {
	const struct workspace_request *request;
	struct why *why;
	struct workspace result;
	struct start start;
	int real_fd, tree_fd;
	struct buf path; /* of the real entry at hand */
	struct choice choice;
	struct committed committed;
	struct strings tracked;
	struct strings entered;  /* credential folders, for the sake of some file in them */
	struct strings borrowed; /* ignored files and trees that come from below */
	struct strings withheld; /* tracked files that the job does not get */
	struct repository outer; /* the one that the workspace is, or is part of */
	struct strings tops;     /* of all repositories that git should work in */
	struct strings git_folders, git_copies; /* each real folder and, alike, its copy */
	struct strings carried_extras;          /* from the workspace */
	size_t object_mounts;
	bool copy_all, overlay_tried;
	uint64_t ignored_files, ignored_bytes; /* copied so far */
	uint64_t working_files, working_bytes; /* likewise, out of borrowed trees */
	unsigned big_outputs;                  /* folders of those that proved too big */
};

/* The entry at hand, from the workspace. */
const char *preparation_relative(const struct preparation *p);
MUST_USE err_t preparation_leave_out(struct preparation *p, const char *reason);
MUST_USE err_t preparation_mount(struct preparation *p, enum workspace_mount_kind kind,
				 const char *source, const char *target);
/* Whether `path` is, or lies in, one that the request hides. */
bool preparation_is_secret(const struct preparation *p, const char *path);
/* Whether a file's path alone may be reason to hide it. */
bool preparation_may_be_credential(const char *path);
/* Whether the job must not see the entry at hand, which is in `dir`. If so, it is listed. */
MUST_USE err_t preparation_hides(struct preparation *p, int dir, struct folder_entry entry,
				 bool *hidden);

/* choice.c: the request's `let_in` and `shut_out`. */
MUST_USE err_t choice_read(struct preparation *p);
void choice_fini(struct choice *choice);
/* Judges the last name only. */
bool choice_shuts_out(struct choice *choice, const char *path, bool is_folder);
bool choice_lets_in(struct choice *choice, const char *path, bool is_folder);
/* Whether it lets in something in the folder at hand. */
bool choice_lets_in_beneath(struct preparation *p, int dir, const char *name);
/* Adds a sentence for each pattern that has matched nothing. */
MUST_USE err_t choice_list_unmatched(const struct choice *choice, struct strings *out);

/* committed.c: whether the file at hand, or one in the folder at hand, is as HEAD has it. */
MUST_USE err_t committed_holds(struct preparation *p, bool is_folder, bool *held);
void committed_fini(struct committed *committed);

/* copy.c: fills the tree and the starting state, and lists what is borrowed. */
MUST_USE err_t copy_workspace(struct preparation *p);
/* Whether an ignored tree, or a part of one, is small enough to copy. If so, it counts as copied.
 */
bool copy_is_small(struct preparation *p, int dir, const char *name);
/* Likewise for a folder that a tool works in, for which there is more room. */
bool copy_has_room(struct preparation *p, int dir, const char *name);
/* Copies that folder, which is the entry at hand. */
MUST_USE err_t copy_ignored(struct preparation *p, int from, const char *name, int to);

/* git_folder.c: private git folders, whose objects are the real ones, read-only. */
MUST_USE err_t git_folder_copy(struct preparation *p, int from_dir, const char *name, int to_dir);
MUST_USE err_t git_folder_copy_outer(struct preparation *p);
/* Saves which repositories the job gets, and where their HEADs are. */
MUST_USE err_t git_folder_list(struct preparation *p);
/* Tells each private index not to miss the tracked files that the job does not get. */
MUST_USE err_t git_folder_settle(struct preparation *p);

/* overlay.c: tries a real mount in a child, and makes only the borrowed paths show through. */
bool overlay_is_possible(const struct preparation *p);
MUST_USE err_t overlay_seal(struct preparation *p);

/* resume_confined.c: puts an earlier box's unapplied work into the tree. */
MUST_USE err_t resume_carry(struct preparation *p);
/* Once the start is saved, makes the ignored files that were carried count as this job's. */
MUST_USE err_t resume_claim_extras(struct preparation *p);

/* origin.c: sets `commit` and `dirty` in the result, once the tree is whole. */
MUST_USE err_t origin_find(struct preparation *p);
