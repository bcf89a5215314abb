#include "verify/table.h"

#include "base/text.h"
#include "verify/explain.h"

#include <sys/param.h>

static const char *const headings[] = { "BUNDLE",    "RESULT",    "RUN", "EXIT", "WALL",
					"ISOLATION", "ASSURANCE", "KEY", "OFF" };
enum { COLUMNS = COUNT_OF(headings) };

/* Adds a row's cells, made safe to show, each ending in NUL. */
static void add_cells(const char *file, const struct findings *findings, struct buf *cells)
{
	const struct run_facts *facts = &findings->facts;
	AUTO_BUF struct buf off = { 0 };

	explain_add_off(facts, &off);

	const char *const texts[COLUMNS] = {
		file,
		integrity_heading(findings->integrity),
		facts->run,
		facts->code,
		facts->wall,
		facts->isolation,
		assurance_name(findings->assurance),
		findings->key.name,
		buf_text(&off),
	};

	for (size_t i = 0; i < COLUMNS; i++) {
		const bool known = *texts[i] && (i < 2 || findings_are_sound(findings));

		text_add_safe(cells, cursor_of_text(known ? texts[i] : "-"));
		buf_add_u8(cells, '\0');
	}
	cells->failed |= off.failed;
}

static void add_aligned(struct cursor cells, struct buf *out)
{
	size_t widths[COLUMNS] = { 0 }, i = 0;
	const char *cell;

	for (struct cursor rest = cells; cursor_string(&rest, &cell) == ERR_NONE; i++)
		widths[i % COLUMNS] = MAX(widths[i % COLUMNS], strlen(cell));
	for (i = 0; cursor_string(&cells, &cell) == ERR_NONE; i = (i + 1) % COLUMNS) {
		if (i + 1 < COLUMNS)
			buf_addf(out, "%-*s  ", (int)widths[i], cell);
		else
			buf_addf(out, "%s\n", cell);
	}
}

void table_write(char *const *files, const struct findings *findings, size_t count, struct buf *out)
{
	AUTO_BUF struct buf cells = { 0 };
	size_t verified = 0;

	for (size_t i = 0; i < COLUMNS; i++)
		buf_add_string(&cells, headings[i]);
	for (size_t i = 0; i < count; i++)
		add_cells(files[i], &findings[i], &cells);
	add_aligned(buf_view(&cells), out);
	out->failed |= cells.failed;
	buf_add_u8(out, '\n');
	for (size_t i = 0; i < count; i++) {
		if (findings[i].integrity == INTEGRITY_VERIFIED) {
			verified++;
			continue;
		}
		text_add_safe(out, cursor_of_text(files[i]));
		buf_add_text(out, ": ");
		text_add_safe(out, cursor_of_text(findings[i].problem.text));
		buf_add_u8(out, '\n');
	}
	buf_addf(out, "%zu of %zu bundles verified\n", verified, count);
}
