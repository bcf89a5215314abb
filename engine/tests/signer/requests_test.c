/* Requests about a stopped run: read it, add to it, seal it. */
#include "tests/signer/served.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define EVENTS "job/" RECORD_EVENTS
#define REQUEST(...) served_request((struct signer_request){ __VA_ARGS__ })

TestSuite(requests, .fini = served_end);

static void record_a_run(void)
{
	served_start();
	served_finish();
	(void)served_told(0);
}

static struct message next_message(enum signer_message type)
{
	struct message message;

	served_run(0);
	OK(channel_await(&served.supervisor, 0, &message));
	cr_assert_eq(message.type, type, "%s", message.body.at + 1);
	return message;
}

static struct log_proof proof;

/* Verifies what the signer hands out. */
static struct findings fetch(enum purpose purpose)
{
	static struct trust trust;
	struct signer_grant grant;
	struct findings findings;
	struct why why;

	REQUEST(.purpose = purpose);
	OK(signer_grant_get(next_message(SIGNER_GRANTED).body, &grant));
	OK(trust_in(grant.key, &why, &trust));

	AUTO_FD int events = channel_take_fd(&served.supervisor);
	struct bundle bundle = { .parts = {
					 [MEMBER_CHECKPOINTS] = part_of_bytes(grant.checkpoints),
					 [MEMBER_PROOF] = part_of_bytes(grant.proof),
					 [MEMBER_POLICY] = part_of_bytes(grant.policy),
					 [MEMBER_EVENTS] = { true, NULL, events, 0,
							     (off_t)grant.events_bytes },
				 } };

	bundle.parts[MEMBER_POLICY].present = grant.policy.left > 0;
	verify_bundle(&bundle, &trust, &findings);
	cr_expect_eq(log_proof_read(grant.proof, &proof) == ERR_NONE, purpose != PURPOSE_READ);
	return findings;
}

static void ask_for_proof(uint64_t old_size)
{
	signer_ticket_put(&served.supervisor, SIGNER_PROOF, old_size);
}

Test(requests, a_run_is_sealed_once_and_only_for_good)
{
	struct proof growth;

	served_begin();
	record_a_run();
	cr_expect_eq(fetch(PURPOSE_READ).integrity, INTEGRITY_UNSEALED);
	EXPECT_AFTER(0, "> supervisor: hung up\n");
	cr_expect_eq(fetch(PURPOSE_REHEARSE).integrity, INTEGRITY_UNSEALED);

	const struct tree_head before = proof.checkpoint.head;

	cr_expect(before.size == 1 && proof.index == 0);
	ask_for_proof(1);
	EXPECT_AFTER(0, "> supervisor: proof\n");
	cr_expect_eq(pretend_wait_ms(), 600000);
	for (int again = 0; again < 2; again++) {
		cr_expect_eq(fetch(PURPOSE_SEAL).integrity, INTEGRITY_VERIFIED);
		cr_expect(proof.checkpoint.head.size == 2 && proof.index == 1);
	}

	/* While witnesses are asked, the record and the log are free for others. */
	const int files[] = { openat(served.state_fd, EVENTS, O_RDONLY | O_CLOEXEC),
			      openat(served.state_fd, "signer/runs.log", O_RDONLY | O_CLOEXEC) };

	for (size_t i = 0; i < COUNT_OF(files); i++)
		cr_expect(flock(files[i], LOCK_EX | LOCK_NB) == 0 && close(files[i]) == 0);
	ask_for_proof(1);

	struct cursor lines = next_message(SIGNER_PROOF).body;

	OK(proof_read(&lines, &growth));
	cr_expect(merkle_extends(&proof.checkpoint.head, &before, &growth));
	ask_for_proof(2);
	ask_for_proof(3);
	EXPECT_AFTER(0, "run.sealed isolation:same-user\n"
			"> supervisor: proof\n"
			"> supervisor: error 3 the signer cannot prove its log from that size\n"
			"> supervisor: hung up\n");
	REQUEST(.purpose = PURPOSE_APPEND);
	EXPECT_AFTER(0, "> supervisor: error 6 the run job was sealed by `postern export`; nothing "
			"can be added to it\n"
			"> supervisor: hung up\n");
	served_end();
}

Test(requests, added_events_are_written_signed_and_synced_before_they_are_confirmed)
{
	served_begin();
	record_a_run();
	pretend.logged = " confine write sync ftruncate ";
	REQUEST(.purpose = PURPOSE_APPEND);
	served_event("file.read");
	served_event("file.apply");
	EXPECT_AFTER(0, "confine signer\n"
			"confine job\n"
			"> supervisor: granted\n");
	signer_ticket_put(&served.supervisor, SIGNER_PING, 4);
	served_event("file.undo");
	EXPECT_AFTER(0, "write events.jsonl\n"
			"write checkpoints\n"
			"sync events.jsonl\n"
			"sync checkpoints\n"
			"sync job\n"
			"file.read bytes:5 note:last\n"
			"file.apply\n"
			"> supervisor: written 4\n");
	REQUEST(.purpose = PURPOSE_SEAL);
	EXPECT_AFTER(0, "confine signer\n"
			"confine job\n"
			"write events.jsonl\n"
			"write checkpoints\n"
			"sync events.jsonl\n"
			"sync checkpoints\n"
			"sync job\n"
			"write runs.log\n"
			"sync runs.log\n"
			"write checkpoint.new\n"
			"sync checkpoint.new\n"
			"sync signer\n"
			"run.sealed isolation:same-user\n"
			"> supervisor: granted\n");
	cr_expect_eq(fetch(PURPOSE_SEAL).integrity, INTEGRITY_VERIFIED);
	served_end();
}

Test(requests, each_purpose_has_its_own_messages)
{
	static const enum signer_message types[] = { SIGNER_EVENT, SIGNER_PING, SIGNER_PROOF };
	static const struct {
		enum purpose purpose;
		const char *answers[3];
	} rows[] = {
		{ PURPOSE_KEY, { "granted\n> supervisor: hung up" } },
		{ PURPOSE_READ, { "granted\n> supervisor: hung up" } },
		{ PURPOSE_APPEND, { "sent a malformed event", "written 0", "out of turn" } },
		{ PURPOSE_REHEARSE, { "out of turn", "out of turn", "proof" } },
		{ PURPOSE_SEAL, { "out of turn", "out of turn", "proof" } },
		{ PURPOSE_REHEARSE + 1, { "error 2 the signer was sent a malformed request" } },
	};

	served_begin();
	record_a_run();
	REQUEST(.purpose = PURPOSE_APPEND);
	served_event("job.stop");
	EXPECT_AFTER(0, "> supervisor: granted\n"
			"> supervisor: error 2 the signer was sent the event job.stop, which is "
			"not theirs to send\n"
			"> supervisor: hung up\n");
	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		for (size_t type = 0; type < COUNT_OF(types) && rows[i].answers[type]; type++) {
			REQUEST(.purpose = rows[i].purpose);
			signer_ticket_put(&served.supervisor, types[type], 0);
			EXPECT_HAS(served_told(0), rows[i].answers[type]);
			cr_expect_eq(served.supervisor.fd_count, i == 1 || i == 3 || i == 4,
				     "only a record brings a descriptor");
		}
	}
	REQUEST(.purpose = PURPOSE_SEAL);
	channel_put(&served.supervisor, SIGNER_PROOF, BYTES("short"));
	EXPECT_HAS(served_told(0), "cannot prove its log");
	served_call();
	signer_request_put(&served.supervisor,
			   &(struct signer_request){ PURPOSE_READ, served.state, "job", "", "" });
	EXPECT_AFTER(0, "> supervisor: error 2 the request names no run\n"
			"> supervisor: hung up\n");
	served_end();
}

Test(requests, a_record_that_is_being_written_can_be_read_up_to_its_last_whole_line)
{
	AUTO_BUF struct buf events = { 0 };

	served_begin();
	REQUEST(.purpose = PURPOSE_READ);
	EXPECT_AFTER(0, "> supervisor: error 5 cannot open the record: No such file or directory\n"
			"> supervisor: hung up\n");
	record_a_run();
	buf_addf(&events, "%storn", served_file(EVENTS));
	served_write(EVENTS, buf_text(&events));
	buf_fini(&events);

	int writer = openat(served.state_fd, EVENTS, O_RDONLY | O_CLOEXEC);

	cr_assert_eq(flock(writer, LOCK_SH), 0);
	cr_expect_eq(fetch(PURPOSE_READ).integrity, INTEGRITY_UNSEALED);
	REQUEST(.purpose = PURPOSE_SEAL);
	EXPECT_AFTER(0, "> supervisor: error 3 the record is still being written; try again\n"
			"> supervisor: hung up\n");
	fd_drop(&writer);
	served_end();
}

Test(requests, a_run_that_wrote_nothing_is_sealed_as_cut_short)
{
	served_begin();
	REQUEST(.purpose = PURPOSE_APPEND, .run = "a b");
	EXPECT_AFTER(0, "> supervisor: error 2 the run has no usable name\n"
			"> supervisor: hung up\n");
	REQUEST(.purpose = PURPOSE_APPEND, .gap_reason = "it stalled");
	EXPECT_AFTER(0, "record.gap reason:it stalled signed_records:0\n"
			"> supervisor: granted\n");
	cr_expect_eq(fetch(PURPOSE_SEAL).integrity, INTEGRITY_CUT_SHORT);
	served_end();
}

Test(requests, a_log_that_was_rewritten_is_never_signed_again)
{
	static const char *const rows[][2] = {
		{ "signer/runs.log", "" },
		{ "signer/runs.log", "another run\n" },
		{ "signer/checkpoint", "damaged\n" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		served_begin();
		record_a_run();
		(void)fetch(PURPOSE_REHEARSE);
		served_write(rows[i][0], rows[i][1]);
		REQUEST(.purpose = PURPOSE_SEAL);
		EXPECT_HAS(served_told(0), "error 2 STATE/signer/runs.log no longer matches");
		cr_expect_str_eq(served_file(rows[i][0]), rows[i][1]);
	}

	/* A torn last line was never signed. */
	served_begin();
	(void)close(files_open_folder(served.state_fd, "signer"));
	served_write("signer/runs.log", "another run\ntorn");
	record_a_run();
	cr_expect_eq(fetch(PURPOSE_SEAL).integrity, INTEGRITY_VERIFIED);
	cr_expect(proof.index == 2 && !strstr(served_file("signer/runs.log"), "torn"));
	served_end();
}

Test(requests, a_key_that_is_not_its_own_is_reported_as_the_signers_failure)
{
	char key[256];

	served_begin();
	REQUEST(.purpose = PURPOSE_KEY);
	EXPECT_AFTER(0, "> supervisor: granted\n"
			"> supervisor: hung up\n");
	OK(cursor_to_text(cursor_of_text(served_file("signer/key")), sizeof key, key));
	key[strlen(key) - 3] = key[strlen(key) - 3] == 'A' ? 'B' : 'A';
	served_write("signer/key", key);
	REQUEST(.purpose = PURPOSE_KEY);
	EXPECT_AFTER(0, "> supervisor: error 5 in STATE/signer, the file `key` is damaged: restore "
			"it, or move its folder away to start again with a new key\n"
			"> supervisor: hung up\n");
	served_open();
	EXPECT_HAS(served_told(1000), "stop 124 in STATE/signer, the file `key` is damaged");
	cr_assert_eq(fchmodat(served.state_fd, "signer/key", 0640, 0), 0);
	REQUEST(.purpose = PURPOSE_KEY);
	EXPECT_AFTER(0, "> supervisor: error 5 in STATE/signer, the file `key` is open to other "
			"users: chmod 600 it\n"
			"> supervisor: hung up\n");
	served_end();
}

Test(requests, a_service_gives_each_user_their_own_records_and_completes_their_copy)
{
	served_begin_as_service();
	record_a_run();
	served_write(EVENTS, "");
	REQUEST(.purpose = PURPOSE_APPEND);
	EXPECT_AFTER(
		0,
		"run.start\n"
		"run.end connections:0 opened:0 denied:0 failed:0 bytes_up:0 bytes_down:0 code:0\n"
		"> supervisor: granted\n");
	served_event("file.apply");
	signer_ticket_put(&served.supervisor, SIGNER_PING, 4);
	EXPECT_AFTER(0, "file.apply\n"
			"> supervisor: written 4\n");
	pretend.logged = " confine ";
	REQUEST(.purpose = PURPOSE_SEAL);
	EXPECT_AFTER(0, "confine signer\n"
			"run.sealed isolation:separate-user\n"
			"> supervisor: granted\n");
	pretend.logged = NULL;
	served.caller_uid++;
	REQUEST(.purpose = PURPOSE_READ);
	EXPECT_AFTER(0, "> supervisor: error 5 the signer cannot open a record of that run for uid "
			"1002: No such file or directory\n"
			"> supervisor: hung up\n");

	/* An empty copy is of a run that was killed before the service heard of it. */
	served_write(EVENTS, "");
	REQUEST(.purpose = PURPOSE_SEAL);
	EXPECT_AFTER(
		0,
		"record.gap reason:the run was stopped before its first record signed_records:0\n"
		"run.sealed isolation:separate-user\n"
		"> supervisor: granted\n");
	served_call();
	served_run(0);
	cr_expect_eq(pretend_wait_ms(), 600000);
	served_end();
}

/* Gives whether the request was granted and any event confirmed. */
static bool play(enum purpose purpose, const char *call, size_t passes)
{
	REQUEST(.purpose = purpose);
	pretend_fail(call, passes);
	if (purpose == PURPOSE_APPEND) {
		served_event("file.apply");
		signer_ticket_put(&served.supervisor, SIGNER_PING, 4);
	} else if (purpose == PURPOSE_SEAL) {
		ask_for_proof(1);
	}

	const char *told = served_told(0);

	pretend_fail(NULL, 0);
	cr_expect(!strstr(told, "error") || pretend_cause_is_in(told) ||
			  strstr("flock events.jsonl, sendmsg", pretend.failed),
		  "%s: %s", pretend.failed, told);
	cr_expect(!strstr(told, "error 6"), "%s passes for a seal", pretend.failed);
	if (strstr(told, "error"))
		return false;
	if (strstr(told, purpose == PURPOSE_APPEND ? "written" : "proof"))
		return true;
	cr_expect(*pretend.failed && strstr("getsockopt, poll, recvmsg, malloc", pretend.failed),
		  "%s is not told", pretend.failed);
	return false;
}

Test(requests, whichever_call_fails_is_reported_and_the_run_can_still_be_sealed)
{
	/* The first two can come after the last answer. After the others, it takes a safer way. */
	static const char excused[] =
		"poll, recvmsg, lseek events.jsonl, lseek checkpoints, lseek runs.log";
	static const struct {
		void (*begin)(void);
		enum purpose purpose;
		const char *calls;
	} rows[] = {
		{ served_begin, PURPOSE_SEAL, "" },
		{ served_begin, PURPOSE_SEAL, PRETEND_ZERO },
		{ served_begin_as_service, PURPOSE_SEAL, PRETEND_ZERO },
		{ served_begin, PURPOSE_APPEND, "sync" },
		{ served_begin, PURPOSE_APPEND, "sendmsg" },
		{ served_begin_as_service, PURPOSE_APPEND, "write" },
		{ served_begin_as_service, PURPOSE_SEAL, "write" },
		{ served_begin_as_service, PURPOSE_SEAL, "mkdir" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		for (size_t passes = 0;; passes++) {
			rows[i].begin();
			record_a_run();
			if (i == 0)
				(void)fetch(PURPOSE_REHEARSE);

			const bool granted = play(rows[i].purpose, rows[i].calls, passes);

			if (!*pretend.failed)
				break;
			if (strstr(pretend.failed, PRETEND_ZERO))
				cr_expect(granted && strstr(served_file(EVENTS), "run.sealed"),
					  "%s", pretend.failed);
			else
				cr_expect(!granted || strstr(excused, pretend.failed), "%s",
					  pretend.failed);
			cr_expect_eq(fetch(PURPOSE_SEAL).integrity, INTEGRITY_VERIFIED, "%s",
				     pretend.failed);
		}
	}
	served_end();
}

Test(requests, an_added_line_has_a_limit)
{
	static char text[1 << 16];

	memset(text, 'x', sizeof text);
	served_begin();
	record_a_run();
	REQUEST(.purpose = PURPOSE_APPEND);

	struct buf *body = channel_begin(&served.supervisor, SIGNER_EVENT);

	buf_add_cursor(body, BYTES("\0\0\0\0\0\0\0\0file.apply\0\1a\0"));
	(void)buf_reserve(body, LINE_MAX_BYTES + 1);
	for (size_t i = 0; i < LINE_MAX_BYTES / sizeof text; i++)
		buf_add(body, text, sizeof text);
	buf_add_u8(body, 0);
	channel_end(&served.supervisor);
	EXPECT_HAS(served_told(0), "> supervisor: error 3 at most 268435456 bytes");
	served_end();
}
