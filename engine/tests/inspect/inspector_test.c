/* The inspector's set-up, its vault, and libraries that fail it. */
#include "tests/inspect/meeting.h"

Test(tls, no_request_passes_if_any_call_of_a_library_fails)
{
	for (size_t turn = 1;; turn++) {
		fail_library_call(turn);
		prepare((struct meeting){ .job_offers = "%02h2", .server_picks = "h2" });
		if (tls.inspection)
			shake_hands(4);
		in_row(library_call_failed() ?: "");
		EXPECT_NUMBER(tls.inspection && tls.next == INSPECT_MORE, library_calls_left() > 0);
		if (library_calls_left() > 0 ||
		    !strcmp(library_call_failed(), "nghttp2_session_mem_send"))
			break;
	}
}

Test(tls, the_inspector_answers_from_its_own_vault)
{
	struct destination other = { .host.text = "free.test", .port = 443 };
	uint8_t answer = RENEWED_SAME;

	prepare((struct meeting){ 0 });
	EXPECT(door->wants(&rig.connection.destination) && !door->wants(&other));
	EXPECT(door->withholds(&rig.connection.destination,
			       cursor_of_text("Sec-WebSocket-Extensions")));
	EXPECT(!door->withholds(&rig.connection.destination, cursor_of_text("Accept")));
	EXPECT(!door->withholds(&other, cursor_of_text("Range")));
	EXPECT(door->holds_value(cursor_of_text(VALUE)) &&
	       !door->holds_value(cursor_of_text(PLACEHOLDER)));
	EXPECT(door->renew(bytes_of(""), &answer) != ERR_NONE);
	EXPECT(!door->renew(bytes_of("%01a-renewed-made-up-value"), &answer) &&
	       answer == RENEWED_CHANGED);
	EXPECT(door->holds_value(cursor_of_text("a-renewed-made-up-value")));
}

Test(tls, a_set_up_that_is_cut_or_too_long_is_refused)
{
	AUTO_BUF struct buf setup = { 0 }, reply = { 0 };
	struct why why;

	OPEN(.inspect = "b.test", .allow = "GET b.test/", .deny = "PUT b.test/");
	rig_put_vault(&setup);
	buf_add(&setup, (char[9]){ 0 }, 9);
	for (size_t len = 0; len <= setup.len; len++) {
		in_row(spelt("%zu", len));
		why_format(&why, "%s", "");
		EXPECT_NUMBER(door->start(cursor_of(buf_text(&setup), len), &why, &reply) ==
				      ERR_NONE,
			      len == setup.len - 1);
		if (len != setup.len - 1)
			EXPECT_TEXT(why.text, "the doors cannot take in the %s",
				    len < setup.len - 9 ? "secrets" : "trusted roots");
		door->stop();
	}
}
