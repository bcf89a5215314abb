/*
 * A job can undo a pause, so what counts is that two readings in a row agree. The job is paused
 * only if they do not.
 */
#include "live/still.h"

#include "changes/commits/commits.h"

enum { MAX_READINGS = 8 };

static err_t set_paused(struct attachment *attachment, bool paused, struct why *why)
{
	uint8_t byte = paused;

	return attachment_ask(attachment, LIVE_PAUSE, cursor_of(&byte, 1), why, &byte);
}

/* A file that goes while it is read makes a reading fail. */
static err_t read_until_still(struct attachment *attachment, bool with_commits, struct why *why,
			      struct snapshot *snapshot)
{
	const int run_fd = attachment->place.folder_fd;
	char before[CHANGES_DIGEST_SIZE] = "";
	err_t err = ERR_NONE;

	for (unsigned reading = 0; reading < MAX_READINGS; reading++) {
		snapshot_fini(snapshot);
		*snapshot = (struct snapshot){ 0 };
		err = snapshot_take(run_fd, why, snapshot);
		if (err == ERR_NONE && strcmp(before, snapshot->changes.sha256) == 0)
			return ERR_NONE;
		if (err == ERR_LIMIT)
			return ERR_REFUSED;
		if (reading == 1)
			TRY(set_paused(attachment, true, why));
		if (err == ERR_NONE && with_commits)
			err = commits_collect_early(run_fd, why);
		memcpy(before, snapshot->changes.sha256, sizeof before);
		if (err != ERR_NONE)
			*before = '\0';
	}
	if (err != ERR_NONE)
		return err == ERR_REFUSED ? err : ERR_CLOSED;
	return FAIL(why, ERR_REFUSED,
		    "nothing was written: the files of %s keep changing, even while it is paused; "
		    "stop it first",
		    attachment->run);
}

err_t still_take(struct attachment *attachment, bool with_commits, struct why *why,
		 struct snapshot *snapshot)
{
	TRY(read_until_still(attachment, with_commits, why, snapshot));
	TRY(set_paused(attachment, false, why));
	return snapshot_read(snapshot, why);
}
