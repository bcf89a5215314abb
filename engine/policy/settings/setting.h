/*
 * The keys of the file and the flags, as one table. A new setting is a field and a row in
 * table.c; its type reads it from either source and writes it into the effective policy.
 */
#pragma once

#include "policy/rules.h"
#include "wire/toml.h"

struct setting;

/* One single value, or one item of a list, on its way into a field. */
struct given {
	struct policy_rules *rules;
	const struct setting *setting;
	void *field;
	struct origin origin;
	struct cursor key;  /* for a member of a table of values */
	struct cursor text; /* a NUL follows; a number in decimal; a boolean as "true" or "false" */
};

enum setting_shape {
	SHAPE_SINGLE,
	SHAPE_LIST,
	SHAPE_TABLE, /* its flag takes KEY=VALUE */
};

#define TOML_BIT(type) (1U << (type))

struct setting_type {
	enum setting_shape shape;
	unsigned accepts;     /* TOML_BIT of each type that a value or an item may have */
	const char *expected; /* "true or false" */
	/* Sets a single value or adds an item. */
	err_t (*set)(const struct given *given, struct why *why);
	/* The value as TOML, or nothing where the key should be left out. */
	void (*write)(const struct setting *setting, const void *field, struct buf *out);
	/* Optional: a list's whole value as the file gives it, before any item is added. */
	err_t (*begin)(const struct given *given, const struct toml_value *value, struct why *why);
	/* Optional: frees the field. */
	void (*fini)(void *field);
};

/* What a setting means in an administrator's policy. */
enum admin_rule {
	ADMIN_UNSTATED,     /* a test refuses such a row */
	ADMIN_EXEMPT,       /* it lets nothing out, so each run chooses */
	ADMIN_CANNOT_STATE, /* the signer cannot enforce it, and will not start with it set */
	ADMIN_DECIDES_TOO,  /* the signer puts each connection and command to both policies */
	ADMIN_GRANTS,       /* a run may set it only if the administrator did */
	ADMIN_LISTS_PORTS,  /* a run's ports are among the administrator's */
	ADMIN_CAPS,         /* a run's number is no higher; 0 is no limit */
	ADMIN_PINS,         /* if the administrator set it, a run that can use it has that value */
	ADMIN_WEAKEST_WALL, /* a run's wall is no weaker */
	ADMIN_SAME_PATH,    /* a run goes out the same way */
	ADMIN_CAPS_UPLOADS, /* a run has each of the upload limits, or a lower one */
};

/* A name in run.start's `off` list. "" says that the setting turns no protection off. */
struct protection {
	const char *name;
	bool (*is_off)(const struct policy_rules *rules); /* NULL: whenever the setting is set */
};

struct setting {
	struct policy_flag flag; /* first, so that a flag leads back to its row; may be empty */
	const char *table, *key; /* the table is "" at the top; no key: there is only the flag */
	const struct setting_type *type;
	size_t offset, size;      /* of the field */
	uint64_t least, most;     /* for numbers and sizes */
	const char *const *words; /* for a choice, by the enum's value; "" is not offered */
	size_t word_count;
	const char *flag_means;                            /* for a flag that takes no value */
	err_t (*check)(const char *text, struct why *why); /* optional, for text and strings */
	const char *(*find_path)(const char *text); /* optional: where a value's path starts */
	/* Optional, for strings: an item as the effective policy, and so the record, may have it.
	 */
	void (*withhold)(const char *text, struct buf *out);
	enum wall_kind needs; /* optional: the weakest wall behind which it does anything */
	bool also_under_box;  /* as with a row that needs a box, [box] may hold it too */
	enum admin_rule admin;
	const char *refused_as; /* optional: its name in ADMIN_GRANTS's refusal, if not its key */
	bool omitted_if_unset;  /* from the effective policy, so that older policies keep their
				   digests */
	struct protection off[2];
};

extern const struct setting_type setting_boolean, setting_choice, setting_number, setting_size,
	setting_text, setting_strings, setting_presets, setting_rules, setting_addresses,
	setting_blocks, setting_door_ports, setting_usual_ports, setting_upload_limits, setting_url,
	setting_proxy, setting_wireguard;

void setting_free_strings(void *field);

/* The rows one by one, then NULL. Fields are in struct policy_rules. */
const struct setting *setting_at(size_t index);
/* The same for the keys of [paths.NAME], whose fields are in struct named_path. */
const struct setting *path_setting_at(size_t index);

static inline const void *setting_field(const struct setting *setting,
					const struct policy_rules *rules)
{
	return (const char *)rules + setting->offset;
}

/* Whether it holds anything but zero, false, no text or no items. */
bool setting_is_set(const struct setting *setting, const struct policy_rules *rules);

/* Notes the origin, and sets or adds one value. Errors are blamed on the origin. */
MUST_USE err_t setting_apply(const struct given *given, struct why *why);
/* Where the setting that owns `field`, a member of `rules`, was last given. */
struct origin setting_origin(const struct policy_rules *rules, const void *field);
void setting_note_origin(const struct given *given);

/* "1048576", "10MiB", "1 GB". */
MUST_USE err_t size_parse(struct cursor text, struct why *why, uint64_t *out);
MUST_USE err_t path_name_check(const char *name, struct why *why);
MUST_USE err_t wireguard_file_check(const char *name, struct why *why);
/* Parses one rule of a preset into the policy. `preset` is borrowed. */
MUST_USE err_t policy_add_preset_rule(struct policy_rules *rules, const char *preset,
				      struct origin origin, struct cursor text, struct why *why);
