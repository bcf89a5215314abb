/* The peers of peers.h on a pretended machine, for tests of all that each message brings about. */
#pragma once

#include "record/control.h"
#include "record/lookups.h"
#include "tests/signer/peers.h"
#include "tests/signer/transcript.h"
#include "tests/support/pretend.h"

#define OPEN_POLICY "[policy]\ndefault = \"allow\"\ndeny_private = false\n"

static struct buf told_text;
static size_t told_bytes;

/* The lines and messages since the last call. */
static inline const char *told(void)
{
	struct channel *const peers[] = { &t.doors, &t.path, &t.supervisor };
	static const char *const names[] = { "doors", "path", "supervisor" };

	pretend_fail(NULL, 0);
	buf_truncate(&told_text, 0);
	transcribe_lines(cursor_of_text(record() + told_bytes), &told_text);
	told_bytes = t.record.len;
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		carry(peers[i], &t.heard);
		transcribe_messages(names[i], &t.heard, &told_text);
	}
	return buf_text(&told_text);
}

#define EXPECT_TOLD(wanted) EXPECT_WHOLE(told(), wanted)

static inline void end(void)
{
	if (!pretend.is_on)
		return;
	tear_down();
	buf_fini(&told_text);
	told_bytes = 0;
	pretend_end();
}

/* Ends any run before it. */
static inline void begin(const char *settings)
{
	end();
	pretend_begin();
	start(settings);
	t.run.judge.policy->wall = WALL_NET;
	(void)told();
}

static inline void set_admin(const char *settings)
{
	policy_free(t.admin);
	t.run.judge.admin = t.admin = policy_of(settings);
}

/* A proxy, whose exit resolves names unless `more` has LOCAL_DNS. */
#define EXIT_POLICY(more) \
	"[network]\nvia = \"office\"\n[paths.office]\nurl = \"socks5://44.128.0.1:1080\"\n" more
#define LOCAL_DNS "dns = \"local\"\n"

/* The addresses have spaces between. */
static inline struct addresses list_of(const char *text)
{
	struct addresses list = { 0 };

	for (struct cursor rest = cursor_of_text(text); rest.left > 0;)
		OK(address_parse(cursor_field(&rest, ' '), &list.items[list.count++]));
	return list;
}

static inline struct destination destination_of(const char *text)
{
	struct destination destination;
	struct why why;

	OK(destination_parse(cursor_of_text(text), 443, &why, &destination));
	return destination;
}

static inline err_t ask_with(const char *destination, struct signer_ask ask)
{
	ask.conn = t.run.last_conn + 1;
	ask.destination = destination_of(destination);
	signer_ask_put(&t.outgoing, &ask);
	return deliver(FROM_DOORS);
}

#define ASK(destination, ...) ask_with(destination, (struct signer_ask){ .conn = 0, __VA_ARGS__ })

static inline err_t found(uint64_t conn, const char *addresses, uint8_t seconds)
{
	order_resolved_put(&t.outgoing, &(struct order_resolved){ conn, seconds, "it failed",
								  list_of(addresses) });
	return deliver(FROM_PATH);
}

static inline err_t search_in(uint8_t ndots, const char *domains)
{
	AUTO_STRINGS struct strings list = { 0 };
	struct buf *body = channel_begin(&t.outgoing, SIGNER_SEARCH);

	for (struct cursor rest = cursor_of_text(domains); rest.left > 0;)
		OK(strings_add_cursor(&list, cursor_field(&rest, ' ')));
	buf_add_u8(body, ndots);
	strings_put(&list, body);
	channel_end(&t.outgoing);
	return deliver(FROM_SUPERVISOR);
}

static inline err_t send_control(struct signer_control control)
{
	control.text = control.text ?: "";
	signer_control_put(&t.outgoing, &control);
	return deliver(FROM_SUPERVISOR);
}

#define CONTROL(...) send_control((struct signer_control){ __VA_ARGS__ })

/* Takes the queued message while the next such call fails. */
static inline void deliver_failing(enum sender sender, const char *call, size_t passes)
{
	struct message message;

	carry(&t.outgoing, &t.outgoing);
	OK(channel_next(&t.outgoing, &message));
	run_mark(&t.run);
	pretend_fail(call, passes);

	UNUSED const err_t err = run_take(&t.run, sender, &message);

	run_write(&t.run);
	pretend_fail(NULL, 0);
}

/* Sets the record's limit so that this much is left beside the 4096 bytes kept for closing. */
static inline void leave_room(int64_t bytes)
{
	t.run.judge.policy->limits.record_bytes =
		(uint64_t)((int64_t)t.run.journal.written_bytes + 4096 + bytes);
}

static inline void stop(void)
{
	run_stop(&t.run, EXIT_LIMIT, "enough");
	run_write(&t.run);
	(void)told();
}

/* That many of the letter x, until the next call. */
static inline const char *long_text(size_t bytes)
{
	static char text[(1 << 20) + 1];

	memset(text, 'x', bytes);
	text[bytes] = '\0';
	return text;
}
