#include "job/mirrors/search.h"

#include "base/fd.h"
#include "policy/url.h"

#include <errno.h>
#include <fcntl.h>

err_t preset_search_read(struct preset_search *search, const char *path, struct buf *out)
{
	if (!strings_has(search->paths, path))
		TRY(strings_add(search->paths, path));

	/* Non-blocking, so that a FIFO cannot stall the start. */
	AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	if (fd < 0 && (errno == ENOENT || errno == ENOTDIR))
		return ERR_NONE;

	const err_t err = fd < 0 ? ERR_SYS : fd_read_all(fd, PRESET_MAX_FILE_BYTES, out);

	if (err == ERR_LIMIT)
		return FAIL(search->why, err, "%s is larger than 1 MiB", path);
	if (err != ERR_NONE)
		return FAIL_SYS(search->why, "cannot read %s", path);
	if (out->len >= 3 && memcmp(buf_text(out), "\xef\xbb\xbf", 3) == 0)
		buf_consume(out, 3);
	return ERR_NONE;
}

bool preset_search_line(struct cursor *text, struct cursor *line)
{
	if (text->left == 0)
		return false;
	*line = cursor_trim(cursor_field(text, '\n'));
	return true;
}

static MUST_USE err_t add_destination(struct preset_search *search, struct cursor authority,
				      uint16_t default_port, const char *source)
{
	struct destination destination;
	char rule[DESTINATION_TEXT_SIZE];

	if (destination_parse(authority, default_port, search->why, &destination) != ERR_NONE)
		return FAIL(search->why, ERR_SYNTAX, "%s has a URL with a bad host or port: %s",
			    source, search->why->text);
	destination_format(&destination, rule);
	if (strings_has(search->rules, rule))
		return ERR_NONE;
	if (search->rules->count == PRESET_MAX_RULES)
		return FAIL(search->why, ERR_LIMIT, "it would have more than %d rules",
			    PRESET_MAX_RULES);
	return strings_add(search->rules, rule);
}

/* A mirror's path may hold an '@', as in /@scope/, and what follows that is no host. */
static struct cursor without_path(struct cursor url)
{
	size_t length = 0;

	for (unsigned slashes = 0; length < url.left; length++)
		if (url.at[length] == '/' && ++slashes == 3)
			break;
	return cursor_of(url.at, length);
}

err_t preset_search_add_url(struct preset_search *search, struct cursor text, bool both_ports,
			    const char *source)
{
	struct url url;

	url_split(without_path(text), &url);

	const bool secure = cursor_is_folded(url.scheme, "https");

	if (!secure && !cursor_is_folded(url.scheme, "http"))
		return FAIL(search->why, ERR_SYNTAX,
			    "%s has a URL that starts with neither http:// nor https://", source);
	if (both_ports || !secure)
		TRY(add_destination(search, url.authority, 80, source));
	if (both_ports || secure)
		TRY(add_destination(search, url.authority, 443, source));
	return ERR_NONE;
}
