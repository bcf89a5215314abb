#include "changes/collector.h"

#include "base/files.h"
#include "changes/scratch.h"

err_t collector_init(struct collector *collector, int run_fd, bool stopped, struct why *why)
{
	struct grant *next = collector->grants + GIT_GRANT_COUNT;

	if (tree_make(run_fd, SCRATCH_FOLDER, 0700) != ERR_NONE)
		return FAIL_SYS(why, "cannot make a scratch folder in the run's folder");
	TRY(git_find(why, &collector->git));
	git_grant(&collector->git, collector->grants);
	/* Neither the record, nor the starting state, which tells apply where to write. */
	*next++ = (struct grant){ GRANT_READ, NULL, run_fd };
	*next++ = (struct grant){ GRANT_WRITE, SCRATCH_FOLDER, run_fd };
	if (stopped)
		*next++ = (struct grant){ GRANT_WRITE, START_TREE, run_fd };
	collector->confinement = (struct confinement){ HELPER_COLLECTOR, collector->grants,
						       (size_t)(next - collector->grants) };
	return ERR_NONE;
}
