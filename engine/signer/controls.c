#include "signer/controls.h"

#include "base/say.h"
#include "base/text.h"
#include "policy/widen.h"
#include "record/control.h"

enum { STATUS_OK = 200, STATUS_MALFORMED = 400, STATUS_REFUSED = 403, STATUS_UNKNOWN = 404 };
enum { WIDENINGS_MAX = 4096, SHORT_LINE_BYTES = 1024, DENIED_LINE_BYTES = 4096 };

static void quote_command(const struct strings *argv, struct buf *out)
{
	for (size_t i = 0; i < argv->count; i++) {
		buf_add_text(out, i ? " " : "");
		text_add_shell_word(out, argv->items[i]);
	}
}

/* A refused command is not quoted if it holds a secret's value, or is too long to judge. */
static bool decide_command(const struct run *run, const struct signer_control *control,
			   struct command_decision *out)
{
	const struct command_question question = { &control->argv, &control->variable_names,
						   control->input };

	if (control->holds_secret) {
		*out = (struct command_decision){ false, "secret",
						  "it carries the value of a secret" };
		return false;
	}
	if (strings_bytes(&control->argv) + strings_bytes(&control->variable_names) +
		    strlen(control->text) >
	    COMMAND_MAX_BYTES) {
		*out = (struct command_decision){ false, "limit",
						  "its command line is over 1 MiB" };
		return false;
	}
	judge_command(&run->judge, &question, out);
	return true;
}

static err_t add_particulars(const struct signer_control *control, struct buf *line)
{
	AUTO_BUF struct buf quoted = { 0 };
	char hex[DIGEST_HEX_SIZE];

	quote_command(&control->argv, &quoted);
	line_text(line, "line", buf_text(&quoted));
	line_text(line, "folder", control->text);
	line_list(line, "variables", &control->variable_names);
	if (control->has_input) {
		const struct digest digest = digest_of(control->input);

		digest_format(&digest, hex);
		line_text(line, "input_sha256", hex);
		line_number(line, "input_bytes", control->input.left);
	}
	return buf_status(&quoted);
}

static struct buf *begin_command(struct run *run, uint64_t number,
				 const struct command_decision *decision)
{
	struct buf *line =
		journal_begin(&run->journal, decision->allowed ? "command.allow" : "command.deny");

	line_number(line, "command", number);
	if (!decision->allowed) {
		line_text(line, "rule", decision->rule);
		line_text(line, "reason", decision->reason);
	}
	return line;
}

static err_t fail_stopped(const struct run *run, struct why *why)
{
	return FAIL(why, ERR_REFUSED, "the run is being stopped: %s", run->stop_why.text);
}

static err_t take_command(struct run *run, const struct signer_control *control, struct why *why)
{
	struct command_decision decision;
	const bool may_quote = decide_command(run, control, &decision);
	struct buf *line = begin_command(run, control->command, &decision);
	const err_t err = may_quote ? add_particulars(control, line) : ERR_NONE;

	if (err != ERR_NONE || !run_has_room(run, 0)) {
		journal_cancel(&run->journal);
		return err != ERR_NONE ? err : fail_stopped(run, why);
	}
	run_end_line(run, !decision.allowed);
	if (!decision.allowed)
		return FAIL(why, ERR_REFUSED, "the command is refused: %s (rule: %s)",
			    decision.reason, decision.rule);
	return ERR_NONE;
}

static err_t widen(struct run *run, const char *text, struct why *why)
{
	const char *spelling;

	if (++run->widenings > WIDENINGS_MAX)
		return FAIL(why, ERR_LIMIT, "a run can be widened at most %d times", WIDENINGS_MAX);
	TRY(judge_admit_rule(&run->judge, text, why));
	TRY(policy_widen(run->judge.policy, text, why, &spelling));
	line_text(journal_begin(&run->journal, "policy.widen"), "rule", spelling);
	run_end_line(run, true);
	approvals_reconsider(run);
	return ERR_NONE;
}

static err_t add_port(struct run *run, const struct signer_control *control, struct why *why,
		      struct buf *json)
{
	const enum port_way way = control->op == CONTROL_FORWARD ? PORT_FORWARD : PORT_PUBLISH;
	struct policy *policy = run->judge.policy;
	struct port_map *map = way == PORT_FORWARD ? &policy->forward : &policy->publish, longer;
	struct port_pair pair;

	TRY(port_pair_parse(way, cursor_of_text(control->text), why, &pair));
	if (judge_admit_port(&run->judge, way, pair, why, &longer) != ERR_NONE)
		return ERR_REFUSED;
	buf_add_text(json, longer.count > map->count ? CONTROL_PORT_ADDED : "{\"added\":false}");
	if (longer.count == map->count || !control->for_run)
		return buf_status(json);
	*map = longer;

	struct buf *line =
		journal_begin(&run->journal, way == PORT_FORWARD ? "port.forward" : "port.publish");

	line_number(line, "port", port_pair_job(way, pair));
	line_number(line, "host_port", port_pair_host(way, pair));
	run_end_line(run, true);
	return buf_status(json);
}

static err_t carry_out(struct run *run, const struct signer_control *control, struct why *why,
		       struct buf *json)
{
	if (control->op == CONTROL_APPROVALS) {
		approvals_list(run, json);
		return buf_status(json);
	}
	if (run->stop_code || !run_has_room(run, SHORT_LINE_BYTES))
		return fail_stopped(run, why);
	if (control->op == CONTROL_COMMAND)
		return take_command(run, control, why);
	if (control->op == CONTROL_ALLOW)
		return widen(run, control->text, why);
	if (control->op == CONTROL_FORWARD || control->op == CONTROL_PUBLISH)
		return add_port(run, control, why, json);
	return approvals_answer(run, control->text, control->op == CONTROL_APPROVE,
				control->for_run, why);
}

err_t controls_take(struct run *run, struct cursor body)
{
	AUTO_BUF struct buf json = { 0 };
	struct signer_control control;
	struct why why;

	if (!run->started)
		return ERR_REFUSED;
	TRY(signer_control_get(body, &control));

	const err_t err = carry_out(run, &control, &why, &json);
	struct signer_controlled answer = { control.ticket, STATUS_OK,
					    json.len ? buf_text(&json) : "{}" };

	strings_fini(&control.argv);
	strings_fini(&control.variable_names);
	if (err == ERR_MEMORY)
		return err;
	if (err != ERR_NONE) {
		answer.text = why.text;
		answer.status = err == ERR_REFUSED  ? STATUS_REFUSED
				: err == ERR_CLOSED ? STATUS_UNKNOWN
						    : STATUS_MALFORMED;
	}
	signer_controlled_put(run->supervisor, &answer);
	return ERR_NONE;
}

err_t controls_judge_job(struct run *run, const struct checked_event *process_start)
{
	struct cursor words = fields_find(&process_start->fields, cursor_of_text("argv"))->text;
	AUTO_STRINGS struct strings argv = { 0 };
	AUTO_BUF struct buf quoted = { 0 };
	struct command_decision decision;
	const char *word;

	while (cursor_string(&words, &word) == ERR_NONE)
		TRY(strings_add(&argv, word));
	judge_job(&run->judge, &argv, &decision);
	if (decision.allowed || run->stop_code)
		return ERR_NONE;
	quote_command(&argv, &quoted);
	if (!run_has_room(run, DENIED_LINE_BYTES + SHORT_LINE_BYTES))
		return ERR_NONE;
	line_cut_text(begin_command(run, 0, &decision), "line", buf_text(&quoted),
		      DENIED_LINE_BYTES);
	run_end_line(run, false);
	run_stop(run, EXIT_CANNOT_RUN, "the command is refused: %s (rule: %s)", decision.reason,
		 decision.rule);
	return ERR_NONE;
}
