#include "wire/tls_gate.h"

#include "base/buf.h"

/* RFC 8446 sections 4 and 5. */
enum { RECORD_CHANGE_CIPHER = 20, RECORD_ALERT = 21, RECORD_HANDSHAKE = 22, RECORD_DATA = 23 };
enum { MESSAGE_CLIENT_HELLO = 1, MESSAGE_SERVER_HELLO = 2 };
enum { VERSION_MAJOR = 3, LAST_VERSION_MINOR = 4, RANDOM_BYTES = 32 };
enum { MAX_PLAIN_BYTES = 16384, MAX_SEALED_BYTES = MAX_PLAIN_BYTES + 256 };

/* Section 4.1.3: a HelloRetryRequest is a ServerHello whose random is the SHA-256 of that word. */
static const uint8_t retry_random[RANDOM_BYTES] = {
	0xcf, 0x21, 0xad, 0x74, 0xe5, 0x9a, 0x61, 0x11, 0xbe, 0x1d, 0x8c,
	0x02, 0x1e, 0x65, 0xb8, 0x91, 0xc2, 0xa2, 0x11, 0x16, 0x7a, 0xbb,
	0x8c, 0x5e, 0x07, 0x9e, 0x09, 0xe2, 0xc8, 0xa8, 0x33, 0x9c,
};

static bool length_suits(uint8_t type, size_t len)
{
	if (type == RECORD_CHANGE_CIPHER)
		return len == 1;
	if (type == RECORD_ALERT)
		return len == 2;
	return len > 0 && len <= (type == RECORD_DATA ? MAX_SEALED_BYTES : MAX_PLAIN_BYTES);
}

/* Judges as much of a record's header as has come. The caller has judged the type. */
static MUST_USE err_t read_record_header(struct cursor *in, size_t *len)
{
	uint8_t type, major, minor;
	uint16_t stated;

	TRY(cursor_u8(in, &type));
	TRY(cursor_u8(in, &major));
	if (major != VERSION_MAJOR)
		return ERR_SYNTAX;
	TRY(cursor_u8(in, &minor));
	if (minor > LAST_VERSION_MINOR)
		return ERR_SYNTAX;
	TRY(cursor_u16(in, &stated));
	*len = stated;
	return length_suits(type, stated) ? ERR_NONE : ERR_SYNTAX;
}

/* With its header. Length bytes that have not come count as zero, which gives a lower bound. */
static size_t message_size(const uint8_t header[TLS_MESSAGE_HEADER_BYTES])
{
	return TLS_MESSAGE_HEADER_BYTES +
	       ((size_t)header[1] << 16 | (size_t)header[2] << 8 | header[3]);
}

/* Judges the message's header as far as it is in `arrived`, the start of a record of `len`. */
static MUST_USE err_t check_message(struct tls_hello_progress *hello, struct cursor arrived,
				    size_t len)
{
	uint8_t *header = hello->message_header;
	size_t known = hello->message_bytes;

	for (size_t i = 0; i < len && i < arrived.left && known < TLS_MESSAGE_HEADER_BYTES; i++)
		header[known++] = arrived.at[i];
	if (known > 0 && header[0] != MESSAGE_CLIENT_HELLO)
		return ERR_SYNTAX;
	if (message_size(header) > TLS_MAX_HELLO_BYTES - TLS_RECORD_HEADER_BYTES)
		return ERR_LIMIT;
	/* What followed the hello in its record would reach the server unseen. */
	if (known >= TLS_MESSAGE_HEADER_BYTES && hello->message_bytes + len > message_size(header))
		return ERR_SYNTAX;
	return ERR_NONE;
}

static MUST_USE err_t walk_record(struct tls_hello_progress *hello, struct cursor held)
{
	size_t len;

	TRY(cursor_skip(&held, hello->walked_bytes));
	if (held.left > 0 && held.at[0] != RECORD_HANDSHAKE)
		return ERR_SYNTAX;
	TRY(read_record_header(&held, &len));

	const size_t end = hello->walked_bytes + TLS_RECORD_HEADER_BYTES + len;

	if (end > TLS_MAX_HELLO_BYTES)
		return ERR_LIMIT;
	TRY(check_message(hello, held, len));
	TRY(cursor_skip(&held, len));
	hello->walked_bytes = end;
	hello->message_bytes += len;
	return ERR_NONE;
}

static MUST_USE err_t parse_records(struct cursor records, struct client_hello *out)
{
	AUTO_BUF struct buf message = { 0 };

	while (records.left > 0) {
		struct cursor fragment;
		size_t len;

		TRY(read_record_header(&records, &len));
		TRY(cursor_take(&records, len, &fragment));
		buf_add_cursor(&message, fragment);
	}
	TRY(buf_status(&message));
	buf_consume(&message, TLS_MESSAGE_HEADER_BYTES);
	return client_hello_parse(buf_view(&message), out);
}

static MUST_USE err_t release_hello(struct tls_gate *gate, struct cursor held,
				    enum tls_gate_state next, struct tls_release *out)
{
	struct tls_hello_progress *hello = &gate->hello;

	while (hello->message_bytes < message_size(hello->message_header))
		TRY(walk_record(hello, held));
	TRY(cursor_take(&held, hello->walked_bytes, &held));
	TRY(parse_records(held, &out->hello));
	out->bytes = held.left;
	out->has_hello = true;
	*hello = (struct tls_hello_progress){ 0 };
	gate->state = next;
	return ERR_NONE;
}

/* Sections 4.2.10 and D.4: what an honest client may have sent before its second hello. */
static bool may_precede_second_hello(uint8_t type)
{
	return type == RECORD_CHANGE_CIPHER || type == RECORD_ALERT || type == RECORD_DATA;
}

static MUST_USE err_t release_record(struct cursor held, struct tls_release *out)
{
	size_t len;

	TRY(read_record_header(&held, &len));
	TRY(cursor_skip(&held, len));
	*out = (struct tls_release){ .bytes = TLS_RECORD_HEADER_BYTES + len };
	return ERR_NONE;
}

err_t tls_gate_client(struct tls_gate *gate, struct cursor held, struct tls_release *out)
{
	if (held.left == 0 || gate->state == TLS_GATE_SERVER)
		return ERR_SHORT;
	if (gate->state == TLS_GATE_FIRST_HELLO)
		return release_hello(gate, held, TLS_GATE_SERVER, out);
	if (gate->state == TLS_GATE_OPEN) {
		*out = (struct tls_release){ .bytes = held.left };
		return ERR_NONE;
	}
	if (may_precede_second_hello(held.at[0]))
		return release_record(held, out);
	/* Section 4.1.4: there is no second retry, so no third hello. */
	return release_hello(gate, held, TLS_GATE_OPEN, out);
}

static MUST_USE err_t follow_reply_header(struct tls_reply_progress *reply, uint8_t byte)
{
	size_t len;

	reply->header[reply->header_bytes++] = byte;
	if (reply->header[0] != RECORD_HANDSHAKE && reply->header[0] != RECORD_ALERT)
		return ERR_SYNTAX;

	struct cursor header = cursor_of(reply->header, reply->header_bytes);
	const err_t err = read_record_header(&header, &len);

	if (err == ERR_NONE) {
		reply->header_bytes = 0;
		reply->record_left = len;
	}
	return err == ERR_SHORT ? ERR_NONE : err;
}

static MUST_USE err_t follow_reply(struct tls_gate *gate, uint8_t byte)
{
	struct tls_reply_progress *reply = &gate->reply;

	if (reply->record_left == 0)
		return follow_reply_header(reply, byte);
	reply->record_left--;
	/* An alert opens nothing, but a warning (unrecognized_name) may come before the hello. */
	if (reply->header[0] == RECORD_ALERT)
		return ERR_NONE;
	reply->start[reply->start_bytes++] = byte;
	if (reply->start[0] != MESSAGE_SERVER_HELLO)
		return ERR_SYNTAX;
	if (reply->start_bytes < sizeof reply->start)
		return ERR_NONE;
	if (message_size(reply->start) < sizeof reply->start)
		return ERR_SYNTAX;

	const uint8_t *random = reply->start + sizeof reply->start - RANDOM_BYTES;
	const bool retry = memcmp(random, retry_random, RANDOM_BYTES) == 0;

	gate->state = retry ? TLS_GATE_SECOND_HELLO : TLS_GATE_OPEN;
	return ERR_NONE;
}

err_t tls_gate_server(struct tls_gate *gate, struct cursor bytes)
{
	struct tls_reply_progress *reply = &gate->reply;

	/* A TLS server never speaks first. */
	if (gate->state == TLS_GATE_FIRST_HELLO && bytes.left > 0)
		reply->refused = true;
	for (size_t i = 0; i < bytes.left && gate->state == TLS_GATE_SERVER && !reply->refused; i++)
		reply->refused = follow_reply(gate, bytes.at[i]) != ERR_NONE;
	return reply->refused ? ERR_SYNTAX : ERR_NONE;
}
