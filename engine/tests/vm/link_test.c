/* One side of the link, with the test as its peer and at the far end of each stream. */
#include "base/fd.h"
#include "tests/support/trial/kit.h"
#include "vm/link.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>

enum { WINDOW = 32 << 10, MAX_WINDOW = 2 << 20, SPARE = 64 << 20 };

static struct vm_link *link_;
static int peer;
static const char zeros[1 << 20];

static int pair(int *ours)
{
	int ends[2];

	CHECK(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
	*ours = ends[0];
	return ends[1];
}

static void begin(void)
{
	(void)signal(SIGPIPE, SIG_IGN);
	vm_link_free(link_);
	(void)WATCHED(link_ = vm_link_new());
	CHECK(link_->fd == -1 && link_->spare_window == SPARE);
	peer = pair(&link_->fd);
}

static int add(uint32_t id, unsigned flags)
{
	int ours, theirs = pair(&ours);

	vm_link_add(link_, id, ours, flags);
	return theirs;
}

/* As if it had been read already. */
static err_t take(enum vm_frame_type type, uint32_t id, const void *bytes, size_t len)
{
	struct vm_frame frame;

	vm_frame_put(&link_->in, type, id, cursor_of(bytes, len));
	return (err_t)WATCHED(vm_link_next(link_, &frame));
}

#define TAKES(type, id, bytes, len) CHECK(take(type, id, bytes, len) == ERR_SHORT)

/* What the peer gets in one turn. */
static const char *turn(void)
{
	static const char *const names[] = { "open", "data", "credit", "end", "reset", "stop" };
	AUTO_BUF struct buf bytes = { 0 };
	struct vm_frame frame;
	uint32_t credit;

	CHECK(WATCHED(vm_link_turn(link_, NULL, 0, 0)) == ERR_NONE);
	for (ssize_t n; (n = read(peer, buf_reserve(&bytes, 1 << 16), 1 << 16)) > 0;)
		buf_commit(&bytes, (size_t)n);
	for (struct cursor rest = buf_view(&bytes); rest.left > 0;) {
		CHECK(vm_frame_read(&rest, &frame) == ERR_NONE);
		note("%s %u", names[frame.type], frame.id);
		if (frame.type == VM_CREDIT && !cursor_u32(&frame.body, &credit))
			note("=%u", credit);
		note(frame.body.left ? "+%zu " : " ", frame.body.left);
	}
	return noted();
}

static const char *full;
static int write_error = EAGAIN;

/* The streams take three bytes at a time, or none. */
static bool is_slow(struct call *call)
{
	if (call_is(call, "setsockopt") && (int)call->arguments[2] == SO_LINGER)
		note("abort ");
	if (!full || !call_is(call, "write") || (int)call->arguments[0] == link_->fd)
		return false;
	return call_gives(call, *full ? -write_error
				      : write((int)call->arguments[0], call_pointer(call, 1),
					      MIN(3, (size_t)call->arguments[2])));
}

TRIAL(vm_link, a_stream_carries_bytes_in_order_and_ends_as_it_was_ended)
{
	begin();
	trial_stand_in = is_slow;

	int far = add(1, VM_SOCKET);
	struct vm_stream *stream = vm_link_find(link_, 1);

	CHECK(!vm_link_find(link_, 2) && !vm_link_has_pending(link_) && write(far, "abc", 3) == 3);
	vm_stream_flush_reads(stream);
	CHECK(!vm_stream_is_flushed(stream) && !strcmp(turn(), "data 1+3 "));
	CHECK(stream->to_read == (1 << 20) - 3 && link_->sent_bytes == 12);
	CHECK(!*turn() && vm_stream_is_flushed(stream));
	full = "";
	TAKES(VM_DATA, 1, "1234", 4);
	CHECK(vm_link_has_pending(link_) && stream->pending.len == 1);
	vm_stream_flush_writes(stream);
	TAKES(VM_DATA, 1, "5678", 4);
	TAKES(VM_END, 1, "", 0);
	CHECK(!vm_stream_is_flushed(stream) && take(VM_DATA, 1, "9", 1) == ERR_LIMIT);
	full = "full";
	for (int i = 0; i < 2; i++, write_error = EINTR)
		CHECK(!*turn() && stream->pending.len == 5);
	full = "";
	CHECK(!*turn() && vm_stream_is_flushed(stream) && stream->writing && !*turn());
	CHECK(!strcmp(text_from(far), "12345678") && read(far, (char[1]){ 0 }, 1) == 0);
	CHECK(!shutdown(far, SHUT_WR) && !strcmp(turn(), "end 1 ") && !*turn() && !link_->count);
	full = NULL;
	far = add(2, VM_SOCKET);
	TAKES(VM_RESET, 2, "", 0);
	CHECK(read(far, (char[1]){ 0 }, 1) == -1 && !strcmp(turn(), "abort ") && !link_->count);
	CHECK(read(far, (char[1]){ 0 }, 1) == 0);
	far = add(3, VM_SOCKET);
	TAKES(VM_STOP, 3, "", 0);
	TAKES(VM_DATA, 3, "x", 1);
	vm_stream_flush_reads(stream);
	CHECK(write(far, "y", 1) == 1 && !*turn() && !strcmp(text_from(far), "x"));
	CHECK(vm_stream_is_flushed(stream) && take(VM_END, 3, "x", 1) == ERR_SYNTAX);
	TAKES(VM_DATA, 4, "x", 1);
	CHECK(take(VM_OPEN, 3, "", 0) == ERR_NONE && take(VM_DNS, 3, "", 0) == ERR_NONE);
	(void)WATCHED((vm_link_free(link_), 0));
	CHECK_NOTED("abort ");
}

TRIAL(vm_link, a_far_end_that_goes_is_told_to_the_peer)
{
	static const struct {
		unsigned flags;
		bool is_written_to;
		const char *failing, *told;
		size_t left;
	} rows[] = {
		{ VM_SOCKET, false, NULL, "end 1 ", 1 },
		{ VM_SOCKET, true, NULL, "stop 1 reset 1 ", 0 },
		{ VM_SOCKET, false, "read", "reset 1 ", 0 },
		{ VM_TERMINAL, false, NULL, "reset 1 ", 0 },
		{ VM_READS, false, "read", "end 1 ", 0 },
		{ VM_WRITES, false, NULL, "stop 1 ", 0 },
		{ VM_WRITES | VM_BLOCKING, true, NULL, "stop 1 ", 0 },
	};

	for (trial_row = 0; trial_row < COUNT_OF(rows); trial_row++) {
		begin();
		CHECK(close(add(1, rows[trial_row].flags)) == 0);
		if (rows[trial_row].is_written_to)
			TAKES(VM_DATA, 1, "x", 1);
		CHECK(!vm_link_has_pending(link_));
		CHECK(!FAILING(rows[trial_row].failing, EIO, vm_link_turn(link_, NULL, 0, 0)));
		CHECK_TEXT(turn(), rows[trial_row].told);
		CHECK(link_->count == rows[trial_row].left);
	}
	CHECK(write(add(1, VM_READS), "x", 1) == 1);
	CHECK(!FAILING("read", EINTR, vm_link_turn(link_, NULL, 0, 0)));
	vm_link_add(link_, 7, -1, VM_SOCKET);
	link_->count = VM_MAX_STREAMS;
	CHECK(read(add(8, VM_SOCKET), (char[1]){ 0 }, 1) == 0);
	link_->count = 1;
	CHECK_TEXT(turn(), "reset 7 reset 8 data 1+1 ");
	CHECK(FAILING("poll", EIO, vm_link_turn(link_, NULL, 0, 0)) == ERR_SYS);
	CHECK(!FAILING("poll", EINTR, vm_link_turn(link_, NULL, 0, 0)));
	vm_link_add(link_, 7, -1, VM_SOCKET);
	CHECK(!FAILING("write", EINTR, vm_link_turn(link_, NULL, 0, 0)) && *turn());
	CHECK(write(peer, "\6\0\0\0\0\0\0\0\1x", 10) == 10);
	CHECK(!FAILING("read", EINTR, vm_link_turn(link_, NULL, 0, 0)) && !link_->closed);
	CHECK(!*turn() && link_->in.len == 10 && !link_->closed && close(peer) == 0);
	vm_link_add(link_, 7, -1, VM_SOCKET);
	CHECK(!vm_link_turn(link_, NULL, 0, 0) && link_->out.len == 0);
	CHECK(vm_link_turn(link_, NULL, 0, 0) == ERR_CLOSED);
	begin();
	CHECK(write(peer, "x", 1) == 1);
	CHECK(FAILING("malloc", ENOMEM, vm_link_turn(link_, NULL, 0, 0)) == ERR_MEMORY);
	begin();
	CHECK(write(peer, "x", 1) == 1 && write(add(1, VM_READS), "x", 1) == 1);
	CHECK(FAILING("malloc", ENOMEM, vm_link_turn(link_, NULL, 0, 0)) == ERR_MEMORY);
	CHECK(!FAILING("read", EIO, (link_->out.failed = false, vm_link_turn(link_, NULL, 0, 0))));
	vm_link_free(link_);
	CHECK(!FAILING("calloc", ENOMEM, vm_link_new()));
}

TRIAL(vm_link, credit_grows_to_its_limit_and_no_side_exceeds_it, .keeps = true)
{
	begin();
	trial_stand_in = is_slow;
	vm_link_add(link_, 1, open("/dev/null", O_WRONLY), VM_WRITES);

	const struct vm_stream *stream = link_->streams;

	CHECK(take(VM_DATA, 1, zeros, WINDOW + 1) == ERR_LIMIT);
	for (size_t window = WINDOW; window <= MAX_WINDOW; window *= 2) {
		TAKES(VM_DATA, 1, zeros, window / 2 - 1);
		CHECK(!*turn());
		TAKES(VM_DATA, 1, zeros, 1);
		CHECK_TEXT(turn(), text_for("credit 1=%zu ",
					    window / 2 + (window < MAX_WINDOW ? window : 0)));
	}
	CHECK(stream->allowed == MAX_WINDOW && link_->spare_window == SPARE - MAX_WINDOW + WINDOW);
	TAKES(VM_END, 1, "", 0);
	CHECK(!*turn() && link_->spare_window == SPARE);
	for (uint32_t id = 0; id < 3; id++) {
		link_->spare_window = WINDOW - (id == 1);
		full = id == 2 ? "" : NULL;
		vm_link_add(link_, id, open("/dev/null", O_WRONLY), VM_WRITES);
		TAKES(VM_DATA, id, zeros, id == 2 ? WINDOW / 2 - 2 : WINDOW);
		if (id == 2) {
			full = NULL;
			CHECK(!*turn());
			full = "";
			TAKES(VM_DATA, id, zeros, 100);
		}
		CHECK_TEXT(turn(), text_for("credit %u=%d ", id,
					    (int[]){ 2 * WINDOW, WINDOW, WINDOW / 2 + 1 }[id]));
	}
	begin();
	CHECK(write(add(1, VM_READS), zeros, WINDOW + 5) == WINDOW + 5);
	CHECK(!strcmp(turn(), "data 1+32768 ") && !*turn() && link_->polled[0].fd == -1);
	TAKES(VM_CREDIT, 1, "\0\0\0\1", 4);
	CHECK_TEXT(turn(), "data 1+1 ");
	CHECK(take(VM_CREDIT, 1, "\0\0\1", 3) == ERR_SYNTAX);
	CHECK(take(VM_CREDIT, 1, "\0\0\0\1\0", 5) == ERR_SYNTAX);
	TAKES(VM_CREDIT, 1, "\0\0\0\1", 4);
	CHECK(take(VM_CREDIT, 1, "\0\x20\0\0", 4) == ERR_LIMIT);
	TAKES(VM_CREDIT, 1, "\0\x1f\xff\xff", 4);
	CHECK_TEXT(turn(), "data 1+4 ");
}

static bool notes_waits(struct call *call)
{
	const struct pollfd *polled = call_pointer(call, 0);

	if (call_is(call, "write") && (int)call->arguments[0] == link_->fd && full)
		return call_gives(call, -EAGAIN);
	if (call_is(call, "write") && (int)call->arguments[0] != link_->fd)
		CHECK(call->arguments[2] <= PIPE_BUF);
	if (!call_is(call, "poll") || call->arguments[1] == 1)
		return false;
	note("%d %d %d", (int)call->arguments[2], polled[0].events, polled[link_->count].events);
	return call_gives(call, poll(call_pointer(call, 0), (nfds_t)call->arguments[1], 0));
}

static const char *wait_with(size_t queued)
{
	struct pollfd watched[] = { { -1, POLLIN, 7 }, { peer, POLLOUT, 0 } };

	buf_truncate(&link_->out, 0);
	CHECK(buf_reserve(&link_->out, queued + 1));
	link_->out.len = queued;
	CHECK(!WATCHED(vm_link_turn(link_, watched, 2, 9)));
	CHECK(watched[0].revents == 0 && watched[1].revents == POLLOUT);
	return noted();
}

TRIAL(vm_link, it_waits_only_for_what_it_can_serve, .keeps = true, .network = true)
{
	int ends[2], value;

	begin();
	trial_stand_in = notes_waits;
	(void)add(1, VM_SOCKET);
	CHECK(!strcmp(wait_with(0), "9 1 1") && !strcmp(wait_with(1), "0 1 1"));
	full = "full";
	CHECK_TEXT(wait_with(1), "9 1 5");
	CHECK(!strcmp(wait_with((512 << 10) - 1), "9 1 5") &&
	      !strcmp(wait_with(512 << 10), "9 0 5"));
	CHECK(!strcmp(wait_with((16 << 20) - 1), "9 0 5") && !strcmp(wait_with(16 << 20), "9 0 4"));
	vm_stream_flush_reads(link_->streams);
	CHECK(!strcmp(wait_with(512 << 10), "9 0 5") && !strcmp(wait_with(0), "0 1 1"));
	begin();
	CHECK(!pipe(ends) && fcntl(ends[1], F_SETPIPE_SZ, 8192) > 0);
	vm_link_add(link_, 1, ends[1], VM_WRITES | VM_BLOCKING);

	const int room = fcntl(ends[1], F_GETPIPE_SZ);

	if (room == 8192) {
		TAKES(VM_DATA, 1, zeros, 8192 + 1);
		CHECK(link_->streams[0].pending.len == 1 && !strcmp(wait_with(0), "9 4 1"));
		CHECK(*text_from(ends[0]) == '\0' && *wait_with(0) && !vm_link_has_pending(link_));
	}

	/* Loopback is down here, so nothing leaves. */
	const struct address loopback = { 4, { 127, 0, 0, 1 } };
	const int fd = (int)FAILING("connect", EINPROGRESS, vm_dial(&loopback, 9));

	CHECK(!getsockopt(fd, SOL_TCP, TCP_NODELAY, &value, &(socklen_t){ 4 }) && value);
	CHECK(fcntl(fd, F_GETFL) & O_NONBLOCK && vm_dial(&loopback, 9) == -1);
	CHECK(FAILING("setsockopt", EIO, vm_dial(&loopback, 9)) == -1 && errno == EIO);
}
