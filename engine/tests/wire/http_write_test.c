#include "tests/support/bytes.h"
#include "wire/http.h"

#define FIELD(name, value)                \
	{                                 \
		BYTES(name), BYTES(value) \
	}

Test(http_write, the_origin_gets_our_host_and_no_proxy_field)
{
	const struct http_field fields[] = {
		FIELD("Accept", "*/*"),
		FIELD("hOST", "other.test"),
		FIELD("PROXY-Authorization", "x"),
		FIELD("Proxy-Connection", "close"),
		FIELD("Proxyish-A", "1"),
		FIELD("X-Proxy-A", ""),
	};
	const struct http_head head = { .method = BYTES("GET"),
					.minor_version = 1,
					.field_count = COUNT_OF(fields),
					.fields = fields };
	struct buf out = { 0 };

	http_write_request(&head, BYTES("/x"), BYTES("a.test:81"), &out);
	cr_assert(drained(&out, BYTES("GET /x HTTP/1.1\r\nHost: a.test:81\r\nAccept: */*\r\n"
				      "Proxyish-A: 1\r\nX-Proxy-A: \r\n\r\n")));
}

Test(http_write, a_target_without_a_path_gets_one)
{
	const struct http_head head = { .method = BYTES("GET") };
	struct buf out = { 0 };

	http_write_request(&head, BYTES(""), BYTES("a"), &out);
	cr_assert(drained(&out, BYTES("GET / HTTP/1.0\r\nHost: a\r\n\r\n")));
	http_write_request(&head, BYTES("?q"), BYTES("a"), &out);
	cr_assert(drained(&out, BYTES("GET /?q HTTP/1.0\r\nHost: a\r\n\r\n")));
}

Test(http_write, a_body_keeps_its_framing_and_harmless_trailers)
{
	const struct http_field trailers[] = {
		FIELD("Digest", "d"),
		FIELD("Connection", "x"),
		FIELD("Content-Length", "1"),
		FIELD("HOST", "x"),
		FIELD("TE", "x"),
		FIELD("Trailer", "x"),
		FIELD("Upgrade", "x"),
		FIELD("Transfer-Encoding", "x"),
		FIELD("Proxy-Authorization", "x"),
	};
	struct http_head head = { .framing = HTTP_CHUNKED };
	const struct http_piece pieces[] = {
		{ .kind = HTTP_BODY, .head = &head, .body = BYTES("0123456789") },
		{ .kind = HTTP_BODY, .head = &head },
		{ .kind = HTTP_BODY, .head = &head, .body = BYTES("x") },
		{ .kind = HTTP_END,
		  .head = &head,
		  .trailer_count = COUNT_OF(trailers),
		  .trailers = trailers },
	};
	struct buf out = { 0 };

	for (size_t i = 0; i < COUNT_OF(pieces); i++)
		http_write_body(&pieces[i], &out);
	cr_assert(drained(&out, BYTES("a\r\n0123456789\r\n1\r\nx\r\n0\r\nDigest: d\r\n\r\n")));
	head.framing = HTTP_SIZED;
	for (size_t i = 0; i < COUNT_OF(pieces); i++)
		http_write_body(&pieces[i], &out);
	cr_assert(drained(&out, BYTES("0123456789x")));
}

Test(http_write, a_reply_states_its_length_and_closes)
{
	struct buf out = { 0 };

	http_write_reply(403, "No", "text/plain", BYTES("why"), &out);
	cr_assert(drained(&out,
			  BYTES("HTTP/1.1 403 No\r\nContent-Type: text/plain\r\nContent-Length: "
				"3\r\nConnection: close\r\n\r\nwhy")));
}
