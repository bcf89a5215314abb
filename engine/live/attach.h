/* A process's hold on a running box. The box is not collected until all have let go. */
#pragma once

#include "base/fd.h"
#include "job/state.h"
#include "live/protocol.h"
#include "record/append.h"

struct attachment {
	struct record_append record; /* its channel leads to the supervisor */
	struct record_place place;
	int ending_fd; /* hangs up once the job has gone */
	int view_fd;   /* the workspace as the job has it mounted, or -1 */
	int lock_fd;
	bool has_secrets;
	char state_folder[PATH_MAX], usual_state_folder[PATH_MAX], run[RUN_NAME_SIZE];
};

void attachment_init(struct attachment *attachment);
void attachment_fini(struct attachment *attachment);
#define AUTO_ATTACHMENT __attribute__((cleanup(attachment_fini)))

/* ERR_REFUSED unless that is a box which is running behind the files wall. */
MUST_USE err_t attach_to_run(int run_fd, struct why *why, struct attachment *attachment);
/* Takes `fd`, at whose other end the supervisor is. */
MUST_USE err_t attach_through(int fd, struct why *why, struct attachment *attachment);

/* One process at a time works on a box's files. */
MUST_USE err_t attachment_lock(struct attachment *attachment, struct why *why);
void attachment_unlock(struct attachment *attachment);

MUST_USE err_t attachment_ask(struct attachment *attachment, enum live_message question,
			      struct cursor body, struct why *why, uint8_t *answer);
static inline int attachment_fd(const struct attachment *attachment)
{
	return attachment->record.link.channel.fd;
}
