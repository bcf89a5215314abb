#include "path/route.h"

#include "path/dial.h"
#include "path/proxy_check.h"
#include "path/resolver.h"

#include <sys/socket.h>

static err_t open_resolver(struct route *route, struct why *why)
{
	return resolver_new(route, why, &route->resolver);
}

static int machine_socket(UNUSED const struct route *route, int family, int type)
{
	return socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

const struct path_ops *path_ops_of(enum path_kind kind)
{
	static const struct path_ops direct = { open_resolver, NULL, machine_socket, dial_direct,
						NULL };
	static const struct path_ops proxy = { open_resolver, proxy_check, machine_socket,
					       dial_through_proxy, NULL };

	switch (kind) {
	case PATH_DIRECT:
		return &direct;
	case PATH_SOCKS5:
	case PATH_HTTP:
		return &proxy;
	case PATH_WIREGUARD:
		return NULL;
	}
	err_abort(__FILE__, __LINE__, "a known kind of path");
}
