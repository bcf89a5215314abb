/* Checks a run's lines against its signed checkpoints as they stream past, in constant memory. */
#pragma once

#include "record/line.h"
#include "record/note.h"

enum { AUDIT_MAX_CHECKPOINTS = 1024 };

/* What the lines say. Texts are as written in the record, and cut to fit. */
struct run_facts {
	char run[LINE_RUN_SIZE];
	uint64_t records, signed_records, checkpoints;
	bool started, ran, ended, sealed, has_gap, has_off;
	char gap_reason[256];
	char policy_sha256[DIGEST_HEX_SIZE + 1], patch_sha256[DIGEST_HEX_SIZE + 1]; /* or empty */
	char wall[16], enforced[8], isolation[16], uid[16], code[8];
	char off[512];
	char commit[DIGEST_HEX_SIZE + 1], dirty[8], version[32], build[DIGEST_HEX_SIZE];
};

struct audit {
	/* Set these, and zero the rest. */
	const struct public_key *key;
	struct cursor notes; /* the checkpoints not yet reached */
	struct why *why;

	struct run_facts facts;
	struct merkle tree;
	struct digest first_leaf;
	struct tree_head signed_head; /* of the last checkpoint reached */
	uint64_t awaited_size;        /* of the next one; 0 if there is none, or before any line */
	uint64_t bytes, last_line_at;
	struct line_feed lines;
};

void audit_fini(struct audit *audit);

/* A files_piece_fn. ERR_REFUSED, with `why`, if something is wrong with the record. */
MUST_USE err_t audit_feed(struct cursor piece, void *audit);
/* Afterwards, `awaited_size` is not 0 if signed records are missing at the end. */
MUST_USE err_t audit_finish(struct audit *audit);

/* The origin of a run's checkpoints: "KEYNAME/run/" and the first half of its first leaf hash. */
void audit_add_origin(const char *key_name, const struct digest *first_leaf, struct buf *out);
/* The leaf that stands for a run in its signer's lasting log: "ORIGIN SIZE ROOT". */
void audit_add_log_entry(const char *key_name, const struct digest *first_leaf,
			 const struct tree_head *head, struct buf *out);
