#include "wall/netlink.h"

#include <errno.h>
#include <sys/socket.h>

err_t netlink_talk(int fd, const void *messages, size_t len, mnl_cb_t each, void *context)
{
	_Alignas(struct nlmsghdr) char reply[NETLINK_BUFFER_BYTES];
	bool answered = false;
	ssize_t n;

	if (send(fd, messages, len, 0) != (ssize_t)len)
		return ERR_SYS;
	while ((n = recv(fd, reply, sizeof reply, MSG_DONTWAIT)) > 0) {
		if (mnl_cb_run(reply, (size_t)n, 0, 0, each, context) == MNL_CB_ERROR)
			return ERR_SYS;
		answered = true;
	}
	return answered && errno == EAGAIN ? ERR_NONE : ERR_SYS;
}
