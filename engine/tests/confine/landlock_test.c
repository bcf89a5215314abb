#include "confine/landlock.h"
#include "tests/support/trial/landlock.h"

static const struct {
	int abi;
	uint64_t file_rights, scopes;
	bool own_unix_sockets;
} kernels[] = {
	{ 0, 0, 0, false },      { 1, 0, 0, false },      { 2, 0x3fff, 0, false },
	{ 3, 0x7fff, 0, false }, { 5, 0x7fff, 0, false }, { 6, 0x7fff, 3, false },
	{ 8, 0x7fff, 3, false }, { 9, 0x7fff, 3, true },  { 99, 0x7fff, 3, true },
};

TRIAL(landlock, each_abi_is_asked_for_all_that_it_can_enforce, .rows = COUNT_OF(kernels),
      .sweeps = true)
{
	struct landlock_support support = { 7, 7, true };
	struct landlock landlock;

	trial_stand_in = landlock_stand_in;
	domain.abi = kernels[trial_row].abi;
	if (!SUCCEEDS(landlock_probe(&cause, &support)))
		return;
	CHECK(support.abi == domain.abi && support.file_rights == kernels[trial_row].file_rights);
	CHECK(support.own_unix_sockets == kernels[trial_row].own_unix_sockets);
	for (unsigned turn = 0; turn < 2; turn++) {
		const uint64_t rights = turn ? support.file_rights : 0;

		domain.entered = 0;
		if (!SUCCEEDS(landlock_init(&support, rights, &cause, &landlock)) ||
		    !SUCCEEDS(landlock_enter(&landlock, &cause)))
			return;
		CHECK(domain.entered == (rights || kernels[trial_row].scopes));
		CHECK(domain.handled == rights && domain.scopes == kernels[trial_row].scopes);
	}
}

TRIAL(landlock, only_a_kernel_that_lacks_it_goes_without)
{
	const int lacking[] = { ENOSYS, EOPNOTSUPP, EPERM };
	struct landlock_support support;

	trial_stand_in = landlock_stand_in;
	domain.abi = 9;
	for (size_t i = 0; i < COUNT_OF(lacking); i++) {
		CHECK(!FAILING("landlock_create_ruleset", lacking[i],
			       landlock_probe(&cause, &support)));
		CHECK(support.abi == 0);
	}
	CHECK(!FAILING("landlock_create_ruleset#2", EINVAL, landlock_probe(&cause, &support)));
	CHECK(support.abi == 9 && !support.own_unix_sockets);
}

TRIAL(landlock, a_grant_has_the_rights_that_are_handled_and_suit_its_file, .machine = true,
      .sweeps = true, .keeps = true)
{
	const struct landlock_support support = { .abi = 9 };
	const uint64_t handled = (ALL_FILE_RIGHTS | MAY_RESOLVE) & ~0x10;
	struct landlock landlock;

	lay_out("/folder/ /file /other");
	trial_stand_in = landlock_stand_in;
	domain.abi = 9;
	CHECK(!WATCHED(landlock_init(&support, handled, &cause, &landlock)));
	keep_capabilities(0);
	CHECK(chmod("/file", 0) == 0);
	if (!SUCCEEDS(landlock_grant(&landlock, "/folder", ~0ULL, &cause)) ||
	    !SUCCEEDS(landlock_grant(&landlock, "/file", ~0ULL, &cause)) ||
	    !SUCCEEDS(landlock_grant(&landlock, "/other", MAY_LIST, &cause)))
		return;
	CHECK(granted("/folder") == handled && domain.rule_count == 2);
	CHECK(granted("/file") == (MAY_RUN | MAY_WRITE | MAY_READ | MAY_TRUNCATE | MAY_RESOLVE));
}
