/* Keys, files and signed records for the tests of this folder. */
#pragma once

#include "policy/policy.h"
#include "record/key.h"
#include "tests/support/bytes.h"
#include "verify/verify.h"

#define OK(call) cr_assert_eq((call), ERR_NONE)

/* Its seed is the SHA-256 of `phrase`. */
struct key made_key(const char *name, enum key_type type, const char *phrase);
/* A finished policy with the defaults of guard. */
struct policy *policy_of(const char *settings);
int file_holding(struct cursor bytes);
void read_whole(int fd, struct buf *out);
/* Replaces the first `old`, which must be there. */
void replace(struct buf *text, const char *old, const char *new);

/* A bundle's members, which a test can change before it checks them. */
struct sample {
	struct key key;
	struct trust trust;
	struct buf members[MEMBER_COUNT];
	struct merkle tree;
	struct digest first_leaf;
};

struct sample sample_empty(void);
void sample_fini(struct sample *sample);
#define AUTO_SAMPLE __attribute__((cleanup(sample_fini)))

void sample_add_line(struct sample *sample, const char *line);
/* `fields` is JSON that starts with a comma, or is empty. */
void sample_add(struct sample *sample, const char *type, const char *fields);
void sample_start(struct sample *sample);
struct sample sample_started(void);
void sample_sign(struct sample *sample);
/* Adds run.sealed, signs, and makes the run the second of three in its signer's log. */
void sample_seal(struct sample *sample);
/* run.start, two attempts, a checkpoint, file.patch, run.end and the seal. */
struct sample sample_whole(void);

/* Empty members are left out. */
struct bundle sample_bundle(const struct sample *sample);
struct findings sample_verify(const struct sample *sample);
