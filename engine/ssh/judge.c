#include "ssh/judge.h"

#include "base/text.h"

/* A session's id is a digest. */
enum { MIN_SESSION_BYTES = 20, MAX_SESSION_BYTES = 64 };

void binding_fini(struct binding *binding)
{
	buf_fini(&binding->request);
	*binding = (struct binding){ 0 };
}

static struct ruling deny(enum ssh_refusal refusal, const struct binding *binding)
{
	return (struct ruling){ RULING_DENY, refusal, { .host_key = binding->ask.host_key } };
}

static struct ruling judge_bind(const struct known_hosts *hosts, struct binding *binding,
				struct cursor body)
{
	const bool is_first = binding->request.len == 0;
	struct ssh_ask *ask = &binding->ask;
	struct host_key key;
	uint32_t targets = 0;
	uint8_t is_forwarding;

	binding_fini(binding);
	buf_add_cursor(&binding->request, body);
	body = buf_view(&binding->request);
	if (ssh_string(&body, &ask->host_key) || ssh_string(&body, &ask->session) ||
	    ssh_string(&body, &ask->proof) || cursor_u8(&body, &is_forwarding) || body.left > 0)
		return deny(SSH_BAD_PROOF, binding);
	if (is_forwarding || !is_first)
		return deny(SSH_FORWARDED, binding);
	if (host_key_read(ask->host_key, &key) == ERR_NONE)
		for (size_t i = 0; i < hosts->count; i++)
			targets |= (uint32_t)known_host_has(&hosts->items[i], &key) << i;
	if (targets == 0)
		return deny(SSH_UNKNOWN_HOST, binding);
	if (ask->session.left < MIN_SESSION_BYTES || ask->session.left > MAX_SESSION_BYTES ||
	    !host_key_signed(&key, ask->session, ask->proof))
		return deny(SSH_BAD_PROOF, binding);
	binding->targets = targets;
	ask->target = (uint8_t)__builtin_ctz(targets);
	return (struct ruling){ .kind = RULING_BOUND };
}

static bool eat_string(struct cursor *in, struct cursor expected)
{
	struct cursor found;

	return ssh_string(in, &found) == ERR_NONE && cursor_equal(found, expected);
}

static bool eat_byte(struct cursor *in, uint8_t expected)
{
	uint8_t found;

	return cursor_u8(in, &found) == ERR_NONE && found == expected;
}

/* RFC 4252 section 7, for the bound session and no other. */
static bool read_sign_in(struct cursor data, struct ssh_ask *ask)
{
	struct cursor method;

	if (!eat_string(&data, ask->session) || !eat_byte(&data, SSH_USERAUTH_REQUEST) ||
	    ssh_string(&data, &ask->user) || !eat_string(&data, cursor_of_text(SSH_SERVICE)) ||
	    ssh_string(&data, &method) || !eat_byte(&data, true) ||
	    ssh_string(&data, &ask->algorithm) || !eat_string(&data, ask->key))
		return false;
	ask->is_hostbound = cursor_is(method, SSH_HOSTBOUND_METHOD);
	return (ask->is_hostbound ? eat_string(&data, ask->host_key)
				  : cursor_is(method, SSH_METHOD)) &&
	       data.left == 0 && ask->user.left > 0 && ask->user.left < SSH_USER_SIZE &&
	       !memchr(ask->user.at, '\0', ask->user.left);
}

static struct ruling judge_sign(const struct known_hosts *hosts, const struct binding *binding,
				struct cursor body)
{
	struct ssh_ask ask = binding->ask;
	struct cursor data;

	if (binding->targets == 0)
		return deny(SSH_UNBOUND, binding);
	if (ssh_string(&body, &ask.key) || ssh_string(&body, &data) ||
	    cursor_u32(&body, &ask.flags) || body.left > 0 || !read_sign_in(data, &ask))
		return deny(SSH_NOT_A_SIGN_IN, binding);
	for (ask.target = 0; ask.target < hosts->count; ask.target++) {
		const char *user = hosts->items[ask.target].target.user;

		if (binding->targets >> ask.target & 1 && (!*user || cursor_is(ask.user, user)))
			return (struct ruling){ .kind = RULING_SIGN, .ask = ask };
	}
	return deny(SSH_OTHER_USER, binding);
}

struct ruling judge_request(const struct known_hosts *hosts, struct binding *binding,
			    struct cursor request)
{
	uint8_t type;

	if (cursor_u8(&request, &type) != ERR_NONE)
		return deny(SSH_OTHER_REQUEST, binding);
	if (type == AGENT_EXTENSION)
		return eat_string(&request, cursor_of_text(AGENT_SESSION_BIND))
			       ? judge_bind(hosts, binding, request)
			       : (struct ruling){ .kind = RULING_UNSUPPORTED };
	if (type == AGENT_LIST && request.left == 0)
		return (struct ruling){ .kind = binding->targets ? RULING_LIST : RULING_NO_KEYS,
					.ask = binding->ask };
	return type == AGENT_SIGN ? judge_sign(hosts, binding, request)
				  : deny(SSH_OTHER_REQUEST, binding);
}
