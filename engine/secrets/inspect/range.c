#include "secrets/inspect/range.h"

#include <inttypes.h>
#include <sys/param.h>

static MUST_USE err_t read_position(struct cursor text, uint64_t *out)
{
	return cursor_decimal(cursor_trim(text), RANGE_MAX_POSITION, out);
}

static bool eat_unit(struct cursor *text, uint8_t separator)
{
	return cursor_is_folded(cursor_field(text, separator), "bytes");
}

static uint64_t less(uint64_t number, uint64_t taken)
{
	return number > taken ? number - taken : 0;
}

bool range_widen(struct range *range, struct cursor wanted, uint64_t margin, struct buf *out)
{
	struct range read = { .asked = true, .last = RANGE_MAX_POSITION, .margin = margin };
	struct cursor first;

	if (!eat_unit(&wanted, '=') || cursor_until(&wanted, '-', &first) != ERR_NONE)
		return false;
	read.is_suffix = first.left == 0;
	if ((!read.is_suffix && read_position(first, &read.first) != ERR_NONE) ||
	    ((read.is_suffix || wanted.left > 0) &&
	     read_position(wanted, &read.last) != ERR_NONE) ||
	    read.last < read.first)
		return false;
	buf_add_text(out, "bytes=");
	if (!read.is_suffix)
		buf_addf(out, "%" PRIu64, less(read.first, margin));
	buf_add_u8(out, '-');
	if (wanted.left > 0)
		buf_addf(out, "%" PRIu64, read.last + margin);
	*range = read;
	return true;
}

/* The bytes from `start` up to `end`, of `total`. */
struct span {
	uint64_t start, end, total;
	bool has_total;
};

static MUST_USE err_t read_span(struct cursor text, struct span *out)
{
	struct span span = { .total = UINT64_MAX };

	if (!eat_unit(&text, ' '))
		return ERR_SYNTAX;
	TRY(read_position(cursor_field(&text, '-'), &span.start));
	TRY(read_position(cursor_field(&text, '/'), &span.end));
	span.has_total = !cursor_is(text, "*");
	if (span.has_total)
		TRY(read_position(text, &span.total));
	if (span.end < span.start || ++span.end > span.total)
		return ERR_SYNTAX;
	*out = span;
	return ERR_NONE;
}

err_t range_grant(struct range *range, struct cursor sent, struct buf *out)
{
	struct span span;

	TRY(read_span(sent, &span));

	/* No value can cross the start or the end of the whole. */
	const uint64_t safe_start = span.start == 0 ? 0 : span.start + range->margin;
	const uint64_t safe_end = span.end == span.total ? span.end : less(span.end, range->margin);
	const uint64_t start = range->is_suffix ? less(span.total, range->last) : range->first;
	const uint64_t end = range->is_suffix ? safe_end : MIN(range->last + 1, safe_end);

	if (span.has_total && start >= span.total) {
		buf_addf(out, "bytes */%" PRIu64, span.total);
		range->granted = true;
		return ERR_NONE;
	}
	if (start < safe_start || start >= end)
		return ERR_REFUSED;
	buf_addf(out, "bytes %" PRIu64 "-%" PRIu64 "/", start, end - 1);
	if (span.has_total)
		buf_addf(out, "%" PRIu64, span.total);
	else
		buf_add_u8(out, '*');
	range->granted = true;
	range->skip = start - span.start;
	range->keep = end - start;
	return ERR_NONE;
}

struct cursor range_trim(struct range *range, struct cursor bytes)
{
	const size_t skipped = (size_t)MIN(range->skip, bytes.left);
	const size_t kept = (size_t)MIN(range->keep, bytes.left - skipped);

	range->skip -= skipped;
	range->keep -= kept;
	return cursor_of(bytes.at + skipped, kept);
}
