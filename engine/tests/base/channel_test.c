#include "base/channel.h"
#include "base/clock.h"
#include "base/fd.h"
#include "tests/support/bytes.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_BODY_BYTES = 4 << 20 };

static struct channel near, far;

static void connect_ends(void)
{
	int pair[2];

	cr_assert_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair), 0);
	channel_init(&near, pair[0], MAX_BODY_BYTES);
	channel_init(&far, pair[1], MAX_BODY_BYTES);
}

static void close_ends(void)
{
	channel_fini(&near);
	channel_fini(&far);
}

TestSuite(channel, .init = connect_ends, .fini = close_ends);

Test(channel, messages_arrive_in_order_and_stay_readable)
{
	struct message one, two;

	channel_put(&near, 1, BYTES(""));
	buf_add_text(channel_begin(&near, 2), "body");
	channel_end(&near);
	cr_assert_eq(channel_fill(&far), ERR_SHORT);
	cr_assert_eq(channel_flush(&near), ERR_NONE);
	cr_assert_eq(channel_await(&far, CLOCK_NEVER, &one), ERR_NONE);
	cr_assert_eq(channel_next(&far, &two), ERR_NONE);
	cr_assert(one.type == 1 && one.body.left == 0 && two.type == 2 &&
		  cursor_is(two.body, "body"));
	cr_assert_eq(channel_await(&far, 0, &one), ERR_LIMIT);
}

Test(channel, every_prefix_of_a_frame_is_short)
{
	const struct cursor frame = BYTES("\0\0\0\2\7hi");
	struct message message;

	for (size_t i = 0; i < frame.left; i++) {
		cr_assert_eq(channel_next(&far, &message), ERR_SHORT);
		cr_assert_eq(write(near.fd, frame.at + i, 1), 1);
		cr_assert_eq(channel_fill(&far), ERR_NONE);
	}
	cr_assert(channel_next(&far, &message) == ERR_NONE && cursor_is(message.body, "hi"));
}

Test(channel, the_longest_message_crosses_a_full_socket_and_a_longer_is_refused)
{
	static uint8_t body[MAX_BODY_BYTES];
	struct message message;

	channel_put(&near, 1, cursor_of(body, sizeof body));
	cr_assert_eq(channel_drain(&near, NULL, 0, 0), ERR_LIMIT);
	while (channel_flush(&near) == ERR_SHORT)
		cr_assert_eq(channel_fill(&far), ERR_NONE);
	cr_assert_eq(channel_await(&far, CLOCK_NEVER, &message), ERR_NONE);
	cr_assert_eq(message.body.left, sizeof body);
	cr_assert_eq(fd_write_all(near.fd, BYTES("\0\x40\0\1")), ERR_NONE);
	cr_assert_eq(channel_fill(&far), ERR_NONE);
	cr_assert_eq(channel_next(&far, &message), ERR_LIMIT);
}

Test(channel, descriptors_come_in_order_and_close_on_exec)
{
	int ends[2];

	cr_assert_eq(pipe(ends), 0);
	channel_put(&near, 1, BYTES(""));
	cr_assert_eq(channel_drain(&near, ends, 2, CLOCK_NEVER), ERR_NONE);
	cr_assert_eq(channel_fill(&far), ERR_NONE);

	AUTO_FD int first = channel_take_fd(&far);
	AUTO_FD int second = channel_take_fd(&far);

	cr_assert_eq(fcntl(first, F_GETFL) & O_ACCMODE, O_RDONLY);
	cr_assert_eq(fcntl(second, F_GETFL) & O_ACCMODE, O_WRONLY);
	cr_assert_eq(fcntl(first, F_GETFD), FD_CLOEXEC);
	cr_assert_eq(channel_take_fd(&far), -1);
}

Test(channel, the_queue_of_descriptors_has_a_limit)
{
	int fds[CHANNEL_MAX_FDS];

	for (size_t i = 0; i < COUNT_OF(fds); i++)
		fds[i] = STDERR_FILENO;
	channel_put(&near, 1, BYTES(""));
	cr_assert_eq(channel_drain(&near, fds, COUNT_OF(fds), CLOCK_NEVER), ERR_NONE);
	cr_assert_eq(channel_fill(&far), ERR_NONE);
	channel_put(&near, 1, BYTES(""));
	cr_assert_eq(channel_drain(&near, fds, 1, CLOCK_NEVER), ERR_NONE);
	cr_assert_eq(channel_fill(&far), ERR_LIMIT);
	cr_assert_eq(far.fd_count, CHANNEL_MAX_FDS);
}

Test(channel, a_peer_that_has_gone_is_an_error_and_no_signal)
{
	struct message message;

	channel_fini(&far);
	cr_assert_eq(channel_await(&near, CLOCK_NEVER, &message), ERR_CLOSED);
	channel_put(&near, 1, BYTES(""));
	cr_assert_eq(channel_flush(&near), ERR_CLOSED);
	cr_assert_eq(channel_drain(&near, NULL, 0, CLOCK_NEVER), ERR_CLOSED);
}

Test(channel, half_a_message_is_never_sent)
{
	cr_assert_null(buf_reserve(channel_begin(&near, 1), SIZE_MAX));
	channel_end(&near);
	cr_assert_eq(channel_flush(&near), ERR_MEMORY);
	cr_assert_eq(channel_drain(&near, NULL, 0, CLOCK_NEVER), ERR_MEMORY);
	cr_assert_eq(channel_fill(&far), ERR_SHORT);
}
