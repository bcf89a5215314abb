/* The bridge's start and end, its time limits, and what it says when it fails. */
#include "tests/bridge/rig.h"

#include <sys/resource.h>

#define ALIVE(id) guest_sends(VM_ALIVE, id, ZEROS)

Test(bridge, it_packs_boots_runs_and_finishes)
{
	struct vm_start first, second;
	struct rlimit files;

	REQUIRE(!getrlimit(RLIMIT_NOFILE, &files) &&
		!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 100, files.rlim_max }));
	for (struct vm_start *start = &first; start; start = start == &first ? &second : NULL) {
		launch();
		EXPECT(signal(SIGPIPE, SIG_IGN) == SIG_IGN);
		send_plan();
		send_link(VM_MESSAGE_LINK);
		EXPECT_NUMBER(channel_fill(&rig.monitor), ERR_CLOSED);
		pass_ms(250);
		guest_sends(VM_HELLO, 0, "");

		const struct cursor frames = bytes_of(got(rig.link));

		memcpy(start, frames.at + frames.left - sizeof *start, sizeof *start);
		EXPECT(start->seconds == 1000 && start->nanoseconds == 250000000);
	}
	EXPECT(memcmp(first.entropy, second.entropy, sizeof first.entropy) != 0);
	EXPECT(!getrlimit(RLIMIT_NOFILE, &files) && files.rlim_cur == files.rlim_max);

	start();
	EXPECT_TEXT(taken(&rig.calls),
		    "init(0, 0) mksquashfs /a /b " VM_FILES_IMAGE " -noappend *init(1, 100) ");
	guest_sends(VM_CHANGE, 0, "a");
	guest_sends(VM_CONTENT, 0, "b");
	guest_sends(VM_ROUND, 0, "c");
	guest_sends(VM_ALIVE, 0, "00000002");
	pass_ms(2000);
	guest_sends(VM_ALIVE, 0, "00000001");
	pass_ms(1000);
	EXPECT_TEXT(supervisor_heard(), "udp00000002\n");
	order(VM_MESSAGE_FINISH, "");
	guest_sends(VM_ALIVE, 0, "00000003");
	writes(rig.link, bytes_of(spelt("%%%02x"
					"%s%%ff",
					VM_DONE, ZEROS)));
	EXPECT_TEXT(supervisor_heard(), "udp00000003\nfinished\n");
	EXPECT_TEXT(taken(&rig.calls), "take(a) take(b) take(c) take() fini ");
	EXPECT(exit_code() == 0 && rig.sockets_left <= 1);
}

Test(bridge, each_step_of_its_start_can_fail_with_a_reason)
{
	launch();
	order(VM_MESSAGE_PLAN, "short");
	EXPECT_TEXT(last_words(), "failed 122 the VM's bridge did not start|\n");
	launch();
	order(INIT_STATUS, "short");
	EXPECT_TEXT(last_words(), "failed 122 the VM's bridge did not start|\n");
	for (int turn = 0; turn < 2; turn++) {
		launch();
		*(turn ? &rig.cannot_pack : &rig.no_store) = true;
		send_plan();
		EXPECT_TEXT(last_words(), "failed 122 %s|\n",
			    turn ? "no disk" : "cannot open the file *");
	}
	rig.no_network = true;
	launch();
	send_plan();
	EXPECT_TEXT(last_words(), "failed 122 cannot reach the DNS stub: *");
	rig.cannot_pack = rig.no_store = rig.no_network = false;
	launch();
	send_plan();
	send_link(VM_MESSAGE_READY);
	EXPECT_TEXT(last_words(), "failed 122 the VM ended before it had booted|\n");
	for (enum bridge_phase phase = BRIDGE_STARTING; phase <= BRIDGE_RUNNING; phase++) {
		start_until(phase);
		fd_drop(&rig.link);
		EXPECT_TEXT(last_words(), "failed %s*",
			    phase == BRIDGE_RUNNING ? "124 the VM ended while"
						    : "122 the VM ended before");
	}
	start();
	note(INIT_STATUS, 0, 0, 0);
	EXPECT_TEXT(last_words(), "failed 124 the supervisor has gone|\n");
	start();
	order(INIT_SPAWN, "without its streams");
	EXPECT_TEXT(last_words(), "failed 124 the supervisor has gone|\n");
	start_until(BRIDGE_FINISHING);
	REQUIRE(!shutdown(rig.supervisor.fd, SHUT_RD));
	guest_sends(VM_DONE, 0, "");
	EXPECT_NUMBER(exit_code(), EXIT_BROKEN);
}

Test(bridge, a_frame_out_of_place_or_a_change_that_fails_ends_the_run)
{
	static const struct {
		enum bridge_phase phase;
		enum vm_frame_type type;
		int id;
		const char *body;
		err_t change_fails;
		const char *reason;
	} rows[] = {
		{ BRIDGE_BOOTING, VM_READY, 0, "!", 0, NO_SENSE },
		{ BRIDGE_STARTING, VM_HELLO, 0, "!", 0, NO_SENSE },
		{ BRIDGE_STARTING, VM_READY, 0, "", 0, NO_SENSE },
		{ BRIDGE_STARTING, VM_READY, 0, "!!", 0, NO_SENSE },
		{ BRIDGE_RUNNING, VM_HELLO, 0, "", 0, NO_SENSE },
		{ BRIDGE_RUNNING, VM_DONE, 0, "", 0, NO_SENSE },
		{ BRIDGE_RUNNING, VM_ALIVE, 0, "short", 0, NO_SENSE },
		{ BRIDGE_RUNNING, VM_LISTEN, 0, "", 0, NO_SENSE },
		{ BRIDGE_RUNNING, VM_OPEN, 1, "short", 0, NO_SENSE },
		{ BRIDGE_RUNNING, VM_OPEN, FIRST, "%00%00%7f%00%00%01", 0, NO_SENSE },
		{ BRIDGE_RUNNING, VM_STATUS, 0, ZEROS, 0, NO_SENSE },
		{ BRIDGE_RUNNING, VM_STATUS, -1, ZEROS, 0, NO_SENSE },
		{ BRIDGE_RUNNING, VM_CHANGE, 0, "", ERR_REFUSED,
		  "failed 124 *outside its workspace and home|\n" },
		{ BRIDGE_RUNNING, VM_CHANGE, 0, "", ERR_MEMORY, "failed 124 out of memory|\n" },
		{ BRIDGE_FINISHING, VM_DONE, 0, "", ERR_SYNTAX, NO_SENSE },
		{ BRIDGE_FINISHING, VM_DONE, 0, "", ERR_LIMIT, "failed 125 *raise --disk|\n" },
		{ BRIDGE_FINISHING, VM_DONE, 0, "", ERR_SYS,
		  "failed 124 cannot keep *No space left on device|\n" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		in_row(spelt("%zu", i));
		start_until(rows[i].phase);
		rig.change_fails = rows[i].change_fails;
		guest_sends(rows[i].type, rows[i].id, rows[i].body);
		EXPECT_TEXT(last_words(), "%s", rows[i].reason);
	}
	start_until(BRIDGE_FINISHING);
	rig.change_fails = ERR_NONE;
	rig.failures = 1;
	writes(rig.console, cursor_of_text("not quoted\n"));
	guest_sends(VM_DONE, 0, "");
	EXPECT_TEXT(last_words(),
		    "failed 124 1 of the guest's changes could not be written*too|the first|\n");
}

static void expect_ends_after(uint64_t ms, const char *reason)
{
	fd_drop(&rig.console);
	pass_ms(0);
	pass_ms(ms - 1);
	EXPECT_NOTHING(supervisor_heard());
	pass_ms(1);
	EXPECT_TEXT(last_words(), "failed %s|\n", reason);
}

Test(bridge, a_guest_has_only_so_long_to_boot_to_answer_and_to_finish)
{
#define HANGS "124 the guest hangs: it has not answered for 3 s*"
	start_until(BRIDGE_BOOTING);
	expect_ends_after(
		SILENCE_MS + 1000,
		"122 the VM did not boot in 3 s; *--accel tcg; * raise limits.handshake_seconds");
	rig.emulated = true;
	start_until(BRIDGE_STARTING);
	expect_ends_after(6 * SILENCE_MS + 1000,
			  "122 the VM did not boot in 18 s; check its kernel*");

	start();
	pass_ms(SILENCE_MS);
	ALIVE(0);
	note(INIT_SIGNAL, INIT_EVERYONE, SIGSTOP, 0);
	pass_ms(60000);
	note(INIT_SIGNAL, INIT_EVERYONE, SIGCONT, 0);
	EXPECT_NOTHING(guest_heard());
	expect_ends_after(SILENCE_MS + 1000, HANGS);

	start();
	pass_ms(SILENCE_MS);
	note(INIT_SIGNAL, INIT_EVERYONE, SIGSTOP, 0);
	order(VM_MESSAGE_FINISH, "");
	pass_ms(1000);
	ALIVE(0);
	ALIVE(2);
	guest_sends(VM_DNS, 1, "");
	expect_ends_after(SILENCE_MS, HANGS);

	start_until(BRIDGE_FINISHING);
	for (int turn = 0; turn < 200; turn++) {
		pass_ms(SILENCE_MS);
		guest_sends(turn % 2 ? VM_ALIVE : VM_CONTENT, 1, ZEROS);
	}
	expect_ends_after(1000, "125 the guest took over 600 s to send its changes");
}

Test(bridge, the_last_lines_of_the_console_up_to_a_cause_are_quoted)
{
	const char *const rows[][2] = {
		{ "1\n2\n\n \r\n3\n 4 \r\n5", "console: 2|console: 3|console: 4|console: 5|" },
		{ "1\n[0.1] Kernel panic\n2\n", "console: 1|console: [0.1] Kernel panic|" },
		{ "1", "console: 1|" },
		{ "postern-guest: no\n2\n", "console: postern-guest: no|" },
		{ repeated("x", 201), spelt("console: %s|", repeated("x", 200)) },
		{ spelt("lost%s", spelt("kept%s", repeated("\n", 16380))), "console: kept|" },
		{ spelt("!kept%s", repeated("\n", 16380)), "console: kept|" },
	};

	for (size_t i = 0; i < 2 * COUNT_OF(rows); i++) {
		in_row(spelt("%zu", i));
		start();
		if (i % 2 == 0)
			writes(rig.console, cursor_of_text(rows[i / 2][0]));
		guest_sends(VM_HELLO, 0, "");
		pass_ms(199);
		if (i % 2)
			writes(rig.console, cursor_of_text(rows[i / 2][0]));
		EXPECT_NOTHING(supervisor_heard());
		pass_ms(1);
		EXPECT_TEXT(supervisor_heard(), "failed *no sense|%s\n", rows[i / 2][1]);
	}
	start();
	writes(rig.console, cursor_of_text(repeated("noise\n", 50000)));
	writes(rig.console, cursor_of_text("last"));
	guest_sends(VM_HELLO, 0, "");
	EXPECT_TEXT(last_words(), "*noise|console: last|\n");
}

Test(bridge, the_last_bytes_of_a_guest_that_is_done_have_five_seconds)
{
	for (int is_read = 0; is_read < 2; is_read++) {
		int fd;
		const int out = pair(&fd);

		start();
		while (write(fd, "filler", 6) > 0)
			;
		spawn(0, INIT_OWN_SESSION, "", (int[]){ fd, fd, fd });
		guest_sends(VM_DATA, FIRST + 1, "last");
		order(VM_MESSAGE_FINISH, "");
		EXPECT_TEXT(guest_heard(), "spawn *finish 0 \n");
		writes(rig.link, bytes_of(spelt("%%%02x%s", VM_DONE, ZEROS)));
		EXPECT_TEXT(got(rig.link), "<end>");
		pass_ms(4999);
		EXPECT_NOTHING(supervisor_heard());
		if (is_read)
			EXPECT_TEXT(got(out), "*fillerlast");
		else
			pass_ms(1);
		EXPECT_TEXT(supervisor_heard(), "finished\n");
	}
}
