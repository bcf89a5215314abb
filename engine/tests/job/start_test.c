/* The stages of a start, with the test in place of each helper, the wall and a part. */
#include "base/clock.h"
#include "base/say.h"
#include "doors/protocol.h"
#include "job/mirrors/source.h"
#include "job/supervisor.h"
#include "path/protocol.h"
#include "tests/support/trial/landlock.h"

#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

enum { SIGNER, DOORS, PATH, INIT, HELPERS, NO_SUCH_PROCESS = 30000 };

static struct job job;
static struct job_request request;
static struct channel helpers[HELPERS];
static struct buf hooks;
static const char *failing_hook;
static err_t hook_error = ERR_REFUSED;
static int terminal[2] = { -1, -1 };
static int setups_held_at_fork = -1;

/* What one helper says in place of its usual first word. With no words, it has gone. */
static struct oddity {
	int helper;
	uint8_t type;
	const char *words;
	size_t len;
} oddity = { .helper = HELPERS };

static err_t hook(const char *name, struct why *reason)
{
	buf_addf(&hooks, "%s ", name);
	return failing_hook && !strcmp(name, failing_hook) ? FAIL(reason, hook_error, "%s", name)
							   : ERR_NONE;
}

#define HOOK(name)                                                    \
	static err_t on_##name(UNUSED void *self, struct why *reason) \
	{                                                             \
		return hook(#name, reason);                           \
	}
HOOK(build)
HOOK(built)
HOOK(boot)
HOOK(listen)

static err_t on_read(struct job_context *context, struct why *reason, void **self)
{
	*self = context;
	return hook("read", reason);
}

static err_t on_prepare(struct job_context *context, struct why *reason, void **self)
{
	*self = context;
	return hook("prepare", reason);
}

static err_t on_variables(UNUSED void *self, struct strings *out)
{
	TRY(hook("variables", &cause));
	return strings_add(out, "FROM=wall");
}

static void on_path(UNUSED void *self, struct buf *setup)
{
	CHECK(setup->secret && !hook("path", &cause));
}

static err_t on_doors(UNUSED void *self, struct buf *setup, struct why *reason)
{
	CHECK(setup->secret);
	return hook("doors", reason);
}

static err_t on_equip(UNUSED void *self, struct cursor reply, struct why *reason)
{
	CHECK(cursor_is(reply, job.context.inspector ? "reply" : ""));
	return hook("equip", reason);
}

static const struct wall_ops wall = { .name = "net",
				      .prepare = on_prepare,
				      .variables = on_variables,
				      .build = on_build,
				      .built = on_built,
				      .boot = on_boot };
static const struct job_part part = { .read = on_read,
				      .set_up_path = on_path,
				      .set_up_doors = on_doors,
				      .equip = on_equip,
				      .listen = on_listen };

static void queue_usual_words(int helper)
{
	struct channel *channel = &helpers[helper];

	if (helper == SIGNER)
		signer_ticket_put(channel, SIGNER_WRITTEN, 1);
	else if (helper == DOORS)
		channel_put(channel, DOORS_READY, cursor_of_text("reply"));
	else if (helper == PATH)
		channel_put(channel, PATH_READY, cursor_of_text("means"));
	else if (terminal[0] >= 0)
		init_note_put(channel, INIT_MADE, (struct init_note){ 0, 2, 0 });
}

static void stand_in_for(int helper, int fd)
{
	struct channel *channel = &helpers[helper];

	channel_init(channel, fcntl(fd, F_DUPFD_CLOEXEC, 100), 1 << 20);
	if (helper == INIT && job.wall.enforced) {
		channel_put(channel, INIT_BUILT, cursor_of("\0\1none here\0\0", 13));
		CHECK(!channel_drain(channel, (int[]){ 0 }, 1, CLOCK_NEVER));
	}
	if (helper != oddity.helper)
		queue_usual_words(helper);
	else if (oddity.words)
		channel_put(channel, oddity.type, cursor_of(oddity.words, oddity.len));
	CHECK(!channel_drain(channel, terminal, helper == INIT && terminal[0] >= 0 ? 2 : 0,
			     CLOCK_NEVER));
	/* So that nothing waits for more. An odd helper takes no orders either. */
	CHECK(shutdown(channel->fd,
		       helper == oddity.helper && helper != INIT ? SHUT_RDWR : SHUT_WR) == 0);
}

static bool kernel(struct call *call)
{
	static const int *last_pair;
	static int started;

	if (call_is(call, "socketpair"))
		last_pair = call_pointer(call, 3);
	if (!call_is(call, "clone"))
		return landlock_stand_in(call);

	/* Only the wall's builder is cloned with no stack of its own. */
	const bool is_wall = call->arguments[1] == 0;

	if (is_wall)
		setups_held_at_fork = !!job.doors.out.store + !!job.path.out.store;
	stand_in_for(is_wall ? INIT : started++, last_pair[1]);
	return call_gives(call, NO_SUCH_PROCESS);
}

static void prepare(enum wall_kind kind)
{
	static char *words[] = { "echo", "word", NULL };
	struct policy *policy = policy_new(POLICY_GUARDED);

	lay_out("/work/ /state/ /etc/hosts /etc/resolv.conf");
	CHECK(!clearenv() && !setenv("XDG_STATE_HOME", "/state", 1) && !setenv("HOME", "/work", 1));
	CHECK(chdir("/work") == 0 && dup2(open("/said", O_WRONLY | O_CREAT, 0600), 2) == 2);
	CHECK(dup2(open("/dev/null", O_WRONLY), 1) == 1);
	policy->wall = kind;
	CHECK(policy_finish(policy, preset_source_rules, &cause) == ERR_NONE);
	request = (struct job_request){ "guard", policy, &wall, { &part }, words, .name = "job" };
	job = (struct job){ .request = &request,
			    .ops = &wall,
			    .policy = policy,
			    .run.fd = -1,
			    .out_fd = -1,
			    .doors.fd = -1,
			    .path.fd = -1,
			    .signer = NO_LINK,
			    .terminal.master = -1,
			    .display.terminal = &job.terminal };
	job.context = (struct job_context){ .job = &job,
					    .request = &request,
					    .policy = policy,
					    .folder = job.folder,
					    .signal_fd = -1 };
	wall_init(&job.wall);
	streams_init(&job.streams);
	trial_stand_in = kernel;
}

/* The next message of that type that the helper has been sent, past any others. */
static bool was_sent(int helper, uint8_t type, struct cursor *body)
{
	struct message message;

	while (helpers[helper].fd && channel_await(&helpers[helper], 0, &message) == ERR_NONE)
		if (message.type == type) {
			*body = message.body;
			return true;
		}
	return false;
}

/* The supervisor keeps no end of a channel between two helpers. */
static long start(const char *failing, int error)
{
	const long code = FAILING(failing, error, job_start(&job, &cause));
	struct stat status;
	int family;

	for (int fd = STDERR_FILENO + 1; fd < 100; fd++)
		if (!fstat(fd, &status) &&
		    !getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){ 4 }))
			CHECK(family != AF_UNIX ? code != 0
						: fd == job.doors.fd || fd == job.path.fd ||
							  fd == job.signer.channel.fd ||
							  fd == job.wall.init.fd);
	CHECK(fcntl(STDIN_FILENO, F_GETFD) >= 0);
	return code;
}

static bool never_spawned(void)
{
	struct cursor body;

	return !was_sent(INIT, INIT_SPAWN, &body);
}

static void check_helpers(void)
{
	const bool has_wall = job.policy->wall != WALL_NONE;
	struct signer_open open;
	struct doors_setup doors;
	struct path path;
	struct cursor body;

	CHECK(was_sent(SIGNER, SIGNER_OPEN, &body) && !signer_open_get(body, &open));
	CHECK(open.show == (request.json || request.show_all ? SHOW_ALL : SHOW_PROBLEMS));
	CHECK(open.policy.left > 0 && !strcmp(open.run, "job") && helpers[SIGNER].fd_count == 3);
	CHECK(was_sent(PATH, PATH_SETUP, &body) && body.left == sizeof path &&
	      helpers[PATH].fd_count == 2);
	memcpy(&path, body.at, sizeof path);
	CHECK(!strcmp(path.password, "made-up") && !*job.policy->path.password &&
	      !job.path.out.store);
	CHECK(was_sent(DOORS, DOORS_SETUP, &body) && body.left == sizeof doors);
	memcpy(&doors, body.at, sizeof doors);
	CHECK(strlen(doors.token) == (has_wall ? 0 : 32) && !strcmp(doors.token, job.token));
	CHECK(cursor_equal(cursor_of(doors.upload_limits, sizeof doors.upload_limits),
			   cursor_of(job.policy->upload_limits, sizeof doors.upload_limits)));
	CHECK(was_sent(DOORS, DOORS_LISTEN, &body) && body.at[0] == has_wall);
	CHECK(body.at[1] == (has_wall ? 1 : 3) && helpers[DOORS].fd_count == 2U + body.at[1]);
	CHECK_TEXT(job.path_means, "means");
}

static bool slow_helpers(struct call *call)
{
	const bool is_building =
		strstr(buf_text(&hooks), "build ") && !strstr(buf_text(&hooks), "built");

	return call_waits_for(call, 10000, is_building ? 60000 : 30000) || kernel(call);
}

#define NO_WALL_NOTE "postern: --wall none: not enforced"
#define PROXY_NOTE "postern: https_proxy is set, but no path was chosen"

TRIAL(start, each_helper_gets_its_orders_and_then_the_command_starts, .machine = true,
      .network = true, .rows = 4, .keeps = true)
{
	const char *const notes[] = { PROXY_NOTE, "postern: capture is off (none here)", "",
				      NO_WALL_NOTE };
	struct init_spawn spawn = { 0 };
	struct cursor body;

	prepare(trial_row == 1 ? WALL_NET : WALL_NONE);
	trial_stand_in = slow_helpers;
	request.show_all = trial_row == 1;
	request.json = trial_row == 2;
	job.context.inspector = trial_row == 2 ? "postern-inspect" : NULL;
	CHECK(trial_row == 1 || putenv(strdup("https_proxy=http://user:made-up@proxy.test")) == 0);
	job.policy->path.kind = trial_row == 3 ? PATH_DIRECT + 1 : PATH_DIRECT;
	job.policy->publish.count = 1;
	job.policy->publish.items[0].from = 8000;
	memset(job.policy->upload_limits, 1, sizeof job.policy->upload_limits);
	memcpy(job.policy->path.password, "made-up", 8);
	CHECK(start(NULL, 0) == 0 && job.recorded && prctl(PR_GET_DUMPABLE) == 0);
	CHECK_TEXT(buf_text(&hooks),
		   "read prepare variables path doors equip build built listen boot ");
	check_helpers();
	CHECK(was_sent(INIT, INIT_SPAWN, &body) && !init_spawn_get(body, &spawn));
	CHECK(spawn.session == INIT_SHARED_SESSION && !strcmp(spawn.folder, "/work"));
	CHECK(spawn.argv.count == 2 && strings_has(&spawn.environment, "FROM=wall"));
	CHECK(spawn.environment.count > 2 && !strstr(getenv("https_proxy") ?: "", "made-up"));
	CHECK(!!job.view.state_folder == (trial_row == 1) && job.context.signal_fd >= 0);
	CHECK(!strncmp(text_of("/said"), notes[trial_row], strlen(notes[trial_row]) ?: 1));
}

TRIAL(start, a_secret_leaves_before_the_wall_is_forked, .machine = true, .rows = 4, .keeps = true)
{
	prepare(WALL_NET);
	job.context.inspector = trial_row == 1 ? "postern-inspect" : NULL;
	job.context.path_program = trial_row == 2 ? "postern-wireguard" : NULL;
	*job.policy->path.password = trial_row == 3 ? 'x' : '\0';
	CHECK(start(NULL, 0) == 0 && setups_held_at_fork == (trial_row ? 0 : 2));
}

static const struct {
	const char *hook;
	err_t err;
	int code;
} refusals[] = {
	{ "read", ERR_REFUSED, EXIT_USAGE },      { "read", ERR_MEMORY, EXIT_BROKEN },
	{ "prepare", ERR_REFUSED, EXIT_NO_WALL }, { "variables", ERR_SYS, EXIT_BROKEN },
	{ "doors", ERR_REFUSED, EXIT_USAGE },     { "doors", ERR_MEMORY, EXIT_BROKEN },
	{ "equip", ERR_REFUSED, EXIT_USAGE },     { "build", ERR_REFUSED, EXIT_NO_WALL },
	{ "built", ERR_REFUSED, EXIT_NO_WALL },   { "listen", ERR_REFUSED, EXIT_BROKEN },
	{ "boot", ERR_REFUSED, EXIT_NO_WALL },
};

TRIAL(start, a_wall_or_part_that_refuses_stops_it, .machine = true, .rows = COUNT_OF(refusals),
      .keeps = true)
{
	prepare(WALL_NET);
	failing_hook = refusals[trial_row].hook;
	hook_error = refusals[trial_row].err;
	CHECK(start(NULL, 0) == refusals[trial_row].code && never_spawned());
	CHECK(job.recorded == !strcmp(failing_hook, "boot"));
}

static const struct {
	const char *failing;
	int code;
	const char *said;
} steps[] = {
	{ "fstat#3", EXIT_USAGE, "standard stream 2" },
	{ "getcwd", EXIT_USAGE, "cannot find the current folder" },
	{ "clone", EXIT_BROKEN, "postern-signer" },
	{ "clone#2", EXIT_BROKEN, "postern-doors" },
	{ "clone#3", EXIT_BROKEN, "postern-path" },
	{ "mkdirat", EXIT_BROKEN, "Input/output error" },
	{ "open /out", EXIT_USAGE, "--out" },
	{ "socketpair#4", EXIT_BROKEN, "a channel to the signer" },
	{ "socketpair#5", EXIT_BROKEN, "a channel to the signer" },
	{ "sendmsg", EXIT_BROKEN, "cannot talk to the signer" },
	{ "getrandom", EXIT_BROKEN, "the proxy's token" },
	{ "socketpair#6", EXIT_BROKEN, "from the path to the doors" },
	{ "sendmsg#2", EXIT_BROKEN, "the path process did not start" },
	{ "sendmsg#3", EXIT_BROKEN, "the doors process did not start" },
	{ "clone#4", EXIT_NO_WALL, "postern-init" },
	{ "prctl", EXIT_NO_WALL, "cannot shield the supervisor" },
	{ "bind#3", EXIT_USAGE, "--publish: cannot listen on port 8000" },
	{ "signalfd", EXIT_BROKEN, "cannot catch signals" },
	{ "sendmsg#4", EXIT_BROKEN, "" },
	{ "sendmsg#5", EXIT_BROKEN, "the doors process died" },
	{ "sendmsg#6", EXIT_BROKEN, "init did not start" },
};

static bool binds_nowhere(struct call *call)
{
	return call_is(call, "bind,listen") ? call_gives(call, 0) : kernel(call);
}

TRIAL(start, a_step_that_fails_stops_it_with_its_code, .machine = true, .rows = COUNT_OF(steps),
      .keeps = true)
{
	prepare(WALL_NONE);
	trial_stand_in = binds_nowhere;
	request.out_file = "/out";
	job.policy->publish.count = 1;
	job.policy->publish.items[0].from = 8000;
	CHECK(start(steps[trial_row].failing, EIO) == steps[trial_row].code && never_spawned());
	CHECK_SAID(steps[trial_row].said);
}

static const struct {
	struct oddity oddity;
	int code;
	const char *said;
} oddities[] = {
	{ { DOORS, 0, NULL, 0 }, EXIT_BROKEN, "the doors process did not start" },
	{ { PATH, 0, NULL, 0 }, EXIT_BROKEN, "the path process did not start" },
	{ { PATH, PATH_FAILED, "\173its words", 11 }, EXIT_NO_PATH, "its words" },
	{ { PATH, PATH_FAILED, "\173its words", 10 },
	  EXIT_BROKEN,
	  "the path process did not start" },
	{ { PATH, PATH_FAILED, "", 0 }, EXIT_BROKEN, "the path process did not start" },
	{ { PATH, PATH_READY, "a\0b", 3 }, EXIT_BROKEN, "the path process did not start" },
};

TRIAL(start, a_helper_that_is_not_ready_stops_it, .machine = true, .rows = COUNT_OF(oddities),
      .keeps = true)
{
	prepare(WALL_NET);
	oddity = oddities[trial_row].oddity;
	CHECK(start(NULL, 0) == oddities[trial_row].code && never_spawned() && !job.recorded);
	CHECK_SAID(oddities[trial_row].said);
}

TRIAL(start, an_inspector_that_does_not_answer_is_no_fault_of_the_users, .machine = true,
      .keeps = true)
{
	prepare(WALL_NET);
	job.context.inspector = "postern-inspect";
	CHECK(start("recvmsg", EIO) == EXIT_BROKEN && !strstr(buf_text(&hooks), "equip"));
}

TRIAL(start, no_stream_may_be_a_folder_and_no_name_be_used_twice, .machine = true, .rows = 4,
      .keeps = true)
{
	prepare(WALL_NET);
	lay_out("/state/postern/runs/job/");
	CHECK(chmod("/state/postern", 0700) == 0);
	CHECK(trial_row == 3 || dup2(open("/", O_RDONLY), (int)trial_row) >= 0);
	CHECK(start(NULL, 0) == EXIT_USAGE && never_spawned());
	CHECK_SAID(trial_row == 3 ? "job" : "is a folder");
}

static void open_terminal(int ends[2])
{
	ends[0] = open("/dev/pts/ptmx", O_RDWR | O_NOCTTY);
	CHECK(!unlockpt(ends[0]) &&
	      (ends[1] = ioctl(ends[0], TIOCGPTPEER, O_RDWR | O_NOCTTY)) >= 0);
}

static void sit_at_terminal(void)
{
	int own[2];

	CHECK(mount("devpts", "/dev/pts", "devpts", 0, "newinstance,ptmxmode=0666") == 0);
	open_terminal(own);
	open_terminal(terminal);
	CHECK(setsid() > 0 && dup2(own[1], 0) == 0 && ioctl(0, TIOCSCTTY, 0) == 0);
}

TRIAL(start, at_a_terminal_the_job_gets_one_of_its_own_or_does_not_start, .machine = true,
      .rows = 6, .keeps = true)
{
	const char *const failing[] = { NULL, "sendmsg#4", "recvmsg#4", "tcgetattr", NULL, NULL };
	struct init_spawn spawn = { 0 };
	struct cursor body;

	prepare(WALL_NET);
	sit_at_terminal();
	trial_stand_in = trial_row ? kernel : slow_helpers;
	if (trial_row > 3)
		oddity = (struct oddity){ INIT, trial_row == 4 ? INIT_STATUS : INIT_MADE,
					  "\0\0\0\0\0\0\0\1\0\0\0\5", 12 };
	CHECK(start(failing[trial_row], EIO) == (trial_row ? EXIT_NO_WALL : 0));
	if (trial_row) {
		CHECK_SAID(trial_row == 3 || trial_row == 5
				   ? "the job's terminal: Input/output error"
				   : "init did not start");
		CHECK(never_spawned());
		return;
	}
	CHECK(was_sent(INIT, INIT_MAKE, &body) && was_sent(INIT, INIT_SPAWN, &body));
	CHECK(!init_spawn_get(body, &spawn) && spawn.session == INIT_FOREGROUND &&
	      job.terminal.raw);
	CHECK(is_open_at(helpers[INIT].fds[0], "/dev/pts/1"));
	channel_fini(&helpers[INIT]);
	for (int fd = 0; fd < 100; fd++)
		CHECK(fd == terminal[1] || !is_open_at(fd, "/dev/pts/1"));
}

TRIAL(start, a_box_that_waits_for_commands_leaves_its_caller, .machine = true, .rows = 4,
      .keeps = true)
{
	const char *const failing[] = { NULL, "open /dev/null", "setsid", NULL };
	int ready[2];

	prepare(WALL_NET);
	CHECK(pipe2(ready, O_NONBLOCK) == 0 && dup2(2, 0) == 0 && dup2(2, 1) == 1);
	CHECK(trial_row != 3 || (signal(SIGPIPE, SIG_IGN) != SIG_ERR && close(ready[0]) == 0));
	request.argv = NULL;
	request.ready_fd = &ready[1];
	CHECK(start(failing[trial_row], EIO) == (trial_row ? EXIT_BROKEN : 0) && never_spawned());
	if (trial_row)
		return;
	CHECK_TEXT(text_from(ready[0]), "job");
	CHECK(read(ready[0], &(char){ 0 }, 1) == 0 && getsid(0) == getpid());
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		CHECK(is_open_at(fd, "/dev/null") && (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR);
}

#define ALLOCATIONS "malloc,calloc,realloc,reallocarray,strdup,strndup"

TRIAL(start, without_memory_no_job_starts_on_part_of_its_orders, .machine = true, .sweeps = true,
      .only = ALLOCATIONS, .survived = ALLOCATIONS, .unexplained = ALLOCATIONS, .keeps = true)
{
	struct init_spawn spawn = { 0 };
	struct cursor body;
	int code;

	prepare(WALL_NONE);
	trial_stand_in = binds_nowhere;
	buf_addf(&hooks, "%100s", "");
	if (!SUCCEEDS((code = job_start(&job, &cause)) ? ERR_MEMORY : ERR_NONE)) {
		CHECK(code >= EXIT_USAGE && never_spawned());
		return;
	}
	CHECK(was_sent(INIT, INIT_SPAWN, &body) && !init_spawn_get(body, &spawn) &&
	      spawn.argv.count == 2);
	CHECK(strlen(job.token) == 32 && strings_has(&spawn.environment, "NODE_USE_ENV_PROXY=1"));

	struct signer_open open;
	struct buf policy = { 0 };

	policy_write(job.policy, &policy);
	CHECK(was_sent(SIGNER, SIGNER_OPEN, &body) && !signer_open_get(body, &open));
	CHECK(cursor_equal(open.policy, buf_view(&policy)));
}
