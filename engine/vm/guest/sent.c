#include "vm/guest/sent.h"

#include "vm/guest/guest.h"

#include <stdlib.h>

void sent_add(struct sent *folder, const struct strings *names)
{
	struct sent *merged = calloc(folder->count + names->count + 1, sizeof *merged);
	size_t old = 0, new = 0, count = 0;

	MUST(merged, "out of memory");
	while (old < folder->count || new < names->count) {
		const int order = new == names->count ? -1
				  : old == folder->count
					  ? 1
					  : strcmp(folder->children[old].name, names->items[new]);

		merged[count] = order <= 0 ? folder->children[old++]
					   : (struct sent){ .name = strdup(names->items[new]),
							    .packed = folder->packed };
		MUST(merged[count++].name, "out of memory");
		new += order >= 0;
	}
	free(folder->children);
	folder->children = reallocarray(merged, count + 1, sizeof *merged);
	folder->count = count;
	MUST(folder->children, "out of memory");
}

void sent_become(struct sent *entry, enum vm_change_kind kind)
{
	entry->known = true;
	entry->kind = kind;
	if (kind == VM_FOLDER)
		return;
	for (size_t i = 0; i < entry->count; i++)
		entry->children[i].gone = true;
	sent_prune(entry);
	free(entry->children);
	entry->children = NULL;
	entry->packed = false;
	entry->stamp = 0;
}

void sent_prune(struct sent *folder)
{
	size_t kept = 0;

	for (size_t i = 0; i < folder->count; i++) {
		struct sent *child = &folder->children[i];

		if (child->gone) {
			sent_become(child, VM_REMOVED);
			free(child->name);
		} else {
			folder->children[kept++] = *child;
		}
	}
	folder->count = kept;
}

static uint64_t mix(uint64_t value)
{
	value = (value ^ value >> 32) * 0x9e3779b97f4a7c15;
	return (value ^ value >> 29) * 0xbf58476d1ce4e5b9;
}

uint64_t sent_checksum(uint64_t so_far, struct cursor bytes)
{
	uint64_t word;
	size_t at = 0;

	for (; bytes.left - at >= sizeof word; at += sizeof word) {
		memcpy(&word, bytes.at + at, sizeof word);
		so_far = mix(so_far ^ word);
	}
	word = 0;
	memcpy(&word, bytes.at + at, bytes.left - at);
	return mix(mix(so_far ^ word) + bytes.left);
}

uint64_t sent_stamp(const struct stat *status)
{
	const uint64_t parts[] = {
		status->st_ino,
		(uint64_t)status->st_size,
		(uint64_t)status->st_ctim.tv_sec,
		(uint64_t)status->st_ctim.tv_nsec,
		(uint64_t)status->st_mtim.tv_sec,
	};

	/* Of a folder, the host keeps only the permissions. */
	return sent_checksum(status->st_mode,
			     cursor_of(parts, S_ISDIR(status->st_mode) ? 0 : sizeof parts));
}
