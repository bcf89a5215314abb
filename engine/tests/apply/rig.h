/*
 * A checkout, a home and a box's run in a temporary folder. Files are written as words with spaces
 * between: "a/b=text", "a=text@755", "link->target", "folder/", "pipe|", and "-a" to remove one.
 * In a text, "," stands for a line end and "^" for a space.
 */
#pragma once

#include "base/files.h"
#include "changes/apply/plan.h"
#include "changes/saved.h"
#include "tests/apply/mishaps.h"
#include "tests/support/bytes.h"
#include "tests/support/transcript.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define OK(call) cr_assert_eq((call), ERR_NONE, "%s", rig.why.text)
#define SUITE(name) TestSuite(name, .init = rig_open, .fini = rig_close)
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EACH(row, rows) \
	for (__typeof__(*(rows)) *row = (rows); row < (rows) + COUNT_OF(rows); row++)
/* NOLINTEND(bugprone-macro-parentheses) */
#define SAME(got, wanted) same(__LINE__, (got), (wanted))
#define IS(got, wanted) same_number(__LINE__, (uint64_t)(got), (uint64_t)(wanted))
#define HAS(text, part) has(__LINE__, (text), (part))
#define MARKERS "<<<<<<<^checkout,a,=======,b,>>>>>>>^postern,"

/* The time of the box's start, and of all that its job writes. */
enum { READY_SECONDS = 2100000000 };

struct rig {
	char top[64], work[80], state[80];
	int top_fd, work_fd, run_fd, tree_fd;
	struct why why;
	struct snapshot snapshot;
	struct apply_request request;
	struct record_place place;
	struct plan plan;
	struct arena texts;
	const char *row; /* named when a check fails */
};

extern struct rig rig;

void rig_open(void);
void rig_close(void);
/* Empties the checkout and the run, for the next row. */
void rig_clear(const char *row);

void same(int line, const char *got, const char *wanted);
void same_number(int line, uint64_t got, uint64_t wanted);
void has(int line, const char *text, const char *part);
/* These texts last until rig_clear(). In them, the folders are WORK and TOP. */
/* `count` copies of a pattern, in which "#" stands for a number of three digits or more. */
const char *numbered(const char *pattern, size_t count);
const char *tidy(struct cursor rest);
const char *joined(const struct strings *list);
const char *complaint(void);
/* What was said, or recorded, since the last call. A digest is cut to four digits. */
const char *said(void);
const char *recorded(void);

void put(const char *list);
void put_in(int root, const char *list);
const char *files(void);
const char *files_in(int dir);
/* Those of the one folder in kept/, which is then removed. */
const char *kept(void);
/* A list in the run's folder, with spaces between its items, or "absent". */
const char *saved(const char *name);
/* In the checkout. */
void shell(const char *script);
/* Files that git takes for a repository's, in `folder`, which ends in a slash. */
const char *git_folder(const char *folder);

/* Starts a box from these files, which it puts in the checkout, and lets its job write. */
void box_start(const char *start_files, const char *job);
/* Lets the job write, and takes its patch. */
void box_snapshot(const char *job);

/* rig.plan anew, with steps that lead from one set of files to the other. */
struct plan *plan_from(const char *before, const char *after);
struct step *step_at(const char *path);
/* The steps that are not plainly due, as "PATH in place; PATH refused: REASON". */
const char *findings(void);
