/* postern-ssh: the agent that the job sees. It holds no key, and no way to the user's own agent. */
#include "base/clock.h"
#include "base/program.h"
#include "base/say.h"
#include "base/strings.h"
#include "confine/confine.h"
#include "ssh/serve.h"

#include <fcntl.h>
#include <openssl/crypto.h>
#include <signal.h>
#include <sys/prctl.h>

static MUST_USE err_t add_host(const char *target, struct cursor text, struct why *why,
			       struct known_host *out)
{
	const struct destination *destination = &out->target.destination;

	TRY(ssh_target_parse(target, why, &out->target));
	if (known_host_find_keys(out, text) != ERR_NONE)
		return FAIL_MEMORY(why);
	if (out->keys.len == 0)
		return FAIL(
			why, ERR_REFUSED,
			"--ssh-agent %s: ~/.ssh/known_hosts has no key of that host (a "
			"@cert-authority line will not do); check and accept one with `ssh -p %u "
			"%s`",
			target, destination->port, destination->host.text);
	return ERR_NONE;
}

static MUST_USE err_t set_up(struct channel *supervisor, struct why *why, struct known_hosts *hosts,
			     struct buf *lines)
{
	AUTO_STRINGS struct strings targets = { 0 };
	struct message message;

	if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
	    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, NULL) != 1)
		return FAIL_SYS(why, "cannot prepare the job's ssh agent");
	TRY(confine_enter(&(struct confinement){ .helper = HELPER_SSH }, why));
	if (channel_await(supervisor, CLOCK_NEVER, &message) != ERR_NONE ||
	    message.type != SSH_SETUP || strings_get(&message.body, &targets) != ERR_NONE ||
	    targets.count > SSH_MAX_TARGETS)
		return FAIL(why, ERR_CLOSED, "the job's ssh agent got no orders");
	for (; hosts->count < targets.count; hosts->count++) {
		TRY(add_host(targets.items[hosts->count], message.body, why,
			     &hosts->items[hosts->count]));
		known_host_write(&hosts->items[hosts->count], lines);
	}
	return lines->failed ? FAIL_MEMORY(why) : ERR_NONE;
}

int main(void)
{
	static struct known_hosts hosts;
	struct channel supervisor;
	struct message message;
	struct buf lines = { 0 };
	struct why why;

	if (fcntl(PROGRAM_CHANNEL_FD, F_GETFD) < 0) {
		say("postern-ssh is a helper that only postern starts");
		return EXIT_USAGE;
	}
	channel_init(&supervisor, PROGRAM_CHANNEL_FD, SSH_MAX_MESSAGE_BYTES);

	const err_t err = set_up(&supervisor, &why, &hosts, &lines);

	channel_put(&supervisor, err ? SSH_FAILED : SSH_READY,
		    err ? cursor_of_text(why.text) : buf_view(&lines));
	if (channel_drain(&supervisor, NULL, 0, CLOCK_NEVER) != ERR_NONE || err ||
	    channel_await(&supervisor, CLOCK_NEVER, &message) != ERR_NONE ||
	    message.type != SSH_LISTEN)
		confine_exit(EXIT_BROKEN);
	confine_exit(ssh_serve(&hosts, &supervisor, channel_take_fd(&supervisor)) == ERR_CLOSED
			     ? 0
			     : EXIT_BROKEN);
}
