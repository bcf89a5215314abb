#include "record/note.h"

#include "base/text.h"

#include <inttypes.h>

enum { TIME_BYTES = 8, MOST_PAYLOAD_BYTES = NOTE_ID_BYTES + TIME_BYTES + ED25519_SIGNATURE_BYTES };
enum { ID_DIGITS = (NOTE_ID_BYTES * 8 + 5) / 6 }; /* in base64 */

bool note_name_is_valid(struct cursor name)
{
	for (size_t i = 0; i < name.left; i++)
		if (name.at[i] <= ' ' || name.at[i] > '~' || strchr("+\"\\", name.at[i]))
			return false;
	return name.left > 0 && name.left < NOTE_NAME_SIZE;
}

/* Only the one spelling that we would write, so that no signed text has a twin. */
err_t note_read_base64(struct cursor text, size_t size, uint8_t *out)
{
	AUTO_BUF struct buf bytes = { .secret = true }, again = { .secret = true };

	if (text.left != (size + 2) / 3 * 4)
		return ERR_SYNTAX;
	TRY(text_read_base64(text, &bytes));
	text_add_base64(&again, buf_view(&bytes));
	TRY(buf_status(&again));
	if (bytes.len != size || !cursor_is(text, buf_text(&again)))
		return ERR_SYNTAX;
	memcpy(out, buf_text(&bytes), size);
	return ERR_NONE;
}

static err_t read_id(struct cursor hex, uint8_t out[NOTE_ID_BYTES])
{
	if (hex.left != (size_t)2 * NOTE_ID_BYTES)
		return ERR_SYNTAX;
	for (size_t i = 0; i < NOTE_ID_BYTES; i++) {
		const int high = ascii_hex_value(hex.at[2 * i]);
		const int low = ascii_hex_value(hex.at[2 * i + 1]);

		if (high < 0 || low < 0)
			return ERR_SYNTAX;
		out[i] = (uint8_t)(high << 4 | low);
	}
	return ERR_NONE;
}

err_t note_read_key_parts(struct cursor text, struct public_key *out)
{
	uint8_t typed[1 + ED25519_KEY_BYTES];
	struct cursor name, id;

	/* Base64 has '+' too, so only the first two divide. */
	if (cursor_until(&text, '+', &name) != ERR_NONE || !note_name_is_valid(name) ||
	    cursor_until(&text, '+', &id) != ERR_NONE)
		return ERR_SYNTAX;
	TRY(cursor_to_text(name, sizeof out->name, out->name));
	TRY(read_id(id, out->id));
	TRY(note_read_base64(text, sizeof typed, typed));
	out->type = typed[0];
	memcpy(out->bytes, typed + 1, ED25519_KEY_BYTES);
	explicit_bzero(typed, sizeof typed);
	return ERR_NONE;
}

void public_key_set_id(struct public_key *key)
{
	const uint8_t between[] = { '\n', (uint8_t)key->type };
	struct digester digester;

	digester_init(&digester);
	digester_add(&digester, cursor_of_text(key->name));
	digester_add(&digester, cursor_of(between, sizeof between));
	digester_add(&digester, cursor_of(key->bytes, sizeof key->bytes));

	const struct digest digest = digester_finish(&digester);

	memcpy(key->id, digest.bytes, NOTE_ID_BYTES);
}

err_t public_key_parse(struct cursor text, enum key_type type, struct public_key *out)
{
	struct public_key stated = { 0 };

	TRY(note_read_key_parts(text, &stated));

	struct public_key key = stated;

	public_key_set_id(&key);
	if (key.type != type || memcmp(key.id, stated.id, NOTE_ID_BYTES) != 0)
		return ERR_SYNTAX;
	*out = key;
	return ERR_NONE;
}

void public_key_format(const struct public_key *key, struct buf *out)
{
	uint8_t typed[1 + ED25519_KEY_BYTES] = { (uint8_t)key->type };

	memcpy(typed + 1, key->bytes, ED25519_KEY_BYTES);
	buf_addf(out, "%s+", key->name);
	text_add_hex(out, cursor_of(key->id, NOTE_ID_BYTES));
	buf_add_u8(out, '+');
	text_add_base64(out, cursor_of(typed, sizeof typed));
	explicit_bzero(typed, sizeof typed);
}

void public_key_add_fingerprint(const struct public_key *key, struct buf *out)
{
	const struct digest digest = digest_of(cursor_of(key->bytes, sizeof key->bytes));

	buf_add_text(out, "SHA256:");
	text_add_hex(out, digest_view(&digest));
}

/* A line that is not empty and holds UTF-8 without controls. */
static err_t read_line(struct cursor *in, struct cursor *out)
{
	uint32_t point;

	TRY(cursor_until(in, '\n', out));
	for (struct cursor rest = *out; rest.left > 0;)
		if (text_read_utf8(&rest, &point) != ERR_NONE || point < 0x20)
			return ERR_SYNTAX;
	return out->left > 0 ? ERR_NONE : ERR_SYNTAX;
}

static err_t read_signature(struct cursor *in, struct cursor *name, struct cursor *payload)
{
	if (!cursor_eat(in, NOTE_SIGNATURE_PREFIX))
		return ERR_SYNTAX;
	TRY(read_line(in, payload));
	if (cursor_until(payload, ' ', name) != ERR_NONE || name->left == 0 || payload->left == 0)
		return ERR_SYNTAX;
	return ERR_NONE;
}

static bool signature_is_next(struct cursor in)
{
	return cursor_eat(&in, NOTE_SIGNATURE_PREFIX);
}

err_t note_read_number(struct cursor *in, uint64_t *out)
{
	struct cursor digits;

	TRY(read_line(in, &digits));
	if (digits.left > 1 && digits.at[0] == '0')
		return ERR_SYNTAX;
	return cursor_decimal(digits, INT64_MAX, out);
}

static err_t read_text(struct cursor *in, struct checkpoint *checkpoint)
{
	struct cursor root, extension;

	checkpoint->text = *in;
	TRY(read_line(in, &checkpoint->origin));
	TRY(note_read_number(in, &checkpoint->head.size));
	TRY(read_line(in, &root));
	TRY(note_read_base64(root, DIGEST_BYTES, checkpoint->head.root.bytes));
	while (!cursor_eat(in, "\n"))
		TRY(read_line(in, &extension));
	checkpoint->text.left -= in->left + 1;
	return ERR_NONE;
}

err_t checkpoint_read(struct cursor *in, struct checkpoint *out)
{
	struct cursor c = *in, name, payload;
	struct checkpoint checkpoint;
	size_t count = 0;

	TRY(read_text(&c, &checkpoint));
	checkpoint.signatures = c;
	do {
		if (++count > NOTE_MAX_SIGNATURES)
			return ERR_LIMIT;
		TRY(read_signature(&c, &name, &payload));
	} while (signature_is_next(c));
	checkpoint.signatures.left -= c.left;
	*in = c;
	*out = checkpoint;
	return ERR_NONE;
}

void checkpoint_add_text(struct cursor origin, const struct tree_head *head, struct buf *out)
{
	buf_addf(out, "%.*s\n%" PRIu64 "\n", CURSOR_ARGS(origin), head->size);
	text_add_base64(out, digest_view(&head->root));
	buf_add_u8(out, '\n');
}

void checkpoint_add_cosigned_text(struct cursor text, uint64_t seconds, struct buf *out)
{
	buf_addf(out, "cosignature/v1\ntime %" PRIu64 "\n", seconds);
	buf_add_cursor(out, text);
}

static bool cosignature_is_good(struct cursor text, const struct public_key *key,
				struct cursor timed)
{
	AUTO_BUF struct buf message = { 0 };
	uint64_t seconds;

	if (cursor_u64(&timed, &seconds) != ERR_NONE || seconds > INT64_MAX)
		return false;
	checkpoint_add_cosigned_text(text, seconds, &message);
	return ed25519_verify(key->bytes, buf_view(&message), timed);
}

static bool payload_is_good(struct cursor text, const struct public_key *key, struct cursor base64)
{
	const size_t size = MOST_PAYLOAD_BYTES - (key->type == KEY_WITNESS ? 0 : TIME_BYTES);
	uint8_t payload[MOST_PAYLOAD_BYTES];
	const struct cursor signature = cursor_of(payload + NOTE_ID_BYTES, size - NOTE_ID_BYTES);

	if (note_read_base64(base64, size, payload) != ERR_NONE)
		return false;
	return key->type == KEY_WITNESS ? cosignature_is_good(text, key, signature)
					: ed25519_verify(key->bytes, text, signature);
}

static bool has_id(struct cursor base64, const struct public_key *key)
{
	AUTO_BUF struct buf id = { 0 };
	struct cursor digits;

	return cursor_take(&base64, ID_DIGITS, &digits) == ERR_NONE &&
	       text_read_loose_base64(digits, &id) == ERR_NONE && id.len == NOTE_ID_BYTES &&
	       memcmp(buf_text(&id), key->id, id.len) == 0;
}

enum signature_state checkpoint_check(const struct checkpoint *checkpoint,
				      const struct public_key *key)
{
	struct cursor lines = checkpoint->signatures, name, payload;
	enum signature_state state = SIGNATURE_ABSENT;

	while (read_signature(&lines, &name, &payload) == ERR_NONE) {
		if (!cursor_is(name, key->name) || !has_id(payload, key))
			continue;
		if (!payload_is_good(checkpoint->text, key, payload))
			return SIGNATURE_BAD;
		state = SIGNATURE_GOOD;
	}
	return state;
}

struct cursor checkpoint_first_signer(const struct checkpoint *checkpoint)
{
	struct cursor lines = checkpoint->signatures, name, payload;

	REQUIRE(read_signature(&lines, &name, &payload) == ERR_NONE);
	return name;
}

err_t proof_read(struct cursor *in, struct proof *out)
{
	struct cursor c = *in, line;
	struct proof proof = { 0 };

	while (!cursor_eat(&c, "\n")) {
		if (proof.count == MERKLE_MAX_LEVELS - 1)
			return ERR_LIMIT;
		TRY(cursor_until(&c, '\n', &line));
		TRY(note_read_base64(line, DIGEST_BYTES, proof.items[proof.count++].bytes));
	}
	*in = c;
	*out = proof;
	return ERR_NONE;
}

void proof_write(const struct proof *proof, struct buf *out)
{
	for (size_t i = 0; i < proof->count; i++) {
		text_add_base64(out, digest_view(&proof->items[i]));
		buf_add_u8(out, '\n');
	}
	buf_add_u8(out, '\n');
}

err_t log_proof_read(struct cursor file, struct log_proof *out)
{
	struct log_proof proof;

	if (!cursor_eat(&file, NOTE_PROOF_PREFIX))
		return ERR_SYNTAX;
	TRY(note_read_number(&file, &proof.index));
	TRY(proof_read(&file, &proof.path));
	proof.note = file;
	TRY(checkpoint_read(&file, &proof.checkpoint));
	if (file.left > 0)
		return ERR_SYNTAX;
	*out = proof;
	return ERR_NONE;
}
