/*
 * The whole doors process, with the test as its supervisor, signer, path, job and servers.
 *
 *   job --loopback--> doors --loopback--> server
 *                       +-- supervisor, signer and path, over their real channels
 *
 * Each call lets the doors do all that they can. Their time stands still but for pass_ms().
 */
#pragma once

#include "doors/inspector.h"
#include "doors/protocol.h"
#include "record/lookups.h"
#include "tests/support/transcript.h"
#include "wall/listeners.h"

#include <criterion/criterion.h>

enum { HANDSHAKE_MS = 10000, RUNNING = -1 };

#define CONNECTED "HTTP/1.1 200 Connection established\r\n\r\n"
#define SOCKS_STATUS(code) "%%05%%" code "%%00%%01%%00%%00%%00%%00%%00%%00"

extern struct rig {
	struct doors_setup setup;
	const struct inspector *inspector;
	const char *inspector_setup;
	bool ipv4_only, no_capture;
	err_t confinement_fails;
	int accept_fails; /* with this errno */
	struct channel supervisor, signer;
	int path_fd;
	uint64_t last_conn;
} rig;

/* With a first message of this type, so many descriptors and bytes of the set-up. */
void launch(uint8_t type, size_t fd_count, size_t setup_bytes);
void start(void);
/* Ends the doors as a supervisor that has gone does, so that they can start again. */
void stop(void);
int exit_code(void);
/* For a call of libc's that a test replaces. */
bool is_in_doors(void);
const char *confinement(void);
void pass_ms(uint64_t ms);
/* Of connections, to the job and to servers. */
size_t sockets_held(void);
size_t pipes_held(void);
void count_from_now(void);

void order(uint8_t type, const char *body);
const char *supervisor_heard(void);
/* Adds a door on 127.0.0.`host`, which job_at() uses from now on. */
void listen_at(enum listener_kind kind, uint8_t host);

/* A line for each message. The first gives only what the doors have sent without lingering. */
const char *signer_heard_at_once(void);
const char *signer_heard(void);
/* After the second for which refusals are counted together. */
const char *signer_heard_later(void);
/* Sends what is queued in rig.signer. */
void signer_flush(void);
/* For the latest attempt, unless `conn` is set. */
#define ANSWER(...) signer_answers((struct signer_answer){ __VA_ARGS__ })
void signer_answers(struct signer_answer answer);
/* Hands over a socket, with what the server has said already. Gives the server's end. */
int path_connects(uint64_t conn, const char *early);
void path_fails(uint64_t conn, const char *reason);

int job_at(enum listener_kind kind);
void sends(int fd, const char *text);
/* All that has come, then <end> or <reset> if the stream is over. */
const char *got(int fd);
void ends(int fd);
void leaves(int fd);
void resets(int fd);

struct pair {
	int job, server;
};

/* Allows the latest attempt and connects it. */
#define ALLOW(...) allow((struct signer_answer){ .answer = ANSWER_ALLOW, __VA_ARGS__ })
int allow(struct signer_answer answer);
/* A CONNECT that is allowed, and whose reply is read. */
#define TUNNEL(to, ...) tunnel(to, (struct signer_answer){ .answer = ANSWER_ALLOW, __VA_ARGS__ })
struct pair tunnel(const char *to, struct signer_answer answer);
int asks_for(const char *to);

/* A long stream, whose every byte is checked. */
struct flow {
	int from, to;
	size_t sent, received;
};

/* Sends until `total` have gone, or nothing more is taken. */
void fill(struct flow *flow, size_t total);
/* Sends and receives until `total` have come. */
void pour(struct flow *flow, size_t total);
