/*
 * An overlay marks a removed file with a whiteout, and a replaced folder as opaque. No confined
 * helper may make those, so one lists them, and they are made here.
 */
#include "base/files.h"
#include "box/tools/tools.h"
#include "confine/call.h"
#include "confine/trees.h"

#include <sys/xattr.h>

#define OPAQUE "user.overlay.opaque"

enum { MAX_LIST_BYTES = 256 << 20 };

/* Each mark is a type of entry, and a path that starts with a slash. */
static err_t list_folder(int dir, unsigned depth, struct buf *path, struct buf *marks)
{
	AUTO_BUF struct buf listing = { 0 };
	struct folder_entry entry;
	char value;

	TRY(tree_list(dir, &listing));
	for (struct cursor rest = buf_view(&listing); tree_next(&rest, &entry);) {
		AUTO_FD int folder = entry.type == DT_DIR && depth < TREE_MAX_DEPTH
					     ? tree_open_folder(dir, entry.name)
					     : -1;
		const size_t len = path_push(path, entry.name);

		if (entry.type == DT_CHR ||
		    (folder >= 0 && fgetxattr(folder, OPAQUE, &value, 1) == 1 && value == 'y')) {
			buf_add_u8(marks, entry.type);
			buf_add_string(marks, buf_text(path));
		} else if (folder >= 0) {
			TRY(list_folder(folder, depth + 1, path, marks));
		}
		buf_truncate(path, len);
	}
	return buf_status(path);
}

static err_t list_marks(void *context, struct why *why, struct buf *marks)
{
	AUTO_BUF struct buf path = { 0 };

	if (list_folder(((const struct grant *)context)->folder_fd, 0, &path, marks) != ERR_NONE)
		return FAIL_SYS(why, "cannot read it");
	return buf_status(marks);
}

static err_t make_mark(int to, uint8_t type, const char *path)
{
	const char *name;

	if (path[0] != '/' || strstr(path, "/../") || strcmp(path_last_name(path), "..") == 0)
		return ERR_SYNTAX;

	AUTO_FD int dir = tree_open_parent(to, path + 1, false, &name);
	AUTO_FD int folder = dir >= 0 && type == DT_DIR ? tree_open_folder(dir, name) : -1;
	const int result = type == DT_DIR ? fsetxattr(folder, OPAQUE, "y", 1, 0)
					  : mknodat(dir, name, S_IFCHR, 0);

	return result < 0 ? ERR_SYS : ERR_NONE;
}

err_t box_layer_resume(int from, int to, struct why *why)
{
	struct grant grant = { GRANT_READ, NULL, from };
	const struct confined_call call = { { HELPER_WALKER, &grant, 1 },
					    list_marks,
					    &grant,
					    .max_answer_bytes = MAX_LIST_BYTES,
					    .max_ms = CONFINE_TREE_MAX_MS };
	AUTO_BUF struct buf marks = { 0 };
	const char *path;
	uint8_t type;

	TRY(confine_copy(from, to, why));
	TRY(confine_call(&call, why, &marks));
	for (struct cursor rest = buf_view(&marks); cursor_u8(&rest, &type) == ERR_NONE;)
		if (cursor_string(&rest, &path) != ERR_NONE ||
		    make_mark(to, type, path) != ERR_NONE)
			return FAIL_SYS(why, "cannot mark what was removed");
	return ERR_NONE;
}
