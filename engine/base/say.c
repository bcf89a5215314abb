#include "base/say.h"

#include "base/fd.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void say_add_line(struct buf *out, const char *text)
{
	buf_add_text(out, "postern: ");
	text_add_safe(out, cursor_of_text(text));
	buf_add_u8(out, '\n');
}

void say(const char *format, ...)
{
	AUTO_BUF struct buf line = { 0 };
	struct why message;
	va_list args;

	va_start(args, format);
	(void)vsnprintf(message.text, sizeof message.text, format, args);
	va_end(args);
	say_add_line(&line, message.text);

	const struct cursor shown =
		line.failed ? cursor_of_text("postern: out of memory\n") : buf_view(&line);

	if (fd_write_all(STDERR_FILENO, shown) != ERR_NONE)
		return; /* there is nowhere left to complain */
}
