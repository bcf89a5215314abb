/* One connection to the first address that answers. */
#include "path/race.h"
#include "path/socket_address.h"
#include "tests/path/world.h"

#include <errno.h>
#include <unistd.h>

static struct race race;

static void begin(const char *addresses, int error)
{
	const struct addresses list = list_of(addresses);

	world_begin();
	for (size_t i = 0; i < COUNT_OF(world.errors); i++)
		world.errors[i] = error;
	race_init(&race, &world.route, (struct wake){ world_wake, NULL });
	race_aim(&race, &list, 80);
}

/* The winner, "waits", or the error. */
static const char *step(void)
{
	struct addresses winner = { 1, { { 0 } } };
	AUTO_FD int fd = -1;
	const err_t err = race_step(&race, &fd, winner.items);
	const int cause = errno;

	EXPECT_NUMBER(is_open(fd), err == ERR_NONE);
	return err == ERR_NONE    ? text_of_list(&winner)
	       : err == ERR_SHORT ? "waits"
				  : strerror(cause);
}

static void end(void)
{
	race_fini(&race);
	race_fini(&race);
	world_end();
}

Test(race, the_families_take_turns_and_each_address_is_tried_once)
{
	static const char *const rows[][2] = {
		{ "", "" },
		{ "::1 ::2 ::3 1.0.0.4 1.0.0.5",
		  "[::1]:80 1.0.0.4:80 [::2]:80 1.0.0.5:80 [::3]:80 " },
		{ "1.0.0.1 ::2 ::3 1.0.0.4", "1.0.0.1:80 [::2]:80 1.0.0.4:80 [::3]:80 " },
		{ "1.0.0.1 1.0.0.2", "1.0.0.1:80 1.0.0.2:80 " },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		begin(rows[i][0], ENETUNREACH);
		EXPECT_TEXT(step(), "%s", strerror(i ? ENETUNREACH : EHOSTUNREACH));
		EXPECT_TEXT(world_dialled(), "%s", rows[i][1]);
		end();
	}
}

Test(race, the_next_starts_after_a_head_start_or_a_failure)
{
	begin("1.0.0.1 1.0.0.2 1.0.0.3 1.0.0.4", EINPROGRESS);
	EXPECT_TEXT(step(), "waits");
	EXPECT_TEXT(world_dialled(), "1.0.0.1:80 1.0.0.1:80 ");
	EXPECT_NUMBER(world.timer_ms, 250);

	/* A socket that is not connected counts as ready, each time. */
	world_turn();
	EXPECT(world.wakes > 1);
	world.errors[1] = EALREADY;
	EXPECT_TEXT(step(), "waits");
	EXPECT_TEXT(world_dialled(), "1.0.0.1:80 ");
	event_active(world.timer, EV_TIMEOUT, 0);
	world_turn();
	EXPECT_TEXT(step(), "waits");
	EXPECT_TEXT(world_dialled(), "1.0.0.1:80 1.0.0.2:80 1.0.0.2:80 ");
	world.errors[1] = ECONNREFUSED;
	EXPECT_TEXT(step(), "waits");
	EXPECT_TEXT(world_dialled(), "1.0.0.1:80 1.0.0.2:80 1.0.0.3:80 1.0.0.3:80 ");
	world.errors[3] = EISCONN;
	EXPECT_TEXT(step(), "1.0.0.3");
	EXPECT_TEXT(world_dialled(), "1.0.0.2:80 1.0.0.3:80 ");
	end();
}

Test(race, the_most_telling_error_is_kept)
{
	begin("1.0.0.1 1.0.0.2 ::3", ENETUNREACH);
	world.errors[1] = ECONNREFUSED;
	EXPECT_TEXT(step(), "Connection refused");
	end();
	begin("1.0.0.1 ::2", EINPROGRESS);
	world.absent_family = AF_INET6;
	EXPECT_TEXT(step(), "waits");
	world.errors[1] = ETIMEDOUT;
	EXPECT_TEXT(step(), "Connection timed out");
	end();
	begin("::1", 0);
	world.absent_family = AF_INET6;
	EXPECT_TEXT(step(), "Address family*");
	end();
	begin("::1 1.0.0.2", 0);
	world.errors[1] = ENETUNREACH;
	EXPECT_TEXT(step(), "1.0.0.2");
	end();
}

Test(race, a_call_that_fails_costs_at_most_one_address_or_its_head_start)
{
	static const struct {
		const char *call;
		size_t passes;
		const char *dialled;
	} rows[] = {
		{ "socket", 0, "1.0.0.2:80 " },
		{ "setsockopt", 0, "1.0.0.2:80 " },
		{ "event_new", 0, "1.0.0.1:80 1.0.0.1:80 1.0.0.2:80 " },
		{ "event_new", 1, "1.0.0.1:80 1.0.0.1:80 1.0.0.2:80 " },
		{ "event_add", 1, "1.0.0.1:80 1.0.0.1:80 1.0.0.2:80 " },
		{ "event_add", 0, "1.0.0.1:80 1.0.0.1:80 1.0.0.2:80 " },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		in_row(rows[i].call);
		begin("1.0.0.1 1.0.0.2", EINPROGRESS);
		world.errors[2] = 0;
		pretend_fail(rows[i].call, rows[i].passes);
		EXPECT_TEXT(step(), "1.0.0.2");
		EXPECT_TEXT(world_dialled(), "%s", rows[i].dialled);
		end();
	}
}

Test(race, given_sockets_take_the_place_of_the_routes_own)
{
	static const char *const rows[] = { "1.0.0.1", "::1" };

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		begin(rows[i], 0);
		race_use_sockets(&race,
				 (int[]){ world.route.ops->socket(NULL, AF_INET, SOCK_STREAM),
					  world.route.ops->socket(NULL, AF_INET6, SOCK_STREAM) });
		pretend_fail("socket", 0);
		EXPECT_TEXT(step(), "%s", rows[i]);
		end();
	}
}

Test(socket_address, only_the_two_families_are_read)
{
	struct addresses list = list_of("2001:db8::102 10.1.2.3");
	struct address address;
	uint16_t port;

	for (size_t i = 0; i < list.count; i++) {
		const struct socket_address raw = socket_address_of(&list.items[i], 0x1234);

		OK(socket_address_read(&raw.any, raw.len, &address, &port));
		EXPECT(port == 0x1234 && address_equal(&address, &list.items[i]));
		EXPECT(i || (raw.v6.sin6_flowinfo == 0 && raw.v6.sin6_scope_id == 0));
		EXPECT_NUMBER(socket_address_read(&raw.any, raw.len - 1, &address, &port),
			      ERR_SYNTAX);
		list.items[i] = socket_address_loopback(raw.any.sa_family);
	}
	EXPECT_TEXT(text_of_list(&list), "::1 127.0.0.1");
	EXPECT_NUMBER(socket_address_local(-1, &address, &port), ERR_SYS);

	AUTO_FD int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	OK(socket_address_local(fd, &address, &port));
	EXPECT(address.len == 4 && port == 0);
}

Test(race, the_last_of_the_most_addresses_can_win_and_with_descriptor_0)
{
	const char *addresses = "1.0.0.1";

	for (int i = 2; i <= ADDRESSES_MAX; i++)
		addresses = spelt("%s 1.0.0.%d", addresses, i);
	begin(addresses, ECONNREFUSED);
	world.errors[ADDRESSES_MAX] = EINPROGRESS;
	pretend_fail(PRETEND_ZERO, ADDRESSES_MAX - 1);
	for (int again = 0; again < 2; again++)
		EXPECT_TEXT(step(), "waits");
	world.errors[ADDRESSES_MAX] = EISCONN;
	EXPECT_TEXT(step(), "1.0.0.%d", ADDRESSES_MAX);
	end();
}
