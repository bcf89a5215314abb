#include "control/client.h"

#include "base/clock.h"
#include "base/fd.h"
#include "job/state.h"
#include "wire/http.h"
#include "wire/json.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

/* Stopping a box includes working out its patch, which can take a while. */
enum { ANSWER_MS = 10 * 60 * 1000, SWITCHING_PROTOCOLS = 101 };

static err_t connect_to(const char *name, struct why *why, struct channel *out)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct run_folder run;

	if (run_folder_open(name, why, &run) != ERR_NONE)
		return ERR_CLOSED;

	AUTO_FD int folder = run.fd;
	AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	(void)snprintf(address.sun_path, sizeof address.sun_path,
		       "/proc/self/fd/%d/" CONTROL_SOCKET, folder);
	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0) {
		if (errno == ENOENT || errno == ECONNREFUSED)
			return FAIL(why, ERR_CLOSED,
				    "\"%s\" is not running; `postern ls` shows what is", name);
		return FAIL_SYS(why, "cannot reach \"%s\"", name);
	}
	channel_init(out, fd_move(&fd), CONTROL_MAX_FRAME_BYTES);
	return ERR_NONE;
}

static err_t read_answer(struct channel *peer, struct http_reader *reader, unsigned *status,
			 struct buf *body)
{
	const uint64_t deadline_ms = clock_ms() + ANSWER_MS;
	enum http_framing framing = HTTP_NO_BODY;

	for (;;) {
		struct cursor in = buf_view(&peer->in);
		struct http_piece piece;
		err_t err = http_read(reader, &in, &piece);

		if (err == ERR_NONE && piece.kind == HTTP_BODY)
			buf_add_cursor(body, piece.body);
		buf_consume(&peer->in, peer->in.len - in.left);
		if (err == ERR_NONE) {
			*status = piece.head->status;
			framing = piece.head->framing;
			if (piece.kind == HTTP_END)
				return buf_status(body);
			continue;
		}
		if (err != ERR_SHORT)
			return err;
		TRY(fd_wait(peer->fd, POLLIN,
			    framing == HTTP_UNTIL_CLOSE ? CLOCK_NEVER : deadline_ms));
		err = channel_fill(peer);
		if (err != ERR_NONE && err != ERR_SHORT)
			return err == ERR_CLOSED && framing == HTTP_UNTIL_CLOSE ? buf_status(body)
										: err;
	}
}

static err_t explain_refusal(unsigned status, const struct buf *body, struct why *why)
{
	AUTO_JSON cJSON *json = json_or_null(buf_view(body));
	const char *text = json_text(json, "error", NULL);

	if (text)
		why_format(why, "%s", text);
	else
		why_format(why, "the job's supervisor answered with status %u", status);
	return ERR_REFUSED;
}

static err_t exchange(const struct control_request *request, unsigned wanted, struct why *why,
		      struct channel *peer, unsigned *status, struct buf *reply)
{
	*status = 0;
	TRY(connect_to(request->run, why, peer));
	buf_addf(&peer->out, "%s %s HTTP/1.1\r\nHost: postern\r\nContent-Length: %zu\r\n%s\r\n",
		 request->method, request->target, request->body.left,
		 wanted == SWITCHING_PROTOCOLS ? "Connection: Upgrade\r\nUpgrade: " CONTROL_UPGRADE
						 "\r\n"
					       : "");
	buf_add_cursor(&peer->out, request->body);

	struct http_reader *reader = http_reader_new(HTTP_RESPONSES);
	err_t err = reader ? channel_drain(peer, NULL, 0, clock_ms() + ANSWER_MS) : ERR_MEMORY;

	if (err == ERR_NONE)
		err = read_answer(peer, reader, status, reply);
	if (reader)
		http_reader_free(reader);
	if (err != ERR_NONE)
		return FAIL(why, err, "\"%s\" ended or stalled before it answered", request->run);
	return *status == wanted ? ERR_NONE : explain_refusal(*status, reply, why);
}

err_t control_call(const struct control_request *request, struct why *why, unsigned *status,
		   struct buf *reply)
{
	struct channel peer = { .fd = -1 };
	const err_t err = exchange(request, 200, why, &peer, status, reply);

	channel_fini(&peer);
	return err;
}

err_t control_stream(const struct control_request *request, struct why *why, unsigned *status,
		     struct channel *out)
{
	AUTO_BUF struct buf reply = { 0 };
	struct channel peer = { .fd = -1 };
	const err_t err = exchange(request, SWITCHING_PROTOCOLS, why, &peer, status, &reply);

	if (err == ERR_NONE)
		*out = peer;
	else
		channel_fini(&peer);
	return err;
}
