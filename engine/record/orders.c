#include "record/orders.h"

static void put_addresses(struct buf *body, const struct addresses *addresses)
{
	buf_add_u8(body, (uint8_t)addresses->count);
	for (size_t i = 0; i < addresses->count; i++) {
		buf_add_u8(body, addresses->items[i].len);
		buf_add(body, addresses->items[i].bytes, addresses->items[i].len);
	}
}

static err_t get_addresses(struct cursor *in, struct addresses *out)
{
	struct cursor bytes;
	uint8_t count;

	TRY(signer_choice_get(in, ADDRESSES_MAX, &count));
	for (out->count = 0; out->count < count; out->count++) {
		TRY(cursor_counted(in, 1, &bytes));
		TRY(address_from_bytes(bytes, &out->items[out->count]));
	}
	return ERR_NONE;
}

void order_put(struct channel *ch, const struct order *order)
{
	struct buf *body = channel_begin(ch, SIGNER_ORDER);

	buf_add_u64(body, order->conn);
	buf_add_u8(body, (uint8_t)order->kind);
	buf_add_u8(body, order->direct);
	buf_add_string(body, order->destination.host.text);
	buf_add_u16(body, order->destination.port);
	put_addresses(body, &order->addresses);
	channel_end(ch);
}

err_t order_get(struct cursor body, struct order *out)
{
	struct order order;
	uint8_t kind, direct;

	TRY(cursor_u64(&body, &order.conn));
	TRY(signer_choice_get(&body, ORDER_CANCEL, &kind));
	TRY(signer_choice_get(&body, 1, &direct));
	TRY(signer_host_get(&body, &order.destination.host));
	TRY(cursor_u16(&body, &order.destination.port));
	TRY(get_addresses(&body, &order.addresses));
	if (body.left > 0)
		return ERR_SYNTAX;
	order.kind = kind;
	order.direct = direct;
	*out = order;
	return ERR_NONE;
}

void order_resolved_put(struct channel *ch, const struct order_resolved *resolved)
{
	struct buf *body = channel_begin(ch, SIGNER_RESOLVED);

	buf_add_u64(body, resolved->conn);
	put_addresses(body, &resolved->addresses);
	buf_add_u8(body, resolved->keep_seconds);
	buf_add_string(body, resolved->error);
	channel_end(ch);
}

err_t order_resolved_get(struct cursor body, struct order_resolved *out)
{
	struct order_resolved resolved;

	TRY(cursor_u64(&body, &resolved.conn));
	TRY(get_addresses(&body, &resolved.addresses));
	TRY(signer_choice_get(&body, ORDER_MAX_KEEP_SECONDS, &resolved.keep_seconds));
	TRY(cursor_string(&body, &resolved.error));
	if (body.left > 0)
		return ERR_SYNTAX;
	*out = resolved;
	return ERR_NONE;
}

void order_dialled_put(struct channel *ch, const struct order_dialled *dialled)
{
	struct buf *body = channel_begin(ch, SIGNER_DIALLED);

	buf_add_u64(body, dialled->conn);
	buf_add_string(body, dialled->error);
	if (!*dialled->error)
		buf_add_string(body, dialled->reached.text);
	channel_end(ch);
}

err_t order_dialled_get(struct cursor body, struct order_dialled *out)
{
	struct order_dialled dialled = { 0 };

	TRY(cursor_u64(&body, &dialled.conn));
	TRY(cursor_string(&body, &dialled.error));
	if (!*dialled.error)
		TRY(signer_host_get(&body, &dialled.reached));
	if (body.left > 0)
		return ERR_SYNTAX;
	*out = dialled;
	return ERR_NONE;
}
