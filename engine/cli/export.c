#include "base/files.h"
#include "base/replace.h"
#include "base/say.h"
#include "changes/changes.h"
#include "cli/command.h"
#include "job/state.h"
#include "verify/fetch.h"
#include "verify/verify.h"
#include "verify/witness/submit.h"

#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

enum { MOST_ROUNDS = 32, SEAL_ROOM_BYTES = 64 << 10 };

struct export
{
	size_t witness_count;
	struct witness_address witnesses[TRUST_MAX_WITNESSES];
	bool with_patch;
	char state[PATH_MAX];
	struct run_folder run;
	struct buf bundle_path, trust_path;
	struct replacement bundle, trust;
	struct fetched record;
};

/* job.pstn goes with job.trust.json. */
static err_t choose_paths(struct export *export, const char *output, struct why *why)
{
	if (output)
		buf_add_text(&export->bundle_path, output);
	else
		buf_addf(&export->bundle_path, "%s.pstn", export->run.name);

	const char *path = buf_text(&export->bundle_path);
	const char *name = path_last_name(path), *dot = strrchr(name, '.');

	buf_add(&export->trust_path, path, dot && dot > name ? (size_t)(dot - path) : strlen(path));
	buf_add_text(&export->trust_path, ".trust.json");
	return export->bundle_path.failed || export->trust_path.failed ? FAIL_MEMORY(why)
								       : ERR_NONE;
}

static err_t read_witnesses(struct export *export, const struct arguments *arguments,
			    struct why *why)
{
	struct trust distinct = { 0 };

	for (size_t i = 0; i < arguments->flag_count; i++) {
		struct witness_address witness;

		if (strcmp(arguments->flags[i].name, "witness") != 0)
			continue;
		TRY(witness_address_parse(arguments->flags[i].value, why, &witness));
		TRY(trust_add_witness(&distinct, witness.key_text, true, why));
		export->witnesses[export->witness_count++] = witness;
	}
	return ERR_NONE;
}

/* A seal cannot be undone, so every mistake that can be found is found before it. */
static err_t prepare(struct export *export, const struct arguments *arguments, struct why *why)
{
	export->with_patch = !arguments_has(arguments, "no-patch");
	TRY(read_witnesses(export, arguments, why));
	TRY(state_folder(why, export->state));
	TRY(run_folder_open(arguments->operands[0], why, &export->run));
	TRY(run_folder_lock(&export->run, why));
	TRY(choose_paths(export, arguments_value(arguments, "output"), why));
	TRY(replacement_open(buf_text(&export->bundle_path), why, &export->bundle));
	if (!*export->bundle.temporary)
		return FAIL(why, ERR_REFUSED, "%s is not a regular file, as a bundle must be",
			    export->bundle.path);
	return replacement_open(buf_text(&export->trust_path), why, &export->trust);
}

static err_t gather_cosignatures(struct export *export, struct why *why, uint64_t *seen_size)
{
	struct fetched *record = &export->record;
	struct log_proof proof;

	if (log_proof_read(buf_view(&record->proof), &proof) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX, "the signer's proof is malformed");
	if (proof.checkpoint.head.size < *seen_size)
		return FAIL(why, ERR_REFUSED,
			    "a witness refused: it has cosigned %" PRIu64
			    " entries of this log, which "
			    "now has %" PRIu64 " and must have been rewritten",
			    *seen_size, proof.checkpoint.head.size);
	for (size_t i = 0; i < export->witness_count; i++) {
		const struct witness_address *witness = &export->witnesses[i];

		TRY(witness_submit(witness, &record->link, why, &record->proof, seen_size));
		TRY(trust_add_witness(&record->trust, witness->key_text, true, why));
	}
	record->bundle.parts[MEMBER_PROOF] = part_of_bytes(buf_view(&record->proof));
	return ERR_NONE;
}

/* A box that crashed has no patch yet, and none can be recorded after the seal. */
static err_t settle_patch(const struct record_place *place, bool is_wanted, struct why *why)
{
	AUTO_CHANGES struct changes changes = { 0 };

	if (!changes_is_box(place->folder_fd) || changes_settle(place, why, &changes) == ERR_NONE)
		return ERR_NONE;
	if (is_wanted)
		return FAIL(why, ERR_SYS, "%s; --no-patch exports the run without its changes",
			    why->text);
	say("the box's changes could not be collected: %s", why->text);
	return ERR_NONE;
}

/* Another export may show a witness a later checkpoint first. Then this one needs a later one too.
 */
static err_t fetch(struct export *export, enum purpose purpose, struct why *why)
{
	const struct record_place place = { export->state, export->run.name, export->run.fd };
	uint64_t seen_size = 0;

	for (int round = 0; round < MOST_ROUNDS; round++) {
		TRY(fetch_record(&place, purpose, why, &export->record));

		const err_t err = gather_cosignatures(export, why, &seen_size);

		if (err == ERR_NONE && export->with_patch)
			return fetch_patch(&place, why, &export->record);
		if (err != ERR_SHORT)
			return err;
	}
	return FAIL(why, ERR_LIMIT, "other exports keep reaching a witness first; try again");
}

/* Over what a rehearsal wrote, whose room on the disk is thus kept. */
static err_t write_files(struct export *export, enum integrity least, struct findings *findings,
			 struct why *why)
{
	AUTO_BUF struct buf trust = { 0 };

	verify_bundle(&export->record.bundle, &export->record.trust, findings);
	if (findings->integrity < least)
		return FAIL(why, ERR_REFUSED, "the saved run would not verify: %s",
			    findings->problem.text);
	trust_write(&export->record.trust, &trust);
	if (trust.failed)
		return FAIL_MEMORY(why);
	if (lseek(export->bundle.fd, 0, SEEK_SET) < 0)
		return FAIL_SYS(why, "cannot write %s", export->bundle.path);
	TRY(bundle_write(&export->record.bundle, export->bundle.fd, why));
	/* The keys are the same both times. */
	return least == INTEGRITY_UNSEALED ? replacement_add(&export->trust, buf_view(&trust), why)
					   : ERR_NONE;
}

/* All that can fail is first done with the record unsealed: the witnesses, the check, the files. */
static err_t rehearse(struct export *export, struct why *why)
{
	static const uint8_t room[SEAL_ROOM_BYTES];
	const struct record_place place = { export->state, export->run.name, export->run.fd };
	struct findings findings;

	TRY(settle_patch(&place, export->with_patch, why));
	TRY(fetch(export, PURPOSE_REHEARSE, why));
	TRY(write_files(export, INTEGRITY_UNSEALED, &findings, why));
	return replacement_add(&export->bundle, cursor_of(room, sizeof room), why);
}

static err_t seal(struct export *export, struct why *why)
{
	struct findings findings;

	TRY(fetch(export, PURPOSE_SEAL, why));
	TRY(write_files(export, INTEGRITY_CUT_SHORT, &findings, why));
	if (ftruncate(export->bundle.fd, lseek(export->bundle.fd, 0, SEEK_CUR)) < 0)
		return FAIL_SYS(why, "cannot write %s", export->bundle.path);
	TRY(replacement_publish(&export->trust, why));
	TRY(replacement_publish(&export->bundle, why));
	say("sealed %s; wrote %s (%" PRIu64 " records) and %s", export->run.name,
	    export->bundle.path, findings.facts.records, export->trust.path);
	if (findings.integrity == INTEGRITY_CUT_SHORT)
		say("%s", findings.problem.text);
	if (changes_are_unapplied(export->run.fd))
		say("it has changes that were not applied; `postern box --resume %s -- true` "
		    "carries them to a box that can still be applied",
		    export->run.name);
	return ERR_NONE;
}

static err_t export_run(struct export *export, struct why *why)
{
	/* Then a limit on file size is an error like a full disk, and is cleaned up after. */
	(void)signal(SIGXFSZ, SIG_IGN);
	TRY(rehearse(export, why));

	const err_t err = seal(export, why);

	return err ? FAIL(why, err, "%s; the run may be sealed by now, so export it again",
			  why->text)
		   : ERR_NONE;
}

static int run(const struct arguments *arguments)
{
	struct export export = { .run.fd = -1,
				 .bundle = NO_REPLACEMENT,
				 .trust = NO_REPLACEMENT,
				 .record = FETCHED_NOTHING };
	struct why why;
	int code = 0;

	if (prepare(&export, arguments, &why) != ERR_NONE)
		code = say_why(&why, EXIT_USAGE);
	else if (export_run(&export, &why) != ERR_NONE)
		code = say_why(&why, EXIT_BROKEN);
	fetched_fini(&export.record);
	replacement_fini(&export.bundle);
	replacement_fini(&export.trust);
	buf_fini(&export.bundle_path);
	buf_fini(&export.trust_path);
	run_folder_close(&export.run);
	return code;
}

const struct command command_export = {
	.usage = "[NAME] [-o FILE] [options]",
	.description =
		"Seals a stopped run, and writes its record as one signed file that anyone can "
		"check\n"
		"offline. A trust file with the signer's key is written beside it. Nothing can be\n"
		"added to a sealed run, so apply a box's changes first.\n",
	.examples = "  postern export job -o job.pstn\n"
		    "  postern verify job.pstn --trust job.trust.json\n",
	.flags = OWN_FLAGS(
		{ "output", "FILE", "Write the bundle here (default: NAME.pstn)", 'o' },
		{ "no-patch", NULL, "Leave out the patch; its digest stays in the record", 0 },
		{ "witness", "KEY@URL", "Have this witness cosign the signer's log; may repeat",
		  0 }),
	.min_operands = 1,
	.max_operands = 1,
	.default_run = LATEST_BOX,
	.run = run,
};
