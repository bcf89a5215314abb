#include "tests/inspect/meeting.h"

#include "tests/support/failing_library.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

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

const struct inspector *const door = &secrets_inspector;
struct tls tls;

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

SSL *ssl_over_memory(SSL_CTX *context)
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

X509 *first_of(const struct buf *list)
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

void prepare(struct meeting meeting)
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

void step_door(void)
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

void shake_hands(int rounds)
{
	for (; rounds > 0; rounds--) {
		(void)SSL_do_handshake(tls.job);
		(void)SSL_do_handshake(tls.server);
		step_door();
		give_to(tls.job, &tls.ends.job);
		give_to(tls.server, &tls.ends.server);
	}
}

void writes(SSL *ssl, const char *text)
{
	EXPECT_NUMBER(SSL_write(ssl, text, (int)strlen(text)), strlen(text));
	step_door();
}

const char *reads(SSL *ssl)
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

void fail_library_call(size_t number)
{
	library.calls_left = number;
}

size_t library_calls_left(void)
{
	return library.calls_left;
}

const char *library_call_failed(void)
{
	return library.failed;
}
