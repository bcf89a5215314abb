/*
 * The input is a 16-bit length, that many bytes from the server, then the client's bytes. The gate
 * does the same however they are cut, and releases nothing before a hello.
 */
#include "wire/tls_gate.h"
#include "fuzz.h"

struct run {
	struct tls_gate gate;
	struct cursor server;
	size_t step, released, hellos;
	struct buf log;
};

static err_t release_all(struct run *run, struct cursor sent)
{
	for (;;) {
		const struct cursor held =
			cursor_of(sent.at + run->released, sent.left - run->released);
		struct tls_release release;

		TRY(tls_gate_client(&run->gate, held, &release));
		REQUIRE(release.bytes > 0 && release.bytes <= held.left);
		run->released += release.bytes;
		run->hellos += release.has_hello;
		REQUIRE(run->hellos == 1 || run->hellos == 2);
		if (release.has_hello) {
			REQUIRE(release.bytes <= TLS_MAX_HELLO_BYTES);
			REQUIRE(release.hello.has_name == (release.hello.name[0] != '\0'));
			buf_addf(&run->log, "%zu %d %s\n", run->released, release.hello.has_ech,
				 release.hello.name);
		}
		while (run->server.left > 0)
			TRY(tls_gate_server(&run->gate, fuzz_take(&run->server, run->step)));
	}
}

static struct buf transcribe(struct cursor server, struct cursor client, size_t step)
{
	struct run run = { .server = server, .step = step };
	struct cursor sent = cursor_of(client.at, 0);
	err_t err = ERR_SHORT;

	while (client.left > 0 && err == ERR_SHORT) {
		sent.left += fuzz_take(&client, step).left;
		err = release_all(&run, sent);
	}
	buf_addf(&run.log, "error %d, state %d, released %zu", err, run.gate.state, run.released);
	return run.log;
}

void fuzz_one(struct cursor input)
{
	uint16_t server_bytes;

	if (cursor_u16(&input, &server_bytes) != ERR_NONE)
		return;

	const struct cursor server = fuzz_take(&input, server_bytes);
	AUTO_BUF struct buf whole = transcribe(server, input, SIZE_MAX);
	AUTO_BUF struct buf bytes = transcribe(server, input, 1);
	AUTO_BUF struct buf pieces = transcribe(server, input, fuzz_step(input));

	REQUIRE(fuzz_same(buf_view(&whole), buf_view(&bytes)));
	REQUIRE(fuzz_same(buf_view(&whole), buf_view(&pieces)));
}
