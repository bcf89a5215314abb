/* What the job gets of /etc/hosts and /etc/resolv.conf, and of changes to them. */
#include "tests/job/rig.h"

static const char *machine_name = "box";
static uid_t user;
static const char *writable;

static bool is_the_machine(struct call *call)
{
	if (call_is(call, "gethostname"))
		return snprintf(call_pointer(call, 0), 64, "%s", machine_name) &&
		       call_gives(call, 0);
	if (call_is(call, "access"))
		return call_gives(call, writable && !strcmp(call->path, writable) ? 0 : -EACCES);
	return call_is(call, "geteuid") && call_gives(call, user);
}

#define LOCALHOST "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n"

static const char *sifted(const char *hosts)
{
	CHECK(put_text("/etc/hosts", hosts) && !WATCHED(name_files_read(&job.name_files, &cause)));
	return text_for("%s|%s", buf_text(&job.name_files.job_hosts) + strlen(LOCALHOST),
			buf_text(&job.name_files.own_hosts) + job.name_files.job_hosts.len);
}

TRIAL(watch, only_the_machines_own_names_are_passed_on, .machine = true)
{
	lay_out("/etc/resolv.conf/");
	trial_stand_in = is_the_machine;
	CHECK_TEXT(sifted("10.0.0.1 box a.test\n127.0.0.2 box\n10.0.0.2 nas\n10.0.0.3 b.test\n"
			  "::1 c.test\n"),
		   "127.0.1.1 box a.test\n127.0.0.2 box\n|10.0.0.2 nas\n::1 c.test\n");
	CHECK_TEXT(sifted(""), "127.0.1.1 box\n|");
	CHECK(strlen(sifted(text_for("::1 %s\n", run_of("a", 16380)))) > 16380);
	CHECK(strlen(sifted(text_for("::1 %s\n", run_of("a", 16381)))) < 100);
	CHECK(strlen(sifted(text_for("::1 box %s\n", run_of("a", 16379)))) > 16380);
	CHECK(strlen(sifted(text_for("::1 box %s\n", run_of("a", 16380)))) < 100);
	machine_name = "localhost";
	CHECK_TEXT(sifted("::1 localhost\n"), "|::1 localhost\n");
	CHECK(!FAILING("read#2", EIO, name_files_read(&job.name_files, &cause)));
	CHECK_TEXT(buf_text(&job.name_files.own_hosts), LOCALHOST);
	name_files_fini(&job.name_files);
}

TRIAL(watch, memory_may_run_out_for_the_name_files, .machine = true, .sweeps = true,
      .only = "malloc,reallocarray")
{
	lay_out("/etc/hosts=::1\tnas /etc/resolv.conf=search\ta.test");
	trial_stand_in = is_the_machine;
	(void)SUCCEEDS(name_files_read(&job.name_files, &cause));
	name_files_fini(&job.name_files);
}

static const char *followed(void)
{
	(void)WATCHED((name_files_follow(&job), 0));
	return outcome();
}

static void replace(const char *file, const char *text)
{
	CHECK(put_text("/etc/new", text) && rename("/etc/new", file) == 0);
}

#define TOLD "doors:" LOCALHOST "127.0.1.1 box\n sent:"

TRIAL(watch, a_change_of_names_is_followed_unless_the_job_could_have_made_it, .machine = true,
      .keeps = true)
{
	static const struct {
		enum wall_kind wall;
		uid_t user;
		const char *writable;
		bool follows;
	} rows[] = {
		{ WALL_NET, 7, NULL, true },           { WALL_NET, TRIAL_USER, NULL, false },
		{ WALL_NET, 7, "/etc", false },        { WALL_NET, 7, "/etc/hosts", false },
		{ WALL_NONE, TRIAL_USER, NULL, true }, { WALL_FILES, TRIAL_USER, NULL, true },
	};

	lay_out("/etc/hosts /etc/resolv.conf");
	trial_stand_in = is_the_machine;
	for (trial_row = 0; trial_row < COUNT_OF(rows); trial_row++) {
		begin();
		policy.wall = rows[trial_row].wall;
		user = rows[trial_row].user;
		writable = rows[trial_row].writable;
		request.json = trial_row == 2;
		CHECK(put_text("/etc/hosts", "") && !name_files_read(&job.name_files, &cause));
		CHECK_TEXT(followed(), "");
		CHECK(put_text("/etc/hosts", "#"));
		CHECK_TEXT(followed(), "path:# " TOLD "10000 dns.reload ");
		replace("/etc/hosts", "#");
		CHECK_PART(followed(), "path:#");
		for (int again = 0; again < 2; again++) {
			replace("/etc/hosts", "#");
			CHECK(!*followed() == !rows[trial_row].follows);
			CHECK(!*overheard() == (again || request.json || rows[trial_row].follows));
		}
	}
	replace("/etc/resolv.conf", "nameserver 10.0.0.1\nsearch a.test\noptions ndots:2\n");
	CHECK_TEXT(followed(), "path:000110.0.0.10 " TOLD "20001a.test0 dns.reload ");
	replace("/etc/resolv.conf", "search b.test\n");
	CHECK_PART(followed(), "sent:10001b.test0 ");
	job.context.search = &(struct search_list){ .ndots = 3 };
	name_files_tell_signer(&job);
	policy.path.remote_dns = true;
	name_files_tell_signer(&job);
	CHECK_TEXT(outcome(), "sent:30000 sent:10000 ");
	replace("/etc/hosts", "#");
	(void)FAILING("malloc", ENOMEM, (name_files_follow(&job), 0));
	CHECK_TEXT(outcome(), "stop 124 out of memory");
	job.context.stopping = true;
	replace("/etc/hosts", "#");
	CHECK_TEXT(followed(), "stop 124 out of memory");
	begin();
	CHECK(!unlink("/etc/hosts") && !symlink("/hosts", "/etc/hosts"));
	CHECK(put_text("/hosts", "") && !name_files_read(&job.name_files, &cause));
	CHECK(put_text("/hosts", "#") && !*followed());
}
