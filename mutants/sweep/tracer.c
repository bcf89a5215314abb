/*
 * usage: tracer REPORT SECONDS [PROCESS CALL NTH ERRNO once|persistently] -- COMMAND...
 *
 * Runs COMMAND and fails the NTH CALL of one of Postern's processes; with no fault given, lists
 * their calls. A process is named for its program, and a fork for its parent: "postern.1". REPORT
 * gets lines: "call PROCESS CALL", "injected", "crash PROCESS SIGNAL", "stuck PROCESS", "exit N".
 */
#include "marker.h"

#include <err.h>
#include <errno.h>
#include <limits.h>
#include <seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __x86_64__

enum { MAX_PROCESSES = 128, NAME_BYTES = 64, TRACER_FAILED = 2 };

struct process {
	pid_t pid;
	char name[NAME_BYTES]; /* "" until its parent's fork is seen */
	bool is_posterns, has_stopped, is_failing;
	unsigned forks;
	unsigned long long first_argument, loader_start, loader_end;
};

struct fault {
	const char *process, *call; /* NULL when only listing */
	long countdown, error;
	bool persistent;
};

struct tracer {
	FILE *report;
	struct fault fault;
	pid_t first;
	struct process processes[MAX_PROCESSES];
};

static volatile sig_atomic_t out_of_time;

static void on_alarm(int number)
{
	out_of_time = number;
	(void)alarm(1); /* in case this one came just before the wait */
}

static struct process *process_find(struct tracer *t, pid_t pid)
{
	struct process *unused = NULL;

	for (struct process *p = t->processes; p < t->processes + MAX_PROCESSES; p++) {
		if (p->pid == pid)
			return p;
		if (!p->pid && !unused)
			unused = p;
	}
	if (!unused)
		errx(TRACER_FAILED, "more than %d processes", MAX_PROCESSES);
	*unused = (struct process){ .pid = pid };
	return unused;
}

/* Only the process in question pays for a stop at each call. */
static void resume(const struct tracer *t, const struct process *p, long signal_number)
{
	const bool watched =
		p->is_posterns && (!t->fault.process || !strcmp(p->name, t->fault.process));

	(void)ptrace(watched ? PTRACE_SYSCALL : PTRACE_CONT, p->pid, NULL, signal_number);
}

static void on_fork(struct tracer *t, struct process *parent)
{
	unsigned long pid = 0;
	char name[NAME_BYTES];

	if (ptrace(PTRACE_GETEVENTMSG, parent->pid, NULL, &pid) < 0)
		return;

	struct process *child = process_find(t, (pid_t)pid);

	(void)snprintf(name, sizeof name, "%.50s.%u", parent->name, ++parent->forks);
	memcpy(child->name, name, sizeof name);
	child->is_posterns = parent->is_posterns;
	if (child->has_stopped)
		resume(t, child, 0);
}

/* The dynamic loader's calls are not Postern's, and it crashes if its first mmap() fails. */
static void find_loader(struct process *p)
{
	char line[PATH_MAX], *rest = NULL;

	(void)snprintf(line, sizeof line, "/proc/%d/maps", p->pid);

	FILE *maps = fopen(line, "re");

	if (!maps)
		return;
	while (fgets(line, sizeof line, maps)) {
		if (strstr(line, " r-xp ") && strstr(line, "/ld-linux")) {
			p->loader_start = strtoull(line, &rest, 16);
			p->loader_end = strtoull(rest + 1, NULL, 16);
		}
	}
	(void)fclose(maps);
}

static void on_exec(struct process *p)
{
	char link[64], path[PATH_MAX] = "";

	(void)snprintf(link, sizeof link, "/proc/%d/exe", p->pid);
	if (readlink(link, path, sizeof path - 1) < 0)
		return;

	const char *name = basename(path);

	name += strncmp(name, "memfd:", 6) ? 0 : 6;
	(void)snprintf(p->name, sizeof p->name, "%.*s", (int)strcspn(name, " "), name);
	p->is_posterns = !strncmp(name, "postern", 7);
	p->forks = 0;
	find_loader(p);
}

/* The caller frees it. */
static char *call_name(const struct user_regs_struct *registers)
{
	if (registers->orig_rax == SYS_close && (int)registers->rdi == MARKER_OWN_ALLOCATION)
		return strdup("allocation");
	if (registers->orig_rax == SYS_close && (int)registers->rdi == MARKER_LIBRARY_ALLOCATION)
		return strdup("library-allocation");
	return seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, (int)registers->orig_rax);
}

static bool must_fail(struct tracer *t, const struct process *p, const char *call)
{
	struct fault *f = &t->fault;

	if (!f->call) {
		(void)fprintf(t->report, "call %s %s\n", p->name, call);
		return false;
	}
	/* Once memory has run out, it has for the program and its libraries alike. */
	if (f->countdown <= 0)
		return f->persistent && (!strcmp(call, f->call) || (strstr(call, "allocation") &&
								    strstr(f->call, "allocation")));
	if (strcmp(call, f->call) || --f->countdown > 0)
		return false;
	(void)fprintf(t->report, "injected\n");
	return true;
}

static void on_call_entry(struct tracer *t, struct process *p, struct user_regs_struct *registers)
{
	if (registers->rip >= p->loader_start && registers->rip < p->loader_end)
		return;

	char *call = call_name(registers);

	p->is_failing = call && must_fail(t, p, call);
	p->first_argument = registers->rdi;
	free(call);
	/*
	 * The call becomes close(-1), since an allow-list would kill for the usual number, -1. A
	 * close() goes ahead: Linux frees the descriptor even when it reports an error.
	 */
	if (p->is_failing && registers->orig_rax != SYS_close) {
		registers->orig_rax = SYS_close;
		registers->rdi = ULLONG_MAX;
		(void)ptrace(PTRACE_SETREGS, p->pid, NULL, registers);
	}
}

static void on_call(struct tracer *t, struct process *p)
{
	struct user_regs_struct registers;
	unsigned long which_end = 0;

	if (ptrace(PTRACE_GETEVENTMSG, p->pid, NULL, &which_end) < 0 ||
	    ptrace(PTRACE_GETREGS, p->pid, NULL, &registers) < 0)
		return;
	if (which_end == PTRACE_SYSCALL_INFO_ENTRY) {
		on_call_entry(t, p, &registers);
	} else if (p->is_failing) {
		p->is_failing = false;
		registers.rax = (unsigned long long)-t->fault.error;
		registers.rdi = p->first_argument;
		(void)ptrace(PTRACE_SETREGS, p->pid, NULL, &registers);
	}
}

static void report_crash(struct tracer *t, const struct process *p, int number)
{
	(void)fprintf(t->report, "crash %s SIG%s\n", p->name, sigabbrev_np(number));
}

/* A traced PID 1 is not killed by its own faults: it would repeat them for ever. */
static void on_signal(struct tracer *t, const struct process *p, int number)
{
	if (!p->is_posterns ||
	    (number != SIGSEGV && number != SIGBUS && number != SIGILL && number != SIGFPE))
		return;
	report_crash(t, p, number);
	(void)kill(p->pid, SIGKILL);
}

static void on_stop(struct tracer *t, struct process *p, int status)
{
	const int event = status >> 16, number = WSTOPSIG(status);
	const bool is_call = number == (SIGTRAP | 0x80);

	p->has_stopped = true;
	if (is_call)
		on_call(t, p);
	else if (event == PTRACE_EVENT_EXEC)
		on_exec(p);
	else if (event && event != PTRACE_EVENT_STOP)
		on_fork(t, p);
	else if (!event)
		on_signal(t, p, number);

	if (event == PTRACE_EVENT_STOP && number != SIGTRAP)
		(void)ptrace(PTRACE_LISTEN, p->pid, NULL, NULL);
	else if (p->name[0])
		resume(t, p, is_call || event ? 0 : number);
}

static void on_end(struct tracer *t, struct process *p, int status)
{
	const int number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;

	if (p->is_posterns && number && number != SIGKILL && number != SIGTERM)
		report_crash(t, p, number);
	if (p->pid == t->first)
		(void)fprintf(t->report, "exit %d\n", number ? 128 + number : WEXITSTATUS(status));
	p->pid = 0;
}

/* Returns when every process has ended, or names those that have not in time. */
static void follow(struct tracer *t)
{
	while (!out_of_time) {
		int status = 0;
		const pid_t pid = waitpid(-1, &status, __WALL);

		if (pid < 0 && errno == ECHILD)
			return;
		if (pid > 0)
			(WIFSTOPPED(status) ? on_stop : on_end)(t, process_find(t, pid), status);
	}
	for (const struct process *p = t->processes; p < t->processes + MAX_PROCESSES; p++)
		if (p->pid)
			(void)fprintf(t->report, "stuck %s\n", p->name);
}

static void start(struct tracer *t, char **command)
{
	const long options = PTRACE_O_EXITKILL | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC |
			     PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE;
	int gate[2];
	char go = 0;

	if (pipe(gate) < 0 || (t->first = fork()) < 0)
		err(TRACER_FAILED, "cannot start %s", command[0]);
	if (t->first == 0) {
		if (close(gate[1]) == 0 && read(gate[0], &go, 1) == 1 && close(gate[0]) == 0)
			(void)execv(command[0], command);
		_exit(127);
	}
	process_find(t, t->first)->name[0] = '-';
	if (ptrace(PTRACE_SEIZE, t->first, NULL, options) < 0 || write(gate[1], &go, 1) != 1)
		err(TRACER_FAILED, "cannot trace %s", command[0]);
}

int main(int argc, char **argv)
{
	struct tracer t = { 0 };
	const bool has_fault = argc > 9 && !strcmp(argv[8], "--");

	if (!has_fault && (argc < 5 || strcmp(argv[3], "--")))
		errx(TRACER_FAILED, "usage: tracer REPORT SECONDS "
				    "[PROCESS CALL NTH ERRNO once|persistently] -- COMMAND...");
	if (has_fault)
		t.fault = (struct fault){ argv[3], argv[4], strtol(argv[5], NULL, 10),
					  strtol(argv[6], NULL, 10), strcmp(argv[7], "once") != 0 };
	if (!(t.report = fopen(argv[1], "we")))
		err(TRACER_FAILED, "%s", argv[1]);
	start(&t, argv + (has_fault ? 9 : 4));
	(void)sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_alarm }, NULL);
	(void)alarm((unsigned)strtoul(argv[2], NULL, 10));
	follow(&t);
	return fclose(t.report) == 0 ? 0 : TRACER_FAILED;
}

#else

int main(void)
{
	errx(2, "the tracer knows only the registers of x86-64");
}

#endif
