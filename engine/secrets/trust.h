/* The roots that the doors and the job trust. Each is a list from pem_read_certificates(). */
#pragma once

#include "secrets/secrets.h"

enum { TRUST_MAX_FILES = 4 };

/* `{ 0 }` is an empty one. */
struct trust {
	struct buf system, added;
	char system_path[4096]; /* empty if this machine has no bundle */
	size_t file_count;
	struct trust_file files[TRUST_MAX_FILES];
};

/* Reads the system's bundle, and the files of --ca. */
MUST_USE err_t trust_read(struct trust *trust, const struct strings *ca_files, struct why *why);
/* Makes the files, and points the job's clients at them. `authority` may be empty. */
MUST_USE err_t trust_equip(struct trust *trust, struct cursor authority, const char *folder,
			   struct strings *variables);
void trust_fini(struct trust *trust);

/* A PKCS #12 trust store with no password, as Java reads it. */
void trust_write_java_store(struct cursor certificates, struct buf *out);

/* In a list of NAME=VALUE. NULL if it is not there. */
const char *variables_value(const struct strings *variables, const char *name);
MUST_USE err_t variables_set(struct strings *variables, const char *name, const char *value);
