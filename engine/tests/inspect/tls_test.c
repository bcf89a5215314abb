/* The inspector's handshakes with the job and the server. */
#include "tests/inspect/meeting.h"

#define REFUSED(reason) \
	"inspect.error error=the server's certificate is refused (" reason "); --ca *"

Test(tls, the_job_is_greeted_only_if_it_and_the_server_name_the_host)
{
	static const struct {
		struct meeting meeting;
		const char *event;
	} rows[] = {
		{ { .asked = "API.test" }, "" },
		{ { .server_version = TLS1_2_VERSION }, "" },
		{ { .host = "ab.api.test", .certified = "DNS:*.api.test" }, "" },
		{ { .host = "192.0.2.1", .asked = "", .certified = "IP:192.0.2.1" }, "" },
		{ { .host = "[2001:db8::1]", .asked = "", .certified = "IP:2001:db8::1" }, "" },
		{ { .host = "192.0.2.1", .asked = "", .certified = "IP:192.0.2.2" },
		  REFUSED("IP address mismatch") },
		{ { .host = "ab.api.test", .certified = "DNS:a*.api.test" },
		  REFUSED("hostname mismatch") },
		{ { .certified = "DNS:other.test" }, REFUSED("hostname mismatch") },
		{ { .certified = "" }, REFUSED("hostname mismatch") },
		{ { .unknown_root = true }, REFUSED("self-signed certificate") },
		{ { .weak_key = true }, REFUSED("*too weak") },
		{ { .server_version = TLS1_1_VERSION },
		  "inspect.error error=TLS with the server failed (*protocol*)\n" },
		{ { .asked = "other.test" },
		  "request.deny rule=host reason=its TLS handshake does not name this host\n" },
		{ { .asked = "a..test" }, "request.deny rule=host *" },
		{ { .asked = "" }, "request.deny rule=host *" },
		{ { .trusting_nobody = true },
		  "inspect.error error=TLS with the job failed (*); *$SSL_CERT_FILE\n" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		const bool greeted = !*rows[i].event;

		in_row(spelt("%zu", i));
		prepare(rows[i].meeting);
		shake_hands(6);

		const char *recorded = events();

		EXPECT_TEXT(recorded, "%s", rows[i].event);
		EXPECT(strchr(recorded, '\n') == strrchr(recorded, '\n'));
		EXPECT_NUMBER(tls.next, greeted ? INSPECT_MORE : INSPECT_FINISH);
		EXPECT(tls.ends.established == greeted && SSL_is_init_finished(tls.job) == greeted);
		if (greeted)
			EXPECT_TEXT(SSL_get_servername(tls.server, TLSEXT_NAMETYPE_host_name) ?: "",
				    "%s",
				    rig.connection.destination.host.is_address
					    ? ""
					    : rig.connection.destination.host.text);
	}
}

Test(tls, a_hello_whose_name_can_be_read_in_two_ways_gets_an_alert_and_reaches_no_server)
{
	static const char *const names[] = { "%00%0b%01%00%08api.test",
					     "%00%0b%00%00%07api.test",
					     "%00%0b%00%00%09api.test",
					     "%00%02%00%00",
					     "%00%00",
					     "%00" };

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		const size_t len = bytes_of(names[i]).left;

		in_row(names[i]);
		prepare((struct meeting){ 0 });
		buf_add_cursor(
			&tls.ends.job.in,
			bytes_of(spelt(
				"%%16%%03%%01%%00%%%02zx%%01%%00%%00%%%02zx%%03%%03%s%%00%%00%%02"
				"%%13%%01%%01%%00%%00%%%02zx%%00%%00%%00%%%02zx%s",
				len + 51, len + 47, repeated("r", 32), len + 4, len, names[i])));
		step_door();
		EXPECT_TEXT(events(), "request.deny rule=host *");
		EXPECT_TEXT(taken(&tls.ends.job.out), "%%15*%%02p");
		EXPECT_NOTHING(taken(&tls.ends.server.out));
	}
}

Test(tls, either_end_may_hang_up_in_the_handshake)
{
	for (int turn = 0; turn < 3; turn++) {
		prepare((struct meeting){ 0 });
		step_door();
		EXPECT(tls.next == INSPECT_MORE && tls.ends.server.out.len == 0);
		shake_hands(turn > 0);
		(turn == 2 ? &tls.ends.server : &tls.ends.job)->ended = true;
		step_door();
		EXPECT_NUMBER(tls.next, INSPECT_FINISH);
		EXPECT_TEXT(events(), "%s", turn == 2 ? "*the server failed (it hung up)\n" : "");
		EXPECT_TEXT(taken(&tls.ends.job.out), "%s", turn == 2 ? "%15*%02(" : "");
	}
}

Test(tls, the_job_gets_the_protocol_that_the_server_picks_of_those_that_can_be_read)
{
	static const char *const rows[][4] = {
		{ "%08http/1.1%02h3%02h2%02h4", "%02h2%08http/1.1", "h2", "PRI *" },
		{ "%02h2%08http/1.1", "%02h2%08http/1.1", "http/1.1", "" },
		{ "%02h2", "%02h2", NULL, "" },
		{ "%08http/1.1", "%08http/1.1", "http/1.1", "" },
		{ "%02h3", "", NULL, "" },
		{ NULL, "", NULL, "" },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		const uint8_t *picked;
		unsigned len;

		in_row(spelt("%zu", i));
		MEET(.job_offers = rows[i][0], .server_picks = rows[i][2]);
		SSL_get0_alpn_selected(tls.job, &picked, &len);
		EXPECT(tls.ends.established);
		EXPECT_TEXT(tls.server_was_offered, "%s", rows[i][1]);
		EXPECT_TEXT(text_of(cursor_of(picked, len)), "%s", rows[i][2] ?: "");
		EXPECT_TEXT(reads(tls.server), "%s", rows[i][3]);
	}
}

Test(tls, no_session_can_be_resumed_or_renegotiated)
{
	for (int old = 0; old < 2; old++) {
		prepare((struct meeting){ .server_version = TLS1_2_VERSION });
		REQUIRE(SSL_set_max_proto_version(tls.job, old ? TLS1_2_VERSION : 0));
		shake_hands(6);
		EXPECT_NOTHING(reads(tls.job));
		EXPECT(tls.ends.established && !SSL_SESSION_is_resumable(SSL_get_session(tls.job)));
		EXPECT_TEXT(SSL_get_cipher_name(tls.job), "%s",
			    old ? "ECDHE-*" : "TLS_AES_128_GCM_SHA256");
	}
	REQUIRE(SSL_renegotiate(tls.server));
	(void)SSL_do_handshake(tls.server);
	step_door();
	EXPECT_TEXT(taken(&tls.ends.server.out), "%%15*");
}
