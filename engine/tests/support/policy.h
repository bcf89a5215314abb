/* Policies and decisions from short strings. Lists are words with spaces between. */
#pragma once

#include "policy/decide.h"

#include <criterion/criterion.h>

void policy_drop(struct policy **policy);
#define AUTO_POLICY __attribute__((cleanup(policy_drop)))

/* `file` may be NULL. `flags` is "allow=a.test no-deny-private". NULL if it is refused. */
struct policy *try_policy(enum policy_mode mode, const char *file, const char *flags,
			  struct why *why);
struct policy *make_policy(enum policy_mode mode, const char *file, const char *flags);

struct address address_of(const char *text);
/* The machine's own addresses are 44.9.9.8 and 44.9.9.9. `resolved` may be NULL. */
struct decision ask(const struct policy *policy, const char *destination, const char *resolved);

/* `piece`, `count` times. */
void add_repeated(struct buf *out, const char *piece, size_t count);

#define expect_within(text, part) \
	cr_expect(strstr((text), (part)), "\"%s\" is missing from \"%s\"", (part), (text))
