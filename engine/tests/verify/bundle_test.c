#include "tests/support/exact.h"
#include "tests/support/record.h"

#include <fcntl.h>
#include <stdio.h>

enum {
	BLOCK = 512,
	MODE_AT = 100,
	SIZE_AT = 124,
	TIME_AT = 136,
	CHECKSUM_AT = 148,
	TYPE_AT = 156,
	LINK_AT = 157
};

static void archive_of(const struct sample *sample, struct buf *out)
{
	const struct bundle bundle = sample_bundle(sample);
	AUTO_FD int fd = file_holding(cursor_of("", 0));
	struct why why;

	OK(bundle_write(&bundle, fd, &why));
	read_whole(fd, out);
}

static struct findings verify_bytes(const struct sample *sample, struct cursor archive)
{
	AUTO_FD int fd = file_holding(archive);
	struct findings findings;
	struct bundle bundle;

	verify_archive(fd, &sample->trust, &bundle, &findings);
	return findings;
}

static void expect_refusal(const struct sample *sample, struct cursor archive, const char *words)
{
	const struct findings found = verify_bytes(sample, archive);

	cr_expect_eq(found.integrity, INTEGRITY_FAILED, "%s", words);
	EXPECT_HAS(found.problem.text, words);
}

static char *header_of(const struct buf *archive, const char *name)
{
	char *header = (char *)archive->store;

	while (strcmp(header, name) != 0)
		header += BLOCK;
	return header;
}

static void mend_checksum(char *header)
{
	unsigned sum = 0;

	memset(header + CHECKSUM_AT, ' ', 8);
	for (size_t i = 0; i < BLOCK; i++)
		sum += (uint8_t)header[i];
	(void)snprintf(header + CHECKSUM_AT, 8, "%06o", sum % 01000000);
}

Test(bundle, an_archive_verifies_only_with_its_end_mark)
{
	AUTO_SAMPLE struct sample sample = sample_whole();
	AUTO_BUF struct buf archive = { 0 };

	archive_of(&sample, &archive);

	const size_t patch_at = (size_t)(header_of(&archive, RECORD_PATCH) - buf_text(&archive));
	const size_t whole = patch_at + (size_t)4 * BLOCK;

	for (size_t len = 0; len <= whole; len++)
		if (verify_bytes(&sample, cursor_of(archive.store, len)).integrity !=
		    (len == whole ? INTEGRITY_VERIFIED : INTEGRITY_FAILED))
			cr_assert_fail("the first %zu bytes", len);
	expect_refusal(&sample, cursor_of(archive.store, patch_at), "no end mark");
	expect_refusal(&sample, cursor_of(archive.store, patch_at + 1), "damaged or cut off");
	expect_refusal(&sample, cursor_of(archive.store, patch_at + BLOCK + 7),
		       "cut off in changes.patch");
	expect_refusal(
		&sample,
		cursor_of(archive.store, patch_at + BLOCK + sample.members[MEMBER_PATCH].len),
		"damaged or cut off");
	expect_refusal(&sample, cursor_of_text("plain text"), "not a tar archive");
	archive.store[whole - BLOCK] = 1;
	expect_refusal(&sample, buf_view(&archive), "something follows the end");
}

Test(bundle, only_known_plain_members_are_accepted_and_each_once)
{
	static const struct {
		const char *name, *link;
		char type;
		const char *words;
	} rows[] = {
		{ RECORD_POLICY, "", '0', "member policy.toml is repeated" },
		{ "../changes.patch", "", '0', "unexpected member, \"../changes.patch\"" },
		{ "", "", '0', "unexpected member, \"\"" },
		{ RECORD_PATCH, "x", '1', "not a plain file" },
		{ RECORD_PATCH, "x", '2', "not a plain file" },
		{ RECORD_PATCH, "", '6', "not a plain file" },
	};
	AUTO_SAMPLE struct sample sample = sample_whole();

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_BUF struct buf archive = { 0 };

		archive_of(&sample, &archive);

		char *header = header_of(&archive, RECORD_PATCH);

		(void)snprintf(header, 100, "%s", rows[i].name);
		(void)snprintf(header + LINK_AT, 100, "%s", rows[i].link);
		header[TYPE_AT] = rows[i].type;
		mend_checksum(header);
		expect_refusal(&sample, buf_view(&archive), rows[i].words);
	}
}

/* Puts a pax header with these records before the patch. */
static void extend_patch(const struct sample *sample, const char *records, struct buf *out)
{
	AUTO_BUF struct buf archive = { 0 };
	char extension[2 * BLOCK] = "";

	archive_of(sample, &archive);

	const char *header = header_of(&archive, RECORD_PATCH);
	const size_t at = (size_t)(header - buf_text(&archive));

	memcpy(extension, header, BLOCK);
	extension[TYPE_AT] = 'x';
	(void)snprintf(extension + SIZE_AT, 12, "%011o", (unsigned)strlen(records) % BLOCK);
	mend_checksum(extension);
	(void)snprintf(extension + BLOCK, BLOCK, "%s", records);
	buf_add(out, archive.store, at);
	buf_add(out, extension, sizeof extension);
	buf_add(out, header, archive.len - at);
}

Test(bundle, no_extended_header_makes_a_member_unpack_as_other_than_it_was_verified)
{
	static const char *const rows[][2] = {
		{ "13 mtime=1.5\n", NULL },
		{ "14 path=other\n", "unexpected member, \"other\"" },
		{ "20 path=policy.toml\n", "is repeated" },
		{ "22 GNU.sparse.map=1,7\n", "not a plain file" },
		{ "23 GNU.sparse.offset=1\n25 GNU.sparse.numbytes=7\n", "not a plain file" },
	};
	AUTO_SAMPLE struct sample sample = sample_whole();

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_BUF struct buf archive = { 0 };

		extend_patch(&sample, rows[i][0], &archive);
		if (rows[i][1])
			expect_refusal(&sample, buf_view(&archive), rows[i][1]);
		else
			CHECK(verify_bytes(&sample, buf_view(&archive)).integrity ==
			      INTEGRITY_VERIFIED);
	}
}

Test(bundle, an_unsealed_record_is_no_bundle)
{
	AUTO_SAMPLE struct sample sample = sample_started();
	AUTO_BUF struct buf archive = { 0 };

	sample_add(&sample, "run.end", "");
	sample_sign(&sample);
	archive_of(&sample, &archive);
	expect_refusal(&sample, buf_view(&archive), "not sealed");
}

Test(bundle, lines_may_span_the_pieces_that_are_read)
{
	AUTO_SAMPLE struct sample sample = sample_started();
	AUTO_BUF struct buf archive = { 0 };
	AUTO_BUF struct buf fields = { 0 };

	for (int width = 1; width < 300000; width *= 3) {
		buf_truncate(&fields, 0);
		buf_addf(&fields, ",\"text\":\"%*d\"", width, 0);
		sample_add(&sample, "process.start", buf_text(&fields));
	}
	sample_add(&sample, "run.end", "");
	sample_seal(&sample);
	archive_of(&sample, &archive);
	cr_expect_eq(verify_bytes(&sample, buf_view(&archive)).integrity, INTEGRITY_VERIFIED);
}

Test(bundle, failures_to_open_and_write_are_told)
{
	AUTO_FD int full = open("/dev/full", O_WRONLY | O_CLOEXEC);
	AUTO_SAMPLE struct sample sample = sample_whole();
	AUTO_FD int fd = -1;
	struct why why;

	const struct bundle bundle = sample_bundle(&sample);

	cr_expect_eq(bundle_write(&bundle, full, &why), ERR_SYS);
	EXPECT_HAS(why.text, "cannot write the bundle");
	cr_expect_eq(bundle_open("/dev/null", &why, &fd), ERR_SYNTAX);
	cr_expect_eq(bundle_open("/dev/null/x", &why, &fd), ERR_SYS);
	OK(bundle_open("/proc/self/exe", &why, &fd));
	CHECK(fcntl(fd, F_GETFD) == FD_CLOEXEC && fcntl(fd, F_GETFL) & O_NONBLOCK);
}

Test(bundle, what_is_left_out_is_not_written_and_a_refusal_leaves_nothing_behind)
{
	AUTO_SAMPLE struct sample sample = sample_whole();
	AUTO_BUF struct buf archive = { 0 };
	struct findings found = { .integrity = INTEGRITY_VERIFIED };
	struct bundle bundle = sample_bundle(&sample);

	buf_truncate(&sample.members[MEMBER_PATCH], 0);
	archive_of(&sample, &archive);
	CHECK(verify_bytes(&sample, buf_view(&archive)).integrity == INTEGRITY_VERIFIED);
	CHECK(!memcmp(header_of(&archive, RECORD_POLICY) + MODE_AT, "000644", 6));
	CHECK(strtol(header_of(&archive, RECORD_POLICY) + TIME_AT, NULL, 8) > 0);
	buf_add_u8(&archive, 1);

	AUTO_FD int fd = file_holding(buf_view(&archive));

	verify_archive(fd, &sample.trust, &bundle, &found);
	CHECK(found.integrity == INTEGRITY_FAILED && !bundle.parts[MEMBER_POLICY].present);
}
