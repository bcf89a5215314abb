/* Plays the supervisor, the doors and the path to a signer. */
#pragma once

#include "base/say.h"
#include "signer/run.h"
#include "tests/support/record.h"

#include <fcntl.h>
#include <unistd.h>

#define ALLOW_A "[policy]\nallow = [\"a.test\"]\n"
#define PUBLIC "44.128.0.80"

/* A signer's run, with the test in the place of all its peers. No channel has a socket. */
static struct {
	struct channel supervisor, doors, path, outgoing, heard;
	struct run run;
	struct policy *admin;
	struct buf record;
} t;

static inline void tear_down(void)
{
	run_fini(&t.run);
	policy_free(t.admin);
	buf_fini(&t.supervisor.out);
	buf_fini(&t.doors.out);
	buf_fini(&t.path.out);
	buf_fini(&t.outgoing.out);
	buf_fini(&t.outgoing.in);
	buf_fini(&t.heard.in);
	buf_fini(&t.record);
	memset(&t, 0, sizeof t);
}

/* Moves what `from` has queued to where `to` reads. */
static inline void carry(struct channel *from, struct channel *to)
{
	buf_add_cursor(&to->in, buf_view(&from->out));
	buf_truncate(&from->out, 0);
	to->max_body_bytes = SIGNER_MAX_MESSAGE_BYTES;
}

static inline err_t deliver(enum sender sender)
{
	struct message message;

	carry(&t.outgoing, &t.outgoing);
	OK(channel_next(&t.outgoing, &message));
	run_mark(&t.run);

	const err_t err = run_take(&t.run, sender, &message);

	run_write(&t.run);
	return err;
}

static inline bool heard(struct channel *peer, enum signer_message type, struct cursor *body)
{
	struct message message;

	buf_truncate(&t.heard.in, 0);
	carry(peer, &t.heard);
	while (channel_next(&t.heard, &message) == ERR_NONE) {
		*body = message.body;
		if (message.type == type)
			return true;
	}
	return false;
}

static inline const char *record(void)
{
	read_whole(t.run.journal.fd, &t.record);
	return buf_text(&t.record);
}

/* `keys` are separated by spaces; each gets the number 1. */
static inline err_t send_event(enum sender sender, const char *type, const char *keys)
{
	struct cursor rest = cursor_of_text(keys), key;
	AUTO_BUF struct buf fields = { 0 };
	char name[64];

	while (cursor_until(&rest, ' ', &key) == ERR_NONE) {
		OK(cursor_to_text(key, sizeof name, name));
		fields_number(&fields, name, 1);
	}
	signer_event_put(&t.outgoing, &(struct signer_event){ 7, type, buf_view(&fields) });
	return deliver(sender);
}

static inline void start(const char *settings)
{
	run_init(&t.run, &t.supervisor, &t.doors, &t.path);
	t.run.judge.policy = policy_of(settings);
	t.run.journal.fd = file_holding(cursor_of("", 0));
	OK(journal_set_run(&t.run.journal, cursor_of_text("job")));
	OK(send_event(FROM_SUPERVISOR, "run.start", "wall enforced "));
}

static inline struct addresses addresses_of(const char *text)
{
	struct addresses addresses = { .count = text != NULL };

	if (text)
		OK(address_parse(cursor_of_text(text), &addresses.items[0]));
	return addresses;
}

static inline struct signer_answer answer(void)
{
	struct signer_answer read;
	struct cursor body;

	cr_assert(heard(&t.doors, SIGNER_ANSWER, &body));
	OK(signer_answer_get(body, &read));
	return read;
}

/* The last one queued. */
static inline struct order last_order(void)
{
	struct order read = { 0 };
	struct message message;

	buf_truncate(&t.heard.in, 0);
	carry(&t.path, &t.heard);
	while (channel_next(&t.heard, &message) == ERR_NONE)
		OK(order_get(message.body, &read));
	return read;
}

static inline void put_ask(uint64_t conn, enum door door, const char *destination)
{
	struct signer_ask message = { .conn = conn, .door = door };
	struct why why;

	OK(destination_parse(cursor_of_text(destination), 443, &why, &message.destination));
	signer_ask_put(&t.outgoing, &message);
}

static inline err_t resolve_for(uint64_t conn, const char *address, uint8_t seconds)
{
	order_resolved_put(&t.outgoing, &(struct order_resolved){ conn, seconds, "no such name",
								  addresses_of(address) });
	return deliver(FROM_PATH);
}

static inline err_t resolve(uint64_t conn, const char *address)
{
	return resolve_for(conn, address, 0);
}

/* An empty `error` means that PUBLIC was reached. */
static inline void put_dialled(uint64_t conn, const char *error)
{
	order_dialled_put(&t.outgoing, &(struct order_dialled){ conn, error, { .text = PUBLIC } });
}

static inline err_t dialled(uint64_t conn, const char *error)
{
	put_dialled(conn, error);
	return deliver(FROM_PATH);
}

/* With an `address`, the path finds that for the name, and connects if it is ordered to. */
static inline struct signer_answer ask(const char *destination, const char *address)
{
	put_ask(t.run.last_conn + 1, DOOR_CONNECT, destination);
	OK(deliver(FROM_DOORS));

	struct signer_answer heard = answer();

	if (address && heard.answer == ANSWER_RESOLVE) {
		OK(resolve(heard.conn, address));
		heard = answer();
	}
	if (address && heard.answer == ANSWER_ALLOW)
		OK(dialled(heard.conn, ""));
	return heard;
}

static inline err_t report(uint64_t conn, enum outcome outcome)
{
	signer_outcome_put(&t.outgoing, &(struct signer_outcome){ conn, outcome, "detail", 3, 40 });
	return deliver(FROM_DOORS);
}

static inline err_t refuse(uint64_t conn)
{
	signer_refusal_put(&t.outgoing, &(struct signer_refusal){ conn, DOOR_SOCKS, "bad\x1b", 1,
								  "name", "why", NULL });
	return deliver(FROM_DOORS);
}

static inline uint8_t finish(uint8_t code, bool deny_exit)
{
	signer_end_put(&t.outgoing, &(struct signer_end){ code, deny_exit });
	OK(deliver(FROM_SUPERVISOR));
	run_close_attempts(&t.run);
	run_end(&t.run);
	run_write(&t.run);
	return t.run.summary.code;
}
