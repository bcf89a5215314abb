#include "signer/path_link.h"

#include "base/clock.h"

/* So few that their reports fit in any socket's buffer. */
enum { MOST_UNHEARD_DIALS = 4 };

static uint64_t *count_of(struct path_link *link, enum order_kind kind)
{
	return kind == ORDER_CANCEL                           ? &link->cancels
	       : kind == ORDER_RESOLVE || kind == ORDER_QUERY ? &link->lookups
							      : &link->dials;
}

void path_link_order(struct path_link *link, const struct order *order)
{
	order_put(link->channel, order);
	if (order->kind == ORDER_CANCEL && link->cancels == 0)
		link->stalls_at_ms = clock_ms() + PATH_STALL_MS;
	++*count_of(link, order->kind);
}

void path_link_reported(struct path_link *link, enum order_kind kind, bool cancelled)
{
	--*count_of(link, kind);
	if (!cancelled)
		return;
	link->cancels--;
	link->stalls_at_ms = clock_ms() + PATH_STALL_MS;
}

bool path_link_is_awaited(const struct path_link *link)
{
	return link->lookups > 0 || link->cancels > 0 || link->dials > MOST_UNHEARD_DIALS;
}

bool path_link_has_stalled(struct path_link *link, uint64_t now_ms)
{
	if (link->held)
		link->stalls_at_ms = now_ms + PATH_STALL_MS;
	return link->cancels > 0 && now_ms >= link->stalls_at_ms;
}
