/* An owned list of strings; `{ 0 }` is an empty one. Once it has an item, NULL follows the last. */
#pragma once

#include "base/cursor.h"

struct strings {
	char **items;
	size_t count, capacity;
};

void strings_fini(struct strings *list);
#define AUTO_STRINGS __attribute__((cleanup(strings_fini)))

MUST_USE err_t strings_add(struct strings *list, const char *text);
MUST_USE err_t strings_add_cursor(struct strings *list, struct cursor text);
MUST_USE err_t strings_addf(struct strings *list, const char *format, ...) PRINTF_LIKE(2, 3);
bool strings_has(const struct strings *list, const char *text);
/* Of all its items, each with its NUL. */
size_t strings_bytes(const struct strings *list);
void strings_remove(struct strings *list, size_t index);

struct buf;
/* The list as part of a message, and back. */
void strings_put(const struct strings *list, struct buf *out);
MUST_USE err_t strings_get(struct cursor *in, struct strings *out);
