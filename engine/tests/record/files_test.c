/* The record's files and the key, on a machine whose calls can fail. */
#include "base/replace.h"
#include "base/tree.h"
#include "record/files.h"
#include "tests/support/pretend.h"
#include "tests/support/record.h"
#include "tests/support/transcript.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static char path[] = "/tmp/postern-files-XXXXXX";
static int folder;
static struct why why;

static void set_up(void)
{
	cr_assert(mkdtemp(path));
	folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	(void)umask(0);
	pretend_begin();
}

static void tear_down(void)
{
	OK(tree_remove(AT_FDCWD, path));
}

TestSuite(files, .init = set_up, .fini = tear_down);
TestSuite(key, .init = set_up, .fini = tear_down);

static mode_t mode_of(const char *name)
{
	struct stat status;

	return fstatat(folder, name, &status, 0) == 0 ? status.st_mode & 07777 : 0;
}

static int flags_of(int fd)
{
	const int flags = fcntl(fd, F_GETFL) & (O_ACCMODE | O_APPEND);

	fd_drop(&fd);
	return flags;
}

Test(files, they_are_private_only_grow_and_follow_no_link)
{
	EXPECT_NUMBER(flags_of(files_create(folder, "new")), O_WRONLY | O_APPEND);
	EXPECT(files_create(folder, "new") == -1 && errno == EEXIST);
	EXPECT_NUMBER(flags_of(files_open_growing(folder, "grows")), O_RDWR | O_APPEND);
	EXPECT_NUMBER(flags_of(files_open_growing(folder, "new")), O_RDWR | O_APPEND);
	EXPECT(symlinkat("new", folder, "link") == 0 && files_open_growing(folder, "link") == -1);
	for (int again = 0; again < 2; again++)
		EXPECT_NUMBER(flags_of(files_open_folder(folder, "folder")), O_RDONLY);
	EXPECT(files_open_folder(folder, "new") == -1 && errno == ENOTDIR);
	pretend_fail("mkdir", 0);
	EXPECT(files_open_folder(folder, "other") == -1 && errno == EIO);
	EXPECT(mode_of("new") == 0600 && mode_of("grows") == 0600 && mode_of("folder") == 0700);
	pretend_end();
}

Test(files, a_lock_is_awaited_for_its_time_and_less_eagerly_after_ten_seconds)
{
	AUTO_FD int first = files_open_growing(folder, "lock");
	AUTO_FD int second = files_open_growing(folder, "lock");

	OK(files_lock(first, LOCK_EX));
	pretend.now_ms = 5;
	EXPECT_NUMBER(files_lock(second, LOCK_SH), ERR_LIMIT);
	EXPECT_NUMBER(pretend.now_ms, 10005);
	EXPECT_NUMBER(files_lock_within(second, LOCK_SH, 10001), ERR_LIMIT);
	EXPECT_NUMBER(pretend.now_ms, 10005 + 10100);
	EXPECT_NUMBER(files_lock(-1, LOCK_SH), ERR_SYS);
}

Test(files, only_the_unfinished_last_line_is_dropped)
{
	static const struct {
		size_t whole, torn;
	} rows[] = { { 0, 0 },    { 0, 1 },    { 1, 0 },    { 1, 4095 }, { 1, 4096 },
		     { 5, 9000 }, { 0, 9000 }, { 9000, 1 }, { 4096, 0 } };
	off_t end;

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_FD int fd = file_holding(cursor_of_text(
			spelt("%s%s", repeated("\n", rows[i].whole), repeated("x", rows[i].torn))));

		pretend_fail("ftruncate", 0);
		EXPECT_NUMBER(files_drop_torn_line(fd), rows[i].torn ? ERR_SYS : ERR_NONE);
		pretend_fail("pread", 0);
		EXPECT_NUMBER(files_drop_torn_line(fd), i ? ERR_SYS : ERR_NONE);
		pretend_fail(NULL, 0);
		OK(files_drop_torn_line(fd));
		EXPECT_NUMBER(lseek(fd, 0, SEEK_END), rows[i].whole);
	}
	EXPECT_NUMBER(files_whole_lines(-1, &end), ERR_SYS);
}

static err_t note_piece(struct cursor piece, void *sizes)
{
	buf_addf(sizes, "%c%zu ", piece.at[0], piece.left);
	return piece.at[0] == '!' ? ERR_CLOSED : ERR_NONE;
}

Test(files, a_stretch_is_passed_on_in_pieces_and_a_short_file_is_told)
{
	AUTO_FD int fd = file_holding(cursor_of_text(spelt("!%sbcd", repeated("a", 65536))));
	AUTO_BUF struct buf sizes = { 0 };

	OK(files_stream(fd, 1, 65538, note_piece, &sizes));
	OK(files_stream(fd, 65537, 65539, note_piece, &sizes));
	EXPECT_NUMBER(files_stream(fd, 65539, 65541, note_piece, &sizes), ERR_SHORT);
	EXPECT_NUMBER(files_stream(fd, 0, 65540, note_piece, &sizes), ERR_CLOSED);
	EXPECT_NUMBER(files_stream(-1, 0, 1, note_piece, &sizes), ERR_SYS);
	EXPECT_TEXT(buf_text(&sizes), "a65536 b1 b2 d1 !65536 ");
}

static struct key key;

static err_t load(enum key_type type)
{
	*why.text = '\0';
	return key_load(folder, type, NULL, &why, &key);
}

Test(key, a_new_one_is_private_named_after_its_fingerprint_and_kept)
{
	static const struct key wiped;
	char hex[DIGEST_HEX_SIZE];
	struct key first = { 0 };

	for (enum key_type type = KEY_SIGNER; type <= KEY_WITNESS; type += 3) {
		(void)unlinkat(folder, "key", 0);
		OK(load(type));
		EXPECT(mode_of("key") == 0600 &&
		       memcmp(key.seed, first.seed, sizeof key.seed) != 0);

		const struct digest digest = digest_of(cursor_of(key.public.bytes, 32));

		digest_format(&digest, hex);
		EXPECT_TEXT(key.public.name, "postern%s/%.16s",
			    type == KEY_SIGNER ? "" : "-witness", hex);
		first = key;
		OK(load(type));
		EXPECT(memcmp(key.seed, first.seed, sizeof key.seed) == 0);
	}
	key_fini(&key);
	EXPECT(memcmp(key.seed, wiped.seed, sizeof key.seed) == 0);
	(void)unlinkat(folder, "key", 0);
	EXPECT(key_load(folder, KEY_WITNESS, repeated("n", 129), &why, &key) && !mode_of("key"));
	OK(key_load(folder, KEY_WITNESS, "w.test", &why, &key));
	EXPECT_TEXT(key.public.name, "w.test");
}

Test(key, one_that_is_damaged_exposed_or_of_another_kind_is_refused)
{
	static const char *const changes[][2] = { { "PRIVATE+KEY+", "" },
						  { "postern/", "Postern/" },
						  { "\n", "x" } };
	AUTO_BUF struct buf good = { 0 };

	OK(load(KEY_SIGNER));
	EXPECT_NUMBER(load(KEY_WITNESS), ERR_SYNTAX);
	OK(fd_read_file(folder, "key", 1024, &good));
	for (size_t i = 0; i < COUNT_OF(changes); i++) {
		AUTO_BUF struct buf text = { 0 };

		buf_add_cursor(&text, buf_view(&good));
		replace(&text, changes[i][0], changes[i][1]);
		OK(replacement_write(folder, "key", buf_view(&text), false));
		EXPECT_NUMBER(load(KEY_SIGNER), ERR_SYNTAX);
		EXPECT_TEXT(why.text, "the file `key` is damaged*");
	}
	for (int size = 1025; size >= 1024; size--) {
		good.store[good.len - 1] = ' ';
		OK(replacement_write(folder, "key",
				     cursor_of_text(spelt("%-*s", size, buf_text(&good))), false));
		EXPECT_NUMBER(load(KEY_SIGNER), size == 1024 ? ERR_NONE : ERR_SYS);
	}
	for (mode_t bit = 1; bit < 0100; bit *= 2) {
		EXPECT_NUMBER(fchmodat(folder, "key", 0600 | bit, 0), 0);
		EXPECT_NUMBER(load(KEY_SIGNER), ERR_REFUSED);
	}
}

Test(key, one_that_cannot_be_read_is_never_replaced)
{
	struct stat status;

	EXPECT_NUMBER(symlinkat("unmounted", folder, "key"), 0);
	EXPECT_NUMBER(load(KEY_SIGNER), ERR_SYS);
	EXPECT_TEXT(why.text, "cannot read the file `key`: No such file*");
	EXPECT(fstatat(folder, "key", &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	       S_ISLNK(status.st_mode));
	EXPECT_NUMBER(unlinkat(folder, "key", 0), 0);

	/* Another first run is making it. */
	EXPECT_NUMBER(flock(folder, LOCK_SH), 0);
	EXPECT(load(KEY_SIGNER) == ERR_SYS && !mode_of("key"));
}

static err_t sign_and_cosign(struct buf *note)
{
	TRY(key_sign_checkpoint(&key, BYTES("o"), &(struct tree_head){ 0 }, note));
	return key_cosign(&key, BYTES("o\n"), 1, note);
}

Test(key, whichever_call_fails_is_reported)
{
	for (size_t passes = 0; passes == 0 || *pretend.failed; passes++) {
		struct buf note = { 0 };

		(void)unlinkat(folder, "key", 0);
		pretend_fail("", passes);

		const err_t loaded = load(KEY_SIGNER);
		const err_t err = loaded ?: sign_and_cosign(&note);

		in_row(pretend.failed);
		EXPECT_NUMBER(err != ERR_NONE, *pretend.failed != '\0');
		EXPECT(!loaded || pretend_cause_is_in(why.text));
		buf_fini(&note);
		pretend_fail(NULL, 0);
		OK(load(KEY_SIGNER));
	}
	pretend_end();
}

Test(key, any_of_its_descriptors_may_be_number_0)
{
	for (int exists = 0; exists < 2; exists++) {
		for (size_t passes = 0; passes == 0 || *pretend.failed; passes++) {
			if (!exists)
				(void)unlinkat(folder, "key", 0);
			pretend_begin();
			pretend_fail(PRETEND_ZERO, passes);
			errno = ENOENT;
			OK(load(KEY_SIGNER));
		}
	}
}
