#include "wire/dns.h"

enum { HEADER_BYTES = 12, MAX_LABEL_BYTES = 63, CLASS_IN = 1, ANSWER_TTL_SECONDS = 60 };

/* RFC 1035 section 4.1.1. */
enum {
	FLAG_REPLY = 0x8000,
	FLAG_OPCODE = 0x7800,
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
	return class == CLASS_IN ? ERR_NONE : ERR_SYNTAX;
}

err_t dns_read_query(struct cursor message, struct dns_query *out)
{
	struct dns_query query = { 0 };

	if (message.left > DNS_MAX_QUERY_BYTES || read_query(message, &query) != ERR_NONE)
		return ERR_SYNTAX;
	*out = query;
	return ERR_NONE;
}

void dns_write_answer(const struct dns_query *query, enum dns_code code, struct cursor address,
		      struct buf *out)
{
	const struct header header = {
		.id = query->id,
		.flags = (uint16_t)(code | (query->recursion_desired ? FLAG_RECURSION_DESIRED : 0)),
		.questions = 1,
		.answers = address.left > 0,
	};

	write_reply_header(header, out);
	buf_add_cursor(out, query->question);
	if (header.answers == 0)
		return;
	buf_add_u16(out, QUESTION_NAME);
	buf_add_u16(out, address.left == sizeof(uint32_t) ? DNS_TYPE_A : DNS_TYPE_AAAA);
	buf_add_u16(out, CLASS_IN);
	buf_add_u32(out, ANSWER_TTL_SECONDS);
	buf_add_u16(out, (uint16_t)address.left);
	buf_add_cursor(out, address);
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
