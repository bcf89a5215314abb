/* The mirrors in apt's sources: sources.list(5) and apt-transport-mirror(1). */
#include "base/lex.h"
#include "base/text.h"
#include "job/mirrors/search.h"

#include <glob.h>
#include <limits.h>
#include <unistd.h>

#define APT_FOLDER "/etc/apt"

static bool next_word(struct cursor *line, struct cursor *word)
{
	*word = lex_word(line);
	return word->left > 0;
}

/* Sources such as file: and cdrom: need no rule. */
static MUST_USE err_t add_if_remote(struct preset_search *search, struct cursor uri,
				    const char *source)
{
	struct cursor rest = uri;

	if (!cursor_eat(&rest, "http://") && !cursor_eat(&rest, "https://"))
		return ERR_NONE;
	return preset_search_add_url(search, uri, true, source);
}

static MUST_USE err_t read_mirror_list(struct preset_search *search, struct cursor name,
				       const char *source)
{
	AUTO_BUF struct buf file = { .secret = true };
	struct cursor line, uri;
	char path[PATH_MAX];

	(void)cursor_eat(&name, "//");
	if (cursor_to_text(name, sizeof path, path) != ERR_NONE || path[0] != '/')
		return FAIL(search->why, ERR_SYNTAX, "%s names a mirror list by no absolute path",
			    source);
	TRY(preset_search_read(search, path, &file));
	for (struct cursor text = buf_view(&file); preset_search_line(&text, &line);)
		if (next_word(&line, &uri))
			TRY(add_if_remote(search, uri, path));
	return ERR_NONE;
}

static MUST_USE err_t add_uri(struct preset_search *search, struct cursor uri, const char *source)
{
	if (cursor_eat(&uri, "mirror+file:"))
		return read_mirror_list(search, uri, source);
	(void)cursor_eat(&uri, "mirror+");
	return add_if_remote(search, uri, source);
}

/* deb [OPTIONS] URI SUITE COMPONENT... */
static MUST_USE err_t read_one_line_style(struct preset_search *search, struct cursor text,
					  const char *source)
{
	struct cursor line, word;

	while (preset_search_line(&text, &line)) {
		line = cursor_field(&line, '#');
		if (!next_word(&line, &word) ||
		    !(cursor_is(word, "deb") || cursor_is(word, "deb-src")))
			continue;
		line = cursor_trim(line);
		if (cursor_eat(&line, "[") && cursor_until(&line, ']', &word) != ERR_NONE)
			continue;
		if (next_word(&line, &word))
			TRY(add_uri(search, word, source));
	}
	return ERR_NONE;
}

struct stanza {
	struct buf uris;
	bool in_uris, disabled;
};

static MUST_USE err_t end_stanza(struct preset_search *search, struct stanza *stanza,
				 const char *source)
{
	struct cursor uris = buf_view(&stanza->uris), uri;

	TRY(buf_status(&stanza->uris));
	while (!stanza->disabled && next_word(&uris, &uri))
		TRY(add_uri(search, uri, source));
	buf_truncate(&stanza->uris, 0);
	stanza->in_uris = stanza->disabled = false;
	return ERR_NONE;
}

static void read_field(struct stanza *stanza, struct cursor line, bool continued)
{
	static const char *const negatives[] = { "no", "false", "off", "0", "without", "disable" };
	struct cursor name = { 0 };

	if (!continued)
		stanza->in_uris = cursor_until(&line, ':', &name) == ERR_NONE &&
				  cursor_is_folded(name, "URIs");
	if (stanza->in_uris) {
		buf_add_cursor(&stanza->uris, line);
		buf_add_text(&stanza->uris, " ");
	}
	for (size_t i = 0; i < COUNT_OF(negatives); i++)
		if (cursor_is_folded(name, "Enabled") &&
		    cursor_is_folded(cursor_trim(line), negatives[i]))
			stanza->disabled = true;
}

static MUST_USE err_t read_deb822_style(struct preset_search *search, struct cursor text,
					const char *source)
{
	struct stanza stanza = { .uris.secret = true };
	struct cursor line;
	err_t err = ERR_NONE;

	for (const uint8_t *start = text.at; err == ERR_NONE && preset_search_line(&text, &line);
	     start = text.at) {
		if (line.left == 0)
			err = end_stanza(search, &stanza, source);
		else if (line.at[0] != '#')
			read_field(&stanza, line, line.at != start);
	}
	if (err == ERR_NONE)
		err = end_stanza(search, &stanza, source);
	buf_fini(&stanza.uris);
	return err;
}

static MUST_USE err_t read_sources(struct preset_search *search, const char *path)
{
	AUTO_BUF struct buf file = { .secret = true };

	TRY(preset_search_read(search, path, &file));
	if (strcmp(strrchr(path, '.'), ".sources") == 0)
		return read_deb822_style(search, buf_view(&file), path);
	return read_one_line_style(search, buf_view(&file), path);
}

err_t preset_search_apt(struct preset_search *search)
{
	glob_t found = { 0 };

	/* What is missing can be kept from a job only by protecting the folder above it. */
	if (access(APT_FOLDER "/sources.list", F_OK) != 0 ||
	    access(APT_FOLDER "/sources.list.d", F_OK) != 0)
		TRY(strings_add(search->paths, APT_FOLDER));
	TRY(strings_add(search->paths, APT_FOLDER "/sources.list.d"));
	TRY(read_sources(search, APT_FOLDER "/sources.list"));

	err_t err = ERR_NONE;

	if (glob(APT_FOLDER "/sources.list.d/*.{list,sources}", GLOB_BRACE, NULL, &found) ==
	    GLOB_NOSPACE)
		err = ERR_MEMORY;
	for (size_t i = 0; err == ERR_NONE && i < found.gl_pathc; i++)
		err = read_sources(search, found.gl_pathv[i]);
	globfree(&found);
	if (err == ERR_NONE && search->rules->count == 0)
		return FAIL(search->why, ERR_REFUSED,
			    "no source in " APT_FOLDER " has an http or https mirror; name yours "
			    "with --allow instead");
	return err;
}
