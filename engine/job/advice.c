/* For a job that failed: what the wall refused it, and what to do about that. */
#include "base/fd.h"
#include "job/supervisor.h"
#include "policy/decide.h"
#include "wall/capture.h"
#include "wall/refusals.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

enum { MAX_SOCKET_LIST_BYTES = 16 << 20 };

#define IN_A_VM "a job that needs it can run with --wall vm"
#define OPENS_ALL "--allow-unix-sockets, which opens this machine's sockets too"

/* `kinds` are names of wall/refusals.c, each between spaces. The last row takes all the rest. */
static const struct advice {
	const char *kinds, *what, *remedy;
} advice[] = {
	{ " connect.outside ", "a Unix socket outside",
	  "to allow all of them: --allow-unix-sockets" },
	{ " socket.unix ", "a Unix socket", "`postern doctor` says why; to allow it: " OPENS_ALL },
	{ " socket.unix_datagram socketpair.datagram ", "a Unix datagram socket",
	  "on this kernel that takes a box with no --cache, or " OPENS_ALL },
	{ " connect.unreadable_program ", "a connection to a program whose file cannot be read",
	  "make it readable, or add " OPENS_ALL },
	{ " user_namespace ", "a user namespace", "to allow it: --allow-user-namespaces" },
	{ " mount_namespace mount umount2 pivot_root open_tree move_mount mount_setattr fsopen "
	  "fspick setns ",
	  "mounts of the job's own", "turn off the tool's own sandbox, or use --wall vm" },
	{ " socket.raw socket.packet ", "a raw socket",
	  "only TCP gets out, so try a host with curl rather than ping" },
	{ " foreign_architecture ", "a 32-bit program's calls", "use a 64-bit build" },
	{ " io_uring_setup io_uring_enter io_uring_register ", "io_uring",
	  "most programs carry on without it, and " IN_A_VM },
	{ " add_key request_key keyctl ", "the kernel's keyring",
	  "give a box its keys with --secret" },
	{ NULL, "a system call", "no flag allows it, but " IN_A_VM },
};

static const struct advice *advice_for(const char *kind)
{
	const struct advice *row = advice;
	char word[64];

	(void)snprintf(word, sizeof word, " %s ", kind);
	while (row->kinds && !strstr(row->kinds, word))
		row++;
	return row;
}

static err_t add_calls(const struct job *job, const struct advice *row, struct strings *lines)
{
	AUTO_STRINGS struct strings seen = { 0 };
	AUTO_BUF struct buf names = { 0 };

	for (size_t kind = 0; kind < refusal_count; kind++) {
		const char *name = filter_kind_name(kind);

		if (job->refused_in_all[kind] == 0 || advice_for(name) != row ||
		    strings_has(&seen, name))
			continue;
		buf_addf(&names, "%s%s", seen.count > 0 ? ", " : "", name);
		TRY(strings_add(&seen, name));
	}
	if (seen.count == 0)
		return ERR_NONE;
	return strings_addf(lines, "the wall refused %s (%s); %s", row->what, buf_text(&names),
			    row->remedy);
}

/* proc_net_tcp(5): an address, the port, no peer, and the state of a listener. */
static bool listens_on_loopback(const char *sockets, uint16_t port)
{
	static const uint8_t address_ends[][4] = { { 127, 0, 0, 1 }, { 0, 0, 0, 1 }, { 0 } };
	static const int peer_digits[] = { 8, 32 };
	char row[64];

	for (size_t i = 0; i < COUNT_OF(address_ends); i++)
		for (size_t family = 0; family < COUNT_OF(peer_digits); family++) {
			uint32_t end;

			memcpy(&end, address_ends[i], sizeof end);
			(void)snprintf(row, sizeof row, "%08" PRIX32 ":%04X %0*d:0000 0A", end,
				       port, peer_digits[family], 0);
			if (strstr(sockets, row))
				return true;
		}
	return false;
}

/* Only where the job would have got through outside, so a server of its own gets no such hint. */
static err_t add_ports(const struct job *job, struct strings *lines)
{
	AUTO_BUF struct buf sockets = { 0 };
	struct closed_ports closed = { 0 };
	const int fd = job->wall.network.capture_fd;

	if (fd < 0 || capture_list_closed_ports(fd, &closed) != ERR_NONE || closed.count == 0)
		return ERR_NONE;
	(void)!fd_read_file(AT_FDCWD, "/proc/net/tcp", MAX_SOCKET_LIST_BYTES, &sockets);
	(void)!fd_read_file(AT_FDCWD, "/proc/net/tcp6", MAX_SOCKET_LIST_BYTES, &sockets);
	for (size_t i = 0, said = 0; i < closed.count && said < POLICY_MAX_PORTS; i++) {
		const uint16_t port = closed.items[i];

		if (port_map_leads_to(&job->policy->publish, port) ||
		    !listens_on_loopback(buf_text(&sockets), port))
			continue;
		said++;
		TRY(strings_addf(
			lines,
			"the job has its own localhost, and found nobody on port %u there; to "
			"reach this machine's: --forward %u",
			port, port));
	}
	return ERR_NONE;
}

err_t advice_add(const struct job *job, uint64_t blocked, struct strings *lines)
{
	uint64_t by_wall = job->udp_reported;

	for (size_t kind = 0; kind < refusal_count; kind++)
		by_wall += job->refused_in_all[kind];
	for (size_t i = 0; i < COUNT_OF(advice); i++)
		TRY(add_calls(job, &advice[i], lines));
	if (job->udp_reported > 0)
		TRY(strings_add(lines,
				"the wall refused UDP (udp); only TCP gets out, so switch the "
				"tool to that, or turn off its QUIC"));
	if (blocked > by_wall)
		TRY(strings_add(lines,
				"the doors turned away requests that were malformed or over a "
				"limit, as wall.blocked in the record says; [limits] in the policy "
				"raises connections, names and handshake_seconds"));
	return add_ports(job, lines);
}
