/* A policy's life: defaults, flags, and the lists that the record asks for. */
#include "policy/settings/setting.h"

#include <stdlib.h>

struct policy *policy_new(enum policy_mode mode)
{
	struct policy_rules *rules = calloc(1, sizeof *rules);

	if (!rules)
		return NULL;
	rules->mode = mode;
	rules->deny_private = mode == POLICY_GUARDED;
	rules->ports.list = (struct port_list){ 2, { 80, 443 } };
	rules->policy.rules = rules;
	rules->policy.path = (struct path){ .name = "direct" };
	rules->policy.limits = (struct limits){ .connections = 16384,
						.names = POLICY_MAX_NAMES,
						.handshake_seconds = 30,
						.record_bytes = 1 << 30 };
	return &rules->policy;
}

void policy_free(struct policy *policy)
{
	const struct setting *setting;

	if (!policy)
		return;

	struct policy_rules *rules = policy->rules;

	for (size_t i = 0; (setting = setting_at(i)); i++)
		if (setting->type->fini)
			setting->type->fini((char *)rules + setting->offset);
	for (size_t i = 0; i < rules->path_count; i++)
		rule_set_fini(&rules->paths[i]->direct);
	rule_set_fini(&rules->preset_rules);
	strings_fini(&rules->preset_listing);
	strings_fini(&policy->password_variables);
	strings_fini(&policy->wireguard_files);
	strings_fini(&policy->files);
	strings_fini(&policy->password_files);
	arena_fini(&rules->arena);
	explicit_bzero(rules, sizeof *rules);
	free(rules);
}

err_t policy_blame(struct origin origin, err_t err, struct why *why)
{
	if (origin.flag)
		why_format(why, "--%s: %s", origin.flag, why->text);
	else if (origin.line)
		why_format(why, "%s:%u: %s", origin.file, origin.line, why->text);
	return err;
}

err_t policy_set_flag(struct policy *policy, const struct policy_flag *flag, const char *value,
		      struct why *why)
{
	const struct setting *setting = (const struct setting *)flag;
	struct given given = {
		.rules = policy->rules,
		.setting = setting,
		.field = (char *)policy->rules + setting->offset,
		.origin.flag = flag->name,
		.text = cursor_of_text(flag->value_name ? value : setting->flag_means),
	};

	if (setting->type->shape == SHAPE_TABLE &&
	    cursor_until(&given.text, '=', &given.key) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX, "--%s: write %s", flag->name, flag->value_name);
	return setting_apply(&given, why);
}

/* 198.19.0.0/16, of the range for benchmarks, and fd70:6f73:7400::/112. */
const struct synthetic_blocks synthetic_private_blocks = { { 4, { 198, 19 } },
							   { 16, { 0xfd, 'p', 'o', 's', 't' } } };

/*
 * No block that is set aside passes for public. So 29.19.0.0/16 is of a military network that
 * serves nothing to the internet, and 3000:706f:7374::/112 of space that IANA has not given out.
 */
struct synthetic_blocks policy_public_blocks(const struct policy *policy)
{
	struct synthetic_blocks blocks = { { 4, { 29, 19 } },
					   { 16, { 0x30, 0, 'p', 'o', 's', 't' } } };

	if (policy->synthetic.ipv4.len)
		blocks.ipv4 = policy->synthetic.ipv4;
	if (policy->synthetic.ipv6.len)
		blocks.ipv6 = policy->synthetic.ipv6;
	return blocks;
}

err_t policy_list_off(const struct policy *policy, struct strings *out)
{
	const struct policy_rules *rules = policy->rules;
	const struct setting *setting;

	for (size_t i = 0; (setting = setting_at(i)); i++) {
		for (size_t n = 0; n < COUNT_OF(setting->off); n++) {
			const struct protection *off = &setting->off[n];

			if (off->name && off->name[0] &&
			    (off->is_off ? off->is_off(rules) : setting_is_set(setting, rules)))
				TRY(strings_add(out, off->name));
		}
	}
	return ERR_NONE;
}

err_t policy_list_preset_rules(const struct policy *policy, struct strings *out)
{
	const struct strings *listing = &policy->rules->preset_listing;

	for (size_t i = 0; i < listing->count; i++)
		TRY(strings_add(out, listing->items[i]));
	return ERR_NONE;
}
