/* Hostile lines of a record: pieces audit like the whole, and a page shows them only as text. */
#include "fuzz.h"
#include "verify/page/page.h"

static err_t audit_in_steps(struct cursor input, size_t step, struct tree_head *out)
{
	struct why why;
	struct audit audit = { .why = &why };
	err_t err = ERR_NONE;

	while (err == ERR_NONE && input.left > 0)
		err = audit_feed(fuzz_take(&input, step), &audit);
	if (err == ERR_NONE)
		err = audit_finish(&audit);
	*out = merkle_head(&audit.tree);
	audit_fini(&audit);
	return err;
}

void fuzz_one(struct cursor input)
{
	struct tree_head whole, pieces;
	AUTO_BUF struct buf page = { 0 };
	struct bundle bundle = { 0 };

	REQUIRE(audit_in_steps(input, SIZE_MAX, &whole) ==
		audit_in_steps(input, fuzz_step(input), &pieces));
	REQUIRE(digest_equal(&whole.root, &pieces.root));

	bundle.parts[MEMBER_EVENTS] = bundle.parts[MEMBER_PATCH] = part_of_bytes(input);
	REQUIRE(page_write(&bundle, NULL, &page) == ERR_NONE);
	REQUIRE(strlen(buf_text(&page)) == page.len);
	REQUIRE(!strstr(buf_text(&page), "<img") && !strchr(buf_text(&page), '\x1b'));
}
