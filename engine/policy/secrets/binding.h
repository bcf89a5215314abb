/* The text of --secret and --inspect. People paste keys there by mistake, so no error quotes it. */
#pragma once

#include "base/buf.h"
#include "base/strings.h"
#include "policy/host.h"

enum { SECRET_NAME_SIZE = 128, SECRET_MAX_HOSTS = 16, SECRET_DEFAULT_PORT = 443 };

enum secret_source {
	SECRET_FROM_VARIABLE,
	SECRET_FROM_FILE,
	SECRET_FROM_JSON,
	SECRET_FROM_COMMAND
};

/* What the record has in place of a command, whose words could hold anything. */
#define SECRET_WITHHELD_COMMAND "..."

struct secret_binding {
	char name[SECRET_NAME_SIZE]; /* of the job's variable */
	enum secret_source source;
	char place[4096];  /* the variable, the path or the command */
	char field[256];   /* of a JSON file */
	size_t host_count; /* 0 if they are left to a preset */
	struct destination hosts[SECRET_MAX_HOSTS];
	char header[64]; /* in lower case; empty if it was not given */
};

/* NAME[=SOURCE][@HOST[:PORT][,HOST[:PORT]]...[#Header]]. The source defaults to env:NAME. */
MUST_USE err_t secret_binding_parse(struct cursor text, struct why *why,
				    struct secret_binding *out);
MUST_USE err_t secret_binding_check(const char *text, struct why *why);
/* Where the path starts in a binding that has one, or NULL. */
const char *secret_binding_path(const char *text);
/* Adds a valid binding as the record may have it. */
void secret_binding_withhold(const char *text, struct buf *out);
bool secret_binding_covers(const struct secret_binding *binding,
			   const struct destination *destination);

/* "all", or HOST[:PORT]. */
MUST_USE err_t secret_inspect_check(const char *text, struct why *why);

/* A name, variable or path for a message, or a stand-in where it looks more like a key. */
const char *secret_shown(const char *word);
