/* The private home, and the few settings that are carried into it. */
#include "base/files.h"
#include "base/say.h"
#include "box/parts.h"
#include "box/scrub.h"
#include "changes/git.h"
#include "confine/trees.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_SETTINGS_BYTES = 1 << 20, MAX_PASSWD_BYTES = 64 << 20 };

static const char *const system_settings[] = {
	"/etc/gitconfig", "/etc/pip.conf",  "/etc/xdg/pip/pip.conf",
	"/etc/npmrc",     "/usr/etc/npmrc", "/usr/local/etc/npmrc",
};

err_t box_home_make(struct box *box, const struct run_folder *earlier, struct why *why)
{
	const struct run_folder *run = box->plan.run;
	char path[sizeof run->path + sizeof BOX_HOME];

	box->home_fd = tree_make_folder(run->fd, BOX_HOME);
	if (box->home_fd < 0)
		return FAIL_SYS(why, "cannot make the private home in %s", run->path);

	AUTO_FD int earlier_home = earlier ? tree_open_folder(earlier->fd, BOX_HOME) : -1;

	/* A copy, so that the earlier box can be resumed once more. */
	if (earlier_home >= 0 && confine_copy(earlier_home, box->home_fd, why) != ERR_NONE)
		return FAIL(why, ERR_SYS, "cannot copy the home of %s: %s", earlier->name,
			    why->text);
	if (fchmod(box->home_fd, S_IRWXU) < 0)
		return FAIL_SYS(why, "cannot make the private home in %s", run->path);
	(void)snprintf(path, sizeof path, "%s/" BOX_HOME, run->path);
	TRY(box_root_place(&box->root, BOX_PRIVATE, path, box->home));
	if (strcmp(box->home, box->home_given) == 0)
		return ERR_NONE;
	return box_root_place(&box->root, BOX_LINK, box->home, box->home_given);
}

/* What is absent, closed or no regular file counts as empty. */
static err_t read_settings(const char *folder, const char *name, struct why *why, struct buf *out)
{
	char path[2 * PATH_MAX];
	struct stat status;

	(void)snprintf(path, sizeof path, "%s%s%s", folder, *folder ? "/" : "", name);
	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || access(path, R_OK) < 0)
		return ERR_NONE;

	const err_t err = fd_read_file(AT_FDCWD, path, MAX_SETTINGS_BYTES, out);

	if (err == ERR_LIMIT)
		return FAIL(why, err, "%s is too long for a file of settings: the limit is 1 MiB",
			    path);
	buf_add_u8(out, '\n');
	return err == ERR_NONE ? buf_status(out) : FAIL_SYS(why, "cannot read %s", path);
}

static err_t replace(struct box *box, const char *path, const struct buf *text, struct why *why)
{
	char real[PATH_MAX];

	TRY(buf_status(text));
	if (!realpath(path, real))
		return FAIL_SYS(why, "cannot find %s", path);

	const err_t err = view_add_file(&box->root.replaced, path, buf_view(text));

	if (err == ERR_LIMIT)
		return FAIL(why, err, "over %d files of settings hold credentials, as %s does",
			    VIEW_MAX_FILES, path);
	/* Behind a link, the file has a second name. */
	if (err == ERR_NONE && strcmp(real, path) != 0 && !path_within(real, box->workspace_path))
		return strings_add(&box->root.hidden, real);
	return err;
}

err_t box_replace_settings(struct box *box, const char *path, struct why *why)
{
	AUTO_BUF struct buf text = { .secret = true };
	AUTO_BUF struct buf scrubbed = { 0 };

	TRY(read_settings("", path, why, &text));
	return box_scrub_settings(buf_view(&text), &scrubbed) ? replace(box, path, &scrubbed, why)
							      : ERR_NONE;
}

/* What a resumed or cached home has under that name stays. */
static err_t put(const struct box *box, const char *path, const struct buf *text, struct why *why)
{
	const char *name;

	TRY(buf_status(text));
	if (text->len == 0)
		return ERR_NONE;

	AUTO_FD int dir = tree_open_parent(box->home_fd, path, true, &name);

	if (dir < 0 ? errno == ENOTDIR || errno == ELOOP || errno == EACCES : tree_has(dir, name))
		return ERR_NONE;
	if (dir < 0 || tree_write(dir, name, buf_view(text)) != ERR_NONE)
		return FAIL_SYS(why, "cannot write %s in the private home", path);
	return ERR_NONE;
}

static err_t put_scrubbed(const struct box *box, const char *path, const struct buf *text,
			  struct why *why)
{
	AUTO_BUF struct buf scrubbed = { 0 };

	(void)box_scrub_settings(buf_view(text), &scrubbed);
	return put(box, path, &scrubbed, why);
}

static err_t read_user_config(const struct box *box, const char *name, struct why *why,
			      struct buf *out)
{
	const char *base = getenv("XDG_CONFIG_HOME");
	char usual[PATH_MAX + sizeof "/.config"];

	(void)snprintf(usual, sizeof usual, "%s/.config", box->home);
	return read_settings(base && base[0] == '/' ? base : usual, name, why, out);
}

/* An include may depend on where the repository lies. */
static void find_git_folder(const char *workspace, struct buf *out)
{
	for (const char *end = strchr(workspace, '\0'); end;
	     end = memrchr(workspace, '/', (size_t)(end - workspace))) {
		buf_truncate(out, 0);
		buf_addf(out, "%.*s/.git", (int)(end - workspace), workspace);
		if (tree_has(AT_FDCWD, buf_text(out)))
			return;
	}
}

static void ask_git(const struct box *box, const char *key, struct buf *out)
{
	AUTO_BUF struct buf git_folder = { 0 };

	find_git_folder(box->workspace_path, &git_folder);

	AUTO_FD int folder = tree_open_folder(AT_FDCWD, box->workspace_path);
	AUTO_BUF struct buf answer = { 0 };
	const struct git_call call = { .folder_fd = folder,
				       .git_folder = buf_text(&git_folder),
				       .as_user = true,
				       .may_say_no = true,
				       .output = &answer };
	struct why why;

	if (GIT(&call, &why, "config", "-z", "--get", key) != ERR_NONE)
		say("git's %s is not carried in: %s", key, why.text);
	if (answer.len == 0)
		return;
	buf_addf(out, "\t%s = \"", key + strlen("user."));
	for (const char *at = buf_text(&answer); *at; at++)
		buf_addf(out, "%s%c", strchr("\"\\\n", *at) ? "\\" : "", *at == '\n' ? 'n' : *at);
	buf_add_text(out, "\"\n");
}

static err_t carry_git(const struct box *box, struct why *why)
{
	static const char section[] = "[user]\n";
	const char *chosen = getenv("GIT_CONFIG_GLOBAL");
	AUTO_BUF struct buf text = { .secret = true };
	AUTO_BUF struct buf ours = { 0 };

	if (!chosen)
		TRY(read_user_config(box, "git/config", why, &text));
	TRY(read_settings(chosen ? "" : box->home, chosen ? chosen : ".gitconfig", why, &text));
	buf_add_text(&ours, section);
	if (!box_scrub_identity(buf_view(&text), &ours)) {
		buf_truncate(&ours, strlen(section));
		ask_git(box, "user.name", &ours);
		ask_git(box, "user.email", &ours);
	}
	return ours.len == strlen(section) ? ERR_NONE : put(box, ".gitconfig", &ours, why);
}

static err_t carry_npm(const struct box *box, struct why *why)
{
	const char *chosen = getenv("NPM_CONFIG_USERCONFIG");
	AUTO_FD int workspace = tree_open_folder(AT_FDCWD, box->workspace_path);
	AUTO_BUF struct buf text = { .secret = true };
	struct stat status;

	chosen = chosen ? chosen : getenv("npm_config_userconfig");
	TRY(read_settings(chosen ? "" : box->home, chosen ? chosen : ".npmrc", why, &text));
	/* The project's own was left out as a credential file. A link could name any other file. */
	if (fstatat(workspace, ".npmrc", &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	    S_ISREG(status.st_mode))
		TRY(read_settings(box->workspace_path, ".npmrc", why, &text));
	return put_scrubbed(box, ".npmrc", &text, why);
}

/* pip refuses a file with one section twice, so each keeps a place of its own. */
static err_t carry_pip(const struct box *box, struct why *why)
{
	const char *chosen = getenv("PIP_CONFIG_FILE");
	AUTO_BUF struct buf older = { .secret = true };
	AUTO_BUF struct buf newer = { .secret = true };

	if (chosen) {
		TRY(read_settings("", chosen, why, &newer));
	} else {
		TRY(read_settings(box->home, ".pip/pip.conf", why, &older));
		TRY(read_user_config(box, "pip/pip.conf", why, &newer));
	}
	TRY(put_scrubbed(box, ".pip/pip.conf", &older, why));
	return put_scrubbed(box, ".config/pip/pip.conf", &newer, why);
}

/* An account from a directory service is unknown without /run, and ssh then refuses to start. */
static err_t carry_account(struct box *box, struct why *why)
{
	AUTO_BUF struct buf text = { 0 };
	struct cursor line, name, password, number;
	uint64_t uid;

	if (fd_read_file(AT_FDCWD, "/etc/passwd", MAX_PASSWD_BYTES, &text) != ERR_NONE)
		return ERR_NONE;
	for (struct cursor rest = buf_view(&text); cursor_until(&rest, '\n', &line) == ERR_NONE;)
		if (!cursor_until(&line, ':', &name) && !cursor_until(&line, ':', &password) &&
		    !cursor_until(&line, ':', &number) &&
		    !cursor_decimal(number, UINT32_MAX, &uid) && uid == geteuid())
			return ERR_NONE;

	const struct passwd *user = getpwuid(geteuid());

	buf_addf(&text, "%s:x:%u:%u::%s:/bin/sh\n", user ? user->pw_name : "postern", geteuid(),
		 getegid(), box->home_given);
	return replace(box, "/etc/passwd", &text, why);
}

err_t box_home_furnish(struct box *box, struct why *why)
{
	TRY(carry_git(box, why));
	TRY(carry_npm(box, why));
	TRY(carry_pip(box, why));
	for (size_t i = 0; i < COUNT_OF(system_settings); i++)
		TRY(box_replace_settings(box, system_settings[i], why));
	return carry_account(box, why);
}
