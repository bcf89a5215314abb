#include "tests/support/bytes.h"
#include "verify/verify.h"

Test(findings, those_of_a_reader_that_was_broken_into_hold_no_impossible_value)
{
	static const size_t places[] = {
		offsetof(struct findings, integrity),     offsetof(struct findings, assurance),
		offsetof(struct findings, has_patch),     offsetof(struct findings, falls_short),
		offsetof(struct findings, facts.ended),   offsetof(struct findings, end),
		offsetof(struct findings, facts.started), offsetof(struct findings, facts.ran),
		offsetof(struct findings, facts.sealed),  offsetof(struct findings, facts.has_gap),
		offsetof(struct findings, facts.has_off),
	};
	uint8_t bytes[sizeof(struct findings) + 1] = { 0 };
	struct findings findings;

	cr_assert_eq(findings_read(cursor_of(bytes, sizeof findings), &findings), ERR_NONE);
	cr_assert_neq(findings_read(cursor_of(bytes, sizeof findings - 1), &findings), ERR_NONE);
	cr_assert_neq(findings_read(cursor_of(bytes, sizeof findings + 1), &findings), ERR_NONE);
	for (size_t i = 0; i < COUNT_OF(places); i++) {
		const uint8_t most = i == 0   ? INTEGRITY_VERIFIED
				     : i == 1 ? ASSURANCE_WITNESSED
					      : places[i] != offsetof(struct findings, end);

		bytes[places[i]] = most;
		cr_expect_eq(findings_read(cursor_of(bytes, sizeof findings), &findings), ERR_NONE);
		cr_expect_eq(((uint8_t *)&findings)[places[i]], most);
		bytes[places[i]]++;
		cr_expect_neq(findings_read(cursor_of(bytes, sizeof findings), &findings), ERR_NONE,
			      "place %zu", i);
		bytes[places[i]] = 0;
	}
}
