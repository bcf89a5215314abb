#include "vm/host/vm.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/say.h"
#include "base/tree.h"
#include "confine/trees.h"
#include "record/fields.h"
#include "vm/monitor/monitor.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* The bridge has limits of its own. This one is for a bridge that has itself gone wrong. */
enum { BRIDGE_WAIT_MS = 30 * 60 * 1000, LAST_ROUND_MS = 60 * 1000 };

static err_t prepare(struct job_context *context, struct why *why, void **self)
{
	struct vm *vm = *self = calloc(1, sizeof *vm);
	void *box = NULL;

	if (!vm)
		return FAIL_MEMORY(why);
	vm->context = context;
	vm->box_init.fd = -1;
	box_root_init(&vm->monitor_root);
	wall_init(&vm->monitor);

	err_t err = files_wall.prepare(context, why, &box);

	vm->box = box;
	TRY(err);
	err = vm_plan(vm, why);
	context->exit_code = err == ERR_LIMIT ? EXIT_USAGE : 0;
	return err == ERR_MEMORY ? FAIL_MEMORY(why) : err;
}

static err_t start_monitor_wall(void *self, struct why *why)
{
	struct vm *vm = self;
	static const struct policy no_doors = { .wall = WALL_FILES };
	char state[PATH_MAX];
	const struct view view = { .state_folder = state };
	const struct wall_plan plan = { .policy = &no_doors,
					.view = &view,
					.private_view = &vm->monitor_root.view,
					.folder = "/" };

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

static err_t spawn_both(struct vm *vm)
{
	__attribute__((cleanup(drop_pair))) int ours[2] = { -1, -1 }, theirs[2] = { -1, -1 },
						console[2] = { -1, -1 };

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ours) < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, theirs) < 0 ||
	    pipe2(console, O_CLOEXEC) < 0)
		return ERR_SYS;
	TRY(spawn(&vm->context->wall->init, "bridge",
		  (const int[]){ ours[1], theirs[0], console[0] }));
	TRY(spawn(&vm->monitor.init, "monitor",
		  (const int[]){ theirs[1], console[1], console[1] }));
	vm->box_init = vm->context->wall->init;
	channel_init(&vm->context->wall->init, fd_move(&ours[0]), VM_MAX_MESSAGE_BYTES);
	return ERR_NONE;
}

static err_t await_monitor_wall(void *self, struct why *why)
{
	struct vm *vm = self;
	struct wall *monitor = &vm->monitor;

	TRY(wall_await(monitor, why));
	/* The monitor has no doors. */
	listeners_fini(&monitor->network.listeners);
	/* No job runs on the host, so a refused call there just fails, and is not counted. */
	fd_drop(&monitor->notify_fd);
	fd_drop(&vm->context->wall->notify_fd);
	if (vm_plan_surroundings(vm) != ERR_NONE)
		return FAIL_MEMORY(why);
	return spawn_both(vm) == ERR_NONE ? ERR_NONE
					  : FAIL_SYS(why, "cannot start the VM's processes");
}

static err_t describe(void *self, struct buf *start_fields)
{
	struct vm *vm = self;
	const struct vm_machine *machine = &vm->plan.machine;

	fields_text(start_fields, "launcher",
		    machine->launcher == LAUNCHER_FIRECRACKER ? "firecracker" : "qemu");
	fields_text(start_fields, "accel", machine->emulated ? "tcg" : "kvm");
	fields_text(start_fields, "kernel", vm->kernel);
	fields_number(start_fields, "cpus", machine->cpus);
	fields_number(start_fields, "memory_bytes", machine->memory_mib << 20);
	fields_number(start_fields, "disk_bytes", machine->disk_bytes);
	return files_wall.describe(vm->box, start_fields);
}

static err_t recount(void *self)
{
	return files_wall.recount(((struct vm *)self)->box);
}

static err_t take_ready(struct vm *vm, struct cursor body)
{
	const bool captures = body.left == 1 && body.at[0] == 1;
	AUTO_BUF struct buf fields = { 0 };

	if (vm->ready)
		return ERR_SYNTAX;
	vm->ready = true;
	fields_flag(&fields, "capture", captures);
	journal_event(vm->context->job, "vm.ready", &fields);
	if (!captures && vm->context->wall->network.capture_fd >= 0 && !vm->context->request->json)
		say("capture is off, since the guest's kernel has no nftables with tproxy. The "
		    "wall "
		    "holds, but only programs that use the proxy variables get out");
	return ERR_NONE;
}

static err_t take_failure(struct vm *vm, struct cursor body)
{
	const char *text;
	uint8_t code;

	TRY(cursor_u8(&body, &code));
	TRY(cursor_string(&body, &text));
	job_stop(vm->context->job, code == EXIT_NO_WALL || code == EXIT_LIMIT ? code : EXIT_BROKEN,
		 text);
	vm->over = true;
	while (cursor_string(&body, &text) == ERR_NONE)
		TRY(strings_add(&vm->context->notes, text));
	return ERR_NONE;
}

static err_t receive(void *self, struct message message)
{
	struct vm *vm = self;

	if (message.type == VM_MESSAGE_READY)
		return take_ready(vm, message.body);
	if (message.type == VM_MESSAGE_UDP)
		return cursor_u64(&message.body, &vm->udp_refused);
	return message.type == VM_MESSAGE_FAILED ? take_failure(vm, message.body) : ERR_SYNTAX;
}

static void stop_if_told(struct vm *vm)
{
	for (int number; (number = job_take_ending_signal(vm->context->job));) {
		if (vm->ready && !vm->warned) {
			say("the guest is sending its changes; another signal gives them up");
			vm->warned = true;
			continue;
		}
		job_stop(vm->context->job, EXIT_SIGNAL_BASE + number, "a signal ended the VM");
		vm->over = true;
	}
}

/* Until the bridge sends that, or fails, or the user has had enough. */
static bool await_bridge(struct vm *vm, enum vm_message wanted)
{
	const uint64_t deadline_ms = clock_ms() + BRIDGE_WAIT_MS;
	struct channel *bridge = &vm->context->wall->init;
	struct pollfd watched[] = { { bridge->fd, POLLIN, 0 },
				    { vm->context->signal_fd, POLLIN, 0 } };
	struct message message;
	err_t err = channel_drain(bridge, NULL, 0, clock_ms() + JOB_SEND_MS);

	/* A bridge that has gone may have said why first. */
	for (err = err == ERR_CLOSED ? ERR_NONE : err; !vm->over && clock_ms() < deadline_ms;) {
		if (err == ERR_NONE && (err = channel_next(bridge, &message)) == ERR_NONE) {
			if (message.type == wanted)
				return wanted != VM_MESSAGE_READY || !take_ready(vm, message.body);
			err = message.type >= VM_MESSAGE_PLAN ? receive(vm, message) : ERR_NONE;
			continue;
		}
		if (err != ERR_SHORT || poll(watched, COUNT_OF(watched), JOB_SEND_MS) < 0)
			break;
		stop_if_told(vm);
		err = channel_fill(bridge);
	}
	job_stop(vm->context->job, EXIT_BROKEN, "the VM's bridge died or stalled");
	vm->over = true;
	return false;
}

static err_t boot(void *self, struct why *why)
{
	struct vm *vm = self;

	bridge_plan_put(&vm->plan, channel_begin(&vm->context->wall->init, VM_MESSAGE_PLAN));
	channel_end(&vm->context->wall->init);
	buf_fini(&vm->plan.boot);
	if (!await_bridge(vm, VM_MESSAGE_READY))
		return FAIL(why, ERR_CLOSED, "%s", vm->context->stop_why->text);
	return ERR_NONE;
}

/* A hold cannot be left to a guest. */
static void signal_monitor(void *self, int number)
{
	struct vm *vm = self;
	struct channel *init = &vm->monitor.init;

	init_note_put(init, INIT_SIGNAL,
		      (struct init_note){ INIT_EVERYONE, (uint32_t)number, true });
	job_send(vm->context->job, init, NULL, 0);
}

static bool fetch_changes(struct vm *vm)
{
	job_leave_user(vm->context->job);
	channel_put(&vm->context->wall->init, VM_MESSAGE_FINISH, cursor_of("", 0));
	return await_bridge(vm, VM_MESSAGE_FINISHED);
}

/* With the monitor gone, the bridge writes the whole rounds that it has, and ends. */
static void let_bridge_end(struct channel *bridge)
{
	const uint64_t deadline_ms = clock_ms() + LAST_ROUND_MS;
	struct message message;

	while (bridge->fd >= 0 && channel_await(bridge, deadline_ms, &message) == ERR_NONE)
		;
}

/* Brings the guest's last changes into the box if it can, and ends the VM. */
static void finish(void *self)
{
	static const char lost[] =
		"the box has the guest's changes up to their last whole round; later ones are lost";
	struct vm *vm = self;
	const bool whole =
		!vm->ready || (!vm->over && !vm->context->quarantined && fetch_changes(vm));

	wall_stop(&vm->monitor);
	if (whole)
		return;
	let_bridge_end(&vm->context->wall->init);
	if (strings_add(&vm->context->notes, lost) != ERR_NONE)
		say("%s", lost);
}

static void free_vm(void *self)
{
	struct vm *vm = self;
	struct why why;

	wall_fini(&vm->monitor);
	if (*vm->stage && confine_remove(vm->context->run->fd, "vm", &why) != ERR_NONE)
		say("cannot remove the VM's disks in %s: %s", vm->context->run->path, why.text);
	channel_fini(&vm->box_init);
	box_root_fini(&vm->monitor_root);
	bridge_plan_fini(&vm->plan);
	if (vm->box)
		files_wall.free(vm->box);
	free(vm);
}

static uint64_t count_udp(void *self)
{
	return ((struct vm *)self)->udp_refused;
}

static int explain_stop(UNUSED void *self, UNUSED bool alarm, struct why *why)
{
	why_format(why, "the VM's bridge died");
	return EXIT_BROKEN;
}

static err_t variables(void *self, struct strings *out)
{
	return files_wall.variables(((struct vm *)self)->box, out);
}

static void explain_not_found(void *self, const char *command, struct why *why)
{
	files_wall.explain_not_found(((struct vm *)self)->box, command, why);
}

static err_t collect(void *self, struct why *why, struct strings *lines)
{
	return files_wall.collect(((struct vm *)self)->box, why, lines);
}

const struct wall_ops vm_wall = {
	.name = "vm",
	.prepare = prepare,
	.variables = variables,
	.build = start_monitor_wall,
	.built = await_monitor_wall,
	.describe = describe,
	.recount = recount,
	.boot = boot,
	.receive = receive,
	.signal = signal_monitor,
	.count_udp = count_udp,
	.explain_stop = explain_stop,
	.explain_not_found = explain_not_found,
	.finish = finish,
	.collect = collect,
	.free = free_vm,
};
