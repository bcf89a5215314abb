/* The life of the path process, for each program that can be one. */
#pragma once

#include "path/route.h"

/* `own` serves a kind of path that the core does not know, or is NULL. */
_Noreturn void path_serve(const struct path_ops *own);
