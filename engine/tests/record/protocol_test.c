/* Each message between the signer and its peers, against bytes that are written out here. */
#include "record/control.h"
#include "record/lookups.h"
#include "record/orders.h"
#include "record/request.h"
#include "tests/support/record.h"
#include "tests/support/transcript.h"

/* Each reads a body, and queues what it read. */
#define ECHO(name, type, get, put)                                 \
	static err_t name(struct cursor body, struct channel *out) \
	{                                                          \
		struct type message = { 0 };                       \
                                                                   \
		TRY(get(body, &message));                          \
		put(out, &message);                                \
		return ERR_NONE;                                   \
	}
#define ECHO_SIGNER(name) ECHO(echo_##name, signer_##name, signer_##name##_get, signer_##name##_put)

ECHO_SIGNER(open)
ECHO_SIGNER(event)
ECHO_SIGNER(end)
ECHO_SIGNER(ask)
ECHO_SIGNER(outcome)
ECHO_SIGNER(refusal)
ECHO_SIGNER(answer)
ECHO_SIGNER(summary)
ECHO_SIGNER(request)
ECHO_SIGNER(grant)
ECHO_SIGNER(controlled)
ECHO_SIGNER(lookup)
ECHO(echo_finding, finding, finding_get, finding_put)
ECHO(echo_order, order, order_get, order_put)
ECHO(echo_resolved, order_resolved, order_resolved_get, order_resolved_put)
ECHO(echo_dialled, order_dialled, order_dialled_get, order_dialled_put)

static err_t echo_control(struct cursor body, struct channel *out)
{
	struct signer_control control = { 0 };

	TRY(signer_control_get(body, &control));
	signer_control_put(out, &control);
	strings_fini(&control.argv);
	strings_fini(&control.variable_names);
	return ERR_NONE;
}

#define N "%80%00%00%00%00%00%00%09"
#define M "%00%00%00%00%00%00%01%02"
#define TWO "%02%04%0a%00%00%01%10%20%01%00%00%00%00%00%00%00%00%00%00%00%00%00%02"

/* A byte before ^ is the greatest that it may be. What follows | may have any length. */
static const struct {
	enum signer_message type;
	err_t (*echo)(struct cursor body, struct channel *out);
	const char *body;
} messages[] = {
	{ SIGNER_OPEN, echo_open, "job%00/state%00id%00%01^%01^%00|policy" },
	{ SIGNER_OPEN, echo_open, "job%00%00%00%00%00%01^|" },
	{ SIGNER_EVENT, echo_event, N "a.b%00|fields" },
	{ SIGNER_END, echo_end, "%ff%01^" },
	{ SIGNER_ASK, echo_ask, N "%05^a.test%00%01%bb" },
	{ SIGNER_OUTCOME, echo_outcome, N "%02^detail%00" M N },
	{ SIGNER_REFUSAL, echo_refusal, N "%05^host%00%01%bbrule%00reason%00hint%00" },
	{ SIGNER_ANSWER, echo_answer, N "%04^%01^%02^" M "text%00" },
	{ SIGNER_ENDED, echo_summary,
	  "%7d" N M "--opened--denied--failed"
	  "bytes up"
	  "not down"
	  "whatever" },
	{ SIGNER_REQUEST, echo_request, "%04^/state%00job%00id%00reason%00" },
	{ SIGNER_GRANTED, echo_grant,
	  "key%00%7f^%ff%ff%ff%ff%ff%ff%ff%00%00%00%01a%00%00%00%02bc%00%00%00%03def" },
	{ SIGNER_CONTROL, echo_control,
	  N "%06^%01%00%00text%00" M "%00%00%00%01rm%00%00%00%00%01CI%00|input" },
	{ SIGNER_CONTROL, echo_control, N "%00%00%01%01%00" M "%00%00%00%00%00%00%00%00|" },
	{ SIGNER_CONTROLLED, echo_controlled, N "%01%93text%00" },
	{ SIGNER_LOOKUP, echo_lookup, N "%00%01^a.test%00" TWO },
	{ SIGNER_LOOKUP, echo_lookup, N "%00%21^a.test%00%00" },
	{ SIGNER_FINDING, echo_finding, N "%05^%01%02|x" },
	{ SIGNER_ORDER, echo_order, N "%04^%01^a.test%00%01%bb" TWO },
	{ SIGNER_RESOLVED, echo_resolved, N TWO "%3c^error%00" },
	{ SIGNER_DIALLED, echo_dialled, N "%0010.0.0.1%00" },
	{ SIGNER_DIALLED, echo_dialled, N "error%00" },
};

/* Gives the body that comes back, or "refused". */
static const char *echoed(size_t row, struct cursor body)
{
	struct channel channel = { .fd = -1, .max_body_bytes = 1 << 20 };
	struct message message;

	if (messages[row].echo(body, &channel) != ERR_NONE)
		return "refused";
	channel.in = channel.out;
	OK(channel_next(&channel, &message));
	EXPECT(message.type == messages[row].type && channel.in.len == 0);

	const char *text = text_of(message.body);

	buf_fini(&channel.in);
	return text;
}

Test(protocol, each_message_is_read_whole_and_within_its_bounds_or_not_at_all)
{
	for (size_t row = 0; row < COUNT_OF(messages); row++) {
		AUTO_BUF struct buf body = { 0 };
		size_t bounded[4], bounded_count = 0, least = SIZE_MAX;

		in_row(messages[row].body);
		for (struct cursor rest = bytes_of(messages[row].body); rest.left > 0;) {
			if (cursor_eat(&rest, "^")) {
				bounded[bounded_count++] = body.len - 1;
			} else if (cursor_eat(&rest, "|")) {
				least = body.len;
			} else {
				buf_add(&body, rest.at, 1);
				OK(cursor_skip(&rest, 1));
			}
		}
		for (size_t len = 0; len <= body.len + 1; len++) {
			const struct cursor part = cursor_of(body.store, len);

			EXPECT_TEXT(echoed(row, part), "%s",
				    len == body.len || len >= least ? text_of(part) : "refused");
		}
		for (size_t i = 0; i < bounded_count; i++) {
			body.store[bounded[i]]++;
			EXPECT_TEXT(echoed(row, buf_view(&body)), "refused");
			body.store[bounded[i]]--;
		}
	}
}

static size_t row_of(enum signer_message type)
{
	size_t row = 0;

	while (messages[row].type != type)
		row++;
	return row;
}

Test(protocol, names_addresses_and_optional_parts_have_one_form)
{
	static const struct {
		enum signer_message type;
		bool is_good;
		const char *body;
	} rows[] = {
		{ SIGNER_ASK, true, N "%00a%00%00%01%01%00%00" },
		{ SIGNER_ASK, true, N "%00a%00%00%01%00%01%00" },
		{ SIGNER_ASK, true, N "%00a%00%00%01%00%00%01%04abcd" },
		{ SIGNER_ASK, false, N "%00a%00%00%01%02%00%00" },
		{ SIGNER_ASK, false, N "%00a%00%00%01%00%02%00" },
		{ SIGNER_ASK, false, N "%00a%00%00%01%01%00" },
		{ SIGNER_ASK, false, N "%00a%00%00%01%01%00%00%00" },
		{ SIGNER_ASK, false, N "%00a%00%00%01%00%00%01%03abc" },
		{ SIGNER_ASK, false, N "%00A.test%00%00%01" },
		{ SIGNER_ASK, false, N "%00a.test.%00%00%01" },
		{ SIGNER_ASK, false, N "%00a b%00%00%01" },
		{ SIGNER_ASK, false, N "%00%00%00%01" },
		{ SIGNER_LOOKUP, false, M "%00%01a%00%00" },
		{ SIGNER_LOOKUP, false, N "%00%0110.0.0.1%00%00" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		EXPECT_TEXT(echoed(row_of(rows[i].type), bytes_of(rows[i].body)), "%s",
			    rows[i].is_good ? rows[i].body : "refused");
}

Test(protocol, lists_and_texts_are_bounded)
{
	const char *text = repeated("x", 1024);

	for (size_t over = 0; over <= 1; over++) {
		const char *addresses = spelt("%s%%%02zx%s%%00%%00", N, ADDRESSES_MAX + over,
					      repeated("%04abcd", ADDRESSES_MAX + over));
		const char *records = spelt("%s%s", N "%03%00%01", repeated("x", 8000 + over));

		EXPECT_TEXT(echoed(row_of(SIGNER_RESOLVED), bytes_of(addresses)),
			    over ? "refused" : "*abcd%%00%%00");
		EXPECT_TEXT(echoed(row_of(SIGNER_FINDING), bytes_of(records)), "%s",
			    over ? "refused" : records);
	}
	EXPECT_TEXT(echoed(row_of(SIGNER_REFUSAL),
			   bytes_of(spelt("%s%sx%s", N "%00", text, "%00%00%01%00%00%00"))),
		    "%s%s%s", N "%00", text, "%00%00%01%00%00%00");
}

Test(protocol, a_failure_carries_an_error_that_exists)
{
	static const char *const malformed[] = { "", "%00why%00", "%08why%00", "%07why" };
	struct why why;

	EXPECT_NUMBER(signer_failure_get(bytes_of("%07why%00"), &why), ERR_CLOSED);
	EXPECT_TEXT(why.text, "why");
	for (size_t i = 0; i < COUNT_OF(malformed); i++) {
		EXPECT_NUMBER(signer_failure_get(bytes_of(malformed[i]), &why), ERR_SYNTAX);
		EXPECT_TEXT(why.text, "the signer's answer is malformed");
	}
}

Test(protocol, a_records_id_is_32_hex_digits)
{
	EXPECT(record_id_is_valid(repeated("0123456789abcdef", 2)));
	EXPECT(!record_id_is_valid(repeated("a", 31)) && !record_id_is_valid(repeated("a", 33)));
	EXPECT(!record_id_is_valid(spelt("%s/", repeated("a", 32))));
	EXPECT(!record_id_is_valid(repeated("A", 32)));
}

Test(fields, each_kind_is_written_as_it_was_packed)
{
	char *items[] = { (char[]){ "a" }, (char[]){ "" }, (char[]){ "\"" } };
	AUTO_BUF struct buf packed = { 0 };
	AUTO_BUF struct buf line = { 0 };
	struct field_set set;

	fields_list(&packed, "list", &(struct strings){ items, 3, 0 });
	fields_list(&packed, "none", &(struct strings){ 0 });
	fields_text(&packed, "t_1", "\n");
	fields_number(&packed, "zero", 0);
	fields_number(&packed, "ten", 10);
	fields_flag(&packed, "no", false);
	fields_flag(&packed, "yes", true);
	OK(fields_read(buf_view(&packed), &set));
	for (size_t i = 0; i < set.count; i++)
		line_field(&line, &set.items[i]);
	EXPECT_TEXT(buf_text(&line), ",\"list\":[\"a\",\"\",\"\\\"\"],\"none\":[],\"t_1\":\"\\n\","
				     "\"zero\":0,\"ten\":10,\"no\":false,\"yes\":true");
	EXPECT_NUMBER(set.items[0].number, 3);

	/* Only a cut between two fields leaves a set. */
	size_t sets = 0;

	for (size_t len = 0; len < packed.len; len++)
		sets += fields_read(cursor_of(packed.store, len), &set) == ERR_NONE;
	EXPECT_NUMBER(sets, 7);
}

Test(fields, keys_kinds_and_their_number_are_limited)
{
	static const char *const bad[] = { "%01%00%00",   "%01_a%00%00", "%011%00%00", "%01A%00%00",
					   "%01a-%00%00", "%00a%00",     "%05a%00" };
	AUTO_BUF struct buf packed = { 0 };
	struct field_set set;

	for (size_t i = 0; i < COUNT_OF(bad); i++)
		EXPECT_NUMBER(fields_read(bytes_of(bad[i]), &set), ERR_SYNTAX);
	for (size_t count = 1; count <= 41; count++) {
		fields_flag(&packed, spelt("%s%02zu", repeated("k", 30), count), true);
		EXPECT_NUMBER(fields_read(buf_view(&packed), &set), count <= 40 ? 0 : ERR_LIMIT);
	}
	buf_truncate(&packed, 0);
	fields_flag(&packed, repeated("k", 33), true);
	EXPECT_NUMBER(fields_read(buf_view(&packed), &set), ERR_SYNTAX);
}
