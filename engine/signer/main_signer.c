/*
 * postern-signer holds the policy, the record and the key, and parses no network traffic. With no
 * arguments it serves the one caller at PROGRAM_CHANNEL_FD. `postern signer` starts it with a state
 * folder as its argument, a listening socket there instead, and any administrator's policy as
 * input.
 */
#include "base/fd.h"
#include "base/program.h"
#include "base/say.h"
#include "confine/confine.h"
#include "signer/serve.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

static err_t load_admin(struct store *store, struct why *why, struct policy **admin)
{
	AUTO_BUF struct buf text = { 0 };

	if (fd_read_all(STDIN_FILENO, SIGNER_MAX_MESSAGE_BYTES, &text) != ERR_NONE)
		return FAIL_SYS(why, "cannot read the administrator's policy");
	if (text.len == 0)
		return ERR_NONE;
	TRY(policy_load_effective(buf_view(&text), why, admin));

	const struct digest digest = digest_of(buf_view(&text));

	store->admin = *admin;
	digest_format(&digest, store->admin_sha256);
	return ERR_NONE;
}

static err_t run_service(struct store *store, const char *state_folder, struct why *why,
			 struct policy **admin)
{
	AUTO_BUF struct buf key = { 0 };

	store->is_service = true;
	TRY(load_admin(store, why, admin));
	TRY(store_open(store, state_folder, why));
	TRY(signer_check_confinement(store, why));
	public_key_format(&store->key.public, &key);
	say("signing as %s", buf_text(&key));
	return signer_serve_all(store, PROGRAM_CHANNEL_FD, why);
}

int main(int argc, char **argv)
{
	struct store store = { .folder = -1 };
	struct policy *admin = NULL;
	struct stat channel;
	struct why why;
	int code = 0;

	if (argc > 2 || fstat(PROGRAM_CHANNEL_FD, &channel) < 0 || !S_ISSOCK(channel.st_mode)) {
		say("postern-signer is started by postern; see `postern signer --help`");
		return EXIT_USAGE;
	}
	if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return EXIT_BROKEN;
	/* A write that cannot be made must fail, so that the run is stopped with a reason. */
	(void)signal(SIGPIPE, SIG_IGN);
	(void)signal(SIGXFSZ, SIG_IGN);
	(void)umask(S_IRWXG | S_IRWXO);
	if (argc == 1)
		signer_serve(&store, PROGRAM_CHANNEL_FD);
	else if (run_service(&store, argv[1], &why, &admin) != ERR_NONE)
		code = say_why(&why, EXIT_BROKEN);
	store_fini(&store);
	policy_free(admin);
	confine_exit(code);
}
