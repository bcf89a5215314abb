/* Files, folders and children at their edges, and with each call failing. */
#include "base/child.h"
#include "base/files.h"
#include "base/replace.h"
#include "base/say.h"
#include "tests/support/trial/kit.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#define FAILS_WITH(work, error) CHECK(WATCHED(work) == ERR_SYS && errno == (error))
#define OPENS_NOT(work, error) CHECK(WATCHED(work) == -1 && errno == (error))

static int open_folder(const char *path)
{
	return open(path, O_RDONLY | O_CLOEXEC);
}

static bool opens(long fd, const char *path)
{
	return is_open_at((int)fd, path) && fcntl((int)fd, F_GETFD) && close((int)fd) == 0;
}

static bool checks_flags(struct call *call)
{
	const long wanted = O_NONBLOCK | O_NOCTTY;

	if (call_is(call, "openat fifo"))
		CHECK((call->arguments[2] & wanted) == wanted);
	if (call_is(call, "syscall") && !strcmp(call_pointer(call, 1), "fifo"))
		CHECK((*(const long *)call_pointer(call, 2) & wanted) == wanted);
	return false;
}

static bool doubts(struct call *call)
{
	return call_is(call, "syscall") && ++*(int *)trial_shared() && call_gives(call, -EAGAIN);
}

TRIAL(edges, no_link_leads_out_and_only_the_right_kind_opens, .machine = true)
{
	AUTO_BUF struct buf text = { 0 };
	const char *name;
	struct stat status;

	lay_out("/r/a/b/file=text /r/link>a /r/out>/a/b/file /r/empty");
	CHECK(mkfifo("/r/fifo", 0600) == 0);

	const int root = open_folder("/r"), top = open_folder("/");

	trial_stand_in = checks_flags;
	trial_vacate(STDIN_FILENO);
	CHECK(!tree_read_within(root, "out", 4, &text) && cursor_is(buf_view(&text), "text"));
	CHECK(!tree_read(root, "a/b/file", 4, &text) && !tree_write(root, "new", buf_view(&text)));
	OPENS_NOT(tree_open_folder(root, "link"), ENOTDIR);
	OPENS_NOT(tree_open_folder(root, "empty"), ENOTDIR);
	OPENS_NOT(tree_create(root, "out", 0600), EEXIST);
	OPENS_NOT(tree_open_regular(root, "fifo", &status), EINVAL);
	OPENS_NOT(tree_open_regular(root, "out", &status), ELOOP);
	OPENS_NOT(tree_open_file_within(root, "fifo"), EINVAL);
	OPENS_NOT(tree_open_file_within(root, "link"), EISDIR);
	OPENS_NOT(tree_open_parent(root, "link/b/file", false, &name), ENOTDIR);
	OPENS_NOT(tree_open_parent(root, "none/b/file", false, &name), ENOENT);
	OPENS_NOT(tree_open_parent(root, "a/../file", true, &name), EINVAL);
	OPENS_NOT(tree_open_parent(root, text_for("%s/f", run_of("x", 256)), true, &name), EINVAL);
	OPENS_NOT(tree_open_within(top, "proc/self/cwd", O_PATH), ELOOP);
	CHECK(opens(tree_open_parent(root, text_for("%s/f", run_of("x", 255)), true, &name),
		    text_for("/r/%s", run_of("x", 255))));
	for (int again = 0; again < 2; again++) {
		errno = 0;
		CHECK(opens(WATCHED(tree_open_parent(root, "a/c/f", true, &name)), "/r/a/c"));
		errno = 0;
		CHECK(opens(WATCHED(tree_make_private(root, "own")), "/r/own"));
	}
	CHECK(!strcmp(name, "f") && status_of("/r/own").st_mode == (S_IFDIR | 0700));
	CHECK(FAILING("mkdirat", EIO, tree_make_folder(root, "a")) == -1);
	CHECK(FAILING("mkdirat", EIO, tree_make_private(root, "a")) == -1);
	CHECK(opens(tree_open_within(root, "../out", O_RDONLY), "/r/a/b/file"));
	CHECK(tree_read_within(root, "out", 3, &text) == ERR_LIMIT);
	FAILS_WITH(tree_read_within(root, "none", 4, &text), ENOENT);
	FAILS_WITH(tree_read(root, "fifo", 4, &text), EINVAL);
	FAILS_WITH(tree_write(root, "empty", cursor_of_text("x")), EEXIST);
	CHECK(tree_has(root, "out") && !tree_has(root, "none"));
	CHECK(FAILING("syscall", EIO, tree_open_within(root, "a", O_PATH)) == -1);
	trial_stand_in = doubts;
	OPENS_NOT(tree_open_within(root, "a", O_PATH), EAGAIN);
	CHECK(*(int *)trial_shared() == 1000);
}

static int compared(const char *name, struct cursor expected)
{
	bool same = false;

	return WATCHED(tree_compare(AT_FDCWD, name, expected, &same)) ? -1 : same;
}

TRIAL(edges, each_byte_counts_in_a_comparison, .machine = true)
{
	static char bytes[70000];
	bool same;

	lay_out("file=text link>text empty one=x");
	trial_vacate(STDIN_FILENO);
	CHECK(compared("one", cursor_of_text("x")) == 1);
	for (int i = 0; i < 2; i++)
		for (size_t len = 0; len < 6; len++) {
			CHECK(compared(i ? "file" : "link", cursor_of("texts", len)) == (len == 4));
			CHECK(compared(i ? "file" : "link", cursor_of("texas", len)) == 0);
		}
	CHECK(compared("empty", cursor_of_text("")) == 1);
	CHECK(compared("none", cursor_of_text("")) == -1);
	CHECK(tree_write(AT_FDCWD, "long", cursor_of(bytes, sizeof bytes)) == ERR_NONE);
	CHECK(compared("long", cursor_of(bytes, sizeof bytes)) == 1);
	bytes[sizeof bytes - 1] = 1;
	CHECK(compared("long", cursor_of(bytes, sizeof bytes)) == 0);
	bytes[sizeof bytes - 1] = 0;
	bytes[0] = 1;
	CHECK(compared("long", cursor_of(bytes, sizeof bytes)) == 0);
	CHECK(FAILING("read", EIO, tree_compare(AT_FDCWD, "file", cursor_of("", 0), &same)));
	CHECK(FAILING("malloc", ENOMEM, tree_compare(AT_FDCWD, "file", cursor_of("", 0), &same)));
	CHECK(FAILING("malloc", ENOMEM, tree_compare(AT_FDCWD, "link", cursor_of("", 0), &same)));
	CHECK(FAILING("write", EIO, tree_write(AT_FDCWD, "new", cursor_of_text("x"))));
}

TRIAL(edges, a_copy_keeps_modes_times_and_links, .machine = true, .sweeps = true,
      .survived = "copy_file_range,lseek")
{
	lay_out("to/ a/file=text a/link>file a/closed a/shut/x");
	CHECK(!mkfifo("a/fifo", 0600) && !chmod("a/file", 04651) && !chmod("a/closed", 0));
	CHECK(!chmod("a/shut", 0) && !chmod("a", 01515));
	CHECK(!utimensat(AT_FDCWD, "a/file", (struct timespec[]){ { 5, 0 }, { 7, 0 } }, 0));
	keep_capabilities(0);

	const int to = open_folder("to");

	if (!SUCCEEDS_QUIETLY(tree_copy(AT_FDCWD, "a", to)))
		return;
	CHECK_TEXT(names_in("to/a"), "file link");
	CHECK(status_of("to/a/file").st_mtime == 7 && status_of("to/a").st_mode == 040715);
	CHECK(status_of("to/a/file").st_mode == 0100651);
	CHECK_TEXT(text_of("to/a/file"), "text");
	CHECK_TEXT(target_of("to/a/link"), "file");
}

TRIAL(edges, a_copy_keeps_holes_and_passes_what_is_gone_or_too_deep, .machine = true)
{
	const int from = open("from", O_RDWR | O_CREAT, 0600), far = 1 << 20;
	char got[4];

	CHECK(pwrite(from, "ab", 2, far) == 2 && pwrite(from, "cd", 2, 2 * far) == 2);
	CHECK(ftruncate(from, 4 * far) == 0);
	for (int row = 0; row < 4; row++) {
		const int to = open(text_for("to%d", row), O_RDWR | O_CREAT, 0600);
		const off_t size = (off_t[]){ 4 * far, 2 * far + 1, 5 * far, 4 * far }[row];
		const char *failing =
			(const char *[]){ NULL, "copy_file_range", NULL, "lseek" }[row];

		CHECK(!FAILING(failing, EXDEV, tree_copy_bytes(from, (uint64_t)size, to, 3)));
		CHECK(pread(to, got, 4, far + 2) == 4 && !memcmp(got, "\0ab\0", 4));
		CHECK(pread(to, got, 4, 2 * far) == 4 && !memcmp(got, "\0\0\0c", 4));
		CHECK(lseek(to, 0, SEEK_END) == size + 3);
		CHECK(row == 3 || status_of(text_for("to%d", row)).st_blocks < 64);
		CHECK(FAILING("copy_file_range", ENOSPC, tree_copy_bytes(from, 2 << 20, to, 0)));
		CHECK(!tree_copy_status(to, &(struct stat){ .st_mode = S_IFREG }));
		CHECK(status_of(text_for("to%d", row)).st_mode == 0100400);
	}
	lay_out(text_for("to/ file %sf", run_of("d/", TREE_MAX_DEPTH + 2)));

	const int to = open_folder("to");

	CHECK(!tree_copy(AT_FDCWD, "none", to) && !tree_copy(AT_FDCWD, "d", to));
	CHECK(!FAILING("fstatat", EACCES, tree_copy(AT_FDCWD, "file", to)));
	CHECK(!FAILING("openat", ENOENT, tree_copy(AT_FDCWD, "file", to)));
	CHECK_TEXT(names_in("to"), "d");
	CHECK_TEXT(names_in(text_for("to/%s", run_of("d/", TREE_MAX_DEPTH + 1))), "");
	CHECK(put_text(text_for("%sf", run_of("d/", TREE_MAX_DEPTH + 1)), "counts"));
	CHECK(put_text(text_for("%sf", run_of("d/", TREE_MAX_DEPTH + 2)), "does not"));
	CHECK(tree_size(AT_FDCWD, "d") == (uint64_t)getpagesize());
	lay_out("s/one=x s/link>/from");
	CHECK(link("s/one", "s/two") == 0 && link("s/one", "s/three") == 0 && !link("s/one", "x"));
	CHECK(tree_size(AT_FDCWD, "s") == (uint64_t)getpagesize() / 4 * 3);
	CHECK(tree_size(AT_FDCWD, "none") == 0);
}

static bool hides_types(struct call *call)
{
	if (!call_is(call, "getdents64"))
		return false;

	char *block = call_pointer(call, 1);
	const long len = syscall(SYS_getdents64, call->arguments[0], block, call->arguments[2]);

	for (long at = 0; at < len; at += ((struct dirent *)(block + at))->d_reclen)
		((struct dirent *)(block + at))->d_type = DT_UNKNOWN;
	return call_gives(call, len);
}

TRIAL(edges, a_folder_is_made_listed_and_removed_whole, .machine = true, .sweeps = true)
{
	AUTO_STRINGS struct strings names = { 0 };

	if (!SUCCEEDS_QUIETLY(tree_make(AT_FDCWD, "/a/b/c", 0700)))
		return;
	lay_out("/a/b/z /a/b/y /a/b/c/link>/a");
	if (!SUCCEEDS_QUIETLY(tree_list_names(AT_FDCWD, "/a/b", &names)))
		return;
	CHECK_TEXT(joined(&names), "c y z");
	CHECK(chmod("/a/b/c", 0) == 0);
	keep_capabilities(0);
	if (SUCCEEDS_QUIETLY(tree_remove(AT_FDCWD, "/a/b")))
		CHECK_TEXT(names_in("/a"), "");
}

TRIAL(edges, odd_folders_are_listed_and_paths_compare_by_whole_names, .machine = true)
{
	AUTO_BUF struct buf listing = { 0 };
	struct strings paths = { (char *[]){ "b/c", "a.b", "b", "b0", "a-/x" }, 2, 5 };
	struct folder_entry entry;

	lay_out("a/link>/ gone/ other/x");

	const int folder = open_folder("a"), gone = open_folder("gone");

	CHECK(rmdir("gone") == 0 && !tree_list(gone, &listing) && listing.len == 0);
	trial_stand_in = hides_types;
	CHECK(!WATCHED(tree_list(folder, &listing)) && !tree_list(folder, &listing));

	struct cursor rest = buf_view(&listing);

	for (int i = 0; i < 2; i++)
		CHECK(tree_next(&rest, &entry) && entry.type == DT_LNK &&
		      !strcmp(entry.name, "link"));
	CHECK(!tree_next(&rest, &entry) &&
	      !tree_next(&(struct cursor){ listing.store, 2 }, &entry));
	lay_out("file");
	CHECK(!(errno = EISDIR, tree_remove(AT_FDCWD, "file")));
	CHECK(!FAILING("fchmodat", EPERM, tree_remove(AT_FDCWD, "other")));
	FAILS_WITH(tree_list_names(AT_FDCWD, "/dev/null", &paths), ENOTDIR);
	paths_sort(&paths);
	CHECK_TEXT(joined(&paths), "a.b b/c");
	paths.count = 5;
	paths_sort(&paths);
	CHECK(paths_have(&paths, "b0") && !paths_have(&paths, "a"));
	CHECK(paths_have_beneath(&paths, "b") && paths_have_beneath(&paths, "a-"));
	CHECK(!paths_have_beneath(&paths, "a") && !paths_have_beneath(&paths, "b0"));
	CHECK(paths_hold(&paths, "b0/x") && !paths_hold(&paths, "b1"));
	paths.count = 1;
	CHECK(paths_have(&paths, "a-/x") && paths_have_beneath(&paths, "a-"));
	CHECK(!strcmp(path_within("/a/b", "/a"), "b") && !*path_within("/a", "/a"));
}

static bool notes_syncs(struct call *call)
{
	if (call_is(call, "fsync,renameat"))
		note("%s ", call->name);
	return false;
}

TRIAL(edges, the_old_file_stays_until_the_new_is_whole, .machine = true, .sweeps = true,
      .survived = "unlinkat,lstat")
{
	AUTO_REPLACEMENT struct replacement output = NO_REPLACEMENT;

	lay_out("a/file=old a/link>file");
	trial_stand_in = notes_syncs;

	const int dir = open_folder("a");

	if (SUCCEEDS_QUIETLY(replacement_write(dir, "file", cursor_of_text("new"), true)) &&
	    SUCCEEDS(replacement_open("a/link", &cause, &output)) &&
	    SUCCEEDS(replacement_add(&output, cursor_of_text("own"), &cause)) &&
	    SUCCEEDS(replacement_publish(&output, &cause))) {
		CHECK(!WATCHED(replacement_write(dir, "file", cursor_of_text("new"), false)));
		CHECK_NOTED("fsync renameat fsync fsync renameat renameat ");
		CHECK_TEXT(text_of("a/link"), "own");
		CHECK(status_of("a/link").st_mode == 0100644);
	}
	replacement_fini(&output);
	CHECK_TEXT(names_in("a"), "file link");
	CHECK_PART("old new", text_of("a/file"));
}

TRIAL(edges, a_stream_is_written_directly, .machine = true)
{
	struct replacement output;

	lay_out("file=old /dev/stdout>/file");
	CHECK(!WATCHED(replacement_open("/dev/stdout", &cause, &output)));
	CHECK(!replacement_add(&output, cursor_of_text("er"), &cause));
	CHECK(!WATCHED(replacement_publish(&output, &cause)) && output.fd == -1);
	CHECK_TEXT(text_of("file"), "older");
	CHECK(!replacement_open("/dev/null", &cause, &output) && !*output.temporary);
	CHECK(!replacement_open("file", &cause, &output) && *output.temporary);
	CHECK(FAILING("unlinkat", EIO, (errno = EDOM, replacement_fini(&output), errno)) == EDOM);
	CHECK(output.fd == -1 && !*output.temporary);
	REFUSES(replacement_open("/dev", &cause, &output), ERR_SYS, "Is a directory");
	CHECK(replacement_open(run_of("/", PATH_MAX - 9), &cause, &output) == ERR_SYS);
	CHECK(replacement_open(text_for("%sx", run_of("/", PATH_MAX - 10)), &cause, &output));
	CHECK(errno == ENAMETOOLONG && !*output.temporary);
	CHECK(FAILING("getrandom", EIO, replacement_open("file", &cause, &output)));
	CHECK_SAID("Input/output error");
}

TRIAL(edges, a_child_gets_what_its_plan_says_or_does_not_start, .machine = true, .rows = 9)
{
	static const char *const failing[] = { NULL,   NULL,     "setsid", "prctl",      "fchdir",
					       "dup2", "dup2#4", "fcntl",  "close_range" };
	const bool full = trial_row != 1;
	struct rlimit files, data;
	sigset_t mask;
	int dies;

	lay_out("a/file");

	const int file = open("a/file", O_RDONLY | O_CLOEXEC), folder = open_folder("a");
	const struct child_plan plan = { .streams = { 0, file, -1 },
					 .folder_fd = folder,
					 .max_file_bytes = 5000,
					 .max_data_bytes = 1ULL << 60,
					 .channel_fd = file,
					 .dies_with_us = true,
					 .is_helper = true };
	const pid_t child = fork();

	if (child != 0) {
		CHECK(trial_status_of(child) == 0);
		return;
	}
	CHECK(!sigfillset(&mask) && !sigprocmask(SIG_BLOCK, &mask, NULL) && file == 3);
	CHECK(dup2(file, 0) == 0);
	CHECK(FAILING(failing[trial_row], EIO,
		      child_arrange(full ? &plan
					 : &(struct child_plan){ .streams = { -1, -1, -1 } })) ==
	      (trial_row < 2));
	if (trial_row >= 2)
		trial_exit(0);
	CHECK(!getrlimit(RLIMIT_FSIZE, &files) && !getrlimit(RLIMIT_DATA, &data));
	CHECK(!sigprocmask(SIG_BLOCK, NULL, &mask) && !prctl(PR_GET_PDEATHSIG, &dies));
	CHECK(full ? files.rlim_max == 5000 && data.rlim_max == 1ULL << 60
		   : files.rlim_max > 5000 && data.rlim_max > 0);
	CHECK(sigismember(&mask, SIGTERM) == full && (getsid(0) == getpid()) == full);
	CHECK(dies == (full ? SIGKILL : 0) && !access("file", F_OK) == full);
	CHECK(is_open_at(0, full ? "file" : "/dev/null") && is_open_at(2, "/dev/null"));
	CHECK(fcntl(3, F_GETFD) == (full ? 0 : -1) && fcntl(4, F_GETFD) == -1);
	trial_exit(0);
}

static pid_t idle_child(void)
{
	const pid_t child = fork();

	trial_idle_if(child == 0);
	return child;
}

static bool never_ends(struct call *call)
{
	static time_t seconds;

	if (call_is(call, "clock_gettime"))
		*(struct timespec *)call_pointer(call, 1) = (struct timespec){ seconds, 0 };
	if (call_is(call, "poll") && !seconds++)
		note("%d", (int)call->arguments[2]);
	seconds += call_is(call, "poll") ? 60 : 0;
	return call_is(call, "clock_gettime,kill,poll") && call_gives(call, 0);
}

TRIAL(edges, no_wait_for_a_child_is_endless, .machine = true)
{
	const struct child_plan missing = { "/none", (char *[]){ "none", NULL } };
	AUTO_BUF struct buf said = { 0 };
	int status = 0;
	pid_t pid = 0;

	CHECK(child_run(&missing, CLOCK_NEVER, &status) == ERR_SYS && status == -1);
	CHECK(wait(NULL) == -1 && FAILING("clone", EIO, child_start(&missing, &pid)) && !pid);
	CHECK(FAILING("pidfd_open", EIO, child_wait(idle_child(), 1, &status)) == ERR_SYS);
	CHECK(status == SIGKILL && child_wait(9999, CLOCK_NEVER, &status) == ERR_SYS);
	CHECK(!child_succeeds(idle_child(), 0) && !child_succeeds(0, CLOCK_NEVER));
	CHECK(FAILING("pidfd_open", EIO, child_end(idle_child(), SIGKILL)) == SIGKILL);
	pid = fork();
	if (pid == 0)
		trial_exit(3);
	CHECK(child_end(0, 0) == -1 && child_end(-1, 0) == -1);
	CHECK(!child_collect(pid, 0, 1, CLOCK_NEVER, &said, &status) && status == 3 << 8);
	pid = idle_child();
	CHECK(FAILING("kill", EPERM, child_end(pid, SIGKILL)) == -1);
	trial_stand_in = never_ends;
	CHECK(WATCHED(child_end(pid, SIGKILL)) == -1);
	CHECK_NOTED("60000");
}
