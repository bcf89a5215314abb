/* SOCKS5 (RFC 1928, RFC 1929), both sides. A read gives ERR_SHORT and moves nothing until whole. */
#pragma once

#include "base/buf.h"

enum socks_method { SOCKS_NO_AUTH = 0, SOCKS_PASSWORD = 2, SOCKS_NO_METHOD = 0xff };
enum { SOCKS_CONNECT = 1 };

enum socks_status {
	SOCKS_OK,
	SOCKS_FAILURE,
	SOCKS_NOT_ALLOWED,
	SOCKS_NETWORK_UNREACHABLE,
	SOCKS_HOST_UNREACHABLE,
	SOCKS_REFUSED,
	SOCKS_TIMED_OUT,
	SOCKS_BAD_COMMAND,
	SOCKS_BAD_ADDRESS_TYPE,
};

struct socks_greeting {
	bool no_auth, password;
};

struct socks_login {
	struct cursor user, password;
};

struct socks_request {
	uint8_t command;
	bool is_name;
	struct cursor host; /* a name's bytes, unchecked, or 4 or 16 bytes of address */
	uint16_t port;
};

/* As the server. */
MUST_USE err_t socks_read_greeting(struct cursor *in, struct socks_greeting *out);
MUST_USE err_t socks_read_login(struct cursor *in, struct socks_login *out);
MUST_USE err_t socks_read_request(struct cursor *in, struct socks_request *out);
void socks_write_method(enum socks_method method, struct buf *out);
void socks_write_login_status(bool accepted, struct buf *out);
void socks_write_reply(enum socks_status status, struct buf *out);

/* As the client. The caller keeps a user, a password and a name within 255 bytes. */
void socks_write_greeting(const struct socks_greeting *greeting, struct buf *out);
void socks_write_login(const struct socks_login *login, struct buf *out);
void socks_write_request(const struct socks_request *request, struct buf *out);
MUST_USE err_t socks_read_method(struct cursor *in, uint8_t *method);
MUST_USE err_t socks_read_login_status(struct cursor *in, bool *accepted);
MUST_USE err_t socks_read_reply(struct cursor *in, uint8_t *status);
const char *socks_status_text(uint8_t status);
