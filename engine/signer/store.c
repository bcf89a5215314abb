#include "signer/store.h"

#include "confine/confine.h"
#include "record/files.h"
#include "record/request.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

err_t store_open(struct store *store, const char *state_folder, struct why *why)
{
	if (store->folder >= 0)
		return ERR_NONE;
	if (snprintf(store->path, sizeof store->path, "%s/signer", state_folder) >= PATH_MAX ||
	    state_folder[0] != '/')
		return FAIL(why, ERR_SYNTAX, "the signer cannot use %s as its folder",
			    state_folder);
	store->folder = files_open_folder(AT_FDCWD, store->path);
	if (store->folder < 0)
		return FAIL_SYS(why, "cannot open %s", store->path);
	/* Never ERR_REFUSED, which to a signer's callers means a sealed run. */
	if (key_load(store->folder, KEY_SIGNER, NULL, why, &store->key) != ERR_NONE)
		return FAIL(why, ERR_SYS, "in %s, %s", store->path, why->text);
	return ERR_NONE;
}

err_t store_confine(const struct store *store, int run_folder, struct why *why)
{
	const struct grant grants[] = { { GRANT_WRITE, NULL, store->folder },
					{ GRANT_WRITE, NULL, run_folder } };

	return confine_enter(
		&(struct confinement){ HELPER_SIGNER_FILES, grants, run_folder < 0 ? 1 : 2 }, why);
}

void store_fini(struct store *store)
{
	fd_drop(&store->folder);
	key_fini(&store->key);
}

int store_open_record(const struct store *store, uid_t uid, const char *id, bool create)
{
	char user[16];

	if (!record_id_is_valid(id)) {
		errno = EINVAL;
		return -1;
	}
	(void)snprintf(user, sizeof user, "%u", uid);

	AUTO_FD int records = files_open_folder(store->folder, "records");
	AUTO_FD int own = records < 0 ? -1 : files_open_folder(records, user);

	if (own < 0)
		return -1;
	return create ? files_open_folder(own, id)
		      : openat(own, id, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}
