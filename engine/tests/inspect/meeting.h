/* The whole inspector, between a job and a server that OpenSSL plays. */
#pragma once

#include "tests/inspect/rig.h"

#include <openssl/ssl.h>

struct meeting {
	const char *host, *asked; /* where it leads, and the name in the job's hello */
	const char *certified;    /* the server's names; "" for none but its subject */
	const char *job_offers, *server_picks;
	int server_version;
	bool weak_key, unknown_root, trusting_nobody;
};

extern struct tls {
	struct meeting meeting;
	SSL *job, *server;
	struct inspection *inspection;
	struct inspect_ends ends;
	enum inspect_next next;
	const char *server_was_offered;
} tls;

extern const struct inspector *const door;

/* Ends the one before it. Nobody has said anything yet. */
void prepare(struct meeting meeting);
void shake_hands(int rounds);
#define MEET(...) (prepare((struct meeting){ __VA_ARGS__ }), shake_hands(6))
/* One step only, which must do all that can be done. */
void step_door(void);
void writes(SSL *ssl, const char *text);
/* What has come since the last call, then <close_notify> and <shut> if they have. */
const char *reads(SSL *ssl);

/* Of the inspector's calls of OpenSSL and nghttp2 from now on, counted from 1. */
void fail_library_call(size_t number);
/* 0 once that call has failed. */
size_t library_calls_left(void);
/* The latest to fail, or NULL. */
const char *library_call_failed(void);

/* Takes the context. */
SSL *ssl_over_memory(SSL_CTX *context);
/* Of a list of certificates, each after its length. */
X509 *first_of(const struct buf *list);
