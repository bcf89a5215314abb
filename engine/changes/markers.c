#include "changes/markers.h"

#define OPENING "<<<<<<< " MARKERS_OURS
#define CLOSING ">>>>>>> " MARKERS_THEIRS

enum { MAX_RANGES = 10 };

struct range {
	size_t first, last;
};

/* After a rename, git adds a colon and the path. */
static bool is_marker(struct cursor line, const char *marker)
{
	return cursor_eat(&line, marker) &&
	       (line.left == 0 || cursor_is(line, "\r") || cursor_eat(&line, ":"));
}

/* `number` counts the lines of our side so far. */
static bool next_conflict(struct cursor *text, size_t *number, struct range *out)
{
	enum { OUTSIDE, OURS, THEIRS } part = OUTSIDE;
	size_t first = 0;

	while (text->left > 0) {
		const struct cursor line = cursor_field(text, '\n');

		if (part == OUTSIDE && is_marker(line, OPENING)) {
			part = OURS;
			first = *number + 1;
		} else if (part == OURS && is_marker(line, "=======")) {
			part = THEIRS;
		} else if (part == THEIRS && is_marker(line, CLOSING)) {
			*out = (struct range){ first, *number > first ? *number : first };
			return true;
		} else {
			*number += part != THEIRS;
		}
	}
	return false;
}

bool markers_are_in(struct cursor text)
{
	struct range range;
	size_t number = 0;

	return text.left > 0 && memmem(text.at, text.left, OPENING, strlen(OPENING)) &&
	       next_conflict(&text, &number, &range);
}

void markers_add_lines(struct cursor text, struct buf *out)
{
	struct range ranges[MAX_RANGES + 1];
	size_t count = 0, number = 0;

	if (!markers_are_in(text))
		return;
	while (count <= MAX_RANGES && next_conflict(&text, &number, &ranges[count]))
		count++;
	for (size_t i = 0; i < count && i < MAX_RANGES; i++) {
		const bool is_one = ranges[i].first == ranges[i].last;

		buf_add_text(out, i > 0 ? ", " : count == 1 && is_one ? "line " : "lines ");
		buf_addf(out, "%zu", ranges[i].first);
		if (!is_one)
			buf_addf(out, "-%zu", ranges[i].last);
	}
	buf_add_text(out, count > MAX_RANGES ? " and more" : "");
}
