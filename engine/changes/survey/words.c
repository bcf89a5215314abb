#include "changes/survey/words.h"

#include "base/text.h"

#include <limits.h>

/* Commands within quotes, as in sh -c '...'. */
enum { MAX_QUOTE_DEPTH = 3 };

static err_t split(struct cursor text, unsigned depth, struct strings *out);

static bool is_one_of(uint8_t c, const char *marks)
{
	return c == '\0' || strchr(marks, c);
}

static bool ends_word(uint8_t c)
{
	return ascii_is_space(c) || is_one_of(c, ";|&()<>`");
}

static struct cursor from(struct cursor text, size_t at)
{
	return cursor_of(text.at + at, text.left - at);
}

static err_t add(const char *before, struct cursor path, const char *after, struct strings *out)
{
	return path.left == 0 || path.left >= PATH_MAX || memchr(path.at, '\0', path.left)
		       ? ERR_NONE
		       : strings_addf(out, "%s%.*s%s", before, CURSOR_ARGS(path), after);
}

static err_t add_folder(struct cursor path, struct strings *out)
{
	return add("", path, "/", out);
}

/* "$TOP/tools/x" and "$(pwd)/tools/x" most likely lead into the checkout. */
static err_t add_path(struct cursor path, bool is_folder, struct strings *out)
{
	if (cursor_eat(&path, "$HOME/") || cursor_eat(&path, "${HOME}/"))
		return add("~/", path, "", out);
	while (path.left > 0 && is_one_of(path.at[0], "!@"))
		path = from(path, 1);
	if (path.left > 2 && path.at[0] == '-' && path.at[1] != '-')
		path = from(path, 2);

	const uint8_t *variable = memrchr(path.at, '$', path.left);

	if (variable) {
		size_t at = (size_t)(variable - path.at);

		while (at < path.left && !is_one_of(path.at[at], "/}"))
			at++;
		path = from(path, at + (at < path.left && path.at[at] == '}'));
	}
	/* A wildcard stands for all in its folder. */
	for (size_t at = 0, folder = 0; at < path.left; at++) {
		folder = path.at[at] == '/' ? at + 1 : folder;
		if (is_one_of(path.at[at], "*?[") && folder > 0)
			path.left = folder;
	}
	if (path.left > 0 && path.at[0] == '/')
		TRY(add(".", path, "", out));
	return is_folder ? add_folder(path, out) : add("", path, "", out);
}

/* As in --file=x, PATH=a:b and store,x. */
static err_t add_pieces(struct cursor word, struct strings *out)
{
	const bool lists_folders = memmem(word.at, word.left, "PATH=", strlen("PATH="));

	for (size_t start = 0, end = 0; end <= word.left; end++) {
		if (end < word.left && !is_one_of(word.at[end], "=:,"))
			continue;
		if (end - start < word.left)
			TRY(add_path(cursor_of(word.at + start, end - start),
				     lists_folders && start > 0, out));
		start = end + 1;
	}
	return ERR_NONE;
}

static err_t add_module(struct cursor name, struct strings *out)
{
	AUTO_BUF struct buf path = { 0 };

	for (size_t i = 0; i < name.left; i++)
		buf_add_u8(&path, name.at[i] == '.' ? '/' : name.at[i]);
	TRY(buf_status(&path));
	TRY(add("", buf_view(&path), ".py", out));
	return add_folder(buf_view(&path), out);
}

static err_t add_word(struct cursor word, struct cursor before, unsigned depth, struct strings *out)
{
	(void)cursor_eat(&before, "!");
	TRY(add_path(word,
		     cursor_is(before, "cd") || cursor_is(before, "-C") ||
			     cursor_is(before, "run-parts"),
		     out));
	TRY(add_pieces(word, out));
	if (cursor_is(before, "-m"))
		TRY(add_module(word, out));
	if (cursor_is(before, "node"))
		TRY(add("", word, ".js", out));
	for (size_t i = 0; i < word.left && depth < MAX_QUOTE_DEPTH; i++)
		if (ends_word(word.at[i]))
			return split(word, depth + 1, out);
	return ERR_NONE;
}

/* Takes one word, without its quotes, and the character that ends it. */
static void read_word(struct cursor *text, struct buf *word)
{
	uint8_t quote = 0, c;

	while (cursor_u8(text, &c) == ERR_NONE && (quote || !ends_word(c))) {
		if (quote ? c == quote : c == '"' || c == '\'')
			quote = quote ? 0 : c;
		else if (c != '\\' || quote == '\'' || cursor_u8(text, &c) == ERR_NONE)
			buf_add_u8(word, c);
	}
}

static err_t split(struct cursor text, unsigned depth, struct strings *out)
{
	AUTO_BUF struct buf before = { 0 };

	while (text.left > 0) {
		AUTO_BUF struct buf word = { 0 };

		read_word(&text, &word);
		TRY(buf_status(&word));
		if (word.len == 0)
			continue;
		TRY(add_word(buf_view(&word), buf_view(&before), depth, out));
		buf_truncate(&before, 0);
		buf_add_cursor(&before, buf_view(&word));
	}
	return buf_status(&before);
}

err_t words_find_paths(struct cursor text, struct strings *out)
{
	return split(text, 0, out);
}
