/* What the verifier says of a run, and what can be required of one. */
#include "tests/support/pretend.h"
#include "tests/support/record.h"
#include "tests/support/transcript.h"
#include "verify/demands.h"
#include "verify/explain.h"
#include "verify/table.h"

#define COMMIT "0123456789abcdef0123456789abcdef01234567"
#define POLICY COMMIT "89abcdef0123456789abcdef"
#define START                                                                         \
	",\"wall\":\"files\",\"enforced\":true,\"off\":[],\"commit\":\"" COMMIT "\"," \
	"\"dirty\":false,\"version\":\"1.0\",\"build\":\"b1\",\"isolation\":\"x\",\"uid\":7"

/* Of a sealed run with this start. */
static struct findings findings_of(const char *start)
{
	AUTO_SAMPLE struct sample sample = sample_empty();
	const struct digest digest = digest_of(BYTES("policy"));
	char hex[DIGEST_HEX_SIZE];

	digest_format(&digest, hex);
	buf_add_text(&sample.members[MEMBER_POLICY], "policy");
	sample_add(&sample, "run.start", spelt("%s,\"policy_sha256\":\"%s\"", start, hex));
	sample_add(&sample, "process.start", "");
	sample_add(&sample, "run.end", ",\"code\":255");
	sample_seal(&sample);

	struct findings findings = sample_verify(&sample);

	EXPECT(findings.integrity == INTEGRITY_VERIFIED && findings.facts.ran);
	memcpy(findings.facts.policy_sha256, POLICY, sizeof POLICY);
	return findings;
}

static void add_row(const char *label, const char *value, const char *note, void *out)
{
	buf_addf(out, "%s: %.50s%s%.42s\n", label, value, *note ? " | " : "", note);
}

static const char *rows_of(const struct findings *findings)
{
	AUTO_BUF struct buf rows = { 0 };

	OK(explain_rows(findings, add_row, &rows));
	return taken(&rows);
}

/* Without quotes. */
static const char *json_of(const struct findings *findings)
{
	AUTO_BUF struct buf json = { 0 };
	AUTO_BUF struct buf plain = { 0 };

	explain_json("job.pstn", findings, &json);
	for (const char *at = buf_text(&json); *at; at++)
		buf_add_u8(&plain, *at == '"' ? '\'' : (uint8_t)*at);
	return taken(&plain);
}

Test(explain, each_row_says_what_the_record_holds)
{
	struct findings findings = findings_of(START);

	EXPECT_WHOLE(rows_of(&findings),
		     "Integrity: VERIFIED\n"
		     "Run: job, exit 255\n"
		     "Records: 4\n"
		     "Wall: files\n"
		     "Policy: sha256 0123456789abcdef0123456789abcdef0123456789a\n"
		     "Commit: 0123456789abcdef0123456789abcdef01234567 (clean)\n"
		     "Postern: 1.0, build b1\n"
		     "Isolation: separate-user | The key belongs to another user, so neithe\n"
		     "Assurance: dev | It rests on the signer's key alone: whoeve\n"
		     "Key: signer.test SHA256:e747be1c4db119db109c095f4d8207b | A trust file that "
		     "came with the bundle pro\n");
	EXPECT_TEXT(json_of(&findings),
		    "{'integrity':'verified','verified':true,'file':'job.pstn','run':'job',"
		    "'records':4,'signed_records':4,'off':[],'code':255,'commit':'" COMMIT "',"
		    "'dirty':false,'version':'1.0','build':'b1','wall':'files','enforced':true,"
		    "'policy_sha256':'" POLICY "','patch_sha256':'','patch_included':false,"
		    "'isolation':'separate-user','assurance':'dev','own_witnesses':0,"
		    "'outside_witnesses':0,'key':'signer.test+*','fingerprint':'SHA256:*',"
		    "'warning':'A trust file *','rows':[{'label':'Integrity','value':'VERIFIED',"
		    "'note':''},{*.'}]}\n");
	findings = findings_of(",\"wall\":\"net\",\"enforced\":true,\"off\":[\"a\",\"b\"],"
			       "\"commit\":\"c\",\"uid\":0");
	findings.integrity = INTEGRITY_CUT_SHORT;
	findings.problem = (struct why){ "a gap" };
	findings.facts.signed_records = 3;
	findings.facts.patch_sha256[0] = 'd';
	findings.assurance = ASSURANCE_LOCAL;
	findings.own_witnesses = 1;
	EXPECT_WHOLE(rows_of(&findings),
		     "Integrity: CUT SHORT\n"
		     "Problem: a gap\n"
		     "Run: job, exit 255\n"
		     "Records: 4 (3 signed)\n"
		     "Wall: net; off: a, b | Files were shared: the job could write fil\n"
		     "Policy: sha256 0123456789abcdef0123456789abcdef0123456789a\n"
		     "Commit: c (dirty) | The job was also given changes that the re\n"
		     "Patch: sha256 d | Only its digest is in the bundle.\n"
		     "Isolation: separate-user | The key belongs to another user, but root \n"
		     "Assurance: local (witnesses: 1 own, 0 outside) | The signer's own witness "
		     "cosigned the log.\n"
		     "Key: signer.test SHA256:e747be1c4db119db109c095f4d8207b | A trust file that "
		     "came with the bundle pro\n");
	EXPECT_TEXT(
		json_of(&findings),
		"{'integrity':'cut short','verified':false,'problem':'a gap',*"
		"'signed_records':3,'off':['a','b'],'code':255,'commit':'c','dirty':true,'wall'*"
		"'own_witnesses':1,'outside_witnesses':0,*");
	findings.integrity = INTEGRITY_UNSEALED;
	findings.facts = (struct run_facts){ .run = "job", .patch_sha256 = "d" };
	findings.has_patch = true;
	findings.assurance = ASSURANCE_WITNESSED;
	findings.outside_witnesses = 1;
	EXPECT_WHOLE(rows_of(&findings),
		     "Integrity: NOT SEALED\n"
		     "Problem: a gap\n"
		     "Run: job\n"
		     "Records: 0\n"
		     "Patch: sha256 d\n"
		     "Isolation:  | The key belongs to the user who ran the jo\n"
		     "Assurance: witnessed (witnesses: 1 own, 1 outside) | A quorum of outside "
		     "witnesses cosigned the\n"
		     "Key: signer.test SHA256:e747be1c4db119db109c095f4d8207b | A trust file that "
		     "came with the bundle pro\n");
	EXPECT_TEXT(json_of(&findings), "{'integrity':'unsealed',*'signed_records':0,'wall':'',"
					"'enforced':false,*'patch_included':true,*");

	/* Nothing that a failed record says is repeated. */
	findings.integrity = INTEGRITY_FAILED;
	EXPECT_WHOLE(json_of(&findings),
		     "{'integrity':'failed','verified':false,'problem':'a "
		     "gap','file':'job.pstn','rows':[{'label':'Integrity','value':'FAILED','note':'"
		     "'},{'label':'Problem','value':'a gap','note':''}]}\n");
}

Test(explain, a_wall_that_was_not_enforced_is_harmless_only_if_no_job_ran)
{
	static const struct {
		struct run_facts facts;
		const char *note;
	} rows[] = {
		{ { .wall = "net", .ended = true }, "No job ran" },
		{ { .wall = "net", .ended = true, .ran = true }, "Not enforced" },
		{ { .wall = "net" }, "Not enforced" },
		{ { .wall = "none", .ended = true }, "Not enforced" },
		{ { .wall = "net", .ended = true, .enforced = "true" }, "Files were shared" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct findings findings = { INTEGRITY_VERIFIED, .facts = rows[i].facts };

		findings.facts.started = true;
		EXPECT_TEXT(rows_of(&findings), "*\nWall: %s | %s*", rows[i].facts.wall,
			    rows[i].note);
	}
}

Test(explain, many_bundles_make_one_table)
{
	char *files[] = { (char[]){ "a" }, (char[]){ "second\x1b" }, (char[]){ "c" } };
	struct findings all[] = { findings_of(START), findings_of(START),
				  findings_of(",\"off\":[\"a\",\"b\"]") };
	AUTO_BUF struct buf table = { 0 };

	all[1].integrity = INTEGRITY_FAILED;
	all[1].problem = (struct why){ "it\x1b changed" };
	table_write(files, all, COUNT_OF(all), &table);
	EXPECT_WHOLE(
		buf_text(&table),
		"BUNDLE      RESULT    RUN  EXIT  WALL   ISOLATION      ASSURANCE  KEY          "
		"OFF\n"
		"a           VERIFIED  job  255   files  separate-user  dev        signer.test  -\n"
		"second\\x1b  FAILED    -    -     -      -              -          -            "
		"-\n"
		"c           VERIFIED  job  255   -      separate-user  dev        signer.test  a, "
		"b\n"
		"\n"
		"second\\x1b: it\\x1b changed\n"
		"2 of 3 bundles verified\n");
}

Test(explain, nothing_is_left_out_in_silence_when_memory_is_short)
{
	const struct findings findings = findings_of(",\"off\":[\"a\"]");

	pretend_begin();
	for (int is_table = 0; is_table < 2; is_table++) {
		for (size_t passes = 0; passes == 0 || *pretend.failed; passes++) {
			AUTO_BUF struct buf out = { 0 };

			pretend_fail("malloc", passes);
			if (is_table)
				table_write((char *[]){ (char[]){ "a" } }, &findings, 1, &out);
			else
				explain_json("a", &findings, &out);
			EXPECT_NUMBER(out.failed, *pretend.failed != '\0');
		}
	}
	pretend_end();
}

Test(demands, only_values_that_a_run_could_meet_are_taken)
{
	static const struct {
		enum demand demand;
		const char *flag, *good[5], *bad[5];
	} rows[] = {
		{ DEMAND_ASSURANCE, "require", { "dev", "local", "witnessed" }, { "", "Dev" } },
		{ DEMAND_WALL, "require-wall", { "none", "net", "files", "vm" }, { "", "box" } },
		{ DEMAND_PROTECTIONS, "require-protections", { "" }, { NULL } },
		{ DEMAND_POLICY, "require-policy", { POLICY }, { COMMIT, POLICY "0", POLICY "g" } },
		{ DEMAND_COMMIT,
		  "require-commit",
		  { COMMIT, POLICY },
		  { "0123456", COMMIT "0", "g123456789abcdef0123456789abcdef01234567" } },
	};
	struct why why;

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct demands demands = { 0 };
		const char **value = &demands.values[rows[i].demand];

		EXPECT_TEXT(demand_flag(rows[i].demand), "%s", rows[i].flag);
		for (size_t at = 0; (*value = rows[i].good[at]); at++)
			OK(demands_check(&demands, &why));
		for (size_t at = 0; (*value = rows[i].bad[at]); at++) {
			EXPECT_NUMBER(demands_check(&demands, &why), ERR_SYNTAX);
			EXPECT_TEXT(why.text, "--%s takes*", rows[i].flag);
		}
	}
}

static const char *shortfall(struct findings findings, enum demand demand, const char *value)
{
	struct demands demands = { 0 };

	demands.values[demand] = value;
	demands_judge(&demands, &findings);
	EXPECT_NUMBER(findings.integrity,
		      findings.falls_short ? INTEGRITY_FAILED : INTEGRITY_VERIFIED);
	return spelt("%s", findings.falls_short ? findings.problem.text : "met");
}

Test(demands, each_is_met_by_what_is_recorded_and_by_nothing_weaker)
{
	static const char *const walls[] = { "other", "none", "net", "files", "vm" };
	const struct findings good = findings_of(START);
	struct findings run = good;

	for (size_t has = 0; has < COUNT_OF(walls); has++) {
		memcpy(run.facts.wall, walls[has], strlen(walls[has]) + 1);
		for (size_t wanted = 1; wanted < COUNT_OF(walls); wanted++)
			EXPECT_TEXT(shortfall(run, DEMAND_WALL, walls[wanted]), "%s",
				    has >= wanted ? "met"
						  : spelt("the wall is %s, and*", walls[has]));
	}
	for (run.assurance = ASSURANCE_DEV; run.assurance <= ASSURANCE_WITNESSED; run.assurance++)
		for (enum assurance wanted = ASSURANCE_DEV; wanted <= ASSURANCE_WITNESSED; wanted++)
			EXPECT_TEXT(shortfall(run, DEMAND_ASSURANCE, assurance_name(wanted)), "%s",
				    run.assurance >= wanted ? "met"
							    : "the assurance is * is required");
	EXPECT_TEXT(shortfall(good, DEMAND_PROTECTIONS, ""), "met");
	EXPECT_TEXT(shortfall(good, DEMAND_POLICY, POLICY), "met");
	EXPECT_TEXT(shortfall(good, DEMAND_POLICY, "a"),
		    "the policy is " POLICY ", and a is required");
	EXPECT_TEXT(shortfall(good, DEMAND_COMMIT, "0123456789ABCDEF0123456789abcdef01234567"),
		    "met");
	EXPECT_TEXT(shortfall(good, DEMAND_COMMIT, "a"),
		    "the starting commit is " COMMIT ", and a *");
	run = findings_of(
		",\"wall\":\"vm\",\"enforced\":false,\"off\":[\"a\",\"b\"],\"commit\":\"c\"");
	EXPECT_TEXT(shortfall(run, DEMAND_WALL, "net"), "the wall is none, and net *");
	EXPECT_TEXT(shortfall(run, DEMAND_PROTECTIONS, ""), "these protections were off: a, b");
	EXPECT_TEXT(shortfall(run, DEMAND_COMMIT, "c"), "the tree was dirty*");
}

Test(demands, what_is_not_recorded_falls_short_and_each_shortfall_is_named)
{
	const struct demands demands = {
		{ [DEMAND_PROTECTIONS] = "", [DEMAND_POLICY] = "a", [DEMAND_COMMIT] = "b" }
	};
	struct findings findings = { INTEGRITY_CUT_SHORT, .problem = { "a gap" } };

	demands_judge(&demands, &findings);
	EXPECT(findings.integrity == INTEGRITY_CUT_SHORT && !findings.falls_short);
	findings.integrity = INTEGRITY_VERIFIED;
	demands_judge(&demands, &findings);
	EXPECT_WHOLE(findings.problem.text,
		     "the record does not say which protections were off; the policy is not "
		     "recorded, and a is required; the record names no starting commit (it is "
		     "older, or of a run outside a git checkout), and b is required");
}
