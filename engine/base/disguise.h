/* What editors, word processors and web pages make of plain text, named for an error message. */
#pragma once

#include "base/cursor.h"

/* The cause and the remedy if a file that starts so is not plain text; otherwise NULL. */
const char *disguise_of_file(struct cursor start);
/* The first character that passes for ASCII or for nothing, as in "a curly quote"; or NULL. */
const char *disguise_in_text(struct cursor text);
/* Adds that character, if there is one, to the cause in `why`. */
void disguise_add_clue(struct cursor text, struct why *why);
