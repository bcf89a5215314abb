/* What is watched while a box is live, and what is written into it. */
#include "live/watch.h"
#include "tests/workspace/stand_ins.h"

#include <stdio.h>

#define TEXT(name) name "1," name "2," name "3," name "4," name "5," name "6,"

static struct attachment attachment;
static struct pair pair;
static struct watch watch;
static struct offering offering;

static void drop_pair(void)
{
	watch_fini(&watch);
	pair_fini(&pair);
	strings_fini(&offering.guide);
	watch = (struct watch){ 0 };
	pair = (struct pair){ 0 };
	attachment.has_secrets = false;
}

static void start_live(const char *start_files)
{
	drop_pair();
	rig_clear(rig.row);
	put(start_files);
	box_prepare_at(rig.work);
	attachment.place = rig.place;
	attachment.view_fd = rig.tree_fd;
	IS(pair_open(&attachment, &rig.why, &pair), ERR_NONE);
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
WRAP(err_t, attachment_ask,
     (UNUSED struct attachment * unused, UNUSED enum live_message question, struct cursor body,
      struct why *why, uint8_t *answer))
{
	note("%zu", body.left);
	*answer = memmem(body.at, body.left, "SECRET", 6) != NULL;
	return strikes("attachment_ask", "") ? FAIL(why, ERR_CLOSED, "the supervisor has gone")
					     : ERR_NONE;
}

CASES(live, drop_pair)

/* What waits, as "FILES; OPEN; BOX'S FOLDERS; CHECKOUT'S FOLDERS". */
static const char *hints(void)
{
	IS(watch_read(&watch, SIDE_BOX) || watch_read(&watch, SIDE_CHECKOUT), 0);
	return spelt("%s; %s; %zu %s; %zu %s%s%s", joined(&watch.files), joined(&watch.open),
		     watch.sides[0].folders.count, joined(&watch.sides[0].folders),
		     watch.sides[1].folders.count, joined(&watch.sides[1].folders),
		     watch.first_ms ? " due" : "", watch.git_has_moved ? " git" : "");
}

static const char *take(bool with_open)
{
	AUTO_STRINGS struct strings paths = { 0 };

	watch.git_has_moved = false;
	offering.has_guide = true;
	return SWEPT(watch_take(&watch, with_open, &paths)) ? joined(&paths) : failure();
}

static void start_watch(const char *start_files)
{
	start_live(start_files);
	IS(watch_init(&watch, &pair, &offering), ERR_NONE);
	SAME(hints(), "; ; 1 ; 1  due git");
	SAME(take(false), "");
	SAME(hints(), "; ; 0 ; 0 ");
}

CASE(each_kind_of_change_gives_a_hint_unless_it_is_ignored)
{
	start_watch(".gitignore=i a b c d/x");
	IS(fchmodat(rig.work_fd, "a", 0755, 0) || unlinkat(rig.work_fd, "b", 0) ||
		   renameat(rig.work_fd, "c", rig.work_fd, "d/c") ||
		   symlinkat("a", rig.work_fd, "l") || symlinkat("a", rig.work_fd, "i") ||
		   mkdirat(rig.work_fd, "e", 0755) || mkdirat(rig.tree_fd, "f", 0755) ||
		   symlinkat("a", rig.tree_fd, "d/m"),
	   0);
	SAME(hints(), "d/m a b c d/c l; ; 1 f; 1 e due");
	SAME(joined(&offering.guide), "d/c l i e");
	put("e/g/h");
	SAME(take(false), "a b c d/c d/m e/g/h l");
	IS(symlinkat("a", rig.work_fd, "e/g/n"), 0);
	SAME(hints(), "e/g/n; ; 0 ; 0  due");
	IS(renameat(rig.work_fd, "e", rig.work_fd, "moved"), 0);
	SAME(hints(), "e/g/n; ; 0 ; 2 e moved due");
	SAME(take(false), "e/g/n moved/g/h moved/g/n");
	put("-moved/g/n");
	SAME(hints(), "moved/g/n; ; 0 ; 0  due");
	put_in(rig.tree_fd, "-.gitignore");
	SAME(hints(), "moved/g/n .gitignore; ; 0 ; 0  due");
	(void)take(false);
	put("-moved");
	(void)hints();

	size_t watched = 0;

	for (size_t i = 0; i < watch.sides[SIDE_CHECKOUT].capacity; i++)
		watched += watch.sides[SIDE_CHECKOUT].paths[i] != NULL;
	IS(watched, 2);
	(void)take(false);

	AUTO_FD int fd = openat(rig.work_fd, ".gitignore", O_WRONLY | O_CLOEXEC);

	IS(write(fd, "j", 1), 1);
	SAME(hints(), "; .gitignore; 0 ; 0 ");
	fd_drop(&fd);
	SAME(hints(), "; .gitignore; 0 ; 1  due git");
	IS(offering.has_guide, false);
}

CASE(a_file_waits_until_it_is_closed_unless_too_many_are_open)
{
	start_watch("a");

	AUTO_FD int fd = tree_create(rig.work_fd, "new", 0644);

	IS(write(fd, "1", 1), 1);
	SAME(hints(), "new; new; 0 ; 0  due");
	IS(watch.open_ms > 0 && watch.last_ms >= watch.first_ms, true);
	SAME(take(false), "");
	IS(write(fd, "1", 1) != 1 || fchmod(fd, 0600), 0);
	SAME(hints(), "; new; 0 ; 0 ");
	SAME(take(true), "new");
	IS(write(fd, "1", 1), 1);
	fd_drop(&fd);
	SAME(hints(), "new; ; 0 ; 0  due");
	(void)take(false);
	fill(&watch.open, numbered("x# ", 63));
	watch.open_ms = watch.first_ms = 1;
	put("b c");
	IS(truncate("a", 1) || truncate("b", 1), 0);
	(void)hints();
	IS(watch.open.count == 64 && watch.open_ms == 1 && watch.first_ms == 1, true);
	SAME(watch.open.items[63], "a");
	SAME(watch.files.items[watch.files.count - 1], "b");
}

static void lengthen(struct strings *list, size_t count)
{
	strings_fini(list);
	*list = (struct strings){ calloc(count + 2, sizeof(char *)), count, count + 2 };
}

SLOW_CASE(too_many_hints_become_a_walk_of_everything)
{
	start_watch("a");
	lengthen(&watch.files, 199999);
	IS(watch_hint(&watch, "a") || watch.files.count != 200000 || watch_hint(&watch, "b"), 0);
	SAME(hints(), "; ; 1 ; 1  due git");
	(void)take(false);
	lengthen(&offering.guide, 99999);
	lengthen(&watch.sides[SIDE_CHECKOUT].folders, 199999);
	put("d/");
	IS(watch_read(&watch, SIDE_CHECKOUT), ERR_NONE);
	IS(offering.guide.count, 100000);
	SAME(hints(), "; ; 0 ; 1  due git");
	(void)take(false);
	put("l->a");
	(void)hints();
	IS(offering.guide.count == 100000 && !offering.has_guide, true);
}

CASE(a_change_of_the_users_refs_is_noticed)
{
	static const char *const refs[] = { "-g/HEAD", "-g/reftable/list" };

	start_watch("a");
	put_in(rig.top_fd, "g/HEAD g/reftable/list g/lock");
	watch_git_folder(&watch, spelt("%s/g", rig.top));
	EACH(ref, refs) {
		put_in(rig.top_fd, *ref);
		SAME(hints(), "; ; 0 ; 0  due git");
		(void)take(false);
	}
	IS(renameat(rig.top_fd, "g/lock", rig.top_fd, "g/HEAD"), 0);
	SAME(hints(), "; ; 0 ; 0  due git");
	(void)take(false);
	watch.git_watches[0] = 1;
	put_in(rig.tree_fd, "-a");
	SAME(hints(), "a; ; 0 ; 0  due");
}

static const char *watched_anew(void)
{
	watch_fini(&watch);
	watch = (struct watch){ 0 };
	IS(watch_init(&watch, &pair, &offering), ERR_NONE);
	return take(true);
}

CASE(a_lack_of_watches_ends_watching_and_the_lower_layer_is_watched_through_the_mount)
{
	static const int errors[] = { ENOSPC, ENOMEM, EACCES };

	start_live("a d/x");
	put("d/y");
	SWEEP(watched_anew(), "d/y", .quiet = true, .lesser = "a|d/x", .spared = "alloc");
	NEXT_MISHAP("reallocarray", 5, ENOMEM, true);
	HAS(watched_anew(), "memory: ");
	EACH(error, errors) {
		NEXT_MISHAP("inotify_add_watch", 1, *error);
		SAME(watched_anew(), "d/y");
		IS(watch.sides[SIDE_CHECKOUT].fd < 0, *error != EACCES);
	}
	for (int is_overlay = 0; is_overlay < 2; is_overlay++) {
		pair.is_overlay = is_overlay;
		attachment.view_fd = rig.work_fd;
		put("-e e/");
		(void)watched_anew();
		put("-e/x e/x->a");
		IS(watch_read(&watch, SIDE_BOX), ERR_NONE);
		SAME(joined(&watch.files), is_overlay ? "e/x" : "");
	}
}

static const char *send_paths(const char *list, bool marks)
{
	AUTO_STRINGS struct strings paths = { 0 };
	AUTO_BATCH struct batch batch = { 0 };
	const char *all = "";

	fill(&paths, list);
	paths_sort(&paths);
	IS(peek_batch(&pair, paths.items, paths.count, &batch), ERR_NONE);
	if (!SWEPT(send_batch(&pair, &batch, marks)))
		return failure();
	for (const struct item *item = batch.items; item < batch.items + batch.count; item++) {
		const struct version base = pair_base(&pair, item->path);

		all = spelt("%s%s from %.3s:%s%s%s%s%s %s\n", all, item->path, text_of(base.bytes),
			    item->is_sent ? " sent" : "", item->is_marked ? " marked" : "",
			    item->has_moved ? " moved" : "", item->is_withheld ? " withheld" : "",
			    item->is_in_conflict ? " conflict" : "", item->held ?: "");
	}
	return spelt("%s%s", all, recorded());
}

CASE(the_users_changes_go_in_unless_they_are_secret_or_in_conflict)
{
	start_live("edit=1 gone=1 d/e/gone=1 same=1 alike=1 both=" TEXT(
		"b") " clash=1, deleted=1 large=1 pipe=1 held=1 job=1");
	attachment.has_secrets = true;
	put("edit=2@640 -gone -d/e alike=2 both=you," TEXT(
		"b") " clash=you, deleted=2 new/run=1@750 link->edit .env=1 "
		     "SECRET=SECRET value=SECRET pipe=2 blocked=1 .postern-x=1 ro=1@400");
	put_sized(rig.work_fd, "large", 128 * MIB + 1);
	put_in(rig.tree_fd,
	       "alike=2 both=" TEXT("b") "job, clash=job, -deleted pipe| blocked/x job=2");
	SAME(send_paths("edit gone d/e/gone same alike both clash deleted large new/run link .env "
			"SECRET value pipe blocked "
			".postern-x ro job",
			false),
	     ".env from : withheld \n"
	     ".postern-x from : \n"
	     "SECRET from : withheld \n"
	     "alike from 2: \n"
	     "blocked from : the job has something else in its way, or has closed its folder\n"
	     "both from you: sent \n"
	     "clash from 1\n"
	     ": conflict in conflict (line 1)\n"
	     "d/e/gone from : sent \n"
	     "deleted from 1: conflict in conflict (the box has deleted it)\n"
	     "edit from 2: sent \n"
	     "gone from : sent \n"
	     "job from 1: \n"
	     "large from 1: yours is unreadable or over 128 MiB\n"
	     "link from edi: sent \n"
	     "new/run from 1: sent \n"
	     "pipe from 1: conflict in conflict (the box has deleted it)\n"
	     "ro from 1: sent \n"
	     "same from 1: \n"
	     "value from : yours holds a secret's value\n"
	     "file.send,path:blocked,change:add,mode:100644,sha256:6b86\n"
	     "file.send,path:both,change:modify,mode:100644,sha256:976d,merge:clean\n"
	     "file.send,path:d/e/gone,change:delete,mode:000000,sha256:\n"
	     "file.send,path:edit,change:modify,mode:100644,sha256:d473\n"
	     "file.send,path:gone,change:delete,mode:000000,sha256:\n"
	     "file.send,path:link,change:add,mode:120000,sha256:2621\n"
	     "file.send,path:new/run,change:add,mode:100755,sha256:6b86\n"
	     "file.send,path:ro,change:add,mode:100644,sha256:6b86\n"
	     "file.sync,files:7,skipped:1\n");
	SAME(files_in(rig.tree_fd),
	     "alike=2 blocked/x= both=you,b1,b2,b3,b4,b5,b6,job, clash=job, d/ edit=2@640 held=1 "
	     "job=2 large=1 link->edit new/run=1@750 pipe| ro=1@400 same=1");
	SAME(send_paths("clash deleted", true),
	     "clash from you: sent marked \n"
	     "deleted from 1: conflict in conflict (the box has deleted it)\n"
	     "file.send,path:clash,change:modify,mode:100644,sha256:9bae,merge:conflict\n"
	     "file.sync,files:1,skipped:0\n");
	SAME(send_paths("same", true), "same from 1: \n");
	IS(world.commits, 4);
}

SLOW_CASE(a_large_file_is_searched_for_secrets_in_pieces_that_overlap)
{
	start_live("");
	attachment.has_secrets = true;
	put_sized(rig.work_fd, "z", 16 * MIB + 1);

	AUTO_FD int fd = openat(rig.work_fd, "z", O_WRONLY | O_CLOEXEC);

	IS(pwrite(fd, "SECRET", 6, 16 * MIB - 5), 6);
	SAME(send_paths("z", false), "z from : yours holds a secret's value\n");
	SAME(noted(), "1\n16777216\n1048577\n");
}

SLOW_CASE(the_two_ends_of_a_rename_go_together)
{
	start_live("a=" TEXT("a"));
	put("-a b=" TEXT("a") "you,");
	put_in(rig.tree_fd, "a=" TEXT("a") "job,");
	SAME(send_paths("a b", false), "a from a1\n"
				       ": conflict in conflict (part of a rename)\n"
				       "b from : conflict in conflict (line 7)\n");
	put("b=you," TEXT("a"));
	put_in(rig.tree_fd, "b/x");
	SAME(send_paths("a b", false),
	     "a from a1\n"
	     ": the job has something else in its way, or has closed its folder\n"
	     "b from : the job has something else in its way, or has closed its folder\n"
	     "file.send,path:a,change:delete,mode:000000,sha256:\n"
	     "file.send,path:b,change:add,mode:100644,sha256:b9aa,merge:clean\n"
	     "file.sync,files:0,skipped:2\n");
	put_in(rig.tree_fd, "-b");
	SAME(send_paths("a b", false),
	     "a from : sent \n"
	     "b from you: sent \n"
	     "file.send,path:a,change:delete,mode:000000,sha256:\n"
	     "file.send,path:b,change:add,mode:100644,sha256:b9aa,merge:clean\n"
	     "file.sync,files:2,skipped:0\n");
}

static const char *sent_anew(void)
{
	start_live("a=1");
	put("a=2");
	attachment.has_secrets = true;
	(void)noted();

	const char *outcome = send_paths("a", false);

	/* Nothing is written before its event is. */
	IS(strcmp(files_in(rig.tree_fd), "a=1") == 0 || world.commits > 0, true);
	return outcome;
}

SLOW_CASE(a_failure_is_told_or_holds_the_file)
{
	SWEEP(sent_anew(),
	      "a from 2: sent \n"
	      "file.send,path:a,change:modify,mode:100644,sha256:d473\n"
	      "file.sync,files:1,skipped:0\n",
	      .lesser = " moved| withheld|is unreadable|in its way|mode:000000",
	      .complaints = "a from 1: yours is unreadable\n|out of memory|the supervisor has "
			    "gone|the record failed|"
			    "a from 1: moved|the helper failed");
}

static struct version version(const char *text)
{
	return (struct version){ !text          ? 0
				 : *text == '>' ? PATCH_MODE_LINK
						: PATCH_MODE_FILE,
				 cursor_of_text(text ?: "") };
}

static const char *placed(const char *before, const char *path, const char *old, const char *new)
{
	static const char *const results[] = { "done", "moved", "blocked" };
	struct placement placement = { path, version(old), version(new), 0640, 1 };

	attachment.view_fd = rig.work_fd;
	pair = (struct pair){ &attachment, &rig.why };
	put("-d -a -.postern-sync");
	put(before);

	const bool is_done = SWEPT(place_all(&pair, &placement, 1));

	pair = (struct pair){ 0 };
	return is_done ? spelt("%s: %s", results[placement.result], files()) : failure();
}

CASE(a_file_is_swapped_in_only_while_it_is_what_was_merged)
{
	SWEEP(placed("a=1 .postern-sync=left", "a", "1", "2"), "done: a=2@640",
	      .lesser = "blocked: a=1|moved: a=1|.postern-sync=", .complaints = "blocked: a=1");
	SWEEP(placed("d/e/f/a=1", "d/e/f/a", "1", NULL), "done: d/",
	      .lesser = "blocked: d/e/f/a=1|moved: d/e/f/a=1|done: d/e/");
	SWEEP(placed("a/", "a", NULL, ">x"), "done: a->>x",
	      .lesser = "blocked: ", .complaints = "blocked: a/");
	SAME(placed("d/e/f/a=1 d/e/b", "d/e/f/a", "1", NULL), "done: d/e/b=");
	SAME(placed("a=job", "a", "1", "2"), "moved: a=job");
	SAME(placed("a=job", "a", "1", NULL), "moved: a=job");
	SAME(placed("a=job", "a", NULL, "2"), "moved: a=job");
	SAME(placed("a/x", "a", NULL, "2"), "blocked: a/x=");
	SAME(placed("d", "d/a", NULL, "2"), "blocked: d=");
	SAME(placed("d", "d/a", "1", "2"), "moved: d=");
	SAME(placed("", "d/a", "1", NULL), "moved: ");
	for (int deletes = 0; deletes < 2; deletes++) {
		NEXT_MISHAP("renameat renameat2", 1, .edit = "a=late");
		SAME(placed("a=1", "a", "1", deletes ? NULL : "2"), "moved: a=late");
		NEXT_MISHAP("renameat renameat2", 1, EIO);
		SAME(placed("a=1", "a", "1", deletes ? NULL : "2"), "blocked: a=1");
		NEXT_MISHAP("renameat renameat2", 1, EIO);
		SAME(placed("a=job", "a", "1", deletes ? NULL : "2"), "moved: a=job");
	}
	NEXT_MISHAP("renameat2", 1, .edit = "-a");
	SAME(placed("a=1", "a", "1", "2"), "moved: ");
	NEXT_MISHAP("renameat2", 1, EIO);
	SAME(placed("a=job", "a", NULL, "2"), "blocked: a=job");
	NEXT_MISHAP("openat", 1, EACCES);
	SAME(placed("a=1", "a", "1", "2"), "blocked: a=1");
}
