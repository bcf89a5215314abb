#include "wire/socks.h"

enum { SOCKS_VERSION = 5, LOGIN_VERSION = 1 };
enum { ADDRESS_IPV4 = 1, ADDRESS_NAME = 3, ADDRESS_IPV6 = 4 };
enum { IPV4_BYTES = 4, IPV6_BYTES = 16 };

static MUST_USE err_t expect_byte(struct cursor *in, uint8_t wanted)
{
	uint8_t byte;

	TRY(cursor_u8(in, &byte));
	return byte == wanted ? ERR_NONE : ERR_SYNTAX;
}

static void write_counted(struct cursor bytes, struct buf *out)
{
	REQUIRE(bytes.left <= UINT8_MAX);
	buf_add_u8(out, (uint8_t)bytes.left);
	buf_add_cursor(out, bytes);
}

err_t socks_read_greeting(struct cursor *in, struct socks_greeting *out)
{
	struct cursor c = *in, methods;

	TRY(expect_byte(&c, SOCKS_VERSION));
	TRY(cursor_counted(&c, 1, &methods));
	out->no_auth = memchr(methods.at, SOCKS_NO_AUTH, methods.left) != NULL;
	out->password = memchr(methods.at, SOCKS_PASSWORD, methods.left) != NULL;
	*in = c;
	return ERR_NONE;
}

err_t socks_read_login(struct cursor *in, struct socks_login *out)
{
	struct cursor c = *in;
	struct socks_login login;

	TRY(expect_byte(&c, LOGIN_VERSION));
	TRY(cursor_counted(&c, 1, &login.user));
	TRY(cursor_counted(&c, 1, &login.password));
	*in = c;
	*out = login;
	return ERR_NONE;
}

static MUST_USE err_t read_host(struct cursor *in, uint8_t type, struct cursor *out)
{
	switch (type) {
	case ADDRESS_IPV4:
		return cursor_take(in, IPV4_BYTES, out);
	case ADDRESS_IPV6:
		return cursor_take(in, IPV6_BYTES, out);
	case ADDRESS_NAME:
		return cursor_counted(in, 1, out);
	default:
		return ERR_SYNTAX;
	}
}

err_t socks_read_request(struct cursor *in, struct socks_request *out)
{
	struct cursor c = *in;
	struct socks_request request;
	uint8_t type;

	TRY(expect_byte(&c, SOCKS_VERSION));
	TRY(cursor_u8(&c, &request.command));
	TRY(expect_byte(&c, 0));
	TRY(cursor_u8(&c, &type));
	TRY(read_host(&c, type, &request.host));
	TRY(cursor_u16(&c, &request.port));
	request.is_name = type == ADDRESS_NAME;
	*in = c;
	*out = request;
	return ERR_NONE;
}

void socks_write_method(enum socks_method method, struct buf *out)
{
	buf_add_u8(out, SOCKS_VERSION);
	buf_add_u8(out, (uint8_t)method);
}

void socks_write_login_status(bool accepted, struct buf *out)
{
	buf_add_u8(out, LOGIN_VERSION);
	buf_add_u8(out, accepted ? 0 : 1);
}

/* The bound address is all zeros: the job has no use for the host's. */
void socks_write_reply(enum socks_status status, struct buf *out)
{
	const uint8_t reply[] = {
		SOCKS_VERSION, (uint8_t)status, 0, ADDRESS_IPV4, 0, 0, 0, 0, 0, 0
	};

	buf_add(out, reply, sizeof reply);
}

void socks_write_greeting(const struct socks_greeting *greeting, struct buf *out)
{
	buf_add_u8(out, SOCKS_VERSION);
	buf_add_u8(out, (uint8_t)(greeting->no_auth + greeting->password));
	if (greeting->no_auth)
		buf_add_u8(out, SOCKS_NO_AUTH);
	if (greeting->password)
		buf_add_u8(out, SOCKS_PASSWORD);
}

void socks_write_login(const struct socks_login *login, struct buf *out)
{
	buf_add_u8(out, LOGIN_VERSION);
	write_counted(login->user, out);
	write_counted(login->password, out);
}

void socks_write_request(const struct socks_request *request, struct buf *out)
{
	buf_add_u8(out, SOCKS_VERSION);
	buf_add_u8(out, request->command);
	buf_add_u8(out, 0);
	if (request->is_name) {
		buf_add_u8(out, ADDRESS_NAME);
		write_counted(request->host, out);
	} else {
		REQUIRE(request->host.left == IPV4_BYTES || request->host.left == IPV6_BYTES);
		buf_add_u8(out, request->host.left == IPV4_BYTES ? ADDRESS_IPV4 : ADDRESS_IPV6);
		buf_add_cursor(out, request->host);
	}
	buf_add_u16(out, request->port);
}

static MUST_USE err_t read_versioned_byte(struct cursor *in, uint8_t version, uint8_t *out)
{
	struct cursor c = *in;

	TRY(expect_byte(&c, version));
	TRY(cursor_u8(&c, out));
	*in = c;
	return ERR_NONE;
}

err_t socks_read_method(struct cursor *in, uint8_t *method)
{
	return read_versioned_byte(in, SOCKS_VERSION, method);
}

err_t socks_read_login_status(struct cursor *in, bool *accepted)
{
	uint8_t status;

	TRY(read_versioned_byte(in, LOGIN_VERSION, &status));
	*accepted = status == 0;
	return ERR_NONE;
}

/* RFC 1928 section 6: a reply has the form of a request, with the status for the command. */
err_t socks_read_reply(struct cursor *in, uint8_t *status)
{
	struct socks_request reply;

	TRY(socks_read_request(in, &reply));
	*status = reply.command;
	return ERR_NONE;
}

const char *socks_status_text(uint8_t status)
{
	static const char *const texts[] = {
		[SOCKS_OK] = "succeeded",
		[SOCKS_FAILURE] = "general failure",
		[SOCKS_NOT_ALLOWED] = "not allowed by the proxy's rules",
		[SOCKS_NETWORK_UNREACHABLE] = "network unreachable",
		[SOCKS_HOST_UNREACHABLE] = "host unreachable",
		[SOCKS_REFUSED] = "connection refused",
		[SOCKS_TIMED_OUT] = "timed out",
		[SOCKS_BAD_COMMAND] = "command not supported",
		[SOCKS_BAD_ADDRESS_TYPE] = "address type not supported",
	};

	return status < COUNT_OF(texts) ? texts[status] : "unknown status";
}
