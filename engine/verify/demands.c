#include "verify/demands.h"

#include "base/text.h"
#include "verify/explain.h"

enum { SHA1_HEX_DIGITS = 40, SHA256_HEX_DIGITS = 64 };

/* Weakest first. -1 for a wall that this release does not know. */
static int wall_rank(const char *name)
{
	static const char *const walls[] = { "none", "net", "files", "vm" };

	for (size_t i = 0; i < COUNT_OF(walls); i++)
		if (strcmp(name, walls[i]) == 0)
			return (int)i;
	return -1;
}

static int assurance_rank(const char *name)
{
	for (int rank = ASSURANCE_DEV; rank <= ASSURANCE_WITNESSED; rank++)
		if (strcmp(name, assurance_name((enum assurance)rank)) == 0)
			return rank;
	return -1;
}

static bool is_hex(const char *text, size_t digits)
{
	return strlen(text) == digits && strspn(text, "0123456789abcdefABCDEF") == digits;
}

static bool meets_assurance(const char *wanted, const struct findings *findings, struct why *why)
{
	why_format(why, "the assurance is %s, and %s is required",
		   assurance_name(findings->assurance), wanted);
	return (int)findings->assurance >= assurance_rank(wanted);
}

static bool meets_wall(const char *wanted, const struct findings *findings, struct why *why)
{
	const struct run_facts *facts = &findings->facts;
	const char *wall = strcmp(facts->enforced, "true") == 0 ? facts->wall : "none";

	why_format(why, "the wall is %s, and %s or a stronger one is required", wall, wanted);
	return wall_rank(wall) >= wall_rank(wanted);
}

static bool meets_protections(UNUSED const char *wanted, const struct findings *findings,
			      struct why *why)
{
	AUTO_BUF struct buf off = { 0 };

	explain_add_off(&findings->facts, &off);
	if (findings->facts.has_off)
		why_format(why, "these protections were off: %s", buf_text(&off));
	else
		why_format(why, "the record does not say which protections were off");
	return findings->facts.has_off && !*findings->facts.off;
}

static bool meets_policy(const char *wanted, const struct findings *findings, struct why *why)
{
	const char *recorded = findings->facts.policy_sha256;

	why_format(why, "the policy is %s, and %s is required",
		   *recorded ? recorded : "not recorded", wanted);
	return strcasecmp(recorded, wanted) == 0;
}

static bool meets_commit(const char *wanted, const struct findings *findings, struct why *why)
{
	const struct run_facts *facts = &findings->facts;

	if (!*facts->commit)
		why_format(
			why,
			"the record names no starting commit (it is older, or of a run outside a "
			"git checkout), and %s is required",
			wanted);
	else if (strcasecmp(facts->commit, wanted) != 0)
		why_format(why, "the starting commit is %s, and %s is required", facts->commit,
			   wanted);
	else if (strcmp(facts->dirty, "false") != 0)
		why_format(why, "the tree was dirty: it held changes beside the commit %s", wanted);
	else
		return true;
	return false;
}

static const struct {
	const char *flag;
	bool (*is_met)(const char *wanted, const struct findings *findings, struct why *why);
} kinds[DEMAND_COUNT] = {
	[DEMAND_ASSURANCE] = { "require", meets_assurance },
	[DEMAND_WALL] = { "require-wall", meets_wall },
	[DEMAND_PROTECTIONS] = { "require-protections", meets_protections },
	[DEMAND_POLICY] = { "require-policy", meets_policy },
	[DEMAND_COMMIT] = { "require-commit", meets_commit },
};

const char *demand_flag(enum demand demand)
{
	return kinds[demand].flag;
}

err_t demands_check(const struct demands *demands, struct why *why)
{
	const char *const *values = demands->values;
	const char *commit = values[DEMAND_COMMIT];

	if (values[DEMAND_ASSURANCE] && assurance_rank(values[DEMAND_ASSURANCE]) < 0)
		return FAIL(why, ERR_SYNTAX, "--require takes dev, local or witnessed");
	if (values[DEMAND_WALL] && wall_rank(values[DEMAND_WALL]) < 0)
		return FAIL(why, ERR_SYNTAX, "--require-wall takes none, net, files or vm");
	if (values[DEMAND_POLICY] && !is_hex(values[DEMAND_POLICY], SHA256_HEX_DIGITS))
		return FAIL(why, ERR_SYNTAX,
			    "--require-policy takes 64 hex digits: the Policy line that `postern "
			    "verify` prints for a run that you approve of");
	/* Anyone can make a commit that starts with a few chosen digits. */
	if (commit && !is_hex(commit, SHA1_HEX_DIGITS) && !is_hex(commit, SHA256_HEX_DIGITS))
		return FAIL(why, ERR_SYNTAX,
			    "--require-commit takes a commit's whole id, as `git rev-parse HEAD` "
			    "prints it");
	return ERR_NONE;
}

void demands_judge(const struct demands *demands, struct findings *findings)
{
	struct why why;

	if (findings->integrity != INTEGRITY_VERIFIED)
		return;
	for (size_t i = 0; i < DEMAND_COUNT; i++) {
		if (!demands->values[i] || kinds[i].is_met(demands->values[i], findings, &why))
			continue;
		why_format(&findings->problem, "%s%s%s",
			   findings->falls_short ? findings->problem.text : "",
			   findings->falls_short ? "; " : "", why.text);
		findings->falls_short = true;
		findings->integrity = INTEGRITY_FAILED;
	}
}
