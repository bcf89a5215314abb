#include "tests/support/exact.h"
#include "wire/cpio.h"

#define ZERO "00000000"
#define HEADER(inode, mode, size, name_size) \
	"070701" inode mode ZERO ZERO "00000001" ZERO size ZERO ZERO ZERO ZERO name_size ZERO

Test(cpio, each_header_name_and_content_starts_at_a_multiple_of_four)
{
	struct buf out = { 0 };

	buf_add_u8(&out, '>');
	cpio_add(&out, "ab", 0100755, BYTES("c"));
	cpio_end(&out);
	CHECK(drained(
		&out,
		BYTES(">\0\0\0" HEADER(
			"00000001", "000081ed", "00000001",
			"00000003") "ab\0\0\0\0c\0\0\0" HEADER("0000007c", ZERO, ZERO,
							       "0000000b") "TRAILER!!!\0\0\0\0")));
}
