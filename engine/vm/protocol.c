#include "vm/protocol.h"

void bridge_plan_put(const struct bridge_plan *plan, struct buf *out)
{
	buf_add(out, &plan->machine, sizeof plan->machine);
	buf_add_u64(out, plan->silence_seconds);
	strings_put(&plan->packed, out);
	strings_put(&plan->writable, out);
	buf_add_cursor(out, buf_view(&plan->boot));
	out->failed |= plan->boot.failed;
}

err_t bridge_plan_get(struct cursor body, struct bridge_plan *out)
{
	TRY(cursor_copy(&body, sizeof out->machine, &out->machine));
	TRY(cursor_u64(&body, &out->silence_seconds));
	TRY(strings_get(&body, &out->packed));
	TRY(strings_get(&body, &out->writable));
	buf_add_cursor(&out->boot, body);
	return buf_status(&out->boot);
}

void bridge_plan_fini(struct bridge_plan *plan)
{
	strings_fini(&plan->packed);
	strings_fini(&plan->writable);
	buf_fini(&plan->boot);
}
