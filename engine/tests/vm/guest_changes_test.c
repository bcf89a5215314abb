/* The guest's side of the rounds, with a plain folder in place of the overlay's upper layer. */
#include "base/files.h"
#include "vm/guest/guest.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LARGE_BYTES = 4 << 20 };

static char folder[] = "/tmp/upper-XXXXXX";
static struct guest inside;
static char *mapped; /* the one byte of the one file */
/* What the job does once, when the round has read the first part of a file. */
static void (*meanwhile)(void);
static enum vm_change_kind last_change;

void guest_die(const char *format, ...)
{
	cr_assert_fail("%s", format);
	abort();
}

void guest_attend(UNUSED struct guest *guest, size_t queued_bytes)
{
	if (meanwhile && queued_bytes > PATH_MAX) {
		meanwhile();
		meanwhile = NULL;
	}
}

/* The byte that the round carried, or 0. */
static char round_sends(bool last)
{
	struct vm_frame frame;
	struct vm_change change;
	char byte = 0;

	buf_truncate(&inside.link->out, 0);
	(void)guest_send_round(&inside, last);
	for (struct cursor in = buf_view(&inside.link->out);
	     vm_frame_read(&in, &frame) == ERR_NONE;) {
		if (frame.type == VM_CHANGE && vm_change_get(frame.body, &change) == ERR_NONE)
			last_change = change.kind;
		if (frame.type == VM_CONTENT && frame.body.left == 1)
			byte = (char)frame.body.at[0];
	}
	return byte;
}

static void start(void)
{
	inside.link = vm_link_new();
	cr_assert(inside.link && mkdtemp(folder) && !strings_add(&inside.writable, "/file"));
	inside.upper_fd = tree_open_folder(AT_FDCWD, folder);

	AUTO_FD int fd = openat(inside.upper_fd, "file", O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	mapped = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	cr_assert(mapped != MAP_FAILED && write(fd, "0", 1) == 1);
	*mapped = '1';
	cr_assert_eq(round_sends(false), '1');
}

static void end(void)
{
	sent_become(&inside.sent, VM_REMOVED);
	vm_link_free(inside.link);
	strings_fini(&inside.writable);
	fd_drop(&inside.upper_fd);
	cr_assert_eq(tree_remove(AT_FDCWD, folder), ERR_NONE);
}

TestSuite(guest_changes, .init = start, .fini = end);

Test(guest_changes, the_last_round_does_not_wait_for_a_files_turn)
{
	inside.sent.children[0].due_ms = UINT64_MAX;
	*mapped = '2';
	cr_assert_eq(round_sends(false), 0);
	cr_assert_eq(round_sends(true), '2');
}

/* A write to a mapped page that is dirty already leaves the file's times as they were. */
Test(guest_changes, the_last_round_reads_a_settled_file_again)
{
	inside.sent.children[0].due_ms = 0;
	cr_assert(round_sends(false) == 0 && inside.sent.children[0].settled);
	*mapped = '2';
	cr_assert_eq(round_sends(true), '2');
}

static void send_large_file(void (*job)(void))
{
	static const uint8_t bytes[LARGE_BYTES] = { 1 };
	AUTO_FD int fd = openat(inside.upper_fd, "file", O_WRONLY | O_CLOEXEC);

	cr_assert_eq(write(fd, bytes, sizeof bytes), LARGE_BYTES);
	inside.sent.children[0].due_ms = 0;
	meanwhile = job;
	(void)round_sends(false);
	cr_assert_null(meanwhile);
}

static void delete_file(void)
{
	cr_assert_eq(unlinkat(inside.upper_fd, "file", 0), 0);
}

/* Its blocks are not free for the job until the round lets go of it. */
Test(guest_changes, a_file_that_is_deleted_is_read_no_further)
{
	send_large_file(delete_file);
	cr_expect_eq(last_change, VM_REMOVED);
	cr_expect_lt(inside.link->out.len, LARGE_BYTES / 8);
}

static void replace_file(void)
{
	delete_file();
	cr_assert_eq(tree_write(inside.upper_fd, "file", cursor_of_text("2")), ERR_NONE);
}

/* Or a crash could leave the host with half of a file that the job always had whole. */
Test(guest_changes, a_file_that_is_replaced_is_read_to_its_end)
{
	send_large_file(replace_file);
	cr_expect_eq(last_change, VM_FILE);
	cr_expect_gt(inside.link->out.len, LARGE_BYTES);
}
