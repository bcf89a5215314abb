/* The bridge's loop: it packs the files, boots the guest, and watches that it keeps the rules. */
#include "vm/bridge/bridge.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/say.h"
#include "vm/boot.h"
#include "vm/tool.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
	TICK_MS = 1000,
	/* No signal tells us of a terminal's new size. */
	RESIZE_MS = 100,
	/* How many times its limit on silence a guest has to boot. */
	BOOT_SILENCES = 1,
	EMULATED_BOOT_SILENCES = 6,
	FINISH_SECONDS = 600,
	/* As long as the doors wait for what a job sent last. */
	LAST_BYTES_MS = 5000,
	MAX_UNSENT_BYTES = 1 << 20,
};

enum { WATCH_SUPERVISOR, WATCH_MONITOR, WATCH_CONSOLE, WATCH_DNS, WATCHES };

#define GIVE_UP(bridge, exit_code, ...) \
	((bridge)->code = (exit_code), FAIL(&(bridge)->why, ERR_REFUSED, __VA_ARGS__))

uint32_t bridge_new_streams(struct bridge *bridge, uint32_t count)
{
	for (uint32_t free = 0; free < count;) {
		bridge->last_stream = (bridge->last_stream + 1) | VM_HOST_STREAM;
		free = vm_link_find(bridge->link, bridge->last_stream) ? 0
		       : bridge->last_stream == VM_HOST_STREAM         ? 1
								       : free + 1;
	}
	return bridge->last_stream - (count - 1);
}

static void enter(struct bridge *bridge, enum bridge_phase phase)
{
	bridge->phase = phase;
	bridge->phase_seconds = bridge->silent_seconds = 0;
}

/* As this process sees them, so with no credential file and nothing hidden. */
static err_t pack_files(struct bridge *bridge)
{
	AUTO_STRINGS struct strings argv = { 0 };

	if (strings_add(&argv, "mksquashfs") ||
	    vm_tool_add(&argv, (const char *const *)bridge->plan.packed.items) ||
	    vm_tool_add(&argv, (const char *[]){ VM_FILES_IMAGE, "-noappend", "-no-strip",
						 "-no-xattrs", "-no-duplicates", "-comp", "lz4",
						 "-mem", "128M", "-quiet", "-no-progress", NULL }))
		return FAIL_MEMORY(&bridge->why);
	return vm_tool_run(argv.items, "squashfs-tools", &bridge->why);
}

/* The job's terminal is asked for first. */
static err_t await_plan(struct bridge *bridge)
{
	struct message message;

	for (;;) {
		TRY(channel_await(&bridge->supervisor, CLOCK_NEVER, &message));
		if (message.type == VM_MESSAGE_PLAN)
			return bridge_plan_get(message.body, &bridge->plan);
		TRY(bridge_serve_init_message(bridge, message));
	}
}

static err_t prepare(struct bridge *bridge)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		(void)setrlimit(RLIMIT_NOFILE, &files);
	}
	bridge->link = vm_link_new();
	if (!bridge->link || await_plan(bridge) != ERR_NONE)
		return FAIL(&bridge->why, ERR_CLOSED, "the VM's bridge did not start");
	TRY(bridge_open_network(bridge));
	TRY(pack_files(bridge));
	/* Twice, since a small file counts both as an entry and by its bytes. */
	vm_rounds_init(&bridge->rounds, &bridge->plan.writable, 2 * bridge->plan.machine.disk_bytes,
		       open(VM_ROUND_STORE, O_RDWR | O_CLOEXEC));
	if (bridge->rounds.store_fd < 0)
		return FAIL_SYS(&bridge->why, "cannot open the file for the guest's changes");
	channel_put(&bridge->monitor, VM_MESSAGE_MACHINE,
		    cursor_of(&bridge->plan.machine, sizeof bridge->plan.machine));
	/* A monitor that has gone is noticed, and explained, where its channel is read. */
	return channel_drain(&bridge->monitor, NULL, 0, CLOCK_NEVER) == ERR_MEMORY
		       ? FAIL_MEMORY(&bridge->why)
		       : ERR_NONE;
}

static err_t send_boot(struct bridge *bridge)
{
	struct vm_start start;
	struct timespec now;

	if (clock_gettime(CLOCK_REALTIME, &now) < 0 ||
	    fd_random(sizeof start.entropy, start.entropy))
		return ERR_SYS;
	start.seconds = now.tv_sec;
	start.nanoseconds = now.tv_nsec;
	buf_add_cursor(&bridge->link->out, buf_view(&bridge->plan.boot));
	buf_fini(&bridge->plan.boot);
	vm_frame_put(&bridge->link->out, VM_BOOT, VM_BOOT_START, cursor_of(&start, sizeof start));
	bridge->phase = BRIDGE_STARTING;
	return ERR_NONE;
}

static err_t take_ready(struct bridge *bridge, struct cursor body)
{
	if (body.left != 1)
		return ERR_SYNTAX;
	channel_put(&bridge->supervisor, VM_MESSAGE_READY, body);
	enter(bridge, BRIDGE_RUNNING);
	return ERR_NONE;
}

static err_t take_change(struct bridge *bridge, const struct vm_frame *frame)
{
	const err_t err = vm_rounds_take(&bridge->rounds, frame);

	bridge->silent_seconds = 0;
	if (err == ERR_LIMIT)
		return GIVE_UP(bridge, EXIT_LIMIT,
			       "the guest's changes are over twice its disk's size; raise --disk");
	if (err == ERR_SYS)
		return GIVE_UP(bridge, EXIT_BROKEN,
			       "cannot keep the guest's changes in the state folder: %s",
			       strerror(errno));
	if (err == ERR_NONE && frame->type == VM_DONE)
		enter(bridge, BRIDGE_DONE);
	return err;
}

static err_t take_frame(struct bridge *bridge, struct vm_frame *frame)
{
	const enum vm_frame_type type = frame->type;

	if (bridge->phase == BRIDGE_BOOTING)
		return type == VM_HELLO ? send_boot(bridge) : ERR_SYNTAX;
	if (bridge->phase == BRIDGE_STARTING)
		return type == VM_READY ? take_ready(bridge, frame->body) : ERR_SYNTAX;
	if (type == VM_CHANGE || type == VM_CONTENT || type == VM_ROUND)
		return take_change(bridge, frame);
	if (type == VM_DONE)
		return bridge->phase == BRIDGE_FINISHING ? take_change(bridge, frame) : ERR_SYNTAX;
	/* Once the job is over, only its changes, and the search for them, are progress. */
	if (bridge->phase == BRIDGE_RUNNING || (type == VM_ALIVE && frame->id == 1))
		bridge->silent_seconds = 0;
	if (type == VM_OPEN)
		return bridge_connect(bridge, frame);
	if (type == VM_STATUS)
		return bridge_take_status(bridge, frame);
	if (type == VM_LISTEN)
		return bridge_take_listening(bridge, frame->id);
	if (type == VM_ALIVE)
		return cursor_u64(&frame->body, &bridge->udp_refused) ? ERR_SYNTAX : ERR_NONE;
	if (type != VM_DNS)
		return ERR_SYNTAX;
	bridge_ask_dns(bridge, frame->body);
	return ERR_NONE;
}

static err_t serve_guest(struct bridge *bridge)
{
	struct vm_frame frame;
	err_t err = ERR_NONE;

	while (err == ERR_NONE && bridge->phase != BRIDGE_DONE &&
	       (err = vm_link_next(bridge->link, &frame)) == ERR_NONE)
		err = take_frame(bridge, &frame);
	if (err == ERR_NONE || err == ERR_SHORT)
		return ERR_NONE;
	if (bridge->code)
		return err;
	if (err == ERR_MEMORY)
		return FAIL_MEMORY(&bridge->why);
	return GIVE_UP(bridge, EXIT_BROKEN, "the guest broke the rules of its link to the host: %s",
		       err == ERR_LIMIT     ? "it sent more than it may"
		       : err == ERR_REFUSED ? "it changed a file outside its workspace and home"
					    : "it sent a frame that makes no sense");
}

static err_t serve_supervisor(struct bridge *bridge)
{
	struct message message;
	err_t err = channel_fill(&bridge->supervisor);

	while (err == ERR_NONE && (err = channel_next(&bridge->supervisor, &message)) == ERR_NONE) {
		if (message.type != VM_MESSAGE_FINISH) {
			err = bridge_serve_init_message(bridge, message);
			continue;
		}
		vm_frame_put(&bridge->link->out, VM_FINISH, 0, cursor_of("", 0));
		bridge->held = false;
		enter(bridge, BRIDGE_FINISHING);
	}
	return err == ERR_SHORT ? ERR_NONE : FAIL(&bridge->why, err, "the supervisor has gone");
}

static err_t explain_end(struct bridge *bridge)
{
	if (bridge->phase < BRIDGE_RUNNING)
		return GIVE_UP(bridge, EXIT_NO_WALL, "the VM ended before it had booted");
	return GIVE_UP(bridge, EXIT_BROKEN,
		       "the VM ended while the job ran: its kernel panicked, or it was shut down");
}

static err_t take_link(struct bridge *bridge)
{
	struct message message;

	if (channel_await(&bridge->monitor, clock_ms() + TICK_MS, &message) == ERR_NONE &&
	    message.type == VM_MESSAGE_LINK)
		bridge->link->fd = channel_take_fd(&bridge->monitor);
	channel_fini(&bridge->monitor);
	return fcntl(bridge->link->fd, F_SETFL, O_NONBLOCK) < 0 ? explain_end(bridge) : ERR_NONE;
}

static void tell_udp(struct bridge *bridge)
{
	if (bridge->udp_refused <= bridge->udp_told)
		return;
	bridge->udp_told = bridge->udp_refused;
	buf_add_u64(channel_begin(&bridge->supervisor, VM_MESSAGE_UDP), bridge->udp_told);
	channel_end(&bridge->supervisor);
}

/* Counted in ticks, so that time in which we did not run is not held against the guest. */
static err_t tick(struct bridge *bridge)
{
	const bool emulated = bridge->plan.machine.emulated;
	const uint64_t silence = bridge->plan.silence_seconds;
	const uint64_t boot = silence * (emulated ? EMULATED_BOOT_SILENCES : BOOT_SILENCES);

	tell_udp(bridge);
	if (bridge->held)
		return ERR_NONE;
	bridge->phase_seconds++;
	if (bridge->phase < BRIDGE_RUNNING)
		return bridge->phase_seconds <= boot
			       ? ERR_NONE
			       : GIVE_UP(bridge, EXIT_NO_WALL,
					 "the VM did not boot in %" PRIu64
					 " s; %s raise limits.handshake_seconds",
					 boot,
					 emulated ? "check its kernel, or"
						  : "if KVM cannot run guests here, use --accel "
						    "tcg; if it is only slow,");
	if (++bridge->silent_seconds > silence)
		return GIVE_UP(bridge, EXIT_BROKEN,
			       "the guest hangs: it has not answered for %" PRIu64
			       " s. It may need more --memory",
			       silence);
	if (bridge->phase == BRIDGE_FINISHING && bridge->phase_seconds > FINISH_SECONDS)
		return GIVE_UP(bridge, EXIT_LIMIT, "the guest took over %d s to send its changes",
			       FINISH_SECONDS);
	return ERR_NONE;
}

static err_t turn(struct bridge *bridge, int timeout_ms)
{
	struct pollfd watched[WATCHES] = {
		[WATCH_SUPERVISOR] = { bridge->supervisor.fd,
				       bridge->supervisor.out.len ? POLLIN | POLLOUT : POLLIN, 0 },
		[WATCH_MONITOR] = { bridge->monitor.fd, POLLIN, 0 },
		[WATCH_CONSOLE] = { bridge->console_fd, POLLIN, 0 },
		[WATCH_DNS] = { bridge->dns_fd, POLLIN, 0 },
	};
	const err_t err = vm_link_turn(bridge->link, watched, WATCHES, timeout_ms);

	if (err != ERR_NONE)
		return err == ERR_CLOSED ? explain_end(bridge)
					 : FAIL_SYS(&bridge->why, "cannot serve the guest");
	if (watched[WATCH_CONSOLE].revents)
		bridge_read_console(bridge);
	if (watched[WATCH_MONITOR].revents)
		TRY(take_link(bridge));
	if (watched[WATCH_DNS].revents)
		bridge_answer_dns(bridge);
	if (watched[WATCH_SUPERVISOR].revents)
		TRY(serve_supervisor(bridge));
	return serve_guest(bridge);
}

static void deliver_last_bytes(struct vm_link *link)
{
	const uint64_t deadline_ms = clock_ms() + LAST_BYTES_MS;

	fd_drop(&link->fd);
	link->closed = false;
	while (vm_link_has_pending(link) && clock_ms() < deadline_ms &&
	       vm_link_turn(link, NULL, 0, RESIZE_MS) == ERR_NONE)
		buf_truncate(&link->out, 0);
}

static err_t serve(struct bridge *bridge)
{
	uint64_t last_tick_ms = clock_ms();
	bool any_terminal = false;

	while (bridge->phase != BRIDGE_DONE) {
		TRY(turn(bridge, any_terminal ? RESIZE_MS : TICK_MS));
		any_terminal = bridge_follow_commands(bridge);
		if (clock_ms() - last_tick_ms >= TICK_MS) {
			last_tick_ms = clock_ms();
			TRY(tick(bridge));
		}
		if (channel_flush(&bridge->supervisor) != ERR_NONE &&
		    bridge->supervisor.out.len > MAX_UNSENT_BYTES)
			return FAIL(&bridge->why, ERR_LIMIT, "the guest floods the supervisor");
	}
	deliver_last_bytes(bridge->link);
	if (bridge->rounds.changes.failures > 0)
		return GIVE_UP(bridge, EXIT_BROKEN,
			       "%" PRIu64
			       " of the guest's changes could not be written, so its later "
			       "deletions were left out too",
			       bridge->rounds.changes.failures);
	return ERR_NONE;
}

static void tell_failure(struct bridge *bridge)
{
	struct buf *out = channel_begin(&bridge->supervisor, VM_MESSAGE_FAILED);
	const int usual = bridge->phase < BRIDGE_RUNNING ? EXIT_NO_WALL : EXIT_BROKEN;

	buf_add_u8(out, (uint8_t)(bridge->code ? bridge->code : usual));
	buf_add_string(out, bridge->why.text);
	if (bridge->rounds.changes.failures > 0)
		buf_add_string(out, buf_text(&bridge->rounds.changes.first_failure));
	else
		bridge_quote_console(bridge, out);
	channel_end(&bridge->supervisor);
}

int bridge_main(void)
{
	struct bridge bridge = { .dns_fd = -1, .console_fd = BRIDGE_CONSOLE_FD };

	(void)signal(SIGPIPE, SIG_IGN);
	vm_rounds_init(&bridge.rounds, &bridge.plan.writable, 0, -1);
	channel_init(&bridge.supervisor, BRIDGE_SUPERVISOR_FD, INIT_MAX_MESSAGE_BYTES);
	channel_init(&bridge.monitor, BRIDGE_MONITOR_FD, 0);

	const bool finished = prepare(&bridge) == ERR_NONE && serve(&bridge) == ERR_NONE;

	tell_udp(&bridge);
	if (finished)
		channel_put(&bridge.supervisor, VM_MESSAGE_FINISHED, cursor_of("", 0));
	else
		tell_failure(&bridge);

	const err_t told = channel_drain(&bridge.supervisor, NULL, 0, CLOCK_NEVER);

	vm_link_free(bridge.link);
	vm_rounds_fini(&bridge.rounds);
	bridge_plan_fini(&bridge.plan);
	buf_fini(&bridge.console);
	channel_fini(&bridge.supervisor);
	channel_fini(&bridge.monitor);
	return finished && told == ERR_NONE ? 0 : EXIT_BROKEN;
}
