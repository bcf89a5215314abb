/* The relay of the standard streams, in turns of its loop, with the test on both sides. */
#include "base/fd.h"
#include "tests/support/trial/machine.h"
#include "wall/streams.h"

#include <event2/event.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

enum kind { PIPE, SOCKET, FILE_OF_BYTES, BIG_FILE, KINDS };
enum { BYTES = 150000 };

static struct streams streams;
static struct event_base *loop;
static int theirs[STREAM_COUNT] = { -1, -1, -1 };

static uint8_t byte_at(size_t place)
{
	return (uint8_t)(place % 251 == '\n' ? 0 : place % 251);
}

static void write_bytes(int fd, size_t from, size_t count)
{
	static uint8_t bytes[1 << 20];

	for (size_t i = 0; i < count; i++)
		bytes[i] = byte_at(from + i);
	CHECK(write(fd, bytes, count) == (ssize_t)count);
}

/* Reads up to `most`, which must be those from that place on. */
static size_t read_bytes(int fd, size_t from, size_t most)
{
	static uint8_t bytes[1 << 20];
	const ssize_t n = read(fd, bytes, most);

	for (ssize_t i = 0; i < n; i++)
		CHECK(bytes[i] == byte_at(from + (size_t)i));
	return n < 0 ? 0 : (size_t)n;
}

/* Puts one end at the stream's number, and gives the other. */
static int plug(int stream, enum kind kind)
{
	int ends[2];

	if (kind == PIPE) {
		CHECK(pipe2(ends, O_NONBLOCK) == 0);
	} else if (kind == SOCKET) {
		CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
	} else {
		const char name[] = { '/', (char)('0' + stream), '\0' };

		ends[1] = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
		ends[0] = open(name, O_RDONLY);
	}
	CHECK(dup2(ends[stream != 0], stream) == stream && close(ends[stream != 0]) == 0);
	return ends[stream == 0];
}

static bool has_peeked;

/* The streams that we are given may be blocking ones. */
static bool never_waits(struct call *call)
{
	has_peeked |= call_is(call, "tee,recv");
	CHECK(!call_is(call, "recv") || call->arguments[3] & MSG_DONTWAIT);
	CHECK(!call_is(call, "socketpair") || call->arguments[1] & SOCK_NONBLOCK);
	CHECK(!call_is(call, "poll") || (int)call->arguments[2] == 0);
	CHECK(!call_is(call, "read") || fcntl((int)call->arguments[0], F_GETFL) & O_NONBLOCK ||
	      is_open_at((int)call->arguments[0], "/dev/zero"));
	return false;
}

static void prepare(unsigned relayed)
{
	trial_stand_in = never_waits;
	CHECK(signal(SIGPIPE, SIG_IGN) != SIG_ERR && (loop = event_base_new()));
	streams_init(&streams);
	for (int fd = 0; fd < STREAM_COUNT; fd++)
		streams.ways[fd] = relayed >> fd & 1 ? STREAM_RELAYED : STREAM_AS_IT_IS;
}

static void start(unsigned relayed)
{
	prepare(relayed);
	CHECK(WATCHED(streams_start(&streams, loop, theirs)) == ERR_NONE);
	for (int fd = 0; fd < STREAM_COUNT; fd++)
		CHECK(relayed >> fd & 1 ? !fcntl(theirs[fd], F_SETFL, O_NONBLOCK) : theirs[fd] < 0);
}

static long turn(const char *failing, int error)
{
	return FAILING(failing, error, event_base_loop(loop, EVLOOP_NONBLOCK | EVLOOP_ONCE));
}

static int events_awaited(void)
{
	return event_base_get_num_events(loop, EVENT_BASE_COUNT_ADDED);
}

static void finish(void)
{
	for (unsigned twice = 0; twice < 2; twice++)
		(void)WATCHED((streams_fini(&streams), 0));
	CHECK(events_awaited() == 0 && fcntl(STDIN_FILENO, F_GETFD) >= 0);
	for (int fd = 0; fd < STREAM_COUNT; fd++)
		fd_drop(&theirs[fd]);
}

static const size_t stops[] = { 0, 1, 4097, 65536, 70001, BYTES };

TRIAL(streams, input_is_left_just_where_the_job_stopped_reading, .machine = true,
      .rows = KINDS * COUNT_OF(stops))
{
	const enum kind kind = trial_row % KINDS;
	const size_t stop = stops[trial_row / KINDS];
	const int source = plug(STDIN_FILENO, kind);
	size_t at = 1;

	CHECK(kind != PIPE || fcntl(source, F_SETPIPE_SZ, 1 << 18) > 0);
	CHECK(kind != SOCKET || !setsockopt(source, SOL_SOCKET, SO_SNDBUF, &(int){ 1 << 18 }, 4));
	write_bytes(source, 0, BYTES + 3);
	CHECK(kind != BIG_FILE || ftruncate(source, (64 << 20) + 2) == 0);
	CHECK(read_bytes(STDIN_FILENO, 0, 1) == 1);
	start(1);
	CHECK((lseek(theirs[0], 0, SEEK_CUR) == 0) == (kind == FILE_OF_BYTES));
	for (unsigned turns = 0; turn(NULL, 0), at <= stop; turns++) {
		at += read_bytes(theirs[0], at, stop + 1 - at);
		CHECK(turns < 20);
	}
	finish();
	CHECK(read_bytes(STDIN_FILENO, at, 2) == 2);
}

TRIAL(streams, input_waits_for_bytes_and_ends_with_its_source_or_its_reader, .rows = 10)
{
	const char *const failing[] = { NULL, NULL, "write", "event_add",
					trial_row % 2 ? "recv#2" : "tee" };
	const int source = plug(STDIN_FILENO, trial_row % 2 ? SOCKET : PIPE);

	start(1);
	turn(NULL, 0);
	CHECK(events_awaited() == 1 && event_pending(&streams.inlet.readable, EV_READ, NULL));
	CHECK(!has_peeked);
	write_bytes(source, 0, 1);
	turn(trial_row % 2 ? "recv" : "tee", EAGAIN);
	turn("write", EAGAIN);
	turn(NULL, 0);
	CHECK(read_bytes(theirs[0], 0, 9) == 1 && events_awaited() == 1);
	if (trial_row / 2 == 0)
		CHECK(close(source) == 0);
	if (trial_row / 2 == 1)
		fd_drop(&theirs[0]);
	if (failing[trial_row / 2])
		write_bytes(source, 1, 1);
	turn(failing[trial_row / 2], EIO);
	(void)read_bytes(theirs[0], 1, 1);
	CHECK(events_awaited() == 0 && (theirs[0] < 0 || read(theirs[0], &(char){ 0 }, 1) == 0));
	finish();
}

TRIAL(streams, a_copy_of_a_file_cannot_be_changed_or_read_past_its_end, .machine = true, .rows = 2)
{
	const int source = plug(STDIN_FILENO, FILE_OF_BYTES);

	write_bytes(source, 0, trial_row);
	start(1);
	write_bytes(source, trial_row, 9);
	if (trial_row == 0) {
		/* As those in /proc, it claimed to be empty. */
		turn(NULL, 0);
		CHECK(read_bytes(theirs[0], 0, 99) == 9);
	} else {
		CHECK(fcntl(theirs[0], F_GET_SEALS) % 16 ==
		      (F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL));
		CHECK(lseek(theirs[0], 5, SEEK_SET) == 5);
	}
	finish();
	CHECK(lseek(STDIN_FILENO, 0, SEEK_CUR) == (trial_row ? 1 : 9));
}

static bool has_shrunk(struct call *call)
{
	return call_is(call, "pread") && call_gives(call, 0);
}

TRIAL(streams, a_file_of_64_mib_is_copied_as_far_as_it_still_goes, .machine = true)
{
	CHECK(ftruncate(plug(STDIN_FILENO, FILE_OF_BYTES), 64 << 20) == 0);
	prepare(1);
	trial_stand_in = has_shrunk;
	CHECK(WATCHED(streams_start(&streams, loop, theirs)) == ERR_NONE);
	CHECK(lseek(theirs[0], 0, SEEK_END) == 0);
	finish();
}

TRIAL(streams, a_disk_keeps_its_place_and_a_copy_that_cannot_be_asked_takes_nothing,
      .machine = true)
{
	const struct input disk = { S_IFBLK, { -1, -1 }, -1 };
	static uint8_t bytes[INPUT_PEEK_BYTES];

	write_bytes(plug(STDIN_FILENO, FILE_OF_BYTES), 0, 9);
	CHECK(WATCHED(input_peek(&disk, bytes)) == 9 && input_read_from_copy(STDIN_FILENO) == 0);
	input_take(&disk, 1);
	CHECK(input_read_from_copy(STDIN_FILENO) == 1);
	CHECK(!FAILING("lseek", EIO, input_read_from_copy(STDIN_FILENO)));
	CHECK(!FAILING("fstat", EIO, input_read_from_copy(STDIN_FILENO)));
}

TRIAL(streams, a_pipe_that_we_could_read_ourselves_has_not_lost_its_reader, .machine = true)
{
	const int output = plug(STDOUT_FILENO, PIPE);

	CHECK(dup2(open("/proc/self/fd/1", O_RDWR), STDOUT_FILENO) == STDOUT_FILENO);
	start(2);
	for (unsigned twice = 0; twice < 2; twice++)
		CHECK(write(theirs[1], "x", 1) == 1 && !turn(NULL, 0));
	CHECK_TEXT(text_from(output), "xx");
	finish();
}

TRIAL(streams, files_of_one_number_on_two_disks_are_two_places, .machine = true, .sweeps = true,
      .survived = "fstat")
{
	lay_out("/a/ /b/");
	mount_memory("/a");
	mount_memory("/b");
	lay_out("/a/twin /b/twin");
	CHECK(dup2(open("/a/twin", O_WRONLY), 1) == 1 && dup2(open("/b/twin", O_WRONLY), 2) == 2);
	CHECK(!streams_share_output() && dup2(1, 2) == 2 && streams_share_output());
	CHECK(!FAILING("fstat", EIO, streams_share_output()) &&
	      !FAILING("fstat#2", EIO, streams_share_output()));
	prepare(6);
	if (SUCCEEDS_QUIETLY(streams_start(&streams, loop, theirs)))
		CHECK(write(theirs[2], "x", 1) == 1 && WATCHED(streams_flush(&streams)) &&
		      *text_of("/a/twin") == 'x');
	finish();
}

TRIAL(streams, a_device_is_read_as_it_comes, .machine = true)
{
	CHECK(dup2(open("/dev/zero", O_RDONLY), STDIN_FILENO) == STDIN_FILENO);
	start(1);
	turn(NULL, 0);
	CHECK(read_bytes(theirs[0], 0, 1) == 1);
	finish();
}

TRIAL(streams, input_comes_in_whole_pages_or_by_a_plain_write_and_never_twice, .rows = 7)
{
	const char *const failing[] = { NULL,    NULL,     "socketpair", "pipe2",
					"write", "splice", "splice#2" };
	static uint8_t bytes[80000];
	struct input_funnel funnel = { 0 };
	size_t at = 0;
	int ends[2];

	if (sysconf(_SC_PAGESIZE) != 4096)
		trial_skip("this kernel's pages are larger than PIPE_BUF");
	for (size_t i = 0; i < sizeof bytes; i++)
		bytes[i] = byte_at(i);
	CHECK(input_open_pipe(ends) == ERR_NONE);
	for (unsigned second = 0; second < 2; second++) {
		const struct cursor rest = cursor_of(bytes + at + second, trial_row ? 40000 : 8191);
		const long n = FAILING(second ? NULL : failing[trial_row], EAGAIN,
				       input_write_to_pipe(&funnel, ends[1], rest));

		if (trial_row == 6 && !second) {
			CHECK(n < 0 && errno == EAGAIN);
			continue;
		}
		CHECK(trial_row == 1 || (trial_row && second) ? n > 4096 && n <= 32768 : n == 4096);
		CHECK(input_read_from_pipe(ends[1], (size_t)n + 7) == 7);
		at += read_bytes(ends[0], at + second, sizeof bytes);
	}
	input_funnel_fini(&funnel);
	CHECK(fcntl(STDIN_FILENO, F_GETFD) >= 0);
}

TRIAL(streams, a_relay_that_cannot_be_made_is_an_error, .machine = true, .rows = 2, .sweeps = true,
      .survived = "lseek,fstat,fcntl,event_add", .unexplained = "lseek", .needs_stdin = true)
{
	write_bytes(plug(STDIN_FILENO, trial_row ? PIPE : FILE_OF_BYTES), 0, 9);

	const int output = plug(STDOUT_FILENO, PIPE);
	const int errors = trial_row ? plug(STDERR_FILENO, PIPE) : output;

	CHECK(trial_row || dup2(STDOUT_FILENO, STDERR_FILENO) == STDERR_FILENO);
	prepare(7);
	if (SUCCEEDS_QUIETLY(streams_start(&streams, loop, theirs))) {
		CHECK(!(fcntl(theirs[1], F_GETFL) & O_NONBLOCK) && write(theirs[2], "e", 1) == 1);
		CHECK(fcntl(streams.outlets[0].pipe, F_GETFL) & O_NONBLOCK);
		CHECK(!trial_row || fcntl(streams.inlet.pipe, F_GETFL) & O_NONBLOCK);
		CHECK(!trial_row || fcntl(theirs[0], F_GETPIPE_SZ) == sysconf(_SC_PAGESIZE));
		turn(NULL, 0);
		CHECK(!fcntl(theirs[0], F_SETFL, O_NONBLOCK) && read_bytes(theirs[0], 0, 99) == 9);
		CHECK_TEXT(text_from(errors), "e");
	}
	finish();
}

TRIAL(streams, output_and_errors_share_a_pipe_only_if_they_lead_to_one_place, .machine = true,
      .rows = 4)
{
	const unsigned relayed[] = { 6, 6, 4, 2 };
	const int output = plug(STDOUT_FILENO, FILE_OF_BYTES);
	const int errors = trial_row ? output : plug(STDERR_FILENO, FILE_OF_BYTES);

	CHECK(!trial_row || dup2(STDOUT_FILENO, STDERR_FILENO) == STDERR_FILENO);
	start(relayed[trial_row]);
	CHECK(events_awaited() == (trial_row ? 1 : 2));
	CHECK(write(theirs[trial_row == 3 ? 1 : 2], "x", 1) == 1);
	CHECK(WATCHED(streams_flush(&streams)));
	CHECK_TEXT(text_from(errors), "x");
	finish();
}

static size_t longest_write, writes;

static bool note_writes(struct call *call)
{
	if (call_is(call, "write")) {
		writes++;
		if ((size_t)call->arguments[2] > longest_write)
			longest_write = (size_t)call->arguments[2];
	}
	return false;
}

TRIAL(streams, a_turn_is_bounded_and_the_last_takes_the_largest_pipe, .machine = true)
{
	const int output = plug(STDOUT_FILENO, FILE_OF_BYTES);

	start(2);
	if (fcntl(theirs[1], F_SETPIPE_SZ, 1 << 20) < 0)
		trial_skip("this user may not have a pipe of 1 MiB");
	trial_stand_in = note_writes;
	write_bytes(theirs[1], 0, 1 << 20);
	turn(NULL, 0);
	CHECK(read_bytes(output, 0, 1 << 20) == 1 << 18 && writes == 4);
	write_bytes(theirs[1], 1 << 20, 1 << 18);
	fd_drop(&theirs[1]);
	CHECK(WATCHED(streams_flush(&streams)) && read_bytes(output, 1 << 18, 1 << 20) == 1 << 20);
	CHECK(events_awaited() == 0 && !streams.outlets[0].error);
	finish();
}

TRIAL(streams, a_full_reader_holds_the_job_back_and_gets_whole_lines)
{
	const int output = plug(STDOUT_FILENO, PIPE);
	char lines[8192];

	if (fcntl(output, F_SETPIPE_SZ, 4096) != 4096)
		trial_skip("this kernel's pages are larger than PIPE_BUF");
	start(2);
	trial_stand_in = note_writes;
	memset(lines, 'x', sizeof lines);
	lines[4094] = lines[4096] = '\n';
	CHECK(write(theirs[1], lines, sizeof lines) == sizeof lines);
	turn(NULL, 0);
	CHECK(!event_pending(&streams.outlets[0].readable, EV_READ, NULL));
	CHECK(!WATCHED(streams_flush(&streams)) && writes == 1 &&
	      strlen(text_from(output)) == 4095);
	turn("write", EAGAIN);
	turn(NULL, 0);
	CHECK_TEXT(text_from(output), "x\n");
	turn(NULL, 0);
	CHECK(strlen(text_from(output)) == 4095 && WATCHED(streams_flush(&streams)));
	lines[0] = '\n';
	CHECK(write(theirs[1], lines, 4096) == 4096 && !turn(NULL, 0));
	CHECK(strlen(text_from(output)) == 4096);
	write_bytes(theirs[1], 0, 4097);
	turn(NULL, 0);
	CHECK(read_bytes(output, 0, 9999) == 4096 && longest_write == 4096);
	finish();
}

static const struct {
	enum kind kind;
	const char *failing;
	int error, noted;
} losses[] = {
	{ PIPE, NULL, 0, 0 },
	{ SOCKET, "write", EPIPE, 0 },
	{ SOCKET, "write", ECONNRESET, 0 },
	{ SOCKET, "write", ENOSPC, ENOSPC },
	{ SOCKET, "read", EIO, EIO },
	{ SOCKET, "malloc", ENOMEM, ENOMEM },
	{ SOCKET, "event_add", EIO, EIO },
};

TRIAL(streams, lost_output_closes_the_jobs_pipe_and_is_noted_unless_its_reader_left,
      .rows = COUNT_OF(losses))
{
	const int output = plug(STDOUT_FILENO, losses[trial_row].kind);

	start(2);
	if (losses[trial_row].kind == SOCKET) {
		/* What a socket's reader writes back is no sign that it has left. */
		CHECK(write(output, "x", 1) == 1 && !turn(NULL, 0) &&
		      write(theirs[1], "x", 1) == 1);
	} else {
		CHECK(close(output) == 0);
	}
	turn(losses[trial_row].failing, losses[trial_row].error);
	CHECK(streams.outlets[0].error == losses[trial_row].noted && events_awaited() == 0);
	CHECK(write(theirs[1], "x", 1) < 0 && errno == EPIPE && WATCHED(streams_flush(&streams)));
	finish();
}

static bool as_stranger(struct call *call)
{
	return call_is(call, "geteuid") && call_gives(call, 1);
}

static int open_terminal(int *master)
{
	CHECK(mount("devpts", "/dev/pts", "devpts", 0, "newinstance,ptmxmode=0666") == 0);
	*master = open("/dev/pts/ptmx", O_RDWR | O_NOCTTY);
	CHECK(unlockpt(*master) == 0);
	return open("/dev/pts/0", O_WRONLY | O_NOCTTY);
}

TRIAL(stream_way, a_job_gets_as_it_is_only_what_gives_it_nothing_more, .machine = true)
{
	struct view view = { .state_folder = "/link" };
	int master, pair[2], ends[2];

	lay_out("/state/key /link>state /hidden/key /policy /other /gone /token /disk/ /second/");
	mount_memory("/disk");
	mount_memory("/second");
	lay_out("/disk/twin /second/twin");
	CHECK(link("/token", "/alias") == 0 && mkfifo("/state/fifo", 0600) == 0);
	CHECK(!strings_add(&view.hidden, "/absent") && !strings_add(&view.hidden, "/hidden"));
	CHECK(!strings_add(&view.read_only, "/token") && !strings_add(&view.read_only, "/policy"));
	CHECK(!strings_add(&view.hidden, "/disk/twin"));
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0 && pipe(ends) == 0);

	const int terminal = open_terminal(&master), open_null = open("/dev/null", O_RDONLY);
	const struct {
		int fd;
		enum stream_way shared, boxed;
	} rows[] = {
		{ 99, STREAM_RELAYED, STREAM_RELAYED },
		{ pair[0], STREAM_RELAYED, STREAM_RELAYED },
		{ ends[0], STREAM_AS_IT_IS, STREAM_RELAYED },
		{ open("/state/fifo", O_RDWR), STREAM_AS_IT_IS, STREAM_RELAYED },
		{ open("/state/key", O_RDONLY), STREAM_RELAYED, STREAM_RELAYED },
		{ open("/hidden/key", O_RDONLY), STREAM_RELAYED, STREAM_RELAYED },
		{ open("/policy", O_RDONLY), STREAM_RELAYED, STREAM_RELAYED },
		{ open("/alias", O_RDONLY), STREAM_RELAYED, STREAM_RELAYED },
		{ open("/other", O_RDONLY), STREAM_AS_IT_IS, STREAM_RELAYED },
		{ open("/second/twin", O_RDONLY), STREAM_AS_IT_IS, STREAM_RELAYED },
		{ open("/gone", O_RDONLY), STREAM_AS_IT_IS, STREAM_RELAYED },
		{ open("/dev/zero", O_RDONLY), STREAM_AS_IT_IS, STREAM_RELAYED },
		{ master, STREAM_AS_IT_IS, STREAM_RELAYED },
		{ terminal, STREAM_AS_IT_IS, STREAM_REOPENED },
	};

	CHECK(unlink("/gone") == 0);
	for (trial_row = 0; trial_row < COUNT_OF(rows); trial_row++) {
		CHECK(stream_choose_way(rows[trial_row].fd, &view) == rows[trial_row].shared);
		CHECK(stream_choose_way(rows[trial_row].fd, NULL) == rows[trial_row].boxed);
	}
	CHECK(stream_choose_way(open_null, NULL) ==
	      (status_of("/dev/null").st_uid == geteuid() ? STREAM_REOPENED : STREAM_AS_IT_IS));
	keep_capabilities(0);
	for (mode_t mode = 0200; mode <= 0400; mode += 0200)
		CHECK(!fchmod(terminal, mode) &&
		      stream_choose_way(terminal, NULL) == STREAM_RELAYED);
	trial_stand_in = as_stranger;
	CHECK(WATCHED(stream_choose_way(open_null, NULL)) == STREAM_AS_IT_IS);
	CHECK(WATCHED(stream_choose_way(terminal, NULL)) == STREAM_AS_IT_IS);
}

TRIAL(stream_way, a_terminal_is_reopened_for_bytes_alone, .machine = true, .sweeps = true,
      .survived = "fcntl", .unexplained = "fcntl")
{
	int master;
	const int terminal = open_terminal(&master);

	CHECK(setsid() > 0);
	if (!SUCCEEDS(stream_reopen(terminal, &cause)))
		return;
	CHECK(fchmod(terminal, 0666) < 0 && errno == EROFS && is_open_at(terminal, "/dev/pts/0"));
	CHECK(!(fcntl(terminal, F_GETFL) & O_NONBLOCK));
	CHECK(trial_struck(NULL) || (fcntl(terminal, F_GETFL) & O_ACCMODE) == O_WRONLY);

	const int both = open("/dev/pts/0", O_RDWR | O_NOCTTY);

	CHECK(stream_reopen(both, &cause) == ERR_NONE && tcgetpgrp(both) < 0);
	mount_memory("/dev/pts");
	lay_out("/dev/pts/0");
	CHECK(stream_reopen(master, &cause) == ERR_SYS);
}
