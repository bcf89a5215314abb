#include "mediator/calls.h"

#include "base/fd.h"
#include "mediator/caller.h"
#include "wall/refusals.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

/* Our copy of the caller's. One more byte ends a path that fills it. */
struct peer {
	union {
		struct sockaddr any;
		struct sockaddr_un local;
		char bytes[sizeof(struct sockaddr_storage) + 1];
	};
	socklen_t len;
};

static struct outcome failure(int error)
{
	return (struct outcome){ .error = error };
}

static struct outcome refusal(size_t kind)
{
	return (struct outcome){ .error = refusals[kind].error, .refused = true, .kind = kind };
}

static int try_connect(int socket, const struct peer *peer)
{
	return connect(socket, &peer->any, peer->len) < 0 ? errno : 0;
}

static uint64_t send_timeout_ms(int socket)
{
	struct timeval limit = { 0 };

	(void)getsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, &(socklen_t){ sizeof limit });
	return (uint64_t)limit.tv_sec * 1000 + ((uint64_t)limit.tv_usec + 999) / 1000;
}

/* A job that makes the socket blocking again meanwhile can hold up only its own calls. */
static struct outcome connect_at_once(int socket, const struct peer *peer)
{
	const int flags = fcntl(socket, F_GETFL);

	if (flags < 0 || flags & O_NONBLOCK)
		return failure(try_connect(socket, peer));
	if (ioctl(socket, FIONBIO, &(int){ 1 }) < 0)
		return failure(errno);

	int error = try_connect(socket, peer);

	/* On loopback the handshake is over by now, and a second call gives its result. */
	if (error == EINPROGRESS)
		error = try_connect(socket, peer);
	(void)ioctl(socket, FIONBIO, &(int){ 0 });
	if (error != EALREADY && (error != EAGAIN || peer->any.sa_family != AF_UNIX))
		return failure(error);
	return (struct outcome){ .error = error == EALREADY ? EINPROGRESS : error,
				 .would_block = true,
				 .patience_ms = send_timeout_ms(socket) };
}

static bool has_path(const struct peer *peer)
{
	return peer->any.sa_family == AF_UNIX && peer->local.sun_path[0] != '\0';
}

/* What is connected to is the file that listen() noted, so no change of a link can matter. */
static struct outcome connect_by_file(const struct own_sockets *own, int socket, int file)
{
	struct stat status;

	if (fstat(file, &status) < 0)
		return failure(errno);

	const int held = own_sockets_find(own, &status);

	/* Servers such as tmux replace a file that nobody listens on, and must not replace another.
	 */
	if (held < 0)
		return own_sockets_knock(own, file) ? refusal(REFUSAL_OUTSIDE_SOCKET)
						    : failure(ECONNREFUSED);
	return connect_at_once(socket, &(struct peer){ .local = own_sockets_address(held),
						       .len = sizeof(struct sockaddr_un) });
}

/* If so, its number was not another thread's when we looked. */
static bool still_waits(int notify_fd, const struct seccomp_notif *call)
{
	return ioctl(notify_fd, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id) == 0;
}

static struct outcome make_connect(const struct own_sockets *own, int notify_fd,
				   const struct seccomp_notif *call, const struct caller *caller,
				   int socket)
{
	struct peer peer = { .bytes = "", .len = (socklen_t)call->data.args[2] };

	if (peer.len > sizeof(struct sockaddr_storage))
		return failure(EINVAL);
	if (caller_read(caller, call->data.args[1], peer.len, peer.bytes) < 0)
		return failure(errno);
	if (has_path(&peer) && peer.len > sizeof peer.local)
		return failure(EINVAL);

	const char *path = peer.bytes + offsetof(struct sockaddr_un, sun_path);
	AUTO_FD int file = has_path(&peer) ? caller_open_path(caller, path) : -1;

	if ((has_path(&peer) && file < 0) || !still_waits(notify_fd, call))
		return failure(errno);
	return file < 0 ? connect_at_once(socket, &peer) : connect_by_file(own, socket, file);
}

struct outcome calls_make(struct own_sockets *own, int notify_fd, const struct seccomp_notif *call)
{
	struct caller caller;

	if (caller_open((pid_t)call->pid, &caller) < 0)
		return failure(errno);

	AUTO_FD int pidfd = caller.pidfd;
	AUTO_FD int socket = caller_take(&caller, (int)call->data.args[0]);

	if (socket < 0)
		return errno == EPERM ? refusal(REFUSAL_UNREADABLE_CALLER) : failure(errno);
	if (call->data.nr == SYS_connect)
		return make_connect(own, notify_fd, call, &caller, socket);
	if (!still_waits(notify_fd, call))
		return failure(errno);
	return failure(own_sockets_listen(own, socket, (int)call->data.args[1]));
}
