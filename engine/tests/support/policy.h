/* Policies and decisions from short strings. Lists are words with spaces between. */
#pragma once

#include "policy/decide.h"
#include "tests/support/bytes.h"

/* `file` may be NULL. `flags` is "allow=a.test no-deny-private". NULL if it is refused. */
struct policy *try_policy(enum policy_mode mode, const char *file, const char *flags,
			  struct why *why);
struct policy *make_policy(enum policy_mode mode, const char *file, const char *flags);

struct address address_of(const char *text);
/* The machine's own addresses are 44.9.9.8 and 44.9.9.9. `resolved` may be NULL. */
struct decision ask(const struct policy *policy, const char *destination, const char *resolved);
