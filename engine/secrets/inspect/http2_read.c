/* What nghttp2 reads from either end, judged and queued for the other. */
#include "secrets/inspect/http2.h"

#include <stdlib.h>

static MUST_USE err_t judge_request(struct pair *pair)
{
	AUTO_BUF struct buf target = { 0 }, headers = { .secret = true };
	struct flow *up = &pair->flows[UP];
	const struct cursor all = buf_view(&up->arrived);
	struct request request = { headers_value(all, ":method"), headers_value(all, ":path"),
				   headers_value(all, ":authority"), all };
	struct header header;

	/* nghttp2 has seen to it that the pseudo-headers come first, and once each. */
	for (struct cursor rest = all; headers_next(&rest, &header) && header.name.at[0] == ':';)
		request.headers = rest;
	TRY(exchange_request(&pair->exchange, &request, &target, &headers));
	if (!cursor_is(headers_value(all, ":scheme"), "https"))
		return exchange_deny(&pair->exchange, 421, "host", "its scheme is not https");
	headers_add(&up->head, (struct header){ cursor_of_text(":method"), request.method, false });
	headers_add_text(&up->head, ":scheme", "https");
	if (request.authority.left > 0)
		headers_add(&up->head, (struct header){ cursor_of_text(":authority"),
							request.authority, false });
	headers_add_text(&up->head, ":path", buf_text(&target));
	buf_add_cursor(&up->head, buf_view(&headers));
	pair->judged = true;
	return buf_status(&up->head);
}

static MUST_USE err_t judge_response(struct http2 *h, struct pair *pair)
{
	struct flow *down = &pair->flows[DOWN];
	const struct cursor all = buf_view(&down->arrived);
	uint64_t status;

	if (cursor_decimal(headers_value(all, ":status"), 999, &status) != ERR_NONE)
		return exchange_fail(&pair->exchange, "the server's response is malformed");
	buf_truncate(&down->head, 0);
	TRY(exchange_response(&pair->exchange, (unsigned)status, all, &down->head));
	if (status < 200)
		http2_submit_interim(h, pair);
	return ERR_NONE;
}

static MUST_USE err_t take_header_block(struct http2 *h, struct pair *pair,
					enum direction direction)
{
	struct flow *flow = &pair->flows[direction];

	TRY(buf_status(&flow->arrived));
	if (flow->arrived_count > HTTP_MAX_FIELDS)
		return direction == UP
			       ? exchange_deny(&pair->exchange, 431, "framing",
					       "its head is too large")
			       : exchange_fail(&pair->exchange, "the response's head is too large");
	if (direction == UP && !pair->judged)
		return judge_request(pair);
	if (direction == DOWN && !flow->started)
		return judge_response(h, pair);
	return exchange_trailers(&pair->exchange, direction, buf_view(&flow->arrived),
				 &flow->trailers);
}

static MUST_USE err_t take_frame(struct http2 *h, struct pair *pair, enum direction direction,
				 const nghttp2_frame_hd *frame)
{
	struct flow *flow = &pair->flows[direction];

	if (frame->type == NGHTTP2_HEADERS)
		TRY(take_header_block(h, pair, direction));
	if (frame->flags & NGHTTP2_FLAG_END_STREAM) {
		TRY(exchange_body(&pair->exchange, direction, cursor_of_text(""), true,
				  &flow->queue));
		flow->ended = true;
		pair->exchange.complete |= direction == DOWN;
	}
	if (direction == DOWN && !flow->started && pair->exchange.status >= 200)
		http2_submit_response(h, pair);
	else
		http2_wake_writer(h, pair, direction);
	return ERR_NONE;
}

static int on_frame(UNUSED nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
	const struct end *end = context;
	struct pair *pair = http2_find_pair(end, frame->hd.stream_id);

	if (frame->hd.type == NGHTTP2_GOAWAY && end->reads == DOWN)
		http2_server_leaves(end->relay);
	if (frame->hd.type == NGHTTP2_PING && frame->hd.flags & NGHTTP2_FLAG_ACK &&
	    end->reads == UP)
		http2_take_pong(end->relay, frame->ping.opaque_data);
	if (!pair || pair->flows[end->reads].dropped ||
	    (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
		return 0;

	const err_t err = take_frame(end->relay, pair, end->reads, &frame->hd);

	if (err != ERR_NONE)
		http2_refuse(end->relay, pair, err);
	return 0;
}

/* nghttp2 resets the stream or ends the connection by itself; this gives the reason a record. */
static int on_invalid_frame(UNUSED nghttp2_session *session, UNUSED const nghttp2_frame *frame,
			    int error, void *context)
{
	const struct end *end = context;

	if (error == NGHTTP2_ERR_REFUSED_STREAM || error == NGHTTP2_ERR_STREAM_CLOSED)
		return 0;
	if (end->reads == UP)
		connection_record_denial(end->relay->connection, "framing",
					 nghttp2_strerror(error));
	else
		connection_record_error(end->relay->connection,
					"the server's response is malformed");
	return 0;
}

/* Newer versions of nghttp2 would drop the field, and pass the rest of the message on. */
static int on_invalid_header(UNUSED nghttp2_session *session, UNUSED const nghttp2_frame *frame,
			     UNUSED nghttp2_rcbuf *name, UNUSED nghttp2_rcbuf *value,
			     UNUSED uint8_t flags, UNUSED void *context)
{
	return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

static int on_begin_headers(UNUSED nghttp2_session *session, const nghttp2_frame *frame,
			    void *context)
{
	const struct end *end = context;
	struct http2 *h = end->relay;
	struct pair *pair = http2_find_pair(end, frame->hd.stream_id);

	if (pair) {
		buf_truncate(&pair->flows[end->reads].arrived, 0);
		pair->flows[end->reads].arrived_count = 0;
	}
	if (pair || end->reads == DOWN || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
		return 0;
	if (h->pair_count == MAX_PAIRS || !(pair = calloc(1, sizeof *pair))) {
		http2_reset_stream(h, UP, frame->hd.stream_id, NGHTTP2_REFUSED_STREAM);
		return 0;
	}
	pair->exchange.connection = h->connection;
	pair->flows[UP].id = frame->hd.stream_id;
	pair->flows[UP].head.secret = pair->flows[DOWN].arrived.secret = true;
	LIST_INSERT_HEAD(&h->pairs, pair, link);
	h->pair_count++;
	return 0;
}

static int on_header(UNUSED nghttp2_session *session, const nghttp2_frame *frame,
		     const uint8_t *name, size_t name_len, const uint8_t *value, size_t value_len,
		     UNUSED uint8_t flags, void *context)
{
	const struct end *end = context;
	struct pair *pair = http2_find_pair(end, frame->hd.stream_id);

	if (!pair)
		return 0;

	struct flow *flow = &pair->flows[end->reads];

	if (++flow->arrived_count > HTTP_MAX_FIELDS ||
	    flow->arrived.len + name_len + value_len > HTTP_MAX_HEAD_BYTES)
		flow->arrived_count = HTTP_MAX_FIELDS + 1;
	else
		headers_add(&flow->arrived,
			    (struct header){ cursor_of(name, name_len),
					     cursor_trim(cursor_of(value, value_len)), false });
	return 0;
}

static int on_data(nghttp2_session *session, UNUSED uint8_t flags, int32_t id, const uint8_t *data,
		   size_t len, void *context)
{
	const struct end *end = context;
	struct pair *pair = http2_find_pair(end, id);

	if (!pair || pair->flows[end->reads].dropped) {
		http2_note_result(end->relay, nghttp2_session_consume(session, id, len));
		return 0;
	}

	struct flow *flow = &pair->flows[end->reads];
	const err_t err = exchange_body(&pair->exchange, end->reads, cursor_of(data, len), false,
					&flow->queue);

	flow->unreturned_bytes += len;
	if (err != ERR_NONE)
		http2_refuse(end->relay, pair, err);
	http2_return_window(end->relay, pair, end->reads);
	http2_wake_writer(end->relay, pair, end->reads);
	return 0;
}

static int on_stream_close(UNUSED nghttp2_session *session, int32_t id, uint32_t code,
			   void *context)
{
	const struct end *end = context;
	struct pair *pair = http2_find_pair(end, id);

	if (pair)
		http2_close_side(end->relay, pair, end->reads, code);
	return 0;
}

static int on_frame_sent(UNUSED nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
	const struct end *end = context;
	const bool is_last =
		(frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
		frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
	struct pair *pair =
		is_last && end->reads == UP ? http2_find_pair(end, frame->hd.stream_id) : NULL;

	if (pair) {
		pair->answered = true;
		http2_stop_upload(end->relay, pair);
	}
	return 0;
}

void http2_set_callbacks(nghttp2_session_callbacks *callbacks)
{
	nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
	nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
	nghttp2_session_callbacks_set_on_invalid_header_callback2(callbacks, on_invalid_header);
	nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
	nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
	nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, on_invalid_frame);
	nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
	nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
}
