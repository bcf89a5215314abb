/* The job's agent, with the test as its supervisor and its clients. */
#include "ssh/serve.h"
#include "tests/ssh/rig.h"
#include "tests/support/stepper.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/un.h>

#define NO_KEYS "%0c%00%00%00%00"
/* Of "abc", as ssh-keygen prints it. */
#define FINGERPRINT "SHA256:ungWv48Bz+pBQUDeXa4iI7ADYaOWF3qctBD/YfIAFa0"

static struct known_hosts hosts;
static struct key host;
static struct channel supervisor;
static struct sockaddr_un address = { .sun_family = AF_UNIX };
static socklen_t address_len = sizeof address;

static int serve(void)
{
	const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
	static struct channel theirs;

	address_len = sizeof address;
	buf_fini(&theirs.in);
	REQUIRE(!bind(listener, &address, sizeof address.sun_family) && !listen(listener, 200) &&
		!getsockname(listener, &address, &address_len));
	channel_init(&theirs, PROGRAM_CHANNEL_FD, SSH_MAX_MESSAGE_BYTES);
	return ssh_serve(&hosts, &theirs, listener);
}

static void start(void)
{
	int ends[2];

	host = key_new("ssh-ed25519");
	know(&hosts, "a.test", spelt("* %s", key_line(host)));
	REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
	channel_init(&supervisor, ends[0], AGENT_MAX_REPLY_BYTES);
	stepper_start(serve, ends[1]);
}

TestSuite(serve, .init = start);

static int client(void)
{
	const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);

	REQUIRE(!connect(fd, &address, address_len));
	stepper_run(0);
	return fd;
}

static void sends(int fd, const char *text)
{
	const struct cursor bytes = bytes_of(text);

	EXPECT_NUMBER(send(fd, bytes.at, bytes.left, MSG_NOSIGNAL), bytes.left);
	stepper_run(0);
}

static const char *got(int fd)
{
	char bytes[4096];
	const ssize_t n = read(fd, bytes, sizeof bytes);

	return n > 0                      ? text_of(cursor_of(bytes, (size_t)n))
	       : n < 0 && errno == EAGAIN ? ""
					  : "<end>";
}

static struct message consulted(uint8_t type, const char *answer)
{
	struct message message;

	EXPECT(!channel_fill(&supervisor) && !channel_next(&supervisor, &message));
	channel_put(&supervisor, type, bytes_of(answer));
	REQUIRE(!channel_flush(&supervisor));
	stepper_run(0);
	return message;
}

Test(serve, the_job_gets_keys_without_their_comments_and_signatures_and_nothing_else)
{
	const char *sign = sign_request(sign_in("git", "publickey"));
	const struct {
		const char *request;
		uint8_t type;
		const char *answer, *reply;
	} rows[] = {
		{ "%0b", SSH_LIST,
		  joined("%0ccntr", STRINGS("one", "/home/me", "two", "me@host", "cut")),
		  joined("%0c%00%00%00%02", STRINGS("one", "postern", "two", "postern")) },
		{ "%0b", SSH_LIST, joined("%0ecntr", STRINGS("one", "two")), NO_KEYS },
		{ "%0b", SSH_LIST, "", NO_KEYS },
		{ sign, SSH_SIGN, "%0esigned", "%0esigned" },
		{ sign, SSH_SIGN, "%0e", "%0e" },
		{ sign, SSH_SIGN, "%0cother", "%05" },
		{ sign, SSH_SIGN, "", "%05" },
		{ "%11", SSH_DENY, "%0esigned", "%05" },
	};
	const int fd = client();
	struct ssh_ask ask;

	sends(fd, STRINGS("%0b", "%1b", bind_request(host, SESSION)));
	EXPECT_TEXT(got(fd), "%s", STRINGS(NO_KEYS, "%05", "%06"));
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		in_row(spelt("%zu", i));
		for (struct cursor rest = bytes_of(STRINGS(rows[i].request)); rest.left > 0;
		     rest.at++, rest.left--)
			sends(fd, text_of(cursor_of(rest.at, 1)));
		EXPECT_NOTHING(got(fd));

		const struct message message = consulted(SSH_ANSWER, rows[i].answer);

		EXPECT_NUMBER(message.type, rows[i].type);
		EXPECT_TEXT(got(fd), "%s", STRINGS(rows[i].reply));
		if (rows[i].type == SSH_DENY) {
			EXPECT_TEXT(text_of(message.body), "%%06SHA256:*");
			continue;
		}
		EXPECT(!ssh_ask_get(message.body, &ask));
		EXPECT_TEXT(text_of(ask.fingerprint), "%s",
			    rows[i].type == SSH_SIGN ? FINGERPRINT : "");
	}
	sends(fd, STRINGS("%11"));
	(void)consulted(SSH_LISTEN, "");
	EXPECT_NUMBER(stepper.code, ERR_SYNTAX);
}

Test(serve, a_client_that_sends_too_much_or_reads_nothing_is_dropped)
{
	int fd = client();

	sends(fd, STRINGS(joined("%1b", repeated("x", 32767))));
	EXPECT_TEXT(got(fd), "%s", STRINGS("%05"));
	sends(fd, "%00%00%80%01");
	EXPECT_TEXT(got(fd), "<end>");
	fd = client();
	sends(fd, repeated(STRINGS("%0b"), 20000));
	EXPECT_NUMBER(stepper_count("socket"), 2);
	channel_fini(&supervisor);
	stepper_run(0);
	EXPECT_NUMBER(stepper.code, ERR_CLOSED);
}

Test(serve, each_client_has_its_own_binding_and_one_too_many_waits)
{
	int fds[129];

	for (size_t i = 0; i < COUNT_OF(fds); i++)
		fds[i] = client();
	sends(fds[0], STRINGS(bind_request(host, SESSION)));
	sends(fds[127], STRINGS(bind_request(host, SESSION)));
	sends(fds[128], STRINGS("%0b"));
	EXPECT_TEXT(got(fds[127]), "%s", STRINGS("%06"));
	EXPECT_NOTHING(got(fds[128]));
	REQUIRE(!close(fds[0]));
	stepper_run(0);
	EXPECT_TEXT(got(fds[128]), "%s", STRINGS(NO_KEYS));
	sends(fds[127], STRINGS("%0b"));
	EXPECT_NUMBER(consulted(SSH_ANSWER, "").type, SSH_LIST);
}

Test(serve, it_ends_if_it_cannot_take_a_client_or_wait_for_one)
{
	struct rlimit files;

	for (rlim_t most = 5; most > 0; most = most == 5 ? 1 : 0) {
		const int fd = socket(AF_UNIX, SOCK_STREAM, 0);

		REQUIRE(!connect(fd, &address, address_len) && !getrlimit(RLIMIT_NOFILE, &files) &&
			!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ most, files.rlim_max }));
		stepper_run(0);
		REQUIRE(!setrlimit(RLIMIT_NOFILE, &files));
		EXPECT_NUMBER(stepper.code, ERR_SYS);
		channel_fini(&supervisor);
		start();
	}
}
