/* The commit that the job starts from, and whether it is given anything else. */
#include "base/files.h"
#include "changes/checkout.h"
#include "changes/workspace/preparation.h"

#include <stdlib.h>

/* The entry of the --out file, unless it holds something. */
static const struct start_file *find_out_file(const struct preparation *p)
{
	char real[PATH_MAX];
	const char *path = p->request->out_file && realpath(p->request->out_file, real)
				   ? path_within(real, p->request->path)
				   : NULL;

	for (size_t i = 0; path && i < p->start.count; i++)
		if (p->start.files[i].size == 0 && strcmp(p->start.files[i].path, path) == 0)
			return &p->start.files[i];
	return NULL;
}

/* Ignored files do not count, nor those that the job does not get. */
static bool has_untracked(const struct preparation *p)
{
	const struct start_file *out_file = find_out_file(p);

	for (size_t i = 0; i < p->start.count; i++)
		if (p->start.files[i].mode && !p->start.files[i].tracked &&
		    &p->start.files[i] != out_file)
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
