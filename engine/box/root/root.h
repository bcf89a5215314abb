/* The files wall's root: planned by the supervisor, and built in the child as a private view. */
#pragma once

#include "wall/wall.h"

#include <limits.h>

enum box_mount_kind {
	BOX_SHOWN,     /* the host's `source`, read-only */
	BOX_LINK,      /* a symbolic link to `source`, unless something has that name already */
	BOX_TEMPORARY, /* an empty folder in memory */
	BOX_PRIVATE,   /* `source`, which lies in the state folder, writable */
	BOX_WORKSPACE, /* the same, but it may hold copies of the host's files */
	BOX_INSTALL, /* the host's `source` under an overlay or, where none can be had, read-only */
	BOX_WARM,    /* the same or, where none can be had, nothing */
	BOX_DEVICE,  /* the host's device `source`, for a VM's monitor */
};

/* `target` is absolute, and its way holds no link. */
struct box_mount {
	enum box_mount_kind kind;
	char *source, *target;
	char *upper, *work; /* if set, `source` is the lower layer of an overlay */
	const char *options;
	bool of_system; /* box_root_add_system() added it, to show the host's system */
};

/* An image in place of the host's system, under an overlay that the job may change. */
struct box_image_root {
	const char *lower; /* NULL if there is no image */
	char upper[PATH_MAX], work[PATH_MAX];
	struct view files; /* written into it */
};

struct box_root {
	struct private_view view; /* first, so that it leads back here */
	struct box_mount *mounts;
	size_t mount_count;
	struct strings hidden; /* link-free paths to cover wherever they would be shown */
	struct view replaced;  /* system files that lose their credentials */
	struct box_image_root image;
	const char *stage;        /* an empty folder to build on */
	const char *trust_folder; /* a shown file may have a new path directly inside it */
	uint64_t temporary_bytes; /* for all temporary folders together; 0: the kernel's default */
	int init_program_fd;      /* only in the child */
};

void box_root_init(struct box_root *root);
void box_root_fini(struct box_root *root);

/* The strings are copied. Any order will do; of two with one target, the later wins. */
MUST_USE err_t box_root_add(struct box_root *root, const struct box_mount *mount);
MUST_USE err_t box_root_place(struct box_root *root, enum box_mount_kind kind, const char *source,
			      const char *target);
/* The mount or link through which the job would reach `path`, or NULL. */
const struct box_mount *box_root_find(const struct box_root *root, const char *path);
/* Whether a mount's target is `folder` or lies in it. */
bool box_root_has_within(const struct box_root *root, const char *folder);
bool box_path_is_within(const char *path, const char *folder);

/* The system's folders, read-only, and the temporary ones. */
MUST_USE err_t box_root_add_system(struct box_root *root);
/* Drops the system's folders for the image at `lower`, which is borrowed. */
void box_root_use_image(struct box_root *root, const char *lower);
/* For root: hides the configuration that only root may read. Call it after the last mount. */
MUST_USE err_t box_root_hide_closed(struct box_root *root, struct why *why);

/* The private view's two calls. */
MUST_USE err_t box_root_enter(const struct private_view *self, const struct view *view,
			      struct why *why);
MUST_USE err_t box_root_grant(const struct private_view *self, const struct landlock *landlock,
			      struct why *why);
