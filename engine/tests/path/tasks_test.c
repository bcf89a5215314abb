/* The signer's orders: each gets one report, and only then do the doors get a socket. */
#include "path/handover.h"
#include "path/protocol.h"
#include "path/resolver.h"
#include "path/tasks.h"
#include "tests/path/world.h"
#include "wire/dns.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

enum { DNS = 53, PROXY = 200 };

static struct tasks tasks;
static struct channel signer, supervisor;
static int doors[2];

/* A resolver lasts as long as its process. */
static struct resolver *resolver;

static void use_servers(const char *first, const char *second)
{
	AUTO_BUF struct buf body = { 0 };

	strings_put(&(struct strings){ (char *[]){ (char *)first, (char *)second }, 2, 0 }, &body);
	OK(resolver_take_servers(resolver, buf_view(&body)));
}

static void begin_with(const struct name_service *names)
{
	struct why why;

	/* The machine's own search list is the signer's to apply. */
	EXPECT(!setenv("LOCALDOMAIN", "searched.test", 1));
	world_begin();
	tasks = (struct tasks){ .direct = world.route };
	tasks.direct.names = names;
	OK(resolver_new(&tasks.direct, &why, &resolver));
	OK(resolver_take_hosts(resolver, BYTES("10.0.0.1 listed.test\nbad listed.test\n"
					       "::2 listed.test\n10.0.0.1 listed.test\n")));
	use_servers("no address", "10.0.0.53");
	world_begin();
	tasks.direct.resolver = resolver;
	tasks.chosen = tasks.direct;
	tasks_init(&tasks, &signer, &supervisor);
	OK(handover_open(doors));
}

static void begin(void)
{
	begin_with(NULL);
}

static void end(void)
{
	tasks_fini(&tasks);
	tasks_fini(&tasks);
	EXPECT(signer.out.len == 0 && supervisor.out.len == 0);
	buf_fini(&signer.out);
	buf_fini(&supervisor.out);
	fd_drop(&doors[0]);
	fd_drop(&doors[1]);
	world_end();
}

static void order(uint64_t conn, enum order_kind kind, const char *destination,
		  const char *addresses)
{
	tasks_obey(&tasks, &(struct order){ conn, kind, false, destination_of(destination),
					    list_of(addresses) });
}

static const char *text_of_report(struct message message)
{
	struct order_resolved resolved;
	struct order_dialled dialled;
	struct finding finding;

	if (message.type == SIGNER_RESOLVED) {
		OK(order_resolved_get(message.body, &resolved));
		return spelt("%" PRIu64 " resolved for %u s: %s%s", resolved.conn,
			     resolved.keep_seconds, text_of_list(&resolved.addresses),
			     resolved.error);
	}
	if (message.type == SIGNER_DIALLED) {
		OK(order_dialled_get(message.body, &dialled));
		return spelt("%" PRIu64 " dialled: %s%s", dialled.conn, dialled.reached.text,
			     dialled.error);
	}
	if (message.type == PATH_WANT_SOCKETS)
		return spelt("sockets for %s", text_of(message.body));
	OK(finding_get(message.body, &finding));
	return spelt("%" PRIu64 " found %s %u: %s", finding.id,
		     finding.kind == FOUND_RECORDS   ? "records"
		     : finding.kind == FOUND_NO_NAME ? "no name"
						     : "a failure",
		     finding.count, text_of(finding.bytes));
}

/* The reports, the requests to the supervisor, and what the doors were handed. */
static const char *told(void)
{
	struct channel *const peers[] = { &signer, &supervisor };
	static uint8_t room[HANDOVER_MAX_BYTES];
	const char *text = "";
	struct message message;
	struct handover got;

	for (size_t i = 0; i < 2; i++) {
		struct channel reader = { .max_body_bytes = ORDER_MAX_BYTES, .in = peers[i]->out };

		while (channel_next(&reader, &message) == ERR_NONE)
			text = spelt("%s%s\n", text, text_of_report(message));
		buf_truncate(&peers[i]->out, 0);
	}
	OK(tasks_hand_over(&tasks, doors[0]));
	while (handover_receive(doors[1], room, &got) == ERR_NONE) {
		text = spelt("%s%" PRIu64 " handed %s: %s\n", text, got.conn,
			     got.fd >= 0 ? "a socket" : "nothing", text_of(got.bytes));
		fd_drop(&got.fd);
	}
	return text;
}

#define EXPECT_TOLD(wanted) EXPECT_TEXT(told(), "%s", wanted)

Test(tasks, a_dial_goes_to_the_judged_addresses_by_the_route_that_was_ordered)
{
	static struct path_ops direct;

	begin();
	direct = *world.route.ops;
	tasks.direct.ops = &direct;
	world.errors[1] = ECONNREFUSED;
	world_use_proxy(PATH_HTTP, "");
	tasks.chosen = world.route;
	for (uint64_t conn = 1; conn <= 2; conn++)
		tasks_obey(&tasks,
			   &(struct order){ conn, ORDER_DIAL, true, destination_of("a.test:80"),
					    list_of(conn == 1 ? "10.0.0.1 ::2" : "10.0.0.1") });
	EXPECT_TEXT(world_dialled(), "10.0.0.1:80 [::2]:80 10.0.0.1:80 ");
	EXPECT_TOLD("1 dialled: ::2\n2 dialled: cannot connect: Connection refused\n"
		    "1 handed a socket: \n2 handed nothing: cannot connect: Connection refused\n");
	EXPECT_TEXT(world_heard(2), "(closed)");

	pretend_fail(PRETEND_ZERO, 0);
	order(3, ORDER_DIAL, "a.test:80", "");
	EXPECT_TEXT(world_dialled(), "10.0.0.200:1080 ");
	EXPECT_TEXT(world_heard(PROXY), "CONNECT a.test:80 *");
	world_say(PROXY, "HTTP/1.1 200");
	EXPECT_TOLD("");
	world_say(PROXY, " OK\r\n\r\nearly");
	EXPECT_TOLD("3 dialled: a.test\n3 handed a socket: early\n");
	end();
}

Test(tasks, a_proxy_is_asked_for_the_next_address_only_after_a_refusal)
{
	begin();
	world_use_proxy(PATH_HTTP, "");
	tasks.chosen = world.route;
	for (uint64_t conn = 1; conn <= 2; conn++) {
		order(conn, ORDER_DIAL, "a.test:80", "10.0.0.1 10.0.0.2");
		EXPECT_TEXT(world_heard(PROXY), "CONNECT 10.0.0.1:80 *");
		world_say(PROXY, "HTTP/1.1 502 No\r\n\r\n");
		EXPECT_TEXT(world_heard(PROXY), "CONNECT 10.0.0.2:80 *");
		world_say(PROXY, conn == 1 ? "HTTP/1.1 200 OK\r\n\r\n" : "HTTP/1.1 503 No\r\n\r\n");
	}
	EXPECT_TOLD("1 dialled: 10.0.0.2\n"
		    "2 dialled: the proxy at 10.0.0.200:1080: it answered with status 503\n"
		    "1 handed a socket: \n2 handed nothing: *503\n");
	order(3, ORDER_DIAL, "a.test:80", "10.0.0.1 10.0.0.2");
	EXPECT_NUMBER(shutdown(world.servers[PROXY], SHUT_WR), 0);
	world_turn();
	EXPECT_TOLD("3 dialled: the proxy at 10.0.0.200:1080: it hung up; *");
	order(4, ORDER_DIAL, "a.test:80", "");
	fd_drop(&world.servers[PROXY]);
	world_turn();
	EXPECT_TOLD("4 dialled: the proxy at 10.0.0.200:1080: it broke off: Connection reset*");

	/* One that is still being reached has used up no address. */
	world.errors[PROXY] = EINPROGRESS;
	order(5, ORDER_DIAL, "a.test:80", "10.0.0.1");
	world_turn();
	EXPECT_TOLD("");
	end();
}

Test(tasks, what_the_server_sent_early_is_handed_over_whole_or_the_dial_fails)
{
	begin();
	world_use_proxy(PATH_HTTP, "");
	tasks.chosen = world.route;
	order(1, ORDER_DIAL, "a.test:80", "");
	world_say(PROXY, spelt("HTTP/1.1 200 OK\r\n\r\n%s", repeated("x", 9000)));
	EXPECT_TOLD(spelt("1 dialled: a.test\n1 handed a socket: %s\n", repeated("x", 4096 - 19)));
	for (size_t passes = 0; passes == 0 || *pretend.failed; passes++) {
		order(2, ORDER_DIAL, "a.test:80", "");
		EXPECT_NUMBER(write(world.servers[PROXY], "HTTP/1.1 200 OK\r\n\r\nearly", 24), 24);
		pretend_fail("malloc", passes);
		world_turn();
		pretend_fail(NULL, 0);
		EXPECT_TOLD(*pretend.failed ? "2 dialled: *\n2 handed nothing: *e*"
					    : "*a socket: early\n");
	}
	end();
}

Test(tasks, a_cancellation_ends_its_own_order_only_and_only_once)
{
	begin();
	world.errors[1] = EINPROGRESS;
	order(1, ORDER_DIAL, "a.test", "10.0.0.1");
	order(1 + TASK_BUCKETS, ORDER_DIAL, "a.test", "10.0.0.1");
	order(1 + 2 * TASK_BUCKETS, ORDER_DIAL, "a.test", "10.0.0.1");
	order(2, ORDER_DIAL, "a.test", "10.0.0.2");
	for (int again = 0; again < 2; again++) {
		order(1, ORDER_CANCEL, "a.test", "");
		order(2, ORDER_CANCEL, "a.test", "");
	}
	EXPECT_TOLD("2 dialled: 10.0.0.2\n1 dialled: it was cancelled\n2 handed a socket: \n");

	/* These are left for the end to drop. */
	order(3, ORDER_DIAL, "a.test", "10.0.0.2");
	order(4, ORDER_DIAL, "a.test", "10.0.0.2");
	buf_truncate(&signer.out, 0);
	pretend_fail("malloc", 0);
	order(5, ORDER_DIAL, "a.test", "10.0.0.2");
	EXPECT(signer.out.failed);
	end();
}

static void give_sockets(void)
{
	tasks_take_sockets(&tasks, (int[]){ world.route.ops->socket(NULL, AF_INET, SOCK_STREAM),
					    world.route.ops->socket(NULL, AF_INET6, SOCK_STREAM) });
}

Test(tasks, a_dial_into_the_job_uses_only_the_sockets_that_were_made_for_it)
{
	begin();
	give_sockets();
	for (uint16_t conn = 1; conn <= 3; conn++)
		order(conn, ORDER_DIAL_JOB, spelt("localhost:%u", conn), "127.0.0.1 ::1");
	EXPECT_TOLD("sockets for %00%01%7f%00%00%01\n");
	order(1, ORDER_CANCEL, "localhost", "");
	give_sockets();
	EXPECT_TEXT(world_dialled(), "%s", "");
	EXPECT_TOLD("1 dialled: it was cancelled\nsockets for %00%02%7f%00%00%01\n");
	give_sockets();
	EXPECT_TEXT(world_dialled(), "127.0.0.1:2 ");
	EXPECT_TOLD("2 dialled: 127.0.0.1\nsockets for %00%03*\n2 handed a socket: \n");
	world.errors[1] = EINPROGRESS;
	give_sockets();
	order(4, ORDER_DIAL_JOB, "localhost:4", "::1");
	order(3, ORDER_CANCEL, "localhost", "");
	(void)told();
	tasks_take_sockets(&tasks, (int[]){ -1, -1 });
	EXPECT_TOLD("4 dialled: cannot connect*");
	end();
}

Test(tasks, doors_that_are_behind_lose_nothing_and_hear_of_a_socket_that_cannot_be_sent)
{
	static uint8_t room[HANDOVER_MAX_BYTES];
	struct handover got;
	uint64_t next = 1;

	begin();
	EXPECT(!setsockopt(doors[0], SOL_SOCKET, SO_SNDBUF, &(int){ 1 }, sizeof(int)));
	for (uint64_t conn = 1; conn <= 40; conn++)
		order(conn, ORDER_DIAL, "a.test", "");
	EXPECT_NUMBER(tasks_hand_over(&tasks, doors[0]), ERR_SHORT);
	for (int turn = 0; turn < 40; turn++) {
		while (handover_receive(doors[1], room, &got) == ERR_NONE)
			EXPECT_NUMBER(got.conn, next++);
		EXPECT(tasks_hand_over(&tasks, doors[0]) <= ERR_SHORT);
	}
	EXPECT_NUMBER(next, 41);
	(void)told();
	order(41, ORDER_DIAL, "a.test", "10.0.0.1");
	pretend_fail("sendmsg", 0);
	EXPECT_TOLD("41 dialled: 10.0.0.1\n41 handed nothing: cannot hand the connection to the "
		    "doors: Input/output error\n");
	end();
}

/* A record of the question's name. */
#define RECORD(type, ttl, data) "%c0%0c%00" type "%00%01%00%00%00" ttl "%00" data
#define A(ttl, last) RECORD("%01", ttl, "%04%0a%00%00" last)
#define TXT RECORD("%10", "%05", "%03%02hi")

/* Answers each waiting question. Only that of `type` gets the records. Gives how many there were.
 */
static size_t answer(uint8_t server, uint8_t flags, uint8_t rcode, uint8_t type, uint8_t count,
		     const char *records)
{
	uint8_t query[512];
	size_t asked = 0;

	for (; read(world.servers[server], query, sizeof query) > 0; asked++) {
		const size_t len = 12 + strlen((char *)query + 12) + 5;
		const bool has_records = query[len - 3] == type;
		AUTO_BUF struct buf reply = { 0 };

		memcpy(query + 2,
		       (uint8_t[]){ 0x81 | flags, 0x80 | rcode, 0, 1, 0, has_records * count, 0, 0,
				    0, 0 },
		       10);
		buf_add(&reply, query, len);
		buf_add_cursor(&reply, bytes_of(has_records ? records : ""));
		EXPECT_NUMBER(write(world.servers[server], reply.store, reply.len), reply.len);
	}
	world_turn();
	return asked;
}

Test(resolver, a_listed_name_is_not_asked_about_but_its_records_are)
{
	begin();
	order(1, ORDER_RESOLVE, "listed.test", "");
	EXPECT_TOLD("1 resolved for 60 s: 10.0.0.1 ::2\n");
	EXPECT_TEXT(world_dialled(), "%s", "");
	order(2, ORDER_QUERY, "listed.test:16", "");
	EXPECT_TOLD("");
	EXPECT_TEXT(world_dialled(), "10.0.0.53:53 ");
	EXPECT_NUMBER(answer(DNS, 0, 0, DNS_TYPE_TXT, 1, TXT), 1);
	EXPECT_TOLD("2 found records 1: *%03%02hi\n");
	end();

	const char *hosts = "";

	for (int i = 1; i <= 33; i++)
		hosts = spelt("%s10.0.0.%d many.test\n", hosts, i);
	OK(resolver_take_hosts(resolver, cursor_of_text(hosts)));
	OK(handover_open(doors));
	order(3, ORDER_RESOLVE, "many.test", "");
	EXPECT_TOLD("3 resolved for 60 s: 10.0.0.1 * 10.0.0.32\n");
}

Test(resolver, addresses_hold_for_their_shortest_time_and_absence_is_told_from_failure)
{
	const struct {
		uint8_t rcode, count;
		const char *records, *report;
	} rows[] = {
		{ 0, 3, A("%3b", "%01") A("%3c", "%02") A("%3c", "%01"),
		  "59 s: 10.0.0.1 10.0.0.2" },
		{ 0, 1, A("%00", "%01"), "0 s: 10.0.0.1" },
		{ 0, 2,
		  RECORD("%05", "%07",
			 "%02%c0%0e") "%c0%0e%00%01%00%01%00%00%00%09%00%04%0a%00%00%01",
		  "7 s: 10.0.0.1" },
		{ 0, 1, A("%3d", "%01"), "60 s: 10.0.0.1" },
		{ 0, 0, "", "1 s: cannot resolve a.test: *" },
		{ 3, 0, "", "1 s: cannot resolve a.test: Domain name not found" },
		{ 2, 0, "", "0 s: cannot resolve a.test: *" },
	};

	begin();
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		size_t asked = 0;

		order(1, ORDER_RESOLVE, "a.test", "");
		EXPECT_TOLD("");
		for (int turn = 0; turn < 5; turn++)
			asked += answer(DNS, 0, rows[i].rcode, DNS_TYPE_A, rows[i].count,
					rows[i].records);
		EXPECT_TOLD(spelt("1 resolved for %s\n", rows[i].report));
		EXPECT_NUMBER(asked, rows[i].rcode == 2 ? 6 : 2);
	}
	end();
}

Test(resolver, records_that_are_absent_broken_or_too_long_are_told_apart)
{
	const char *big = spelt("%s%s", RECORD("%10", "%05", "%fb%fa"), repeated("x", 250));
	const struct {
		uint8_t rcode, count;
		const char *records, *report;
	} rows[] = {
		{ 0, 0, "", "records 0: " },
		{ 3, 0, "", "no name 0: " },
		{ 0, 1, RECORD("%10", "%05", "%03%09hi"), "a failure 0: *" },
	};

	begin();
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		order(1, ORDER_QUERY, "a.test:16", "");
		for (int turn = 0; turn < 5; turn++)
			(void)answer(DNS, 0, rows[i].rcode, DNS_TYPE_TXT, rows[i].count,
				     rows[i].records);
		EXPECT_TOLD(spelt("1 found %s\n", rows[i].report));
	}

	/* A truncated answer is asked for again over TCP. */
	uint8_t query[512];
	AUTO_BUF struct buf reply = { 0 };

	order(3, ORDER_QUERY, "b.test:16", "");
	EXPECT(read(world.servers[DNS], query, sizeof query) >= 24);
	order(2, ORDER_QUERY, "a.test:16", "");
	world.servers[1] = dup(world.servers[DNS]);
	EXPECT_NUMBER(answer(DNS, 2, 0, DNS_TYPE_TXT, 0, ""), 1);

	/* Meanwhile its first socket still serves others. */
	memcpy(query + 2, (uint8_t[]){ 0x81, 0x83, 0, 1, 0, 0, 0, 0, 0, 0 }, 10);
	EXPECT_NUMBER(write(world.servers[1], query, 24), 24);
	world_turn();
	EXPECT_TOLD("3 found no name 0: \n");
	EXPECT(read(world.servers[DNS], query, sizeof query) >= 26);

	const struct cursor records = bytes_of(repeated(big, 31));

	memcpy(query + 4, (uint8_t[]){ 0x81, 0x80, 0, 1, 0, 31, 0, 0, 0, 0 }, 10);
	buf_add_u16(&reply, (uint16_t)(24 + records.left));
	buf_add(&reply, query + 2, 24);
	buf_add_cursor(&reply, records);
	world_say(DNS, text_of(buf_view(&reply)));
	EXPECT_TOLD("2 found a failure *: the records are too long\n");
	buf_fini(&reply);
	end();
}

Test(resolver, a_lookup_is_tried_again_after_two_seconds_and_can_be_cancelled)
{
	begin();
	order(1, ORDER_RESOLVE, "a.test", "");
	EXPECT(world.timer && world.timer_ms > 0 && world.timer_ms <= 2000);

	/* Whatever wakes it, it sets its timer anew. */
	event_active(world.timer, EV_TIMEOUT, 0);
	world.timer = NULL;
	world_turn();
	EXPECT(world.timer);
	order(1, ORDER_CANCEL, "a.test", "");
	EXPECT_TOLD("1 resolved for 0 s: it was cancelled\n");
	(void)answer(DNS, 0, 0, DNS_TYPE_A, 1, A("%09", "%01"));
	EXPECT_TOLD("");
	for (enum order_kind kind = ORDER_RESOLVE; kind <= ORDER_QUERY; kind += ORDER_QUERY) {
		pretend_fail("malloc", 1);
		order(2, kind, "a.test:16", "");
		EXPECT_TOLD("2 * 0*: too many lookups are under way\n");
	}

	/* Without a socket, the answer comes from within the call. */
	world.absent_family = AF_INET;
	order(3, ORDER_RESOLVE, "a.test", "");
	order(4, ORDER_QUERY, "a.test:16", "");
	EXPECT_TOLD("3 resolved for 0 s: cannot resolve*\n4 found a failure 0: C*\n");
	end();
}

Test(resolver, lookups_under_way_go_to_the_new_servers)
{
	begin();
	order(1, ORDER_RESOLVE, "a.test", "");
	order(2, ORDER_QUERY, "a.test:16", "");
	(void)world_dialled();
	world.errors[54] = ENETUNREACH;
	use_servers("10.0.0.54", "2001:db8::35");
	EXPECT_TEXT(world_dialled(), "10.0.0.54:53 *[2001:db8::35]:53 *");
	EXPECT_TOLD("");
	EXPECT_NUMBER(answer(DNS, 0, 3, 0, 0, ""), 3);
	EXPECT_TOLD("*1 resolved for 1 s*");
	use_servers("", "none");
	order(3, ORDER_QUERY, "a.test:16", "");
	EXPECT_TEXT(world_dialled(), "127.0.0.1:53 ");
	(void)answer(1, 0, 3, 0, 0, "");
	EXPECT_TOLD("3 found no name 0: \n");
	EXPECT(resolver_take_servers(resolver, BYTES("")) != ERR_NONE);
	end();
}

Test(resolver, a_route_with_its_own_servers_keeps_them)
{
	static struct name_service names;

	names.servers = list_of("10.0.0.9");
	begin_with(&names);
	order(1, ORDER_QUERY, "a.test:16", "");
	EXPECT_TEXT(world_dialled(), "10.0.0.9:53 ");
}

Test(resolver, one_that_cannot_be_set_up_leaves_nothing)
{
	static const char *const calls[] = { "malloc", "open hosts", "event_new" };
	struct why why;

	world_begin();
	for (size_t i = 0; i < COUNT_OF(calls); i++) {
		*why.text = '\0';
		pretend_fail(calls[i], 0);
		EXPECT(resolver_new(&world.route, &why, &resolver) != ERR_NONE && *why.text);
	}
	world_end();
	OK(resolver_new(&world.route, &why, &resolver));
	pretend_begin();
	pretend_fail("malloc", 0);
	EXPECT_NUMBER(resolver_take_hosts(resolver, BYTES("::1 a")), ERR_MEMORY);
}
