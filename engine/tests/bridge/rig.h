/*
 * The whole bridge, with the test as its supervisor, monitor, guest and doors. No disk is packed
 * and no change is written: those calls are only noted.
 */
#pragma once

#include "base/fd.h"
#include "base/say.h"
#include "tests/support/transcript.h"
#include "vm/boot.h"
#include "vm/bridge/bridge.h"
#include "wall/init.h"

#include <arpa/inet.h>
#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#define NO_SENSE "failed 124 the guest broke the rules of its link to the host: *no sense|\n"
#define ZEROS "%00%00%00%00%00%00%00%00"

enum { SILENCE_MS = 3000, FIRST = (int)(VM_HOST_STREAM + 1) };

extern struct rig {
	struct channel supervisor, monitor;
	int link, console, dns;
	struct sockaddr_in dns_at;
	struct buf calls;
	bool emulated, cannot_pack, no_store, no_network;
	err_t change_fails;
	uint64_t failures;
	struct vm_spawn spawn; /* the latest that the guest got */
	size_t sockets_left;
	int opened_with;
} rig;

/* Ends any bridge before it. The new one waits for its plan. */
void launch(void);
void send_plan(void);
/* Answers as the monitor, with a message of this type. */
void send_link(uint8_t type);
/* All three, and then as far as that phase. The second goes on until the guest runs. */
void start_until(enum bridge_phase phase);
void start(void);
/* Lets the bridge do all that it can, while that much of its time passes. */
void pass_ms(uint64_t ms);
int exit_code(void);
/* Of one kind, such as "socket". */
size_t descriptors_held(const char *kind);

void order(uint8_t type, const char *body);
void note(enum init_message type, uint32_t id, uint32_t value, uint32_t error);
void spawn(uint32_t id, enum init_session session, const char *word, const int fds[3]);
const char *supervisor_heard(void);
/* The same, once its console has nothing more to say. */
const char *last_words(void);

void guest_sends(enum vm_frame_type type, int id, const char *body);
/* The host's streams are spelt h1, h2 and so on. */
const char *guest_heard(void);

int on_loopback(int type, struct sockaddr_in *at);
int pair(int *other);
void writes(int fd, struct cursor bytes);
/* What has come since the last call, then <end> once the stream is shut. */
const char *got(int fd);
