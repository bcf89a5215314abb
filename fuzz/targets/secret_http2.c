/* Any frames from either end of the HTTP/2 relay: no DATA frame takes a secret across. */
#include "secret_relay.h"

enum { FRAME_DATA = 0 };

static void check_data(struct cursor frames, const char *forbidden)
{
	struct cursor payload;
	uint32_t length_and_type;

	(void)cursor_eat(&frames, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
	while (frames.left > 0) {
		REQUIRE(cursor_u32(&frames, &length_and_type) == ERR_NONE);
		REQUIRE(cursor_skip(&frames, 5) == ERR_NONE);
		REQUIRE(cursor_take(&frames, length_and_type >> 8, &payload) == ERR_NONE);
		REQUIRE((length_and_type & 0xff) != FRAME_DATA || !holds(payload, forbidden));
	}
}

void fuzz_one(struct cursor input)
{
	const size_t steps[] = { SIZE_MAX, fuzz_step(input) };

	for (size_t i = 0; i < COUNT_OF(steps); i++) {
		__attribute__((cleanup(relayed_fini))) struct relayed relayed = { 0 };

		relay_input(&relay_http2, input, steps[i], &relayed);
		check_data(buf_view(&relayed.ends.job.out), VALUE);
		check_data(buf_view(&relayed.ends.server.out), VALUE);
		check_data(buf_view(&relayed.ends.server.out), PLACEHOLDER);
	}
}
