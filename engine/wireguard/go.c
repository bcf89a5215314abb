/* The distribution's wireguard-go, confined, and set up over its control socket. */
#include "base/fd.h"
#include "base/text.h"
#include "confine/call.h"
#include "confine/mount.h"
#include "wireguard/link.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define TUN "/dev/net/tun"
/* It watches this path, wherever its listener came from. */
#define CONTROL_PARENT "/var/run"
#define CONTROL_FOLDER CONTROL_PARENT "/wireguard"

enum { MAX_OUTPUT_BYTES = 4096, MAX_REPLY_BYTES = 64 };

/* Not $PATH, where a job may have left a program for the next run to hand the key to. */
static const char *const places[] = { "/usr/bin/wireguard-go", "/usr/local/bin/wireguard-go",
				      "/usr/bin/wireguard" };

static err_t find_program(struct why *why, const char **out)
{
	for (size_t i = 0; i < COUNT_OF(places); i++) {
		if (access(places[i], X_OK) == 0) {
			*out = places[i];
			return ERR_NONE;
		}
	}
	return FAIL(why, ERR_REFUSED, "wireguard-go is not installed");
}

static err_t open_control(struct why *why, int *listener, int *client)
{
	const struct sockaddr_un name = { AF_UNIX, CONTROL_FOLDER "/" LINK_NAME ".sock" };

	TRY(mount_new("tmpfs", CONTROL_PARENT, MS_NODEV | MS_NOEXEC, "mode=700", why));
	*listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	*client = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (*listener < 0 || *client < 0 || mkdir(CONTROL_FOLDER, 0700) < 0 ||
	    bind(*listener, (const struct sockaddr *)&name, sizeof name) < 0 ||
	    listen(*listener, 1) < 0 ||
	    connect(*client, (const struct sockaddr *)&name, sizeof name) < 0)
		return FAIL_SYS(why, "cannot make wireguard-go's control socket");
	return ERR_NONE;
}

static pid_t start(const char *program, int listener, int output)
{
	const struct grant grants[] = {
		{ GRANT_LOAD, "/lib", 0 },
		{ GRANT_LOAD, "/lib64", 0 },
		{ GRANT_LOAD, "/usr/lib", 0 },
		{ GRANT_LOAD, "/usr/lib64", 0 },
		{ GRANT_READ, "/etc/ld.so.cache", 0 },
		{ GRANT_RUN, confine_loader_path(), 0 },
		{ GRANT_RUN, program, 0 },
		{ GRANT_WRITE, TUN, 0 },
		{ GRANT_READ, CONTROL_FOLDER, 0 },
	};
	/* Go would preempt its threads with signals, which no helper may send. */
	const struct child_plan plan = {
		.path = program,
		.argv = (char *[]){ "wireguard-go", "--foreground", LINK_NAME, NULL },
		.envp = (char *[]){ "WG_UAPI_FD=3", "WG_PROCESS_FOREGROUND=1", "LOG_LEVEL=error",
				    "GODEBUG=asyncpreemptoff=1", NULL },
		.streams = { -1, output, output },
		.max_file_bytes = MAX_OUTPUT_BYTES,
		.channel_fd = listener,
	};

	return confine_start(&(struct confinement){ HELPER_TUNNEL, grants, COUNT_OF(grants) },
			     &plan);
}

static void add_key(struct buf *out, const char *name, const uint8_t key[WIREGUARD_KEY_BYTES])
{
	buf_addf(out, "%s=", name);
	text_add_hex(out, cursor_of(key, WIREGUARD_KEY_BYTES));
	buf_add_u8(out, '\n');
}

/* WireGuard's cross-platform configuration protocol. */
static void write_settings(const struct wireguard *config, struct buf *out)
{
	const struct allowed_network *network = config->networks;
	char text[ADDRESS_TEXT_SIZE];

	buf_addf(out, "set=1\nlisten_port=%d\n", LINK_PORT);
	add_key(out, "private_key", config->private_key);
	for (size_t i = 0; i < config->peer_count; i++) {
		add_key(out, "public_key", config->peers[i].public_key);
		add_key(out, "preshared_key", config->peers[i].preshared_key);
		buf_addf(out, "endpoint=127.0.0.1:%zu\npersistent_keepalive_interval=%u\n",
			 LINK_FIRST_PEER_PORT + i, link_keepalive_seconds(&config->peers[i]));
		for (; network < config->networks + config->network_count && network->peer == i;
		     network++) {
			address_format(&network->first, text);
			buf_addf(out, "allowed_ip=%s/%u\n", text, network->bits);
		}
	}
	buf_add_u8(out, '\n');
}

static bool configure(int client, const struct wireguard *config)
{
	AUTO_BUF struct buf settings = { .secret = true };
	AUTO_BUF struct buf reply = { 0 };

	write_settings(config, &settings);
	return !settings.failed && !fd_write_all(client, buf_view(&settings)) &&
	       shutdown(client, SHUT_WR) == 0 &&
	       !fd_read_until(client, MAX_REPLY_BYTES, clock_ms() + LINK_SET_UP_MS, &reply) &&
	       cursor_is(buf_view(&reply), "errno=0\n\n");
}

static err_t explain(int output, struct why *why)
{
	char text[256];
	const ssize_t n = pread(output, text, sizeof text, 0);
	struct cursor said = cursor_of(text, n > 0 ? (size_t)n : 0);
	const struct cursor line = cursor_field(&said, '\n');

	return FAIL(why, ERR_SYS, "wireguard-go did not start (%.*s)", CURSOR_ARGS(line));
}

err_t go_link_make(const struct wireguard *config, struct why *why, pid_t *child)
{
	AUTO_FD int listener = -1;
	AUTO_FD int client = -1;
	AUTO_FD int output = memfd_create("wireguard-go", MFD_CLOEXEC);
	const char *program;

	TRY(find_program(why, &program));
	if (access(TUN, R_OK | W_OK) < 0)
		return FAIL(why, ERR_REFUSED, "wireguard-go cannot open " TUN " (%s)",
			    strerror(errno));
	TRY(open_control(why, &listener, &client));
	if (output < 0 || (*child = start(program, listener, output)) < 0)
		return FAIL_SYS(why, "cannot start wireguard-go");
	fd_drop(&listener);
	return configure(client, config) ? ERR_NONE : explain(output, why);
}
