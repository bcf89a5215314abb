/* The service that takes many callers at once. */
#include "tests/signer/served.h"

#include <stdio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static struct sockaddr_un address = { .sun_family = AF_UNIX };
static int listener, kept_stderr, said;
static struct why why;
static err_t result;

static void serve_all(void)
{
	result = signer_serve_all(&served.store, listener, &why);
}

static void begin(void)
{
	served_begin_as_service();
	served.counts_children = true;
	(void)snprintf(address.sun_path, sizeof address.sun_path, "%s/socket", served.state);
	listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	cr_assert(!bind(listener, (struct sockaddr *)&address, sizeof address) &&
		  !listen(listener, 8));
	kept_stderr = dup(STDERR_FILENO);
	said = file_holding(BYTES(""));
	cr_assert_geq(dup2(said, STDERR_FILENO), 0);
	pretend_start(serve_all);
}

/* Gives what the service said. */
static const char *end(void)
{
	static char text[1024];

	pretend_fail("poll", 0);
	cr_assert_not(pretend_run(0));
	cr_expect(result == ERR_SYS && strstr(why.text, "cannot wait for callers"));
	cr_assert_geq(pread(said, text, sizeof text - 1, 0), 0);
	cr_assert_geq(dup2(kept_stderr, STDERR_FILENO), 0);
	fd_drop(&kept_stderr);
	fd_drop(&said);
	fd_drop(&listener);
	served_end();
	return text;
}

static bool is_served(uid_t uid)
{
	AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	const pid_t before = served.children;

	served.caller_uid = uid;
	return connect(fd, (struct sockaddr *)&address, sizeof address) == 0 && pretend_run(0) &&
	       served.children > before;
}

Test(service, it_takes_256_callers_of_a_user_and_1024_in_all)
{
	begin();
	cr_expect(pretend_run(0) && pretend_wait_ms() > 1000, "it has nobody to wait for");
	for (uid_t uid = 1; uid <= 4; uid++) {
		for (int caller = 0; caller < 256; caller++)
			cr_assert(is_served(uid));
		cr_expect_not(is_served(uid < 4 ? uid : 5));
	}
	cr_expect_eq(pretend_wait_ms(), 1000);

	/* The first caller of all, and then the last, which has taken its place. */
	served.ended_child = 1;
	cr_expect(pretend_run(1000) && !is_served(4));
	served.ended_child = 1024;
	cr_expect(is_served(1) && is_served(4));
	EXPECT_WHOLE(end(), "postern: refused uid 1: at most 256 callers a user and 1024 in all\n"
			    "postern: refused uid 2: at most 256 callers a user and 1024 in all\n"
			    "postern: refused uid 3: at most 256 callers a user and 1024 in all\n"
			    "postern: refused uid 5: at most 256 callers a user and 1024 in all\n"
			    "postern: refused uid 4: at most 256 callers a user and 1024 in all\n");
}

Test(service, a_caller_that_it_cannot_take_does_not_end_it)
{
	begin();

	const uint64_t before_ms = pretend.now_ms;

	pretend_fail("getsockopt", 0);
	cr_expect_not(is_served(1));
	cr_expect_eq(pretend.now_ms - before_ms, 100, "it does not spin");
	pretend_fail("fork", 0);
	cr_expect_not(is_served(1));
	cr_expect_gt(pretend_wait_ms(), 1000);
	cr_expect(is_served(1));
	EXPECT_WHOLE(end(), "postern: refused uid 1: Input/output error\n");
}

Test(service, a_caller_is_served_by_a_child_that_cannot_outlive_it_or_take_other_callers)
{
	struct channel caller;
	struct message answer;
	int status;

	begin();
	served.counts_children = false;
	served.listener = listener;
	channel_init(&caller, socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), 4096);
	cr_assert_eq(connect(caller.fd, (struct sockaddr *)&address, sizeof address), 0);
	signer_request_put(&caller, &(struct signer_request){ .purpose = PURPOSE_KEY });
	OK(channel_flush(&caller));
	cr_assert(pretend_run(0));
	served.counts_children = true;
	cr_assert(wait(&status) > 0 && status == 0);
	cr_expect(channel_await(&caller, 0, &answer) == ERR_NONE && answer.type == SIGNER_GRANTED);
	channel_fini(&caller);
	EXPECT_WHOLE(end(), "");
}

Test(service, it_does_not_start_or_serve_unless_it_can_be_confined)
{
	served_begin_as_service();
	OK(signer_check_confinement(&served.store, &why));
	pretend_fail("confine signer", 0);
	cr_expect_neq(signer_check_confinement(&served.store, &why), ERR_NONE);
	served_request((struct signer_request){ .purpose = PURPOSE_KEY });
	EXPECT_AFTER(0, "> supervisor: hung up\n");
	served_end();
}
