#include "vm/commands.h"

struct vm_command *vm_commands_add(struct vm_commands *commands, uint32_t id, uint32_t first_stream)
{
	for (size_t i = 0; i < COUNT_OF(commands->items); i++) {
		if (commands->items[i].used)
			continue;
		commands->items[i] =
			(struct vm_command){ .used = true, .id = id, .first_stream = first_stream };
		return &commands->items[i];
	}
	return NULL;
}

struct vm_command *vm_commands_find(struct vm_commands *commands, uint32_t id)
{
	for (size_t i = 0; i < COUNT_OF(commands->items); i++)
		if (commands->items[i].used && commands->items[i].id == id)
			return &commands->items[i];
	return NULL;
}

bool vm_commands_are_over(const struct vm_commands *commands)
{
	for (size_t i = 0; i < COUNT_OF(commands->items); i++)
		if (commands->items[i].used)
			return false;
	return true;
}

void vm_command_end(struct vm_command *command, struct vm_status status, struct vm_link *link,
		    void (*flush)(struct vm_stream *))
{
	command->ended = true;
	command->status = status;
	for (uint32_t i = !command->has_terminal; i < INIT_STREAMS; i++) {
		struct vm_stream *stream = vm_link_find(link, command->first_stream + i);

		if (stream)
			flush(stream);
	}
}

static bool is_flushed(const struct vm_command *command, struct vm_link *link)
{
	for (uint32_t i = 0; i < INIT_STREAMS; i++) {
		const struct vm_stream *stream = vm_link_find(link, command->first_stream + i);

		if (stream && !vm_stream_is_flushed(stream))
			return false;
	}
	return true;
}

bool vm_commands_take_ended(struct vm_commands *commands, struct vm_link *link,
			    struct vm_command *out)
{
	for (size_t i = 0; i < COUNT_OF(commands->items); i++) {
		struct vm_command *command = &commands->items[i];

		if (command->ended && is_flushed(command, link)) {
			*out = *command;
			*command = (struct vm_command){ .used = false };
			return true;
		}
	}
	return false;
}
