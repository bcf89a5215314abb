/*
 * Heads and chunk framing go through llhttp a line at a time, and must then pass http_rules.h too.
 * Sized bodies go past it, so that the caller can splice them.
 */
#include "wire/http_rules.h"

#include <stdlib.h>

/* llhttp gives this name to the method. */
#define HTTP_HEAD LLHTTP_METHOD_HEAD
#include <llhttp.h>
#undef HTTP_HEAD

enum stage {
	BETWEEN_MESSAGES,
	FIRST_LINE,
	FIELDS,
	PLAIN_BODY,
	CHUNK_SIZE,
	CHUNK_DATA,
	CHUNK_END,
	TRAILERS,
	FINISHED,
};

/* Lines as they came. The text moves as it grows, so fields are cut from it only at the end. */
struct section {
	struct buf text;
	size_t line_at, fields_at, field_count;
	struct http_field *fields;
};

struct http_reader {
	llhttp_t parser;
	enum http_kind kind;
	enum stage stage;
	bool no_body;
	err_t failure;
	const char *problem;
	uint64_t body_left; /* of a sized body or a chunk */
	size_t first_line_at;
	struct section top;  /* the head */
	struct section tail; /* one line of chunk framing, or the trailers */
	struct http_head head;
};

static int pause_parser(UNUSED llhttp_t *parser)
{
	return HPE_PAUSED;
}

static const llhttp_settings_t settings = { .on_headers_complete = pause_parser };

struct http_reader *http_reader_new(enum http_kind kind)
{
	struct http_reader *reader = calloc(1, sizeof *reader);

	if (reader)
		reader->kind = kind;
	return reader;
}

static void section_fini(struct section *section)
{
	buf_fini(&section->text);
	free(section->fields);
	*section = (struct section){ 0 };
}

void http_reader_free(struct http_reader *reader)
{
	if (!reader)
		return;
	section_fini(&reader->top);
	section_fini(&reader->tail);
	free(reader);
}

static void begin_message(struct http_reader *r)
{
	llhttp_init(&r->parser, r->kind == HTTP_REQUESTS ? HTTP_REQUEST : HTTP_RESPONSE, &settings);
	section_fini(&r->top);
	section_fini(&r->tail);
	r->head = (struct http_head){ 0 };
	r->stage = FIRST_LINE;
}

static MUST_USE err_t fail(struct http_reader *r, err_t failure, const char *problem)
{
	r->failure = failure;
	r->problem = problem;
	return failure;
}

static MUST_USE err_t check(struct http_reader *r, const char *problem)
{
	return problem ? fail(r, ERR_SYNTAX, problem) : ERR_NONE;
}

static MUST_USE err_t feed(struct http_reader *r, struct cursor bytes)
{
	const llhttp_errno_t result =
		llhttp_execute(&r->parser, (const char *)bytes.at, bytes.left);

	if (result == HPE_OK || result == HPE_PAUSED || result == HPE_PAUSED_UPGRADE)
		return ERR_NONE;
	return fail(r, ERR_SYNTAX, llhttp_get_error_reason(&r->parser));
}

/* Moves bytes into the section until a line is whole. *out lacks the CRLF. */
static MUST_USE err_t read_line(struct http_reader *r, struct section *section, struct cursor *in,
				struct cursor *out)
{
	const size_t room = HTTP_MAX_HEAD_BYTES - section->text.len;
	struct cursor part = cursor_of(in->at, in->left < room ? in->left : room);

	if (in->left == 0)
		return ERR_SHORT;

	const uint8_t *newline = memchr(part.at, '\n', part.left);

	TRY(cursor_take(in, newline ? (size_t)(newline - part.at) + 1 : part.left, &part));
	TRY(feed(r, part));
	buf_add_cursor(&section->text, part);
	if (buf_status(&section->text) != ERR_NONE)
		return fail(r, ERR_MEMORY, "out of memory");
	if (!newline)
		return in->left > 0 ? fail(r, ERR_LIMIT, "the head is too long") : ERR_SHORT;

	struct cursor line = buf_view(&section->text);

	TRY(cursor_skip(&line, section->line_at));
	if (line.left < 2 || line.at[line.left - 2] != '\r')
		return fail(r, ERR_SYNTAX, "a line ends without CR");
	section->line_at = section->text.len;
	*out = cursor_of(line.at, line.left - 2);
	return ERR_NONE;
}

/* A line that read_line() has passed, again. */
static struct cursor line_from(const struct section *section, size_t at)
{
	struct cursor text = buf_view(&section->text), line = { 0 };

	REQUIRE(cursor_skip(&text, at) == ERR_NONE && cursor_until(&text, '\n', &line) == ERR_NONE);
	return cursor_of(line.at, line.left - 1);
}

static MUST_USE err_t cut_fields(struct http_reader *r, struct section *section)
{
	size_t at = section->fields_at;

	if (section->field_count == 0)
		return ERR_NONE;
	section->fields = calloc(section->field_count, sizeof *section->fields);
	if (!section->fields)
		return fail(r, ERR_MEMORY, "out of memory");
	for (size_t i = 0; i < section->field_count; i++) {
		const struct cursor line = line_from(section, at);

		TRY(check(r, http_split_field(line, &section->fields[i])));
		at += line.left + 2;
	}
	return ERR_NONE;
}

static MUST_USE err_t read_fields(struct http_reader *r, struct section *section, struct cursor *in)
{
	for (;;) {
		struct cursor line;

		TRY(read_line(r, section, in, &line));
		if (line.left == 0)
			return cut_fields(r, section);
		if (++section->field_count > HTTP_MAX_FIELDS)
			return fail(r, ERR_LIMIT, "there are too many fields");
	}
}

static MUST_USE err_t split_first_line(struct http_reader *r)
{
	const struct cursor line = line_from(&r->top, r->first_line_at);

	return check(r, r->kind == HTTP_REQUESTS ? http_split_request_line(line, &r->head)
						 : http_split_status_line(line, &r->head));
}

/* RFC 9112 section 2.2: empty lines may come first. They count towards the head's size. */
static MUST_USE err_t read_first_line(struct http_reader *r, struct cursor *in)
{
	struct cursor line;

	do {
		r->first_line_at = r->top.line_at;
		TRY(read_line(r, &r->top, in, &line));
	} while (line.left == 0);
	r->top.fields_at = r->top.line_at;
	r->stage = FIELDS;
	/* Judged now, because a client that speaks something else may send no more. */
	return split_first_line(r);
}

static MUST_USE err_t begin_body(struct http_reader *r)
{
	const bool chunked = r->head.framing == HTTP_CHUNKED;

	if (llhttp_get_errno(&r->parser) != HPE_PAUSED ||
	    (chunked && !(r->parser.flags & F_CHUNKED)))
		return fail(r, ERR_SYNTAX, "the head can be read in two ways");
	llhttp_resume(&r->parser);
	r->body_left = r->head.framing == HTTP_UNTIL_CLOSE ? UINT64_MAX : r->head.body_bytes;
	if (chunked)
		r->stage = CHUNK_SIZE;
	else
		r->stage = r->body_left > 0 ? PLAIN_BODY : FINISHED;
	return ERR_NONE;
}

static MUST_USE err_t read_head(struct http_reader *r, struct cursor *in, struct http_piece *out)
{
	TRY(read_fields(r, &r->top, in));
	TRY(split_first_line(r));
	r->head.fields = r->top.fields;
	r->head.field_count = r->top.field_count;
	TRY(check(r, r->kind == HTTP_REQUESTS ? http_frame_request(&r->head)
					      : http_frame_response(&r->head, r->no_body)));
	TRY(begin_body(r));
	*out = (struct http_piece){ .kind = HTTP_HEAD, .head = &r->head };
	return ERR_NONE;
}

static MUST_USE err_t read_body(struct http_reader *r, struct cursor *in, struct http_piece *out)
{
	struct cursor body;

	if (in->left == 0)
		return ERR_SHORT;
	TRY(cursor_take(in, in->left < r->body_left ? in->left : (size_t)r->body_left, &body));
	if (r->stage == CHUNK_DATA) {
		TRY(feed(r, body));
		r->body_left -= body.left;
		if (r->body_left == 0)
			r->stage = CHUNK_END;
	} else {
		http_reader_skip(r, body.left);
	}
	*out = (struct http_piece){ .kind = HTTP_BODY, .head = &r->head, .body = body };
	return ERR_NONE;
}

static MUST_USE err_t read_chunk_line(struct http_reader *r, struct cursor *in)
{
	struct cursor line;

	TRY(read_line(r, &r->tail, in, &line));
	if (r->stage == CHUNK_END) {
		if (line.left > 0)
			return fail(r, ERR_SYNTAX, "a chunk is longer than its size");
		r->stage = CHUNK_SIZE;
	} else {
		TRY(check(r, http_check_chunk_line(line)));
		r->body_left = r->parser.content_length;
		r->stage = r->body_left > 0 ? CHUNK_DATA : TRAILERS;
	}
	buf_truncate(&r->tail.text, 0);
	r->tail.line_at = 0;
	return ERR_NONE;
}

static struct http_piece end_message(struct http_reader *r)
{
	r->stage = BETWEEN_MESSAGES;
	return (struct http_piece){
		.kind = HTTP_END,
		.head = &r->head,
		.trailer_count = r->tail.field_count,
		.trailers = r->tail.fields,
	};
}

err_t http_read(struct http_reader *reader, struct cursor *in, struct http_piece *out)
{
	TRY(reader->failure);
	for (;;) {
		switch (reader->stage) {
		case BETWEEN_MESSAGES:
			if (in->left == 0)
				return ERR_SHORT;
			begin_message(reader);
			break;
		case FIRST_LINE:
			TRY(read_first_line(reader, in));
			break;
		case FIELDS:
			return read_head(reader, in, out);
		case PLAIN_BODY:
		case CHUNK_DATA:
			return read_body(reader, in, out);
		case CHUNK_SIZE:
		case CHUNK_END:
			TRY(read_chunk_line(reader, in));
			break;
		case TRAILERS:
			TRY(read_fields(reader, &reader->tail, in));
			reader->stage = FINISHED;
			break;
		case FINISHED:
			*out = end_message(reader);
			return ERR_NONE;
		}
	}
}

const char *http_reader_problem(const struct http_reader *reader)
{
	return reader->problem ? reader->problem : "the message is incomplete";
}

void http_reader_expect_no_body(struct http_reader *reader, bool no_body)
{
	reader->no_body = no_body;
}

uint64_t http_reader_opaque_bytes(const struct http_reader *reader)
{
	return reader->stage == PLAIN_BODY ? reader->body_left : 0;
}

void http_reader_skip(struct http_reader *reader, uint64_t n)
{
	REQUIRE(n <= http_reader_opaque_bytes(reader));
	if (n == 0 || reader->head.framing == HTTP_UNTIL_CLOSE)
		return;
	reader->body_left -= n;
	if (reader->body_left == 0)
		reader->stage = FINISHED;
}
