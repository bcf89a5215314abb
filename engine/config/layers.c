/* Reads each of a policy's files. */
#include "base/files.h"
#include "base/say.h"
#include "base/text.h"
#include "config/config.h"

#include <errno.h>
#include <fcntl.h>

static err_t read_at(struct policy *policy, struct policy_file file, struct why *why)
{
	AUTO_BUF struct buf text = { .secret = true };
	const err_t err = fd_read_file(AT_FDCWD, file.name, POLICY_MAX_FILE_BYTES, &text);

	if (err == ERR_LIMIT)
		return FAIL(why, err, "%s: a policy file may hold at most %d MiB", file.name,
			    POLICY_MAX_FILE_BYTES >> 20);
	if (err != ERR_NONE)
		return FAIL_SYS(why, "cannot read the policy file %s", file.name);
	return policy_read_file(policy, file, buf_view(&text), why);
}

err_t config_read_user(struct policy *policy, struct why *why)
{
	AUTO_BUF struct buf path = { 0 };
	char folder[PATH_MAX];
	struct stat status;

	if (!config_folder(folder))
		return ERR_NONE;
	buf_addf(&path, "%s/" CONFIG_FILE, folder);
	if (path.failed)
		return FAIL_MEMORY(why);
	/* A home that is closed to us is another user's, as under `sudo -u`. */
	if (lstat(buf_text(&path), &status) < 0 &&
	    (errno == ENOENT || errno == ENOTDIR ||
	     (errno == EACCES && lstat(folder, &status) < 0)))
		return ERR_NONE;
	return read_at(policy, (struct policy_file){ buf_text(&path), folder, .found = true }, why);
}

err_t config_read_named(struct policy *policy, const char *path, struct why *why)
{
	char folder[PATH_MAX];
	char *slash = realpath(path, folder) ? strrchr(folder, '/') : NULL;

	if (slash)
		*slash = '\0';
	return read_at(policy, (struct policy_file){ path, slash ? folder : NULL, .found = false },
		       why);
}

static bool is_named(const char *path, const struct strings *named)
{
	struct stat ours, theirs;

	for (size_t i = 0; i < named->count && stat(path, &ours) == 0; i++)
		if (stat(named->items[i], &theirs) == 0 && ours.st_dev == theirs.st_dev &&
		    ours.st_ino == theirs.st_ino)
			return true;
	return false;
}

static void say_ignored(const char *path, enum acceptance acceptance)
{
	AUTO_BUF struct buf word = { 0 };

	text_add_shell_word(&word, path);
	say("ignoring the project's policy, which %s; see what it opens with `postern accept %s`",
	    acceptance == ACCEPTED_NEVER ? "you have not accepted"
					 : "has changed since you accepted it",
	    buf_text(&word));
}

/* The search goes on past a file that does not count, or a job could plant one to hide another. */
static err_t search_upward(struct policy *policy, struct project_file *file,
			   const struct strings *named, struct why *why)
{
	for (char *end = strchr(file->folder, '\0'); end; end = strrchr(file->folder, '/')) {
		*end = '\0';

		const err_t err = project_file_read(file, why);

		if (err == ERR_SYS && (errno == ENOENT || errno == ENOTDIR))
			continue;
		if (err == ERR_SYS && errno != EACCES && errno != ELOOP)
			return err;
		if (err != ERR_NONE) {
			say("ignoring the project's policy: %s", why->text);
			continue;
		}

		const enum acceptance acceptance = project_file_acceptance(file);

		if (is_named(file->path, named)) {
			if (acceptance == ACCEPTED)
				return ERR_NONE;
		} else if (acceptance == ACCEPTED) {
			return policy_read_file(
				policy,
				(struct policy_file){ file->path, file->folder, .found = true },
				buf_view(&file->text), why);
		} else {
			say_ignored(file->path, acceptance);
		}
	}
	return ERR_NONE;
}

err_t config_read_project(struct policy *policy, const char *folder, const struct strings *named,
			  struct why *why)
{
	struct project_file file = { 0 };

	/* The run itself reports a folder that is missing. */
	if (!realpath(folder, file.folder))
		return ERR_NONE;
	if (strcmp(file.folder, "/") == 0)
		file.folder[0] = '\0';

	const err_t err = search_upward(policy, &file, named, why);

	buf_fini(&file.text);
	return err;
}
