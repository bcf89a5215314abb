#include "tests/bridge/rig.h"

#include "base/clock.h"
#include "tests/support/stepper.h"
#include "vm/tool.h"

#include <sys/mman.h>

struct rig rig;

err_t vm_tool_add(struct strings *argv, const char *const words[])
{
	for (; *words; words++)
		TRY(strings_add(argv, *words));
	return ERR_NONE;
}

err_t vm_tool_run(char *const argv[], UNUSED const char *package, struct why *why)
{
	for (; *argv; argv++)
		buf_addf(&rig.calls, "%s ", *argv);
	return rig.cannot_pack ? FAIL(why, ERR_SYS, "no disk") : ERR_NONE;
}

void vm_rounds_init(struct vm_rounds *rounds, const struct strings *writable, uint64_t max_bytes,
		    int store_fd)
{
	*rounds = (struct vm_rounds){ .store_fd = store_fd };
	buf_addf(&rig.calls, "init(%zu, %d) ", writable->count, (int)max_bytes);
}

err_t vm_rounds_take(struct vm_rounds *rounds, const struct vm_frame *frame)
{
	buf_addf(&rig.calls, "take(%s) ", text_of(frame->body));
	rounds->changes.failures = rig.failures;
	if (rig.failures)
		buf_add_text(&rounds->changes.first_failure, "the first");
	errno = ENOSPC;
	return rig.change_fails;
}

void vm_rounds_fini(struct vm_rounds *rounds)
{
	buf_add_text(&rig.calls, "fini ");
	buf_fini(&rounds->changes.first_failure);
}

int open_without_a_store(const char *path, int flags, unsigned mode) __asm__("open");
int open_without_a_store(const char *path, int flags, unsigned mode)
{
	/* The bridge's descriptors are those of its thread. */
	if (is_stepped && !strncmp(path, "/proc/self/", 11)) {
		path = spelt("/proc/thread-self/%s", path + 11);
		rig.opened_with = flags;
	}
	REQUIRE(!is_stepped || flags & O_CLOEXEC);
	if (strcmp(path, VM_ROUND_STORE) != 0)
		return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
	errno = EIO;
	return rig.no_store || (flags & O_ACCMODE) != O_RDWR ? -1 : memfd_create("store", 0);
}

/* The bridge reaches only loopback, and the DNS stub is the test's own. */
int connect_to_stand_in(int fd, const struct sockaddr_in *to, socklen_t len) __asm__("connect");
int connect_to_stand_in(int fd, const struct sockaddr_in *to, socklen_t len)
{
	if (is_stepped) {
		REQUIRE(to->sin_family == AF_INET && ntohl(to->sin_addr.s_addr) == INADDR_LOOPBACK);
		REQUIRE(fcntl(fd, F_GETFD) == FD_CLOEXEC && fcntl(fd, F_GETFL) & O_NONBLOCK);
		errno = ENETUNREACH;
		if (rig.no_network)
			return -1;
		to = ntohs(to->sin_port) == DNS_PORT ? &rig.dns_at : to;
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

	rig.sockets_left = stepper_count("socket");
	return code;
}

int on_loopback(int type, struct sockaddr_in *at)
{
	const int fd = socket(AF_INET, type | SOCK_NONBLOCK, 0);
	socklen_t len = sizeof *at;

	*at = (struct sockaddr_in){ AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	REQUIRE(!bind(fd, at, len) && !getsockname(fd, at, &len));
	(void)listen(fd, 9);
	return fd;
}

int pair(int *other)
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

void launch(void)
{
	struct channel first;
	int theirs[3], end, console[2];

	if (rig.dns) {
		channel_fini(&rig.supervisor);
		channel_fini(&rig.monitor);
		stepper_run(SILENCE_MS);
	} else {
		rig.dns = on_loopback(SOCK_DGRAM, &rig.dns_at);
	}
	buf_fini(&rig.calls);
	channel_init(&rig.supervisor, pair(&theirs[0]), INIT_MAX_MESSAGE_BYTES);
	channel_init(&rig.monitor, pair(&theirs[1]), VM_MAX_MESSAGE_BYTES);
	REQUIRE(!pipe2(console, O_NONBLOCK));
	theirs[2] = console[0];
	rig.console = console[1];
	channel_init(&first, pair(&end), 0);
	channel_put(&first, 0, cursor_of_text(""));
	REQUIRE(!channel_drain(&first, theirs, 3, CLOCK_NEVER));
	stepper_start(run_bridge, end);
	channel_fini(&first);
	for (size_t i = 0; i < 3; i++)
		fd_drop(&theirs[i]);
}

void send_plan(void)
{
	struct bridge_plan plan = { { .emulated = rig.emulated, .disk_bytes = 50 },
				    SILENCE_MS / 1000,
				    { (char *[]){ "/a", "/b" }, 2, 2 },
				    { (char *[]){ "/a" }, 1, 1 },
				    { 0 } };

	vm_frame_put(&plan.boot, VM_BOOT, VM_BOOT_LINK, cursor_of_text("planned"));
	bridge_plan_put(&plan, channel_begin(&rig.supervisor, VM_MESSAGE_PLAN));
	channel_end(&rig.supervisor);
	buf_fini(&plan.boot);
	flush(&rig.supervisor, NULL, 0);
}

void send_link(uint8_t type)
{
	struct message message;
	AUTO_FD int theirs = -1;

	EXPECT(!channel_await(&rig.monitor, 0, &message) && message.type == VM_MESSAGE_MACHINE &&
	       message.body.left == sizeof(struct vm_machine));
	rig.link = pair(&theirs);
	REQUIRE(!fcntl(theirs, F_SETFL, 0));
	channel_put(&rig.monitor, type, cursor_of_text(""));
	flush(&rig.monitor, &theirs, 1);
}

void writes(int fd, struct cursor bytes)
{
	for (ssize_t n; bytes.left > 0; stepper_run(0))
		if ((n = write(fd, bytes.at, bytes.left)) <= 0 || cursor_skip(&bytes, (size_t)n))
			break;
}

const char *got(int fd)
{
	AUTO_BUF struct buf all = { 0 };
	char bytes[16384];
	ssize_t n;

	for (; (n = read(fd, bytes, sizeof bytes)) > 0; stepper_run(0))
		buf_add(&all, bytes, (size_t)n);
	buf_add_text(&all, n < 0 && errno == EAGAIN ? "" : "<end>");
	return taken(&all);
}

void guest_sends(enum vm_frame_type type, int id, const char *body)
{
	AUTO_BUF struct buf frame = { 0 };

	vm_frame_put(&frame, type, (uint32_t)id, bytes_of(body));
	writes(rig.link, buf_view(&frame));
}

const char *guest_heard(void)
{
	static const char *const names[VM_FRAME_TYPES] = {
		"open",  "data",   "credit", "end",    "reset",  "stop", "dns", [VM_BOOT] = "boot",
		"spawn", "signal", "resize", "finish", "listen",
	};
	AUTO_BUF struct buf lines = { 0 };
	struct vm_frame frame;

	for (struct cursor rest = bytes_of(got(rig.link)); !vm_frame_read(&rest, &frame);) {
		if (frame.type == VM_SPAWN)
			REQUIRE(!cursor_copy(&frame.body, sizeof rig.spawn, &rig.spawn));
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

const char *supervisor_heard(void)
{
	AUTO_BUF struct buf lines = { 0 };
	struct message message;

	for (; channel_fill(&rig.supervisor) == ERR_NONE; stepper_run(0))
		while (!channel_next(&rig.supervisor, &message))
			describe(message, &lines);
	return taken(&lines);
}

const char *last_words(void)
{
	fd_drop(&rig.console);
	stepper_run(0);
	EXPECT_NUMBER(stepper.code, EXIT_BROKEN);
	return supervisor_heard();
}

void order(uint8_t type, const char *body)
{
	channel_put(&rig.supervisor, type, bytes_of(body));
	flush(&rig.supervisor, NULL, 0);
}

void note(enum init_message type, uint32_t id, uint32_t value, uint32_t error)
{
	init_note_put(&rig.supervisor, type, (struct init_note){ id, value, error });
	flush(&rig.supervisor, NULL, 0);
}

void start_until(enum bridge_phase phase)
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

void start(void)
{
	start_until(BRIDGE_RUNNING);
}

void spawn(uint32_t id, enum init_session session, const char *word, const int fds[3])
{
	init_spawn_put(&rig.supervisor,
		       &(struct init_spawn){ id, session, .folder = "/",
					     .argv = { (char *[]){ (char *)word }, 1, 1 } });

	/* The descriptors go with the first bytes, and the rest as it is taken. */
	struct buf rest = rig.supervisor.out;

	rig.supervisor.out = (struct buf){ 0 };
	buf_add(&rig.supervisor.out, buf_text(&rest), 1);
	buf_consume(&rest, 1);
	flush(&rig.supervisor, fds, 3);
	buf_fini(&rig.supervisor.out);
	rig.supervisor.out = rest;
	flush(&rig.supervisor, NULL, 0);
}

void pass_ms(uint64_t ms)
{
	stepper_run(ms);
}

int exit_code(void)
{
	return stepper.code;
}

size_t descriptors_held(const char *kind)
{
	return stepper_count(kind);
}
