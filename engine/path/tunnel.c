#include "path/tunnel.h"

#include "base/text.h"
#include "wire/http.h"
#include "wire/socks.h"

#define BAD_LOGIN "it refused the user name or password"
#define NO_LOGIN "it wants a user name and password; put them in its URL, or use password_env"

enum { MAX_REPLY_BYTES = 2 * HTTP_MAX_HEAD_BYTES };

static void write_http_request(struct tunnel *tunnel)
{
	AUTO_BUF struct buf login = { .secret = true };
	const struct path *path = tunnel->path;
	char authority[DESTINATION_TEXT_SIZE];

	destination_format(tunnel->only_check ? &path->proxy : &tunnel->target, authority);
	buf_addf(&tunnel->out, "CONNECT %s HTTP/1.1\r\n", authority);
	buf_addf(&tunnel->out, "Host: %s\r\n", authority);
	if (*path->user) {
		buf_addf(&login, "%s:%s", path->user, path->password);
		buf_add_text(&tunnel->out, "Proxy-Authorization: Basic ");
		text_add_base64(&tunnel->out, buf_view(&login));
		buf_add_text(&tunnel->out, "\r\n");
		tunnel->out.failed |= login.failed;
	}
	buf_add_text(&tunnel->out, "\r\n");
}

void tunnel_init(struct tunnel *tunnel, const struct path *path, const struct destination *target)
{
	*tunnel = (struct tunnel){ .path = path, .only_check = !target, .out.secret = true };
	if (target)
		tunnel->target = *target;
	if (path->kind == PATH_HTTP)
		write_http_request(tunnel);
	else
		socks_write_greeting(&(struct socks_greeting){ true, *path->user }, &tunnel->out);
}

/* No text of the proxy's is passed on: it could hold the password. */
static err_t read_http_reply(struct tunnel *tunnel, struct cursor *in, struct why *why)
{
	struct http_piece piece;
	err_t err;

	if (!tunnel->replies && !(tunnel->replies = http_reader_new(HTTP_RESPONSES)))
		return FAIL_MEMORY(why);
	http_reader_expect_no_body(tunnel->replies, true);
	while ((err = http_read(tunnel->replies, in, &piece)) == ERR_NONE) {
		const unsigned status = piece.head->status;

		if (piece.kind != HTTP_HEAD || status < 200)
			continue;
		if (status == 407 || status == 401)
			return FAIL(why, ERR_SYS, "%s", *tunnel->path->user ? BAD_LOGIN : NO_LOGIN);
		if (status >= 300 && !tunnel->only_check)
			return FAIL(why, ERR_REFUSED, "it answered with status %u", status);
		return ERR_NONE;
	}
	return err == ERR_SHORT ? err : FAIL(why, err, "it does not answer as an HTTP proxy");
}

static err_t ask_for_target(struct tunnel *tunnel)
{
	const struct host *host = &tunnel->target.host;
	const struct socks_request request = {
		.command = SOCKS_CONNECT,
		.is_name = !host->is_address,
		.host = host->is_address ? cursor_of(host->address.bytes, host->address.len)
					 : cursor_of_text(host->text),
		.port = tunnel->target.port,
	};

	if (tunnel->only_check)
		return ERR_NONE;
	socks_write_request(&request, &tunnel->out);
	tunnel->awaited = TUNNEL_REPLY;
	return ERR_SHORT;
}

static err_t read_socks_reply(struct tunnel *tunnel, struct cursor *in, struct why *why)
{
	const struct path *path = tunnel->path;
	bool accepted;
	uint8_t value;

	if (tunnel->awaited == TUNNEL_REPLY) {
		TRY(socks_read_reply(in, &value));
		return value ? FAIL(why, ERR_REFUSED, "%s", socks_status_text(value)) : ERR_NONE;
	}
	if (tunnel->awaited == TUNNEL_LOGIN) {
		TRY(socks_read_login_status(in, &accepted));
		return accepted ? ask_for_target(tunnel) : FAIL(why, ERR_SYS, BAD_LOGIN);
	}
	TRY(socks_read_method(in, &value));
	if (value == SOCKS_NO_AUTH)
		return ask_for_target(tunnel);
	if (value != SOCKS_PASSWORD || !*path->user)
		return FAIL(why, ERR_SYS, "%s", *path->user ? BAD_LOGIN : NO_LOGIN);
	socks_write_login(
		&(struct socks_login){ cursor_of_text(path->user), cursor_of_text(path->password) },
		&tunnel->out);
	tunnel->awaited = TUNNEL_LOGIN;
	return ERR_SHORT;
}

err_t tunnel_step(struct tunnel *tunnel, struct why *why)
{
	struct cursor in = buf_view(&tunnel->in);
	const bool http = tunnel->path->kind == PATH_HTTP;
	const err_t err =
		http ? read_http_reply(tunnel, &in, why) : read_socks_reply(tunnel, &in, why);

	tunnel->reply_bytes += tunnel->in.len - in.left;
	buf_consume(&tunnel->in, tunnel->in.len - in.left);
	if (tunnel->in.failed || tunnel->out.failed)
		return FAIL_MEMORY(why);
	/* The dial reads for as long as bytes come, and no other connection is served meanwhile. */
	if (err == ERR_SHORT && tunnel->reply_bytes > MAX_REPLY_BYTES)
		return FAIL(why, ERR_LIMIT, "its answer, with interim replies, is over 128 KiB");
	if (!http && err == ERR_SYNTAX)
		return FAIL(why, err, "it does not answer as a SOCKS5 proxy");
	return err;
}

void tunnel_fini(struct tunnel *tunnel)
{
	http_reader_free(tunnel->replies);
	tunnel->replies = NULL;
	buf_fini(&tunnel->in);
	buf_fini(&tunnel->out);
}
