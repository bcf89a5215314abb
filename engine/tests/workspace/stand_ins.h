/* What these tests put in the place of the system and of other processes, and what they share. */
#pragma once

#include "base/child.h"
#include "changes/workspace/workspace.h"
#include "tests/workspace/sweep.h"

#define MIB (1024ULL * 1024)

/* A process costs more than most cases do, so one test plays all those of a file, in order. */
#define CASES(suite, tidy_up)                  \
	static struct cases cases;             \
	Test(suite, cases)                     \
	{                                      \
		play_cases(&cases, (tidy_up)); \
	}
#define CASE(name)                                                   \
	static void name(void);                                      \
	static __attribute__((constructor)) void enlist_##name(void) \
	{                                                            \
		cases.plays[cases.count] = name;                     \
		cases.names[cases.count++] = #name;                  \
	}                                                            \
	static void name(void)
/* One whose time goes to git or the kernel, on paths that others take under ASan too. */
#ifdef __SANITIZE_ADDRESS__
#define SLOW_CASE(name) static UNUSED void name(void)
#else
#define SLOW_CASE CASE
#endif

struct cases {
	void (*plays[24])(void);
	const char *names[24];
	size_t count;
};

struct pretence {
	const char *closed[2]; /* access() denies all in these folders */
	int closed_to;         /* if it is asked for one of these modes */
	long file_system;      /* 0 for the real one */
	bool trials_fail;      /* a child that would try something */
	/* In place of each program that the engine would run. */
	err_t (*run)(const struct confinement *confinement, const struct child_plan *plan,
		     int *status);
	int helper_fd; /* the channel that program_start() gives */
};

extern struct pretence pretence;

void play_cases(const struct cases *cases, void (*tidy_up)(void));

/* Adds a line to noted(), which empties the list. */
void note(const char *format, ...) PRINTF_LIKE(1, 2);
const char *noted(void);
/* As tidy(), with "#" for each object's id, and "%TOP" for that folder as part of a name. */
const char *plain(const char *text);
const char *sorted(struct strings *list);
const char *lines_of(const struct strings *list);
const char *fields_of(const struct buf *fields);
const char *grants_of(const struct confinement *confinement);
/* Items have spaces between. A leading "/" stands for the top folder. */
void fill(struct strings *list, const char *items);
const char *text_in(int dir, const char *path);
const char *files_at(int dir, const char *path);
/* A file of holes. */
void put_sized(int root, const char *path, uint64_t size);
/* As put_in() for the job's tree, but the job has not written them. */
void put_copied(const char *list);
void set_time(int dir, const char *path, time_t seconds);
/* A real start of a box in the folder `run` of the state folder, which is emptied first. */
struct workspace_request request_for(const char *run);
/* The rig's own run, which then counts all its files as the job's. */
void box_prepare_at(const char *path);
