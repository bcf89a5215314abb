#include "changes/apply/ledger.h"

#include "base/array.h"
#include "base/files.h"
#include "base/text.h"
#include "changes/patch.h"
#include "changes/patch_path.h"
#include "changes/saved.h"

#define LEDGER_MAGIC "postern ledger 1\n"

void ledger_fini(struct ledger *ledger)
{
	free(ledger->entries);
	map_fini(&ledger->latest);
	mapping_close(&ledger->index);
	mapping_close(&ledger->contents);
	*ledger = (struct ledger){ 0 };
}

err_t ledger_add(struct ledger *ledger, struct ledger_entry entry)
{
	struct ledger_entry *entries =
		array_with_room(ledger->entries, ledger->count, &ledger->capacity, sizeof *entries);

	if (!entries)
		return ERR_MEMORY;
	ledger->entries = entries;
	ledger->entries[ledger->count++] = entry;
	return ERR_NONE;
}

const struct ledger_entry *ledger_latest(const struct ledger *ledger, const char *path)
{
	return map_get(&ledger->latest, 0, cursor_of_text(path));
}

static err_t find_latest(struct ledger *ledger)
{
	map_fini(&ledger->latest);
	ledger->latest = (struct map){ 0 };
	for (size_t i = ledger->count; i-- > 0;) {
		struct ledger_entry *entry = &ledger->entries[i];

		if (entry->mark == LEDGER_CLOSED && !ledger_latest(ledger, entry->path))
			TRY(map_add(&ledger->latest, 0, cursor_of_text(entry->path), entry));
	}
	return ERR_NONE;
}

err_t ledger_fold(struct ledger *ledger)
{
	size_t kept = 0;

	TRY(find_latest(ledger));
	for (size_t i = 0; i < ledger->count; i++) {
		struct ledger_entry *entry = &ledger->entries[i];
		struct ledger_entry *undone =
			map_get(&ledger->latest, 0, cursor_of_text(entry->path));

		if (entry->mark == LEDGER_WRITTEN && !ledger->undoes)
			entry->mark = LEDGER_CLOSED;
		else if (entry->mark == LEDGER_WRITTEN && undone)
			undone->mark = LEDGER_PLANNED;
	}
	for (size_t i = 0; i < ledger->count; i++)
		if (ledger->entries[i].mark == LEDGER_CLOSED)
			ledger->entries[kept++] = ledger->entries[i];
	ledger->count = kept;
	return find_latest(ledger);
}

struct version ledger_version(const struct ledger *ledger, struct stored stored)
{
	return (struct version){ stored.mode,
				 stored.size ? cursor_of(ledger->contents.bytes.at + stored.offset,
							 stored.size)
					     : cursor_of_text("") };
}

uint64_t ledger_contents_end(const struct ledger *ledger)
{
	uint64_t end = 0;

	for (size_t i = 0; i < ledger->count; i++) {
		const struct ledger_entry *entry = &ledger->entries[i];
		const struct stored all[] = { entry->before, entry->after, entry->job };

		for (size_t j = 0; j < COUNT_OF(all); j++)
			if (all[j].offset + all[j].size > end)
				end = all[j].offset + all[j].size;
	}
	return end;
}

static void write_entry(struct ledger_entry *entry, struct buf *out)
{
	const struct stored all[] = { entry->before, entry->after, entry->job };

	entry->mark_offset = out->len;
	buf_add_u8(out, entry->mark);
	buf_add_string(out, entry->path);
	buf_add_u32(out, entry->round);
	buf_add_u32(out, entry->number);
	buf_add_u8(out, entry->in_patch);
	buf_add_cursor(out, digest_view(&entry->source));
	for (size_t i = 0; i < COUNT_OF(all); i++) {
		buf_add_u32(out, all[i].mode);
		buf_add_u64(out, all[i].offset);
		buf_add_u64(out, all[i].size);
	}
	buf_add_u16(out, (uint16_t)entry->permissions.left);
	buf_add_cursor(out, entry->permissions);
}

void ledger_write(struct ledger *ledger, struct buf *out)
{
	buf_add_text(out, LEDGER_MAGIC);
	buf_add_string(out, ledger->workspace);
	buf_add_u32(out, ledger->round);
	buf_add_u8(out, ledger->undoes);
	buf_add_string(out, ledger->tag);
	buf_add_u64(out, ledger->count);
	for (size_t i = 0; i < ledger->count; i++)
		write_entry(&ledger->entries[i], out);
}

static err_t read_flag(struct cursor *in, bool *out)
{
	uint8_t byte;

	TRY(cursor_u8(in, &byte));
	*out = byte;
	return byte > 1 ? ERR_SYNTAX : ERR_NONE;
}

static err_t read_stored(struct cursor *in, uint64_t contents_bytes, struct stored *out)
{
	TRY(cursor_u32(in, &out->mode));
	TRY(cursor_u64(in, &out->offset));
	TRY(cursor_u64(in, &out->size));
	if (out->offset > contents_bytes || out->size > contents_bytes - out->offset)
		return ERR_SYNTAX;
	return out->mode == PATCH_MODE_FILE || out->mode == PATCH_MODE_PROGRAM ||
			       out->mode == PATCH_MODE_LINK || (!out->mode && !out->size)
		       ? ERR_NONE
		       : ERR_SYNTAX;
}

static err_t read_entry(struct cursor *in, uint64_t contents_bytes, struct ledger *ledger)
{
	struct ledger_entry entry = { 0 };

	TRY(cursor_u8(in, &entry.mark));
	TRY(cursor_string(in, &entry.path));
	TRY(cursor_u32(in, &entry.round));
	TRY(cursor_u32(in, &entry.number));
	TRY(read_flag(in, &entry.in_patch));
	TRY(cursor_copy(in, DIGEST_BYTES, entry.source.bytes));
	TRY(read_stored(in, contents_bytes, &entry.before));
	TRY(read_stored(in, contents_bytes, &entry.after));
	TRY(read_stored(in, contents_bytes, &entry.job));
	TRY(cursor_counted(in, 2, &entry.permissions));
	if (entry.mark > LEDGER_CLOSED || patch_path_fault(cursor_of_text(entry.path)))
		return ERR_SYNTAX;
	return ledger_add(ledger, entry);
}

err_t ledger_read(struct cursor text, uint64_t contents_bytes, struct ledger *ledger)
{
	struct cursor tag;
	uint64_t count;

	if (!cursor_eat(&text, LEDGER_MAGIC))
		return ERR_SYNTAX;
	TRY(cursor_string(&text, &ledger->workspace));
	TRY(cursor_u32(&text, &ledger->round));
	TRY(read_flag(&text, &ledger->undoes));
	TRY(cursor_until(&text, '\0', &tag));
	TRY(cursor_to_text(tag, sizeof ledger->tag, ledger->tag));
	TRY(cursor_u64(&text, &count));
	if (*ledger->workspace != '/' || !text_is_word(tag, ""))
		return ERR_SYNTAX;
	for (uint64_t i = 0; i < count; i++)
		TRY(read_entry(&text, contents_bytes, ledger));
	return text.left ? ERR_SYNTAX : find_latest(ledger);
}

err_t ledger_load(int run_fd, struct ledger *ledger)
{
	if (!tree_has(run_fd, SAVED_LEDGER))
		return ERR_NONE;
	TRY(mapping_open_file(run_fd, SAVED_LEDGER, &ledger->index));
	if (tree_has(run_fd, SAVED_LEDGER_CONTENTS))
		TRY(mapping_open_file(run_fd, SAVED_LEDGER_CONTENTS, &ledger->contents));
	return ledger_read(ledger->index.bytes, ledger->contents.bytes.left, ledger);
}
