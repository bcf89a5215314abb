/*
 * Unit tests of code that changes its process for good. Each runs as PID 1 of new namespaces, and
 * may be swept: run again for each place that calls the system or allocates, with that call
 * failing. The code must then say so and why, and leave no descriptor or memory behind.
 */
#pragma once

#include "base/err.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TRIAL_USER = 1000, TRIAL_GROUP = 2000, TRIAL_PATIENCE_MS = 20000 };

/* Calls are named as "read", "read#2" for the second, or "open /end/of/path"; lists have commas. */
struct trial {
	void (*scenario)(void);
	size_t rows;  /* it runs once for each, with trial_row set */
	bool machine; /* among the made-up files of machine.h, and none of this machine's */
	bool network; /* in a network of its own, with no interface but loopback */
	bool sweeps;
	const char *only;        /* if set, no other calls are swept */
	const char *probes;      /* calls that may be given a bad descriptor or address */
	const char *survived;    /* calls whose failure the code may get over */
	const char *unexplained; /* calls whose errno it need not pass on */
	bool keeps;              /* it holds on to descriptors or memory until its process ends */
	bool needs_stdin;        /* else a sweep also gives each new descriptor the number 0 */
};

extern size_t trial_row;
extern struct why cause;

void trial_run(const struct trial *trial);
void trial_enlist(const struct trial *trial);

/* A process costs ten times as much under ASan, so there one test plays each scenario once. */
#ifdef __SANITIZE_ADDRESS__
#define TRIAL_TEST(suite, name)                                      \
	static __attribute__((constructor)) void enlist_##name(void) \
	{                                                            \
		trial_enlist(&trial_##name);                         \
	}
#else
#define TRIAL_TEST(suite, name)           \
	Test(suite, name)                 \
	{                                 \
		trial_run(&trial_##name); \
	}
#endif

#define TRIAL(suite, name, ...)                                                                \
	static void scenario_##name(void);                                                     \
	static const struct trial trial_##name = { .scenario = scenario_##name, __VA_ARGS__ }; \
	TRIAL_TEST(suite, name)                                                                \
	static void scenario_##name(void)

/* Criterion's assertions do not work in a child. These do, in any that a scenario starts. */
void trial_check(bool holds, const char *file, int line, const char *text);
void trial_check_text(const char *text, const char *wanted, bool whole, const char *file, int line);
#define CHECK(condition) trial_check(condition, __FILE__, __LINE__, #condition)
#define CHECK_TEXT(text, wanted) trial_check_text(text, wanted, true, __FILE__, __LINE__)
#define CHECK_SAID(part) trial_check_text(cause.text, part, false, __FILE__, __LINE__)
_Noreturn void trial_skip(const char *reason);

/* Only the calls made within the next four macros are watched. */
void trial_watch(bool swept, const char *failing, int error);
long trial_unwatch(long result, const char *file, int line);
bool trial_judge(err_t err, bool explains, const char *file, int line);
#define WATCHED(work) FAILING(NULL, 0, work)
/* Gives the result of `work`, in which that call must come, and fails with that errno. */
#define FAILING(call, error, work) \
	trial_unwatch((trial_watch(false, call, error), (long)(work)), __FILE__, __LINE__)
/* False if a sweep made it fail. It must have said why in `cause`, or for the second in errno. */
#define SUCCEEDS(work) trial_judge((trial_watch(true, NULL, 0), (work)), true, __FILE__, __LINE__)
#define SUCCEEDS_QUIETLY(work) \
	trial_judge((trial_watch(true, NULL, 0), (work)), false, __FILE__, __LINE__)
/* Whether one of those calls, or with NULL any, has been made to fail in this run. */
bool trial_struck(const char *calls);

struct call {
	const char *name, *path; /* the path is "" if it takes none */
	const long *arguments;
	long result;
};

/* It sees each watched call first. True if it has set the result, in place of the kernel. */
extern bool (*trial_stand_in)(struct call *call);
bool call_is(const struct call *call, const char *calls);
void *call_pointer(const struct call *call, size_t argument);
/* For `return call_gives(call, -ENOENT)`. A negative result is an errno. */
bool call_gives(struct call *call, long result);

/* Closes a standard stream. To close one that it did not open is otherwise a failure. */
void trial_vacate(int fd);
/*
 * A stand-in with which time stands still, and each message must wait for room once. It checks that
 * every wait has one of these two limits.
 */
bool call_waits_for(struct call *call, int limit_ms, int other_limit_ms);

/* Memory that a scenario shares with its children, zeroed for each run. */
void *trial_shared(void);
/* Ends a child without the exit handlers. */
_Noreturn void trial_exit(int code);
int trial_status_of(pid_t child);

/* For a child that has only to be there. It ends with the scenario's namespace. */
static inline void trial_idle_if(bool is_child)
{
	if (is_child)
		for (;;)
			(void)pause();
}
