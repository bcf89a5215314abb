/* Sets up the job's ssh agent: its hosts, its socket and its process. */
#include "base/child.h"
#include "base/fd.h"
#include "base/program.h"
#include "base/say.h"
#include "job/state.h"
#include "policy/decide.h"
#include "secrets/trust.h"
#include "ssh/broker.h"
#include "ssh/ssh.h"
#include "wall/init_protocol.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

enum { READY_MS = 30000, MAX_CONFIG_BYTES = 1 << 20 };

#define SYSTEM_CONFIG "/etc/ssh/ssh_config"
#define SYSTEM_HOSTS "/etc/ssh/ssh_known_hosts"

struct ssh {
	struct broker broker;
	pid_t pid;
	struct ssh_target targets[SSH_MAX_TARGETS];
};

static MUST_USE err_t read_target(const struct policy *policy, const char *text, struct why *why,
				  struct ssh_target *out)
{
	struct decision decision;

	TRY(ssh_target_parse(text, why, out));
	policy_decide(policy, &(struct question){ .destination = &out->destination }, &decision);
	if (decision.verdict == VERDICT_DENY && !decision.askable)
		return FAIL(why, ERR_REFUSED,
			    "the policy denies %s on port %u (%s), and --ssh-agent does not allow "
			    "it%s%s",
			    out->destination.host.text, out->destination.port, decision.reason,
			    *decision.hint ? "; add " : "", decision.hint);
	return ERR_NONE;
}

static MUST_USE err_t find_agent(struct broker *broker, struct why *why)
{
	const char *path = getenv("SSH_AUTH_SOCK");

	broker->address.sun_family = AF_UNIX;
	if (!path || !*path ||
	    cursor_to_text(cursor_of_text(path), sizeof broker->address.sun_path,
			   broker->address.sun_path) != ERR_NONE)
		return FAIL(why, ERR_REFUSED,
			    "--ssh-agent needs an agent of yours at SSH_AUTH_SOCK; start one with "
			    "`eval $(ssh-agent)`, and give it a key with ssh-add");

	AUTO_FD int trial = broker_connect(broker);

	return trial < 0 ? FAIL_SYS(why, "--ssh-agent cannot reach your agent at %s", path)
			 : ERR_NONE;
}

static err_t check(struct job_context *context, struct why *why, void **self)
{
	const struct strings *texts = &context->policy->box.ssh_agent;

	if (texts->count == 0)
		return ERR_NONE;
	if (texts->count > SSH_MAX_TARGETS)
		return FAIL(why, ERR_LIMIT, "--ssh-agent takes at most %d hosts", SSH_MAX_TARGETS);

	struct ssh *ssh = *self = calloc(1, sizeof *ssh);

	if (!ssh)
		return FAIL_MEMORY(why);
	ssh->broker = (struct broker){ .context = context,
				       .helper.fd = -1,
				       .agent_fd = -1,
				       .targets = ssh->targets,
				       .target_count = texts->count };
	for (size_t i = 0; i < texts->count; i++)
		TRY(read_target(context->policy, texts->items[i], why, &ssh->targets[i]));
	return find_agent(&ssh->broker, why);
}

static MUST_USE err_t add_known_hosts(struct why *why, struct buf *out)
{
	static const char *const files[] = { "/.ssh/known_hosts", "/.ssh/known_hosts2",
					     SYSTEM_HOSTS, SYSTEM_HOSTS "2" };

	for (size_t i = 0; i < COUNT_OF(files); i++) {
		char path[PATH_MAX];

		(void)snprintf(path, sizeof path, "%s%s",
			       files[i][1] == '.' ? state_home() ?: "" : "", files[i]);

		const err_t err = fd_read_file(AT_FDCWD, path, SSH_MAX_KNOWN_HOSTS_BYTES, out);

		if (err == ERR_LIMIT || out->len > SSH_MAX_KNOWN_HOSTS_BYTES)
			return FAIL(why, ERR_LIMIT,
				    "the known_hosts files hold over 16 MiB; prune %s", path);
		if (err != ERR_NONE && errno != ENOENT)
			return FAIL_SYS(why, "cannot read %s", path);
		buf_add_u8(out, '\n');
	}
	return ERR_NONE;
}

/* The host's /etc can have files covered, but not added. */
static MUST_USE err_t show_known_hosts(const struct job_context *context, struct cursor lines)
{
	AUTO_BUF struct buf path = { 0 }, config = { 0 };

	if (*context->policy->box.image)
		return view_add_file(context->view, SYSTEM_HOSTS, lines);
	buf_addf(&path, "%s/ssh_known_hosts", context->trust_folder);
	buf_addf(&config, "GlobalKnownHostsFile %s " SYSTEM_HOSTS "\n", buf_text(&path));
	if (fd_read_file(AT_FDCWD, SYSTEM_CONFIG, MAX_CONFIG_BYTES, &config) != ERR_NONE &&
	    errno != ENOENT)
		return ERR_SYS;
	TRY(buf_status(&path));
	TRY(view_add_file(context->view, buf_text(&path), lines));
	return view_add_file(context->view, SYSTEM_CONFIG, buf_view(&config));
}

static err_t equip(void *self, UNUSED struct cursor reply, struct why *why)
{
	struct ssh *ssh = self;
	struct job_context *context = ssh->broker.context;
	struct channel *helper = &ssh->broker.helper;
	const uint64_t deadline_ms = clock_ms() + READY_MS;
	struct message message;
	char real[PATH_MAX];
	int fd;

	TRY(program_start("postern-ssh", why, &ssh->pid, &fd));
	channel_init(helper, fd, AGENT_MAX_REPLY_BYTES);
	strings_put(&context->policy->box.ssh_agent, channel_begin(helper, SSH_SETUP));
	TRY(add_known_hosts(why, &helper->out));
	channel_end(helper);
	if (channel_drain(helper, NULL, 0, deadline_ms) ||
	    channel_await(helper, deadline_ms, &message))
		return FAIL(why, ERR_CLOSED, "the job's ssh agent did not start");
	if (message.type != SSH_READY)
		return FAIL(why, ERR_REFUSED, "%.*s", CURSOR_ARGS(message.body));
	if (show_known_hosts(context, message.body) != ERR_NONE)
		return FAIL(why, ERR_SYS, "cannot add the known hosts to the job's " SYSTEM_CONFIG);
	/* --allow-unix-sockets would open it, were it in a shown folder. */
	if ((realpath(ssh->broker.address.sun_path, real) &&
	     strings_add(&context->view->hidden, real)) ||
	    variables_set(context->variables, "SSH_AUTH_SOCK", INIT_LISTENER_PATH))
		return FAIL_MEMORY(why);
	return ERR_NONE;
}

/* Init makes it, because the job can reach only sockets that were made behind the wall. */
static err_t open_socket(void *self, struct why *why)
{
	struct broker *broker = &((struct ssh *)self)->broker;
	struct channel *init = &broker->context->wall->init;
	const uint64_t deadline_ms = clock_ms() + READY_MS;
	struct message message;
	struct init_note made;

	if (broker->context->wall->unix_sockets == UNIX_SOCKETS_REFUSED) {
		broker->context->exit_code = EXIT_NO_WALL;
		return FAIL(why, ERR_REFUSED,
			    "--ssh-agent needs a Unix socket, which this box cannot have; see "
			    "`postern doctor`");
	}
	init_note_put(init, INIT_MAKE, (struct init_note){ .value = INIT_UNIX_LISTENER });
	if (channel_drain(init, NULL, 0, deadline_ms) ||
	    channel_await(init, deadline_ms, &message) || message.type != INIT_MADE ||
	    init_note_get(message.body, &made))
		return FAIL(why, ERR_CLOSED, "init did not start");

	AUTO_FD int listener = channel_take_fd(init);

	errno = (int)made.error;
	if (listener < 0)
		return FAIL_SYS(why, "cannot make the socket of the job's ssh agent");
	channel_put(&broker->helper, SSH_LISTEN, cursor_of_text(""));
	if (channel_drain(&broker->helper, &listener, 1, deadline_ms) || broker_begin(broker))
		return FAIL(why, ERR_CLOSED, "the job's ssh agent did not start");
	return ERR_NONE;
}

static bool deliver(void *self, uint64_t ticket, UNUSED struct cursor answer)
{
	return broker_deliver(&((struct ssh *)self)->broker, ticket);
}

static void stop(void *self)
{
	struct ssh *ssh = self;

	(void)child_end(ssh->pid, SIGKILL);
	ssh->pid = 0;
	broker_stop(&ssh->broker);
}

static void release(void *self, UNUSED int exit_code)
{
	free(self);
}

const struct job_part ssh_part = {
	.read = check,
	.equip = equip,
	.listen = open_socket,
	.deliver = deliver,
	.close = stop,
	.free = release,
};
