#include "wall/scope.h"

#include "base/child.h"
#include "base/fd.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Not from PATH, where a job behind the net wall could have put a program of that name. */
#define BUSCTL "/usr/bin/busctl"

enum { MAX_TEXT_BYTES = 1 << 16, POLL_MS = 2 };

/* org.freedesktop.systemd1(5). `words` end with NULL, and `more` follow them. */
static err_t call_manager(const struct scope *scope, const char *const *words,
			  const struct strings *more)
{
	static const char *const head[] = { "busctl",
					    "--user",
					    "call",
					    "org.freedesktop.systemd1",
					    "/org/freedesktop/systemd1",
					    "org.freedesktop.systemd1.Manager" };
	const char *runtime_folder = getenv("XDG_RUNTIME_DIR");
	AUTO_STRINGS struct strings argv = { 0 };
	AUTO_STRINGS struct strings envp = { 0 };
	int status;

	/* Root needs no help, and a job of root's could have replaced even this program. */
	if (!runtime_folder || geteuid() == 0)
		return ERR_CLOSED;
	TRY(strings_addf(&envp, "XDG_RUNTIME_DIR=%s", runtime_folder));
	for (size_t i = 0; i < COUNT_OF(head); i++)
		TRY(strings_add(&argv, head[i]));
	for (; *words; words++)
		TRY(strings_add(&argv, *words));
	for (size_t i = 0; i < more->count; i++)
		TRY(strings_add(&argv, more->items[i]));

	const struct child_plan plan = {
		.path = BUSCTL, .argv = argv.items, .envp = envp.items, .streams = { -1, -1, -1 }
	};

	TRY(child_run(&plan, scope->deadline_ms, &status));
	return status == 0 ? ERR_NONE : ERR_REFUSED;
}

/* The call returns when the start is queued, and the move gives no event to wait for. */
static err_t await_move(const struct scope *scope, pid_t pid)
{
	char path[64];

	(void)snprintf(path, sizeof path, "/proc/%d/cgroup", pid);
	for (; clock_ms() < scope->deadline_ms; (void)poll(NULL, 0, POLL_MS)) {
		AUTO_BUF struct buf groups = { 0 };

		TRY(fd_read_file(AT_FDCWD, path, MAX_TEXT_BYTES, &groups));
		if (strstr(buf_text(&groups), scope->name))
			return ERR_NONE;
	}
	return ERR_LIMIT;
}

err_t scope_start(pid_t pid, struct scope *out)
{
	struct scope scope = { .deadline_ms = clock_ms() + SCOPE_WAIT_MS };
	char number[16];
	uint32_t noise;

	TRY(fd_random(sizeof noise, &noise));
	(void)snprintf(scope.name, sizeof scope.name, "postern-%08x.scope", noise);
	(void)snprintf(number, sizeof number, "%d", pid);

	/* clang-format off */
	const char *const words[] = {
		"StartTransientUnit", "ssa(sv)a(sa(sv))", scope.name, "fail", "3",
		"PIDs", "au", "1", number,
		"Delegate", "b", "true",
		"CollectMode", "s", "inactive-or-failed",
		"0", NULL,
	};
	/* clang-format on */

	TRY(call_manager(&scope, words, &(struct strings){ 0 }));
	TRY(await_move(&scope, pid));
	*out = scope;
	return ERR_NONE;
}

static err_t attach_all(const struct scope *scope, const char *group, const struct strings *pids)
{
	char path[SCOPE_NAME_SIZE], count[24];
	const char *const words[] = {
		"AttachProcessesToUnit", "ssau", scope->name, path, count, NULL
	};

	(void)snprintf(path, sizeof path, "/%s", group);
	(void)snprintf(count, sizeof count, "%zu", pids->count);
	return call_manager(scope, words, pids);
}

/* systemd refuses a whole list for one process that has ended, so the list is then halved. */
err_t scope_attach(const struct scope *scope, const char *group, const struct strings *pids)
{
	for (size_t done = 0, step = pids->count; done < pids->count;) {
		const size_t left = pids->count - done;
		const struct strings some = { pids->items + done, step < left ? step : left, 0 };
		const err_t err = attach_all(scope, group, &some);

		if (err != ERR_NONE && err != ERR_REFUSED)
			return err;
		if (err == ERR_REFUSED && some.count > 1) {
			step = some.count / 2;
		} else {
			done += some.count;
			step = 2 * some.count;
		}
	}
	return ERR_NONE;
}
