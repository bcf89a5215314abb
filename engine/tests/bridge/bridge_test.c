/*
 * The whole bridge, with the test as its supervisor, monitor, guest and doors. No disk is packed
 * and no change is written: those calls are only noted.
 */
#include "base/clock.h"
#include "base/fd.h"
#include "base/say.h"
#include "tests/support/stepper.h"
#include "vm/boot.h"
#include "vm/bridge/bridge.h"
#include "vm/tool.h"
#include "wall/init.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define NO_SENSE "failed 124 the guest broke the rules of its link to the host: *no sense|\n"
#define ZEROS "%00%00%00%00%00%00%00%00"
#define ALIVE(id) guest_sends(VM_ALIVE, id, ZEROS)

enum { SILENCE_MS = 3000, FIRST = (int)(VM_HOST_STREAM + 1) };

static struct {
	struct channel supervisor, monitor;
	int link, console, dns;
	struct sockaddr_in dns_at;
	struct buf calls;
	bool emulated, cannot_pack, no_store, no_network;
	err_t change_fails;
	uint64_t failures;
	struct vm_spawn spawn; /* the latest that the guest got */
	size_t sockets_left;
	int opened_with;
} t;

err_t vm_tool_add(struct strings *argv, const char *const words[])
{
	for (; *words; words++)
		TRY(strings_add(argv, *words));
	return ERR_NONE;
}

err_t vm_tool_run(char *const argv[], UNUSED const char *package, struct why *why)
{
	for (; *argv; argv++)
		buf_addf(&t.calls, "%s ", *argv);
	return t.cannot_pack ? FAIL(why, ERR_SYS, "no disk") : ERR_NONE;
}

void vm_rounds_init(struct vm_rounds *rounds, const struct strings *writable, uint64_t max_bytes,
		    int store_fd)
{
	*rounds = (struct vm_rounds){ .store_fd = store_fd };
	buf_addf(&t.calls, "init(%zu, %d) ", writable->count, (int)max_bytes);
}

err_t vm_rounds_take(struct vm_rounds *rounds, const struct vm_frame *frame)
{
	buf_addf(&t.calls, "take(%s) ", text_of(frame->body));
	rounds->changes.failures = t.failures;
	if (t.failures)
		buf_add_text(&rounds->changes.first_failure, "the first");
	errno = ENOSPC;
	return t.change_fails;
}

void vm_rounds_fini(struct vm_rounds *rounds)
{
	buf_add_text(&t.calls, "fini ");
	buf_fini(&rounds->changes.first_failure);
}

int open_without_a_store(const char *path, int flags, unsigned mode) __asm__("open");
int open_without_a_store(const char *path, int flags, unsigned mode)
{
	/* The bridge's descriptors are those of its thread. */
	if (is_stepped && !strncmp(path, "/proc/self/", 11)) {
		path = spelt("/proc/thread-self/%s", path + 11);
		t.opened_with = flags;
	}
	REQUIRE(!is_stepped || flags & O_CLOEXEC);
	if (strcmp(path, VM_ROUND_STORE) != 0)
		return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
	errno = EIO;
	return t.no_store || (flags & O_ACCMODE) != O_RDWR ? -1 : memfd_create("store", 0);
}

/* The bridge reaches only loopback, and the DNS stub is the test's own. */
int connect_to_stand_in(int fd, const struct sockaddr_in *to, socklen_t len) __asm__("connect");
int connect_to_stand_in(int fd, const struct sockaddr_in *to, socklen_t len)
{
	if (is_stepped) {
		REQUIRE(to->sin_family == AF_INET && ntohl(to->sin_addr.s_addr) == INADDR_LOOPBACK);
		REQUIRE(fcntl(fd, F_GETFD) == FD_CLOEXEC && fcntl(fd, F_GETFL) & O_NONBLOCK);
		errno = ENETUNREACH;
		if (t.no_network)
			return -1;
		to = ntohs(to->sin_port) == DNS_PORT ? &t.dns_at : to;
	}
	return (int)syscall(SYS_connect, fd, to, len);
}

static int run_bridge(void)
{
	struct message message;
	struct channel first;

	channel_init(&first, PROGRAM_CHANNEL_FD, 0);
	REQUIRE(!channel_await(&first, CLOCK_NEVER, &message));
	for (int fd = 0; fd <= BRIDGE_CONSOLE_FD; fd++)
		REQUIRE(dup2(first.fds[fd], fd) == fd);
	channel_fini(&first);

	const int code = bridge_main();

	t.sockets_left = stepper_count("socket");
	return code;
}

static int on_loopback(int type, struct sockaddr_in *at)
{
	const int fd = socket(AF_INET, type | SOCK_NONBLOCK, 0);
	socklen_t len = sizeof *at;

	*at = (struct sockaddr_in){ AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	REQUIRE(!bind(fd, at, len) && !getsockname(fd, at, &len));
	(void)listen(fd, 9);
	return fd;
}

static int pair(int *other)
{
	int ends[2];

	REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
	*other = ends[1];
	return ends[0];
}

static void flush(struct channel *channel, const int *fds, size_t count)
{
	while (count == 0 && channel_flush(channel) == ERR_SHORT)
		stepper_run(0);
	REQUIRE(!channel_drain(channel, fds, count, CLOCK_NEVER));
	stepper_run(0);
}

static void launch(void)
{
	struct channel first;
	int theirs[3], end, console[2];

	if (t.dns) {
		channel_fini(&t.supervisor);
		channel_fini(&t.monitor);
		stepper_run(SILENCE_MS);
	} else {
		t.dns = on_loopback(SOCK_DGRAM, &t.dns_at);
	}
	buf_fini(&t.calls);
	channel_init(&t.supervisor, pair(&theirs[0]), INIT_MAX_MESSAGE_BYTES);
	channel_init(&t.monitor, pair(&theirs[1]), VM_MAX_MESSAGE_BYTES);
	REQUIRE(!pipe2(console, O_NONBLOCK));
	theirs[2] = console[0];
	t.console = console[1];
	channel_init(&first, pair(&end), 0);
	channel_put(&first, 0, cursor_of_text(""));
	REQUIRE(!channel_drain(&first, theirs, 3, CLOCK_NEVER));
	stepper_start(run_bridge, end);
	channel_fini(&first);
	for (size_t i = 0; i < 3; i++)
		fd_drop(&theirs[i]);
}

static void send_plan(void)
{
	struct bridge_plan plan = { { .emulated = t.emulated, .disk_bytes = 50 },
				    SILENCE_MS / 1000,
				    { (char *[]){ "/a", "/b" }, 2, 2 },
				    { (char *[]){ "/a" }, 1, 1 },
				    { 0 } };

	vm_frame_put(&plan.boot, VM_BOOT, VM_BOOT_LINK, cursor_of_text("planned"));
	bridge_plan_put(&plan, channel_begin(&t.supervisor, VM_MESSAGE_PLAN));
	channel_end(&t.supervisor);
	buf_fini(&plan.boot);
	flush(&t.supervisor, NULL, 0);
}

static void send_link(uint8_t type)
{
	struct message message;
	AUTO_FD int theirs = -1;

	EXPECT(!channel_await(&t.monitor, 0, &message) && message.type == VM_MESSAGE_MACHINE &&
	       message.body.left == sizeof(struct vm_machine));
	t.link = pair(&theirs);
	REQUIRE(!fcntl(theirs, F_SETFL, 0));
	channel_put(&t.monitor, type, cursor_of_text(""));
	flush(&t.monitor, &theirs, 1);
}

static void writes(int fd, struct cursor bytes)
{
	for (ssize_t n; bytes.left > 0; stepper_run(0))
		if ((n = write(fd, bytes.at, bytes.left)) <= 0 || cursor_skip(&bytes, (size_t)n))
			break;
}

static const char *got(int fd)
{
	AUTO_BUF struct buf all = { 0 };
	char bytes[16384];
	ssize_t n;

	for (; (n = read(fd, bytes, sizeof bytes)) > 0; stepper_run(0))
		buf_add(&all, bytes, (size_t)n);
	buf_add_text(&all, n < 0 && errno == EAGAIN ? "" : "<end>");
	return taken(&all);
}

static void guest_sends(enum vm_frame_type type, int id, const char *body)
{
	AUTO_BUF struct buf frame = { 0 };

	vm_frame_put(&frame, type, (uint32_t)id, bytes_of(body));
	writes(t.link, buf_view(&frame));
}

/* The host's streams are spelt h1, h2 and so on. */
static const char *guest_heard(void)
{
	static const char *const names[VM_FRAME_TYPES] = {
		"open",  "data",   "credit", "end",    "reset",  "stop", "dns", [VM_BOOT] = "boot",
		"spawn", "signal", "resize", "finish", "listen",
	};
	AUTO_BUF struct buf lines = { 0 };
	struct vm_frame frame;

	for (struct cursor rest = bytes_of(got(t.link)); !vm_frame_read(&rest, &frame);) {
		if (frame.type == VM_SPAWN)
			REQUIRE(!cursor_copy(&frame.body, sizeof t.spawn, &t.spawn));
		if (frame.type == VM_CREDIT)
			continue;
		buf_addf(&lines, "%s %s%u ", names[frame.type],
			 frame.id & VM_HOST_STREAM ? "h" : "", frame.id & ~VM_HOST_STREAM);
		buf_add_cursor(&lines, frame.body);
		buf_add_text(&lines, "\n");
	}
	return taken(&lines);
}

static void describe(struct message message, struct buf *out)
{
	struct init_note note;
	uint8_t code;

	if (message.type == VM_MESSAGE_FAILED && !cursor_u8(&message.body, &code)) {
		buf_addf(out, "failed %d ", code);
		for (const char *line; !cursor_string(&message.body, &line);)
			buf_addf(out, "%s|", line);
	} else if (message.type < VM_MESSAGE_PLAN && !init_note_get(message.body, &note)) {
		buf_addf(out, "%s %d %u %u", message.type == INIT_MADE ? "made" : "status",
			 (int)note.id, note.value, note.error);
	} else {
		buf_add_text(out, message.type == VM_MESSAGE_READY      ? "ready"
				  : message.type == VM_MESSAGE_FINISHED ? "finished"
									: "udp");
		buf_add_cursor(out, message.body);
	}
	buf_add_text(out, "\n");
}

static const char *supervisor_heard(void)
{
	AUTO_BUF struct buf lines = { 0 };
	struct message message;

	for (; channel_fill(&t.supervisor) == ERR_NONE; stepper_run(0))
		while (!channel_next(&t.supervisor, &message))
			describe(message, &lines);
	return taken(&lines);
}

/* Once its console has nothing more to say. */
static const char *last_words(void)
{
	fd_drop(&t.console);
	stepper_run(0);
	EXPECT_NUMBER(stepper.code, EXIT_BROKEN);
	return supervisor_heard();
}

static void order(uint8_t type, const char *body)
{
	channel_put(&t.supervisor, type, bytes_of(body));
	flush(&t.supervisor, NULL, 0);
}

static void note(enum init_message type, uint32_t id, uint32_t value, uint32_t error)
{
	init_note_put(&t.supervisor, type, (struct init_note){ id, value, error });
	flush(&t.supervisor, NULL, 0);
}

static void start_until(enum bridge_phase phase)
{
	launch();
	(void)signal(SIGPIPE, SIG_IGN);
	send_plan();
	send_link(VM_MESSAGE_LINK);
	if (phase >= BRIDGE_STARTING) {
		guest_sends(VM_HELLO, 0, "");
		EXPECT_TEXT(guest_heard(), "boot %d planned\nboot %d *\n", VM_BOOT_LINK,
			    VM_BOOT_START);
	}
	if (phase >= BRIDGE_RUNNING) {
		guest_sends(VM_READY, 0, "!");
		EXPECT_TEXT(supervisor_heard(), "ready!\n");
	}
	if (phase >= BRIDGE_FINISHING) {
		order(VM_MESSAGE_FINISH, "");
		EXPECT_TEXT(guest_heard(), "finish 0 \n");
	}
}

static void start(void)
{
	start_until(BRIDGE_RUNNING);
}

Test(bridge, it_packs_boots_runs_and_finishes)
{
	struct vm_start first, second;
	struct rlimit files;

	REQUIRE(!getrlimit(RLIMIT_NOFILE, &files) &&
		!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 100, files.rlim_max }));
	for (struct vm_start *start = &first; start; start = start == &first ? &second : NULL) {
		launch();
		EXPECT(signal(SIGPIPE, SIG_IGN) == SIG_IGN);
		send_plan();
		send_link(VM_MESSAGE_LINK);
		EXPECT_NUMBER(channel_fill(&t.monitor), ERR_CLOSED);
		stepper_run(250);
		guest_sends(VM_HELLO, 0, "");

		const struct cursor frames = bytes_of(got(t.link));

		memcpy(start, frames.at + frames.left - sizeof *start, sizeof *start);
		EXPECT(start->seconds == 1000 && start->nanoseconds == 250000000);
	}
	EXPECT(memcmp(first.entropy, second.entropy, sizeof first.entropy) != 0);
	EXPECT(!getrlimit(RLIMIT_NOFILE, &files) && files.rlim_cur == files.rlim_max);

	start();
	EXPECT_TEXT(taken(&t.calls),
		    "init(0, 0) mksquashfs /a /b " VM_FILES_IMAGE " -noappend *init(1, 100) ");
	guest_sends(VM_CHANGE, 0, "a");
	guest_sends(VM_CONTENT, 0, "b");
	guest_sends(VM_ROUND, 0, "c");
	guest_sends(VM_ALIVE, 0, "00000002");
	stepper_run(2000);
	guest_sends(VM_ALIVE, 0, "00000001");
	stepper_run(1000);
	EXPECT_TEXT(supervisor_heard(), "udp00000002\n");
	order(VM_MESSAGE_FINISH, "");
	guest_sends(VM_ALIVE, 0, "00000003");
	writes(t.link, bytes_of(spelt("%%%02x"
				      "%s%%ff",
				      VM_DONE, ZEROS)));
	EXPECT_TEXT(supervisor_heard(), "udp00000003\nfinished\n");
	EXPECT_TEXT(taken(&t.calls), "take(a) take(b) take(c) take() fini ");
	EXPECT(stepper.code == 0 && t.sockets_left <= 1);
}

Test(bridge, each_step_of_its_start_can_fail_with_a_reason)
{
	launch();
	order(VM_MESSAGE_PLAN, "short");
	EXPECT_TEXT(last_words(), "failed 122 the VM's bridge did not start|\n");
	launch();
	order(INIT_STATUS, "short");
	EXPECT_TEXT(last_words(), "failed 122 the VM's bridge did not start|\n");
	for (int turn = 0; turn < 2; turn++) {
		launch();
		*(turn ? &t.cannot_pack : &t.no_store) = true;
		send_plan();
		EXPECT_TEXT(last_words(), "failed 122 %s|\n",
			    turn ? "no disk" : "cannot open the file *");
	}
	t.no_network = true;
	launch();
	send_plan();
	EXPECT_TEXT(last_words(), "failed 122 cannot reach the DNS stub: *");
	t.cannot_pack = t.no_store = t.no_network = false;
	launch();
	send_plan();
	send_link(VM_MESSAGE_READY);
	EXPECT_TEXT(last_words(), "failed 122 the VM ended before it had booted|\n");
	for (enum bridge_phase phase = BRIDGE_STARTING; phase <= BRIDGE_RUNNING; phase++) {
		start_until(phase);
		fd_drop(&t.link);
		EXPECT_TEXT(last_words(), "failed %s*",
			    phase == BRIDGE_RUNNING ? "124 the VM ended while"
						    : "122 the VM ended before");
	}
	start();
	note(INIT_STATUS, 0, 0, 0);
	EXPECT_TEXT(last_words(), "failed 124 the supervisor has gone|\n");
	start();
	order(INIT_SPAWN, "without its streams");
	EXPECT_TEXT(last_words(), "failed 124 the supervisor has gone|\n");
	start_until(BRIDGE_FINISHING);
	REQUIRE(!shutdown(t.supervisor.fd, SHUT_RD));
	guest_sends(VM_DONE, 0, "");
	EXPECT_NUMBER(stepper.code, EXIT_BROKEN);
}

Test(bridge, a_frame_out_of_place_or_a_change_that_fails_ends_the_run)
{
	static const struct {
		enum bridge_phase phase;
		enum vm_frame_type type;
		int id;
		const char *body;
		err_t change_fails;
		const char *reason;
	} rows[] = {
		{ BRIDGE_BOOTING, VM_READY, 0, "!", 0, NO_SENSE },
		{ BRIDGE_STARTING, VM_HELLO, 0, "!", 0, NO_SENSE },
		{ BRIDGE_STARTING, VM_READY, 0, "", 0, NO_SENSE },
		{ BRIDGE_STARTING, VM_READY, 0, "!!", 0, NO_SENSE },
		{ BRIDGE_RUNNING, VM_HELLO, 0, "", 0, NO_SENSE },
		{ BRIDGE_RUNNING, VM_DONE, 0, "", 0, NO_SENSE },
		{ BRIDGE_RUNNING, VM_ALIVE, 0, "short", 0, NO_SENSE },
		{ BRIDGE_RUNNING, VM_LISTEN, 0, "", 0, NO_SENSE },
		{ BRIDGE_RUNNING, VM_OPEN, 1, "short", 0, NO_SENSE },
		{ BRIDGE_RUNNING, VM_OPEN, FIRST, "%00%00%7f%00%00%01", 0, NO_SENSE },
		{ BRIDGE_RUNNING, VM_STATUS, 0, ZEROS, 0, NO_SENSE },
		{ BRIDGE_RUNNING, VM_STATUS, -1, ZEROS, 0, NO_SENSE },
		{ BRIDGE_RUNNING, VM_CHANGE, 0, "", ERR_REFUSED,
		  "failed 124 *outside its workspace and home|\n" },
		{ BRIDGE_RUNNING, VM_CHANGE, 0, "", ERR_MEMORY, "failed 124 out of memory|\n" },
		{ BRIDGE_FINISHING, VM_DONE, 0, "", ERR_SYNTAX, NO_SENSE },
		{ BRIDGE_FINISHING, VM_DONE, 0, "", ERR_LIMIT, "failed 125 *raise --disk|\n" },
		{ BRIDGE_FINISHING, VM_DONE, 0, "", ERR_SYS,
		  "failed 124 cannot keep *No space left on device|\n" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		in_row(spelt("%zu", i));
		start_until(rows[i].phase);
		t.change_fails = rows[i].change_fails;
		guest_sends(rows[i].type, rows[i].id, rows[i].body);
		EXPECT_TEXT(last_words(), "%s", rows[i].reason);
	}
	start_until(BRIDGE_FINISHING);
	t.change_fails = ERR_NONE;
	t.failures = 1;
	writes(t.console, cursor_of_text("not quoted\n"));
	guest_sends(VM_DONE, 0, "");
	EXPECT_TEXT(last_words(),
		    "failed 124 1 of the guest's changes could not be written*too|the first|\n");
}

static void expect_ends_after(uint64_t ms, const char *reason)
{
	fd_drop(&t.console);
	stepper_run(0);
	stepper_run(ms - 1);
	EXPECT_NOTHING(supervisor_heard());
	stepper_run(1);
	EXPECT_TEXT(last_words(), "failed %s|\n", reason);
}

Test(bridge, a_guest_has_only_so_long_to_boot_to_answer_and_to_finish)
{
#define HANGS "124 the guest hangs: it has not answered for 3 s*"
	start_until(BRIDGE_BOOTING);
	expect_ends_after(
		SILENCE_MS + 1000,
		"122 the VM did not boot in 3 s; *--accel tcg; * raise limits.handshake_seconds");
	t.emulated = true;
	start_until(BRIDGE_STARTING);
	expect_ends_after(6 * SILENCE_MS + 1000,
			  "122 the VM did not boot in 18 s; check its kernel*");

	start();
	stepper_run(SILENCE_MS);
	ALIVE(0);
	note(INIT_SIGNAL, INIT_EVERYONE, SIGSTOP, 0);
	stepper_run(60000);
	note(INIT_SIGNAL, INIT_EVERYONE, SIGCONT, 0);
	EXPECT_NOTHING(guest_heard());
	expect_ends_after(SILENCE_MS + 1000, HANGS);

	start();
	stepper_run(SILENCE_MS);
	note(INIT_SIGNAL, INIT_EVERYONE, SIGSTOP, 0);
	order(VM_MESSAGE_FINISH, "");
	stepper_run(1000);
	ALIVE(0);
	ALIVE(2);
	guest_sends(VM_DNS, 1, "");
	expect_ends_after(SILENCE_MS, HANGS);

	start_until(BRIDGE_FINISHING);
	for (int turn = 0; turn < 200; turn++) {
		stepper_run(SILENCE_MS);
		guest_sends(turn % 2 ? VM_ALIVE : VM_CONTENT, 1, ZEROS);
	}
	expect_ends_after(1000, "125 the guest took over 600 s to send its changes");
}

Test(bridge, the_last_lines_of_the_console_up_to_a_cause_are_quoted)
{
	const char *const rows[][2] = {
		{ "1\n2\n\n \r\n3\n 4 \r\n5", "console: 2|console: 3|console: 4|console: 5|" },
		{ "1\n[0.1] Kernel panic\n2\n", "console: 1|console: [0.1] Kernel panic|" },
		{ "1", "console: 1|" },
		{ "postern-guest: no\n2\n", "console: postern-guest: no|" },
		{ repeated("x", 201), spelt("console: %s|", repeated("x", 200)) },
		{ spelt("lost%s", spelt("kept%s", repeated("\n", 16380))), "console: kept|" },
		{ spelt("!kept%s", repeated("\n", 16380)), "console: kept|" },
	};

	for (size_t i = 0; i < 2 * COUNT_OF(rows); i++) {
		in_row(spelt("%zu", i));
		start();
		if (i % 2 == 0)
			writes(t.console, cursor_of_text(rows[i / 2][0]));
		guest_sends(VM_HELLO, 0, "");
		stepper_run(199);
		if (i % 2)
			writes(t.console, cursor_of_text(rows[i / 2][0]));
		EXPECT_NOTHING(supervisor_heard());
		stepper_run(1);
		EXPECT_TEXT(supervisor_heard(), "failed *no sense|%s\n", rows[i / 2][1]);
	}
	start();
	writes(t.console, cursor_of_text(repeated("noise\n", 50000)));
	writes(t.console, cursor_of_text("last"));
	guest_sends(VM_HELLO, 0, "");
	EXPECT_TEXT(last_words(), "*noise|console: last|\n");
}

static void spawn(uint32_t id, enum init_session session, const char *word, const int fds[3])
{
	init_spawn_put(&t.supervisor,
		       &(struct init_spawn){ id, session, .folder = "/",
					     .argv = { (char *[]){ (char *)word }, 1, 1 } });

	/* The descriptors go with the first bytes, and the rest as it is taken. */
	struct buf rest = t.supervisor.out;

	t.supervisor.out = (struct buf){ 0 };
	buf_add(&t.supervisor.out, buf_text(&rest), 1);
	buf_consume(&rest, 1);
	flush(&t.supervisor, fds, 3);
	buf_fini(&t.supervisor.out);
	t.supervisor.out = rest;
	flush(&t.supervisor, NULL, 0);
}

static const char *spawned(void)
{
	return spelt("%d%d%d%s%s %dx%d", t.spawn.stream_of[0], t.spawn.stream_of[1],
		     t.spawn.stream_of[2], t.spawn.has_terminal ? " terminal" : "",
		     t.spawn.has_settings ? " settings" : "", t.spawn.rows, t.spawn.columns);
}

static void guest_reports(int id, int wait_status)
{
	AUTO_BUF struct buf frame = { 0 };

	vm_status_put(&frame, (uint32_t)id, (struct vm_status){ (uint32_t)wait_status, 0 });
	writes(t.link, buf_view(&frame));
}

Test(commands, each_stream_has_its_own_id_and_a_status_follows_the_output, .init = start)
{
	int theirs[3];
	const int in = pair(&theirs[0]), out = pair(&theirs[1]), errors = pair(&theirs[2]);

	spawn(5, INIT_OWN_SESSION, "word", theirs);
	EXPECT_TEXT(guest_heard(), "spawn h1 *word*");
	EXPECT_TEXT(spawned(), "012 0x0");
	spawn(6, INIT_OWN_SESSION, "", (int[]){ theirs[2], theirs[2], theirs[2] });
	EXPECT_TEXT(guest_heard(), "spawn h4 *");
	EXPECT_TEXT(spawned(), "011 0x0");
	writes(in, cursor_of_text("in"));
	writes(out, cursor_of_text("never read"));
	EXPECT_TEXT(guest_heard(), "data h1 in\n");
	guest_sends(VM_DATA, FIRST, "never written");
	guest_sends(VM_DATA, FIRST + 2, "errors");
	EXPECT_TEXT(spelt("%s%s", got(in), got(errors)), "errors");

	/* Its caller's descriptors block, and a full one must not hold up the bridge. */
	while (write(theirs[1], "filler", 6) > 0)
		;
	REQUIRE(!fcntl(theirs[1], F_SETFL, 0));
	guest_sends(VM_DATA, FIRST + 1, "out");
	guest_reports(5, W_STOPCODE(SIGTSTP));
	guest_reports(5, W_EXITCODE(1, 0));
	EXPECT_TEXT(supervisor_heard(), "status 5 %d 0\n", W_STOPCODE(SIGTSTP));
	EXPECT_TEXT(got(out), "*fillerout");
	EXPECT_TEXT(supervisor_heard(), "status 5 256 0\n");

	note(INIT_SIGNAL, 6, SIGSTOP, 0);
	note(INIT_SIGNAL, INIT_EVERYONE, SIGTERM, 0);
	note(INIT_SIGNAL, INIT_EVERYONE, SIGKILL, 0);
	EXPECT_TEXT(guest_heard(), "signal 0 %%00%%00%%00%%06*\nsignal 0 %%ff*\nsignal 0 %%ff*\n");
	writes(t.link, bytes_of(spelt("%%%02x%%00%%00%%00%%06%%00%%00%%00%%08%s%%%02x%%ff%%ff%%ff%%"
				      "ff%%00%%00%%00%%08%s",
				      VM_STATUS, ZEROS, VM_STATUS, ZEROS)));
	EXPECT_TEXT(supervisor_heard(), "status 6 0 0\nstatus -1 0 0\n");
}

Test(commands, a_guest_reports_each_end_once_and_nothing_unasked)
{
	int fd;

	(void)pair(&fd);
	for (int way = 0; way < 4; way++) {
		in_row(spelt("%d", way));
		start();
		spawn(5, INIT_OWN_SESSION, "", (int[]){ fd, fd, fd });
		note(INIT_SIGNAL, way == 0 ? 5 : INIT_EVERYONE, way == 1 ? SIGKILL : SIGTERM, 0);
		if (way < 2)
			guest_reports(-1, 0);
		else if (way == 2)
			guest_sends(VM_STATUS, 5, "short");
		else
			writes(t.link,
			       bytes_of(repeated(spelt("%%%02x%%00%%00%%00%%05%%00%%00%%00%%08%s",
						       VM_STATUS, ZEROS),
						 2)));
		EXPECT_TEXT(last_words(), NO_SENSE);
	}
}

Test(commands, their_size_their_number_and_their_reports_have_limits, .init = start)
{
	AUTO_BUF struct buf frames = { 0 };
	int fd;

	(void)pair(&fd);
	init_spawn_put(&t.supervisor,
		       &(struct init_spawn){ .folder = "/", .argv = { (char *[]){ "" }, 1, 1 } });

	const size_t room = VM_FRAME_MAX_BYTES - sizeof t.spawn - (t.supervisor.out.len - 5);

	buf_fini(&t.supervisor.out);
	spawn(0, INIT_OWN_SESSION, repeated("w", room + 1), (int[]){ fd, fd, fd });
	EXPECT_TEXT(supervisor_heard(), "status 0 %d %d\n", W_EXITCODE(EXIT_CANNOT_RUN, 0), E2BIG);
	for (uint32_t id = 0; id <= INIT_MAX_COMMANDS; id++)
		spawn(id, INIT_OWN_SESSION, repeated("w", id ? 0 : room), (int[]){ fd, fd, fd });
	EXPECT_TEXT(supervisor_heard(), "status 256 %d %d\n", W_EXITCODE(EXIT_CANNOT_RUN, 0),
		    EAGAIN);
	EXPECT_NUMBER(stepper_count("socket"), 3 + 2 * INIT_MAX_COMMANDS);

	/* Each takes 17 bytes, of which 1 MiB may wait. */
	for (int i = 0; i < 50000; i++)
		vm_status_put(&frames, 0, (struct vm_status){ W_STOPCODE(SIGTSTP), 0 });
	writes(t.link, buf_view(&frames));
	EXPECT_NUMBER(strlen(supervisor_heard()), 50000 * strlen("status 0 5247 0\n"));
	writes(t.link, buf_view(&frames));
	writes(t.link, buf_view(&frames));
	fd_drop(&t.console);
	stepper_run(0);
	EXPECT_TEXT(supervisor_heard(), "*failed 124 the guest floods the supervisor|\n");
}

static bool is_cooked(int terminal)
{
	struct termios settings;

	REQUIRE(!tcgetattr(terminal, &settings));
	return settings.c_lflag & ICANON;
}

static void resize(int terminal, uint16_t rows, uint16_t columns)
{
	REQUIRE(!ioctl(terminal, TIOCSWINSZ, &(struct winsize){ rows, columns, 0, 0 }));
	stepper_run(100);
}

Test(commands, a_terminal_is_made_raw_shared_and_followed_in_size)
{
	int terminal[2], other;

	launch();
	note(INIT_MAKE, 9, INIT_TERMINAL, 0);
	EXPECT_TEXT(supervisor_heard(), "made 9 2 0\n");
	EXPECT(!is_cooked(t.supervisor.fds[1]));

	start();
	init_open_terminal(terminal);
	(void)pair(&other);
	resize(terminal[0], 24, 80);

	const int end = terminal[1];

	spawn(1, INIT_SHARED_SESSION, "", (int[]){ end, end, other });
	EXPECT_TEXT(guest_heard(), "spawn h1 *");
	EXPECT_TEXT(spawned(), "012 0x0");
	EXPECT(is_cooked(end) && !(fcntl(end, F_GETFL) & O_NONBLOCK));
	EXPECT_NUMBER(t.opened_with, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	EXPECT_NUMBER(stepper_count("/dev/pts/"), 2);
	t.opened_with = 0;
	spawn(2, INIT_FOREGROUND, "", (int[]){ end, other, end });
	EXPECT_TEXT(guest_heard(), "spawn h4 *%%00\n");
	EXPECT_TEXT(spawned(), "010 terminal settings 24x80");
	EXPECT(!is_cooked(end) && fcntl(end, F_GETFL) & O_NONBLOCK);
	stepper_run(100);
	EXPECT_NOTHING(guest_heard());
	resize(terminal[0], 33, 80);
	resize(terminal[0], 33, 81);
	stepper_run(100);
	EXPECT_TEXT(guest_heard(), "resize h4 %%00!%%00P\nresize h4 %%00!%%00Q\n");
	guest_sends(VM_RESET, FIRST + 3, "");
	resize(terminal[0], 1, 1);
	EXPECT_NOTHING(guest_heard());
	spawn(3, INIT_OWN_SESSION, "", (int[]){ end, end, end });
	EXPECT_TEXT(guest_heard(), "spawn h7 *");
	EXPECT_TEXT(spawned(), "000 terminal 1x1");
	spawn(4, INIT_OWN_SESSION, "", (int[]){ other, end, end });
	EXPECT(*guest_heard() && !t.spawn.has_terminal && t.opened_with == 0);
}

Test(commands, new_streams_pass_over_those_in_use_and_never_wrap_around)
{
	struct bridge bridge = { .link = vm_link_new(), .last_stream = UINT32_MAX - 2 };

	EXPECT_NUMBER(bridge_new_streams(&bridge, 3), VM_HOST_STREAM);
	vm_link_add(bridge.link, VM_HOST_STREAM + 5, dup(STDERR_FILENO), VM_WRITES);
	EXPECT_NUMBER(bridge_new_streams(&bridge, 3), VM_HOST_STREAM + 6);
	vm_link_free(bridge.link);
}

static int guest_dials(int id)
{
	struct sockaddr_in at;
	AUTO_FD int listener = on_loopback(SOCK_STREAM, &at);
	AUTO_BUF struct buf frame = { 0 };

	vm_target_put(&frame, (uint32_t)id,
		      (struct vm_target){ cursor_of(&at.sin_addr, 4), ntohs(at.sin_port) });
	writes(t.link, buf_view(&frame));
	return accept4(listener, NULL, NULL, SOCK_NONBLOCK);
}

Test(network, a_guests_connections_and_questions_are_repeated, .init = start)
{
	const int door = guest_dials(7);
	struct sockaddr_in from;
	socklen_t len = sizeof from;
	char bytes[8192];

	guest_sends(VM_DATA, 7, "up");
	writes(door, cursor_of_text("down"));
	EXPECT_TEXT(got(door), "up");
	EXPECT_TEXT(guest_heard(), "data 7 down\n");
	guest_sends(VM_DNS, 0, repeated("q", 4097));
	guest_sends(VM_DNS, 0, repeated("q", 4096));
	EXPECT_NUMBER(recvfrom(t.dns, bytes, sizeof bytes, 0, &from, &len), 4096);
	for (size_t size = 1; size <= 2; size++)
		REQUIRE(sendto(t.dns, "aa", size, 0, &from, len) > 0);
	stepper_run(0);
	EXPECT_TEXT(guest_heard(), "dns 0 a\ndns 0 aa\n");
	EXPECT(guest_dials(7) < 0);
	EXPECT_TEXT(last_words(), NO_SENSE);
}

Test(network, a_visitor_reaches_only_a_running_guest)
{
	for (enum bridge_phase phase = BRIDGE_STARTING; phase <= BRIDGE_FINISHING; phase += 2) {
		start_until(phase);
		order(INIT_REACH, "portaddr");
		note(INIT_MAKE, 8, INIT_FORWARD_SOCKETS, 80);
		EXPECT_TEXT(supervisor_heard(), "made 0 0 0\nmade 8 0 %d\n", EBUSY);
		EXPECT(t.supervisor.fd_count == 0 && !*guest_heard());
	}
	start();
	t.no_network = true;
	order(INIT_REACH, "poaddr");
	EXPECT_TEXT(supervisor_heard(), "made 0 0 0\n");
	t.no_network = false;
	order(INIT_REACH, "poaddr");
	EXPECT_TEXT(supervisor_heard(), "made 0 2 0\n");
	EXPECT(t.supervisor.fd_count == 2 && stepper_count("socket") == 4);
	writes(t.supervisor.fds[1], cursor_of_text("hello"));
	EXPECT_TEXT(guest_heard(), "open h1 poaddr\ndata h1 hello\n");
}

Test(network, a_port_is_forwarded_once_the_guest_listens_on_it, .init = start)
{
	static const int answers[][2] = { { EADDRINUSE, EADDRINUSE }, { ENOENT, EIO }, { 0, 0 } };

	for (size_t i = 0; i < COUNT_OF(answers); i++) {
		note(INIT_MAKE, 8, INIT_FORWARD_SOCKETS, 80);
		note(INIT_MAKE, 9, INIT_FORWARD_SOCKETS, 81);
		EXPECT_TEXT(guest_heard(), "listen 80 \n");
		EXPECT_TEXT(supervisor_heard(), "made 9 0 %d\n", EBUSY);
		guest_sends(VM_LISTEN, answers[i][0], "");
		EXPECT_TEXT(supervisor_heard(), "made 8 %s\n",
			    answers[i][0] ? spelt("0 %d", answers[i][1]) : "*");
		EXPECT_NUMBER(t.supervisor.fd_count > 0, !answers[i][0]);
	}
	note(INIT_SIGNAL, 1, INIT_FORWARD_SOCKETS, 0);
	EXPECT_TEXT(guest_heard(), "signal *");
}

Test(bridge, the_last_bytes_of_a_guest_that_is_done_have_five_seconds)
{
	for (int is_read = 0; is_read < 2; is_read++) {
		int fd;
		const int out = pair(&fd);

		start();
		while (write(fd, "filler", 6) > 0)
			;
		spawn(0, INIT_OWN_SESSION, "", (int[]){ fd, fd, fd });
		guest_sends(VM_DATA, FIRST + 1, "last");
		order(VM_MESSAGE_FINISH, "");
		EXPECT_TEXT(guest_heard(), "spawn *finish 0 \n");
		writes(t.link, bytes_of(spelt("%%%02x%s", VM_DONE, ZEROS)));
		EXPECT_TEXT(got(t.link), "<end>");
		stepper_run(4999);
		EXPECT_NOTHING(supervisor_heard());
		if (is_read)
			EXPECT_TEXT(got(out), "*fillerlast");
		else
			stepper_run(1);
		EXPECT_TEXT(supervisor_heard(), "finished\n");
	}
}
