/* The job's network, built in a namespace that has no uplink. Its sockets are the only targets. */
#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "path/socket_address.h"
#include "tests/support/trial/machine.h"
#include "wall/capture.h"
#include "wall/netlink.h"
#include "wall/network.h"

#include <arpa/inet.h>

#include <ifaddrs.h>
#include <libnftnl/expr.h>
#include <libnftnl/rule.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/rtnetlink.h>
#include <netinet/tcp.h>
#include <poll.h>

static const struct port_map forward = { .count = 2, .items = { { .from = 81 }, { .from = 82 } } };
static struct network network;

static struct socket_address place(const char *text, uint16_t port)
{
	struct address address = { .len = strchr(text, ':') ? 16 : 4 };

	CHECK(inet_pton(address.len == 4 ? AF_INET : AF_INET6, text, address.bytes) == 1);
	return socket_address_of(&address, port);
}

static int option(int fd, int level, int name)
{
	int value = -1;

	(void)getsockopt(fd, level, name, &value, &(socklen_t){ sizeof value });
	return value;
}

static int door(enum listener_kind kind, int family)
{
	for (size_t i = 0; i < network.listeners.count; i++)
		if (network.listeners.items[i].kind == kind &&
		    option(network.listeners.fds[i], SOL_SOCKET, SO_DOMAIN) == family)
			return network.listeners.fds[i];
	return -1;
}

/* Rules that the kernel finds invalid are a fault of ours, and no reason to skip. */
static void need_ipv6_and_capture(void)
{
	const char *lack = network.no_capture.text;

	if (access("/proc/sys/net/ipv6", F_OK) < 0 || strstr(lack, "not supported") ||
	    strstr(lack, strerror(ENOENT)))
		trial_skip("this kernel lacks IPv6, or nftables with tproxy");
	CHECK(network.ipv6 && network.capture_fd >= 0 && !*lack);
}

static void build(void)
{
	CHECK(network_build(&forward, &cause, &network) == ERR_NONE);
	need_ipv6_and_capture();
}

static int serve(const char *text, uint16_t port, int type)
{
	const struct socket_address at = place(text, port);
	const int fd = socket(at.any.sa_family, type, 0);

	CHECK(bind(fd, &at.any, at.len) == 0 && (type == SOCK_DGRAM || listen(fd, 8) == 0));
	return fd;
}

/* 0 or the errno of a connection or a datagram. */
static int reach(const char *text, uint16_t port, int type, int protocol)
{
	const struct socket_address at = place(text, port);
	const struct timeval patience = clock_interval(TRIAL_PATIENCE_MS);
	AUTO_FD int fd = socket(at.any.sa_family, type, protocol);

	CHECK(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0);
	return connect(fd, &at.any, at.len) < 0 || send(fd, "made-up!", 8, 0) < 0 ? errno : 0;
}

static bool hears(int fd)
{
	if (fd_wait(fd, POLLIN, clock_ms() + TRIAL_PATIENCE_MS) != ERR_NONE)
		return false;

	AUTO_FD int accepted = accept(fd, NULL, NULL);

	return !strcmp(text_from(accepted < 0 ? fd : accepted), "made-up!");
}

TRIAL(capture, each_packet_goes_to_the_job_or_the_doors_or_nowhere, .network = true)
{
	const char *const own[] = { "127.0.0.1", "127.255.255.254", "::1", "fd70:6f73:74ff::1" };
	const char *const others[] = { "192.0.2.127", "2001:db8::1", "::2", "fd70:6f73:74ff::2" };
	uint64_t refused = 9;

	build();
	for (size_t i = 0; i < COUNT_OF(own); i++)
		for (int type = SOCK_STREAM; type <= SOCK_DGRAM; type++) {
			const int server = serve(own[i], 8000, type);

			CHECK(reach(own[i], 8000, type, 0) == 0 && hears(server));
			CHECK(reach(own[i], 0, SOCK_RAW, 253) == 0);
		}
	CHECK(!capture_count_udp(network.capture_fd, &refused) && refused == 0);
	for (size_t i = 0; i < COUNT_OF(others); i++) {
		const int family = i ? AF_INET6 : AF_INET;

		CHECK(!reach(others[i], 443, SOCK_STREAM, 0) &&
		      hears(door(LISTENER_CAPTURE, family)));
		CHECK(!reach(others[i], 53, SOCK_STREAM, 0) &&
		      hears(door(LISTENER_DNS_TCP, family)));
		CHECK(!reach(others[i], 53, SOCK_DGRAM, 0) &&
		      hears(door(LISTENER_DNS_UDP, family)));
		CHECK(reach(others[i], 54, SOCK_DGRAM, 0) == EPERM);
		CHECK(reach(others[i], 53 + 256, SOCK_DGRAM, 0) == EPERM);
		CHECK(reach(others[i], 0, SOCK_RAW, 253) == EPERM);
	}
	CHECK(!capture_count_udp(network.capture_fd, &refused) && refused == 2 * COUNT_OF(others));
}

TRIAL(capture, closed_ports_are_noted_up_to_their_limit, .network = true)
{
	struct closed_ports ports = { 0 };

	build();

	const struct socket_address at = place("127.0.0.1", 8000);
	const int server = serve("127.0.0.1", 8000, SOCK_STREAM);
	const int client = socket(AF_INET, SOCK_STREAM, 0);

	/* This reset ends a connection, and tells of no closed port. */
	CHECK(!connect(client, &at.any, at.len) && send(client, "x", 1, 0) == 1);
	CHECK(!setsockopt(client, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 }, 8));
	CHECK(!close(client) && !close(server));
	CHECK(reach("::1", 0x1234, SOCK_STREAM, 0) == ECONNREFUSED);
	CHECK(!capture_list_closed_ports(network.capture_fd, &ports));
	CHECK(ports.count == 1 && ports.items[0] == 0x1234);
	for (uint16_t port = 9000; port < 9300; port++)
		CHECK(reach("127.0.0.1", port, SOCK_STREAM, 0) == ECONNREFUSED);
	for (size_t had = 0; had < 2; had++) {
		ports.count = had;
		CHECK(!capture_list_closed_ports(network.capture_fd, &ports) && ports.count == 256);
	}
}

TRIAL(capture, a_count_that_cannot_be_read_is_an_error, .network = true)
{
	const char *const counting[] = { "send", "recv", "recv#2", "nftnl_rule_alloc",
					 "nftnl_rule_nlmsg_parse" };
	const char *const listing[] = { "nftnl_set_alloc", "nftnl_set_elems_nlmsg_parse" };
	struct closed_ports ports = { 0 };
	uint64_t count;

	build();
	CHECK(reach("::1", 9000, SOCK_STREAM, 0) == ECONNREFUSED);
	for (size_t i = 0; i < COUNT_OF(counting) + COUNT_OF(listing); i++) {
		AUTO_FD int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER);

		CHECK(!WATCHED(capture_count_udp(fd, &count) ||
			       capture_list_closed_ports(fd, &ports)));
		if (i < COUNT_OF(counting))
			CHECK(FAILING(counting[i], EIO, capture_count_udp(fd, &count)));
		else
			CHECK(FAILING(listing[i - COUNT_OF(counting)], EIO,
				      capture_list_closed_ports(fd, &ports)));
	}
	CHECK(FAILING("recv", EAGAIN, capture_count_udp(network.capture_fd, &count)));
}

/* Each value that a rule compares with or masks by, and then what it does. */
static int describe_step(struct nftnl_expr *step, void *text)
{
	const char *name = nftnl_expr_get_str(step, NFTNL_EXPR_NAME);
	const bool compares = !strcmp(name, "cmp"), is_constant = !strcmp(name, "immediate");
	uint32_t len = 0;

	if (is_constant && nftnl_expr_is_set(step, NFTNL_EXPR_IMM_VERDICT)) {
		buf_add_text(text, nftnl_expr_get_u32(step, NFTNL_EXPR_IMM_VERDICT) ? " accept"
										    : " drop");
	} else if (compares || is_constant || !strcmp(name, "bitwise")) {
		const void *value = nftnl_expr_get(step,
						   compares      ? NFTNL_EXPR_CMP_DATA
						   : is_constant ? NFTNL_EXPR_IMM_DATA
								 : NFTNL_EXPR_BITWISE_MASK,
						   &len);

		buf_add_text(text, compares ? " =" : is_constant ? " to " : " &");
		text_add_hex(text, cursor_of(value, len));
	} else if (strcmp(name, "meta") && strcmp(name, "payload")) {
		buf_addf(text, " %s", name);
	}
	return 0;
}

static int describe_rule(const struct nlmsghdr *header, void *lines)
{
	struct nftnl_rule *rule = nftnl_rule_alloc();
	AUTO_BUF struct buf text = { 0 };

	CHECK(nftnl_rule_nlmsg_parse(header, rule) == 0);
	buf_add_text(&text, nftnl_rule_get_str(rule, NFTNL_RULE_CHAIN));
	CHECK(!nftnl_expr_foreach(rule, describe_step, &text) &&
	      !strings_add(lines, buf_text(&text)));
	return MNL_CB_OK;
}

#define IPV6_LOOPBACK "00000000000000000000000000000001"
#define IPV6_SECOND "fd706f7374ff00000000000000000001"

TRIAL(capture, the_kernel_holds_these_rules_and_no_others, .network = true)
{
	const char *const reviewed[] = {
		"sending =06 =14 =00000000 dynset",
		"sending =06 accept",
		"sending =02 =7f accept",
		"sending =0a =" IPV6_LOOPBACK " accept",
		"sending =0a =" IPV6_SECOND " accept",
		"sending =11 =0035 accept",
		"sending =11 counter drop",
		"sending drop",
		"arriving =02 =7f accept",
		"arriving =0a =" IPV6_LOOPBACK " accept",
		"arriving =0a =" IPV6_SECOND " accept",
		"arriving =06 =0035 accept",
		"arriving =02 =06 &12 =02 to 7f000001 to 0c39 tproxy accept",
		"arriving =0a =06 &12 =02 to " IPV6_LOOPBACK " to 0c39 tproxy accept",
	};
	_Alignas(struct nlmsghdr) char bytes[64];
	const struct nlmsghdr *dump =
		nftnl_nlmsg_build_hdr(bytes, NFT_MSG_GETRULE, NFPROTO_UNSPEC, NLM_F_DUMP, 0);
	struct strings lines = { 0 };

	build();
	CHECK(!netlink_talk(network.capture_fd, dump, dump->nlmsg_len, describe_rule, &lines));
	CHECK(lines.count == COUNT_OF(reviewed));
	for (size_t i = 0; i < lines.count; i++)
		CHECK_TEXT(lines.items[i], reviewed[i]);
}

static const char *describe_doors(void)
{
	static const char *const kinds[] = { "http", "socks", "capture", "udp", "tcp", "forward" };
	static struct buf text;

	buf_truncate(&text, 0);
	for (size_t i = 0; i < network.listeners.count; i++) {
		const int fd = network.listeners.fds[i];
		const enum listener_kind kind = network.listeners.items[i].kind;
		char name[INET6_ADDRSTRLEN];
		struct address address;
		uint16_t port;

		CHECK(!socket_address_local(fd, &address, &port));

		const bool v6 = address.len == 16, udp = kind == LISTENER_DNS_UDP;

		CHECK(port == network.listeners.items[i].port && fcntl(fd, F_GETFL) & O_NONBLOCK);
		CHECK(option(fd, SOL_IP, IP_TRANSPARENT) == (kind == LISTENER_CAPTURE));
		CHECK(option(fd, SOL_IP, IP_FREEBIND) == udp);
		CHECK(v6 ? option(fd, SOL_IPV6, IPV6_RECVPKTINFO) == udp
			 : option(fd, SOL_IP, IP_PKTINFO) == udp);
		CHECK(udp || (option(fd, SOL_TCP, TCP_NODELAY) == 1 &&
			      option(fd, SOL_SOCKET, SO_REUSEADDR) == 1 &&
			      option(fd, SOL_TCP, TCP_NOTSENT_LOWAT) > 0));
		buf_addf(&text, "%s %s %u, ", kinds[kind],
			 inet_ntop(v6 ? AF_INET6 : AF_INET, address.bytes, name, sizeof name),
			 port);
	}
	return buf_text(&text);
}

static const char *describe_addresses(void)
{
	static struct buf text;
	struct ifaddrs *all;
	char name[INET6_ADDRSTRLEN];

	CHECK(getifaddrs(&all) == 0);
	for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
		const int family = each->ifa_addr->sa_family;
		const size_t at = family == AF_INET ? offsetof(struct sockaddr_in, sin_addr)
						    : offsetof(struct sockaddr_in6, sin6_addr);

		if (family == AF_PACKET)
			continue;
		buf_addf(&text, "%s/",
			 inet_ntop(family, (char *)each->ifa_addr + at, name, sizeof name));
		buf_addf(&text, "%x ",
			 ((uint8_t *)each->ifa_netmask)[at + (family == AF_INET ? 3 : 15)]);
	}
	return buf_text(&text);
}

#define PLAIN_DOORS                                                                   \
	"http 127.0.0.1 3128, socks 127.0.0.1 1080, udp 0.0.0.0 53, tcp 0.0.0.0 53, " \
	"forward 127.0.0.1 81, forward 127.0.0.1 82, "
#define PLAIN_IPV6_DOORS "udp :: 53, tcp :: 53, forward ::1 81, forward ::1 82, "

TRIAL(network, it_has_these_addresses_and_doors_and_no_others, .network = true)
{
	build();
	CHECK_TEXT(describe_addresses(), "127.0.0.1/0 127.0.1.1/ff fd70:6f73:74ff::1/ff ::1/ff ");
	CHECK_TEXT(describe_doors(),
		   PLAIN_DOORS "capture 127.0.0.1 3129, " PLAIN_IPV6_DOORS "capture ::1 3129, ");
	CHECK_TEXT(text_of("/proc/sys/net/ipv4/tcp_congestion_control"), "reno\n");
	CHECK(listeners_port(&network.listeners, LISTENER_SOCKS) == 1080);
	CHECK(listeners_port(&network.listeners, LISTENER_PUBLISH) == 0);
	listeners_fini(&network.listeners);
	CHECK(network.listeners.count == 0 && reach("127.0.0.1", 3128, SOCK_STREAM, 0));
}

static struct buf sent;
static bool lacks_ipv6;

static bool note_requests(struct call *call)
{
	const struct nlmsghdr *header = call_pointer(call, 1);

	if (!call_is(call, "send") || header->nlmsg_type == RTM_GETLINK)
		return false;
	if (lacks_ipv6 && header->nlmsg_type == RTM_NEWADDR &&
	    *(uint8_t *)mnl_nlmsg_get_payload(header) == AF_INET6)
		return call_gives(call, -EAFNOSUPPORT);
	buf_add(&sent, header, (size_t)call->arguments[2]);
	return false;
}

static const struct {
	bool ipv6, captures;
	const char *doors, *steps;
} kernels[] = {
	{ true, true, PLAIN_DOORS "capture 127.0.0.1 3129, " PLAIN_IPV6_DOORS "capture ::1 3129, ",
	  "0012344" },
	{ false, true, PLAIN_DOORS "capture 127.0.0.1 3129, ", "00234" },
	{ true, false, PLAIN_DOORS PLAIN_IPV6_DOORS, "001" },
	{ false, false, PLAIN_DOORS, "00" },
};

TRIAL(network, it_makes_do_with_the_kernel_and_a_guest_is_told_to_do_the_same, .network = true,
      .rows = COUNT_OF(kernels), .keeps = true)
{
	struct buf script = { 0 }, told = { 0 }, steps = { 0 };
	struct cursor request, counting = { 0 };
	uint8_t step;
	uint64_t count;

	trial_stand_in = note_requests;
	lacks_ipv6 = !kernels[trial_row].ipv6;
	CHECK(!FAILING(kernels[trial_row].captures ? NULL : "socket#2", EPROTONOSUPPORT,
		       network_build(&forward, &cause, &network)));
	if (trial_row == 0)
		need_ipv6_and_capture();
	CHECK_TEXT(describe_doors(), kernels[trial_row].doors);
	CHECK(kernels[trial_row].captures || strstr(network.no_capture.text, "not supported"));
	CHECK(reach("192.0.2.1", 80, SOCK_STREAM, 0) ==
	      (kernels[trial_row].captures ? 0 : ENETUNREACH));
	CHECK(!network_write_script(&network, &script));
	for (struct cursor rest = buf_view(&script); !cursor_u8(&rest, &step);) {
		CHECK(!cursor_counted(&rest, 4, &request));
		buf_addf(&steps, "%u", step);
		if (step == NETWORK_COUNTING)
			counting = request;
		else
			buf_add_cursor(&told, request);
	}
	CHECK_TEXT(buf_text(&steps), kernels[trial_row].steps);
	CHECK(told.len == sent.len && cursor_equal(buf_view(&told), buf_view(&sent)));
	buf_truncate(&sent, 0);
	CHECK(!counting.left || !WATCHED(capture_count_udp(network.capture_fd, &count)));
	CHECK(cursor_equal(counting, buf_view(&sent)));
}

TRIAL(network, no_script_is_written_with_a_part_missing, .rows = 2, .sweeps = true,
      .unexplained = "nftnl_expr_alloc,nftnl_expr_set_str")
{
	const struct network like = { .ipv6 = true, .capture_fd = trial_row ? 9 : -1 };
	AUTO_BUF struct buf script = { 0 };

	if (SUCCEEDS_QUIETLY(network_write_script(&like, &script)))
		CHECK(script.len > 0);
}

TRIAL(network, a_step_that_fails_stops_it_or_turns_capture_off, .network = true, .rows = 9,
      .keeps = true)
{
	static const struct {
		const char *failing, *said;
	} rows[] = {
		{ "socket", "cannot bring up" },
		{ "send", "cannot bring up" },
		{ "send#2", "cannot bring up" },
		{ "send#3", "cannot list the job's network interfaces" },
		{ "send#5", "" },
		{ "nftnl_rule_alloc", "" },
		{ "send#6", "cannot add the job's route" },
		{ "bind", "cannot listen on port 3128" },
		{ "bind#8", "cannot listen on port 53" },
	};
	const err_t err = (err_t)FAILING(rows[trial_row].failing, EIO,
					 network_build(&forward, &cause, &network));

	CHECK(*rows[trial_row].said ? err == ERR_SYS : err == ERR_NONE && network.capture_fd < 0);
	CHECK_SAID(rows[trial_row].said);
	CHECK(strstr(err ? cause.text : network.no_capture.text, "Input/output error"));
}

static bool binds_nowhere(struct call *call)
{
	return call_is(call, "bind,listen") && call_gives(call, 0);
}

TRIAL(listeners, each_option_is_set_or_the_port_is_named, .rows = 2, .sweeps = true,
      .survived = "setsockopt")
{
	struct listeners listeners = { 0 };

	if (socket(AF_INET6, SOCK_STREAM, 0) < 0)
		trial_skip("this kernel lacks IPv6");
	trial_stand_in = binds_nowhere;
	if (SUCCEEDS(listeners_add_doors(&listeners, trial_row ? AF_INET6 : AF_INET, &forward,
					 false, &cause)) &&
	    trial_struck(NULL)) {
		unsigned unlimited = 0;

		/* Only the limit on unsent bytes may be done without. */
		for (size_t i = 0; i < listeners.count; i++)
			unlimited += option(listeners.fds[i], SOL_TCP, TCP_NOTSENT_LOWAT) == 0;
		CHECK(unlimited == 1);
	}
	listeners_fini(&listeners);
}

TRIAL(listeners, a_port_is_picked_or_its_remedy_is_given, .network = true, .keeps = true)
{
	struct listeners listeners = { 0 };

	CHECK(FAILING("getsockname", EIO,
		      listeners_add(&listeners, LISTENER_DNS_TCP, AF_INET, 0, &cause)));
	CHECK(FAILING("setsockopt", EIO,
		      listeners_add(&listeners, LISTENER_CAPTURE, AF_INET, 1, &cause)));
	CHECK_SAID("cannot listen on port 1: Input/output error");
	CHECK(!listeners_add(&listeners, LISTENER_DNS_TCP, AF_INET, 0, &cause));
	CHECK(listeners.count == 1 && listeners_port(&listeners, LISTENER_DNS_TCP) >= 1024);
	listeners.items[1] = (struct listener){ LISTENER_HTTP, 1 };
	CHECK(listeners_port(&listeners, LISTENER_HTTP) == 0);
	CHECK(strstr(listeners_remedy(EACCES, true), "from 1024 up"));
	CHECK(strstr(listeners_remedy(EADDRINUSE, true), "of the job's"));
	CHECK(strstr(listeners_remedy(EADDRINUSE, false), "of the host's"));
}

Test(listeners, a_list_is_read_whole_with_a_descriptor_for_each)
{
	const struct listeners two = { 2,
				       { { LISTENER_HTTP, 258 }, { LISTENER_PUBLISH, 7 } },
				       { 0 } };
	const struct channel both = { .fds = { 30, 31 }, .fd_count = 2 };
	AUTO_BUF struct buf text = { 0 };
	bool right = true;

	listeners_put(&two, &text);
	/* Each prefix and the whole, then too little room, too few descriptors and no such kind. */
	for (size_t turn = 0; turn <= text.len + 3; turn++) {
		struct listeners got = { .count = LISTENERS_MAX - (turn == text.len + 1 ? 1 : 2) };
		struct cursor in = cursor_of(buf_text(&text), turn < text.len ? turn : text.len);
		struct channel from = both;

		from.fd_count -= turn == text.len + 2;
		text.store[text.start + 4] =
			turn == text.len + 3 ? LISTENER_KINDS : LISTENER_PUBLISH;
		right &= (listeners_get(&in, &from, &got) == ERR_NONE) == (turn == text.len);
		right &= turn != text.len ||
			 (!memcmp(got.fds + LISTENERS_MAX - 2, both.fds, 2 * sizeof(int)) &&
			  got.items[LISTENERS_MAX - 2].port == 258 &&
			  got.items[LISTENERS_MAX - 1].kind == LISTENER_PUBLISH);
		cr_assert(right, "turn %zu", turn);
	}
}
