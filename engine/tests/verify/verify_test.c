#include "tests/support/exact.h"
#include "tests/support/record.h"

#define HEAD(seq) \
	"{\"v\":1,\"seq\":" #seq ",\"ts\":\"2026-01-02T03:04:05.000006Z\",\"run\":\"job\","
#define ATTEMPT(seq, host) HEAD(seq) "\"type\":\"connection.attempt\",\"host\":\"" host "\"}\n"
#define SEAL HEAD(6) "\"type\":\"run.sealed\",\"isolation\":\"separate-user\"}\n"

static void expect_problem(const struct sample *sample, enum integrity integrity, const char *words)
{
	const struct findings findings = sample_verify(sample);

	cr_expect_eq(findings.integrity, integrity, "%s: %s", words, findings.problem.text);
	EXPECT_HAS(findings.problem.text, words);
}

Test(verify, a_whole_run_verifies_and_its_facts_are_read)
{
	AUTO_SAMPLE struct sample sample = sample_whole();

	const struct findings found = sample_verify(&sample);

	cr_assert_eq(found.integrity, INTEGRITY_VERIFIED, "%s", found.problem.text);
	cr_expect(found.facts.records == 6 && found.facts.checkpoints == 2 && found.has_patch);
	cr_expect_eq(found.assurance, ASSURANCE_DEV);
	cr_expect_str_eq(found.key.name, "signer.test");
	cr_expect_str_eq(found.facts.run, "job");
	cr_expect_str_eq(found.facts.wall, "net");
	cr_expect_str_eq(found.facts.enforced, "true");
	cr_expect_str_eq(found.facts.off, "\"files\",\"capture\"");
	cr_expect_str_eq(found.facts.uid, "1000");
	cr_expect_str_eq(found.facts.code, "120");
	cr_expect_str_eq(found.facts.isolation, "separate-user");
}

Test(verify, each_kind_of_tampering_is_named)
{
	static const struct {
		enum member member;
		const char *old, *new, *words;
	} rows[] = {
		{ MEMBER_EVENTS, "a.test", "c.test", "changed: records 1 to 3 are not" },
		{ MEMBER_EVENTS, ":120", ":0", "changed: records 4 to 6 are not" },
		{ MEMBER_EVENTS, ATTEMPT(2, "a.test"), "", "removed or reordered: line 2 has" },
		{ MEMBER_EVENTS, ATTEMPT(2, "a.test") ATTEMPT(3, "b.test"),
		  ATTEMPT(3, "b.test") ATTEMPT(2, "a.test"), "removed or reordered: line 2" },
		{ MEMBER_EVENTS, HEAD(3), ATTEMPT(2, "c.test") HEAD(3),
		  "added or repeated: line 3" },
		{ MEMBER_EVENTS, SEAL, SEAL ATTEMPT(7, "c.test"), "7 was added after the seal" },
		{ MEMBER_EVENTS, SEAL, SEAL "{", "record 7 is cut off" },
		{ MEMBER_EVENTS, SEAL, HEAD(6), "record 6 is cut off" },
		{ MEMBER_EVENTS, SEAL, "", "cut from the end: 5 are here, and 6 were" },
		{ MEMBER_EVENTS, HEAD(2), "\n" HEAD(2), "record 2 is malformed" },
		{ MEMBER_POLICY, "1", "2", "policy.toml was changed" },
		{ MEMBER_PATCH, "+", "-", "changes.patch was changed" },
		{ MEMBER_CHECKPOINTS, "\n3\n", "\n2\n", "checkpoint 1 has a bad signature" },
		{ MEMBER_CHECKPOINTS, "\n6\n", "\n5\n", "checkpoint 2 has a bad signature" },
		{ MEMBER_CHECKPOINTS, "\n3\n", "\nx\n", "checkpoint 1 is malformed" },
		{ MEMBER_CHECKPOINTS, "\n6\n", "\nx\n", "checkpoint 2 is malformed" },
		{ MEMBER_PROOF, "index 1", "index 0", "does not show this run" },
		{ MEMBER_PROOF, "index 1", "index x", "log.tlog-proof is malformed" },
		{ MEMBER_PROOF, "\n3\n", "\n4\n", "not signed as the signer's log" },
		{ MEMBER_PROOF, "— signer", "— singer", "not signed as the signer's log" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_SAMPLE struct sample sample = sample_whole();

		replace(&sample.members[rows[i].member], rows[i].old, rows[i].new);
		expect_problem(&sample, INTEGRITY_FAILED, rows[i].words);
	}
}

Test(verify, no_byte_of_any_member_can_change)
{
	AUTO_SAMPLE struct sample sample = sample_whole();

	for (size_t member = 0; member < MEMBER_COUNT; member++) {
		for (size_t at = 0; at < sample.members[member].len; at++) {
			sample.members[member].store[at] ^= 1;
			if (sample_verify(&sample).integrity != INTEGRITY_FAILED)
				cr_assert_fail("byte %zu of %s", at, member_name(member));
			sample.members[member].store[at] ^= 1;
		}
	}
}

Test(verify, only_the_patch_may_be_left_out)
{
	for (size_t member = 0; member < MEMBER_COUNT; member++) {
		AUTO_SAMPLE struct sample sample = sample_whole();

		buf_truncate(&sample.members[member], 0);

		const struct findings found = sample_verify(&sample);

		if (member == MEMBER_PATCH) {
			cr_expect(found.integrity == INTEGRITY_VERIFIED && !found.has_patch);
			continue;
		}
		expect_problem(&sample, INTEGRITY_FAILED, "the bundle has no ");
		EXPECT_HAS(found.problem.text, member_name(member));
	}
}

Test(verify, empty_unreadable_and_oversized_members_fail)
{
	static const struct {
		enum member member;
		struct part part;
		const char *words;
	} rows[] = {
		{ MEMBER_CHECKPOINTS, { .present = true }, "nothing is signed" },
		{ MEMBER_EVENTS, { .present = true }, "0 are here, and 3 were signed" },
		{ MEMBER_EVENTS,
		  { .present = true, .fd = -1, .size = 1 },
		  "events.jsonl is unreadable" },
		{ MEMBER_PATCH,
		  { .present = true, .fd = -1, .size = 1 },
		  "changes.patch was changed" },
		{ MEMBER_PROOF,
		  { .present = true, .fd = -1, .size = 2 << 20 },
		  "longer than 1048576" },
	};
	AUTO_SAMPLE struct sample sample = sample_whole();
	struct findings found;

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct bundle bundle = sample_bundle(&sample);

		bundle.parts[rows[i].member] = rows[i].part;
		verify_bundle(&bundle, &sample.trust, &found);
		cr_expect_eq(found.integrity, INTEGRITY_FAILED);
		EXPECT_HAS(found.problem.text, rows[i].words);
	}
}

Test(verify, another_key_is_not_believed_even_under_the_same_name)
{
	AUTO_SAMPLE struct sample sample = sample_whole();

	sample.trust.signer_count = 1;
	expect_problem(&sample, INTEGRITY_FAILED, "signed by another key (signer.test)");
	sample.trust.signers[0] = made_key("signer.test", KEY_SIGNER, "forger").public;
	expect_problem(&sample, INTEGRITY_FAILED, "signed by another key (signer.test)");
}

Test(verify, every_checkpoint_is_of_one_key_one_log_and_in_order)
{
	static const char *const words[] = { "checkpoint 2 is signed by another key",
					     "checkpoint 2 is of another log",
					     "checkpoint 2 is out of order" };

	for (size_t way = 0; way < COUNT_OF(words); way++) {
		AUTO_SAMPLE struct sample sample = sample_started();

		sample_sign(&sample);
		if (way == 0)
			sample.key = made_key("other.test", KEY_SIGNER, "other");
		else if (way == 1)
			sample.first_leaf.bytes[DIGEST_BYTES / 2 - 1] ^= 1;
		else
			sample_sign(&sample);
		sample_seal(&sample);
		expect_problem(&sample, INTEGRITY_FAILED, words[way]);
	}
}

Test(verify, the_log_proof_must_be_of_the_lasting_log)
{
	AUTO_SAMPLE struct sample sample = sample_whole();
	struct buf *file = &sample.members[MEMBER_PROOF];
	struct log_proof proof;

	OK(log_proof_read(buf_view(file), &proof));
	buf_truncate(file, file->len - proof.note.left);
	OK(key_sign_checkpoint(&sample.key, cursor_of_text("side.test"), &proof.checkpoint.head,
			       file));
	expect_problem(&sample, INTEGRITY_FAILED, "not signed as the signer's log");
}

Test(verify, a_run_is_complete_only_with_a_signed_seal_an_end_and_no_gap)
{
	AUTO_SAMPLE struct sample sample = sample_started();

	sample_add(&sample, "run.end", "");
	sample_sign(&sample);
	expect_problem(&sample, INTEGRITY_UNSEALED, "not sealed");
	cr_expect_str_eq(sample_verify(&sample).facts.isolation, "same-user");
	sample_add(&sample, "file.apply", "");
	expect_problem(&sample, INTEGRITY_UNSEALED, "not sealed");
	sample_add(&sample, "run.sealed", "");
	expect_problem(&sample, INTEGRITY_FAILED, "records 3 to 4 are not signed");
	sample_fini(&sample);

	sample = sample_started();
	sample_seal(&sample);
	expect_problem(&sample, INTEGRITY_CUT_SHORT, "cut short: it has no run.end");
	buf_add_text(&sample.members[MEMBER_PATCH], "+x\n");
	expect_problem(&sample, INTEGRITY_FAILED, "changes.patch was added");
	sample_fini(&sample);

	sample = sample_empty();
	sample_add(&sample, "record.gap", ",\"reason\":\"first\"");
	sample_add(&sample, "record.gap", ",\"reason\":\"second\"");
	sample_add(&sample, "run.end", "");
	sample_seal(&sample);
	expect_problem(&sample, INTEGRITY_CUT_SHORT, "cut short: first");
}

Test(verify, the_first_patch_event_binds)
{
	AUTO_SAMPLE struct sample sample = sample_started();

	sample_add(&sample, "file.patch", ",\"sha256\":\"first\"");
	sample_add(&sample, "file.patch", ",\"sha256\":\"second\"");
	sample_seal(&sample);
	cr_expect_str_eq(sample_verify(&sample).facts.patch_sha256, "first");
}

Test(verify, even_signed_lines_must_form_one_run)
{
	static const char *const rows[][3] = {
		{ HEAD(1) "\"type\":\"run.end\"}", NULL, "record 1 is out of place" },
		{ HEAD(1) "\"type\":\"run.start\"}", HEAD(2) "\"type\":\"run.start\"}",
		  "record 2 is out of place" },
		{ HEAD(1) "\"type\":\"run.start\"}",
		  "{\"v\":1,\"seq\":2,\"ts\":\"\",\"run\":\"bob\",\"type\":\"x\"}",
		  "2 is of another run" },
		{ "{\"v\":1,\"seq\":1,\"ts\":\"\",\"run\":\"" ATTEMPT(1, "") "\"}", NULL,
		  "malformed" },
		{ "{\"v\":1,\"seq\":1,\"ts\":\"\",\"run\":"
		  "\"0123456789012345678901234567890123456789"
		  "0123456789012345678901234\",\"type\":\"run.start\"}",
		  NULL, "no usable run name" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_SAMPLE struct sample sample = sample_empty();

		sample_add_line(&sample, rows[i][0]);
		if (rows[i][1])
			sample_add_line(&sample, rows[i][1]);
		sample_seal(&sample);
		expect_problem(&sample, INTEGRITY_FAILED, rows[i][2]);
	}
}

Test(verify, checkpoints_and_lines_are_limited)
{
	AUTO_SAMPLE struct sample sample = sample_started();
	struct buf *events = &sample.members[MEMBER_EVENTS];

	for (size_t i = 0; i < AUDIT_MAX_CHECKPOINTS; i++) {
		sample_add(&sample, "dns.query", "");
		sample_sign(&sample);
	}
	sample_seal(&sample);
	expect_problem(&sample, INTEGRITY_FAILED, "more than 1024 checkpoints");
	cr_expect_eq(sample_verify(&sample).facts.checkpoints, 0);
	buf_truncate(events, 0);
	memset(buf_reserve(events, LINE_MAX_BYTES), 'x', LINE_MAX_BYTES);
	buf_commit(events, LINE_MAX_BYTES);
	expect_problem(&sample, INTEGRITY_FAILED, "record 1 is cut off");
	buf_add_u8(events, 'x');
	expect_problem(&sample, INTEGRITY_FAILED, "record 1 is longer than");
}

static void add_witness(struct sample *sample, const char *name, bool own, bool cosigns)
{
	const struct key key = made_key(name, KEY_WITNESS, name);
	struct buf *file = &sample->members[MEMBER_PROOF];
	struct log_proof proof;

	sample->trust.witnesses[sample->trust.witness_count++] =
		(struct trusted_witness){ key.public, own };
	OK(log_proof_read(buf_view(file), &proof));
	if (cosigns)
		OK(key_cosign(&key, proof.checkpoint.text, 1, file));
}

Test(verify, assurance_needs_the_quorum_of_outside_witnesses)
{
	AUTO_SAMPLE struct sample sample = sample_whole();

	sample.trust.quorum = 2;
	add_witness(&sample, "silent-own.test", true, false);
	add_witness(&sample, "silent.test", false, false);
	add_witness(&sample, "one.test", false, true);
	sample.trust.witness_count--;
	add_witness(&sample, "one.test", false, true);
	cr_expect_eq(sample_verify(&sample).assurance, ASSURANCE_DEV, "one key counts once");
	add_witness(&sample, "own.test", true, true);
	cr_expect_eq(sample_verify(&sample).assurance, ASSURANCE_LOCAL);
	add_witness(&sample, "two.test", false, true);

	const struct findings found = sample_verify(&sample);

	cr_expect(found.integrity == INTEGRITY_VERIFIED && found.assurance == ASSURANCE_WITNESSED);
	cr_expect(found.own_witnesses == 1 && found.outside_witnesses == 2);
	sample.trust.witness_count--;
	cr_expect_eq(sample_verify(&sample).assurance, ASSURANCE_LOCAL,
		     "unlisted ones do not count");
	sample.trust.witnesses[2].key.bytes[0] ^= 1;
	expect_problem(&sample, INTEGRITY_FAILED, "the cosignature of one.test is bad");
}

Test(verify, what_was_built_and_whether_it_ran_are_read_too)
{
	AUTO_SAMPLE struct sample sample = sample_empty(), whole = sample_whole();
	const struct buf *events = &sample.members[MEMBER_EVENTS];
	struct why why;

	sample_add(&sample, "run.start",
		   ",\"commit\":\"c\",\"dirty\":true,\"version\":\"v\",\"build\":\"b\"");
	sample_add(&sample, "dns.query", ",\"reason\":\"r\",\"sha256\":\"s\"");

	const size_t last_line_at = events->len;
	struct audit audit = { .key = &sample.key.public, .why = &why };
	const struct run_facts *facts = &audit.facts;

	sample_add(&sample, "process.start", "");
	CHECK(!audit_feed(buf_view(events), &audit) && !audit_finish(&audit));
	CHECK(audit.bytes == events->len && audit.last_line_at == last_line_at);
	CHECK(facts->ran && !facts->has_off && !facts->has_gap && !*facts->patch_sha256 &&
	      !*facts->wall);
	CHECK(*facts->commit == 'c' && *facts->dirty == 't' && *facts->version == 'v' &&
	      *facts->build == 'b');
	audit_fini(&audit);
	CHECK(sample_verify(&whole).facts.has_off && !sample_verify(&whole).facts.ran);
}

Test(verify, a_member_of_notes_may_hold_one_mebibyte)
{
	AUTO_SAMPLE struct sample sample = sample_whole();
	struct buf *proof = &sample.members[MEMBER_PROOF];

	add_repeated(proof, "x", (1 << 20) - proof->len);
	expect_problem(&sample, INTEGRITY_FAILED, "log.tlog-proof is malformed");
	buf_add_u8(proof, 'x');
	expect_problem(&sample, INTEGRITY_FAILED, "longer than");
}
