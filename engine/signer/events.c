#include "signer/events.h"

enum { TYPE_MAX_BYTES = 40 };

static bool is_type(const char *type)
{
	const size_t len = strspn(type, "abcdefghijklmnopqrstuvwxyz._");

	return type[len] == '\0' && len > 0 && len <= TYPE_MAX_BYTES && type[len - 1] != '.';
}

/* Finds the first of `names` with this mark that the event has, or the first that it lacks. */
static bool find_name(const struct field_set *fields, const char *names, const char *mark,
		      bool present, struct cursor *out)
{
	for (struct cursor rest = cursor_of_text(names); rest.left > 0;) {
		*out = cursor_field(&rest, ' ');
		if (cursor_eat(out, mark) && (fields_find(fields, *out) != NULL) == present)
			return true;
	}
	return false;
}

err_t event_check(struct cursor body, enum sender sender, struct why *why,
		  struct checked_event *out)
{
	struct signer_event sent;
	struct cursor name;

	if (signer_event_get(body, &sent) != ERR_NONE || !is_type(sent.type))
		return FAIL(why, ERR_SYNTAX, "a malformed event");

	struct checked_event event = {
		sent.ticket, sent.type, event_kind_of(cursor_of_text(sent.type)), { 0 }
	};

	if (!event.kind || !(event.kind->senders & sender))
		return FAIL(why, ERR_REFUSED, "the event %s, which is not theirs to send",
			    sent.type);
	if (fields_read(sent.fields, &event.fields) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX, "%s with a malformed or repeated field", sent.type);
	if (find_name(&event.fields, "v seq ts run type", "", true, &name) ||
	    find_name(&event.fields, event.kind->fields, "+", true, &name))
		return FAIL(why, ERR_REFUSED, "%s with the reserved field %.*s", sent.type,
			    CURSOR_ARGS(name));
	if (find_name(&event.fields, event.kind->fields, "!", false, &name))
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
