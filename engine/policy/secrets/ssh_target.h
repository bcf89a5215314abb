/* The text of --ssh-agent: [USER@]HOST[:PORT]. */
#pragma once

#include "policy/host.h"

enum { SSH_PORT = 22, SSH_USER_SIZE = 128, SSH_MAX_TARGETS = 32 };

struct ssh_target {
	char user[SSH_USER_SIZE]; /* empty for any */
	struct destination destination;
};

MUST_USE err_t ssh_target_parse(const char *text, struct why *why, struct ssh_target *out);
MUST_USE err_t ssh_target_check(const char *text, struct why *why);
