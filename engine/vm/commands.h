/* The commands that run in a guest, as both sides keep them. */
#pragma once

#include "vm/link.h"
#include "wall/init_protocol.h"

#include <termios.h>

/* What precedes the body of an INIT_SPAWN in a VM_SPAWN. Both sides are one build. */
struct vm_spawn {
	/* For each standard stream: its own number, or that of an earlier one which it shares. */
	uint8_t stream_of[INIT_STREAMS];
	bool has_terminal; /* the first stream is one */
	bool has_settings; /* for that terminal */
	struct termios settings;
	uint16_t rows, columns;
};

struct vm_command {
	bool used, has_terminal, ended;
	uint32_t id, first_stream;
	uint16_t rows, columns;  /* on the host */
	int terminal_fd;         /* in the guest */
	struct vm_status status; /* once it has ended */
};

struct vm_commands {
	struct vm_command items[INIT_MAX_COMMANDS];
};

/* Each gives NULL if there is none. */
struct vm_command *vm_commands_add(struct vm_commands *commands, uint32_t id,
				   uint32_t first_stream);
struct vm_command *vm_commands_find(struct vm_commands *commands, uint32_t id);
bool vm_commands_are_over(const struct vm_commands *commands);

/* A command's status must follow its output, so it waits until `flush` has had its effect. */
void vm_command_end(struct vm_command *command, struct vm_status status, struct vm_link *link,
		    void (*flush)(struct vm_stream *));
/* Takes the next command whose status can be passed on. */
bool vm_commands_take_ended(struct vm_commands *commands, struct vm_link *link,
			    struct vm_command *out);
