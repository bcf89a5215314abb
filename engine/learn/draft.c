/* The text of a draft. Only parsed hosts and quoted words reach it, so a job cannot add a line. */
#include "base/text.h"
#include "learn/draft_plan.h"

#include <inttypes.h>

enum { UPLOAD_FLAG_BYTES = 16 << 10, UPLOAD_FLAG_RATIO = 4 };

static const char preamble[] =
	"# WARNING: read this draft before you use it. It allows all that the traced job reached,\n"
	"# including anything that the job should not have. Remove what you do not recognise.\n";

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static void write_flags(const struct place *place, struct buf *out)
{
	if (place->mismatch)
		buf_addf(out, "; not %s for this host, so the rule names the port",
			 place->port == 80 ? "HTTP" : "TLS");
	if (place->bytes_up >= UPLOAD_FLAG_BYTES &&
	    place->bytes_up / UPLOAD_FLAG_RATIO > place->bytes_down)
		buf_add_text(out, "; REVIEW: upload much larger than download");
}

static void write_counts(const struct place *place, struct buf *out)
{
	buf_addf(out, "%" PRIu64 " connection%s on port %u, ", place->opened, plural(place->opened),
		 place->port);
	text_add_size(out, place->bytes_up);
	buf_add_text(out, " up, ");
	text_add_size(out, place->bytes_down);
	buf_add_text(out, " down");
	if (place->denied > 0)
		buf_addf(out, ", %" PRIu64 " denied", place->denied);
	if (place->failed > 0)
		buf_addf(out, ", %" PRIu64 " failed", place->failed);
	write_flags(place, out);
}

/* The rest of a comment, for the places of one host. Gives how many those are. */
static size_t write_host(struct place *const *places, size_t count, struct buf *out)
{
	const struct seen_host *host = places[0]->host;
	size_t used = 0;

	for (; used < count && places[used]->host == host; used++) {
		buf_add_text(out, used > 0 ? "; " : "");
		write_counts(places[used], out);
	}
	if (host->is_address)
		buf_add_text(out, "; REVIEW: raw address");
	if (host->floor.level != FLOOR_NONE)
		buf_add_text(out, "; REVIEW: private destination");
	buf_add_text(out, "\n");
	return used;
}

static void write_rule(struct place *const *places, size_t count, struct buf *out)
{
	char rule[RULE_TEXT_SIZE];

	place_format_rule(places[0], rule);
	buf_addf(out, "  \"%s\",  # ", rule);
	if (!places[0]->parent) {
		(void)write_host(places, count, out);
		return;
	}
	buf_add_text(out, "in place of:\n");
	for (size_t i = 0; i < count;) {
		buf_addf(out, "  #   %s: ", places[i]->host->text);
		i += write_host(places + i, count - i, out);
	}
}

static void write_allow(const struct draft_plan *plan, struct buf *out)
{
	buf_add_text(out, "allow = [\n");
	for (size_t start = 0, end = 0; start < plan->allowed_count; start = end) {
		while (end < plan->allowed_count &&
		       place_same_rule(plan->places[start], plan->places[end]))
			end++;
		write_rule(plan->places + start, end - start, out);
	}
	buf_add_text(out, "]\n");
}

static void write_allow_private(const struct draft_plan *plan, struct buf *out)
{
	const size_t start = out->len;

	for (size_t i = 0; i < plan->allowed_count; i++) {
		struct seen_host *host = plan->places[i]->host;

		if (host->floor.level == FLOOR_NONE || host->exempted)
			continue;
		host->exempted = true;
		if (out->len == start)
			buf_add_text(out, "\n# REVIEW: each of these opens the floor to your own "
					  "network or machine.\nallow_private = [\n");
		buf_addf(out, "  \"%s\",  # %s is %s\n", host->text, host->floor_address,
			 host->floor.what);
	}
	if (out->len != start)
		buf_add_text(out, "]\n");
}

static void write_deny(const struct draft_plan *plan, struct buf *out)
{
	const size_t start = out->len;
	char rule[RULE_TEXT_SIZE];

	for (size_t i = plan->allowed_count; i < plan->count; i++) {
		if (!draft_plan_covers(plan, plan->places[i]))
			continue;
		if (out->len == start)
			buf_add_text(out, "\n# A rule above would cover these, which are listed "
					  "below as not allowed.\ndeny = [\n");
		place_format_rule(plan->places[i], rule);
		buf_addf(out, "  \"%s\",\n", rule);
	}
	if (out->len != start)
		buf_add_text(out, "]\n");
}

static void write_ech(const struct draft_plan *plan, struct buf *out)
{
	for (size_t i = 0; i < plan->allowed_count; i++) {
		if (!plan->places[i]->ech || plan->places[i]->rule_port != 0)
			continue;
		buf_addf(out,
			 "\n# REVIEW: the job sent Encrypted ClientHello, as browsers do (to %s).\n"
			 "# It can hide the real host from the name check.\nallow_ech = true\n",
			 plan->places[i]->host->text);
		return;
	}
}

static void write_unallowed(const struct place *place, struct buf *out)
{
	const struct seen_host *host = place->host;
	char rule[RULE_TEXT_SIZE];

	place_format_rule(place, rule);
	buf_addf(out, "#   %s  ", rule);
	if (place_is_held_back(place)) {
		buf_add_text(out, "REVIEW: held back, ");
		write_counts(place, out);
		buf_addf(out, "; %s is %s, and would need allow_private too\n", host->floor_address,
			 host->floor.what);
		return;
	}
	if (place->denied > 0)
		buf_addf(out, "denied %" PRIu64 " time%s%s", place->denied, plural(place->denied),
			 place->failed > 0 ? ", " : "");
	if (place->failed > 0)
		buf_addf(out, "never reached in %" PRIu64 " attempt%s", place->failed,
			 plural(place->failed));
	buf_addf(out, "%s%s\n", place->detail.text[0] ? ": " : "", place->detail.text);
}

static MUST_USE err_t add_warnings(const struct learner *learner, const struct draft_plan *plan,
				   struct strings *warnings)
{
	size_t held = plan->allowed_count;

	while (held < plan->count && !place_is_held_back(plan->places[held]))
		held++;
	if (held < plan->count)
		TRY(strings_addf(warnings,
				 "the job reached %s (%s); the draft lists but does not allow any "
				 "link-local or metadata address",
				 plan->places[held]->host->floor.what,
				 plan->places[held]->host->floor_address));
	if (learner->path.text[0])
		TRY(strings_addf(warnings,
				 "the job went out through the path \"%s\"; give guard the same "
				 "--proxy, or copy that path into the draft",
				 learner->path.text));
	if (learner->left_out_reached + learner->untracked > 0)
		TRY(strings_addf(
			warnings,
			"the trace has too many destinations or unfinished attempts; %" PRIu64
			" more have no rule",
			learner->left_out_reached + learner->untracked));
	if (learner->left_out_unreached > 0)
		TRY(strings_addf(warnings,
				 "%" PRIu64 " more denied or failed attempts are not listed, so no "
				 "subdomains are folded",
				 learner->left_out_unreached));
	return ERR_NONE;
}

static void write_draft(const struct draft_plan *plan, const struct learn_options *options,
			const struct strings *warnings, struct buf *out)
{
	buf_add_text(out, preamble);
	for (size_t i = 0; i < warnings->count; i++)
		buf_addf(out, "# WARNING: %s\n", warnings->items[i]);
	buf_add_text(out, "\nversion = 1\n\n[policy]\ndefault = \"deny\"\ndeny_private = true\n\n");
	if (options->ports)
		buf_add_text(out, "# A rule that names its port allows any protocol there, with no "
				  "name check.\n");
	write_allow(plan, out);
	write_allow_private(plan, out);
	write_deny(plan, out);
	write_ech(plan, out);
	if (plan->allowed_count < plan->count)
		buf_add_text(out, "\n# Tried, but not allowed by this draft:\n");
	for (size_t i = plan->allowed_count; i < plan->count; i++)
		write_unallowed(plan->places[i], out);
}

err_t learner_write(struct learner *learner, const struct learn_options *options,
		    struct strings *warnings, struct buf *out)
{
	__attribute__((cleanup(draft_plan_fini))) struct draft_plan plan = { 0 };

	TRY(learner_settle(learner));
	TRY(draft_plan_init(&plan, learner, options));
	TRY(add_warnings(learner, &plan, warnings));
	write_draft(&plan, options, warnings, out);
	return buf_status(out);
}
