/*
 * An order as the path reads it, and a packet of the path's as the doors read it. An order that is
 * taken means the same when it is written out again. The signer's target has the path's reports.
 */
#include "fuzz.h"
#include "path/handover.h"
#include "record/orders.h"

static void check_order(const struct order *order)
{
	struct channel out = { 0 };
	struct message message;
	struct order again;

	order_put(&out, order);

	struct channel in = { .in = out.out, .max_body_bytes = ORDER_MAX_BYTES };

	REQUIRE(channel_next(&in, &message) == ERR_NONE &&
		order_get(message.body, &again) == ERR_NONE);
	REQUIRE(again.conn == order->conn && again.kind == order->kind &&
		again.direct == order->direct);
	REQUIRE(destination_equal(&again.destination, &order->destination));
	REQUIRE(again.addresses.count == order->addresses.count);
	for (size_t i = 0; i < again.addresses.count; i++)
		REQUIRE(address_equal(&again.addresses.items[i], &order->addresses.items[i]));
	buf_fini(&out.out);
}

void fuzz_one(struct cursor input)
{
	struct handover handover;
	struct order order;
	struct why reason;

	if (order_get(input, &order) == ERR_NONE)
		check_order(&order);
	if (handover_get(input, &handover) != ERR_NONE)
		return;
	REQUIRE(handover.fd == -1 &&
		handover.bytes.at + handover.bytes.left == input.at + input.left);
	REQUIRE(handover.connected ||
		cursor_to_text(handover.bytes, sizeof reason.text, reason.text) == ERR_NONE);
}
