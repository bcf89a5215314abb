#include "verify/fetch.h"

#include "record/line.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

void fetched_fini(struct fetched *fetched)
{
	signer_link_close(&fetched->link);
	buf_fini(&fetched->checkpoints);
	buf_fini(&fetched->policy);
	buf_fini(&fetched->proof);
	fd_drop(&fetched->events);
	fd_drop(&fetched->patch);
	fetched->bundle = (struct bundle){ 0 };
}

static err_t keep(struct cursor bytes, struct buf *store, struct part *part)
{
	buf_add_cursor(store, bytes);
	*part = part_of_bytes(buf_view(store));
	return buf_status(store);
}

struct search {
	const char *type;
	bool found;
};

static err_t look_at(struct cursor line, void *context)
{
	struct search *search = context;

	search->found = line_has_type(line, search->type);
	return search->found ? ERR_CLOSED : ERR_NONE;
}

/* A crash can leave a file whose event was never written. Nothing binds it, so it stays out. */
static err_t has_event(const struct fetched *fetched, const char *type, struct why *why, bool *out)
{
	struct search search = { .type = type };
	struct line_feed lines = { .take = look_at, .context = &search };
	const err_t err = part_stream(&fetched->bundle.parts[MEMBER_EVENTS], line_feed_add, &lines);

	buf_fini(&lines.partial);
	*out = search.found;
	return search.found || err == ERR_NONE ? ERR_NONE : FAIL_SYS(why, "cannot read the record");
}

err_t fetch_record(const struct record_place *place, enum purpose purpose, struct why *why,
		   struct fetched *fetched)
{
	const struct signer_request request = { .purpose = purpose,
						.state_folder = place->state_folder,
						.run = place->run };
	struct part *parts = fetched->bundle.parts;
	struct signer_grant grant;

	fetched_fini(fetched);
	TRY(signer_link_request(&request, place->folder_fd, NULL, why, &fetched->link, &grant));
	TRY(trust_in(grant.key, why, &fetched->trust));
	fetched->events = channel_take_fd(&fetched->link.channel);
	parts[MEMBER_EVENTS] = (struct part){ .present = true,
					      .fd = fetched->events,
					      .size = (off_t)grant.events_bytes };
	if (keep(grant.checkpoints, &fetched->checkpoints, &parts[MEMBER_CHECKPOINTS]) ||
	    keep(grant.policy, &fetched->policy, &parts[MEMBER_POLICY]) ||
	    keep(grant.proof, &fetched->proof, &parts[MEMBER_PROOF]))
		return FAIL_MEMORY(why);
	return has_event(fetched, "run.start", why, &parts[MEMBER_POLICY].present);
}

err_t fetch_patch(const struct record_place *place, struct why *why, struct fetched *fetched)
{
	struct part *part = &fetched->bundle.parts[MEMBER_PATCH];

	fetched->patch = openat(place->folder_fd, RECORD_PATCH, O_RDONLY | O_CLOEXEC);
	if (fetched->patch < 0 && errno == ENOENT)
		return ERR_NONE;
	*part = (struct part){ .fd = fetched->patch,
			       .size = fetched->patch < 0 ? -1
							  : lseek(fetched->patch, 0, SEEK_END) };
	if (part->size < 0)
		return FAIL_SYS(why, "cannot read the run's " RECORD_PATCH);
	return has_event(fetched, "file.patch", why, &part->present);
}
