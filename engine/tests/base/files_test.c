#include "base/clock.h"
#include "base/fd.h"
#include "base/program.h"
#include "base/replace.h"
#include "base/say.h"
#include "base/tree.h"
#include "tests/support/bytes.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static char scratch[] = "/tmp/postern-test-XXXXXX";
static int dir = -1;

static void make_scratch(void)
{
	cr_assert_not_null(mkdtemp(scratch));
	dir = open(scratch, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	cr_assert_geq(dir, 0);
}

static void remove_scratch(void)
{
	fd_drop(&dir);
	cr_assert_eq(tree_remove(AT_FDCWD, scratch), ERR_NONE);
}

static bool exists(const char *path)
{
	return fstatat(dir, path, &(struct stat){ 0 }, AT_SYMLINK_NOFOLLOW) == 0;
}

TestSuite(files, .init = make_scratch, .fini = remove_scratch);

Test(files, a_file_is_read_up_to_its_limit)
{
	AUTO_BUF struct buf text = { 0 };
	struct buf got = { 0 };

	add_repeated(&text, "0123456789", 4000);
	cr_assert_eq(fd_write_file(dir, "file", "x"), ERR_SYS, "it makes no file");
	cr_assert_eq(fd_read_file(dir, "file", 1, &got), ERR_SYS);
	cr_assert_eq(mknodat(dir, "file", S_IFREG | 0600, 0), 0);
	cr_assert_eq(fd_write_file(dir, "file", buf_text(&text)), ERR_NONE);
	cr_assert_eq(fd_read_file(dir, "file", text.len, &got), ERR_NONE);
	cr_assert(drained(&got, buf_view(&text)));
	cr_assert_eq(fd_read_file(dir, "file", text.len - 1, &got), ERR_LIMIT);
	cr_assert_eq(fd_read_file(dir, ".", 1, &got), ERR_SYS);
	buf_fini(&got);
}

static mode_t mode_of(const char *path)
{
	struct stat status;

	cr_assert_eq(fstatat(dir, path, &status, AT_SYMLINK_NOFOLLOW), 0, "%s", path);
	return status.st_mode;
}

Test(files, each_folder_on_the_way_gets_the_mode_asked_for)
{
	(void)umask(0);
	cr_assert_eq(tree_make(dir, "a/b", 0700), ERR_NONE);
	cr_assert_eq(mode_of("a"), S_IFDIR | 0700);
	cr_assert_eq(mode_of("a/b"), S_IFDIR | 0700);
}

Test(files, a_replacement_is_private_and_clears_what_a_crash_left)
{
	AUTO_BUF struct buf got = { 0 };

	(void)umask(0);
	cr_assert_eq(symlinkat("elsewhere", dir, "file.new"), 0);
	cr_assert_eq(replacement_write(dir, "file", cursor_of_text("new"), false), ERR_NONE);
	cr_assert_eq(fd_read_file(dir, "file", 3, &got), ERR_NONE);
	cr_assert(drained(&got, cursor_of_text("new")));
	cr_assert_eq(mode_of("file"), S_IFREG | 0600);
	cr_assert(!exists("file.new") && !exists("elsewhere"));
}

Test(files, folders_are_made_and_removed_whole_without_following_links)
{
	cr_assert_eq(tree_make(dir, "a/b//c/", 0700), ERR_NONE);
	cr_assert_eq(tree_make(dir, "a/b/c", 0700), ERR_NONE);
	cr_assert_eq(tree_make(dir, "a/d", 0700), ERR_NONE);
	cr_assert_eq(tree_make(dir, "outside/kept", 0700), ERR_NONE);
	cr_assert_eq(mknodat(dir, "a/b/c/file", S_IFREG, 0), 0);
	cr_assert_eq(tree_make(dir, "a/b/c/file/x", 0700), ERR_SYS);
	cr_assert(symlinkat("../../outside", dir, "a/b/link") == 0 &&
		  symlinkat("outside", dir, "link") == 0);
	cr_assert_eq(fchmodat(dir, "a/b", 0, 0), 0);
	cr_assert(tree_remove(dir, "a/b") == ERR_NONE && !exists("a/b") && exists("a/d"));
	cr_assert(tree_remove(dir, "a") == ERR_NONE && !exists("a"));
	cr_assert(tree_remove(dir, "link") == ERR_NONE && !exists("link"));
	cr_assert_eq(tree_remove(dir, "missing"), ERR_NONE);
	cr_assert(exists("outside/kept"));
}

Test(files, a_tree_deeper_than_any_path_is_removed)
{
	AUTO_BUF struct buf name = { 0 };
	AUTO_FD int folder = dup(dir);

	add_repeated(&name, "d", 200);
	for (size_t depth = 0; depth * name.len < 2 * (size_t)PATH_MAX; depth++) {
		AUTO_FD int parent = fd_move(&folder);

		cr_assert_eq(tree_make(parent, buf_text(&name), 0700), ERR_NONE);
		folder = openat(parent, buf_text(&name), O_RDONLY | O_CLOEXEC);
	}
	cr_assert(tree_remove(dir, buf_text(&name)) == ERR_NONE && !exists(buf_text(&name)));
}

Test(fd, a_full_pipe_is_waited_for_even_if_it_does_not_block)
{
	static const uint8_t bytes[1 << 20];
	AUTO_BUF struct buf got = { 0 };
	int ends[2], status = -1;

	cr_assert(pipe(ends) == 0 && fcntl(ends[1], F_SETFL, O_NONBLOCK) == 0);

	const pid_t writer = fork();

	if (writer == 0) {
		fd_drop(&ends[0]);
		_exit((int)fd_write_all(ends[1], cursor_of(bytes, sizeof bytes)));
	}
	fd_drop(&ends[1]);
	cr_assert(fd_read_all(ends[0], sizeof bytes, &got) == ERR_NONE && got.len == sizeof bytes);
	cr_assert(waitpid(writer, &status, 0) == writer && status == 0);
	cr_assert_eq(fd_write_all(ends[0], BYTES("x")), ERR_SYS);
}

Test(fd, a_wait_ends_with_the_event_or_not_before_the_deadline)
{
	const uint64_t deadline_ms = clock_ms() + 5;
	int ends[2];

	cr_assert_eq(pipe(ends), 0);
	cr_assert(fd_wait(ends[0], POLLIN, deadline_ms) == ERR_LIMIT && errno == ETIMEDOUT);
	cr_assert_geq(clock_ms(), deadline_ms);
	cr_assert_eq(fd_wait(ends[1], POLLOUT, 0), ERR_NONE);
}

Test(fd, dropping_closes_once_and_keeps_errno)
{
	int fd = dup(STDERR_FILENO), stale = fd;

	fd_drop(&fd);
	cr_assert(fd == -1 && fcntl(stale, F_GETFD) < 0);
	errno = EDOM;
	fd_drop(&stale);

	const int kept = errno;

	cr_assert_eq(kept, EDOM);
}

Test(fd, random_bytes_differ)
{
	uint8_t one[16] = { 0 }, two[16] = { 0 };

	cr_assert(fd_random(sizeof one, one) == ERR_NONE && fd_random(sizeof two, two) == ERR_NONE);
	cr_assert_neq(memcmp(one, two, sizeof one), 0);
}

Test(say, a_line_goes_to_standard_error_made_safe)
{
	struct buf heard = { 0 };
	int ends[2];

	cr_assert_eq(pipe(ends), 0);

	AUTO_FD int saved = dup(STDERR_FILENO);

	cr_assert_eq(dup2(ends[1], STDERR_FILENO), STDERR_FILENO);
	say("%s", "a\x1b");
	cr_assert_eq(dup2(saved, STDERR_FILENO), STDERR_FILENO);
	fd_drop(&ends[1]);
	cr_assert_eq(fd_read_all(ends[0], 100, &heard), ERR_NONE);
	cr_assert(drained(&heard, BYTES("postern: a\\x1b\n")));
}

Test(program, helpers_are_sought_beside_this_program_and_a_missing_one_is_named)
{
	char path[PATH_MAX];
	struct why why;
	int channel_fd = -1;
	pid_t pid;

	cr_assert_eq(program_path(".", &why, path), ERR_NONE);
	cr_assert(path[0] == '/' && access(path, X_OK) == 0);
	cr_assert_eq(program_start("postern-missing", &why, &pid, &channel_fd), ERR_SYS);
	cr_assert(strstr(why.text, "/postern-missing") && channel_fd == -1);
}
