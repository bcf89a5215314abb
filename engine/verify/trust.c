#include "verify/trust.h"

#include "base/disguise.h"
#include "base/fd.h"
#include "wire/json.h"

#include <fcntl.h>

#define BAD(why, ...) FAIL(why, ERR_SYNTAX, __VA_ARGS__)

struct reading {
	struct trust trust;
	const cJSON *at; /* the value whose line an error names */
};

static const cJSON *turn_to(struct reading *r, const cJSON *value)
{
	r->at = value ?: r->at;
	return value;
}

static err_t check_keys(struct reading *r, const cJSON *object, const char *const *known,
			struct why *why)
{
	const cJSON *field;

	cJSON_ArrayForEach(field, object) {
		size_t i = 0;

		while (known[i] && strcmp(known[i], field->string) != 0)
			i++;
		if (!known[i])
			return BAD(why, "\"%s\" is not a setting", turn_to(r, field)->string);
	}
	return ERR_NONE;
}

/* Keys are pasted from mail and chat. */
static err_t refuse_key(struct cursor key, err_t err, struct why *why)
{
	disguise_add_clue(key, why);
	return err;
}

static err_t add_signer(struct trust *trust, const char *key, struct why *why)
{
	const struct cursor text = cursor_of_text(key ?: "");

	if (trust->signer_count == TRUST_MAX_SIGNERS)
		return BAD(why, "there are more than %d signers", TRUST_MAX_SIGNERS);
	if (public_key_parse(text, KEY_SIGNER, &trust->signers[trust->signer_count]) != ERR_NONE)
		return refuse_key(text,
				  BAD(why, "signer %zu is not a key as `postern key` prints it",
				      trust->signer_count + 1),
				  why);
	trust->signer_count++;
	return ERR_NONE;
}

static bool has_key(const struct trust *trust, const struct public_key *key)
{
	for (size_t i = 0; i < trust->signer_count; i++)
		if (memcmp(trust->signers[i].bytes, key->bytes, sizeof key->bytes) == 0)
			return true;
	for (size_t i = 0; i < trust->witness_count; i++)
		if (memcmp(trust->witnesses[i].key.bytes, key->bytes, sizeof key->bytes) == 0)
			return true;
	return false;
}

err_t trust_add_witness(struct trust *trust, struct cursor key, bool own, struct why *why)
{
	struct trusted_witness witness = { .own = own };

	if (trust->witness_count == TRUST_MAX_WITNESSES)
		return BAD(why, "there are more than %d witnesses", TRUST_MAX_WITNESSES);
	if (public_key_parse(key, KEY_WITNESS, &witness.key) != ERR_NONE)
		return refuse_key(key,
				  BAD(why,
				      "witness %zu has no key as `postern key --witness` prints it",
				      trust->witness_count + 1),
				  why);
	/* A cosignature does not cover the witness's name, so one key could pass for many. */
	if (has_key(trust, &witness.key))
		return FAIL(why, ERR_REFUSED, "the key of witness %s is given twice",
			    witness.key.name);
	trust->witnesses[trust->witness_count++] = witness;
	return ERR_NONE;
}

static err_t read_witness(struct reading *r, const cJSON *entry, struct why *why)
{
	static const char *const known[] = { "key", "own", NULL };

	if (!cJSON_IsObject(entry) || !cJSON_IsString(json_member(entry, "key")) ||
	    !cJSON_IsBool(json_member(entry, "own")))
		return BAD(why, "each witness must be {\"key\": \"...\", \"own\": true or false}");
	TRY(check_keys(r, entry, known, why));
	return trust_add_witness(&r->trust,
				 cursor_of_text(turn_to(r, json_member(entry, "key"))->valuestring),
				 cJSON_IsTrue(json_member(entry, "own")), why);
}

static err_t read_quorum(const cJSON *quorum, struct trust *trust, struct why *why)
{
	size_t outside = 0;

	if (!quorum)
		return ERR_NONE;
	for (size_t i = 0; i < trust->witness_count; i++)
		outside += !trust->witnesses[i].own;
	for (trust->quorum = 1; trust->quorum <= outside; trust->quorum++)
		if (cJSON_GetNumberValue(quorum) == (double)trust->quorum)
			return ERR_NONE;
	return BAD(why,
		   "\"quorum\" must be from 1 to the number of outside witnesses, which is %zu",
		   outside);
}

static err_t read_trust(struct reading *r, const cJSON *root, struct why *why)
{
	static const char *const known[] = { "version", "signers", "witnesses", "quorum", NULL };
	const cJSON *signers = json_member(root, "signers"),
		    *witnesses = json_member(root, "witnesses"), *entry;

	if (!cJSON_IsObject(root))
		return BAD(why, "it is not one JSON object");
	TRY(check_keys(r, root, known, why));
	if (cJSON_GetNumberValue(turn_to(r, json_member(root, "version"))) != 1)
		return BAD(why, "\"version\" must be 1, a number");
	r->at = signers ?: root;
	if (!cJSON_IsArray(signers) || cJSON_GetArraySize(signers) == 0)
		return BAD(why, "\"signers\" must list at least one key");
	if (witnesses && !cJSON_IsArray(turn_to(r, witnesses)))
		return BAD(why, "\"witnesses\" must be a list");
	cJSON_ArrayForEach(entry, signers)
		TRY(add_signer(&r->trust, cJSON_GetStringValue(turn_to(r, entry)), why));
	cJSON_ArrayForEach(entry, witnesses)
		TRY(read_witness(r, turn_to(r, entry), why));
	return read_quorum(turn_to(r, json_member(root, "quorum")), &r->trust, why);
}

err_t trust_parse(struct cursor text, struct why *why, struct trust *out)
{
	AUTO_JSON cJSON *root = NULL;

	if (json_read(text, why, &root) != ERR_NONE)
		return BAD(why, "it is %s", why->text);

	struct reading reading = { .trust.quorum = 1, .at = root };
	const err_t err = read_trust(&reading, root, why);

	if (err != ERR_NONE)
		return FAIL(why, err, "line %zu: %s", json_line(text, root, reading.at), why->text);
	*out = reading.trust;
	return ERR_NONE;
}

err_t trust_load(const char *path, struct why *why, struct trust *out)
{
	AUTO_BUF struct buf text = { 0 };

	if (fd_read_file(AT_FDCWD, path, TRUST_MAX_FILE_BYTES, &text) != ERR_NONE)
		return FAIL_SYS(why, "cannot read the trust file %s", path);
	if (trust_parse(buf_view(&text), why, out) != ERR_NONE)
		return BAD(why, "%s is not a usable trust file: %s", path, why->text);
	return ERR_NONE;
}

err_t trust_in(const char *key, struct why *why, struct trust *out)
{
	*out = (struct trust){ .quorum = 1 };
	return add_signer(out, key, why);
}

void trust_write(const struct trust *trust, struct buf *out)
{
	buf_add_text(out, "{\n  \"version\": 1,\n  \"signers\": [");
	for (size_t i = 0; i < trust->signer_count; i++) {
		buf_add_text(out, i ? ",\n    \"" : "\n    \"");
		public_key_format(&trust->signers[i], out);
		buf_add_u8(out, '"');
	}
	buf_add_text(out, "\n  ],\n  \"witnesses\": [");
	for (size_t i = 0; i < trust->witness_count; i++) {
		buf_addf(out, "%s\n    {\"key\": \"", i ? "," : "");
		public_key_format(&trust->witnesses[i].key, out);
		buf_add_text(out, "\", \"own\": true}");
	}
	buf_add_text(out, trust->witness_count ? "\n  ]\n}\n" : "]\n}\n");
}
