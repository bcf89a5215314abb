#include "base/files.h"
#include "vm/bridge/rounds.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_BYTES = 1 << 20 };

static char folder[] = "/tmp/rounds-XXXXXX";
static struct strings writable;
static struct vm_rounds rounds;
static int dir;

static void start(void)
{
	cr_assert(mkdtemp(folder) && strings_add(&writable, folder) == ERR_NONE);
	dir = tree_open_folder(AT_FDCWD, folder);
	vm_rounds_init(&rounds, &writable, MAX_BYTES, memfd_create("round", MFD_CLOEXEC));
}

static void end(void)
{
	vm_rounds_fini(&rounds);
	strings_fini(&writable);
	fd_drop(&dir);
	cr_assert_eq(tree_remove(AT_FDCWD, folder), ERR_NONE);
}

TestSuite(vm_rounds, .init = start, .fini = end);

static err_t take(enum vm_frame_type type, struct cursor body)
{
	return vm_rounds_take(&rounds, &(struct vm_frame){ type, 0, body });
}

static err_t change(enum vm_change_kind kind, const char *name)
{
	AUTO_BUF struct buf path = { 0 }, out = { 0 };
	struct vm_frame frame;

	buf_addf(&path, "%s/%s", folder, name);
	vm_change_put(&out, &(struct vm_change){ kind, 0600, 1, buf_text(&path),
						 kind == VM_LINK ? "target" : "" });

	struct cursor in = buf_view(&out);

	TRY(vm_frame_read(&in, &frame));
	return vm_rounds_take(&rounds, &frame);
}

static err_t add_bytes(size_t count)
{
	static const uint8_t bytes[MAX_BYTES] = { 1 };

	return take(VM_CONTENT, cursor_of(bytes, count));
}

static err_t end_round(void)
{
	return take(VM_ROUND, cursor_of("", 0));
}

Test(vm_rounds, nothing_is_written_until_the_round_is_whole)
{
	struct stat status;

	cr_assert(!change(VM_FILE, "old") && !end_round());
	cr_assert(!change(VM_REMOVED, "old") && !change(VM_FILE, "new") && !add_bytes(600000) &&
		  !add_bytes(1) && !change(VM_FOLDER, "folder"));
	cr_assert(tree_has(dir, "old") && !tree_has(dir, "new") && !tree_has(dir, "folder"));
	cr_assert_eq(end_round(), ERR_NONE);
	cr_assert(!tree_has(dir, "old") && tree_has(dir, "folder"));
	cr_assert(fstatat(dir, "new", &status, 0) == 0 && status.st_size == 600001);
	cr_assert_eq(lseek(rounds.store_fd, 0, SEEK_END), 0);
}

Test(vm_rounds, each_kind_takes_the_place_of_each_other_and_no_link_is_followed)
{
	static const mode_t modes[] = {
		[VM_FOLDER] = S_IFDIR | 0700, [VM_FILE] = S_IFREG | 0600, [VM_LINK] = S_IFLNK | 0777
	};

	for (enum vm_change_kind old = VM_REMOVED; old <= VM_LINK; old++)
		for (enum vm_change_kind new = VM_REMOVED; new <= VM_LINK; new ++) {
			struct stat status = { .st_mode = 0 };
			char target[16] = "";

			cr_assert(!change(old, "a") && !end_round());
			cr_assert(!change(new, "a") && !end_round());
			(void)fstatat(dir, "a", &status, AT_SYMLINK_NOFOLLOW);
			(void)!readlinkat(dir, "a", target, sizeof target - 1);
			cr_expect_eq(status.st_mode, modes[new], "%d after %d", new, old);
			cr_expect_str_eq(target, new == VM_LINK ? "target" : "");
			cr_expect(new < VM_FILE || status.st_mtime == 1);
			cr_expect(!tree_has(dir, "target"));
		}
}

Test(vm_rounds, a_file_does_not_go_on_in_the_next_round)
{
	cr_assert(!change(VM_FILE, "file") && !add_bytes(1) && !end_round());
	cr_assert_eq(add_bytes(1), ERR_SYNTAX);
}

Test(vm_rounds, a_round_may_reach_its_limit_and_no_more)
{
	cr_assert(!change(VM_FILE, "file") &&
		  !add_bytes(MAX_BYTES - VM_ENTRY_BYTES - VM_FRAME_HEAD_BYTES));
	cr_assert_eq(change(VM_REMOVED, "other"), ERR_LIMIT);
}

Test(vm_rounds, a_store_that_is_full_leaves_the_round_before)
{
	cr_assert(!change(VM_FILE, "file") && !end_round());
	fd_drop(&rounds.store_fd);
	rounds.store_fd = open("/dev/full", O_RDWR | O_CLOEXEC);
	cr_assert_eq(change(VM_REMOVED, "file"), ERR_NONE);
	cr_assert_eq(end_round(), ERR_SYS);
	cr_assert(tree_has(dir, "file"));
}
