#include "base/replace.h"
#include "base/say.h"
#include "cli/command.h"
#include "confine/call.h"
#include "job/state.h"
#include "verify/fetch.h"
#include "verify/page/page.h"

#include <sys/stat.h>

enum { PAGE_MAX_BYTES = 256 << 20 };

struct report {
	struct run_folder run;
	struct fetched record;
	const char *path; /* of the archive, if there is one */
	int archive;
	bool has_trust, is_checked;
	struct trust trust;
	struct findings findings;
};

static err_t open_bundle(struct report *report, const char *path, struct why *why)
{
	report->path = path;
	report->is_checked = report->has_trust;
	return bundle_open(path, why, &report->archive);
}

static err_t read_bundle(struct report *report, struct why *why)
{
	if (report->has_trust)
		verify_archive(report->archive, &report->trust, &report->record.bundle,
			       &report->findings);
	else if (bundle_index(report->archive, why, &report->record.bundle) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX, "%s is not a bundle: %s", report->path, why->text);
	return ERR_NONE;
}

/* A report must not seal the run, so it is checked as far as it is signed. */
static err_t read_run(struct report *report, const char *name, struct why *why)
{
	struct fetched *record = &report->record;
	const struct run_facts *facts = &report->findings.facts;
	char state[PATH_MAX];

	TRY(state_folder(why, state));
	TRY(run_folder_open(name, why, &report->run));

	const struct record_place place = { state, report->run.name, report->run.fd };
	const struct trust *trust = report->has_trust ? &report->trust : &record->trust;

	TRY(fetch_record(&place, PURPOSE_READ, why, record));
	TRY(fetch_patch(&place, why, record));
	report->is_checked = true;
	verify_bundle(&record->bundle, trust, &report->findings);
	if (facts->sealed && facts->signed_records == facts->records) {
		/* Sealing again changes nothing, and brings the proof from the signer's log. */
		TRY(fetch_record(&place, PURPOSE_SEAL, why, record));
		TRY(fetch_patch(&place, why, record));
		verify_bundle(&record->bundle, trust, &report->findings);
	}
	if (report->findings.integrity == INTEGRITY_UNSEALED)
		why_format(
			&report->findings.problem,
			"what is signed so far is unchanged, but more can be added until `postern "
			"export %s` seals the run",
			name);
	return ERR_NONE;
}

static err_t read_source(struct report *report, const struct arguments *arguments, struct why *why)
{
	const char *source = arguments->operands[0], *trust = arguments_value(arguments, "trust");
	const char *dot = strrchr(source, '.');
	struct stat status;

	report->has_trust = trust != NULL;
	if (trust)
		TRY(trust_load(trust, why, &report->trust));
	if (strchr(source, '/') || (dot && strcmp(dot, ".pstn") == 0))
		return open_bundle(report, source, why);

	/* A saved run comes first: its job may have left a file of the same name here. */
	const err_t err = read_run(report, source, why);

	if (err != ERR_NONE && report->run.fd < 0 && stat(source, &status) == 0)
		return open_bundle(report, source, why);
	return err;
}

/* In a confined child. The answer is what is wrong with the record, as a string, then the page. */
static err_t make_page(void *context, struct why *why, struct buf *answer)
{
	struct report *report = context;
	const struct findings *findings = report->is_checked ? &report->findings : NULL;

	if (report->archive >= 0)
		TRY(read_bundle(report, why));
	buf_add_string(answer, findings && findings->integrity == INTEGRITY_FAILED
				       ? findings->problem.text
				       : "");
	if (page_write(&report->record.bundle, findings, answer) != ERR_NONE)
		return FAIL_SYS(why, "cannot make the page");
	return ERR_NONE;
}

static err_t write_page(struct report *report, const char *path, struct why *why)
{
	const struct confined_call call = {
		.confinement.helper = HELPER_PARSER,
		.work = make_page,
		.context = report,
		.kept_fds = { report->archive, report->record.events, report->record.patch },
		.max_answer_bytes = PAGE_MAX_BYTES,
		.max_ms = BUNDLE_MAX_MS,
	};
	AUTO_REPLACEMENT struct replacement output = NO_REPLACEMENT;
	AUTO_BUF struct buf answer = { 0 };
	const char *problem;

	TRY(confine_call(&call, why, &answer));

	struct cursor page = buf_view(&answer);

	if (cursor_string(&page, &problem) != ERR_NONE)
		return FAIL(why, ERR_CLOSED, "cannot make the page");
	TRY(replacement_open(path, why, &output));
	TRY(replacement_add(&output, page, why));
	TRY(replacement_publish(&output, why));
	say("wrote %s", path);
	if (!report->is_checked)
		say("the bundle was not checked; give --trust FILE");
	else if (*problem)
		say("it does not verify: %s", problem);
	return ERR_NONE;
}

static int run(const struct arguments *arguments)
{
	struct report report = { .run.fd = -1, .record = FETCHED_NOTHING, .archive = -1 };
	const char *path = arguments_value(arguments, "output");
	struct why why = { "report needs -o PAGE" };
	int code = 0;
	err_t err;

	if (!path || read_source(&report, arguments, &why) != ERR_NONE)
		code = say_why(&why, EXIT_USAGE);
	else if ((err = write_page(&report, path, &why)) != ERR_NONE)
		code = say_why(&why, err == ERR_SYNTAX ? EXIT_USAGE : EXIT_BROKEN);
	fetched_fini(&report.record);
	fd_drop(&report.archive);
	run_folder_close(&report.run);
	return code;
}

const struct command command_report = {
	.usage = "[NAME|FILE] -o PAGE [--trust FILE]",
	.description = "Turns a saved run or a bundle into one self-contained page: whether it "
		       "verifies, its\n"
		       "destinations, denials, patch and timeline. It does not seal the run.\n",
	.examples = "  postern report job -o job.html\n"
		    "  postern report job.pstn --trust team.trust.json -o job.html\n",
	.flags = OWN_FLAGS({ "output", "PAGE", "Write the page here", 'o' },
			   { "trust", "FILE",
			     "Check against these keys (for a saved run, default: its signer's)",
			     0 }),
	.min_operands = 1,
	.max_operands = 1,
	.default_run = LATEST_BOX,
	.run = run,
};
