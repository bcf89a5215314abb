/* The input is a ClientHello's body. Cut into records anywhere, it means the same to the gate. */
#include "fuzz.h"
#include "wire/tls_gate.h"

enum { MAX_BODY_BYTES = 8000 }; /* even in records of one byte, that is within the gate's limit */

static void add_records(struct cursor body, size_t step, struct buf *out)
{
	AUTO_BUF struct buf message = { 0 };

	buf_add_u32(&message, 1U << 24 | (uint32_t)body.left);
	buf_add_cursor(&message, body);
	for (struct cursor rest = buf_view(&message); rest.left > 0;) {
		const struct cursor fragment = fuzz_take(&rest, step);

		buf_add_text(out, "\x16\x03\x01");
		buf_add_u16(out, (uint16_t)fragment.left);
		buf_add_cursor(out, fragment);
	}
}

void fuzz_one(struct cursor input)
{
	const size_t steps[] = { 1, fuzz_step(input), SIZE_MAX };
	struct client_hello hello;
	const err_t err = client_hello_parse(input, &hello);

	for (size_t i = 0; i < COUNT_OF(steps) && input.left <= MAX_BODY_BYTES; i++) {
		AUTO_BUF struct buf records = { 0 };
		struct tls_gate gate = { 0 };
		struct tls_release release;

		add_records(input, steps[i], &records);
		REQUIRE(tls_gate_client(&gate, buf_view(&records), &release) == err);
		if (err != ERR_NONE)
			continue;
		REQUIRE(release.has_hello && release.bytes == records.len);
		REQUIRE(release.hello.has_ech == hello.has_ech);
		REQUIRE(strcmp(release.hello.name, hello.name) == 0);
		REQUIRE(memmem(input.at, input.left, hello.name, strlen(hello.name)) != NULL);
	}
}
