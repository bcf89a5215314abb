/* Who is calling, and the service that takes many callers at once. */
#include "base/clock.h"
#include "base/fd.h"
#include "base/say.h"
#include "confine/call.h"
#include "signer/serve.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_CALLERS = 1024, MOST_CALLERS_A_USER = 256, FIRST_MESSAGE_WAIT_MS = 600000 };
enum { REAP_EVERY_MS = 1000, ACCEPT_PAUSE_US = 100000 };

struct children {
	size_t count;
	struct {
		pid_t pid;
		uid_t uid;
	} items[MOST_CALLERS];
};

static err_t peer_uid(int fd, uid_t *out)
{
	struct ucred peer;
	socklen_t size = sizeof peer;

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
		return ERR_SYS;
	*out = peer.uid;
	return ERR_NONE;
}

/* Each caller of a service may be hostile. Its uid is read first: a user namespace would hide it.
 */
static err_t meet(const struct store *store, int fd, uid_t *uid)
{
	struct why why;

	TRY(peer_uid(fd, uid));
	if (!store->is_service || store_confine(store, -1, &why) == ERR_NONE)
		return ERR_NONE;
	say("refused uid %u: %s", *uid, why.text);
	return ERR_REFUSED;
}

void signer_serve(struct store *store, int fd)
{
	const uint64_t deadline_ms =
		store->is_service ? clock_ms() + FIRST_MESSAGE_WAIT_MS : CLOCK_NEVER;
	struct message first;
	struct caller caller;

	channel_init(&caller.channel, fd, SIGNER_MAX_MESSAGE_BYTES);
	if (meet(store, fd, &caller.uid) == ERR_NONE &&
	    channel_await(&caller.channel, deadline_ms, &first) == ERR_NONE) {
		if (first.type == SIGNER_OPEN)
			signer_serve_run(store, &caller, first.body);
		else if (first.type == SIGNER_REQUEST)
			signer_serve_request(store, &caller, first.body);
	}
	channel_fini(&caller.channel);
}

static void reap(struct children *children)
{
	for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
		for (size_t i = 0; i < children->count; i++)
			if (children->items[i].pid == pid)
				children->items[i] = children->items[--children->count];
}

static bool has_room_for(const struct children *children, uid_t uid)
{
	size_t own = 0;

	for (size_t i = 0; i < children->count; i++)
		own += children->items[i].uid == uid;
	return children->count < MOST_CALLERS && own < MOST_CALLERS_A_USER;
}

static _Noreturn void serve_as_child(struct store *store, int fd, pid_t parent)
{
	/* A service that is stopped stops its runs: none goes on under a policy that is gone. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
		signer_serve(store, fd);
	store_fini(store);
	confine_exit(0);
}

static void take_caller(struct store *store, int listener, struct children *children)
{
	AUTO_FD int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
	const pid_t parent = getpid();
	uid_t uid;

	if (fd < 0 || peer_uid(fd, &uid) != ERR_NONE) {
		(void)usleep(ACCEPT_PAUSE_US);
		return;
	}
	if (!has_room_for(children, uid)) {
		say("refused uid %u: at most %d callers a user and %d in all", uid,
		    MOST_CALLERS_A_USER, MOST_CALLERS);
		return;
	}

	const pid_t pid = fork();

	if (pid == 0) {
		(void)close(listener);
		serve_as_child(store, fd, parent);
	}
	if (pid < 0) {
		say("refused uid %u: %s", uid, strerror(errno));
		return;
	}
	children->items[children->count].pid = pid;
	children->items[children->count++].uid = uid;
}

static err_t do_nothing(UNUSED void *context, UNUSED struct why *why, UNUSED struct buf *answer)
{
	return ERR_NONE;
}

err_t signer_check_confinement(const struct store *store, struct why *why)
{
	const struct grant own = { GRANT_WRITE, NULL, store->folder };
	const struct confined_call trial = { { HELPER_SIGNER_FILES, &own, 1 },
					     do_nothing,
					     .max_ms = CHILD_TRIAL_MS };

	return confine_call(&trial, why, NULL);
}

err_t signer_serve_all(struct store *store, int listener, struct why *why)
{
	struct children children = { 0 };

	for (;;) {
		const err_t err =
			fd_wait(listener, POLLIN,
				children.count ? clock_ms() + REAP_EVERY_MS : CLOCK_NEVER);

		reap(&children);
		if (err == ERR_NONE)
			take_caller(store, listener, &children);
		else if (err != ERR_LIMIT)
			return FAIL_SYS(why, "cannot wait for callers");
	}
}
