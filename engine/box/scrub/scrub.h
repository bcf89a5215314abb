/* A tool's file of settings, as the job may see it. No I/O. */
#pragma once

#include "base/buf.h"
#include "base/strings.h"

enum scrub_format {
	SCRUB_INI,  /* also npmrc, Go's env, Java's properties and Yarn 1's yarnrc */
	SCRUB_YAML, /* judged line by line, so that no spelling of a login is missed */
	SCRUB_TOML,
	SCRUB_XML,
	SCRUB_TEXT, /* any text, which loses only the logins in its URLs */
};

/* Each list is shell patterns with spaces between, for keys in any case. */
struct scrub_rules {
	enum scrub_format format;
	const char *only;    /* if set, no other key stays; for INI and YAML */
	const char *mirrors; /* the keys whose URLs packages come from, or NULL */
};

struct scrubbed {
	struct buf text;
	struct strings mirrors;     /* http and https URLs, with no login */
	struct strings authorities; /* paths of the roots to trust, as written */
	bool changed;               /* a setting was dropped or changed */
};

void scrubbed_fini(struct scrubbed *scrubbed);
#define AUTO_SCRUBBED __attribute__((cleanup(scrubbed_fini)))

/*
 * Adds `text` without comments, credentials, proxies and the paths of the host's caches.
 * ERR_SYNTAX if it is not of that format, and then none of `out` may be shown.
 */
MUST_USE err_t scrub(const struct scrub_rules *rules, struct cursor text, struct scrubbed *out);
/* Whether `word` matches one of such a list of patterns, which may be NULL. */
bool scrub_matches(const char *patterns, struct cursor word);
