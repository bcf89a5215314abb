/* The effective policy: the text that the signer is given, digests and keeps with the record. */
#include "policy/settings/setting.h"

static void write_withheld(const struct setting *setting, const struct strings *list,
			   struct buf *out)
{
	AUTO_STRINGS struct strings shown = { 0 };

	for (size_t i = 0; i < list->count; i++) {
		AUTO_BUF struct buf item = { 0 };

		setting->withhold(list->items[i], &item);
		out->failed |= item.failed || strings_add(&shown, buf_text(&item)) != ERR_NONE;
	}
	setting->type->write(setting, &shown, out);
}

static void write_setting(const struct setting *setting, const void *base, struct buf *out)
{
	const size_t start = out->len;
	const void *field = (const char *)base + setting->offset;

	buf_addf(out, "%s = ", setting->key);

	const size_t value_start = out->len;

	if (setting->withhold)
		write_withheld(setting, field, out);
	else
		setting->type->write(setting, field, out);
	if (out->len == value_start)
		buf_truncate(out, start);
	else
		buf_add_text(out, "\n");
}

static void write_preset(const struct strings *listing, const char *preset, struct buf *out)
{
	buf_addf(out, "%s = [\n", preset);
	for (size_t i = 0; i < listing->count; i++) {
		struct cursor entry = cursor_of_text(listing->items[i]);

		if (cursor_eat(&entry, preset) && cursor_eat(&entry, "="))
			buf_addf(out, "  \"%.*s\",\n", CURSOR_ARGS(entry));
	}
	buf_add_text(out, "]\n");
}

void policy_write(const struct policy *policy, struct buf *out)
{
	const struct policy_rules *rules = policy->rules;
	const struct setting *setting;
	const char *table = "";

	buf_add_text(out, "version = 1\n");
	for (size_t i = 0; (setting = setting_at(i)); i++) {
		if (strcmp(setting->table, table) != 0)
			buf_addf(out, "\n[%s]\n", setting->table);
		table = setting->table;
		if (setting->key && (!setting->omitted_if_unset || setting_is_set(setting, rules)))
			write_setting(setting, rules, out);
	}
	if (rules->chosen) {
		buf_addf(out, "\n[paths.%s]\n", rules->chosen->path.name);
		for (size_t i = 0; (setting = path_setting_at(i)); i++)
			write_setting(setting, rules->chosen, out);
	}
	buf_addf(out, "\n[effective]\nguarded = %s\n",
		 rules->mode == POLICY_GUARDED ? "true" : "false");
	for (size_t i = 0; i < policy->presets.count; i++)
		write_preset(&rules->preset_listing, policy->presets.items[i], out);
}

void policy_write_stated(const struct policy *policy, struct buf *out)
{
	const struct policy_rules *rules = policy->rules;
	const struct setting *setting;

	for (size_t i = 0; (setting = setting_at(i)); i++) {
		if (!setting->key || !setting_origin(rules, setting_field(setting, rules)).line)
			continue;
		if (setting->flag.help && setting->type != &setting_boolean)
			buf_addf(out, "# %s\n", setting->flag.help);
		buf_addf(out, "%s%s%s = ", setting->table, *setting->table ? "." : "",
			 setting->key);
		setting->type->write(setting, setting_field(setting, rules), out);
		buf_add_text(out, "\n");
	}
	for (size_t n = 0; n < rules->path_count; n++) {
		buf_addf(out, "[paths.%s]\n", rules->paths[n]->path.name);
		for (size_t i = 0; (setting = path_setting_at(i)); i++)
			write_setting(setting, rules->paths[n], out);
	}
}

err_t policy_load_effective(struct cursor text, struct why *why, struct policy **out)
{
	AUTO_POLICY struct policy *policy = policy_new(POLICY_GUARDED);

	if (!policy)
		return FAIL_MEMORY(why);
	policy->rules->effective = true;
	TRY(policy_read(policy, "the effective policy", text, why));
	TRY(policy_finish(policy, NULL, why));
	*out = policy;
	policy = NULL;
	return ERR_NONE;
}
