/* No prefix of a message is taken for one, and what was read is written back as it came. */
#include "wire/socks.h"
#include "fuzz.h"

/* Reads one message, and writes one that means the same. */
typedef err_t echo_fn(struct cursor *in, struct buf *out);

static err_t echo_greeting(struct cursor *in, struct buf *out)
{
	struct socks_greeting greeting;

	TRY(socks_read_greeting(in, &greeting));
	socks_write_greeting(&greeting, out);
	return ERR_NONE;
}

static err_t echo_login(struct cursor *in, struct buf *out)
{
	struct socks_login login;

	TRY(socks_read_login(in, &login));
	socks_write_login(&login, out);
	return ERR_NONE;
}

static err_t echo_request(struct cursor *in, struct buf *out)
{
	struct socks_request request;

	TRY(socks_read_request(in, &request));
	socks_write_request(&request, out);
	return ERR_NONE;
}

static err_t echo_method(struct cursor *in, struct buf *out)
{
	uint8_t method;

	TRY(socks_read_method(in, &method));
	socks_write_method(method, out);
	return ERR_NONE;
}

static err_t echo_login_status(struct cursor *in, struct buf *out)
{
	bool accepted;

	TRY(socks_read_login_status(in, &accepted));
	socks_write_login_status(accepted, out);
	return ERR_NONE;
}

static err_t echo_reply(struct cursor *in, struct buf *out)
{
	uint8_t status;

	TRY(socks_read_reply(in, &status));
	REQUIRE(socks_status_text(status)[0] != '\0');
	socks_write_reply(status, out);
	return ERR_NONE;
}

static void check(echo_fn *echo, bool exact, struct cursor input)
{
	AUTO_BUF struct buf once = { 0 }, twice = { 0 };
	struct cursor rest = input;

	if (echo(&rest, &once) != ERR_NONE) {
		REQUIRE(rest.at == input.at && rest.left == input.left);
		return;
	}

	const struct cursor message = cursor_of(input.at, input.left - rest.left);
	struct cursor written = buf_view(&once);

	for (size_t len = 0; len < message.left; len++) {
		struct cursor prefix = cursor_of(message.at, len);

		REQUIRE(echo(&prefix, &twice) == ERR_SHORT && prefix.left == len);
	}
	REQUIRE(!exact || fuzz_same(message, written));
	REQUIRE(echo(&written, &twice) == ERR_NONE && written.left == 0);
	REQUIRE(fuzz_same(buf_view(&once), buf_view(&twice)));
}

void fuzz_one(struct cursor input)
{
	check(echo_greeting, false, input);
	check(echo_login, true, input);
	check(echo_request, true, input);
	check(echo_method, true, input);
	check(echo_login_status, false, input);
	check(echo_reply, false, input);
}
