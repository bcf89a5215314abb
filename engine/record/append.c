#include "record/append.h"

#include <fcntl.h>

static err_t reopen(const struct record_place *place, const char *gap_reason, struct why *why,
		    struct record_append *out)
{
	const struct signer_request request = { .purpose = PURPOSE_APPEND,
						.state_folder = place->state_folder,
						.run = place->run,
						.gap_reason = gap_reason };
	struct signer_link link = NO_LINK;
	struct signer_grant grant;
	const err_t err = signer_link_request(&request, place->folder_fd, NULL, why, &link, &grant);

	if (err == ERR_NONE)
		out->link = link;
	else
		signer_link_close(&link);
	return err;
}

err_t record_append_open(const struct record_place *place, struct why *why,
			 struct record_append *out)
{
	return reopen(place, NULL, why, out);
}

err_t record_append_through(int fd, struct why *why, struct record_append *out)
{
	const int own = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	if (own < 0)
		return FAIL_SYS(why, "cannot reach the job's record");
	*out = (struct record_append){ 0 };
	channel_init(&out->link.channel, own, SIGNER_MAX_MESSAGE_BYTES);
	return ERR_NONE;
}

void record_append_event(struct record_append *append, const char *type, const struct buf *fields)
{
	struct channel *channel = &append->link.channel;

	channel->out.failed |= fields->failed;
	signer_event_put(channel,
			 &(struct signer_event){ .type = type, .fields = buf_view(fields) });
}

err_t record_append_commit(struct record_append *append, struct why *why)
{
	struct cursor ticket;

	signer_ticket_put(&append->link.channel, SIGNER_PING, 1);
	return signer_link_await(&append->link, SIGNER_WRITTEN, why, &ticket);
}

void record_append_close(struct record_append *append)
{
	signer_link_close(&append->link);
}

err_t record_append_gap(const struct record_place *place, const char *reason, struct why *why)
{
	struct record_append append;

	TRY(reopen(place, reason, why, &append));
	record_append_close(&append);
	return ERR_NONE;
}
