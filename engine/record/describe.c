#include "record/describe.h"

#include "base/text.h"

#include <cjson/cJSON.h>

/*
 * {key} is a field's value, {#key} a size, {$key} a command line, and {@} the host and port. A part
 * in brackets is left out if a field in it is missing or empty.
 */
static const struct {
	const char *type, *phrase;
} phrases[] = {
	{ "run.start", "run {run} starts, wall {wall}[; off: {off}]" },
	{ "process.start", "started {$argv}" },
	{ "process.exit", "the job[ exited with {code}][ was killed by signal {signal}]" },
	{ "connection.attempt", "" },
	{ "dns.query", "" },
	{ "dns.result", "{host} resolves to {addresses}" },
	{ "policy.allow", "allowed {@} (rule: {rule})" },
	{ "policy.deny", "denied {@}: {reason} (rule: {rule})[; to allow it: {hint}]" },
	{ "connection.open", "opened {@}[ at {address}], path {path}" },
	{ "connection.close",
	  "closed {@}: {#bytes_up} up, {#bytes_down} down[; name check: {name_check}]" },
	{ "connection.error", "cannot reach {@}: {error}" },
	{ "upload.cut", "cut an upload[ to {@}] at the limit of {limit_bytes} bytes for {rule}" },
	{ "vm.ready", "the VM has booted" },
	{ "wall.blocked", "the wall blocked {what}[ to {@}] (count: {count})" },
	{ "secret.use", "used the secret {name} for {@}" },
	{ "secret.leak", "blocked the {what} of {name} in a request's {where} to {@}" },
	{ "secret.redact", "removed the value of {name} from a response of {@}" },
	{ "request.deny", "refused a request to {@}: {reason} (rule: {rule})" },
	{ "inspect.error", "{@}: {error}" },
	{ "model.call", "model call to {host}{path}: status {status}, {#bytes_up} up, "
			"{#bytes_down} down" },
	{ "file.patch", "saved the patch (files: {files}; lines: +{added} -{removed})" },
	{ "file.allow", "allowed to {change} {path}[: {reason}]" },
	{ "file.skip", "left out {path}[: {reason}]" },
	{ "file.deny", "refused to {change} {path}[: {reason}]" },
	{ "file.apply", "apply: {result} (files written: {files}; left out: {skipped})" },
	{ "file.read", "read {#bytes} from a file in the box" },
	{ "file.write", "wrote {#bytes} to {path} in the box" },
	{ "command.allow", "command {command} starts in {folder}: {line}" },
	{ "command.deny", "refused command {command}[ ({line})]: {reason} (rule: {rule})" },
	{ "command.exit",
	  "command {command} exited with {code}[ (signal {signal})][; timed out: {timed_out}]" },
	{ "approval.request",
	  "{@} waits for an answer: postern approve {id}, or postern reject {id}" },
	{ "approval.approve", "{@} was approved for this {scope}" },
	{ "approval.reject", "{@} was rejected for this {scope}" },
	{ "approval.expire", "{@} got no answer: {reason}" },
	{ "policy.widen", "the policy now allows {rule}" },
	{ "job.hold", "the job is held (frozen by {freeze})" },
	{ "job.resume", "the job goes on" },
	{ "job.stop", "the job is being stopped" },
	{ "job.quarantine", "the job is quarantined" },
	{ "run.end", "" },
	{ "record.gap", "the record has a gap: {reason}" },
	{ "run.sealed", "the run was sealed" },
};

static void add_scalar(struct buf *out, const cJSON *value)
{
	if (cJSON_IsString(value))
		buf_add_text(out, value->valuestring);
	else if (cJSON_IsNumber(value))
		buf_addf(out, "%.0f", value->valuedouble);
	else if (cJSON_IsBool(value))
		buf_add_text(out, cJSON_IsTrue(value) ? "true" : "false");
}

static void add_value(struct buf *out, const cJSON *value, bool as_command)
{
	const cJSON *item;

	if (!cJSON_IsArray(value)) {
		add_scalar(out, value);
		return;
	}
	cJSON_ArrayForEach(item, value) {
		if (as_command && cJSON_IsString(item))
			text_add_shell_word(out, item->valuestring);
		else
			add_scalar(out, item);
		buf_add_text(out, !item->next ? "" : as_command ? " " : ", ");
	}
}

static void add_destination(struct buf *out, const cJSON *event)
{
	const char *host = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(event, "host"));

	if (!host)
		return;
	buf_addf(out, strchr(host, ':') ? "[%s]:" : "%s:", host);
	add_scalar(out, cJSON_GetObjectItemCaseSensitive(event, "port"));
}

static void add_field(struct buf *out, const cJSON *event, struct cursor name)
{
	const bool as_size = cursor_eat(&name, "#"), as_command = cursor_eat(&name, "$");
	char key[32];

	REQUIRE(cursor_to_text(name, sizeof key, key) == ERR_NONE);

	const cJSON *value = cJSON_GetObjectItemCaseSensitive(event, key);
	const double number = cJSON_GetNumberValue(value);

	if (cursor_is(name, "@"))
		add_destination(out, event);
	else if (as_size && number >= 0 && number < (double)INT64_MAX)
		text_add_size(out, (uint64_t)number);
	else if (cJSON_IsArray(value) && !value->child && strcmp(key, "addresses") == 0)
		buf_add_text(out, "nothing");
	else
		add_value(out, value, as_command);
}

static void fill_in(struct buf *out, const cJSON *event, struct cursor phrase)
{
	size_t part_at = 0;
	bool part_is_whole = true;
	struct cursor name;

	for (uint8_t next; cursor_u8(&phrase, &next) == ERR_NONE;) {
		const size_t before = out->len;

		if (next == '[') {
			part_at = before;
			part_is_whole = true;
		} else if (next == ']') {
			buf_truncate(out, part_is_whole ? before : part_at);
		} else if (next == '{' && cursor_until(&phrase, '}', &name) == ERR_NONE) {
			add_field(out, event, name);
			part_is_whole &= out->len > before;
		} else {
			buf_add_u8(out, next);
		}
	}
}

/* For a type with no phrase: its name, and the fields that follow it. */
static void list_fields(struct buf *out, const cJSON *type)
{
	buf_add_text(out, type->valuestring);
	for (const cJSON *field = type->next; field; field = field->next) {
		buf_addf(out, " %s=", field->string);
		add_value(out, field, false);
	}
}

static err_t describe(const cJSON *event, struct buf *out)
{
	const cJSON *type = cJSON_GetObjectItemCaseSensitive(event, "type");

	if (!cJSON_IsObject(event) || !cJSON_IsString(type))
		return ERR_SYNTAX;
	for (size_t i = 0; i < COUNT_OF(phrases); i++) {
		if (strcmp(phrases[i].type, type->valuestring) == 0) {
			fill_in(out, event, cursor_of_text(phrases[i].phrase));
			return buf_status(out);
		}
	}
	list_fields(out, type);
	return buf_status(out);
}

err_t record_describe(struct cursor line, struct buf *out)
{
	cJSON *event = cJSON_ParseWithLength((const char *)line.at, line.left);
	const err_t err = describe(event, out);

	cJSON_Delete(event);
	return err;
}
