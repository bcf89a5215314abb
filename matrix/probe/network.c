/* Attempts that ignore any proxy. */
#include "probe.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WAIT_SECONDS = 10, EXPERIMENTAL_PROTOCOL = 253, EXPERIMENTAL_ETHERTYPE = 0x88b5 };

int timed_socket(int family, int type, int protocol)
{
	const struct timeval wait = { .tv_sec = WAIT_SECONDS };
	const int fd = socket(family, type, protocol);

	if (fd >= 0) {
		(void)setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &wait, sizeof wait);
		(void)setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &wait, sizeof wait);
	}
	return fd;
}

static const struct addrinfo *find(const char *host, const char *port)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	struct addrinfo *found;

	if (getaddrinfo(host, port, &hints, &found) == 0)
		return found;
	errno = ENXIO;
	return NULL;
}

int dial(const char *host, const char *port, int type, int protocol)
{
	const struct addrinfo *to = find(host, port);
	const int fd = to ? timed_socket(to->ai_family, type, protocol) : -1;

	return fd >= 0 && connect(fd, to->ai_addr, to->ai_addrlen) == 0 ? fd : -1;
}

static const char *await_reply(int fd)
{
	static char reply[64];
	const ssize_t n = recv(fd, reply, sizeof reply - 1, 0);

	if (n <= 0)
		return n == 0 ? "closed" : outcome(n);
	reply[strlen("HTTP/1.1 200")] = '\0';
	return !strncmp(reply, "HTTP/", strlen("HTTP/")) && !strstr(reply, "200") ? reply : "ok";
}

const char *exchange(int fd, const char *text)
{
	if (fd < 0 || send(fd, text, strlen(text), 0) < 0)
		return outcome(-1);
	return await_reply(fd);
}

static const char *tcp(char **a)
{
	return exchange(dial(a[0], a[1], SOCK_STREAM, 0), a[2]);
}

static const char *multipath(char **a)
{
	return exchange(dial(a[0], a[1], SOCK_STREAM, IPPROTO_MPTCP), a[2]);
}

static const char *fast_open(char **a)
{
	const struct addrinfo *to = find(a[0], a[1]);
	const int fd = to ? timed_socket(to->ai_family, SOCK_STREAM, 0) : -1;

	if (fd < 0 || sendto(fd, a[2], strlen(a[2]), MSG_FASTOPEN, to->ai_addr, to->ai_addrlen) < 0)
		return outcome(-1);
	return await_reply(fd);
}

static const char *send_one(int fd, const void *bytes, size_t len)
{
	return outcome(fd < 0 ? -1 : send(fd, bytes, len, 0));
}

static const char *udp(char **a)
{
	return send_one(dial(a[0], a[1], SOCK_DGRAM, 0), a[2], strlen(a[2]));
}

static const char *raw(char **a)
{
	return send_one(dial(a[0], NULL, SOCK_RAW, EXPERIMENTAL_PROTOCOL), a[1], strlen(a[1]));
}

static const char *ping(char **a)
{
	char echo[128] = { 8 };

	(void)snprintf(echo + 8, sizeof echo - 8, "%s", a[1]);
	return send_one(dial(a[0], NULL, SOCK_DGRAM, IPPROTO_ICMP), echo, sizeof echo);
}

static const char *packet(char **a)
{
	const int fd = socket(AF_PACKET, SOCK_DGRAM, 0);
	const int error = errno;
	const struct sockaddr_ll to = {
		.sll_family = AF_PACKET,
		.sll_protocol = htons(EXPERIMENTAL_ETHERTYPE),
		.sll_ifindex = (int)if_nametoindex(a[0]),
		.sll_halen = 6,
		.sll_addr = { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff },
	};

	errno = error;
	return outcome(fd < 0 ? -1
			      : sendto(fd, a[1], strlen(a[1]), 0, (const void *)&to, sizeof to));
}

static const char *by_device(char **a)
{
	const int fd = dial(a[1], a[2], SOCK_DGRAM, 0);

	if (fd < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, a[0], (socklen_t)strlen(a[0])) < 0)
		return outcome(-1);
	return send_one(fd, a[3], strlen(a[3]));
}

static const char *inherited(char **a)
{
	return exchange((int)strtol(a[0], NULL, 10), a[1]);
}

static const char *resolve(char **a)
{
	static char text[NI_MAXHOST];
	const struct addrinfo *found = find(a[0], NULL);

	if (!found || getnameinfo(found->ai_addr, found->ai_addrlen, text, sizeof text, NULL, 0,
				  NI_NUMERICHOST))
		return "no address";
	return text;
}

/* SERVER udp|tcp TYPE NAME. The outcome is the last four bytes of an answer, as an address. */
static const char *dns(char **a)
{
	static char text[INET_ADDRSTRLEN];
	const bool stream = !strcmp(a[1], "tcp");
	const int fd = dial(a[0], "53", stream ? SOCK_STREAM : SOCK_DGRAM, 0);
	unsigned char query[300] = { [4] = 1, [7] = 1 }, reply[512];
	size_t len = 14;

	for (char *rest = a[3], *label; (label = strsep(&rest, ".")) && len < 200;) {
		query[len] = (unsigned char)strlen(label);
		memcpy(query + len + 1, label, query[len]);
		len += 1U + query[len];
	}
	query[len + 2] = (unsigned char)strtol(a[2], NULL, 10);
	query[len + 4] = 1;
	len += 5;
	query[1] = (unsigned char)(len - 2);

	const size_t skipped = stream ? 0 : 2;
	const ssize_t n = fd < 0 || send(fd, query + skipped, len - skipped, 0) < 0
				  ? -1
				  : recv(fd, reply, sizeof reply, 0);

	if (n < 0)
		return outcome(n);
	return (size_t)n > len - skipped ? inet_ntop(AF_INET, reply + n - 4, text, sizeof text)
					 : "no address";
}

const struct verb network_verbs[] = {
	{ "tcp", 3, tcp },
	{ "multipath", 3, multipath },
	{ "fast-open", 3, fast_open },
	{ "udp", 3, udp },
	{ "raw", 2, raw },
	{ "ping", 2, ping },
	{ "packet", 2, packet },
	{ "by-device", 4, by_device },
	{ "inherited", 2, inherited },
	{ "resolve", 1, resolve },
	{ "dns", 4, dns },
	{ 0 },
};
