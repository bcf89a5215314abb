/* postern-live: decides when a live box makes a round. Only the supervisor starts it. */
#include "base/child.h"
#include "base/files.h"
#include "base/program.h"
#include "base/say.h"
#include "changes/repository.h"
#include "changes/saved.h"
#include "live/heads.h"
#include "live/round.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
	QUIET_MS = 25,         /* an editor's save is several steps */
	LONGEST_WAIT_MS = 200, /* for quiet */
	OPEN_FILE_MS = 1000,
	GIT_WAIT_MS = 5000, /* for the user's git to finish with the files */
	HELD_MS = 250,
	AFTER_FAILURE_MS = 2000,
	GUIDE_MS = 60000, /* ignored folders are not watched */
	LEAST_POLL_MS = 500,
	POLL_SHARE = 20, /* without watches, it rests this many times as long as it works */
	LAST_ROUNDS = 4,
};

struct watcher {
	struct attachment attachment;
	struct live live;
	struct why why, reported;
	int git_fd;
	pid_t heads_pid;
	int heads_fd; /* what that child has to report */
	struct why heads_reported;
	uint64_t not_before_ms, poll_ms, guide_ms;
	bool has_said_polling, is_over;
};

static err_t report(struct watcher *w, const char *reason)
{
	AUTO_BUF struct buf fields = { 0 };
	struct why failure;

	fields_text(&fields, "reason", reason);
	record_append_event(&w->attachment.record, "file.live", &fields);
	return record_append_commit(&w->attachment.record, &failure);
}

static err_t report_once(struct watcher *w, const struct why *why, struct why *last)
{
	if (strcmp(why->text, last->text) == 0)
		return ERR_NONE;
	*last = *why;
	return report(w, why->text);
}

static _Noreturn void follow_heads(struct watcher *w, int report_fd)
{
	const int run_fd = tree_open_folder(w->attachment.place.folder_fd, ".");
	const struct heads_request request = { run_fd, w->attachment.run,
					       w->live.pair.start.workspace, &w->live.withheld };
	struct strings moved = { 0 }, left = { 0 };

	(void)prctl(PR_SET_PDEATHSIG, SIGKILL);
	attachment_fini(&w->attachment);

	const char *text = heads_follow(&request, &w->why, &moved, &left) != ERR_NONE ? w->why.text
			   : left.count > 0 ? left.items[0]
					    : "";

	_exit(fd_write_all(report_fd, cursor_of_text(text)) != ERR_NONE);
}

/* In a child, since it waits for a command in the box. The files must be there first. */
static void start_heads(struct watcher *w)
{
	struct watch *watch = &w->live.watch;
	int ends[2];

	if (!watch->git_has_moved || w->heads_fd >= 0 || w->live.behind.count > 0 ||
	    pipe2(ends, O_CLOEXEC) < 0)
		return;
	watch->git_has_moved = false;
	w->heads_pid = child_fork();
	if (w->heads_pid == 0)
		follow_heads(w, ends[1]);
	fd_drop(&ends[1]);
	w->heads_fd = ends[0];
}

static err_t hear_heads(struct watcher *w)
{
	struct why why = { "" };
	const ssize_t len = read(w->heads_fd, why.text, sizeof why.text - 1);

	fd_drop(&w->heads_fd);
	(void)child_end(w->heads_pid, SIGKILL);
	if (w->live.watch.git_has_moved && !w->live.watch.first_ms)
		w->live.watch.first_ms = clock_ms();
	return len > 0 ? report_once(w, &why, &w->heads_reported) : ERR_NONE;
}

static bool is_polling(const struct watcher *w)
{
	return w->live.watch.sides[SIDE_BOX].fd < 0 || w->live.watch.sides[SIDE_CHECKOUT].fd < 0;
}

static err_t hint_unwatched(struct watcher *w)
{
	for (enum side side = 0; side < SIDES; side++)
		if (w->live.watch.sides[side].fd < 0)
			TRY(watch_hint_all(&w->live.watch, side));
	if (w->has_said_polling)
		return ERR_NONE;
	w->has_said_polling = true;
	return report(w, "there are too few inotify watches, so files are compared at intervals; "
			 "raise fs.inotify.max_user_watches");
}

static err_t make_round(struct watcher *w, bool is_last)
{
	struct watch *watch = &w->live.watch;
	const uint64_t now = clock_ms();

	TRY(attachment_lock(&w->attachment, &w->why));
	w->is_over = tree_has(w->attachment.place.folder_fd, SAVED_LIVE_ENDED);
	w->live.offering.has_guide &= now < w->guide_ms + GUIDE_MS;
	if (!w->live.offering.has_guide)
		w->guide_ms = now;

	const err_t err = w->is_over ? report(w, "ended by `postern undo`")
				     : round_make(&w->live, is_last,
						  is_last || now >= watch->open_ms + OPEN_FILE_MS);

	attachment_unlock(&w->attachment);
	return err;
}

/* Nothing is known of what a round that failed had still to do, so the next compares all. */
static err_t recover(struct watcher *w)
{
	why_format(&w->why, "%s; it will try again", *w->why.text ? w->why.text : "out of memory");
	TRY(report_once(w, &w->why, &w->reported));
	w->not_before_ms = clock_ms() + AFTER_FAILURE_MS;
	TRY(watch_hint_all(&w->live.watch, SIDE_BOX));
	return watch_hint_all(&w->live.watch, SIDE_CHECKOUT);
}

static err_t work(struct watcher *w)
{
	const uint64_t began_ms = clock_ms(), first_ms = w->live.watch.first_ms;
	const bool polls = is_polling(w) && began_ms >= w->poll_ms;
	uint8_t state;

	if (first_ms && began_ms < first_ms + GIT_WAIT_MS && tree_has(w->git_fd, "index.lock")) {
		w->not_before_ms = began_ms + QUIET_MS;
		return ERR_NONE;
	}
	TRY(attachment_ask(&w->attachment, LIVE_STATE, cursor_of_text(""), &w->why, &state));
	if (state != LIVE_RUNNING) {
		w->not_before_ms = began_ms + HELD_MS;
		return ERR_NONE;
	}
	if (polls)
		TRY(hint_unwatched(w));
	*w->why.text = '\0';
	if (make_round(w, false) != ERR_NONE)
		return recover(w);
	if (polls)
		w->poll_ms = clock_ms() + LEAST_POLL_MS + POLL_SHARE * (clock_ms() - began_ms);
	if (!w->is_over)
		start_heads(w);
	return ERR_NONE;
}

static uint64_t earlier(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static uint64_t due_ms(const struct watcher *w)
{
	const struct watch *watch = &w->live.watch;
	uint64_t due = is_polling(w) ? w->poll_ms : CLOCK_NEVER;

	if (watch->first_ms)
		due = earlier(
			due, earlier(watch->last_ms + QUIET_MS, watch->first_ms + LONGEST_WAIT_MS));
	if (watch->open.count > 0)
		due = earlier(due, watch->open_ms + OPEN_FILE_MS);
	return due < w->not_before_ms ? w->not_before_ms : due;
}

/* No event is trusted to have come. A supervisor that died gets no such round. */
static err_t finish(struct watcher *w)
{
	struct watch *watch = &w->live.watch;
	uint8_t state;

	TRY(attachment_ask(&w->attachment, LIVE_STATE, cursor_of_text(""), &w->why, &state));
	TRY(watch_read(watch, SIDE_CHECKOUT));
	fd_drop(&watch->sides[SIDE_BOX].fd);
	TRY(watch_hint_all(watch, SIDE_BOX));
	for (unsigned i = 0; i < LAST_ROUNDS && watch->first_ms && !w->is_over; i++)
		if (make_round(w, true) != ERR_NONE)
			return report(w, w->why.text);
	return ERR_NONE;
}

static err_t serve(struct watcher *w)
{
	struct watch *watch = &w->live.watch;

	while (!w->is_over) {
		const uint64_t due = due_ms(w), now = clock_ms();
		struct pollfd waits[] = { { watch->sides[SIDE_BOX].fd, POLLIN, 0 },
					  { watch->sides[SIDE_CHECKOUT].fd, POLLIN, 0 },
					  { w->heads_fd, POLLIN, 0 },
					  { w->attachment.ending_fd, POLLIN, 0 } };

		(void)poll(waits, COUNT_OF(waits),
			   due == CLOCK_NEVER ? -1 : (int)(due > now ? due - now : 0));
		if (waits[SIDES + 1].revents)
			return finish(w);
		if (waits[SIDES].revents)
			TRY(hear_heads(w));
		for (enum side side = 0; side < SIDES; side++)
			if (waits[side].revents)
				TRY(watch_read(watch, side));
		if (clock_ms() >= due_ms(w))
			TRY(work(w));
	}
	return ERR_NONE;
}

static err_t begin(struct watcher *w)
{
	struct live *live = &w->live;
	AUTO_REPOSITORY struct repository user = { 0 };

	TRY(pair_open(&w->attachment, &w->why, &live->pair));
	live->offering.start = &live->pair.start;
	TRY(watch_init(&live->watch, &live->pair, &live->offering));
	TRY(repository_around(live->pair.start.workspace, &live->pair.rules, &w->why, &user));
	if (user.top) {
		watch_git_folder(&live->watch, user.git_folder);
		w->git_fd = tree_open_folder(AT_FDCWD, user.git_folder);
	}
	return ERR_NONE;
}

static void watcher_fini(struct watcher *w)
{
	if (w->heads_fd >= 0)
		(void)child_end(w->heads_pid, SIGKILL);
	watch_fini(&w->live.watch);
	pair_fini(&w->live.pair);
	strings_fini(&w->live.offering.guide);
	strings_fini(&w->live.held);
	strings_fini(&w->live.withheld);
	strings_fini(&w->live.behind);
	attachment_fini(&w->attachment);
}

int main(void)
{
	static struct watcher w = { .git_fd = -1, .heads_fd = -1 };

	/* Then a limit on file size is an error like a full disk. */
	(void)signal(SIGXFSZ, SIG_IGN);
	attachment_init(&w.attachment);
	if (fcntl(PROGRAM_CHANNEL_FD, F_SETFD, FD_CLOEXEC) < 0 ||
	    attach_through(PROGRAM_CHANNEL_FD, &w.why, &w.attachment) != ERR_NONE) {
		say("postern-live is a helper that only postern starts");
		return EXIT_BROKEN;
	}

	err_t err = begin(&w);

	if (err == ERR_NONE)
		err = serve(&w);
	else if (report(&w, w.why.text) != ERR_NONE)
		say("%s", w.why.text);
	watcher_fini(&w);
	return err ? EXIT_BROKEN : 0;
}
