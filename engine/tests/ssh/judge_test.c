/* The ruling on each request, and what the user's agent is then asked. */
#include "tests/ssh/rig.h"

static struct known_hosts hosts;
static struct binding binding;
static struct key host;

static void know_hosts(void)
{
	const char *other = spelt("* %s", key_line(key_new("ssh-ed25519")));

	host = key_new("ssh-ed25519");
	while (hosts.count < SSH_MAX_TARGETS - 2)
		know(&hosts, "other.test", other);
	know(&hosts, "first@a.test", spelt("* %s", key_line(host)));
	know(&hosts, "last@a.test", spelt("* %s", key_line(host)));
}

TestSuite(judge, .init = know_hosts);

static const char *ruled_on(struct cursor request)
{
	static const char *const kinds[] = {
		"", "unsupported", "no keys", "bound", "list", "sign"
	};
	static const char *const refusals[] = { "unknown host", "bad proof",  "forwarded",
						"unbound",      "no sign-in", "other user",
						"other request" };
	const struct ruling ruling = judge_request(&hosts, &binding, request);

	if (ruling.kind == RULING_DENY)
		return refusals[ruling.refusal];
	return ruling.kind < RULING_LIST ? kinds[ruling.kind]
					 : spelt("%s at %d", kinds[ruling.kind], ruling.ask.target);
}

#define EXPECT_RULING(request, ruling) EXPECT_TEXT(ruled_on(bytes_of(request)), "%s", ruling)

Test(judge, only_a_first_whole_proof_of_a_known_host_binds)
{
	const char *good = bind_request(host, SESSION);
	const struct cursor bytes = bytes_of(good);
	const char *const rows[][2] = {
		{ good, "bound" },
		{ bind_request(host, repeated("s", 19)), "bad proof" },
		{ bind_request(host, repeated("s", 64)), "bound" },
		{ bind_request(host, repeated("s", 65)), "bad proof" },
		{ bind_request(key_new("ssh-ed25519"), SESSION), "unknown host" },
		{ spelt("%%1b%s%%00", STRINGS("session-bind@openssh.com", "no key", SESSION, "")),
		  "unknown host" },
		{ spelt("%%1b%s%%00", STRINGS("session-bind@openssh.com", host.blob, SESSION, "")),
		  "bad proof" },
		{ joined(good, "!"), "bad proof" },
		{ spelt("%.*s1", (int)strlen(good) - 1, good), "forwarded" },
		{ joined("%1b", STRINGS("query")), "unsupported" },
		{ "", "other request" },
		{ "%0b!", "other request" },
		{ "%11", "other request" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		const bool bound = !strcmp(rows[i][1], "bound");

		in_row(spelt("%zu", i));
		binding_fini(&binding);
		EXPECT_RULING(rows[i][0], rows[i][1]);
		EXPECT_RULING("%0b", bound ? "list at 30" : "no keys");
		EXPECT_RULING("\r", bound ? "no sign-in" : "unbound");
	}
	for (size_t len = 29; len < bytes.left; len++) {
		binding_fini(&binding);
		EXPECT_TEXT(ruled_on(cursor_of(bytes.at, len)), "bad proof");
	}
	binding_fini(&binding);
	EXPECT_RULING(good, "bound");
	EXPECT_RULING(good, "forwarded");
	EXPECT_RULING("%0b", "no keys");
}

Test(judge, only_a_whole_sign_in_of_a_named_user_is_signed)
{
	const char *hostbound = joined(sign_in("last", HOSTBOUND), STRINGS(host.blob));
	const char *const rows[][2] = {
		{ sign_in("first", "publickey"), "sign at 30" },
		{ hostbound, "sign at 31" },
		{ sign_in("last", HOSTBOUND), "no sign-in" },
		{ joined(sign_in("last", "publickey"), "!"), "no sign-in" },
		{ sign_in("last", "password"), "no sign-in" },
		{ sign_in("", "publickey"), "no sign-in" },
		{ sign_in("a%00", "publickey"), "no sign-in" },
		{ sign_in("a", "publickey"), "other user" },
		{ sign_in(repeated("u", 127), "publickey"), "other user" },
		{ sign_in(repeated("u", 128), "publickey"), "no sign-in" },
	};
	const struct cursor data = bytes_of(hostbound), request = bytes_of(sign_request(hostbound));

	EXPECT_RULING(bind_request(host, SESSION), "bound");
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		in_row(spelt("%zu", i));
		EXPECT_RULING(sign_request(rows[i][0]), rows[i][1]);
	}
	EXPECT_RULING(joined(sign_request(hostbound), "!"), "no sign-in");
	for (size_t len = 1; len < request.left; len++)
		EXPECT_TEXT(ruled_on(cursor_of(request.at, len)), "no sign-in");

	/* No byte may differ, but those of the algorithm's name. */
	for (size_t at = 0; at < data.left; at++) {
		const uint8_t *name = memmem(data.at, data.left, "algorithm", 9);
		const struct cursor changed = bytes_of(hostbound);
		const bool is_free = data.at + at >= name && data.at + at < name + 9;

		((uint8_t *)changed.at)[at] ^= 0x80;
		in_row(spelt("byte %zu", at));
		EXPECT_NUMBER(
			!strcmp(ruled_on(bytes_of(sign_request(text_of(changed)))), "sign at 31"),
			is_free);
		EXPECT_RULING(sign_request(text_of(cursor_of(data.at, at))), "no sign-in");
	}
}

Test(judge, the_users_agent_gets_the_same_requests_written_anew)
{
	const char *bind = bind_request(host, SESSION);
	const char *const requests[] = {
		"%0b",
		sign_request(sign_in("last", "publickey")),
		sign_request(joined(sign_in("last", HOSTBOUND), STRINGS(host.blob))),
	};

	EXPECT_RULING(bind, "bound");
	for (size_t i = 0; i < COUNT_OF(requests); i++) {
		AUTO_BUF struct buf packed = { 0 }, written = { 0 };
		const struct ruling ruling = judge_request(&hosts, &binding, bytes_of(requests[i]));
		struct ssh_ask ask;

		ssh_ask_put(&ruling.ask, &packed);
		buf_add_u8(&packed, 0);
		for (size_t len = 0; len <= packed.len; len++)
			EXPECT_NUMBER(!ssh_ask_get(cursor_of(buf_text(&packed), len), &ask),
				      len == packed.len - 1);
		EXPECT_NUMBER(ask.target, ruling.ask.target);
		ssh_ask_write(i ? SSH_SIGN : SSH_LIST, &ask, &written);
		EXPECT(cursor_equal(buf_view(&written), bytes_of(STRINGS(bind, requests[i]))));
	}
}
