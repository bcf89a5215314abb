#include "tests/wire/hello_builder.h"
#include "wire/tls_gate.h"

#define HELLO "\1\0\0\x3a" HELLO_START "\0\x0f" NAME_EXTENSION
#define HELLO_RECORD "\x16\3\1\0\x3e" HELLO
#define RETRY_RANDOM_START                                                     \
	"\xcf\x21\xad\x74\xe5\x9a\x61\x11\xbe\x1d\x8c\x02\x1e\x65\xb8\x91\xc2" \
	"\xa2\x11\x16\x7a\xbb\x8c\x5e\x07\x9e\x09\xe2\xc8\xa8\x33"
#define RETRY "\2\0\0\x22\3\3" RETRY_RANDOM_START "\x9c"
#define SERVER_HELLO "\2\0\0\x22\3\3" RETRY_RANDOM_START "\x9d"
#define REPLY_HEADER "\x16\3\3\0\x26"
#define CHANGE_CIPHER "\x14\3\3\0\1\1"
#define ALERT "\x15\3\3\0\2\1\x70"
#define DATA "\x17\3\3\0\3xyz"

static void add_records(struct buf *out, struct cursor message, size_t step)
{
	while (message.left > 0) {
		struct cursor fragment;

		cr_assert_eq(
			cursor_take(&message, step < message.left ? step : message.left, &fragment),
			ERR_NONE);
		buf_add_text(out, "\x16\3\3");
		add_vector16(out, fragment);
	}
}

static struct tls_gate gate_after(struct cursor reply)
{
	struct tls_gate gate = { 0 };
	struct tls_release release;

	cr_assert_eq(tls_gate_client(&gate, BYTES(HELLO_RECORD), &release), ERR_NONE);
	cr_assert_eq(tls_gate_server(&gate, reply), ERR_NONE);
	return gate;
}

/* Shows a byte more each time. All but the last must leave the gate waiting. */
static err_t trickle(struct tls_gate *gate, struct cursor bytes, struct tls_release *out)
{
	size_t len = 0;

	while (len < bytes.left &&
	       tls_gate_client(gate, cursor_of(bytes.at, len), out) == ERR_SHORT)
		len++;
	cr_assert_eq(len, bytes.left, "decided at %zu of %zu", len, bytes.left);
	return tls_gate_client(gate, bytes, out);
}

Test(tls_gate, every_prefix_waits_however_the_hello_is_cut_into_records)
{
	for (size_t step = 1; step <= BYTES(HELLO).left; step++) {
		struct tls_gate first = { 0 }, second = gate_after(BYTES(REPLY_HEADER RETRY));
		struct tls_release one = { 0 }, two = { 0 };
		AUTO_BUF struct buf records = { 0 };

		add_records(&records, BYTES(HELLO), step);
		cr_assert_eq(trickle(&first, buf_view(&records), &one), ERR_NONE);
		cr_assert(one.has_hello && one.bytes == records.len &&
			  first.state == TLS_GATE_SERVER);
		cr_assert_str_eq(one.hello.name, "a.Test");
		buf_add_cursor(&records, BYTES(DATA));
		cr_assert_eq(tls_gate_client(&second, buf_view(&records), &two), ERR_NONE);
		cr_assert(two.has_hello && two.bytes == one.bytes && second.state == TLS_GATE_OPEN);
		cr_assert_str_eq(two.hello.name, "a.Test");
	}
}

Test(tls_gate, a_bad_opening_is_refused_at_the_byte_that_shows_it)
{
	const struct {
		struct cursor bytes;
		err_t want;
	} rows[] = {
		{ BYTES("G"), ERR_SYNTAX },
		{ BYTES("\x14"), ERR_SYNTAX },
		{ BYTES("\x17"), ERR_SYNTAX },
		{ BYTES("\x16\2"), ERR_SYNTAX },
		{ BYTES("\x16\4"), ERR_SYNTAX },
		{ BYTES("\x16\3\1\0\1"), ERR_SHORT },
		{ BYTES("\x16\3\4"), ERR_SHORT },
		{ BYTES("\x16\3\5"), ERR_SYNTAX },
		{ BYTES("\x16\3\1\0\0"), ERR_SYNTAX },
		{ BYTES("\x16\3\1\x40\0"), ERR_SHORT },
		{ BYTES("\x16\3\1\x40\1"), ERR_SYNTAX },
		{ BYTES("\x16\3\1\0\x09\2"), ERR_SYNTAX },
		{ BYTES("\x16\3\1\0\1\1\x17"), ERR_SYNTAX },
		{ BYTES("\x16\3\1\0\x09\1\1"), ERR_LIMIT },
		{ BYTES("\x16\3\1\0\x09\1\0\xff\xf7"), ERR_SHORT },
		{ BYTES("\x16\3\1\0\x09\1\0\xff\xf8"), ERR_LIMIT },
		{ BYTES("\x16\3\1\0\4\1\0\0\0"), ERR_SYNTAX },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct tls_gate gate = { 0 };
		struct tls_release release;

		cr_assert_eq(trickle(&gate, rows[i].bytes, &release), rows[i].want, "row %zu", i);
		cr_assert_eq(tls_gate_client(&gate, rows[i].bytes, &release), rows[i].want);
		cr_assert_eq(gate.state, TLS_GATE_FIRST_HELLO);
	}
}

Test(tls_gate, a_byte_after_the_hello_in_its_last_record_is_refused)
{
	struct tls_release release;

	cr_assert_eq(trickle(&(struct tls_gate){ 0 }, BYTES("\x16\3\1\0\x3f\1\0\0\x3a"), &release),
		     ERR_SYNTAX);
	cr_assert_eq(trickle(&(struct tls_gate){ 0 }, BYTES("\x16\3\1\0\4\1\0\0\x3a\x16\3\1\0\x3b"),
			     &release),
		     ERR_SYNTAX);
}

Test(tls_gate, the_records_of_a_hello_have_a_limit)
{
	/* Four records, and in them the header, the fixed fields and one padding extension. */
	const size_t most_padding = 65536 - 4 * 5 - 4 - BYTES(HELLO_START).left - 2 - 4;

	for (size_t padding = most_padding; padding <= most_padding + 1; padding++) {
		AUTO_BUF struct buf extension = { 0 }, message = { 0 }, records = { 0 };
		struct tls_release release;

		buf_add_u32(&extension, 21U << 16 | (uint32_t)padding);
		add_repeated(&extension, "p", padding);
		buf_add_u32(&message,
			    1U << 24 | (uint32_t)(BYTES(HELLO_START).left + 2 + extension.len));
		add_hello_body(&message, buf_view(&extension));
		add_records(&records, buf_view(&message), 16384);
		cr_assert_eq(tls_gate_client(&(struct tls_gate){ 0 }, buf_view(&records), &release),
			     padding == most_padding ? ERR_NONE : ERR_LIMIT);
	}
}

Test(tls_gate, whole_records_are_not_walked_again_for_each_read)
{
	AUTO_BUF struct buf records = { 0 };
	struct tls_gate gate = { 0 };
	struct tls_release release;

	add_records(&records, BYTES(HELLO), 1);
	cr_assert_eq(tls_gate_client(&gate, cursor_of(records.store, 60), &release), ERR_SHORT);
	memset(records.store, 0, 60);
	cr_assert_eq(tls_gate_client(&gate, cursor_of(records.store, 61), &release), ERR_SHORT);
}

Test(tls_gate, the_client_waits_for_the_last_byte_of_the_servers_random)
{
	for (size_t step = 1; step <= BYTES(RETRY).left; step++) {
		for (int retry = 0; retry <= 1; retry++) {
			struct tls_gate gate = gate_after(BYTES(ALERT));
			AUTO_BUF struct buf reply = { 0 };
			struct tls_release release;
			bool waited = true;

			add_records(&reply, retry ? BYTES(RETRY) : BYTES(SERVER_HELLO), step);
			for (size_t i = 0; i < reply.len && waited; i++)
				waited = tls_gate_client(&gate, BYTES(DATA), &release) ==
						 ERR_SHORT &&
					 tls_gate_server(&gate, cursor_of(reply.store + i, 1)) ==
						 ERR_NONE;
			cr_assert(waited);
			cr_assert_eq(gate.state, retry ? TLS_GATE_SECOND_HELLO : TLS_GATE_OPEN);
		}
	}
}

Test(tls_gate, an_open_gate_passes_everything)
{
	struct tls_gate gate = gate_after(BYTES(REPLY_HEADER SERVER_HELLO "anything"));
	struct tls_release release = { .has_hello = true };

	cr_assert_eq(tls_gate_client(&gate, BYTES(""), &release), ERR_SHORT);
	cr_assert_eq(tls_gate_client(&gate, BYTES("x"), &release), ERR_NONE);
	cr_assert(release.bytes == 1 && !release.has_hello);
}

Test(tls_gate, a_reply_that_is_not_tls_shuts_the_gate_for_good)
{
	const struct cursor rows[] = {
		BYTES("H"),
		BYTES("\x17"),
		BYTES("\x14"),
		BYTES("\x16\2"),
		BYTES("\x16\3\3\0\0"),
		BYTES("\x15\3\3\0\3"),
		BYTES(REPLY_HEADER "\1"),
		BYTES(REPLY_HEADER "\2\0\0\x21" VERSION_AND_RANDOM),
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct tls_gate gate = gate_after(BYTES(""));

		cr_assert_eq(tls_gate_server(&gate, rows[i]), ERR_SYNTAX, "row %zu", i);
		cr_assert_eq(tls_gate_server(&gate, BYTES(REPLY_HEADER SERVER_HELLO)), ERR_SYNTAX);
		cr_assert_eq(gate.state, TLS_GATE_SERVER);
	}
}

Test(tls_gate, a_server_may_not_speak_first)
{
	struct tls_gate gate = { 0 };

	cr_assert_eq(tls_gate_server(&gate, BYTES("")), ERR_NONE);
	cr_assert_eq(tls_gate_server(&gate, BYTES("\x16")), ERR_SYNTAX);
	cr_assert_eq(gate.state, TLS_GATE_FIRST_HELLO);
}

Test(tls_gate, after_a_retry_the_second_hello_is_seen_behind_what_may_precede_it)
{
	const struct cursor before[] = { BYTES(CHANGE_CIPHER), BYTES(ALERT), BYTES(DATA) };
	struct tls_gate gate = gate_after(BYTES(REPLY_HEADER RETRY CHANGE_CIPHER));
	struct tls_release release = { .has_hello = true };

	for (size_t i = 0; i < COUNT_OF(before); i++) {
		cr_assert_eq(trickle(&gate, before[i], &release), ERR_NONE);
		cr_assert(release.bytes == before[i].left && !release.has_hello);
	}
	cr_assert_eq(tls_gate_server(&gate, BYTES(REPLY_HEADER SERVER_HELLO)), ERR_NONE);
	cr_assert_eq(tls_gate_client(&gate, BYTES(DATA HELLO_RECORD), &release), ERR_NONE);
	cr_assert_eq(release.bytes, BYTES(DATA).left);
	cr_assert_eq(trickle(&gate, BYTES(HELLO_RECORD), &release), ERR_NONE);
	cr_assert(release.has_hello && gate.state == TLS_GATE_OPEN);
}

Test(tls_gate, after_a_retry_nothing_else_passes)
{
	const struct {
		struct cursor bytes;
		err_t want;
	} rows[] = {
		{ BYTES("\x13"), ERR_SYNTAX },
		{ BYTES("\x18"), ERR_SYNTAX },
		{ BYTES("\x14\3\3\0\2"), ERR_SYNTAX },
		{ BYTES("\x15\3\3\0\1"), ERR_SYNTAX },
		{ BYTES("\x17\3\3\x41\0"), ERR_SHORT },
		{ BYTES("\x17\3\3\x41\1"), ERR_SYNTAX },
		{ BYTES("\x16\3\3\0\4\x10"), ERR_SYNTAX },
		{ BYTES("\x16\3\3\0\1\1\x14"), ERR_SYNTAX },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct tls_gate gate = gate_after(BYTES(REPLY_HEADER RETRY));
		struct tls_release release;

		cr_assert_eq(trickle(&gate, rows[i].bytes, &release), rows[i].want, "row %zu", i);
	}
}
