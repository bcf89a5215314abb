/* The part of a policy that only policy/ sees. */
#pragma once

#include "policy/policy.h"
#include "policy/rule_set.h"

enum { POLICY_MAX_PATHS = 64, POLICY_MAX_SETTINGS = 128, POLICY_MAX_PRESETS = 64 };

enum default_verdict { DEFAULT_DENY, DEFAULT_ALLOW, DEFAULT_ASK };
enum path_dns { DNS_REMOTE, DNS_LOCAL };

struct named_path {
	struct path path;
	enum path_dns dns;
	struct rule_set direct;
	struct origin origin;
};

/* The ports that an allow rule with no port covers. */
struct usual_ports {
	bool any;
	struct port_list list;
};

/* It holds the public part too, so that one offset can name any setting's field. */
struct policy_rules {
	struct policy policy;
	struct arena arena;
	struct origin reading;                      /* what the lines of the file at hand share */
	const char *anchor;                         /* where its relative paths start, or NULL */
	bool effective;                             /* being read back from policy_write() */
	struct origin origins[POLICY_MAX_SETTINGS]; /* by the setting's row */

	enum policy_mode mode;
	enum default_verdict default_verdict;
	bool deny_private;
	struct usual_ports ports;
	struct rule_set allow, deny, allow_private, host_addresses;
	struct rule_set preset_rules;
	struct origin preset_origins[POLICY_MAX_PRESETS]; /* by place in policy.presets */
	struct strings preset_listing;                    /* "PRESET=RULE" */
	const struct rule *upload_rules[POLICY_MAX_UPLOAD_LIMITS];
	struct strings deny_commands;
	bool allow_piped_downloads;

	char via[sizeof((struct path){ 0 }).name];
	struct named_path *paths[POLICY_MAX_PATHS];
	size_t path_count;
	struct named_path proxy;         /* from --proxy or --wireguard */
	const struct named_path *chosen; /* NULL: direct */
};

/* Puts "FILE:LINE: " or "--flag: " before the explanation, and returns `err`. */
MUST_USE err_t policy_blame(struct origin origin, err_t err, struct why *why);
