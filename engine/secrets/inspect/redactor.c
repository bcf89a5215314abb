#include "secrets/inspect/redactor.h"

/* Masks `copy` where `text` has matches, which may overlap. Gives how many bytes are settled. */
static size_t mask_matches(struct redactor *r, struct cursor text, bool last, uint8_t *copy)
{
	size_t at = 0, mask_end = r->masked_bytes, settled = text.left;
	struct match match;
	enum finding finding;

	memset(copy, '*', mask_end);
	while ((finding = matcher_find(r->matcher, cursor_of(text.at + at, text.left - at), last,
				       &match)) == FOUND_MATCH) {
		at += match.at;
		memset(copy + at, '*', match.len);
		if (at + match.len > mask_end)
			mask_end = at + match.len;
		if (!r->found)
			r->first = match;
		r->found = true;
		at++;
	}
	if (finding == FOUND_MAYBE)
		settled = at + match.at;
	r->masked_bytes = mask_end > settled ? mask_end - settled : 0;
	return settled;
}

void redactor_pass(struct redactor *r, struct cursor in, bool last, struct buf *out)
{
	const bool joined = r->held.len > 0;

	r->held.secret = true;
	if (joined)
		buf_add_cursor(&r->held, in);

	const struct cursor text = joined ? buf_view(&r->held) : in;
	uint8_t *copy = text.left > 0 ? buf_reserve(out, text.left) : NULL;

	if (copy && !r->held.failed) {
		memcpy(copy, text.at, text.left);

		const size_t settled = mask_matches(r, text, last, copy);

		buf_commit(out, settled);
		if (joined)
			buf_consume(&r->held, settled);
		else
			buf_add(&r->held, text.at + settled, text.left - settled);
	}
	out->failed |= r->held.failed;
}

void redactor_fini(struct redactor *r)
{
	buf_fini(&r->held);
}
