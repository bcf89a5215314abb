#include "verify/verify.h"

#include <inttypes.h>

#define WRONG(findings, ...) FAIL(&(findings)->problem, ERR_REFUSED, __VA_ARGS__)

enum { NOTES_MAX_BYTES = 1 << 20 };

static err_t need(const struct bundle *bundle, enum member member, struct findings *findings)
{
	if (!bundle->parts[member].present)
		return WRONG(findings, "the bundle has no %s", member_name(member));
	return ERR_NONE;
}

static err_t load(const struct bundle *bundle, enum member member, struct findings *findings,
		  struct buf *out)
{
	TRY(need(bundle, member, findings));
	if (part_load(&bundle->parts[member], NOTES_MAX_BYTES, out) != ERR_NONE)
		return WRONG(findings, "%s is unreadable, or longer than %d bytes",
			     member_name(member), NOTES_MAX_BYTES);
	return ERR_NONE;
}

/* The first checkpoint picks one of the trusted keys, which must then have signed everything. */
static err_t find_key(struct cursor notes, const struct trust *trust, struct findings *findings)
{
	struct checkpoint first;

	if (notes.left == 0)
		return WRONG(findings, "nothing is signed: there is no checkpoint");
	if (checkpoint_read(&notes, &first) != ERR_NONE)
		return WRONG(findings, "checkpoint 1 is malformed");
	for (size_t i = 0; i < trust->signer_count; i++) {
		if (checkpoint_check(&first, &trust->signers[i]) != SIGNATURE_ABSENT) {
			findings->key = trust->signers[i];
			return ERR_NONE;
		}
	}
	return WRONG(findings,
		     "it is signed by another key (%.*s), which the trust file does not list",
		     CURSOR_ARGS(checkpoint_first_signer(&first)));
}

static err_t check_events(const struct bundle *bundle, struct audit *audit,
			  struct findings *findings)
{
	TRY(need(bundle, MEMBER_EVENTS, findings));

	const err_t err = part_stream(&bundle->parts[MEMBER_EVENTS], audit_feed, audit);

	if (err != ERR_NONE)
		return err == ERR_REFUSED ? err : WRONG(findings, RECORD_EVENTS " is unreadable");
	TRY(audit_finish(audit));
	findings->facts = audit->facts;
	if (audit->awaited_size > 0)
		return WRONG(findings,
			     "records were cut from the end: %" PRIu64 " are here, and %" PRIu64
			     " were signed",
			     audit->facts.records, audit->awaited_size);
	return ERR_NONE;
}

static err_t check_digest(const struct bundle *bundle, enum member member, const char *recorded,
			  struct findings *findings)
{
	char hex[DIGEST_HEX_SIZE];
	struct digester digester;

	if (!bundle->parts[member].present)
		return ERR_NONE;
	if (!*recorded)
		return WRONG(findings, "%s was added: the record names none", member_name(member));
	digester_init(&digester);

	const err_t err = part_stream(&bundle->parts[member], digester_add_piece, &digester);
	const struct digest digest = digester_finish(&digester);

	digest_format(&digest, hex);
	if (err != ERR_NONE || strcmp(hex, recorded) != 0)
		return WRONG(findings, "%s was changed: its digest is not the one in the record",
			     member_name(member));
	return ERR_NONE;
}

static err_t count_witnesses(const struct checkpoint *checkpoint, const struct trust *trust,
			     struct findings *findings)
{
	for (size_t i = 0; i < trust->witness_count; i++) {
		const struct trusted_witness *witness = &trust->witnesses[i];
		const enum signature_state state = checkpoint_check(checkpoint, &witness->key);

		if (state == SIGNATURE_BAD)
			return WRONG(findings, "the cosignature of %s is bad", witness->key.name);
		if (state == SIGNATURE_GOOD && witness->own)
			findings->own_witnesses++;
		else if (state == SIGNATURE_GOOD)
			findings->outside_witnesses++;
	}
	if (findings->outside_witnesses >= trust->quorum)
		findings->assurance = ASSURANCE_WITNESSED;
	else if (findings->own_witnesses > 0)
		findings->assurance = ASSURANCE_LOCAL;
	return ERR_NONE;
}

static err_t check_log(const struct bundle *bundle, const struct audit *audit,
		       const struct trust *trust, struct findings *findings)
{
	AUTO_BUF struct buf file = { 0 };
	AUTO_BUF struct buf entry = { 0 };
	struct log_proof proof;

	TRY(load(bundle, MEMBER_PROOF, findings, &file));
	if (log_proof_read(buf_view(&file), &proof) != ERR_NONE)
		return WRONG(findings, RECORD_PROOF " is malformed");
	if (checkpoint_check(&proof.checkpoint, &findings->key) != SIGNATURE_GOOD ||
	    !cursor_is(proof.checkpoint.origin, findings->key.name))
		return WRONG(findings, RECORD_PROOF " is not signed as the signer's log of runs");
	audit_add_log_entry(findings->key.name, &audit->first_leaf, &audit->signed_head, &entry);

	const struct digest leaf = merkle_leaf(buf_view(&entry));

	if (!merkle_includes(&proof.checkpoint.head, proof.index, &leaf, &proof.path))
		return WRONG(findings, RECORD_PROOF " does not show this run in the signer's log");
	return count_witnesses(&proof.checkpoint, trust, findings);
}

static err_t check_content(const struct bundle *bundle, struct audit *audit,
			   struct findings *findings)
{
	TRY(check_events(bundle, audit, findings));
	if (audit->facts.started)
		TRY(need(bundle, MEMBER_POLICY, findings));
	TRY(check_digest(bundle, MEMBER_POLICY, audit->facts.policy_sha256, findings));
	TRY(check_digest(bundle, MEMBER_PATCH, audit->facts.patch_sha256, findings));
	findings->has_patch = bundle->parts[MEMBER_PATCH].present;
	if (audit->facts.sealed && audit->facts.signed_records < audit->facts.records)
		return WRONG(findings, "records %" PRIu64 " to %" PRIu64 " are not signed",
			     audit->facts.signed_records + 1, audit->facts.records);
	return ERR_NONE;
}

static enum integrity judge(const struct bundle *bundle, const struct trust *trust,
			    struct findings *findings)
{
	__attribute__((cleanup(audit_fini))) struct audit audit = { .key = &findings->key,
								    .why = &findings->problem };
	const struct run_facts *facts = &findings->facts;
	AUTO_BUF struct buf notes = { 0 };

	if (load(bundle, MEMBER_CHECKPOINTS, findings, &notes) != ERR_NONE ||
	    find_key(buf_view(&notes), trust, findings) != ERR_NONE)
		return INTEGRITY_FAILED;
	audit.notes = buf_view(&notes);
	if (check_content(bundle, &audit, findings) != ERR_NONE)
		return INTEGRITY_FAILED;
	if (!facts->sealed) {
		why_format(&findings->problem,
			   "the record is not sealed, so records may have been cut from its end");
		return INTEGRITY_UNSEALED;
	}
	if (check_log(bundle, &audit, trust, findings) != ERR_NONE)
		return INTEGRITY_FAILED;
	if (facts->ended && !facts->has_gap)
		return INTEGRITY_VERIFIED;
	why_format(&findings->problem, "the run was cut short: %s",
		   facts->has_gap ? facts->gap_reason : "it has no run.end");
	return INTEGRITY_CUT_SHORT;
}

void verify_bundle(const struct bundle *bundle, const struct trust *trust, struct findings *out)
{
	*out = (struct findings){ 0 };
	out->integrity = judge(bundle, trust, out);
}

void verify_archive(int fd, const struct trust *trust, struct bundle *bundle, struct findings *out)
{
	*bundle = (struct bundle){ 0 };
	*out = (struct findings){ 0 };
	if (bundle_index(fd, &out->problem, bundle) != ERR_NONE)
		return;
	verify_bundle(bundle, trust, out);
	/* Only a run that is still on its machine may be unsealed. */
	if (out->integrity == INTEGRITY_UNSEALED)
		out->integrity = INTEGRITY_FAILED;
}
