/* The patch is read in a confined child. What comes back is a list of files, and is checked again.
 */
#include "changes/patch.h"
#include "changes/patch_path.h"
#include "confine/call.h"

#include <stdlib.h>

enum { READ_MAX_MS = 10 * 60 * 1000, ENTRY_MAX_BYTES = PATCH_MAX_PATH_BYTES + 64 };

static err_t read_and_list(void *context, struct why *why, struct buf *answer)
{
	const struct cursor *text = context;
	AUTO_PATCH struct patch patch = { 0 };

	TRY(patch_read(*text, why, &patch));
	buf_add_u32(answer, (uint32_t)patch.count);
	for (const struct patch_file *file = patch.files; file < patch.files + patch.count;
	     file++) {
		buf_add_string(answer, file->path);
		buf_add_u32(answer, file->old_mode);
		buf_add_u32(answer, file->new_mode);
		buf_add_u8(answer, file->binary);
		buf_add_u64(answer, file->added);
		buf_add_u64(answer, file->removed);
		buf_add_u32(answer, (uint32_t)(file->text.at - text->at));
		buf_add_u32(answer, (uint32_t)file->text.left);
	}
	return ERR_NONE;
}

static err_t get_mode(struct cursor *in, uint32_t *mode)
{
	TRY(cursor_u32(in, mode));
	return !*mode || *mode == PATCH_MODE_FILE || *mode == PATCH_MODE_PROGRAM ||
			       *mode == PATCH_MODE_LINK
		       ? ERR_NONE
		       : ERR_SYNTAX;
}

static err_t get_file(struct cursor *in, struct cursor text, struct patch_file *file)
{
	uint32_t offset, size;
	const char *path;
	uint8_t binary;

	TRY(cursor_string(in, &path));
	TRY(get_mode(in, &file->old_mode));
	TRY(get_mode(in, &file->new_mode));
	TRY(cursor_u8(in, &binary));
	TRY(cursor_u64(in, &file->added));
	TRY(cursor_u64(in, &file->removed));
	TRY(cursor_u32(in, &offset));
	TRY(cursor_u32(in, &size));
	TRY(cursor_skip(&text, offset));
	TRY(cursor_take(&text, size, &file->text));
	if (patch_path_fault(cursor_of_text(path)) || !(file->old_mode || file->new_mode))
		return ERR_SYNTAX;
	file->binary = binary;
	file->path = strdup(path);
	return file->path ? ERR_NONE : ERR_MEMORY;
}

static err_t get_files(struct cursor in, struct cursor text, struct patch *patch)
{
	uint32_t count;

	TRY(cursor_u32(&in, &count));
	if (count > PATCH_MAX_FILES)
		return ERR_LIMIT;
	patch->capacity = count + 1;
	patch->files = calloc(patch->capacity, sizeof *patch->files);
	if (!patch->files)
		return ERR_MEMORY;
	for (; patch->count < count; patch->count++)
		TRY(get_file(&in, text, &patch->files[patch->count]));
	return in.left ? ERR_SYNTAX : ERR_NONE;
}

err_t patch_read_list(struct cursor list, struct cursor text, struct why *why, struct patch *out)
{
	AUTO_PATCH struct patch patch = { 0 };
	const err_t err = get_files(list, text, &patch);

	if (err == ERR_MEMORY)
		return FAIL_MEMORY(why);
	if (err != ERR_NONE)
		return FAIL(why, ERR_REFUSED, "the patch's reader gave a malformed list of files");
	TRY(patch_sort(&patch, why));
	*out = patch;
	patch = (struct patch){ 0 };
	return ERR_NONE;
}

err_t patch_read_confined(struct cursor text, struct why *why, struct patch *out)
{
	const struct confined_call call = {
		.confinement.helper = HELPER_PARSER,
		.work = read_and_list,
		.context = &text,
		.max_answer_bytes = (size_t)PATCH_MAX_FILES * ENTRY_MAX_BYTES,
		.max_ms = READ_MAX_MS,
	};
	AUTO_BUF struct buf list = { 0 };

	TRY(confine_call(&call, why, &list));
	return patch_read_list(buf_view(&list), text, why, out);
}
