/* An amended start stays sorted and within its contents, however the batches are read. */
#include "changes/amend.h"
#include "fuzz.h"

enum { CONTENTS_BYTES = 1000 };

static void begin(struct start *start)
{
	static const char *const paths[] = { "a", "b/c", "d" };

	start->contents_bytes = CONTENTS_BYTES;
	for (size_t i = 0; i < COUNT_OF(paths); i++)
		REQUIRE(start_append(start, paths[i], (struct start_file){ .mode = 0100644 }) ==
			ERR_NONE);
}

void fuzz_one(struct cursor input)
{
	AUTO_START struct start whole = START_EMPTY;
	AUTO_START struct start halves = START_EMPTY;

	begin(&whole);
	begin(&halves);
	if (amend_read(input, &whole) != ERR_NONE)
		return;
	REQUIRE(amend_read(cursor_of(input.at, input.left / 2), &halves) == ERR_NONE);
	REQUIRE(amend_read(cursor_of(input.at + halves.amended_bytes,
				     input.left - halves.amended_bytes),
			   &halves) == ERR_NONE);
	REQUIRE(whole.amended_bytes == halves.amended_bytes && whole.count == halves.count);
	for (size_t i = 0; i < whole.count; i++) {
		const struct start_file *file = &whole.files[i], *same = &halves.files[i];

		REQUIRE(i == 0 || strcmp(file[-1].path, file->path) < 0);
		REQUIRE(file->mode && file->offset <= CONTENTS_BYTES &&
			file->size <= CONTENTS_BYTES - file->offset);
		REQUIRE(!strcmp(file->path, same->path) && file->mode == same->mode &&
			file->offset == same->offset && file->size == same->size);
	}
}
