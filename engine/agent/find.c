/* Where profiles are: in the user's configuration, and in the program itself. */
#include "agent/profile.h"
#include "base/files.h"
#include "base/text.h"
#include "config/config.h"

#include <fcntl.h>
#include <stdio.h>

#define OWN_FOLDER "profiles"
#define ENDING ".toml"

/* Built in, so that whatever keeps a job from Postern's programs keeps it from these too. */
extern const char *const shipped_profiles[][2]; /* name and text; made from profiles/ by make */

static err_t take_shipped(const char *const row[2], struct why *why, struct profile *out)
{
	(void)snprintf(out->name, sizeof out->name, "%s", row[0]);
	buf_addf(&out->file_name, "the profile %s", row[0]);
	buf_add_text(&out->text, row[1]);
	return profile_read(out, why);
}

err_t profile_shipped(size_t index, struct why *why, struct profile *out)
{
	return shipped_profiles[index][0] ? take_shipped(shipped_profiles[index], why, out)
					  : ERR_SHORT;
}

static err_t refuse_name(const char *name, const char *folder, struct why *why)
{
	AUTO_STRINGS struct strings files = { 0 };
	AUTO_BUF struct buf known = { 0 };

	for (size_t i = 0; shipped_profiles[i][0]; i++)
		buf_addf(&known, "%s%s", i ? ", " : "", shipped_profiles[i][0]);
	if (tree_list_names(AT_FDCWD, folder, &files) != ERR_NONE)
		strings_fini(&files);
	for (size_t i = 0; i < files.count; i++) {
		const char *dot = strrchr(files.items[i], '.');

		if (dot && strcmp(dot, ENDING) == 0)
			buf_addf(&known, ", %.*s", (int)(dot - files.items[i]), files.items[i]);
	}
	return FAIL(why, ERR_REFUSED,
		    "there is no profile \"%.80s\"; choose among %s, or write %s/NAME" ENDING, name,
		    buf_text(&known), folder);
}

static err_t take_own(const char *name, const char *path, struct why *why, struct profile *out)
{
	struct stat status;

	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return FAIL(why, ERR_REFUSED, "the profile %s is not a file", path);

	const err_t err = fd_read_file(AT_FDCWD, path, PROFILE_MAX_BYTES, &out->text);

	if (err == ERR_LIMIT)
		return FAIL(why, err, "%s: a profile may hold at most 1 MiB", path);
	if (err != ERR_NONE)
		return FAIL_SYS(why, "cannot read the profile %s", path);
	(void)snprintf(out->name, sizeof out->name, "%s", name);
	buf_add_text(&out->file_name, path);
	return profile_read(out, why);
}

err_t profile_find(const char *name, struct why *why, struct profile *out)
{
	char config[PATH_MAX] = "~/.config/postern", folder[PATH_MAX + sizeof OWN_FOLDER];
	char path[sizeof folder + PROFILE_NAME_SIZE + sizeof ENDING];
	const bool has_config = config_folder(config);

	(void)snprintf(folder, sizeof folder, "%s/" OWN_FOLDER, config);
	if (!text_is_word(cursor_of_text(name), "._-") || strlen(name) >= PROFILE_NAME_SIZE)
		return refuse_name(name, folder, why);
	(void)snprintf(path, sizeof path, "%s/%.64s" ENDING, folder, name);
	if (has_config && tree_has(AT_FDCWD, path))
		return take_own(name, path, why, out);
	for (size_t i = 0; shipped_profiles[i][0]; i++)
		if (strcmp(shipped_profiles[i][0], name) == 0)
			return take_shipped(shipped_profiles[i], why, out);
	return refuse_name(name, folder, why);
}
