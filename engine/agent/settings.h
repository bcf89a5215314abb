/* An agent's file of settings, in JSON or TOML, as one kind of tree. No I/O. */
#pragma once

#include "base/strings.h"
#include "wire/json.h"
#include "wire/toml.h"

enum settings_format { SETTINGS_NONE, SETTINGS_JSON, SETTINGS_TOML };

/* settings.c */

enum settings_format settings_format_of(const char *path);
/* An object. JSON may have comments. ERR_SYNTAX for all else, and an empty text is `{}`. */
MUST_USE err_t settings_read(enum settings_format format, struct cursor text, struct why *why,
			     cJSON **out);
void settings_write(enum settings_format format, const cJSON *settings, struct buf *out);

/* What {workspace}, {placeholder} and {placeholder_end} stand for. */
struct settings_marks {
	const char *workspace, *placeholder;
};

/* Lays a table of a profile's over `settings`. */
MUST_USE err_t settings_set(cJSON *settings, const struct toml_value *values,
			    const struct settings_marks *marks);

/* clean.c */

/*
 * Takes out the credentials, and what the "only" and "drop" of `rules` (a table of a profile's, or
 * NULL) say. The names of those, but for what "only" passes over, are added to `left_out`.
 */
MUST_USE err_t settings_clean(cJSON *settings, const struct toml_value *rules,
			      const char *workspace, struct strings *left_out);
