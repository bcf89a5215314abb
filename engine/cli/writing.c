#include "cli/writing.h"

#include "base/say.h"
#include "job/state.h"
#include "live/still.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static err_t check_branch_request(const struct apply_request *request, struct why *why)
{
	if (request->from && !request->branch)
		return FAIL(why, ERR_SYNTAX, "--from needs --branch, which names where it goes");
	if (request->branch && (request->sensitive == SENSITIVE_SKIP || request->ignored ||
				request->conflicts != CONFLICT_STOP || request->path_count > 0))
		return FAIL(why, ERR_SYNTAX,
			    "--branch does not rewrite or merge commits, so it takes no paths, "
			    "--skip-sensitive, --ignored, --conflict-markers or --no-merge");
	return ERR_NONE;
}

static err_t read_request(const struct arguments *arguments, struct why *why,
			  char workspace[PATH_MAX], struct apply_request *out)
{
	const bool allow = arguments_has(arguments, "allow-sensitive");
	const bool skip = arguments_has(arguments, "skip-sensitive");
	const bool marks = arguments_has(arguments, "conflict-markers");
	const bool strict = arguments_has(arguments, "no-merge");
	const char *moved = arguments_value(arguments, "workspace");

	if (allow && skip)
		return FAIL(why, ERR_SYNTAX,
			    "give --allow-sensitive or --skip-sensitive, not both");
	if (marks && strict)
		return FAIL(why, ERR_SYNTAX, "give --conflict-markers or --no-merge, not both");
	if (moved && !realpath(moved, workspace))
		return FAIL_SYS(why, "cannot open the workspace %s", moved);
	if (moved && strcmp(workspace, "/") == 0)
		return FAIL(why, ERR_SYNTAX, "/ cannot be a workspace; name the project's folder");
	*out = (struct apply_request){
		.sensitive = allow  ? SENSITIVE_ALLOW
			     : skip ? SENSITIVE_SKIP
				    : SENSITIVE_STOP,
		.conflicts = marks    ? CONFLICT_MARK
			     : strict ? CONFLICT_NO_MERGE
				      : CONFLICT_STOP,
		.ignored = arguments_has(arguments, "ignored"),
		.paths = arguments->operands + 1,
		.path_count = arguments->operand_count - 1,
		.workspace = moved ? workspace : NULL,
		.branch = arguments_value(arguments, "branch"),
		.from = arguments_value(arguments, "from"),
	};
	return check_branch_request(out, why);
}

static err_t open_snapshot(const struct record_place *place, struct why *why, struct snapshot *out)
{
	const err_t err = changes_settle(place, why, &out->changes);

	if (err != ERR_NONE)
		return err == ERR_SYNTAX ? ERR_CLOSED : err;
	TRY(snapshot_open_saved(place->folder_fd, why, out));
	return snapshot_read(out, why);
}

static err_t take_snapshot(struct attachment *running, struct apply_request *request,
			   writing_fn *write, struct why *why, struct snapshot *out)
{
	if (request->workspace)
		return FAIL(why, ERR_SYNTAX, "--workspace needs a stopped box; stop it first");
	request->supervisor_fd = attachment_fd(running);
	TRY(attachment_lock(running, why));
	return write == apply_undo ? ERR_NONE : still_take(running, request->branch, why, out);
}

/* `running` is NULL for a stopped box. */
static int write_run(const struct run_folder *run, struct attachment *running,
		     struct apply_request request, writing_fn *write)
{
	AUTO_SNAPSHOT struct snapshot snapshot = { 0 };
	char state[PATH_MAX], usual[PATH_MAX];
	const struct record_place place = { state, run->name, run->fd };
	const char *home = state_home();
	struct why why;

	if (state_folder(&why, state) != ERR_NONE)
		return say_why(&why, EXIT_BROKEN);
	/* Then a limit on file size is an error like a full disk, and is cleaned up after. */
	(void)signal(SIGXFSZ, SIG_IGN);
	/* Another XDG_STATE_HOME for this run must not lay the usual one open. */
	if (home && snprintf(usual, sizeof usual, "%s/" STATE_BELOW_HOME, home) < PATH_MAX)
		request.usual_state_folder = usual;

	err_t err = running ? take_snapshot(running, &request, write, &why, &snapshot)
			    : open_snapshot(&place, &why, &snapshot);

	if (err == ERR_NONE)
		err = write(&place, &snapshot, &request, &why);
	if (err == ERR_NONE)
		return 0;
	return say_why(&why, err == ERR_REFUSED  ? EXIT_NO
			     : err == ERR_SYNTAX ? EXIT_USAGE
						 : EXIT_BROKEN);
}

int writing_run(const struct arguments *arguments, writing_fn *write)
{
	AUTO_RUN_FOLDER struct run_folder run = { .fd = -1 };
	AUTO_ATTACHMENT struct attachment running;
	struct apply_request request;
	char workspace[PATH_MAX];
	struct why why;

	attachment_init(&running);
	if (read_request(arguments, &why, workspace, &request) != ERR_NONE ||
	    run_folder_open(arguments->operands[0], &why, &run) != ERR_NONE)
		return say_why(&why, EXIT_USAGE);
	if (!changes_is_box(run.fd)) {
		say("%s is not a box, so it has no changes; `postern box` holds changes back",
		    run.name);
		return EXIT_USAGE;
	}

	const err_t err = attach_to_run(run.fd, &why, &running);

	if (err != ERR_REFUSED)
		return err ? say_why(&why, EXIT_NO) : write_run(&run, &running, request, write);
	if (run_folder_lock(&run, &why) != ERR_NONE) {
		say("a box cannot be %s while it starts or stops, or runs in a VM: %s",
		    write == apply_undo ? "undone" : "applied", why.text);
		return EXIT_NO;
	}
	return write_run(&run, NULL, request, write);
}
