/* Set-up, as a list of stages. The job starts only if every one of them succeeds. */
#include "base/clock.h"
#include "base/fd.h"
#include "base/loop.h"
#include "base/program.h"
#include "base/say.h"
#include "base/text.h"
#include "doors/protocol.h"
#include "job/supervisor.h"
#include "job/variables.h"
#include "path/handover.h"
#include "path/protocol.h"
#include "policy/lookup.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STREAMS = 3, HELPER_READY_MS = 30000, TOKEN_BYTES = 16 };

/* The doors and the path are started in one of two turns. */
enum turn { ALWAYS, BEFORE_WALL, BESIDE_WALL };

/* What one stage leaves for a later one. */
struct start {
	struct job *job;
	int doors_to_signer, path_to_signer, doors_from_path;
	int terminal; /* the job's side of its private terminal, or -1 */
	enum turn turn;
	uint8_t reopened_streams;
	bool doors_ready;
};

static err_t check_streams(struct start *start, struct why *why)
{
	struct stat status;

	/* A folder's descriptor leads past every mount of the wall. */
	for (int fd = 0; fd < STREAMS; fd++)
		if (fstat(fd, &status) < 0 || S_ISDIR(status.st_mode))
			return FAIL(why, ERR_REFUSED,
				    "standard stream %d is a folder; redirect it to a file", fd);
	if (!getcwd(start->job->folder, sizeof start->job->folder))
		return FAIL_SYS(why, "cannot find the current folder");
	return ERR_NONE;
}

static err_t take_secrets(struct start *start, struct why *why)
{
	struct job *job = start->job;
	const char *proxy = variables_find_proxy();

	if (proxy && job->policy->path.kind == PATH_DIRECT && !job->request->json)
		say("%.*s is set, but no path was chosen, so connections go direct; to use that "
		    "proxy, "
		    "pass --proxy",
		    (int)strcspn(proxy, "="), proxy);
	TRY(variables_take_password(job->policy, why));
	variables_wipe_proxy_logins();
	for (size_t i = 0; i < JOB_MAX_PARTS && job->request->parts[i]; i++)
		TRY(job->request->parts[i]->read(&job->context, why, &job->part_selves[i]));
	return ERR_NONE;
}

/*
 * The doors and the path load while the wall is built, which takes longest. But its builder is a
 * fork of ours, so a secret must have gone to them by then.
 */
static err_t choose_turn(struct start *start, UNUSED struct why *why)
{
	const struct job *job = start->job;
	const bool has_secret =
		job->context.inspector || job->context.path_program || *job->policy->path.password;

	start->turn = has_secret || job->policy->wall == WALL_NONE ? BEFORE_WALL : BESIDE_WALL;
	return ERR_NONE;
}

static err_t read_name_files(struct start *start, struct why *why)
{
	return name_files_read(&start->job->name_files, why);
}

/* Early, so that it loads while the rest is prepared. */
static err_t start_signer(struct start *start, struct why *why)
{
	struct job *job = start->job;

	TRY(signer_link_start(signer_link_choose(job->request->signer_socket), why, &job->signer));
	job->context.loop = loop_new();
	return job->context.loop ? ERR_NONE : FAIL_SYS(why, "cannot make an event loop");
}

static err_t start_doors_and_path(struct start *start, struct why *why)
{
	struct job *job = start->job;
	/* Aside is where the wall is being built. */
	typeof(program_start) *run =
		start->turn == BESIDE_WALL ? program_start_here : program_start;

	job->doors.max_body_bytes = DOORS_MAX_MESSAGE_BYTES;
	job->path.max_body_bytes = PATH_MAX_MESSAGE_BYTES;
	TRY(run(job->context.inspector ?: "postern-doors", why, &job->doors_pid, &job->doors.fd));
	return run(job->context.path_program ?: "postern-path", why, &job->path_pid, &job->path.fd);
}

static err_t make_run_folder(struct start *start, struct why *why)
{
	struct job *job = start->job;

	TRY(state_folder(why, job->state_folder));

	const err_t err = run_folder_create(job->request->name, why, &job->run);

	start->job->context.exit_code = err == ERR_REFUSED ? EXIT_USAGE : 0;
	return err;
}

static err_t open_out_file(struct start *start, struct why *why)
{
	return out_file_open(start->job, why);
}

static err_t link_to_signer(struct why *why, int *signer_end, int *other_end)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return FAIL_SYS(why, "cannot make a channel to the signer");
	*signer_end = pair[0];
	*other_end = pair[1];
	return ERR_NONE;
}

static err_t open_record(struct start *start, struct why *why)
{
	struct job *job = start->job;
	AUTO_BUF struct buf policy = { 0 };
	AUTO_FD int to_doors = -1;
	AUTO_FD int to_path = -1;

	TRY(link_to_signer(why, &to_doors, &start->doors_to_signer));
	TRY(link_to_signer(why, &to_path, &start->path_to_signer));
	policy_write(job->policy, &policy);
	if (policy.failed)
		return FAIL_MEMORY(why);

	const struct signer_open open = {
		.run = job->run.name,
		.state_folder = job->state_folder,
		.policy = buf_view(&policy),
		.show = job->request->show_all || job->request->json ? SHOW_ALL : SHOW_PROBLEMS,
		.save = job->request->save,
		.has_out = job->out_fd >= 0,
	};

	return signer_link_open(&job->signer, &open, to_doors, to_path, job->run.fd, job->out_fd,
				why);
}

static err_t prepare_wall(struct start *start, struct why *why)
{
	struct job *job = start->job;

	return job->ops->prepare ? job->ops->prepare(&job->context, why, &job->wall_self)
				 : ERR_NONE;
}

static err_t gather_command(struct start *start, struct why *why)
{
	struct job *job = start->job;
	err_t err = job->ops->variables ? job->ops->variables(job->wall_self, &job->variables)
					: variables_inherit(job->policy, &job->variables);

	for (char **word = job->request->argv; err == ERR_NONE && word && *word; word++)
		err = strings_add(&job->argv, *word);
	return err == ERR_NONE ? ERR_NONE : FAIL_MEMORY(why);
}

static err_t make_token(struct start *start, struct why *why)
{
	AUTO_BUF struct buf text = { 0 };
	uint8_t noise[TOKEN_BYTES];

	if (start->job->policy->wall != WALL_NONE)
		return ERR_NONE;
	if (fd_random(sizeof noise, noise) != ERR_NONE)
		return FAIL_SYS(why, "cannot make the proxy's token");
	text_add_hex(&text, cursor_of(noise, sizeof noise));
	if (text.failed || cursor_to_text(buf_view(&text), DOORS_TOKEN_SIZE, start->job->token))
		return FAIL_MEMORY(why);
	return ERR_NONE;
}

static err_t write_path_setup(struct start *start, UNUSED struct why *why)
{
	struct job *job = start->job;
	struct path *path = &job->policy->path;

	job->path.out.secret = true;
	buf_add(channel_begin(&job->path, PATH_SETUP), path, sizeof *path);
	EACH_PART(job, set_up_path, i)
		CALL_PART(job, set_up_path, i, &job->path.out);
	channel_end(&job->path);
	explicit_bzero(path->password, sizeof path->password);
	return ERR_NONE;
}

static err_t write_doors_setup(struct start *start, struct why *why)
{
	struct job *job = start->job;
	struct policy *policy = job->policy;
	struct doors_setup setup = { .limits = policy->limits,
				     .allow_ech = policy->allow_ech,
				     .may_reach_private = policy_may_reach_private(policy),
				     .public_blocks = policy_public_blocks(policy),
				     .upload_limit_count = policy->upload_limit_count };

	memcpy(setup.upload_limits, policy->upload_limits, sizeof setup.upload_limits);
	memcpy(setup.token, job->token, sizeof setup.token);
	job->doors.out.secret = true;
	buf_add(channel_begin(&job->doors, DOORS_SETUP), &setup, sizeof setup);
	EACH_PART(job, set_up_doors, i) {
		const err_t refused = CALL_PART(job, set_up_doors, i, &job->doors.out, why);

		if (refused != ERR_NONE) {
			job->context.exit_code = refused == ERR_MEMORY ? EXIT_BROKEN : EXIT_USAGE;
			return refused;
		}
	}
	channel_end(&job->doors);
	return ERR_NONE;
}

/* After this, only the path holds the proxy's password. */
static err_t set_up_path(struct start *start, struct why *why)
{
	struct job *job = start->job;
	int ends[2];

	if (handover_open(ends) != ERR_NONE)
		return FAIL_SYS(why, "cannot make a channel from the path to the doors");

	AUTO_FD int to_signer = fd_move(&start->path_to_signer);
	AUTO_FD int to_doors = ends[0];
	const int fds[] = { to_signer, to_doors };
	const err_t err = channel_drain(&job->path, fds, COUNT_OF(fds), clock_ms() + JOB_SEND_MS);

	start->doors_from_path = ends[1];
	buf_fini(&job->path.out);
	/* One that has gone may have said why, which await_path() finds. */
	return err == ERR_NONE || err == ERR_CLOSED
		       ? ERR_NONE
		       : FAIL(why, err, "the path process did not start");
}

/* After this, only the doors hold a secret. */
static err_t set_up_doors(struct start *start, struct why *why)
{
	struct job *job = start->job;
	AUTO_FD int to_signer = fd_move(&start->doors_to_signer);
	AUTO_FD int from_path = fd_move(&start->doors_from_path);
	const int fds[] = { to_signer, from_path };
	const err_t err = channel_drain(&job->doors, fds, COUNT_OF(fds), clock_ms() + JOB_SEND_MS);

	buf_fini(&job->doors.out);
	return err == ERR_NONE ? ERR_NONE : FAIL(why, err, "the doors process did not start");
}

/* A helper's first message is `ready`, or else an exit code and the reason. */
static err_t await_helper(struct job *job, struct channel *channel, const char *name, uint8_t ready,
			  struct why *why, struct cursor *reply)
{
	struct message message;
	const char *text;
	uint8_t code;

	if (channel_await(channel, clock_ms() + HELPER_READY_MS, &message) != ERR_NONE) {
		job->context.exit_code = EXIT_BROKEN;
		return FAIL(why, ERR_CLOSED, "the %s process did not start", name);
	}
	if (message.type == ready) {
		*reply = message.body;
		return ERR_NONE;
	}
	if (cursor_u8(&message.body, &code) || cursor_string(&message.body, &text))
		return FAIL(why, ERR_SYNTAX, "the %s process did not start", name);
	job->context.exit_code = code;
	return FAIL(why, ERR_REFUSED, "%s", text);
}

static err_t await_doors(struct start *start, struct why *why, struct cursor *reply)
{
	TRY(await_helper(start->job, &start->job->doors, "doors", DOORS_READY, why, reply));
	start->doors_ready = true;
	return ERR_NONE;
}

/* Before the job starts, since a job could change the libraries that it would load later. */
static err_t await_path(struct start *start, struct why *why)
{
	struct job *job = start->job;
	struct cursor means;

	TRY(await_helper(job, &job->path, "path", PATH_READY, why, &means));
	if (cursor_to_text(means, sizeof job->path_means, job->path_means) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX, "the path process did not start");
	return ERR_NONE;
}

static err_t equip(struct start *start, struct why *why)
{
	struct job *job = start->job;
	struct cursor reply = cursor_of("", 0);

	if (job->context.inspector)
		TRY(await_doors(start, why, &reply));
	EACH_PART(job, equip, i)
		TRY(CALL_PART(job, equip, i, reply, why));
	return ERR_NONE;
}

static err_t begin_wall(struct start *start, struct why *why)
{
	struct job *job = start->job;
	struct wall_plan plan = {
		.policy = job->policy,
		.view = &job->view,
		.private_view = job->context.private_view,
		.folder = job->context.folder,
		.can_mediate = job->context.can_mediate,
	};

	if (job->policy->wall != WALL_NONE)
		TRY(own_files_protect(job, why));
	plan.reopened_streams = start->reopened_streams = job_choose_streams(job);
	TRY(wall_start(&job->wall, &plan, why));
	if (start->turn == BESIDE_WALL)
		program_move_aside(job->wall.init_pid);
	if (job->ops->build)
		TRY(job->ops->build(job->wall_self, why));
	/* Only now: a child that is not dumpable cannot write its own id maps. */
	if (prctl(PR_SET_DUMPABLE, 0) < 0)
		return FAIL_SYS(why, "cannot shield the supervisor");
	return ERR_NONE;
}

static err_t await_wall(struct start *start, struct why *why)
{
	struct job *job = start->job;

	TRY(wall_await(&job->wall, why));
	return job->ops->built ? job->ops->built(job->wall_self, why) : ERR_NONE;
}

static err_t publish_ports(struct start *start, struct why *why)
{
	const struct port_map *ports = &start->job->policy->publish;
	struct listeners *listeners = &start->job->wall.network.listeners;

	for (size_t i = 0; i < ports->count; i++)
		if (listeners_add(listeners, LISTENER_PUBLISH, AF_INET, ports->items[i].from, why))
			return FAIL(why, ERR_SYS, "--publish: %s; %s", why->text,
				    listeners_remedy(errno, false));
	return ERR_NONE;
}

static err_t open_doors(struct start *start, struct why *why)
{
	struct job *job = start->job;
	struct listeners *listeners = &job->wall.network.listeners;
	struct cursor reply;

	if (!start->doors_ready)
		TRY(await_doors(start, why, &reply));
	if (variables_add_proxy(listeners, job->token, &job->variables) != ERR_NONE)
		return FAIL_MEMORY(why);
	name_files_tell_doors(job);
	buf_add_u8(channel_begin(&job->doors, DOORS_LISTEN), job->wall.network.ipv6);
	listeners_put(listeners, &job->doors.out);
	channel_end(&job->doors);
	return ERR_NONE;
}

static err_t make_terminal(struct start *start, struct why *why)
{
	struct channel *init = &start->job->wall.init;
	const uint64_t deadline_ms = clock_ms() + JOB_SEND_MS;
	struct message message;
	struct init_note made;

	if (!start->job->request->argv || !terminal_is_wanted())
		return ERR_NONE;
	init_note_put(init, INIT_MAKE, (struct init_note){ .value = INIT_TERMINAL });
	if (channel_drain(init, NULL, 0, deadline_ms) ||
	    channel_await(init, deadline_ms, &message) || message.type != INIT_MADE ||
	    init_note_get(message.body, &made))
		return FAIL(why, ERR_CLOSED, "init did not start");
	errno = (int)made.error;
	if (made.value != 2 ||
	    terminal_start(&start->job->terminal, start->job->context.loop, channel_take_fd(init)))
		return FAIL_SYS(why, "cannot make the job's terminal");
	start->terminal = channel_take_fd(init);
	return ERR_NONE;
}

static void say_what_is_missing(const struct job *job)
{
	const struct wall *wall = &job->wall;

	if (job->request->json)
		return;
	if (!wall->enforced)
		say("--wall none: not enforced. A program that ignores the proxy variables is "
		    "neither "
		    "stopped nor recorded, and the job can reach Postern's own files");
	else if (wall->network.capture_fd < 0)
		say("capture is off (%s). The wall holds, but only programs that use the proxy "
		    "variables "
		    "get out; `postern doctor` says more",
		    wall->network.no_capture.text);
}

static err_t begin_record(struct start *start, struct why *why)
{
	struct job *job = start->job;

	TRY(signals_catch(job, why));
	TRY(out_file_empty(job, why));
	say_what_is_missing(job);
	name_files_tell_signer(job);

	const err_t err = journal_start(job, why);

	start->job->context.exit_code = job->stop_code;
	return err;
}

static err_t let_parts_listen(struct start *start, struct why *why)
{
	EACH_PART(start->job, listen, i)
		TRY(CALL_PART(start->job, listen, i, why));
	return ERR_NONE;
}

static err_t hand_over_listeners(struct start *start, struct why *why)
{
	struct job *job = start->job;
	struct listeners *listeners = &job->wall.network.listeners;

	if (channel_drain(&job->doors, listeners->fds, listeners->count, clock_ms() + JOB_SEND_MS))
		return FAIL(why, ERR_CLOSED, "the doors process died");
	listeners_fini(listeners);
	return ERR_NONE;
}

/* After the record has begun, so that a guest which never comes up leaves one too. */
static err_t boot(struct start *start, struct why *why)
{
	struct job *job = start->job;

	return job->ops->boot ? job->ops->boot(job->wall_self, why) : ERR_NONE;
}

/* The caller's pipes must close, or a shell's $(...) would wait for the box to end. */
static err_t leave_caller(struct job *job, struct why *why)
{
	AUTO_FD int ready = fd_move(job->request->ready_fd);
	AUTO_FD int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	if (null < 0 || setsid() < 0)
		return FAIL_SYS(why, "cannot go into the background");
	for (int fd = 0; fd < STREAMS; fd++)
		(void)dup2(null, fd);
	if (fd_write_all(ready, cursor_of_text(job->run.name)) != ERR_NONE)
		return FAIL(why, ERR_CLOSED, "the caller left before the box had started");
	return ERR_NONE;
}

static err_t spawn_command(struct start *start, struct why *why)
{
	struct job *job = start->job;
	const struct init_spawn spawn = {
		.id = JOB_MAIN_ID,
		.session = start->terminal >= 0 ? INIT_FOREGROUND : INIT_SHARED_SESSION,
		.ignored_signals = job->ignored_signals,
		.own_streams = start->reopened_streams,
		.folder = job->context.folder,
		.argv = job->argv,
		.environment = job->variables,
	};

	if (!job->request->argv)
		return leave_caller(job, why);
	terminal_take(&job->terminal);
	init_spawn_put(&job->wall.init, &spawn);
	return job_send_streams(job, start->terminal, why);
}

static const struct {
	err_t (*run)(struct start *start, struct why *why);
	int code;
	enum turn turn;
} stages[] = {
	/* clang-format off */
	{ check_streams, EXIT_USAGE, ALWAYS },
	{ take_secrets, EXIT_USAGE, ALWAYS },
	{ choose_turn, EXIT_BROKEN, ALWAYS },
	{ read_name_files, EXIT_BROKEN, ALWAYS },
	{ start_signer, EXIT_BROKEN, ALWAYS },
	{ start_doors_and_path, EXIT_BROKEN, BEFORE_WALL },
	{ make_run_folder, EXIT_BROKEN, ALWAYS },
	{ open_out_file, EXIT_USAGE, ALWAYS },
	{ open_record, EXIT_BROKEN, ALWAYS },
	{ prepare_wall, EXIT_NO_WALL, ALWAYS },
	{ gather_command, EXIT_USAGE, ALWAYS },
	{ make_token, EXIT_BROKEN, ALWAYS },
	{ write_path_setup, EXIT_BROKEN, ALWAYS },
	{ write_doors_setup, EXIT_BROKEN, ALWAYS },
	{ set_up_path, EXIT_BROKEN, BEFORE_WALL },
	{ set_up_doors, EXIT_BROKEN, BEFORE_WALL },
	{ equip, EXIT_USAGE, ALWAYS },
	{ begin_wall, EXIT_NO_WALL, ALWAYS },
	{ start_doors_and_path, EXIT_BROKEN, BESIDE_WALL },
	{ set_up_path, EXIT_BROKEN, BESIDE_WALL },
	{ set_up_doors, EXIT_BROKEN, BESIDE_WALL },
	{ await_wall, EXIT_NO_WALL, ALWAYS },
	{ publish_ports, EXIT_USAGE, ALWAYS },
	{ open_doors, EXIT_BROKEN, ALWAYS },
	{ await_path, EXIT_BROKEN, ALWAYS },
	{ make_terminal, EXIT_NO_WALL, ALWAYS },
	{ let_parts_listen, EXIT_BROKEN, ALWAYS },
	{ begin_record, EXIT_BROKEN, ALWAYS },
	{ hand_over_listeners, EXIT_BROKEN, ALWAYS },
	{ boot, EXIT_NO_WALL, ALWAYS },
	{ spawn_command, EXIT_BROKEN, ALWAYS },
	/* clang-format on */
};

int job_start(struct job *job, struct why *why)
{
	struct start start = { .job = job,
			       .doors_to_signer = -1,
			       .path_to_signer = -1,
			       .doors_from_path = -1,
			       .terminal = -1 };
	int code = 0;

	for (size_t i = 0; code == 0 && i < COUNT_OF(stages); i++) {
		const bool is_due = stages[i].turn == ALWAYS || stages[i].turn == start.turn;
		const err_t err = is_due ? stages[i].run(&start, why) : ERR_NONE;

		if (err != ERR_NONE)
			code = job->context.exit_code ? job->context.exit_code
			       : err == ERR_MEMORY    ? EXIT_BROKEN
						      : stages[i].code;
	}
	fd_drop(&start.doors_to_signer);
	fd_drop(&start.path_to_signer);
	fd_drop(&start.doors_from_path);
	fd_drop(&start.terminal);
	return code;
}
