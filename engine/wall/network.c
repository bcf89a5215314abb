#include "wall/network.h"

#include "base/fd.h"
#include "path/socket_address.h"
#include "wall/capture.h"
#include "wall/netlink.h"

#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>

enum { LOOPBACK_INDEX = 1, REQUEST_BYTES = 256 };

/* glibc's AI_ADDRCONFIG finds no name at all unless a family has an address besides localhost. */
static const struct address second_ipv4 = { 4, { 127, 0, 1, 1 } };

struct request {
	_Alignas(struct nlmsghdr) char bytes[REQUEST_BYTES];
};

static struct nlmsghdr *begin(struct request *request, uint16_t type, uint16_t flags,
			      const void *body, size_t body_len)
{
	struct nlmsghdr *header = mnl_nlmsg_put_header(request->bytes);

	header->nlmsg_type = type;
	header->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
	memcpy(mnl_nlmsg_put_extra_header(header, body_len), body, body_len);
	return header;
}

static err_t ask(int fd, const struct nlmsghdr *header)
{
	return netlink_talk(fd, header, header->nlmsg_len, NULL, NULL);
}

static int count_interface(const struct nlmsghdr *header, void *others)
{
	const struct ifinfomsg *link = mnl_nlmsg_get_payload(header);

	if (link->ifi_index != LOOPBACK_INDEX)
		++*(unsigned *)others;
	return MNL_CB_OK;
}

static err_t require_loopback_alone(int fd, struct why *why)
{
	const struct ifinfomsg all = { 0 };
	struct request request;
	const struct nlmsghdr *header = begin(&request, RTM_GETLINK, NLM_F_DUMP, &all, sizeof all);
	unsigned others = 0;

	if (netlink_talk(fd, header, header->nlmsg_len, count_interface, &others) != ERR_NONE)
		return FAIL_SYS(why, "cannot list the job's network interfaces");
	if (others > 0)
		return FAIL(why, ERR_REFUSED,
			    "the job's network has an interface other than loopback. If a tunnel "
			    "module "
			    "adds it (sit0, tunl0), run: sudo sysctl "
			    "net.core.fb_tunnels_only_for_init_net=1");
	return ERR_NONE;
}

static struct nlmsghdr *bring_up(struct request *request)
{
	const struct ifinfomsg link = { .ifi_index = LOOPBACK_INDEX,
					.ifi_flags = IFF_UP,
					.ifi_change = IFF_UP };

	return begin(request, RTM_NEWLINK, 0, &link, sizeof link);
}

static struct nlmsghdr *add_address(struct request *request, const struct address *address)
{
	const struct ifaddrmsg body = {
		.ifa_family = address->len == 4 ? AF_INET : AF_INET6,
		.ifa_prefixlen = (uint8_t)(8 * address->len),
		.ifa_flags = IFA_F_NODAD,
		.ifa_scope = RT_SCOPE_HOST,
		.ifa_index = LOOPBACK_INDEX,
	};
	struct nlmsghdr *header = begin(request, RTM_NEWADDR, NLM_F_CREATE, &body, sizeof body);

	mnl_attr_put(header, IFA_LOCAL, address->len, address->bytes);
	return header;
}

/* Makes every address local, so that the capture rules see what is sent to it. */
static struct nlmsghdr *route_all_to_loopback(struct request *request, int family)
{
	const struct address source = socket_address_loopback(family);
	const struct rtmsg body = {
		.rtm_family = (uint8_t)family,
		.rtm_table = RT_TABLE_LOCAL,
		.rtm_protocol = RTPROT_STATIC,
		.rtm_scope = RT_SCOPE_HOST,
		.rtm_type = RTN_LOCAL,
	};
	struct nlmsghdr *header = begin(request, RTM_NEWROUTE, NLM_F_CREATE, &body, sizeof body);

	mnl_attr_put_u32(header, RTA_OIF, LOOPBACK_INDEX);
	mnl_attr_put(header, RTA_PREFSRC, source.len, source.bytes);
	return header;
}

static err_t listen_in(struct network *network, int family, int fd, const struct port_map *forward,
		       struct why *why)
{
	const bool captures = network->capture_fd >= 0;
	struct request request;

	if (captures && ask(fd, route_all_to_loopback(&request, family)) != ERR_NONE)
		return FAIL_SYS(why, "cannot add the job's route");
	return listeners_add_doors(&network->listeners, family, forward, captures, why);
}

err_t network_build(const struct port_map *forward, struct why *why, struct network *out)
{
	AUTO_FD int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	struct request request;

	*out = (struct network){ .capture_fd = -1 };
	if (fd < 0 || ask(fd, bring_up(&request)) != ERR_NONE ||
	    ask(fd, add_address(&request, &second_ipv4)) != ERR_NONE)
		return FAIL_SYS(why, "cannot bring up the job's loopback interface");
	TRY(require_loopback_alone(fd, why));
	/* Of this namespace only. A host's BBR would pace each packet, with no link to protect. */
	(void)!fd_write_file(AT_FDCWD, "/proc/sys/net/ipv4/tcp_congestion_control", "reno");
	out->ipv6 = ask(fd, add_address(&request, &NETWORK_SECOND_IPV6)) == ERR_NONE;
	if (capture_install(out->ipv6, &out->capture_fd) != ERR_NONE)
		why_format_errno(&out->no_capture, "the kernel refused the nftables rules");
	TRY(listen_in(out, AF_INET, fd, forward, why));
	return out->ipv6 ? listen_in(out, AF_INET6, fd, forward, why) : ERR_NONE;
}

static void add_step(struct buf *script, enum network_step step, struct cursor request)
{
	buf_add_u8(script, (uint8_t)step);
	buf_add_u32(script, (uint32_t)request.left);
	buf_add_cursor(script, request);
}

static void add_routing(struct buf *script, enum network_step step, const struct nlmsghdr *header)
{
	add_step(script, step, cursor_of(header, header->nlmsg_len));
}

err_t network_write_script(const struct network *like, struct buf *script)
{
	AUTO_BUF struct buf rules = { 0 };
	AUTO_BUF struct buf counting = { 0 };
	struct request request;

	add_routing(script, NETWORK_LOOPBACK, bring_up(&request));
	add_routing(script, NETWORK_LOOPBACK, add_address(&request, &second_ipv4));
	if (like->ipv6)
		add_routing(script, NETWORK_IPV6, add_address(&request, &NETWORK_SECOND_IPV6));
	if (like->capture_fd < 0)
		return buf_status(script);
	TRY(capture_write_requests(like->ipv6, &rules, &counting));
	add_step(script, NETWORK_RULES, buf_view(&rules));
	add_step(script, NETWORK_COUNTING, buf_view(&counting));
	add_routing(script, NETWORK_ROUTE, route_all_to_loopback(&request, AF_INET));
	if (like->ipv6)
		add_routing(script, NETWORK_ROUTE, route_all_to_loopback(&request, AF_INET6));
	return buf_status(script);
}
