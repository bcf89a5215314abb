#include "ssh/protocol.h"

enum { STRING_COUNT = 7 };

#define STRINGS_OF(ask)                                                                            \
	{                                                                                          \
		&(ask)->host_key, &(ask)->session, &(ask)->proof, &(ask)->user, &(ask)->algorithm, \
			&(ask)->key, &(ask)->fingerprint                                           \
	}

void ssh_add_string(struct buf *out, struct cursor bytes)
{
	buf_add_u32(out, (uint32_t)bytes.left);
	if (bytes.left > 0)
		buf_add_cursor(out, bytes);
}

/* Moves `inner` into a string, which is also how a message is framed. */
static void add_whole(struct buf *out, struct buf *inner)
{
	out->failed |= inner->failed;
	ssh_add_string(out, buf_view(inner));
	buf_fini(inner);
}

void ssh_ask_put(const struct ssh_ask *ask, struct buf *out)
{
	const struct cursor *strings[STRING_COUNT] = STRINGS_OF(ask);

	buf_add_u8(out, ask->target);
	buf_add_u8(out, ask->is_hostbound);
	buf_add_u32(out, ask->flags);
	for (size_t i = 0; i < STRING_COUNT; i++)
		ssh_add_string(out, *strings[i]);
}

err_t ssh_ask_get(struct cursor in, struct ssh_ask *out)
{
	struct ssh_ask ask = { 0 };
	struct cursor *strings[STRING_COUNT] = STRINGS_OF(&ask);
	uint8_t is_hostbound;

	TRY(cursor_u8(&in, &ask.target));
	TRY(cursor_u8(&in, &is_hostbound));
	TRY(cursor_u32(&in, &ask.flags));
	for (size_t i = 0; i < STRING_COUNT; i++)
		TRY(ssh_string(&in, strings[i]));
	if (in.left > 0)
		return ERR_SYNTAX;
	ask.is_hostbound = is_hostbound;
	*out = ask;
	return ERR_NONE;
}

/* RFC 4252 section 7. It is written anew, so that not even postern-ssh can have other text signed.
 */
static void add_sign_in(const struct ssh_ask *ask, struct buf *out)
{
	struct buf data = { 0 };

	ssh_add_string(&data, ask->session);
	buf_add_u8(&data, SSH_USERAUTH_REQUEST);
	ssh_add_string(&data, ask->user);
	ssh_add_string(&data, cursor_of_text(SSH_SERVICE));
	ssh_add_string(&data,
		       cursor_of_text(ask->is_hostbound ? SSH_HOSTBOUND_METHOD : SSH_METHOD));
	buf_add_u8(&data, true);
	ssh_add_string(&data, ask->algorithm);
	ssh_add_string(&data, ask->key);
	if (ask->is_hostbound)
		ssh_add_string(&data, ask->host_key);
	add_whole(out, &data);
}

void ssh_ask_write(enum ssh_message type, const struct ssh_ask *ask, struct buf *out)
{
	struct buf request = { 0 };

	/* A key that `ssh-add -h` has constrained works only after this. */
	buf_add_u8(&request, AGENT_EXTENSION);
	ssh_add_string(&request, cursor_of_text(AGENT_SESSION_BIND));
	ssh_add_string(&request, ask->host_key);
	ssh_add_string(&request, ask->session);
	ssh_add_string(&request, ask->proof);
	buf_add_u8(&request, false);
	add_whole(out, &request);
	buf_add_u8(&request, type == SSH_SIGN ? AGENT_SIGN : AGENT_LIST);
	if (type == SSH_SIGN) {
		ssh_add_string(&request, ask->key);
		add_sign_in(ask, &request);
		buf_add_u32(&request, ask->flags);
	}
	add_whole(out, &request);
}
