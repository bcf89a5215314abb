#include "live/attach.h"

#include "base/clock.h"
#include "base/files.h"
#include "changes/saved.h"
#include "changes/start.h"

#include <errno.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { ANSWER_MS = 120000, LOCK_PAUSE_US = 5000 };

void attachment_init(struct attachment *attachment)
{
	memset(attachment, 0, sizeof *attachment);
	attachment->record.link.channel.fd = attachment->place.folder_fd = -1;
	attachment->ending_fd = attachment->view_fd = attachment->lock_fd = -1;
}

void attachment_fini(struct attachment *attachment)
{
	fd_drop(&attachment->lock_fd);
	fd_drop(&attachment->view_fd);
	fd_drop(&attachment->ending_fd);
	fd_drop(&attachment->place.folder_fd);
	record_append_close(&attachment->record);
}

static err_t read_hello(struct message hello, struct attachment *a)
{
	const char *state_folder, *run;
	uint8_t has_secrets;

	TRY(hello.type == LIVE_HELLO ? cursor_u8(&hello.body, &has_secrets) : ERR_SYNTAX);
	TRY(cursor_string(&hello.body, &state_folder));
	TRY(cursor_string(&hello.body, &run));
	a->has_secrets = has_secrets;
	TRY(cursor_to_text(cursor_of_text(state_folder), sizeof a->state_folder, a->state_folder));
	return cursor_to_text(cursor_of_text(run), sizeof a->run, a->run);
}

err_t attach_through(int fd, struct why *why, struct attachment *a)
{
	struct channel *channel = &a->record.link.channel;
	const char *home = state_home();
	struct message hello;

	channel_init(channel, fd, LIVE_MAX_MESSAGE_BYTES);
	if (channel_await(channel, clock_ms() + ANSWER_MS, &hello) != ERR_NONE ||
	    read_hello(hello, a) != ERR_NONE)
		return FAIL(why, ERR_CLOSED,
			    "the box is stopping, or too many commands wait for it; try again");
	a->place = (struct record_place){ a->state_folder, a->run, channel_take_fd(channel) };
	a->ending_fd = channel_take_fd(channel);
	a->view_fd = channel_take_fd(channel);
	(void)snprintf(a->usual_state_folder, PATH_MAX, "%s/" STATE_BELOW_HOME, home ? home : "");
	a->lock_fd = tree_open_folder(a->place.folder_fd, START_FOLDER);
	return a->lock_fd < 0 ? FAIL_SYS(why, "cannot open the run's folder") : ERR_NONE;
}

err_t attach_to_run(int run_fd, struct why *why, struct attachment *attachment)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	(void)snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" LIVE_SOCKET,
		       run_fd);
	if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
		return attach_through(fd_move(&fd), why, attachment);
	return errno == ENOENT || errno == ECONNREFUSED ? ERR_REFUSED
							: FAIL_SYS(why, "cannot reach the box");
}

err_t attachment_lock(struct attachment *attachment, struct why *why)
{
	const uint64_t deadline_ms = clock_ms() + COLLECT_MAX_MS;

	while (flock(attachment->lock_fd, LOCK_EX | LOCK_NB) < 0) {
		if (errno != EWOULDBLOCK || clock_ms() >= deadline_ms)
			return FAIL_SYS(why, "cannot take a turn at the files of %s",
					attachment->run);
		(void)usleep(LOCK_PAUSE_US);
	}
	return ERR_NONE;
}

void attachment_unlock(struct attachment *attachment)
{
	(void)flock(attachment->lock_fd, LOCK_UN);
}

err_t attachment_ask(struct attachment *attachment, enum live_message question, struct cursor body,
		     struct why *why, uint8_t *answer)
{
	struct channel *channel = &attachment->record.link.channel;
	const uint64_t deadline_ms = clock_ms() + ANSWER_MS;
	struct message message;

	channel_put(channel, (uint8_t)question, body);
	if (channel_drain(channel, NULL, 0, deadline_ms) != ERR_NONE ||
	    channel_await(channel, deadline_ms, &message) != ERR_NONE ||
	    message.type != LIVE_ANSWER || cursor_u8(&message.body, answer) != ERR_NONE)
		return FAIL(why, ERR_CLOSED, "the supervisor of %s has gone", attachment->run);
	return ERR_NONE;
}
