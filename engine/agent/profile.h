/* A profile: a policy file whose table [agent] says how to run an agent (docs/using/agents.md). */
#pragma once

#include "wire/toml.h"

#define PROFILE_TABLE "agent"

enum { PROFILE_MAX_BYTES = 1 << 20, PROFILE_MAX_ITEMS = 256, PROFILE_NAME_SIZE = 65 };

/* `{ 0 }` is an empty one. */
struct profile {
	char name[PROFILE_NAME_SIZE];
	struct buf file_name, text;
	struct toml document;
	const struct toml_value *agent;
};

void profile_fini(struct profile *profile);

/* profile.c, which does no I/O */

/* Checks [agent] in `text`. The rest is left to the policy's reader. */
MUST_USE err_t profile_read(struct profile *profile, struct why *why);

/* Of one of a profile's tables. Each gives NULL if the key is absent. */
const struct toml_value *profile_member(const struct toml_value *table, const char *key);
const char *profile_text(const struct toml_value *table, const char *key);
const struct toml_value *profile_first(const struct toml_value *table, const char *list);

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is declared.
#define PROFILE_EACH(item, table, list)                                              \
	for (const struct toml_value *item = profile_first((table), (list)); (item); \
	     (item) = (item)->next)
// NOLINTEND(bugprone-macro-parentheses)

static inline const char *profile_item(const struct toml_value *item)
{
	return (const char *)item->text.at;
}

/* Adds the place (see box/tools/catalog.h) of a path, which may be one from the agent's folder. */
void profile_place(const struct profile *profile, const char *path, struct buf *out);
/* Adds `text` with `value` in place of each `mark`. */
void profile_fill(const char *text, const char *mark, const char *value, struct buf *out);

/* find.c */

/* The user's own of that name, or else the one that Postern ships. */
MUST_USE err_t profile_find(const char *name, struct why *why, struct profile *out);
/* The shipped ones in turn. ERR_SHORT after the last. */
MUST_USE err_t profile_shipped(size_t index, struct why *why, struct profile *out);
