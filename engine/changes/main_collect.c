/* postern-collect: takes a box's patch or commits, away from the supervisor's start-up path. */
#include "base/channel.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/program.h"
#include "base/say.h"
#include "base/text.h"
#include "changes/collector.h"
#include "changes/commits/commits.h"
#include "changes/compute.h"
#include "changes/saved.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { WAIT_MS = 60000 };

static err_t confine(int run_fd, bool stopped, const struct strings *reads, struct why *why)
{
	struct collector collector;

	TRY(collector_init(&collector, run_fd, stopped, why));

	struct confinement confinement = collector.confinement;
	AUTO_FREE struct grant *grants =
		calloc(confinement.grant_count + reads->count, sizeof *grants);

	if (!grants)
		return FAIL_MEMORY(why);
	confinement.grants =
		memcpy(grants, confinement.grants, confinement.grant_count * sizeof *grants);
	for (size_t i = 0; i < reads->count; i++)
		grants[confinement.grant_count++] =
			(struct grant){ GRANT_READ, reads->items[i], 0 };
	/* Standard error may be the user's terminal, which can be read too. */
	if (dup2(STDOUT_FILENO, STDERR_FILENO) < 0)
		return FAIL_SYS(why, "cannot prepare the collector");
	return confine_enter(&confinement, why);
}

static err_t collect(int run_fd, struct message question, struct why *why)
{
	AUTO_STRINGS struct strings objects = { 0 };
	const char *folder;
	uint8_t stopped;

	if (question.type == COLLECT_ASK) {
		TRY(confine(run_fd, true, &objects, why));
		return compute_and_save(run_fd, why);
	}
	if (cursor_u8(&question.body, &stopped) != ERR_NONE ||
	    cursor_string(&question.body, &folder) != ERR_NONE ||
	    commits_list_reads(run_fd, folder, &objects) != ERR_NONE)
		return FAIL_SYS(why, "cannot prepare the collector");
	TRY(confine(run_fd, stopped, &objects, why));
	return commits_gather(run_fd, folder, stopped, why);
}

static err_t serve(struct channel *channel)
{
	struct message message;
	struct why why = { "" };

	TRY(channel_await(channel, clock_ms() + WAIT_MS, &message));

	AUTO_FD int run_fd = channel_take_fd(channel);

	if ((message.type != COLLECT_ASK && message.type != COLLECT_COMMITS) || run_fd < 0)
		return ERR_SYNTAX;

	const err_t err = collect(run_fd, message, &why);
	struct buf *answer = channel_begin(channel, COLLECT_ANSWER);

	buf_add_u8(answer, (uint8_t)err);
	buf_add_text(answer, why.text);
	channel_end(channel);
	return channel_drain(channel, NULL, 0, clock_ms() + WAIT_MS);
}

int main(void)
{
	struct channel channel;

	/* It shares the run's lock, which must not outlive its holder. */
	(void)prctl(PR_SET_PDEATHSIG, SIGKILL);
	channel_init(&channel, PROGRAM_CHANNEL_FD, COLLECT_MAX_MESSAGE_BYTES);

	const err_t err = serve(&channel);

	channel_fini(&channel);
	if (err != ERR_NONE)
		say("postern-collect is a helper that only postern starts");
	confine_exit(err == ERR_NONE ? 0 : EXIT_BROKEN);
}
