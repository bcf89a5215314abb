/* Which --read a command lacks: for itself, for the links that lead to it, for its interpreter. */
#include "base/files.h"
#include "base/say.h"
#include "base/text.h"
#include "box/tools/tools.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum { FIRST_LINE_BYTES = 256 };

bool box_is_program(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

/* As execvp() would outside or, with `inside`, in the box. */
static bool find(const struct box *box, const char *command, bool inside, char out[PATH_MAX])
{
	struct cursor rest = cursor_of_text(box_search_path());
	char folder[PATH_MAX], path[2 * PATH_MAX];
	struct why unused;

	if (strchr(command, '/'))
		return box_path_spell(box, command, &unused, out) == ERR_NONE &&
		       box_is_program(out) && (!inside || box_shows(box, out));
	while (box_next_folder(&rest, folder)) {
		(void)snprintf(path, sizeof path, "%s/%.*s", folder, NAME_MAX, command);
		if (box_is_program(path) && box_path_spell(box, path, &unused, out) == ERR_NONE &&
		    (!inside || box_shows(box, out)))
			return true;
	}
	return false;
}

static void cut_last_name(char *path)
{
	char *slash = strrchr(path, '/');

	slash[slash == path] = '\0';
}

/* A folder that --read would refuse, or that holds far more than one tool. */
static bool is_too_wide(const struct box *box, const char *folder)
{
	const char *in_home = path_within(folder, box->home);

	return box_root_has_within(&box->root, folder) ||
	       (in_home && strcmp(in_home, ".local") == 0);
}

static bool is_prefix_of_install(const char *folder)
{
	AUTO_FD int dir = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return dir >= 0 &&
	       (tree_has(dir, "lib") || tree_has(dir, "libexec") || tree_has(dir, "pyvenv.cfg"));
}

err_t box_add_missing(const struct box *box, const char *program, struct strings *missing)
{
	char folder[PATH_MAX], above[PATH_MAX];

	if (paths_hold(missing, program))
		return ERR_NONE;
	(void)snprintf(folder, sizeof folder, "%s", program);

	char *modules = strstr(folder, "/node_modules/");

	if (modules) {
		modules[strlen("/node_modules")] = '\0';
		return strings_add(missing, folder);
	}
	cut_last_name(folder);
	memcpy(above, folder, sizeof above);
	cut_last_name(above);
	if (!is_too_wide(box, above) && is_prefix_of_install(above))
		return strings_add(missing, above);
	return strings_add(missing, is_too_wide(box, folder) ? program : folder);
}

static bool follow_link(const struct box *box, char path[PATH_MAX])
{
	char target[PATH_MAX] = "", folder[PATH_MAX], joined[2 * PATH_MAX];
	struct why unused;

	if (readlink(path, target, sizeof target - 1) <= 0)
		return false;
	cut_last_name(path);
	if (!realpath(path, folder))
		return false;
	(void)snprintf(joined, sizeof joined, "%s/%s", target[0] == '/' ? "" : folder, target);
	return box_path_spell(box, joined, &unused, path) == ERR_NONE;
}

static char *take_word(char **line)
{
	*line += strspn(*line, " \t");
	return strsep(line, " \t");
}

static bool follow_interpreter(const struct box *box, char path[PATH_MAX])
{
	AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	char line[FIRST_LINE_BYTES] = "", *rest = line + strlen("#!");

	if (fd < 0 || read(fd, line, sizeof line - 1) < 0 || strncmp(line, "#!", 2) != 0)
		return false;
	line[strcspn(line, "\r\n")] = '\0';

	const char *word = take_word(&rest);

	if (strcmp(path_last_name(word), "env") == 0)
		do
			word = rest ? take_word(&rest) : "";
		while (word[0] == '-');
	return *word && find(box, word, false, path);
}

bool box_follow_program(const struct box *box, char path[PATH_MAX])
{
	return follow_link(box, path) || follow_interpreter(box, path);
}

static err_t find_missing(const struct box *box, const char *command, struct buf *flags)
{
	AUTO_STRINGS struct strings missing = { 0 };
	char path[PATH_MAX];
	bool more = find(box, command, false, path);

	for (unsigned step = 0; more && step < BOX_MAX_PROGRAM_STEPS; step++) {
		if (!box_shows(box, path))
			TRY(box_add_missing(box, path, &missing));
		more = box_follow_program(box, path);
	}
	for (size_t i = 0; i < missing.count; i++) {
		buf_add_text(flags, " --read ");
		text_add_shell_word(flags, missing.items[i]);
	}
	return buf_status(flags);
}

void box_check_command(struct box *box)
{
	AUTO_BUF struct buf flags = { 0 };
	const char *command = box->plan.command;
	char path[PATH_MAX];

	if (!command || find_missing(box, command, &flags) != ERR_NONE || flags.len == 0 ||
	    !find(box, command, true, path))
		return;
	say("what %s runs outside is not all in the box; to show it, add%s", command,
	    buf_text(&flags));
	box->hint_said = true;
}

void box_explain_not_found(const struct box *box, const char *command, struct why *why)
{
	AUTO_BUF struct buf flags = { 0 };

	if (box_image(box))
		why_format(why, "%s is not in the image %s", command, box->plan.policy->box.image);
	else if (!box->hint_said && find_missing(box, command, &flags) == ERR_NONE && flags.len > 0)
		why_format(why, "%s is not in the box; to show it, add%s", command,
			   buf_text(&flags));
}
