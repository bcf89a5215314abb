#include "record/key.h"

#include "base/replace.h"
#include "base/text.h"
#include "record/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#define KEY_FILE "key"
#define PRIVATE_PREFIX "PRIVATE+KEY+"

enum { KEY_FILE_MAX_BYTES = 1024 };

void key_fini(struct key *key)
{
	explicit_bzero(key, sizeof *key);
}

err_t key_from_seed(const char *name, enum key_type type, const uint8_t seed[ED25519_KEY_BYTES],
		    struct key *out)
{
	struct public_key public = { .type = type };
	char hex[DIGEST_HEX_SIZE];

	ed25519_public_key(seed, public.bytes);
	if (name) {
		TRY(cursor_to_text(cursor_of_text(name), sizeof public.name, public.name));
	} else {
		const struct digest digest =
			digest_of(cursor_of(public.bytes, sizeof public.bytes));

		digest_format(&digest, hex);
		(void)snprintf(public.name, sizeof public.name, "postern%s/%.16s",
			       type == KEY_WITNESS ? "-witness" : "", hex);
	}
	public_key_set_id(&public);
	out->public = public;
	memmove(out->seed, seed, ED25519_KEY_BYTES);
	return ERR_NONE;
}

static err_t create(int folder, enum key_type type, const char *name)
{
	__attribute__((cleanup(key_fini))) struct key key = { 0 };
	AUTO_BUF struct buf text = { .secret = true };

	TRY(fd_random(sizeof key.seed, key.seed));
	TRY(key_from_seed(name, type, key.seed, &key));
	/* The private form is the public one with the seed in the key's place. */
	memcpy(key.public.bytes, key.seed, sizeof key.seed);
	buf_add_text(&text, PRIVATE_PREFIX);
	public_key_format(&key.public, &text);
	buf_add_u8(&text, '\n');
	TRY(buf_status(&text));
	return replacement_write(folder, KEY_FILE, buf_view(&text), true);
}

/* Many first runs may start at once; they must all end up with one key. */
static err_t create_once(int folder, enum key_type type, const char *name)
{
	AUTO_FD int lock = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct stat status;

	if (lock < 0)
		return ERR_SYS;
	TRY(files_lock(lock, LOCK_EX));
	if (fstatat(folder, KEY_FILE, &status, AT_SYMLINK_NOFOLLOW) == 0)
		return ERR_NONE;
	return errno == ENOENT ? create(folder, type, name) : ERR_SYS;
}

static err_t parse(struct cursor text, enum key_type type, struct key *out)
{
	uint8_t stated_id[NOTE_ID_BYTES];

	if (!cursor_eat(&text, PRIVATE_PREFIX))
		return ERR_SYNTAX;
	TRY(note_read_key_parts(cursor_trim(text), &out->public));
	memcpy(out->seed, out->public.bytes, sizeof out->seed);
	memcpy(stated_id, out->public.id, sizeof stated_id);
	ed25519_public_key(out->seed, out->public.bytes);
	public_key_set_id(&out->public);
	if (out->public.type != type || memcmp(out->public.id, stated_id, sizeof stated_id) != 0)
		return ERR_SYNTAX;
	return ERR_NONE;
}

err_t key_load(int folder, enum key_type type, const char *name, struct why *why, struct key *out)
{
	AUTO_FD int fd = openat(folder, KEY_FILE, O_RDONLY | O_CLOEXEC);
	AUTO_BUF struct buf text = { .secret = true };
	struct stat status;

	if (fd < 0 && errno == ENOENT) {
		if (create_once(folder, type, name) != ERR_NONE)
			return FAIL_SYS(why, "cannot make a key");
		fd = openat(folder, KEY_FILE, O_RDONLY | O_CLOEXEC);
	}
	if (fd < 0 || fstat(fd, &status) < 0 ||
	    fd_read_all(fd, KEY_FILE_MAX_BYTES, &text) != ERR_NONE)
		return FAIL_SYS(why, "cannot read the file `key`");
	if (status.st_mode & (S_IRWXG | S_IRWXO))
		return FAIL(why, ERR_REFUSED,
			    "the file `key` is open to other users: chmod 600 it");
	if (parse(buf_view(&text), type, out) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX,
			    "the file `key` is damaged: restore it, or move its folder away to "
			    "start again with a new key");
	return ERR_NONE;
}

/* `payload` holds what comes before the signature. */
static err_t add_signature(const struct key *key, const struct buf *message, struct buf *payload,
			   struct buf *out)
{
	uint8_t signature[ED25519_SIGNATURE_BYTES];

	TRY(buf_status(message));
	ed25519_sign(key->seed, buf_view(message), signature);
	buf_add(payload, signature, sizeof signature);
	TRY(buf_status(payload));
	buf_addf(out, NOTE_SIGNATURE_PREFIX "%s ", key->public.name);
	text_add_base64(out, buf_view(payload));
	buf_add_u8(out, '\n');
	return buf_status(out);
}

err_t key_sign_checkpoint(const struct key *key, struct cursor origin, const struct tree_head *head,
			  struct buf *out)
{
	AUTO_BUF struct buf text = { 0 };
	AUTO_BUF struct buf payload = { 0 };

	checkpoint_add_text(origin, head, &text);
	buf_add(&payload, key->public.id, NOTE_ID_BYTES);
	buf_add_cursor(out, buf_view(&text));
	buf_add_u8(out, '\n');
	return add_signature(key, &text, &payload, out);
}

err_t key_cosign(const struct key *key, struct cursor text, uint64_t seconds, struct buf *out)
{
	AUTO_BUF struct buf message = { 0 };
	AUTO_BUF struct buf payload = { 0 };

	checkpoint_add_cosigned_text(text, seconds, &message);
	buf_add(&payload, key->public.id, NOTE_ID_BYTES);
	buf_add_u64(&payload, seconds);
	return add_signature(key, &message, &payload, out);
}
