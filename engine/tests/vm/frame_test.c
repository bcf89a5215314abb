#include "vm/frame.h"

#include "tests/support/exact.h"

static struct cursor body_of(const struct buf *written, enum vm_frame_type type, uint32_t id)
{
	struct cursor in = buf_view(written);
	struct vm_frame frame;

	cr_assert_eq(vm_frame_read(&in, &frame), ERR_NONE);
	cr_assert(frame.type == type && frame.id == id && in.left == 0);
	return frame.body;
}

Test(vm_frame, every_prefix_is_short_and_moves_nothing)
{
	AUTO_BUF struct buf out = { 0 };
	struct vm_frame frame;

	vm_frame_put(&out, VM_FINISH, 0x01020304, cursor_of_text("body"));
	cr_assert(cursor_is(body_of(&out, VM_FINISH, 0x01020304), "body"));
	for (size_t len = 0; len < out.len; len++) {
		struct cursor in = cursor_of(buf_text(&out), len);

		cr_assert_eq(vm_frame_read(&in, &frame), ERR_SHORT);
		cr_assert_eq(in.left, len);
	}
}

Test(vm_frame, a_bad_type_or_length_is_refused_before_its_body)
{
	const uint8_t type[] = { VM_FRAME_TYPES },
		      largest[] = { VM_DATA, 0, 0, 0, 0, 0, 0x10, 0, 0 },
		      over[] = { VM_DATA, 0, 0, 0, 0, 0, 0x10, 0, 1 };
	struct vm_frame frame;

	cr_assert_eq(vm_frame_read(&(struct cursor){ type, sizeof type }, &frame), ERR_SYNTAX);
	cr_assert_eq(vm_frame_read(&(struct cursor){ largest, sizeof largest }, &frame), ERR_SHORT);
	cr_assert_eq(vm_frame_read(&(struct cursor){ over, sizeof over }, &frame), ERR_LIMIT);
}

Test(vm_frame, a_target_has_4_or_16_bytes)
{
	const uint8_t address[17] = { 1 };

	for (size_t len = 0; len <= sizeof address; len++) {
		AUTO_BUF struct buf out = { 0 };
		struct vm_target got = { .port = 0 };

		vm_target_put(&out, 7, (struct vm_target){ cursor_of(address, len), 443 });
		cr_assert_eq(vm_target_get(body_of(&out, VM_OPEN, 7), &got) == ERR_NONE,
			     len == 4 || len == 16);
		cr_assert(len == 4 || len == 16 ? got.port == 443 && got.address.left == len
						: !got.port);
	}
}

Test(vm_frame, a_status_is_one_that_wait_could_give)
{
	const struct {
		struct vm_status status;
		bool good;
	} rows[] = {
		{ { 0, 0 }, true },        { { 0xff00, 4096 }, true }, { { 0, 4097 }, false },
		{ { 0x10000, 0 }, false }, { { 1, 0 }, true },         { { 64, 0 }, true },
		{ { 65, 0 }, false },      { { 0x8b, 0 }, true },      { { 0x80, 0 }, false },
		{ { 0x109, 0 }, false },   { { 0x137f, 0 }, true },    { { 0x7f, 0 }, false },
		{ { 0x417f, 0 }, false },  { { 0xffff, 0 }, false },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_BUF struct buf out = { 0 };
		struct vm_status got = rows[i].good ? (struct vm_status){ 7, 7 } : rows[i].status;

		vm_status_put(&out, 3, rows[i].status);

		const struct cursor body = body_of(&out, VM_STATUS, 3);

		cr_assert_eq(vm_status_get(body, &got) == ERR_NONE, rows[i].good, "row %zu", i);
		cr_assert_arr_eq(&got, &rows[i].status, sizeof got);
		cr_assert_eq(vm_status_get(cursor_of(body.at, body.left - 1), &got), ERR_SYNTAX);
		cr_assert_eq(vm_status_get(cursor_of(body.at, body.left + 1), &got), ERR_SYNTAX);
	}
}

static bool passes(struct vm_change change)
{
	AUTO_BUF struct buf out = { 0 };
	struct vm_change got;

	vm_change_put(&out, &change);

	const struct cursor body = body_of(&out, VM_CHANGE, 0);

	cr_assert_eq(vm_change_get(cursor_of(body.at, body.left - 1), &got), ERR_SYNTAX);
	cr_assert_eq(vm_change_get(cursor_of(body.at, body.left + 1), &got), ERR_SYNTAX);
	if (vm_change_get(body, &got) != ERR_NONE)
		return false;
	cr_assert(got.kind == change.kind && got.permissions == change.permissions &&
		  got.modified_seconds == change.modified_seconds &&
		  !strcmp(got.path, change.path) && !strcmp(got.target, change.target));
	return true;
}

Test(vm_frame, a_change_has_a_plain_absolute_path)
{
	const char *const good[] = { "/a", "/a/..b", "/.../.x" };
	const char *const bad[] = { "", "a/b", "/", "/a/", "/a//b", "/a/./b", "/a/..", "/../a" };

	for (size_t i = 0; i < COUNT_OF(good); i++)
		cr_assert(passes((struct vm_change){ VM_FILE, 0644, 1, good[i], "" }), "%s",
			  good[i]);
	for (size_t i = 0; i < COUNT_OF(bad); i++)
		cr_assert(!passes((struct vm_change){ VM_FILE, 0644, 1, bad[i], "" }), "%s",
			  bad[i]);
}

static bool passes_with(unsigned names, int name_bytes, const char *end)
{
	AUTO_BUF struct buf path = { 0 };

	for (unsigned i = 0; i < names; i++)
		buf_addf(&path, "/%0*d", name_bytes, 0);
	buf_add_text(&path, end);
	return passes((struct vm_change){ VM_FOLDER, 0, 0, buf_text(&path), "" });
}

Test(vm_frame, a_change_keeps_to_its_limits)
{
	cr_assert(passes_with(1, 255, "") && !passes_with(1, 256, ""));
	cr_assert(passes_with(VM_MAX_DEPTH, 1, "") && !passes_with(VM_MAX_DEPTH + 1, 1, ""));
	cr_assert(passes_with(63, 64, "") && !passes_with(63, 64, "x"));
	cr_assert(passes((struct vm_change){ VM_LINK, 0777, INT64_MAX, "/a", "../b" }));
	cr_assert(!passes((struct vm_change){ VM_LINK, 0777, 0, "/a", "" }));
	cr_assert(!passes((struct vm_change){ VM_REMOVED, 0, 0, "/a", "b" }));
	cr_assert(!passes((struct vm_change){ VM_FILE, 01000, 0, "/a", "" }));
	cr_assert(!passes((struct vm_change){ VM_FILE, 0, 1ULL << 63, "/a", "" }));
	cr_assert(!passes((struct vm_change){ VM_LINK + 1, 0, 0, "/a", "" }));
}

Test(vm_frame, the_largest_frame_can_follow_another_and_a_failed_buffer_is_left_alone)
{
	static const uint8_t body[VM_FRAME_MAX_BYTES];
	AUTO_BUF struct buf out = { 0 };
	struct buf failed = { .failed = true };

	vm_frame_put(&out, VM_END, 1, BYTES("first"));
	buf_consume(&out, 2);
	vm_frame_put(&out, VM_DATA, 2, cursor_of(body, sizeof body));
	buf_consume(&out, VM_FRAME_HEAD_BYTES + 3);
	CHECK(body_of(&out, VM_DATA, 2).left == sizeof body);
	vm_frame_put(&failed, VM_END, 1, BYTES(""));
	CHECK(failed.len == 0);
}

Test(vm_frame, no_prefix_of_a_body_is_one)
{
	const struct cursor change = BYTES("\2\0\0\0\0\0\0\0\0\0\0/a\0\0");

	for (size_t len = 0; len <= change.left; len++) {
		const struct cursor prefix = cursor_of(change.at, len);

		CHECK(!vm_change_get(prefix, &(struct vm_change){ 0 }) == (len == change.left));
		CHECK(!vm_status_get(cursor_of(change.at + 1, len < 10 ? len : 9),
				     &(struct vm_status){ 0 }) == (len == 8));
	}
	CHECK(vm_change_get(BYTES("\2\0\0/a\0\0"), &(struct vm_change){ 0 }) == ERR_SYNTAX);
}
