/*
 * One connection through the secrets door, with the test at both of its ends. Texts are spelt as in
 * transcript.h. In what an end gets, # stands for the mask, since * is a pattern's.
 */
#pragma once

#include "secrets/inspect/connection.h"
#include "tests/support/transcript.h"

#include <criterion/criterion.h>

#define VALUE "sk-Zq8/Vb+3mN_x7?Lr2Ty~Hd5"
#define MASKED "##########################"
#define PLACEHOLDER "postern-placeholder-00112233445566778899aabbccddeeff"
#define OTHER_VALUE "other-4Jw9Xe2Kd7Qs1Pz6"
#define OTHER_PLACEHOLDER "postern-placeholder-ffeeddccbbaa99887766554433221100"
#define LEAK(name, what, where) \
	"secret.leak name=" name " what=" what " where=" where " form=text\n"
#define REDACTED "secret.redact name=KEY\n"

/* KEY goes in Authorization to api.test and api.openai.com, and OTHER in X-Key to api.test. */
struct setting {
	const char *host, *inspect, *allow, *deny;
	bool placeholders_in_bodies, no_secrets, slow_record;
	bool plain;                    /* through a watch */
	const struct relay_type *type; /* or else this, by default HTTP/1.1 */
};

extern struct rig {
	struct setting setting;
	struct vault vault;
	struct connection connection;
	struct inspect_ends ends;
	enum inspect_next next;
	bool bytewise; /* each text is said a byte at a time */
} rig;

/* Closes the one before it. */
#define OPEN(...) rig_open((struct setting){ __VA_ARGS__ })
void rig_open(struct setting setting);
void rig_close(void);
/* Adds what vault_get() reads. */
void rig_put_vault(struct buf *out);

void step(void);
void job_says(const char *text);
void server_says(const char *text);
void hangs_up(struct inspect_end *end);
/* What has come since the last call, then <end> or <cut> once the stream is shut. */
const char *job_got(void);
const char *server_got(void);
/* A line for each since the last call. A + marks one that is to be confirmed. */
const char *events(void);

/*
 * Fails each allocation of the scenario in turn. The connection must be cut or refused, or else
 * give the same text as with none.
 */
void expect_cut_or_unharmed(const char *(*scenario)(void));
/* For other code than a relay. The first fails that allocation, or none; the second ends the watch,
 * and gives 0 if it did fail. */
void watch_allocations(size_t failing);
size_t allocations_watched(void);
/* How often the code under test has freed memory that still held VALUE. */
size_t unwiped_frees(void);
