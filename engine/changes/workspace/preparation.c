#include "changes/workspace/preparation.h"

#include "base/files.h"
#include "changes/names.h"

#include <fcntl.h>
#include <stdlib.h>

enum { MAX_BUNDLE_BYTES = 4 << 20 };

const char *preparation_relative(const struct preparation *p)
{
	const char *inside = path_within(buf_text(&p->path), p->request->path);

	return inside ? inside : buf_text(&p->path);
}

err_t preparation_leave_out(struct preparation *p, const char *reason)
{
	TRY(strings_add(&p->withheld, buf_text(&p->path)));
	return strings_addf(&p->result.left_out, "%s (%s)", preparation_relative(p), reason);
}

err_t preparation_mount(struct preparation *p, enum workspace_mount_kind kind, const char *source,
			const char *target)
{
	struct workspace *result = &p->result;
	struct workspace_mount *mounts =
		reallocarray(result->mounts, result->mount_count + 1, sizeof *mounts);

	if (!mounts)
		return ERR_MEMORY;
	result->mounts = mounts;

	struct workspace_mount *mount = &mounts[result->mount_count++];

	*mount = (struct workspace_mount){ kind, strdup(source), strdup(target), NULL, NULL };
	return mount->source && mount->target ? ERR_NONE : ERR_MEMORY;
}

/* pip needs its list of authorities, and a virtual environment is often called ".env". */
static bool only_looks_secret(int dir, const char *name)
{
	AUTO_BUF struct buf text = { 0 };
	AUTO_FD int folder = tree_open_folder(dir, name);

	if (folder >= 0)
		return strncmp(path_last_name(name), ".env", 4) == 0 &&
		       tree_has(folder, "pyvenv.cfg");
	return names_is_certificate_bundle(name) &&
	       tree_read(dir, name, MAX_BUNDLE_BYTES, &text) == ERR_NONE &&
	       strstr(buf_text(&text), "-----BEGIN CERTIFICATE-----") &&
	       !memmem(buf_text(&text), text.len, "PRIVATE KEY", strlen("PRIVATE KEY"));
}

static bool leads_to_let_in(const struct preparation *p, const char *path)
{
	for (size_t i = 0; i < p->let_in.count; i++)
		if (path_within(path, p->let_in.items[i]) || path_within(p->let_in.items[i], path))
			return true;
	return false;
}

/* A credential folder is entered only to reach a file that was let in; the rest stays out. */
static bool is_in_credential_folder(const struct preparation *p)
{
	char folder[PATH_MAX];

	if (p->let_in.count == 0 || !names_leads_to_credential(preparation_relative(p)))
		return false;
	if (cursor_to_text(buf_view(&p->path), sizeof folder, folder) != ERR_NONE)
		return true;
	for (char *slash; (slash = strrchr(folder + strlen(p->request->path) + 1, '/'));) {
		*slash = '\0';
		if (names_is_credential(folder) && !only_looks_secret(AT_FDCWD, folder))
			return true;
	}
	return false;
}

bool preparation_is_secret(const struct preparation *p, const char *path)
{
	return p->request->hidden && paths_hold(p->request->hidden, path);
}

err_t preparation_hides(struct preparation *p, int dir, const char *name, bool *hidden)
{
	const char *path = buf_text(&p->path), *state = p->request->state_folder;

	TRY(buf_status(&p->path));
	*hidden = (state && strcmp(path, state) == 0) || strcmp(path, p->request->run_path) == 0;
	if (*hidden)
		return preparation_leave_out(p, "Postern's state");
	*hidden = preparation_is_secret(p, path);
	if (*hidden)
		return preparation_leave_out(p, "holds a secret");
	*hidden = ((names_is_credential(path) && !only_looks_secret(dir, name)) ||
		   is_in_credential_folder(p)) &&
		  !leads_to_let_in(p, path);
	if (!*hidden)
		return ERR_NONE;
	TRY(strings_add(&p->withheld, path));
	return strings_add(&p->result.credentials, preparation_relative(p));
}
