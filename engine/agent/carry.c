/* Brings the user's instructions, skills and settings into the private home, less credentials. */
#include "agent/parts.h"
#include "agent/redact.h"
#include "base/files.h"
#include "box/tools/catalog.h"
#include "changes/names.h"
#include "secrets/secrets.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>

enum { MAX_FILE_BYTES = 16 << 20, MAX_BYTES = 64 << 20, MAX_FILES = 20000, MAX_DEPTH = 32 };

/* One path of a table, and where the walk below it has come to. */
struct carrying {
	struct furnishing *f;
	const struct toml_value *table;
	struct buf from, to; /* on the host, and from the private home */
	size_t files;
};

/* Adds the host's paths for one of the profile's, whose last name may be a pattern. */
static err_t expand(const struct agent *agent, const char *given, struct strings *out)
{
	AUTO_STRINGS struct strings names = { 0 };
	char path[PATH_MAX];

	if (!agent_host_path(agent, given, path))
		return ERR_NONE;

	char *slash = strrchr(path, '/');

	if (!slash || !strpbrk(path_last_name(given), "*?["))
		return strings_add(out, path);
	*slash = '\0';
	if (tree_list_names(AT_FDCWD, path, &names) != ERR_NONE)
		return errno == ENOMEM ? ERR_MEMORY : ERR_NONE;
	for (size_t i = 0; i < names.count; i++)
		if (fnmatch(slash + 1, names.items[i], FNM_PERIOD) == 0)
			TRY(strings_addf(out, "%s/%s", path, names.items[i]));
	return ERR_NONE;
}

static err_t list_links(const char *folder, struct strings *out)
{
	AUTO_FD int dir = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct listing listing = { .dir = dir };

	for (struct folder_entry entry; dir >= 0 && listing_next(&listing, &entry);)
		if (entry.type == DT_LNK)
			TRY(strings_addf(out, "%s/%s", folder, entry.name));
	return ERR_NONE;
}

err_t agent_list_sources(const struct agent *agent, struct strings *out)
{
	const size_t first = out->count;

	PROFILE_EACH(table, agent->profile.agent, "carry")
		PROFILE_EACH(path, table, "paths")
			TRY(expand(agent, profile_item(path), out));
	for (size_t i = first, end = out->count; i < end; i++)
		TRY(list_links(out->items[i], out));
	return ERR_NONE;
}

static err_t leave_out(const struct carrying *c, const char *reason)
{
	return strings_addf(&c->f->left_out, "~/%.200s (%s)", buf_text(&c->to), reason);
}

static err_t put(struct carrying *c, const struct buf *text, mode_t mode)
{
	struct why unsaid;

	TRY(buf_status(text));
	if (secrets_check_file(c->f->box->plan.secrets, "", buf_view(text), &unsaid) != ERR_NONE)
		return leave_out(c, "it holds a secret's value");
	c->files++;
	return agent_put_file(c->f, buf_text(&c->to), text, mode & S_IXUSR);
}

/* A table's rules are for the files that it names, and the profile may set more in those. */
static err_t carry_settings(struct carrying *c, enum settings_format format, struct cursor text,
			    bool is_named)
{
	AUTO_JSON cJSON *settings = NULL;
	AUTO_BUF struct buf written = { 0 };
	struct why unsaid, cause;
	err_t err = settings_read(format, text, &cause, &settings);

	if (err != ERR_NONE)
		return err == ERR_SYNTAX ? leave_out(c, cause.text) : err;
	err = settings_clean(settings, is_named ? c->table : NULL, c->f->box->workspace_path,
			     &c->f->left_out);
	if (err != ERR_NONE)
		return err == ERR_SYNTAX ? leave_out(c, "nested too deep") : err;
	settings_write(format, settings, &written);
	TRY(buf_status(&written));
	if (!is_named || secrets_check_file(c->f->box->plan.secrets, "", buf_view(&written),
					    &unsaid) != ERR_NONE)
		return put(c, &written, 0);

	cJSON **held = agent_held_settings(c->f, buf_text(&c->to));

	if (!held)
		return ERR_MEMORY;
	c->files += settings->child != NULL;
	cJSON_Delete(*held);
	*held = settings;
	settings = NULL;
	return ERR_NONE;
}

/* A skill or a plug-in may bring servers of its own. */
static bool defines_servers(const char *name, struct cursor text)
{
	return strcasestr(name, "mcp") ||
	       (text.left > 0 && (memmem(text.at, text.left, "\"mcpServers\"", 12) ||
				  memmem(text.at, text.left, "[mcp_servers", 12)));
}

static err_t carry_file(struct carrying *c, const char *real, const struct stat *status,
			bool is_named)
{
	AUTO_BUF struct buf text = { .secret = true }, kept = { 0 };
	const char *name = path_last_name(buf_text(&c->to));
	const enum settings_format format = settings_format_of(name);

	if (status->st_size > MAX_FILE_BYTES)
		return leave_out(c, "over 16 MiB");
	if (fd_read_file(AT_FDCWD, real, MAX_FILE_BYTES, &text) != ERR_NONE)
		return leave_out(c, "it cannot be read");
	c->f->bytes += text.len;
	if (format != SETTINGS_NONE && (is_named || defines_servers(name, buf_view(&text))))
		return carry_settings(c, format, buf_view(&text), is_named);
	if (redact_holds_private_key(buf_view(&text)))
		return leave_out(c, "it holds a private key");
	/* In UTF-16 no credential would be recognised. */
	if (!strncmp(buf_text(&text), "\xff\xfe", 2) || !strncmp(buf_text(&text), "\xfe\xff", 2))
		return leave_out(c, "UTF-16; save it as UTF-8");
	if (strlen(buf_text(&text)) < text.len)
		return put(c, &text, status->st_mode);
	if (redact(buf_view(&text), REDACT_PROSE, &kept))
		TRY(strings_addf(&c->f->left_out, "a credential in ~/%.200s", buf_text(&c->to)));
	return put(c, &kept, status->st_mode);
}

static bool is_hidden(const struct box *box, const char *real)
{
	const struct strings *hidden = &box->context->view->hidden;
	char path[PATH_MAX];

	for (size_t i = 0; i < hidden->count; i++)
		if (realpath(hidden->items[i], path) && path_within(real, path))
			return true;
	return paths_hold(secrets_source_files(box->plan.secrets), real);
}

/* `is_new` is for a path that the profile names or a link gives, which may lead anywhere. */
static const char *objection(const struct carrying *c, const char *real, unsigned depth,
			     bool is_new)
{
	const struct box *box = c->f->box;
	const char *to = buf_text(&c->to), *in_home = path_within(real, box->home);

	if (paths_hold(&box->excluded, real) || paths_hold(&box->excluded, buf_text(&c->from)))
		return "--exclude";
	if (path_within(real, box->state) || box_path_is_within(box->home, real) ||
	    box_path_is_reserved(real))
		return "it leads where no job may look";
	if (depth == 0 && settings_format_of(to) != SETTINGS_NONE)
		return NULL;
	if (names_is_credential(to) ||
	    (is_new ? names_leads_to_credential(in_home ?: path_last_name(real)) ||
			      is_hidden(box, real)
		    : paths_hold(secrets_source_files(box->plan.secrets), real)))
		return "a credential file";
	return depth > MAX_DEPTH ? "too deep" : NULL;
}

static err_t carry_entry(struct carrying *c, const char *path, const char *bound, unsigned depth);

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it.
static err_t carry_folder(struct carrying *c, const char *real, const char *bound, unsigned depth)
{
	AUTO_STRINGS struct strings names = { 0 };
	AUTO_BUF struct buf path = { 0 };

	if (tree_list_names(AT_FDCWD, real, &names) != ERR_NONE)
		return leave_out(c, "it cannot be read");
	for (size_t i = 0; i < names.count; i++) {
		if (strcmp(names.items[i], ".git") == 0)
			continue;

		const size_t from = path_push(&c->from, names.items[i]);
		const size_t to = path_push(&c->to, names.items[i]);

		buf_truncate(&path, 0);
		buf_addf(&path, "%s/%s", real, names.items[i]);
		if (path.failed || c->from.failed || c->to.failed)
			return ERR_MEMORY;
		TRY(carry_entry(c, buf_text(&path), bound, depth + 1));
		buf_truncate(&c->from, from);
		buf_truncate(&c->to, to);
	}
	return ERR_NONE;
}

/*
 * People link their skills in from elsewhere. A link further down was made by whoever wrote the
 * skill, so it must stay within `bound`, which is that skill. ERR_LIMIT once all room is used.
 */
// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it.
static err_t carry_entry(struct carrying *c, const char *path, const char *bound, unsigned depth)
{
	char resolved[PATH_MAX];
	struct stat status;

	if (lstat(path, &status) < 0)
		return ERR_NONE;
	if (++c->f->file_count > MAX_FILES || c->f->bytes > MAX_BYTES)
		return ERR_LIMIT;

	const bool is_new = depth == 0 || S_ISLNK(status.st_mode);
	const char *real = is_new ? realpath(path, resolved) : path;

	if (!real || (is_new && stat(real, &status) < 0))
		return leave_out(c, "a link to nothing");
	if (is_new && depth > 1 && (!path_within(real, bound) || path_within(path, real)))
		return leave_out(c, "a link that leads out or round");

	const char *problem = objection(c, real, depth, is_new);

	if (problem)
		return leave_out(c, problem);
	if (S_ISDIR(status.st_mode))
		return carry_folder(c, real, depth > 1 ? bound : real, depth);
	return S_ISREG(status.st_mode) ? carry_file(c, real, &status, depth == 0) : ERR_NONE;
}

static err_t carry_path(struct carrying *c, const char *given)
{
	AUTO_STRINGS struct strings sources = { 0 };
	AUTO_BUF struct buf place = { 0 };

	profile_place(&c->f->agent->profile, given, &place);
	TRY(buf_status(&place));
	TRY(expand(c->f->agent, given, &sources));
	for (size_t i = 0; i < sources.count; i++) {
		const char *to = tool_place_in_home(buf_text(&place)), *name = path_last_name(to);

		buf_truncate(&c->from, 0);
		buf_truncate(&c->to, 0);
		buf_add_text(&c->from, sources.items[i]);
		buf_addf(&c->to, "%.*s%s", (int)(name - to), to,
			 strpbrk(name, "*?[") ? path_last_name(sources.items[i]) : name);
		if (c->from.failed || c->to.failed)
			return ERR_MEMORY;
		TRY(carry_entry(c, sources.items[i], NULL, 0));
	}
	return ERR_NONE;
}

err_t agent_carry(struct furnishing *f, const struct toml_value *table)
{
	struct carrying c = { .f = f, .table = table };
	const char *what = profile_text(table, "what");
	err_t err = ERR_NONE;

	PROFILE_EACH(path, table, "paths")
		if (err == ERR_NONE)
			err = carry_path(&c, profile_item(path));
	buf_fini(&c.from);
	buf_fini(&c.to);
	if (err == ERR_LIMIT)
		err = strings_addf(&f->left_out, "the rest of the %s (over 20,000 files or 64 MiB)",
				   what);
	TRY(err);
	return c.files > 0 && !strings_has(&f->brought, what) ? strings_add(&f->brought, what)
							      : ERR_NONE;
}
