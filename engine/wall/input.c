#include "wall/input.h"

#include "base/fd.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum { SOCKET_BUFFER_BYTES = 32768 };

err_t input_init(struct input *input)
{
	struct stat status;

	if (fstat(STDIN_FILENO, &status) < 0)
		return ERR_SYS;
	input->kind = status.st_mode & S_IFMT;
	if (!S_ISFIFO(input->kind))
		return ERR_NONE;
	input->null = open("/dev/null", O_WRONLY | O_CLOEXEC);
	return input->null < 0 || pipe2(input->mirror, O_CLOEXEC | O_NONBLOCK) < 0 ? ERR_SYS
										   : ERR_NONE;
}

void input_fini(struct input *input)
{
	fd_drop(&input->mirror[0]);
	fd_drop(&input->mirror[1]);
	fd_drop(&input->null);
}

static bool has_position(const struct input *input)
{
	return S_ISREG(input->kind) || S_ISBLK(input->kind);
}

ssize_t input_peek(const struct input *input, uint8_t out[INPUT_PEEK_BYTES])
{
	if (has_position(input))
		return pread(STDIN_FILENO, out, INPUT_PEEK_BYTES, lseek(STDIN_FILENO, 0, SEEK_CUR));
	if (S_ISSOCK(input->kind))
		return recv(STDIN_FILENO, out, INPUT_PEEK_BYTES, MSG_PEEK | MSG_DONTWAIT);
	if (!S_ISFIFO(input->kind))
		return read(STDIN_FILENO, out, INPUT_PEEK_BYTES);

	const ssize_t n = tee(STDIN_FILENO, input->mirror[1], INPUT_PEEK_BYTES, SPLICE_F_NONBLOCK);

	return n > 0 ? read(input->mirror[0], out, INPUT_PEEK_BYTES) : n;
}

/* Nothing here waits, since another reader may have taken the bytes meanwhile. */
void input_take(const struct input *input, size_t bytes)
{
	uint8_t dropped[INPUT_PEEK_BYTES] __attribute__((uninitialized));
	const size_t len = MIN(bytes, sizeof dropped);

	if (bytes == 0)
		return;
	if (has_position(input))
		(void)lseek(STDIN_FILENO, (off_t)bytes, SEEK_CUR);
	else if (S_ISSOCK(input->kind))
		(void)recv(STDIN_FILENO, dropped, len, MSG_DONTWAIT);
	else if (S_ISFIFO(input->kind))
		(void)splice(STDIN_FILENO, NULL, input->null, NULL, len, SPLICE_F_NONBLOCK);
}

/* The kernel rounds the size up to one page, which is one slot. */
err_t input_open_pipe(int ends[2])
{
	if (pipe2(ends, O_CLOEXEC) < 0 || fcntl(ends[1], F_SETPIPE_SZ, 1) < 0 ||
	    fcntl(ends[1], F_SETFL, O_NONBLOCK) < 0)
		return ERR_SYS;
	return ERR_NONE;
}

void input_funnel_fini(struct input_funnel *funnel)
{
	for (size_t i = 0; funnel->is_open && i < 2; i++) {
		fd_drop(&funnel->sockets[i]);
		fd_drop(&funnel->pipe[i]);
	}
	funnel->is_open = false;
}

static bool open_funnel(struct input_funnel *funnel)
{
	const int type = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK;

	if (funnel->is_open)
		return true;
	*funnel = (struct input_funnel){ true, { -1, -1 }, { -1, -1 } };
	return socketpair(AF_UNIX, type, 0, funnel->sockets) == 0 &&
	       pipe2(funnel->pipe, O_CLOEXEC) == 0;
}

/*
 * A write fills the slot with one page, so that each page costs a turn of both processes. A slot
 * can also hold a socket's whole buffer, though only another pipe hands that over in one piece.
 */
ssize_t input_write_to_pipe(struct input_funnel *funnel, int end, struct cursor bytes)
{
	const size_t len = MIN(bytes.left - bytes.left % PIPE_BUF, SOCKET_BUFFER_BYTES);

	if (len <= PIPE_BUF)
		return write(end, bytes.at, bytes.left);

	const bool is_ready =
		open_funnel(funnel) && write(funnel->sockets[0], bytes.at, len) > 0 &&
		splice(funnel->sockets[1], NULL, funnel->pipe[1], NULL, len, SPLICE_F_NONBLOCK) > 0;
	const ssize_t n = is_ready
				  ? splice(funnel->pipe[0], NULL, end, NULL, len, SPLICE_F_NONBLOCK)
				  : write(end, bytes.at, bytes.left);

	/* The caller offers the rest again, so none of it may stay in here. */
	if (!is_ready || n != (ssize_t)len)
		input_funnel_fini(funnel);
	return n;
}

size_t input_read_from_pipe(int end, size_t written)
{
	int unread = 0;

	(void)ioctl(end, FIONREAD, &unread);
	return written - MIN(written, (size_t)unread);
}

int input_open_copy(void)
{
	return memfd_create("input", MFD_CLOEXEC | MFD_ALLOW_SEALING);
}

err_t input_seal_copy(int copy)
{
	const int seals = F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL;

	return fcntl(copy, F_ADD_SEALS, seals) < 0 || lseek(copy, 0, SEEK_SET) < 0 ? ERR_SYS
										   : ERR_NONE;
}

size_t input_read_from_copy(int copy)
{
	const off_t position = lseek(copy, 0, SEEK_CUR);
	struct stat status;

	return position < 0 || fstat(copy, &status) < 0 ? 0 : (size_t)MIN(position, status.st_size);
}
