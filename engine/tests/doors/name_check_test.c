/* The name in a tunnel's first bytes, enforced or only noted. */
#include "tests/doors/rig.h"

#include <sys/socket.h>

#define GATED .check = NAME_CHECK_TLS, .check_enforced = true
#define ECH "%fe\r%00%01%00"
#define SERVER_HELLO(random) "%16%03%03%00&%02%00%00\"%03%03" random
#define ACCEPTED SERVER_HELLO("0123456789abcdef0123456789abcdef")
#define RETRY                                                      \
	SERVER_HELLO("%cf!%adt%e5%9aa%11%be%1d%8c%02%1ee%b8%91%c2" \
		     "%a2%11%16z%bb%8c^%07%9e%09%e2%c8%a83%9c")
#define CHANGE_CIPHER "%14%03%03%00%01%01"
#define ALERT "%15%03%03%00%02%02("

static const char *counted(size_t length_bytes, const char *text)
{
	const size_t len = bytes_of(text).left;
	const uint8_t length[] = { 0, (uint8_t)(len >> 8), (uint8_t)len };

	return spelt("%s%s", text_of(cursor_of(length + 3 - length_bytes, length_bytes)), text);
}

static const char *hello(const char *name, const char *more)
{
	const char *sni = !name ? ""
				: spelt("%%00%%00%s",
					counted(2, counted(2, spelt("%%00%s", counted(2, name)))));
	const char *body = spelt("%%03%%03%s%%00%%00%%02%%13%%01%%01%%00%s", repeated("r", 32),
				 counted(2, spelt("%s%s", sni, more)));

	return spelt("%%16%%03%%01%s", counted(2, spelt("%%01%s", counted(3, body))));
}

static struct pair after_hello(void)
{
	const struct pair pair = TUNNEL("a.test:443", GATED);

	sends(pair.job, hello("a.test", ""));
	EXPECT_TEXT(got(pair.server), "%s", hello("a.test", ""));
	EXPECT_TEXT(signer_heard(), "open *\n");
	return pair;
}

Test(name_check, a_hello_is_refused_or_noted_by_the_same_rule, .init = start)
{
	const struct {
		const char *to, *sent, *reason, *note;
	} rows[] = {
		{ "a.test:443", hello("A.test", ""), NULL, "" },
		{ "192.0.2.1:443", hello(NULL, ""), NULL, "" },
		{ "a.test:443", hello("b.test", ""), "names b.test [--allow a.test:443]",
		  " mismatch" },
		{ "a.test:443", hello(NULL, ""), "names no valid host *", " mismatch" },
		{ "192.0.2.1:443", hello("a.test", ""), "names a.test *", " mismatch" },
		{ "192.0.2.1:443", hello("a..test", ""), "names no valid host *", " mismatch" },
		{ "a.test:443", hello("a.test", ECH), "allow_ech: * [--allow-ech]", " ech" },
		{ "a.test:443", "G", "only TLS *no ClientHello that can be read *", " mismatch" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		struct pair pair = TUNNEL(rows[i].to, GATED);

		in_row(spelt("%zu", i));
		sends(pair.job, rows[i].sent);
		EXPECT_TEXT(got(pair.server), "%s", rows[i].reason ? "<end>" : rows[i].sent);
		EXPECT_TEXT(got(pair.job), "%s", rows[i].reason ? "<reset>" : "");
		EXPECT_TEXT(signer_heard(), "%s %zu%s%s\n", rows[i].reason ? "refuse" : "open",
			    2 * i + 1, rows[i].reason ? " *" : "", rows[i].reason ?: "");

		pair = TUNNEL(rows[i].to, .check = NAME_CHECK_TLS);
		sends(pair.job, spelt("%.3s", rows[i].sent));
		sends(pair.job, rows[i].sent + strnlen(rows[i].sent, 3));
		EXPECT_TEXT(got(pair.server), "%s", rows[i].sent);
		leaves(pair.job);
		leaves(pair.server);
		EXPECT_TEXT(signer_heard(), "open *close * down=0%s\n", rows[i].note);
	}
}

Test(name_check, an_encrypted_hello_passes_with_leave)
{
	rig.setup.allow_ech = true;
	start();

	const struct pair pair = TUNNEL("a.test:443", GATED, .text = "a.test.corp");

	sends(pair.job, hello("a.test.corp", ECH));
	EXPECT_TEXT(got(pair.server), "%s", hello("a.test.corp", ECH));
}

Test(name_check, what_follows_a_hello_waits_for_the_server, .init = start)
{
	struct pair pair = after_hello();

	sends(pair.job, "anything");
	ends(pair.job);
	EXPECT_NOTHING(got(pair.server));
	sends(pair.server, ACCEPTED);
	EXPECT_TEXT(got(pair.server), "anything<end>");
	pass_ms(5 * (uint64_t)HANDSHAKE_MS);
	EXPECT_TEXT(got(pair.job), "%s", ACCEPTED);

	for (int foreign = 0; foreign < 2; foreign++) {
		const char *second = hello(foreign ? "b.test" : "a.test", "");

		pair = after_hello();
		sends(pair.server, RETRY);
		EXPECT_TEXT(got(pair.job), "%s", RETRY);
		sends(pair.job, CHANGE_CIPHER);
		sends(pair.job, spelt("%safter", second));
		EXPECT_TEXT(got(pair.server), "%s%s%s", CHANGE_CIPHER, foreign ? "" : second,
			    foreign ? "<end>" : "after");
		EXPECT_TEXT(got(pair.job), "%s", foreign ? "<reset>" : "");
		EXPECT_TEXT(signer_heard(), "%s", foreign ? "refuse 4 *b.test*\nclose 3 *" : "");
	}
}

Test(name_check, a_handshake_that_goes_wrong_is_ended, .init = start)
{
	struct pair pair = TUNNEL("a.test:443", GATED);

	sends(pair.server, "S");
	EXPECT_TEXT(got(pair.job), "<reset>");
	EXPECT_TEXT(signer_heard(), "refuse 1 *this server speaks first *");

	pair = after_hello();
	sends(pair.server, "H");
	EXPECT_TEXT(got(pair.job), "<reset>");
	EXPECT_TEXT(signer_heard(), "close 2 * down=1\n");

	pair = after_hello();
	sends(pair.server, ALERT);
	ends(pair.server);
	EXPECT_TEXT(got(pair.job), "%s<end>", ALERT);
	EXPECT_TEXT(signer_heard(), "close 3 * down=7\n");

	pair = after_hello();
	resets(pair.job);
	EXPECT_TEXT(got(pair.server), "<reset>");

	pair = after_hello();
	ends(pair.job);
	EXPECT_TEXT(got(pair.server), "<end>");
	EXPECT_NOTHING(got(pair.job));
	pass_ms(HANDSHAKE_MS);
	EXPECT_TEXT(got(pair.job), "<reset>");
	EXPECT_TEXT(signer_heard(), "close 5 *");

	pair = TUNNEL("a.test:443", GATED);
	ends(pair.server);
	EXPECT_TEXT(signer_heard(), "error 6 the server closed before the handshake was over\n");
}

/* A client may send its hello behind its greeting, and must still learn that the tunnel opened. */
Test(name_check, a_refusal_at_once_keeps_the_greetings_reply, .init = start)
{
	const int job = job_at(LISTENER_SOCKS);

	sends(job, spelt("%%05%%01%%00%%05%%01%%00%%03%%06a.test%%01%%bb%s", hello("b.test", "")));
	EXPECT_TEXT(signer_heard(), "ask 1 *");
	EXPECT_TEXT(got(ALLOW(GATED)), "<end>");
	EXPECT_TEXT(got(job), "%%05%%00" SOCKS_STATUS("00") "<end>");
}

static size_t taken_of_endless(int fd, const char *record)
{
	const struct cursor bytes = bytes_of(repeated(record, 8000));
	size_t total = 0;

	for (ssize_t n; total < 8 << 20; total += (size_t)n, pass_ms(0))
		if ((n = send(fd, bytes.at + total % bytes.left, bytes.left - total % bytes.left,
			      MSG_DONTWAIT | MSG_NOSIGNAL)) < 0)
			break;
	return total;
}

Test(name_check, neither_end_can_pile_up_records_in_the_gate, .init = start)
{
	EXPECT(taken_of_endless(after_hello().server, ALERT) < 2 << 20);

	const struct pair pair = after_hello();

	sends(pair.server, RETRY);
	EXPECT(taken_of_endless(pair.job, CHANGE_CIPHER) < 2 << 20);
	EXPECT_NUMBER(sockets_held(), 4);
}

Test(name_check, under_default_allow_nothing_waits_for_long, .init = start)
{
	static const struct {
		const char *job_says, *server_says;
		enum { GOES_ON, JOB_ENDS, SERVER_ENDS, TIME_PASSES } then;
		const char *note;
	} rows[] = {
		{ "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n", "", GOES_ON, "" },
		{ "GET / HTTP/1.1\r\nHost: b.test\r\n\r\n", "", GOES_ON, " mismatch" },
		{ "", "2", GOES_ON, " mismatch" },
		{ "G", "2", GOES_ON, " mismatch" },
		{ "G", "", JOB_ENDS, " mismatch" },
		{ "G", "", TIME_PASSES, " mismatch" },
		{ "", "", JOB_ENDS, "" },
		{ "", "", SERVER_ENDS, "" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		const struct pair pair = TUNNEL("a.test:80", .check = NAME_CHECK_HTTP);

		in_row(spelt("%zu", i));
		sends(pair.job, rows[i].job_says);
		sends(pair.server, rows[i].server_says);
		if (rows[i].then == TIME_PASSES)
			pass_ms(HANDSHAKE_MS);
		else if (rows[i].then != GOES_ON)
			ends(rows[i].then == JOB_ENDS ? pair.job : pair.server);
		EXPECT_TEXT(got(pair.server), "%s%s", rows[i].job_says,
			    rows[i].then == JOB_ENDS ? "<end>" : "");
		EXPECT_TEXT(got(pair.job), "%s%s", rows[i].server_says,
			    rows[i].then == SERVER_ENDS ? "<end>" : "");
		leaves(pair.job);
		leaves(pair.server);
		EXPECT_TEXT(signer_heard(), "open *close * down=%zu%s\n",
			    strlen(rows[i].server_says), rows[i].note);
	}
}
