#include "secrets/inspect/websocket.h"

enum {
	FINAL_BIT = 0x80,
	EXTENSION_BITS = 0x70,
	MASK_BIT = 0x80,
	OPCODE_CONTINUATION = 0,
	OPCODE_BINARY = 2,
	OPCODE_CLOSE = 8,
	OPCODE_PONG = 10,
	MAX_SHORT_BYTES = 125,
	LENGTH_16 = 126,
	LENGTH_64 = 127,
};
#define MAX_FRAME_BYTES (UINT64_C(1) << 62)

static MUST_USE err_t read_frame_head(struct cursor *in, struct websocket_frame *out)
{
	struct cursor c = *in;
	uint8_t first, second;
	uint16_t medium;

	TRY(cursor_u8(&c, &first));
	TRY(cursor_u8(&c, &second));

	struct websocket_frame frame = {
		.is_final = first & FINAL_BIT,
		.extension_bits = first & EXTENSION_BITS,
		.opcode = first & 15,
		.is_masked = second & MASK_BIT,
		.bytes = second & 127U,
	};

	if (frame.bytes == LENGTH_64) {
		TRY(cursor_u64(&c, &frame.bytes));
	} else if (frame.bytes == LENGTH_16) {
		TRY(cursor_u16(&c, &medium));
		frame.bytes = medium;
	}
	if (frame.is_masked)
		TRY(cursor_copy(&c, sizeof frame.mask, frame.mask));
	*in = c;
	*out = frame;
	return ERR_NONE;
}

static void write_frame_head(const struct websocket_frame *frame, uint8_t opcode, uint64_t bytes,
			     struct buf *out)
{
	const uint8_t mask_bit = frame->is_masked ? MASK_BIT : 0;

	buf_add_u8(out, frame->is_final ? FINAL_BIT | opcode : opcode);
	if (bytes <= MAX_SHORT_BYTES) {
		buf_add_u8(out, mask_bit | (uint8_t)bytes);
	} else if (bytes <= UINT16_MAX) {
		buf_add_u8(out, mask_bit | LENGTH_16);
		buf_add_u16(out, (uint16_t)bytes);
	} else {
		buf_add_u8(out, mask_bit | LENGTH_64);
		buf_add_u64(out, bytes);
	}
	if (frame->is_masked)
		buf_add(out, frame->mask, sizeof frame->mask);
}

/* Masking undoes itself, and an unmasked frame's mask is zero. */
static void add_masked(const struct websocket_frame *frame, uint64_t offset, struct cursor bytes,
		       struct buf *out)
{
	uint8_t *room = buf_reserve(out, bytes.left);

	if (!room)
		return;
	for (size_t i = 0; i < bytes.left; i++)
		room[i] = bytes.at[i] ^ frame->mask[(offset + i) % 4];
	buf_commit(out, bytes.left);
}

static bool is_well_formed(const struct websocket *socket, const struct websocket_frame *frame,
			   enum direction direction)
{
	if (frame->is_masked != (direction == UP) || frame->bytes > MAX_FRAME_BYTES)
		return false;
	if (frame->opcode >= OPCODE_CLOSE)
		return frame->opcode <= OPCODE_PONG && frame->is_final &&
		       frame->bytes <= MAX_SHORT_BYTES;
	return frame->opcode <= OPCODE_BINARY &&
	       socket->in_message == (frame->opcode == OPCODE_CONTINUATION);
}

/* It may come between the fragments of a message, so it is searched by itself. */
static MUST_USE err_t pass_control(struct websocket *socket, struct exchange *exchange,
				   const struct websocket_frame *frame, struct cursor payload,
				   struct buf *out)
{
	add_masked(frame, 0, payload, &socket->unmasked);
	if (frame->is_masked)
		TRY(exchange_check(exchange, buf_view(&socket->unmasked), "body"));
	exchange_redact(exchange, buf_view(&socket->unmasked), &socket->passed);
	write_frame_head(frame, frame->opcode, socket->passed.len, out);
	add_masked(frame, 0, buf_view(&socket->passed), out);
	exchange->complete |= frame->opcode == OPCODE_CLOSE;
	return ERR_NONE;
}

static MUST_USE err_t start_frame(struct websocket *socket, struct exchange *exchange,
				  enum direction direction, struct cursor *in, struct buf *out)
{
	struct cursor c = *in, payload;
	struct websocket_frame frame;

	TRY(read_frame_head(&c, &frame));
	if ((frame.extension_bits && !socket->passes_extensions) ||
	    !is_well_formed(socket, &frame, direction))
		return direction == UP
			       ? exchange_deny(exchange, 400, "framing",
					       "a WebSocket frame is malformed")
			       : exchange_fail(exchange,
					       "the server sent an unreadable WebSocket frame");
	if (frame.opcode >= OPCODE_CLOSE) {
		TRY(cursor_take(&c, (size_t)frame.bytes, &payload));
		*in = c;
		return pass_control(socket, exchange, &frame, payload, out);
	}
	*in = c;
	if (!socket->in_message)
		socket->opcode_to_send = frame.opcode | frame.extension_bits;
	socket->frame = frame;
	socket->in_frame = socket->in_message = true;
	socket->bytes_read = socket->bytes_sent = 0;
	/* All that is still held back leaves with the final frame, so its length is known now. */
	if (frame.is_final)
		write_frame_head(&frame, socket->opcode_to_send,
				 frame.bytes + exchange->bodies[direction].redactor.held.len, out);
	return ERR_NONE;
}

static MUST_USE err_t pass_data(struct websocket *socket, struct exchange *exchange,
				enum direction direction, struct cursor *in, struct buf *out)
{
	const struct websocket_frame *frame = &socket->frame;
	const uint64_t left = frame->bytes - socket->bytes_read;
	struct cursor part;

	if (left > 0 && in->left == 0)
		return ERR_SHORT;
	TRY(cursor_take(in, left < in->left ? (size_t)left : in->left, &part));
	add_masked(frame, socket->bytes_read, part, &socket->unmasked);
	socket->bytes_read += part.left;
	socket->in_frame = part.left < left;
	socket->in_message = socket->in_frame || !frame->is_final;
	TRY(exchange_body(exchange, direction, buf_view(&socket->unmasked), !socket->in_message,
			  &socket->passed));
	if (!frame->is_final && socket->passed.len > 0) {
		write_frame_head(frame, socket->opcode_to_send, socket->passed.len, out);
		socket->opcode_to_send = OPCODE_CONTINUATION;
		socket->bytes_sent = 0;
	}
	add_masked(frame, socket->bytes_sent, buf_view(&socket->passed), out);
	socket->bytes_sent += socket->passed.len;
	return ERR_NONE;
}

err_t websocket_pass(struct websocket *socket, struct exchange *exchange, enum direction direction,
		     struct cursor *in, struct buf *out)
{
	err_t err = ERR_NONE;

	/* The frames say where messages end, whatever the handshake's headers claimed. */
	exchange->bodies[direction].grpc.active = false;
	while (err == ERR_NONE) {
		buf_truncate(&socket->unmasked, 0);
		buf_truncate(&socket->passed, 0);
		err = socket->in_frame ? pass_data(socket, exchange, direction, in, out)
				       : start_frame(socket, exchange, direction, in, out);
		out->failed |= socket->unmasked.failed || socket->passed.failed;
	}
	return err == ERR_SHORT ? buf_status(out) : err;
}

void websocket_fini(struct websocket *socket)
{
	buf_fini(&socket->unmasked);
	buf_fini(&socket->passed);
}
