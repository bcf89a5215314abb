#include "tests/path/world.h"

#include "confine/confine.h"
#include "path/socket_address.h"
#include "tests/support/pretend_calls.h"

#include <netinet/tcp.h>

struct world world;

/* The path is not confined here: e2e:confine tests that. */
err_t confine_enter(const struct confinement *confinement, struct why *why)
{
	REQUIRE(confinement->helper == HELPER_PATH);
	return pretend_fails("confine", -1, NULL) ? FAIL(why, ERR_SYS, "unconfined") : ERR_NONE;
}

void confine_exit(int code)
{
	_exit(code);
}

STAND_IN(struct event *, event_new, struct event_base *loop, int fd, short what,
	 event_callback_fn call, void *context)
{
	return pretend_fails("event_new", -1, NULL)
		       ? NULL
		       : note_block(REAL(event_new)(loop, fd, what, call, context));
}

STAND_IN(void, event_free, struct event *event)
{
	forget_block(event);
	if (world.timer == event)
		world.timer = NULL;
	REAL(event_free)(event);
}

/* A timer runs out only when a test says so. */
STAND_IN(int, event_add, struct event *event, const struct timeval *wait)
{
	if (pretend_fails("event_add", -1, NULL))
		return -1;
	if (!wait)
		return REAL(event_add)(event, NULL);
	world.timer = event;
	world.timer_ms = wait->tv_sec * 1000 + wait->tv_usec / 1000;
	return 0;
}

STAND_IN(int, event_base_loop, struct event_base *loop, int flags)
{
	if (pretend_fails("event_base_loop", -1, NULL))
		return -1;
	if (!world.before_turn)
		return REAL(event_base_loop)(loop, flags);
	world.before_turn();
	return REAL(event_base_loop)(loop, EVLOOP_NONBLOCK | EVLOOP_ONCE) < 0 ? -1 : 0;
}

STAND_IN(ssize_t, recvfrom, int fd, void *room, size_t size, int flags, struct sockaddr *from,
	 socklen_t *len)
{
	if (from) {
		*len = world.newest.ss_family == AF_INET ? sizeof(struct sockaddr_in)
							 : sizeof(struct sockaddr_in6);
		memcpy(from, &world.newest, *len);
	}
	return REAL(recvfrom)(fd, room, size, flags, NULL, NULL);
}

static int option_of(int fd, int level, int option)
{
	int value = 0;

	(void)getsockopt(fd, level, option, &value, &(socklen_t){ sizeof value });
	return value;
}

static int connect_here(int fd, const struct sockaddr *to, socklen_t len)
{
	struct destination destination = { 0 };
	char text[DESTINATION_TEXT_SIZE];
	struct address address;
	int ends[2];

	REQUIRE(socket_address_read(to, len, &address, &destination.port) == ERR_NONE);
	REQUIRE(option_of(fd, SOL_SOCKET, SO_DOMAIN) == to->sa_family);
	REQUIRE(fcntl(fd, F_GETFL) & O_NONBLOCK);
	REQUIRE(destination.port == 53 || *pretend.failed ||
		(option_of(fd, SOL_TCP, TCP_NODELAY) &&
		 option_of(fd, SOL_TCP, TCP_NOTSENT_LOWAT) == 128 << 10));

	const uint8_t last = address.bytes[address.len - 1];
	const size_t used = strlen(world.dialled);

	host_from_address(&address, &destination.host);
	destination_format(&destination, text);
	(void)snprintf(world.dialled + used, sizeof world.dialled - used, "%s ", text);
	if (world.errors[last]) {
		errno = world.errors[last];
		return -1;
	}
	REQUIRE(socketpair(AF_UNIX, option_of(fd, SOL_SOCKET, SO_TYPE) | SOCK_NONBLOCK, 0, ends) ==
		0);
	fd_drop(&world.servers[last]);
	world.servers[last] = ends[1];
	memcpy(&world.newest, to, len);
	REQUIRE(dup2(ends[0], fd) == fd);
	return close(ends[0]);
}

static int socket_here(const struct route *route, int family, int type)
{
	errno = EAFNOSUPPORT;
	return family == world.absent_family
		       ? -1
		       : path_ops_of(PATH_DIRECT)->socket(route, family, type);
}

static struct path_ops ops;

static void use_ops(enum path_kind kind)
{
	ops = *path_ops_of(kind);
	ops.socket = socket_here;
	world.route.ops = &ops;
}

void world_begin(void)
{
	static struct event_base *loop;

	loop = loop ?: event_base_new();
	world = (struct world){ .route.loop = loop };
	memset(world.servers, -1, sizeof world.servers);
	use_ops(PATH_DIRECT);
	pretend_begin();
	pretend.connect = connect_here;
}

void world_use_proxy(enum path_kind kind, const char *user)
{
	world.path = (struct path){ kind, .proxy = destination_of("10.0.0.200:1080"),
				    .password = "word" };
	memcpy(world.path.user, user, strlen(user) + 1);
	world.route.path = &world.path;
	world.route.proxy_addresses = list_of("10.0.0.200");
	use_ops(kind);
}

void world_end(void)
{
	for (size_t i = 0; i < COUNT_OF(world.servers); i++)
		fd_drop(&world.servers[i]);
	pretend_end();
}

void world_turn(void)
{
	for (int turn = 0; turn < 4; turn++)
		REQUIRE(event_base_loop(world.route.loop, EVLOOP_NONBLOCK | EVLOOP_ONCE) >= 0);
}

void world_wake(UNUSED void *context)
{
	world.wakes++;
}

const char *world_dialled(void)
{
	static char text[sizeof world.dialled];

	memcpy(text, world.dialled, sizeof text);
	*world.dialled = '\0';
	return text;
}

const char *world_heard(uint8_t server)
{
	uint8_t bytes[1024];
	const ssize_t n = read(world.servers[server], bytes, sizeof bytes);

	return n == 0 ? "(closed)" : text_of(cursor_of(bytes, n < 0 ? 0 : (size_t)n));
}

void world_say(uint8_t server, const char *bytes)
{
	const struct cursor sent = bytes_of(bytes);

	EXPECT_NUMBER(send(world.servers[server], sent.at, sent.left, MSG_NOSIGNAL), sent.left);
	world_turn();
}

struct addresses list_of(const char *text)
{
	struct addresses list = { 0 };

	for (struct cursor rest = cursor_of_text(text); rest.left > 0;)
		OK(address_parse(cursor_field(&rest, ' '), &list.items[list.count++]));
	return list;
}

const char *text_of_list(const struct addresses *list)
{
	char address[ADDRESS_TEXT_SIZE];
	const char *text = "";

	for (size_t i = 0; i < list->count; i++) {
		address_format(&list->items[i], address);
		text = spelt("%s%s%s", text, i ? " " : "", address);
	}
	return text;
}

struct destination destination_of(const char *text)
{
	struct destination destination;
	struct why why;

	OK(destination_parse(cursor_of_text(text), 443, &why, &destination));
	return destination;
}

bool is_open(int fd)
{
	return fcntl(fd, F_GETFD) >= 0;
}
