/* The guest's connections and lookups, its visitors, and forwarded ports. */
#include "tests/bridge/rig.h"

static int guest_dials(int id)
{
	struct sockaddr_in at;
	AUTO_FD int listener = on_loopback(SOCK_STREAM, &at);
	AUTO_BUF struct buf frame = { 0 };

	vm_target_put(&frame, (uint32_t)id,
		      (struct vm_target){ cursor_of(&at.sin_addr, 4), ntohs(at.sin_port) });
	writes(rig.link, buf_view(&frame));
	return accept4(listener, NULL, NULL, SOCK_NONBLOCK);
}

Test(network, a_guests_connections_and_questions_are_repeated, .init = start)
{
	const int door = guest_dials(7);
	struct sockaddr_in from;
	socklen_t len = sizeof from;
	char bytes[8192];

	guest_sends(VM_DATA, 7, "up");
	writes(door, cursor_of_text("down"));
	EXPECT_TEXT(got(door), "up");
	EXPECT_TEXT(guest_heard(), "data 7 down\n");
	guest_sends(VM_DNS, 0, repeated("q", 4097));
	guest_sends(VM_DNS, 0, repeated("q", 4096));
	EXPECT_NUMBER(recvfrom(rig.dns, bytes, sizeof bytes, 0, &from, &len), 4096);
	for (size_t size = 1; size <= 2; size++)
		REQUIRE(sendto(rig.dns, "aa", size, 0, &from, len) > 0);
	pass_ms(0);
	EXPECT_TEXT(guest_heard(), "dns 0 a\ndns 0 aa\n");
	EXPECT(guest_dials(7) < 0);
	EXPECT_TEXT(last_words(), NO_SENSE);
}

Test(network, a_visitor_reaches_only_a_running_guest)
{
	for (enum bridge_phase phase = BRIDGE_STARTING; phase <= BRIDGE_FINISHING; phase += 2) {
		start_until(phase);
		order(INIT_REACH, "portaddr");
		note(INIT_MAKE, 8, INIT_FORWARD_SOCKETS, 80);
		EXPECT_TEXT(supervisor_heard(), "made 0 0 0\nmade 8 0 %d\n", EBUSY);
		EXPECT(rig.supervisor.fd_count == 0 && !*guest_heard());
	}
	start();
	rig.no_network = true;
	order(INIT_REACH, "poaddr");
	EXPECT_TEXT(supervisor_heard(), "made 0 0 0\n");
	rig.no_network = false;
	order(INIT_REACH, "poaddr");
	EXPECT_TEXT(supervisor_heard(), "made 0 2 0\n");
	EXPECT(rig.supervisor.fd_count == 2 && descriptors_held("socket") == 4);
	writes(rig.supervisor.fds[1], cursor_of_text("hello"));
	EXPECT_TEXT(guest_heard(), "open h1 poaddr\ndata h1 hello\n");
}

Test(network, a_port_is_forwarded_once_the_guest_listens_on_it, .init = start)
{
	static const int answers[][2] = { { EADDRINUSE, EADDRINUSE }, { ENOENT, EIO }, { 0, 0 } };

	for (size_t i = 0; i < COUNT_OF(answers); i++) {
		note(INIT_MAKE, 8, INIT_FORWARD_SOCKETS, 80);
		note(INIT_MAKE, 9, INIT_FORWARD_SOCKETS, 81);
		EXPECT_TEXT(guest_heard(), "listen 80 \n");
		EXPECT_TEXT(supervisor_heard(), "made 9 0 %d\n", EBUSY);
		guest_sends(VM_LISTEN, answers[i][0], "");
		EXPECT_TEXT(supervisor_heard(), "made 8 %s\n",
			    answers[i][0] ? spelt("0 %d", answers[i][1]) : "*");
		EXPECT_NUMBER(rig.supervisor.fd_count > 0, !answers[i][0]);
	}
	note(INIT_SIGNAL, 1, INIT_FORWARD_SOCKETS, 0);
	EXPECT_TEXT(guest_heard(), "signal *");
}
