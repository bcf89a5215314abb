#include "policy/settings/box.h"

#include "base/text.h"
#include "policy/settings/setting.h"

enum { MAX_VARIABLES = 1024, MAX_VARIABLE_BYTES = 100000 };

static size_t name_length(const char *variable)
{
	return strcspn(variable, "=");
}

static bool has_good_name(const char *variable)
{
	const size_t len = name_length(variable);

	for (size_t i = 0; i < len; i++)
		if (!ascii_is_letter((uint8_t)variable[i]) &&
		    !ascii_is_digit((uint8_t)variable[i]) && variable[i] != '_')
			return false;
	return len > 0 && !ascii_is_digit((uint8_t)variable[0]);
}

/* No message quotes the text, which may be a value. */
static err_t add_variable(const struct given *given, struct why *why)
{
	const char *text = (const char *)given->text.at;
	const size_t len = name_length(text);
	struct strings *list = given->field;

	if (!has_good_name(text))
		return FAIL(why, ERR_SYNTAX,
			    "env takes NAME or NAME=VALUE, where a name is letters, digits and '_' "
			    "and starts with no digit");
	for (size_t i = list->count; i-- > 0;)
		if (name_length(list->items[i]) == len && memcmp(list->items[i], text, len) == 0)
			strings_remove(list, i);
	if (list->count == MAX_VARIABLES || given->text.left > MAX_VARIABLE_BYTES)
		return FAIL(why, ERR_LIMIT, "env holds at most %d variables of %d bytes each",
			    MAX_VARIABLES, MAX_VARIABLE_BYTES);
	return strings_add(list, text) == ERR_NONE ? ERR_NONE : FAIL_MEMORY(why);
}

static void write_names(const struct setting *setting, const void *field, struct buf *out)
{
	const struct strings *list = field;

	(void)setting;
	buf_add_text(out, "[");
	for (size_t i = 0; i < list->count; i++)
		buf_addf(out, "%s\"%.*s\"", i > 0 ? ", " : "", (int)name_length(list->items[i]),
			 list->items[i]);
	buf_add_text(out, "]");
}

static void free_variables(void *field)
{
	strings_fini(field);
}

const struct setting_type setting_variables = {
	.shape = SHAPE_LIST,
	.accepts = TOML_BIT(TOML_STRING),
	.expected = "a list of strings, as in [\"CI\", \"MODE=test\"]",
	.set = add_variable,
	.write = write_names,
	.fini = free_variables,
};

err_t box_check_path(const char *path, struct why *why)
{
	if (!*path)
		return FAIL(why, ERR_SYNTAX, "the path is empty; name a file or folder");
	if (path[0] == '~' && path[1] && path[1] != '/')
		return FAIL(why, ERR_SYNTAX, "only ~/ stands for a home; write the path in full");
	return ERR_NONE;
}

struct use {
	bool set;
	const void *field;
	const char *key;
};

static err_t refuse_inert(const struct policy *policy, const struct use *uses, size_t count,
			  const char *complaint, struct why *why)
{
	for (size_t i = 0; i < count; i++) {
		if (!uses[i].set)
			continue;
		why_format(why, "%s %s", uses[i].key, complaint);
		return policy_blame(policy->rules, setting_origin(policy->rules, uses[i].field),
				    ERR_REFUSED, why);
	}
	return ERR_NONE;
}

static err_t check_outside_box(const struct policy *policy, struct why *why)
{
	const struct limits *limits = &policy->limits;
	const struct use uses[] = {
		{ policy->box.workspace[0] != '\0', policy->box.workspace, "workspace" },
		{ policy->box.image[0] != '\0', policy->box.image, "image" },
		{ policy->box.read.count > 0, &policy->box.read, "read" },
		{ policy->box.cache.count > 0, &policy->box.cache, "cache" },
		{ policy->box.env.count > 0, &policy->box.env, "env" },
		{ policy->box.include.count > 0, &policy->box.include, "include" },
		{ policy->box.copy_all, &policy->box.copy_all, "copy_all" },
		{ limits->processes > 0, &limits->processes, "processes" },
		{ limits->memory_bytes > 0, &limits->memory_bytes, "memory" },
		{ limits->process_memory_bytes > 0, &limits->process_memory_bytes,
		  "process_memory" },
		{ limits->disk_bytes > 0, &limits->disk_bytes, "disk" },
	};

	return refuse_inert(policy, uses, COUNT_OF(uses),
			    "does nothing outside a box; remove it, or use `postern box`", why);
}

static err_t check_outside_vm(const struct policy *policy, struct why *why)
{
	const struct use uses[] = {
		{ policy->vm.accel != ACCEL_UNSTATED, &policy->vm.accel, "accel" },
		{ policy->vm.launcher != LAUNCHER_UNSTATED, &policy->vm.launcher, "launcher" },
		{ policy->vm.kernel[0] != '\0', policy->vm.kernel, "kernel" },
		{ policy->limits.cpus > 0, &policy->limits.cpus, "cpus" },
	};

	return refuse_inert(policy, uses, COUNT_OF(uses),
			    "does nothing outside a VM; remove it, or add --wall vm", why);
}

static err_t check_vm(const struct policy *policy, struct why *why)
{
	const struct use sockets = { policy->allow_unix_sockets, &policy->allow_unix_sockets,
				     "allow_unix_sockets" };
	const struct use emulation = { policy->vm.launcher == LAUNCHER_FIRECRACKER &&
					       policy->vm.accel == ACCEL_TCG,
				       &policy->vm.accel, "accel" };

	TRY(refuse_inert(policy, &sockets, 1,
			 "does nothing in a VM, which has none of the host's sockets; remove it",
			 why));
	TRY(refuse_inert(policy, &emulation, 1,
			 "cannot be tcg with Firecracker, which needs KVM; use --launcher qemu",
			 why));
	if (!policy->box.image[0])
		return FAIL(
			why, ERR_REFUSED,
			"a VM boots from an image; add --image REF (see `postern image --help`)");
	return ERR_NONE;
}

err_t policy_check_box(const struct policy *policy, struct why *why)
{
	if (!wall_is_box(policy->wall))
		TRY(check_outside_box(policy, why));
	return policy->wall == WALL_VM ? check_vm(policy, why) : check_outside_vm(policy, why);
}
