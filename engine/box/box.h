/* The supervisor's side of the files wall: the workspace, the private home, caches and limits. */
#pragma once

#include "job/part.h"

/* A shown file (see view.h) may have a new path directly inside this folder. */
#define BOX_TRUST_FOLDER "/postern"

struct box;

/* What fits a box out for one program. It is the `for_wall` of a request, which may be NULL. */
struct box_tenant {
	/* Before the workspace is copied. `apply` guards what is read-only in the view. */
	err_t (*guard)(struct box_tenant *self, struct view *view);
	/* Once the private home is made, and before it is searched for the secrets' values. */
	err_t (*furnish)(struct box_tenant *self, struct box *box, struct why *why);
};

/* It needs secrets_part. Its `self` is the struct box of box/parts.h. */
extern const struct wall_ops files_wall;
