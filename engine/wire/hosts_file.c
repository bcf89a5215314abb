#include "wire/hosts_file.h"

#include "base/text.h"

/* Empty at the end of the line. */
static struct cursor take_word(struct cursor *line)
{
	*line = cursor_trim(*line);
	return cursor_word(line, "");
}

static bool lists(struct cursor names, const char *name)
{
	for (struct cursor word = take_word(&names); word.left > 0; word = take_word(&names))
		if (cursor_is_folded(word, name))
			return true;
	return false;
}

void hosts_file_find(struct cursor file, const char *name,
		     void (*found)(struct cursor address, void *context), void *context)
{
	while (file.left > 0) {
		struct cursor line = cursor_field(&file, '\n');
		struct cursor entry = cursor_field(&line, '#');
		const struct cursor address = take_word(&entry);

		if (lists(entry, name))
			found(address, context);
	}
}
