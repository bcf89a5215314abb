/* A response without TLS, in any pieces, never brings a value in its head or its body. */
#include "secret_relay.h"

#include "secrets/inspect/replies.h"

static void check_passed(struct cursor passed)
{
	struct http_reader *reader = http_reader_new(HTTP_RESPONSES);
	AUTO_BUF struct buf body = { 0 };
	struct http_piece piece;

	REQUIRE(reader);
	while (http_read(reader, &passed, &piece) == ERR_NONE && piece.head->status != 101) {
		for (size_t i = 0; piece.kind == HTTP_HEAD && i < piece.head->field_count; i++)
			REQUIRE(!holds(piece.head->fields[i].value, VALUE));
		if (piece.kind == HTTP_BODY)
			buf_add_cursor(&body, piece.body);
		else
			buf_add_u8(&body, 0);
	}
	REQUIRE(!holds(buf_view(&body), VALUE));
	http_reader_free(reader);
}

void fuzz_one(struct cursor input)
{
	__attribute__((cleanup(relayed_fini))) struct relayed relayed = { 0 };
	const size_t step = fuzz_step(input);
	struct connection connection;
	struct replies replies;
	struct vault vault;
	err_t err = ERR_NONE;

	/* gRPC's messages are searched one by one. */
	if (holds(input, "application/grpc"))
		return;
	open_line(&vault, &relayed, &connection);
	connection.is_plain = true;
	REQUIRE(replies_init(&replies, &connection) == ERR_NONE);
	while (err == ERR_NONE && input.left > 0 && replies.stage != REPLIES_UNREAD) {
		const struct cursor piece = fuzz_take(&input, step);

		err = replies_pass(&replies, piece, input.left == 0, &relayed.ends.job.out);
	}
	if (replies.stage != REPLIES_UNREAD)
		check_passed(buf_view(&relayed.ends.job.out));
	replies_fini(&replies);
	vault_fini(&vault);
}
