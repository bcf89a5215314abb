/*
 * The supervisor's side, from its start to its end. The test is postern-ssh, init, the signer and
 * the user's agent, and stands in for the job's own calls.
 */
#include "base/fd.h"
#include "base/loop.h"
#include "base/program.h"
#include "base/say.h"
#include "record/fields.h"
#include "ssh/broker.h"
#include "ssh/ssh.h"
#include "tests/ssh/rig.h"
#include "tests/support/policy.h"
#include "wall/init_protocol.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

static struct {
	char home[32];
	struct policy *policy;
	struct wall wall;
	struct view view;
	struct strings variables;
	struct channel signer, helper, init;
	struct job_context context;
	struct buf calls;
	struct why why;
	void *self;
	int agent_listener, helper_end;
	pid_t helper_pid;
	uint64_t ticket;
} t;

void job_stop(UNUSED struct job *job, int code, const char *reason)
{
	buf_addf(&t.calls, "stop %d: %s\n", code, reason);
}

uint64_t job_new_ticket(UNUSED struct job *job)
{
	return ++t.ticket;
}

void journal_event(UNUSED struct job *job, const char *type, const struct buf *fields)
{
	signer_event_put(&t.signer, &(struct signer_event){ 0, type, buf_view(fields) });
}

void journal_send(UNUSED struct job *job)
{
	struct cursor frames = buf_view(&t.signer.out);
	struct signer_event event;
	struct field_set set;

	REQUIRE(!cursor_skip(&frames, 5) && !signer_event_get(frames, &event) &&
		!fields_read(event.fields, &set));
	buf_addf(&t.calls, "%s #%d", event.type, (int)event.ticket);
	for (const struct field *field = set.items; field < set.items + set.count; field++)
		if (field->kind == FIELD_TEXT)
			buf_addf(&t.calls, " %s=%.*s", field->key, CURSOR_ARGS(field->text));
		else
			buf_addf(&t.calls, " %s=%d", field->key, (int)field->number);
	buf_add_text(&t.calls, "\n");
	buf_truncate(&t.signer.out, 0);
}

err_t program_start(const char *name, UNUSED struct why *why, pid_t *pid, int *channel_fd)
{
	int closed[2];

	EXPECT_TEXT(name, "postern-ssh");
	REQUIRE(!pipe(closed));
	*pid = t.helper_pid = fork();
	if (*pid == 0) {
		(void)prctl(PR_SET_PDEATHSIG, SIGKILL);
		(void)dup2(closed[1], 0);
		(void)close_range(1, ~0U, 0);
		(void)close(0);
		_exit((int)sleep(20));
	}
	/* Until then it holds a copy of each of the test's sockets. */
	REQUIRE(!close(closed[1]) && !read(closed[0], (char[1]){ 0 }, 1) && !close(closed[0]));
	*channel_fd = t.helper_end;
	return ERR_NONE;
}

static const char *at_home(const char *name)
{
	return spelt("%s/%s", t.home, name);
}

static void write_at_home(const char *name, const char *text, off_t size)
{
	AUTO_FD int fd = open(at_home(name), O_WRONLY | O_CREAT | O_TRUNC, 0600);

	REQUIRE(write(fd, text, strlen(text)) >= 0 && (!size || !ftruncate(fd, size)));
}

static int pair_with(struct channel *ours)
{
	int ends[2];

	REQUIRE(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
	channel_init(ours, ends[0], SSH_MAX_MESSAGE_BYTES);
	return ends[1];
}

static void set_up(void)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	REQUIRE(mkdtemp(memcpy(t.home, "/tmp/postern-ssh-XXXXXX", 24)) &&
		!mkdir(at_home(".ssh"), 0700) &&
		!cursor_to_text(cursor_of_text(at_home("agent")), sizeof address.sun_path,
				address.sun_path));
	t.agent_listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
	REQUIRE(!bind(t.agent_listener, &address, sizeof address) &&
		!listen(t.agent_listener, 99) && !setenv("HOME", t.home, 1) &&
		!setenv("SSH_AUTH_SOCK", at_home("./agent"), 1));
	t.context = (struct job_context){ .wall = &t.wall,
					  .view = &t.view,
					  .variables = &t.variables,
					  .signer = &t.signer,
					  .loop = loop_new(),
					  .trust_folder = "/trust" };
}

static void end_part(void)
{
	if (t.self) {
		ssh_part.close(t.self);
		ssh_part.close(t.self);
		ssh_part.free(t.self, 0);
	}
	t.self = NULL;
	policy_free(t.policy);
	t.policy = NULL;
	view_fini(&t.view);
	t.view = (struct view){ 0 };
}

static void tear_down(void)
{
	end_part();
	(void)unlink(at_home(".ssh/known_hosts"));
	(void)remove(at_home(".ssh/known_hosts2"));
	(void)unlink(at_home("agent"));
	REQUIRE(!rmdir(at_home(".ssh")) && !rmdir(t.home));
	event_base_free(t.context.loop);
}

TestSuite(part, .init = set_up, .fini = tear_down);

static const char *outcome_of(err_t err)
{
	return err == ERR_NONE ? "done" : t.why.text;
}

static const char *reads(const char *flags)
{
	end_part();
	t.context.policy = t.policy = make_policy(POLICY_GUARDED, NULL, flags);
	return outcome_of(ssh_part.read(&t.context, &t.why, &t.self));
}

static void says(struct channel *from, uint8_t type, struct cursor body)
{
	channel_put(from, type, body);
	REQUIRE(!channel_flush(from));
}

static const char *heard(struct channel *channel)
{
	struct message message;

	(void)!channel_fill(channel);
	return channel_next(channel, &message)
		       ? ""
		       : spelt("%d %s", message.type, text_of(message.body));
}

#define TWO_HOSTS "allow=a.test:22 allow=b.test:2 ssh-agent=a.test ssh-agent=b.test:2"

static const char *equips(uint8_t type, const char *reply)
{
	EXPECT_TEXT(reads(TWO_HOSTS), "done");
	REQUIRE(!close(accept(t.agent_listener, NULL, NULL)));
	buf_fini(&t.helper.in);
	buf_fini(&t.helper.out);
	t.helper_end = pair_with(&t.helper);
	if (reply)
		says(&t.helper, type, cursor_of_text(reply));
	else
		REQUIRE(!shutdown(t.helper.fd, SHUT_WR));
	return outcome_of(ssh_part.equip(t.self, cursor_of_text(""), &t.why));
}

static const char *listens(uint8_t type, size_t fd_count)
{
	channel_init(&t.wall.init, pair_with(&t.init), INIT_MAX_MESSAGE_BYTES);
	init_note_put(&t.init, type, (struct init_note){ .error = ENOSPC });
	REQUIRE(!channel_drain(&t.init, &t.agent_listener, fd_count, UINT64_MAX));

	const char *outcome = outcome_of(ssh_part.listen(t.self, &t.why));

	EXPECT_TEXT(heard(&t.init), "%s",
		    t.wall.unix_sockets == UNIX_SOCKETS_REFUSED ? ""
								: spelt("%d *%%03*", INIT_MAKE));
	channel_fini(&t.wall.init);
	channel_fini(&t.init);
	return outcome;
}

static void start_all(void)
{
	EXPECT_TEXT(equips(SSH_READY, "lines"), "done");
	EXPECT_TEXT(heard(&t.helper), "%d *", SSH_SETUP);
	EXPECT_TEXT(listens(INIT_MADE, 1), "done");
	EXPECT_TEXT(heard(&t.helper), "%d ", SSH_LISTEN);
	EXPECT_NUMBER(t.helper.fd_count, 1);
}

Test(part, it_starts_only_for_hosts_that_can_be_reached_and_an_agent_that_answers)
{
	const char *many = "allow=*.test:22";

	EXPECT_TEXT(reads("allow=a.test"), "done");
	EXPECT(!t.self);
	EXPECT_TEXT(reads("allow=a.test:22 ssh-agent=a.test ssh-agent=b.test"),
		    "the policy denies b.test on port 22 (*), *does not allow it; add --allow "
		    "b.test:22");
	EXPECT_TEXT(reads("deny=a.test ssh-agent=a.test"), "the policy denies *does not allow it");
	for (int i = 0; i < 32; i++)
		many = spelt("%s ssh-agent=h%d.test", many, i);
	EXPECT_TEXT(reads(many), "done");
	EXPECT_TEXT(reads(joined(many, " ssh-agent=a.test")), "--ssh-agent takes at most 32 hosts");
	for (int turn = 0; turn < 3; turn++) {
		REQUIRE(!(turn ? setenv("SSH_AUTH_SOCK", repeated("/", turn == 1 ? 0 : 108), 1)
			       : unsetenv("SSH_AUTH_SOCK")));
		EXPECT_TEXT(reads(TWO_HOSTS), "--ssh-agent needs an agent of yours *");
	}
	REQUIRE(!setenv("SSH_AUTH_SOCK", at_home("gone"), 1));
	REQUIRE(dup2(t.agent_listener, STDIN_FILENO) >= 0);
	EXPECT_TEXT(reads(TWO_HOSTS), "--ssh-agent cannot reach your agent at */gone: No such *");
	end_part();
	EXPECT(fcntl(STDIN_FILENO, F_GETFD) >= 0 && fcntl(STDOUT_FILENO, F_GETFD) >= 0);
}

Test(part, the_job_is_shown_its_hosts_and_not_the_users_agent)
{
	write_at_home(".ssh/known_hosts", "first", 0);
	write_at_home(".ssh/known_hosts2", "second", 0);
	EXPECT_TEXT(equips(SSH_READY, "lines"), "done");
	EXPECT_TEXT(heard(&t.helper), "%d *a.test*b.test:2*first\nsecond\n*\n*\n", SSH_SETUP);
	EXPECT(t.view.file_count == 2 && t.view.hidden.count == 1 && t.variables.count == 1);
	EXPECT_TEXT(spelt("%s: %s", t.view.files[0].path, buf_text(&t.view.files[0].content)),
		    "/trust/ssh_known_hosts: lines");
	EXPECT_TEXT(spelt("%s: %s", t.view.files[1].path, buf_text(&t.view.files[1].content)),
		    "/etc/ssh/ssh_config: GlobalKnownHostsFile /trust/ssh_known_hosts "
		    "/etc/ssh/ssh_known_hosts\n*");
	EXPECT_TEXT(t.view.hidden.items[0], "*%s", at_home("agent"));
	EXPECT_TEXT(t.variables.items[0], "SSH_AUTH_SOCK=" INIT_LISTENER_PATH);
	end_part();
	EXPECT(kill(t.helper_pid, 0) < 0);
	EXPECT_NUMBER(channel_fill(&t.helper), ERR_CLOSED);
}

Test(part, each_step_of_its_start_can_fail_with_a_reason)
{
	EXPECT_TEXT(equips(SSH_FAILED, "its reason"), "its reason");
	EXPECT_TEXT(equips(SSH_READY, NULL), "the job's ssh agent did not start");
	EXPECT_TEXT(equips(SSH_READY, ""), "done");
	EXPECT_TEXT(listens(INIT_STATUS, 1), "init did not start");
	EXPECT_TEXT(listens(INIT_MADE, 0), "cannot make the socket *: No space left on device");
	channel_fini(&t.helper);
	EXPECT_TEXT(listens(INIT_MADE, 1), "the job's ssh agent did not start");
	t.wall.unix_sockets = UNIX_SOCKETS_REFUSED;
	EXPECT_TEXT(listens(INIT_MADE, 1), "--ssh-agent needs a Unix socket*");
	EXPECT_NUMBER(t.context.exit_code, EXIT_NO_WALL);
	REQUIRE(!mkdir(at_home(".ssh/known_hosts2"), 0700));
	EXPECT_TEXT(equips(SSH_READY, ""), "cannot read */known_hosts2: *");
	write_at_home(".ssh/known_hosts", "", (16 << 20) + 1);
	EXPECT_TEXT(equips(SSH_READY, ""),
		    "the known_hosts files hold over 16 MiB; prune */known_hosts");
}

static const char *turn(void)
{
	for (int i = 0; i < 12; i++)
		REQUIRE(event_base_loop(t.context.loop, EVLOOP_NONBLOCK) >= 0);
	return taken(&t.calls);
}

static const char *packed(uint8_t target, const char *user)
{
	AUTO_BUF struct buf body = { 0 };

	ssh_ask_put(&(struct ssh_ask){ .target = target,
				       .user = bytes_of(user),
				       .fingerprint = bytes_of(*user ? "print" : "") },
		    &body);
	return taken(&body);
}

static bool written(uint64_t ticket)
{
	return ssh_part.deliver(t.self, ticket, cursor_of_text(""));
}

Test(part, the_users_agent_is_asked_only_once_the_request_is_written)
{
	const char *most = repeated("k", (128 << 10) - 9);
	const char *const rows[][3] = {
		{ STRINGS("%05", "%0esigned"), "%0esigned", "" },
		{ STRINGS("%06", most), most, "" },
		{ STRINGS("%06", joined(most, "k")), "", "its answer is over 128 KiB" },
		{ STRINGS("%06", "%05"), "", "it declined" },
		{ STRINGS("%06", "%0c%00%00%00%00"), "", "it has no key for that host*" },
		{ STRINGS("%06"), "", "it hung up" },
		{ "!", "", "it hung up" },
	};

	start_all();
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		const struct cursor reply = bytes_of(rows[i][0]);
		char request[256];

		in_row(spelt("%zu", i));
		says(&t.helper, i % 2 ? SSH_LIST : SSH_SIGN,
		     bytes_of(packed(i % 2, i % 2 ? "" : "u")));
		EXPECT_TEXT(turn(),
			    i % 2 ? "ssh.list #%zu host=b.test port=2\n"
				  : "ssh.sign #%zu host=a.test port=22 user=u key=print\n",
			    i + 1);
		EXPECT(!written(0) && !written(i + 2) && accept(t.agent_listener, NULL, NULL) < 0);
		EXPECT(written(i + 1) && !written(i + 1) && !written(0));

		AUTO_FD int agent = accept4(t.agent_listener, NULL, NULL, SOCK_NONBLOCK);

		EXPECT_NUMBER(read(agent, request, sizeof request), i % 2 ? 51 : 113);
		EXPECT_NUMBER(write(agent, reply.at, reply.left), reply.left);
		if (!strcmp(rows[i][2], "it hung up"))
			REQUIRE(!shutdown(agent, SHUT_WR));
		EXPECT_TEXT(turn(), "%s",
			    *rows[i][2] ? spelt("ssh.error #0 error=%s\n", rows[i][2]) : "");
		for (int more = 0; more < 9; more++)
			(void)!channel_fill(&t.helper);
		EXPECT_TEXT(heard(&t.helper), "%d %s", SSH_ANSWER, rows[i][1]);
		EXPECT_NUMBER(read(agent, request, 1), 0);
	}
	for (int way = 0; way < 3; way++) {
		t.context.hold = way == 0 ? HOLD_CHANGING : HOLD_OFF;
		t.context.stopping = way == 1;
		if (way == 2)
			REQUIRE(!unlink(at_home("agent")));
		says(&t.helper, SSH_LIST, bytes_of(packed(0, "")));
		EXPECT_TEXT(turn(), "ssh.list *");
		EXPECT(written(t.ticket));
		EXPECT_TEXT(turn(), "ssh.error #0 error=%s\n",
			    way == 2 ? "it cannot be reached*" : "*held or stopping");
		EXPECT_TEXT(heard(&t.helper), "%d ", SSH_ANSWER);
	}
}

Test(part, the_users_agent_has_two_minutes_and_may_answer_slowly)
{
	start_all();

	const struct broker *broker = t.self;
	struct timeval now, due;

	says(&t.helper, SSH_LIST, bytes_of(packed(0, "")));
	EXPECT(*turn() && !gettimeofday(&now, NULL) && written(1));
	EXPECT(event_pending(broker->agent_watch, EV_TIMEOUT, &due) &&
	       due.tv_sec - now.tv_sec >= 119 && due.tv_sec - now.tv_sec < 150);
	EXPECT(fcntl(broker->agent_fd, F_GETFD) == FD_CLOEXEC &&
	       fcntl(broker->agent_fd, F_GETFL) & O_NONBLOCK);

	AUTO_FD int agent = accept(t.agent_listener, NULL, NULL);

	for (struct cursor rest = bytes_of("%00%00%00%01%06%00%00%00%01"); rest.left > 0;
	     rest.left--) {
		EXPECT_NUMBER(write(agent, rest.at++, 1), 1);
		EXPECT_NOTHING(turn());
	}
	event_active(broker->agent_watch, EV_TIMEOUT, 0);
	EXPECT_TEXT(turn(), "ssh.error #0 error=it gave no answer within two minutes\n");
}

Test(part, each_denial_is_recorded_with_its_reason_and_asks_nobody)
{
	static const char *const reasons[] = { "key is not known", "did not sign", "forwarded",
					       "only to log in",   "no login",     "another user",
					       "only lists keys" };

	start_all();
	for (size_t i = 0; i < COUNT_OF(reasons); i++) {
		says(&t.helper, SSH_DENY, bytes_of(spelt("%%0%zu%s", i, i ? "" : "k")));
		EXPECT_TEXT(turn(), "ssh.deny #%zu reason=*%s*%s\n", i + 1, reasons[i],
			    i ? "" : " host_key=k");
		EXPECT_NOTHING(heard(&t.helper));
		EXPECT(written(i + 1) && accept(t.agent_listener, NULL, NULL) < 0);
		EXPECT_TEXT(heard(&t.helper), "%d ", SSH_ANSWER);
	}
	says(&t.helper, SSH_DENY, bytes_of("%00"));
	(void)turn();
	channel_fini(&t.helper);
	EXPECT(written(t.ticket));
	EXPECT_TEXT(taken(&t.calls), "stop %d: the job's ssh agent died\n", EXIT_BROKEN);
	EXPECT_NOTHING(turn());
}

Test(part, a_helper_that_breaks_the_rules_stops_the_job)
{
	const struct {
		uint8_t type;
		const char *body;
	} rows[] = {
		{ SSH_DENY, "" },
		{ SSH_DENY, "%07" },
		{ SSH_DENY, "%00a%00" },
		{ SSH_READY, packed(0, "") },
		{ SSH_SIGN, "short" },
		{ SSH_SIGN, packed(2, "") },
		{ SSH_SIGN, packed(0, repeated("u", 128)) },
		{ SSH_LIST, packed(0, "") }, /* while another waits */
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		in_row(spelt("%zu", i));
		start_all();
		for (int times = rows[i].type == SSH_LIST ? 2 : 1; times > 0; times--)
			says(&t.helper, rows[i].type, bytes_of(rows[i].body));
		EXPECT_TEXT(turn(), "%sstop %d: the job's ssh agent died\n",
			    rows[i].type == SSH_LIST ? "ssh.list *" : "", EXIT_BROKEN);
	}
}
