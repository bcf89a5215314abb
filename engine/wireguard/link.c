#include "wireguard/link.h"

#include "base/fd.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <net/if.h>

enum { LOOPBACK_INDEX = 1 };

struct nlmsghdr *link_request_begin(struct link_request *request, uint16_t type, uint16_t flags,
				    struct cursor body)
{
	struct nlmsghdr *header = mnl_nlmsg_put_header(request->bytes);

	header->nlmsg_type = type;
	header->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
	memcpy(mnl_nlmsg_put_extra_header(header, body.left), body.at, body.left);
	return header;
}

err_t link_request_send(int netlink, struct nlmsghdr *header)
{
	const err_t err = netlink_talk(netlink, header, header->nlmsg_len, NULL, NULL);

	explicit_bzero(header, header->nlmsg_len);
	return err;
}

/* An `mtu` of 0 leaves it as it is. */
static err_t set_link(int netlink, unsigned index, unsigned flags, uint16_t mtu)
{
	const struct ifinfomsg link = { .ifi_index = (int)index,
					.ifi_flags = flags,
					.ifi_change = IFF_UP };
	struct link_request request;
	struct nlmsghdr *header =
		link_request_begin(&request, RTM_NEWLINK, 0, cursor_of(&link, sizeof link));

	if (mtu)
		mnl_attr_put_u32(header, IFLA_MTU, mtu);
	return link_request_send(netlink, header);
}

static err_t add_address(int netlink, unsigned index, const struct address *address)
{
	const struct ifaddrmsg body = { .ifa_family = address->len == 4 ? AF_INET : AF_INET6,
					.ifa_prefixlen = (uint8_t)(8 * address->len),
					.ifa_flags = IFA_F_NODAD,
					.ifa_index = index };
	struct link_request request;
	struct nlmsghdr *header = link_request_begin(&request, RTM_NEWADDR, NLM_F_CREATE,
						     cursor_of(&body, sizeof body));

	mnl_attr_put(header, IFA_LOCAL, address->len, address->bytes);
	return link_request_send(netlink, header);
}

/* The link itself drops what is outside AllowedIPs, and there is no other to route it to. */
static err_t route_all(int netlink, unsigned index, const struct address *own)
{
	const struct rtmsg body = { .rtm_family = own->len == 4 ? AF_INET : AF_INET6,
				    .rtm_table = RT_TABLE_MAIN,
				    .rtm_protocol = RTPROT_STATIC,
				    .rtm_scope = RT_SCOPE_LINK,
				    .rtm_type = RTN_UNICAST };
	struct link_request request;
	struct nlmsghdr *header =
		link_request_begin(&request, RTM_NEWROUTE, NLM_F_CREATE | NLM_F_REPLACE,
				   cursor_of(&body, sizeof body));

	mnl_attr_put_u32(header, RTA_OIF, index);
	return link_request_send(netlink, header);
}

static err_t add_addresses(int netlink, unsigned index, const struct addresses *addresses,
			   struct why *why)
{
	size_t added = 0;

	for (const struct address *own = addresses->items;
	     own < addresses->items + addresses->count; own++) {
		char text[ADDRESS_TEXT_SIZE];

		if (!add_address(netlink, index, own) && !route_all(netlink, index, own)) {
			added++;
			continue;
		}
		address_format(own, text);
		why_format_errno(why, "cannot give the link the address %s", text);
		/* Where IPv6 is off, or the MTU too small for it, its connections fail at once. */
		if (own->len == 4 ||
		    (errno != EOPNOTSUPP && errno != EACCES && errno != EINVAL && errno != ENOBUFS))
			return ERR_SYS;
	}
	return added > 0 ? ERR_NONE : ERR_SYS;
}

err_t link_bring_loopback_up(struct why *why)
{
	AUTO_FD int netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);

	if (netlink < 0 || set_link(netlink, LOOPBACK_INDEX, IFF_UP, 0))
		return FAIL_SYS(why, "cannot bring the tunnel's loopback up");
	return ERR_NONE;
}

err_t link_bring_up(const struct wireguard *config, struct why *why)
{
	AUTO_FD int netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	const unsigned index = netlink < 0 ? 0 : if_nametoindex(LINK_NAME);

	if (index == 0 || set_link(netlink, index, IFF_UP, config->mtu))
		return FAIL_SYS(why, "cannot bring the link up");
	return add_addresses(netlink, index, &config->addresses, why);
}
