#include "changes/names.h"
#include "changes/patch.h"
#include "changes/survey/words.h"
#include "tests/support/bytes.h"
#include "tests/support/scarce_memory.h"

static err_t read_patch(void)
{
	AUTO_PATCH struct patch patch = { 0 };
	struct why why;

	return patch_read(
		BYTES("diff --git a/f b/f\nold mode 100644\nnew mode 100755\n"
		      "diff --git \"a/\\t\" \"b/\\t\"\nold mode 100644\nnew mode 100755\n"),
		&why, &patch);
}

Test(patch_memory, each_failed_allocation_is_reported)
{
	expect_each_failed_allocation_reported(read_patch);
	expect_no_leak(read_patch);
}

static err_t find_paths(void)
{
	AUTO_STRINGS struct strings paths = { 0 };

	return words_find_paths(BYTES("a b c d e f g /h node i -m j k=l cd m $HOME/n 'o p'"),
				&paths);
}

Test(words_memory, each_failed_allocation_is_reported)
{
	expect_each_failed_allocation_reported(find_paths);
}

Test(names_memory, without_memory_a_name_gets_the_answer_that_refuses)
{
	allocations_to_failure = 1;

	const bool is_in_git = names_is_in_git("a");

	allocations_to_failure = 1;

	const char *kind = names_sensitive_kind("a");

	cr_expect(is_in_git && kind);
	for (size_t turn = 1; turn <= 2; turn++) {
		allocations_to_failure = turn;

		const bool is_within = names_is_within("a", "b");

		cr_expect(is_within);
	}
}

static err_t read_list(void)
{
	/* One file: its path, its two modes, and zeros for all else. */
	static const uint8_t list[4 + 2 + 8 + 25] = "\0\0\0\1f\0\0\0\0\0\0\0\201\244";
	AUTO_PATCH struct patch patch = { 0 };
	struct why why;

	return patch_read_list(cursor_of(list, sizeof list), BYTES(""), &why, &patch);
}

Test(patch_memory, so_is_each_in_the_confined_readers_list)
{
	expect_each_failed_allocation_reported(read_list);
}
