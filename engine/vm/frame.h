/*
 * The one byte stream between a VM's guest and the host. A frame is a type byte, a 32-bit id, a
 * 32-bit length and that many bytes. All that a guest sends is hostile.
 */
#pragma once

#include "base/buf.h"

enum { VM_FRAME_HEAD_BYTES = 9, VM_FRAME_MAX_BYTES = 1 << 20, VM_MAX_DEPTH = 128 };

/* What an entry counts against the limit on changes, since even an empty one takes room. */
enum { VM_ENTRY_BYTES = 4096 };

enum vm_frame_type {
	/* Either way. The id names a stream. */
	VM_OPEN,   /* struct vm_target */
	VM_DATA,   /* no more than the credit given */
	VM_CREDIT, /* 32 bits: this many more bytes may be sent */
	VM_END,    /* no more data */
	VM_RESET,  /* no more data, and none is taken */
	VM_STOP,   /* no more data is taken */
	VM_DNS,    /* a datagram; no id */

	/* From the guest. */
	VM_HELLO,
	VM_READY,   /* a byte: 1 if it captures */
	VM_ALIVE,   /* 64 bits: the UDP datagrams refused so far; id 1 in the last round */
	VM_STATUS,  /* struct vm_status; the id is the command's */
	VM_CHANGE,  /* struct vm_change */
	VM_CONTENT, /* more of the last file: a hole of `id` bytes, then these */
	VM_DONE,    /* ends the last round of changes */

	/* From the host. vm/boot.h has the first. */
	VM_BOOT,
	VM_SPAWN,  /* struct vm_spawn; the id is its first stream's */
	VM_SIGNAL, /* the body of an INIT_SIGNAL */
	VM_RESIZE, /* rows and columns, 16 bits each; the id is the terminal's stream */
	VM_FINISH, /* end all commands, send the changes, then VM_DONE */

	/* From the host, whose id is a port to forward. The guest answers with an errno as the id.
	 */
	VM_LISTEN,

	/* From the guest: the changes since the round before are whole. */
	VM_ROUND,
	VM_FRAME_TYPES,
};

struct vm_frame {
	enum vm_frame_type type;
	uint32_t id;
	struct cursor body;
};

/* ERR_SHORT until the frame is whole. A bad type or length is refused as soon as it is seen. */
MUST_USE err_t vm_frame_read(struct cursor *in, struct vm_frame *out);
void vm_frame_put(struct buf *out, enum vm_frame_type type, uint32_t id, struct cursor body);
/* For a body that is added in place: end takes what begin gave. */
size_t vm_frame_begin(struct buf *out, enum vm_frame_type type, uint32_t id);
void vm_frame_end(struct buf *out, size_t begun);

struct vm_target {
	struct cursor address; /* 4 or 16 bytes */
	uint16_t port;
};

void vm_target_put(struct buf *out, uint32_t id, struct vm_target target);
MUST_USE err_t vm_target_get(struct cursor body, struct vm_target *out);

struct vm_status {
	uint32_t wait_status; /* of a process that has exited, been killed or stopped */
	uint32_t start_error; /* an errno, or up to one more than the largest */
};

void vm_status_put(struct buf *out, uint32_t id, struct vm_status status);
MUST_USE err_t vm_status_get(struct cursor body, struct vm_status *out);

enum vm_change_kind { VM_REMOVED, VM_FOLDER, VM_FILE, VM_LINK };

struct vm_change {
	enum vm_change_kind kind;
	uint16_t permissions; /* no set-id bits */
	uint64_t modified_seconds;
	const char *path;   /* absolute, with no empty name, "." or ".." */
	const char *target; /* of a link; otherwise empty */
};

void vm_change_put(struct buf *out, const struct vm_change *change);
/* The strings point into the body. */
MUST_USE err_t vm_change_get(struct cursor body, struct vm_change *out);
