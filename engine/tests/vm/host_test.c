/* The supervisor's side of a VM, with the test in place of the box, both walls and the bridge. */
#include "base/clock.h"
#include "base/files.h"
#include "base/say.h"
#include "box/parts.h"
#include "image/store.h"
#include "tests/support/trial/kit.h"
#include "vm/host/vm.h"

#include <signal.h>
#include <sys/socket.h>

static struct box box;
static struct policy policy;
static struct job_request request;
static struct run_folder run = { .path = "/run" };
static struct wall wall;
static struct why stop_why;
static struct job_context context;
static struct channel init, monitor, bridge;
static struct vm *vm;
static const char *failing = "";
static int stop_code, signals[3];
static bool has_elf;
static uid_t user = TRIAL_USER;

static err_t step(const char *name)
{
	return strcmp(name, failing) ? ERR_NONE : FAIL(&cause, ERR_SYNTAX, "%s", name);
}

static err_t prepare_box(UNUSED struct job_context *job, UNUSED struct why *why, void **self)
{
	*self = &box;
	return step("box");
}

static err_t use_box(void *self)
{
	CHECK(self == &box);
	note("box ");
	return ERR_LIMIT;
}

static err_t describe_box(void *self, UNUSED struct buf *fields)
{
	return use_box(self);
}

static err_t list_variables(void *self, UNUSED struct strings *out)
{
	return use_box(self);
}

static err_t collect_box(void *self, UNUSED struct why *why, UNUSED struct strings *lines)
{
	return use_box(self);
}

static void explain_box(void *self, UNUSED const char *command, UNUSED struct why *why)
{
	(void)use_box(self);
}

static void free_box(void *self)
{
	(void)use_box(self);
}

const struct wall_ops files_wall = { .prepare = prepare_box,
				     .variables = list_variables,
				     .describe = describe_box,
				     .recount = use_box,
				     .explain_not_found = explain_box,
				     .collect = collect_box,
				     .free = free_box };

STAND_IN(err_t, box_root_place, struct box_root *root, enum box_mount_kind kind, const char *source,
	 const char *target)
{
	note("%s%c %s=%s ", root == &box.root ? "box:" : "",
	     kind == BOX_SHOWN     ? 'r'
	     : kind == BOX_PRIVATE ? 'w'
				   : 'd',
	     strrchr(target, '/') + 1, strrchr(source, '/') + 1);
	return step(target);
}

STAND_IN(err_t, box_root_add_system, UNUSED struct box_root *root)
{
	note("system ");
	return step("system");
}

STAND_IN(err_t, box_root_hide_closed, UNUSED struct box_root *root, UNUSED struct why *why)
{
	return step("hide");
}

STAND_IN(err_t, vm_plan_mounts, UNUSED struct vm *planned)
{
	return step("mounts");
}

STAND_IN(err_t, vm_plan_surroundings, UNUSED struct vm *planned)
{
	return step("surroundings");
}

STAND_IN(err_t, landlock_probe, UNUSED struct why *why, struct landlock_support *out)
{
	*out = (struct landlock_support){ .own_unix_sockets = has_elf };
	return step("landlock");
}

STAND_IN(err_t, image_disk, UNUSED const struct image *image, UNUSED struct why *why, char *out)
{
	memcpy(out, "/image", sizeof "/image");
	return step("disk");
}

STAND_IN(err_t, image_kernel_find, UNUSED const char *state, UNUSED struct why *why,
	 struct image_kernel *out)
{
	*out = (struct image_kernel){ .version = "6.1", .kernel = "/z", .modules = "/m" };
	memcpy(out->elf, has_elf ? "/e" : "\0\0", 3);
	return step("kernel");
}

STAND_IN(err_t, wall_start, UNUSED struct wall *started, const struct wall_plan *plan,
	 UNUSED struct why *why)
{
	CHECK(plan->private_view == &vm->monitor_root.view);
	CHECK_TEXT(plan->view->state_folder, "/s/postern");
	return step("start");
}

STAND_IN(err_t, wall_await, struct wall *awaited, UNUSED struct why *why)
{
	awaited->notify_fd = awaited->network.listeners.fds[0] = 99;
	awaited->network.listeners.count = 1;
	return step("await");
}

STAND_IN(void, wall_stop, UNUSED struct wall *stopped)
{
	note("stop monitor ");
}

STAND_IN(void, job_stop, UNUSED struct job *job, int code, const char *reason)
{
	if (!stop_code)
		why_format(&stop_why, "%d %s", stop_code = code, reason);
}

STAND_IN(void, job_send, UNUSED struct job *job, struct channel *channel, const int *fds,
	 size_t count)
{
	CHECK(!channel_drain(channel, fds, count, CLOCK_NEVER));
}

STAND_IN(void, job_leave_user, UNUSED struct job *job)
{
	note("leave ");
}

STAND_IN(int, job_take_ending_signal, UNUSED struct job *job)
{
	const int number = signals[0];

	memmove(signals, signals + 1, 2 * sizeof *signals);
	return number;
}

STAND_IN(void, journal_event, UNUSED struct job *job, const char *type, const struct buf *fields)
{
	note("%s ", type);
	note_fields(buf_view(fields));
}

STAND_IN(err_t, confine_remove, int dir, const char *name, UNUSED struct why *why)
{
	note("remove ");
	return strcmp(failing, "remove") ? tree_remove(dir, name) : ERR_SYS;
}

static bool is_the_user(struct call *call)
{
	if (call_is(call, "openat /proc/cpuinfo"))
		return call_gives(call, open("/cpuinfo", O_RDONLY | O_CLOEXEC));
	return call_is(call, "geteuid") && call_gives(call, user);
}

static void begin(void)
{
	lay_out("/run/ /bin/qemu-system-x86_64 /bin/qemu-system-aarch64 /dev/kvm /own");
	CHECK(put_text("/cpuinfo", "a svm b") && !chmod("/bin/qemu-system-x86_64", 0755));
	CHECK(!chmod("/bin/qemu-system-aarch64", 0755) && !setenv("XDG_STATE_HOME", "/s", 1));
	CHECK(!setenv("PATH", "/none:/bin", 1));
	run.fd = open("/run", O_RDONLY | O_CLOEXEC);
	policy.vm.launcher = LAUNCHER_QEMU;
	context = (struct job_context){ .request = &request,
					.policy = &policy,
					.run = &run,
					.stop_why = &stop_why,
					.wall = &wall,
					.signal_fd = -1 };
	trial_stand_in = is_the_user;
	overhear();
}

/* Gives why not, or else what run.start says. */
static const char *planned(const char *call, int error)
{
	AUTO_BUF struct buf fields = { 0 };

	context.exit_code = 0;

	const long err = FAILING(call, error, vm_wall.prepare(&context, &cause, (void **)&vm));

	CHECK(context.exit_code == (err == ERR_LIMIT ? EXIT_USAGE : 0));
	(void)noted();
	if (err == ERR_NONE) {
		CHECK(vm_wall.describe(vm, &fields) == ERR_LIMIT);
		note_fields(buf_view(&fields));
	}

	const char *text = err ? text_for("%s", cause.text) : noted();

	vm_wall.free(vm);
	CHECK(!*names_in("/run") && strstr(noted(), "box "));
	return text;
}

TRIAL(vm_host, the_machine_keeps_to_its_limits, .machine = true)
{
	static const struct {
		struct limits limits;
		const char *said;
	} rows[] = {
		{ { 0 },
		  "box launcher=qemu accel=kvm kernel=6.1 cpus=2 memory_bytes=2147483648 "
		  "disk_bytes=8589934592 " },
		{ { .cpus = 3, .memory_bytes = 128 << 20, .disk_bytes = 16 << 20, .processes = 1 },
		  "cpus=3 memory_bytes=134217728 disk_bytes=16777216 " },
		{ { .memory_bytes = (128 << 20) - 1 }, "at least 128MiB" },
		{ { .disk_bytes = (16 << 20) - 1 }, "16MiB to 1TiB" },
		{ { .disk_bytes = (1ULL << 40) + 1 }, "16MiB to 1TiB" },
		{ { .disk_bytes = 1ULL << 40, .processes = 1 }, "disk_bytes=1099511627776" },
	};
	static const char *const steps[] = { "box",         "mounts",   "landlock", "system",
					     "kernel",      "disk",     "hide",     "/dev/kvm",
					     VM_PROGRAM,    VM_MODULES, VM_KERNEL,  VM_OWN_FOLDER,
					     VM_ROUND_STORE };
	static const char *const calls[] = { "mkdirat", "mkdirat#2", "mkdirat#3", "mknodat",
					     "mknodat#2" };

	begin();
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		policy.limits = rows[i].limits;
		CHECK_PART(planned(NULL, 0), rows[i].said);
	}
	for (int i = 0; i < 2; i++) {
		policy.box.root = i == 0;
		user = i == 0 ? TRIAL_USER : 0;
		CHECK_PART(planned(NULL, 0), "does not bind root");
	}
	policy.limits.processes = 0;
	for (size_t i = 0; i < COUNT_OF(steps); i++) {
		failing = steps[i];
		CHECK_TEXT(planned(NULL, 0), steps[i]);
	}
	failing = "kernel";
	for (size_t i = 0; i < 3; i++) {
		memcpy(policy.vm.kernel, (char[][5]){ "/bin", "/non", "/own" }[i], 5);
		CHECK_PART(planned(NULL, 0), i < 2 ? "is no readable file" : "kernel=/own ");
	}
	CHECK_PART(planned("access /own", EACCES), "is no readable file");
	for (size_t i = 0; i < COUNT_OF(calls); i++)
		CHECK_PART(planned(calls[i], EIO), "cannot make the VM's files in /run: Input");
	CHECK_PART(planned("open /dev/kvm", EACCES), "denied. Join the group kvm; or --accel tcg");
	CHECK_PART(planned("open /dev/kvm", ENOENT), "directory. --accel tcg");
	CHECK(put_text("/cpuinfo", "a vmx b") && strstr(planned(NULL, 0), "accel=kvm"));
	CHECK(put_text("/cpuinfo", "a b"));
#ifdef __x86_64__
	CHECK_PART(planned(NULL, 0), "neither vmx nor svm");
#endif
	policy.vm.accel = ACCEL_KVM;
	CHECK_PART(planned(NULL, 0), "accel=kvm");
	policy.vm.accel = ACCEL_TCG;
	CHECK_PART(planned(NULL, 0), "accel=tcg kernel=/own cpus=1 ");
	CHECK(!setenv("PATH", "bin", 1));
	CHECK_PART(planned(NULL, 0), "on the PATH; install the package");
}

static void check_spawn(struct channel *from, const char *words, int streams[INIT_STREAMS])
{
	struct init_spawn spawn;
	struct message message;

	CHECK(!channel_await(from, 0, &message) && message.type == INIT_SPAWN);
	CHECK(!init_spawn_take(from, message.body, &spawn, streams));
	CHECK_TEXT(joined(&spawn.argv), words);
	CHECK_TEXT(joined(&spawn.environment), "PATH=/usr/sbin:/usr/bin:/sbin:/bin");
}

TRIAL(vm_host, the_monitor_is_shown_little_and_is_joined_to_the_bridge, .machine = true,
      .keeps = true, .rows = 2, .probes = "write")
{
	int to_bridge[INIT_STREAMS], to_monitor[INIT_STREAMS];
	struct init_note order;
	struct message message;

	begin();
	has_elf = trial_row;
	policy.vm.accel = trial_row ? ACCEL_TCG : ACCEL_AUTO;
	policy.limits.handshake_seconds = 7;
	CHECK(!WATCHED(vm_wall.prepare(&context, &cause, (void **)&vm)));
	CHECK_TEXT(
		noted(),
		text_for("box:r postern-vm=postern-vm system r %s=%s %sr postern-vm=postern-vm "
			 "r postern-guest=postern-guest r modules=m r kernel=%s box:w files=files "
			 "r files=files r root=image w own=own box:w round=round ",
			 vm->plan.machine.program + 5, vm->plan.machine.program + 5,
			 trial_row ? "" : "d kvm=kvm ", trial_row ? "e" : "z"));
	CHECK(vm->monitor_root.view.hides_outside_sockets == !has_elf &&
	      vm->monitor_root.view.enter);
	CHECK(!strcmp(vm->monitor_root.stage, "/run/vm/stage") && vm->monitor_root.trust_folder);
	CHECK(status_of("/run/vm/files").st_mode == 0100600 && vm->plan.silence_seconds == 7);
	CHECK(vm->box_init.fd == -1 && vm->monitor.init.fd == -1);
	wall.notify_fd = 99;
	failing = "start";
	CHECK(vm_wall.build(vm, &cause) == ERR_SYNTAX);
	for (int i = 0; i < 2; i++) {
		failing = i ? "await" : "surroundings";
		CHECK(vm_wall.built(vm, &cause) == (i ? ERR_SYNTAX : ERR_MEMORY));
	}
	failing = "remove";
	channels_join(&wall.init, &init);
	channels_join(&vm->monitor.init, &monitor);
	wall.notify_fd = 99;
	for (int i = 0; i < 4; i++)
		CHECK(FAILING(((const char *[]){ "socketpair", "socketpair#2", "pipe2",
						 "reallocarray" }[i]),
			      EIO, vm_wall.built(vm, &cause)) == ERR_SYS);
	CHECK(!vm_wall.build(vm, &cause) && !WATCHED(vm_wall.built(vm, &cause)));
	CHECK(wall.notify_fd == -1 && vm->monitor.notify_fd == -1);
	CHECK(vm->monitor.network.listeners.count == 0 && vm->box_init.fd > 0);
	check_spawn(&init, VM_PROGRAM " bridge", to_bridge);
	check_spawn(&monitor, VM_PROGRAM " monitor", to_monitor);
	CHECK(write(wall.init.fd, "a", 1) == 1 && !strcmp(text_from(to_bridge[0]), "a"));
	CHECK(write(to_monitor[0], "b", 1) == 1 && !strcmp(text_from(to_bridge[1]), "b"));
	CHECK(write(to_monitor[2], "c", 1) == 1 && !strcmp(text_from(to_bridge[2]), "c"));
	CHECK(!close(to_monitor[0]) && recv(to_bridge[1], &order, 1, MSG_DONTWAIT) == 0);
	vm_wall.signal(vm, SIGSTOP);
	CHECK(!channel_await(&monitor, 0, &message) && !init_note_get(message.body, &order));
	CHECK(order.id == INIT_EVERYONE && order.value == SIGSTOP && order.error);
	CHECK(vm_wall.recount(vm) && vm_wall.variables(vm, NULL) &&
	      vm_wall.collect(vm, NULL, NULL));
	vm_wall.explain_not_found(vm, "", &cause);
	CHECK(vm_wall.explain_stop(vm, false, &cause) == EXIT_BROKEN && strstr(cause.text, "died"));
	vm_wall.free(vm);
	CHECK_NOTED("box box box box remove box ");
	CHECK_PART(overheard(), "cannot remove the VM's disks in /run");
	CHECK(channel_fill(&init) == ERR_CLOSED && channel_fill(&monitor) == ERR_CLOSED);
}

#define SAYS(type, bytes) type, bytes, sizeof(bytes) - 1
#define LOST "the box has the guest's changes up to their last whole round; later ones are lost"
#define DIED "124 the VM's bridge died or stalled"

TRIAL(vm_host, the_bridge_is_heard_until_it_is_done_or_the_user_has_had_enough, .keeps = true)
{
	static const struct {
		bool is_ready;
		uint8_t type;
		const char *bytes;
		size_t len;
		int signal_count;
		const char *noted, *stop, *notes, *said;
	} rows[] = {
		{ false, SAYS(VM_MESSAGE_READY, "\1"), 0, "vm.ready capture=1 ", "", "", "" },
		{ false, SAYS(VM_MESSAGE_READY, "\0"), 0, "vm.ready capture=0 ", "", "",
		  "capture is off" },
		{ false, SAYS(VM_MESSAGE_READY, "\1\1"), 0, "vm.ready capture=0 ", "", "",
		  "capture is off" },
		{ false, SAYS(VM_MESSAGE_FAILED, "\172no\0a\0b\0"), 0, "", "122 no", "a b", "" },
		{ false, SAYS(VM_MESSAGE_FAILED, "\175no\0"), 0, "", "125 no", "", "" },
		{ false, SAYS(VM_MESSAGE_FAILED, "\0no\0"), 0, "", "124 no", "", "" },
		{ false, SAYS(VM_MESSAGE_FAILED, "\172no"), 0, "", DIED, "", "" },
		{ false, SAYS(VM_MESSAGE_FINISHED, ""), 0, "", DIED, "", "" },
		{ false, SAYS(VM_MESSAGE_READY, "\1"), 1, "", "130 a signal ended the VM", "", "" },
		{ true, SAYS(VM_MESSAGE_FINISHED, ""), 0, "leave stop monitor ", "", "", "" },
		{ true, SAYS(VM_MESSAGE_FINISHED, ""), 1, "leave stop monitor ", "", "",
		  "another signal" },
		{ true, SAYS(VM_MESSAGE_FINISHED, ""), 2, "leave stop monitor ",
		  "130 a signal ended the VM", LOST, "another signal" },
		{ true, SAYS(VM_MESSAGE_READY, "\1"), 0, "leave stop monitor ", DIED, LOST, "" },
	};
	static struct vm plain;
	struct message message;

	vm = &plain;
	overhear();
	for (trial_row = 0; trial_row < COUNT_OF(rows); trial_row++) {
		context = (struct job_context){
			.request = &request, .stop_why = &stop_why, .wall = &wall, .signal_fd = -1
		};
		*vm = (struct vm){ .context = &context, .ready = rows[trial_row].is_ready };
		*stop_why.text = 0;
		stop_code = 0;
		for (int i = 0; i < rows[trial_row].signal_count; i++)
			signals[i] = SIGINT;
		channels_join(&wall.init, &bridge);
		CHANNEL_SAY(&bridge, INIT_STATUS, "");
		CHANNEL_SAY(&bridge, VM_MESSAGE_UDP, "\0\0\0\0\0\0\0\5");
		channel_say(&bridge, rows[trial_row].type, rows[trial_row].bytes,
			    rows[trial_row].len);
		CHECK(!shutdown(bridge.fd, SHUT_WR));
		if (vm->ready)
			vm_wall.finish(vm);
		else
			CHECK(!vm_wall.boot(vm, &cause) == !stop_code);
		CHECK_NOTED(rows[trial_row].noted);
		CHECK_TEXT(stop_why.text, rows[trial_row].stop);
		CHECK_TEXT(joined(&context.notes), rows[trial_row].notes);
		CHECK(!channel_await(&bridge, 0, &message) && vm->over == (stop_code != 0));
		CHECK(message.type ==
		      (rows[trial_row].is_ready ? VM_MESSAGE_FINISH : VM_MESSAGE_PLAN));
		CHECK(stop_code == 130 || vm_wall.count_udp(vm) == 5);

		const char *said = overheard();

		CHECK(strstr(said, rows[trial_row].said) && !*said == !*rows[trial_row].said);
	}
	for (int row = 0; row < 3; row++) {
		*vm = (struct vm){ .context = &context, .ready = row > 0, .over = row == 1 };
		context.quarantined = row == 2;
		strings_fini(&context.notes);
		channels_join(&wall.init, &bridge);
		CHANNEL_SAY(&bridge, VM_MESSAGE_FINISHED, "");
		channel_fini(&bridge);
		vm_wall.finish(vm);
		CHECK(!strcmp(noted(), "stop monitor ") && context.notes.count == (row > 0));
		CHECK(channel_fill(&wall.init) == (row ? ERR_CLOSED : ERR_NONE));
		request.json = row == 1;
		wall.network.capture_fd = row == 1 ? 0 : -1;
		vm->ready = false;
		CHECK(!vm_wall.receive(vm, (struct message){ VM_MESSAGE_READY, cursor_of("", 1) }));
		CHECK(!*overheard() && *noted() &&
		      vm_wall.receive(vm, (struct message){ VM_MESSAGE_UDP }));
	}
	*vm = (struct vm){ .context = &context };
	stop_code = 0;
	channels_join(&wall.init, &bridge);
	CHANNEL_SAY(&bridge, VM_MESSAGE_FAILED, "\172its last words\0");
	channel_fini(&bridge);
	REFUSES(vm_wall.boot(vm, &cause), ERR_CLOSED, "122 its last words");
}
