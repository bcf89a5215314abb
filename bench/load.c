/*
 * The benchmark's client. It prints one JSON object.
 *
 *   load start COUNT COMMAND...                     run COMMAND that often, one after another
 *   load fetch COUNT AT_ONCE HOST PATH [PROXY_PORT] a connection for each GET, to port 80
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MAX_COUNT = 1000000, MAX_AT_ONCE = 1024, STALL_MS = 60000, READ_BYTES = 1 << 20 };
enum { END_OF_HEAD = 0x0d0a0d0a };

struct tally {
	size_t done, failures;
	uint64_t bytes;
	double *microseconds;
};

struct fetch {
	enum { CONNECTING, TUNNELLING, READING } stage;
	int fd;
	uint32_t last_four;
	double began;
	uint64_t bytes, expected_bytes;
};

struct client {
	int epoll;
	const struct addrinfo *peer;
	char *tunnel, *request; /* tunnel is NULL without a proxy */
	char *buffer;
	struct tally *tally;
};

static double now_microseconds(void)
{
	struct timespec now;

	(void)clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static size_t parse_count(const char *text, size_t most)
{
	char *end = NULL;
	const unsigned long count = strtoul(text, &end, 10);

	if (*end || count < 1 || count > most)
		errx(2, "%s is not a number from 1 to %zu", text, most);
	return count;
}

static void note(struct tally *tally, double began, bool ok)
{
	tally->microseconds[tally->done++] = now_microseconds() - began;
	tally->failures += !ok;
}

static void run_starts(size_t count, char **command, struct tally *tally)
{
	posix_spawn_file_actions_t quiet;

	if (posix_spawn_file_actions_init(&quiet) ||
	    posix_spawn_file_actions_addopen(&quiet, STDOUT_FILENO, "/dev/null", O_WRONLY, 0))
		errx(1, "out of memory");
	while (tally->done < count) {
		const double began = now_microseconds();
		int status = -1;
		pid_t pid;

		if (posix_spawnp(&pid, command[0], &quiet, NULL, command, environ) == 0)
			(void)waitpid(pid, &status, 0);
		note(tally, began, status == 0);
	}
	(void)posix_spawn_file_actions_destroy(&quiet);
}

static void watch(const struct client *client, struct fetch *fetch, int how, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.ptr = fetch };

	if (epoll_ctl(client->epoll, how, fetch->fd, &event) < 0)
		err(1, "epoll_ctl");
}

/* A connection that fails at once shows as an error on the first write. */
static void begin(const struct client *client, struct fetch *fetch)
{
	*fetch = (struct fetch){ .began = now_microseconds() };
	fetch->fd = socket(client->peer->ai_family, SOCK_STREAM | SOCK_NONBLOCK, 0);
	if (fetch->fd < 0)
		err(1, "socket");
	(void)connect(fetch->fd, client->peer->ai_addr, client->peer->ai_addrlen);
	watch(client, fetch, EPOLL_CTL_ADD, EPOLLOUT);
}

static bool send_text(const struct fetch *fetch, const char *text)
{
	return send(fetch->fd, text, strlen(text), MSG_NOSIGNAL) == (ssize_t)strlen(text);
}

/* The size of the whole reply, from its head. 0 unless the status is 200. */
static uint64_t reply_bytes(const char *head)
{
	static const char field[] = "\r\nContent-Length: ";
	const char *length = strstr(head, field), *end = strstr(head, "\r\n\r\n");

	if (!end || !length || strncmp(head + strlen("HTTP/1.x"), " 200 ", 5) != 0)
		return 0;
	return (uint64_t)(end - head) + 4 + strtoull(length + strlen(field), NULL, 10);
}

/* False once the fetch is over, for better or worse. */
static bool advance(const struct client *client, struct fetch *fetch)
{
	if (fetch->stage == CONNECTING) {
		fetch->stage = client->tunnel ? TUNNELLING : READING;
		watch(client, fetch, EPOLL_CTL_MOD, EPOLLIN);
		return send_text(fetch, client->tunnel ? client->tunnel : client->request);
	}

	const ssize_t n = read(fetch->fd, client->buffer, READ_BYTES);

	if (n <= 0)
		return n < 0 && errno == EAGAIN;
	client->buffer[n] = '\0';
	if (fetch->stage == TUNNELLING) {
		/* A proxy may write its reply in pieces. */
		for (ssize_t i = 0; i < n; i++)
			fetch->last_four = fetch->last_four << 8 | (uint8_t)client->buffer[i];
		if (fetch->last_four != END_OF_HEAD)
			return true;
		fetch->stage = READING;
		return send_text(fetch, client->request);
	}
	if (fetch->bytes == 0)
		fetch->expected_bytes = reply_bytes(client->buffer);
	fetch->bytes += (uint64_t)n;
	return true;
}

static void run_fetches(const struct client *client, size_t count, size_t at_once)
{
	static struct fetch fetches[MAX_AT_ONCE];
	struct epoll_event events[MAX_AT_ONCE];
	size_t begun = 0;

	while (begun < at_once && begun < count)
		begin(client, &fetches[begun++]);
	while (client->tally->done < count) {
		const int ready = epoll_wait(client->epoll, events, MAX_AT_ONCE, STALL_MS);

		if (ready <= 0)
			errx(1, "nothing came for %d ms", STALL_MS);
		for (int i = 0; i < ready; i++) {
			struct fetch *fetch = events[i].data.ptr;

			if (advance(client, fetch))
				continue;
			(void)close(fetch->fd);
			note(client->tally, fetch->began,
			     fetch->bytes > 0 && fetch->bytes == fetch->expected_bytes);
			client->tally->bytes += fetch->bytes;
			if (begun++ < count)
				begin(client, fetch);
		}
	}
}

static struct client prepare(const char *host, const char *path, const char *proxy_port,
			     struct tally *tally)
{
	const struct addrinfo hints = { .ai_family = AF_INET, .ai_socktype = SOCK_STREAM };
	struct client client = { epoll_create1(0), .buffer = malloc(READ_BYTES + 1),
				 .tally = tally };
	struct addrinfo *peer;

	if (getaddrinfo(proxy_port ? "127.0.0.1" : host, proxy_port ? proxy_port : "80", &hints,
			&peer) != 0)
		errx(1, "cannot resolve %s", host);
	client.peer = peer;
	if (client.epoll < 0 || !client.buffer ||
	    asprintf(&client.request, "GET %s HTTP/1.1\r\nHost: %s\r\nConnection: close\r\n\r\n",
		     path, host) < 0 ||
	    (proxy_port && asprintf(&client.tunnel, "CONNECT %s:80 HTTP/1.1\r\nHost: %s:80\r\n\r\n",
				    host, host) < 0))
		err(1, "cannot prepare");
	return client;
}

static int compare(const void *a, const void *b)
{
	const double left = *(const double *)a, right = *(const double *)b;

	return (left > right) - (left < right);
}

int main(int argc, char **argv)
{
	const bool starts = argc > 3 && strcmp(argv[1], "start") == 0;
	static double microseconds[MAX_COUNT];
	struct tally tally = { .microseconds = microseconds };
	static struct client client;

	if (!starts && (argc < 6 || strcmp(argv[1], "fetch") != 0))
		errx(2,
		     "usage: load start COUNT COMMAND... | fetch COUNT AT_ONCE HOST PATH [PORT]");
	if (!starts)
		client = prepare(argv[4], argv[5], argv[6], &tally);

	const size_t count = parse_count(argv[2], MAX_COUNT);
	const double began = now_microseconds();

	if (starts)
		run_starts(count, argv + 3, &tally);
	else
		run_fetches(&client, count, parse_count(argv[3], MAX_AT_ONCE));

	const double seconds = (now_microseconds() - began) / 1e6;

	qsort(microseconds, count, sizeof *microseconds, compare);
	printf("{\"count\":%zu,\"failures\":%zu,\"bytes\":%llu,\"seconds\":%.6f,"
	       "\"median_us\":%.1f,\"p99_us\":%.1f}\n",
	       count, tally.failures, (unsigned long long)tally.bytes, seconds,
	       microseconds[count / 2], microseconds[count * 99 / 100]);
	return 0;
}
