#include "changes/workspace/preparation.h"

#include "base/files.h"
#include "changes/git_config.h"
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

static bool is_bare_repository(int dir)
{
	return tree_has(dir, "HEAD") && tree_has(dir, "objects") && tree_has(dir, "refs");
}

/* The project needs these files as a rule, so only one that holds a login stays out. */
static bool holds_login(int dir, const char *name, const char *path)
{
	AUTO_BUF struct buf text = { .secret = true }, scrubbed = { 0 };

	if (!names_may_hold_login(path) ||
	    (strcmp(name, "config") == 0 && !strstr(path, "/.bundle/") && !is_bare_repository(dir)))
		return false;

	const err_t err = tree_read(dir, name, MAX_BUNDLE_BYTES, &text);

	return err == ERR_NONE ? git_config_scrub_urls(buf_view(&text), &scrubbed) ||
					 names_text_holds_login(buf_view(&text))
			       : err == ERR_LIMIT || err == ERR_MEMORY;
}

bool preparation_may_be_credential(const char *path)
{
	return names_leads_to_credential(path) || names_may_hold_login(path);
}

/* A credential folder is entered only to reach what is let in or committed; the rest stays out. */
static err_t withholds(struct preparation *p, int dir, struct folder_entry entry, bool *withheld)
{
	const char *path = buf_text(&p->path);
	const bool is_folder = entry.type == DT_DIR, is_inside = paths_hold(&p->entered, path);
	bool admitted;

	*withheld =
		(is_inside || (names_is_credential(path) && !only_looks_secret(dir, entry.name)) ||
		 (!is_folder && holds_login(dir, entry.name, path))) &&
		!choice_lets_in(&p->choice, path, is_folder);
	if (!*withheld)
		return ERR_NONE;
	TRY(committed_holds(p, is_folder, &admitted));
	*withheld = !admitted && !(is_folder && choice_lets_in_beneath(p, dir, entry.name));
	if (*withheld || !is_folder || is_inside)
		return ERR_NONE;
	return strings_add(&p->entered, buf_text(&p->path));
}

bool preparation_is_secret(const struct preparation *p, const char *path)
{
	return p->request->hidden && paths_hold(p->request->hidden, path);
}

err_t preparation_hides(struct preparation *p, int dir, struct folder_entry entry, bool *hidden)
{
	const char *path = buf_text(&p->path), *state = p->request->state_folder;

	TRY(buf_status(&p->path));
	*hidden = (state && strcmp(path, state) == 0) || strcmp(path, p->request->run_path) == 0;
	if (*hidden)
		return preparation_leave_out(p, "Postern's state");
	*hidden = preparation_is_secret(p, path);
	if (*hidden)
		return preparation_leave_out(p, "holds a secret");
	*hidden = choice_shuts_out(&p->choice, path, entry.type == DT_DIR);

	struct strings *list = *hidden ? &p->result.excluded : &p->result.credentials;

	if (!*hidden)
		TRY(withholds(p, dir, entry, hidden));
	if (!*hidden)
		return ERR_NONE;
	TRY(strings_add(&p->withheld, buf_text(&p->path)));
	return strings_add(list, preparation_relative(p));
}
