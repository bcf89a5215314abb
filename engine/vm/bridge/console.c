/* What the guest's console and the monitor print. Only the last few lines are kept. */
#include "base/clock.h"
#include "base/fd.h"
#include "vm/bridge/bridge.h"

#include <errno.h>
#include <unistd.h>

enum { KEPT_BYTES = 16 << 10, QUOTED_LINES = 4, QUOTED_LINE_BYTES = 200, LAST_WORDS_MS = 200 };

void bridge_read_console(struct bridge *bridge)
{
	char bytes[KEPT_BYTES];
	const ssize_t n = read(bridge->console_fd, bytes, sizeof bytes);

	if (n == 0 || (n < 0 && errno != EAGAIN && errno != EINTR))
		fd_drop(&bridge->console_fd);
	buf_add(&bridge->console, bytes, n > 0 ? (size_t)n : 0);
	if (bridge->console.len > KEPT_BYTES)
		buf_consume(&bridge->console, bridge->console.len - KEPT_BYTES);
}

static bool tells_cause(struct cursor line)
{
	static const char *const signs[] = { "Kernel panic", "postern-guest: " };

	for (size_t i = 0; i < COUNT_OF(signs); i++)
		if (memmem(line.at, line.left, signs[i], strlen(signs[i])))
			return true;
	return false;
}

void bridge_quote_console(struct bridge *bridge, struct buf *out)
{
	const uint64_t deadline_ms = clock_ms() + LAST_WORDS_MS;
	struct cursor lines[QUOTED_LINES], line;
	size_t count = 0;

	while (bridge->console_fd >= 0 && clock_ms() < deadline_ms &&
	       fd_wait(bridge->console_fd, POLLIN, deadline_ms) == ERR_NONE)
		bridge_read_console(bridge);
	buf_add_u8(&bridge->console, '\n');
	for (struct cursor rest = buf_view(&bridge->console);
	     cursor_until(&rest, '\n', &line) == ERR_NONE;) {
		line = cursor_trim(line);
		if (line.left > 0)
			lines[count++ % QUOTED_LINES] = line;
		/* After a panic come only addresses. */
		if (tells_cause(line))
			break;
	}
	for (size_t i = count > QUOTED_LINES ? count - QUOTED_LINES : 0; i < count; i++) {
		line = lines[i % QUOTED_LINES];
		buf_addf(out, "console: %.*s",
			 (int)(line.left < QUOTED_LINE_BYTES ? line.left : QUOTED_LINE_BYTES),
			 line.at);
		buf_add_u8(out, '\0');
	}
}
