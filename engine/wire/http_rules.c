#include "wire/http_rules.h"

#include "base/text.h"

enum { STATUS_DIGITS = 3, FIRST_STATUS = 100, FIRST_FINAL_STATUS = 200, LAST_STATUS = 999 };
enum { SWITCHING_PROTOCOLS = 101, NO_CONTENT = 204, NOT_MODIFIED = 304 };

/* RFC 9110 section 5.6.2. */
static bool is_token(struct cursor text)
{
	return text_is_word(text, "!#$%&'*+-.^_`|~");
}

static bool has_control(struct cursor text)
{
	for (size_t i = 0; i < text.left; i++)
		if ((text.at[i] < ' ' && text.at[i] != '\t') || text.at[i] == 0x7f)
			return true;
	return false;
}

static const char *read_version(struct cursor text, struct http_head *head)
{
	head->minor_version = cursor_is(text, "HTTP/1.1");
	if (head->minor_version == 0 && !cursor_is(text, "HTTP/1.0"))
		return "the version is not HTTP/1.0 or HTTP/1.1";
	return NULL;
}

const char *http_split_request_line(struct cursor line, struct http_head *head)
{
	if (cursor_until(&line, ' ', &head->method) != ERR_NONE || !is_token(head->method) ||
	    cursor_until(&line, ' ', &head->target) != ERR_NONE || head->target.left == 0 ||
	    has_control(head->target) || memchr(head->target.at, '\t', head->target.left))
		return "the request line is malformed";
	return read_version(line, head);
}

const char *http_split_status_line(struct cursor line, struct http_head *head)
{
	struct cursor version, digits;
	uint64_t status;

	if (cursor_until(&line, ' ', &version) != ERR_NONE ||
	    cursor_take(&line, STATUS_DIGITS, &digits) != ERR_NONE ||
	    cursor_decimal(digits, LAST_STATUS, &status) != ERR_NONE || status < FIRST_STATUS ||
	    (line.left > 0 && !cursor_eat(&line, " ")) || has_control(line))
		return "the status line is malformed";
	head->status = (unsigned)status;
	head->phrase = line;
	return read_version(version, head);
}

/* The name of a folded line starts with a space, and so is no token. */
const char *http_split_field(struct cursor line, struct http_field *out)
{
	if (cursor_until(&line, ':', &out->name) != ERR_NONE || !is_token(out->name))
		return "a field is folded or has a malformed name";
	if (has_control(line))
		return "a field holds a control character";
	out->value = cursor_trim(line);
	return NULL;
}

const char *http_check_chunk_line(struct cursor line)
{
	size_t digits = 0;

	while (digits < line.left && ascii_hex_value(line.at[digits]) >= 0)
		digits++;
	if (digits == 0 || (digits < line.left && line.at[digits] != ';') || has_control(line))
		return "a chunk's size is malformed";
	return NULL;
}

size_t http_field_find(const struct http_head *head, const char *name, struct cursor *out)
{
	size_t count = 0;

	for (size_t i = 0; i < head->field_count; i++) {
		if (cursor_is_folded(head->fields[i].name, name)) {
			*out = head->fields[i].value;
			count++;
		}
	}
	return count;
}

static bool list_has(struct cursor list, const char *word)
{
	struct cursor item;

	while (cursor_until(&list, ',', &item) == ERR_NONE)
		if (cursor_is_folded(cursor_trim(item), word))
			return true;
	return cursor_is_folded(cursor_trim(list), word);
}

static bool connection_has(const struct http_head *head, const char *option)
{
	for (size_t i = 0; i < head->field_count; i++)
		if (cursor_is_folded(head->fields[i].name, "connection") &&
		    list_has(head->fields[i].value, option))
			return true;
	return false;
}

/* RFC 9112 sections 6.3 and 9.3. Where a recipient may choose, two could choose differently. */
static const char *frame(struct http_head *head, enum http_framing unstated)
{
	struct cursor length, coding;
	const size_t lengths = http_field_find(head, "content-length", &length);
	const size_t codings = http_field_find(head, "transfer-encoding", &coding);

	if (lengths + codings > 1)
		return "the body's length is stated more than once";
	head->framing = unstated;
	if (lengths > 0) {
		if (cursor_decimal(length, INT64_MAX, &head->body_bytes) != ERR_NONE)
			return "Content-Length is not a length";
		head->framing = HTTP_SIZED;
	}
	if (codings > 0) {
		if (!cursor_is_folded(coding, "chunked") || head->minor_version == 0)
			return "the only transfer coding is chunked, in HTTP/1.1";
		head->framing = HTTP_CHUNKED;
	}
	head->keep_alive = !connection_has(head, "close") &&
			   (head->minor_version == 1 || connection_has(head, "keep-alive"));
	return NULL;
}

const char *http_frame_request(struct http_head *head)
{
	const char *problem = frame(head, HTTP_NO_BODY);
	struct cursor value;

	if (problem)
		return problem;
	if (http_field_find(head, "host", &value) > 1)
		return "there is more than one Host";
	/* The next proxy would drop the field named, and then route or frame otherwise. */
	if (connection_has(head, "host") || connection_has(head, "content-length") ||
	    connection_has(head, "transfer-encoding"))
		return "Connection names a field that routes or frames";
	if (cursor_is(head->method, "CONNECT")) {
		if (head->framing == HTTP_CHUNKED || head->body_bytes > 0)
			return "CONNECT has a body";
		head->framing = HTTP_NO_BODY;
	}
	head->upgrade = http_field_find(head, "upgrade", &value) > 0;
	return NULL;
}

const char *http_frame_response(struct http_head *head, bool no_body)
{
	const char *problem = frame(head, HTTP_UNTIL_CLOSE);

	if (no_body || head->status < FIRST_FINAL_STATUS || head->status == NO_CONTENT ||
	    head->status == NOT_MODIFIED) {
		head->framing = HTTP_NO_BODY;
		head->body_bytes = 0;
	}
	if (head->framing == HTTP_UNTIL_CLOSE)
		head->keep_alive = false;
	head->upgrade = head->status == SWITCHING_PROTOCOLS;
	return problem;
}
