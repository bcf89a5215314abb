#include "policy/commands.h"

enum { PATTERN_MAX_BYTES = 255 };

err_t command_pattern_check(const char *text, struct why *why)
{
	const size_t len = strlen(text);

	if (len == 0 || len > PATTERN_MAX_BYTES || text[0] == ' ' || text[len - 1] == ' ' ||
	    strstr(text, "  "))
		return FAIL(
			why, ERR_SYNTAX,
			"a command rule is up to %d bytes of words with one space between them, "
			"as in \"git push\"",
			PATTERN_MAX_BYTES);
	if (memchr(text, '/', strcspn(text, " ")))
		return FAIL(why, ERR_SYNTAX,
			    "a command rule names its program without a folder, as in \"rm -rf\"");
	return ERR_NONE;
}
