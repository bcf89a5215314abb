/* The way to a signer, which the test plays as a service. */
#include "base/replace.h"
#include "base/tree.h"
#include "record/append.h"
#include "tests/support/pretend.h"
#include "tests/support/record.h"
#include "tests/support/transcript.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define ID "0123456789abcdef0123456789abcdef"

static char path[] = "/tmp/postern-link-XXXXXX", socket_path[128];
static int folder, listener;
static struct signer_link link_to = NO_LINK;
static struct channel signer = { .fd = -1 };
static struct record_append append = { NO_LINK };
static struct why why;
static err_t result;

static int listen_at(const char *name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	OK(cursor_to_text(cursor_of_text(name), sizeof address.sun_path, address.sun_path));
	EXPECT(!bind(fd, (struct sockaddr *)&address, sizeof address) && !listen(fd, 64));
	return fd;
}

static void set_up(void)
{
	cr_assert(mkdtemp(path) && chdir(path) == 0);
	folder = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	listener = listen_at("socket");
	(void)snprintf(socket_path, sizeof socket_path, "%s/socket", path);
	pretend_begin();
}

static void tear_down(void)
{
	OK(tree_remove(AT_FDCWD, path));
}

TestSuite(link, .init = set_up, .fini = tear_down);

static void accept_caller(void)
{
	channel_fini(&signer);
	channel_init(&signer, accept4(listener, NULL, NULL, SOCK_CLOEXEC), 1 << 20);
}

static struct cursor heard(enum signer_message type)
{
	struct message message;

	OK(channel_await(&signer, 0, &message));
	EXPECT_NUMBER(message.type, type);
	return message.body;
}

static bool is_file(int fd, const char *name)
{
	struct stat held, named;

	return fstat(fd, &held) == 0 && stat(name, &named) == 0 && held.st_ino == named.st_ino;
}

static void expect_nothing_left(void)
{
	signer_link_close(&link_to);
	channel_fini(&signer);
	pretend_end();
}

Test(link, the_flag_comes_before_the_variable)
{
	EXPECT(unsetenv("POSTERN_SIGNER") == 0 && !signer_link_choose(NULL));
	EXPECT(setenv("POSTERN_SIGNER", "", 1) == 0 && !signer_link_choose(NULL));
	EXPECT_NUMBER(setenv("POSTERN_SIGNER", "variable", 1), 0);
	EXPECT_TEXT(signer_link_choose(NULL), "variable");
	EXPECT_TEXT(signer_link_choose("flag"), "flag");
}

Test(link, a_service_that_cannot_be_reached_is_named)
{
	static const char *const calls[] = { "socket", "setsockopt", "connect" };
	const char *deep = repeated("n", 100);
	struct timeval patience;

	EXPECT_NUMBER(signer_link_start("absent", &why, &link_to), ERR_SYS);
	EXPECT_TEXT(why.text, "no signer at absent (start `postern signer` there): No such file*");
	(void)close(listen_at(deep));
	EXPECT_NUMBER(signer_link_start(deep, &why, &link_to), ERR_LIMIT);
	for (size_t i = 0; i < COUNT_OF(calls); i++) {
		pretend_fail(calls[i], 0);
		EXPECT_NUMBER(signer_link_start("socket", &why, &link_to), ERR_SYS);
		EXPECT_TEXT(why.text, "no signer at socket *: Input/output error");
	}
	OK(signer_link_start("socket", &why, &link_to));
	EXPECT_TEXT(link_to.socket_path, "%s", socket_path);
	EXPECT(getsockopt(link_to.channel.fd, SOL_SOCKET, SO_SNDTIMEO, &patience,
			  &(socklen_t){ sizeof patience }) == 0 &&
	       patience.tv_sec == 10);
}

static err_t open_run(int out_fd)
{
	static const char *const names[] = { RECORD_SERVICE, RECORD_POLICY, RECORD_EVENTS };

	for (size_t i = 0; i < COUNT_OF(names); i++)
		(void)unlink(names[i]);
	return signer_link_open(&link_to, &(struct signer_open){ .policy = BYTES("policy") },
				listener, listener, folder, out_fd, &why);
}

Test(link, a_service_gets_a_copy_in_place_of_the_runs_folder)
{
	struct signer_open open;
	struct buf text = { 0 };
	char wanted[256];

	OK(signer_link_start("socket", &why, &link_to));
	accept_caller();
	OK(open_run(0));
	OK(signer_open_get(heard(SIGNER_OPEN), &open));
	EXPECT(open.has_out && signer.fd_count == 4 && is_file(signer.fds[2], RECORD_EVENTS));
	EXPECT(record_id_is_valid(open.record_id) && strspn(open.record_id, "0") < 16);
	OK(fd_read_file(folder, RECORD_SERVICE, 256, &text));
	OK(fd_read_file(folder, RECORD_POLICY, 256, &text));
	(void)snprintf(wanted, sizeof wanted, "%s\n%s\npolicy", open.record_id, socket_path);
	EXPECT(drained(&text, cursor_of_text(wanted)));

	for (size_t passes = 0; passes == 0 || *pretend.failed; passes++) {
		signer_link_close(&link_to);
		OK(signer_link_start("socket", &why, &link_to));
		accept_caller();
		*why.text = '\0';
		pretend_fail("", passes);

		const err_t err = open_run(-1);

		pretend_fail(NULL, 0);
		in_row(pretend.failed);
		EXPECT(*pretend.failed ? err && pretend_cause_is_in(why.text) : !err);
	}
	OK(signer_open_get(heard(SIGNER_OPEN), &open));
	EXPECT(!open.has_out && signer.fd_count == 3);
	expect_nothing_left();
}

static void commit(void)
{
	result = record_append_commit(&append, &why);
}

static void begin_commit(size_t bytes)
{
	AUTO_BUF struct buf fields = { 0 };
	int ends[2];

	record_append_close(&append);
	channel_fini(&signer);
	EXPECT_NUMBER(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
	channel_init(&signer, ends[0], 1 << 20);
	append.link.pid = -1;
	OK(record_append_through(ends[1], &why, &append));
	EXPECT(append.link.pid == 0 && fcntl(append.link.channel.fd, F_GETFD) == FD_CLOEXEC);
	fd_drop(&ends[1]);
	add_repeated(&fields, "x", bytes);
	fields.failed = bytes == 0;
	record_append_event(&append, "file.apply", &fields);
	pretend_start(commit);
}

static void expect_failure(uint64_t after_ms, err_t err, const char *text)
{
	EXPECT(after_ms == 0 || pretend_run(after_ms - 1));
	EXPECT(!pretend_run(after_ms > 0));
	EXPECT_NUMBER(result, err);
	cr_expect_str_eq(why.text, text);
}

Test(link, a_commit_ends_with_the_signers_word_or_with_why_none_came)
{
	begin_commit(1);
	EXPECT(pretend_run(0));
	EXPECT(cursor_equal(heard(SIGNER_EVENT), BYTES("\0\0\0\0\0\0\0\0file.apply\0x")));
	(void)heard(SIGNER_PING);
	signer_ticket_put(&signer, SIGNER_WRITTEN, 1);
	EXPECT(channel_flush(&signer) == ERR_NONE && !pretend_run(0) && result == ERR_NONE);

	begin_commit(1);
	expect_failure(120000, ERR_LIMIT, "the signer does not answer");
	begin_commit(1 << 19);
	expect_failure(10000, ERR_LIMIT, "the signer does not answer");
	begin_commit(0);
	expect_failure(0, ERR_MEMORY, "out of memory");
	begin_commit(1);
	pretend_fail("sendmsg", 0);
	expect_failure(0, ERR_SYS, "cannot talk to the signer: Input/output error");
	for (int said = 0; said < 3; said++) {
		begin_commit(1);
		if (said)
			channel_put(&signer, said == 1 ? SIGNER_FAILED : SIGNER_PROOF,
				    BYTES("\6sealed\0"));
		OK(channel_flush(&signer));
		channel_fini(&signer);
		expect_failure(0, (err_t[]){ ERR_CLOSED, ERR_REFUSED, ERR_SYNTAX }[said],
			       (const char *[]){ "the signer has gone", "sealed",
						 "the signer's answer is malformed" }[said]);
	}
	record_append_close(&append);
	EXPECT_NUMBER(record_append_through(-1, &why, &append), ERR_SYS);
	expect_nothing_left();
}

static void mark_gap(void)
{
	result = record_append_gap(&(struct record_place){ "/state", "job", folder }, "it stalled",
				   &why);
}

static void write_note(const char *format)
{
	AUTO_BUF struct buf note = { 0 };

	buf_add_text(&note, format);
	if (strstr(format, "SOCKET"))
		replace(&note, "SOCKET", socket_path);
	OK(replacement_write(folder, RECORD_SERVICE, buf_view(&note), false));
}

Test(link, a_request_goes_to_the_service_that_has_the_run)
{
	struct signer_request request;

	write_note(ID "\nSOCKET\n");
	for (int is_granted = 0; is_granted < 2; is_granted++) {
		pretend_start(mark_gap);
		EXPECT(pretend_run(0));
		accept_caller();
		OK(signer_request_get(heard(SIGNER_REQUEST), &request));
		EXPECT(request.purpose == PURPOSE_APPEND && strcmp(request.record_id, ID) == 0);
		EXPECT(!strcmp(request.gap_reason, "it stalled") && !strcmp(request.run, "job"));
		EXPECT(signer.fd_count == 1 && is_file(signer.fds[0], RECORD_EVENTS));
		if (is_granted)
			signer_grant_put(&signer, &(struct signer_grant){ .key = "key" });
		else
			channel_put(&signer, SIGNER_GRANTED, BYTES("key"));
		EXPECT(channel_flush(&signer) == ERR_NONE && !pretend_run(0));
		EXPECT_NUMBER(result, is_granted ? ERR_NONE : ERR_SYNTAX);
	}
	expect_nothing_left();
}

Test(link, a_note_of_the_service_that_cannot_be_used_is_reported)
{
	/* No postern-signer lies beside this program. */
	static const char *const rows[][3] = {
		{ "", NULL, "cannot start*" },
		{ ID, NULL, "the run's file `signer` is damaged" },
		{ ID "\nSOCKET", NULL, "the run's file `signer` is damaged" },
		{ ID "0\nSOCKET\n", NULL, "the run's file `signer` is damaged" },
		{ ID "\n" ID ID ID ID "\n", NULL, "the run's file `signer` is damaged" },
		{ ID ID ID ID ID ID ID ID, NULL, "the run's file `signer` is damaged" },
		{ ID ID ID ID ID ID ID ID "0", NULL,
		  "cannot read the run's folder: File too large" },
		{ ID "\nSOCKET\n", "open signer", "cannot read the run's folder: Input*" },
		{ ID "\nSOCKET\n", "open events", "cannot open the run's events.jsonl: Input*" },
		{ ID "\nSOCKET\n", "sendmsg", "cannot talk to the signer: Input*" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		write_note(rows[i][0]);
		pretend_start(mark_gap);
		pretend_fail(rows[i][1], 0);
		EXPECT(!pretend_run(0) && result != ERR_NONE);
		EXPECT_TEXT(why.text, "%s", rows[i][2]);
	}
}

Test(link, closing_ends_a_signer_that_is_stuck)
{
	const pid_t pid = fork();

	if (pid == 0) {
		(void)sleep(60);
		_exit(0);
	}
	pretend.is_on = false;
	link_to.pid = pid;
	signer_link_close(&link_to);

	const bool was_left = kill(pid, 0) == 0;

	if (was_left)
		(void)kill(pid, SIGKILL);
	EXPECT(!was_left && link_to.pid == 0);
}

Test(link, any_of_its_descriptors_may_be_number_0)
{
	for (size_t passes = 0; passes == 0 || *pretend.failed; passes++) {
		pretend_begin();
		pretend_fail(PRETEND_ZERO, passes);
		OK(signer_link_start("socket", &why, &link_to));
		accept_caller();
		OK(open_run(-1));
		pretend_fail(NULL, 0);
		(void)heard(SIGNER_OPEN);
		EXPECT(is_file(signer.fds[2], RECORD_EVENTS));
		expect_nothing_left();
	}
	for (size_t passes = 0; passes < 4; passes++) {
		pretend_begin();
		if (passes == 3)
			folder = dup2(folder, 0);
		pretend_start(mark_gap);
		pretend_fail(passes < 3 ? PRETEND_ZERO : NULL, passes);
		EXPECT(pretend_run(0));
		accept_caller();
		(void)heard(SIGNER_REQUEST);
		EXPECT(signer.fd_count == 1 && is_file(signer.fds[0], RECORD_EVENTS));
		channel_fini(&signer);
		EXPECT(!pretend_run(0));
	}
}
