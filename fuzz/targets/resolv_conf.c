/* The lists stay within their limits, and each item is one word of the file outside any comment. */
#include "wire/resolv_conf.h"
#include "fuzz.h"

static void check(struct cursor input, const struct strings *list, size_t most)
{
	REQUIRE(list->count <= most);
	for (size_t i = 0; i < list->count; i++)
		REQUIRE(*list->items[i] && !strpbrk(list->items[i], " \t\r\n#;") &&
			memmem(input.at, input.left, list->items[i], strlen(list->items[i])));
}

void fuzz_one(struct cursor input)
{
	AUTO_STRINGS struct strings servers = { 0 };
	struct search_list search = { 0 };

	REQUIRE(resolv_conf_read(input, &servers, &search) == ERR_NONE);
	REQUIRE(search.ndots <= SEARCH_MAX_NDOTS);
	check(input, &servers, RESOLV_CONF_MAX_SERVERS);
	check(input, &search.domains, SEARCH_MAX_DOMAINS);
	strings_fini(&search.domains);
}
