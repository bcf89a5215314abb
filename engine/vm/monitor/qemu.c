/* QEMU's smallest machine. The link is a virtio serial port, joined to a socket pair. */
#include "base/fd.h"
#include "vm/boot.h"
#include "vm/monitor/monitor.h"
#include "vm/tool.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#ifdef __x86_64__
#define PROGRAM "qemu-system-x86_64"
#define PACKAGE "qemu-system-x86"
#define MACHINE "microvm"
#define CONSOLE "ttyS0"
/* With ERMS the guest copies with `rep movsb`, which QEMU emulates byte by byte. */
#define EMULATED_CPU "max,erms=off"
#else
#define PROGRAM "qemu-system-aarch64"
#define PACKAGE "qemu-system-arm"
#define MACHINE "virt,gic-version=max"
#define CONSOLE "ttyAMA0"
#define EMULATED_CPU "cortex-a72"
#endif

#ifdef __x86_64__
enum { SAMPLE_NS = 5000000, SAMPLES = 8 };

struct moment {
	int64_t ns, cycles;
};

/* The best of several, in case we lose the processor between the two clocks. */
static struct moment moment_now(void)
{
	struct moment best = { 0 };
	uint64_t least_gap = UINT64_MAX;

	for (unsigned i = 0; i < SAMPLES; i++) {
		const uint64_t before = __builtin_ia32_rdtsc();
		struct timespec now = { 0 };

		(void)clock_gettime(CLOCK_MONOTONIC_RAW, &now);

		const uint64_t gap = __builtin_ia32_rdtsc() - before;

		if (gap < least_gap)
			best = (struct moment){ now.tv_sec * 1000000000 + now.tv_nsec,
						(int64_t)before };
		least_gap = gap < least_gap ? gap : least_gap;
	}
	return best;
}

/* An emulated guest reads the host's counter, and hangs as it tries to find its rate. */
static void add_clock_rate(struct buf *arguments)
{
	const struct moment first = moment_now();

	(void)nanosleep(&(struct timespec){ .tv_nsec = SAMPLE_NS }, NULL);

	const struct moment last = moment_now();

	buf_addf(arguments, " tsc_early_khz=%" PRId64 " tsc=reliable no_timer_check",
		 (last.cycles - first.cycles) * 1000000 / (last.ns - first.ns));
}
#else
static void add_clock_rate(UNUSED struct buf *arguments)
{
}
#endif

static err_t add_machine(const struct vm_machine *machine, struct strings *argv)
{
	AUTO_BUF struct buf arguments = { 0 };

	buf_add_text(&arguments, VM_KERNEL_ARGUMENTS
		     " console=" CONSOLE " reboot=t " VM_LINK_VARIABLE "=" VM_LINK_PORT);
	if (machine->emulated)
		add_clock_rate(&arguments);
	TRY(buf_status(&arguments));
	/* clang-format off */
	TRY(vm_tool_add(argv, (const char *[]){
		machine->program, "-no-user-config", "-nodefaults", "-no-reboot",
		"-machine", MACHINE,
		"-accel", machine->emulated ? "tcg" : "kvm",
		"-cpu", machine->emulated ? EMULATED_CPU : "host",
		"-nic", "none",
		"-display", "none",
		"-serial", "stdio",
		"-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny",
		"-kernel", VM_KERNEL,
		"-initrd", VM_INITRAMFS,
		"-append", buf_text(&arguments),
		"-smp", NULL }));
	/* clang-format on */
	TRY(strings_addf(argv, "%" PRIu64, machine->cpus));
	TRY(strings_add(argv, "-m"));
	return strings_addf(argv, "%" PRIu64 "M", machine->memory_mib);
}

static err_t add_devices(int link_fd, struct strings *argv)
{
	static const char *const names[] = VM_DISK_NAMES, *const images[] = VM_DISK_IMAGES;

	for (size_t i = 0; i < VM_DISKS; i++) {
		TRY(strings_add(argv, "-drive"));
		TRY(strings_addf(argv, "id=%s,file=%s,format=raw,if=none,%s", names[i], images[i],
				 i == VM_SCRATCH_DISK ? "cache=unsafe,werror=report"
						      : "readonly=on,file.locking=off"));
		TRY(strings_add(argv, "-device"));
		TRY(strings_addf(argv, "virtio-blk-device,drive=%s,serial=%s", names[i], names[i]));
	}
	TRY(strings_add(argv, "-chardev"));
	TRY(strings_addf(argv, "socket,id=link,fd=%d", link_fd));
	return vm_tool_add(argv,
			   (const char *[]){ "-device", "virtio-serial-device,max_ports=2",
					     "-device", "virtserialport,chardev=link,nr=1", NULL });
}

static err_t launch(const struct vm_machine *machine, struct channel *bridge, struct why *why)
{
	AUTO_STRINGS struct strings argv = { 0 };
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return FAIL_SYS(why, "cannot make the guest's link");

	AUTO_FD int for_bridge = pair[0];
	AUTO_FD int for_guest = pair[1];

	if (add_machine(machine, &argv) != ERR_NONE || add_devices(for_guest, &argv) != ERR_NONE)
		return FAIL_MEMORY(why);
	TRY(monitor_hand_over(bridge, for_bridge, why));
	if (fcntl(for_guest, F_SETFD, 0) == 0)
		execv(machine->program, argv.items);
	return FAIL_SYS(why, "cannot start %s", machine->program);
}

const struct launcher launcher_qemu = { PROGRAM, PACKAGE, launch };
