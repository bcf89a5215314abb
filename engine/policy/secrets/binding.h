/* The text of --secret and --inspect. People paste keys there by mistake, so no error quotes it. */
#pragma once

#include "policy/host.h"

enum { SECRET_NAME_SIZE = 128, SECRET_MAX_HOSTS = 16, SECRET_DEFAULT_PORT = 443 };

enum secret_source { SECRET_FROM_VARIABLE, SECRET_FROM_FILE };

struct secret_binding {
	char name[SECRET_NAME_SIZE]; /* of the job's variable */
	enum secret_source source;
	char place[4096];  /* the variable or the path */
	size_t host_count; /* 0 if they are left to a preset */
	struct destination hosts[SECRET_MAX_HOSTS];
	char header[64]; /* in lower case; empty if it was not given */
};

/* NAME[=env:VAR|=file:PATH][@HOST[:PORT][,HOST[:PORT]]...[#Header]]. The source defaults to NAME.
 */
MUST_USE err_t secret_binding_parse(struct cursor text, struct why *why,
				    struct secret_binding *out);
MUST_USE err_t secret_binding_check(const char *text, struct why *why);
bool secret_binding_covers(const struct secret_binding *binding,
			   const struct destination *destination);

/* "all", or HOST[:PORT]. */
MUST_USE err_t secret_inspect_check(const char *text, struct why *why);

/* A name, variable or path for a message, or a stand-in where it looks more like a key. */
const char *secret_shown(const char *word);
