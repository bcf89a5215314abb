/* postern-collect: saves the patch of a stopped box, away from the supervisor's start-up path. */
#include "base/channel.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/program.h"
#include "base/say.h"
#include "changes/collector.h"
#include "changes/compute.h"
#include "changes/saved.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { WAIT_MS = 60000 };

static err_t collect(int run_fd, struct why *why)
{
	struct collector collector;

	TRY(collector_init(&collector, run_fd, true, why));
	/* Standard error may be the user's terminal, which can be read too. */
	if (dup2(STDOUT_FILENO, STDERR_FILENO) < 0)
		return FAIL_SYS(why, "cannot prepare the collector");
	TRY(confine_enter(&collector.confinement, why));
	return compute_and_save(run_fd, why);
}

static err_t serve(struct channel *channel)
{
	struct message message;
	struct why why = { "" };

	TRY(channel_await(channel, clock_ms() + WAIT_MS, &message));

	AUTO_FD int run_fd = channel_take_fd(channel);

	if (message.type != COLLECT_ASK || run_fd < 0)
		return ERR_SYNTAX;

	const err_t err = collect(run_fd, &why);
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
