#include "image/login.h"

#include "base/child.h"
#include "base/fd.h"
#include "job/state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* A helper may ask its user to unlock a keyring. */
enum { MAX_LOGIN_BYTES = 1 << 20, HELPER_MS = 60 * 1000 };

/* In podman's order. The first file that has a login for the registry wins. */
static const struct place {
	const char *variable, *below_variable, *below_home;
} places[] = {
	{ "REGISTRY_AUTH_FILE", "", NULL },
	{ "XDG_RUNTIME_DIR", "/containers/auth.json", NULL },
	{ "XDG_CONFIG_HOME", "/containers/auth.json", "/.config/containers/auth.json" },
	{ "DOCKER_CONFIG", "/config.json", "/.docker/config.json" },
};

/* It starts in the root folder, so that no relative folder on $PATH leads into a workspace. */
static err_t ask_helper(const struct reference *name, struct why *why, struct login *login)
{
	AUTO_BUF struct buf answer = { .secret = true };
	AUTO_FD int root = open("/", O_PATH | O_CLOEXEC);
	AUTO_FD int question = memfd_create("registry", MFD_CLOEXEC);
	char server[REFERENCE_SIZE], get[] = "get";
	int ends[2], status;
	pid_t pid;

	login_server(name, server);
	if (root < 0 || question < 0 || pwrite(question, server, strlen(server), 0) < 0 ||
	    pipe2(ends, O_CLOEXEC) < 0)
		return FAIL_SYS(why, "cannot ask %s", login->helper);

	AUTO_FD int ours = ends[0];
	AUTO_FD int theirs = ends[1];
	const struct child_plan plan = { .path = login->helper,
					 .argv = (char *[]){ login->helper, get, NULL },
					 .streams = { question, theirs, STDERR_FILENO },
					 .folder_fd = root,
					 .dies_with_us = true };

	if (child_start(&plan, &pid) != ERR_NONE)
		return FAIL_SYS(why, "cannot run its helper %s", login->helper);
	fd_drop(&theirs);
	if (child_collect(pid, ours, MAX_LOGIN_BYTES, clock_ms() + HELPER_MS, &answer, &status))
		return FAIL(why, ERR_REFUSED, "its helper %s gave no answer within a minute",
			    login->helper);
	/* These are the protocol's words for having no login. */
	if (status != 0 && strstr(buf_text(&answer), "credentials not found"))
		return ERR_NONE;
	/* Its answer is not quoted, since it may hold the password. */
	if (status != 0 || login_read_answer(buf_view(&answer), login) != ERR_NONE)
		return FAIL(why, ERR_REFUSED, "its helper %s failed; `echo %s | %s get` shows why",
			    login->helper, server, login->helper);
	return ERR_NONE;
}

static err_t read_place(const char *path, const struct reference *name, struct why *why,
			struct login *login)
{
	AUTO_BUF struct buf text = { .secret = true };

	login->helper[0] = '\0';
	if (fd_read_file(AT_FDCWD, path, MAX_LOGIN_BYTES, &text) != ERR_NONE)
		return errno == ENOENT || errno == ENOTDIR ? ERR_NONE
							   : FAIL_SYS(why, "cannot read it");
	TRY(login_read_file(buf_view(&text), name, why, login));
	return login->helper[0] ? ask_helper(name, why, login) : ERR_NONE;
}

err_t login_find(const struct reference *name, struct why *why, struct login *out)
{
	for (size_t i = 0; i < COUNT_OF(places) && !out->basic.len && !out->refresh.len; i++) {
		const char *base = getenv(places[i].variable), *home = state_home();
		struct buf *path = &out->file;

		buf_truncate(path, 0);
		if (base && *base)
			buf_addf(path, "%s%s", base, places[i].below_variable);
		else if (home && places[i].below_home)
			buf_addf(path, "%s%s", home, places[i].below_home);
		if (path->failed)
			return FAIL_MEMORY(why);
		if (path->len > 0 && read_place(buf_text(path), name, why, out) != ERR_NONE)
			return FAIL(why, ERR_REFUSED, "no login from %s: %s", buf_text(path),
				    why->text);
	}
	return ERR_NONE;
}
