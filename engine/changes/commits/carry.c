#include "changes/commits/carry.h"

#include "base/files.h"
#include "base/replace.h"
#include "base/say.h"
#include "changes/commits/commits.h"
#include "changes/commits/sources.h"
#include "changes/commits/store.h"
#include "changes/commits/tips.h"
#include "confine/trees.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#define ALTERNATES "objects/info/alternates"

struct carry {
	const struct carry_request *request;
	struct why *why;
	const char *earlier_name;
	int earlier_fd, stores_fd;
	struct sources then, now;
	struct tips tips;
};

/* One repository, in the earlier box and in the new one. */
struct pair {
	struct carry *carry;
	size_t number; /* in the earlier box */
	const struct source *then, *now;
	struct repository user;
	struct store store;
	int copy_fd;
};

static void carry_fini(struct carry *carry)
{
	fd_drop(&carry->earlier_fd);
	fd_drop(&carry->stores_fd);
	sources_fini(&carry->then);
	sources_fini(&carry->now);
	tips_fini(&carry->tips);
}

static void pair_fini(struct pair *pair)
{
	repository_fini(&pair->user);
	store_close(&pair->store);
	fd_drop(&pair->copy_fd);
}

/* In the new git folder, or in one of its worktrees. */
static err_t copy_git(const struct pair *pair, const char *worktree, struct buf *output,
		      const char *const *words)
{
	struct git_call call = store_call(&pair->store, NO_INPUT, output);
	char folder[NAME_MAX + 16];

	(void)snprintf(folder, sizeof folder, *worktree ? "worktrees/%s" : ".%s", worktree);
	call.folder_fd = pair->copy_fd;
	call.git_folder = folder;
	call.has_work_tree = true;
	call.sets_modes = tree_has(pair->copy_fd, "reftable");
	call.may_say_no = output != NULL;
	return git_run(&call, words, pair->carry->why);
}
#define COPY_GIT(pair, worktree, output, ...) \
	copy_git((pair), (worktree), (output), (const char *const[]){ __VA_ARGS__, NULL })

static err_t read_ref(const struct pair *pair, const char *name, struct id *out)
{
	AUTO_BUF struct buf answer = { 0 };

	*out = (struct id){ "" };
	TRY(COPY_GIT(pair, "", &answer, "rev-parse", "--quiet", "--verify", name));
	return answer.len > 0 ? id_read(cursor_trim(buf_view(&answer)), out) : ERR_NONE;
}

static bool descends(const struct pair *pair, const struct id *child, const struct id *ancestor)
{
	bool yes = false;

	return *child->text && *ancestor->text &&
	       store_descends(&pair->store, child, ancestor, &yes) == ERR_NONE && yes;
}

/* Where the user's ref has gone another way, both are kept. */
static err_t keep_beside(const struct pair *pair, const char *name, const struct id *id)
{
	AUTO_BUF struct buf other = { 0 };

	buf_addf(&other, "%s-%s", name, pair->carry->earlier_name);
	TRY(buf_status(&other));
	TRY(COPY_GIT(pair, "", NULL, "update-ref", "--no-deref", buf_text(&other), id->text));
	say("the earlier job's %.200s is %.300s in this box, since yours has gone another way",
	    tip_short_name(name), tip_short_name(buf_text(&other)));
	return ERR_NONE;
}

/* *placed says whether the ref now names `id`. */
static err_t place_ref(const struct pair *pair, const char *name, const struct id *id, bool *placed)
{
	struct id users;

	TRY(read_ref(pair, name, &users));
	*placed = id_equal(&users, id);
	if (*placed)
		return ERR_NONE;
	/* The job may have rewritten the commit that it started on. */
	*placed = (!*users.text || descends(pair, id, &users) ||
		   (id_equal(&users, &pair->then->head) && !descends(pair, &users, id))) &&
		  COPY_GIT(pair, "", NULL, "update-ref", "--no-deref", name, id->text) == ERR_NONE;
	return *placed || descends(pair, &users, id) ? ERR_NONE : keep_beside(pair, name, id);
}

/* If the rest is on a branch of the user's, the job builds on it, so that branch can follow. */
static const struct id *commit_of(const struct pair *pair, const struct tip *tip)
{
	return tips_were_brought(&pair->carry->tips, &tip->whole) ? &tip->whole : &tip->id;
}

/* Gives no commit if the two conflict. git's merge runs in the store, with no driver of anyone's.
 */
static err_t merge(const struct pair *pair, const struct id *jobs, struct id *out)
{
	const struct id parents[2] = { *jobs, pair->now->head };
	AUTO_BUF struct buf answer = { 0 };
	struct id tree;

	*out = (struct id){ "" };
	if (STORE_GIT(&pair->store, NO_INPUT, &answer, "merge-tree", "--write-tree",
		      "--no-messages", parents[0].text, parents[1].text) != ERR_NONE ||
	    id_read(cursor_trim(buf_view(&answer)), &tree) != ERR_NONE)
		return ERR_NONE;
	return store_commit(&pair->store, &tree, parents, "Merge the workspace's newer commits",
			    out);
}

/* The commit that the box's files now build on; empty if that is the user's HEAD. */
static err_t choose_head(const struct pair *pair, const struct id *jobs, struct id *out)
{
	const struct id *then = &pair->then->head, *now = &pair->now->head;

	*out = (struct id){ "" };
	if (!*jobs->text)
		return ERR_NONE;
	if (id_equal(then, now) || !*now->text || descends(pair, jobs, now))
		*out = *jobs;
	else if (!descends(pair, now, jobs) && descends(pair, now, then))
		return merge(pair, jobs, out);
	return ERR_NONE;
}

static err_t set_head(const struct pair *pair, const char *worktree, const char *branch,
		      const struct id *id)
{
	return *branch ? COPY_GIT(pair, worktree, NULL, "symbolic-ref", "HEAD", branch)
		       : COPY_GIT(pair, worktree, NULL, "update-ref", "--no-deref", "HEAD",
				  id->text);
}

static err_t move_head(const struct pair *pair, const struct tip *tip, const struct id *target)
{
	const char *worktree = pair->now->worktree;
	const struct id *jobs = commit_of(pair, tip);
	bool placed = true;

	if (!*target->text && tip->commits > 0)
		return *tip->branch ? place_ref(pair, tip->branch, jobs, &placed)
				    : keep_beside(pair, "refs/heads/HEAD", jobs);
	if (*target->text && *tip->branch)
		TRY(place_ref(pair, tip->branch, target, &placed));
	if (!*target->text || !placed)
		return ERR_NONE;
	TRY(set_head(pair, worktree, tip->branch, target));
	/* The first keeps what the user has staged, and fails if the job has committed over that.
	 */
	if (id_equal(target, &pair->now->head) ||
	    COPY_GIT(pair, worktree, NULL, "read-tree", "-m", "-i",
		     store_tree(&pair->store, &pair->now->head), target->text) == ERR_NONE)
		return ERR_NONE;
	return COPY_GIT(pair, worktree, NULL, "read-tree", target->text);
}

static err_t add_worktree(const struct pair *pair, const struct tip *tip)
{
	const struct id *id = commit_of(pair, tip);
	AUTO_FD int all = tree_make_folder(pair->copy_fd, "worktrees");
	AUTO_BUF struct buf branch = { 0 };
	AUTO_BUF struct buf pointer = { 0 };
	bool placed = false;

	if (*tip->branch)
		TRY(place_ref(pair, tip->branch, id, &placed));
	if (all >= 0 && (!*tip->folder || tree_has(all, tip->name))) {
		buf_addf(&branch, "refs/heads/%s", tip->name);
		return *tip->branch ? ERR_NONE : place_ref(pair, buf_text(&branch), id, &placed);
	}

	AUTO_FD int own = all < 0 ? -1 : tree_make_folder(all, tip->name);

	buf_addf(&pointer, "%s/%s/.git\n", pair->carry->request->workspace, tip->folder);
	if (own < 0 || pointer.failed ||
	    (tree_has(pair->copy_fd, "reftable") && mkdirat(own, "reftable", 0777) < 0))
		return ERR_SYS;
	TRY(tree_write(own, "HEAD", cursor_of_text("ref: refs/heads/none\n")));
	TRY(tree_write(own, "gitdir", buf_view(&pointer)));
	TRY(tree_write(own, "commondir", cursor_of_text("../..\n")));
	TRY(set_head(pair, tip->name, placed ? tip->branch : "", id));
	return COPY_GIT(pair, tip->name, NULL, "read-tree", id->text);
}

static bool is_checked_out(const struct pair *pair, const char *name)
{
	const struct tips *tips = &pair->carry->tips;

	for (size_t i = 0; i < tips->count; i++)
		if (tips->items[i].source == pair->number &&
		    strcmp(tips->items[i].branch, name) == 0)
			return true;
	return false;
}

static err_t add_stash(const struct pair *pair, const struct tip *tip)
{
	struct cursor subject = cursor_of_text(tip->log);
	AUTO_BUF struct buf message = { 0 };

	(void)cursor_field(&subject, ' ');
	buf_add_cursor(&message, cursor_trim(subject));
	return COPY_GIT(pair, "", NULL, "update-ref", "--create-reflog", "-m",
			message.len > 0 ? buf_text(&message) : "stash", "refs/stash", tip->id.text);
}

/* From the last tip to the first, so that the oldest stash goes in first. */
static err_t place_tips(const struct pair *pair, const struct id *target)
{
	const struct tips *tips = &pair->carry->tips;
	bool placed;

	for (size_t i = tips->count; i-- > 0;) {
		const struct tip *tip = &tips->items[i];

		if (tip->source != pair->number || !*tip->id.text ||
		    (tip->kind == TIP_DRAFT && !tip->beyond_patch))
			continue;
		if (tip->kind == TIP_HEAD)
			TRY(move_head(pair, tip, target));
		else if (tip->kind == TIP_STASH)
			TRY(add_stash(pair, tip));
		else if (tip->kind == TIP_WORKTREE)
			TRY(add_worktree(pair, tip));
		else if (!is_checked_out(pair, tip->name))
			TRY(place_ref(pair, tip->name, &tip->id, &placed));
	}
	return ERR_NONE;
}

/* Both folders are there. What the second has already stays. */
static err_t copy_entries(int from_dir, int to_dir, const char *path)
{
	AUTO_STRINGS struct strings names = { 0 };
	AUTO_FD int from = tree_open_folder(from_dir, path);
	AUTO_FD int to = tree_open_folder(to_dir, path);

	TRY(from < 0 || to < 0 ? ERR_SYS : tree_list_names(from, ".", &names));
	for (size_t i = 0; i < names.count; i++)
		if (!tree_has(to, names.items[i]))
			TRY(tree_copy(from, names.items[i], to));
	return ERR_NONE;
}

/* The user may have rewritten and pruned the repository since, or have put another in its place. */
static err_t check_history(const struct pair *pair)
{
	const struct tips *tips = &pair->carry->tips;
	AUTO_GRAPH struct graph graph = { 0 };
	AUTO_BUF struct buf ids = { 0 };

	for (size_t i = 0; i < tips->count; i++)
		if (tips->items[i].source == pair->number && *tips->items[i].id.text)
			buf_addf(&ids, "%s\n", tips->items[i].id.text);
	TRY(buf_status(&ids));
	return store_graph(&pair->store, buf_view(&ids), &graph);
}

static err_t carry_refs_of(struct pair *pair)
{
	struct carry *carry = pair->carry;
	const struct tip *head = tips_head(&carry->tips, pair->number);
	AUTO_BUF struct buf alternates = { 0 };
	struct id target = { "" };

	if (!pair->user.top || pair->copy_fd < 0 || !tree_has(pair->copy_fd, ALTERNATES))
		return ERR_NONE;
	TRY(store_prepare(carry->stores_fd, pair->number, &pair->user, KNOW_REFS, carry->why));
	TRY(store_load(carry->stores_fd, pair->number, carry->why, &pair->store));
	if (check_history(pair) != ERR_NONE) {
		say("the earlier job's commits stay in %s, since %s lacks what they build on",
		    carry->earlier_name, pair->user.top);
		return ERR_NONE;
	}
	if (head)
		TRY(choose_head(pair, commit_of(pair, head), &target));
	TRY(copy_entries(pair->store.fd, pair->copy_fd, "objects"));
	TRY(copy_entries(pair->store.fd, pair->copy_fd, "objects/pack"));
	if (tree_has(pair->store.fd, "lfs"))
		TRY(tree_copy(pair->store.fd, "lfs", pair->copy_fd));
	/* The copy knows the user's objects by their path in the box. */
	TRY(tree_read(pair->copy_fd, ALTERNATES, PATH_MAX, &alternates));
	TRY(replacement_write(
		pair->copy_fd, ALTERNATES,
		cursor_of_text(pair->store.reads.count ? pair->store.reads.items[0] : ""), false));
	TRY(place_tips(pair, &target));
	return replacement_write(pair->copy_fd, ALTERNATES, buf_view(&alternates), false);
}

/* After a folder could not be opened: whether that is the job's doing, and no fault of ours. */
static bool is_out_of_reach(void)
{
	return errno == ENOENT || errno == ENOTDIR || errno == EACCES;
}

/* A folder of the earlier job's, if it has that one, to the same place in the new box. */
static err_t copy_beneath(const struct carry *carry, int from_root, int to_root, const char *folder)
{
	char path[PATH_MAX + 1];
	const char *name;

	(void)snprintf(path, sizeof path, "%s/", folder);

	AUTO_FD int from = from_root < 0 ? -1 : tree_open_parent(from_root, path, false, &name);
	AUTO_FD int to = from < 0 ? -1 : tree_open_parent(to_root, path, true, &name);

	if (from < 0)
		return from_root < 0 || is_out_of_reach() ? ERR_NONE : ERR_SYS;
	return to < 0 ? ERR_SYS : confine_copy(from, to, carry->why);
}

/* The job made it itself. A stopped box keeps no index, so the store writes one. */
static err_t carry_own_repository(struct pair *pair, int from, int to)
{
	const struct carry *carry = pair->carry;
	const struct tip *head = tips_head(&carry->tips, pair->number);

	TRY(copy_beneath(carry, from, to, ".git"));

	AUTO_FD int copy = tree_open_folder(to, ".git");

	if (copy < 0 || tree_has(copy, "index") || !head || !*head->id.text)
		return ERR_NONE;
	TRY(store_load(carry->stores_fd, pair->number, carry->why, &pair->store));
	TRY(STORE_GIT(&pair->store, NO_INPUT, NULL, "read-tree", head->id.text));
	return renameat(pair->store.fd, "index", copy, "index") < 0 ? ERR_SYS : ERR_NONE;
}

static err_t carry_files_of(struct pair *pair)
{
	const struct carry *carry = pair->carry;
	AUTO_FD int from = tree_open_folder(carry->earlier_fd, START_TREE);
	AUTO_FD int to = tree_open_folder(carry->request->run_fd, START_TREE);
	AUTO_FD int earlier_copy = source_open_copy(pair->then, carry->earlier_fd);

	if (from < 0 || to < 0)
		return ERR_SYS;
	if (!pair->user.top && !tree_has(to, ".git"))
		TRY(carry_own_repository(pair, from, to));
	else if (pair->copy_fd >= 0)
		TRY(copy_beneath(carry, earlier_copy, pair->copy_fd, "lfs/objects"));
	for (size_t i = 0; i < carry->tips.count; i++) {
		const struct tip *tip = &carry->tips.items[i];

		if (tip->source == pair->number && *tip->folder && !tree_has(to, tip->folder))
			TRY(copy_beneath(carry, from, to, tip->folder));
	}
	return ERR_NONE;
}

static err_t visit_pair(struct carry *carry, size_t number, const struct source *now,
			err_t (*visit)(struct pair *))
{
	__attribute__((cleanup(pair_fini))) struct pair pair = {
		.carry = carry,
		.number = number,
		.then = &carry->then.items[number],
		.now = now,
		.store = NO_STORE,
		.copy_fd = source_open_copy(now, carry->request->run_fd),
	};

	if (pair.copy_fd < 0 && !is_out_of_reach())
		return ERR_SYS;
	TRY(source_locate(now, carry->request->workspace, carry->why, &pair.user));
	return visit(&pair);
}

static err_t visit_pairs(struct carry *carry, err_t (*visit)(struct pair *))
{
	carry->stores_fd = tree_open_folder(carry->earlier_fd, COMMITS_FOLDER);
	TRY(tips_load(carry->stores_fd, carry->why, &carry->tips));
	TRY(sources_load(carry->earlier_fd, carry->why, &carry->then));
	TRY(sources_load(carry->request->run_fd, carry->why, &carry->now));
	for (size_t i = 0; i < carry->then.count; i++)
		for (size_t j = 0; j < carry->now.count; j++)
			if (strcmp(carry->then.items[i].top, carry->now.items[j].top) == 0)
				TRY(visit_pair(carry, i, &carry->now.items[j], visit));
	return replacement_write(carry->request->run_fd, SOURCES_TOUCHED, cursor_of_text(""),
				 false);
}

static err_t carry_with(const struct carry_request *request, err_t (*visit)(struct pair *),
			struct why *why)
{
	struct why failure = { "" };
	__attribute__((cleanup(carry_fini))) struct carry carry = {
		.request = request,
		.why = &failure,
		.earlier_name = path_last_name(request->earlier_path),
		.earlier_fd = tree_open_folder(AT_FDCWD, request->earlier_path),
		.stores_fd = -1,
	};

	if (carry.earlier_fd >= 0 && !tree_has(carry.earlier_fd, COMMITS_FOLDER))
		return ERR_NONE;

	const err_t err = carry.earlier_fd < 0 ? ERR_SYS : visit_pairs(&carry, visit);

	if (err == ERR_NONE)
		return ERR_NONE;
	if (err == ERR_SYS || !failure.text[0])
		return FAIL_SYS(why, "cannot carry over the earlier job's commits");
	return FAIL(why, ERR_CLOSED, "cannot carry over the earlier job's commits: %.900s",
		    failure.text);
}

err_t carry_refs(const struct carry_request *request, struct why *why)
{
	AUTO_FD int earlier = tree_open_folder(AT_FDCWD, request->earlier_path);
	struct why failure;

	/* Its files can still be resumed, and `rm` guards the git folder that it keeps. */
	if (commits_may_exist(earlier) &&
	    commits_collect(earlier, request->workspace, &failure) != ERR_NONE)
		say("%s. They stay in %s", failure.text, path_last_name(request->earlier_path));
	return carry_with(request, carry_refs_of, why);
}

err_t carry_files(const struct carry_request *request, struct why *why)
{
	return carry_with(request, carry_files_of, why);
}
