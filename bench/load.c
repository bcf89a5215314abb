/*
 * The benchmark's client. It prints one JSON object.
 *
 *   load start COUNT COMMAND...                 run COMMAND that often, one after another
 *   load fetch COUNT AT_ONCE HOST PATH [PROXY]  a connection for each GET, to port 80
 *   load put COUNT BYTES HOST PATH [PROXY]      the same for a PUT of that size, one at a time
 *   load own COUNT unix|tcp                     connect to a server of its own, one at a time
 *
 * PROXY is a port of 127.0.0.1, and then perhaps a login in base64.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <sched.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/un.h>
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
	enum { CONNECTING, TUNNELLING, WRITING, READING } stage;
	int fd;
	uint32_t last_four;
	double began;
	uint64_t bytes, expected_bytes, sent_bytes;
};

struct client {
	int epoll;
	const struct addrinfo *peer;
	char *tunnel, *request; /* tunnel is NULL without a proxy */
	char *buffer;
	uint64_t body_bytes;
	struct tally *tally;
};

static double now_microseconds(void)
{
	struct timespec now;

	(void)clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

/* All that our processors have done, for whomever: a proxy, the origin and the kernel too. */
static double busy_microseconds(void)
{
	enum { IDLE = 3, IOWAIT = 4, STEAL = 7 };
	FILE *stat = fopen("/proc/stat", "re");
	char line[256], *at;
	cpu_set_t ours;
	double ticks = 0;

	if (!stat || sched_getaffinity(0, sizeof ours, &ours) < 0)
		err(1, "cannot read the processors' times");
	/* The first line is the sum. */
	for (bool first = true; fgets(line, sizeof line, stat) && !strncmp(line, "cpu", 3);
	     first = false) {
		const size_t number = strtoul(line + 3, &at, 10);

		for (int field = 0; !first && CPU_ISSET(number, &ours) && field < STEAL; field++) {
			const double value = (double)strtoull(at, &at, 10);

			ticks += field == IDLE || field == IOWAIT ? 0 : value;
		}
	}
	(void)fclose(stat);
	return ticks * 1e6 / (double)sysconf(_SC_CLK_TCK);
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

	/* So that helpers which outlive the command are waited for, and their costs counted. */
	if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || posix_spawn_file_actions_init(&quiet) ||
	    posix_spawn_file_actions_addopen(&quiet, STDOUT_FILENO, "/dev/null", O_WRONLY, 0))
		errx(1, "out of memory");
	while (tally->done < count) {
		const double began = now_microseconds();
		int status = -1;
		pid_t pid;

		if (posix_spawnp(&pid, command[0], &quiet, NULL, command, environ) == 0)
			(void)waitpid(pid, &status, 0);
		note(tally, began, status == 0);
		(void)alarm(STALL_MS / 1000);
		while (wait(NULL) > 0)
			continue;
		(void)alarm(0);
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

static bool send_request(const struct client *client, struct fetch *fetch)
{
	fetch->stage = client->body_bytes > 0 ? WRITING : READING;
	if (fetch->stage == WRITING)
		watch(client, fetch, EPOLL_CTL_MOD, EPOLLOUT);
	return send_text(fetch, client->request);
}

static bool send_body(const struct client *client, struct fetch *fetch)
{
	const uint64_t left = client->body_bytes - fetch->sent_bytes;
	const ssize_t n = send(fetch->fd, client->buffer, left < READ_BYTES ? left : READ_BYTES,
			       MSG_NOSIGNAL);

	if (n < 0)
		return errno == EAGAIN;
	fetch->sent_bytes += (uint64_t)n;
	if (fetch->sent_bytes == client->body_bytes) {
		fetch->stage = READING;
		watch(client, fetch, EPOLL_CTL_MOD, EPOLLIN);
	}
	return true;
}

/* The size of the whole reply, from its head. 0 unless the status is 200. */
static uint64_t reply_bytes(const char *head)
{
	static const char field[] = "\r\nContent-Length: ";
	const char *length = strcasestr(head, field), *end = strstr(head, "\r\n\r\n");

	if (!end || !length || strncmp(head + strlen("HTTP/1.x"), " 200 ", 5) != 0)
		return 0;
	return (uint64_t)(end - head) + 4 + strtoull(length + strlen(field), NULL, 10);
}

/* False once the fetch is over, for better or worse. */
static bool advance(const struct client *client, struct fetch *fetch)
{
	if (fetch->stage == CONNECTING) {
		fetch->stage = TUNNELLING;
		watch(client, fetch, EPOLL_CTL_MOD, EPOLLIN);
		return client->tunnel ? send_text(fetch, client->tunnel)
				      : send_request(client, fetch);
	}
	if (fetch->stage == WRITING)
		return send_body(client, fetch);

	const ssize_t n = read(fetch->fd, client->buffer, READ_BYTES);

	if (n <= 0)
		return n < 0 && errno == EAGAIN;
	client->buffer[n] = '\0';
	if (fetch->stage == TUNNELLING) {
		/* A proxy may write its reply in pieces. */
		for (ssize_t i = 0; i < n; i++)
			fetch->last_four = fetch->last_four << 8 | (uint8_t)client->buffer[i];
		return fetch->last_four != END_OF_HEAD || send_request(client, fetch);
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

/* `words` are HOST PATH [PORT [LOGIN]] and NULL. */
static struct client prepare(char **words, uint64_t body_bytes, struct tally *tally)
{
	const struct addrinfo hints = { .ai_family = AF_INET, .ai_socktype = SOCK_STREAM };
	const char *host = words[0], *port = words[2], *login = port ? words[3] : NULL;
	struct client client = { epoll_create1(0), .buffer = malloc(READ_BYTES + 1),
				 .body_bytes = body_bytes, .tally = tally };
	struct addrinfo *peer;
	char length[48] = "";

	if (getaddrinfo(port ? "127.0.0.1" : host, port ? port : "80", &hints, &peer) != 0)
		errx(1, "cannot resolve %s", host);
	client.peer = peer;
	if (body_bytes > 0)
		(void)snprintf(length, sizeof length, "Content-Length: %llu\r\n",
			       (unsigned long long)body_bytes);
	if (client.epoll < 0 || !client.buffer ||
	    asprintf(&client.request, "%s %s HTTP/1.1\r\nHost: %s\r\n%sConnection: close\r\n\r\n",
		     body_bytes > 0 ? "PUT" : "GET", words[1], host, length) < 0 ||
	    (port && asprintf(&client.tunnel, "CONNECT %s:80 HTTP/1.1\r\nHost: %s:80%s%s\r\n\r\n",
			      host, host, login ? "\r\nProxy-Authorization: Basic " : "",
			      login ? login : "") < 0))
		err(1, "cannot prepare");
	memset(client.buffer, 'x', READ_BYTES);
	return client;
}

static void run_own(size_t count, bool by_path, struct tally *tally)
{
	struct sockaddr_un path = { AF_UNIX, "load.socket" };
	struct sockaddr_in port = { .sin_family = AF_INET,
				    .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct sockaddr *address = by_path ? (struct sockaddr *)&path : (struct sockaddr *)&port;
	socklen_t len = by_path ? sizeof path : sizeof port;
	const int server = socket(address->sa_family, SOCK_STREAM, 0);

	if (bind(server, address, len) < 0 || listen(server, 1) < 0 ||
	    getsockname(server, address, &len) < 0)
		err(1, "cannot listen");
	while (tally->done < count) {
		const int client = socket(address->sa_family, SOCK_STREAM, 0);
		const double began = now_microseconds();
		const bool connected = connect(client, address, len) == 0;

		tally->microseconds[tally->done++] = now_microseconds() - began;
		tally->failures += !connected || close(accept(server, NULL, NULL)) < 0;
		(void)close(client);
	}
	if (by_path)
		(void)unlink(path.sun_path);
}

static int compare(const void *a, const void *b)
{
	const double left = *(const double *)a, right = *(const double *)b;

	return (left > right) - (left < right);
}

/* The peak is that of the largest command or helper, and the processor time that of all. */
static void print_tally(struct tally *tally, double seconds, double busy_us)
{
	struct rusage used = { 0 };

	(void)getrusage(RUSAGE_CHILDREN, &used);
	qsort(tally->microseconds, tally->done, sizeof *tally->microseconds, compare);
	printf("{\"count\":%zu,\"failures\":%zu,\"bytes\":%llu,\"seconds\":%.6f,"
	       "\"median_us\":%.1f,\"p99_us\":%.1f,\"cpu_us\":%ld,\"peak_kib\":%ld,"
	       "\"busy_us\":%.0f}\n",
	       tally->done, tally->failures, (unsigned long long)tally->bytes, seconds,
	       tally->microseconds[tally->done / 2], tally->microseconds[tally->done * 99 / 100],
	       (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1000000 + used.ru_utime.tv_usec +
		       used.ru_stime.tv_usec,
	       used.ru_maxrss, busy_us);
}

int main(int argc, char **argv)
{
	const bool starts = argc > 3 && strcmp(argv[1], "start") == 0;
	const bool uploads = argc > 5 && strcmp(argv[1], "put") == 0;
	const bool own = argc > 3 && strcmp(argv[1], "own") == 0;
	static double microseconds[MAX_COUNT];
	struct tally tally = { .microseconds = microseconds };
	static struct client client;

	if (!starts && !own && !uploads && (argc < 6 || strcmp(argv[1], "fetch") != 0))
		errx(2, "usage: load start COUNT COMMAND... | fetch COUNT AT_ONCE HOST PATH "
			"[PROXY] | put COUNT BYTES HOST PATH [PROXY] | own COUNT unix|tcp");
	if (!starts && !own)
		client = prepare(argv + 4, uploads ? parse_count(argv[3], SIZE_MAX) : 0, &tally);

	const size_t count = parse_count(argv[2], MAX_COUNT);
	const double busy_before = busy_microseconds(), began = now_microseconds();

	if (starts)
		run_starts(count, argv + 3, &tally);
	else if (own)
		run_own(count, strcmp(argv[3], "unix") == 0, &tally);
	else
		run_fetches(&client, count, uploads ? 1 : parse_count(argv[3], MAX_AT_ONCE));

	const double seconds = (now_microseconds() - began) / 1e6;

	print_tally(&tally, seconds, busy_microseconds() - busy_before);
	return 0;
}
