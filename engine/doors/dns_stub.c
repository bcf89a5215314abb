#include "doors/dns_stub.h"

#include "doors/report.h"
#include "path/socket_address.h"
#include "wire/dns.h"

enum { DATAGRAMS_PER_TURN = 64 };

/* RFC 6761 section 6.3. */
static bool is_localhost(const char *name)
{
	const char *last_dot = strrchr(name, '.');

	return !strcmp(last_dot ? last_dot + 1 : name, "localhost");
}

static enum dns_code find_address(struct doors *doors, const struct dns_query *query,
				  struct address *out)
{
	const bool v6 = query->type == DNS_TYPE_AAAA;
	struct why ignored;
	struct host host;

	if (host_parse(cursor_of_text(query->name), &ignored, &host) != ERR_NONE || host.is_address)
		return DNS_NO_SUCH_NAME;
	if (query->type != DNS_TYPE_A && !(v6 && doors->names.ipv6))
		return DNS_OK;
	*out = socket_address_loopback(v6 ? AF_INET6 : AF_INET);
	if (is_localhost(host.text) ||
	    names_address_of(&doors->names, &host, out->len, out) == ERR_NONE)
		return DNS_OK;
	report_blocked(doors, BLOCKED_NAME_LIMIT);
	out->len = 0;
	return DNS_FAILURE;
}

static void answer(struct doors *doors, struct cursor message, struct buf *out)
{
	struct address address = { .len = 0 };
	struct dns_query query;

	if (dns_read_query(message, &query) != ERR_NONE) {
		dns_write_format_error(message, out);
		return;
	}

	const enum dns_code code = find_address(doors, &query, &address);

	dns_write_answer(&query, code, cursor_of(address.bytes, address.len), out);
}

void dns_stub_serve_udp(struct doors *doors, int fd)
{
	for (unsigned i = 0; i < DATAGRAMS_PER_TURN; i++) {
		_Alignas(struct cmsghdr) char asked_at[CMSG_SPACE(sizeof(struct in6_pktinfo))];
		struct iovec bytes = { doors->scratch, DNS_MAX_QUERY_BYTES };
		struct socket_address from;
		struct msghdr header = { .msg_name = &from.any,
					 .msg_namelen = sizeof from.v6,
					 .msg_iov = &bytes,
					 .msg_iovlen = 1,
					 .msg_control = asked_at,
					 .msg_controllen = sizeof asked_at };
		AUTO_BUF struct buf reply = { 0 };
		const ssize_t n = recvmsg(fd, &header, 0);

		if (n < 0)
			return;
		answer(doors, cursor_of(doors->scratch, (size_t)n), &reply);
		bytes = (struct iovec){ reply.store, reply.len };
		/* Sent back as it came, the packet information makes the address asked the source.
		 */
		if (reply.len > 0 && !reply.failed)
			(void)sendmsg(fd, &header, MSG_NOSIGNAL);
	}
}

/* RFC 1035 section 4.2.2: over TCP, two bytes of length come before each message. */
enum step stage_dns_stub(struct conn *conn)
{
	struct inspect_end *job = &conn->ends.job;
	struct cursor in = buf_view(&job->in), message;
	AUTO_BUF struct buf reply = { 0 };
	uint16_t len = 0;

	if (conn->timed_out || conn->job.broken)
		return STEP_CLOSE;
	if (job->out.len > 0)
		return STEP_WAIT;
	if (cursor_u16(&in, &len) != ERR_NONE || cursor_take(&in, len, &message) != ERR_NONE) {
		conn->job.want = sizeof len + DNS_MAX_QUERY_BYTES;
		return job->ended || len > DNS_MAX_QUERY_BYTES ? STEP_CLOSE : STEP_WAIT;
	}
	answer(conn->doors, message, &reply);
	if (reply.len == 0 || reply.failed)
		return STEP_CLOSE;
	buf_consume(&job->in, sizeof len + len);
	buf_add_u16(&job->out, (uint16_t)reply.len);
	buf_add_cursor(&job->out, buf_view(&reply));
	return STEP_WAIT;
}
