/*
 * known_hosts as one of ssh's strings, and then a connection's requests. What the user's agent is
 * asked to sign is exactly what was judged, and only on a connection that is bound.
 */
#include "fuzz.h"
#include "ssh/judge.h"

static void check_signature(const struct ruling *ruling, struct cursor request)
{
	AUTO_BUF struct buf packed = { 0 }, written = { 0 };
	struct cursor rest, bind, sign;
	struct ssh_ask ask;

	ssh_ask_put(&ruling->ask, &packed);
	REQUIRE(ssh_ask_get(buf_view(&packed), &ask) == ERR_NONE);
	ssh_ask_write(SSH_SIGN, &ask, &written);
	rest = buf_view(&written);
	REQUIRE(!ssh_string(&rest, &bind) && !ssh_string(&rest, &sign) && rest.left == 0);
	REQUIRE(fuzz_same(sign, request));
}

static void check_lines(const struct known_host *host)
{
	AUTO_BUF struct buf lines = { 0 };
	struct known_host again = { .target = host->target };

	known_host_write(host, &lines);
	REQUIRE(known_host_find_keys(&again, buf_view(&lines)) == ERR_NONE);
	REQUIRE(fuzz_same(buf_view(&again.keys), buf_view(&host->keys)));
	buf_fini(&again.keys);
}

void fuzz_one(struct cursor input)
{
	struct known_hosts hosts = { .count = 1 };
	struct binding binding = { 0 };
	struct cursor text, request;
	struct ssh_ask unused;
	struct why why;
	bool is_bound = false;

	(void)!ssh_ask_get(input, &unused);
	if (ssh_string(&input, &text) != ERR_NONE)
		return;
	REQUIRE(ssh_target_parse("git.test:2222", &why, &hosts.items[0].target) == ERR_NONE);
	REQUIRE(known_host_find_keys(&hosts.items[0], text) == ERR_NONE);
	check_lines(&hosts.items[0]);
	while (ssh_string(&input, &request) == ERR_NONE) {
		const struct ruling ruling = judge_request(&hosts, &binding, request);

		is_bound |= ruling.kind == RULING_BOUND;
		REQUIRE(is_bound || (ruling.kind != RULING_SIGN && ruling.kind != RULING_LIST));
		if (ruling.kind == RULING_SIGN)
			check_signature(&ruling, request);
	}
	binding_fini(&binding);
	buf_fini(&hosts.items[0].keys);
}
