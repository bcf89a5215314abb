/* The witness's HTTP side: one small request on each connection, a bounded number at once. */
#include "base/clock.h"
#include "base/fd.h"
#include "base/say.h"
#include "verify/witness/witness.h"
#include "wire/http.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#define ADD_CHECKPOINT "/add-checkpoint"

enum { MOST_CLIENTS = 64, REQUEST_WAIT_MS = 10000, TICK_MS = 1000, READ_BYTES = 4096 };
enum { ACCEPT_PAUSE_MS = 100 };
enum { HTTP_NOT_ALLOWED = 405, HTTP_TOO_LARGE = 413 };

struct client {
	struct http_reader *reader; /* NULL if the place is free */
	int fd;
	struct buf body;
	uint64_t deadline_ms;
};

static void drop(struct client *client)
{
	if (!client->reader)
		return;
	http_reader_free(client->reader);
	client->reader = NULL;
	fd_drop(&client->fd);
	buf_fini(&client->body);
}

/* A reply is far smaller than a socket's buffer, so one send takes it all. */
static void reply(struct client *client, unsigned status, struct cursor body)
{
	AUTO_BUF struct buf message = { 0 };

	http_write_reply(status, status == WITNESS_COSIGNED ? "OK" : "Refused",
			 status == WITNESS_OTHER_SIZE ? "text/x.tlog.size"
						      : "text/plain; charset=utf-8",
			 body, &message);
	(void)send(client->fd, buf_text(&message), message.len, MSG_NOSIGNAL);
	drop(client);
}

static void answer(const struct witness *witness, struct client *client,
		   const struct http_head *head)
{
	AUTO_BUF struct buf text = { 0 };
	unsigned status = WITNESS_UNKNOWN_LOG;

	if (cursor_is(head->target, ADD_CHECKPOINT))
		status = cursor_is(head->method, "POST")
				 ? witness_add_checkpoint(witness, buf_view(&client->body), &text)
				 : HTTP_NOT_ALLOWED;
	if (status == WITNESS_INCONSISTENT)
		say("refused a checkpoint that does not extend the one cosigned before");
	if (status == WITNESS_FAILED)
		say("cannot read or store a checkpoint: %s", strerror(errno));
	reply(client, status, buf_view(&text));
}

static void hear(const struct witness *witness, struct client *client)
{
	uint8_t bytes[READ_BYTES];
	const ssize_t n = recv(client->fd, bytes, sizeof bytes, 0);
	struct cursor in = cursor_of(bytes, n > 0 ? (size_t)n : 0);
	struct http_piece piece;
	err_t err;

	if (n == 0 || (n < 0 && errno != EAGAIN))
		drop(client);
	while (client->reader && (err = http_read(client->reader, &in, &piece)) != ERR_SHORT) {
		if (err != ERR_NONE)
			reply(client, WITNESS_MALFORMED, cursor_of("", 0));
		else if (piece.kind == HTTP_END)
			answer(witness, client, piece.head);
		else if (piece.kind == HTTP_BODY)
			buf_add_cursor(&client->body, piece.body);
		if (client->body.len > WITNESS_MAX_BODY_BYTES)
			reply(client, HTTP_TOO_LARGE, cursor_of("", 0));
	}
}

/* When all places are taken the oldest gives way, so idle connections cannot shut others out. */
static void admit(int listener, struct client *clients)
{
	AUTO_FD int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct client *place = clients;

	/* The listener stays readable, so without a pause the loop would spin. */
	if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED)
		(void)poll(NULL, 0, ACCEPT_PAUSE_MS);
	if (fd < 0)
		return;
	for (size_t i = 1; i < MOST_CLIENTS && place->reader; i++)
		if (!clients[i].reader || clients[i].deadline_ms < place->deadline_ms)
			place = &clients[i];
	drop(place);
	place->reader = http_reader_new(HTTP_REQUESTS);
	place->fd = place->reader ? fd_move(&fd) : -1;
	place->deadline_ms = clock_ms() + REQUEST_WAIT_MS;
}

err_t witness_serve(const struct witness *witness, int listener, struct why *why)
{
	struct pollfd watched[MOST_CLIENTS + 1] = { { listener, POLLIN, 0 } };
	struct client clients[MOST_CLIENTS] = { 0 };

	for (;;) {
		size_t used = MOST_CLIENTS;

		/* poll() refuses a list that is longer than the limit on descriptors. */
		while (used > 0 && !clients[used - 1].reader)
			used--;
		for (size_t i = 0; i < used; i++)
			watched[i + 1] = (struct pollfd){ clients[i].reader ? clients[i].fd : -1,
							  POLLIN, 0 };
		if (poll(watched, used + 1, TICK_MS) < 0 && errno != EINTR)
			break;
		for (size_t i = 0; i < used; i++) {
			if (watched[i + 1].revents)
				hear(witness, &clients[i]);
			if (clock_ms() >= clients[i].deadline_ms)
				drop(&clients[i]);
		}
		if (watched[0].revents)
			admit(listener, clients);
	}
	for (size_t i = 0; i < MOST_CLIENTS; i++)
		drop(&clients[i]);
	return FAIL_SYS(why, "cannot wait for requests");
}
