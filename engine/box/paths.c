/* From the paths that the user gave to places in the box. */
#include "base/files.h"
#include "base/text.h"
#include "box/parts.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* For a user whose home is the root folder, or who has none. */
#define SPARE_HOME "/home/postern"

/* These resolve names for whoever asks. */
static const char *const resolver_folders[] = { "/run/nscd", "/run/systemd/resolve",
						"/run/avahi-daemon" };

static err_t tidy(const char *path, char out[PATH_MAX])
{
	AUTO_BUF struct buf tidied = { 0 };

	for (const char *at = path; *(at += strspn(at, "/"));) {
		const struct cursor name = cursor_of(at, strcspn(at, "/"));
		const char *text = buf_text(&tidied), *slash = strrchr(text, '/');

		if (cursor_is(name, ".."))
			buf_truncate(&tidied, slash ? (size_t)(slash - text) : 0);
		else if (!cursor_is(name, "."))
			buf_addf(&tidied, "/%.*s", CURSOR_ARGS(name));
		at += name.left;
	}
	buf_add_text(&tidied, tidied.len ? "" : "/");
	TRY(buf_status(&tidied));
	return cursor_to_text(buf_view(&tidied), PATH_MAX, out);
}

static err_t tidy_below(const char *folder, const char *rest, char out[PATH_MAX])
{
	AUTO_BUF struct buf path = { 0 };

	buf_addf(&path, "%s/%s", folder, rest);
	TRY(buf_status(&path));
	return tidy(buf_text(&path), out);
}

err_t box_path_spell(const struct box *box, const char *given, struct why *why, char out[PATH_MAX])
{
	const char *in_home = path_within(given, "~");
	char here[PATH_MAX] = "";

	if (!in_home && given[0] != '/' && !getcwd(here, sizeof here))
		return FAIL(why, ERR_REFUSED, "the current folder has gone; change to another");

	err_t err = in_home ? tidy_below(box->home, in_home, out) : tidy_below(here, given, out);

	if (err == ERR_NONE && (in_home = path_within(out, box->home_given)))
		err = tidy_below(box->home, in_home, out);
	if (err == ERR_LIMIT)
		return FAIL(why, err, "the path %.80s... is longer than %d bytes", given, PATH_MAX);
	return err;
}

bool box_path_is_reserved(const char *path)
{
	return path_within(path, "/proc") || path_within(path, BOX_TRUST_FOLDER) ||
	       (path_within(path, "/dev") && !path_within(path, "/dev/shm"));
}

static void settle_home(struct box *box)
{
	const char *home = state_home();

	if (!home || tidy(home, box->home_given) != ERR_NONE)
		memcpy(box->home_given, "/", sizeof "/");
	if (!realpath(box->home_given, box->home))
		memcpy(box->home, box->home_given, sizeof box->home);

	const struct box_mount *mount = box_root_find(&box->root, box->home);
	const bool is_system =
		mount && mount->kind == BOX_SHOWN &&
		(strcmp(mount->target, box->home) == 0 || access(box->home, W_OK) < 0);

	/* Service accounts have homes such as /, /dev/null and /usr/sbin. */
	if (strcmp(box->home, "/") == 0 || box_path_is_reserved(box->home) || is_system) {
		memcpy(box->home, SPARE_HOME, sizeof SPARE_HOME);
		memcpy(box->home_given, SPARE_HOME, sizeof SPARE_HOME);
	}
}

static err_t check_workspace(const struct box *box, struct why *why)
{
	static const char remedy[] = "change to a project's folder, or name one with --workspace";
	const char *path = box->workspace_path;

	if (box_path_is_within(box->home, path))
		return FAIL(why, ERR_REFUSED, "the workspace %s would show the job your home; %s",
			    path, remedy);
	if (box_path_is_reserved(path) || path_within(path, "/sys") ||
	    (box_root_has_within(&box->root, path) && strcmp(path, "/tmp") != 0))
		return FAIL(why, ERR_REFUSED, "%s is a folder of the system; %s", path, remedy);
	return ERR_NONE;
}

err_t box_paths_settle(struct box *box, const char *workspace, struct why *why)
{
	char spelt[PATH_MAX];

	settle_home(box);
	if (!realpath(box->plan.state_folder, box->state))
		return FAIL_SYS(why, "cannot find the state folder %s", box->plan.state_folder);
	TRY(box_path_spell(box, workspace, why, spelt));
	if (!realpath(spelt, box->workspace_path))
		return FAIL(why, ERR_REFUSED, "cannot open the workspace %s: %s%s", spelt,
			    strerror(errno),
			    box->plan.resume ? "; if it has moved, name it with --workspace" : "");
	TRY(check_workspace(box, why));
	if (!getcwd(box->folder, sizeof box->folder) ||
	    !path_within(box->folder, box->workspace_path))
		memcpy(box->folder, box->workspace_path, sizeof box->folder);
	return ERR_NONE;
}

bool box_shows(const struct box *box, const char *path)
{
	const struct box_mount *mount = box_root_find(&box->root, path);

	return mount && mount->kind != BOX_PRIVATE && mount->kind != BOX_TEMPORARY;
}

err_t box_show_path(struct box *box, const char *spelt, const char *real)
{
	if (!box_shows(box, real)) {
		TRY(box_root_place(&box->root, BOX_SHOWN, real, real));
		TRY(strings_add(&box->shown, real));
	}
	return box_shows(box, spelt) ? ERR_NONE : box_root_place(&box->root, BOX_LINK, real, spelt);
}

static const char *objection(const struct box *box, const char *path, mode_t mode)
{
	const struct box_mount *mount = box_root_find(&box->root, path);

	if (path_within(path, box->state))
		return "no job may see Postern's state";
	if (strcmp(path, box->home) == 0)
		return "the job has a private home there; name the folders in it that it needs";
	if (mount && mount->kind == BOX_WORKSPACE)
		return "it is in the workspace already; --include lets a credential file in";
	if (strcmp(path, "/") == 0 || box_path_is_reserved(path) ||
	    (mount && mount->kind != BOX_SHOWN && strcmp(mount->target, path) == 0))
		return "the job has its own; name what it needs from there";
	if (S_ISSOCK(mode) && !box->plan.policy->allow_unix_sockets)
		return "it is a socket, which the job can use only with --allow-unix-sockets";
	if (!S_ISDIR(mode) && !S_ISREG(mode) && !S_ISSOCK(mode))
		return "it is neither a file nor a folder";
	for (size_t i = 0; i < COUNT_OF(resolver_folders); i++)
		if (path_within(path, resolver_folders[i]))
			return "through it, the job could look up names that the policy denies";
	return NULL;
}

static err_t add_read(struct box *box, const char *given, bool optional, struct why *why)
{
	char spelt[PATH_MAX], real[PATH_MAX];
	struct stat status;

	TRY(box_path_spell(box, given, why, spelt));
	if (!realpath(spelt, real) || stat(real, &status) < 0)
		return optional && (errno == ENOENT || errno == ENOTDIR)
			       ? ERR_NONE
			       : FAIL(why, ERR_REFUSED, "cannot show %s: %s%s", spelt,
				      strerror(errno),
				      errno == ENOENT ? " (a policy can list it as read_if_present)"
						      : "");

	const char *problem = objection(box, real, status.st_mode);

	if (problem)
		return FAIL(why, ERR_REFUSED, "cannot show %s: %s", spelt, problem);
	TRY(strings_add(&box->named, real));
	/* A mount of its own marks a file of root's as wanted. */
	if (box_shows(box, real))
		TRY(box_root_place(&box->root, BOX_SHOWN, real, real));
	return box_show_path(box, spelt, real);
}

err_t box_add_reads(struct box *box, struct why *why)
{
	const struct strings *reads = &box->plan.policy->box.read;

	for (size_t i = 0; i < reads->count; i++)
		TRY(add_read(box, reads->items[i], false, why));
	reads = &box->plan.policy->box.read_if_present;
	for (size_t i = 0; i < reads->count; i++)
		TRY(add_read(box, reads->items[i], true, why));
	for (size_t i = 0; i < COUNT_OF(resolver_folders); i++)
		TRY(strings_add(&box->root.hidden, resolver_folders[i]));
	return ERR_NONE;
}

static err_t exclude_from_home(struct box *box, const char *path, struct why *why)
{
	char real[PATH_MAX];

	if (strpbrk(path_within(path, box->home) ? path_within(path, box->home) : path, "*?[") ||
	    box_path_is_within(box->workspace_path, path) || box_path_is_within(box->home, path))
		return FAIL(
			why, ERR_REFUSED,
			"cannot exclude %s: outside the workspace, name one file or folder that "
			"holds neither it nor the home",
			path);
	TRY(strings_add(&box->excluded, path));
	if (!realpath(path, real))
		return ERR_NONE;
	TRY(strings_add(&box->excluded, real));
	return strings_add(&box->root.hidden, real);
}

/* A pattern such as "/bin" starts at the workspace, but /opt/conda is this machine's. */
static bool is_pattern(const struct box *box, const char *given)
{
	char in_workspace[2 * PATH_MAX];
	const char *slash = given[0] == '/' ? strchr(given + 1, '/') : NULL;

	/* The shell has expanded a "~" that was not quoted. */
	if (given[0] == '~' || path_within(given, box->home_given) || path_within(given, box->home))
		return false;
	(void)snprintf(in_workspace, sizeof in_workspace, "%s%s", box->workspace_path, given);
	return !slash || !slash[1] || !tree_has(AT_FDCWD, given) ||
	       tree_has(AT_FDCWD, in_workspace);
}

err_t box_read_exclusions(struct box *box, struct why *why, struct strings *out)
{
	const struct strings *all = &box->plan.policy->box.exclude;
	char path[PATH_MAX];

	for (size_t i = 0; i < all->count; i++) {
		const char *given = all->items[i];

		if (is_pattern(box, given)) {
			TRY(strings_add(out, given));
			continue;
		}
		TRY(box_path_spell(box, given, why, path));
		TRY(path_within(path, box->workspace_path) ? strings_add(out, path)
							   : exclude_from_home(box, path, why));
	}
	return ERR_NONE;
}
