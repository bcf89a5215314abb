#include "verify/witness/submit.h"

#include "verify/witness/witness.h"

#include <curl/curl.h>
#include <inttypes.h>

enum { REPLY_MAX_BYTES = 256 << 10, WAIT_SECONDS = 20, MOST_TRIES = 16 };

struct exchange {
	const struct witness_address *witness;
	struct buf request, reply;
	long status;
};

err_t witness_address_parse(const char *text, struct why *why, struct witness_address *out)
{
	/* A key's name may hold '@', but nothing after its first '+' does. */
	const char *at = strchr(strchrnul(text, '+'), '@');
	struct witness_address address = { .key_text =
						   cursor_of(text, at ? (size_t)(at - text) : 0),
					   .url = at ? at + 1 : "" };
	struct cursor url = cursor_of_text(address.url);

	if (public_key_parse(address.key_text, KEY_WITNESS, &address.key) != ERR_NONE ||
	    !(cursor_eat(&url, "https://") || cursor_eat(&url, "http://")))
		return FAIL(
			why, ERR_SYNTAX,
			"--witness takes KEY@URL: the witness's key, as `postern key --witness` "
			"prints it, and its http:// or https:// address");
	*out = address;
	return ERR_NONE;
}

static size_t keep_reply(char *bytes, size_t size, size_t count, void *context)
{
	struct buf *reply = context;

	buf_add(reply, bytes, size * count);
	return reply->failed || reply->len > REPLY_MAX_BYTES ? 0 : size * count;
}

static CURLcode perform(CURL *curl, const char *url, const struct curl_slist *headers,
			struct exchange *exchange)
{
	if (curl_easy_setopt(curl, CURLOPT_URL, url) ||
	    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers) ||
	    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, buf_text(&exchange->request)) ||
	    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)WAIT_SECONDS) ||
	    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_reply) ||
	    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &exchange->reply))
		return CURLE_FAILED_INIT;

	const CURLcode code = curl_easy_perform(curl);

	return code ? code : curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &exchange->status);
}

static err_t post(struct exchange *exchange, struct why *why)
{
	const char *prefix = exchange->witness->url;
	AUTO_BUF struct buf url = { 0 };

	buf_addf(&url, "%s%sadd-checkpoint", prefix, prefix[strlen(prefix) - 1] == '/' ? "" : "/");
	buf_truncate(&exchange->reply, 0);

	CURL *curl = curl_easy_init();
	struct curl_slist *headers = curl_slist_append(NULL, "Expect:");
	const CURLcode code = curl && headers && !url.failed && !exchange->request.failed
				      ? perform(curl, buf_text(&url), headers, exchange)
				      : CURLE_OUT_OF_MEMORY;

	curl_easy_cleanup(curl);
	curl_slist_free_all(headers);
	if (code != CURLE_OK)
		return FAIL(why, ERR_SYS, "cannot reach the witness %s: %s",
			    exchange->witness->key.name, curl_easy_strerror(code));
	return ERR_NONE;
}

static err_t offer(struct exchange *exchange, struct signer_link *link, uint64_t old_size,
		   struct cursor note, struct why *why)
{
	struct cursor proof;

	signer_ticket_put(&link->channel, SIGNER_PROOF, old_size);
	TRY(signer_link_await(link, SIGNER_PROOF, why, &proof));
	buf_truncate(&exchange->request, 0);
	buf_addf(&exchange->request, "old %" PRIu64 "\n", old_size);
	buf_add_cursor(&exchange->request, proof);
	buf_add_cursor(&exchange->request, note);
	return post(exchange, why);
}

/* A witness may answer with several keys' lines. Only the one that was asked for is kept. */
static err_t keep_cosignature(const struct exchange *exchange, struct checkpoint checkpoint,
			      struct why *why, struct buf *proof)
{
	struct cursor rest = buf_view(&exchange->reply), line;

	while (cursor_until(&rest, '\n', &line) == ERR_NONE) {
		checkpoint.signatures = cursor_of(line.at, line.left + 1);
		if (checkpoint_check(&checkpoint, &exchange->witness->key) == SIGNATURE_GOOD) {
			buf_add_cursor(proof, checkpoint.signatures);
			return proof->failed ? FAIL_MEMORY(why) : ERR_NONE;
		}
	}
	return FAIL(why, ERR_REFUSED, "the witness %s gave no good cosignature under that key",
		    exchange->witness->key.name);
}

static err_t fail_refused(const struct exchange *exchange, struct why *why)
{
	const long status = exchange->status;
	const char *cause = "it gave an unexpected answer";

	if (status == WITNESS_UNKNOWN_LOG || status == WITNESS_BAD_SIGNATURE)
		cause = "it does not know this signer; give it the key that `postern key` prints";
	else if (status == WITNESS_INCONSISTENT || status == WITNESS_OTHER_SIZE)
		cause = "it has cosigned another history of this log, which must have been "
			"rewritten";
	return FAIL(why, ERR_REFUSED, "the witness %s refused (HTTP %ld): %s",
		    exchange->witness->key.name, status, cause);
}

/* Nothing is remembered between exports: an offer from size 0 makes the witness name its own. */
static err_t negotiate(struct exchange *exchange, struct signer_link *link, struct why *why,
		       struct buf *proof, uint64_t *seen_size)
{
	struct log_proof ours;
	uint64_t old_size = 0;

	if (log_proof_read(buf_view(proof), &ours) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX, "the signer's proof is malformed");
	for (int tries = 0; tries < MOST_TRIES; tries++) {
		TRY(offer(exchange, link, old_size, ours.note, why));
		if (exchange->status == WITNESS_COSIGNED)
			return keep_cosignature(exchange, ours.checkpoint, why, proof);

		struct cursor reply = buf_view(&exchange->reply);

		if (exchange->status != WITNESS_OTHER_SIZE ||
		    note_read_number(&reply, seen_size) != ERR_NONE || *seen_size == old_size)
			break;
		if (*seen_size > ours.checkpoint.head.size)
			return ERR_SHORT;
		old_size = *seen_size;
	}
	return fail_refused(exchange, why);
}

err_t witness_submit(const struct witness_address *witness, struct signer_link *link,
		     struct why *why, struct buf *proof, uint64_t *seen_size)
{
	struct exchange exchange = { .witness = witness };
	const err_t err = negotiate(&exchange, link, why, proof, seen_size);

	buf_fini(&exchange.request);
	buf_fini(&exchange.reply);
	return err;
}
