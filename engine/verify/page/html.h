/* Text for a page. */
#pragma once

#include "base/buf.h"

/* Safe between tags. Controls and direction overrides are spelt out, but tabs stay. */
void html_add(struct buf *out, struct cursor text);
/* <TAG class="CLASS">TEXT</TAG>, where only the text may be hostile. */
void html_add_element(struct buf *out, const char *tag, const char *class, const char *text);
