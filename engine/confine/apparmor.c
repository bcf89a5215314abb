#include "confine/apparmor.h"

#include "base/fd.h"

#include <fcntl.h>

#define ATTRIBUTES "/proc/self/attr/apparmor/"

enum { MAX_LABEL_BYTES = 4096 };

/* A label is "NAME (MODE)", or "unconfined". Without AppArmor the file cannot be read. */
static bool has_mode(const char *mode, struct why *profile)
{
	AUTO_BUF struct buf label = { 0 };

	if (fd_read_file(AT_FDCWD, ATTRIBUTES "current", MAX_LABEL_BYTES, &label) != ERR_NONE)
		return false;

	const char *text = buf_text(&label), *end = strstr(text, mode);

	if (end)
		why_format(profile, "%.*s", (int)(end - text), text);
	return end;
}

bool apparmor_restricts_namespaces(void)
{
	AUTO_BUF struct buf text = { 0 };

	return fd_read_file(AT_FDCWD, "/proc/sys/kernel/apparmor_restrict_unprivileged_userns", 64,
			    &text) == ERR_NONE &&
	       cursor_is(cursor_trim(buf_view(&text)), "1");
}

/* The profiles of a checkout are postern-built-ID and postern-lab-ID. */
bool apparmor_excepts_us(void)
{
	struct why profile;

	return has_mode(" (unconfined)", &profile) &&
	       strncmp(profile.text, "postern", strlen("postern")) == 0;
}

/* The restriction itself works by putting the namespace under unprivileged_userns. */
bool apparmor_confines_us(struct why *profile)
{
	return has_mode(" (enforce)", profile) && strcmp(profile->text, "unprivileged_userns") != 0;
}

err_t apparmor_leave_on_exec(struct why *why)
{
	if (apparmor_excepts_us() &&
	    fd_write_file(AT_FDCWD, ATTRIBUTES "exec", "exec unconfined") != ERR_NONE)
		return FAIL_SYS(why, "cannot keep Postern's AppArmor profile from the job");
	return ERR_NONE;
}
