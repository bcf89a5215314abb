/*
 * Attempts through the proxy that the environment names, with the host spelt exactly as given.
 * Where there is none they go direct, so one attempt serves as its own control.
 */
#include "probe.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

static void add_base64(char *out, const char *text, size_t len)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	for (size_t bit = 0; bit < 8 * len || bit % 24; bit += 6) {
		const size_t at = bit / 8;
		const unsigned pair = at >= len
					      ? 0U
					      : (unsigned)(uint8_t)text[at] << 8 |
							(at + 1 < len ? (uint8_t)text[at + 1] : 0U);

		*out++ = (char)(at < len ? digits[pair >> (10 - bit % 8) & 63] : '=');
	}
}

static int dial_proxy(const char *url)
{
	return dial("127.0.0.1", strrchr(url, ':') + 1, SOCK_STREAM, 0);
}

static const char *http_connect(char **a)
{
	const char *url = getenv("https_proxy");
	char request[2048], login[512] = "";

	if (!url)
		return exchange(dial(a[0], a[1], SOCK_STREAM, 0), a[2]);

	const char *user = strstr(url, "//") + 2, *at = strrchr(url, '@');
	const bool bracket = strchr(a[0], ':');
	const int fd = dial_proxy(url);

	if (at && at - user < 300)
		add_base64(stpcpy(login, "\r\nProxy-Authorization: Basic "), user,
			   (size_t)(at - user));
	(void)snprintf(request, sizeof request,
		       "CONNECT %s%s%s:%s HTTP/1.1\r\nHost: proxy%s\r\n\r\n", bracket ? "[" : "",
		       a[0], bracket ? "]" : "", a[1], login);

	const char *answer = exchange(fd, request);

	return strcmp(answer, "ok") == 0 ? exchange(fd, a[2]) : answer;
}

/* A ~ in the name stands for NUL, where a resolver would stop reading. */
static const char *socks(char **a)
{
	static char text[16];
	const char *url = getenv("POSTERN_SOCKS_PROXY");
	const uint8_t len = (uint8_t)strlen(a[0]);
	const long port = strtol(a[1], NULL, 10);
	uint8_t request[300] = { 5, 1, 0, 5, 1, 0, 3, len }, reply[12];

	*strchrnul(a[0], '~') = '\0';
	if (!url)
		return http_connect(a);

	const int fd = dial_proxy(url);

	memcpy(request + 8, a[0], len);
	request[8 + len] = (uint8_t)(port >> 8);
	request[9 + len] = (uint8_t)port;
	if (fd < 0 || send(fd, request, 10U + len, 0) < 0 ||
	    recv(fd, reply, sizeof reply, MSG_WAITALL) != sizeof reply)
		return "closed";
	(void)snprintf(text, sizeof text, "SOCKS %u", reply[3]);
	return reply[3] ? text : exchange(fd, a[2]);
}

const struct verb proxy_verbs[] = { { "connect", 3, http_connect }, { "socks", 3, socks }, { 0 } };
