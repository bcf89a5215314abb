#include "secrets/inspect/inspection.h"

#include "secrets/inspect/tls_end.h"

#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#define ALPN_HTTP2 "\x02h2"
#define ALPN_HTTP1 "\x08http/1.1"

enum stage { READING_HELLO, GREETING_SERVER, GREETING_JOB, RELAYING, FINISHING };

struct inspection {
	const struct inspection_tools *tools;
	struct connection connection;
	struct inspect_ends *ends, clear;
	struct tls_end job, server;
	enum stage stage;
	bool refuses_job; /* and the reason is in the record */
	const struct relay_type *type;
	void *relay;
};

/* An extension's list, less its 16-bit length. False if the extension is absent. */
static bool hello_list(SSL *ssl, unsigned extension, struct cursor *out)
{
	if (!SSL_client_hello_get0_ext(ssl, extension, &out->at, &out->left))
		return false;
	if (cursor_skip(out, 2) != ERR_NONE)
		out->left = 0;
	return true;
}

/* RFC 6066 section 3: one name, or none for an address. */
static bool hello_names_host(SSL *ssl, const struct host *host)
{
	struct cursor list;
	struct host named;
	struct why why;
	uint16_t len;
	uint8_t kind;

	if (!hello_list(ssl, TLSEXT_TYPE_server_name, &list))
		return host->is_address;
	return cursor_u8(&list, &kind) == ERR_NONE && cursor_u16(&list, &len) == ERR_NONE &&
	       kind == TLSEXT_NAMETYPE_host_name && len == list.left &&
	       host_parse(list, &why, &named) == ERR_NONE && host_equal(&named, host);
}

/* The server is offered those of the job's protocols that can be read. */
static bool pass_on_protocols(SSL *job, SSL *server)
{
	bool http1 = false, http2 = false;
	struct cursor list, name;

	if (!hello_list(job, TLSEXT_TYPE_application_layer_protocol_negotiation, &list))
		return true;
	while (cursor_counted(&list, 1, &name) == ERR_NONE) {
		http1 |= cursor_is(name, &ALPN_HTTP1[1]);
		http2 |= cursor_is(name, &ALPN_HTTP2[1]);
	}

	const char *offer = http1 ? ALPN_HTTP1 : "";

	if (http2)
		offer = http1 ? ALPN_HTTP2 ALPN_HTTP1 : ALPN_HTTP2;
	return SSL_set_alpn_protos(server, (const uint8_t *)offer, (unsigned)strlen(offer)) == 0;
}

/* It runs again when the handshake goes on, and for a second ClientHello. */
static int on_client_hello(SSL *ssl, int *alert, UNUSED void *context)
{
	struct inspection *in = SSL_get_app_data(ssl);
	const struct host *host = &in->connection.destination.host;

	*alert = SSL_AD_HANDSHAKE_FAILURE;
	if (in->refuses_job)
		return SSL_CLIENT_HELLO_ERROR;
	if (!hello_names_host(ssl, host)) {
		connection_record_denial(&in->connection, "host",
					 "its TLS handshake does not name this host");
		in->refuses_job = true;
		*alert = SSL_AD_UNRECOGNIZED_NAME;
		return SSL_CLIENT_HELLO_ERROR;
	}
	if (in->stage == READING_HELLO) {
		in->stage = GREETING_SERVER;
		return pass_on_protocols(ssl, in->server.ssl) ? SSL_CLIENT_HELLO_RETRY
							      : SSL_CLIENT_HELLO_ERROR;
	}
	return authority_certify(in->tools->authority, host, ssl) == ERR_NONE
		       ? SSL_CLIENT_HELLO_SUCCESS
		       : SSL_CLIENT_HELLO_ERROR;
}

static struct cursor protocol_of(const SSL *ssl)
{
	const uint8_t *name;
	unsigned len;

	SSL_get0_alpn_selected(ssl, &name, &len);
	return len > 0 ? cursor_of(name, len) : cursor_of_text("");
}

static int on_protocol_choice(SSL *ssl, const uint8_t **name, uint8_t *len,
			      UNUSED const uint8_t *offered, UNUSED unsigned offered_len,
			      UNUSED void *context)
{
	const struct inspection *in = SSL_get_app_data(ssl);
	const struct cursor chosen = protocol_of(in->server.ssl);

	*name = chosen.at;
	*len = (uint8_t)chosen.left;
	return chosen.left > 0 ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

/* AES-128 comes first because each byte is deciphered and enciphered once more than it was. */
static SSL_CTX *context_new(const SSL_METHOD *method)
{
	SSL_CTX *context = SSL_CTX_new(method);

	if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) ||
	    !SSL_CTX_set_num_tickets(context, 0) ||
	    !SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:"
					       "TLS_CHACHA20_POLY1305_SHA256")) {
		SSL_CTX_free(context);
		return NULL;
	}
	SSL_CTX_set_security_level(context, 2);
	SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET |
					     SSL_OP_CIPHER_SERVER_PREFERENCE);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	return context;
}

err_t inspection_tools_init(const struct secret_plan *plan, struct inspection_tools *out)
{
	*out = (struct inspection_tools){ 0 };
	/* The host's configuration could load modules, or weaken what is set here. */
	if (!OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_LOAD_SSL_STRINGS, NULL))
		return ERR_MEMORY;
	out->authority = authority_new(plan);
	out->toward_job = context_new(TLS_server_method());
	out->toward_server = context_new(TLS_client_method());
	out->method = tls_end_method_new();
	if (!out->authority || !out->toward_job || !out->toward_server || !out->method)
		return ERR_MEMORY;
	SSL_CTX_set_client_hello_cb(out->toward_job, on_client_hello, NULL);
	SSL_CTX_set_alpn_select_cb(out->toward_job, on_protocol_choice, NULL);
	return ERR_NONE;
}

void inspection_tools_fini(struct inspection_tools *tools)
{
	authority_free(tools->authority);
	SSL_CTX_free(tools->toward_job);
	SSL_CTX_free(tools->toward_server);
	BIO_meth_free(tools->method);
	*tools = (struct inspection_tools){ 0 };
}

static bool expect_host(SSL *ssl, struct host *host)
{
	X509_VERIFY_PARAM *wanted = SSL_get0_param(ssl);

	if (host->is_address)
		return X509_VERIFY_PARAM_set1_ip(wanted, host->address.bytes, host->address.len);
	X509_VERIFY_PARAM_set_hostflags(wanted, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS |
							X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
	return X509_VERIFY_PARAM_set1_host(wanted, host->text, 0) &&
	       SSL_set_tlsext_host_name(ssl, host->text);
}

struct inspection *inspection_new(const struct inspection_tools *tools,
				  const struct connection *connection, struct inspect_ends *ends)
{
	struct inspection *in = malloc(sizeof *in);

	if (!in)
		return NULL;
	*in = (struct inspection){
		.tools = tools,
		.connection = *connection,
		.ends = ends,
		.clear.server = { .in.secret = true, .out.secret = true },
		.job = { .wire = &ends->job, .clear = &in->clear.job },
		.server = { .wire = &ends->server, .clear = &in->clear.server },
	};
	if (tls_end_init(&in->job, tools->toward_job, tools->method) != ERR_NONE ||
	    tls_end_init(&in->server, tools->toward_server, tools->method) != ERR_NONE ||
	    !expect_host(in->server.ssl, &in->connection.destination.host) ||
	    !SSL_set_app_data(in->job.ssl, in)) {
		inspection_free(in);
		return NULL;
	}
	SSL_set_accept_state(in->job.ssl);
	SSL_set_connect_state(in->server.ssl);
	return in;
}

void inspection_free(struct inspection *in)
{
	if (in->relay)
		in->type->close(in->relay);
	tls_end_fini(&in->job);
	tls_end_fini(&in->server);
	free(in);
}

void inspection_written(struct inspection *in, UNUSED uint64_t ticket)
{
	in->connection.uses_written++;
}

static MUST_USE err_t greet_job(struct inspection *in)
{
	struct why why;
	const err_t err = tls_end_handshake(&in->job, &why);

	if (err == ERR_SYNTAX && !in->refuses_job) {
		why_format(&why,
			   "TLS with the job failed (%s); its client must speak TLS here and trust "
			   "$SSL_CERT_FILE",
			   why.text);
		connection_record_error(&in->connection, why.text);
	}
	return err;
}

static MUST_USE err_t greet_server(struct inspection *in)
{
	struct why why;
	const err_t err = tls_end_handshake(&in->server, &why);

	if (err == ERR_SHORT)
		return in->ends->job.ended ? ERR_CLOSED : err;
	if (err == ERR_REFUSED)
		why_format(&why, "the server's certificate is refused (%s); --ca FILE adds a root",
			   why.text);
	else if (err != ERR_NONE)
		why_format(&why, "TLS with the server failed (%s)", why.text);
	if (err != ERR_NONE)
		connection_record_error(&in->connection, why.text);
	in->refuses_job = err != ERR_NONE;
	in->stage = GREETING_JOB;
	return ERR_NONE;
}

static MUST_USE err_t establish(struct inspection *in)
{
	if (in->stage == READING_HELLO) {
		const err_t err = greet_job(in);

		if (err != ERR_SHORT || in->stage == READING_HELLO)
			return err == ERR_NONE ? ERR_REFUSED : err;
	}
	if (in->stage == GREETING_SERVER)
		TRY(greet_server(in));
	TRY(greet_job(in));
	in->type = cursor_is(protocol_of(in->server.ssl), "h2") ? &relay_http2 : &relay_http1;
	in->relay = in->type->open(&in->connection, &in->clear);
	if (!in->relay)
		return ERR_MEMORY;
	in->stage = RELAYING;
	in->ends->established = true;
	return ERR_NONE;
}

/* One turn of deciphering, relaying and enciphering. ERR_SHORT if nothing moved. */
static MUST_USE err_t turn(struct inspection *in)
{
	bool moved = tls_end_decrypt(&in->job);

	moved |= tls_end_decrypt(&in->server);
	in->connection.cut_job |= in->clear.server.ended && !in->server.closed_well;
	in->connection.cut_server |= in->clear.job.ended && !in->job.closed_well;
	if (in->clear.job.in.failed || in->clear.server.in.failed)
		return ERR_MEMORY;
	if (in->stage == RELAYING) {
		const size_t unread = in->clear.job.in.len + in->clear.server.in.len;
		const enum inspect_next next = in->type->step(in->relay);

		if (next == INSPECT_CUT)
			return ERR_CLOSED;
		if (next == INSPECT_FINISH)
			in->stage = FINISHING;
		moved |= in->clear.job.in.len + in->clear.server.in.len < unread;
	}
	moved |= tls_end_encrypt(&in->server, in->connection.cut_server);
	moved |= tls_end_encrypt(&in->job, in->connection.cut_job);
	return moved ? ERR_NONE : ERR_SHORT;
}

enum inspect_next inspection_step(struct inspection *in)
{
	err_t err = in->stage < RELAYING ? establish(in) : ERR_NONE;

	/* What is left to write after a failed handshake is its alert. */
	if (err != ERR_NONE)
		return err == ERR_SHORT ? INSPECT_MORE : INSPECT_FINISH;
	while (err == ERR_NONE)
		err = turn(in);
	if (err != ERR_SHORT)
		return INSPECT_CUT;
	return in->stage == FINISHING && in->ends->job.shut ? INSPECT_FINISH : INSPECT_MORE;
}
