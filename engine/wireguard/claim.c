#include "wireguard/claim.h"

#include "base/fd.h"
#include "base/text.h"

#include <errno.h>
#include <openssl/sha.h>
#include <sys/socket.h>
#include <sys/un.h>

/* Anyone can list the name, so it is a digest. */
static void add_name(const struct wireguard *config, const struct peer *peer, struct buf *out)
{
	uint8_t pair[2][WIREGUARD_KEY_BYTES], digest[SHA256_DIGEST_LENGTH];

	memcpy(pair[0], config->private_key, WIREGUARD_KEY_BYTES);
	memcpy(pair[1], peer->public_key, WIREGUARD_KEY_BYTES);
	/* RFC 7748 section 5: keys that differ in only these bits are one key. */
	pair[0][0] &= 248;
	pair[0][31] = (pair[0][31] & 127) | 64;
	out->failed |= !SHA256((const uint8_t *)pair, sizeof pair, digest);
	explicit_bzero(pair, sizeof pair);
	buf_add_text(out, "postern-wireguard-");
	text_add_hex(out, cursor_of(digest, sizeof digest));
}

/* An abstract socket that never listens: the kernel frees its name however the run ends. */
static err_t claim(const struct wireguard *config, const struct peer *peer, struct why *why)
{
	AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	AUTO_BUF struct buf name = { 0 };
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	add_name(config, peer, &name);
	if (name.failed)
		return FAIL_MEMORY(why);
	TRY(cursor_to_text(buf_view(&name), sizeof address.sun_path - 1, address.sun_path + 1));
	if (fd >= 0 && bind(fd, (const struct sockaddr *)&address, sizeof address) == 0) {
		(void)fd_move(&fd);
		return ERR_NONE;
	}
	if (errno != EADDRINUSE)
		return FAIL_SYS(why, "cannot claim the key");
	return FAIL(why, ERR_REFUSED,
		    "another run is using this key, and the two would knock each other off the "
		    "server; wait for it, give each run a key of its own, or share one box with "
		    "`postern start` and `postern exec`");
}

err_t claim_key(const struct wireguard *config, struct why *why)
{
	for (size_t i = 0; i < config->peer_count; i++)
		if (config->peers[i].endpoint.port)
			TRY(claim(config, &config->peers[i], why));
	return ERR_NONE;
}
