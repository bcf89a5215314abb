#include "base/fd.h"
#include "wall/network.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BUILT, REFUSED, BROKEN, NO_NAMESPACES };

static int exit_code_of(pid_t child)
{
	int status;

	return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status)
									: BROKEN;
}

/* As root of new namespaces, so that `ip` keeps its capabilities. Nothing is sent. */
static int build_in_child(bool second_interface)
{
	const struct port_map none = { 0 };
	struct network network;
	struct why why;
	char map[32];

	(void)snprintf(map, sizeof map, "0 %u 1", geteuid());
	if (unshare(CLONE_NEWUSER | CLONE_NEWNET) < 0 ||
	    fd_write_file(AT_FDCWD, "/proc/self/uid_map", map))
		return NO_NAMESPACES;

	const pid_t adder = second_interface ? fork() : -1;

	if (adder == 0) {
		execl("/bin/ip", "ip", "link", "add", "second", "type", "veth", (char *)NULL);
		_exit(BROKEN);
	}
	if (second_interface && exit_code_of(adder) != 0)
		return NO_NAMESPACES;

	const err_t err = network_build(&none, &why, &network);

	if (err == ERR_REFUSED && strstr(why.text, "other than loopback") &&
	    network.listeners.count == 0)
		return REFUSED;
	return err == ERR_NONE ? BUILT : BROKEN;
}

static int build(bool second_interface)
{
	const pid_t child = fork();

	if (child == 0)
		_exit(build_in_child(second_interface));
	return exit_code_of(child);
}

Test(network, a_second_interface_stops_the_wall)
{
	const int alone = build(false), beside_another = build(true);

	if (alone == NO_NAMESPACES || beside_another == NO_NAMESPACES)
		cr_skip_test("this program may not make user namespaces with a veth pair here");
	cr_expect_eq(alone, BUILT);
	cr_expect_eq(beside_another, REFUSED);
}
