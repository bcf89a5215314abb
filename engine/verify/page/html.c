#include "verify/page/html.h"

#include "base/text.h"

void html_add(struct buf *out, struct cursor text)
{
	AUTO_BUF struct buf safe = { 0 };
	struct cursor before;

	while (cursor_until(&text, '\t', &before) == ERR_NONE) {
		text_add_safe(&safe, before);
		buf_add_u8(&safe, '\t');
	}
	text_add_safe(&safe, text);
	out->failed |= safe.failed;
	for (const char *at = buf_text(&safe); *at; at++) {
		if (strchr("<>&\"'", *at))
			buf_addf(out, "&#%d;", *at);
		else
			buf_add(out, at, 1);
	}
}

void html_add_element(struct buf *out, const char *tag, const char *class, const char *text)
{
	buf_addf(out, *class ? "<%s class=\"%s\">" : "<%s>", tag, class);
	html_add(out, cursor_of_text(text));
	buf_addf(out, "</%s>", tag);
}
