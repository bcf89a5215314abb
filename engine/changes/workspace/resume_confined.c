/*
 * The supervisor's side of resuming. Confined children read the earlier job's files. They cannot
 * see the real workspace, which holds what is kept from the job.
 */
#include "base/files.h"
#include "base/replace.h"
#include "base/say.h"
#include "changes/collector.h"
#include "changes/patch.h"
#include "changes/saved.h"
#include "changes/shrink.h"
#include "changes/workspace/resume.h"
#include "confine/call.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define CANNOT_CARRY "cannot carry over the earlier box's work"

enum { MAX_ANSWER_BYTES = 1 << 30, CLOCK_TICK_US = 11000 };

struct resumption {
	struct preparation *p;
	int run_fd; /* the earlier box's, as is `start` */
	struct start start;
	struct carried_extras extras;
};

static void resumption_fini(struct resumption *r)
{
	fd_drop(&r->run_fd);
	start_fini(&r->start);
	strings_fini(&r->extras.files);
	strings_fini(&r->extras.others);
	strings_fini(&r->extras.inner);
}

static err_t merge_work(void *context, struct why *why, struct buf *answer)
{
	struct resumption *r = context;
	struct preparation *p = r->p;

	p->why = why;

	const err_t err = resume_merge(p, r->run_fd, &r->start, &r->extras);

	if (err != ERR_NONE)
		return *why->text ? err : FAIL_SYS(why, CANNOT_CARRY);
	buf_add_u64(answer, p->result.carried);
	strings_put(&p->result.conflicts, answer);
	strings_put(&r->extras.files, answer);
	strings_put(&r->extras.others, answer);
	strings_put(&r->extras.inner, answer);
	start_put_files(&p->start, answer);
	return ERR_NONE;
}

static err_t take_merged(struct resumption *r, struct cursor answer)
{
	struct preparation *p = r->p;
	uint64_t carried;

	TRY(cursor_u64(&answer, &carried));
	p->result.carried = carried;
	TRY(strings_get(&answer, &p->result.conflicts));
	TRY(strings_get(&answer, &r->extras.files));
	TRY(strings_get(&answer, &r->extras.others));
	TRY(strings_get(&answer, &r->extras.inner));
	TRY(start_replace_files(&p->start, answer));
	start_sort(&p->start);
	return ERR_NONE;
}

static err_t merge_confined(struct resumption *r)
{
	struct preparation *p = r->p;
	AUTO_BUF struct buf answer = { 0 };
	struct collector collector;

	TRY(collector_init(&collector, p->request->run_fd, true, p->why));
	collector_add_earlier(&collector, r->run_fd);

	const struct confined_call call = { .confinement = collector.confinement,
					    .work = merge_work,
					    .context = r,
					    .kept_fds = { p->tree_fd, p->start.contents_fd },
					    .max_answer_bytes = MAX_ANSWER_BYTES,
					    .max_ms = COLLECT_MAX_MS };

	TRY(confine_call(&call, p->why, &answer));
	if (take_merged(r, buf_view(&answer)) != ERR_NONE)
		return FAIL(p->why, ERR_CLOSED, CANNOT_CARRY ": its list of files cannot be read");
	return ERR_NONE;
}

static err_t leave_behind(struct resumption *r, const char *path)
{
	return strings_addf(&r->p->result.not_carried, "%.700s", path);
}

static bool has_file_above(int root, const char *path)
{
	const char *name;
	AUTO_FD int dir = tree_open_parent(root, path, false, &name);

	return dir < 0 && errno == ENOTDIR;
}

static bool look_at_yours(const struct resumption *r, const char *path, struct stat *out)
{
	const char *name;
	AUTO_FD int real = tree_open_parent(r->p->real_fd, path, false, &name);

	return real >= 0 && fstatat(real, name, out, AT_SYMLINK_NOFOLLOW) == 0;
}

/* An extra comes along unless something of the user's is in its way. */
static err_t choose_extra(struct resumption *r, const char *path, bool is_file)
{
	struct preparation *p = r->p;
	struct stat status;
	const bool is_there = look_at_yours(r, path, &status);

	/* An ignored file that is no newer than the earlier box is the one that its job edited. */
	if (has_file_above(p->tree_fd, path) ||
	    (is_there && !(is_file && start_mode_of(status.st_mode) &&
			   start_nanoseconds(status.st_ctim) < r->start.ready_ns)))
		return leave_behind(r, path);
	if (is_there)
		TRY(resume_displace(p, path, false));
	return strings_add(&p->carried_extras, path);
}

static err_t choose_inner(struct resumption *r, const struct strings *shared, const char *path)
{
	AUTO_BUF struct buf folder = { 0 };

	buf_add_text(&folder, path);
	TRY(buf_status(&folder));
	while (folder.len > 0 && !paths_have(shared, buf_text(&folder)))
		path_pop(&folder);
	if (folder.len == 0)
		return ERR_NONE;
	return has_file_above(r->p->real_fd, path) ? leave_behind(r, path)
						   : choose_extra(r, path, true);
}

/* A folder comes whole, or file by file if the user has it too. */
static err_t choose_extras(struct resumption *r)
{
	struct carried_extras *extras = &r->extras;
	AUTO_STRINGS struct strings shared = { 0 };
	struct stat status;

	paths_sort(&extras->inner);
	for (size_t i = 0; i < extras->files.count; i++)
		TRY(choose_extra(r, extras->files.items[i], true));
	for (size_t i = 0; i < extras->others.count; i++) {
		const char *path = extras->others.items[i];

		if (paths_have_beneath(&extras->inner, path) && look_at_yours(r, path, &status) &&
		    S_ISDIR(status.st_mode))
			TRY(strings_add(&shared, path));
		else
			TRY(choose_extra(r, path, false));
	}
	paths_sort(&shared);
	for (size_t i = 0; i < extras->inner.count; i++)
		TRY(choose_inner(r, &shared, extras->inner.items[i]));
	return ERR_NONE;
}

static err_t copy_extras(void *context, struct why *why, UNUSED struct buf *answer)
{
	const struct resumption *r = context;
	AUTO_FD int tree = tree_open_folder(r->run_fd, START_TREE);

	for (size_t i = 0; i < r->p->carried_extras.count; i++)
		if (tree < 0 || resume_copy(r->p, tree, r->p->carried_extras.items[i]) != ERR_NONE)
			return FAIL_SYS(why, CANNOT_CARRY);
	return ERR_NONE;
}

static err_t carry_extras(struct resumption *r)
{
	struct preparation *p = r->p;
	const struct grant grants[] = { { GRANT_READ, NULL, r->run_fd },
					{ GRANT_WRITE, NULL, p->tree_fd } };
	const struct confined_call call = { { HELPER_COPIER, grants, COUNT_OF(grants) },
					    copy_extras,
					    r,
					    .max_ms = COLLECT_MAX_MS };

	TRY(choose_extras(r));
	return p->carried_extras.count > 0 ? confine_call(&call, p->why, NULL) : ERR_NONE;
}

static err_t inherit(const struct preparation *p, int run_fd, const char *name)
{
	AUTO_BUF struct buf bytes = { 0 };

	if (!tree_has(run_fd, name))
		return ERR_NONE;
	TRY(tree_read(run_fd, name, PATCH_MAX_BYTES, &bytes));
	return replacement_write(p->request->run_fd, name, buf_view(&bytes), true);
}

err_t resume_carry(struct preparation *p)
{
	__attribute__((cleanup(resumption_fini))) struct resumption r = {
		.p = p,
		.run_fd = tree_open_folder(AT_FDCWD, p->request->resume_path),
		.start = START_EMPTY,
	};

	if (r.run_fd < 0)
		return FAIL_SYS(p->why, "cannot open %s", p->request->resume_path);
	TRY(start_load(r.run_fd, p->why, &r.start));
	if (strcmp(r.start.workspace, p->request->path) != 0)
		say("that box worked in %s; its work is merged into %s", r.start.workspace,
		    p->request->path);
	if (inherit(p, r.run_fd, SAVED_INCOMPLETE) != ERR_NONE ||
	    inherit(p, r.run_fd, SAVED_FORCED) != ERR_NONE || shrink_finish(r.run_fd) != ERR_NONE ||
	    (tree_has(r.run_fd, SAVED_APPLYING) &&
	     replacement_write(r.run_fd, SAVED_RESUMED, cursor_of_text(""), true) != ERR_NONE))
		return FAIL_SYS(p->why, "cannot write to the run's folder");
	TRY(merge_confined(&r));

	const err_t err = carry_extras(&r);

	return err != ERR_NONE && !*p->why->text ? FAIL_SYS(p->why, CANNOT_CARRY) : err;
}

static void touch(int dir, const char *name, unsigned depth)
{
	AUTO_BUF struct buf listing = { 0 };
	AUTO_FD int folder = tree_open_folder(dir, name);
	struct folder_entry entry;

	/* This changes nothing but the time of the last change. */
	if (fchownat(dir, name, (uid_t)-1, (gid_t)-1, AT_SYMLINK_NOFOLLOW) < 0 || folder < 0 ||
	    depth > TREE_MAX_DEPTH || tree_list(folder, &listing) != ERR_NONE)
		return;
	for (struct cursor rest = buf_view(&listing); tree_next(&rest, &entry);)
		touch(folder, entry.name, depth + 1);
}

static err_t touch_extras(void *context, UNUSED struct why *why, UNUSED struct buf *answer)
{
	const struct preparation *p = context;

	for (size_t i = 0; i < p->carried_extras.count; i++) {
		const char *name;
		AUTO_FD int dir =
			tree_open_parent(p->tree_fd, p->carried_extras.items[i], false, &name);

		if (dir >= 0)
			touch(dir, name, 0);
	}
	return ERR_NONE;
}

err_t resume_claim_extras(struct preparation *p)
{
	const struct grant tree = { GRANT_WRITE, NULL, p->tree_fd };
	const struct confined_call call = {
		{ HELPER_COPIER, &tree, 1 }, touch_extras, p, .max_ms = COLLECT_MAX_MS
	};

	if (p->carried_extras.count == 0)
		return ERR_NONE;
	(void)usleep(CLOCK_TICK_US);
	return confine_call(&call, p->why, NULL);
}
