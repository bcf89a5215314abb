#include "vm/frame.h"

enum {
	LENGTH_AT = 5,
	MAX_PATH_BYTES = 4095,
	MAX_NAME_BYTES = 255,
	MAX_SIGNAL = 64,
	MAX_START_ERROR = 4096,
	STOPPED = 0x7f,
	DUMPED_CORE = 0x80,
};

err_t vm_frame_read(struct cursor *in, struct vm_frame *out)
{
	struct cursor rest = *in;
	struct vm_frame frame;
	uint32_t len;
	uint8_t type;

	TRY(cursor_u8(&rest, &type));
	if (type >= VM_FRAME_TYPES)
		return ERR_SYNTAX;
	TRY(cursor_u32(&rest, &frame.id));
	TRY(cursor_u32(&rest, &len));
	if (len > VM_FRAME_MAX_BYTES)
		return ERR_LIMIT;
	TRY(cursor_take(&rest, len, &frame.body));
	frame.type = type;
	*out = frame;
	*in = rest;
	return ERR_NONE;
}

size_t vm_frame_begin(struct buf *out, enum vm_frame_type type, uint32_t id)
{
	const size_t begun = out->len;

	buf_add_u8(out, (uint8_t)type);
	buf_add_u32(out, id);
	buf_add_u32(out, 0);
	return begun;
}

void vm_frame_end(struct buf *out, size_t begun)
{
	if (out->failed)
		return;

	const size_t len = out->len - begun - VM_FRAME_HEAD_BYTES;
	uint8_t *length = out->store + out->start + begun + LENGTH_AT;

	REQUIRE(len <= VM_FRAME_MAX_BYTES);
	for (unsigned i = 0; i < sizeof(uint32_t); i++)
		length[i] = (uint8_t)(len >> (24 - 8 * i));
}

void vm_frame_put(struct buf *out, enum vm_frame_type type, uint32_t id, struct cursor body)
{
	const size_t begun = vm_frame_begin(out, type, id);

	buf_add_cursor(out, body);
	vm_frame_end(out, begun);
}

void vm_target_put(struct buf *out, uint32_t id, struct vm_target target)
{
	const size_t begun = vm_frame_begin(out, VM_OPEN, id);

	buf_add_u16(out, target.port);
	buf_add_cursor(out, target.address);
	vm_frame_end(out, begun);
}

err_t vm_target_get(struct cursor body, struct vm_target *out)
{
	uint16_t port;

	if (cursor_u16(&body, &port) != ERR_NONE || (body.left != 4 && body.left != 16))
		return ERR_SYNTAX;
	*out = (struct vm_target){ body, port };
	return ERR_NONE;
}

void vm_status_put(struct buf *out, uint32_t id, struct vm_status status)
{
	const size_t begun = vm_frame_begin(out, VM_STATUS, id);

	buf_add_u32(out, status.wait_status);
	buf_add_u32(out, status.start_error);
	vm_frame_end(out, begun);
}

static bool is_signal(uint32_t number)
{
	return number >= 1 && number <= MAX_SIGNAL;
}

/* wait(2): an exit code or a stopping signal in the second byte, or a fatal signal in the first. */
static bool is_wait_status(uint32_t status)
{
	const uint32_t low = status & UINT8_MAX, high = status >> 8;

	if (low == 0)
		return high <= UINT8_MAX;
	return low == STOPPED ? is_signal(high)
			      : high == 0 && is_signal(low & ~(uint32_t)DUMPED_CORE);
}

err_t vm_status_get(struct cursor body, struct vm_status *out)
{
	struct vm_status status;

	if (cursor_u32(&body, &status.wait_status) || cursor_u32(&body, &status.start_error) ||
	    body.left > 0 || !is_wait_status(status.wait_status) ||
	    status.start_error > MAX_START_ERROR)
		return ERR_SYNTAX;
	*out = status;
	return ERR_NONE;
}

void vm_change_put(struct buf *out, const struct vm_change *change)
{
	const size_t begun = vm_frame_begin(out, VM_CHANGE, 0);

	buf_add_u8(out, (uint8_t)change->kind);
	buf_add_u16(out, change->permissions);
	buf_add_u64(out, change->modified_seconds);
	buf_add_string(out, change->path);
	buf_add_string(out, change->target);
	vm_frame_end(out, begun);
}

static bool is_plain_path(const char *path)
{
	if (*path != '/' || strlen(path) > MAX_PATH_BYTES)
		return false;
	for (unsigned depth = 1; *path; depth++) {
		const struct cursor name = cursor_of(path + 1, strcspn(path + 1, "/"));

		if (name.left == 0 || name.left > MAX_NAME_BYTES || cursor_is(name, ".") ||
		    cursor_is(name, "..") || depth > VM_MAX_DEPTH)
			return false;
		path += name.left + 1;
	}
	return true;
}

err_t vm_change_get(struct cursor body, struct vm_change *out)
{
	struct vm_change change;
	uint8_t kind;

	if (cursor_u8(&body, &kind) || cursor_u16(&body, &change.permissions) ||
	    cursor_u64(&body, &change.modified_seconds) || cursor_string(&body, &change.path) ||
	    cursor_string(&body, &change.target) || body.left > 0)
		return ERR_SYNTAX;
	if (kind > VM_LINK || change.permissions > 0777 || change.modified_seconds > INT64_MAX ||
	    !is_plain_path(change.path) || (kind == VM_LINK) != (*change.target != '\0'))
		return ERR_SYNTAX;
	change.kind = kind;
	*out = change;
	return ERR_NONE;
}
