#include "record/events.h"

static const struct event_kind kinds[] = {
#define EVENT(type, senders, traits, fields, phrase) { type, senders, traits, fields, phrase },
#include "record/events.def"
};

const struct event_kind *event_kind_of(struct cursor type)
{
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (cursor_is(type, kinds[i].type))
			return &kinds[i];
	return NULL;
}
