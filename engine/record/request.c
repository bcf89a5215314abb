#include "record/request.h"

void signer_request_put(struct channel *ch, const struct signer_request *request)
{
	const char *const texts[] = { request->state_folder, request->run, request->record_id,
				      request->gap_reason };
	struct buf *body = channel_begin(ch, SIGNER_REQUEST);

	buf_add_u8(body, (uint8_t)request->purpose);
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		buf_add_string(body, texts[i] ? texts[i] : "");
	channel_end(ch);
}

err_t signer_request_get(struct cursor body, struct signer_request *out)
{
	struct signer_request request;
	uint8_t purpose;

	TRY(cursor_u8(&body, &purpose));
	TRY(cursor_string(&body, &request.state_folder));
	TRY(cursor_string(&body, &request.run));
	TRY(cursor_string(&body, &request.record_id));
	TRY(cursor_string(&body, &request.gap_reason));
	if (purpose > PURPOSE_REHEARSE || body.left > 0)
		return ERR_SYNTAX;
	request.purpose = purpose;
	*out = request;
	return ERR_NONE;
}

static void put_sized(struct buf *body, struct cursor bytes)
{
	buf_add_u32(body, (uint32_t)bytes.left);
	buf_add_cursor(body, bytes);
}

void signer_grant_put(struct channel *ch, const struct signer_grant *grant)
{
	struct buf *body = channel_begin(ch, SIGNER_GRANTED);

	buf_add_string(body, grant->key);
	buf_add_u64(body, grant->events_bytes);
	put_sized(body, grant->checkpoints);
	put_sized(body, grant->policy);
	put_sized(body, grant->proof);
	channel_end(ch);
}

err_t signer_grant_get(struct cursor body, struct signer_grant *out)
{
	struct signer_grant grant;

	TRY(cursor_string(&body, &grant.key));
	TRY(cursor_u64(&body, &grant.events_bytes));
	TRY(cursor_counted(&body, 4, &grant.checkpoints));
	TRY(cursor_counted(&body, 4, &grant.policy));
	TRY(cursor_counted(&body, 4, &grant.proof));
	if (body.left > 0 || grant.events_bytes > INT64_MAX)
		return ERR_SYNTAX;
	*out = grant;
	return ERR_NONE;
}

void signer_failure_put(struct channel *ch, err_t err, const struct why *why)
{
	struct buf *body = channel_begin(ch, SIGNER_FAILED);

	buf_add_u8(body, (uint8_t)err);
	buf_add_string(body, why->text);
	channel_end(ch);
}

err_t signer_failure_get(struct cursor body, struct why *why)
{
	const char *text;
	uint8_t err;

	if (cursor_u8(&body, &err) != ERR_NONE || err == ERR_NONE || err > ERR_CLOSED ||
	    cursor_string(&body, &text) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX, "the signer's answer is malformed");
	return FAIL(why, err, "%s", text);
}

bool record_id_is_valid(const char *id)
{
	return strspn(id, "0123456789abcdef") == RECORD_ID_SIZE - 1 && !id[RECORD_ID_SIZE - 1];
}
