/*
 * All that a guest can send. What is accepted is written back the same, a change stays below the
 * root, a round keeps to its limit, and streams hold no more than their windows, however the bytes
 * are split.
 */
#include "fuzz.h"
#include "vm/bridge/rounds.h"
#include "vm/link.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STREAMS = 3, ROUND_BYTES = 5 * VM_ENTRY_BYTES };

static void check_body(const struct vm_frame *frame)
{
	AUTO_BUF struct buf again = { 0 };
	struct vm_target target;
	struct vm_status status;
	struct vm_change change;

	if (frame->type == VM_OPEN && vm_target_get(frame->body, &target) == ERR_NONE) {
		vm_target_put(&again, frame->id, target);
	} else if (frame->type == VM_STATUS && vm_status_get(frame->body, &status) == ERR_NONE) {
		const int word = (int)status.wait_status;

		REQUIRE(WIFEXITED(word) + WIFSIGNALED(word) + WIFSTOPPED(word) == 1);
		vm_status_put(&again, frame->id, status);
	} else if (frame->type == VM_CHANGE && vm_change_get(frame->body, &change) == ERR_NONE) {
		AUTO_BUF struct buf path = { 0 };

		buf_addf(&path, "%s/", change.path);
		REQUIRE(*change.path == '/' && !strstr(buf_text(&path), "/../") &&
			!strstr(buf_text(&path), "/./") && !strstr(buf_text(&path), "//"));
		vm_change_put(&again, &change);
	} else {
		return;
	}

	struct cursor written = buf_view(&again);
	struct vm_frame read;

	REQUIRE(vm_frame_read(&written, &read) == ERR_NONE && fuzz_same(read.body, frame->body));
}

/* Gives the verdict, and adds the frames that were given out and those that were sent. */
static err_t feed(struct cursor input, size_t step, struct buf *transcript)
{
	struct vm_link *link = vm_link_new();
	struct vm_frame frame;
	err_t err = ERR_SHORT;

	REQUIRE(link);
	for (uint32_t id = 0; id < STREAMS; id++)
		vm_link_add(link, id, open(id ? "/dev/null" : "/dev/full", O_WRONLY | O_CLOEXEC),
			    id == 2 ? VM_SOCKET : VM_WRITES);
	while (input.left > 0 && err == ERR_SHORT) {
		buf_add_cursor(&link->in, fuzz_take(&input, step));
		while ((err = vm_link_next(link, &frame)) == ERR_NONE) {
			check_body(&frame);
			vm_frame_put(transcript, frame.type, frame.id, frame.body);
		}
	}
	for (size_t i = 0; i < link->count; i++)
		REQUIRE(link->streams[i].pending.len + link->streams[i].allowed <=
			link->streams[i].window);
	buf_add_cursor(transcript, buf_view(&link->out));
	vm_link_free(link);
	return err;
}

/* Nothing can be made in the one writable folder, so no input changes a file. */
static void check_rounds(struct cursor input)
{
	char folder[] = "/dev/null/work", *items[] = { folder, NULL };
	const struct strings writable = { items, 1, 2 };
	struct vm_rounds rounds;
	err_t err = ERR_NONE;

	vm_rounds_init(&rounds, &writable, ROUND_BYTES, memfd_create("round", MFD_CLOEXEC));
	for (struct vm_frame frame; !err && vm_frame_read(&input, &frame) == ERR_NONE;) {
		const uint64_t tried = rounds.changes.failures;

		if (frame.type != VM_CHANGE && frame.type != VM_CONTENT && frame.type != VM_ROUND)
			continue;
		err = vm_rounds_take(&rounds, &frame);

		const uint64_t kept =
			rounds.unstored.len + (uint64_t)lseek(rounds.store_fd, 0, SEEK_END);

		REQUIRE(err != ERR_SYS && kept <= 2 * rounds.round_bytes);
		REQUIRE(rounds.round_bytes <= ROUND_BYTES);
		REQUIRE(frame.type == VM_ROUND ? err || kept == 0
					       : rounds.changes.failures == tried);
	}
	vm_rounds_fini(&rounds);
}

void fuzz_one(struct cursor input)
{
	AUTO_BUF struct buf whole = { 0 }, pieces = { 0 };

	REQUIRE(feed(input, input.left, &whole) == feed(input, fuzz_step(input), &pieces));
	REQUIRE(fuzz_same(buf_view(&whole), buf_view(&pieces)));
	check_rounds(input);
}
