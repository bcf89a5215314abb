#include "path/resolver.h"

#include "base/fd.h"
#include "path/protocol.h"
#include "path/socket_address.h"
#include "wire/dns_records.h"
#include "wire/hosts_file.h"

#include <sys/select.h>

/* The calls that replace ares_query() came after Debian 12. */
#define CARES_NO_DEPRECATED
#include <ares.h>
#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <unistd.h>

/* Newer versions keep answers for up to an hour, unless given this option with a time of 0. */
#ifndef ARES_OPT_QUERY_CACHE
#define ARES_OPT_QUERY_CACHE 0
#endif

enum {
	MAX_LOOKUPS = 16384,
	MAX_SOCKETS = 64,
	FIRST_TRY_MS = 2000,
	TRIES = 3,
	TOO_LONG = -1, /* beside the statuses of c-ares */
};

struct resolver {
	const struct route *route;
	ares_channel ares;
	struct event *timer, *sockets[MAX_SOCKETS];
	struct buf hosts;
	size_t lookups;
	struct lookup *interrupted; /* by a change of servers */
};

struct lookup {
	struct resolver *resolver;
	struct host host;
	struct wake wake;
	bool ended, abandoned;
	int status, seconds;
	uint16_t type, record_count; /* the type is 0 for addresses */
	struct buf records;
	struct lookup *next_interrupted;
	struct addresses addresses;
};

static void arm_timer(struct resolver *resolver)
{
	struct timeval wait;

	if (ares_timeout(resolver->ares, NULL, &wait))
		(void)event_add(resolver->timer, &wait);
}

static void on_event(evutil_socket_t fd, short what, void *context)
{
	struct resolver *resolver = context;

	ares_process_fd(resolver->ares, what & EV_READ ? fd : ARES_SOCKET_BAD,
			what & EV_WRITE ? fd : ARES_SOCKET_BAD);
	arm_timer(resolver);
}

/* A socket that cannot be watched only makes its lookups time out. */
static void on_socket_change(void *context, ares_socket_t fd, int reads, int writes)
{
	struct resolver *resolver = context;
	const short what = (short)((reads ? EV_READ : 0) | (writes ? EV_WRITE : 0));
	struct event **vacant = NULL;

	for (size_t i = 0; i < MAX_SOCKETS; i++) {
		struct event **slot = &resolver->sockets[i];

		if (*slot && event_get_fd(*slot) == fd) {
			event_free(*slot);
			*slot = NULL;
		}
		if (!*slot)
			vacant = slot;
	}
	if (what && vacant &&
	    (*vacant = event_new(resolver->route->loop, fd, what | EV_PERSIST, on_event, resolver)))
		(void)event_add(*vacant, NULL);
}

static ares_socket_t make_socket(int family, int type, UNUSED int protocol, void *context)
{
	const struct route *route = ((const struct resolver *)context)->route;

	return route->ops->socket(route, family, type);
}

static int close_socket(ares_socket_t fd, UNUSED void *context)
{
	return close(fd);
}

static int connect_socket(ares_socket_t fd, const struct sockaddr *to, ares_socklen_t len,
			  UNUSED void *context)
{
	return connect(fd, to, len);
}

static ares_ssize_t receive(ares_socket_t fd, void *room, size_t size, int flags,
			    struct sockaddr *from, ares_socklen_t *from_len, UNUSED void *context)
{
	return recvfrom(fd, room, size, flags, from, from_len);
}

static ares_ssize_t send_parts(ares_socket_t fd, const struct iovec *parts, int count,
			       UNUSED void *context)
{
	return writev(fd, parts, count);
}

/* c-ares takes all five or none. */
static const struct ares_socket_functions by_route = { make_socket, close_socket, connect_socket,
						       receive, send_parts };

static int use_servers(ares_channel ares, const struct addresses *servers)
{
	struct ares_addr_node nodes[ADDRESSES_MAX] = { 0 };

	for (size_t i = 0; i < servers->count; i++) {
		nodes[i].next = i + 1 < servers->count ? &nodes[i + 1] : NULL;
		nodes[i].family = servers->items[i].len == 4 ? AF_INET : AF_INET6;
		memcpy(&nodes[i].addr, servers->items[i].bytes, servers->items[i].len);
	}
	return ares_set_servers(ares, nodes);
}

static err_t configure(struct resolver *resolver, struct why *why)
{
	static char dns_only[] = "b";
	struct ares_options options = {
		.flags = ARES_FLAG_NOSEARCH | ARES_FLAG_NOALIASES,
		.timeout = FIRST_TRY_MS,
		.tries = TRIES,
		.lookups = dns_only,
		.sock_state_cb = on_socket_change,
		.sock_state_cb_data = resolver,
	};

	if (fd_read_file(AT_FDCWD, "/etc/hosts", PATH_MAX_HOSTS_BYTES, &resolver->hosts) &&
	    errno != ENOENT)
		return FAIL_SYS(why, "cannot read /etc/hosts");
	resolver->timer = evtimer_new(resolver->route->loop, on_event, resolver);
	if (!resolver->timer)
		return FAIL_MEMORY(why);

	int status = ares_init_options(&resolver->ares, &options,
				       ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES |
					       ARES_OPT_LOOKUPS | ARES_OPT_DOMAINS |
					       ARES_OPT_SOCK_STATE_CB | ARES_OPT_QUERY_CACHE);

	if (status == ARES_SUCCESS && resolver->route->names)
		status = use_servers(resolver->ares, &resolver->route->names->servers);
	if (status != ARES_SUCCESS)
		return FAIL(why, ERR_SYS, "cannot set up the resolver: %s", ares_strerror(status));
	ares_set_socket_functions(resolver->ares, &by_route, resolver);
	return ERR_NONE;
}

err_t resolver_new(const struct route *route, struct why *why, struct resolver **out)
{
	struct resolver *resolver = calloc(1, sizeof *resolver);

	if (!resolver)
		return FAIL_MEMORY(why);
	resolver->route = route;

	const err_t err = configure(resolver, why);

	if (err == ERR_NONE) {
		*out = resolver;
		return ERR_NONE;
	}
	if (resolver->timer)
		event_free(resolver->timer);
	buf_fini(&resolver->hosts);
	free(resolver);
	return err;
}

/* Addresses past the limit are neither judged nor dialled. */
static void keep(struct addresses *addresses, const struct address *address)
{
	for (size_t i = 0; i < addresses->count; i++)
		if (address_equal(&addresses->items[i], address))
			return;
	if (addresses->count < ADDRESSES_MAX)
		addresses->items[addresses->count++] = *address;
}

static void on_hosts_line(struct cursor text, void *addresses)
{
	struct address address;

	if (address_parse(text, &address) == ERR_NONE)
		keep(addresses, &address);
}

static void read_answer(struct lookup *lookup, const struct ares_addrinfo *answer)
{
	struct address address;
	uint16_t port;

	for (const struct ares_addrinfo_cname *alias = answer->cnames; alias; alias = alias->next)
		lookup->seconds = MIN(alias->ttl, lookup->seconds);
	for (const struct ares_addrinfo_node *node = answer->nodes; node; node = node->ai_next) {
		lookup->seconds = MIN(node->ai_ttl, lookup->seconds);
		if (socket_address_read(node->ai_addr, node->ai_addrlen, &address, &port) ==
		    ERR_NONE)
			keep(&lookup->addresses, &address);
	}
}

static bool was_interrupted(struct lookup *lookup, int status)
{
	if (status != ARES_ECANCELLED)
		return false;
	lookup->next_interrupted = lookup->resolver->interrupted;
	lookup->resolver->interrupted = lookup;
	return true;
}

static void end(struct lookup *lookup, int status)
{
	lookup->resolver->lookups--;
	lookup->ended = true;
	lookup->status = status;
	if (lookup->abandoned)
		lookup_free(lookup);
	else if (lookup->wake.call)
		lookup->wake.call(lookup->wake.context);
}

static void on_answer(void *context, int status, UNUSED int timeouts, struct ares_addrinfo *answer)
{
	if (answer) {
		read_answer(context, answer);
		ares_freeaddrinfo(answer);
	}
	if (!was_interrupted(context, status))
		end(context, status);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): c-ares gives the type. */
static void on_records(void *context, int status, UNUSED int timeouts, unsigned char *reply,
		       int len)
{
	struct lookup *lookup = context;
	const err_t err = status == ARES_SUCCESS
				  ? dns_read_records(cursor_of(reply, (size_t)len), lookup->type,
						     &lookup->records, &lookup->record_count)
				  : ERR_NONE;

	if (!was_interrupted(lookup, status))
		end(lookup, err == ERR_NONE ? status : err == ERR_LIMIT ? TOO_LONG : ARES_EBADRESP);
}

static void ask_servers(struct lookup *lookup)
{
	const struct ares_addrinfo_hints hints = { .ai_flags = ARES_AI_NOSORT,
						   .ai_family = AF_UNSPEC,
						   .ai_socktype = SOCK_STREAM };
	struct resolver *resolver = lookup->resolver;

	if (lookup->type)
		ares_query(resolver->ares, lookup->host.text, DNS_CLASS_IN, lookup->type,
			   on_records, lookup);
	else
		ares_getaddrinfo(resolver->ares, lookup->host.text, NULL, &hints, on_answer,
				 lookup);
	arm_timer(resolver);
}

struct lookup *lookup_start_records(struct resolver *resolver, const struct host *host,
				    uint16_t type, struct wake wake)
{
	struct lookup *lookup = resolver->lookups < MAX_LOOKUPS ? calloc(1, sizeof *lookup) : NULL;

	if (!lookup)
		return NULL;
	lookup->resolver = resolver;
	lookup->host = *host;
	lookup->type = type;
	lookup->seconds = INT_MAX;
	if (type == 0)
		hosts_file_find(buf_view(&resolver->hosts), host->text, on_hosts_line,
				&lookup->addresses);
	lookup->ended = lookup->addresses.count > 0;
	if (lookup->ended)
		return lookup;
	resolver->lookups++;
	ask_servers(lookup);
	/* Only now, since c-ares may answer from within that call. */
	lookup->wake = wake;
	return lookup;
}

struct lookup *lookup_start(struct resolver *resolver, const struct host *host, struct wake wake)
{
	return lookup_start_records(resolver, host, 0, wake);
}

err_t resolver_take_hosts(struct resolver *resolver, struct cursor body)
{
	buf_fini(&resolver->hosts);
	buf_add_cursor(&resolver->hosts, body);
	return buf_status(&resolver->hosts);
}

err_t resolver_take_servers(struct resolver *resolver, struct cursor body)
{
	AUTO_STRINGS struct strings texts = { 0 };
	struct addresses servers = { 0 };

	if (resolver->route->names)
		return ERR_NONE;
	TRY(strings_get(&body, &texts));
	for (size_t i = 0; i < texts.count; i++)
		on_hosts_line(cursor_of_text(texts.items[i]), &servers);
	/* resolv.conf(5): with none, the local machine is asked. */
	if (servers.count == 0)
		servers.items[servers.count++] = socket_address_loopback(AF_INET);
	ares_cancel(resolver->ares);

	const int status = use_servers(resolver->ares, &servers);

	while (resolver->interrupted) {
		struct lookup *lookup = resolver->interrupted;

		resolver->interrupted = lookup->next_interrupted;
		ask_servers(lookup);
	}
	return status == ARES_SUCCESS ? ERR_NONE : ERR_SYS;
}

bool lookup_records(const struct lookup *lookup, struct finding *out)
{
	const int status = lookup->status;

	if (!lookup->ended)
		return false;
	out->kind = status == ARES_SUCCESS || status == ARES_ENODATA ? FOUND_RECORDS
		    : status == ARES_ENOTFOUND                       ? FOUND_NO_NAME
								     : FOUND_FAILURE;
	out->count = lookup->record_count;
	out->bytes = out->kind != FOUND_FAILURE ? buf_view(&lookup->records)
		     : status == TOO_LONG       ? cursor_of_text("the records are too long")
						: cursor_of_text(ares_strerror(status));
	return true;
}

err_t lookup_result(const struct lookup *lookup, struct why *why, struct addresses *out,
		    uint32_t *seconds)
{
	if (!lookup->ended)
		return ERR_SHORT;
	if (lookup->addresses.count == 0) {
		const int status = lookup->status ? lookup->status : ARES_ENODATA;

		*seconds = status == ARES_ENOTFOUND || status == ARES_ENODATA;
		return FAIL(why, ERR_SYS, "cannot resolve %s: %s", lookup->host.text,
			    ares_strerror(status));
	}
	*out = lookup->addresses;
	*seconds = (uint32_t)MAX(lookup->seconds, 0);
	return ERR_NONE;
}

void lookup_free(struct lookup *lookup)
{
	if (lookup && !lookup->ended) {
		lookup->abandoned = true;
	} else if (lookup) {
		buf_fini(&lookup->records);
		free(lookup);
	}
}
