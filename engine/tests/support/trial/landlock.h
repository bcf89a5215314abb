/* A stand-in for Landlock of any ABI, which notes what it is asked for and enforces nothing. */
#pragma once

#include "tests/support/trial/machine.h"

#include <linux/landlock.h>
#include <sys/mman.h>

/* Rights as the kernel numbers them. */
enum {
	MAY_RUN = 0x1,
	MAY_WRITE = 0x2,
	MAY_READ = 0x4,
	MAY_LIST = 0x8,
	MAY_REFER = 0x2000,
	MAY_TRUNCATE = 0x4000,
	MAY_RESOLVE = 0x10000,
	ALL_FILE_RIGHTS = 0x7fff,
};

static struct {
	int abi;
	uint64_t handled, scopes;
	unsigned entered;
	size_t rule_count;
	struct {
		struct stat file;
		uint64_t rights;
	} rules[64];
} domain;

static inline bool landlock_stand_in(struct call *call)
{
	if (call_is(call, "landlock_create_ruleset")) {
		const uint64_t *wanted = call_pointer(call, 0);

		if (!wanted || !domain.abi)
			return call_gives(call, domain.abi ?: -ENOSYS);
		domain.handled = wanted[0];
		domain.scopes = wanted[2];
		return call_gives(call, memfd_create("ruleset", MFD_CLOEXEC));
	}
	if (!call_is(call, "landlock_add_rule,landlock_restrict_self"))
		return false;
	CHECK(fcntl((int)call->arguments[0], F_GET_SEALS) >= 0);
	if (call_is(call, "landlock_restrict_self")) {
		domain.entered++;
		return call_gives(call, 0);
	}

	const struct landlock_path_beneath_attr *rule = call_pointer(call, 2);

	CHECK(domain.rule_count < COUNT_OF(domain.rules) && rule->allowed_access != 0);
	CHECK(fstat(rule->parent_fd, &domain.rules[domain.rule_count].file) == 0);
	domain.rules[domain.rule_count++].rights = rule->allowed_access;
	return call_gives(call, 0);
}

/* By the rules for that very file or folder. */
static inline uint64_t granted(const char *path)
{
	const struct stat file = status_of(path);
	uint64_t rights = 0;

	for (size_t i = 0; i < domain.rule_count; i++)
		if (domain.rules[i].file.st_dev == file.st_dev &&
		    domain.rules[i].file.st_ino == file.st_ino)
			rights |= domain.rules[i].rights;
	return rights;
}
