/* apply, undo and sync. Each runs the command of that name, and answers with what it said. */
#include "base/child.h"
#include "base/fd.h"
#include "base/program.h"
#include "base/say.h"
#include "base/text.h"
#include "control/control.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_SAID_BYTES = 16 << 20 };

struct errand {
	pid_t pid;
	int process_fd, said_fd;
	struct event ended;
};

void errand_free(struct call *call)
{
	struct errand *errand = call->errand;

	if (!errand)
		return;
	if (errand->process_fd >= 0)
		(void)event_del(&errand->ended);
	(void)child_end(errand->pid, SIGKILL);
	fd_drop(&errand->process_fd);
	fd_drop(&errand->said_fd);
	free(errand);
	call->errand = NULL;
}

static void on_ended(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	struct call *call = context;
	struct errand *errand = call->errand;
	const int status = child_end(errand->pid, 0);
	AUTO_BUF struct buf said = { 0 }, json = { 0 };

	errand->pid = 0;
	if (lseek(errand->said_fd, 0, SEEK_SET) < 0 ||
	    fd_read_all(errand->said_fd, MAX_SAID_BYTES, &said) != ERR_NONE)
		buf_truncate(&said, 0);
	buf_addf(&json, "{\"code\":%d,\"lines\":[",
		 WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNAL_BASE + WTERMSIG(status));
	for (struct cursor rest = buf_view(&said); rest.left > 0;) {
		struct cursor line = cursor_field(&rest, '\n');

		(void)cursor_eat(&line, "postern: ");
		text_add_cut_json(&json, line, MAX_SAID_BYTES);
		buf_add_text(&json, rest.left > 0 ? "," : "");
	}
	buf_add_text(&json, "]}\n");
	call_reply_json(call, buf_text(&json));
}

/* From the root, where a relative path starts at the workspace. */
static err_t start(struct call *call, const struct strings *argv, struct why *why)
{
	struct errand *errand = call->errand = calloc(1, sizeof *errand);
	AUTO_FD int root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (!errand)
		return FAIL_MEMORY(why);
	errand->process_fd = -1;
	errand->said_fd = memfd_create("said", MFD_CLOEXEC);

	const struct child_plan plan = { .path = argv->items[0],
					 .argv = argv->items,
					 .streams = { -1, -1, errand->said_fd },
					 .folder_fd = root,
					 .is_helper = true };

	if (errand->said_fd >= 0 && child_start(&plan, &errand->pid) == ERR_NONE)
		errand->process_fd = (int)syscall(SYS_pidfd_open, errand->pid, 0);
	if (errand->process_fd < 0)
		return FAIL_SYS(why, "cannot start %s", plan.path);
	(void)event_assign(&errand->ended, call->context->loop, errand->process_fd, EV_READ,
			   on_ended, call);
	return event_add(&errand->ended, NULL) < 0 ? FAIL_MEMORY(why) : ERR_NONE;
}

void route_errand(struct call *call, UNUSED struct cursor argument)
{
	AUTO_STRINGS struct strings argv = { 0 };
	struct why why = { "out of memory" };
	char path[PATH_MAX];

	if (call->context->policy->wall != WALL_FILES)
		call_refuse(call, 409, "only a box behind the files wall does this while it runs");
	else if (program_path("postern-tools", &why, path) || strings_add(&argv, path) ||
		 strings_add(&argv, strrchr(buf_text(&call->target), '/') + 1) ||
		 strings_add(&argv, call->context->run->name) ||
		 control_read_flags(buf_view(&call->body), &why, &argv))
		call_refuse(call, 400, why.text);
	else if (start(call, &argv, &why) != ERR_NONE)
		call_refuse(call, 503, why.text);
	else
		call->state = CALL_WAITING;
}
