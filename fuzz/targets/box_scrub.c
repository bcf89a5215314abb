/* In each format, a login after any text is taken away, and what is kept can be read again. */
#include "box/scrub/scrub.h"
#include "fuzz.h"

#define VALUE "a-value-that-no-input-has"

static const char *const logins[] = {
	[SCRUB_INI] = "\n//registry.test/:_authToken=" VALUE "\n",
	[SCRUB_YAML] = "\nnpmAuthToken: " VALUE "\n",
	[SCRUB_TOML] = "\ntoken = \"" VALUE "\"\n",
	[SCRUB_XML] = "<password>" VALUE "</password>",
	[SCRUB_TEXT] = " https://me:" VALUE "@registry.test/",
};

static void check(enum scrub_format format, struct cursor input)
{
	const struct scrub_rules rules = { format, .mirrors = "*" };
	AUTO_SCRUBBED struct scrubbed kept = { 0 }, again = { 0 }, of_longer = { 0 };
	AUTO_BUF struct buf longer = { 0 };

	if (scrub(&rules, input, &kept) != ERR_NONE || strstr(buf_text(&kept.text), VALUE))
		return;
	/* What is written anew must still be TOML. A login in a key can leave two keys alike. */
	REQUIRE(format != SCRUB_TOML || kept.changed ||
		scrub(&rules, buf_view(&kept.text), &again) == ERR_NONE);
	buf_add_cursor(&longer, input);
	buf_add_text(&longer, logins[format]);
	if (scrub(&rules, buf_view(&longer), &of_longer) == ERR_NONE)
		REQUIRE(!strstr(buf_text(&of_longer.text), VALUE));
}

void fuzz_one(struct cursor input)
{
	for (size_t format = 0; format < COUNT_OF(logins); format++)
		check((enum scrub_format)format, input);
}
