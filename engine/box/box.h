/* The supervisor's side of the files wall: the workspace, the private home, caches and limits. */
#pragma once

#include "job/part.h"

/* A shown file (see view.h) may have a new path directly inside this folder. */
#define BOX_TRUST_FOLDER "/postern"

/* It needs secrets_part. Its `self` is the struct box of box/parts.h. */
extern const struct wall_ops files_wall;
