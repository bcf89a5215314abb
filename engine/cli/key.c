#include "base/fd.h"
#include "base/say.h"
#include "cli/command.h"
#include "job/state.h"
#include "record/link.h"
#include "verify/trust.h"
#include "verify/witness/witness.h"

#include <unistd.h>

/* The signer is asked, so that its key is read by no other program. */
static err_t ask_signer(const char *socket_path, struct why *why, struct trust *out)
{
	char state[PATH_MAX] = "";
	const struct signer_request request = { .purpose = PURPOSE_KEY, .state_folder = state };
	AUTO_LINK struct signer_link link = NO_LINK;
	struct signer_grant grant;

	if (!socket_path)
		TRY(state_folder(why, state));
	TRY(signer_link_request(&request, -1, socket_path, why, &link, &grant));
	return trust_in(grant.key, why, out);
}

static err_t read_witness_key(struct why *why, struct public_key *out)
{
	__attribute__((cleanup(witness_fini))) struct witness witness = { .folder = -1 };
	char state[PATH_MAX];

	TRY(state_folder(why, state));
	TRY(witness_open(state, NULL, why, &witness));
	*out = witness.key.public;
	return ERR_NONE;
}

static err_t show(const struct arguments *arguments, struct why *why)
{
	AUTO_BUF struct buf text = { 0 };
	AUTO_BUF struct buf fingerprint = { 0 };
	struct trust trust;

	if (arguments_has(arguments, "witness"))
		TRY(read_witness_key(why, &trust.signers[0]));
	else
		TRY(ask_signer(signer_link_choose(arguments_value(arguments, "signer")), why,
			       &trust));
	if (arguments_has(arguments, "trust")) {
		trust_write(&trust, &text);
	} else {
		public_key_format(&trust.signers[0], &text);
		buf_add_u8(&text, '\n');
	}
	public_key_add_fingerprint(&trust.signers[0], &fingerprint);
	if (text.failed || fingerprint.failed || fd_write_all(STDOUT_FILENO, buf_view(&text)))
		return FAIL_SYS(why, "cannot print the key");
	say("its fingerprint is %s", buf_text(&fingerprint));
	return ERR_NONE;
}

static int run(const struct arguments *arguments)
{
	struct why why;

	if (arguments_has(arguments, "witness") && arguments->flag_count > 1) {
		say("--witness goes with no other option");
		return EXIT_USAGE;
	}
	return show(arguments, &why) == ERR_NONE ? 0 : say_why(&why, EXIT_BROKEN);
}

const struct command command_key = {
	.usage = "[options]",
	.description = "Prints the public key that signs your runs, and makes it on first use.\n",
	.examples = "  postern key\n"
		    "  postern key --trust > team.trust.json\n",
	.flags = OWN_FLAGS(
		{ "trust", NULL, "Print a trust file that pins the key", 0 },
		{ "signer", "PATH", "Ask the service at this socket (or POSTERN_SIGNER)", 0 },
		{ "witness", NULL, "Print the key of your `postern witness` instead", 0 }),
	.run = run,
};
