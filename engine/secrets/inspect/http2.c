/* The two sessions, and their steps. */
#include "secrets/inspect/http2.h"

#include <stdlib.h>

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

static void tend_pairs(struct http2 *h)
{
	for (struct pair *pair = LIST_FIRST(&h->pairs), *next; pair; pair = next) {
		next = LIST_NEXT(pair, link);
		if (h->server_gone && pair->flows[DOWN].id != 0)
			http2_close_side(h, pair, DOWN, NGHTTP2_INTERNAL_ERROR);
		if (pair->flows[UP].id != 0) {
			http2_submit_request(h, pair);
		} else if (pair->flows[DOWN].id == 0) {
			http2_drop_flow(h, pair, UP);
			http2_drop_flow(h, pair, DOWN);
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

/* Windows bound one connection. This bounds them all, at the cost of the one that grows. */
static bool holds_too_much(struct http2 *h)
{
	size_t *all = h->connection->http2_bytes, held = 0;
	const size_t before = h->held_bytes;
	const struct pair *pair;

	if (!all)
		return false;
	LIST_FOREACH(pair, &h->pairs, link) {
		held += sizeof *pair;
		for (size_t i = 0; i < COUNT_OF(pair->flows); i++) {
			const struct flow *flow = &pair->flows[i];

			held += flow->arrived.capacity + flow->head.capacity +
				flow->queue.capacity + flow->trailers.capacity;
		}
	}
	*all = *all - before + held;
	h->held_bytes = held;
	return held > before && held > SMALL_CONNECTION_BYTES && *all > CONNECTION_MAX_HTTP2_BYTES;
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
			http2_server_leaves(h);
		tend_pairs(h);
		wrote = !h->server_gone && drain(server);
		wrote |= drain(job);
	}
	if (h->failed)
		return INSPECT_CUT;
	if (holds_too_much(h)) {
		connection_record_error(
			h->connection,
			"the run's HTTP/2 streams hold over 512 MiB; use fewer at once");
		return INSPECT_CUT;
	}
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
	if (h->connection->http2_bytes)
		*h->connection->http2_bytes -= h->held_bytes;
	free(h);
}

static bool make_session(struct end *end)
{
	nghttp2_session_callbacks *callbacks = NULL;
	nghttp2_option *options = NULL;
	bool made =
		nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0;

	if (made) {
		http2_set_callbacks(callbacks);
		nghttp2_option_set_no_auto_window_update(options, 1);
		/* Clients forgive a space around a value. It is trimmed as it is read. */
		nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);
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

static void *http2_open(struct connection *connection, struct inspect_ends *clear)
{
	struct http2 *h = calloc(1, sizeof *h);

	if (!h)
		return NULL;
	h->connection = connection;
	if (open_end(h, UP, &clear->job) && open_end(h, DOWN, &clear->server))
		return h;
	http2_close(h);
	return NULL;
}

const struct relay_type relay_http2 = { http2_open, http2_step, http2_close };
