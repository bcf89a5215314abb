/* The private home, and the files that the job gets in place of the host's. */
#include "base/files.h"
#include "box/parts.h"
#include "confine/trees.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_PASSWD_BYTES = 64 << 20 };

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

err_t box_replace_file(struct box *box, const char *path, const struct buf *text, struct why *why)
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

err_t box_home_put(const struct box *box, const char *path, const struct buf *text, struct why *why)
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
	return box_replace_file(box, "/etc/passwd", &text, why);
}

err_t box_home_furnish(struct box *box, struct why *why)
{
	TRY(box_add_tools(box, why));
	return carry_account(box, why);
}
