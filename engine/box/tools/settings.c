/* Brings a tool's settings in, less credentials. */
#include "base/files.h"
#include "base/say.h"
#include "box/tools/tools.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

/* A file that cannot be understood may hold anything, so it stays out, and *usable says so. */
static err_t read_scrubbed(const char *path, const struct scrub_rules *rules, struct why *why,
			   struct scrubbed *out, bool *usable)
{
	AUTO_BUF struct buf text = { .secret = true };

	TRY(tool_read(path, why, &text));

	const err_t err = scrub(rules, buf_view(&text), out);

	*usable = err == ERR_NONE;
	if (err != ERR_SYNTAX)
		return err;
	say("%s is not in the box: it is malformed, is not UTF-8, or holds a private key", path);
	return ERR_NONE;
}

/* Such a file may hold a key as well, or anything else. */
static void add_certificates(const char *text, struct buf *out)
{
	static const char first[] = "-----BEGIN CERTIFICATE-----",
			  last[] = "-----END CERTIFICATE-----";

	while ((text = strstr(text, first))) {
		const char *end = strchr(text += strlen(first), '-');

		if (end && strncmp(end, last, strlen(last)) == 0)
			buf_addf(out, "%s%.*s%s\n", first, (int)(end - text), text, last);
	}
}

static err_t carry_authority(const struct box *box, const char *given, struct why *why)
{
	AUTO_BUF struct buf text = { .secret = true }, kept = { 0 };
	char path[PATH_MAX];
	struct why unused;

	if (box_path_spell(box, given, &unused, path) != ERR_NONE || box_shows(box, path) ||
	    paths_hold(&box->excluded, path) || tool_read(path, &unused, &text) != ERR_NONE)
		return ERR_NONE;
	add_certificates(buf_text(&text), &kept);
	if (path_within(path, box->home))
		return box_home_put(box, path_within(path, box->home), &kept, why);
	if (kept.len > 0)
		say("your settings trust %s, which is not in the box; --read shows it", path);
	return ERR_NONE;
}

static err_t add_scrubbed(const struct box *box, const char *path, const struct scrub_rules *rules,
			  struct why *why, struct buf *out)
{
	AUTO_SCRUBBED struct scrubbed kept = { 0 };
	char real[PATH_MAX];
	bool usable;

	if (!tree_has(AT_FDCWD, path) || !realpath(path, real) ||
	    paths_hold(&box->excluded, path) || paths_hold(&box->excluded, real))
		return ERR_NONE;
	TRY(read_scrubbed(path, rules, why, &kept, &usable));
	if (!usable)
		return ERR_NONE;
	buf_add_cursor(out, buf_view(&kept.text));
	/* A project does not get to choose files of the home. */
	for (size_t i = 0; i < kept.authorities.count && !path_within(real, box->workspace_path);
	     i++)
		TRY(carry_authority(box, kept.authorities.items[i], why));
	return ERR_NONE;
}

err_t box_carry_settings(struct box *box, const struct tool_settings *row, struct why *why)
{
	AUTO_BUF struct buf text = { 0 };
	char path[2 * PATH_MAX];
	struct stat status;

	if (tool_place(row->place, box->home, path))
		TRY(add_scrubbed(box, path, &row->rules, why, &text));
	/* The project's own was left out as a credential file. A link could name any other file. */
	if (row->project && paths_have(&box->workspace.credentials, row->project)) {
		(void)snprintf(path, sizeof path, "%s/%s", box->workspace_path, row->project);
		if (lstat(path, &status) == 0 && S_ISREG(status.st_mode))
			TRY(add_scrubbed(box, path, &row->rules, why, &text));
	}
	return box_home_put(box, tool_place_in_home(row->place), &text, why);
}

err_t box_replace_settings(struct box *box, const char *path, const struct scrub_rules *rules,
			   struct why *why)
{
	AUTO_SCRUBBED struct scrubbed kept = { 0 };
	bool usable;

	TRY(read_scrubbed(path, rules, why, &kept, &usable));
	if (!usable)
		buf_truncate(&kept.text, 0);
	return kept.changed || !usable ? box_replace_file(box, path, &kept.text, why) : ERR_NONE;
}
