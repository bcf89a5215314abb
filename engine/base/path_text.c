/* The part of files.h that the policy needs, which must also build for WebAssembly. */
#include "base/files.h"

size_t path_push(struct buf *path, const char *name)
{
	const size_t len = path->len;

	buf_add_u8(path, '/');
	buf_add_text(path, name);
	return len;
}

void path_pop(struct buf *path)
{
	const char *slash = memrchr(buf_text(path), '/', path->len);

	buf_truncate(path, slash ? (size_t)(slash - buf_text(path)) : 0);
}
