#include "cli/latest.h"

#include "agent/agent.h"
#include "base/files.h"
#include "base/say.h"
#include "changes/start.h"

#include <unistd.h>

/* `top` is that of the repository around `here`: a box of a folder above it is another project's.
 */
static bool fits(const struct run_folder *run, enum default_run kind, const char *here,
		 const char *top)
{
	AUTO_BUF struct buf workspace = { 0 };

	return start_read_workspace(run->fd, &workspace) == ERR_NONE &&
	       path_within(here, buf_text(&workspace)) && path_within(buf_text(&workspace), top) &&
	       (kind != LATEST_RUNNING || run_folder_is_live(run));
}

err_t latest_run(enum default_run kind, struct why *why, char out[RUN_NAME_SIZE])
{
	AUTO_STRINGS struct strings names = { 0 };
	char here[PATH_MAX], top[PATH_MAX];

	if (!getcwd(here, sizeof here))
		return FAIL(why, ERR_REFUSED, "the current folder has gone; name the run");
	agent_find_repository(here, top);
	TRY(state_list_runs(why, &names));
	for (size_t i = names.count; i-- > 0;) {
		AUTO_RUN_FOLDER struct run_folder run = { .fd = -1 };

		if (run_folder_open(names.items[i], why, &run) != ERR_NONE ||
		    !fits(&run, kind, here, top))
			continue;
		memcpy(out, run.name, RUN_NAME_SIZE);
		if (isatty(STDERR_FILENO))
			say("taking %s, the latest box of this workspace", run.name);
		return ERR_NONE;
	}
	return FAIL(why, ERR_REFUSED,
		    "an argument is missing, and this workspace has no %sbox; name a run that "
		    "`postern ls` lists",
		    kind == LATEST_RUNNING ? "running " : "");
}
