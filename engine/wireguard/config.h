/* A wg-quick file. No I/O, and no message quotes the file, since any line may hold a key. */
#pragma once

#include "base/buf.h"
#include "path/route.h"

enum {
	WIREGUARD_KEY_BYTES = 32,
	WIREGUARD_MAX_FILE_BYTES = 1 << 20,
	WIREGUARD_MAX_PEERS = 64,
	WIREGUARD_MAX_NETWORKS = 8192,
};

struct peer {
	uint8_t public_key[WIREGUARD_KEY_BYTES];
	uint8_t preshared_key[WIREGUARD_KEY_BYTES]; /* all zero for none */
	struct destination endpoint;                /* port 0 for none */
	uint16_t keepalive_seconds;
};

/* One entry of AllowedIPs. */
struct allowed_network {
	struct address first;
	uint8_t bits, peer;
};

/* It holds no pointer, so it travels to the path process as it lies in memory. */
struct wireguard {
	uint8_t private_key[WIREGUARD_KEY_BYTES];
	uint16_t mtu;
	uint32_t passed_over; /* for wireguard_add_notice() */
	unsigned dns_line;
	size_t peer_count, network_count;
	struct addresses addresses;
	struct name_service names;
	struct peer peers[WIREGUARD_MAX_PEERS];
	struct allowed_network networks[WIREGUARD_MAX_NETWORKS];
};

/* `why` starts with "NAME:LINE: ". The caller frees *out with wireguard_free(). */
MUST_USE err_t wireguard_read(const char *name, struct cursor text, struct why *why,
			      struct wireguard **out);
/* Wipes it. Takes NULL. */
void wireguard_free(struct wireguard *config);
void wireguard_wipe_keys(struct wireguard *config);

/* Adds the keys that were read but will not be obeyed: the commands, or else the rest. */
void wireguard_add_notice(const struct wireguard *config, bool commands, struct buf *out);

/* routing.c */
/* ERR_REFUSED, with the reason, unless the tunnel carries packets to this address. */
MUST_USE err_t wireguard_check_route(const struct wireguard *config, const struct address *address,
				     struct why *why);
/* Keeps those that it does. If none is left, gives the reason for the first. */
MUST_USE err_t wireguard_keep_routed(const struct wireguard *config, struct addresses *addresses,
				     struct why *why);
