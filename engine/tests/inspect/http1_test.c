/* How an HTTP/1.1 connection and a WebSocket go on, wait and end. */
#include "tests/inspect/rig.h"

#define HEAD_OF(line, fields) line " HTTP/1.1\r\nHost: api.test\r\n" fields "\r\n"
#define GET HEAD_OF("GET /", "")
#define UPLOAD HEAD_OF("PUT /", "Transfer-Encoding: chunked\r\n")
#define OK "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
#define UPGRADE "Connection: Upgrade\r\nUpgrade: websocket\r\n"
#define SWITCHED "HTTP/1.1 101 Go\r\n" UPGRADE "\r\n"
#define MASK "%01%02%03%04"

Test(http1, whatever_is_under_way_when_it_ends_is_left_visibly_unfinished)
{
	enum { NOBODY, JOB, SERVER };
	static const struct {
		const char *request, *response, *more;
		int leaves;
		const char *server_gets, *job_gets;
		enum inspect_next next;
	} rows[] = {
		{ "", "", "", NOBODY, "", "", INSPECT_MORE },
		{ "", "", "", JOB, "<end>", "<end>", INSPECT_FINISH },
		{ "GE", "", "", JOB, "<end>", "<end>", INSPECT_FINISH },
		{ "", "", "", SERVER, "<end>", "<end>", INSPECT_FINISH },
		{ "", "H", "", NOBODY, "<end>", "<end>", INSPECT_FINISH },
		{ GET, "", "", JOB, "GET *\n<end>", "", INSPECT_MORE },
		{ GET GET, "", "", JOB, "GET *\n", "", INSPECT_MORE },
		{ GET "G", "", "", JOB, "GET *\n", "", INSPECT_MORE },
		{ GET, OK, "", JOB, "GET *\n<end>", OK "<end>", INSPECT_FINISH },
		{ GET, OK "H", "", NOBODY, "GET *\n<end>", OK "<end>", INSPECT_FINISH },
		{ GET, "HTTP/1.1 200 OK\r\n\r\nsk-", "", SERVER, "GET *\n<end>", "*sk-<end>",
		  INSPECT_FINISH },
		{ GET, "HTTP/1.0 199 Wait\r\n\r\n" OK, "", NOBODY, "GET *\n", "*" OK,
		  INSPECT_MORE },
		{ GET, "HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n", GET, NOBODY,
		  "GET *identity\r\n\r\n<end>", "HTTP/1.0 200 *<end>", INSPECT_FINISH },
		{ HEAD_OF("GET /", "Connection: close\r\n"), OK, "", NOBODY, "GET *<end>",
		  OK "<end>", INSPECT_FINISH },
		{ UPLOAD, "", "", JOB, "PUT *\n<cut>", "<end>", INSPECT_FINISH },
		{ HEAD_OF("PUT /", "Content-Length: 2\r\n"), "", "", JOB, "<end>", "<end>",
		  INSPECT_FINISH },
		{ UPLOAD, OK, "0\r\n\r\n" GET, NOBODY, "PUT *0\r\n\r\nGET *\n", OK, INSPECT_MORE },
		{ UPLOAD, OK, "", SERVER, "PUT *<cut>", OK "<end>", INSPECT_MORE },
		{ UPLOAD, OK, "!", NOBODY, "PUT *<cut>", OK "<end>", INSPECT_MORE },
		{ UPLOAD, "HTTP/1.1 200 OK\r\n\r\n", "!", NOBODY, "PUT *<cut>", "*OK\r\n\r\n<cut>",
		  INSPECT_MORE },
		{ GET, "!", "", NOBODY, "GET *<cut>", "HTTP/1.1 502 *malformed\n<end>",
		  INSPECT_MORE },
		{ GET "!", OK, "", NOBODY, "GET *<end>", OK "HTTP/1.1 400 *<end>", INSPECT_MORE },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		in_row(spelt("%zu", i));
		OPEN();
		step();
		job_says(rows[i].request);
		server_says(rows[i].response);
		job_says(rows[i].more);
		if (rows[i].leaves != NOBODY)
			hangs_up(rows[i].leaves == JOB ? &rig.ends.job : &rig.ends.server);
		EXPECT_TEXT(server_got(), "%s", rows[i].server_gets);
		EXPECT_TEXT(job_got(), "%s", rows[i].job_gets);
		EXPECT_NUMBER(rig.next, rows[i].next);
		if (!rig.ends.job.shut || rig.next != INSPECT_MORE)
			continue;

		/* It reads on, so that the job can read its answer. */
		job_says(GET);
		EXPECT(rig.ends.job.in.len == 0 &&
		       rig.ends.job.out.len + rig.ends.server.out.len == 0);
		hangs_up(&rig.ends.job);
		EXPECT_NUMBER(rig.next, INSPECT_FINISH);
	}
}

Test(http1, a_request_that_waits_for_the_record_outlasts_its_job)
{
	OPEN(.slow_record = true);
	job_says(HEAD_OF("GET /", "Authorization: " PLACEHOLDER "\r\n"));
	hangs_up(&rig.ends.job);
	EXPECT_NOTHING(server_got());
	rig.connection.uses_written++;
	step();
	EXPECT_TEXT(server_got(), "GET *" VALUE "*<end>");
}

Test(http1, a_head_over_the_limit_is_refused_from_either_end)
{
	const char *field = spelt("A: %s", repeated("a", 65536));

	OPEN();
	job_says(spelt("GET / HTTP/1.1\r\n%s", field));
	EXPECT_TEXT(events(), "request.deny rule=framing *");
	for (int plain = 0; plain < 2; plain++) {
		OPEN(.plain = plain);
		job_says(GET);
		server_says(spelt("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n%s",
				  field));
		EXPECT_TEXT(events(), "inspect.error error=the server's response is malformed\n");
	}
	OPEN(.plain = true);
	job_says(spelt("GET / HTTP/1.1\r\n%s", field));
	EXPECT_TEXT(events(), "request.deny rule=framing *");
}

static void expect_waits_for_room(struct inspect_end *from, struct inspect_end *to,
				  const char *text)
{
	buf_truncate(&to->out, 0);
	buf_add_text(&to->out, repeated(".", INSPECT_BUFFER_BYTES));
	buf_add_cursor(&from->in, bytes_of(text));
	step();
	EXPECT_NUMBER(to->out.len, INSPECT_BUFFER_BYTES);
	buf_consume(&to->out, 1);
	step();
	EXPECT(to->out.len >= INSPECT_BUFFER_BYTES);
	buf_truncate(&to->out, 0);
	step();
	EXPECT_NUMBER(from->in.len, 0);
}

static void open_websocket(struct setting setting)
{
	rig_open(setting);
	job_says(
		spelt("GET / HTTP/1.1\r\nHost: %s\r\n" UPGRADE "\r\n", setting.host ?: "api.test"));
	server_says("HTTP/1.1 101 Go\r\nContent-Type: application/grpc\r\n" UPGRADE "\r\n");
	EXPECT_TEXT(server_got(), "GET *");
	EXPECT_TEXT(job_got(), "HTTP/1.1 101 *");
}

Test(http1, nothing_is_read_for_an_end_whose_buffer_is_full)
{
	OPEN();
	job_says(UPLOAD);
	expect_waits_for_room(&rig.ends.job, &rig.ends.server, "1\r\n!\r\n");
	expect_waits_for_room(&rig.ends.server, &rig.ends.job, OK);
	open_websocket((struct setting){ 0 });
	expect_waits_for_room(&rig.ends.job, &rig.ends.server, "%81%80" MASK);
	expect_waits_for_room(&rig.ends.server, &rig.ends.job, "%81%00");

	/* Nor while its request waits for the record. */
	OPEN(.slow_record = true);
	job_says(HEAD_OF("PUT /", "Authorization: " PLACEHOLDER "\r\nContent-Length: 999999\r\n"));
	job_says(repeated(".", INSPECT_BUFFER_BYTES));
	job_says(".");
	EXPECT_NUMBER(rig.ends.job.in.len, 1);
}

static const char *masked(const char *text)
{
	const struct cursor bytes = bytes_of(text);

	for (size_t i = 0; i < bytes.left; i++)
		((uint8_t *)bytes.at)[i] ^= (uint8_t)(1 + i % 4);
	return spelt("%s%s", MASK, text_of(bytes));
}

Test(websocket, each_length_keeps_its_shortest_form)
{
	static const struct {
		size_t bytes;
		const char *down, *up;
	} rows[] = {
		{ 125, "%82}", "%82%fd" },
		{ 125, "%8a}", "%8a%fd" },
		{ 126, "%82~%00~", "%82%fe%00~" },
		{ 65535, "%82~%ff%ff", "%82%fe%ff%ff" },
		{ 65536, "%82%7f%00%00%00%00%00%01%00%00", "%82%ff%00%00%00%00%00%01%00%00" },
	};

	for (size_t i = 0; i < 2 * COUNT_OF(rows); i++) {
		const char *payload = repeated("!", rows[i / 2].bytes);

		in_row(spelt("%zu", i));
		open_websocket((struct setting){ .plain = i % 2 });
		for (int twice = 0; twice < 2; twice++) {
			rig.bytewise = true;
			job_says(rows[i / 2].up);
			server_says(rows[i / 2].down);
			rig.bytewise = rows[i / 2].bytes < 200;
			job_says(masked(payload));
			server_says(payload);
			EXPECT_TEXT(server_got(), "%s%s", rows[i / 2].up, masked(payload));
			EXPECT_TEXT(job_got(), "%s%s", rows[i / 2].down, payload);
		}
	}
}

Test(websocket, fragments_are_cut_anew_and_keep_their_mask)
{
	open_websocket((struct setting){ 0 });
	job_says(spelt("%%01%%82%s", masked("sk")));
	EXPECT_NOTHING(server_got());
	job_says(spelt("%%00%%83%s", "%01%02%03%04 "));
	job_says("#\"");
	job_says(spelt("%%80%%81%s", masked("!")));
	EXPECT_TEXT(server_got(), "%%01%%83%s%%00%%82%s%%80%%81%s", masked("sk!"), masked("!!"),
		    masked("!"));
	server_says("%89%1a" VALUE "%8a4" PLACEHOLDER);
	EXPECT_TEXT(job_got(), "%%89%%1a" MASKED "%%8a4" PLACEHOLDER);
}

Test(websocket, a_malformed_frame_ends_it)
{
	static const char *const heads[] = {
		"%81%80mask", "%83%00",   "%87%00", "%8b%00",
		"%09%00",     "%88~%00~", "%80%00", "%01%00%81%00",
		"%91%00",     "%a1%00",   "%c1%00", "%82%7f@%00%00%00%00%00%00%01",
	};

	for (size_t i = 0; i < 2 * COUNT_OF(heads); i++) {
		in_row(heads[i / 2]);
		open_websocket((struct setting){ .plain = i % 2 });
		server_says(heads[i / 2]);
		EXPECT_TEXT(job_got(), "<%s>", i % 2 ? "end" : "cut");
		EXPECT_TEXT(events(), "inspect.error error=*unreadable WebSocket frame\n");
	}
	open_websocket((struct setting){ 0 });
	server_says("%82%7f@%00%00%00%00%00%00%00");
	job_says("%81%00");
	EXPECT_TEXT(events(), "request.deny rule=framing reason=a WebSocket frame is malformed\n");
	EXPECT_TEXT(server_got(), "<cut>");
}

Test(websocket, extensions_pass_only_where_they_could_hide_no_value)
{
	static const struct setting settings[] = { { .no_secrets = true },
						   { .plain = true, .host = "free.test" } };

	for (size_t i = 0; i < COUNT_OF(settings); i++) {
		open_websocket(settings[i]);
		job_says("%c1%80" MASK);
		server_says("A%01!%80%01!");
		EXPECT_TEXT(server_got(), "%s", "%c1%80" MASK);
		EXPECT_TEXT(job_got(), "%s", "A%01!%80%01!");
	}
}

Test(websocket, it_ends_with_the_server_and_is_complete_after_a_close_frame)
{
	for (int closed = 0; closed < 2; closed++) {
		open_websocket((struct setting){ .host = "api.openai.com" });
		hangs_up(&rig.ends.job);
		EXPECT_TEXT(server_got(), "<end>");
		server_says(closed ? "%88%00%89%00" : "%89%00");
		EXPECT_NUMBER(rig.next, INSPECT_MORE);
		hangs_up(&rig.ends.server);
		EXPECT_TEXT(job_got(), "*%%89%%00<end>");
		EXPECT_NUMBER(rig.next, INSPECT_FINISH);
		EXPECT_TEXT(events(), "model.call path=/ status=101 * complete=%d\n", closed);
	}
}

static bool plain;

static const char *all_that_passed(void)
{
	return spelt("%s%s%s", server_got(), job_got(), events());
}

static const char *long_conversation(void)
{
	const char *filler = repeated("f", 300);

	OPEN(.host = "api.openai.com", .deny = "* api.openai.com/closed", .plain = plain);
	job_says(spelt(
		"GET %s/a?%s HTTP/1.1\r\nHost: api.openai.com\r\nRange: bytes=1-30\r\n%s\r\n",
		plain ? "" : "https://api.openai.com", filler,
		plain ? ""
		      : "Authorization: Basic eDpwb3N0ZXJuLXBsYWNlaG9sZGVyLTAwMTEyMjMzNDQ1NTY2"
			"Nzc4ODk5YWFiYmNjZGRlZWZm\r\n"));
	server_says("HTTP/1.1 2");
	server_says(plain ? "00 OK\r\n" : "06 Part\r\nContent-Range: bytes 0-27/28\r\n");
	server_says("Content-Length: 28\r\n\r\n(sk-");
	server_says("Zq8/Vb+3mN_x7?Lr2Ty~Hd5)");
	job_says(spelt(
		"PUT / HTTP/1.1\r\nHost: api.openai.com\r\n%sTransfer-Encoding: chunked\r\n\r\n"
		"12f\r\n%ssk-\r\n",
		plain ? "" : "Authorization: " PLACEHOLDER "\r\n", filler));
	job_says(spelt("0\r\nA: %s%s\r\n\r\n", filler, filler));
	server_says(spelt("HTTP/1.1 200 OK\r\nA: " VALUE "\r\nTransfer-Encoding: chunked\r\n\r\n"
			  "1\r\n!\r\n0\r\nB: %s\r\n\r\n",
			  repeated(filler, 9)));
	job_says("GET / HTTP/1.1\r\nHost: api.openai.com\r\n" UPGRADE "\r\n");
	server_says(SWITCHED "%81%1a" VALUE);
	server_says(spelt("%%89%%01!%%81~%%0b%%b8%s", repeated(filler, 10)));
	job_says(spelt("%%81%%82%s%%89%%81%s", masked("hi"), masked("!")));
	return all_that_passed();
}

Test(http1, a_failed_allocation_cuts_it_or_changes_nothing)
{
	for (int turn = 0; turn < 2; turn++) {
		plain = turn;
		EXPECT_TEXT(long_conversation(),
			    "GET *PUT *GET *HTTP/1.1 20*" MASKED ")*200 *101 *fff*");
		expect_cut_or_unharmed(long_conversation);
	}
}

Test(http1, no_value_is_left_in_freed_memory)
{
	OPEN();
	job_says(HEAD_OF("GET /", "Authorization: " PLACEHOLDER "\r\n"));
	server_says("HTTP/1.1 200 OK\r\n\r\nsk-");
	server_says(&VALUE[3]);
	EXPECT_TEXT(all_that_passed(), "*" VALUE "*" MASKED "*");
	rig_close();
	EXPECT_NUMBER(unwiped_frees(), 0);
}
