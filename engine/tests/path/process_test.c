/* The path process in a child, with the test as its supervisor, signer and doors. */
#include "base/clock.h"
#include "base/program.h"
#include "base/say.h"
#include "path/dial.h"
#include "path/handover.h"
#include "path/process.h"
#include "path/protocol.h"
#include "path/resolver.h"
#include "record/orders.h"
#include "tests/path/world.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_MS = 10000, LINGERED = 77 };

static struct channel supervisor, signer;
static int doors;
static pid_t pid;
static const char *failing;
static size_t passes;

static uint64_t soon(void)
{
	return clock_ms() + PATIENCE_MS;
}

static err_t open_own(struct route *route, struct why *why)
{
	struct rlimit files;
	int death_signal;

	if (!cursor_is(route->setup, "setup"))
		return FAIL(why, ERR_SYS, "it does not open");
	REQUIRE(getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur == files.rlim_max);
	REQUIRE(prctl(PR_GET_PDEATHSIG, &death_signal) == 0 && death_signal == SIGKILL);
	REQUIRE(prctl(PR_GET_DUMPABLE) == 0 && signal(SIGPIPE, SIG_IGN) == SIG_IGN);
	route->means = "by hand";
	return resolver_new(route, why, &route->resolver);
}

static err_t check_own(UNUSED struct route *route, struct why *why)
{
	return pretend_fails("check", -1, NULL) ? FAIL(why, ERR_SYS, "it is dead") : ERR_NONE;
}

static void linger(UNUSED struct route *route)
{
	_exit(LINGERED);
}

static const struct path_ops own = { open_own, check_own, NULL, dial_direct, linger };

static int join(struct channel *peer)
{
	int ends[2];

	EXPECT(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
	EXPECT(!setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){ 1 }, sizeof(int)));
	channel_init(peer, ends[0], PATH_MAX_MESSAGE_BYTES);
	return ends[1];
}

static void fork_path(const struct path_ops *ops)
{
	AUTO_FD int theirs = join(&supervisor);
	struct rlimit files;

	pid = fork();
	if (pid != 0)
		return;
	REQUIRE(dup2(theirs, PROGRAM_CHANNEL_FD) >= 0 && getrlimit(RLIMIT_NOFILE, &files) == 0);
	closefrom(PROGRAM_CHANNEL_FD + 1);
	files.rlim_cur = 100;
	REQUIRE(setrlimit(RLIMIT_NOFILE, &files) == 0 && signal(SIGPIPE, SIG_DFL) != SIG_ERR);
	world_begin();
	pretend_fail(failing, passes);
	path_serve(ops);
}

/* Gives its first message. */
static const char *set_up(uint8_t type, enum path_kind kind, const char *more, size_t fd_count)
{
	const struct path path = { kind, .name = "office" };
	AUTO_FD int theirs = join(&signer);
	struct buf *body = channel_begin(&supervisor, type);
	struct message message;
	int ends[2];

	OK(handover_open(ends));
	EXPECT(!setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){ 1 }, sizeof(int)));
	doors = ends[1];
	buf_add(body, &path, sizeof path - !more);
	buf_add_text(body, more ?: "");
	channel_end(&supervisor);
	EXPECT(channel_drain(&supervisor, (int[]){ theirs, ends[0], theirs }, fd_count, soon()) !=
	       ERR_LIMIT);
	fd_drop(&ends[0]);
	OK(channel_await(&supervisor, soon(), &message));
	return spelt("%s %s", message.type == PATH_READY ? "ready" : "failed",
		     text_of(message.body));
}

static void start(void)
{
	fork_path(NULL);
	EXPECT_TEXT(set_up(PATH_SETUP, PATH_DIRECT, "", 2), "ready ");
}

static void hang_up(void)
{
	channel_fini(&supervisor);
	channel_fini(&signer);
}

static int exit_code(void)
{
	AUTO_FD int child = (int)syscall(SYS_pidfd_open, pid, 0);
	int status;

	if (fd_wait(child, POLLIN, soon()) != ERR_NONE)
		(void)kill(pid, SIGKILL);
	EXPECT_NUMBER(waitpid(pid, &status, 0), pid);
	hang_up();
	fd_drop(&doors);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static void order(uint64_t conn, enum order_kind kind, bool direct, const char *addresses)
{
	order_put(&signer, &(struct order){ conn, kind, direct, destination_of("a.test"),
					    list_of(addresses) });
	OK(channel_drain(&signer, NULL, 0, soon()));
}

static struct cursor next(struct channel *peer, uint8_t type)
{
	struct message message;

	OK(channel_await(peer, soon(), &message));
	EXPECT_NUMBER(message.type, type);
	return message.body;
}

static struct handover handed(void)
{
	static uint8_t room[HANDOVER_MAX_BYTES];
	struct handover got;

	OK(fd_wait(doors, POLLIN, soon()));
	OK(handover_receive(doors, room, &got));
	fd_drop(&got.fd);
	return got;
}

static void tell(uint8_t type, struct cursor body, const int *fds, size_t fd_count)
{
	channel_put(&supervisor, type, body);
	OK(channel_drain(&supervisor, fds, fd_count, soon()));
}

/* Once this dial has been reported, all that the supervisor said before has been heard. */
static void dial_the_job(uint64_t conn, const char *address, uint8_t count)
{
	const int sockets[] = { socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0),
				socket(AF_INET6, SOCK_STREAM | SOCK_NONBLOCK, 0) };

	order(conn, ORDER_DIAL_JOB, true, address);
	(void)next(&supervisor, PATH_WANT_SOCKETS);
	tell(PATH_SOCKETS, cursor_of(&count, 1), sockets, count < 2 ? count : 2);
	EXPECT(!close(sockets[0]) && !close(sockets[1]));
	(void)next(&signer, SIGNER_DIALLED);
}

Test(process, a_set_up_that_fails_is_told_with_its_exit_code)
{
	static const struct {
		const struct path_ops *own;
		uint8_t type;
		enum path_kind kind;
		const char *more;
		size_t fd_count;
		const char *failing, *told;
	} rows[] = {
		{ NULL, PATH_HOSTS, PATH_DIRECT, "", 2, NULL, "|*not told what to do*" },
		{ NULL, PATH_SETUP, PATH_DIRECT, "", 1, NULL, "|*not told what to do*" },
		{ NULL, PATH_SETUP, PATH_DIRECT, "", 3, NULL, "|*not told what to do*" },
		{ &own, PATH_SETUP, PATH_DIRECT, NULL, 2, NULL, "|*not told what to do*" },
		{ NULL, PATH_SETUP, PATH_WIREGUARD, "", 2, NULL, "|this build*" },
		{ NULL, PATH_SETUP, PATH_DIRECT, "", 2, "open hosts", "|cannot read /etc/hosts*" },
		{ NULL, PATH_SETUP, PATH_DIRECT, "", 2, "event_add", "|cannot watch*" },
		{ NULL, PATH_SETUP, PATH_DIRECT, "", 2, "confine", "zunconfined%00" },
		{ &own, PATH_SETUP, PATH_WIREGUARD, "", 2, NULL,
		  "{the path \"office\" is unusable: it does not open%00" },
		{ &own, PATH_SETUP, PATH_WIREGUARD, "setup", 2, "check",
		  "{*unusable: it is dead%00" },
	};

	_Static_assert(EXIT_NO_WALL == 'z' && EXIT_NO_PATH == '{' && EXIT_BROKEN == '|',
		       "as spelt");
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		failing = rows[i].failing;
		fork_path(rows[i].own);
		EXPECT_TEXT(set_up(rows[i].type, rows[i].kind, rows[i].more, rows[i].fd_count),
			    "failed %s", rows[i].told);
		hang_up();
		EXPECT_NUMBER(exit_code(), EXIT_BROKEN);
	}
	failing = "open hosts";
	passes = 1;
	fork_path(NULL);
	EXPECT_TEXT(set_up(PATH_SETUP, PATH_HTTP, "", 2), "failed |cannot read /etc/hosts*");
	EXPECT_NUMBER(exit_code(), EXIT_BROKEN);
}

Test(process, both_routes_hear_the_news_and_the_chosen_one_lingers)
{
	struct order_resolved resolved;

	fork_path(&own);
	EXPECT_TEXT(set_up(PATH_SETUP, PATH_WIREGUARD, "setup", 2), "ready by hand");
	tell(PATH_HOSTS, BYTES("10.0.0.1 a.test\n"), NULL, 0);
	tell(PATH_SERVERS, BYTES("\0\0\0\0"), NULL, 0);
	for (uint8_t count = 0; count <= 3; count++) {
		dial_the_job(1, count < 2 ? "127.0.0.1" : "::1", count);
		EXPECT_NUMBER(handed().connected, count > 0);
	}
	for (int direct = 0; direct < 2; direct++) {
		order(2, ORDER_RESOLVE, direct, "");
		OK(order_resolved_get(next(&signer, SIGNER_RESOLVED), &resolved));
		EXPECT_TEXT(text_of_list(&resolved.addresses), "10.0.0.1");
	}

	/* The doors may still need it after the job has ended. */
	channel_fini(&supervisor);
	for (int again = 0; again < 2; again++) {
		order(3, ORDER_DIAL, true, "10.0.0.1");
		(void)next(&signer, SIGNER_DIALLED);
	}
	channel_fini(&signer);
	EXPECT_NUMBER(exit_code(), LINGERED);
}

Test(process, it_takes_orders_from_the_signer_alone_and_nothing_else_from_it)
{
	static const struct {
		struct channel *from;
		uint8_t type;
		const char *body;
	} rows[] = {
		{ &supervisor, SIGNER_ORDER, "%00%00%00%00%00%00%00%01%01%01a%00%00%01%00" },
		{ &signer, PATH_HOSTS, "%00%00%00%00%00%00%00%01%01%01a%00%00%01%00" },
		{ &signer, SIGNER_ORDER, "" },
		{ &supervisor, PATH_SOCKETS, "" },
		{ &supervisor, PATH_SERVERS, "%00%00%00%01" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		start();
		channel_put(rows[i].from, rows[i].type, bytes_of(rows[i].body));
		OK(channel_flush(rows[i].from));
		hang_up();
		in_row(spelt("row %zu", i));
		EXPECT_NUMBER(exit_code(), EXIT_BROKEN);
	}
	failing = "event_base_loop";
	start();
	hang_up();
	EXPECT_NUMBER(exit_code(), EXIT_BROKEN);
}

Test(process, the_doors_get_no_socket_until_the_signer_can_learn_of_it)
{
	enum { ORDERS = 300 };
	struct message message;

	start();
	for (uint64_t conn = 1; conn <= ORDERS; conn++)
		order_put(&signer,
			  &(struct order){ conn, ORDER_DIAL, true, destination_of("a"), { 0 } });
	order(ORDERS + 1, ORDER_DIAL_JOB, true, "::1");
	(void)next(&supervisor, PATH_WANT_SOCKETS);
	EXPECT_NUMBER(fd_wait(doors, POLLIN, 0), ERR_LIMIT);
	for (int i = 0; i < ORDERS; i++)
		(void)next(&signer, SIGNER_DIALLED);
	for (int i = 1; i <= ORDERS; i++)
		EXPECT_NUMBER(handed().conn, i);

	/* It hangs up in turn, with its dials dropped, and waits for the supervisor. */
	EXPECT(!shutdown(signer.fd, SHUT_WR));
	EXPECT_NUMBER(channel_await(&signer, soon(), &message), ERR_CLOSED);
	tell(PATH_SOCKETS, BYTES("\0"), NULL, 0);
	channel_fini(&supervisor);
	EXPECT_NUMBER(exit_code(), 0);

	/* A signer that has gone unseen gets no report, so the doors get no socket. */
	start();
	EXPECT(!shutdown(signer.fd, SHUT_RD));
	order(1, ORDER_DIAL, true, "10.0.0.1");
	channel_fini(&supervisor);
	OK(fd_wait(doors, POLLIN, soon()));
	EXPECT_NUMBER(read(doors, &message, 1), 0);
	EXPECT_NUMBER(exit_code(), 0);
}
