/* Any text gives usable paths, and no more of them than its length accounts for. */
#include "changes/survey/words.h"
#include "fuzz.h"

void fuzz_one(struct cursor input)
{
	AUTO_STRINGS struct strings paths = { 0 };

	REQUIRE(words_find_paths(input, &paths) == ERR_NONE);
	REQUIRE(strings_bytes(&paths) <= 100 * input.left);
	for (size_t i = 0; i < paths.count; i++)
		REQUIRE(*paths.items[i]);
}
