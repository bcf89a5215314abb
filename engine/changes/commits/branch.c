#include "changes/commits/branch.h"

#include "base/files.h"
#include "base/replace.h"
#include "base/say.h"
#include "base/text.h"
#include "changes/commits/commits.h"
#include "changes/commits/crossing.h"
#include "changes/saved.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

/* In the branch's reflog, followed by the branch's name. It outlives the box that made the branch.
 */
#define MADE_BY_US "postern apply --branch "

enum { MAX_BRANCH_BYTES = 200, MAX_LISTED = 50 };

struct branch_name {
	char ref[MAX_BRANCH_BYTES + 16], mark[MAX_BRANCH_BYTES + 32];
};

static struct branch_name name_of(const struct branching *b)
{
	struct branch_name name;

	(void)snprintf(name.ref, sizeof name.ref, "refs/heads/%s", b->request->branch);
	(void)snprintf(name.mark, sizeof name.mark, MADE_BY_US "%s", b->request->branch);
	return name;
}

static bool has_item(struct cursor list, uint8_t separator, const char *prefix, const char *item)
{
	while (list.left > 0) {
		struct cursor next = cursor_field(&list, separator);

		if (cursor_eat(&next, prefix) && cursor_is(next, item))
			return true;
	}
	return false;
}

static err_t ask_user(const struct branching *b, const struct crossing *crossing, struct buf *out,
		      const char *const *words)
{
	return user_git(&crossing->user, (struct git_call){ .may_say_no = true, .output = out },
			b->why, words);
}
#define ASK_USER(b, crossing, out, ...) \
	ask_user((b), (crossing), (out), (const char *const[]){ __VA_ARGS__, NULL })

static err_t check_name(const struct branching *b, const struct crossing *crossing)
{
	const char *branch = b->request->branch;
	AUTO_BUF struct buf normal = { 0 };

	TRY(ASK_USER(b, crossing, &normal, "check-ref-format", "--normalize", name_of(b).ref));
	if (strlen(branch) > MAX_BRANCH_BYTES || *branch == '-' || strcmp(branch, "HEAD") == 0 ||
	    path_within(branch, "refs") ||
	    !has_item(buf_view(&normal), '\n', "refs/heads/", branch))
		return FAIL(b->why, ERR_SYNTAX,
			    "\"%.200s\" cannot be a branch's name; give one such as agent/fix",
			    branch);
	return ERR_NONE;
}

static err_t read_tree_of(const struct crossing *crossing, const struct id *commit, struct id *out)
{
	AUTO_BUF struct buf answer = { 0 };

	TRY(STORE_GIT(&crossing->store, NO_INPUT, &answer, "rev-list", "--no-commit-header",
		      "--format=%T", "--max-count=1", commit->text));
	return id_read(cursor_trim(buf_view(&answer)), out);
}

/*
 * The job went on after the branch was made, and knows nothing of a last commit that Postern added.
 * A merge that has the job's files keeps the branch moving forward.
 */
static err_t join_earlier_round(struct branching *b, struct crossing *crossing)
{
	const struct tip *head = tips_head(&b->tips, (size_t)(crossing - b->crossings));
	const struct id parents[2] = { crossing->old, crossing->tip };
	struct id trees[2];
	bool has_commits = head && !*head->id.text;

	for (size_t i = 0; i < COUNT_OF(trees); i++)
		TRY(read_tree_of(crossing, &parents[i], &trees[i]));
	if (head && *head->id.text)
		TRY(store_descends(&crossing->store, &crossing->old, &head->id, &has_commits));
	if (crossing != b->crossings || !has_commits || !id_equal(&trees[0], &trees[1]))
		return store_commit(&crossing->store, &trees[1], parents,
				    "Merge the box's newer work", &crossing->tip);
	buf_addf(&b->tips.brought, "%s\n", crossing->tip.text);
	crossing->tip = crossing->old;
	return ERR_NONE;
}

static err_t check_existing(struct branching *b, struct crossing *crossing)
{
	const struct branch_name name = name_of(b);
	AUTO_BUF struct buf log = { 0 };
	bool descends;

	TRY(ASK_USER(b, crossing, &log, "log", "--walk-reflogs", "--no-show-signature",
		     "--format=%gs", name.ref, "--"));
	if (!has_item(buf_view(&log), '\n', "", name.mark))
		return FAIL(b->why, ERR_REFUSED,
			    "%s has a branch %s that Postern did not make; name a new one",
			    crossing->user.top, b->request->branch);
	TRY(store_descends(&crossing->store, &crossing->tip, &crossing->old, &descends));
	if (!descends && !b->request->from && tree_has(b->run_fd, COMMITS_EARLY) &&
	    tips_were_brought(&b->tips, &crossing->old))
		return join_earlier_round(b, crossing);
	if (!descends)
		return FAIL(b->why, ERR_REFUSED,
			    "the branch %s of %s has commits that these do not build on; name a "
			    "new one",
			    b->request->branch, crossing->user.top);
	return ERR_NONE;
}

static err_t check_branch(struct branching *b, struct crossing *crossing)
{
	const struct branch_name name = name_of(b);
	AUTO_BUF struct buf worktrees = { 0 };
	AUTO_BUF struct buf target = { 0 };
	AUTO_BUF struct buf refs = { 0 };

	if (!crossing->user.top)
		return FAIL(
			b->why, ERR_REFUSED,
			"%s%s%s is in no git repository; run `git init` there, or apply without "
			"--branch",
			b->workspace, *crossing->source->top ? "/" : "", crossing->source->top);
	TRY(check_name(b, crossing));
	TRY(ASK_USER(b, crossing, &target, "symbolic-ref", "--quiet", name.ref));
	if (target.len > 0)
		return FAIL(b->why, ERR_REFUSED, "%s stands for another ref; name a new branch",
			    b->request->branch);
	TRY(ASK_USER(b, crossing, &refs, "for-each-ref", "--format=%(objectname) %(refname)",
		     name.ref));
	for (struct cursor rest = buf_view(&refs); rest.left > 0;) {
		struct cursor line = cursor_field(&rest, '\n'), id = cursor_field(&line, ' ');

		if (cursor_is(line, name.ref))
			TRY(id_read(id, &crossing->old));
	}
	if (id_equal(&crossing->old, &crossing->tip))
		return ERR_NONE;
	TRY(ASK_USER(b, crossing, &worktrees, "worktree", "list", "--porcelain", "-z"));
	if (has_item(buf_view(&worktrees), '\0', "branch ", name.ref))
		return FAIL(b->why, ERR_REFUSED,
			    "%s is checked out in %s or a worktree of it; name another branch, "
			    "and merge that",
			    b->request->branch, crossing->user.top);
	return *crossing->old.text ? check_existing(b, crossing) : ERR_NONE;
}

static bool is_due(const struct crossing *crossing)
{
	return *crossing->tip.text && !id_equal(&crossing->tip, &crossing->old);
}

/* The git that reads the pack is the store's. Of the user's files it can write only packs. */
static err_t add_pack(const struct branching *b, const struct crossing *crossing, int pack)
{
	struct git_call call = store_call(&crossing->store, NO_INPUT, NULL);
	AUTO_FREE char *objects = repository_resolve(crossing->user.common_folder, "objects");
	AUTO_FD int folder = objects ? tree_open_folder(AT_FDCWD, objects) : -1;

	if (folder < 0 || tree_make(folder, "pack", 0777) != ERR_NONE)
		return FAIL_SYS(b->why, "cannot write to the repository %s", crossing->user.top);
	call.objects = objects;
	call.input_fd = pack;
	return GIT(&call, b->why, "-c", "core.fsync=all", "index-pack", "--stdin", "--strict");
}

/* Only what leads to the tip is packed, so no object of another ref goes along unjudged. */
static err_t bring_objects(struct branching *b, const struct crossing *crossing)
{
	AUTO_FD int pack = store_temporary(&crossing->store);

	if (crossing->graph.commits.count == 0)
		return ERR_NONE;
	TRY(store_pack(&crossing->store, ".", cursor_of_text(crossing->tip.text), pack));
	TRY(contents_bring_lfs(b, crossing));
	return add_pack(b, crossing, pack);
}

/* git moves it only if it is still where it was when it was checked. */
static err_t move_branch(const struct branching *b, const struct crossing *crossing)
{
	const struct branch_name name = name_of(b);
	const size_t count = crossing->graph.commits.count;

	TRY(USER_GIT(&crossing->user, ((struct git_call){ 0 }), b->why, "-c", "core.fsync=all",
		     "update-ref", "--no-deref", "--create-reflog", "-m", name.mark, name.ref,
		     crossing->tip.text, crossing->old.text));
	say("%s the branch %s in %s, with %zu new commit%s",
	    *crossing->old.text ? "fast-forwarded" : "made", b->request->branch, crossing->user.top,
	    count, count == 1 ? "" : "s");
	return ERR_NONE;
}

static err_t note_brought(struct branching *b)
{
	struct buf *brought = &b->tips.brought;

	for (size_t i = 0; i < b->sources.count; i++) {
		const struct crossing *crossing = &b->crossings[i];

		if (*crossing->tip.text)
			buf_addf(brought, "%s\n", crossing->tip.text);
		for (size_t j = 0; j < b->tips.count; j++)
			if (graph_find(&crossing->graph, &b->tips.items[j].whole))
				buf_addf(brought, "%s\n", b->tips.items[j].whole.text);
	}
	if (brought->failed ||
	    replacement_write(b->stores_fd, TIPS_BROUGHT, buf_view(brought), true) != ERR_NONE)
		return FAIL_SYS(b->why, "cannot write to the run's folder");
	return ERR_NONE;
}

static err_t list_commits(const struct branching *b, struct crossing *crossing)
{
	const err_t err =
		store_graph(&crossing->store, cursor_of_text(crossing->tip.text), &crossing->graph);

	if (err != ERR_REFUSED)
		return err;
	return FAIL(b->why, err,
		    "%s lacks a commit that the job built on; fetch it, or apply without --branch "
		    "(%.500s)",
		    crossing->user.top, b->why->text);
}

static bool has_any_work(const struct tips *tips)
{
	for (size_t i = 0; i < tips->count; i++)
		if (tip_has_work(&tips->items[i]))
			return true;
	return false;
}

static err_t decide(struct branching *b)
{
	const char *run = b->place->run;
	bool any = false;

	if (tree_has(b->run_fd, SAVED_INCOMPLETE))
		return FAIL(b->why, ERR_REFUSED,
			    SAVED_INCOMPLETE_TEXT "; `postern diff %s` still shows it", run);
	TRY(choose_tips(b));
	for (size_t i = 0; i < b->sources.count; i++) {
		struct crossing *crossing = &b->crossings[i];

		if (!*crossing->tip.text)
			continue;
		any = true;
		TRY(check_branch(b, crossing));
		TRY(list_commits(b, crossing));
		if (crossing->graph.commits.count > 0)
			TRY(contents_read(b, crossing));
	}
	if (!any && (b->changes->files > 0 || has_any_work(&b->tips)))
		return FAIL(b->why, ERR_REFUSED,
			    "%s holds no commit or change that you lack; `postern diff %s --stat` "
			    "lists what --from can name",
			    b->request->from ? b->request->from : "the job's HEAD", run);
	return any ? history_judge(b) : ERR_NONE;
}

/* A submodule goes first, so that no branch ever names a commit that is not there. */
static err_t write_branches(struct branching *b)
{
	bool any = false;

	for (size_t i = 0; i < b->sources.count; i++)
		if (is_due(&b->crossings[i]))
			TRY(bring_objects(b, &b->crossings[i]));
	for (size_t i = b->sources.count; i-- > 0;) {
		any |= is_due(&b->crossings[i]);
		if (is_due(&b->crossings[i]))
			TRY(move_branch(b, &b->crossings[i]));
	}
	if (!any && !has_any_work(&b->tips))
		say("%s changed no files and made no commit, so no branch was made", b->place->run);
	else if (!any)
		say("the branch %s already has these commits", b->request->branch);
	return note_brought(b);
}

static void say_left_out(const struct branching *b)
{
	const struct strings *paths = &b->tips.left_out;

	if (paths->count > 0)
		say("uncommitted, and in no commit that Postern made:");
	say_items(paths, MAX_LISTED);
	changes_say_omitted(b->changes, b->place->run);
}

static err_t record_result(struct branching *b, const char *result, struct why *why)
{
	AUTO_BUF struct buf fields = { 0 };
	AUTO_STRINGS struct strings tips = { 0 };
	size_t commits = 0;

	for (size_t i = 0; i < b->sources.count; i++) {
		commits += b->crossings[i].graph.commits.count;
		if (*b->crossings[i].tip.text && strings_add(&tips, b->crossings[i].tip.text))
			return FAIL_MEMORY(why);
	}
	fields_text(&fields, "branch", b->request->branch);
	fields_list(&fields, "tips", &tips);
	fields_number(&fields, "commits", commits);
	fields_text(&fields, "result", result);
	record_append_event(&b->append, "file.branch", &fields);
	return record_append_commit(&b->append, why);
}

static err_t carry_out(struct branching *b)
{
	err_t err = decide(b);
	const bool refused = err == ERR_REFUSED;
	struct why failure;

	if (err != ERR_NONE && !b->why->text[0])
		why_format_errno(b->why, "cannot read the job's commits");
	if (err == ERR_SYNTAX)
		return err;
	if (err != ERR_NONE)
		why_format(b->why, "no branch was moved: %s", b->why->text);
	else if (write_branches(b) != ERR_NONE)
		err = FAIL(b->why, ERR_CLOSED, "%s; apply again once that is mended", b->why->text);
	else
		say_left_out(b);
	if (record_result(b, !err ? "applied" : refused ? "refused" : "failed", &failure) && !err)
		return FAIL(b->why, ERR_CLOSED, "%s", failure.text);
	return err;
}

static void branching_fini(struct branching *b)
{
	for (size_t i = 0; b->crossings && i < b->sources.count; i++) {
		struct crossing *crossing = &b->crossings[i];

		repository_fini(&crossing->user);
		store_close(&crossing->store);
		fd_drop(&crossing->git_fd);
		graph_fini(&crossing->graph);
		buf_fini(&crossing->steps);
		buf_fini(&crossing->sum);
		map_fini(&crossing->blobs);
		mapping_close(&crossing->contents);
		buf_fini(&crossing->lfs_folder);
	}
	free(b->crossings);
	start_fini(&b->start);
	sources_fini(&b->sources);
	tips_fini(&b->tips);
	arena_fini(&b->memory);
	fd_drop(&b->stores_fd);
}

static err_t load(struct branching *b)
{
	TRY(start_load(b->run_fd, b->why, &b->start));
	if (b->request->workspace && start_move(&b->start, b->request->workspace) != ERR_NONE)
		return FAIL_MEMORY(b->why);
	b->workspace = b->start.workspace;
	if (!tree_has(AT_FDCWD, b->workspace))
		return FAIL(b->why, ERR_REFUSED,
			    "the checkout %s is gone; name its new place with --workspace",
			    b->workspace);
	if (!b->request->supervisor_fd)
		TRY(commits_collect(b->run_fd, b->workspace, b->why));
	b->stores_fd = tree_open_folder(b->run_fd,
					b->request->supervisor_fd ? COMMITS_EARLY : COMMITS_FOLDER);
	TRY(tips_load(b->stores_fd, b->why, &b->tips));
	TRY(sources_load(b->run_fd, b->why, &b->sources));
	b->crossings = calloc(b->sources.count, sizeof *b->crossings);
	if (!b->crossings)
		return FAIL_MEMORY(b->why);
	for (size_t i = 0; i < b->sources.count; i++)
		b->crossings[i] = (struct crossing){ .source = &b->sources.items[i],
						     .store = NO_STORE,
						     .git_fd = -1 };
	return ERR_NONE;
}

err_t branch_apply(const struct record_place *place, const struct snapshot *snapshot,
		   const struct apply_request *request, struct why *why)
{
	__attribute__((cleanup(branching_fini))) struct branching b = {
		.place = place,
		.request = request,
		.changes = &snapshot->changes,
		.why = why,
		.run_fd = place->folder_fd,
		.stores_fd = -1,
		.start = START_EMPTY,
	};
	err_t err = load(&b);

	if (err != ERR_NONE)
		return err == ERR_REFUSED || err == ERR_LIMIT ? ERR_REFUSED : ERR_CLOSED;
	TRY(apply_open_record(place, request, why, &b.append));
	why->text[0] = '\0';
	err = carry_out(&b);
	record_append_close(&b.append);
	return err;
}
