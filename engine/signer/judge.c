#include "signer/judge.h"

#include <inttypes.h>
#include <stdio.h>

#define WIDER(why, ...) FAIL(why, ERR_REFUSED, "the administrator's policy " __VA_ARGS__)

void judge_fini(struct judge *judge)
{
	policy_free(judge->policy);
	judge->policy = NULL;
	own_addresses_fini(&judge->own);
}

static err_t admit_ports(const struct port_list *run, const struct port_list *admin,
			 const char *flag, struct why *why)
{
	for (size_t i = 0; i < run->count; i++)
		if (!port_list_has(admin, run->items[i]))
			return WIDER(why, "does not allow --%s %u", flag, run->items[i]);
	return ERR_NONE;
}

static err_t admit_path(const struct path *run, const struct path *admin, struct why *why)
{
	char proxy[DESTINATION_TEXT_SIZE];

	if (admin->kind == PATH_DIRECT)
		return run->kind == PATH_DIRECT ? ERR_NONE : WIDER(why, "does not allow a proxy");
	if (run->kind == admin->kind && run->remote_dns == admin->remote_dns &&
	    destination_equal(&run->proxy, &admin->proxy))
		return ERR_NONE;
	destination_format(&admin->proxy, proxy);
	return WIDER(why, "requires the %s proxy at %s, with dns = \"%s\"",
		     admin->kind == PATH_HTTP ? "HTTP" : "SOCKS5", proxy,
		     admin->remote_dns ? "remote" : "local");
}

static err_t admit_upload_limit(const struct policy *run, const struct upload_limit *limit,
				struct why *why)
{
	for (size_t i = 0; i < run->upload_limit_count; i++)
		if (strcmp(run->upload_limits[i].rule, limit->rule) == 0 &&
		    run->upload_limits[i].bytes <= limit->bytes)
			return ERR_NONE;
	return WIDER(why, "requires an upload limit of at most %" PRIu64 " bytes on %s",
		     limit->bytes, limit->rule);
}

/* The supervisor and the doors enforce these from the run's policy, so it must state them. */
static err_t admit_limits(const struct limits *run, const struct limits *admin, struct why *why)
{
	const struct {
		const char *name;
		uint64_t run, admin;
	} rows[] = {
		{ "connections", run->connections, admin->connections },
		{ "names", run->names, admin->names },
		{ "handshake_seconds", run->handshake_seconds, admin->handshake_seconds },
		{ "record", run->record_bytes, admin->record_bytes },
		{ "timeout", run->timeout_seconds, admin->timeout_seconds },
		{ "processes", run->processes, admin->processes },
		{ "memory", run->memory_bytes, admin->memory_bytes },
		{ "process_memory", run->process_memory_bytes, admin->process_memory_bytes },
		{ "cpus", run->cpus, admin->cpus },
		{ "disk", run->disk_bytes, admin->disk_bytes },
	};

	_Static_assert(COUNT_OF(rows) == sizeof *run / sizeof(uint64_t),
		       "a limit with no row would be inert in an administrator's policy");

	for (size_t i = 0; i < COUNT_OF(rows); i++)
		if (rows[i].admin > 0 && (rows[i].run == 0 || rows[i].run > rows[i].admin))
			return WIDER(why, "requires limits.%s of at most %" PRIu64, rows[i].name,
				     rows[i].admin);
	return ERR_NONE;
}

err_t judge_admit(const struct judge *judge, struct why *why)
{
	const struct policy *run = judge->policy, *admin = judge->admin;

	if (!admin)
		return ERR_NONE;
	if (run->wall == WALL_NONE && admin->wall != WALL_NONE)
		return WIDER(why, "does not allow --wall none");
	if (wall_is_box(admin->wall) && run->wall < admin->wall)
		return WIDER(why, "requires --wall %s", admin->wall == WALL_VM ? "vm" : "files");
	if (run->allow_unix_sockets && !admin->allow_unix_sockets)
		return WIDER(why, "does not allow --allow-unix-sockets");
	if (run->allow_ech && !admin->allow_ech)
		return WIDER(why, "does not allow allow_ech");
	TRY(admit_ports(&run->forward, &admin->forward, "forward", why));
	TRY(admit_ports(&run->publish, &admin->publish, "publish", why));
	TRY(admit_path(&run->path, &admin->path, why));
	for (size_t i = 0; i < admin->upload_limit_count; i++)
		TRY(admit_upload_limit(run, &admin->upload_limits[i], why));
	return admit_limits(&run->limits, &admin->limits, why);
}

static void deny(struct decision *out, const char *rule, const char *reason)
{
	*out = (struct decision){ .verdict = VERDICT_DENY };
	(void)snprintf(out->rule, sizeof out->rule, "%s", rule);
	(void)snprintf(out->reason, sizeof out->reason, "%s", reason);
}

static void decide_port(const struct port_list *list, const char *flag, uint16_t port,
			struct decision *out)
{
	if (!port_list_has(list, port)) {
		deny(out, flag, "the policy does not list this port");
		return;
	}
	*out = (struct decision){ .verdict = VERDICT_ALLOW, .direct = true };
	(void)snprintf(out->rule, sizeof out->rule, "%s", flag);
	(void)snprintf(out->reason, sizeof out->reason, "allowed by --%s %u", flag, port);
}

/* `out` is the run's own decision, and is not a denial. */
static void narrow(const struct policy *admin, const struct question *question,
		   struct decision *out)
{
	struct decision above;

	policy_decide(admin, question, &above);
	if (above.verdict == VERDICT_DENY) {
		deny(out, above.rule, "");
		(void)snprintf(out->reason, sizeof out->reason,
			       "by the administrator's policy, %.400s", above.reason);
		out->askable = above.askable;
	} else if (above.verdict == VERDICT_RESOLVE) {
		out->verdict = VERDICT_RESOLVE;
	} else if (out->verdict == VERDICT_RESOLVE || (out->direct && !above.direct)) {
		/* The two disagree on the path, so even a lookup here would go around the proxy. */
		if (!above.direct)
			deny(out, "path", "the administrator's policy sends it through the proxy");
	} else if (above.check != NAME_CHECK_NONE && above.check_enforced) {
		out->check = above.check;
		out->check_enforced = true;
	}
}

static void decide_both(const struct judge *judge, const struct question *question,
			struct decision *out)
{
	policy_decide(judge->policy, question, out);
	if (judge->admin && out->verdict != VERDICT_DENY)
		narrow(judge->admin, question, out);
}

void judge_decide(struct judge *judge, enum door door, struct question question,
		  struct decision *out)
{
	if (door == DOOR_FORWARD) {
		decide_port(&judge->policy->forward, "forward", question.destination->port, out);
		return;
	}
	if (door == DOOR_PUBLISH) {
		decide_port(&judge->policy->publish, "publish", question.destination->port, out);
		return;
	}
	if (own_addresses_refresh(&judge->own) != ERR_NONE) {
		deny(out, "deny_private", "this machine's own addresses cannot be read");
		return;
	}
	question.own = judge->own.items;
	question.own_count = judge->own.count;
	decide_both(judge, &question, out);
	if (out->verdict == VERDICT_DENY && out->askable) {
		struct decision if_approved;

		question.approved = true;
		decide_both(judge, &question, &if_approved);
		if (if_approved.verdict == VERDICT_DENY)
			*out = if_approved;
	}
}

/* Whether it is denied by more than the run's own default. */
static bool is_out_of_reach(const struct judge *judge, const struct destination *destination,
			    struct decision *out)
{
	const struct question question = { .destination = destination, .approved = true };

	policy_decide(judge->policy, &question, out);
	if (out->verdict == VERDICT_DENY && strcmp(out->rule, "default") != 0)
		return true;
	*out = (struct decision){ .verdict = VERDICT_ALLOW };
	if (judge->admin)
		narrow(judge->admin, &question, out);
	return out->verdict == VERDICT_DENY;
}

err_t judge_admit_rule(const struct judge *judge, const char *rule, struct why *why)
{
	static const uint16_t usual_ports[] = { 80, 443 };
	struct destination destination;
	struct decision decision;

	for (size_t i = 0; i < COUNT_OF(usual_ports); i++)
		if (destination_parse(cursor_of_text(rule), usual_ports[i], why, &destination) !=
			    ERR_NONE ||
		    !is_out_of_reach(judge, &destination, &decision))
			return ERR_NONE;
	return FAIL(why, ERR_REFUSED, "%s stays denied: %s (rule: %s)", rule, decision.reason,
		    decision.rule);
}

void judge_command(const struct judge *judge, const struct command_question *question,
		   struct command_decision *out)
{
	policy_decide_command(judge->policy, question, out);
	if (judge->admin && out->allowed)
		policy_decide_command(judge->admin, question, out);
}

void judge_job(const struct judge *judge, const struct strings *argv, struct command_decision *out)
{
	policy_decide_job(judge->policy, argv, out);
	if (judge->admin && out->allowed)
		policy_decide_job(judge->admin, argv, out);
}
