#include "record/audit.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

#define WRONG(audit, ...) FAIL((audit)->why, ERR_REFUSED, __VA_ARGS__)
#define KEEP(line, key, text) keep(line, key, sizeof(text), text)

void audit_fini(struct audit *audit)
{
	buf_fini(&audit->lines.partial);
}

void audit_add_origin(const char *key_name, const struct digest *first_leaf, struct buf *out)
{
	buf_addf(out, "%s/run/", key_name);
	text_add_hex(out, cursor_of(first_leaf->bytes, DIGEST_BYTES / 2));
}

void audit_add_log_entry(const char *key_name, const struct digest *first_leaf,
			 const struct tree_head *head, struct buf *out)
{
	audit_add_origin(key_name, first_leaf, out);
	buf_addf(out, " %" PRIu64 " ", head->size);
	text_add_base64(out, digest_view(&head->root));
}

/* Looks ahead to the next checkpoint. Its signature is judged before the lines that it covers. */
static err_t await_checkpoint(struct audit *audit)
{
	const uint64_t number = audit->facts.checkpoints + 1;
	struct cursor rest = audit->notes;
	struct checkpoint next;

	audit->awaited_size = 0;
	if (rest.left == 0)
		return ERR_NONE;
	if (number > AUDIT_MAX_CHECKPOINTS)
		return WRONG(audit, "there are more than %d checkpoints", AUDIT_MAX_CHECKPOINTS);
	if (checkpoint_read(&rest, &next) != ERR_NONE)
		return WRONG(audit, "checkpoint %" PRIu64 " is malformed", number);

	const enum signature_state state = checkpoint_check(&next, audit->key);

	if (state != SIGNATURE_GOOD)
		return WRONG(audit, "checkpoint %" PRIu64 " %s", number,
			     state == SIGNATURE_BAD ? "has a bad signature"
						    : "is signed by another key");
	if (next.head.size <= audit->tree.size)
		return WRONG(audit, "checkpoint %" PRIu64 " is out of order", number);
	audit->awaited_size = next.head.size;
	return ERR_NONE;
}

static err_t reach_checkpoint(struct audit *audit)
{
	const struct tree_head head = merkle_head(&audit->tree);
	AUTO_BUF struct buf origin = { 0 };
	struct checkpoint reached;

	TRY(checkpoint_read(&audit->notes, &reached));
	if (!digest_equal(&reached.head.root, &head.root))
		return WRONG(audit,
			     "a record was changed: records %" PRIu64 " to %" PRIu64
			     " are not the ones that were signed",
			     audit->facts.signed_records + 1, head.size);
	audit->facts.checkpoints++;
	audit_add_origin(audit->key->name, &audit->first_leaf, &origin);
	if (!cursor_is(reached.origin, buf_text(&origin)))
		return WRONG(audit, "checkpoint %" PRIu64 " is of another log",
			     audit->facts.checkpoints);
	audit->signed_head = head;
	audit->facts.signed_records = head.size;
	return await_checkpoint(audit);
}

static void keep(struct cursor line, const char *key, size_t size, char *out)
{
	struct cursor value;

	if (line_find(line, key, &value))
		(void)snprintf(out, size, "%.*s", CURSOR_ARGS(value));
}

static void note_facts(struct run_facts *facts, struct cursor type, struct cursor line)
{
	if (cursor_is(type, "run.start")) {
		facts->started = true;
		KEEP(line, "policy_sha256", facts->policy_sha256);
		KEEP(line, "wall", facts->wall);
		KEEP(line, "enforced", facts->enforced);
		KEEP(line, "off", facts->off);
		facts->has_off = line_find(line, "off", &(struct cursor){ 0 });
		KEEP(line, "commit", facts->commit);
		KEEP(line, "dirty", facts->dirty);
		KEEP(line, "version", facts->version);
		KEEP(line, "build", facts->build);
		KEEP(line, "isolation", facts->isolation);
		KEEP(line, "uid", facts->uid);
	} else if (cursor_is(type, "process.start")) {
		facts->ran = true;
	} else if (cursor_is(type, "run.end")) {
		facts->ended = true;
		KEEP(line, "code", facts->code);
	} else if (cursor_is(type, "run.sealed")) {
		facts->sealed = true;
		KEEP(line, "isolation", facts->isolation);
	} else if (cursor_is(type, "record.gap") && !facts->has_gap) {
		facts->has_gap = true;
		KEEP(line, "reason", facts->gap_reason);
	} else if (cursor_is(type, "file.patch") && !*facts->patch_sha256) {
		KEEP(line, "sha256", facts->patch_sha256);
	}
}

static err_t check_place(struct audit *audit, const struct line_head *head, uint64_t number)
{
	struct run_facts *facts = &audit->facts;

	if (facts->sealed)
		return WRONG(audit, "record %" PRIu64 " was added after the seal", number);
	if (head->seq != number)
		return WRONG(audit,
			     "a record was %s: line %" PRIu64 " has the sequence number %" PRIu64,
			     head->seq > number ? "removed or reordered" : "added or repeated",
			     number, head->seq);
	if (number == 1 && cursor_to_text(head->run, sizeof facts->run, facts->run) != ERR_NONE)
		return WRONG(audit, "record 1 has no usable run name");
	if (!cursor_is(head->run, facts->run))
		return WRONG(audit, "record %" PRIu64 " is of another run", number);
	if (number == 1
		    ? !cursor_is(head->type, "run.start") && !cursor_is(head->type, "record.gap")
		    : cursor_is(head->type, "run.start"))
		return WRONG(audit, "record %" PRIu64 " is out of place: run.start comes first",
			     number);
	return ERR_NONE;
}

static err_t take_line(struct cursor line, void *context)
{
	struct audit *audit = context;
	const struct digest leaf = merkle_leaf(line);
	const uint64_t number = audit->tree.size + 1;
	struct line_head head;

	if (number == 1) {
		audit->first_leaf = leaf;
		TRY(await_checkpoint(audit));
	}
	if (line_read_head(line, &head) != ERR_NONE)
		return WRONG(audit, "record %" PRIu64 " is malformed", number);
	TRY(check_place(audit, &head, number));
	note_facts(&audit->facts, head.type, line);
	merkle_add(&audit->tree, &leaf);
	audit->facts.records = number;
	audit->last_line_at = audit->bytes;
	audit->bytes += line.left + 1;
	return number == audit->awaited_size ? reach_checkpoint(audit) : ERR_NONE;
}

err_t audit_feed(struct cursor piece, void *context)
{
	struct audit *audit = context;

	audit->lines.take = take_line;
	audit->lines.context = audit;

	const err_t err = line_feed_add(piece, &audit->lines);

	if (err == ERR_LIMIT)
		return WRONG(audit, "record %" PRIu64 " is longer than %d bytes",
			     audit->tree.size + 1, LINE_MAX_BYTES);
	return err;
}

err_t audit_finish(struct audit *audit)
{
	if (audit->lines.partial.len > 0)
		return WRONG(audit, "record %" PRIu64 " is cut off in the middle",
			     audit->tree.size + 1);
	return audit->tree.size == 0 ? await_checkpoint(audit) : ERR_NONE;
}
