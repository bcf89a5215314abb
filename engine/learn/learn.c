/* Folds events into one tally for each host and port. */
#include "learn/learner.h"

#include <stdlib.h>

/* More than the draft spends on a place, besides the copies of its host's name. */
enum { PLACE_DRAFT_BYTES = 512, PLACE_NAME_COPIES = 4 };

const struct learn_kind *learn_kind_of(struct cursor name)
{
	static const struct learn_kind kinds[] = {
		{ "run.start", LEARN_RUN_START, "" },
		{ "connection.attempt", LEARN_ATTEMPT, "" },
		{ "dns.search", LEARN_SEARCH, "" },
		{ "policy.allow", LEARN_OWN, "rule" },
		{ "dns.result", LEARN_ADDRESS, "" },
		{ "connection.open", LEARN_OPEN, "" },
		{ "policy.deny", LEARN_DENY, "reason" },
		{ "connection.error", LEARN_ERROR, "error" },
		{ "connection.close", LEARN_CLOSE, "name_check" },
	};

	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (cursor_is(name, kinds[i].name))
			return &kinds[i];
	return NULL;
}

struct learner *learner_new(const struct address *own, size_t own_count)
{
	struct learner *learner = calloc(1, sizeof *learner);

	if (learner) {
		learner->own = own;
		learner->own_count = own_count;
	}
	return learner;
}

static void drop_pending(struct learner *learner, struct pending **link)
{
	struct pending *pending = *link;

	*link = pending->next;
	learner->pending_count--;
	free(pending);
}

void learner_free(struct learner *learner)
{
	if (!learner)
		return;
	for (size_t i = 0; i < LEARN_BUCKETS; i++)
		while (learner->buckets[i])
			drop_pending(learner, &learner->buckets[i]);
	map_fini(&learner->hosts);
	map_fini(&learner->places);
	arena_fini(&learner->arena);
	free(learner);
}

static struct pending **find_pending(struct learner *learner, uint64_t conn)
{
	/* The learner's address keeps a made-up trace from aiming at one bucket. */
	const uint64_t hash = (conn ^ (uintptr_t)learner) * 0x9e3779b97f4a7c15U;
	struct pending **link = &learner->buckets[(hash >> 40) % LEARN_BUCKETS];

	while (*link && (*link)->conn != conn)
		link = &(*link)->next;
	return link;
}

/* What was not reached may use only half, so that a flood of denials crowds out no rule. */
static bool take_room(struct learner *learner, const char *host, bool reached)
{
	const size_t bytes = PLACE_DRAFT_BYTES + PLACE_NAME_COPIES * strlen(host);

	if (learner->draft_bytes + bytes > LEARN_MAX_DRAFT_BYTES / (reached ? 1U : 2U))
		return false;
	learner->draft_bytes += bytes;
	return true;
}

static void note_address(const struct learner *learner, struct seen_host *host,
			 const struct address *address)
{
	struct address_forms forms;

	floor_forms(address, &forms);
	for (size_t form = 0; form < forms.count; form++) {
		struct floor floor = floor_of_address(&forms.items[form]);

		for (size_t i = 0; i < learner->own_count && floor.level == FLOOR_NONE; i++)
			if (address_equal(&learner->own[i], &forms.items[form]))
				floor = floor_own_address;
		if (floor.level > host->floor.level) {
			host->floor = floor;
			address_format(address, host->floor_address);
		}
	}
}

static struct seen_host *find_host(const struct learner *learner, const char *text, bool valid)
{
	return map_get(&learner->hosts, valid, cursor_of_text(text));
}

static MUST_USE err_t get_host(struct learner *learner, const char *text, bool valid,
			       struct seen_host **out)
{
	struct address address;

	*out = find_host(learner, text, valid);
	if (*out)
		return ERR_NONE;

	struct seen_host *host = arena_take(&learner->arena, sizeof *host);
	const char *copy = arena_copy(&learner->arena, cursor_of_text(text));

	if (!host || !copy)
		return ERR_MEMORY;
	*host = (struct seen_host){ .text = copy, .valid = valid };
	if (valid && address_parse(cursor_of_text(text), &address) == ERR_NONE) {
		host->is_address = true;
		host->is_ipv6 = address.len == 16;
		note_address(learner, host, &address);
	}
	*out = host;
	return map_add(&learner->hosts, valid, cursor_of_text(copy), host);
}

static bool admit(struct learner *learner, const struct pending *pending, bool reached)
{
	const struct seen_host *host = find_host(learner, pending->host, pending->valid);
	/* A rule for one of these ports would allow the other, so this one must be known. */
	const bool matters = host && host->reached && (pending->port == 80 || pending->port == 443);

	if (reached || matters)
		return take_room(learner, pending->host, true);
	if (learner->unreached_count == LEARN_MAX_UNREACHED ||
	    !take_room(learner, pending->host, false))
		return false;
	learner->unreached_count++;
	return true;
}

/* *out is NULL if there is no room for a new one. */
static MUST_USE err_t get_place(struct learner *learner, const struct pending *pending,
				bool reached, struct place **out)
{
	struct seen_host *host = find_host(learner, pending->host, pending->valid);
	const struct cursor port = cursor_of(&pending->port, sizeof pending->port);

	*out = map_get(&learner->places, (uintptr_t)host, port);
	if (*out)
		return ERR_NONE;
	if (!admit(learner, pending, reached)) {
		++*(reached ? &learner->left_out_reached : &learner->left_out_unreached);
		return ERR_NONE;
	}
	TRY(get_host(learner, pending->host, pending->valid, &host));

	struct place *place = arena_take(&learner->arena, sizeof *place);

	if (!place)
		return ERR_MEMORY;
	*place = (struct place){ .host = host, .port = pending->port };
	*out = place;
	return map_add(&learner->places, (uintptr_t)host, cursor_of(&place->port, port.left),
		       place);
}

/* An attempt that is open already only stops being followed. */
static MUST_USE err_t end_unreached(struct learner *learner, struct pending **link, bool denied,
				    struct cursor detail)
{
	struct place *place = NULL;

	if (!(*link)->place)
		TRY(get_place(learner, *link, false, &place));
	drop_pending(learner, link);
	if (!place)
		return ERR_NONE;
	if (place->denied + place->failed == 0)
		place->detail = quote(detail);
	++*(denied ? &place->denied : &place->failed);
	return ERR_NONE;
}

static MUST_USE err_t abandon(struct learner *learner, struct pending **link)
{
	return end_unreached(learner, link, false, cursor_of_text("the trace shows no outcome"));
}

err_t learner_settle(struct learner *learner)
{
	for (size_t i = 0; i < LEARN_BUCKETS && learner->pending_count > 0; i++)
		while (learner->buckets[i])
			TRY(abandon(learner, &learner->buckets[i]));
	return ERR_NONE;
}

static MUST_USE err_t add_attempt(struct learner *learner, const struct learn_event *event)
{
	struct pending **link = find_pending(learner, event->conn);
	struct host host;
	struct why why;

	if (*link)
		TRY(abandon(learner, link));
	if (learner->pending_count == LEARN_MAX_OPEN) {
		learner->untracked++;
		return ERR_NONE;
	}

	const bool valid = event->port != 0 && host_parse(event->host, &why, &host) == ERR_NONE;
	const struct quoted quoted = valid ? (struct quoted){ 0 } : quote(event->host);
	const char *text = valid ? host.text : quoted.text;
	struct pending *pending = malloc(sizeof *pending + strlen(text) + 1);

	if (!pending)
		return ERR_MEMORY;
	*pending = (struct pending){
		.next = *link, .conn = event->conn, .port = event->port, .valid = valid
	};
	memcpy(pending->host, text, strlen(text) + 1);
	*link = pending;
	learner->pending_count++;
	return ERR_NONE;
}

/* Guard wants every address of a name to pass, not only the one that was dialled. */
static MUST_USE err_t add_address(struct learner *learner, const struct learn_event *event)
{
	const struct pending *pending = *find_pending(learner, event->conn);
	const struct cursor name =
		event->host.left == 0 && pending ? cursor_of_text(pending->host) : event->host;
	struct seen_host probe = { 0 }, *seen;
	struct address address;
	struct host host;
	struct why why;

	if (address_parse(event->address, &address) != ERR_NONE ||
	    host_parse(name, &why, &host) != ERR_NONE || host.is_address)
		return ERR_NONE;
	note_address(learner, &probe, &address);
	if (probe.floor.level == FLOOR_NONE ||
	    (!find_host(learner, host.text, true) && !take_room(learner, host.text, false)))
		return ERR_NONE;
	TRY(get_host(learner, host.text, true, &seen));
	note_address(learner, seen, &address);
	return ERR_NONE;
}

static MUST_USE err_t add_open(struct learner *learner, struct pending **link,
			       const struct learn_event *event)
{
	struct pending *pending = *link;
	struct destination dialled;
	struct why why;

	if (pending->place || !pending->valid)
		return ERR_NONE;
	TRY(get_place(learner, pending, true, &pending->place));
	if (!pending->place) {
		drop_pending(learner, link);
		return ERR_NONE;
	}

	struct seen_host *host = pending->place->host;

	pending->place->opened++;
	host->reached = true;
	/* Through a proxy, the address dialled may be the proxy's. */
	if (event->path.left > 0 && !cursor_is(event->path, "direct")) {
		if (!learner->path.text[0])
			learner->path = quote(event->path);
	} else if (!host->is_address &&
		   destination_parse(event->address, pending->port, &why, &dialled) == ERR_NONE &&
		   dialled.host.is_address) {
		note_address(learner, host, &dialled.host.address);
	}
	return ERR_NONE;
}

static void add_bytes(uint64_t *total, uint64_t bytes)
{
	if (__builtin_add_overflow(*total, bytes, total))
		*total = UINT64_MAX;
}

static MUST_USE err_t add_close(struct learner *learner, struct pending **link,
				const struct learn_event *event)
{
	struct place *place = (*link)->place;

	if (place) {
		add_bytes(&place->bytes_up, event->bytes_up);
		add_bytes(&place->bytes_down, event->bytes_down);
		place->mismatch |= cursor_is(event->detail, "mismatch");
		place->ech |= cursor_is(event->detail, "ech");
	}
	return abandon(learner, link);
}

err_t learner_add(struct learner *learner, const struct learn_event *event)
{
	struct pending **link = find_pending(learner, event->conn);

	switch (event->type) {
	case LEARN_RUN_START:
		return learner_settle(learner);
	case LEARN_OWN:
		if (*link)
			drop_pending(learner, link);
		return ERR_NONE;
	case LEARN_SEARCH:
		if (*link)
			drop_pending(learner, link);
		return add_attempt(learner, event);
	case LEARN_ATTEMPT:
		return add_attempt(learner, event);
	case LEARN_ADDRESS:
		return add_address(learner, event);
	case LEARN_OPEN:
		return *link ? add_open(learner, link, event) : ERR_NONE;
	case LEARN_CLOSE:
		return *link ? add_close(learner, link, event) : ERR_NONE;
	case LEARN_DENY:
	case LEARN_ERROR:
		break;
	}
	return *link ? end_unreached(learner, link, event->type == LEARN_DENY, event->detail)
		     : ERR_NONE;
}
