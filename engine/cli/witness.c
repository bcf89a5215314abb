#include "verify/witness/witness.h"
#include "base/fd.h"
#include "base/say.h"
#include "cli/service_folder.h"

#include <netdb.h>
#include <stdio.h>
#include <sys/prctl.h>

#define DEFAULT_ADDRESS "127.0.0.1:7380"

static err_t read_logs(const struct arguments *arguments, struct why *why, struct witness *witness)
{
	for (size_t i = 0; i < arguments->flag_count; i++) {
		const struct given_flag *flag = &arguments->flags[i];

		if (strcmp(flag->name, "log") != 0)
			continue;
		if (witness->log_count == WITNESS_MAX_LOGS)
			return FAIL(why, ERR_LIMIT, "a witness takes at most %d logs",
				    WITNESS_MAX_LOGS);
		if (public_key_parse(cursor_of_text(flag->value), KEY_SIGNER,
				     &witness->logs[witness->log_count++]) != ERR_NONE)
			return FAIL(why, ERR_SYNTAX,
				    "--log takes a key as `postern key` prints it");
	}
	if (witness->log_count == 0)
		return FAIL(why, ERR_SYNTAX,
			    "witness needs --log KEY for each signer that it follows");
	return ERR_NONE;
}

static int open_listener(const struct addrinfo *found)
{
	AUTO_FD int fd = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	const int yes = 1;

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) < 0 ||
	    bind(fd, found->ai_addr, found->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
		return -1;
	return fd_move(&fd);
}

static err_t listen_at(const char *text, struct why *why, int *out)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
					.ai_socktype = SOCK_STREAM };
	struct destination place;
	struct addrinfo *found;
	char port[8];

	if (destination_parse(cursor_of_text(text), 0, why, &place) != ERR_NONE ||
	    snprintf(port, sizeof port, "%u", place.port) < 0 ||
	    getaddrinfo(place.host.text, port, &hints, &found) != 0)
		return FAIL(why, ERR_SYNTAX,
			    "--listen takes ADDRESS:PORT, such as " DEFAULT_ADDRESS);
	*out = open_listener(found);
	if (*out < 0)
		why_format_errno(why, "cannot listen on %s", text);
	freeaddrinfo(found);
	return *out < 0 ? ERR_SYS : ERR_NONE;
}

static err_t prepare(const struct arguments *arguments, struct why *why, struct witness *witness,
		     int *listener)
{
	const char *name = arguments_value(arguments, "name");
	const char *given = arguments_value(arguments, "listen");
	const char *address = given ? given : DEFAULT_ADDRESS;
	AUTO_BUF struct buf key = { 0 };
	char state[PATH_MAX];

	if (name && !note_name_is_valid(cursor_of_text(name)))
		return FAIL(why, ERR_SYNTAX,
			    "--name takes up to %d ASCII characters, without space, plus or quote",
			    NOTE_NAME_SIZE - 1);
	TRY(read_logs(arguments, why, witness));
	TRY(service_folder(arguments, why, state));
	if (prctl(PR_SET_DUMPABLE, 0) < 0)
		return FAIL_SYS(why, "cannot protect the key");
	TRY(witness_open(state, name, why, witness));
	TRY(listen_at(address, why, listener));
	public_key_format(&witness->key.public, &key);
	say("witnessing as %s@http://%s", buf_text(&key), address);
	return ERR_NONE;
}

static int run(const struct arguments *arguments)
{
	__attribute__((cleanup(witness_fini))) struct witness witness = { .folder = -1 };
	AUTO_FD int listener = -1;
	struct why why;

	if (prepare(arguments, &why, &witness, &listener) != ERR_NONE)
		return say_why(&why, EXIT_USAGE);
	return witness_serve(&witness, listener, &why) == ERR_NONE ? 0 : say_why(&why, EXIT_BROKEN);
}

const struct command command_witness = {
	.usage = "--log KEY [options]",
	.description = "Runs a witness (C2SP tlog-witness, plain HTTP). It cosigns a signer's log "
		       "of runs as\n"
		       "long as that log only grows, and refuses a history that was rewritten.\n",
	.examples =
		"  postern witness --log \"$(postern key)\" &\n"
		"  postern export job --witness \"$(postern key --witness)@http://" DEFAULT_ADDRESS
		"\"\n",
	.flags = OWN_FLAGS(
		{ "log", "KEY", "Follow the signer with this key; may repeat", 0 },
		{ "listen", "ADDRESS:PORT", "Listen here (default: " DEFAULT_ADDRESS ")", 0 },
		{ "name", "NAME", "Give a new key this name, such as witness.example.org", 0 },
		{ "state", "DIR", "Keep the key and the last checkpoints here", 0 }),
	.run = run,
};
