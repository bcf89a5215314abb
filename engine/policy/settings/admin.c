/* Holds a run to an administrator's policy, by the rule in each setting's row. */
#include "policy/decide.h"
#include "policy/settings/setting.h"

#include <inttypes.h>

#define WIDER(why, ...) FAIL(why, ERR_REFUSED, "the administrator's policy " __VA_ARGS__)

static err_t admit_path(const struct path *run, const struct path *admin, struct why *why)
{
	char proxy[DESTINATION_TEXT_SIZE];

	if (admin->kind == PATH_DIRECT && run->kind == PATH_WIREGUARD)
		return WIDER(why, "does not allow a tunnel");
	if (admin->kind == PATH_DIRECT)
		return run->kind == PATH_DIRECT ? ERR_NONE : WIDER(why, "does not allow a proxy");
	if (admin->kind == PATH_WIREGUARD)
		return !strcmp(run->wireguard, admin->wireguard) &&
				       run->local_dns == admin->local_dns
			       ? ERR_NONE
			       : WIDER(why, "requires the tunnel of %s, with dns = \"%s\"",
				       admin->wireguard, admin->local_dns ? "local" : "remote");
	if (run->kind == admin->kind && run->remote_dns == admin->remote_dns &&
	    destination_equal(&run->proxy, &admin->proxy))
		return ERR_NONE;
	destination_format(&admin->proxy, proxy);
	return WIDER(why, "requires the %s proxy at %s, with dns = \"%s\"",
		     admin->kind == PATH_HTTP ? "HTTP" : "SOCKS5", proxy,
		     admin->remote_dns ? "remote" : "local");
}

static bool has_upload_limit(const struct policy *run, const struct upload_limit *limit)
{
	for (size_t i = 0; i < run->upload_limit_count; i++)
		if (strcmp(run->upload_limits[i].rule, limit->rule) == 0)
			return run->upload_limits[i].bytes <= limit->bytes;
	return false;
}

static err_t admit_uploads(const struct policy *run, const struct policy *admin, struct why *why)
{
	for (size_t i = 0; i < admin->upload_limit_count; i++)
		if (!has_upload_limit(run, &admin->upload_limits[i]))
			return WIDER(why,
				     "requires an upload limit of at most %" PRIu64 " bytes on %s",
				     admin->upload_limits[i].bytes, admin->upload_limits[i].rule);
	return ERR_NONE;
}

/* The supervisor and the doors enforce a limit from the run's policy, so it must state it. */
static err_t admit_number(const struct setting *setting, const uint64_t *run, const uint64_t *admin,
			  struct why *why)
{
	if (*admin > 0 && (*run == 0 || *run > *admin))
		return WIDER(why, "requires %s.%s of at most %" PRIu64, setting->table,
			     setting->key, *admin);
	return ERR_NONE;
}

static err_t admit_value(const struct setting *setting, const void *run, const void *admin,
			 struct why *why)
{
	AUTO_BUF struct buf given = { 0 };
	AUTO_BUF struct buf wanted = { 0 };

	setting->type->write(setting, run, &given);
	setting->type->write(setting, admin, &wanted);
	if (given.failed || wanted.failed)
		return FAIL_MEMORY(why);
	if (strcmp(buf_text(&given), buf_text(&wanted)) != 0)
		return WIDER(why, "requires %s.%s = %s", setting->table, setting->key,
			     buf_text(&wanted));
	return ERR_NONE;
}

static err_t admit_wall(enum wall_kind run, enum wall_kind admin, struct why *why)
{
	if (run == WALL_NONE && admin != WALL_NONE)
		return WIDER(why, "does not allow --wall none");
	if (wall_is_box(admin) && run < admin)
		return WIDER(why, "requires --wall %s", admin == WALL_VM ? "vm" : "files");
	return ERR_NONE;
}

static err_t admit_setting(const struct setting *setting, const struct policy *run,
			   const struct policy *admin, struct why *why)
{
	const void *asked = setting_field(setting, run->rules);
	const void *bound = setting_field(setting, admin->rules);

	switch (setting->admin) {
	case ADMIN_UNSTATED:
		return WIDER(why, "has no rule for %s.%s", setting->table, setting->key);
	case ADMIN_EXEMPT:
	case ADMIN_CANNOT_STATE:
	case ADMIN_DECIDES_TOO:
		break;
	case ADMIN_GRANTS:
		if (setting_is_set(setting, run->rules) && !setting_is_set(setting, admin->rules))
			return WIDER(why, "does not allow %s",
				     setting->refused_as ? setting->refused_as : setting->key);
		break;
	case ADMIN_LISTS_PORTS:
		return port_map_admit(asked, bound,
				      asked == &run->forward ? PORT_FORWARD : PORT_PUBLISH, why);
	case ADMIN_CAPS:
		return admit_number(setting, asked, bound, why);
	case ADMIN_PINS:
		if (setting_is_set(setting, admin->rules) && run->wall >= setting->needs)
			return admit_value(setting, asked, bound, why);
		break;
	case ADMIN_WEAKEST_WALL:
		return admit_wall(run->wall, admin->wall, why);
	case ADMIN_SAME_PATH:
		return admit_path(&run->path, &admin->path, why);
	case ADMIN_CAPS_UPLOADS:
		return admit_uploads(run, admin, why);
	}
	return ERR_NONE;
}

err_t policy_admit(const struct policy *run, const struct policy *admin, struct why *why)
{
	const struct setting *setting;

	for (size_t i = 0; (setting = setting_at(i)); i++)
		TRY(admit_setting(setting, run, admin, why));
	return ERR_NONE;
}

err_t policy_check_admin(const struct policy *admin, struct why *why)
{
	const struct setting *setting;

	for (size_t i = 0; (setting = setting_at(i)); i++)
		if (setting->admin == ADMIN_CANNOT_STATE && setting_is_set(setting, admin->rules))
			return FAIL(why, ERR_REFUSED,
				    "the signer cannot hold runs to the settings under [%s]; move "
				    "them to each run's own policy",
				    setting->table);
	return ERR_NONE;
}
