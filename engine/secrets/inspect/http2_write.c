/* What a pair of streams sends to either end, and how it ends. */
#include "secrets/inspect/http2.h"

#include <stdio.h>

static enum direction opposite(enum direction direction)
{
	return direction == UP ? DOWN : UP;
}

/* nghttp2 copies what these point to. */
struct block {
	size_t count;
	nghttp2_nv fields[HTTP_MAX_FIELDS + 8];
};

struct pair *http2_find_pair(const struct end *end, int32_t id)
{
	struct pair *pair;

	LIST_FOREACH(pair, &end->relay->pairs, link)
		if (id != 0 && pair->flows[end->reads].id == id)
			return pair;
	return NULL;
}

void http2_note_result(struct http2 *h, int result)
{
	h->failed |= result < 0 && nghttp2_is_fatal(result);
}

void http2_reset_stream(struct http2 *h, enum direction side, int32_t id, uint32_t code)
{
	if (id != 0)
		http2_note_result(h, nghttp2_submit_rst_stream(h->ends[side].session, 0, id, code));
}

void http2_return_window(struct http2 *h, struct pair *pair, enum direction direction)
{
	struct flow *flow = &pair->flows[direction];
	nghttp2_session *session = h->ends[direction].session;

	if (flow->unreturned_bytes <= flow->queue.len)
		return;

	const size_t bytes = flow->unreturned_bytes - flow->queue.len;

	flow->unreturned_bytes -= bytes;
	http2_note_result(h, flow->id ? nghttp2_session_consume(session, flow->id, bytes)
				      : nghttp2_session_consume_connection(session, bytes));
}

void http2_drop_flow(struct http2 *h, struct pair *pair, enum direction direction)
{
	pair->flows[direction].dropped = true;
	buf_truncate(&pair->flows[direction].queue, 0);
	http2_return_window(h, pair, direction);
}

void http2_wake_writer(struct http2 *h, struct pair *pair, enum direction direction)
{
	const enum direction writer = opposite(direction);

	if (pair->flows[direction].started && pair->flows[writer].id != 0)
		http2_note_result(h, nghttp2_session_resume_data(h->ends[writer].session,
								 pair->flows[writer].id));
}

static void fill_block(const struct buf *headers, struct block *out)
{
	struct header header;

	out->count = 0;
	for (struct cursor list = buf_view(headers); headers_next(&list, &header);) {
		REQUIRE(out->count < COUNT_OF(out->fields));
		out->fields[out->count++] =
			(nghttp2_nv){ (uint8_t *)header.name.at, (uint8_t *)header.value.at,
				      header.name.left, header.value.left,
				      header.has_secret ? NGHTTP2_NV_FLAG_NO_INDEX : 0 };
	}
}

static ssize_t provide_data(nghttp2_session *session, int32_t id, uint8_t *room, size_t room_bytes,
			    uint32_t *flags, UNUSED nghttp2_data_source *source, void *context)
{
	const struct end *end = context;
	struct pair *pair = http2_find_pair(end, id);
	const enum direction direction = opposite(end->reads);
	struct block block;

	if (!pair)
		return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;

	struct flow *flow = &pair->flows[direction];
	const size_t bytes = flow->queue.len < room_bytes ? flow->queue.len : room_bytes;
	const bool is_whole = flow->ended && (direction == DOWN || !flow->dropped);

	memcpy(room, buf_text(&flow->queue), bytes);
	buf_consume(&flow->queue, bytes);
	http2_return_window(end->relay, pair, direction);
	if (flow->queue.len > 0 || (bytes > 0 && !is_whole))
		return (ssize_t)bytes;
	if (!is_whole) {
		if (direction == DOWN && pair->broken)
			http2_reset_stream(end->relay, UP, id, pair->error_code);
		return NGHTTP2_ERR_DEFERRED;
	}
	*flags |= NGHTTP2_DATA_FLAG_EOF;
	if (flow->trailers.len > 0) {
		*flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
		fill_block(&flow->trailers, &block);
		http2_note_result(end->relay,
				  nghttp2_submit_trailer(session, id, block.fields, block.count));
	}
	return (ssize_t)bytes;
}

/* NULL for a flow that is its head alone. */
static const nghttp2_data_provider *provider_for(const struct flow *flow)
{
	static const nghttp2_data_provider provider = { .read_callback = provide_data };

	return flow->ended && flow->queue.len == 0 && flow->trailers.len == 0 ? NULL : &provider;
}

void http2_submit_interim(struct http2 *h, struct pair *pair)
{
	struct block block;

	fill_block(&pair->flows[DOWN].head, &block);
	if (pair->flows[UP].id != 0)
		http2_note_result(h,
				  nghttp2_submit_headers(h->ends[UP].session, 0, pair->flows[UP].id,
							 NULL, block.fields, block.count, NULL));
}

void http2_submit_response(struct http2 *h, struct pair *pair)
{
	struct flow *down = &pair->flows[DOWN];
	struct block block;

	fill_block(&down->head, &block);
	down->started = true;
	if (pair->flows[UP].id != 0)
		http2_note_result(h, nghttp2_submit_response(h->ends[UP].session,
							     pair->flows[UP].id, block.fields,
							     block.count, provider_for(down)));
}

/* The job gets what has passed so far and then a reset, so that a cut looks like a cut. */
static void break_response(struct http2 *h, struct pair *pair, uint32_t code)
{
	pair->broken = pair->flows[DOWN].dropped = true;
	pair->flows[DOWN].ended = false;
	pair->error_code = code == NGHTTP2_NO_ERROR ? NGHTTP2_INTERNAL_ERROR : code;
	if (pair->flows[DOWN].started)
		http2_wake_writer(h, pair, DOWN);
	else
		http2_reset_stream(h, UP, pair->flows[UP].id, pair->error_code);
}

void http2_refuse(struct http2 *h, struct pair *pair, err_t err)
{
	struct flow *down = &pair->flows[DOWN];
	char number[24];

	h->failed |= err == ERR_MEMORY;
	http2_drop_flow(h, pair, UP);
	http2_reset_stream(h, DOWN, down->id, NGHTTP2_CANCEL);
	if (down->started) {
		if (!down->ended)
			break_response(h, pair, NGHTTP2_INTERNAL_ERROR);
		return;
	}
	http2_drop_flow(h, pair, DOWN);
	(void)snprintf(number, sizeof number, "%u", pair->exchange.refusal.status);
	buf_truncate(&down->head, 0);
	headers_add_text(&down->head, ":status", number);
	headers_add_text(&down->head, "content-type", "text/plain");
	if (!pair->exchange.is_head) {
		buf_addf(&down->queue, "postern: %s\n", pair->exchange.refusal.text);
		/* curl 7.88 misses the close of a stream whose last frame it sends itself. */
		(void)snprintf(number, sizeof number, "%zu", down->queue.len);
		headers_add_text(&down->head, "content-length", number);
	}
	down->ended = true;
	http2_submit_response(h, pair);
}

void http2_stop_upload(struct http2 *h, const struct pair *pair)
{
	const struct flow *up = &pair->flows[UP];
	nghttp2_session *job = h->ends[UP].session;
	uint8_t token[8] = { 0 };

	if (!pair->answered || !up->dropped ||
	    nghttp2_session_get_stream_remote_close(job, up->id) != 0)
		return;
	if (!pair->exchange.refusal.status) {
		http2_reset_stream(h, UP, up->id, NGHTTP2_NO_ERROR);
		return;
	}
	/* Some clients lose a reply to a reset that they read with it, so it waits a round trip. */
	memcpy(token, &up->id, sizeof up->id);
	http2_note_result(h, nghttp2_submit_ping(job, 0, token));
}

void http2_take_pong(struct http2 *h, const uint8_t token[8])
{
	int32_t id;

	memcpy(&id, token, sizeof id);

	const struct pair *pair = http2_find_pair(&h->ends[UP], id);

	if (pair && pair->answered)
		http2_reset_stream(h, UP, id, NGHTTP2_NO_ERROR);
}

void http2_close_side(struct http2 *h, struct pair *pair, enum direction side, uint32_t code)
{
	const bool both_ended = pair->flows[UP].ended && pair->flows[DOWN].ended;

	pair->flows[side].id = 0;
	http2_drop_flow(h, pair, opposite(side));
	if (side == DOWN && !pair->flows[DOWN].ended && !pair->broken)
		break_response(h, pair, code);
	if (side == DOWN)
		http2_stop_upload(h, pair);
	if (side == UP && !both_ended) {
		http2_drop_flow(h, pair, UP);
		http2_reset_stream(h, DOWN, pair->flows[DOWN].id, NGHTTP2_CANCEL);
	}
}

void http2_submit_request(struct http2 *h, struct pair *pair)
{
	struct flow *up = &pair->flows[UP];
	struct block block;
	int32_t id = NGHTTP2_ERR_START_STREAM_NOT_ALLOWED;

	if (!pair->judged || up->started || up->dropped || (pair->exchange.gathers && !up->ended))
		return;
	if (!h->server_leaving) {
		if (!exchange_may_send(&pair->exchange))
			return;
		fill_block(&up->head, &block);
		id = nghttp2_submit_request(h->ends[DOWN].session, NULL, block.fields, block.count,
					    provider_for(up), NULL);
	}
	http2_note_result(h, id);
	buf_fini(&up->head);
	up->started = true;
	if (id > 0)
		pair->flows[DOWN].id = id;
	else
		http2_close_side(h, pair, DOWN, NGHTTP2_REFUSED_STREAM);
}

void http2_server_leaves(struct http2 *h)
{
	nghttp2_session *job = h->ends[UP].session;

	if (!h->server_leaving)
		http2_note_result(h, nghttp2_submit_goaway(
					     job, 0, nghttp2_session_get_last_proc_stream_id(job),
					     NGHTTP2_NO_ERROR, NULL, 0));
	h->server_leaving = true;
}
