/* The table of routes, and those that only report or ask the signer. */
#include "base/text.h"
#include "control/control.h"
#include "record/control.h"

#include <unistd.h>

static void route_status(struct call *call, UNUSED struct cursor argument)
{
	AUTO_BUF struct buf json = { 0 };

	buf_addf(&json,
		 "{\"name\":\"%s\",\"command\":\"%s\",\"wall\":\"%s\",\"state\":\"%s\",\"pid\":%d,"
		 "\"commands\":%zu,\"folder\":",
		 call->context->run->name, call->context->request->command,
		 call->context->request->wall->name,
		 call->context->hold == HOLD_ON ? "held" : "running", getpid(),
		 call->control->running_commands);
	text_add_json(&json, call->context->folder);
	buf_add_text(&json, "}\n");
	call_reply_json(call, buf_text(&json));
}

static void route_denials(struct call *call, UNUSED struct cursor argument)
{
	const struct strings *denials = &call->control->denials;
	AUTO_BUF struct buf json = { 0 };

	buf_add_text(&json, "{\"denials\":[");
	for (size_t i = 0; i < denials->count; i++)
		buf_addf(&json, "%s%s", i ? "," : "", denials->items[i]);
	buf_add_text(&json, "]}\n");
	call_reply_json(call, buf_text(&json));
}

static void pass_answer_on(struct call *call, struct cursor body)
{
	struct signer_controlled answer;

	if (signer_controlled_get(body, &answer) != ERR_NONE)
		call_refuse(call, 500, "the signer's answer makes no sense");
	else if (answer.status == 200)
		call_reply_json(call, answer.text);
	else
		call_refuse(call, answer.status, answer.text);
}

static void ask_signer(struct call *call, struct signer_control question)
{
	question.ticket = call_await(call, pass_answer_on);
	signer_control_put(call->context->signer, &question);
	journal_send(call->job);
}

static void route_approvals(struct call *call, UNUSED struct cursor argument)
{
	ask_signer(call, (struct signer_control){ .op = CONTROL_APPROVALS, .text = "" });
}

static void route_answer(struct call *call, struct cursor rest)
{
	AUTO_BUF struct buf id = { 0 };
	AUTO_BUF struct buf scope = { 0 };
	struct cursor escaped;
	struct why why;

	if (cursor_until(&rest, '/', &escaped) != ERR_NONE || control_read_escaped(escaped, &id) ||
	    (!cursor_is(rest, "approve") && !cursor_is(rest, "reject")))
		call_refuse(call, 404,
			    "the route is /v1/approvals/ID/approve or /v1/approvals/ID/reject");
	else if (control_read_member(buf_view(&call->body), "scope", &why, &scope) != ERR_NONE)
		call_refuse(call, 400, why.text);
	else if (scope.len && strcmp(buf_text(&scope), "run") != 0 &&
		 strcmp(buf_text(&scope), "connection") != 0)
		call_refuse(call, 400, "scope must be \"connection\" or \"run\"");
	else
		ask_signer(call, (struct signer_control){
					 .op = cursor_is(rest, "approve") ? CONTROL_APPROVE
									  : CONTROL_REJECT,
					 .text = buf_text(&id),
					 .for_run = !strcmp(buf_text(&scope), "run") });
}

static void route_allow(struct call *call, UNUSED struct cursor argument)
{
	AUTO_BUF struct buf rule = { 0 };
	struct why why;

	if (control_read_member(buf_view(&call->body), "rule", &why, &rule) != ERR_NONE)
		call_refuse(call, 400, why.text);
	else if (rule.len == 0)
		call_refuse(call, 400, "rule is missing");
	else
		ask_signer(call,
			   (struct signer_control){ .op = CONTROL_ALLOW, .text = buf_text(&rule) });
}

/* A target that ends in / or ? takes the rest as its argument. */
static const struct route {
	const char *method, *target;
	void (*serve)(struct call *call, struct cursor argument);
} routes[] = {
	{ "GET", "/v1/status", route_status },       { "POST", "/v1/exec", route_exec },
	{ "GET", "/v1/files?", route_read_file },    { "PUT", "/v1/files?", route_write_file },
	{ "GET", "/v1/approvals", route_approvals }, { "POST", "/v1/approvals/", route_answer },
	{ "POST", "/v1/allow", route_allow },        { "GET", "/v1/denials", route_denials },
	{ "POST", "/v1/forward", route_forward },    { "POST", "/v1/publish", route_publish },
	{ "POST", "/v1/hold", route_hold },          { "POST", "/v1/resume", route_resume },
	{ "POST", "/v1/stop", route_stop },          { "POST", "/v1/quarantine", route_quarantine },
	{ "POST", "/v1/apply", route_errand },       { "POST", "/v1/undo", route_errand },
	{ "POST", "/v1/sync", route_errand },
};

void control_route(struct call *call)
{
	const char *method = NULL;
	struct why why;

	for (size_t i = 0; i < COUNT_OF(routes); i++) {
		const char *target = routes[i].target;
		struct cursor rest = buf_view(&call->target);

		if (!cursor_eat(&rest, target) ||
		    (rest.left && !strchr("/?", target[strlen(target) - 1])))
			continue;
		method = routes[i].method;
		if (cursor_is(buf_view(&call->method), method)) {
			routes[i].serve(call, rest);
			return;
		}
	}
	why_format(&why, "this route takes %s", method ? method : "");
	call_refuse(call, method ? 405 : 404,
		    method ? why.text : "no such route; docs/reference/api.md lists them");
}
