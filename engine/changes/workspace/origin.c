/* The commit that the job starts from, and whether it is given anything else. */
#include "base/files.h"
#include "changes/checkout.h"
#include "changes/workspace/preparation.h"

/* Ignored files do not count, nor those that the job does not get. */
static bool has_untracked(const struct preparation *p)
{
	for (size_t i = 0; i < p->start.count; i++)
		if (p->start.files[i].mode && !p->start.files[i].tracked)
			return true;
	/* A repository inside tracks its own files, and must itself be a submodule. */
	for (size_t i = 1; i < p->tops.count; i++)
		if (!paths_have(&p->tracked, p->tops.items[i]))
			return true;
	return false;
}

err_t origin_find(struct preparation *p)
{
	if (!p->outer.top)
		return ERR_NONE;

	const char *inside = path_within(p->request->path, p->outer.top);
	const struct checkout found =
		checkout_read(&p->outer, inside && *inside ? inside : ".", false);

	_Static_assert(sizeof p->result.commit == sizeof found.commit,
		       "one is copied to the other");
	memcpy(p->result.commit, found.commit, sizeof found.commit);
	p->result.dirty = found.dirty || p->request->resume_path || has_untracked(p);
	return ERR_NONE;
}
