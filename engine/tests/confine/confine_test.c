#include "confine/confine.h"
#include "confine/jail.h"
#include "tests/support/trial/landlock.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>

enum { OVER_FILES = 1 << CAP_DAC_OVERRIDE | 1 << CAP_DAC_READ_SEARCH };
/* To write, truncate and rename, and to make and remove files, folders and links. */
enum { READING = MAY_READ | MAY_LIST, WRITING = READING | 0x71b2 };

static const struct sock_fprog *installed;

/* The filter is only noted, so that the test can go on looking. */
static bool kernel(struct call *call)
{
	if (!call_is(call, "seccomp"))
		return landlock_stand_in(call);
	CHECK((unsigned)call->arguments[1] == SECCOMP_FILTER_FLAG_TSYNC);
	installed = call_pointer(call, 2);
	return call_gives(call, 0);
}

static const struct {
	enum helper helper;
	int abi;
	bool among_mounts;
	uint64_t capabilities;
} helpers[] = {
	{ HELPER_GIT, 3, false, OVER_FILES },
	{ HELPER_GIT, 2, false, OVER_FILES },
	{ HELPER_GIT, 1, true, OVER_FILES },
	{ HELPER_DOORS, 0, false, OVER_FILES },
	{ HELPER_PATH, 0, false, OVER_FILES },
	{ HELPER_SIGNER, 0, false, OVER_FILES },
	{ HELPER_PARSER, 0, false, OVER_FILES },
	{ HELPER_SSH, 0, false, OVER_FILES },
	{ HELPER_SIGNER_FILES, 2, false, OVER_FILES },
	{ HELPER_SIGNER_FILES, 1, true, OVER_FILES },
	{ HELPER_WALKER, 2, false, OVER_FILES },
	{ HELPER_WALKER, 1, true, OVER_FILES },
	{ HELPER_COLLECTOR, 99, true, OVER_FILES },
	{ HELPER_COPIER, 99, true, OVER_FILES },
	{ HELPER_TUNNEL, 2, false, 1 << CAP_NET_ADMIN },
	{ HELPER_TUNNEL, 1, true, 1 << CAP_NET_ADMIN },
	{ HELPER_MEDIATOR, 0, false, 1 << CAP_NET_ADMIN | 1 << CAP_SYS_PTRACE },
	{ HELPER_MEDIATOR, 7, false, 1 << CAP_NET_ADMIN | 1 << CAP_SYS_PTRACE },
};

TRIAL(confine, each_helper_gets_its_filter_rights_and_capabilities, .probes = "fstat",
      .machine = true, .rows = COUNT_OF(helpers), .sweeps = true,
      .survived = "getcwd,chdir,fstatat,prctl", .unexplained = "fstatat,malloc", .keeps = true)
{
	const struct grant grants[] = { { GRANT_READ, "/read", 0 },
					{ GRANT_READ, "/absent", 0 },
					{ GRANT_LOAD, "/load", 0 },
					{ GRANT_RUN, "/run", 0 },
					{ GRANT_WRITE, "/write", 0 } };
	const enum helper helper = helpers[trial_row].helper;
	const struct confinement confinement = { helper, grants, COUNT_OF(grants) };

	lay_out("/read/ /load/ /run/ /write/ /other");
	trial_stand_in = kernel;
	domain.abi = helpers[trial_row].abi;
	if (!SUCCEEDS(confine_enter(&confinement, &cause))) {
		CHECK_SAID("cannot confine the ");
		return;
	}

	const struct capabilities left = own_capabilities();
	const bool guarded = domain.abi >= 2 && helper != HELPER_MEDIATOR;

	CHECK(left.effective == helpers[trial_row].capabilities &&
	      left.permitted == left.effective);
	CHECK(installed == helper_filters[helper].program &&
	      prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0));
	CHECK_TEXT(text_of("/other"), helpers[trial_row].among_mounts ? "(absent)" : "");
	CHECK(domain.entered == guarded && domain.rule_count == (guarded ? 4 : 0));
	if (!guarded)
		return;
	CHECK(granted("/read") == READING && granted("/load") == READING);
	CHECK(granted("/run") == (READING | MAY_RUN));
	CHECK(granted("/write") == (domain.abi == 2 ? WRITING & ~MAY_TRUNCATE : WRITING));
}

TRIAL(confine, a_second_confinement_keeps_the_mounts_and_gains_nothing, .probes = "fstat",
      .machine = true)
{
	const struct grant grant = { GRANT_WRITE, "/write", 0 };
	const struct confinement first = { HELPER_SIGNER_FILES, &grant, 1 };

	lay_out("/write/file=kept");
	trial_stand_in = kernel;
	keep_capabilities(1 << CAP_SYS_ADMIN | 1 << CAP_SYS_CHROOT | 1 << CAP_DAC_READ_SEARCH);
	CHECK(!WATCHED(confine_enter(&first, &cause)));
	CHECK(own_capabilities().permitted == 1 << CAP_DAC_READ_SEARCH);
	CHECK(!WATCHED(confine_enter(&(struct confinement){ HELPER_WALKER, NULL, 0 }, &cause)));
	CHECK_TEXT(text_of("/write/file"), "kept");
	CHECK(FAILING("capset", EPERM, confine_enter(&first, &cause)) == ERR_SYS);
	CHECK_SAID("cannot confine the signer: cannot give up");
}

TRIAL(confine, an_open_folder_can_be_the_root, .machine = true, .rows = 2, .sweeps = true,
      .survived = "chroot", .unexplained = "chroot", .keeps = true)
{
	lay_out("/tree/file /other");

	const struct grant grant = { GRANT_ROOT, NULL, open("/tree", O_RDONLY | O_CLOEXEC) };

	trial_stand_in = kernel;
	domain.abi = 3;
	if (trial_row)
		keep_capabilities(0);
	if (!SUCCEEDS(confine_enter(&(struct confinement){ HELPER_COPIER, &grant, 1 }, &cause)))
		return;
	CHECK_TEXT(names_in("/.."), "file");
	CHECK(granted("/") == WRITING);
}

static const struct {
	bool may_mount;
	int dumpable;
	const char *from, *to;
} jails[] = { { false, 0, "/run", "/run" }, { false, 1, "/secret", "/" }, { true, 1, "/", "/" } };

TRIAL(jail, it_holds_the_grants_and_no_open_folder_leads_out, .probes = "fstat", .machine = true,
      .rows = COUNT_OF(jails), .sweeps = true, .survived = "getcwd,chdir,fcntl,fstatat",
      .unexplained = "fstatat,malloc")
{
	lay_out("/secret/key /deep/file=text /deep/beside /load/ /run/ /write/inner/ /real/a "
		"/link>real /up/down/ /base/relative/ /dangling>absent");
	mount_memory("/write/inner");

	const int inside = open("/write", O_PATH), outside = open("/secret", O_RDONLY);
	const int file = open("/deep/file", O_RDONLY), base = open("/base", O_RDONLY);
	const struct grant grants[] = {
		{ GRANT_READ, "/deep/file", 0 },   { GRANT_READ, "/dangling", 0 },
		{ GRANT_READ, "/deep/file/x", 0 }, { GRANT_LOAD, "/load", 0 },
		{ GRANT_RUN, "/run", 0 },          { GRANT_WRITE, NULL, inside },
		{ GRANT_READ, "/link", 0 },        { GRANT_READ, "/link/../up/down", 0 },
		{ GRANT_READ, "relative", base },  { GRANT_READ, "/real", 0 },
		{ GRANT_READ, "/real/a", 0 },
	};
	const struct confinement confinement = { HELPER_GIT, grants, COUNT_OF(grants) };
	char here[PATH_MAX];

	CHECK(chdir(jails[trial_row].from) == 0);
	if (!jails[trial_row].may_mount)
		keep_capabilities(0);
	CHECK(prctl(PR_SET_DUMPABLE, jails[trial_row].dumpable) == 0);
	if (!SUCCEEDS(jail_enter(&confinement, jails[trial_row].may_mount, &cause)))
		return;
	CHECK(prctl(PR_GET_DUMPABLE) == jails[trial_row].dumpable);
	CHECK(geteuid() == TRIAL_USER && getegid() == TRIAL_GROUP);
	CHECK_TEXT(names_in("/"), "base deep link load real run up write");
	CHECK_TEXT(names_in("/deep"), "file");
	CHECK_TEXT(text_of("/deep/file"), "text");
	CHECK_TEXT(names_in("/link"), "a");
	CHECK_TEXT(names_in("/base"), "relative");
	CHECK_TEXT(flags_of("/"), "ro nosuid nodev noexec");
	CHECK_TEXT(flags_of("/deep/file"), "ro nosuid noexec");
	CHECK_TEXT(flags_of("/load"), "ro nosuid");
	CHECK_TEXT(flags_of("/run"), "ro nosuid");
	CHECK_TEXT(flags_of("/write/inner"), "rw nosuid noexec");
	CHECK(is_open_at(outside, "/") && is_open_at(base, "/base") &&
	      is_open_at(file, "/deep/file"));
	CHECK(is_open_at(openat(inside, "..", O_PATH), "/") && is_open_at(inside, "/write"));
	CHECK(fcntl(inside, F_GETFD) == FD_CLOEXEC && getcwd(here, sizeof here));
	if (trial_struck(NULL))
		return;
	CHECK_TEXT(here, jails[trial_row].to);
	CHECK(fcntl(inside, F_GETFL) & O_PATH && !(fcntl(base, F_GETFL) & O_PATH));
}

TRIAL(jail, it_is_the_same_where_chroot_is_refused, .probes = "fstat", .machine = true)
{
	const struct grant grant = { GRANT_READ, "/read", 0 };
	const struct confinement confinement = { HELPER_GIT, &grant, 1 };

	lay_out("/read/file /secret");
	CHECK(FAILING("chroot", EPERM, jail_enter(&confinement, false, &cause)) == ERR_NONE);
	CHECK_TEXT(names_in("/"), "read");
	CHECK_TEXT(names_in("/.."), "read");
	CHECK_TEXT(flags_of("/"), "ro nosuid nodev noexec");
}

TRIAL(jail, none_of_its_mounts_reaches_the_machine, .probes = "fstat", .machine = true)
{
	const struct confinement nothing = { HELPER_GIT, NULL, 0 };

	CHECK(mount(NULL, "/", NULL, MS_REC | MS_SHARED, NULL) == 0);
	CHECK(jail_grant_is_absent(EACCES) && !jail_grant_is_absent(EMFILE));
	CHECK(FAILING("unshare", EPERM, jail_enter(&nothing, false, &cause)) == ERR_SYS);
	CHECK_SAID("a user namespace: Operation not permitted. ");

	const pid_t child = fork();

	if (child == 0)
		trial_exit((int)jail_enter(&nothing, true, &cause));
	CHECK(trial_status_of(child) == 0 && access("/proc/self", F_OK) == 0);
}
