/* A vault with made-up secrets, a connection to api.test, and a relay over buffers. */
#pragma once

#include "secrets/inspect/connection.h"

#include <criterion/criterion.h>

#define VALUE "sk-Zq8/Vb+3mN_x7?Lr2Ty~Hd5"
#define MASKED "**************************"
#define PLACEHOLDER "postern-placeholder-00112233445566778899aabbccddeeff"
#define OTHER_VALUE "other-4Jw9Xe2Kd7Qs1Pz6"
#define OTHER_PLACEHOLDER "postern-placeholder-ffeeddccbbaa99887766554433221100"

struct rig_options {
	const char *host, *allow_request, *deny_request;
	bool placeholders_in_bodies, without_secrets;
	bool slow_record; /* uses are written only by rig_confirm() */
	const struct relay_type *type;
};

struct rig {
	struct rig_options options;
	struct vault vault;
	struct connection connection;
	struct inspect_ends ends;
	void *relay;
	enum inspect_next next;
	struct buf types;  /* of the events so far, each followed by a space */
	struct buf fields; /* of them all, packed */
};

/* KEY is bound to Authorization on api.test and api.openai.com, OTHER to X-Key on other.test. */
struct rig *rig_new(struct rig_options options);
void rig_drop(struct rig **pointer);
#define AUTO_RIG __attribute__((cleanup(rig_drop)))

void rig_step(struct rig *rig);
void rig_confirm(struct rig *rig);
/* Each delivers the text and steps. */
void rig_job_says(struct rig *rig, const char *text);
void rig_server_says(struct rig *rig, const char *text);

bool holds(const struct buf *bytes, const char *text);
#define assert_text(buf, wanted) cr_assert_str_eq(buf_text(buf), wanted)
