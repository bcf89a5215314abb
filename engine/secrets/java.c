/* RFC 7292, with certificate bags only. Nothing in it is secret, so it needs no cipher or MAC. */
#include "secrets/trust.h"

#include "secrets/pem.h"

enum { OCTET_STRING = 0x04, SEQUENCE = 0x30, EXPLICIT_0 = 0xa0 };

#define VERSION_3 "\x02\x01\x03"
#define OID_DATA "\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01"
#define OID_CERTIFICATE_BAG "\x06\x0b\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x0a\x01\x03"
#define OID_X509 "\x06\x0a\x2a\x86\x48\x86\xf7\x0d\x01\x09\x16\x01"

/* Java trusts only a bag with the attribute 2.16.840.1.113894.746875.1.1, here for any purpose. */
static const uint8_t trusted[] = { 0x31, 0x18, 0x30, 0x16, 0x06, 0x0c, 0x60, 0x86, 0x48,
				   0x01, 0x86, 0xf9, 0x66, 0xad, 0xca, 0x7b, 0x01, 0x01,
				   0x31, 0x06, 0x06, 0x04, 0x55, 0x1d, 0x25, 0x00 };

/* Makes `value` one DER element with this tag, whose content is `prefix` and then what it was. */
static void wrap(struct buf *value, uint8_t tag, const char *prefix)
{
	struct buf wrapped = { .failed = value->failed };
	const size_t len = strlen(prefix) + value->len;
	unsigned len_bytes = 1;

	while (len >> 8 * len_bytes)
		len_bytes++;
	buf_add_u8(&wrapped, tag);
	if (len >= 0x80)
		buf_add_u8(&wrapped, (uint8_t)(0x80 | len_bytes));
	while (len_bytes-- > 0)
		buf_add_u8(&wrapped, (uint8_t)(len >> 8 * len_bytes));
	buf_add_text(&wrapped, prefix);
	buf_add_cursor(&wrapped, buf_view(value));
	buf_fini(value);
	*value = wrapped;
}

static void wrap_typed_bytes(struct buf *value, const char *type)
{
	wrap(value, OCTET_STRING, "");
	wrap(value, EXPLICIT_0, "");
	wrap(value, SEQUENCE, type);
}

void trust_write_java_store(struct cursor certificates, struct buf *out)
{
	AUTO_BUF struct buf store = { 0 };
	struct cursor der;

	while (pem_next_certificate(&certificates, &der)) {
		AUTO_BUF struct buf bag = { 0 };

		buf_add_cursor(&bag, der);
		wrap_typed_bytes(&bag, OID_X509);
		wrap(&bag, EXPLICIT_0, "");
		buf_add(&bag, trusted, sizeof trusted);
		wrap(&bag, SEQUENCE, OID_CERTIFICATE_BAG);
		buf_add_cursor(&store, buf_view(&bag));
		store.failed |= bag.failed;
	}
	wrap(&store, SEQUENCE, "");
	wrap_typed_bytes(&store, OID_DATA);
	wrap(&store, SEQUENCE, "");
	wrap_typed_bytes(&store, OID_DATA);
	wrap(&store, SEQUENCE, VERSION_3);
	buf_add_cursor(out, buf_view(&store));
	out->failed |= store.failed;
}
