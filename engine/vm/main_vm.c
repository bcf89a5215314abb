/* postern-vm: the two processes that a VM has on the host, each behind a wall. */
#include "base/say.h"
#include "vm/bridge/bridge.h"
#include "vm/monitor/monitor.h"

int main(int argc, char **argv)
{
	if (argc == 2 && strcmp(argv[1], "bridge") == 0)
		return bridge_main();
	if (argc == 2 && strcmp(argv[1], "monitor") == 0)
		return monitor_main();
	say("postern-vm is a helper; run `postern box --wall vm` instead");
	return EXIT_USAGE;
}
