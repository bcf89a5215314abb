#include "base/map.h"

#include "base/arena.h"

#include <criterion/criterion.h>

Test(map, finds_each_pair_and_no_other_as_it_grows)
{
	static uint32_t keys[5000];
	struct map map = { 0 };

	cr_expect_null(map_get(&map, 0, cursor_of_text("")));
	for (uint32_t i = 0; i < COUNT_OF(keys); i++) {
		keys[i] = i / 2;
		cr_assert_null(map_get(&map, i % 2, cursor_of(&keys[i], sizeof *keys)));
		cr_assert_eq(map_add(&map, i % 2, cursor_of(&keys[i], sizeof *keys), &keys[i]),
			     ERR_NONE);
	}
	for (uint32_t i = 0; i < COUNT_OF(keys); i++) {
		cr_assert_eq(map_get(&map, i % 2, cursor_of(&keys[i], sizeof *keys)), &keys[i]);
		cr_assert_eq(map.entries[i].value, &keys[i]);
		cr_assert_null(map_get(&map, 2, cursor_of(&keys[i], sizeof *keys)));
		cr_assert_null(map_get(&map, i % 2, cursor_of(&keys[i], 3)));
	}
	map_fini(&map);
	cr_expect_eq(map.count, 0);
}

Test(arena, hands_out_separate_zeroed_aligned_blocks)
{
	static const size_t sizes[] = { 1, 7, 8, 2040, 9, 3 << 20, 1, 5000 };
	AUTO_ARENA struct arena arena = { 0 };
	uint8_t *blocks[COUNT_OF(sizes)];

	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		blocks[i] = arena_take(&arena, sizes[i]);
		cr_assert(blocks[i] && (uintptr_t)blocks[i] % 8 == 0);
		cr_assert(blocks[i][0] == 0 && blocks[i][sizes[i] - 1] == 0);
		memset(blocks[i], (int)i + 1, sizes[i]);
	}
	for (size_t i = 0; i < COUNT_OF(sizes); i++)
		cr_expect(blocks[i][0] == i + 1 && blocks[i][sizes[i] - 1] == i + 1);
	cr_expect_str_eq(arena_copy(&arena, cursor_of("12345678x", 8)), "12345678");
	cr_expect_null(arena_take(&arena, SIZE_MAX));
}
