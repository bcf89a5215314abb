/* What the tests of the job's commits share: real repositories, and each step's outcome. */
#pragma once

#include "changes/commits/branch.h"
#include "changes/commits/carry.h"
#include "changes/commits/commits.h"
#include "changes/commits/lfs.h"
#include "changes/commits/sources.h"
#include "changes/commits/tips.h"
#include "changes/scratch.h"
#include "tests/workspace/stand_ins.h"

#include <stdio.h>

/* `save NAME TEXT` commits a file. `made REF PARENT SUBJECT [PATH TEXT]...` is for fast-import. */
#define TOOLS                                                                                 \
	"export GIT_AUTHOR_DATE='1000000000 +0000' GIT_COMMITTER_DATE='1000000000 +0000';"    \
	"save() { echo $2 >$1; git add $1; git commit -qm $2; };"                             \
	"made() { printf 'commit %s\\ncommitter A <a> 1 +0000\\ndata <<E\\n%s\\nE\\n' $1 $3;" \
	" [ $2 = - ] || echo from $2; shift 3; while [ $# -gt 0 ]; do"                        \
	" printf 'M 644 inline %s\\ndata <<E\\n%b\\nE\\n' \"$1\" \"$2\"; shift 2; done; };"   \
	"import() { git -c fastimport.unpackLimit=0 fast-import --quiet; };"                  \
	"init() { git init -qb main --template= $1; echo '[maintenance]\nauto=false' "        \
	">>$1/.git/config; };"
#define START "init .; echo 1 >a; echo 1 >b; echo 1 >c; git add .; git commit -qm Start;"
#define OID "2d711642b726b04401627ca9fbac32f5c8530fb1903cc4db02258717921a4881" /* of "x" */
#define POINTER(oid, size) \
	"version https://git-lfs.github.com/spec/v1\\noid sha256:" oid "\\nsize " size

static const char *workspace;

static inline void user(const char *script)
{
	shell(spelt("%s%s", TOOLS, script));
}

/* No mount shows it the user's objects, so it is told where they are. */
static inline const char *in_box(const char *run, const char *script)
{
	user(spelt("cd ../state/%s/workspace/tree; [ ! -f .git/objects/info/alternates ] ||"
		   "echo %s/.git/objects >.git/objects/info/alternates; exec >%s/out; %s",
		   run, rig.work, rig.top, script));
	return text_in(rig.top_fd, "out");
}

static inline void start(const char *users, const char *jobs)
{
	rig_clear(rig.row);
	sweep_forget_settings();
	workspace = workspace ?: rig.work;
	user(users);
	box_prepare_at(workspace);
	(void)in_box("run", jobs);
}

static inline const char *tips_in(const char *folder)
{
	AUTO_FD int dir = tree_open_folder(rig.run_fd, folder);
	AUTO_TIPS struct tips tips = { 0 };
	AUTO_STRINGS struct strings lines = { 0 };

	if (tips_load(dir, &rig.why, &tips) != ERR_NONE)
		return "none";
	for (const struct tip *tip = tips.items; tip < tips.items + tips.count; tip++)
		IS(strings_add(&lines,
			       plain(spelt("%zu%c %s %s %s %u%s%s%s %s", tip->source,
					   "hrswd"[tip->kind], tip -> name, tip -> branch,
					   tip -> folder, (unsigned)tip -> commits,
					   tip -> uncommitted ? "+" : "",
					   tip->incomplete ? " incomplete" : "",
					   tip->beyond_patch ? " beyond" : "",
					   text_of(cursor_trim(cursor_of_text(tip->log)))))),
		   ERR_NONE);
	paths_sort(&lines);
	return lines_of(&lines);
}

/* Only the first play of a sweep has real stores, so its folder is set aside. */
static inline const char *collected(void)
{
	(void)renameat2(rig.run_fd, COMMITS_FOLDER, rig.run_fd, "first", RENAME_NOREPLACE);
	put_in(rig.run_fd, "-" COMMITS_FOLDER " -" SCRATCH_FOLDER);
	if (!SWEPT(commits_collect(rig.run_fd, NULL, &rig.why)))
		return failure();
	(void)noted();
	return tips_in(COMMITS_FOLDER);
}

static inline void take_first_back(void)
{
	if (!tree_has(rig.run_fd, "first"))
		return;
	put_in(rig.run_fd, "-" COMMITS_FOLDER);
	IS(renameat(rig.run_fd, "first", rig.run_fd, COMMITS_FOLDER), 0);
}

static inline const char *branched(const char *name, const char *from)
{
	rig.request.branch = name;
	rig.request.from = from;
	if (sweep_replays())
		put_in(rig.run_fd, "-" COMMITS_FOLDER "/" TIPS_BROUGHT);

	const char *outcome = SWEPT(branch_apply(&rig.place, &rig.snapshot, &rig.request, &rig.why))
				      ? "done"
				      : failure();
	const char *told = said();

	IS(world.open_records, 0);
	return plain(spelt("%s%s%s", told, recorded(), outcome));
}

static inline const char *asked(const char *script)
{
	user(spelt("exec >../out; %s", script));
	return text_in(rig.top_fd, "out");
}

#define SHOW_REFS \
	"git log --all --format='%D: %s' --decorate=full --topo-order | sort; git status -sb"

/* The next box, as it is before anything is carried. */
static inline void prepare_next(void)
{
	struct workspace_request request = request_for("next");
	struct workspace made = { 0 };

	IS(SWEPT(workspace_prepare(&request, &rig.why, &made)), true);
	workspace_fini(&made);
	put_in(rig.top_fd, "-fresh fresh/");

	AUTO_FD int fresh = tree_open_folder(rig.top_fd, "fresh");

	IS(tree_copy(request.run_fd, START_FOLDER, fresh), ERR_NONE);
	fd_drop(&request.run_fd);
}

static inline const char *carried(const char *script)
{
	static const char *seen;
	AUTO_FD int run_fd = request_for("next").run_fd;
	AUTO_FD int fresh = tree_open_folder(rig.top_fd, "fresh");
	const struct carry_request request = { spelt("%s/run", rig.state), rig.work, run_fd };

	IS(tree_copy(fresh, START_FOLDER, run_fd), ERR_NONE);

	const char *before = text_in(run_fd, START_TREE "/.git/objects/info/alternates");
	const bool is_done =
		SWEPT(carry_refs(&request, &rig.why) ?: carry_files(&request, &rig.why));
	const char *told = said();

	if (!is_done)
		return failure();
	if (strcmp(before, "absent") != 0)
		SAME(text_in(run_fd, START_TREE "/.git/objects/info/alternates"), before);
	IS(tree_has(run_fd, SOURCES_TOUCHED), tree_has(rig.run_fd, COMMITS_FOLDER));
	if (!sweep_replays())
		seen = in_box("next", script);
	return spelt("%s%s%s%s", told, seen, files_at(run_fd, START_TREE),
		     sweep_gits_left() ? " skipping" : "");
}

static inline const char *summarised(const char *run)
{
	AUTO_STRINGS struct strings lines = { 0 };

	return SWEPT(commits_summarise(rig.run_fd, run, &lines)) ? lines_of(&lines) : failure();
}

static inline void forget_workspace(void)
{
	workspace = NULL;
}
