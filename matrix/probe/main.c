#include "probe.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

const char *outcome(long result)
{
	return result < 0 ? strerrorname_np(errno) : "ok";
}

int main(int argc, char **argv)
{
	const struct verb *const tables[] = { network_verbs,  proxy_verbs, local_verbs,
					      mediator_verbs, call_verbs,  NULL };

	(void)signal(SIGPIPE, SIG_IGN);
	for (size_t i = 0; argc > 1 && tables[i]; i++)
		for (const struct verb *verb = tables[i]; verb->name; verb++)
			if (!strcmp(argv[1], verb->name) && argc - 2 == verb->argument_count)
				return puts(verb->run(argv + 2)) < 0;
	(void)fputs("probe: no such verb, or the wrong number of arguments\n", stderr);
	return 2;
}
