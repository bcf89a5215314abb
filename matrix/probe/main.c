#include "probe.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

const char *outcome(long result)
{
	return result < 0 ? strerrorname_np(errno) : "ok";
}

/* The judge's proof that the job ran, and where. */
static const char *witness(char **arguments)
{
	static char line[128];
	char place[64] = "";

	(void)!readlink("/proc/self/ns/net", place, sizeof place - 1);
	(void)snprintf(line, sizeof line, "%s %s", arguments[0], place);
	return line;
}

int main(int argc, char **argv)
{
	static const struct verb own_verbs[] = { { "witness", 1, witness }, { 0 } };
	const struct verb *const tables[] = { own_verbs,   network_verbs,  proxy_verbs,
					      local_verbs, mediator_verbs, call_verbs,
					      NULL };

	(void)signal(SIGPIPE, SIG_IGN);
	for (size_t i = 0; argc > 1 && tables[i]; i++)
		for (const struct verb *verb = tables[i]; verb->name; verb++)
			if (!strcmp(argv[1], verb->name) && argc - 2 == verb->argument_count)
				return puts(verb->run(argv + 2)) < 0;
	(void)fputs("probe: no such verb, or the wrong number of arguments\n", stderr);
	return 2;
}
