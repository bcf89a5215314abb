#include "changes/apply/turn.h"

#include "base/clock.h"
#include "base/say.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

enum { PAUSE_US = 10000 };

void turn_end(struct turn *turn)
{
	while (turn->count > 0)
		fd_drop(&turn->locks[--turn->count]);
}

/* In a folder of someone else's, they could keep every apply waiting. */
static bool is_ours(int dir)
{
	struct stat status;

	return fstat(dir, &status) == 0 && status.st_uid == geteuid() &&
	       !(status.st_mode & S_IWOTH);
}

/* The folders above are locked for sharing, since one of them may be another box's workspace. */
static err_t try_locks(const char *checkout, struct turn *turn)
{
	AUTO_BUF struct buf path = { 0 };

	buf_add_text(&path, checkout);
	TRY(buf_status(&path));
	for (; path.len > 0 && turn->count < COUNT_OF(turn->locks); path_pop(&path)) {
		AUTO_FD int dir = tree_open_folder(AT_FDCWD, buf_text(&path));

		if (turn->count > 0 && (dir < 0 || !is_ours(dir)))
			break;
		if (dir < 0 || flock(dir, (turn->count ? LOCK_SH : LOCK_EX) | LOCK_NB) < 0)
			return errno == EWOULDBLOCK ? ERR_SHORT : ERR_SYS;
		turn->locks[turn->count++] = fd_move(&dir);
	}
	return ERR_NONE;
}

err_t turn_take(const char *checkout, struct why *why, struct turn *turn)
{
	const uint64_t deadline_ms = clock_ms() + (uint64_t)TURN_MAX_SECONDS * 1000;
	err_t err;

	for (bool said = false; (err = try_locks(checkout, turn)) == ERR_SHORT; said = true) {
		turn_end(turn);
		if (!said)
			say("waiting for another apply or undo in %s", checkout);
		if (clock_ms() >= deadline_ms)
			return FAIL(
				why, ERR_REFUSED,
				"%s was still locked after %d seconds; try again when the other "
				"command has ended (`lslocks` lists it)",
				checkout, TURN_MAX_SECONDS);
		(void)usleep(PAUSE_US);
	}
	return err ? FAIL_SYS(why, "cannot lock the checkout %s", checkout) : ERR_NONE;
}
