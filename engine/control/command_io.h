/* A command in a box, from its start to its exit status, with its streams relayed to the caller. */
#pragma once

#include "control/control.h"
#include "wall/input.h"

enum command_kind { COMMAND_EXEC, COMMAND_READ_FILE, COMMAND_WRITE_FILE };

/* Our end of one of the command's standard streams. */
struct command_stream {
	int fd;
	struct event event;
};

struct box_command {
	enum command_kind kind;
	uint32_t number;             /* in the record */
	uint32_t id;                 /* with init, once it runs */
	struct exec_request request; /* its `input` is what the command has yet to take */
	struct command_stream streams[3];
	int input_copy; /* with count_input: the file that it reads in place of a pipe, or -1 */
	size_t input_written; /* to its pipe, since the last FRAME_TAKEN */
	struct input_funnel input_funnel;
	bool input_ended, caller_is_done, timed_out;
	struct buf content, complaint; /* of a file command */
};

MUST_USE err_t command_new(struct call *call, enum command_kind kind);
void command_launch(struct call *call);
/* Moves what the caller has sent, and reads output again once the caller has taken the last. */
void command_pump(struct call *call);
/* The caller will send nothing more. */
void command_caller_is_done(struct call *call);
void command_time_out(struct call *call);
/* The caller has gone: kills it. */
void command_abandon(struct call *call);
/* Records its end and answers. `error` may be NULL. */
void command_end(struct call *call, int wait_status, const char *error);
/* Takes a call with no command. */
void command_free(struct call *call);
void command_free_sinks(struct control *control);
