#include "image/pull.h"

#include "base/say.h"
#include "base/text.h"
#include "image/assemble.h"
#include "image/stream.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#define MANIFEST_TYPES \
	TYPE_OCI_INDEX ", " TYPE_OCI_MANIFEST ", " TYPE_DOCKER_INDEX ", " TYPE_DOCKER_MANIFEST

enum { MAX_REDIRECTS = 5, MAX_TRIES = 4, FIRST_PAUSE_MS = 250, MAX_PAUSE_SECONDS = 30 };
enum {
	STATUS_OK = 200,
	STATUS_PARTIAL = 206,
	STATUS_UNAUTHORIZED = 401,
	STATUS_FORBIDDEN = 403,
	STATUS_NOT_FOUND = 404,
	STATUS_TIMEOUT = 408,
	STATUS_TOO_MANY = 429,
	STATUS_SERVER_ERROR = 500,
};

struct registry {
	struct image_source source; /* first, so that it leads back here */
	const struct reference *name;
	struct staging *staging;
	struct https https;
	struct buf token;
};

static bool is_registry(const struct registry *registry, const struct location *location)
{
	const struct destination *ours = &registry->name->registry;

	return host_equal(&location->destination.host, &ours->host) &&
	       location->destination.port == ours->port;
}

/* *last is where the reply came from. */
static err_t follow(struct registry *registry, struct https_request request, struct why *why,
		    struct location *last, struct https_reply *reply)
{
	const char *token = request.token;

	*last = *request.location;
	request.location = last;
	for (unsigned hops = 0;; hops++) {
		request.token = is_registry(registry, last) ? token : NULL;
		TRY(https_get(&registry->https, &request, why, reply));
		if (reply->redirect.len == 0)
			return ERR_NONE;
		if (hops == MAX_REDIRECTS)
			return FAIL(why, ERR_CLOSED, "there are more than %d redirects",
				    MAX_REDIRECTS);
		if (location_parse(buf_view(&reply->redirect), why, last) != ERR_NONE)
			return FAIL(why, ERR_REFUSED, "%s sends a redirect, but %s",
				    last->destination.host.text, why->text);
	}
}

static err_t explain(const struct location *from, struct https_reply *reply, struct why *why)
{
	const long status = reply->status;
	const bool absent = status == STATUS_UNAUTHORIZED || status == STATUS_FORBIDDEN ||
			    status == STATUS_NOT_FOUND;
	AUTO_BUF struct buf message = { 0 };

	registry_error_read(buf_view(&reply->body), &message);
	reply->may_pass = status == STATUS_TIMEOUT || status == STATUS_TOO_MANY ||
			  status >= STATUS_SERVER_ERROR;
	return FAIL(why, absent ? ERR_REFUSED : ERR_CLOSED, "%s answers %ld%s%s%s%s",
		    from->destination.host.text, status, message.len ? " (" : "",
		    buf_text(&message), message.len ? ")" : "",
		    absent ? "; check the name and the tag, and that the image is public"
		    : status == STATUS_TOO_MANY ? "; its rate limit is reached, so try later"
						: "");
}

/* A challenge from the registry itself is left in *reply, with ERR_SHORT. */
static err_t get_patiently(struct registry *registry, const struct https_request *request,
			   struct why *why, struct https_reply *reply)
{
	struct location last;

	for (unsigned tries = 1, pause_ms = FIRST_PAUSE_MS;; tries++, pause_ms *= 4) {
		err_t err = follow(registry, *request, why, &last, reply);

		if (err == ERR_NONE && reply->status != STATUS_OK &&
		    reply->status != STATUS_PARTIAL)
			err = explain(&last, reply, why);
		if (reply->status == STATUS_UNAUTHORIZED && is_registry(registry, &last))
			return ERR_SHORT;
		if (err != ERR_CLOSED || !reply->may_pass || tries == MAX_TRIES ||
		    reply->retry_after_seconds > MAX_PAUSE_SECONDS)
			return err;
		say("%s; trying again", why->text);
		(void)poll(NULL, 0,
			   (int)(reply->retry_after_seconds ? reply->retry_after_seconds * 1000
							    : pause_ms));
	}
}

static err_t read_back(int file, struct why *why, struct buf *out)
{
	if (lseek(file, 0, SEEK_SET) < 0 || fd_read_all(file, METADATA_MAX_BYTES, out) != ERR_NONE)
		return FAIL_SYS(why, "cannot read the download");
	return ERR_NONE;
}

static err_t renew_token(struct registry *registry, struct cursor challenge, struct why *why)
{
	AUTO_REPLY struct https_reply reply = { 0 };
	AUTO_BUF struct buf text = { 0 };
	AUTO_FD int file = -1;
	struct location server;

	TRY(challenge_read(challenge, registry->name->repository, why, &server));
	TRY(staging_scratch_file(registry->staging, why, &file));

	const struct https_request request = { .location = &server,
					       .file = file,
					       .max_bytes = METADATA_MAX_BYTES };
	const err_t err = get_patiently(registry, &request, why, &reply);

	if (err != ERR_NONE)
		return FAIL(why, err == ERR_SHORT ? ERR_REFUSED : err, "no token: %s", why->text);
	TRY(read_back(file, why, &text));
	buf_truncate(&registry->token, 0);
	return token_read(buf_view(&text), why, &registry->token);
}

/* Tokens expire, so each object may need a new one; but only one. */
static err_t get(struct registry *registry, const char *object, struct https_request request,
		 struct why *why, int *out)
{
	struct location location = { .destination = registry->name->registry };
	AUTO_REPLY struct https_reply reply = { 0 };
	AUTO_FD int file = -1;

	(void)snprintf(location.target, sizeof location.target, "/v2/%s/%s/%s",
		       registry->name->repository, request.accept ? "manifests" : "blobs", object);
	TRY(staging_scratch_file(registry->staging, why, &file));
	request.location = &location;
	request.file = file;
	request.token = registry->token.len > 0 ? buf_text(&registry->token) : NULL;

	err_t err = get_patiently(registry, &request, why, &reply);

	if (err == ERR_SHORT) {
		TRY(renew_token(registry, buf_view(&reply.challenge), why));
		request.token = buf_text(&registry->token);
		err = get_patiently(registry, &request, why, &reply);
	}
	TRY(err == ERR_SHORT ? ERR_REFUSED : err);
	*out = fd_move(&file);
	return ERR_NONE;
}

static err_t fetch(struct image_source *self, const struct descriptor *object, bool is_manifest,
		   struct why *why, int *out)
{
	const struct https_request request = { .accept = is_manifest ? MANIFEST_TYPES : NULL,
					       .max_bytes = object->bytes,
					       .resumes = !is_manifest,
					       .label = *self->label ? self->label : NULL };
	AUTO_BUF struct buf size = { 0 };

	text_add_size(&size, object->bytes);
	TRY(get((struct registry *)self, object->digest, request, why, out));
	if (request.label)
		say("%s: %s", request.label, buf_text(&size));
	return ERR_NONE;
}

static err_t pull(struct registry *registry, struct why *why, char digest[IMAGE_DIGEST_SIZE])
{
	const struct reference *name = registry->name;
	const struct https_request request = { .accept = MANIFEST_TYPES,
					       .max_bytes = METADATA_MAX_BYTES };
	AUTO_BUF struct buf top = { 0 };
	AUTO_FD int file = -1;

	TRY(get(registry, *name->digest ? name->digest : name->tag, request, why, &file));
	TRY(read_back(file, why, &top));
	image_digest_format(digest_of(buf_view(&top)), digest);
	if (*name->digest && strcmp(digest, name->digest) != 0)
		return FAIL(why, ERR_SYNTAX, "the registry sent another manifest, %s", digest);
	return image_assemble(&registry->source, buf_view(&top), NULL, registry->staging, why,
			      digest);
}

static err_t set_flag(struct policy *policy, const char *name, const char *value, struct why *why)
{
	const struct policy_flag *flag;

	for (size_t i = 0; strcmp((flag = policy_flag_at(i))->name, name) != 0;)
		i++;
	return policy_set_flag(policy, flag, value, why);
}

/* The registry chooses where else we go, so all hosts but the one named must pass the floor. */
static err_t derive_policy(const struct policy *given, const struct reference *name,
			   struct why *why, struct policy **out)
{
	AUTO_BUF struct buf text = { 0 };

	policy_write(given, &text);
	if (buf_status(&text) != ERR_NONE)
		return FAIL_MEMORY(why);
	TRY(policy_load_effective(buf_view(&text), why, out));
	TRY(set_flag(*out, "default", "allow", why));
	TRY(set_flag(*out, "deny-private", NULL, why));
	return set_flag(*out, "allow-private", name->registry.host.text, why);
}

err_t image_pull(int cache, const struct reference *name, const struct https_route *route,
		 struct unpack_budget budget, struct why *why, char digest[IMAGE_DIGEST_SIZE])
{
	AUTO_STAGING struct staging staging = NO_STAGING;
	struct registry registry = { .source.fetch = fetch, .name = name, .staging = &staging };
	struct https_route derived = *route;
	struct policy *policy = NULL;
	err_t err = derive_policy(route->policy, name, why, &policy);

	derived.policy = policy;
	if (err == ERR_NONE)
		err = staging_begin(cache, budget, why, &staging);
	if (err == ERR_NONE)
		err = https_open(&derived, why, &registry.https);
	if (err == ERR_NONE)
		err = pull(&registry, why, digest);
	https_close(&registry.https);
	buf_fini(&registry.token);
	policy_free(policy);
	if (err != ERR_NONE)
		return FAIL(why, err, "cannot pull %s: %s", reference_shorten(name->text),
			    why->text);
	return ERR_NONE;
}
