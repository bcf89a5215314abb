/* Runs a relay of the secrets door over a job's bytes, a line of ====, and a server's bytes. */
#pragma once

#include "fuzz.h"
#include "secrets/inspect/connection.h"

#define VALUE "sk-Zq8Vb3mNx7Lr2Ty"
#define PLACEHOLDER "postern-placeholder-0a"
#define DIVIDER "\n====\n"

struct relayed {
	struct inspect_ends ends;
	size_t uses;
	bool stopped; /* something was blocked, refused or could not be read */
};

static inline bool holds(struct cursor bytes, const char *text)
{
	return memmem(bytes.at, bytes.left, text, strlen(text));
}

static inline void relayed_fini(struct relayed *relayed)
{
	buf_fini(&relayed->ends.job.in);
	buf_fini(&relayed->ends.job.out);
	buf_fini(&relayed->ends.server.in);
	buf_fini(&relayed->ends.server.out);
}

static inline uint64_t take_event(void *context, const char *type, struct cursor fields,
				  bool confirm)
{
	struct relayed *relayed = context;

	REQUIRE(!holds(fields, VALUE) && !holds(fields, PLACEHOLDER));
	relayed->uses += confirm;
	relayed->stopped |=
		!confirm && strcmp(type, "secret.redact") != 0 && strcmp(type, "model.call") != 0;
	return 1;
}

static inline void open_line(struct vault *vault, struct relayed *out,
			     struct connection *connection)
{
	char *secrets[] = { "KEY@api.openai.com", NULL };
	char *denied[] = { "DELETE api.openai.com/v1/*", NULL };
	const struct secret_settings settings = { .secrets = { secrets, 1, 1 },
						  .deny_requests = { denied, 1, 1 } };
	struct why why;

	REQUIRE(vault_init(&settings, &why, vault) == ERR_NONE);
	REQUIRE(vault_fill(vault, 0, cursor_of_text(VALUE), PLACEHOLDER) == ERR_NONE);
	*connection =
		(struct connection){ vault, vault->plan.hosts[0], .sink = { take_event, out } };
}

/* Steps until every use is written. False once the relay is over. */
static inline bool settle(const struct relay_type *type, void *relay, struct connection *connection)
{
	do {
		connection->uses_written = connection->uses_sent;
		if (type->step(relay) != INSPECT_MORE)
			return false;
	} while (connection->uses_written < connection->uses_sent);
	return true;
}

static inline void relay_input(const struct relay_type *type, struct cursor input, size_t step,
			       struct relayed *out)
{
	const uint8_t *divider = memmem(input.at, input.left, DIVIDER, strlen(DIVIDER));
	struct cursor job = fuzz_take(&input, divider ? (size_t)(divider - input.at) : input.left);
	struct vault vault;
	struct connection connection;

	(void)cursor_eat(&input, DIVIDER);
	open_line(&vault, out, &connection);

	void *relay = type->open(&connection, &out->ends);
	bool open = true;

	REQUIRE(relay);
	while (open && job.left + input.left > 0) {
		if (job.left > 0)
			buf_add_cursor(&out->ends.job.in, fuzz_take(&job, step));
		else
			buf_add_cursor(&out->ends.server.in, fuzz_take(&input, step));
		open = settle(type, relay, &connection);
	}
	out->ends.server.ended = true;
	if (open)
		(void)settle(type, relay, &connection);
	type->close(relay);
	vault_fini(&vault);
}
