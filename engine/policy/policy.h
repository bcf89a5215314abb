/*
 * All that a run was told, from its files and its flags. Build one with policy_new(), then
 * policy_read() for each file, then policy_set_flag(), then policy_finish(); after that it is only
 * read.
 */
#pragma once

#include "base/buf.h"
#include "base/strings.h"
#include "policy/host.h"
#include "policy/ports.h"

enum { POLICY_MAX_FILE_BYTES = 16 << 20, POLICY_MAX_UPLOAD_LIMITS = 64 };
enum { POLICY_MAX_NAMES = 65000, POLICY_MAX_FILES = 16 };

/* Which defaults apply. */
enum policy_mode {
	POLICY_GUARDED, /* guard, box and check */
	POLICY_OPEN,    /* run and trace */
};

enum wall_kind { WALL_UNSTATED, WALL_NONE, WALL_NET, WALL_FILES, WALL_VM }; /* weakest first */
enum vm_accel { ACCEL_UNSTATED, ACCEL_AUTO, ACCEL_KVM, ACCEL_TCG };
enum vm_launcher { LAUNCHER_UNSTATED, LAUNCHER_QEMU, LAUNCHER_FIRECRACKER };
enum path_kind { PATH_DIRECT, PATH_SOCKS5, PATH_HTTP, PATH_WIREGUARD };

/* The chosen way out. */
struct path {
	enum path_kind kind;
	char name[64]; /* "direct", the name in the file, or that of the flag */
	struct destination proxy;
	bool remote_dns;               /* the exit is given names */
	bool local_dns;                /* dns = "local" */
	char user[256], password[256]; /* decoded; policy_write() never writes them */
	char password_env[128];        /* the variable that holds the password, or empty */
	char wireguard[4096];          /* the tunnel's file, as given */
};

struct port_list {
	size_t count;
	uint16_t items[POLICY_MAX_PORTS];
};

/* The first address of a /16 and of a /112, from which the DNS stub gives each name one. */
struct synthetic_blocks {
	struct address ipv4, ipv6;
};

/* Both lie under the floor. They are for names that may be private. */
extern const struct synthetic_blocks synthetic_private_blocks;

/* The bytes that one run may send to all destinations that match a rule. */
struct upload_limit {
	char rule[DESTINATION_TEXT_SIZE + 2];
	uint64_t bytes;
};

struct limits {
	uint64_t connections;       /* open at once */
	uint64_t names;             /* distinct names that the DNS stub answers */
	uint64_t handshake_seconds; /* for a request head, a ClientHello or a dial */
	uint64_t record_bytes;
	uint64_t timeout_seconds;                                           /* 0: none */
	uint64_t processes, memory_bytes, process_memory_bytes, disk_bytes; /* of a box; 0: none */
	uint64_t cpus; /* of a VM; 0: the default */
};

struct policy {
	char name[128];
	enum wall_kind wall;
	bool allow_unix_sockets, allow_user_namespaces;
	bool allow_ech;
	struct path path;
	struct strings files;              /* that it was read from, in order */
	struct strings password_files;     /* those with a password in a path, chosen or not */
	struct strings password_variables; /* password_env of every path, chosen or not */
	struct strings wireguard_files;    /* likewise */
	struct port_map forward, publish;
	struct synthetic_blocks synthetic; /* for names that look public; zero where unstated */
	struct limits limits;
	size_t upload_limit_count;
	struct upload_limit upload_limits[POLICY_MAX_UPLOAD_LIMITS];
	struct strings presets;                                                   /* their names */
	struct strings secrets, inspect, ca_files, allow_requests, deny_requests; /* as given */
	bool placeholders_in_bodies;
	uint64_t secret_read_seconds, secret_renew_seconds; /* 0: the default */
	struct {
		char workspace[4096];
		char image[512];
		struct strings read_if_present, ssh_agent;
		struct strings read, cache, env; /* as given; env is NAME or NAME=VALUE */
		struct strings include, exclude;
		bool copy_all, live, rm, root;
	} box;
	struct {
		enum vm_accel accel;
		enum vm_launcher launcher;
		char kernel[4096];
	} vm;
	struct policy_rules *rules; /* private to policy/ */
};

static inline bool wall_is_box(enum wall_kind wall)
{
	return wall == WALL_FILES || wall == WALL_VM;
}

/* NULL if memory ran out. */
struct policy *policy_new(enum policy_mode mode);
/* Wipes passwords. Takes NULL. */
void policy_free(struct policy *policy);

static inline void policy_drop(struct policy **policy)
{
	policy_free(*policy);
}
#define AUTO_POLICY __attribute__((cleanup(policy_drop)))

struct policy_file {
	const char *name;
	const char *folder;    /* absolute; NULL if it has none, as a pipe has not */
	bool found;            /* the command line did not name it */
	const char *own_table; /* one that the caller reads, or NULL */
};

/*
 * Adds to the lists so far, and overrides single values. `why` starts with "FILE:LINE: ". No copy
 * of the text is left in freed memory.
 */
MUST_USE err_t policy_read_file(struct policy *policy, struct policy_file file, struct cursor text,
				struct why *why);

static inline MUST_USE err_t policy_read(struct policy *policy, const char *file_name,
					 struct cursor text, struct why *why)
{
	return policy_read_file(policy, (struct policy_file){ .name = file_name }, text, why);
}

enum flag_group {
	FLAGS_POLICY = 1,
	FLAGS_PATH = 2,
	FLAGS_WALL = 4,
	FLAGS_BOX = 8,
	FLAGS_SECRETS = 16,
	FLAGS_LIMITS = 32
};

struct policy_flag {
	const char *name;       /* without the dashes */
	const char *value_name; /* "RULE", or NULL if it takes no value */
	enum flag_group group;
	const char *help;
};

/* The flags one by one, then NULL. */
const struct policy_flag *policy_flag_at(size_t index);
/* Adds to the file's list or overrides its single value. */
MUST_USE err_t policy_set_flag(struct policy *policy, const struct policy_flag *flag,
			       const char *value, struct why *why);

/* Adds those rules of a preset that come from the user's configuration, if it has any. */
typedef err_t (*preset_source_fn)(const char *preset, struct why *why, struct strings *rules);

/* Expands presets, settles defaults, and refuses what could never apply. */
MUST_USE err_t policy_finish(struct policy *policy, preset_source_fn source, struct why *why);

/* The effective policy as canonical TOML: complete, with presets expanded and no password. */
void policy_write(const struct policy *policy, struct buf *out);
/* Only what was stated, in the same form, with what each key does. It need not be finished. */
void policy_write_stated(const struct policy *policy, struct buf *out);
/* The policy that policy_write() described. It decides exactly as the one written did. */
MUST_USE err_t policy_load_effective(struct cursor text, struct why *why, struct policy **out);

/* ERR_REFUSED if it has a setting that the signer could not hold runs to. */
MUST_USE err_t policy_check_admin(const struct policy *admin, struct why *why);
/* ERR_REFUSED if the run's settings would let out more than the administrator's do. */
MUST_USE err_t policy_admit(const struct policy *run, const struct policy *admin, struct why *why);

/* Those stated, or else the usual ones. */
struct synthetic_blocks policy_public_blocks(const struct policy *policy);

/* For the record: the protections that this policy leaves off, such as "deny_private". */
MUST_USE err_t policy_list_off(const struct policy *policy, struct strings *out);
/* For the record: what each preset became, as "PRESET=RULE". */
MUST_USE err_t policy_list_preset_rules(const struct policy *policy, struct strings *out);
