#include "tests/doors/rig.h"

#include "base/clock.h"
#include "doors/doors.h"
#include "path/handover.h"
#include "record/fields.h"
#include "tests/support/stepper.h"

#include <errno.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <sys/param.h>

enum { SOCKET_BYTES = 100000, PERIOD = 65521, PATIENCE_MS = 10000 };

struct rig rig = {
	.setup = { .limits = { .connections = 1000, .names = 300, .handshake_seconds = 10 },
		   .public_blocks = { { 4, { 29, 19 } },
				      { 16, { 0x30, 0, 'p', 'o', 's', 't' } } } },
	.inspector_setup = "",
};
static struct sockaddr_in doors_at[LISTENER_KINDS], servers_at;
static int servers_fd;
static size_t idle_sockets, idle_pipes;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int accept4(int fd, __SOCKADDR_ARG from, socklen_t *len, int flags)
{
	if (!is_stepped || !rig.accept_fails)
		return (int)syscall(SYS_accept4, fd, from.__sockaddr__, len, flags);
	errno = rig.accept_fails;
	return -1;
}

static int new_socket(int type)
{
	const int fd = socket(AF_INET, type, 0), on = 1, size = SOCKET_BYTES;

	REQUIRE(!setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof size) &&
		!setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof size));
	(void)setsockopt(fd, SOL_TCP, TCP_NODELAY, &on, sizeof on);
	return fd;
}

static int new_listener(int type, uint8_t host, struct sockaddr_in *at)
{
	const int fd = new_socket(type);
	socklen_t len = sizeof *at;

	*at = (struct sockaddr_in){ AF_INET, .sin_addr.s_addr = htonl(0x7f000000U | host) };
	REQUIRE(!bind(fd, at, len) && !getsockname(fd, at, &len));
	(void)listen(fd, SOMAXCONN);
	return fd;
}

static int run_doors(void)
{
	return doors_main(rig.inspector);
}

void launch(uint8_t type, size_t fd_count, size_t setup_bytes)
{
	int supervisor[2], signer[2], path[2];

	if (!servers_fd)
		servers_fd = new_listener(SOCK_STREAM, 1, &servers_at);
	REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, supervisor) &&
		!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, signer) &&
		!handover_open(path));
	channel_init(&rig.supervisor, supervisor[0], DOORS_MAX_MESSAGE_BYTES);
	channel_init(&rig.signer, signer[0], SIGNER_MAX_DOOR_MESSAGE_BYTES);
	rig.path_fd = path[0];

	struct buf *body = channel_begin(&rig.supervisor, type);

	buf_add(body, &rig.setup, setup_bytes);
	buf_add_text(body, rig.inspector_setup);
	channel_end(&rig.supervisor);
	REQUIRE(!channel_drain(&rig.supervisor, (int[]){ signer[1], path[1], path[1] }, fd_count,
			       CLOCK_NEVER));
	(void)close(signer[1]);
	(void)close(path[1]);
	stepper.confinement_fails = rig.confinement_fails;
	stepper_start(run_doors, supervisor[1]);
}

void listen_at(enum listener_kind kind, uint8_t host)
{
	const int type = kind == LISTENER_DNS_UDP ? SOCK_DGRAM : SOCK_STREAM;
	struct listeners one = { 1, .fds = { new_listener(type | SOCK_NONBLOCK, host,
							  &doors_at[kind]) } };
	struct buf *body = channel_begin(&rig.supervisor, DOORS_LISTEN);

	one.items[0] = (struct listener){ kind, ntohs(doors_at[kind].sin_port) };
	buf_add_u8(body, !rig.ipv4_only);
	listeners_put(&one, body);
	channel_end(&rig.supervisor);
	REQUIRE(!channel_drain(&rig.supervisor, one.fds, 1, CLOCK_NEVER));
	listeners_fini(&one);
	idle_sockets++;
	pass_ms(0);
}

void count_from_now(void)
{
	idle_sockets = stepper_count("socket");
	idle_pipes = stepper_count("pipe");
}

void start(void)
{
	launch(DOORS_SETUP, 2, sizeof rig.setup);
	EXPECT_TEXT(supervisor_heard(), "ready %s\n", rig.inspector_setup);
	count_from_now();
	for (enum listener_kind kind = 0; kind < LISTENER_KINDS; kind++)
		if (kind != LISTENER_CAPTURE || !rig.no_capture)
			listen_at(kind, kind == LISTENER_CAPTURE ? 2 : 1);
}

void stop(void)
{
	channel_fini(&rig.supervisor);
	pass_ms(0);
	EXPECT(exit_code() != RUNNING);
	channel_fini(&rig.signer);
	(void)close(rig.path_fd);
}

bool is_in_doors(void)
{
	return is_stepped;
}

int exit_code(void)
{
	return stepper.code;
}

const char *confinement(void)
{
	return stepper.confined;
}

void pass_ms(uint64_t ms)
{
	stepper_run(ms);
}

size_t sockets_held(void)
{
	return stepper_count("socket") - idle_sockets;
}

size_t pipes_held(void)
{
	return (stepper_count("pipe") - idle_pipes) / 2;
}

void order(uint8_t type, const char *body)
{
	channel_put(&rig.supervisor, type, bytes_of(body));
	REQUIRE(!channel_flush(&rig.supervisor));
	pass_ms(0);
}

static const char *heard(struct channel *channel, void (*describe)(struct message, struct buf *))
{
	AUTO_BUF struct buf lines = { 0 };
	struct message message;

	for (; channel_fill(channel) == ERR_NONE; pass_ms(0))
		while (channel_next(channel, &message) == ERR_NONE) {
			describe(message, &lines);
			buf_add_text(&lines, "\n");
		}
	return taken(&lines);
}

static void describe_for_supervisor(struct message message, struct buf *out)
{
	buf_add_text(out, message.type == DOORS_READY    ? "ready "
			  : message.type == DOORS_FAILED ? "failed "
			  : message.type == DOORS_ANSWER ? "answer "
							 : "unknown ");
	buf_add_cursor(out, message.body);
}

const char *supervisor_heard(void)
{
	return heard(&rig.supervisor, describe_for_supervisor);
}

static void describe_own(const struct addresses *own, struct buf *out)
{
	struct host host;

	for (size_t i = 0; i < own->count; i++) {
		host_from_address(&own->items[i], &host);
		buf_addf(out, " own=%s", host.text);
	}
}

static void describe_event(struct cursor body, struct buf *out)
{
	struct signer_event event;
	struct field_set set;

	REQUIRE(!signer_event_get(body, &event) && !fields_read(event.fields, &set));
	buf_add_text(out, event.type);
	if (event.ticket)
		buf_addf(out, " #%" PRIu64, event.ticket);
	for (const struct field *field = set.items; field < set.items + set.count; field++)
		if (field->kind == FIELD_TEXT)
			buf_addf(out, " %s=%.*s", field->key, CURSOR_ARGS(field->text));
		else
			buf_addf(out, " %s=%" PRIu64, field->key, field->number);
}

static void describe_for_signer(struct message message, struct buf *out)
{
	static const char *const doors[] = { "connect", "http",    "socks",
					     "capture", "forward", "publish" };
	static const char *const outcomes[] = { "open", "close", "error" };
	struct signer_outcome outcome;
	struct signer_refusal refusal;
	struct signer_lookup lookup;
	struct signer_ask ask;

	if (message.type == SIGNER_ASK && !signer_ask_get(message.body, &ask)) {
		rig.last_conn = ask.conn;
		buf_addf(out, "ask %" PRIu64 " %s %s:%u%s%s", ask.conn, doors[ask.door],
			 ask.destination.host.text, ask.destination.port,
			 ask.looked_public ? " public" : "", ask.is_listed ? " listed" : "");
		describe_own(&ask.own, out);
	} else if (message.type == SIGNER_OUTCOME && !signer_outcome_get(message.body, &outcome)) {
		buf_addf(out, "%s %" PRIu64, outcomes[outcome.outcome], outcome.conn);
		if (outcome.outcome == OUTCOME_CLOSE)
			buf_addf(out, " up=%" PRIu64 " down=%" PRIu64, outcome.bytes_up,
				 outcome.bytes_down);
		buf_addf(out, "%s%s", *outcome.detail ? " " : "", outcome.detail);
	} else if (message.type == SIGNER_REFUSAL && !signer_refusal_get(message.body, &refusal)) {
		buf_addf(out, "refuse %" PRIu64 " %s %s:%u %s: %s [%s]", refusal.conn,
			 doors[refusal.door], refusal.host, refusal.port, refusal.rule,
			 refusal.reason, refusal.hint);
	} else if (message.type == SIGNER_LOOKUP && !signer_lookup_get(message.body, &lookup)) {
		buf_addf(out, "lookup %" PRIu64 " %s type=%u", lookup.id ^ LOOKUP_ID_BIT,
			 lookup.name.text, lookup.type);
		describe_own(&lookup.own, out);
	} else {
		REQUIRE(message.type == SIGNER_EVENT);
		describe_event(message.body, out);
	}
}

const char *signer_heard_at_once(void)
{
	return heard(&rig.signer, describe_for_signer);
}

const char *signer_heard(void)
{
	pass_ms(50);
	return signer_heard_at_once();
}

const char *signer_heard_later(void)
{
	pass_ms(1000);
	return signer_heard();
}

void signer_flush(void)
{
	REQUIRE(!channel_flush(&rig.signer));
	pass_ms(0);
}

void signer_answers(struct signer_answer answer)
{
	answer.conn = answer.conn ?: rig.last_conn;
	signer_answer_put(&rig.signer, &answer);
	signer_flush();
}

int path_connects(uint64_t conn, const char *early)
{
	const int server = new_socket(SOCK_STREAM);

	REQUIRE(!connect(server, &servers_at, sizeof servers_at));

	const int fd = accept4(servers_fd, NULL, NULL, SOCK_NONBLOCK);

	REQUIRE(!handover_send(rig.path_fd, &(struct handover){ conn, true, bytes_of(early), fd }));
	(void)close(fd);
	pass_ms(0);
	return server;
}

void path_fails(uint64_t conn, const char *reason)
{
	REQUIRE(!handover_send(rig.path_fd,
			       &(struct handover){ conn, false, bytes_of(reason), -1 }));
	pass_ms(0);
}

int job_at(enum listener_kind kind)
{
	const int fd = new_socket(kind == LISTENER_DNS_UDP ? SOCK_DGRAM : SOCK_STREAM);

	REQUIRE(!connect(fd, &doors_at[kind], sizeof doors_at[kind]));
	pass_ms(0);
	return fd;
}

void sends(int fd, const char *text)
{
	const struct cursor bytes = bytes_of(text);

	EXPECT_NUMBER(send(fd, bytes.at, bytes.left, MSG_NOSIGNAL | MSG_DONTWAIT), bytes.left);
	pass_ms(0);
}

const char *got(int fd)
{
	AUTO_BUF struct buf all = { 0 };
	uint8_t bytes[PERIOD];
	ssize_t n;

	for (; (n = recv(fd, bytes, sizeof bytes, MSG_DONTWAIT)) > 0; pass_ms(0))
		buf_add(&all, bytes, (size_t)n);
	buf_add_text(&all, n == 0 ? "<end>" : errno == EAGAIN ? "" : "<reset>");
	return taken(&all);
}

void ends(int fd)
{
	REQUIRE(!shutdown(fd, SHUT_WR));
	pass_ms(0);
}

void leaves(int fd)
{
	REQUIRE(!close(fd));
	pass_ms(0);
}

void resets(int fd)
{
	REQUIRE(!setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
			    sizeof(struct linger)));
	leaves(fd);
}

int allow(struct signer_answer answer)
{
	signer_answers(answer);
	return path_connects(rig.last_conn, "");
}

int asks_for(const char *to)
{
	const int job = job_at(LISTENER_HTTP);

	sends(job, spelt("CONNECT %s HTTP/1.1\r\n\r\n", to));
	return job;
}

struct pair tunnel(const char *to, struct signer_answer answer)
{
	const int job = asks_for(to);

	EXPECT_TEXT(signer_heard_at_once(), "*ask * connect %s*\n", to);

	const int server = allow(answer);

	EXPECT_TEXT(got(job), CONNECTED);
	return (struct pair){ job, server };
}

static const uint8_t *stream_at(size_t offset)
{
	static uint8_t twice[2 * PERIOD];

	if (!twice[0])
		for (uint32_t i = 0; i < PERIOD; i++)
			twice[i] = twice[PERIOD + i] = (uint8_t)('a' + (i * i >> 7) % 26);
	return twice + offset % PERIOD;
}

void fill(struct flow *flow, size_t total)
{
	for (ssize_t n; flow->sent < total; flow->sent += (size_t)n, pass_ms(0))
		if ((n = send(flow->from, stream_at(flow->sent), MIN(total - flow->sent, PERIOD),
			      MSG_NOSIGNAL | MSG_DONTWAIT)) < 0)
			return;
}

void pour(struct flow *flow, size_t total)
{
	const uint64_t deadline_ms = clock_ms() + PATIENCE_MS;
	uint8_t bytes[PERIOD];

	for (; flow->received < total; pass_ms(0)) {
		fill(flow, total);

		const ssize_t n =
			recv(flow->to, bytes, MIN(total - flow->received, PERIOD), MSG_DONTWAIT);

		/* The kernel may hold a window shut until one of its own timers fires. */
		if (n < 0 && errno == EAGAIN && clock_ms() < deadline_ms) {
			(void)poll(&(struct pollfd){ flow->to, POLLIN, 0 }, 1, 10);
			continue;
		}
		EXPECT(n > 0 && !memcmp(bytes, stream_at(flow->received), (size_t)n));
		flow->received += (size_t)n;
	}
}
