/* Keeps from a running box what would have been kept from it at the start. */
#pragma once

#include "base/err.h"

struct preparation;
struct screen;

MUST_USE err_t screen_save(const struct preparation *p);
/* `workspace` is borrowed. *begun_ns is when the copy began. */
MUST_USE err_t screen_new(int run_fd, const char *workspace, struct why *why, uint64_t *begun_ns,
			  struct screen **out);
void screen_free(struct screen *screen);
/* `path` is from the workspace. A file of a credential's name stays out though it is committed. */
bool screen_hides(struct screen *screen, const char *path, bool is_folder);
