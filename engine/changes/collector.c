#include "changes/collector.h"

#include "base/channel.h"
#include "base/files.h"
#include "base/program.h"
#include "changes/saved.h"
#include "changes/scratch.h"
#include "confine/call.h"

err_t collector_init(struct collector *collector, int run_fd, bool stopped, struct why *why)
{
	struct grant *next = collector->grants + GIT_GRANT_COUNT;

	if (tree_make(run_fd, SCRATCH_FOLDER, 0700) != ERR_NONE)
		return FAIL_SYS(why, "cannot make a scratch folder in the run's folder");
	TRY(git_find(why, &collector->git));
	git_grant(&collector->git, collector->grants);
	/* Neither the record, nor the starting state, which tells apply where to write. */
	*next++ = (struct grant){ GRANT_READ, NULL, run_fd };
	*next++ = (struct grant){ GRANT_WRITE, SCRATCH_FOLDER, run_fd };
	if (stopped)
		*next++ = (struct grant){ GRANT_WRITE, START_TREE, run_fd };
	collector->confinement = (struct confinement){ HELPER_COLLECTOR, collector->grants,
						       (size_t)(next - collector->grants) };
	return ERR_NONE;
}

void collector_add_earlier(struct collector *collector, int run_fd)
{
	size_t *count = &collector->confinement.grant_count;

	collector->grants[(*count)++] = (struct grant){ GRANT_READ, NULL, run_fd };
	collector->grants[(*count)++] = (struct grant){ GRANT_WRITE, START_TREE, run_fd };
}

static err_t await_answer(struct channel *channel, int run_fd, struct why *why)
{
	const uint64_t deadline_ms = clock_ms() + COLLECT_MAX_MS;
	struct message answer;
	uint8_t err;

	if (channel_drain(channel, &run_fd, 1, deadline_ms) != ERR_NONE ||
	    channel_await(channel, deadline_ms, &answer) != ERR_NONE ||
	    cursor_u8(&answer.body, &err) != ERR_NONE)
		return FAIL(why, ERR_CLOSED, "postern-collect died, or took over 30 minutes");
	return err ? FAIL(why, err < ERR_CLOSED ? err : ERR_CLOSED, "%.*s",
			  CURSOR_ARGS(answer.body))
		   : ERR_NONE;
}

err_t collector_ask(int run_fd, uint8_t question, struct cursor body, struct why *why)
{
	struct channel channel;
	pid_t pid;
	int fd;

	TRY(program_start("postern-collect", why, &pid, &fd));
	channel_init(&channel, fd, COLLECT_MAX_MESSAGE_BYTES);
	channel_put(&channel, question, body);

	const err_t err = await_answer(&channel, run_fd, why);

	channel_fini(&channel);
	(void)confine_end(pid);
	return err;
}
