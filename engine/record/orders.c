#include "record/orders.h"

void order_put(struct channel *ch, const struct order *order)
{
	struct buf *body = channel_begin(ch, SIGNER_ORDER);

	buf_add_u64(body, order->conn);
	buf_add_u8(body, (uint8_t)order->kind);
	buf_add_u8(body, order->direct);
	buf_add_string(body, order->destination.host.text);
	buf_add_u16(body, order->destination.port);
	signer_addresses_put(body, &order->addresses);
	channel_end(ch);
}

err_t order_get(struct cursor body, struct order *out)
{
	struct order order;
	uint8_t kind, direct;

	TRY(cursor_u64(&body, &order.conn));
	TRY(signer_choice_get(&body, ORDER_QUERY, &kind));
	TRY(signer_choice_get(&body, 1, &direct));
	TRY(signer_host_get(&body, &order.destination.host));
	TRY(cursor_u16(&body, &order.destination.port));
	TRY(signer_addresses_get(&body, &order.addresses));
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
	signer_addresses_put(body, &resolved->addresses);
	buf_add_u8(body, resolved->keep_seconds);
	buf_add_string(body, resolved->error);
	channel_end(ch);
}

err_t order_resolved_get(struct cursor body, struct order_resolved *out)
{
	struct order_resolved resolved;

	TRY(cursor_u64(&body, &resolved.conn));
	TRY(signer_addresses_get(&body, &resolved.addresses));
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
