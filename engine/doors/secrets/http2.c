/*
 * HTTP/2 between the job and a server: two nghttp2 sessions, with their streams in pairs. A sender
 * gets its window back only as its bytes leave on the other side, which bounds the memory.
 */
#include "doors/secrets/exchange.h"

#include <nghttp2/nghttp2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/queue.h>

enum {
	MAX_STREAMS = 100,
	MAX_PAIRS = 4 * MAX_STREAMS, /* with those that one side has yet to close */
	MAX_QUEUED_FRAMES = 4096,
	STREAM_WINDOW_BYTES = 1 << 20,
	CONNECTION_WINDOW_BYTES = 8 << 20,
};

/* One direction of a pair. It is read at ends[direction] and written at the other end. */
struct flow {
	int32_t id;         /* of the stream that it is read from; 0 if that is not open */
	struct buf arrived; /* the header block being read */
	size_t arrived_count;
	struct buf head, queue, trailers; /* to be written */
	size_t unreturned_bytes;          /* of the sender's window */
	bool started;                     /* its head has been submitted */
	bool ended;                       /* all of it has been read */
	bool dropped;                     /* no more of it is wanted */
};

struct pair {
	LIST_ENTRY(pair) link;
	struct exchange exchange;
	struct flow flows[2];
	bool judged;
	bool broken; /* the response stops short: reset the job's stream once its queue is empty */
	uint32_t error_code;
};

struct end {
	struct http2 *relay;
	enum direction reads;
	struct inspect_end *clear;
	nghttp2_session *session;
};

struct http2 {
	struct line *line;
	struct end ends[2]; /* the job's, then the server's */
	LIST_HEAD(, pair) pairs;
	size_t pair_count;
	bool server_leaving, server_gone, failed;
};

static enum direction opposite(enum direction direction)
{
	return direction == UP ? DOWN : UP;
}

static struct pair *find_pair(const struct end *end, int32_t id)
{
	struct pair *pair;

	LIST_FOREACH(pair, &end->relay->pairs, link)
		if (id != 0 && pair->flows[end->reads].id == id)
			return pair;
	return NULL;
}

static void note_result(struct http2 *h, int result)
{
	h->failed |= result < 0 && nghttp2_is_fatal(result);
}

static void reset_stream(struct http2 *h, enum direction side, int32_t id, uint32_t code)
{
	if (id != 0)
		note_result(h, nghttp2_submit_rst_stream(h->ends[side].session, 0, id, code));
}

static void return_window(struct http2 *h, struct pair *pair, enum direction direction)
{
	struct flow *flow = &pair->flows[direction];
	nghttp2_session *session = h->ends[direction].session;

	if (flow->unreturned_bytes <= flow->queue.len)
		return;

	const size_t bytes = flow->unreturned_bytes - flow->queue.len;

	flow->unreturned_bytes -= bytes;
	note_result(h, flow->id ? nghttp2_session_consume(session, flow->id, bytes)
				: nghttp2_session_consume_connection(session, bytes));
}

static void drop_flow(struct http2 *h, struct pair *pair, enum direction direction)
{
	pair->flows[direction].dropped = true;
	buf_truncate(&pair->flows[direction].queue, 0);
	return_window(h, pair, direction);
}

/* Tells the end that writes this flow that there is more to write. */
static void wake_writer(struct http2 *h, struct pair *pair, enum direction direction)
{
	const enum direction writer = opposite(direction);

	if (pair->flows[direction].started && pair->flows[writer].id != 0)
		note_result(h, nghttp2_session_resume_data(h->ends[writer].session,
							   pair->flows[writer].id));
}

static void free_pair(struct http2 *h, struct pair *pair)
{
	exchange_finish(&pair->exchange);
	for (size_t i = 0; i < COUNT_OF(pair->flows); i++) {
		buf_fini(&pair->flows[i].arrived);
		buf_fini(&pair->flows[i].head);
		buf_fini(&pair->flows[i].queue);
		buf_fini(&pair->flows[i].trailers);
	}
	LIST_REMOVE(pair, link);
	h->pair_count--;
	free(pair);
}

/* nghttp2 copies what these point to. */
struct block {
	size_t count;
	nghttp2_nv fields[HTTP_MAX_FIELDS + 8];
};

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
			    uint32_t *flags, nghttp2_data_source *source, void *context)
{
	const struct end *end = context;
	struct pair *pair = find_pair(end, id);
	const enum direction direction = opposite(end->reads);
	struct block block;

	(void)source;
	if (!pair)
		return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;

	struct flow *flow = &pair->flows[direction];
	const size_t bytes = flow->queue.len < room_bytes ? flow->queue.len : room_bytes;
	const bool is_whole = flow->ended && (direction == DOWN || !flow->dropped);

	memcpy(room, buf_text(&flow->queue), bytes);
	buf_consume(&flow->queue, bytes);
	return_window(end->relay, pair, direction);
	if (flow->queue.len > 0 || (bytes > 0 && !is_whole))
		return (ssize_t)bytes;
	if (!is_whole) {
		if (direction == DOWN && pair->broken)
			reset_stream(end->relay, UP, id, pair->error_code);
		return NGHTTP2_ERR_DEFERRED;
	}
	*flags |= NGHTTP2_DATA_FLAG_EOF;
	if (flow->trailers.len > 0) {
		*flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
		fill_block(&flow->trailers, &block);
		note_result(end->relay,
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

static void submit_response(struct http2 *h, struct pair *pair)
{
	struct flow *down = &pair->flows[DOWN];
	struct block block;

	fill_block(&down->head, &block);
	down->started = true;
	if (pair->flows[UP].id != 0)
		note_result(h,
			    nghttp2_submit_response(h->ends[UP].session, pair->flows[UP].id,
						    block.fields, block.count, provider_for(down)));
}

/* The job gets what has passed so far and then a reset, so that a cut looks like a cut. */
static void break_response(struct http2 *h, struct pair *pair, uint32_t code)
{
	pair->broken = pair->flows[DOWN].dropped = true;
	pair->flows[DOWN].ended = false;
	pair->error_code = code == NGHTTP2_NO_ERROR ? NGHTTP2_INTERNAL_ERROR : code;
	if (pair->flows[DOWN].started)
		wake_writer(h, pair, DOWN);
	else
		reset_stream(h, UP, pair->flows[UP].id, pair->error_code);
}

static void refuse(struct http2 *h, struct pair *pair, err_t err)
{
	struct flow *down = &pair->flows[DOWN];
	char status[16];

	h->failed |= err == ERR_MEMORY;
	drop_flow(h, pair, UP);
	reset_stream(h, DOWN, down->id, NGHTTP2_CANCEL);
	if (down->started) {
		if (!down->ended)
			break_response(h, pair, NGHTTP2_INTERNAL_ERROR);
		return;
	}
	drop_flow(h, pair, DOWN);
	(void)snprintf(status, sizeof status, "%u", pair->exchange.refusal.status);
	buf_truncate(&down->head, 0);
	headers_add_text(&down->head, ":status", status);
	headers_add_text(&down->head, "content-type", "text/plain");
	if (!pair->exchange.is_head)
		buf_addf(&down->queue, "postern: %s\n", pair->exchange.refusal.text);
	down->ended = true;
	submit_response(h, pair);
}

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
	struct block block;
	uint64_t status;

	if (cursor_decimal(headers_value(all, ":status"), 999, &status) != ERR_NONE)
		return exchange_fail(&pair->exchange, "the server's response is malformed");
	buf_truncate(&down->head, 0);
	TRY(exchange_response(&pair->exchange, (unsigned)status, all, &down->head));
	if (status >= 200 || pair->flows[UP].id == 0)
		return ERR_NONE;
	fill_block(&down->head, &block);
	note_result(h, nghttp2_submit_headers(h->ends[UP].session, 0, pair->flows[UP].id, NULL,
					      block.fields, block.count, NULL));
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
		submit_response(h, pair);
	else
		wake_writer(h, pair, direction);
	return ERR_NONE;
}

/* Streams under way may finish; the job opens a new connection for any others. */
static void server_leaves(struct http2 *h)
{
	nghttp2_session *job = h->ends[UP].session;

	if (!h->server_leaving)
		note_result(h, nghttp2_submit_goaway(job, 0,
						     nghttp2_session_get_last_proc_stream_id(job),
						     NGHTTP2_NO_ERROR, NULL, 0));
	h->server_leaving = true;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
	const struct end *end = context;
	struct pair *pair = find_pair(end, frame->hd.stream_id);

	(void)session;
	if (frame->hd.type == NGHTTP2_GOAWAY && end->reads == DOWN)
		server_leaves(end->relay);
	if (!pair || pair->flows[end->reads].dropped ||
	    (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
		return 0;

	const err_t err = take_frame(end->relay, pair, end->reads, &frame->hd);

	if (err != ERR_NONE)
		refuse(end->relay, pair, err);
	return 0;
}

/* nghttp2 resets the stream or ends the connection by itself; this gives the reason a record. */
static int on_invalid_frame(nghttp2_session *session, const nghttp2_frame *frame, int error,
			    void *context)
{
	const struct end *end = context;

	(void)session;
	(void)frame;
	if (error == NGHTTP2_ERR_REFUSED_STREAM || error == NGHTTP2_ERR_STREAM_CLOSED)
		return 0;
	if (end->reads == UP)
		line_record_denial(end->relay->line, "framing", nghttp2_strerror(error));
	else
		line_record_error(end->relay->line, "the server's response is malformed");
	return 0;
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
	const struct end *end = context;
	struct http2 *h = end->relay;
	struct pair *pair = find_pair(end, frame->hd.stream_id);

	(void)session;
	if (pair) {
		buf_truncate(&pair->flows[end->reads].arrived, 0);
		pair->flows[end->reads].arrived_count = 0;
	}
	if (pair || end->reads == DOWN || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
		return 0;
	if (h->pair_count == MAX_PAIRS || !(pair = calloc(1, sizeof *pair))) {
		reset_stream(h, UP, frame->hd.stream_id, NGHTTP2_REFUSED_STREAM);
		return 0;
	}
	pair->exchange.line = h->line;
	pair->flows[UP].id = frame->hd.stream_id;
	pair->flows[UP].head.secret = pair->flows[DOWN].arrived.secret = true;
	LIST_INSERT_HEAD(&h->pairs, pair, link);
	h->pair_count++;
	return 0;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
		     size_t name_len, const uint8_t *value, size_t value_len, uint8_t flags,
		     void *context)
{
	const struct end *end = context;
	struct pair *pair = find_pair(end, frame->hd.stream_id);

	(void)session;
	(void)flags;
	if (!pair)
		return 0;

	struct flow *flow = &pair->flows[end->reads];

	if (++flow->arrived_count > HTTP_MAX_FIELDS ||
	    flow->arrived.len + name_len + value_len > HTTP_MAX_HEAD_BYTES)
		flow->arrived_count = HTTP_MAX_FIELDS + 1;
	else
		headers_add(&flow->arrived, (struct header){ cursor_of(name, name_len),
							     cursor_of(value, value_len), false });
	return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data,
		   size_t len, void *context)
{
	const struct end *end = context;
	struct pair *pair = find_pair(end, id);

	(void)flags;
	if (!pair || pair->flows[end->reads].dropped) {
		note_result(end->relay, nghttp2_session_consume(session, id, len));
		return 0;
	}

	struct flow *flow = &pair->flows[end->reads];
	const err_t err = exchange_body(&pair->exchange, end->reads, cursor_of(data, len), false,
					&flow->queue);

	flow->unreturned_bytes += len;
	if (err != ERR_NONE)
		refuse(end->relay, pair, err);
	return_window(end->relay, pair, end->reads);
	wake_writer(end->relay, pair, end->reads);
	return 0;
}

static void close_side(struct http2 *h, struct pair *pair, enum direction side, uint32_t code)
{
	const bool both_ended = pair->flows[UP].ended && pair->flows[DOWN].ended;

	pair->flows[side].id = 0;
	drop_flow(h, pair, opposite(side));
	if (side == DOWN && !pair->flows[DOWN].ended && !pair->broken)
		break_response(h, pair, code);
	if (side == UP && !both_ended) {
		drop_flow(h, pair, UP);
		reset_stream(h, DOWN, pair->flows[DOWN].id, NGHTTP2_CANCEL);
	}
}

static int on_stream_close(nghttp2_session *session, int32_t id, uint32_t code, void *context)
{
	const struct end *end = context;
	struct pair *pair = find_pair(end, id);

	(void)session;
	if (pair)
		close_side(end->relay, pair, end->reads, code);
	return 0;
}

/* RFC 9113 section 8.1: once the response is out, a job that is still sending is told to stop. */
static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
	const struct end *end = context;
	const bool is_last =
		(frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
		frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
	const struct pair *pair =
		is_last && end->reads == UP ? find_pair(end, frame->hd.stream_id) : NULL;

	if (pair && pair->flows[UP].dropped && pair->flows[UP].started &&
	    !pair->exchange.refusal.status &&
	    nghttp2_session_get_stream_remote_close(session, frame->hd.stream_id) == 0)
		reset_stream(end->relay, UP, frame->hd.stream_id, NGHTTP2_NO_ERROR);
	return 0;
}

static void submit_request(struct http2 *h, struct pair *pair)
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
	note_result(h, id);
	buf_fini(&up->head);
	up->started = true;
	if (id > 0)
		pair->flows[DOWN].id = id;
	else
		close_side(h, pair, DOWN, NGHTTP2_REFUSED_STREAM);
}

static void tend_pairs(struct http2 *h)
{
	for (struct pair *pair = LIST_FIRST(&h->pairs), *next; pair; pair = next) {
		next = LIST_NEXT(pair, link);
		if (h->server_gone && pair->flows[DOWN].id != 0)
			close_side(h, pair, DOWN, NGHTTP2_INTERNAL_ERROR);
		if (pair->flows[UP].id != 0) {
			submit_request(h, pair);
		} else if (pair->flows[DOWN].id == 0) {
			drop_flow(h, pair, UP);
			drop_flow(h, pair, DOWN);
			free_pair(h, pair);
		}
	}
}

/* False once the session is over. */
static bool feed(struct end *end)
{
	const struct cursor in = buf_view(&end->clear->in);
	const ssize_t taken =
		in.left > 0 ? nghttp2_session_mem_recv(end->session, in.at, in.left) : 0;

	buf_truncate(&end->clear->in, 0);
	return taken >= 0 && !end->clear->ended &&
	       nghttp2_session_get_outbound_queue_size(end->session) <= MAX_QUEUED_FRAMES;
}

/* True if anything was written. */
static bool drain(struct end *end)
{
	struct buf *out = &end->clear->out;
	const size_t before = out->len;
	const uint8_t *bytes;
	ssize_t len = 0;

	while (out->len < INSPECT_BUFFER_BYTES &&
	       (len = nghttp2_session_mem_send(end->session, &bytes)) > 0)
		buf_add(out, bytes, (size_t)len);
	end->relay->failed |= len < 0 || out->failed;
	return out->len > before;
}

static bool is_over(const struct end *end)
{
	return !nghttp2_session_want_read(end->session) &&
	       !nghttp2_session_want_write(end->session);
}

static enum inspect_next http2_step(void *relay)
{
	struct http2 *h = relay;
	struct end *job = &h->ends[UP], *server = &h->ends[DOWN];
	const bool job_stays = feed(job);

	h->server_gone = h->server_gone || !feed(server);
	for (bool wrote = true; wrote && !h->failed;) {
		h->server_gone |= is_over(server);
		if (h->server_gone)
			server_leaves(h);
		tend_pairs(h);
		wrote = !h->server_gone && drain(server);
		wrote |= drain(job);
	}
	if (h->failed)
		return INSPECT_CUT;
	if (job_stays && !is_over(job))
		return INSPECT_MORE;
	job->clear->shut = server->clear->shut = true;
	return INSPECT_FINISH;
}

static void http2_close(void *relay)
{
	struct http2 *h = relay;

	nghttp2_session_del(h->ends[UP].session);
	nghttp2_session_del(h->ends[DOWN].session);
	for (struct pair *pair = LIST_FIRST(&h->pairs), *next; pair; pair = next) {
		next = LIST_NEXT(pair, link);
		free_pair(h, pair);
	}
	free(h);
}

static bool make_session(struct end *end)
{
	nghttp2_session_callbacks *callbacks = NULL;
	nghttp2_option *options = NULL;
	bool made =
		nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0;

	if (made) {
		nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks,
									on_begin_headers);
		nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
		nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
		nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
		nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks,
									     on_invalid_frame);
		nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
		nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
		nghttp2_option_set_no_auto_window_update(options, 1);
		nghttp2_option_set_no_closed_streams(options, 1);
		nghttp2_option_set_max_send_header_block_length(options, 4 * HTTP_MAX_HEAD_BYTES);
		made = (end->reads == UP ? nghttp2_session_server_new2
					 : nghttp2_session_client_new2)(&end->session, callbacks,
									end, options) == 0;
	}
	nghttp2_session_callbacks_del(callbacks);
	nghttp2_option_del(options);
	return made;
}

static bool open_end(struct http2 *h, enum direction reads, struct inspect_end *clear)
{
	static const nghttp2_settings_entry settings[] = {
		{ NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MAX_STREAMS },
		{ NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW_BYTES },
		{ NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, HTTP_MAX_HEAD_BYTES },
		{ NGHTTP2_SETTINGS_ENABLE_PUSH, 0 }, /* last, because only a client may send it */
	};
	struct end *end = &h->ends[reads];

	*end = (struct end){ .relay = h, .reads = reads, .clear = clear };
	return make_session(end) &&
	       nghttp2_submit_settings(end->session, 0, settings,
				       COUNT_OF(settings) - (reads == UP)) == 0 &&
	       nghttp2_session_set_local_window_size(end->session, 0, 0, CONNECTION_WINDOW_BYTES) ==
		       0;
}

static void *http2_open(struct line *line, struct inspect_ends *clear)
{
	struct http2 *h = calloc(1, sizeof *h);

	if (!h)
		return NULL;
	h->line = line;
	if (open_end(h, UP, &clear->job) && open_end(h, DOWN, &clear->server))
		return h;
	http2_close(h);
	return NULL;
}

const struct relay_type relay_http2 = { http2_open, http2_step, http2_close };
