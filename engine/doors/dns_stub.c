#include "doors/dns_stub.h"

#include "base/clock.h"
#include "doors/report.h"
#include "path/socket_address.h"
#include "wire/dns_records.h"

#include <stdlib.h>

enum { DATAGRAMS_PER_TURN = 64, MAX_QUESTION_BYTES = HOST_TEXT_SIZE + 5 };

/* Where the answer goes: a connection, or else whoever sent a datagram. */
struct asker {
	struct conn *conn;
	int fd;
	struct socket_address from;
	size_t asked_at_len;
	_Alignas(struct cmsghdr) char asked_at[CMSG_SPACE(sizeof(struct in6_pktinfo))];
};

/* One that waits for the signer. Those that ask the same share an id. */
struct dns_question {
	LIST_ENTRY(dns_question) all;
	uint64_t id;
	struct asker asker;
	struct dns_query query;
	struct host host;
	struct name *name; /* if it asks for an address */
	uint8_t bytes[MAX_QUESTION_BYTES];
};

static void send_reply(struct asker *asker, const struct buf *reply)
{
	/* Sent back as it came, the packet information makes the address asked the source. */
	const struct msghdr header = { .msg_name = &asker->from.any,
				       .msg_namelen = asker->from.len,
				       .msg_iov = &(struct iovec){ reply->store, reply->len },
				       .msg_iovlen = 1,
				       .msg_control = asker->asked_at,
				       .msg_controllen = asker->asked_at_len };

	if (reply->len == 0 || reply->failed)
		return;
	if (asker->conn) {
		/* RFC 1035 section 4.2.2: over TCP, two bytes of length come before each message.
		 */
		buf_add_u16(&asker->conn->ends.job.out, (uint16_t)reply->len);
		buf_add_cursor(&asker->conn->ends.job.out, buf_view(reply));
	} else if (asker->fd >= 0) {
		(void)sendmsg(asker->fd, &header, MSG_NOSIGNAL);
	}
}

/* With the first of `addresses` that is of the family asked for, if there is one. */
static void reply_with(struct dns_question *question, enum dns_code code,
		       const struct address *addresses, size_t count)
{
	const uint8_t len = question->query.type == DNS_TYPE_A ? 4 : 16;
	struct cursor address = cursor_of("", 0);
	AUTO_BUF struct buf reply = { 0 };

	while (count-- > 0)
		if (addresses[count].len == len)
			address = cursor_of(addresses[count].bytes, len);
	dns_write_answer(&question->query, code, address, &reply);
	send_reply(&question->asker, &reply);
}

static void reply_synthetic(const struct doors *doors, struct dns_question *question)
{
	const struct address address = names_address_of(
		&doors->names, question->name, question->query.type == DNS_TYPE_A ? 4 : 16);

	reply_with(question, DNS_OK, &address, 1);
}

static void reply_over_limit(struct doors *doors, struct dns_question *question)
{
	report_blocked(doors, BLOCKED_NAME_LIMIT);
	reply_with(question, DNS_FAILURE, NULL, 0);
}

static uint64_t id_of_same(const struct doors *doors, const struct dns_question *asked)
{
	const struct dns_question *other;

	LIST_FOREACH(other, &doors->questions, all)
		if (asked->name ? other->name == asked->name
				: other->query.type == asked->query.type &&
					  host_equal(&other->host, &asked->host))
			return other->id;
	return 0;
}

/* Of the job's message, the signer gets the name in its one spelling, and the type. */
static void ask_signer(struct doors *doors, struct dns_question *asked, const struct addresses *own)
{
	struct dns_question *kept =
		doors->question_count < LOOKUPS_MAX ? malloc(sizeof *kept) : NULL;

	if (!kept) {
		reply_over_limit(doors, asked);
		return;
	}
	*kept = *asked;
	REQUIRE(cursor_copy(&asked->query.question, kept->query.question.left, kept->bytes) ==
		ERR_NONE);
	kept->query.question.at = kept->bytes;
	kept->id = id_of_same(doors, asked);
	if (kept->id == 0) {
		kept->id = ++doors->last_lookup | LOOKUP_ID_BIT;
		signer_lookup_put(&doors->signer,
				  &(struct signer_lookup){
					  kept->id, kept->name ? DNS_TYPE_A : kept->query.type,
					  kept->host, *own });
		doors->answer_awaited = true;
	}
	LIST_INSERT_HEAD(&doors->questions, kept, all);
	doors->question_count++;
	if (kept->asker.conn)
		kept->asker.conn->question = kept;
}

static void find_address(struct doors *doors, struct dns_question *question,
			 const struct addresses *own)
{
	const bool may_be_private = doors->setup.may_reach_private;
	/* With no capture the address leads nowhere, and is not worth a lookup. */
	const bool must_ask = may_be_private && listeners_port(&doors->sockets, LISTENER_CAPTURE);

	if (own->count > 0 && (!must_ask || names_is_localhost(&question->host))) {
		reply_with(question, DNS_OK, own->items, own->count);
	} else if (names_enter(&doors->names, &question->host, &question->name) != ERR_NONE) {
		reply_over_limit(doors, question);
	} else if (must_ask && clock_ms() >= question->name->known_until_ms) {
		ask_signer(doors, question, own);
	} else {
		question->name->is_public |= !may_be_private;
		reply_synthetic(doors, question);
	}
}

/* False for a message that gets no reply at all. */
static bool answer(struct doors *doors, struct cursor message, const struct asker *asker)
{
	struct dns_question question = { .asker = *asker };
	const struct dns_query *query = &question.query;
	AUTO_BUF struct buf reply = { 0 };
	struct addresses own;
	struct why ignored;

	if (dns_read_query(message, &question.query) != ERR_NONE) {
		dns_write_format_error(message, &reply);
		send_reply(&question.asker, &reply);
		return reply.len > 0;
	}
	if (host_parse(cursor_of_text(query->name), &ignored, &question.host) != ERR_NONE ||
	    question.host.is_address) {
		reply_with(&question, DNS_NO_SUCH_NAME, NULL, 0);
		return true;
	}
	names_find_own(&doors->names, &question.host, &own);
	if (query->type == DNS_TYPE_A || (query->type == DNS_TYPE_AAAA && doors->names.ipv6))
		find_address(doors, &question, &own);
	else if (dns_record_type_name(query->type) && own.count == 0)
		ask_signer(doors, &question, &own);
	else
		reply_with(&question, DNS_OK, NULL, 0);
	return true;
}

/* A name that was not found still gets an address, so that its connection fails on the record. */
static void reply_found_address(const struct doors *doors, struct dns_question *question,
				const struct finding *finding)
{
	struct cursor bytes = finding->bytes;
	struct addresses own;

	if (finding->kind == FOUND_OWN && signer_addresses_get(&bytes, &own) == ERR_NONE) {
		reply_with(question, DNS_OK, own.items, own.count);
		return;
	}
	question->name->is_public = finding->kind == FOUND_PUBLIC;
	if (finding->kind == FOUND_PUBLIC || finding->kind == FOUND_PRIVATE)
		question->name->known_until_ms = clock_ms() + 1000 * (uint64_t)DNS_MAX_TTL_SECONDS;
	reply_synthetic(doors, question);
}

static void reply_found_records(struct dns_question *question, const struct finding *finding)
{
	AUTO_BUF struct buf reply = { 0 };

	if (finding->kind != FOUND_RECORDS) {
		reply_with(question,
			   finding->kind == FOUND_NO_NAME ? DNS_NO_SUCH_NAME : DNS_FAILURE, NULL,
			   0);
		return;
	}
	dns_write_records(&question->query, finding->count, finding->bytes,
			  question->asker.conn ? UINT16_MAX : DNS_MAX_DATAGRAM_BYTES, &reply);
	send_reply(&question->asker, &reply);
}

void dns_stub_take_finding(struct doors *doors, const struct finding *finding)
{
	for (struct dns_question *question = LIST_FIRST(&doors->questions), *next; question;
	     question = next) {
		struct conn *conn = question->asker.conn;

		next = LIST_NEXT(question, all);
		if (question->id != finding->id)
			continue;
		if (question->name)
			reply_found_address(doors, question, finding);
		else
			reply_found_records(question, finding);
		LIST_REMOVE(question, all);
		doors->question_count--;
		free(question);
		if (conn) {
			conn->question = NULL;
			conn_pump(conn);
		}
	}
}

void dns_stub_forget(struct conn *conn)
{
	if (conn->question)
		conn->question->asker.conn = NULL;
}

void dns_stub_serve_udp(struct doors *doors, int fd)
{
	for (unsigned i = 0; i < DATAGRAMS_PER_TURN; i++) {
		struct iovec bytes = { doors->scratch, DNS_MAX_QUERY_BYTES };
		struct asker asker = { .fd = fd };
		struct msghdr header = { .msg_name = &asker.from.any,
					 .msg_namelen = sizeof asker.from.v6,
					 .msg_iov = &bytes,
					 .msg_iovlen = 1,
					 .msg_control = asker.asked_at,
					 .msg_controllen = sizeof asker.asked_at };
		const ssize_t n = recvmsg(fd, &header, 0);

		if (n < 0)
			return;
		asker.from.len = header.msg_namelen;
		asker.asked_at_len = header.msg_controllen;
		(void)answer(doors, cursor_of(doors->scratch, (size_t)n), &asker);
	}
}

enum step stage_dns_stub(struct conn *conn)
{
	struct inspect_end *job = &conn->ends.job;
	struct cursor in = buf_view(&job->in), message;
	uint16_t len = 0;

	if (conn->timed_out || conn->job.broken)
		return STEP_CLOSE;
	if (job->out.len > 0 || conn->question)
		return STEP_WAIT;
	if (cursor_u16(&in, &len) != ERR_NONE || cursor_take(&in, len, &message) != ERR_NONE) {
		conn->job.want = sizeof len + DNS_MAX_QUERY_BYTES;
		return job->ended || len > DNS_MAX_QUERY_BYTES ? STEP_CLOSE : STEP_WAIT;
	}
	if (!answer(conn->doors, message, &(struct asker){ .conn = conn, .fd = -1 }))
		return STEP_CLOSE;
	buf_consume(&job->in, sizeof len + len);
	return STEP_WAIT;
}
