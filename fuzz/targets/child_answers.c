/* The same bytes as the answer of a confined child that was broken into, and of its git. */
#include "changes/saved.h"
#include "changes/scratch.h"
#include "fuzz.h"
#include "verify/verify.h"

/* What is read is written in one way, which reads back the same. */
static void check_summary(struct cursor input)
{
	AUTO_CHANGES struct changes first = { 0 }, second = { 0 };
	AUTO_BUF struct buf once = { 0 }, twice = { 0 };

	if (saved_get_summary(input, &first) != ERR_NONE)
		return;
	saved_put_summary(&first, &once);
	REQUIRE(saved_get_summary(buf_view(&once), &second) == ERR_NONE);
	saved_put_summary(&second, &twice);
	REQUIRE(fuzz_same(buf_view(&once), buf_view(&twice)) && once.len <= input.left);
}

static void check_objects(struct cursor input)
{
	struct cursor object;

	for (size_t left = input.left; scratch_next_object(&input, &object); left = input.left)
		REQUIRE(object.at + object.left + 1 == input.at && input.left + object.left < left);
}

/* Findings have one size, so zeros fill the input up. No text in them may run past their end. */
static void check_findings(struct cursor input)
{
	uint8_t bytes[sizeof(struct findings)] = { 0 };
	const struct cursor given = fuzz_take(&input, sizeof bytes);
	struct findings findings;

	if (given.left > 0)
		memcpy(bytes, given.at, given.left);
	if (findings_read(cursor_of(bytes, sizeof bytes), &findings) != ERR_NONE)
		return;
	REQUIRE(findings.integrity <= INTEGRITY_VERIFIED &&
		findings.assurance <= ASSURANCE_WITNESSED);
	REQUIRE(findings.end == '\0');
}

void fuzz_one(struct cursor input)
{
	check_summary(input);
	check_objects(input);
	check_findings(input);
}
