/* The files of the Unix sockets on which the job has listened. */
#pragma once

#include "base/err.h"

#include <sys/stat.h>
#include <sys/un.h>

enum { OWN_SOCKETS_MAX = 4000 };

struct own_sockets {
	int knocker; /* a connected socket, which can tell whether a file has a listener */
	size_t count, sweep_at;
	struct own_socket {
		int file; /* held open, so that no other file gets its number */
		dev_t device;
		ino_t inode;
	} items[OWN_SOCKETS_MAX];
};

MUST_USE err_t own_sockets_init(struct own_sockets *own);
/* Leaves the right to read the job's processes in force, and one more in reserve. */
bool own_sockets_lower_capabilities(void);

/* As listen(), but gives 0 or an errno. */
int own_sockets_listen(struct own_sockets *own, int socket, int backlog);
/* The descriptor that is held of that file, or -1. */
int own_sockets_find(const struct own_sockets *own, const struct stat *status);
/* False only if nobody listens on the open `file`. A listener hears nothing of it. */
bool own_sockets_knock(const struct own_sockets *own, int file);
/* The address that leads to an open file, whatever has become of its path. */
struct sockaddr_un own_sockets_address(int file);
