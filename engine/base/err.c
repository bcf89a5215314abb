#include "base/err.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void err_abort(const char *file, int line, const char *condition)
{
	(void)fprintf(stderr, "postern: internal error at %s:%d: %s\n", file, line, condition);
	abort();
}

static PRINTF_LIKE(2, 0) void format_into(struct why *why, const char *format, va_list args)
{
	const int saved = errno;
	struct why next;

	(void)vsnprintf(next.text, sizeof next.text, format, args);
	memcpy(why->text, next.text, strlen(next.text) + 1);
	errno = saved;
}

void why_format(struct why *why, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	format_into(why, format, args);
	va_end(args);
}

void why_format_errno(struct why *why, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	format_into(why, format, args);
	va_end(args);
	why_format(why, "%s: %s", why->text, strerror(errno));
}
