/* The inspector that postern-inspect gives the doors. Its setup comes from secrets_put_setup(). */
#include "secrets/inspect/exchange.h"
#include "secrets/inspect/inspection.h"
#include "secrets/inspect/watch.h"
#include "secrets/roots.h"

/* The process has one run, from start() to stop(). */
static struct {
	struct vault vault;
	struct buf system_roots;
	struct inspection_tools tools;
	size_t http2_bytes;
} run;

static err_t start(struct cursor setup, struct why *why, struct buf *reply)
{
	struct cursor system_roots, added_roots;

	TRY(vault_get(&setup, why, &run.vault));
	if (cursor_counted(&setup, 4, &system_roots) != ERR_NONE ||
	    cursor_counted(&setup, 4, &added_roots) != ERR_NONE || setup.left > 0)
		return FAIL(why, ERR_SYNTAX, "the doors cannot take in the trusted roots");
	buf_add_cursor(&run.system_roots, system_roots);
	if (buf_status(&run.system_roots) != ERR_NONE ||
	    inspection_tools_init(&run.vault.plan, &run.tools) != ERR_NONE ||
	    authority_put_certificate(run.tools.authority, reply) != ERR_NONE)
		return FAIL(why, ERR_MEMORY, "OpenSSL cannot make the run's certificate authority");
	return roots_install(run.tools.toward_server, &run.system_roots, added_roots, why);
}

static void stop(void)
{
	inspection_tools_fini(&run.tools);
	buf_fini(&run.system_roots);
	vault_fini(&run.vault);
}

static bool wants(const struct destination *destination)
{
	return secret_plan_inspects(&run.vault.plan, destination);
}

static struct connection connection_to(const struct destination *destination, uint64_t conn,
				       struct inspect_sink sink)
{
	return (struct connection){
		.vault = &run.vault,
		.destination = *destination,
		.conn = conn,
		.sink = sink,
		.http2_bytes = &run.http2_bytes,
	};
}

static struct inspection *open_inspection(const struct destination *destination, uint64_t conn,
					  struct inspect_sink sink, struct inspect_ends *ends)
{
	const struct connection connection = connection_to(destination, conn, sink);

	return inspection_new(&run.tools, &connection, ends);
}

static struct watch *open_watch(const struct destination *destination, uint64_t conn,
				struct inspect_sink sink)
{
	const struct connection connection = connection_to(destination, conn, sink);

	return watch_new(&connection);
}

static bool withholds(const struct destination *destination, struct cursor field_name)
{
	return secret_plan_binds(&run.vault.plan, &destination->host) &&
	       exchange_asks_for_unreadable(field_name);
}

static bool holds_value(struct cursor bytes)
{
	struct match match;

	return matcher_find(run.vault.values, bytes, true, &match) == FOUND_MATCH;
}

static err_t renew(struct cursor order, uint8_t *answer)
{
	enum renewed outcome;
	uint8_t index;

	TRY(cursor_u8(&order, &index));
	TRY(vault_renew(&run.vault, index, order, &outcome));
	*answer = (uint8_t)outcome;
	return ERR_NONE;
}

const struct inspector secrets_inspector = {
	.start = start,
	.stop = stop,
	.wants = wants,
	.open = open_inspection,
	.step = inspection_step,
	.written = inspection_written,
	.close = inspection_free,
	.watch_open = open_watch,
	.watch = watch_show,
	.withholds = withholds,
	.redacts = watch_redacts,
	.redact = watch_redact,
	.watch_close = watch_free,
	.holds_value = holds_value,
	.renew = renew,
};
