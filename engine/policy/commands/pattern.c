#include "base/disguise.h"
#include "policy/commands/commands.h"

enum { PATTERN_MAX_BYTES = 255 };

err_t command_pattern_check(const char *text, struct why *why)
{
	const char *disguise = disguise_in_text(cursor_of_text(text));
	const size_t len = strlen(text);

	if (len == 0 || len > PATTERN_MAX_BYTES || text[0] == ' ' || text[len - 1] == ' ' ||
	    strstr(text, "  "))
		return FAIL(
			why, ERR_SYNTAX,
			"a command rule is up to %d bytes of words with one space between them, "
			"as in \"git push\"",
			PATTERN_MAX_BYTES);
	if (disguise)
		return FAIL(why, ERR_REFUSED,
			    "a command rule with %s in it would not match; retype it in ASCII",
			    disguise);
	if (memchr(text, '/', strcspn(text, " ")))
		return FAIL(why, ERR_SYNTAX,
			    "a command rule names its program without a folder, as in \"rm -rf\"");
	return ERR_NONE;
}
