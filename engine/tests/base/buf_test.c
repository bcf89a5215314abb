#include "base/buf.h"
#include "tests/support/bytes.h"

#include <signal.h>

Test(buf, each_kind_of_value_is_added_in_order)
{
	struct buf b = { 0 };

	cr_assert_str_eq(buf_text(&b), "");
	buf_add(&b, NULL, 0);
	buf_add_text(&b, "a");
	buf_add_string(&b, "b");
	buf_add_cursor(&b, BYTES("c"));
	buf_addf(&b, "%03d", 7);
	buf_add_u8(&b, 1);
	buf_add_u16(&b, 0x0203);
	buf_add_u32(&b, 0x04050607);
	buf_add_u64(&b, 0x8001020304050607);
	cr_assert_eq(buf_status(&b), ERR_NONE);
	cr_assert(drained(&b, BYTES("ab\0c007\1\2\3\4\5\6\7\x80\1\2\3\4\5\6\7")));
}

Test(buf, the_text_ends_in_nul_at_every_size)
{
	AUTO_BUF struct buf b = { 0 };
	size_t len = 0;

	for (; len < 3000 && strlen(buf_text(&b)) == len; len++)
		buf_addf(&b, "x");
	cr_assert_eq(len, 3000);
	buf_truncate(&b, 2);
	cr_assert_str_eq(buf_text(&b), "xx");
	buf_consume(&b, 2);
	cr_assert_str_eq(buf_text(&b), "");
}

Test(buf, a_queue_keeps_its_order_and_does_not_grow)
{
	AUTO_BUF struct buf queue = { 0 };
	uint32_t next = 0;

	for (uint32_t i = 0; i < 10000; i++) {
		struct cursor front = buf_view(&queue);
		uint32_t value;

		if (i >= 100 && cursor_u32(&front, &value) == ERR_NONE && value == next) {
			buf_consume(&queue, sizeof value);
			next++;
		}
		buf_add_u32(&queue, i);
	}
	cr_assert_eq(next, 9900);
	cr_assert_lt(queue.capacity, 2048);
}

Test(buf, a_failure_sticks_until_it_is_emptied)
{
	struct buf b = { .secret = true };

	buf_add_text(&b, "kept");
	cr_assert_null(buf_reserve(&b, SIZE_MAX));
	buf_add_text(&b, "dropped");
	buf_addf(&b, "%d", 1);
	cr_assert_eq(buf_status(&b), ERR_MEMORY);
	cr_assert(drained(&b, BYTES("kept")));
	cr_assert(buf_status(&b) == ERR_NONE && b.secret);
}

Test(buf, only_what_is_committed_counts)
{
	struct buf b = { 0 };
	uint8_t *room = buf_reserve(&b, 1000);

	cr_assert_not_null(room);
	memset(room, 'x', 1000);
	buf_commit(&b, 2);
	cr_assert_str_eq(buf_text(&b), "xx");
	buf_fini(&b);
}

Test(buf, consuming_more_than_there_is_aborts, .signal = SIGABRT)
{
	buf_consume(&(struct buf){ 0 }, 1);
}

Test(buf, truncating_upwards_aborts, .signal = SIGABRT)
{
	buf_truncate(&(struct buf){ 0 }, 1);
}

Test(buf, committing_without_room_aborts, .signal = SIGABRT)
{
	buf_commit(&(struct buf){ 0 }, 1);
}
