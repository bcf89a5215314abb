/* The supervisor's share: where values come from, where they are sought, and their renewal. */
#include "base/files.h"
#include "confine/call.h"
#include "doors/protocol.h"
#include "secrets/reach.h"
#include "secrets/renewal.h"
#include "secrets/search.h"
#include "secrets/secrets.h"
#include "secrets/trust.h"
#include "tests/support/policy.h"
#include "tests/support/trial/kit.h"

#include <event2/event.h>

#define VALUE "made-up-Zq8Vb3mNx"
#define OTHER "made-up-7Lr2TyHk4"

TRIAL(supervisor, nothing_that_a_job_can_write_steers_a_command, .machine = true)
{
	static const char *const within[] = { "/w",  "/w/out/x", "/in",   "/a/../w", "/a/./up/w/x",
					      "//w", "/a/rel",   "/loop", "/l40" };
	static const char *const outside[] = {
		"", "w", "/wx", "/a/up/a", "/a/w", "/a/abs/w", "/l39"
	};
	static const char *const commands[][3] = {
		{ "p", "x=y", "/b/p x=y" },
		{ "./p", "w", "/a/./p w" },
		{ "~/p", "", "/h/p " },
		{ "none", "", "!in no folder of PATH" },
		{ "/in", "", "!its program is in" },
		{ "p", "/w/x", "!its argument is in" },
		{ "p", "x=/w", "!its argument is in" },
	};
	const struct strings folders = { (char *[]){ "/s", "/w" }, 2, 2 };
	AUTO_STRINGS struct strings variables = { 0 };

	lay_out("/w/out>/a /in>/w/p /a/up>.. /a/rel>../w /a/abs>/b /loop>loop /l0>/a /a/p/ /c/p "
		"/b/p");
	for (int i = 1; i <= 40; i++)
		lay_out(text_for("/l%d>l%d", i, i - 1));
	for (size_t i = 0; i < COUNT_OF(within); i++)
		CHECK(WATCHED(reach_covers(&folders, within[i])));
	for (size_t i = 0; i < COUNT_OF(outside); i++)
		CHECK(!WATCHED(reach_covers(&folders, outside[i])));
	CHECK(FAILING("malloc", ENOMEM, reach_covers(&folders, "/a")));
	environ = (char *[]){ "A=/w", "B=x::/in:/a", "C=", "PATH=.:/w", NULL };
	CHECK(!WATCHED(reach_clean_variables(&folders, &variables)));
	CHECK_TEXT(joined(&variables), "B=x::/a C= PATH=/usr/local/bin:/usr/bin:/bin");
	strings_fini(&variables);
	environ = (char *[]){ "PATH=:b:/none:/a:/c:/b:", "HOME=/h", NULL };
	CHECK(FAILING("malloc", ENOMEM, reach_clean_variables(&folders, &variables)) == ERR_MEMORY);
	CHECK(!reach_clean_variables(&folders, &variables) && !chmod("/b/p", 0700) && !chdir("/a"));
	CHECK_TEXT(joined(&variables), "PATH=/none:/a:/c:/b HOME=/h");
	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		AUTO_STRINGS struct strings words = { 0 };

		CHECK(!WATCHED(strings_add(&words, commands[i][0]) ||
			       strings_add(&words, commands[i][1])));
		if (*commands[i][2] == '!')
			REFUSES(reach_settle_command(&folders, &variables, &cause, &words),
				ERR_REFUSED, commands[i][2] + 1);
		else
			CHECK(!reach_settle_command(&folders, &variables, &cause, &words) &&
			      !strcmp(joined(&words), commands[i][2]));
	}
	CHECK(FAILING("getcwd", ENOENT, reach_spell("x", &cause, &(char *){ 0 })) == ERR_REFUSED);
}

err_t __real_source_read(struct source *source, struct why *why, struct buf *out);

STAND_IN(err_t, source_read, struct source *source, struct why *why, struct buf *out)
{
	if (source->binding->source != SECRET_FROM_COMMAND)
		return __real_source_read(source, why, out);
	note("runs %s for %d s; ", joined(&source->words), (int)source->limit_seconds);
	buf_add_text(out, OTHER);
	return ERR_NONE;
}

STAND_IN(err_t, trust_read, struct trust *trust, const struct strings *files,
	 UNUSED struct why *why)
{
	note("roots; ");
	buf_add_text(&trust->system, "sys");
	buf_add_text(&trust->added, files->count ? "ca" : "");
	return trust->system.failed || trust->added.failed ? FAIL_MEMORY(&cause) : ERR_NONE;
}

STAND_IN(err_t, trust_equip, struct trust *trust, UNUSED struct cursor authority,
	 UNUSED const char *folder, UNUSED struct strings *variables)
{
	trust->file_count = 1;
	return ERR_NONE;
}

/* One after the other, and not confined. */
STAND_IN(err_t, confine_calls, const struct confined_call *calls, size_t count, struct why *why,
	 UNUSED struct buf *answer)
{
	for (size_t i = 0; i < count; i++) {
		const pid_t child = fork();

		if (child == 0) {
			const err_t err = calls[i].work(calls[i].context, why, NULL);

			memcpy(trial_shared(), why, sizeof *why);
			trial_exit((int)err);
		}

		const err_t err = (err_t)(trial_status_of(child) >> 8);

		memcpy(why, trial_shared(), sizeof *why);
		TRY(err);
	}
	return ERR_NONE;
}

static bool has_own_command_line(struct call *call)
{
	return call_is(call, "openat /proc/self/cmdline") &&
	       call_gives(call, open("/cmdline", O_RDONLY | O_CLOEXEC));
}

static struct secrets *secrets;
static struct policy *policy;

static err_t read_with(const char *flags, const char *variable)
{
	static char text[9000], *variables[] = { text, "NO_VALUE", "HOME=/h", NULL };

	(void)snprintf(text, sizeof text, "%s", variable);
	environ = variables;
	trial_stand_in = has_own_command_line;
	secrets_free(secrets);
	secrets = NULL;
	policy = make_policy(POLICY_GUARDED, NULL, text_for("default=allow %s", flags));
	return (err_t)WATCHED(secrets_read(policy, true, &cause, &secrets));
}

#define REFUSED(flags, variable, err, part) \
	(CHECK(read_with(flags, variable) == (err) && !secrets), CHECK_SAID(part))
#define VARIABLES(...) (&(struct strings){ (char *[]){ "A=b", __VA_ARGS__ }, 2, 2 })

TRIAL(supervisor, each_value_is_read_once_and_kept_from_the_job, .machine = true)
{
	AUTO_BUF struct buf setup = { .secret = true };
	AUTO_STRINGS struct strings variables = { 0 };

	lay_out("/cmdline /h/key=" VALUE
		"\n /w/link>/h/key /link>/h/key /dev/stdin>/h/key /dev/fd>/h");
	CHECK(!read_with("", "K=" VALUE) && !secrets_need_inspector(secrets) && !*noted());
	CHECK(!secrets_check_tree(secrets, "/", "", NULL, &cause) &&
	      !secrets_source_at(secrets, 0));
	CHECK(!secrets_equip(secrets, cursor_of("", 0), "/", &cause, &variables));
	CHECK(!secrets_file_at(secrets, 0) && variables.count == 0);
	CHECK(!read_with("inspect=all", "K=") && secrets_need_inspector(secrets) && *noted());
	CHECK(!read_with("ca=/ca", "K=") && !secrets_need_inspector(secrets) && *noted());
	CHECK(!secrets_equip(secrets, cursor_of("", 0), "/", &cause, &variables));
	CHECK(secrets_file_at(secrets, 0) && !secrets_file_at(secrets, 1));
	secrets_put_setup(secrets, &setup);
	CHECK(!memcmp(buf_text(&setup) + setup.len - 13, "\0\0\0\3sys\0\0\0\2ca", 13));
	REFUSED("secret=K@a.test", "X=", ERR_REFUSED, "K, which is not set");
	REFUSES(secrets_read(policy, false, &cause, &secrets), ERR_REFUSED, "a wall that hides");
	REFUSED("secret=K@a.test", "K=123456789012345", ERR_LIMIT, "at least 16 bytes");
	REFUSED("secret=K@a.test", "K=1234567\n90123456", ERR_SYNTAX, "cannot go in a header");
	REFUSED("secret=K@a.test", text_for("K=%s", run_of("x", 8193)), ERR_LIMIT, "at most 8192");
	REFUSED("secret=K=file:/none@a.test", "X=", ERR_REFUSED,
		"the secret K from /none: No such");
	for (int i = 0; i < 5; i++) {
		static const char *const files[] = { "/w/link", "/dev/stdin", "/dev/fd/key",
						     "/link", "/w/link" };

		CHECK(!read_with(text_for("secret=K=file:%s@a.test", files[i]), "X=a" VALUE));
		CHECK(secrets_source_at(secrets, 0)->renews &&
		      !strcmp(getenv("X"), run_of("*", 18)));
		CHECK_TEXT(joined(secrets_source_files(secrets)), "/h/key");
		CHECK(i < 4 || !unlink("/w/link"));
		CHECK(WATCHED(secrets_settle(secrets, i ? "/w" : "/s", i ? "/s" : "/w", &cause)) ==
		      (i < 4 ? ERR_NONE : ERR_SYS));
		CHECK_TEXT(secrets_source_at(secrets, 0)->path, i < 3 ? "/h/key" : files[i]);
	}
	REFUSES(secrets_check_variables(secrets, VARIABLES("X=*"), &cause), ERR_REFUSED,
		"secret K is in the variable X, which");
	REFUSES(secrets_check_variables(secrets, VARIABLES("Y=" VALUE), &cause), ERR_REFUSED,
		"variable Y,");
	REFUSES(secrets_check_variables(secrets, VARIABLES(VALUE "="), &cause), ERR_REFUSED,
		"of that name");
	REFUSES(secrets_check_variables(secrets, VARIABLES("K=x"), &cause), ERR_REFUSED,
		"names both");
	CHECK(FAILING("malloc", ENOMEM, secrets_check_variables(secrets, &variables, &cause)) ==
	      ERR_MEMORY);
	CHECK(!secrets_check_variables(secrets, VARIABLES("X=x*"), &cause));
	REFUSES(secrets_check_file(secrets, "f", cursor_of_text(VALUE), &cause), ERR_REFUSED,
		"the file f,");
	CHECK(!secrets_check_file(secrets, "f", cursor_of_text(OTHER), &cause) && *noted());
	for (int leaks = 0; leaks < 2; leaks++) {
		CHECK(!read_with("secret=J=file:/link@b.test secret=K=cmd:/p@a.test",
				 leaks ? "X=" OTHER : "X=" VALUE));
		CHECK(!secrets_settle(secrets, "/w", "/s", &cause));
		CHECK_NOTED("roots; runs /p for 60 s; ");
		CHECK(secrets_source_at(secrets, 0)->renews &&
		      secrets_source_at(secrets, 1)->renews == !leaks);
	}
	CHECK(secrets_source_files(secrets)->count == 1 && !secrets_placeholder(secrets, "L"));
	CHECK(strlen(secrets_placeholder(secrets, "K")) == 52);
	CHECK(!secrets_equip(secrets, cursor_of_text("x"), "/", &cause, &variables) &&
	      secrets_file_at(secrets, 0));
	CHECK_TEXT(joined(&variables), text_for("J=%s K=%s", secrets_placeholder(secrets, "J"),
						secrets_placeholder(secrets, "K")));
	CHECK(FAILING("openat /proc/self/cmdline", EIO,
		      secrets_settle(secrets, "/w", "/s", &cause)) == ERR_SYS);
	CHECK(!read_with("secret=K=cmd:...@a.test", "X="));
	REFUSES(secrets_settle(secrets, "/w", "/s", &cause), ERR_REFUSED, "withholds its command");
	CHECK(!unlink("/cmdline") &&
	      !tree_write(AT_FDCWD, "/cmdline", cursor_of("a\0b\0" VALUE, 22)));
	REFUSED("secret=K@a.test", "K=" VALUE, ERR_REFUSED, "in argument 2;");
}

static err_t use_secrets(void)
{
	static char variable[32];
	AUTO_STRINGS struct strings variables = { 0 };
	struct secrets *own = NULL;

	memcpy(variable, "K=" VALUE, sizeof "K=" VALUE);
	environ[0] = variable;

	const err_t err = secrets_read(policy, true, &cause, &own)
				  ?: secrets_equip(own, cursor_of("", 0), "/", &cause, &variables);

	CHECK(err ? !!strstr(cause.text, "memory") : variables.count > 2);
	secrets_free(own);
	return err;
}

TRIAL(supervisor, memory_may_run_out, .machine = true)
{
	lay_out("/cmdline /key=" OTHER);
	CHECK(!read_with("preset=claude-code secret=K@a.test secret=J=file:/key@b.test",
			 "K=" VALUE));
	CHECK(FAILING("strdup#2", ENOMEM, secrets_settle(secrets, "/w", "/s", &cause)) ==
	      ERR_MEMORY);
	secrets_free(secrets);
	check_each_allocation(use_secrets);
	CHECK(!setenv("K", VALUE, 1));
	CHECK(FAILING("getrandom", EIO, secrets_read(policy, true, &cause, &secrets)) == ERR_SYS);
}

static const char *searched(const char *call, int error, const struct strings *left_out)
{
	return FAILING(call, error, secrets_check_tree(secrets, "/t", "T", left_out, &cause))
		       ? cause.text
		       : "";
}

static bool is_a_stranger(struct call *call)
{
	return call_is(call, "geteuid") && call_gives(call, 7);
}

TRIAL(supervisor, a_value_is_found_at_any_depth_and_nothing_unread_passes, .machine = true,
      .keeps = true)
{
	static const char *const rows[][2] = {
		{ "/t=" VALUE, "in the file T," },
		{ "/t/f=" VALUE, "in the file T/f," },
		{ "/t/a/g=" VALUE, "in the file T/a/g," },
		{ "/t/a/b/h=" VALUE, "in the file T/a/b/h," },
		{ "/t/a/b/c/d/e=" VALUE " /t/a/b/c/d/z /t/a/b/c/d/a", "in the file T/a/b/c/d/e," },
		{ "/t/a/l>" VALUE, "in the link T/a/l," },
		{ "/t/a/" VALUE, "in the name of a file in T/a," },
	};
	const struct strings left_out = { (char *[]){ "a/big" }, 1, 1 };

	lay_out("/cmdline /outside=" VALUE);
	CHECK(!read_with("secret=K@a.test", "K=" VALUE) && !*searched(NULL, 0, NULL));
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		lay_out(rows[i][0]);
		CHECK_PART(searched(NULL, 0, &left_out), rows[i][1]);
		CHECK(!tree_remove(AT_FDCWD, "/t"));
	}
	lay_out("/t/l>/outside /t/a/big");

	const int big = open("/t/a/big", O_WRONLY);

	CHECK(!mkfifo("/t/pipe", 0600) && !ftruncate(big, 1LL << 40) && !*searched(NULL, 0, NULL));
	for (int i = 0; i < 2; i++) {
		CHECK(pwrite(big, VALUE, 17, i ? (128 << 10) - 8 : 1LL << 39) == 17);
		CHECK(strstr(searched(NULL, 0, NULL), "T/a/big,") &&
		      !*searched(NULL, 0, &left_out));
		CHECK(!ftruncate(big, i ? 0 : 1 << 20));
	}
	CHECK_PART(searched("read", EIO, NULL), "cannot read T/a/big: Input");
	CHECK_PART(searched("getdents64", EIO, NULL), "cannot list T: Input");
	CHECK_PART(searched("readlinkat", EIO, NULL),
		   "cannot search T/l for the secrets' values: Input");
	CHECK_PART(searched("fstatat", EIO, NULL), "cannot search T for");
	CHECK_PART(searched("realpath", EIO, NULL), "cannot search T for");
	CHECK_PART(searched("openat /t", EIO, NULL), "cannot search T for");
	CHECK_PART(searched("calloc", ENOMEM, NULL), "memory");
	CHECK_PART(searched("openat big", EACCES, NULL),
		   "cannot search T/a/big for the secrets' values: Perm");
	CHECK(!*searched("openat big", ENOENT, NULL));
	trial_stand_in = is_a_stranger;
	CHECK(!*searched("openat big", EACCES, NULL) && *searched("openat big", EIO, NULL));
	lay_out(text_for("/t/%s", run_of("d/", 511)));
	CHECK(!*searched(NULL, 0, NULL) && !mkdir(text_for("/t/%s", run_of("d/", 512)), 0700));
	CHECK_PART(searched(NULL, 0, NULL), "over 512 folders deep");
}

static long now = 1000;
static bool was_sent;
static const char *reading_fails;
static struct channel doors, far_doors;
static struct renewal renewal;
static struct job_context context = { .doors = &doors };
static struct secret_binding binding = { "K", SECRET_FROM_COMMAND };
static struct source source = { &binding, "/key", .limit_seconds = 500, .renews = true };

static bool tells_time(struct call *call)
{
	return call_is(call, "time") && call_gives(call, now);
}

STAND_IN(err_t, reading_start, struct source *read, struct why *why, struct reading *out)
{
	int ends[2];

	if (reading_fails && !strcmp(reading_fails, "at once"))
		return FAIL(why, ERR_SYS, "at once");
	if (stat(read->path, &read->status) < 0)
		read->status = (struct stat){ 0 };
	CHECK(!pipe2(ends, O_CLOEXEC) && !close(ends[1]));
	*out = (struct reading){ 7, ends[0] };
	return ERR_NONE;
}

STAND_IN(err_t, reading_finish, struct reading *reading, UNUSED struct source *read,
	 struct why *why, struct buf *out)
{
	fd_drop(&reading->fd);
	reading->pid = 0;
	buf_add_text(out, " v\n");
	return reading_fails ? FAIL(why, ERR_SYS, "%s", reading_fails) : ERR_NONE;
}

STAND_IN(int, confine_end, pid_t pid)
{
	note("end %d ", pid);
	return 0;
}

STAND_IN(uint64_t, job_new_ticket, UNUSED struct job *job)
{
	return 9;
}

STAND_IN(void, job_send, UNUSED struct job *job, struct channel *channel, UNUSED const int *fds,
	 UNUSED size_t count)
{
	struct message message;

	was_sent = true;
	CHECK(!channel_flush(channel) && !channel_await(&far_doors, 0, &message));
	CHECK(message.type == DOORS_RENEW &&
	      cursor_equal(message.body, cursor_of("\0\0\0\11\3v", 6)));
}

STAND_IN(void, journal_event, UNUSED struct job *job, const char *type, const struct buf *fields)
{
	note("%s ", type + strlen("secret."));
	note_fields(buf_view(fields));
}

STAND_IN(void, journal_send, UNUSED struct job *job)
{
	note("at %ld", now);
}

static void turn(enum renewed outcome)
{
	const struct cursor answer = cursor_of(&(uint8_t){ (uint8_t)outcome }, 1);

	renewal_tick(&renewal);

	const struct event *first = renewal.watch;

	renewal_tick(&renewal);
	CHECK(renewal.watch == first && event_base_loop(context.loop, EVLOOP_NONBLOCK) >= 0);
	CHECK(!renewal.watch && !doors.out.store && !renewal_deliver(&renewal, 0, answer));
	CHECK(!renewal_deliver(&renewal, 8, answer) &&
	      !renewal_deliver(&renewal, 9, cursor_of("", 0)));
	CHECK(was_sent == (renewal.ticket != 0));
	was_sent = false;
	if (renewal.ticket)
		renewal_tick(&renewal);
	CHECK(!renewal.watch && (!renewal.ticket || renewal_deliver(&renewal, 9, answer)));
}

/* Lets the seconds pass until something is recorded, for at most a thousand. */
static const char *next(enum renewed outcome)
{
	const char *text = "";

	for (const long end = now + 1000; !*text && now < end; text = noted()) {
		now++;
		(void)WATCHED((turn(outcome), 0));
	}
	return text;
}

static void begin_renewal(uint64_t interval)
{
	static struct policy own;

	own.secret_renew_seconds = interval;
	context.policy = &own;
	context.loop = event_base_new();
	channels_join(&doors, &far_doors);
	trial_stand_in = tells_time;
	now = 1000;
	(void)WATCHED((renewal_init(&renewal, &context, &source, 3), 0));
}

#define SAME(cause, at) "renew name=K cause=" cause " changed=0 at " #at

TRIAL(supervisor, a_command_runs_again_in_time_and_ever_less_eagerly, .keeps = true)
{
	begin_renewal(0);
	CHECK_TEXT(next(RENEWED_CHANGED), "renew name=K cause=interval changed=1 at 1300");
	for (int i = 0; i < 7; i++) {
		renewal.rejected = true;
		CHECK_PART(next(RENEWED_SAME), "cause=rejection changed=0");
		CHECK(now == ((long[]){ 1310, 1330, 1370, 1450, 1610, 1910, 2210 }[i]));
	}
	source.expiry = 1200;
	begin_renewal(400);
	CHECK_TEXT(next(RENEWED_SAME), SAME("expiry", 1140));
	CHECK_TEXT(next(RENEWED_SAME), SAME("expiry", 1170));
	source.expiry = 1186;
	CHECK_TEXT(next(RENEWED_SAME), SAME("expiry", 1185));
	CHECK_TEXT(next(RENEWED_SAME), SAME("expiry", 1186));
	source.expiry = 1586 + 400 + 60;
	CHECK_TEXT(next(RENEWED_CHANGED), "renew name=K cause=interval changed=1 at 1586");
	CHECK_PART(next(RENEWED_UNFIT),
		   "stale name=K cause=interval error=the new value is not one line of 16 to 8192");
	source.expiry = 0;
	CHECK_PART(next(RENEWED_TOO_OFTEN),
		   "stale name=K cause=retry error=the run has had its 256");
	reading_fails = "in time";
	CHECK_TEXT(next(RENEWED_SAME),
		   "stale name=K cause=retry error=cannot read it in time at 2046");
	reading_fails = "at once";
	begin_renewal(5);
	CHECK_TEXT(next(RENEWED_SAME),
		   "stale name=K cause=interval error=cannot read it at once at 1005");
	CHECK_PART(next(RENEWED_SAME), "at 1010");
	reading_fails = NULL;
	for (int i = 0; i < 2; i++) {
		now += 5;
		(void)FAILING(i ? "event_new" : "event_add", ENOMEM, (renewal_tick(&renewal), 0));
		CHECK_PART(noted(),
			   "end 7 stale name=K cause=retry error=cannot read it with no memory");
		CHECK(!renewal.watch && renewal.reading.fd == -1);
		renewal_stop(&renewal);
	}
	now += 5;
	(void)WATCHED((renewal_tick(&renewal), 0));
	context.stopping = true;
	CHECK(renewal.watch && !*next(RENEWED_SAME));
	context.stopping = source.renews = false;
	CHECK(!*next(RENEWED_SAME));
}

TRIAL(supervisor, a_file_is_read_again_when_it_changes, .machine = true, .keeps = true)
{
	binding.source = SECRET_FROM_FILE;
	begin_renewal(0);
	CHECK(!*next(RENEWED_SAME) && put_text("/key", "a"));
	CHECK_TEXT(next(RENEWED_SAME), SAME("change", 2001));
	for (int i = 0; i < 5; i++) {
		source.status.st_dev += i == 0;
		source.status.st_ino += i == 1;
		source.status.st_size += i == 2;
		source.status.st_ctim.tv_sec += i == 3;
		source.status.st_ctim.tv_nsec += i == 4;
		CHECK_PART(next(RENEWED_SAME), "cause=change");
	}
	CHECK(!*next(RENEWED_SAME) && !unlink("/key"));
	reading_fails = "now";
	CHECK_TEXT(next(RENEWED_SAME),
		   "stale name=K cause=change error=cannot read it now at 3008");
	CHECK_PART(next(RENEWED_SAME), "cause=retry");
}
