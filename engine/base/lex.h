/* Small steps that the readers of text files share. */
#pragma once

#include "base/cursor.h"

/* Never a NUL, which strchr() finds in any set. */
static inline bool lex_is_one_of(uint8_t c, const char *set)
{
	return c != '\0' && strchr(set, c);
}

/* Passes over the next byte if it is in the set. */
static inline bool lex_eat_any(struct cursor *in, const char *set)
{
	return in->left > 0 && lex_is_one_of(in->at[0], set) && cursor_skip(in, 1) == ERR_NONE;
}

/* Passes over the one that Windows puts before UTF-8, if it is there. */
static inline void lex_skip_byte_order_mark(struct cursor *in)
{
	(void)cursor_eat(in, "\xef\xbb\xbf");
}

/* The next word between white space. Empty at the end of the line. */
static inline struct cursor lex_word(struct cursor *line)
{
	*line = cursor_trim(*line);
	return cursor_word(line, "");
}
