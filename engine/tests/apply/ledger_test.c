#include "tests/apply/rig.h"

SUITE(ledger);

static const struct ledger_entry sample = {
	.path = "a/b",
	.round = 3,
	.number = 4,
	.mark = LEDGER_CLOSED,
	.in_patch = true,
	.source = { { 5, [DIGEST_BYTES - 1] = 6 } },
	.before = { PATCH_MODE_FILE, 0, 1 },
	.after = { PATCH_MODE_PROGRAM, 1, 2 },
	.job = { PATCH_MODE_LINK, 3, 7 },
	.permissions = { (const uint8_t *)"abcd", 4 },
};

static void write_one(struct ledger header, struct ledger_entry entry, struct buf *out)
{
	OK(ledger_add(&header, entry));
	buf_truncate(out, 0);
	ledger_write(&header, out);
	IS((uint8_t)buf_text(out)[header.entries->mark_offset], entry.mark);
	ledger_fini(&header);
}

static err_t read_back(struct cursor text)
{
	AUTO_LEDGER struct ledger ledger = { 0 };

	return ledger_read(text, 10, &ledger);
}

Test(ledger, it_is_read_whole_or_not_at_all)
{
	AUTO_BUF struct buf text = { 0 };
	AUTO_LEDGER struct ledger ledger = { 0 };

	write_one((struct ledger){ "/w", 9, true, "0123456789abcdef" }, sample, &text);
	OK(ledger_read(buf_view(&text), 10, &ledger));

	const struct ledger_entry *entry = ledger_latest(&ledger, "a/b");

	SAME(spelt("%s %u %d %s %zu", ledger.workspace, ledger.round, ledger.undoes, ledger.tag,
		   ledger.count),
	     "/w 9 1 0123456789abcdef 1");
	SAME(spelt("%u %u %d %.*s", entry->round, entry->number, entry->in_patch,
		   CURSOR_ARGS(entry->permissions)),
	     "3 4 1 abcd");
	SAME(spelt("%o %o %o", entry->before.mode, entry->after.mode, entry->job.mode),
	     "100644 100755 120000");
	IS(entry->job.offset * 10 + entry->job.size, 37);
	IS(digest_equal(&entry->source, &sample.source), true);
	for (size_t len = 0; len < text.len; len++)
		IS(read_back(cursor_of(buf_text(&text), len)) == ERR_NONE, false);
	IS(read_back(cursor_of(buf_text(&text), text.len + 1)), ERR_SYNTAX);

	const size_t magic = strlen("postern ledger 1\n"), flag = magic + sizeof "/w" + 4;

	IS(read_back(cursor_of(buf_text(&text) + magic, text.len - magic)), ERR_SYNTAX);
	text.store[flag] = 2;
	IS(read_back(buf_view(&text)), ERR_SYNTAX);
	text.store[flag] = 0;
	for (size_t turn = 1;; turn++) {
		mishap_plan((struct mishap){ ALLOCATIONS, turn, ENOMEM });

		const err_t err = read_back(buf_view(&text));
		const bool struck = mishap_end();

		IS(err, struck ? ERR_MEMORY : ERR_NONE);
		if (!struck)
			break;
	}
}

Test(ledger, what_it_names_stays_within_the_checkout_and_its_contents)
{
	static const struct {
		const char *workspace, *tag, *path;
		uint8_t mark;
		struct stored stored;
		err_t wanted;
	} rows[] = {
		{ "/", "a", "a", 0, { 0, 10, 0 }, ERR_NONE },
		{ "/", "a", "a", 0, { PATCH_MODE_FILE, 0, 10 }, ERR_NONE },
		{ "/", "a", "a", 0, { 0, 11, 0 }, ERR_SYNTAX },
		{ "/", "a", "a", 0, { PATCH_MODE_FILE, 1, 10 }, ERR_SYNTAX },
		{ "/", "a", "a", 0, { 0, 0, 1 }, ERR_SYNTAX },
		{ "/", "a", "a", 0, { 0104755, 0, 0 }, ERR_SYNTAX },
		{ "/", "a", "a", LEDGER_CLOSED + 1, { 0 }, ERR_SYNTAX },
		{ "/", "a", "../a", 0, { 0 }, ERR_SYNTAX },
		{ "/", "/..", "a", 0, { 0 }, ERR_SYNTAX },
		{ "w", "a", "a", 0, { 0 }, ERR_SYNTAX },
	};
	AUTO_BUF struct buf text = { 0 };

	EACH(row, rows) {
		struct ledger header = { row->workspace };

		memcpy(header.tag, row->tag, strlen(row->tag));
		write_one(header,
			  (struct ledger_entry){ row->path, .mark = row->mark, .job = row->stored },
			  &text);
		IS(read_back(buf_view(&text)), row->wanted);
	}
}

/* Each entry is a path and its mark: planned, begun, written or closed. Its round is its place. */
static const char *folded(const char *entries, bool undoes)
{
	AUTO_LEDGER struct ledger ledger = { .undoes = undoes };
	static const char marks[] = "PBWC";
	const char *all = "";

	for (uint32_t i = 0; 3 * (size_t)i < strlen(entries); i++) {
		const char *at = entries + 3 * (size_t)i;

		OK(ledger_add(&ledger, (struct ledger_entry){
					       spelt("%c", *at), i,
					       .mark = (uint8_t)(strchr(marks, at[1]) - marks) }));
	}
	OK(ledger_fold(&ledger));
	for (const struct ledger_entry *entry = ledger.entries;
	     entry < ledger.entries + ledger.count; entry++)
		all = spelt("%s%s%u%s ", all, entry->path, entry->round,
			    ledger_latest(&ledger, entry->path) == entry ? "" : "-old");
	return all;
}

Test(ledger, folding_keeps_what_was_written_and_drops_what_was_taken_back)
{
	SAME(folded("aC bC aW bB cP dW", false), "a0-old b1 a2 d5 ");
	SAME(folded("aC aC bC cC aW bB cW dW", true), "a0 b2 ");
	HAS(folded(repeated("aW ", 40), false), "a38-old a39 ");
}

Test(ledger, its_contents_end_after_the_last_version)
{
	for (size_t last = 0; last < 3; last++) {
		AUTO_LEDGER struct ledger ledger = { 0 };
		struct ledger_entry entry = sample;
		struct stored *all[] = { &entry.before, &entry.after, &entry.job };

		*all[last] = (struct stored){ PATCH_MODE_FILE, 9, 5 };
		OK(ledger_add(&ledger, entry));
		OK(ledger_add(&ledger, sample));
		IS(ledger_contents_end(&ledger), 14);
	}
}
