#include "wire/dns.h"

enum { HEADER_BYTES = 12, MAX_LABEL_BYTES = 63 };

/* RFC 1035 section 4.1.1. */
enum {
	FLAG_REPLY = 0x8000,
	FLAG_OPCODE = 0x7800,
	FLAG_TRUNCATED = 0x0200,
	FLAG_RECURSION_DESIRED = 0x0100,
	FLAG_RECURSION_AVAILABLE = 0x0080,
};

/* Section 4.1.4: a pointer to the question's name, which follows the header. */
enum { QUESTION_NAME = 0xc000 | HEADER_BYTES };

struct header {
	uint16_t id, flags, questions, answers;
};

static MUST_USE err_t read_header(struct cursor *in, struct header *out)
{
	TRY(cursor_u16(in, &out->id));
	TRY(cursor_u16(in, &out->flags));
	TRY(cursor_u16(in, &out->questions));
	TRY(cursor_u16(in, &out->answers));
	return cursor_skip(in, 2 * sizeof(uint16_t));
}

static void write_reply_header(struct header header, struct buf *out)
{
	buf_add_u16(out, header.id);
	buf_add_u16(out, header.flags | FLAG_REPLY | FLAG_RECURSION_AVAILABLE);
	buf_add_u16(out, header.questions);
	buf_add_u16(out, header.answers);
	buf_add_u32(out, 0);
}

static MUST_USE err_t read_label(struct cursor *in, struct cursor *out)
{
	TRY(cursor_counted(in, 1, out));
	/* With a dot inside a label, two names on the wire would have one spelling. */
	return out->left > MAX_LABEL_BYTES || memchr(out->at, '.', out->left) ? ERR_SYNTAX
									      : ERR_NONE;
}

static MUST_USE err_t read_name(struct cursor *in, size_t size, char *out)
{
	for (size_t len = 0;;) {
		struct cursor label;

		TRY(read_label(in, &label));
		if (label.left == 0)
			return ERR_NONE;
		if (len > 0)
			out[len++] = '.';
		TRY(cursor_to_text(label, size - len, out + len));
		len += label.left;
	}
}

static MUST_USE err_t read_query(struct cursor in, struct dns_query *out)
{
	struct header header;
	uint16_t class;

	TRY(read_header(&in, &header));
	if (header.flags & (FLAG_REPLY | FLAG_OPCODE) || header.questions != 1)
		return ERR_SYNTAX;
	out->id = header.id;
	out->recursion_desired = header.flags & FLAG_RECURSION_DESIRED;
	out->question = in;
	TRY(read_name(&in, sizeof out->name, out->name));
	TRY(cursor_u16(&in, &out->type));
	TRY(cursor_u16(&in, &class));
	out->question.left -= in.left;
	return class == DNS_CLASS_IN ? ERR_NONE : ERR_SYNTAX;
}

err_t dns_read_query(struct cursor message, struct dns_query *out)
{
	struct dns_query query = { 0 };

	if (message.left > DNS_MAX_QUERY_BYTES || read_query(message, &query) != ERR_NONE)
		return ERR_SYNTAX;
	*out = query;
	return ERR_NONE;
}

static void begin_answer(const struct dns_query *query, unsigned flags, uint16_t answers,
			 struct buf *out)
{
	const struct header header = {
		.id = query->id,
		.flags =
			(uint16_t)(flags | (query->recursion_desired ? FLAG_RECURSION_DESIRED : 0)),
		.questions = 1,
		.answers = answers,
	};

	write_reply_header(header, out);
	buf_add_cursor(out, query->question);
}

void dns_write_record(uint16_t type, uint32_t seconds, struct cursor data, struct buf *out)
{
	buf_add_u16(out, QUESTION_NAME);
	buf_add_u16(out, type);
	buf_add_u16(out, DNS_CLASS_IN);
	buf_add_u32(out, seconds);
	buf_add_u16(out, (uint16_t)data.left);
	buf_add_cursor(out, data);
}

void dns_write_answer(const struct dns_query *query, enum dns_code code, struct cursor address,
		      struct buf *out)
{
	begin_answer(query, code, address.left > 0, out);
	if (address.left > 0)
		dns_write_record(address.left == sizeof(uint32_t) ? DNS_TYPE_A : DNS_TYPE_AAAA,
				 DNS_MAX_TTL_SECONDS, address, out);
}

void dns_write_records(const struct dns_query *query, uint16_t count, struct cursor records,
		       size_t most_bytes, struct buf *out)
{
	const bool fits = HEADER_BYTES + query->question.left + records.left <= most_bytes;

	begin_answer(query, fits ? DNS_OK : FLAG_TRUNCATED, fits ? count : 0, out);
	if (fits)
		buf_add_cursor(out, records);
}

void dns_write_format_error(struct cursor message, struct buf *out)
{
	struct header query;

	/* Answering a reply could set two servers answering each other for ever. */
	if (read_header(&message, &query) != ERR_NONE || query.flags & FLAG_REPLY)
		return;

	const uint16_t echoed = query.flags & (FLAG_OPCODE | FLAG_RECURSION_DESIRED);

	write_reply_header((struct header){ .id = query.id, .flags = echoed | DNS_FORMAT_ERROR },
			   out);
}
