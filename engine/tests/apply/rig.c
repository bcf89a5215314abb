#include "tests/apply/rig.h"

#include "base/child.h"
#include "base/text.h"
#include "changes/repository.h"

#include <stdio.h>
#include <stdlib.h>

struct rig rig;

static size_t open_fds;

static size_t count_fds(void)
{
	size_t count = 0;

	for (int fd = 0; fd < 64; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

static void empty(void)
{
	world_reset();
	plan_fini(&rig.plan);
	rig.plan = (struct plan){ .checkout_fd = -1, .start = START_EMPTY };
	snapshot_fini(&rig.snapshot);
	fd_drop(&rig.work_fd);
	fd_drop(&rig.run_fd);
	fd_drop(&rig.tree_fd);
	IS(count_fds(), open_fds);
}

void rig_clear(const char *row)
{
	empty();
	arena_fini(&rig.texts);
	rig.row = row;
	rig.why.text[0] = '\0';
	put_in(rig.top_fd, "-work -state home/ work/ state/run/" START_TREE "/");
	rig.work_fd = tree_open_folder(rig.top_fd, "work");
	rig.run_fd = tree_open_folder(rig.top_fd, "state/run");
	rig.tree_fd = tree_open_folder(rig.run_fd, START_TREE);
	rig.snapshot = (struct snapshot){ .changes.sha256 = "feed" };
	rig.request = (struct apply_request){ 0 };
	rig.place = (struct record_place){ rig.state, "job", rig.run_fd };
	REQUIRE(fchdir(rig.work_fd) == 0);
}

void rig_open(void)
{
	rig = (struct rig){ .top = "/dev/shm/postern-test-XXXXXX",
			    .work_fd = -1,
			    .run_fd = -1,
			    .tree_fd = -1,
			    .plan = { .checkout_fd = -1, .start = START_EMPTY } };
	(void)umask(022);
	REQUIRE(mkdtemp(rig.top));
	(void)snprintf(rig.work, sizeof rig.work, "%s/work", rig.top);
	(void)snprintf(rig.state, sizeof rig.state, "%s/state", rig.top);
	rig.top_fd = tree_open_folder(AT_FDCWD, rig.top);
	open_fds = count_fds();
	REQUIRE(!setenv("HOME", spelt("%s/home", rig.top), 1) && !unsetenv("XDG_CONFIG_HOME") &&
		!unsetenv("GIT_CONFIG_GLOBAL") && !setenv("GIT_CONFIG_NOSYSTEM", "1", 1));
	rig_clear("");
}

void rig_close(void)
{
	empty();
	arena_fini(&rig.texts);
	REQUIRE(chdir("/") == 0 && tree_remove(AT_FDCWD, rig.top) == ERR_NONE);
}

void same(int line, const char *got, const char *wanted)
{
	if (strcmp(got ?: "NULL", wanted ?: "NULL") != 0)
		cr_expect_fail("line %d, %s:\n got %.2000s\n not %.2000s", line, rig.row,
			       got ?: "NULL", wanted ?: "NULL");
}

void same_number(int line, uint64_t got, uint64_t wanted)
{
	if (got != wanted)
		cr_expect_fail("line %d, %s: got %llu, not %llu (%s)", line, rig.row,
			       (unsigned long long)got, (unsigned long long)wanted, rig.why.text);
}

void has(int line, const char *text, const char *part)
{
	if (!strstr(text, part))
		cr_expect_fail("line %d, %s: \"%.2000s\" lacks \"%s\"", line, rig.row, text, part);
}

static const char *keep(struct buf *text)
{
	const char *copy = arena_copy(&rig.texts, buf_view(text));

	buf_fini(text);
	return copy;
}

const char *numbered(const char *pattern, size_t count)
{
	struct buf all = { 0 };

	for (size_t i = 0; i < count; i++)
		for (const char *at = pattern; *at; at++)
			if (*at == '#')
				buf_addf(&all, "%03zu", i);
			else
				buf_add(&all, at, 1);
	return keep(&all);
}

const char *tidy(struct cursor rest)
{
	struct buf text = { 0 };
	uint8_t c;

	while (rest.left > 0) {
		if (cursor_eat(&rest, rig.work)) {
			buf_add_text(&text, "WORK");
		} else if (cursor_eat(&rest, rig.top)) {
			buf_add_text(&text, "TOP");
		} else if (cursor_eat(&rest, "/kept/job-")) {
			buf_add_text(&text, "/kept/job-*");
			REQUIRE(cursor_skip(&rest, strlen("20260102-030405-abcdef")) == ERR_NONE);
		} else if (strspn((const char *)rest.at, "0123456789abcdef") == 64) {
			buf_add(&text, rest.at, 4);
			REQUIRE(cursor_skip(&rest, 64) == ERR_NONE);
		} else if (cursor_u8(&rest, &c) == ERR_NONE) {
			buf_add_u8(&text, c);
		}
	}
	return keep(&text);
}

const char *joined(const struct strings *list)
{
	struct buf all = { 0 };

	for (size_t i = 0; i < list->count; i++)
		buf_addf(&all, "%s%s", i ? " " : "", list->items[i]);
	return keep(&all);
}

const char *complaint(void)
{
	return tidy(cursor_of_text(rig.why.text));
}

const char *said(void)
{
	return tidy(cursor_of_text(keep(&world.said)));
}

const char *recorded(void)
{
	return tidy(cursor_of_text(keep(&world.recorded)));
}

struct item {
	char path[PATH_MAX + 1];
	mode_t mode; /* 0 to remove it */
	struct cursor bytes;
};

static bool next_item(struct cursor *rest, struct item *out)
{
	struct cursor word = { 0 };

	while (word.left == 0 && rest->left > 0)
		word = cursor_field(rest, ' ');
	if (word.left == 0)
		return false;

	const bool removes = cursor_eat(&word, "-");
	char *path = arena_copy(&rig.texts, word), *mode = strchr(path, '@');
	char *arrow = strstr(path, "->"), *text = strchrnul(path, '=');

	if (mode)
		*mode++ = '\0';
	*out = (struct item){ .mode = removes ? 0 : S_IFREG | 0644 };
	if (arrow && arrow < text) {
		out->mode = S_IFLNK;
		*arrow = '\0';
		text = arrow + 2;
	} else if (*text) {
		*text++ = '\0';
	} else if (strchr("/|", path[strlen(path) - 1])) {
		out->mode = path[strlen(path) - 1] == '/' ? S_IFDIR | 0755 : S_IFIFO | 0644;
		path[strlen(path) - 1] = '\0';
	}
	if (mode)
		out->mode = (out->mode & S_IFMT) | (mode_t)strtoul(mode, NULL, 8);
	for (char *at = text; (at = strpbrk(at, ",^"));)
		*at = *at == ',' ? '\n' : ' ';
	out->bytes = cursor_of_text(text);
	(void)snprintf(out->path, sizeof out->path, "%s", path);
	return true;
}

void put_in(int root, const char *list)
{
	const struct timespec times[] = { { READY_SECONDS, 0 }, { READY_SECONDS, 0 } };
	struct item item;

	for (struct cursor rest = cursor_of_text(list); next_item(&rest, &item);) {
		const char *name;
		AUTO_FD int dir = tree_open_parent(root, item.path, true, &name);

		REQUIRE(dir >= 0 && (S_ISDIR(item.mode) || tree_remove(dir, name) == ERR_NONE));
		if (S_ISDIR(item.mode))
			REQUIRE(mkdirat(dir, name, 0700) == 0 || errno == EEXIST);
		else if (S_ISLNK(item.mode))
			REQUIRE(symlinkat((const char *)item.bytes.at, dir, name) == 0);
		else if (S_ISFIFO(item.mode))
			REQUIRE(mkfifoat(dir, name, 0600) == 0);
		else if (item.mode)
			REQUIRE(tree_write(dir, name, item.bytes) == ERR_NONE);
		if (item.mode && !S_ISLNK(item.mode))
			REQUIRE(fchmodat(dir, name, item.mode & 07777, 0) == 0);
		if (item.mode && root == rig.tree_fd)
			REQUIRE(utimensat(dir, name, times, AT_SYMLINK_NOFOLLOW) == 0);
	}
}

void put(const char *list)
{
	put_in(rig.work_fd, list);
}

static void list_files(int dir, const char *above, struct buf *out)
{
	AUTO_STRINGS struct strings names = { 0 };
	struct stat status;

	REQUIRE(tree_list_names(dir, ".", &names) == ERR_NONE);
	for (size_t i = 0; i < names.count; i++) {
		const char *name = names.items[i];
		AUTO_BUF struct buf bytes = { 0 };
		AUTO_FD int folder = tree_open_folder(dir, name);
		const size_t len = out->len;

		REQUIRE(fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) == 0);

		const mode_t mode = status.st_mode & 07777, usual = folder >= 0 ? 0755 : 0644;
		const char *ending =
			mode == usual || S_ISLNK(status.st_mode) ? "" : spelt("@%o", mode);

		if (strcmp(name, ".git") == 0)
			continue;
		if (folder >= 0 && *ending)
			buf_addf(out, " %s%s/%s", above, name, ending);
		if (folder >= 0)
			list_files(folder, spelt("%s%s/", above, name), out);
		if (folder >= 0 && out->len == len)
			buf_addf(out, " %s%s/", above, name);
		if (folder >= 0)
			continue;
		REQUIRE(S_ISFIFO(status.st_mode) ||
			tree_read(dir, name, 1 << 20, &bytes) == ERR_NONE);
		buf_addf(out, " %s%s%s", above, name,
			 S_ISLNK(status.st_mode)   ? "->"
			 : S_ISREG(status.st_mode) ? "="
						   : "|");
		for (const char *at = buf_text(&bytes); *at; at++)
			buf_add(out, *at == '\n' ? "," : *at == ' ' ? "^" : at, 1);
		buf_add_text(out, ending);
	}
}

const char *files_in(int dir)
{
	struct buf all = { 0 };

	list_files(dir, "", &all);
	return all.len ? keep(&all) + 1 : "";
}

const char *files(void)
{
	return files_in(rig.work_fd);
}

const char *kept(void)
{
	AUTO_STRINGS struct strings names = { 0 };

	if (tree_list_names(rig.top_fd, "state/" SAVED_KEPT, &names) != ERR_NONE || !names.count)
		return "nothing";

	AUTO_FD int dir = tree_open_folder(rig.top_fd, spelt("state/kept/%s", names.items[0]));
	const char *all = names.count == 1 ? files_in(dir) : "several";

	put_in(rig.top_fd, "-state/" SAVED_KEPT);
	return all;
}

const char *saved(const char *name)
{
	AUTO_STRINGS struct strings paths = { 0 };

	return saved_read_paths(rig.run_fd, name, &paths) ? "absent" : joined(&paths);
}

void shell(const char *script)
{
	char *const argv[] = { "sh", "-ec", arena_copy(&rig.texts, cursor_of_text(script)), NULL };
	char *const envp[] = { "PATH=/usr/local/bin:/usr/bin:/bin",
			       "GIT_CONFIG_NOSYSTEM=1",
			       "GIT_AUTHOR_NAME=A",
			       "GIT_COMMITTER_NAME=A",
			       "EMAIL=a@example.test",
			       NULL };
	const struct child_plan plan = { .path = "/bin/sh",
					 .argv = argv,
					 .envp = envp,
					 .streams = { -1, -1, STDERR_FILENO },
					 .folder_fd = rig.work_fd };
	int status = -1;

	REQUIRE(child_run(&plan, clock_ms() + CHILD_TRIAL_MS, &status) == ERR_NONE && status == 0);
}

const char *git_folder(const char *folder)
{
	return spelt("%sHEAD=ref:^refs/heads/main, %sobjects/ %srefs/ ", folder, folder, folder);
}

void box_start(const char *start_files, const char *job)
{
	const struct timespec times[] = { { READY_SECONDS, 0 }, { READY_SECONDS, 0 } };
	AUTO_START struct start start = START_EMPTY;
	struct item item;

	put(start_files);
	put_in(rig.tree_fd, start_files);
	start.workspace = strdup(rig.work);
	start.policy_file = strdup("");
	start.git_folder = strdup("");
	OK(repository_read_ignore_file(rig.work_fd, rig.work, &start.rules, &rig.why));
	OK(start_begin(&start, rig.run_fd));
	for (struct cursor rest = cursor_of_text(start_files); next_item(&rest, &item);)
		if (start_mode_of(item.mode))
			OK(start_add(&start, item.path, &(struct stat){ .st_mode = item.mode },
				     item.bytes, -1));
	OK(start_save(&start, rig.run_fd));
	REQUIRE(utimensat(rig.run_fd, START_INDEX, times, 0) == 0);
	put_in(rig.tree_fd, job);
}

void box_snapshot(const char *job)
{
	put_in(rig.tree_fd, job);
	snapshot_fini(&rig.snapshot);
	rig.snapshot = (struct snapshot){ 0 };
	OK(snapshot_take(rig.run_fd, &rig.why, &rig.snapshot));
	OK(snapshot_read(&rig.snapshot, &rig.why));
	(void)snprintf(rig.snapshot.changes.sha256, CHANGES_DIGEST_SIZE, "feed");
}

struct step *step_at(const char *path)
{
	for (size_t i = rig.plan.step_count; i-- > 0;)
		if (strcmp(rig.plan.steps[i].path, path) == 0)
			return &rig.plan.steps[i];
	return NULL;
}

static void add_steps(const char *list, bool are_jobs)
{
	const struct version none = { 0, cursor_of_text("") };
	struct item item;

	for (struct cursor rest = cursor_of_text(list); next_item(&rest, &item);) {
		const struct step step = {
			.path = spelt("%s", item.path), .base = none, .job = none, .built = true
		};

		if (!step_at(item.path))
			REQUIRE(steps_add(&rig.plan, step) == ERR_NONE);
		*(are_jobs ? &step_at(item.path)->job : &step_at(item.path)->base) =
			(struct version){ start_mode_of(item.mode), item.bytes };
	}
}

struct plan *plan_from(const char *before, const char *after)
{
	struct plan *plan = &rig.plan;

	plan_fini(plan);
	rig.why.text[0] = '\0';
	*plan = (struct plan){ .run_fd = rig.run_fd,
			       .checkout_fd = tree_open_folder(rig.work_fd, "."),
			       .why = &rig.why,
			       .state_folder = rig.state,
			       .start = START_EMPTY,
			       .run = "job",
			       .snapshot = &rig.snapshot,
			       .request = &rig.request,
			       .origin = rig.work };
	if (tree_has(rig.run_fd, START_INDEX)) {
		OK(start_load(rig.run_fd, &rig.why, &plan->start));
	} else {
		plan->start.workspace = strdup(rig.work);
		plan->start.policy_file = strdup("");
	}
	add_steps(before, false);
	add_steps(after, true);
	OK(steps_of_round(plan, 1));
	return plan;
}

const char *findings(void)
{
	static const char *const names[] = { "", " sensitive: ", " conflict: ", " refused: " };
	struct buf all = { 0 };

	for (const struct step *step = rig.plan.steps; step < rig.plan.steps + rig.plan.step_count;
	     step++)
		if (step->finding || step->in_place || step->skipped)
			buf_addf(&all, "%s%s%s%s%s%s", all.len ? "; " : "", step->path,
				 step->in_place ? " in place" : "", step->skipped ? " skipped" : "",
				 names[step->finding], step->finding ? step->reason : "");
	return keep(&all);
}
