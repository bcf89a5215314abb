#include "base/fd.h"
#include "base/program.h"
#include "base/say.h"
#include "cli/service_folder.h"
#include "policy/presets.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static bool has_agent_preset(const struct policy *policy)
{
	const struct preset *preset;

	for (size_t i = 0; (preset = preset_at(i)); i++)
		if (preset->is_agent && strings_has(&policy->presets, preset->name))
			return true;
	return false;
}

/* A file in memory with the effective policy, or with nothing if none was given. */
static err_t prepare_policy(const struct arguments *arguments, struct why *why, int *out)
{
	AUTO_FD int fd = memfd_create("policy", MFD_CLOEXEC);
	AUTO_BUF struct buf text = { 0 };
	AUTO_POLICY struct policy *policy = NULL;

	if (arguments_has(arguments, "policy")) {
		TRY(arguments_policy(arguments, POLICY_GUARDED, WALL_UNSTATED, why, &policy));
		/* Such a preset turns this on, which concerns only a run's own secrets. */
		policy->placeholders_in_bodies &= !has_agent_preset(policy);
		policy_write(policy, &text);
		TRY(policy_check_admin(policy, why));
	}
	if (fd < 0 || text.failed || fd_write_all(fd, buf_view(&text)) != ERR_NONE ||
	    lseek(fd, 0, SEEK_SET) != 0)
		return FAIL_SYS(why, "cannot hand the policy to the signer");
	*out = fd_move(&fd);
	return ERR_NONE;
}

/* Only a socket that nothing answers on is removed. */
static void remove_if_stale(const struct sockaddr_un *address)
{
	AUTO_FD int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct stat status;

	if (probe >= 0 && lstat(address->sun_path, &status) == 0 && S_ISSOCK(status.st_mode) &&
	    connect(probe, (const struct sockaddr *)address, sizeof *address) < 0 &&
	    errno == ECONNREFUSED)
		(void)unlink(address->sun_path);
}

/* Every user may connect; the modes of the socket's folder narrow that. */
static err_t listen_at(const char *path, struct why *why, int *out)
{
	AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (!path || !*path)
		return FAIL(why, ERR_SYNTAX, "signer needs --socket PATH");
	if (cursor_to_text(cursor_of_text(path), sizeof address.sun_path, address.sun_path))
		return FAIL(why, ERR_LIMIT, "a socket's path may have at most %zu bytes",
			    sizeof address.sun_path - 1);
	remove_if_stale(&address);
	(void)umask(S_IXUSR | S_IXGRP | S_IXOTH);
	if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof address) < 0 ||
	    listen(fd, SOMAXCONN) < 0)
		return FAIL_SYS(why, "cannot listen at %s", path);
	*out = fd_move(&fd);
	return ERR_NONE;
}

/* The key is held by the small program, which loads no HTTP or archive library. */
static err_t become_signer(const struct arguments *arguments, struct why *why)
{
	char program[PATH_MAX], state[PATH_MAX];
	char *const argv[] = { program, state, NULL }, *const envp[] = { NULL };
	AUTO_FD int policy = -1;
	AUTO_FD int listener = -1;

	TRY(program_path("postern-signer", why, program));
	TRY(prepare_policy(arguments, why, &policy));
	TRY(service_folder(arguments, why, state));
	TRY(listen_at(arguments_value(arguments, "socket"), why, &listener));
	if (dup2(policy, STDIN_FILENO) >= 0 && dup2(listener, PROGRAM_CHANNEL_FD) >= 0 &&
	    fcntl(PROGRAM_CHANNEL_FD, F_SETFD, 0) == 0)
		(void)execve(program, argv, envp);
	return FAIL_SYS(why, "cannot start %s", program);
}

static int run(const struct arguments *arguments)
{
	struct why why;

	return become_signer(arguments, &why) == ERR_NONE ? 0 : say_why(&why, EXIT_USAGE);
}

const struct command command_signer = {
	.usage = "--socket PATH [options]",
	.description =
		"Runs the signer as a service for many runs and users. Under a user of its own, "
		"it\n"
		"keeps the key and the records out of their reach. A run chooses it with --signer "
		"PATH\n"
		"or POSTERN_SIGNER, and can narrow the administrator's policy but not widen it.\n",
	.examples = "  postern signer --socket /run/postern/signer.sock --policy "
		    "/etc/postern/policy.toml\n"
		    "  postern guard --signer /run/postern/signer.sock --preset pypi -- pip "
		    "install six\n",
	.flags = OWN_FLAGS({ "socket", "PATH", "Listen on this Unix socket", 0 },
			   { "state", "DIR", "Keep the key, the log and the records here", 0 },
			   { "policy", "FILE", "The administrator's policy", 0 }),
	.run = run,
};
