/* What Postern takes from /etc/resolv.conf. Words are not checked. */
#pragma once

#include "base/strings.h"

enum { SEARCH_MAX_DOMAINS = 16, SEARCH_MAX_NDOTS = 15, RESOLV_CONF_MAX_SERVERS = 16 };

struct search_list {
	struct strings domains;
	uint8_t ndots; /* a name with fewer dots is a short one */
};

/* Adds to both lists, which the caller frees whatever the result. Words past a limit are left. */
MUST_USE err_t resolv_conf_read(struct cursor file, struct strings *servers,
				struct search_list *search);
