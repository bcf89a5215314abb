#include "tests/workspace/stand_ins.h"

#include "base/text.h"
#include "changes/collector.h"
#include "changes/commits/commits.h"
#include "changes/commits/sources.h"
#include "changes/compute.h"
#include "record/fields.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/vfs.h>

struct pretence pretence;

static char notes[1 << 14];

void play_cases(const struct cases *cases, void (*tidy_up)(void))
{
	for (size_t i = 0; i < cases->count; i++) {
		/* No setting of the user's tools may reach a case. */
		REQUIRE(clearenv() == 0);
		rig_open();
		rig.row = cases->names[i];
		pretence = (struct pretence){ 0 };
		notes[0] = '\0';
		cases->plays[i]();
		tidy_up();
		sweep_forget_settings();
		rig_close();
	}
}

void note(const char *format, ...)
{
	char line[2048];
	const size_t len = strlen(notes);
	va_list rest;

	va_start(rest, format);
	(void)vsnprintf(line, sizeof line, format, rest);
	va_end(rest);
	(void)snprintf(notes + len, sizeof notes - len, "%s\n", line);
}

const char *noted(void)
{
	const char *all = plain(notes);

	notes[0] = '\0';
	return all;
}

const char *plain(const char *text)
{
	AUTO_BUF struct buf out = { 0 };
	const char *name = spelt("%%2Fdev%%2Fshm%%2F%s", path_last_name(rig.top));

	for (const char *at = tidy(cursor_of_text(text)); *at;) {
		const size_t digits = strspn(at, "0123456789abcdef");

		if (digits == 10 || digits == 40) {
			buf_add_u8(&out, '#');
			at += digits;
		} else if (strncmp(at, name, strlen(name)) == 0) {
			buf_add_text(&out, "%TOP");
			at += strlen(name);
		} else {
			buf_add(&out, at, digits ?: 1);
			at += digits ?: 1;
		}
	}
	return spelt("%s", buf_text(&out));
}

const char *sorted(struct strings *list)
{
	paths_sort(list);
	return plain(joined(list));
}

const char *lines_of(const struct strings *list)
{
	AUTO_BUF struct buf all = { 0 };

	for (size_t i = 0; i < list->count; i++)
		buf_addf(&all, "%s\n", list->items[i]);
	return plain(buf_text(&all));
}

const char *fields_of(const struct buf *fields)
{
	AUTO_BUF struct buf all = { 0 };
	struct field_set set = { 0 };

	if (fields->failed || fields_read(buf_view(fields), &set) != ERR_NONE)
		return "damaged";
	for (const struct field *field = set.items; field < set.items + set.count; field++)
		if (field->kind == FIELD_TEXT)
			buf_addf(&all, " %s:%.*s", field->key, CURSOR_ARGS(field->text));
		else
			buf_addf(&all, " %s:%u", field->key, (unsigned)field->number);
	return plain(buf_text(&all));
}

const char *grants_of(const struct confinement *confinement)
{
	const char *all = "";

	for (size_t i = GIT_GRANT_COUNT; i < confinement->grant_count; i++) {
		const struct grant *grant = &confinement->grants[i];

		all = spelt("%s %s:%s", all, grant->access == GRANT_READ ? "read" : "write",
			    grant->path ?: "");
	}
	return all;
}

void fill(struct strings *list, const char *items)
{
	strings_fini(list);
	for (struct cursor rest = cursor_of_text(items); rest.left > 0;) {
		const struct cursor item = cursor_field(&rest, ' ');

		REQUIRE(!strings_addf(list, "%s%.*s", *item.at == '/' ? rig.top : "",
				      CURSOR_ARGS(item)));
	}
}

const char *text_in(int dir, const char *path)
{
	AUTO_BUF struct buf text = { 0 };

	return tree_read(dir, path, MIB, &text) ? "absent" : plain(buf_text(&text));
}

const char *files_at(int dir, const char *path)
{
	AUTO_FD int folder = tree_open_folder(dir, path);

	return folder < 0 ? "absent" : plain(files_in(folder));
}

void put_sized(int root, const char *path, uint64_t size)
{
	put_in(root, path);

	AUTO_FD int fd = openat(root, path, O_WRONLY | O_CLOEXEC);

	REQUIRE(ftruncate(fd, (off_t)size) == 0);
}

void put_copied(const char *list)
{
	AUTO_FD int tree = tree_open_folder(rig.tree_fd, ".");

	put_in(tree, list);
}

void set_time(int dir, const char *path, time_t seconds)
{
	const struct timespec times[] = { { seconds, 0 }, { seconds, 0 } };

	REQUIRE(utimensat(dir, path, times, AT_SYMLINK_NOFOLLOW) == 0);
}

struct workspace_request request_for(const char *run)
{
	const char *path = spelt("%s/%s", rig.state, run);

	put_in(rig.top_fd, spelt("-state/%s state/%s/", run, run));
	world.shows_opaque = true;
	return (struct workspace_request){ .run_fd = tree_open_folder(AT_FDCWD, path),
					   .run_path = path,
					   .path = rig.work,
					   .state_folder = rig.state };
}

void box_prepare_at(const char *path)
{
	struct workspace_request request = request_for("run");
	struct workspace workspace = { 0 };

	request.path = path;
	fd_drop(&rig.run_fd);
	fd_drop(&rig.tree_fd);
	rig.place.folder_fd = rig.run_fd = request.run_fd;
	IS(workspace_prepare(&request, &rig.why, &workspace), ERR_NONE);
	workspace_fini(&workspace);
	rig.tree_fd = tree_open_folder(rig.run_fd, START_TREE);
	set_time(rig.run_fd, START_INDEX, 1);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
/* clang-format off */
FAILS(int, -1, fstat, "", (int fd, struct stat *out), fd, out)
FAILS(int, -1, inotify_add_watch, "", (int fd, const char *path, uint32_t mask), fd, path, mask)
/* clang-format on */

/* It has no way to fail. */
WRAP(bool, tree_has, (int dir, const char *name))
{
	struct statx status;

	return statx(dir, name, AT_SYMLINK_NOFOLLOW, 0, &status) == 0;
}

WRAP(int, access, (const char *path, int mode))
{
	for (size_t i = 0; i < COUNT_OF(pretence.closed); i++)
		if (pretence.closed[i] && path_within(path, pretence.closed[i]) &&
		    mode & pretence.closed_to)
			return -1;
	return __real_access(path, mode);
}

WRAP(int, fstatfs, (int fd, struct statfs *out))
{
	out->f_type = pretence.file_system;
	return pretence.file_system && fd >= 0 ? 0 : __real_fstatfs(fd, out);
}

/* A whiteout shows as a pipe. */
WRAP(int, mknodat, (int dir, const char *name, mode_t mode, dev_t device))
{
	REQUIRE(mode == S_IFCHR && device == 0);
	return strikes("mknodat", name) ? -1 : mkfifoat(dir, name, 0644);
}

WRAP(pid_t, child_fork, (void))
{
	return INT_MAX;
}

WRAP(bool, child_succeeds, (pid_t pid, uint64_t deadline_ms))
{
	return pid == INT_MAX && deadline_ms > clock_ms() && !pretence.trials_fail;
}

WRAP(int, child_end, (pid_t pid, int signal))
{
	if (pid > 0)
		note("signal %d to %d", signal, pid);
	return 0;
}

WRAP(int, confine_end, (pid_t pid))
{
	note("end %d", pid);
	return 0;
}

WRAP(err_t, child_run, (const struct child_plan *plan, uint64_t deadline_ms, int *status))
{
	return pretence.run ? pretence.run(NULL, plan, status)
			    : __real_child_run(plan, deadline_ms, status);
}

WRAP(err_t, confine_run,
     (const struct confinement *confinement, const struct child_plan *plan, uint64_t deadline_ms,
      int *status))
{
	IS((deadline_ms - clock_ms() + 500) / 1000, 600);
	return pretence.run(confinement, plan, status);
}

WRAP(err_t, program_start, (const char *name, struct why *why, pid_t *pid, int *fd))
{
	*pid = 7;
	*fd = pretence.helper_fd;
	return *fd < 0 ? FAIL(why, ERR_SYS, "no %s", name) : ERR_NONE;
}

/* postern-collect's work, in this process. */
WRAP(err_t, collector_ask, (int run_fd, uint8_t question, struct cursor body, struct why *why))
{
	AUTO_STRINGS struct strings reads = { 0 };
	const char *folder = (const char *)body.at + 1;
	struct collector collector;

	TRY(collector_init(&collector, run_fd, true, why));
	if (question == COLLECT_ASK)
		return compute_and_save(run_fd, why);
	if (commits_list_reads(run_fd, folder, &reads) != ERR_NONE)
		return FAIL_SYS(why, "cannot prepare the collector");
	note("reads %zu", reads.count);
	return commits_gather(run_fd, folder, body.at[0], why);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
