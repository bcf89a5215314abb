#include "vm/host/vm.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/say.h"
#include "base/tree.h"
#include "changes/saved.h"
#include "record/fields.h"
#include "vm/monitor/monitor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* The bridge has limits of its own. This one is for a bridge that has itself gone wrong. */
enum { BRIDGE_WAIT_MS = 30 * 60 * 1000 };

err_t vm_start_wall(struct vm *vm, struct why *why)
{
	static const struct policy no_doors = { .wall = WALL_FILES };
	char state[PATH_MAX];
	const struct view view = { .state_folder = state };
	const struct wall_plan plan = { &no_doors, &view, &vm->monitor_root.view, "/" };

	TRY(state_folder(why, state));
	return wall_start(&vm->monitor, &plan, why);
}

static err_t spawn(struct channel *init, const char *role, const int streams[INIT_STREAMS])
{
	__attribute__((cleanup(strings_fini))) struct strings argv = { 0 }, environment = { 0 };

	TRY(strings_add(&argv, VM_PROGRAM));
	TRY(strings_add(&argv, role));
	TRY(strings_add(&environment, "PATH=/usr/sbin:/usr/bin:/sbin:/bin"));
	init_spawn_put(init, &(struct init_spawn){
				     .folder = "/", .argv = argv, .environment = environment });
	return channel_drain(init, streams, INIT_STREAMS, clock_ms() + JOB_SEND_MS);
}

static void drop_pair(int (*pair)[2])
{
	fd_drop(&(*pair)[0]);
	fd_drop(&(*pair)[1]);
}

static err_t spawn_both(struct job *job)
{
	__attribute__((cleanup(drop_pair))) int ours[2] = { -1, -1 }, theirs[2] = { -1, -1 },
						console[2] = { -1, -1 };
	struct vm *vm = job->vm;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ours) < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, theirs) < 0 ||
	    pipe2(console, O_CLOEXEC) < 0)
		return ERR_SYS;
	TRY(spawn(&job->wall.init, "bridge", (const int[]){ ours[1], theirs[0], console[0] }));
	TRY(spawn(&vm->monitor.init, "monitor",
		  (const int[]){ theirs[1], console[1], console[1] }));
	vm->box_init = job->wall.init;
	channel_init(&job->wall.init, fd_move(&ours[0]), VM_MAX_MESSAGE_BYTES);
	return ERR_NONE;
}

err_t vm_await_wall(struct job *job, struct why *why)
{
	struct wall *monitor = &job->vm->monitor;

	TRY(wall_await(monitor, why));
	/* The monitor has no doors. */
	listeners_fini(&monitor->network.listeners);
	/* No job runs on the host, so a refused call there just fails, and is not counted. */
	fd_drop(&monitor->notify_fd);
	fd_drop(&job->wall.notify_fd);
	if (vm_plan_surroundings(job) != ERR_NONE)
		return FAIL_MEMORY(why);
	return spawn_both(job) == ERR_NONE ? ERR_NONE
					   : FAIL_SYS(why, "cannot start the VM's processes");
}

void vm_describe(const struct vm *vm, struct buf *start_fields)
{
	const struct vm_machine *machine = &vm->plan.machine;

	fields_text(start_fields, "launcher",
		    machine->launcher == LAUNCHER_FIRECRACKER ? "firecracker" : "qemu");
	fields_text(start_fields, "accel", machine->emulated ? "tcg" : "kvm");
	fields_text(start_fields, "kernel", vm->kernel);
	fields_number(start_fields, "cpus", machine->cpus);
	fields_number(start_fields, "memory_bytes", machine->memory_mib << 20);
	fields_number(start_fields, "disk_bytes", machine->disk_bytes);
}

static err_t take_ready(struct job *job, struct cursor body)
{
	const bool captures = body.left == 1 && body.at[0] == 1;
	AUTO_BUF struct buf fields = { 0 };

	if (job->vm->ready)
		return ERR_SYNTAX;
	job->vm->ready = true;
	fields_flag(&fields, "capture", captures);
	journal_event(job, "vm.ready", &fields);
	if (!captures && job->wall.network.capture_fd >= 0 && !job->request->json)
		say("capture is off, since the guest's kernel has no nftables with tproxy. The "
		    "wall "
		    "holds, but only programs that use the proxy variables get out");
	return ERR_NONE;
}

static err_t take_failure(struct job *job, struct cursor body)
{
	const char *text;
	uint8_t code;

	TRY(cursor_u8(&body, &code));
	TRY(cursor_string(&body, &text));
	job_stop(job, code == EXIT_NO_WALL || code == EXIT_LIMIT ? code : EXIT_BROKEN, text);
	job->vm->over = true;
	while (cursor_string(&body, &text) == ERR_NONE)
		TRY(strings_add(&job->vm->notes, text));
	return ERR_NONE;
}

err_t vm_receive(struct job *job, struct message message)
{
	if (message.type == VM_MESSAGE_READY)
		return take_ready(job, message.body);
	if (message.type == VM_MESSAGE_UDP)
		return cursor_u64(&message.body, &job->vm->udp_refused);
	return message.type == VM_MESSAGE_FAILED ? take_failure(job, message.body) : ERR_SYNTAX;
}

static void stop_if_told(struct job *job)
{
	struct signalfd_siginfo info;

	while (read(job->signal_fd, &info, sizeof info) == sizeof info) {
		const int number = (int)info.ssi_signo;

		if ((number != SIGINT && number != SIGTERM && number != SIGHUP &&
		     number != SIGQUIT) ||
		    job->ignored_signals >> (number - 1) & 1)
			continue;
		if (job->vm->ready && !job->vm->warned) {
			say("the guest is sending its changes; another signal gives them up");
			job->vm->warned = true;
			continue;
		}
		job_stop(job, EXIT_SIGNAL_BASE + number, "a signal ended the VM");
		job->vm->over = true;
	}
}

/* Until the bridge sends that, or fails, or the user has had enough. */
static bool await_bridge(struct job *job, enum vm_message wanted)
{
	const uint64_t deadline_ms = clock_ms() + BRIDGE_WAIT_MS;
	struct channel *bridge = &job->wall.init;
	struct pollfd watched[] = { { bridge->fd, POLLIN, 0 }, { job->signal_fd, POLLIN, 0 } };
	struct message message;
	err_t err = channel_drain(bridge, NULL, 0, clock_ms() + JOB_SEND_MS);

	/* A bridge that has gone may have said why first. */
	for (err = err == ERR_CLOSED ? ERR_NONE : err;
	     !job->vm->over && clock_ms() < deadline_ms;) {
		if (err == ERR_NONE && (err = channel_next(bridge, &message)) == ERR_NONE) {
			if (message.type == wanted)
				return wanted != VM_MESSAGE_READY || !take_ready(job, message.body);
			err = message.type >= VM_MESSAGE_PLAN ? vm_receive(job, message) : ERR_NONE;
			continue;
		}
		if (err != ERR_SHORT || poll(watched, COUNT_OF(watched), JOB_SEND_MS) < 0)
			break;
		stop_if_told(job);
		err = channel_fill(bridge);
	}
	job_stop(job, EXIT_BROKEN, "the VM's bridge died or stalled");
	job->vm->over = true;
	return false;
}

err_t vm_boot(struct job *job, struct why *why)
{
	bridge_plan_put(&job->vm->plan, channel_begin(&job->wall.init, VM_MESSAGE_PLAN));
	channel_end(&job->wall.init);
	buf_fini(&job->vm->plan.boot);
	if (!await_bridge(job, VM_MESSAGE_READY))
		return FAIL(why, ERR_CLOSED, "%s", job->stop_why.text);
	return ERR_NONE;
}

void vm_signal_monitor(struct job *job, int number)
{
	struct channel *init = &job->vm->monitor.init;

	init_note_put(init, INIT_SIGNAL,
		      (struct init_note){ INIT_EVERYONE, (uint32_t)number, true });
	job_send(job, init, NULL, 0);
}

/* Part of a guest's changes can look like deletions, so they are marked until all are here. */
static bool fetch_changes(struct job *job)
{
	job_thaw(job);
	terminal_drain(&job->terminal);
	terminal_release(&job->terminal);
	control_close(job);

	const bool marked = mknodat(job->run.fd, SAVED_INCOMPLETE, S_IFREG | S_IRUSR, 0) == 0;

	/* A box that resumes a marked one has the mark already, and keeps it. */
	if (!marked && errno != EEXIST) {
		job_stop(job, EXIT_BROKEN, "cannot write to the state folder");
		return false;
	}
	channel_put(&job->wall.init, VM_MESSAGE_FINISH, cursor_of("", 0));
	return await_bridge(job, VM_MESSAGE_FINISHED) &&
	       (!marked || unlinkat(job->run.fd, SAVED_INCOMPLETE, 0) == 0);
}

void vm_finish(struct job *job)
{
	struct vm *vm = job->vm;
	const bool whole = !vm->ready || (!vm->over && !job->quarantined && fetch_changes(job));

	wall_stop(&vm->monitor);
	if (!whole && strings_add(&vm->notes, "the changes that the guest had not sent are lost"))
		say("the changes that the guest had not sent are lost");
}

void vm_free(struct job *job)
{
	struct vm *vm = job->vm;

	if (!vm)
		return;
	wall_fini(&vm->monitor);
	if (*vm->stage && tree_remove(job->run.fd, "vm") != ERR_NONE)
		say("cannot remove the VM's disks in %s", job->run.path);
	channel_fini(&vm->box_init);
	box_root_fini(&vm->monitor_root);
	bridge_plan_fini(&vm->plan);
	strings_fini(&vm->notes);
	free(vm);
}
