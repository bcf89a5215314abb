#include "wall/capture.h"

#include "base/fd.h"
#include "path/socket_address.h"
#include "wall/netlink.h"
#include "wall/network.h"

#include <libnftnl/expr.h>
#include <libnftnl/rule.h>
#include <libnftnl/set.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <netinet/tcp.h>

#define TABLE "postern"
#define SENDING "sending"
#define ARRIVING "arriving"
#define CLOSED_PORTS "closed"

enum {
	MANGLE_PRIORITY = -150,
	IPV4_DESTINATION_AT = 16,
	IPV6_DESTINATION_AT = 24,
	PORT_AT = 2,
	TCP_SEQUENCE_AT = 4,
	TCP_FLAGS_AT = 13,
};

enum action { ACCEPT, DROP, COUNT_AND_DROP, TO_DOORS, NOTE_CLOSED_PORT };

/* A zero member matches anything. */
static const struct rule {
	const char *chain;
	uint8_t family, protocol;
	bool to_loopback, to_second_address, to_dns;
	enum action action;
} rules[] = {
	{ SENDING, .protocol = IPPROTO_TCP, .action = NOTE_CLOSED_PORT },
	/* A drop on the way out gives the sender EPERM, so QUIC falls back with no wait. */
	{ SENDING, .protocol = IPPROTO_TCP, .action = ACCEPT },
	{ SENDING, NFPROTO_IPV4, .to_loopback = true, .action = ACCEPT },
	{ SENDING, NFPROTO_IPV6, .to_loopback = true, .action = ACCEPT },
	{ SENDING, NFPROTO_IPV6, .to_second_address = true, .action = ACCEPT },
	{ SENDING, .protocol = IPPROTO_UDP, .to_dns = true, .action = ACCEPT },
	{ SENDING, .protocol = IPPROTO_UDP, .action = COUNT_AND_DROP },
	{ SENDING, .action = DROP },
	{ ARRIVING, NFPROTO_IPV4, .to_loopback = true, .action = ACCEPT },
	{ ARRIVING, NFPROTO_IPV6, .to_loopback = true, .action = ACCEPT },
	{ ARRIVING, NFPROTO_IPV6, .to_second_address = true, .action = ACCEPT },
	{ ARRIVING, .protocol = IPPROTO_TCP, .to_dns = true, .action = ACCEPT },
	{ ARRIVING, NFPROTO_IPV4, IPPROTO_TCP, .action = TO_DOORS },
	{ ARRIVING, NFPROTO_IPV6, IPPROTO_TCP, .action = TO_DOORS },
};

/* Adds an expression to the rule, which then owns it. */
static err_t add(struct nftnl_rule *rule, const char *kind, struct nftnl_expr **out)
{
	*out = nftnl_expr_alloc(kind);
	if (!*out)
		return ERR_MEMORY;
	nftnl_rule_add_expr(rule, *out);
	return ERR_NONE;
}

static err_t expect(struct nftnl_rule *rule, const void *value, uint32_t len)
{
	struct nftnl_expr *compare;

	TRY(add(rule, "cmp", &compare));
	nftnl_expr_set_u32(compare, NFTNL_EXPR_CMP_SREG, NFT_REG_1);
	nftnl_expr_set_u32(compare, NFTNL_EXPR_CMP_OP, NFT_CMP_EQ);
	nftnl_expr_set(compare, NFTNL_EXPR_CMP_DATA, value, len);
	return ERR_NONE;
}

static err_t match_meta(struct nftnl_rule *rule, uint32_t key, uint8_t value)
{
	struct nftnl_expr *meta;

	TRY(add(rule, "meta", &meta));
	nftnl_expr_set_u32(meta, NFTNL_EXPR_META_KEY, key);
	nftnl_expr_set_u32(meta, NFTNL_EXPR_META_DREG, NFT_REG_1);
	return expect(rule, &value, sizeof value);
}

static err_t load(struct nftnl_rule *rule, uint32_t header, uint32_t offset, uint32_t len)
{
	struct nftnl_expr *payload;

	TRY(add(rule, "payload", &payload));
	nftnl_expr_set_u32(payload, NFTNL_EXPR_PAYLOAD_BASE, header);
	nftnl_expr_set_u32(payload, NFTNL_EXPR_PAYLOAD_OFFSET, offset);
	nftnl_expr_set_u32(payload, NFTNL_EXPR_PAYLOAD_LEN, len);
	nftnl_expr_set_u32(payload, NFTNL_EXPR_PAYLOAD_DREG, NFT_REG_1);
	return ERR_NONE;
}

static err_t match_first_syn(struct nftnl_rule *rule)
{
	const uint8_t looked_at = TH_SYN | TH_ACK, wanted = TH_SYN, zero = 0;
	struct nftnl_expr *mask;

	TRY(load(rule, NFT_PAYLOAD_TRANSPORT_HEADER, TCP_FLAGS_AT, 1));
	TRY(add(rule, "bitwise", &mask));
	nftnl_expr_set_u32(mask, NFTNL_EXPR_BITWISE_SREG, NFT_REG_1);
	nftnl_expr_set_u32(mask, NFTNL_EXPR_BITWISE_DREG, NFT_REG_1);
	nftnl_expr_set_u32(mask, NFTNL_EXPR_BITWISE_LEN, 1);
	nftnl_expr_set(mask, NFTNL_EXPR_BITWISE_MASK, &looked_at, 1);
	nftnl_expr_set(mask, NFTNL_EXPR_BITWISE_XOR, &zero, 1);
	return expect(rule, &wanted, 1);
}

static err_t set_register(struct nftnl_rule *rule, uint32_t number, const void *value, uint32_t len)
{
	struct nftnl_expr *constant;

	TRY(add(rule, "immediate", &constant));
	nftnl_expr_set_u32(constant, NFTNL_EXPR_IMM_DREG, number);
	nftnl_expr_set(constant, NFTNL_EXPR_IMM_DATA, value, len);
	return ERR_NONE;
}

static err_t send_to_doors(struct nftnl_rule *rule, uint8_t family, const struct address *loopback)
{
	const uint16_t port = htons(CAPTURE_PORT);
	struct nftnl_expr *tproxy;

	/* Later packets find the accepted socket by themselves. */
	TRY(match_first_syn(rule));
	TRY(set_register(rule, NFT_REG_1, loopback->bytes, loopback->len));
	TRY(set_register(rule, NFT_REG_2, &port, sizeof port));
	TRY(add(rule, "tproxy", &tproxy));
	nftnl_expr_set_u32(tproxy, NFTNL_EXPR_TPROXY_FAMILY, family);
	nftnl_expr_set_u32(tproxy, NFTNL_EXPR_TPROXY_REG_ADDR, NFT_REG_1);
	nftnl_expr_set_u32(tproxy, NFTNL_EXPR_TPROXY_REG_PORT, NFT_REG_2);
	return ERR_NONE;
}

/* RFC 9293 section 3.10.7.1: a closed port answers a SYN with a reset whose sequence number is 0.
 */
static err_t note_closed_port(struct nftnl_rule *rule)
{
	const uint8_t flags = TH_RST | TH_ACK;
	const uint32_t sequence = 0;
	struct nftnl_expr *addition;

	TRY(load(rule, NFT_PAYLOAD_TRANSPORT_HEADER, TCP_FLAGS_AT, sizeof flags));
	TRY(expect(rule, &flags, sizeof flags));
	TRY(load(rule, NFT_PAYLOAD_TRANSPORT_HEADER, TCP_SEQUENCE_AT, sizeof sequence));
	TRY(expect(rule, &sequence, sizeof sequence));
	TRY(load(rule, NFT_PAYLOAD_TRANSPORT_HEADER, 0, sizeof(uint16_t)));
	TRY(add(rule, "dynset", &addition));
	nftnl_expr_set_u32(addition, NFTNL_EXPR_DYNSET_SREG_KEY, NFT_REG_1);
	nftnl_expr_set_u32(addition, NFTNL_EXPR_DYNSET_OP, NFT_DYNSET_OP_ADD);
	return nftnl_expr_set_str(addition, NFTNL_EXPR_DYNSET_SET_NAME, CLOSED_PORTS) < 0
		       ? ERR_MEMORY
		       : ERR_NONE;
}

static err_t express(const struct rule *row, struct nftnl_rule *rule)
{
	const bool v4 = row->family == NFPROTO_IPV4;
	const struct address loopback = socket_address_loopback(v4 ? AF_INET : AF_INET6);
	const uint32_t loopback_bytes = v4 ? 1 : 16;
	const uint16_t dns_port = htons(DNS_PORT);
	struct nftnl_expr *last;

	if (row->family)
		TRY(match_meta(rule, NFT_META_NFPROTO, row->family));
	if (row->protocol)
		TRY(match_meta(rule, NFT_META_L4PROTO, row->protocol));
	if (row->to_loopback) {
		TRY(load(rule, NFT_PAYLOAD_NETWORK_HEADER,
			 v4 ? IPV4_DESTINATION_AT : IPV6_DESTINATION_AT, loopback_bytes));
		TRY(expect(rule, loopback.bytes, loopback_bytes));
	}
	if (row->to_second_address) {
		TRY(load(rule, NFT_PAYLOAD_NETWORK_HEADER, IPV6_DESTINATION_AT, loopback.len));
		TRY(expect(rule, NETWORK_SECOND_IPV6.bytes, loopback.len));
	}
	if (row->to_dns) {
		TRY(load(rule, NFT_PAYLOAD_TRANSPORT_HEADER, PORT_AT, sizeof dns_port));
		TRY(expect(rule, &dns_port, sizeof dns_port));
	}
	if (row->action == NOTE_CLOSED_PORT)
		return note_closed_port(rule);
	if (row->action == TO_DOORS)
		TRY(send_to_doors(rule, row->family, &loopback));
	if (row->action == COUNT_AND_DROP)
		TRY(add(rule, "counter", &last));
	TRY(add(rule, "immediate", &last));
	nftnl_expr_set_u32(last, NFTNL_EXPR_IMM_DREG, NFT_REG_VERDICT);
	nftnl_expr_set_u32(last, NFTNL_EXPR_IMM_VERDICT,
			   row->action == ACCEPT || row->action == TO_DOORS ? NF_ACCEPT : NF_DROP);
	return ERR_NONE;
}

/* The whole set is one transaction, of about 3 KiB. */
struct batch {
	_Alignas(struct nlmsghdr) char bytes[NETLINK_BUFFER_BYTES];
	size_t len;
};

static struct nlmsghdr *begin(struct batch *batch, uint16_t type, uint16_t flags)
{
	REQUIRE(batch->len < sizeof batch->bytes / 2);
	return nftnl_nlmsg_build_hdr(batch->bytes + batch->len, type, NFPROTO_INET, flags, 0);
}

static void put_table(struct batch *batch)
{
	struct nlmsghdr *header = begin(batch, NFT_MSG_NEWTABLE, NLM_F_CREATE | NLM_F_ACK);

	mnl_attr_put_strz(header, NFTA_TABLE_NAME, TABLE);
	batch->len += header->nlmsg_len;
}

static void put_chain(struct batch *batch, const char *name, uint32_t hook)
{
	struct nlmsghdr *header = begin(batch, NFT_MSG_NEWCHAIN, NLM_F_CREATE);

	mnl_attr_put_strz(header, NFTA_CHAIN_TABLE, TABLE);
	mnl_attr_put_strz(header, NFTA_CHAIN_NAME, name);
	mnl_attr_put_strz(header, NFTA_CHAIN_TYPE, "filter");

	struct nlattr *nest = mnl_attr_nest_start(header, NFTA_CHAIN_HOOK);

	mnl_attr_put_u32(header, NFTA_HOOK_HOOKNUM, htonl(hook));
	mnl_attr_put_u32(header, NFTA_HOOK_PRIORITY, htonl((uint32_t)MANGLE_PRIORITY));
	mnl_attr_nest_end(header, nest);
	batch->len += header->nlmsg_len;
}

static void put_closed_ports(struct batch *batch)
{
	struct nlmsghdr *header = begin(batch, NFT_MSG_NEWSET, NLM_F_CREATE);

	mnl_attr_put_strz(header, NFTA_SET_TABLE, TABLE);
	mnl_attr_put_strz(header, NFTA_SET_NAME, CLOSED_PORTS);
	mnl_attr_put_u32(header, NFTA_SET_ID, htonl(1));
	mnl_attr_put_u32(header, NFTA_SET_FLAGS, htonl(NFT_SET_EVAL));
	mnl_attr_put_u32(header, NFTA_SET_KEY_LEN, htonl(sizeof(uint16_t)));

	struct nlattr *nest = mnl_attr_nest_start(header, NFTA_SET_DESC);

	mnl_attr_put_u32(header, NFTA_SET_DESC_SIZE, htonl(CAPTURE_MAX_CLOSED_PORTS));
	mnl_attr_nest_end(header, nest);
	batch->len += header->nlmsg_len;
}

static err_t put_rule(struct batch *batch, const struct rule *row)
{
	struct nlmsghdr *header = begin(batch, NFT_MSG_NEWRULE, NLM_F_CREATE | NLM_F_APPEND);
	struct nftnl_rule *rule = nftnl_rule_alloc();

	if (!rule)
		return ERR_MEMORY;

	const err_t err = express(row, rule);

	mnl_attr_put_strz(header, NFTA_RULE_TABLE, TABLE);
	mnl_attr_put_strz(header, NFTA_RULE_CHAIN, row->chain);
	nftnl_rule_nlmsg_build_payload(header, rule);
	nftnl_rule_free(rule);
	batch->len += header->nlmsg_len;
	return err;
}

static void put_mark(struct batch *batch, struct nlmsghdr *(*mark)(char *, uint32_t))
{
	batch->len += mark(batch->bytes + batch->len, 0)->nlmsg_len;
}

static err_t put_all(struct batch *batch, bool ipv6)
{
	put_mark(batch, nftnl_batch_begin);
	put_table(batch);
	put_closed_ports(batch);
	put_chain(batch, SENDING, NF_INET_LOCAL_OUT);
	put_chain(batch, ARRIVING, NF_INET_PRE_ROUTING);
	for (size_t i = 0; i < COUNT_OF(rules); i++)
		if (ipv6 || rules[i].family != NFPROTO_IPV6)
			TRY(put_rule(batch, &rules[i]));
	put_mark(batch, nftnl_batch_end);
	return ERR_NONE;
}

err_t capture_install(bool ipv6, int *fd)
{
	AUTO_FD int netfilter = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER);
	struct batch batch = { .len = 0 };

	if (netfilter < 0)
		return ERR_SYS;
	TRY(put_all(&batch, ipv6));
	TRY(netlink_talk(netfilter, batch.bytes, batch.len, NULL, NULL));
	*fd = fd_move(&netfilter);
	return ERR_NONE;
}

static int read_counter(struct nftnl_expr *expression, void *count)
{
	if (!strcmp(nftnl_expr_get_str(expression, NFTNL_EXPR_NAME), "counter"))
		*(uint64_t *)count = nftnl_expr_get_u64(expression, NFTNL_EXPR_CTR_PACKETS);
	return 0;
}

static int read_rule(const struct nlmsghdr *header, void *count)
{
	struct nftnl_rule *rule = nftnl_rule_alloc();

	if (!rule)
		return MNL_CB_ERROR;

	const bool read = nftnl_rule_nlmsg_parse(header, rule) == 0 &&
			  nftnl_expr_foreach(rule, read_counter, count) == 0;

	nftnl_rule_free(rule);
	return read ? MNL_CB_OK : MNL_CB_ERROR;
}

static void put_counting(struct batch *batch)
{
	struct nlmsghdr *header = begin(batch, NFT_MSG_GETRULE, NLM_F_DUMP);

	mnl_attr_put_strz(header, NFTA_RULE_TABLE, TABLE);
	mnl_attr_put_strz(header, NFTA_RULE_CHAIN, SENDING);
	batch->len += header->nlmsg_len;
}

err_t capture_count_udp(int fd, uint64_t *out)
{
	struct batch batch = { .len = 0 };

	put_counting(&batch);
	return netlink_talk(fd, batch.bytes, batch.len, read_rule, out);
}

static int read_port(struct nftnl_set_elem *element, void *list)
{
	struct closed_ports *ports = list;
	uint32_t len = 0;
	const void *bytes = nftnl_set_elem_get(element, NFTNL_SET_ELEM_KEY, &len);
	struct cursor key = cursor_of(bytes, len);

	if (ports->count < COUNT_OF(ports->items) &&
	    cursor_u16(&key, &ports->items[ports->count]) == ERR_NONE)
		ports->count++;
	return 0;
}

static int read_ports(const struct nlmsghdr *header, void *list)
{
	struct nftnl_set *set = nftnl_set_alloc();

	if (!set)
		return MNL_CB_ERROR;

	const bool read = nftnl_set_elems_nlmsg_parse(header, set) == 0 &&
			  nftnl_set_elem_foreach(set, read_port, list) == 0;

	nftnl_set_free(set);
	return read ? MNL_CB_OK : MNL_CB_ERROR;
}

err_t capture_list_closed_ports(int fd, struct closed_ports *out)
{
	struct batch batch = { .len = 0 };
	struct nlmsghdr *header = begin(&batch, NFT_MSG_GETSETELEM, NLM_F_DUMP);

	mnl_attr_put_strz(header, NFTA_SET_ELEM_LIST_TABLE, TABLE);
	mnl_attr_put_strz(header, NFTA_SET_ELEM_LIST_SET, CLOSED_PORTS);
	return netlink_talk(fd, header, header->nlmsg_len, read_ports, out);
}

err_t capture_write_requests(bool ipv6, struct buf *installing, struct buf *counting)
{
	struct batch batch = { .len = 0 };

	TRY(put_all(&batch, ipv6));
	buf_add(installing, batch.bytes, batch.len);
	batch.len = 0;
	put_counting(&batch);
	buf_add(counting, batch.bytes, batch.len);
	TRY(buf_status(installing));
	return buf_status(counting);
}
