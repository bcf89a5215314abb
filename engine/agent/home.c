/* The agent's files in the private home, and the line that tells the user of them. */
#include "agent/parts.h"
#include "base/files.h"
#include "base/say.h"
#include "box/tools/catalog.h"
#include "confine/trees.h"
#include "secrets/secrets.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_NAMED = 8 };

/* A resumed home is the earlier job's work, so no link in it is followed. No job runs in it yet. */
static int open_parent_by_force(int home, const char *path, const char **last)
{
	AUTO_FD int dir = tree_open_folder(home, ".");
	char name[NAME_MAX + 1];
	struct cursor rest = cursor_of_text(path), part;
	struct stat status;

	while (dir >= 0 && cursor_until(&rest, '/', &part) == ERR_NONE) {
		if (cursor_to_text(part, sizeof name, name) != ERR_NONE) {
			errno = ENAMETOOLONG;
			return -1;
		}
		if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
		    (status.st_mode & (S_IFMT | S_IRWXU)) != (S_IFDIR | S_IRWXU))
			(void)!(S_ISDIR(status.st_mode) ? fchmodat(dir, name, S_IRWXU, 0)
							: unlinkat(dir, name, 0));

		const int below = tree_make_private(dir, name);

		fd_drop(&dir);
		dir = below;
	}
	*last = (const char *)rest.at;
	return fd_move(&dir);
}

err_t agent_put_file(const struct furnishing *f, const char *path, const struct buf *text,
		     bool is_program)
{
	AUTO_BUF struct buf whole = { 0 };
	const char *name = NULL;

	buf_addf(&whole, "%s/%s", f->box->home, path);
	TRY(buf_status(&whole));
	TRY(buf_status(text));
	/* The user asked to keep what the job makes of it. */
	if (paths_hold(&f->box->cached, buf_text(&whole)))
		return ERR_NONE;

	AUTO_FD int dir = open_parent_by_force(f->box->home_fd, path, &name);

	if (dir >= 0 && unlinkat(dir, name, 0) < 0 && errno == EISDIR)
		TRY(confine_remove(dir, name, f->why));

	AUTO_FD int file = dir < 0 ? -1 : tree_create(dir, name, is_program ? 0700 : 0600);

	if (file < 0 || fd_write_all(file, buf_view(text)) != ERR_NONE)
		return FAIL_SYS(f->why, "cannot write %s in the private home", path);
	return ERR_NONE;
}

cJSON **agent_held_settings(struct furnishing *f, const char *path)
{
	struct held_file *file = f->held;

	while (file && strcmp(file->path, path) != 0)
		file = file->next;
	if (!file && (file = calloc(1, sizeof *file + strlen(path) + 1))) {
		memcpy(file->path, path, strlen(path));
		file->settings = cJSON_CreateObject();
		file->next = f->held;
		f->held = file;
	}
	return file && file->settings ? &file->settings : NULL;
}

bool agent_table_counts(const struct agent *agent, const struct toml_value *table)
{
	PROFILE_EACH(variable, table, "when")
		if (cursor_is(variable->text, agent->variable))
			return true;
	return !profile_member(table, "when");
}

static err_t set(struct furnishing *f, const struct toml_value *table)
{
	AUTO_BUF struct buf place = { 0 };
	const struct settings_marks marks = {
		f->box->workspace_path,
		secrets_placeholder(f->box->plan.secrets, f->agent->variable) ?: "",
	};

	profile_place(&f->agent->profile, profile_text(table, "path"), &place);
	TRY(buf_status(&place));

	cJSON **held = agent_held_settings(f, tool_place_in_home(buf_text(&place)));

	return held ? settings_set(*held, profile_member(table, "values"), &marks) : ERR_MEMORY;
}

static void add_list(const struct strings *list, size_t most, struct buf *out)
{
	for (size_t i = 0; i < list->count && i < most; i++)
		buf_addf(out, "%s%s", i ? ", " : "", list->items[i]);
	if (list->count > most)
		buf_addf(out, " and %zu more", list->count - most);
	buf_add_text(out, list->count ? "" : "nothing");
}

static err_t say_line(const struct furnishing *f)
{
	const struct agent *agent = f->agent;
	AUTO_BUF struct buf line = { 0 };

	buf_addf(&line, "%s: ", agent->profile.name);
	if (agent->login)
		buf_addf(&line, "a placeholder for %s; ",
			 agent->login_is_given ? agent->variable
					       : profile_text(agent->login, "what"));
	else if (profile_first(agent->profile.agent, "login"))
		buf_add_text(&line, "no login; ");
	buf_add_text(&line, "brought in ");
	add_list(&f->brought, SIZE_MAX, &line);
	buf_add_text(&line, "; left out ");
	add_list(&f->left_out, MAX_NAMED, &line);
	TRY(buf_status(&line));
	if (!f->box->context->request->json)
		say("%s", buf_text(&line));
	return ERR_NONE;
}

static err_t furnish(struct furnishing *f)
{
	const struct agent *agent = f->agent;

	if (agent->login_files.count > 0)
		TRY(strings_add(&f->left_out, "the login itself"));
	PROFILE_EACH(table, agent->profile.agent, "carry")
		if (agent->carries && agent_table_counts(agent, table))
			TRY(agent_carry(f, table));
	PROFILE_EACH(table, agent->profile.agent, "set")
		if (agent_table_counts(agent, table))
			TRY(set(f, table));
	for (const struct held_file *file = f->held; file; file = file->next) {
		AUTO_BUF struct buf text = { 0 };

		settings_write(settings_format_of(file->path), file->settings, &text);
		TRY(agent_put_file(f, file->path, &text, false));
	}
	return agent->carries ? say_line(f) : ERR_NONE;
}

err_t agent_furnish(const struct agent *agent, struct box *box, struct why *why)
{
	struct furnishing f = { .agent = agent, .box = box, .why = why };
	const err_t err = furnish(&f);

	for (struct held_file *file; (file = f.held);) {
		f.held = file->next;
		cJSON_Delete(file->settings);
		free(file);
	}
	strings_fini(&f.brought);
	strings_fini(&f.left_out);
	return err;
}
