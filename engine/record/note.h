/* C2SP signed notes, checkpoints and cosignatures: their keys, and how they are read. */
#pragma once

#include "base/buf.h"
#include "record/ed25519.h"
#include "record/merkle.h"

enum { NOTE_NAME_SIZE = 129, NOTE_ID_BYTES = 4, NOTE_MAX_SIGNATURES = 64 };
enum key_type { KEY_SIGNER = 1, KEY_WITNESS = 4 };

struct public_key {
	char name[NOTE_NAME_SIZE];
	enum key_type type;
	uint8_t id[NOTE_ID_BYTES];
	uint8_t bytes[ED25519_KEY_BYTES];
};

/* Printable ASCII without space, plus, quote or backslash. */
bool note_name_is_valid(struct cursor name);
/* Only the canonical form, of exactly `size` bytes. */
MUST_USE err_t note_read_base64(struct cursor text, size_t size, uint8_t *out);
/* NAME+ID+BASE64, whose key part may be private. The ID is not checked. */
MUST_USE err_t note_read_key_parts(struct cursor text, struct public_key *out);

/* Works out the ID from the rest. */
void public_key_set_id(struct public_key *key);
/* A verifier key. One whose ID is wrong is ERR_SYNTAX. */
MUST_USE err_t public_key_parse(struct cursor text, enum key_type type, struct public_key *out);
void public_key_format(const struct public_key *key, struct buf *out);
/* "SHA256:" and the digest of the key's 32 bytes, in hex. */
void public_key_add_fingerprint(const struct public_key *key, struct buf *out);

/* A signed checkpoint, whose signatures are not checked yet. All is borrowed. */
struct checkpoint {
	struct cursor origin;
	struct tree_head head;
	struct cursor text;       /* what is signed */
	struct cursor signatures; /* whole lines */
};

/* Reads one, up to its last signature line. Another may follow. */
MUST_USE err_t checkpoint_read(struct cursor *in, struct checkpoint *out);
void checkpoint_add_text(struct cursor origin, const struct tree_head *head, struct buf *out);
/* What a witness signs. */
void checkpoint_add_cosigned_text(struct cursor text, uint64_t seconds, struct buf *out);

enum signature_state { SIGNATURE_ABSENT, SIGNATURE_BAD, SIGNATURE_GOOD };

/* Looks at the lines with this key's name and ID. One bad line among them makes it bad. */
enum signature_state checkpoint_check(const struct checkpoint *checkpoint,
				      const struct public_key *key);
/* The name on the first signature line. */
struct cursor checkpoint_first_signer(const struct checkpoint *checkpoint);

/* One hash a line in base64, then an empty line. */
MUST_USE err_t proof_read(struct cursor *in, struct proof *out);
void proof_write(const struct proof *proof, struct buf *out);

#define NOTE_SIGNATURE_PREFIX "\xe2\x80\x94 "
#define NOTE_PROOF_PREFIX "c2sp.org/tlog-proof@v1\nindex "

/* A tlog-proof file: one leaf's place in a log. */
struct log_proof {
	uint64_t index;
	struct proof path;
	struct checkpoint checkpoint;
	struct cursor note; /* the checkpoint with its signatures */
};

MUST_USE err_t log_proof_read(struct cursor file, struct log_proof *out);
/* A line that is a decimal number without leading zeros. */
MUST_USE err_t note_read_number(struct cursor *in, uint64_t *out);
