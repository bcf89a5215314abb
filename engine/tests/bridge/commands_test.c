/* Commands in the guest: their streams, terminals, signals and ends. */
#include "tests/bridge/rig.h"

#include <sys/ioctl.h>
#include <sys/wait.h>

static const char *spawned(void)
{
	return spelt("%d%d%d%s%s %dx%d", rig.spawn.stream_of[0], rig.spawn.stream_of[1],
		     rig.spawn.stream_of[2], rig.spawn.has_terminal ? " terminal" : "",
		     rig.spawn.has_settings ? " settings" : "", rig.spawn.rows, rig.spawn.columns);
}

static void guest_reports(int id, int wait_status)
{
	AUTO_BUF struct buf frame = { 0 };

	vm_status_put(&frame, (uint32_t)id, (struct vm_status){ (uint32_t)wait_status, 0 });
	writes(rig.link, buf_view(&frame));
}

Test(commands, each_stream_has_its_own_id_and_a_status_follows_the_output, .init = start)
{
	int theirs[3];
	const int in = pair(&theirs[0]), out = pair(&theirs[1]), errors = pair(&theirs[2]);

	spawn(5, INIT_OWN_SESSION, "word", theirs);
	EXPECT_TEXT(guest_heard(), "spawn h1 *word*");
	EXPECT_TEXT(spawned(), "012 0x0");
	spawn(6, INIT_OWN_SESSION, "", (int[]){ theirs[2], theirs[2], theirs[2] });
	EXPECT_TEXT(guest_heard(), "spawn h4 *");
	EXPECT_TEXT(spawned(), "011 0x0");
	writes(in, cursor_of_text("in"));
	writes(out, cursor_of_text("never read"));
	EXPECT_TEXT(guest_heard(), "data h1 in\n");
	guest_sends(VM_DATA, FIRST, "never written");
	guest_sends(VM_DATA, FIRST + 2, "errors");
	EXPECT_TEXT(spelt("%s%s", got(in), got(errors)), "errors");

	/* Its caller's descriptors block, and a full one must not hold up the bridge. */
	while (write(theirs[1], "filler", 6) > 0)
		;
	REQUIRE(!fcntl(theirs[1], F_SETFL, 0));
	guest_sends(VM_DATA, FIRST + 1, "out");
	guest_reports(5, W_STOPCODE(SIGTSTP));
	guest_reports(5, W_EXITCODE(1, 0));
	EXPECT_TEXT(supervisor_heard(), "status 5 %d 0\n", W_STOPCODE(SIGTSTP));
	EXPECT_TEXT(got(out), "*fillerout");
	EXPECT_TEXT(supervisor_heard(), "status 5 256 0\n");

	note(INIT_SIGNAL, 6, SIGSTOP, 0);
	note(INIT_SIGNAL, INIT_EVERYONE, SIGTERM, 0);
	note(INIT_SIGNAL, INIT_EVERYONE, SIGKILL, 0);
	EXPECT_TEXT(guest_heard(), "signal 0 %%00%%00%%00%%06*\nsignal 0 %%ff*\nsignal 0 %%ff*\n");
	writes(rig.link,
	       bytes_of(spelt("%%%02x%%00%%00%%00%%06%%00%%00%%00%%08%s%%%02x%%ff%%ff%%ff%%"
			      "ff%%00%%00%%00%%08%s",
			      VM_STATUS, ZEROS, VM_STATUS, ZEROS)));
	EXPECT_TEXT(supervisor_heard(), "status 6 0 0\nstatus -1 0 0\n");
}

Test(commands, a_guest_reports_each_end_once_and_nothing_unasked)
{
	int fd;

	(void)pair(&fd);
	for (int way = 0; way < 4; way++) {
		in_row(spelt("%d", way));
		start();
		spawn(5, INIT_OWN_SESSION, "", (int[]){ fd, fd, fd });
		note(INIT_SIGNAL, way == 0 ? 5 : INIT_EVERYONE, way == 1 ? SIGKILL : SIGTERM, 0);
		if (way < 2)
			guest_reports(-1, 0);
		else if (way == 2)
			guest_sends(VM_STATUS, 5, "short");
		else
			writes(rig.link,
			       bytes_of(repeated(spelt("%%%02x%%00%%00%%00%%05%%00%%00%%00%%08%s",
						       VM_STATUS, ZEROS),
						 2)));
		EXPECT_TEXT(last_words(), NO_SENSE);
	}
}

Test(commands, their_size_their_number_and_their_reports_have_limits, .init = start)
{
	AUTO_BUF struct buf frames = { 0 };
	int fd;

	(void)pair(&fd);
	init_spawn_put(&rig.supervisor,
		       &(struct init_spawn){ .folder = "/", .argv = { (char *[]){ "" }, 1, 1 } });

	const size_t room = VM_FRAME_MAX_BYTES - sizeof rig.spawn - (rig.supervisor.out.len - 5);

	buf_fini(&rig.supervisor.out);
	spawn(0, INIT_OWN_SESSION, repeated("w", room + 1), (int[]){ fd, fd, fd });
	EXPECT_TEXT(supervisor_heard(), "status 0 %d %d\n", W_EXITCODE(EXIT_CANNOT_RUN, 0), E2BIG);
	for (uint32_t id = 0; id <= INIT_MAX_COMMANDS; id++)
		spawn(id, INIT_OWN_SESSION, repeated("w", id ? 0 : room), (int[]){ fd, fd, fd });
	EXPECT_TEXT(supervisor_heard(), "status 256 %d %d\n", W_EXITCODE(EXIT_CANNOT_RUN, 0),
		    EAGAIN);
	EXPECT_NUMBER(descriptors_held("socket"), 3 + 2 * INIT_MAX_COMMANDS);

	/* Each takes 17 bytes, of which 1 MiB may wait. */
	for (int i = 0; i < 50000; i++)
		vm_status_put(&frames, 0, (struct vm_status){ W_STOPCODE(SIGTSTP), 0 });
	writes(rig.link, buf_view(&frames));
	EXPECT_NUMBER(strlen(supervisor_heard()), 50000 * strlen("status 0 5247 0\n"));
	writes(rig.link, buf_view(&frames));
	writes(rig.link, buf_view(&frames));
	fd_drop(&rig.console);
	pass_ms(0);
	EXPECT_TEXT(supervisor_heard(), "*failed 124 the guest floods the supervisor|\n");
}

static bool is_cooked(int terminal)
{
	struct termios settings;

	REQUIRE(!tcgetattr(terminal, &settings));
	return settings.c_lflag & ICANON;
}

static void resize(int terminal, uint16_t rows, uint16_t columns)
{
	REQUIRE(!ioctl(terminal, TIOCSWINSZ, &(struct winsize){ rows, columns, 0, 0 }));
	pass_ms(100);
}

Test(commands, a_terminal_is_made_raw_shared_and_followed_in_size)
{
	int terminal[2], other;

	launch();
	note(INIT_MAKE, 9, INIT_TERMINAL, 0);
	EXPECT_TEXT(supervisor_heard(), "made 9 2 0\n");
	EXPECT(!is_cooked(rig.supervisor.fds[1]));

	start();
	init_open_terminal(terminal);
	(void)pair(&other);
	resize(terminal[0], 24, 80);

	const int end = terminal[1];

	spawn(1, INIT_SHARED_SESSION, "", (int[]){ end, end, other });
	EXPECT_TEXT(guest_heard(), "spawn h1 *");
	EXPECT_TEXT(spawned(), "012 0x0");
	EXPECT(is_cooked(end) && !(fcntl(end, F_GETFL) & O_NONBLOCK));
	EXPECT_NUMBER(rig.opened_with, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	EXPECT_NUMBER(descriptors_held("/dev/pts/"), 2);
	rig.opened_with = 0;
	spawn(2, INIT_FOREGROUND, "", (int[]){ end, other, end });
	EXPECT_TEXT(guest_heard(), "spawn h4 *%%00\n");
	EXPECT_TEXT(spawned(), "010 terminal settings 24x80");
	EXPECT(!is_cooked(end) && fcntl(end, F_GETFL) & O_NONBLOCK);
	pass_ms(100);
	EXPECT_NOTHING(guest_heard());
	resize(terminal[0], 33, 80);
	resize(terminal[0], 33, 81);
	pass_ms(100);
	EXPECT_TEXT(guest_heard(), "resize h4 %%00!%%00P\nresize h4 %%00!%%00Q\n");
	guest_sends(VM_RESET, FIRST + 3, "");
	resize(terminal[0], 1, 1);
	EXPECT_NOTHING(guest_heard());
	spawn(3, INIT_OWN_SESSION, "", (int[]){ end, end, end });
	EXPECT_TEXT(guest_heard(), "spawn h7 *");
	EXPECT_TEXT(spawned(), "000 terminal 1x1");
	spawn(4, INIT_OWN_SESSION, "", (int[]){ other, end, end });
	EXPECT(*guest_heard() && !rig.spawn.has_terminal && rig.opened_with == 0);
}

Test(commands, new_streams_pass_over_those_in_use_and_never_wrap_around)
{
	struct bridge bridge = { .link = vm_link_new(), .last_stream = UINT32_MAX - 2 };

	EXPECT_NUMBER(bridge_new_streams(&bridge, 3), VM_HOST_STREAM);
	vm_link_add(bridge.link, VM_HOST_STREAM + 5, dup(STDERR_FILENO), VM_WRITES);
	EXPECT_NUMBER(bridge_new_streams(&bridge, 3), VM_HOST_STREAM + 6);
	vm_link_free(bridge.link);
}
