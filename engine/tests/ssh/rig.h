/* Keys, signatures and requests in ssh's encoding, spelt as in transcript.h. */
#pragma once

#include "ssh/judge.h"
#include "tests/support/transcript.h"

#include <criterion/criterion.h>
#include <openssl/types.h>

#define SESSION "a session of 20 byte"
#define HOSTBOUND "publickey-hostbound-v00@openssh.com"

/* Each text behind its length. */
#define STRINGS(...) strings_of((const char *const[]){ __VA_ARGS__, NULL })
const char *strings_of(const char *const *texts);
const char *joined(const char *first, const char *second);

struct key {
	EVP_PKEY *pair;
	const char *type, *parts, *blob;
};

/* Of a type that known_hosts could name. It lasts until the test ends. */
struct key key_new(const char *type);
/* Without the algorithm's name. */
const char *key_signs(struct key key, const char *digest, const char *data);
/* As in known_hosts: its type and its base64. */
const char *key_line(struct key key);
/* Adds a target whose keys are those of these lines. */
void know(struct known_hosts *hosts, const char *target, const char *lines);

const char *bind_request(struct key key, const char *session);
const char *sign_in(const char *user, const char *method);
const char *sign_request(const char *data);
