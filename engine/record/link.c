#include "record/link.h"

#include "base/child.h"
#include "base/program.h"
#include "base/text.h"
#include "record/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* A request reads the whole record, which can be a gigabyte. */
enum { REQUEST_WAIT_MS = 120000, SERVICE_FILE_MAX_BYTES = 256 };

const char *signer_link_choose(const char *flag)
{
	const char *variable = getenv("POSTERN_SIGNER");

	return flag ? flag : variable && *variable ? variable : NULL;
}

static err_t connect_to(const char *path, struct why *why, struct signer_link *link, int *out)
{
	const struct timeval patience = clock_interval(SIGNER_STALL_MS);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	char real[PATH_MAX];

	if (!realpath(path, real))
		return FAIL_SYS(why, "no signer at %s (start `postern signer` there)", path);
	if (cursor_to_text(cursor_of_text(real), sizeof address.sun_path, address.sun_path))
		return FAIL(why, ERR_LIMIT, "the path %s is too long for a socket", real);

	AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) < 0 ||
	    connect(fd, (const struct sockaddr *)&address, sizeof address) < 0)
		return FAIL_SYS(why, "no signer at %s (start `postern signer` there)", path);
	memcpy(link->socket_path, address.sun_path, sizeof link->socket_path);
	*out = fd_move(&fd);
	return ERR_NONE;
}

err_t signer_link_start(const char *socket_path, struct why *why, struct signer_link *out)
{
	struct signer_link link = { 0 };
	int fd;

	TRY(socket_path ? connect_to(socket_path, why, &link, &fd)
			: program_start("postern-signer", why, &link.pid, &fd));
	channel_init(&link.channel, fd, SIGNER_MAX_MESSAGE_BYTES);
	*out = link;
	return ERR_NONE;
}

static err_t write_new(int folder, const char *name, struct cursor content)
{
	AUTO_FD int fd = files_create(folder, name);

	return fd < 0 ? ERR_SYS : fd_write_all(fd, content);
}

/* A service cannot enter the run's folder. It keeps the record, and the folder gets a copy. */
static err_t prepare_copy(const struct signer_link *link, struct cursor policy, int folder,
			  struct buf *id, int *out)
{
	uint8_t random[RECORD_ID_SIZE / 2];
	AUTO_BUF struct buf note = { 0 };

	TRY(fd_random(sizeof random, random));
	text_add_hex(id, cursor_of(random, sizeof random));
	buf_addf(&note, "%s\n%s\n", buf_text(id), link->socket_path);
	TRY(buf_status(id));
	TRY(buf_status(&note));
	TRY(write_new(folder, RECORD_SERVICE, buf_view(&note)));
	TRY(write_new(folder, RECORD_POLICY, policy));
	*out = files_create(folder, RECORD_EVENTS);
	return *out < 0 ? ERR_SYS : ERR_NONE;
}

static err_t fail_link(struct why *why, err_t err)
{
	if (err == ERR_CLOSED)
		return FAIL(why, err, "the signer has gone");
	if (err == ERR_LIMIT)
		return FAIL(why, err, "the signer does not answer");
	return err == ERR_MEMORY ? FAIL_MEMORY(why) : FAIL_SYS(why, "cannot talk to the signer");
}

static err_t send_queued(struct signer_link *link, const int *fds, size_t fd_count, struct why *why)
{
	const err_t err =
		channel_drain(&link->channel, fds, fd_count, clock_ms() + SIGNER_STALL_MS);

	return err == ERR_NONE ? ERR_NONE : fail_link(why, err);
}

err_t signer_link_open(struct signer_link *link, const struct signer_open *open, int doors_fd,
		       int path_fd, int folder_fd, int out_fd, struct why *why)
{
	struct signer_open sent = *open;
	AUTO_BUF struct buf id = { 0 };
	AUTO_FD int copy = -1;

	if (*link->socket_path && prepare_copy(link, open->policy, folder_fd, &id, &copy))
		return FAIL_SYS(why, "cannot write in the run's folder");

	const int fds[] = { doors_fd, path_fd, copy >= 0 ? copy : folder_fd, out_fd };

	sent.record_id = buf_text(&id);
	sent.has_out = out_fd >= 0;
	signer_open_put(&link->channel, &sent);
	return send_queued(link, fds, COUNT_OF(fds) - !sent.has_out, why);
}

void signer_link_fini(struct signer_link *link)
{
	channel_fini(&link->channel);
}

void signer_link_close(struct signer_link *link)
{
	signer_link_fini(link);
	/* All that it confirmed has been synced, and one that is stuck must not hold us. */
	(void)child_end(link->pid, SIGKILL);
	link->pid = 0;
}

err_t signer_link_await(struct signer_link *link, enum signer_message type, struct why *why,
			struct cursor *body)
{
	const err_t sent = send_queued(link, NULL, 0, why);
	struct message answer;

	/* A signer that has gone may have said why. */
	if (sent != ERR_NONE && sent != ERR_CLOSED)
		return sent;

	const err_t err = channel_await(&link->channel, clock_ms() + REQUEST_WAIT_MS, &answer);

	if (err != ERR_NONE)
		return fail_link(why, err);
	if (answer.type != type)
		return signer_failure_get(
			answer.type == SIGNER_FAILED ? answer.body : cursor_of("", 0), why);
	*body = answer.body;
	return ERR_NONE;
}

struct service_note {
	char id[RECORD_ID_SIZE], socket_path[108];
};

/* Leaves `out` empty if the run's own signer kept the record. */
static err_t read_service_note(int folder, struct why *why, struct service_note *out)
{
	AUTO_BUF struct buf text = { 0 };
	struct cursor id, path;

	if (fd_read_file(folder, RECORD_SERVICE, SERVICE_FILE_MAX_BYTES, &text) != ERR_NONE)
		return errno == ENOENT ? ERR_NONE : FAIL_SYS(why, "cannot read the run's folder");

	struct cursor rest = buf_view(&text);

	/* Empty: the run was killed before it reached the service. */
	if (rest.left == 0)
		return ERR_NONE;
	if (cursor_until(&rest, '\n', &id) || cursor_until(&rest, '\n', &path) ||
	    cursor_to_text(id, sizeof out->id, out->id) ||
	    cursor_to_text(path, sizeof out->socket_path, out->socket_path))
		return FAIL(why, ERR_SYNTAX, "the run's file `%s` is damaged", RECORD_SERVICE);
	return ERR_NONE;
}

err_t signer_link_request(const struct signer_request *request, int folder_fd,
			  const char *socket_path, struct why *why, struct signer_link *link,
			  struct signer_grant *out)
{
	struct signer_request sent = *request;
	struct service_note service = { 0 };
	AUTO_FD int copy = -1;
	struct cursor body = { 0 };

	if (folder_fd >= 0)
		TRY(read_service_note(folder_fd, why, &service));
	if (*service.id) {
		sent.record_id = service.id;
		socket_path = service.socket_path;
		copy = files_open_growing(folder_fd, RECORD_EVENTS);
		if (copy < 0)
			return FAIL_SYS(why, "cannot open the run's %s", RECORD_EVENTS);
	}
	TRY(signer_link_start(socket_path, why, link));
	signer_request_put(&link->channel, &sent);
	TRY(send_queued(link, copy >= 0 ? &copy : &folder_fd, folder_fd >= 0, why));
	TRY(signer_link_await(link, SIGNER_GRANTED, why, &body));
	if (signer_grant_get(body, out) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX, "the signer's answer is malformed");
	return ERR_NONE;
}
