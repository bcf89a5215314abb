#include "policy/secrets/ssh_target.h"

#include "base/text.h"

err_t ssh_target_parse(const char *text, struct why *why, struct ssh_target *out)
{
	const char *at = strrchr(text, '@');
	const struct cursor user = cursor_of(text, at ? (size_t)(at - text) : 0);
	struct ssh_target target = { 0 };

	if (strpbrk(text, "*/") || (at && !text_is_word(user, "._-+@")) ||
	    cursor_to_text(user, sizeof target.user, target.user) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX,
			    "write [USER@]HOST[:PORT], with no wildcard, scheme or path");
	TRY(destination_parse(cursor_of_text(at ? at + 1 : text), SSH_PORT, why,
			      &target.destination));
	*out = target;
	return ERR_NONE;
}

err_t ssh_target_check(const char *text, struct why *why)
{
	struct ssh_target target;

	return ssh_target_parse(text, why, &target);
}
