#include "changes/masked_text.h"

#include "base/text.h"

/* git looks for a NUL this far, and takes any file of over 16 MiB for binary. */
enum { SNIFFED_BYTES = 8000, BIG_FILE_BYTES = 16 << 20, LEAST_TEXT_BYTES = 4 };

static bool is_binary_to_git(struct cursor bytes)
{
	return bytes.left > 0 &&
	       memchr(bytes.at, '\0', bytes.left < SNIFFED_BYTES ? bytes.left : SNIFFED_BYTES);
}

/* NULs do not count against it, unless they are nearly all of a long file. */
static bool is_readable(struct cursor bytes)
{
	const size_t size = bytes.left;
	size_t text = 0, other = 0;

	if (cursor_eat(&bytes, "#!"))
		return true;
	while (bytes.left > 0 && other <= size / 10) {
		uint32_t point = bytes.at[0];
		const bool is_valid = point >= 0x80 && text_read_utf8(&bytes, &point) == ERR_NONE;

		if (!is_valid)
			bytes = cursor_of(bytes.at + 1, bytes.left - 1);
		if (is_valid || (point >= ' ' && point <= '~') || ascii_is_space((uint8_t)point))
			text++;
		else
			other += point != '\0';
	}
	return bytes.left == 0 && text >= LEAST_TEXT_BYTES && other <= text / 10 &&
	       (size <= SNIFFED_BYTES || text >= size / 4);
}

bool masked_text_is_in(struct cursor old, struct cursor new)
{
	/* Comparing lines of such files takes long, and their binary form is much shorter. */
	if (old.left > BIG_FILE_BYTES || new.left > BIG_FILE_BYTES)
		return false;
	return (is_binary_to_git(old) || is_binary_to_git(new)) &&
	       (is_readable(old) || is_readable(new));
}
