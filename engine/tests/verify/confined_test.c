#include "tests/support/bytes.h"
#include "verify/verify.h"

Test(findings, those_of_a_reader_that_was_broken_into_hold_no_impossible_value)
{
	static const size_t places[] = {
		offsetof(struct findings, integrity),   offsetof(struct findings, assurance),
		offsetof(struct findings, has_patch),   offsetof(struct findings, falls_short),
		offsetof(struct findings, facts.ended), offsetof(struct findings, end),
	};
	uint8_t bytes[sizeof(struct findings) + 1] = { 0 };
	struct findings findings;

	cr_assert_eq(findings_read(cursor_of(bytes, sizeof findings), &findings), ERR_NONE);
	cr_assert_neq(findings_read(cursor_of(bytes, sizeof findings - 1), &findings), ERR_NONE);
	cr_assert_neq(findings_read(cursor_of(bytes, sizeof findings + 1), &findings), ERR_NONE);
	for (size_t i = 0; i < COUNT_OF(places); i++) {
		bytes[places[i]] = INTEGRITY_VERIFIED + 1;
		cr_expect_neq(findings_read(cursor_of(bytes, sizeof findings), &findings), ERR_NONE,
			      "place %zu", i);
		bytes[places[i]] = 0;
	}
}
