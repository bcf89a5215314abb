/* What inotify says has changed on either side. It is only ever a hint where to look. */
#pragma once

#include "live/pair.h"

struct watched_side {
	int fd;       /* -1 if there is no watching it */
	char **paths; /* of the folders, by their watch's number */
	size_t capacity;
	struct strings folders; /* to walk; "" for all */
};

struct watch {
	struct pair *pair;
	struct watched_side sides[SIDES];
	struct strings files;
	struct strings open;                 /* written to, and not closed yet */
	uint64_t first_ms, last_ms, open_ms; /* of the hints that wait; 0 if none does */
	int git_watches[2];
	bool git_has_moved;
	struct offering *offering; /* whose guide gets what has changed in the checkout */
};

/* Each side then has all of itself to walk. */
MUST_USE err_t watch_init(struct watch *watch, struct pair *pair, struct offering *offering);
void watch_fini(struct watch *watch);

MUST_USE err_t watch_read(struct watch *watch, enum side side);
MUST_USE err_t watch_hint(struct watch *watch, const char *path);
MUST_USE err_t watch_hint_all(struct watch *watch, enum side side);
void watch_git_folder(struct watch *watch, const char *folder);
/* Gives the paths for a round, sorted, and watches the folders that it meets. */
MUST_USE err_t watch_take(struct watch *watch, bool with_open, struct strings *out);
