#include "verify/witness/witness.h"

#include "base/replace.h"
#include "record/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <time.h>

struct submission {
	uint64_t old_size;
	struct proof proof;
	struct checkpoint checkpoint;
	struct cursor note;
	char file[DIGEST_HEX_SIZE]; /* where this log's last checkpoint is kept */
};

err_t witness_open(const char *state_folder, const char *name, struct why *why,
		   struct witness *witness)
{
	AUTO_FD int state = open(state_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	witness->folder = state < 0 ? -1 : files_open_folder(state, "witness");
	if (witness->folder < 0)
		return FAIL_SYS(why, "cannot open %s/witness", state_folder);
	if (key_load(witness->folder, KEY_WITNESS, name, why, &witness->key) != ERR_NONE)
		return FAIL(why, ERR_SYS, "in %s/witness, %s", state_folder, why->text);
	if (name && strcmp(name, witness->key.public.name) != 0)
		return FAIL(why, ERR_REFUSED,
			    "the key in %s/witness is already named %s; leave out --name, or use "
			    "another --state",
			    state_folder, witness->key.public.name);
	return ERR_NONE;
}

void witness_fini(struct witness *witness)
{
	fd_drop(&witness->folder);
	key_fini(&witness->key);
}

static err_t read_submission(struct cursor body, struct submission *out)
{
	if (!cursor_eat(&body, "old "))
		return ERR_SYNTAX;
	TRY(note_read_number(&body, &out->old_size));
	TRY(proof_read(&body, &out->proof));
	out->note = body;
	TRY(checkpoint_read(&body, &out->checkpoint));

	const struct digest origin = digest_of(out->checkpoint.origin);

	digest_format(&origin, out->file);
	return body.left == 0 ? ERR_NONE : ERR_SYNTAX;
}

static enum witness_status check_signer(const struct witness *witness,
					const struct checkpoint *checkpoint)
{
	enum witness_status status = WITNESS_UNKNOWN_LOG;

	for (size_t i = 0; i < witness->log_count; i++) {
		if (!cursor_is(checkpoint->origin, witness->logs[i].name))
			continue;
		if (checkpoint_check(checkpoint, &witness->logs[i]) == SIGNATURE_GOOD)
			return WITNESS_COSIGNED;
		status = WITNESS_BAD_SIGNATURE;
	}
	return status;
}

static err_t recall(int folder, const char *file, struct tree_head *out)
{
	AUTO_BUF struct buf text = { 0 };
	struct checkpoint last;

	*out = merkle_head(&(struct merkle){ 0 });
	if (fd_read_file(folder, file, WITNESS_MAX_BODY_BYTES, &text) != ERR_NONE)
		return errno == ENOENT ? ERR_NONE : ERR_SYS;

	struct cursor note = buf_view(&text);

	TRY(checkpoint_read(&note, &last));
	*out = last.head;
	return ERR_NONE;
}

/* The comparison and the store happen under one lock, and both before the answer. */
static enum witness_status advance(const struct witness *witness, const struct submission *sent,
				   struct buf *reply)
{
	AUTO_FD int lock = openat(witness->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct tree_head last;

	if (lock < 0 || files_lock(lock, LOCK_EX) != ERR_NONE ||
	    recall(witness->folder, sent->file, &last) != ERR_NONE)
		return WITNESS_FAILED;
	if (sent->old_size != last.size) {
		buf_addf(reply, "%" PRIu64 "\n", last.size);
		return WITNESS_OTHER_SIZE;
	}
	if (!merkle_extends(&sent->checkpoint.head, &last, &sent->proof))
		return WITNESS_INCONSISTENT;
	if (replacement_write(witness->folder, sent->file, sent->note, true) != ERR_NONE ||
	    key_cosign(&witness->key, sent->checkpoint.text, (uint64_t)time(NULL), reply) !=
		    ERR_NONE)
		return WITNESS_FAILED;
	return WITNESS_COSIGNED;
}

enum witness_status witness_add_checkpoint(const struct witness *witness, struct cursor body,
					   struct buf *reply)
{
	struct submission sent;

	if (read_submission(body, &sent) != ERR_NONE)
		return WITNESS_MALFORMED;

	const enum witness_status status = check_signer(witness, &sent.checkpoint);

	if (status != WITNESS_COSIGNED)
		return status;
	if (sent.old_size > sent.checkpoint.head.size)
		return WITNESS_MALFORMED;
	return advance(witness, &sent, reply);
}
