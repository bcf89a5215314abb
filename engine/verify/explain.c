#include "verify/explain.h"

#include <inttypes.h>

static const struct {
	const char *word, *heading;
} integrities[] = {
	[INTEGRITY_FAILED] = { "failed", "FAILED" },
	[INTEGRITY_UNSEALED] = { "unsealed", "NOT SEALED" },
	[INTEGRITY_CUT_SHORT] = { "cut short", "CUT SHORT" },
	[INTEGRITY_VERIFIED] = { "verified", "VERIFIED" },
};

static const struct {
	const char *name, *meaning;
} assurances[] = {
	[ASSURANCE_DEV] = { "dev",
			    "It rests on the signer's key alone: whoever holds that key could "
			    "have signed another history." },
	[ASSURANCE_LOCAL] = { "local",
			      "The signer's own witness cosigned the log. Rewriting it takes "
			      "both keys, which one party holds." },
	[ASSURANCE_WITNESSED] = { "witnessed",
				  "A quorum of outside witnesses cosigned the log, so the signer "
				  "cannot drop or change this run's entry unnoticed." },
};

const char *integrity_heading(enum integrity integrity)
{
	return integrities[integrity].heading;
}

const char *assurance_name(enum assurance assurance)
{
	return assurances[assurance].name;
}

static const char *isolation_meaning(const struct run_facts *facts)
{
	if (strcmp(facts->isolation, "separate-user") != 0)
		return "The key belongs to the user who ran the job, so that user, or any program "
		       "of "
		       "theirs outside the wall, could have written this record.";
	if (strcmp(facts->uid, "0") == 0)
		return "The key belongs to another user, but root ran the job, and root can read "
		       "it.";
	return "The key belongs to another user, so neither the job nor its user could change a "
	       "record once written. What was reported still came from that user's Postern.";
}

static const char *wall_meaning(const struct run_facts *facts)
{
	const bool enforced = strcmp(facts->enforced, "true") == 0;

	if (!enforced && !facts->ran && facts->ended && strcmp(facts->wall, "none") != 0)
		return "No job ran: the run ended before its wall was built.";
	if (!enforced)
		return "Not enforced: the job could go around the doors and reach its user's "
		       "files, "
		       "so the record shows only what it chose to show.";
	if (strcmp(facts->wall, "net") == 0)
		return "Files were shared: the job could write files that its user later runs "
		       "outside the wall, with all of that user's rights.";
	return "";
}

struct rows {
	explain_row_fn row;
	void *context;
	struct buf value;
};

static void emit(struct rows *rows, const char *label, const char *note)
{
	rows->row(label, buf_text(&rows->value), note, rows->context);
	buf_truncate(&rows->value, 0);
}

void explain_add_off(const struct run_facts *facts, struct buf *out)
{
	for (const char *at = facts->off; *at; at++)
		if (*at != '"')
			buf_addf(out, "%c%s", *at, *at == ',' ? " " : "");
}

static bool was_dirty(const struct run_facts *facts)
{
	return strcmp(facts->dirty, "false") != 0;
}

static void explain_start(const struct run_facts *facts, struct rows *rows)
{
	buf_addf(&rows->value, "sha256 %s", facts->policy_sha256);
	emit(rows, "Policy", "");
	if (*facts->commit) {
		buf_addf(&rows->value, "%s (%s)", facts->commit,
			 was_dirty(facts) ? "dirty" : "clean");
		emit(rows, "Commit",
		     was_dirty(facts)
			     ? "The job was also given changes that the record does not hold."
			     : "");
	}
	if (*facts->build) {
		buf_addf(&rows->value, "%s, build %s", facts->version, facts->build);
		emit(rows, "Postern", "");
	}
}

static void explain_run(const struct findings *findings, struct rows *rows)
{
	const struct run_facts *facts = &findings->facts;

	buf_addf(&rows->value, "%s%s%s", facts->run, facts->ended ? ", exit " : "", facts->code);
	emit(rows, "Run", "");
	buf_addf(&rows->value, "%" PRIu64, facts->records);
	if (facts->signed_records < facts->records)
		buf_addf(&rows->value, " (%" PRIu64 " signed)", facts->signed_records);
	emit(rows, "Records", "");
	if (facts->started) {
		buf_addf(&rows->value, "%s%s", facts->wall, *facts->off ? "; off: " : "");
		explain_add_off(facts, &rows->value);
		emit(rows, "Wall", wall_meaning(facts));
		explain_start(facts, rows);
	}
	if (*facts->patch_sha256) {
		buf_addf(&rows->value, "sha256 %s", facts->patch_sha256);
		emit(rows, "Patch", findings->has_patch ? "" : "Only its digest is in the bundle.");
	}
}

static void explain_signer(const struct findings *findings, struct rows *rows)
{
	buf_add_text(&rows->value, findings->facts.isolation);
	emit(rows, "Isolation", isolation_meaning(&findings->facts));
	buf_add_text(&rows->value, assurance_name(findings->assurance));
	if (findings->own_witnesses + findings->outside_witnesses > 0)
		buf_addf(&rows->value, " (witnesses: %zu own, %zu outside)",
			 findings->own_witnesses, findings->outside_witnesses);
	emit(rows, "Assurance", assurances[findings->assurance].meaning);
	buf_addf(&rows->value, "%s ", findings->key.name);
	public_key_add_fingerprint(&findings->key, &rows->value);
	emit(rows, "Key", EXPLAIN_TRUST_WARNING);
}

err_t explain_rows(const struct findings *findings, explain_row_fn row, void *context)
{
	struct rows rows = { .row = row, .context = context };

	row("Integrity", integrities[findings->integrity].heading, "", context);
	if (findings->integrity != INTEGRITY_VERIFIED)
		row("Problem", findings->problem.text, "", context);
	if (findings_are_sound(findings)) {
		explain_run(findings, &rows);
		explain_signer(findings, &rows);
	}

	const err_t err = buf_status(&rows.value);

	buf_fini(&rows.value);
	return err;
}

/* What the record lacks is left out. */
static void add_json_run(const struct run_facts *facts, struct buf *out)
{
	AUTO_STRINGS struct strings off = { 0 };
	uint64_t code;

	for (struct cursor rest = cursor_of_text(facts->off);
	     cursor_field(&rest, '"'), rest.left > 0;)
		out->failed |= strings_add_cursor(&off, cursor_field(&rest, '"')) != ERR_NONE;
	if (facts->has_off)
		line_list(out, "off", &off);
	if (cursor_decimal(cursor_of_text(facts->code), UINT8_MAX, &code) == ERR_NONE)
		line_number(out, "code", code);
	if (*facts->commit) {
		line_text(out, "commit", facts->commit);
		line_flag(out, "dirty", was_dirty(facts));
	}
	if (*facts->version)
		line_text(out, "version", facts->version);
	if (*facts->build)
		line_text(out, "build", facts->build);
}

static void add_json_details(const struct findings *findings, struct buf *out)
{
	const struct run_facts *facts = &findings->facts;

	line_text(out, "run", facts->run);
	line_number(out, "records", facts->records);
	line_number(out, "signed_records", facts->signed_records);
	add_json_run(facts, out);
	line_text(out, "wall", facts->wall);
	line_flag(out, "enforced", strcmp(facts->enforced, "true") == 0);
	line_text(out, "policy_sha256", facts->policy_sha256);
	line_text(out, "patch_sha256", facts->patch_sha256);
	line_flag(out, "patch_included", findings->has_patch);
	line_text(out, "isolation", facts->isolation);
	line_text(out, "assurance", assurance_name(findings->assurance));
	line_number(out, "own_witnesses", findings->own_witnesses);
	line_number(out, "outside_witnesses", findings->outside_witnesses);
	buf_add_text(out, ",\"key\":\"");
	public_key_format(&findings->key, out);
	buf_add_text(out, "\",\"fingerprint\":\"");
	public_key_add_fingerprint(&findings->key, out);
	buf_add_u8(out, '"');
	line_text(out, "warning", EXPLAIN_TRUST_WARNING);
}

/* The text itself, so that nothing can be said there alone. */
static void add_json_row(const char *label, const char *value, const char *note, void *out)
{
	buf_addf(out, "{\"label\":\"%s\"", label);
	line_text(out, "value", value);
	line_text(out, "note", note);
	buf_add_text(out, "},");
}

void explain_json(const char *file, const struct findings *findings, struct buf *out)
{
	const bool verified = findings->integrity == INTEGRITY_VERIFIED;

	buf_addf(out, "{\"integrity\":\"%s\"", integrities[findings->integrity].word);
	line_flag(out, "verified", verified);
	if (!verified)
		line_text(out, "problem", findings->problem.text);
	line_text(out, "file", file);
	if (findings_are_sound(findings))
		add_json_details(findings, out);
	buf_add_text(out, ",\"rows\":[");
	if (explain_rows(findings, add_json_row, out) != ERR_NONE)
		out->failed = true;
	if (!out->failed)
		buf_truncate(out, out->len - 1);
	buf_add_u8(out, ']');
	buf_add_text(out, "}\n");
}
