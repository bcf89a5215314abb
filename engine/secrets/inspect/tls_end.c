#include "secrets/inspect/tls_end.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

/* A batch is small enough to stay in the processor's cache on its way through. */
enum { RECORD_BYTES = 16384, BATCH_BYTES = 4 * RECORD_BYTES };

/* It never reports the end of the stream, after which OpenSSL would refuse to write as well. */
static int read_wire(BIO *bio, char *room, size_t room_bytes, size_t *got)
{
	struct inspect_end *wire = BIO_get_data(bio);

	BIO_clear_retry_flags(bio);
	*got = wire->in.len < room_bytes ? wire->in.len : room_bytes;
	if (*got == 0) {
		BIO_set_retry_read(bio);
		return 0;
	}
	memcpy(room, buf_text(&wire->in), *got);
	buf_consume(&wire->in, *got);
	return 1;
}

static int write_wire(BIO *bio, const char *bytes, size_t len, size_t *taken)
{
	struct inspect_end *wire = BIO_get_data(bio);

	buf_add(&wire->out, bytes, len);
	*taken = len;
	return buf_status(&wire->out) == ERR_NONE;
}

static long control_wire(UNUSED BIO *bio, int command, UNUSED long number, UNUSED void *pointer)
{
	return command == BIO_CTRL_FLUSH;
}

BIO_METHOD *tls_end_method_new(void)
{
	BIO_METHOD *method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "buffers");

	if (method && BIO_meth_set_read_ex(method, read_wire) &&
	    BIO_meth_set_write_ex(method, write_wire) && BIO_meth_set_ctrl(method, control_wire))
		return method;
	BIO_meth_free(method);
	return NULL;
}

err_t tls_end_init(struct tls_end *end, SSL_CTX *context, const BIO_METHOD *method)
{
	end->ssl = SSL_new(context);

	BIO *bio = end->ssl ? BIO_new(method) : NULL;

	if (!bio)
		return ERR_MEMORY;
	BIO_set_data(bio, end->wire);
	BIO_set_init(bio, 1);
	SSL_set_bio(end->ssl, bio, bio);
	return ERR_NONE;
}

void tls_end_fini(struct tls_end *end)
{
	SSL_free(end->ssl);
	buf_fini(&end->clear->in);
	buf_fini(&end->clear->out);
}

err_t tls_end_handshake(struct tls_end *end, struct why *why)
{
	ERR_clear_error();

	const int error = SSL_get_error(end->ssl, SSL_do_handshake(end->ssl));
	const long verdict = SSL_get_verify_result(end->ssl);

	if (error == SSL_ERROR_NONE)
		return ERR_NONE;
	if (error == SSL_ERROR_WANT_READ && end->wire->ended)
		return FAIL(why, ERR_CLOSED, "it hung up");
	if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_CLIENT_HELLO_CB)
		return ERR_SHORT;

	const char *reason = ERR_reason_error_string(ERR_peek_error());

	ERR_clear_error();
	if (verdict != X509_V_OK)
		return FAIL(why, ERR_REFUSED, "%s", X509_verify_cert_error_string(verdict));
	return FAIL(why, ERR_SYNTAX, "%s", reason ? reason : "no reason was given");
}

static void note_read_error(struct tls_end *end)
{
	const int error = SSL_get_error(end->ssl, 0);

	end->closed_well = error == SSL_ERROR_ZERO_RETURN;
	end->failed |= !end->closed_well && error != SSL_ERROR_WANT_READ;
	end->clear->ended = error != SSL_ERROR_WANT_READ || end->wire->ended;
	if (end->failed)
		ERR_clear_error();
}

bool tls_end_decrypt(struct tls_end *end)
{
	struct buf *in = &end->clear->in;
	const size_t before = in->len;

	if (end->clear->ended) {
		buf_truncate(&end->wire->in, 0);
		return false;
	}
	while (in->len < BATCH_BYTES && !end->clear->ended &&
	       (end->wire->in.len > 0 || end->wire->ended || SSL_pending(end->ssl) > 0)) {
		uint8_t *room = buf_reserve(in, RECORD_BYTES);
		size_t got = 0;

		if (!room)
			break;
		if (!SSL_read_ex(end->ssl, room, RECORD_BYTES, &got))
			note_read_error(end);
		buf_commit(in, got);
		if (got == 0)
			break;
	}
	return in->len > before || end->clear->ended;
}

bool tls_end_encrypt(struct tls_end *end, bool cut)
{
	struct buf *out = &end->clear->out;
	const size_t before = out->len;

	while (out->len > 0 && end->wire->out.len < INSPECT_BUFFER_BYTES) {
		const size_t len = out->len < BATCH_BYTES ? out->len : BATCH_BYTES;
		size_t taken;

		if (!end->failed && !SSL_write_ex(end->ssl, buf_text(out), len, &taken)) {
			end->failed = end->clear->ended = true;
			ERR_clear_error();
		}
		buf_consume(out, len);
	}
	if (out->len == 0 && end->clear->shut && !end->wire->shut) {
		if (!cut && !end->failed && SSL_shutdown(end->ssl) < 0)
			ERR_clear_error();
		end->wire->shut = true;
	}
	return out->len < before;
}
