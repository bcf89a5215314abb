#include "changes/lfs_pointer.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

#define VERSION "version https://git-lfs.github.com/spec/v1"

static bool read_oid(struct cursor digits, struct lfs_pointer *out)
{
	for (size_t i = 0; i < digits.left; i++)
		if (ascii_hex_value(digits.at[i]) < 0 || ascii_lower(digits.at[i]) != digits.at[i])
			return false;
	return digits.left == sizeof out->oid - 1 &&
	       cursor_to_text(digits, sizeof out->oid, out->oid) == ERR_NONE;
}

bool lfs_pointer_read(struct cursor text, struct lfs_pointer *out)
{
	struct lfs_pointer read;
	bool has_oid = false, has_size = false;

	if (text.left > LFS_MAX_POINTER_BYTES ||
	    !cursor_is(cursor_trim(cursor_field(&text, '\n')), VERSION))
		return false;
	while (text.left > 0) {
		struct cursor line = cursor_trim(cursor_field(&text, '\n'));

		if (cursor_eat(&line, "oid sha256:"))
			has_oid = read_oid(line, &read);
		else if (cursor_eat(&line, "size "))
			has_size = cursor_decimal(line, INT64_MAX, &read.size) == ERR_NONE;
		else if (line.left > 0 && !cursor_eat(&line, "ext-"))
			return false;
	}
	if (has_oid && has_size)
		*out = read;
	return has_oid && has_size;
}

void lfs_pointer_write(const struct lfs_pointer *pointer, struct buf *out)
{
	buf_addf(out, VERSION "\noid sha256:%s\nsize %" PRIu64 "\n", pointer->oid, pointer->size);
}

struct lfs_path lfs_pointer_path(const struct lfs_pointer *pointer)
{
	struct lfs_path path;

	(void)snprintf(path.text, sizeof path.text, "%.2s/%.2s/%s", pointer->oid, pointer->oid + 2,
		       pointer->oid);
	return path;
}
