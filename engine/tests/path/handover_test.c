/* The packets by which the doors get their sockets. */
#include "path/handover.h"
#include "tests/path/world.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static uint8_t room[HANDOVER_MAX_BYTES];

static void send_raw(int end, const char *bytes, size_t fd_count)
{
	struct channel raw = { .fd = end };

	buf_add_cursor(&raw.out, bytes_of(bytes));
	OK(channel_drain(&raw, (int[]){ STDERR_FILENO, STDERR_FILENO }, fd_count, 0));
	buf_fini(&raw.out);
}

#define CONN "%00%00%00%00%00%00%01%02"

Test(handover, a_packet_brings_one_socket_or_a_reason_and_nothing_goes_back)
{
	struct handover got;
	int ends[2];

	pretend_begin();
	OK(handover_open(ends));
	EXPECT(fcntl(ends[0], F_GETFD) == FD_CLOEXEC && fcntl(ends[1], F_GETFL) & O_NONBLOCK);
	EXPECT_NUMBER(handover_send(ends[1], &(struct handover){ 0 }), ERR_SYS);
	EXPECT_NUMBER(handover_receive(ends[1], room, &got), ERR_SHORT);
	OK(handover_send(ends[0], &(struct handover){ 0x102, true, BYTES("a\0b"), STDERR_FILENO }));
	OK(handover_send(ends[0], &(struct handover){ 3, false, BYTES("why"), -1 }));
	OK(handover_receive(ends[1], room, &got));
	EXPECT(got.conn == 0x102 && got.connected && cursor_equal(got.bytes, BYTES("a\0b")));
	EXPECT(fcntl(got.fd, F_GETFD) == FD_CLOEXEC && close(got.fd) == 0);
	OK(handover_receive(ends[1], room, &got));
	EXPECT(got.conn == 3 && !got.connected && cursor_is(got.bytes, "why") && got.fd == -1);

	pretend.error = EINTR;
	pretend_fail("sendmsg", 0);
	EXPECT_NUMBER(handover_send(ends[0], &(struct handover){ 0 }), ERR_SHORT);
	pretend_fail("recvmsg", 0);
	EXPECT_NUMBER(handover_receive(ends[1], room, &got), ERR_SHORT);

	err_t err = ERR_NONE;

	for (int i = 0; i < 100000 && err == ERR_NONE; i++)
		err = handover_send(ends[0], &(struct handover){ 0 });
	EXPECT_NUMBER(err, ERR_SHORT);
	fd_drop(&ends[0]);
	for (int i = 0; i < 100000 && (err = handover_receive(ends[1], room, &got)) == ERR_NONE;)
		i++;
	EXPECT_NUMBER(err, ERR_CLOSED);
	fd_drop(&ends[1]);
	EXPECT_NUMBER(handover_receive(-1, room, &got), ERR_SYS);
	pretend_fail("shutdown", 0);
	EXPECT_NUMBER(handover_open(ends), ERR_SYS);
	pretend_end();
}

Test(handover, a_path_that_was_broken_into_slips_the_doors_nothing_more)
{
	const struct {
		const char *bytes;
		size_t fd_count;
		err_t err;
		bool has_socket;
	} rows[] = {
		{ CONN "%01", 2, ERR_NONE, true },
		{ CONN "%01", 0, ERR_NONE, false },
		{ CONN "%00", 1, ERR_NONE, false },
		{ CONN "%02", 1, ERR_SYNTAX, false },
		{ CONN, 1, ERR_SYNTAX, false },
		{ "%01", 1, ERR_SYNTAX, false },
		{ CONN "%00a%00", 0, ERR_SYNTAX, false },
		{ spelt("%s%s", CONN "%00", repeated("x", 1023)), 0, ERR_NONE, false },
		{ spelt("%s%s", CONN "%00", repeated("x", 1024)), 0, ERR_SYNTAX, false },
		{ spelt("%s%s", CONN "%01", repeated("x", 8183)), 1, ERR_NONE, true },
		{ spelt("%s%s", CONN "%01", repeated("x", 8184)), 1, ERR_LIMIT, false },
	};
	int ends[2];

	pretend_begin();
	OK(handover_open(ends));
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct handover got = { .fd = -1 };

		in_row(rows[i].bytes);
		send_raw(ends[0], rows[i].bytes, rows[i].fd_count);
		EXPECT_NUMBER(handover_receive(ends[1], room, &got), rows[i].err);
		EXPECT(rows[i].has_socket ? is_open(got.fd) : got.fd == -1);
		fd_drop(&got.fd);
	}
	fd_drop(&ends[0]);
	fd_drop(&ends[1]);
	pretend_end();
}
