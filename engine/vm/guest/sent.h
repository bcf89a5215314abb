/* What the host has been sent, as a tree, so that a round holds only what has changed since. */
#pragma once

#include "base/strings.h"
#include "vm/frame.h"

#include <sys/stat.h>

struct sent {
	char *name;
	bool known; /* if not, the host has the packed entry of this name, or none */
	enum vm_change_kind kind;
	bool gone;         /* since it was sent; the host has yet to hear that */
	bool listed;       /* it is gone, but a whiteout has its name */
	bool packed;       /* the host may have packed entries here that are not among `children` */
	bool settled;      /* a later round has found the same bytes */
	uint64_t stamp;    /* from sent_stamp() */
	uint64_t inode;    /* of a file, as are the next two */
	uint64_t checksum; /* of its bytes */
	uint64_t due_ms;   /* when it may be read again */
	struct sent *children; /* sorted by name */
	size_t count;
};

/* Adds a child, not yet known, for each of the sorted `names` that the folder lacks. */
void sent_add(struct sent *folder, const struct strings *names);
/* The host now has something of this kind. Only a folder that stays one keeps its children. */
void sent_become(struct sent *entry, enum vm_change_kind kind);
/* Frees the children that are gone. */
void sent_prune(struct sent *folder);

/* Differs once the entry has been written, replaced or given other permissions. */
uint64_t sent_stamp(const struct stat *status);
/* These guard against chance only: a job that fools them loses its own work. */
uint64_t sent_checksum(uint64_t so_far, struct cursor bytes);
