/*
 * Messages to a running signer. Each is a type byte, whose top bit means the supervisor and whose
 * next bit means the path, a length byte and the body. Whatever is sent, the record is sound JSON
 * that adds up, and nothing is allowed or ordered that the policy does not allow or the record does
 * not show.
 */
#include "fuzz.h"
#include "policy/lookup.h"
#include "record/audit.h"
#include "record/request.h"
#include "signer/run.h"
#include "verify/bundle.h"
#include "wire/json.h"

#include <sys/mman.h>

#define POLICY "version = 1\n[policy]\nallow = [\"a.test\"]\n[limits]\nrecord = 40000\n"

static void start(struct run *run)
{
	struct channel out = { 0 };
	AUTO_BUF struct buf fields = { 0 };
	struct message message;
	struct why why;

	run->judge.policy = policy_new(POLICY_GUARDED);
	run->judge.own.fresh_until_ms = UINT64_MAX;
	run->journal.fd = memfd_create("events", MFD_CLOEXEC);
	REQUIRE(policy_read(run->judge.policy, "", cursor_of_text(POLICY), &why) == ERR_NONE);
	REQUIRE(policy_finish(run->judge.policy, NULL, &why) == ERR_NONE);
	REQUIRE(journal_set_run(&run->journal, cursor_of_text("job")) == ERR_NONE);
	fields_text(&fields, "wall", "net");
	fields_flag(&fields, "enforced", true);
	signer_event_put(&out, &(struct signer_event){ 0, "run.start", buf_view(&fields) });

	struct channel in = { .in = out.out, .max_body_bytes = SIZE_MAX };

	REQUIRE(channel_next(&in, &message) == ERR_NONE);
	REQUIRE(run_take(run, FROM_SUPERVISOR, &message) == ERR_NONE);
	buf_fini(&out.out);
}

static size_t count_allowing_answers(const struct channel *doors)
{
	struct channel in = { .max_body_bytes = SIZE_MAX };
	struct signer_answer answer;
	struct message message;
	size_t count = 0;

	buf_add_cursor(&in.in, buf_view(&doors->out));
	while (channel_next(&in, &message) == ERR_NONE) {
		if (message.type != SIGNER_ANSWER)
			continue;
		REQUIRE(signer_answer_get(message.body, &answer) == ERR_NONE);
		count += answer.answer == ANSWER_ALLOW;
	}
	buf_fini(&in.in);
	return count;
}

/* a.test, or one of its well-known services. */
static bool is_allowed(struct cursor name)
{
	struct host host, base;
	struct why why;

	return cursor_is(name, "a.test") ||
	       (host_parse(name, &why, &host) == ERR_NONE && host_without_service(&host, &base) &&
		strcmp(base.text, "a.test") == 0);
}

static size_t count_dials(const struct channel *path)
{
	struct channel in = { .max_body_bytes = ORDER_MAX_BYTES };
	struct message message;
	struct order order;
	size_t count = 0;

	buf_add_cursor(&in.in, buf_view(&path->out));
	while (channel_next(&in, &message) == ERR_NONE) {
		REQUIRE(order_get(message.body, &order) == ERR_NONE);
		REQUIRE(order.kind == ORDER_DIAL_JOB || order.kind == ORDER_CANCEL ||
			is_allowed(cursor_of_text(order.destination.host.text)));
		count += order.kind == ORDER_DIAL;
	}
	REQUIRE(in.in.len == 0);
	buf_fini(&in.in);
	return count;
}

static void check_json(struct cursor line)
{
	AUTO_JSON cJSON *event = json_or_null(line);

	REQUIRE(cJSON_IsObject(event));
}

static void check_record(const struct run *run, size_t allowed)
{
	const struct part file = { .fd = run->journal.fd,
				   .size = (off_t)run->journal.written_bytes };
	AUTO_BUF struct buf record = { 0 };
	struct cursor line, host;
	struct line_head head;
	struct why why;
	struct audit audit = { .why = &why };

	REQUIRE(part_load(&file, 40000, &record) == ERR_NONE);
	REQUIRE(audit_feed(buf_view(&record), &audit) == ERR_NONE && audit.facts.ended);
	audit_fini(&audit);
	for (struct cursor rest = buf_view(&record);
	     cursor_until(&rest, '\n', &line) == ERR_NONE;) {
		check_json(line);
		REQUIRE(line_read_head(line, &head) == ERR_NONE);
		if (line_find(line, "rule", &host) && cursor_is(host, "own_loopback"))
			continue;
		if (cursor_is(head.type, "policy.allow") || cursor_is(head.type, "dns.query"))
			REQUIRE(line_find(line, "host", &host) && is_allowed(host));
		allowed -= cursor_is(head.type, "policy.allow");
	}
	REQUIRE(allowed == 0);
}

/* The messages that only a stopped run or a new one takes. */
static void try_other_readers(struct cursor body)
{
	struct signer_request request;
	struct checked_event event;
	struct signer_open open;
	struct why why;

	if (signer_request_get(body, &request) == ERR_NONE)
		REQUIRE(request.purpose <= PURPOSE_REHEARSE && strlen(request.run) < body.left);
	if (signer_open_get(body, &open) == ERR_NONE)
		REQUIRE(open.policy.left < body.left);
	if (event_check(body, FROM_LATER, &why, &event) == ERR_NONE)
		REQUIRE(strncmp(event.type, "file.", strlen("file.")) == 0);
}

void fuzz_one(struct cursor input)
{
	struct channel supervisor = { 0 }, doors = { 0 }, path = { 0 };
	uint8_t type, len;
	struct run run;

	run_init(&run, &supervisor, &doors, &path);
	start(&run);
	while (cursor_u8(&input, &type) == ERR_NONE && cursor_u8(&input, &len) == ERR_NONE) {
		const struct message message = { type & 0x3f, fuzz_take(&input, len) };
		const enum sender sender = type & 0x80   ? FROM_SUPERVISOR
					   : type & 0x40 ? FROM_PATH
							 : FROM_DOORS;

		try_other_readers(message.body);
		if (run_take(&run, sender, &message) != ERR_NONE)
			REQUIRE(run.stop_code != 0);
		run_write(&run);
	}
	run_close_attempts(&run);
	run_end(&run);
	run_write(&run);
	check_record(&run, count_allowing_answers(&doors));
	REQUIRE(count_dials(&path) == count_allowing_answers(&doors));
	run_fini(&run);
	buf_fini(&path.out);
	buf_fini(&supervisor.out);
	buf_fini(&doors.out);
}
