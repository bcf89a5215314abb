#include "wire/hosts_file.h"

#include "base/lex.h"
#include "base/text.h"

bool hosts_file_lists(struct cursor names, const char *name)
{
	for (struct cursor word = lex_word(&names); word.left > 0; word = lex_word(&names))
		if (cursor_is_folded(word, name))
			return true;
	return false;
}

bool hosts_file_has_short_name(struct cursor names)
{
	for (struct cursor word = lex_word(&names); word.left > 0; word = lex_word(&names))
		if (!memchr(word.at, '.', word.left))
			return true;
	return false;
}

void hosts_file_each(struct cursor file,
		     void (*take)(struct cursor address, struct cursor names, void *context),
		     void *context)
{
	while (file.left > 0) {
		struct cursor line = cursor_field(&file, '\n');
		struct cursor entry = cursor_field(&line, '#');
		const struct cursor address = lex_word(&entry), names = cursor_trim(entry);

		if (names.left > 0)
			take(address, names, context);
	}
}

struct query {
	const char *name;
	void (*found)(struct cursor address, void *context);
	void *context;
};

static void compare(struct cursor address, struct cursor names, void *context)
{
	const struct query *query = context;

	if (hosts_file_lists(names, query->name))
		query->found(address, query->context);
}

void hosts_file_find(struct cursor file, const char *name,
		     void (*found)(struct cursor address, void *context), void *context)
{
	hosts_file_each(file, compare, &(struct query){ name, found, context });
}
