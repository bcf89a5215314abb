#include "base/strings.h"

#include "base/buf.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void strings_fini(struct strings *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->items[i]);
	free(list->items);
	*list = (struct strings){ 0 };
}

/* Takes `text`, which is NULL if its allocation failed. */
static err_t adopt(struct strings *list, char *text)
{
	if (!text)
		return ERR_MEMORY;
	if (list->count + 1 >= list->capacity) {
		const size_t capacity = list->capacity ? 2 * list->capacity : 8;
		char **items = reallocarray(list->items, capacity, sizeof *items);

		if (!items) {
			free(text);
			return ERR_MEMORY;
		}
		list->items = items;
		list->capacity = capacity;
	}
	list->items[list->count++] = text;
	list->items[list->count] = NULL;
	return ERR_NONE;
}

err_t strings_add(struct strings *list, const char *text)
{
	return adopt(list, strdup(text));
}

err_t strings_add_cursor(struct strings *list, struct cursor text)
{
	return adopt(list, strndup(text.left ? (const char *)text.at : "", text.left));
}

err_t strings_addf(struct strings *list, const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	const int len = vasprintf(&text, format, args);
	va_end(args);
	return adopt(list, len < 0 ? NULL : text);
}

bool strings_has(const struct strings *list, const char *text)
{
	for (size_t i = 0; i < list->count; i++)
		if (strcmp(list->items[i], text) == 0)
			return true;
	return false;
}

size_t strings_bytes(const struct strings *list)
{
	size_t bytes = 0;

	for (size_t i = 0; i < list->count; i++)
		bytes += strlen(list->items[i]) + 1;
	return bytes;
}

void strings_remove(struct strings *list, size_t index)
{
	REQUIRE(index < list->count);
	free(list->items[index]);
	memmove(list->items + index, list->items + index + 1,
		(list->count - index) * sizeof *list->items);
	list->count--;
}

void strings_put(const struct strings *list, struct buf *out)
{
	buf_add_u32(out, (uint32_t)list->count);
	for (size_t i = 0; i < list->count; i++)
		buf_add_string(out, list->items[i]);
}

err_t strings_get(struct cursor *in, struct strings *out)
{
	AUTO_STRINGS struct strings list = { 0 };
	struct cursor c = *in;
	const char *text;
	uint32_t count;

	TRY(cursor_u32(&c, &count));
	for (uint32_t i = 0; i < count; i++) {
		TRY(cursor_string(&c, &text));
		TRY(strings_add(&list, text));
	}
	*in = c;
	*out = list;
	list = (struct strings){ 0 };
	return ERR_NONE;
}
