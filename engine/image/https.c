#include "image/https.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/program.h"
#include "base/text.h"
#include "path/socket_address.h"
#include "policy/decide.h"
#include "record/fields.h"

#include <curl/curl.h>
#include <inttypes.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

enum { CONNECT_SECONDS = 30, STALL_SECONDS = 60, STALL_BYTES_PER_SECOND = 1024 };
enum {
	MAX_OTHER_BODY_BYTES = 64 << 10,
	MAX_CHALLENGE_BYTES = 16 << 10,
	MAX_HEAD_BYTES = 256 << 10
};
enum { BUFFER_BYTES = 256 << 10, PROGRESS_MS = 200 };
enum { STATUS_OK = 200, STATUS_PARTIAL = 206 };

/* The decision on a destination, and the addresses that it was made on. */
struct way {
	bool direct;
	struct addresses
		addresses; /* none if it is an address, or if the path's exit resolves it */
};

struct transfer {
	CURL *curl;
	const struct https_request *request;
	struct https_reply *reply;
	struct curl_slist *headers, *pins;
	uint64_t bytes, head_bytes, next_progress_ms;
	bool started, progress_shown;
	err_t err;
	struct why *why;
};

#define SET(curl, option, value)                                             \
	do {                                                                 \
		if (curl_easy_setopt((curl), (option), (value)) != CURLE_OK) \
			return ERR_SYS;                                      \
	} while (0)

static err_t resolve(const char *name, struct why *why, struct addresses *out)
{
	const struct addrinfo wanted = { .ai_socktype = SOCK_STREAM };
	struct addrinfo *found;
	const int error = getaddrinfo(name, NULL, &wanted, &found);
	uint16_t unused;

	if (error)
		return FAIL(why, ERR_CLOSED, "cannot resolve %s: %s", name, gai_strerror(error));
	for (const struct addrinfo *one = found; one && out->count < ADDRESSES_MAX;
	     one = one->ai_next)
		if (!socket_address_read(one->ai_addr, one->ai_addrlen, &out->items[out->count],
					 &unused))
			out->count++;
	freeaddrinfo(found);
	return out->count > 0 ? ERR_NONE : FAIL(why, ERR_CLOSED, "%s has no address", name);
}

static err_t judge(struct https *https, const struct destination *destination, struct why *why,
		   struct way *out)
{
	struct decision decision;

	if (own_addresses_refresh(&https->own) != ERR_NONE)
		return FAIL_SYS(why, "cannot read this machine's addresses");

	struct question question = { .destination = destination,
				     .own = https->own.items,
				     .own_count = https->own.count };

	policy_decide(https->route.policy, &question, &decision);
	/* Before any lookup, which would go around the tunnel too. */
	if (https->route.policy->path.kind == PATH_WIREGUARD && decision.verdict != VERDICT_DENY &&
	    !decision.direct)
		return FAIL(why, ERR_CLOSED,
			    "an image cannot be pulled through a WireGuard tunnel; run `postern "
			    "image pull --via direct` first, or give %s a direct rule",
			    destination->host.text);
	if (decision.verdict == VERDICT_RESOLVE) {
		TRY(resolve(destination->host.text, why, &out->addresses));
		question.resolved = &out->addresses;
		policy_decide(https->route.policy, &question, &decision);
	}
	if (decision.verdict != VERDICT_ALLOW)
		return FAIL(why, ERR_REFUSED, "%s is refused, since %s%s%s", destination->host.text,
			    decision.reason, *decision.hint ? "; if you trust it, add " : "",
			    decision.hint);
	out->direct = decision.direct;
	return ERR_NONE;
}

static size_t on_header(char *bytes, size_t one, size_t len, void *context)
{
	struct transfer *t = context;
	struct cursor line = cursor_of(bytes, one * len), name;

	t->head_bytes += line.left;
	if (cursor_until(&line, ':', &name) == ERR_NONE &&
	    cursor_is_folded(name, "www-authenticate") &&
	    t->reply->challenge.len + line.left < MAX_CHALLENGE_BYTES)
		buf_addf(&t->reply->challenge, "%.*s,", CURSOR_ARGS(cursor_trim(line)));
	return t->head_bytes > MAX_HEAD_BYTES ? 0 : len;
}

static void show_progress(struct transfer *t)
{
	AUTO_BUF struct buf line = { 0 };

	if (!t->request->label || clock_ms() < t->next_progress_ms || !isatty(STDERR_FILENO))
		return;
	t->next_progress_ms = clock_ms() + PROGRESS_MS;
	buf_addf(&line, "\rpostern: %s: ", t->request->label);
	text_add_size(&line, t->bytes);
	buf_add_text(&line, " of ");
	text_add_size(&line, t->request->max_bytes);
	buf_add_text(&line, "\033[K");
	t->progress_shown = fd_write_all(STDERR_FILENO, buf_view(&line)) == ERR_NONE;
}

/* A server that ignores Range starts again. Whether it kept its word, the digest will show. */
static err_t start_body(struct transfer *t, long status)
{
	const int file = t->request->file;

	t->started = true;
	t->bytes = status == STATUS_OK ? 0 : t->bytes;
	if (ftruncate(file, (off_t)t->bytes) < 0 || lseek(file, 0, SEEK_END) < 0)
		return FAIL_SYS(t->why, "cannot save the download");
	return ERR_NONE;
}

static err_t save(struct transfer *t, long status, struct cursor piece)
{
	if (!t->started)
		TRY(start_body(t, status));
	if (piece.left > t->request->max_bytes - t->bytes)
		return FAIL(t->why, ERR_LIMIT, "%s sent more than the %" PRIu64 " bytes expected",
			    t->request->location->destination.host.text, t->request->max_bytes);
	if (fd_write_all(t->request->file, piece) != ERR_NONE)
		return FAIL_SYS(t->why, "cannot save the download");
	t->bytes += piece.left;
	show_progress(t);
	return ERR_NONE;
}

static size_t on_body(char *bytes, size_t one, size_t len, void *context)
{
	struct transfer *t = context;
	long status = 0;

	(void)curl_easy_getinfo(t->curl, CURLINFO_RESPONSE_CODE, &status);
	if (status == STATUS_OK || status == STATUS_PARTIAL) {
		t->err = save(t, status, cursor_of(bytes, one * len));
		return t->err == ERR_NONE ? len : 0;
	}
	buf_add(&t->reply->body, bytes, one * len);
	return t->reply->body.len > MAX_OTHER_BODY_BYTES ? 0 : len;
}

static err_t append(struct curl_slist **list, const struct buf *line)
{
	struct curl_slist *longer =
		buf_status(line) == ERR_NONE ? curl_slist_append(*list, buf_text(line)) : NULL;

	*list = longer ? longer : *list;
	return longer ? ERR_NONE : ERR_MEMORY;
}

static err_t add_header(struct transfer *t, const char *start, const char *value)
{
	AUTO_BUF struct buf line = { 0 };

	if (!value)
		return ERR_NONE;
	buf_addf(&line, "%s%s", start, value);
	return append(&t->headers, &line);
}

static err_t set_request(struct transfer *t, const struct https_route *route)
{
	AUTO_BUF struct buf url = { 0 };
	char range[32];

	location_format(t->request->location, &url);
	TRY(buf_status(&url));
	(void)snprintf(range, sizeof range, "%" PRIu64 "-", t->bytes);
	TRY(add_header(t, "Accept: ", t->request->accept));
	TRY(add_header(t, "Authorization: ", t->request->authorization));
	TRY(add_header(t, "Range: bytes=", t->bytes > 0 ? range : NULL));
	SET(t->curl, CURLOPT_URL, buf_text(&url));
	SET(t->curl, CURLOPT_PATH_AS_IS, 1L);
	SET(t->curl, CURLOPT_HTTPHEADER, t->headers);
	SET(t->curl, CURLOPT_USERAGENT, "postern/" POSTERN_VERSION);
	SET(t->curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
	if (t->request->form)
		SET(t->curl, CURLOPT_POSTFIELDS, t->request->form);
	if (route->roots_file)
		SET(t->curl, CURLOPT_CAINFO, route->roots_file);
	return ERR_NONE;
}

static err_t set_transfer(struct transfer *t)
{
	SET(t->curl, CURLOPT_HEADERFUNCTION, on_header);
	SET(t->curl, CURLOPT_HEADERDATA, t);
	SET(t->curl, CURLOPT_WRITEFUNCTION, on_body);
	SET(t->curl, CURLOPT_WRITEDATA, t);
	SET(t->curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
	SET(t->curl, CURLOPT_BUFFERSIZE, (long)BUFFER_BYTES);
	SET(t->curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
	SET(t->curl, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS);
	SET(t->curl, CURLOPT_LOW_SPEED_LIMIT, (long)STALL_BYTES_PER_SECOND);
	return ERR_NONE;
}

/* The empty values keep libcurl from reading the environment's proxy variables. */
static err_t set_proxy(CURL *curl, const struct https_route *route, bool direct)
{
	const struct path *path = &route->policy->path;
	char proxy[DESTINATION_TEXT_SIZE] = "";

	if (!direct)
		destination_format(&path->proxy, proxy);
	SET(curl, CURLOPT_NOPROXY, "");
	SET(curl, CURLOPT_PROXY, proxy);
	SET(curl, CURLOPT_PROXYTYPE,
	    (long)(path->kind == PATH_SOCKS5 ? CURLPROXY_SOCKS5_HOSTNAME : CURLPROXY_HTTP));
	if (!direct && *route->user) {
		SET(curl, CURLOPT_PROXYUSERNAME, route->user);
		SET(curl, CURLOPT_PROXYPASSWORD, route->password);
	}
	return ERR_NONE;
}

static void add_address(struct buf *out, const struct address *address)
{
	char text[ADDRESS_TEXT_SIZE];

	address_format(address, text);
	buf_addf(out, address->len == 4 ? "%s" : "[%s]", text);
}

/* So that the name is not resolved again. A proxy can be given only one address at a time. */
static err_t pin(struct transfer *t, const struct way *way, size_t turn)
{
	const struct destination *destination = &t->request->location->destination;
	AUTO_BUF struct buf line = { 0 };

	if (way->addresses.count == 0)
		return ERR_NONE;
	buf_addf(&line, "%s:%u:", destination->host.text, destination->port);
	for (size_t i = 0; way->direct && i < way->addresses.count; i++) {
		buf_add_text(&line, i > 0 ? "," : "");
		add_address(&line, &way->addresses.items[i]);
	}
	if (!way->direct) {
		add_address(&line, &way->addresses.items[turn]);
		buf_addf(&line, ":%u", destination->port);
	}
	TRY(append(&t->pins, &line));
	if (way->direct)
		SET(t->curl, CURLOPT_RESOLVE, t->pins);
	else
		SET(t->curl, CURLOPT_CONNECT_TO, t->pins);
	return ERR_NONE;
}

static bool may_pass(CURLcode code)
{
	return code == CURLE_PARTIAL_FILE || code == CURLE_OPERATION_TIMEDOUT ||
	       code == CURLE_GOT_NOTHING || code == CURLE_SEND_ERROR || code == CURLE_RECV_ERROR ||
	       code == CURLE_HTTP2 || code == CURLE_HTTP2_STREAM;
}

static err_t conclude(struct transfer *t, CURLcode code, const char *detail)
{
	const char *host = t->request->location->destination.host.text;
	struct https_reply *reply = t->reply;
	char *redirect = NULL;
	curl_off_t seconds = 0;
	long tunnel = 0;

	TRY(t->err);
	(void)curl_easy_getinfo(t->curl, CURLINFO_RESPONSE_CODE, &reply->status);
	(void)curl_easy_getinfo(t->curl, CURLINFO_HTTP_CONNECTCODE, &tunnel);
	if (code != CURLE_OK && reply->body.len <= MAX_OTHER_BODY_BYTES) {
		reply->may_pass = may_pass(code) && tunnel <= STATUS_OK;
		return FAIL(t->why, ERR_CLOSED, "%s: %s%s", host,
			    *detail ? detail : curl_easy_strerror(code),
			    code == CURLE_PEER_FAILED_VERIFICATION
				    ? "; if it has an authority of its own, name that with --ca"
				    : "");
	}
	if (reply->status == STATUS_OK && !t->started)
		TRY(start_body(t, STATUS_OK));
	if (!curl_easy_getinfo(t->curl, CURLINFO_REDIRECT_URL, &redirect) && redirect)
		buf_add_text(&reply->redirect, redirect);
	if (!curl_easy_getinfo(t->curl, CURLINFO_RETRY_AFTER, &seconds) && seconds > 0)
		reply->retry_after_seconds = seconds > UINT16_MAX ? UINT16_MAX : (unsigned)seconds;
	return ERR_NONE;
}

/* An address, or the name that the path's exit was given. Empty if nothing was reached. */
static void add_reached(const struct transfer *t, const struct way *way, size_t turn,
			struct buf *fields)
{
	char pinned[ADDRESS_TEXT_SIZE], *dialled = NULL;

	if (way->direct) {
		(void)curl_easy_getinfo(t->curl, CURLINFO_PRIMARY_IP, &dialled);
		fields_text(fields, "address", dialled ?: "");
	} else if (way->addresses.count > 0) {
		address_format(&way->addresses.items[turn], pinned);
		fields_text(fields, "address", pinned);
	} else {
		fields_text(fields, "address", t->request->location->destination.host.text);
	}
}

static void note_request(const struct transfer *t, const struct https_route *route,
			 const struct way *way, size_t turn)
{
	const struct destination *destination = &t->request->location->destination;
	AUTO_BUF struct buf fields = { 0 };
	curl_off_t bytes = 0;

	(void)curl_easy_getinfo(t->curl, CURLINFO_SIZE_DOWNLOAD_T, &bytes);
	fields_text(&fields, "host", destination->host.text);
	fields_number(&fields, "port", destination->port);
	add_reached(t, way, turn, &fields);
	fields_text(&fields, "path", way->direct ? "direct" : route->policy->path.name);
	fields_number(&fields, "status", (uint64_t)t->reply->status);
	fields_number(&fields, "bytes_down", (uint64_t)bytes);
	buf_add_u16(route->requests, (uint16_t)fields.len);
	buf_add_cursor(route->requests, buf_view(&fields));
	route->requests->failed |= fields.failed;
}

static err_t perform(struct transfer *t, const struct https_route *route, const struct way *way,
		     size_t turn)
{
	const off_t saved = t->request->resumes ? lseek(t->request->file, 0, SEEK_END) : 0;
	char detail[CURL_ERROR_SIZE] = "";

	t->bytes = saved > 0 && (uint64_t)saved < t->request->max_bytes ? (uint64_t)saved : 0;
	if (set_request(t, route) || set_transfer(t) || set_proxy(t->curl, route, way->direct) ||
	    pin(t, way, turn) || curl_easy_setopt(t->curl, CURLOPT_ERRORBUFFER, detail))
		return FAIL(t->why, ERR_SYS, "libcurl refuses the options of a request");

	const CURLcode code = curl_easy_perform(t->curl);

	(void)curl_easy_setopt(t->curl, CURLOPT_ERRORBUFFER, NULL);
	if (t->progress_shown)
		(void)fputs("\r\033[K", stderr);
	return conclude(t, code, detail);
}

err_t https_get(struct https *https, const struct https_request *request, struct why *why,
		struct https_reply *out)
{
	struct way way = { 0 };
	size_t turn = 0;
	err_t err;

	https_reply_fini(out);
	TRY(judge(https, &request->location->destination, why, &way));
	do {
		struct transfer t = {
			.curl = https->curl, .request = request, .reply = out, .why = why
		};

		https_reply_fini(out);
		err = perform(&t, &https->route, &way, turn);
		if (https->route.requests)
			note_request(&t, &https->route, &way, turn);
		/* Open connections stay. */
		curl_easy_reset(https->curl);
		curl_slist_free_all(t.headers);
		curl_slist_free_all(t.pins);
	} while (err == ERR_CLOSED && out->status == 0 && !way.direct &&
		 ++turn < way.addresses.count);
	return err;
}

void https_reply_fini(struct https_reply *reply)
{
	buf_fini(&reply->redirect);
	buf_fini(&reply->challenge);
	buf_fini(&reply->body);
	*reply = (struct https_reply){ 0 };
}

err_t https_open(const struct https_route *route, struct why *why, struct https *out)
{
	*out = (struct https){ .curl = curl_easy_init(), .route = *route };
	return out->curl ? ERR_NONE : FAIL(why, ERR_SYS, "libcurl cannot start");
}

void https_close(struct https *https)
{
	curl_easy_cleanup(https->curl);
	own_addresses_fini(&https->own);
}
