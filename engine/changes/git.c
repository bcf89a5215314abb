#include "changes/git.h"

#include "base/child.h"
#include "base/fd.h"
#include "base/say.h"
#include "base/strings.h"
#include "base/text.h"
#include "confine/call.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_FILE_BYTES (2ULL << 30)
#define MAX_DATA_BYTES (3ULL << 30)

enum { STREAM_COUNT = 3, MAX_COMPLAINT_BYTES = 400 };

static const char *const always[] = {
	"git",
	"--no-pager",
	"--no-optional-locks",
	"--literal-pathspecs",
	"-c",
	"core.fsmonitor=",
	"-c",
	"core.hooksPath=/dev/null",
	"-c",
	"protocol.allow=never",
	"-c",
	"core.fsync=none",
	"-c",
	"core.bigFileThreshold=16m",
	"-c",
	"fastimport.unpackLimit=0",
};

static const char *const fixed_variables[] = {
	"LC_ALL=C",
	"GIT_NO_LAZY_FETCH=1",
	"GIT_ATTR_NOSYSTEM=1",
	"GIT_ALLOC_LIMIT=1g",
};

static const char *const user_variables[] = {
	"HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM",
};

static bool is_script(const char *path)
{
	AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
	char head[2];

	return read(fd, head, sizeof head) == sizeof head && memcmp(head, "#!", sizeof head) == 0;
}

static bool find_in(const char *folders, bool or_script, char out[PATH_MAX])
{
	for (const char *at = folders; at && *at; at += *at == ':') {
		const int len = (int)strcspn(at, ":");

		if (*at == '/' && snprintf(out, PATH_MAX, "%.*s/git", len, at) < PATH_MAX &&
		    access(out, X_OK) == 0 && (or_script || !is_script(out)))
			return true;
		at += len;
	}
	return false;
}

err_t git_find(struct why *why, struct git_program *out)
{
	/*
	 * A script that wraps git would find no shell where git is confined, except in Nix's store.
	 * PATH comes last, because it often leads into the checkout.
	 */
	if (!find_in("/usr/local/bin:/usr/bin:/bin", false, out->path) &&
	    !find_in(getenv("PATH"), true, out->path))
		return FAIL(why, ERR_CLOSED, "git is needed on this machine; install it");
	(void)snprintf(out->libraries, sizeof out->libraries, "%.*s/../lib",
		       (int)(strlen(out->path) - strlen("/git")), out->path);
	return ERR_NONE;
}

void git_grant(const struct git_program *git, struct grant out[GIT_GRANT_COUNT])
{
	const struct grant grants[] = {
		{ GRANT_LOAD, "/lib", 0 },
		{ GRANT_LOAD, "/lib64", 0 },
		{ GRANT_LOAD, "/usr/lib", 0 },
		{ GRANT_LOAD, "/usr/lib64", 0 },
		{ GRANT_LOAD, "/usr/local/lib", 0 },
		{ GRANT_LOAD, git->libraries, 0 },
		{ GRANT_RUN, "/nix/store", 0 },
		{ GRANT_RUN, "/gnu/store", 0 },
		{ GRANT_RUN, confine_loader_path(), 0 },
		{ GRANT_RUN, git->path, 0 },
		{ GRANT_RUN, "/usr/lib/git-core/git", 0 },
		{ GRANT_RUN, "/usr/libexec/git-core/git", 0 },
		{ GRANT_READ, "/etc/ld.so.cache", 0 },
		{ GRANT_READ, "/dev/urandom", 0 },
		{ GRANT_WRITE, "/dev/null", 0 },
	};

	_Static_assert(COUNT_OF(grants) == GIT_GRANT_COUNT, "set GIT_GRANT_COUNT");
	memcpy(out, grants, sizeof grants);
}

static err_t run(const struct git_call *call, const struct git_program *git,
		 const struct child_plan *plan, int *status)
{
	const uint64_t deadline_ms = clock_ms() + (uint64_t)GIT_MAX_SECONDS * 1000;
	char packs[PATH_MAX];
	size_t reads = 0;

	if (call->as_user || call->trusted)
		return child_run(plan, deadline_ms, status);
	while (call->reads && call->reads[reads])
		reads++;

	AUTO_FREE struct grant *grants = calloc(GIT_GRANT_COUNT + reads + 3, sizeof *grants);

	if (!grants)
		return ERR_SYS;

	struct grant *next = grants + GIT_GRANT_COUNT;

	git_grant(git, grants);
	for (size_t i = 0; i < reads; i++)
		*next++ = (struct grant){ GRANT_READ, call->reads[i], 0 };
	*next++ = (struct grant){ GRANT_READ, ".", 0 };
	*next++ = (struct grant){ GRANT_WRITE, call->git_folder, 0 };
	if (call->objects && snprintf(packs, sizeof packs, "%s/pack", call->objects) < PATH_MAX)
		*next++ = (struct grant){ GRANT_WRITE, packs, 0 };
	return confine_run(&(struct confinement){ call->sets_modes ? HELPER_COLLECTOR : HELPER_GIT,
						  grants, (size_t)(next - grants) },
			   plan, deadline_ms, status);
}

static err_t list_arguments(const struct git_call *call, const char *const *words,
			    struct strings *out)
{
	for (size_t i = 0; i < COUNT_OF(always); i++)
		TRY(strings_add(out, always[i]));
	TRY(strings_addf(out, "--git-dir=%s", call->git_folder));
	if (call->has_work_tree)
		TRY(strings_add(out, "--work-tree=."));
	for (; *words; words++)
		TRY(strings_add(out, *words));
	return ERR_NONE;
}

static err_t list_variables(const struct git_call *call, const struct git_program *git,
			    struct strings *out)
{
	/* Without /proc, the loader cannot tell where a relocatable git keeps its libraries. */
	TRY(strings_addf(out, "LD_ORIGIN_PATH=%.*s", (int)(strlen(git->path) - strlen("/git")),
			 git->path));
	for (size_t i = 0; i < COUNT_OF(fixed_variables); i++)
		TRY(strings_add(out, fixed_variables[i]));
	if (call->objects)
		TRY(strings_addf(out, "GIT_OBJECT_DIRECTORY=%s", call->objects));
	if (!call->as_user) {
		TRY(strings_add(out, "HOME=/dev/null"));
		return strings_add(out, "GIT_CONFIG_NOSYSTEM=1");
	}
	for (size_t i = 0; i < COUNT_OF(user_variables); i++) {
		const char *value = getenv(user_variables[i]);

		if (value)
			TRY(strings_addf(out, "%s=%s", user_variables[i], value));
	}
	return ERR_NONE;
}

static err_t explain(const char *verb, int status, int error_fd, struct why *why)
{
	char text[MAX_COMPLAINT_BYTES];
	const ssize_t len = pread(error_fd, text, sizeof text, 0);
	const struct cursor complaint = cursor_trim(cursor_of(text, len < 0 ? 0 : (size_t)len));

	if (WIFSIGNALED(status))
		return FAIL(why, ERR_CLOSED, "git %s died of signal %d", verb, WTERMSIG(status));
	for (size_t i = 0; i < sizeof text; i++)
		text[i] = (ssize_t)i < len && text[i] != '\n' ? text[i] : ' ';
	return FAIL(why, WEXITSTATUS(status) == EXIT_NO_WALL ? ERR_CLOSED : ERR_REFUSED,
		    "git %s failed: %.*s", verb, CURSOR_ARGS(complaint));
}

static const char *verb_of(const char *const *words)
{
	while (strcmp(*words, "-c") == 0)
		words += 2;
	return *words;
}

static err_t run_and_wait(const struct git_call *call, const char *const *words,
			  const int streams[STREAM_COUNT], struct why *why)
{
	AUTO_STRINGS struct strings argv = { 0 };
	AUTO_STRINGS struct strings envp = { 0 };
	const char *verb = verb_of(words);
	struct git_program git;
	int status;

	TRY(git_find(why, &git));
	if (list_arguments(call, words, &argv) != ERR_NONE ||
	    list_variables(call, &git, &envp) != ERR_NONE)
		return FAIL_MEMORY(why);

	const struct child_plan plan = {
		.path = git.path,
		.argv = argv.items,
		.envp = envp.items,
		.streams = { streams[0], streams[1], streams[2] },
		.folder_fd = call->folder_fd,
		.max_file_bytes = MAX_FILE_BYTES,
		.max_data_bytes = call->as_user ? 0 : MAX_DATA_BYTES,
		.dies_with_us = true,
	};
	const err_t err = run(call, &git, &plan, &status);

	if (err == ERR_LIMIT)
		return FAIL(why, err, "git %s took over %d seconds", verb, GIT_MAX_SECONDS);
	if (err != ERR_NONE)
		return FAIL_SYS(why, "cannot run %s", git.path);
	if (WIFEXITED(status) && WEXITSTATUS(status) <= call->may_say_no)
		return ERR_NONE;
	return explain(verb, status, streams[STDERR_FILENO], why);
}

/* Files, not pipes, so that neither side can wait for the other. */
err_t git_run(const struct git_call *call, const char *const *words, struct why *why)
{
	AUTO_FD int input = memfd_create("git-input", MFD_CLOEXEC);
	AUTO_FD int output = memfd_create("git-output", MFD_CLOEXEC);
	AUTO_FD int errors = memfd_create("git-errors", MFD_CLOEXEC);
	const int streams[] = { call->input_fd ? call->input_fd : input,
				call->output_fd ? call->output_fd : output, errors };

	if (input < 0 || output < 0 || errors < 0 || fd_write_all(input, call->input) != ERR_NONE ||
	    lseek(streams[STDIN_FILENO], 0, SEEK_SET) < 0)
		return FAIL_SYS(why, "cannot prepare to run git");
	TRY(run_and_wait(call, words, streams, why));
	if (call->output && (lseek(output, 0, SEEK_SET) < 0 ||
			     fd_read_all(output, GIT_MAX_OUTPUT_BYTES, call->output) != ERR_NONE))
		return FAIL_SYS(why, "cannot read the answer of git %s", verb_of(words));
	return ERR_NONE;
}
