#include "wire/dns_records.h"

#include <sys/param.h>

enum { MAX_LABEL_BYTES = 63, MAX_NAME_BYTES = 255, MAX_POINTERS = 128, POINTER = 0xc0 };

const char *dns_record_type_name(uint16_t type)
{
	return type == DNS_TYPE_SRV   ? "SRV"
	       : type == DNS_TYPE_TXT ? "TXT"
	       : type == DNS_TYPE_MX  ? "MX"
				      : NULL;
}

/* RFC 1035 section 4.1.4. `in` moves past the name as it is written there; `out` may be NULL. */
static err_t expand_name(struct cursor reply, struct cursor *in, struct buf *out)
{
	struct cursor elsewhere, label;
	uint8_t len, low;

	for (size_t bytes = 0, pointers = 0; bytes < MAX_NAME_BYTES && pointers < MAX_POINTERS;) {
		TRY(cursor_u8(in, &len));
		if (len >= POINTER) {
			TRY(cursor_u8(in, &low));
			elsewhere = reply;
			in = &elsewhere;
			TRY(cursor_skip(in, (size_t)(len - POINTER) << 8 | low));
			pointers++;
			continue;
		}
		if (len > MAX_LABEL_BYTES)
			return ERR_SYNTAX;
		TRY(cursor_take(in, len, &label));
		if (out) {
			buf_add_u8(out, len);
			buf_add_cursor(out, label);
		}
		if (len == 0)
			return ERR_NONE;
		bytes += 1U + len;
	}
	return ERR_SYNTAX;
}

/* MX has a preference before its name, and SRV (RFC 2782) a priority, a weight and a port. */
static err_t expand_data(struct cursor reply, uint16_t type, struct cursor data, struct buf *out)
{
	struct cursor part;

	if (type == DNS_TYPE_TXT) {
		buf_add_cursor(out, data);
		while (data.left > 0)
			TRY(cursor_counted(&data, 1, &part));
		return buf_status(out);
	}
	TRY(cursor_take(&data, (type == DNS_TYPE_MX ? 1 : 3) * sizeof(uint16_t), &part));
	buf_add_cursor(out, part);
	TRY(expand_name(reply, &data, out));
	return data.left > 0 ? ERR_SYNTAX : buf_status(out);
}

static err_t read_record(struct cursor reply, struct cursor *in, uint16_t wanted, struct buf *out,
			 uint16_t *count)
{
	AUTO_BUF struct buf expanded = { 0 };
	struct cursor data;
	uint16_t type, class;
	uint32_t seconds;

	TRY(expand_name(reply, in, NULL));
	TRY(cursor_u16(in, &type));
	TRY(cursor_u16(in, &class));
	TRY(cursor_u32(in, &seconds));
	TRY(cursor_counted(in, sizeof(uint16_t), &data));
	if (type != wanted || class != DNS_CLASS_IN)
		return ERR_NONE;
	TRY(expand_data(reply, type, data, &expanded));
	dns_write_record(type, MIN(seconds, DNS_MAX_TTL_SECONDS), buf_view(&expanded), out);
	++*count;
	return out->len > DNS_MAX_RECORD_BYTES ? ERR_LIMIT : buf_status(out);
}

static err_t read_records(struct cursor reply, uint16_t type, struct buf *out, uint16_t *count)
{
	struct cursor in = reply;
	uint16_t questions, answers;

	TRY(cursor_skip(&in, 2 * sizeof(uint16_t)));
	TRY(cursor_u16(&in, &questions));
	TRY(cursor_u16(&in, &answers));
	TRY(cursor_skip(&in, 2 * sizeof(uint16_t)));
	if (questions != 1)
		return ERR_SYNTAX;
	TRY(expand_name(reply, &in, NULL));
	TRY(cursor_skip(&in, 2 * sizeof(uint16_t)));
	for (; answers > 0; answers--)
		TRY(read_record(reply, &in, type, out, count));
	return ERR_NONE;
}

err_t dns_read_records(struct cursor reply, uint16_t type, struct buf *out, uint16_t *count)
{
	AUTO_BUF struct buf records = { 0 };
	uint16_t found = 0;
	const err_t err = read_records(reply, type, &records, &found);

	if (err != ERR_NONE)
		return err == ERR_SHORT ? ERR_SYNTAX : err;
	buf_add_cursor(out, buf_view(&records));
	*count = found;
	return buf_status(out);
}
