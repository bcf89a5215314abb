/* What the scrubbers of the formats share. */
#pragma once

#include "box/scrub/scrub.h"

/* Whether the setting of that name stays out. If so, `out` notes it. */
bool scrub_withholds(struct cursor key, struct scrubbed *out);
/* The same for a value that spells out a login, as in "--token=..." or "?api_key=...". */
bool scrub_withholds_value(struct cursor value, struct scrubbed *out);
/* Whether the keys below `key` are names that the user chose, which say nothing of a value. */
bool scrub_holds_names(struct cursor key);
/* Adds `value` to `to` without the logins in its URLs, and notes the mirrors that it names. */
MUST_USE err_t scrub_add_value(const struct scrub_rules *rules, struct cursor key,
			       struct cursor value, struct buf *to, struct scrubbed *out);

MUST_USE err_t scrub_ini(const struct scrub_rules *rules, struct cursor text, struct scrubbed *out);
MUST_USE err_t scrub_yaml(const struct scrub_rules *rules, struct cursor text,
			  struct scrubbed *out);
MUST_USE err_t scrub_toml(const struct scrub_rules *rules, struct cursor text,
			  struct scrubbed *out);
MUST_USE err_t scrub_xml(const struct scrub_rules *rules, struct cursor text, struct scrubbed *out);
