/*
 * Shows the host's files read-only, inside the new mount namespace. connect() passes through a
 * read-only bind but not through an overlay, so overlays keep the host's Unix sockets out of reach
 * where Landlock cannot.
 */
#pragma once

#include "base/strings.h"

struct box_show {
	bool by_overlay;              /* cleared once a folder had to be bound instead */
	const char *empty;            /* an empty folder */
	struct cursor mountinfo;      /* the text of /proc/self/mountinfo */
	const struct strings *hidden; /* paths that will be covered */
	size_t pieces;                /* mounts made for folders that were taken apart */
};

/* `target` exists, and is a folder if `source` is. */
MUST_USE err_t box_show(struct box_show *show, const char *source, const char *target,
			struct why *why);
/* Layers are passed by descriptor, since a path may hold commas. With no `work`, read-only. */
MUST_USE err_t box_show_overlay(const char *top, const char *bottom, const char *work,
				const char *options, const char *target, struct why *why);
