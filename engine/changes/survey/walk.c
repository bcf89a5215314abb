#include "base/files.h"
#include "base/text.h"
#include "changes/names.h"
#include "changes/repository.h"
#include "changes/survey/settings.h"

#include <errno.h>

/* Settings of other tools that name scripts, and the folder that those are taken from. */
static const struct {
	const char *entry, *file;
} tool_settings[] = {
	{ ".yarnrc.yml", ".yarnrc.yml" },
	{ ".yarnrc", ".yarnrc" },
	{ ".npmrc", ".npmrc" },
	{ "bunfig.toml", "bunfig.toml" },
	{ ".cargo", ".cargo/config.toml" },
	{ ".cargo", ".cargo/config" },
	{ ".hg", ".hg/hgrc" },
	{ ".envrc", ".envrc" },
};

/* The nearest repository around the folder at hand. Few have a fixture, so its index can wait. */
struct owner {
	struct repository repository;
	struct strings tracked;
	bool listed;
};

struct walk {
	struct survey *survey;
	struct why *why;
	struct buf path; /* absolute */
	struct buf users;
	bool sees_all; /* of the folder at hand, whatever the guide says */
};

static err_t walk_folder(struct walk *walk, int dir, struct owner *owner, unsigned depth);

static void owner_fini(struct owner *owner)
{
	repository_fini(&owner->repository);
	strings_fini(&owner->tracked);
}
#define AUTO_OWNER __attribute__((cleanup(owner_fini)))

static const char *relative(const struct walk *walk)
{
	return path_within(buf_text(&walk->path), walk->survey->workspace);
}

static err_t mark_repository(struct walk *walk, const struct repository *repository, enum role role,
			     bool is_outer)
{
	const struct site site = { repository->top, repository->git_folder,
				   repository->common_folder, is_outer };
	const unsigned way = role == ROLE_GIT ? ROLE_FOLDER_WAY : ROLE_FILE_WAY;

	for (size_t i = 0; i < repository->folder_ways.count; i++) {
		const char *inside =
			path_within(repository->folder_ways.items[i], walk->survey->workspace);

		if (inside)
			TRY(survey_mark(walk->survey, inside, way));
	}
	TRY(survey_trace(walk->survey, "", repository->git_folder, role));
	TRY(survey_trace(walk->survey, "", repository->common_folder, role));
	return settings_mark(walk->survey, &site, buf_view(&walk->users), walk->why);
}

static err_t tracks_head(struct walk *walk, struct owner *owner, bool *out)
{
	AUTO_BUF struct buf head = { 0 };
	struct why unused;

	/* An index that cannot be read vouches for nothing. */
	if (owner->repository.top && !owner->listed &&
	    repository_list_tracked(&owner->repository, &unused, &owner->tracked) != ERR_NONE)
		strings_fini(&owner->tracked);
	owner->listed = true;
	buf_addf(&head, "%s/HEAD", buf_text(&walk->path));
	*out = paths_have(&owner->tracked, buf_text(&head));
	return buf_status(&head);
}

static err_t look_for_git_folder(struct walk *walk, int dir, struct owner *owner)
{
	AUTO_REPOSITORY struct repository bare = { 0 };
	const unsigned parts = survey_parts_in(dir);
	bool tracked;

	if (!(parts & PART_HEAD))
		return ERR_NONE;
	TRY(tracks_head(walk, owner, &tracked));
	if (tracked)
		TRY(survey_mark(walk->survey, relative(walk), ROLE_TRACKED_HEAD));
	if (!survey_parts_suffice(parts))
		return ERR_NONE;
	TRY(repository_take_bare(buf_text(&walk->path), &bare));
	return mark_repository(walk, &bare, tracked ? ROLE_FIXTURE : ROLE_GIT, false);
}

static err_t read_tool_settings(struct walk *walk, const char *name)
{
	for (size_t i = 0; i < COUNT_OF(tool_settings); i++) {
		AUTO_BUF struct buf file = { 0 };

		if (strcmp(name, tool_settings[i].entry) != 0)
			continue;
		buf_addf(&file, "%s/%s", buf_text(&walk->path), tool_settings[i].file);
		TRY(buf_status(&file));
		TRY(settings_mark_scripts(walk->survey, buf_text(&walk->path), buf_text(&file)));
	}
	return ERR_NONE;
}

static err_t walk_entry(struct walk *walk, int dir, struct folder_entry entry, struct owner *owner,
			unsigned depth)
{
	AUTO_BUF struct buf name = { 0 };
	unsigned roles;

	TRY(buf_status(&walk->path));
	if (entry.type == DT_LNK)
		return strings_add(&walk->survey->links, relative(walk));
	names_fold(entry.name, &name);
	TRY(buf_status(&name));
	TRY(survey_known_roles(walk->survey, relative(walk), &roles));
	if (depth >= TREE_MAX_DEPTH || names_folded_is_in_git(buf_view(&name)) ||
	    roles & ROLE_STATE)
		return ERR_NONE;

	const struct strings *guide = walk->survey->guide;
	const bool above = walk->sees_all;
	const bool sees_all =
		above || paths_have(guide, relative(walk)) || names_sensitive_kind(relative(walk));

	if (!sees_all && !paths_have_beneath(guide, relative(walk)))
		return ERR_NONE;

	AUTO_FD int folder = tree_open_folder(dir, entry.name);

	if (folder < 0)
		return errno == EACCES || errno == ENOENT ? ERR_NONE : ERR_SYS;
	walk->sees_all = sees_all;
	TRY(walk_folder(walk, folder, owner, depth + 1));
	walk->sees_all = above;
	return ERR_NONE;
}

static err_t note_if_notable(struct walk *walk, struct folder_entry entry)
{
	const struct cursor name = cursor_of_text(entry.name);
	bool notable = entry.type == DT_LNK || cursor_is_folded(name, ".git") ||
		       cursor_is_folded(name, "HEAD");

	for (size_t i = 0; i < COUNT_OF(tool_settings); i++)
		notable |= cursor_is(name, tool_settings[i].entry);
	return notable ? strings_addf(&walk->survey->notable, "%s%s%s", relative(walk),
				      *relative(walk) ? "/" : "", entry.name)
		       : ERR_NONE;
}

static bool lists(struct cursor listing, const char *name)
{
	for (struct folder_entry entry; tree_next(&listing, &entry);)
		if (cursor_is_folded(cursor_of_text(entry.name), name))
			return true;
	return false;
}

static err_t walk_folder(struct walk *walk, int dir, struct owner *owner, unsigned depth)
{
	AUTO_BUF struct buf listing = { 0 };
	AUTO_OWNER struct owner inner = { 0 };
	struct folder_entry entry;

	TRY(tree_list(dir, &listing));
	if (depth > 0 && lists(buf_view(&listing), ".git"))
		TRY(repository_locate(buf_text(&walk->path), &inner.repository));
	if (inner.repository.top) {
		owner = &inner;
		TRY(survey_mark(walk->survey, relative(walk), ROLE_WORK_TREE));
		TRY(mark_repository(walk, &inner.repository, ROLE_GIT, false));
	}
	if (lists(buf_view(&listing), "HEAD"))
		TRY(look_for_git_folder(walk, dir, owner));
	for (struct cursor rest = buf_view(&listing); tree_next(&rest, &entry);) {
		TRY(read_tool_settings(walk, entry.name));
		TRY(note_if_notable(walk, entry));
		if (entry.type != DT_DIR && entry.type != DT_LNK)
			continue;

		const size_t len = path_push(&walk->path, entry.name);

		TRY(walk_entry(walk, dir, entry, owner, depth));
		buf_truncate(&walk->path, len);
	}
	return ERR_NONE;
}

err_t survey_follow_links(struct survey *survey)
{
	const struct strings *links = &survey->links;
	AUTO_FREE bool *followed = calloc(links->count + 1, sizeof *followed);

	if (!followed)
		return ERR_MEMORY;
	/* A target may be a folder, whose links then steer too. */
	for (bool again = true, first = true; again; first = false) {
		again = false;
		for (size_t i = 0; i < links->count; i++) {
			const char *link = links->items[i];

			if (followed[i] ||
			    !((survey_roles(survey, link) & (ROLE_STEERS | ROLE_FIXTURE)) ||
			      (first && names_sensitive_kind(link))))
				continue;
			TRY(survey_trace(survey, survey->workspace, link, ROLE_STEERS));
			again = followed[i] = true;
		}
	}
	return ERR_NONE;
}

static err_t walk_all(struct walk *walk, int checkout_fd, const char *outer_top)
{
	AUTO_OWNER struct owner outer = { 0 };
	AUTO_FD int top = tree_open_folder(checkout_fd, ".");
	const struct site no_repository = { .top = walk->survey->workspace };

	TRY(top < 0 ? ERR_SYS : buf_status(&walk->path));
	TRY(settings_read_users(walk->survey, walk->why, &walk->users));
	if (outer_top)
		TRY(repository_locate(outer_top, &outer.repository));
	if (outer.repository.top)
		TRY(mark_repository(walk, &outer.repository, ROLE_GIT, true));
	else
		TRY(settings_mark(walk->survey, &no_repository, buf_view(&walk->users), walk->why));
	return walk_folder(walk, top, &outer, 0);
}

err_t survey_checkout(struct survey *survey, int dir, const char *outer_top, struct why *why)
{
	struct why failure = { "" };
	struct walk walk = {
		.survey = survey, .why = &failure, .users.secret = true, .sees_all = !survey->guide
	};

	buf_add_text(&walk.path, survey->workspace);

	const err_t err = walk_all(&walk, dir, outer_top);

	if (failure.text[0])
		*why = failure;
	else if (err != ERR_NONE)
		why_format_errno(why, "cannot examine %.600s", buf_text(&walk.path));
	buf_fini(&walk.path);
	buf_fini(&walk.users);
	return err;
}
