#include "ssh/serve.h"

#include "base/clock.h"
#include "base/fd.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_CLIENTS = 128, LENGTH_BYTES = 4, READ_BYTES = 4096 };

struct client {
	int fd;
	struct buf in;
	struct binding binding;
};

struct server {
	const struct known_hosts *hosts;
	struct channel *supervisor;
	size_t count;
	struct client clients[MAX_CLIENTS];
};

static MUST_USE err_t consult(struct channel *supervisor, const struct ruling *ruling,
			      struct cursor *answer)
{
	char fingerprint[SSH_FINGERPRINT_SIZE] = "";
	struct ssh_ask ask = ruling->ask;
	const struct cursor key = ruling->kind == RULING_DENY ? ask.host_key : ask.key;
	struct message message;

	if (key.left > 0)
		key_fingerprint(key, fingerprint);
	ask.fingerprint = cursor_of_text(fingerprint);
	if (ruling->kind == RULING_DENY) {
		buf_add_u8(channel_begin(supervisor, SSH_DENY), (uint8_t)ruling->refusal);
		buf_add_text(&supervisor->out, fingerprint);
	} else {
		ssh_ask_put(&ask, channel_begin(supervisor,
						ruling->kind == RULING_SIGN ? SSH_SIGN : SSH_LIST));
	}
	channel_end(supervisor);
	TRY(channel_drain(supervisor, NULL, 0, CLOCK_NEVER));
	TRY(channel_await(supervisor, CLOCK_NEVER, &message));
	*answer = message.body;
	return message.type == SSH_ANSWER ? ERR_NONE : ERR_SYNTAX;
}

/* Less their comments, which hold the user's paths and addresses. */
static void add_keys(struct cursor answer, struct buf *out)
{
	AUTO_BUF struct buf keys = { 0 };
	struct cursor key, comment;
	uint32_t count = 0;

	if (answer.left > 0 && answer.at[0] == AGENT_KEYS &&
	    cursor_skip(&answer, 1 + LENGTH_BYTES) == ERR_NONE)
		for (; !ssh_string(&answer, &key) && !ssh_string(&answer, &comment); count++) {
			ssh_add_string(&keys, key);
			ssh_add_string(&keys, cursor_of_text("postern"));
		}
	buf_add_u8(out, AGENT_KEYS);
	buf_add_u32(out, count);
	buf_add_cursor(out, buf_view(&keys));
	out->failed |= keys.failed;
}

static MUST_USE err_t answer_request(struct server *server, struct client *client,
				     struct cursor request, struct buf *out)
{
	const struct ruling ruling = judge_request(server->hosts, &client->binding, request);
	struct cursor answer = cursor_of_text("");

	if (ruling.kind == RULING_DENY || ruling.kind == RULING_LIST || ruling.kind == RULING_SIGN)
		TRY(consult(server->supervisor, &ruling, &answer));
	if (ruling.kind == RULING_LIST || ruling.kind == RULING_NO_KEYS)
		add_keys(answer, out);
	else if (ruling.kind == RULING_SIGN && answer.left > 0 && answer.at[0] == AGENT_SIGNATURE)
		buf_add_cursor(out, answer);
	else
		buf_add_u8(out, ruling.kind == RULING_BOUND ? AGENT_SUCCESS : AGENT_FAILURE);
	return buf_status(out);
}

/* read() drops any descriptor that the job sends. A client that reads no replies is dropped too. */
static MUST_USE err_t serve_client(struct server *server, struct client *client)
{
	uint8_t bytes[READ_BYTES];
	const ssize_t count = read(client->fd, bytes, sizeof bytes);

	if (count > 0)
		buf_add(&client->in, bytes, (size_t)count);
	else if (count == 0 || errno != EAGAIN)
		fd_drop(&client->fd);
	while (client->fd >= 0) {
		AUTO_BUF struct buf reply = { 0 }, framed = { 0 };
		struct cursor rest = buf_view(&client->in), request;
		uint32_t length = 0;

		if (cursor_u32(&rest, &length) == ERR_NONE && length > AGENT_MAX_REQUEST_BYTES)
			fd_drop(&client->fd);
		if (client->fd < 0 || client->in.len < LENGTH_BYTES ||
		    cursor_take(&rest, length, &request) != ERR_NONE)
			break;
		TRY(answer_request(server, client, request, &reply));
		buf_consume(&client->in, LENGTH_BYTES + length);
		ssh_add_string(&framed, buf_view(&reply));
		TRY(buf_status(&framed));
		if (send(client->fd, buf_text(&framed), framed.len, MSG_NOSIGNAL) !=
		    (ssize_t)framed.len)
			fd_drop(&client->fd);
	}
	return buf_status(&client->in);
}

static void remove_client(struct server *server, struct client *client)
{
	buf_fini(&client->in);
	binding_fini(&client->binding);
	*client = server->clients[--server->count];
}

static MUST_USE err_t take_turn(struct server *server, int listener)
{
	struct pollfd awaited[MAX_CLIENTS + 2];
	const size_t count = server->count;

	for (size_t i = 0; i < count; i++)
		awaited[i] = (struct pollfd){ server->clients[i].fd, POLLIN, 0 };
	awaited[count] = (struct pollfd){ count < MAX_CLIENTS ? listener : -1, POLLIN, 0 };
	awaited[count + 1] = (struct pollfd){ server->supervisor->fd, POLLIN, 0 };
	if (TEMP_FAILURE_RETRY(poll(awaited, count + 2, -1)) < 0)
		return ERR_SYS;
	if (awaited[count + 1].revents)
		return ERR_CLOSED;
	for (size_t i = count; i-- > 0;) {
		struct client *client = &server->clients[i];

		if (awaited[i].revents)
			TRY(serve_client(server, client));
		if (client->fd < 0)
			remove_client(server, client);
	}

	const int fd = awaited[count].revents ? accept4(listener, NULL, NULL, SOCK_NONBLOCK) : -1;

	if (fd >= 0)
		server->clients[server->count++] = (struct client){ .fd = fd };
	return fd < 0 && awaited[count].revents && errno != EAGAIN && errno != ECONNABORTED
		       ? ERR_SYS
		       : ERR_NONE;
}

err_t ssh_serve(const struct known_hosts *hosts, struct channel *supervisor, int listener)
{
	struct server server = { .hosts = hosts, .supervisor = supervisor };
	err_t err;

	while ((err = take_turn(&server, listener)) == ERR_NONE)
		;
	while (server.count > 0)
		remove_client(&server, server.clients);
	return err;
}
