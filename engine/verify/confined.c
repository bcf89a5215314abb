/* A bundle is read in a confined child, whose findings are then made safe to use. */
#include "confine/call.h"
#include "verify/verify.h"

struct examination {
	int fd;
	const struct trust *trust;
};

static err_t examine(void *context, UNUSED struct why *why, struct buf *answer)
{
	const struct examination *examination = context;
	struct findings findings;
	struct bundle bundle;

	verify_archive(examination->fd, examination->trust, &bundle, &findings);
	buf_add(answer, &findings, sizeof findings);
	return ERR_NONE;
}

err_t findings_read(struct cursor bytes, struct findings *out)
{
	static const size_t flags[] = {
		offsetof(struct findings, falls_short),   offsetof(struct findings, has_patch),
		offsetof(struct findings, facts.started), offsetof(struct findings, facts.ended),
		offsetof(struct findings, facts.sealed),  offsetof(struct findings, facts.has_gap),
		offsetof(struct findings, facts.has_off), offsetof(struct findings, facts.ran),
	};
	struct findings findings;

	if (bytes.left != sizeof findings)
		return ERR_SYNTAX;
	for (size_t i = 0; i < COUNT_OF(flags); i++)
		if (bytes.at[flags[i]] > 1)
			return ERR_SYNTAX;
	TRY(cursor_copy(&bytes, sizeof findings, &findings));
	if (findings.integrity > INTEGRITY_VERIFIED || findings.assurance > ASSURANCE_WITNESSED ||
	    findings.end != '\0')
		return ERR_SYNTAX;
	*out = findings;
	return ERR_NONE;
}

err_t verify_confined(int fd, const struct trust *trust, struct why *why, struct findings *out)
{
	struct examination examination = { fd, trust };
	const struct confined_call call = { .confinement.helper = HELPER_PARSER,
					    .work = examine,
					    .context = &examination,
					    .kept_fds = { fd },
					    .max_answer_bytes = sizeof *out,
					    .max_ms = BUNDLE_MAX_MS };
	AUTO_BUF struct buf answer = { 0 };

	TRY(confine_call(&call, why, &answer));
	if (findings_read(buf_view(&answer), out) != ERR_NONE)
		return FAIL(why, ERR_CLOSED, "the bundle's reader gave a malformed answer");
	return ERR_NONE;
}
