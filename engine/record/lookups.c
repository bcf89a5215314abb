#include "record/lookups.h"

#include "wire/dns_records.h"

void signer_lookup_put(struct channel *ch, const struct signer_lookup *lookup)
{
	struct buf *body = channel_begin(ch, SIGNER_LOOKUP);

	buf_add_u64(body, lookup->id);
	buf_add_u16(body, lookup->type);
	buf_add_string(body, lookup->name.text);
	signer_addresses_put(body, &lookup->own);
	channel_end(ch);
}

err_t signer_lookup_get(struct cursor body, struct signer_lookup *out)
{
	struct signer_lookup lookup;

	TRY(cursor_u64(&body, &lookup.id));
	TRY(cursor_u16(&body, &lookup.type));
	TRY(signer_host_get(&body, &lookup.name));
	TRY(signer_addresses_get(&body, &lookup.own));
	if (body.left > 0 || !(lookup.id & LOOKUP_ID_BIT) || lookup.name.is_address ||
	    (lookup.type != DNS_TYPE_A && !dns_record_type_name(lookup.type)))
		return ERR_SYNTAX;
	*out = lookup;
	return ERR_NONE;
}

void finding_put(struct channel *ch, const struct finding *finding)
{
	struct buf *body = channel_begin(ch, SIGNER_FINDING);

	buf_add_u64(body, finding->id);
	buf_add_u8(body, (uint8_t)finding->kind);
	buf_add_u16(body, finding->count);
	if (finding->bytes.left > 0)
		buf_add_cursor(body, finding->bytes);
	channel_end(ch);
}

err_t finding_get(struct cursor body, struct finding *out)
{
	struct finding finding;
	uint8_t kind;

	TRY(cursor_u64(&body, &finding.id));
	TRY(signer_choice_get(&body, FOUND_FAILURE, &kind));
	TRY(cursor_u16(&body, &finding.count));
	if (body.left > DNS_MAX_RECORD_BYTES)
		return ERR_LIMIT;
	finding.kind = kind;
	finding.bytes = body;
	*out = finding;
	return ERR_NONE;
}
