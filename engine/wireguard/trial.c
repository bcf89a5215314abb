#include "base/child.h"
#include "base/text.h"
#include "wireguard/tunnel.h"
#include "wireguard/wireguard.h"

/* A link with no peer and a made-up key, which can send nothing. */
static err_t try_carrier(enum carrier carrier, struct why *why)
{
	AUTO_FREE struct wireguard *config = calloc(1, sizeof *config);
	struct tunnel_network network;

	if (!config)
		return FAIL_MEMORY(why);
	config->private_key[1] = 1;
	config->addresses.items[config->addresses.count++] =
		(struct address){ 4, { 192, 0, 2, 1 } };
	TRY(tunnel_network_start(config, carrier, why, &network));
	channel_fini(&network.broker);
	(void)child_end(network.pid, SIGKILL);
	return FAIL(why, ERR_NONE, "%s works",
		    carrier == CARRIER_KERNEL ? "the kernel's link" : "wireguard-go");
}

err_t wireguard_trial(struct why *why)
{
	struct why kernel, go;
	const bool by_kernel = try_carrier(CARRIER_KERNEL, &kernel) == ERR_NONE;
	const bool by_go = try_carrier(CARRIER_GO, &go) == ERR_NONE;

	if (strcmp(kernel.text, go.text) == 0)
		*why = kernel;
	else
		why_format(why, "%s; %s", kernel.text, go.text);
	return by_kernel || by_go ? ERR_NONE : ERR_REFUSED;
}
