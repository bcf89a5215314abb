#include "base/arena.h"
#include "base/map.h"
#include "base/strings.h"
#include "tests/support/bytes.h"

#include <signal.h>

Test(strings, null_follows_the_last_item_at_every_count)
{
	AUTO_STRINGS struct strings list = { 0 };

	cr_assert(!strings_has(&list, ""));
	for (size_t i = 0; i < 40; i++)
		cr_assert(strings_addf(&list, "%zu", i) == ERR_NONE && !list.items[i + 1]);
	strings_remove(&list, 0);
	strings_remove(&list, 38);
	cr_assert(list.count == 38 && !list.items[38]);
	cr_assert(strings_has(&list, "1") && strings_has(&list, "38"));
	cr_assert(!strings_has(&list, "0") && !strings_has(&list, "39"));
}

Test(strings, removing_past_the_end_aborts, .signal = SIGABRT)
{
	strings_remove(&(struct strings){ 0 }, 0);
}

Test(strings, a_list_reads_back_and_no_prefix_does)
{
	AUTO_STRINGS struct strings list = { 0 }, copy = { 0 };
	AUTO_BUF struct buf message = { 0 };

	cr_assert_eq(strings_add(&list, "one"), ERR_NONE);
	cr_assert_eq(strings_add_cursor(&list, (struct cursor){ 0 }), ERR_NONE);
	cr_assert_eq(strings_add_cursor(&list, cursor_of("two!", 3)), ERR_NONE);
	strings_put(&list, &message);

	struct cursor in = buf_view(&message);

	cr_assert(cursor_equal(in, BYTES("\0\0\0\3one\0\0two\0")));
	for (size_t len = 0; len < in.left; len++) {
		struct cursor prefix = cursor_of(in.at, len);

		cr_assert_eq(strings_get(&prefix, &copy), ERR_SHORT);
		cr_assert(prefix.left == len && copy.count == 0);
	}
	cr_assert_eq(strings_get(&in, &copy), ERR_NONE);
	cr_assert(in.left == 0 && copy.count == 3);
	cr_assert_str_eq(copy.items[2], "two");
}

Test(arena, objects_are_zeroed_aligned_and_apart)
{
	static const size_t sizes[] = { 1, 7, 2032, 1, 4097, 3 << 20, 9, 1 << 20, 1 };
	AUTO_ARENA struct arena arena = { 0 };
	uint8_t *objects[COUNT_OF(sizes)];

	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		objects[i] = arena_take(&arena, sizes[i]);
		cr_assert(objects[i] && (uintptr_t)objects[i] % 8 == 0);
		cr_assert(objects[i][0] == 0 && objects[i][sizes[i] - 1] == 0);
		memset(objects[i], (int)i + 1, sizes[i]);
	}
	for (size_t i = 0; i < COUNT_OF(sizes); i++)
		cr_assert(objects[i][0] == i + 1 && objects[i][sizes[i] - 1] == i + 1);
	cr_assert_null(arena_take(&arena, SIZE_MAX));
	cr_assert_str_eq(arena_copy(&arena, cursor_of("12345678!", 8)), "12345678");
	cr_assert_str_eq(arena_copy(&arena, (struct cursor){ 0 }), "");
}

Test(map, scope_and_key_both_count_however_it_grows)
{
	enum { SCOPES = 40, LONGEST = 25 };
	static const char key[LONGEST + 1];
	static char values[SCOPES * LONGEST];
	struct map map = { 0 };
	size_t right = 0;

	for (size_t i = 0; i < sizeof values; i++) {
		const struct cursor bytes = cursor_of(key, i % LONGEST);

		right += !map_get(&map, i / LONGEST, bytes) &&
			 map_add(&map, i / LONGEST, bytes, &values[i]) == ERR_NONE;
	}
	for (size_t i = 0; i < sizeof values; i++)
		right += map_get(&map, i / LONGEST, cursor_of(key, i % LONGEST)) == &values[i] &&
			 map.entries[i].value == &values[i];
	cr_assert_eq(right, 2 * sizeof values);
	cr_assert_null(map_get(&map, 0, BYTES("x")));
	map_fini(&map);
	cr_assert_null(map_get(&map, 0, BYTES("")));
}
