#include "wire/cpio.h"

enum { CPIO_ALIGNMENT = 4 };

static void pad(struct buf *out)
{
	buf_add(out, "\0\0\0", -out->len % CPIO_ALIGNMENT);
}

/* Documentation/driver-api/early-userspace/buffer-format.rst */
void cpio_add(struct buf *out, const char *name, mode_t mode, struct cursor content)
{
	const size_t fields[] = { out->len,         mode, 0, 0, 1, 0, content.left, 0, 0, 0, 0,
				  strlen(name) + 1, 0 };

	pad(out);
	buf_add_text(out, "070701");
	for (size_t i = 0; i < COUNT_OF(fields); i++)
		buf_addf(out, "%08zx", fields[i]);
	buf_add_string(out, name);
	pad(out);
	buf_add_cursor(out, content);
	pad(out);
}

void cpio_end(struct buf *out)
{
	cpio_add(out, "TRAILER!!!", 0, cursor_of_text(""));
}
