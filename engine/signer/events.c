#include "signer/events.h"

enum { TYPE_MAX_BYTES = 40 };

/* The first row that matches applies. */
static const struct event_kind kinds[] = {
	{ "run.start", FROM_SUPERVISOR, EVENT_CLOSING, "wall enforced ",
	  "policy policy_sha256 presets isolation uid signer nonce admin_policy_sha256 " },
	{ "process.start", FROM_SUPERVISOR, 0, "argv ", "" },
	{ "process.exit", FROM_SUPERVISOR, EVENT_CLOSING, "", "" },
	{ "vm.ready", FROM_SUPERVISOR, 0, "capture ", "" },
	{ "wall.blocked", FROM_SUPERVISOR | FROM_DOORS, 0, "what count ", "" },
	{ "upload.cut", FROM_DOORS, EVENT_PROBLEM | EVENT_DENIAL, "conn rule limit_bytes ", "" },
	{ "secret.use", FROM_DOORS, 0, "conn name ", "" },
	{ "secret.leak", FROM_DOORS, EVENT_PROBLEM | EVENT_DENIAL, "conn name what where ", "" },
	{ "secret.redact", FROM_DOORS, EVENT_PROBLEM, "conn name ", "" },
	{ "request.deny", FROM_DOORS, EVENT_PROBLEM | EVENT_DENIAL, "conn rule reason ", "" },
	{ "inspect.error", FROM_DOORS, EVENT_PROBLEM, "conn error ", "" },
	{ "model.call", FROM_DOORS, 0, "conn host path status ", "" },
	{ "command.exit", FROM_SUPERVISOR, EVENT_CLOSING, "command code ", "" },
	{ "job.hold", FROM_SUPERVISOR, EVENT_PROBLEM, "freeze best_effort ", "" },
	{ "job.resume", FROM_SUPERVISOR, EVENT_PROBLEM, "", "" },
	{ "job.stop", FROM_SUPERVISOR, EVENT_CLOSING, "", "" },
	{ "job.quarantine", FROM_SUPERVISOR, EVENT_PROBLEM | EVENT_CLOSING, "", "" },
	{ "file.patch", FROM_SUPERVISOR | FROM_LATER, EVENT_CLOSING, "sha256 ", "" },
	{ "file.", FROM_SUPERVISOR | FROM_LATER, 0, "", "" },
};

static bool is_type(const char *type)
{
	const size_t len = strspn(type, "abcdefghijklmnopqrstuvwxyz._");

	return type[len] == '\0' && len > 0 && len <= TYPE_MAX_BYTES && type[len - 1] != '.';
}

static const struct event_kind *find_kind(const char *type)
{
	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		const size_t len = strlen(kinds[i].type);

		if (strncmp(type, kinds[i].type, len) == 0 &&
		    (type[len] == '\0' || type[len - 1] == '.'))
			return &kinds[i];
	}
	return NULL;
}

/* Finds the first of `names` that the event has, or the first that it lacks. */
static bool find_name(const struct field_set *fields, const char *names, bool present,
		      struct cursor *out)
{
	struct cursor rest = cursor_of_text(names);

	while (cursor_until(&rest, ' ', out) == ERR_NONE)
		if ((fields_find(fields, *out) != NULL) == present)
			return true;
	return false;
}

err_t event_check(struct cursor body, enum sender sender, struct why *why,
		  struct checked_event *out)
{
	struct signer_event sent;
	struct cursor name;

	if (signer_event_get(body, &sent) != ERR_NONE || !is_type(sent.type))
		return FAIL(why, ERR_SYNTAX, "a malformed event");

	struct checked_event event = { sent.ticket, sent.type, find_kind(sent.type), { 0 } };

	if (!event.kind || !(event.kind->senders & sender))
		return FAIL(why, ERR_REFUSED, "the event %s, which is not theirs to send",
			    sent.type);
	if (fields_read(sent.fields, &event.fields) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX, "%s with a malformed or repeated field", sent.type);
	if (find_name(&event.fields, "v seq ts run type ", true, &name) ||
	    find_name(&event.fields, event.kind->reserved, true, &name))
		return FAIL(why, ERR_REFUSED, "%s with the reserved field %.*s", sent.type,
			    CURSOR_ARGS(name));
	if (find_name(&event.fields, event.kind->required, false, &name))
		return FAIL(why, ERR_SYNTAX, "%s without its field %.*s", sent.type,
			    CURSOR_ARGS(name));
	*out = event;
	return ERR_NONE;
}

uint64_t event_number(const struct checked_event *event, const char *key)
{
	const struct field *field = fields_find(&event->fields, cursor_of_text(key));

	return field && field->kind == FIELD_NUMBER ? field->number : 0;
}
