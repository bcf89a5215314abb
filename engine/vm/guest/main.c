/* postern-guest: the first process of a VM. It is static, since an image may have any libc. */
#include "base/clock.h"
#include "base/fd.h"
#include "base/say.h"
#include "vm/guest/guest.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/random.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/reboot.h>
#include <termios.h>
#include <unistd.h>

enum { ALIVE_MS = 500, LAST_BYTES_MS = 5000, SHORT_WAIT_MS = 20 };
/* A round shares the link and our time with the job's streams. */
enum { QUEUED_BYTES = 256 << 10, UNSERVED_MS = 5 };

void guest_die(const char *format, ...)
{
	const int error = errno;
	char text[sizeof(struct why)];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);
	(void)dprintf(STDERR_FILENO, "postern-guest: %s: %s\n", text, strerror(error));
	(void)tcdrain(STDERR_FILENO);
	(void)reboot(RB_AUTOBOOT);
	_exit(EXIT_BROKEN);
}

static void turn(struct guest *guest, struct pollfd *watched, size_t count, int timeout_ms)
{
	MUST(vm_link_turn(guest->link, watched, count, timeout_ms) == ERR_NONE, "the link failed");
}

static bool next_frame(struct guest *guest, struct vm_frame *frame)
{
	const err_t err = vm_link_next(guest->link, frame);

	MUST(err == ERR_NONE || err == ERR_SHORT, "cannot read the link");
	return err == ERR_NONE;
}

/* Once the commands have gone, only the frames of streams mean anything. */
static void turn_streams(struct guest *guest, int timeout_ms)
{
	struct vm_frame frame;

	turn(guest, NULL, 0, timeout_ms);
	while (next_frame(guest, &frame))
		;
}

static void take_start(struct cursor body)
{
	struct vm_start start;
	struct {
		int bits, len;
		uint8_t bytes[sizeof start.entropy];
	} seed = { .bits = 8 * sizeof seed.bytes, .len = sizeof seed.bytes };
	AUTO_FD int pool = open("/dev/urandom", O_WRONLY | O_CLOEXEC);

	MUST(cursor_copy(&body, sizeof start, &start) == ERR_NONE, "cannot read the time");
	memcpy(seed.bytes, start.entropy, sizeof seed.bytes);
	MUST(ioctl(pool, RNDADDENTROPY, &seed) == 0, "cannot seed the random numbers");
	MUST(clock_settime(CLOCK_REALTIME,
			   &(struct timespec){ start.seconds, start.nanoseconds }) == 0,
	     "cannot set the clock");
}

static const char *take_string(struct cursor *body)
{
	const char *text = NULL;

	MUST(cursor_string(body, &text) == ERR_NONE, "cannot read the boot configuration");
	return text;
}

static void take_settings(struct guest *guest, struct cursor body)
{
	struct vm_settings *settings = &guest->settings;

	MUST(cursor_copy(&body, sizeof *settings, settings) == ERR_NONE,
	     "cannot read the settings");
	MUST(sethostname(settings->host_name, strlen(settings->host_name)) == 0,
	     "cannot set the host name");

	const char *user = take_string(&body);

	guest_enter_root(guest, user, take_string(&body));
}

static void take_boot(struct guest *guest, enum vm_boot_kind kind, struct cursor body)
{
	const char *path;

	switch (kind) {
	case VM_BOOT_SETTINGS:
		take_settings(guest, body);
		return;
	case VM_BOOT_WRITABLE:
	case VM_BOOT_READ_ONLY:
		guest_show(guest, take_string(&body), kind == VM_BOOT_WRITABLE);
		return;
	case VM_BOOT_LINK:
		path = take_string(&body);
		guest_link(guest, path, take_string(&body));
		return;
	case VM_BOOT_FILE:
	case VM_BOOT_MORE:
		path = take_string(&body);
		guest_write_file(guest, path, body, kind == VM_BOOT_MORE);
		return;
	case VM_BOOT_NETWORK:
		guest_build_network(guest, body);
		return;
	case VM_BOOT_START:
		take_start(body);
		return;
	}
}

static void boot(struct guest *guest)
{
	struct vm_frame frame = { .id = VM_BOOT_SETTINGS };

	vm_frame_put(&guest->link->out, VM_HELLO, 0, cursor_of("", 0));
	while (frame.id != VM_BOOT_START)
		if (next_frame(guest, &frame))
			take_boot(guest, frame.id, frame.body);
		else
			turn(guest, NULL, 0, -1);
	guest_start_init(guest);
	vm_frame_put(&guest->link->out, VM_READY, 0, cursor_of(&guest->captures, 1));
}

static void tell_alive(struct guest *guest)
{
	const uint64_t udp = guest_count_udp(guest);
	const size_t begun =
		vm_frame_begin(&guest->link->out, VM_ALIVE, guest->finishing && guest->in_round);

	buf_add_u64(&guest->link->out, udp);
	vm_frame_end(&guest->link->out, begun);
	guest->alive_ms = clock_ms();
}

static void take_frames(struct guest *guest)
{
	for (struct vm_frame frame; !guest->finishing && next_frame(guest, &frame);) {
		if (frame.type == VM_FINISH) {
			guest->finishing = true;
			guest_end_commands(guest);
		} else if (frame.type == VM_SPAWN) {
			guest_spawn(guest, &frame);
		} else if (frame.type == VM_SIGNAL) {
			guest_signal(guest, frame.body);
		} else if (frame.type == VM_RESIZE) {
			guest_resize(guest, &frame);
		} else if (frame.type == VM_OPEN) {
			guest_connect(guest, &frame);
		} else if (frame.type == VM_LISTEN) {
			guest_listen(guest, (uint16_t)frame.id);
		} else if (frame.type == VM_DNS) {
			guest_answer_dns(guest, frame.body);
		}
	}
}

static void serve_job(struct guest *guest, int timeout_ms)
{
	const size_t count = guest->listeners.count;
	struct pollfd watched[LISTENERS_MAX + 1];

	guest_tell_ended(guest);
	for (size_t i = 0; i <= count; i++)
		watched[i] = (struct pollfd){ i < count ? guest->listeners.fds[i] : guest->init.fd,
					      POLLIN, 0 };
	turn(guest, watched, count + 1, timeout_ms);
	/* First, so that a command's last connection is not overtaken by its status. */
	for (size_t i = 0; i < count; i++)
		if (watched[i].revents)
			guest_accept(guest, i);
	if (watched[count].revents)
		guest_hear_init(guest);
	take_frames(guest);
}

static void serve(struct guest *guest, int timeout_ms)
{
	if (guest->finishing)
		turn_streams(guest, timeout_ms);
	else
		serve_job(guest, timeout_ms);
	guest->served_ms = clock_ms();
	if (guest->served_ms - guest->alive_ms >= ALIVE_MS)
		tell_alive(guest);
}

void guest_attend(struct guest *guest, size_t queued_bytes)
{
	const uint64_t ours_end = guest->link->sent_bytes + guest->link->out.len;

	guest->queued_bytes += queued_bytes;
	if (guest->queued_bytes >= QUEUED_BYTES) {
		guest->queued_bytes = 0;
		while (guest->link->sent_bytes < ours_end)
			serve(guest, SHORT_WAIT_MS);
	} else if (clock_ms() - guest->served_ms >= UNSERVED_MS) {
		serve(guest, 0);
	}
}

static uint64_t send_round(struct guest *guest, bool last)
{
	guest->in_round = true;

	const uint64_t due_ms = guest_send_round(guest, last);

	guest->in_round = false;
	return due_ms;
}

static void run(struct guest *guest)
{
	take_frames(guest);
	for (uint64_t due_ms = 0; !guest->finishing;)
		if (clock_ms() < due_ms)
			serve(guest, ALIVE_MS);
		else
			due_ms = send_round(guest, false);
}

static bool has_more_to_send(const struct vm_link *link)
{
	for (size_t i = 0; i < link->count; i++)
		if (link->streams[i].reading)
			return true;
	return false;
}

static void finish(struct guest *guest)
{
	const uint64_t deadline_ms = clock_ms() + LAST_BYTES_MS;

	tell_alive(guest);
	while (has_more_to_send(guest->link) && clock_ms() < deadline_ms)
		turn_streams(guest, SHORT_WAIT_MS);
	(void)send_round(guest, true);
}

int main(void)
{
	struct guest guest = { .netfilter_fd = -1, .sent.packed = true };
	const char *link_kind = getenv(VM_LINK_VARIABLE);

	if (getpid() != 1 || !link_kind) {
		say("postern-guest runs only inside a VM; use `postern box --wall vm`");
		return EXIT_USAGE;
	}
	(void)signal(SIGPIPE, SIG_IGN);
	guest.link = vm_link_new();
	MUST(guest.link, "cannot start");
	guest.link->fd = guest_find_link(link_kind);
	boot(&guest);
	run(&guest);
	finish(&guest);
	/* The host ends the VM once it has everything. */
	for (;;)
		turn_streams(&guest, -1);
}
