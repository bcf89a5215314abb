/* The whole inspector between two ends that OpenSSL plays, and the certificates that it makes. */
#include "secrets/inspect/authority.h"
#include "tests/inspect/rig.h"
#include "tests/support/failing_library.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#define GET "GET / HTTP/1.1\r\nHost: api.test\r\n"
#define UNFRAMED "HTTP/1.1 200 OK\r\n\r\n"
#define REFUSED(reason) \
	"inspect.error error=the server's certificate is refused (" reason "); --ca *"

/* clang-format off */
FAILS_TO_MAKE(X509_new)
FAILS_TO_MAKE(X509V3_EXT_conf_nid)
FAILS_TO_MAKE(SSL_CTX_new)
FAILS_TO_MAKE(SSL_new)
FAILS_TO_MAKE(BIO_new)
FAILS_TO_MAKE(BIO_meth_new)
FAILS_TO_MAKE(i2d_X509)
FAILS_WITH_0(RAND_bytes)
FAILS_WITH_0(ASN1_STRING_set)
FAILS_WITH_0(X509_NAME_add_entry_by_NID)
FAILS_WITH_0(X509_add_ext)
FAILS_WITH_0(X509_set_version)
FAILS_WITH_0(X509_set_issuer_name)
FAILS_WITH_0(X509_gmtime_adj)
FAILS_WITH_0(X509_time_adj_ex)
FAILS_WITH_0(X509_set_pubkey)
FAILS_WITH_0(X509_sign)
FAILS_WITH_0(SSL_use_cert_and_key)
FAILS_WITH_0(SSL_CTX_set_num_tickets)
FAILS_WITH_0(SSL_CTX_set_ciphersuites)
FAILS_WITH_0(OPENSSL_init_ssl)
FAILS_WITH_0(X509_VERIFY_PARAM_set1_host)
FAILS_WITH_0(SSL_set_ex_data)
FAILS_WITH_0(BIO_meth_set_read_ex)
FAILS_WITH_0(BIO_meth_set_write_ex)
FAILS_WITH_0(BIO_meth_set_ctrl)
FAILING(SSL_set_alpn_protos, 1, true)
FAILING(nghttp2_session_callbacks_new, -901, false)
FAILING(nghttp2_option_new, -901, false)
FAILING(nghttp2_session_server_new2, -901, false)
FAILING(nghttp2_session_client_new2, -901, false)
FAILING(nghttp2_submit_settings, -901, true)
FAILING(nghttp2_session_set_local_window_size, -901, true)
FAILING(nghttp2_session_mem_send, -901, false)
/* clang-format on */

static const struct inspector *const door = &secrets_inspector;

struct meeting {
	const char *host, *asked; /* where it leads, and the name in the job's hello */
	const char *certified;    /* the server's names; "" for none but its subject */
	const char *job_offers, *server_picks;
	int server_version;
	bool weak_key, unknown_root, trusting_nobody;
};

static struct {
	struct meeting meeting;
	SSL *job, *server;
	struct inspection *inspection;
	struct inspect_ends ends;
	enum inspect_next next;
	const char *server_was_offered;
} tls;

static X509 *certificate_for(EVP_PKEY *key, const char *names)
{
	X509 *made = X509_new();
	X509_EXTENSION *alternatives =
		*names ? X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, names) : NULL;

	REQUIRE(X509_set_version(made, X509_VERSION_3) &&
		X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
					   (const uint8_t *)"api.test", -1, -1, 0) &&
		X509_set_issuer_name(made, X509_get_subject_name(made)) &&
		X509_gmtime_adj(X509_getm_notBefore(made), -999) &&
		X509_gmtime_adj(X509_getm_notAfter(made), 9999) && X509_set_pubkey(made, key) &&
		(!alternatives || X509_add_ext(made, alternatives, -1)) &&
		X509_sign(made, key, EVP_sha256()));
	X509_EXTENSION_free(alternatives);
	return made;
}

static int pick_protocol(UNUSED SSL *ssl, const uint8_t **name, uint8_t *len,
			 const uint8_t *offered, unsigned offered_len, UNUSED void *context)
{
	tls.server_was_offered = text_of(cursor_of(offered, offered_len));
	if (!tls.meeting.server_picks)
		return SSL_TLSEXT_ERR_NOACK;
	*name = (const uint8_t *)tls.meeting.server_picks;
	*len = (uint8_t)strlen(tls.meeting.server_picks);
	return SSL_TLSEXT_ERR_OK;
}

static SSL *ssl_over_memory(SSL_CTX *context)
{
	SSL *ssl = SSL_new(context);

	SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
	SSL_CTX_free(context);
	return ssl;
}

static void make_server(struct buf *setup)
{
	EVP_PKEY *key = tls.meeting.weak_key ? EVP_RSA_gen(1024) : EVP_EC_gen("P-256");
	X509 *certificate = certificate_for(key, tls.meeting.certified ?: "DNS:api.test");
	SSL_CTX *context = SSL_CTX_new(TLS_server_method());
	uint8_t *der = NULL;
	const uint32_t len = (uint32_t)i2d_X509(certificate, &der);

	SSL_CTX_set_security_level(context, 0);
	SSL_CTX_set_alpn_select_cb(context, pick_protocol, NULL);
	REQUIRE(SSL_CTX_set_min_proto_version(context, 0) &&
		SSL_CTX_set_max_proto_version(context, tls.meeting.server_version) &&
		SSL_CTX_use_cert_and_key(context, certificate, key, NULL, 1));
	tls.server = ssl_over_memory(context);
	SSL_set_accept_state(tls.server);

	/* As one of the system's roots, and with none added. */
	buf_add_u32(setup, tls.meeting.unknown_root ? 0 : 4 + len);
	if (!tls.meeting.unknown_root) {
		buf_add_u32(setup, len);
		buf_add(setup, der, len);
	}
	buf_add_u32(setup, 0);
	OPENSSL_free(der);
	X509_free(certificate);
	EVP_PKEY_free(key);
}

static X509 *first_of(const struct buf *list)
{
	const uint8_t *der = buf_view(list).at + 4;

	return d2i_X509(NULL, &der, (long)list->len - 4);
}

static void make_job(const struct buf *reply)
{
	SSL_CTX *context = SSL_CTX_new(TLS_client_method());
	const struct cursor offer = bytes_of(tls.meeting.job_offers ?: "");
	const char *asked = tls.meeting.asked ?: rig.connection.destination.host.text;
	X509 *authority = first_of(reply);

	REQUIRE(tls.meeting.trusting_nobody ||
		X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority));
	X509_free(authority);
	SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
	tls.job = ssl_over_memory(context);
	X509_VERIFY_PARAM_set_flags(SSL_get0_param(tls.job), X509_V_FLAG_X509_STRICT);
	REQUIRE(SSL_set1_host(tls.job, rig.connection.destination.host.text) &&
		(!*asked || SSL_set_tlsext_host_name(tls.job, asked)) &&
		!SSL_set_alpn_protos(tls.job, offer.at, (unsigned)offer.left));
	SSL_set_connect_state(tls.job);
}

static void part(void)
{
	if (tls.inspection)
		door->close(tls.inspection);
	door->stop();
	SSL_free(tls.job);
	SSL_free(tls.server);
	buf_fini(&tls.ends.job.in);
	buf_fini(&tls.ends.job.out);
	buf_fini(&tls.ends.server.in);
	buf_fini(&tls.ends.server.out);
	memset(&tls, 0, sizeof tls);
}

TestSuite(tls, .fini = part);

static void prepare(struct meeting meeting)
{
	AUTO_BUF struct buf setup = { 0 }, reply = { 0 };
	struct why why;

	part();
	tls.meeting = meeting;
	tls.server_was_offered = "";
	tls.next = INSPECT_MORE;
	OPEN(.host = meeting.host, .inspect = meeting.host);
	rig_put_vault(&setup);
	make_server(&setup);
	library.watched = true;

	const err_t err = door->start(buf_view(&setup), &why, &reply);

	if (err == ERR_NONE)
		tls.inspection = door->open(&rig.connection.destination, rig.connection.conn,
					    rig.connection.sink, &tls.ends);
	library.watched = false;
	if (tls.inspection)
		make_job(&reply);
}

static void take_from(SSL *ssl, struct inspect_end *end)
{
	char *bytes;
	const long len = BIO_get_mem_data(SSL_get_wbio(ssl), &bytes);

	if (len > 0)
		buf_add(&end->in, bytes, (size_t)len);
	(void)BIO_reset(SSL_get_wbio(ssl));
}

static void give_to(SSL *ssl, struct inspect_end *end)
{
	(void)BIO_write(SSL_get_rbio(ssl), buf_text(&end->out), (int)end->out.len);
	buf_truncate(&end->out, 0);
}

/* One step only, which must do all that can be done. */
static void step_door(void)
{
	take_from(tls.job, &tls.ends.job);
	take_from(tls.server, &tls.ends.server);
	ERR_clear_error();
	library.watched = true;
	if (tls.next == INSPECT_MORE)
		tls.next = door->step(tls.inspection);
	library.watched = false;
	EXPECT_NUMBER(ERR_peek_error(), 0);
}

static void shake_hands(int rounds)
{
	for (; rounds > 0; rounds--) {
		(void)SSL_do_handshake(tls.job);
		(void)SSL_do_handshake(tls.server);
		step_door();
		give_to(tls.job, &tls.ends.job);
		give_to(tls.server, &tls.ends.server);
	}
}

#define MEET(...) (prepare((struct meeting){ __VA_ARGS__ }), shake_hands(6))

static void writes(SSL *ssl, const char *text)
{
	EXPECT_NUMBER(SSL_write(ssl, text, (int)strlen(text)), strlen(text));
	step_door();
}

static const char *reads(SSL *ssl)
{
	struct inspect_end *end = ssl == tls.job ? &tls.ends.job : &tls.ends.server;
	AUTO_BUF struct buf text = { 0 };
	char bytes[16384];
	int len;

	give_to(ssl, end);
	while ((len = SSL_read(ssl, bytes, sizeof bytes)) > 0)
		buf_add(&text, bytes, (size_t)len);
	if (SSL_get_error(ssl, len) == SSL_ERROR_ZERO_RETURN)
		buf_add_text(&text, "<close_notify>");
	buf_add_text(&text, end->shut ? "<shut>" : "");
	return taken(&text);
}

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

Test(tls, only_a_stream_that_was_closed_well_is_passed_on_as_whole)
{
	enum { CLOSE_NOTIFY, HANG_UP, GARBAGE };

	for (int turn = 0; turn < 6; turn++) {
		const bool by_job = turn >= 3;

		in_row(spelt("%d", turn));
		MEET();

		SSL *from = by_job ? tls.job : tls.server, *to = by_job ? tls.server : tls.job;
		struct inspect_end *end = by_job ? &tls.ends.job : &tls.ends.server;

		writes(tls.job, GET "Authorization: " PLACEHOLDER "\r\n\r\n");
		EXPECT_NOTHING(reads(tls.server));
		door->written(tls.inspection, 1);
		step_door();
		EXPECT_TEXT(reads(tls.server), GET "Authorization: " VALUE "*");
		writes(tls.server, UNFRAMED "so far");
		EXPECT_TEXT(reads(tls.job), UNFRAMED "so far");
		if (turn % 3 == CLOSE_NOTIFY)
			(void)SSL_shutdown(from);
		if (turn % 3 == GARBAGE)
			buf_add_text(&end->in, "no record");
		end->ended = turn % 3 == HANG_UP;
		step_door();
		EXPECT_TEXT(reads(to), "%s<shut>",
			    turn % 3 == CLOSE_NOTIFY ? "<close_notify>" : "");
		EXPECT_NUMBER(tls.next, by_job ? INSPECT_MORE : INSPECT_FINISH);
		if (!by_job)
			continue;

		/* The job has only finished sending, unless it broke its own stream. */
		buf_add_text(&end->in, "dropped");
		writes(tls.server, "more");
		EXPECT_TEXT(reads(tls.job), "%s", turn % 3 == GARBAGE ? "" : "more");
		EXPECT_NUMBER(end->in.len, 0);
	}
}

Test(tls, a_slow_reader_leaves_the_rest_unread_and_still_gets_all_of_it)
{
	const char *body = repeated("0123456789", 100000);

	for (int up = 0; up < 2; up++) {
		MEET();

		struct inspect_end *from = up ? &tls.ends.job : &tls.ends.server;
		struct inspect_end *to = up ? &tls.ends.server : &tls.ends.job;
		const char *all = "";

		writes(tls.job, spelt(GET "Content-Length: %d\r\n\r\n", up ? 1000000 : 0));
		EXPECT_TEXT(reads(tls.server), "GET *");
		writes(tls.server, UNFRAMED);
		EXPECT_TEXT(reads(tls.job), UNFRAMED);
		writes(up ? tls.job : tls.server, body);
		EXPECT(to->out.len >= INSPECT_BUFFER_BYTES &&
		       to->out.len < INSPECT_BUFFER_BYTES + 70000);
		EXPECT(from->in.len > 200000);
		(void)SSL_shutdown(up ? tls.job : tls.server);
		for (int turn = 0; turn < 4; turn++) {
			all = spelt("%s%s", all, reads(up ? tls.server : tls.job));
			step_door();
		}
		EXPECT_TEXT(all, "%s<close_notify><shut>", body);
	}
}

Test(tls, a_connection_that_runs_out_of_memory_is_cut)
{
	MEET();
	tls.ends.server.out.failed = true;
	writes(tls.job, GET "\r\n");
	EXPECT_TEXT(reads(tls.job), "<shut>");
}

Test(tls, no_request_passes_if_any_call_of_a_library_fails)
{
	for (size_t turn = 1;; turn++) {
		library.calls_left = turn;
		prepare((struct meeting){ .job_offers = "%02h2", .server_picks = "h2" });
		if (tls.inspection)
			shake_hands(4);
		in_row(library.failed ?: "");
		EXPECT_NUMBER(tls.inspection && tls.next == INSPECT_MORE, library.calls_left > 0);
		if (library.calls_left > 0 || !strcmp(library.failed, "nghttp2_session_mem_send"))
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

static const char *printed(X509 *certificate)
{
	BIO *out = BIO_new(BIO_s_mem());
	AUTO_BUF struct buf words = { 0 };
	char *text;

	REQUIRE(X509_print_ex(out, certificate, XN_FLAG_ONELINE,
			      X509_FLAG_NO_PUBKEY | X509_FLAG_NO_SIGDUMP | X509_FLAG_NO_VALIDITY));

	const size_t len = (size_t)BIO_get_mem_data(out, &text);

	for (struct cursor rest = cursor_of(text, len); (rest = cursor_trim(rest)).left > 0;)
		buf_addf(&words, "%s ", text_of(cursor_word(&rest, "")));
	BIO_free(out);
	return taken(&words);
}

static long long hours_until(const ASN1_TIME *time)
{
	int days, seconds;

	REQUIRE(ASN1_TIME_diff(&days, &seconds, NULL, time));
	return (1000 * 24 * 3600LL + days * 24 * 3600LL + seconds + 1800) / 3600 - 1000 * 24LL;
}

Test(authority, it_can_vouch_only_for_the_plans_hosts)
{
#define NO_ADDRESS "Excluded: IP:0.0.0.0/0.0.0.0 IP:0:0:0:0:0:0:0:0/0:0:0:0:0:0:0:0 "
	static const struct {
		struct setting setting;
		const char *constraints;
	} rows[] = {
		{ { .inspect = "a.test", .no_secrets = true }, "DNS:a.test " NO_ADDRESS },
		{ { .inspect = "192.0.2.1", .no_secrets = true },
		  "IP:192.0.2.1/255.255.255.255 DNS:invalid " },
		{ { .inspect = "[2001:db8::1]", .allow = "GET a.test/", .no_secrets = true },
		  "*IP:2001:DB8:0:0:0:0:0:1/FFFF:FFFF:FFFF:FFFF:FFFF:FFFF:FFFF:FFFF *" },
		{ { .inspect = "all" }, NULL },
	};

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		AUTO_BUF struct buf list = { 0 };

		rig_open(rows[i].setting);

		struct authority *authority = authority_new(&rig.vault.plan);

		EXPECT(!authority_put_certificate(authority, &list));

		X509 *certificate = first_of(&list);
		const char *text = printed(certificate);

		EXPECT_TEXT(text,
			    "*Version: 3 *Subject: CN = Postern run authority * X509v3 Basic "
			    "Constraints: critical "
			    "CA:TRUE, pathlen:0 X509v3 Key Usage: critical Certificate Sign X509v3 "
			    "Subject Key Identifier: *%s",
			    rows[i].constraints ? spelt("Constraints: critical Permitted: %s",
							rows[i].constraints)
						: "");
		EXPECT_NUMBER(!!strstr(text, "Name Constraints"), !!rows[i].constraints);
		EXPECT_NUMBER(!!strstr(text, "invalid") + !!strstr(text, "Excluded"), i < 2);
		EXPECT_NUMBER(hours_until(X509_get0_notBefore(certificate)), -24);
		EXPECT_NUMBER(hours_until(X509_get0_notAfter(certificate)), 390 * 24);
		X509_free(certificate);
		authority_free(authority);
	}
}

static const char *leaf_for(struct authority *authority, SSL *ssl, int number)
{
	struct host host;
	struct why why;

	REQUIRE(!host_parse(cursor_of_text(spelt("h%d.test", number)), &why, &host));
	EXPECT(!authority_certify(authority, &host, ssl));

	const ASN1_INTEGER *serial = X509_get0_serialNumber(SSL_get_certificate(ssl));
	const char *text = printed(SSL_get_certificate(ssl));

	EXPECT(serial->length == 16 && serial->data[0] >> 6 == 1);
	EXPECT(strstr(text, spelt("host %02x%02x%02x", serial->data[0], serial->data[1],
				  serial->data[2])));
	EXPECT_TEXT(text,
		    "*Issuer: CN = Postern run authority * Subject: CN = Postern inspected host * "
		    "Constraints: critical CA:FALSE X509v3 Key Usage: critical Digital Signature "
		    "X509v3 Extended "
		    "Key Usage: TLS Web Server Authentication X509v3 Subject Key Identifier: * "
		    "X509v3 Authority "
		    "Key Identifier: * DNS:h%d.test ",
		    number);
	return text;
}

Test(authority, the_latest_hosts_keep_their_certificates)
{
	SSL *ssl = ssl_over_memory(SSL_CTX_new(TLS_server_method()));

	OPEN(.inspect = "all");

	struct authority *authority = authority_new(&rig.vault.plan);
	const char *first = leaf_for(authority, ssl, 0);

	for (int number = 1; number < 64; number++)
		(void)leaf_for(authority, ssl, number);
	EXPECT_TEXT(leaf_for(authority, ssl, 0), "%s", first);
	(void)leaf_for(authority, ssl, 64);
	EXPECT(strcmp(leaf_for(authority, ssl, 0), first) != 0);

	struct host longest = { .is_address = false };

	memset(longest.text, 'a', sizeof longest.text - 1);
	EXPECT(!authority_certify(authority, &longest, ssl));
	EXPECT_TEXT(printed(SSL_get_certificate(ssl)), "*DNS:%s ", longest.text);
	EXPECT_NUMBER(authority_put_certificate(authority, &(struct buf){ .failed = true }),
		      ERR_MEMORY);
	authority_free(authority);
	SSL_free(ssl);
}
