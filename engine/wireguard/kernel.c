/* The kernel's own WireGuard, which an ordinary user may ask for in a network of their own. */
#include "base/fd.h"
#include "path/socket_address.h"
#include "wireguard/link.h"

#include <errno.h>
#include <linux/genetlink.h>
#include <linux/rtnetlink.h>
#include <linux/wireguard.h>

struct device {
	int netlink;
	uint16_t family;
	struct link_request request;
};

static err_t add_link(void)
{
	AUTO_FD int netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	const struct ifinfomsg link = { 0 };
	struct link_request request;
	struct nlmsghdr *header = link_request_begin(
		&request, RTM_NEWLINK, NLM_F_CREATE | NLM_F_EXCL, cursor_of(&link, sizeof link));

	mnl_attr_put_strz(header, IFLA_IFNAME, LINK_NAME);

	struct nlattr *kind = mnl_attr_nest_start(header, IFLA_LINKINFO);

	mnl_attr_put_strz(header, IFLA_INFO_KIND, WG_GENL_NAME);
	mnl_attr_nest_end(header, kind);
	return netlink < 0 ? ERR_SYS : link_request_send(netlink, header);
}

static int note_family(const struct nlattr *attribute, void *family)
{
	if (mnl_attr_get_type(attribute) == CTRL_ATTR_FAMILY_ID)
		*(uint16_t *)family = mnl_attr_get_u16(attribute);
	return MNL_CB_OK;
}

static int read_family(const struct nlmsghdr *header, void *family)
{
	return mnl_attr_parse(header, sizeof(struct genlmsghdr), note_family, family);
}

static err_t find_family(struct device *device)
{
	const struct genlmsghdr body = { .cmd = CTRL_CMD_GETFAMILY, .version = 1 };
	struct nlmsghdr *header = link_request_begin(&device->request, GENL_ID_CTRL, 0,
						     cursor_of(&body, sizeof body));

	mnl_attr_put_strz(header, CTRL_ATTR_FAMILY_NAME, WG_GENL_NAME);
	return netlink_talk(device->netlink, header, header->nlmsg_len, read_family,
			    &device->family);
}

static struct nlmsghdr *begin_change(struct device *device)
{
	const struct genlmsghdr body = { .cmd = WG_CMD_SET_DEVICE, .version = WG_GENL_VERSION };
	struct nlmsghdr *header = link_request_begin(&device->request, device->family, 0,
						     cursor_of(&body, sizeof body));

	mnl_attr_put_strz(header, WGDEVICE_A_IFNAME, LINK_NAME);
	return header;
}

static void put_settings(struct nlmsghdr *header, const struct peer *peer, size_t index)
{
	const struct address loopback = socket_address_loopback(AF_INET);
	const struct socket_address relay =
		socket_address_of(&loopback, (uint16_t)(LINK_FIRST_PEER_PORT + index));

	mnl_attr_put(header, WGPEER_A_PRESHARED_KEY, WG_KEY_LEN, peer->preshared_key);
	mnl_attr_put(header, WGPEER_A_ENDPOINT, relay.len, &relay.any);
	mnl_attr_put_u16(header, WGPEER_A_PERSISTENT_KEEPALIVE_INTERVAL,
			 link_keepalive_seconds(peer));
}

static void put_network(struct nlmsghdr *header, const struct allowed_network *network)
{
	struct nlattr *list = mnl_attr_nest_start(header, WGPEER_A_ALLOWEDIPS);
	struct nlattr *item = mnl_attr_nest_start(header, 0);

	mnl_attr_put_u16(header, WGALLOWEDIP_A_FAMILY,
			 network->first.len == 4 ? AF_INET : AF_INET6);
	mnl_attr_put(header, WGALLOWEDIP_A_IPADDR, network->first.len, network->first.bytes);
	mnl_attr_put_u8(header, WGALLOWEDIP_A_CIDR_MASK, network->bits);
	mnl_attr_nest_end(header, item);
	mnl_attr_nest_end(header, list);
}

/* Adds the peer, or else one network to it. */
static err_t set_peer(struct device *device, const struct wireguard *config, size_t index,
		      const struct allowed_network *network)
{
	struct nlmsghdr *header = begin_change(device);
	struct nlattr *list = mnl_attr_nest_start(header, WGDEVICE_A_PEERS);
	struct nlattr *item = mnl_attr_nest_start(header, 0);

	mnl_attr_put(header, WGPEER_A_PUBLIC_KEY, WG_KEY_LEN, config->peers[index].public_key);
	if (network)
		put_network(header, network);
	else
		put_settings(header, &config->peers[index], index);
	mnl_attr_nest_end(header, item);
	mnl_attr_nest_end(header, list);
	return link_request_send(device->netlink, header);
}

static err_t configure(struct device *device, const struct wireguard *config)
{
	TRY(find_family(device));

	struct nlmsghdr *header = begin_change(device);

	mnl_attr_put(header, WGDEVICE_A_PRIVATE_KEY, WG_KEY_LEN, config->private_key);
	mnl_attr_put_u16(header, WGDEVICE_A_LISTEN_PORT, LINK_PORT);
	TRY(link_request_send(device->netlink, header));
	for (size_t i = 0; i < config->peer_count; i++)
		TRY(set_peer(device, config, i, NULL));
	for (size_t i = 0; i < config->network_count; i++)
		TRY(set_peer(device, config, config->networks[i].peer, &config->networks[i]));
	return ERR_NONE;
}

err_t kernel_link_make(const struct wireguard *config, struct why *why)
{
	if (add_link() != ERR_NONE)
		return FAIL(why, ERR_REFUSED, "the kernel makes no WireGuard link (%s)",
			    errno == EOPNOTSUPP ? "it has no such module" : strerror(errno));

	AUTO_FD int netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_GENERIC);
	struct device device = { .netlink = netlink };

	if (netlink < 0 || configure(&device, config) != ERR_NONE)
		return FAIL_SYS(why, "cannot configure the kernel's WireGuard link");
	return ERR_NONE;
}
