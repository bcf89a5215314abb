/* What trial.h declares. It replaces library calls, so only one file of a program includes it. */
#pragma once

#include "tests/support/trial/trial.h"

#include "tests/support/trial/calls.h"
#include "tests/support/trial/machine.h"

#include <execinfo.h>
#include <sys/mman.h>
#include <sys/prctl.h>

enum { MAX_TRIALS = 128, MAX_SITES = 2048, MAX_FRAMES = 96, MAX_HELD = 16384, MAX_CALLS = 1 << 20 };

/* A call, with the chain of callers that led to it. */
struct site {
	uint64_t chain;
	const char *name;
	bool gives_descriptor;
};

static struct findings {
	char failure[2048], skip[128];
	size_t site_count;
	struct site sites[MAX_SITES];
	struct {
		bool finished, struck, met; /* by the sweep, and by FAILING() */
		const char *name;
		char path[256];
		int error;
		_Alignas(16) char shared[4096];
	} run;
} * findings;

static struct {
	const struct trial *trial;
	const struct site *target; /* NULL while the sites are being found */
	bool gives_zero;           /* the target does not fail, but gives descriptor 0 */
	bool watching, swept, judged;
	const char *failing;
	int error, outer_frames;
	unsigned vacated; /* a bit for each standard stream */
	size_t calls, matches, held_count;
	struct held {
		long what;
		const char *from;
		bool is_memory;
	} held[MAX_HELD];
} rig;

size_t trial_row;
struct why cause;
bool (*trial_stand_in)(struct call *call);

void trial_exit(int code)
{
	for (rig.watching = false;;)
		(void)syscall(SYS_exit_group, code);
}

/* ASan's own would look for leaks, which it cannot do on the made-up machine. */
__attribute__((visibility("hidden"))) void _exit(int status)
{
	trial_exit(status);
}

void trial_check(bool holds, const char *file, int line, const char *text)
{
	if (holds)
		return;
	if (!*findings->failure)
		(void)snprintf(findings->failure, sizeof findings->failure,
			       "%s:%d: %.700s (row %zu, errno %d, why \"%s\", %s %s %s)", file,
			       line, text, trial_row, errno, cause.text,
			       rig.gives_zero ? "descriptor 0 from" : "failed call:",
			       findings->run.name ?: "none", findings->run.path);
	trial_exit(1);
}

void trial_check_text(const char *text, const char *wanted, bool whole, const char *file, int line)
{
	char both[700];

	(void)snprintf(both, sizeof both, "\"%.340s\" for \"%.340s\"", text, wanted);
	trial_check(whole ? !strcmp(text, wanted) : !!strstr(text, wanted), file, line, both);
}

void trial_skip(const char *reason)
{
	(void)snprintf(findings->skip, sizeof findings->skip, "%s", reason);
	trial_exit(0);
}

void *trial_shared(void)
{
	return findings->run.shared;
}

int trial_status_of(pid_t child)
{
	int status;

	return child > 0 && waitpid(child, &status, 0) == child ? status : -1;
}

bool call_is(const struct call *call, const char *calls)
{
	const size_t name_len = strlen(call->name), path_len = strlen(call->path);

	for (const char *at = calls; at && *at; at += strcspn(at, ","), at += *at == ',') {
		const size_t len = strcspn(at, ",#"), end_len = len - name_len - 1;

		if (len >= name_len && !strncmp(at, call->name, name_len) &&
		    (len == name_len ||
		     (at[name_len] == ' ' && end_len <= path_len &&
		      !strncmp(at + name_len + 1, call->path + path_len - end_len, end_len))))
			return true;
	}
	return false;
}

static void *as_pointer(long word)
{
	return (void *)word; /* NOLINT(performance-no-int-to-ptr) */
}

void *call_pointer(const struct call *call, size_t argument)
{
	return as_pointer(call->arguments[argument]);
}

bool call_gives(struct call *call, long result)
{
	if (result < 0)
		errno = (int)-result;
	call->result = result < 0 ? -1 : result;
	return true;
}

bool call_waits_for(struct call *call, int limit_ms, int other_limit_ms)
{
	static bool is_full;

	if (call_is(call, "poll"))
		CHECK((int)call->arguments[2] == limit_ms ||
		      (int)call->arguments[2] == other_limit_ms);
	if (call_is(call, "clock_gettime"))
		*(struct timespec *)call_pointer(call, 1) = (struct timespec){ .tv_sec = 1000000 };
	if (call_is(call, "sendmsg") && (is_full = !is_full))
		return call_gives(call, -EAGAIN);
	return call_is(call, "clock_gettime") && call_gives(call, 0);
}

void trial_vacate(int fd)
{
	rig.vacated |= 1U << fd;
	CHECK(close(fd) == 0);
}

bool trial_struck(const char *calls)
{
	const struct call struck = { .name = findings->run.name, .path = findings->run.path };

	return findings->run.struck && !rig.gives_zero && (!calls || call_is(&struck, calls));
}

void trial_watch(bool swept, const char *failing, int error)
{
	*cause.text = '\0';
	rig.watching = true;
	rig.swept = swept;
	rig.failing = failing;
	rig.error = error;
	rig.matches = 0;
	findings->run.met = false;
}

long trial_unwatch(long result, const char *file, int line)
{
	rig.watching = false;
	trial_check(!rig.failing || findings->run.met, file, line, "that call never came");
	return result;
}

bool trial_judge(err_t err, bool explains, const char *file, int line)
{
	const int error = findings->run.error;

	rig.watching = false;
	if (!rig.target || !trial_struck(NULL) || rig.judged) {
		trial_check(err == ERR_NONE, file, line, "it failed");
		return true;
	}
	rig.judged = true;
	if (err == ERR_NONE) {
		trial_check(trial_struck(rig.trial->survived ?: ""), file, line, "it went on");
		return true;
	}
	trial_check(!explains || *cause.text, file, line, "it gave no reason");
	trial_check(trial_struck(rig.trial->unexplained ?: "") ||
			    (explains ? !!strstr(cause.text,
						 error == ENOMEM ? "memory" : strerror(error))
				      : errno == error),
		    file, line, "it lost the cause");
	return false;
}

static void hold(long what, bool is_memory, const char *from)
{
	trial_check(is_memory || fcntl((int)what, F_GETFD) & FD_CLOEXEC, from, 0,
		    "its descriptor is not close-on-exec");
	CHECK(rig.held_count < MAX_HELD);
	rig.held[rig.held_count++] = (struct held){ what, from, is_memory };
}

static void let_go(long what, bool is_memory)
{
	for (size_t i = rig.held_count; i-- > 0;)
		if (rig.held[i].what == what && rig.held[i].is_memory == is_memory)
			rig.held[i] = rig.held[--rig.held_count];
}

static uint64_t chain_of_callers(void)
{
	void *frames[MAX_FRAMES];
	uint64_t chain = 0;

	for (int i = backtrace(frames, MAX_FRAMES) - rig.outer_frames; i-- > 0;)
		chain = chain * 1000003 + (uintptr_t)frames[i];
	return chain;
}

static bool is_named(const struct call *call)
{
	if (findings->run.met || !call_is(call, rig.failing))
		return false;

	const char *nth = strchr(rig.failing, '#');

	return findings->run.met = ++rig.matches == (nth ? strtoul(nth + 1, NULL, 10) : 1);
}

static bool is_target(const struct call *call, enum call_kind kind)
{
	if (findings->run.struck || kind == NEVER_FAILS)
		return false;
	if (!rig.swept || !rig.trial->sweeps || (rig.target && rig.target->name != call->name))
		return false;
	if (rig.trial->only && !call_is(call, rig.trial->only))
		return false;

	const struct site site = { chain_of_callers(), call->name, kind == GIVES_DESCRIPTOR };

	if (rig.target)
		return rig.target->chain == site.chain;
	for (size_t i = 0; i < findings->site_count; i++)
		if (findings->sites[i].chain == site.chain)
			return false;
	CHECK(findings->site_count < MAX_SITES);
	findings->sites[__atomic_fetch_add(&findings->site_count, 1, __ATOMIC_RELAXED)] = site;
	return false;
}

/* After a failure, code may pass its -1 on to the next call. */
static long call_checked(struct wrapped *wrapped, const long *words, const struct call *call)
{
	if (call_is(call, "poll") && call->arguments[1] == 1)
		CHECK(*(const int *)call_pointer(call, 0) >= 0);

	const long result = call_real(wrapped, words);
	const bool is_bad = result == -1 && (errno == EBADF || errno == EFAULT);

	trial_check(!is_bad || trial_struck(NULL) || findings->run.met ||
			    call_is(call, rig.trial->probes),
		    call->name, 0, "it was given a bad descriptor or address");
	return result;
}

static long watch_call(struct wrapped *wrapped, const long *words)
{
	const long *arguments = words;
	const struct wrapped as = classify(wrapped, &arguments);
	const bool is_memory = as.kind == GIVES_MEMORY || as.kind == MOVES_MEMORY;
	const char *path = as.path_at < 0 ? NULL : as_pointer(arguments[as.path_at]);
	struct call call = { as.name, path ?: "", arguments, 0 };
	const bool strikes = is_target(&call, as.kind);

	CHECK(++rig.calls < MAX_CALLS);
	if (strikes) {
		findings->run.struck = true;
		findings->run.name = call.name;
		(void)snprintf(findings->run.path, sizeof findings->run.path, "%s", call.path);
		findings->run.error = is_memory ? ENOMEM : EIO;
	}
	if (strikes ? !rig.gives_zero : is_named(&call)) {
		errno = strikes ? findings->run.error : rig.error;
		return is_memory || as.kind == GIVES_POINTER ? 0 : -1;
	}
	if (!trial_stand_in || !trial_stand_in(&call))
		call.result = call_checked(wrapped, words, &call);
	if (as.kind == GIVES_DESCRIPTOR && call.result > 0 && strikes) {
		CHECK(dup3((int)call.result, 0, O_CLOEXEC) == 0 && close((int)call.result) == 0);
		call.result = 0;
		rig.vacated |= 1;
	}
	if (as.kind == MOVES_MEMORY && call.result)
		let_go(arguments[0], true);
	if (is_memory ? call.result != 0 : as.kind == GIVES_DESCRIPTOR && call.result >= 0)
		hold(call.result, is_memory, call.name);
	for (size_t i = 0; as.kind == GIVES_PAIR && call.result == 0 && i < 2; i++)
		hold(((int *)call_pointer(&call, call_is(&call, "pipe2") ? 0 : 3))[i], false,
		     call.name);
	return call.result;
}

static long intercept(struct wrapped *wrapped, const long arguments[7])
{
	const bool frees = wrapped->kind == FREES, closes = wrapped->kind == CLOSES;

	if (closes && rig.outer_frames && (unsigned)arguments[0] <= STDERR_FILENO)
		CHECK(rig.vacated >> (unsigned)arguments[0] & 1);
	if (frees || closes || (wrapped->kind == MOVES_MEMORY && !rig.watching))
		let_go(closes ? (int)arguments[0] : arguments[0], !closes);
	if (!rig.watching || frees || closes)
		return call_real(wrapped, arguments);
	rig.watching = false;

	const long result = watch_call(wrapped, arguments);

	rig.watching = true;
	return result;
}

static __attribute__((noinline)) _Noreturn void play(uid_t user, gid_t group)
{
	void *frames[MAX_FRAMES];

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
	    !map_user(TRIAL_USER, TRIAL_GROUP, user, group) ||
	    mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
	    (rig.trial->machine && !enter_machine()))
		trial_skip("this program may not mount in a user namespace here");
	rig.outer_frames = backtrace(frames, MAX_FRAMES);
	rig.trial->scenario();
	trial_check(rig.trial->keeps || rig.held_count == 0, rig.held[0].from, 0,
		    "what it gave was never released");
	findings->run.finished = true;
	trial_exit(0);
}

static void run_once(const struct site *target, bool gives_zero)
{
	const uid_t user = geteuid();
	const gid_t group = getegid();
	const long spaces = CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID |
			    (rig.trial->network ? CLONE_NEWNET : 0);

	memset(&findings->run, 0, sizeof findings->run);
	rig.target = target;
	rig.gives_zero = gives_zero;

	const pid_t child = (pid_t)syscall(SYS_clone, spaces | SIGCHLD, 0, 0, 0, 0);

	if (child < 0)
		trial_skip("this program may not make user namespaces here");
	if (child == 0)
		play(user, group);

	const int status = trial_status_of(child);

	if (*findings->skip || *findings->failure)
		trial_exit(0);
	CHECK(status == 0 && findings->run.finished);
}

static _Noreturn void run_all(const struct trial *trial)
{
	void *frame;

	CHECK(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && setsid() > 0);
	CHECK(dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), 0) == 0 && close_range(3, ~0U, 0) == 0);
	/* The first use loads a library, which the made-up machine lacks. */
	CHECK(backtrace(&frame, 1) == 1);
	(void)umask(022);
	rig.trial = trial;
	for (size_t swept = 0; trial_row < (trial->rows ?: 1); trial_row++) {
		run_once(NULL, false);
		for (; swept < findings->site_count; swept++) {
			const struct site *site = &findings->sites[swept];

			run_once(site, false);
			if (site->gives_descriptor && !trial->needs_stdin)
				run_once(site, true);
		}
	}
	CHECK(!trial->sweeps || findings->site_count > 0);
	trial_exit(0);
}

/* Criterion's process has threads, so one with none makes the namespaces. */
void trial_run(const struct trial *trial)
{
	findings = mmap(NULL, sizeof *findings, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			-1, 0);
	cr_assert_neq(findings, MAP_FAILED);

	const pid_t runner = fork();

	if (runner == 0)
		run_all(trial);

	const int status = trial_status_of(runner);

	cr_assert(!*findings->failure, "%s", findings->failure);
	cr_assert_eq(status, 0);
	if (*findings->skip)
		cr_skip_test("%s", findings->skip);
}

#ifdef __SANITIZE_ADDRESS__
static struct trial enlisted[MAX_TRIALS];
static size_t enlisted_count;

void trial_enlist(const struct trial *trial)
{
	REQUIRE(enlisted_count < MAX_TRIALS);
	enlisted[enlisted_count] = *trial;
	enlisted[enlisted_count].rows = 1;
	enlisted[enlisted_count++].sweeps = false;
}

Test(trials, the_first_row_of_each_scenario)
{
	for (size_t i = 0; i < enlisted_count; i++)
		trial_run(&enlisted[i]);
}
#endif
