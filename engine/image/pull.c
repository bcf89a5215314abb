#include "image/pull.h"

#include "base/say.h"
#include "base/text.h"
#include "image/assemble.h"
#include "image/login.h"
#include "image/stream.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#define MANIFEST_TYPES \
	TYPE_OCI_INDEX ", " TYPE_OCI_MANIFEST ", " TYPE_DOCKER_INDEX ", " TYPE_DOCKER_MANIFEST

#define LOG_IN "`docker login` or `podman login` stores one"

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

/* An Authorization header's value, and the one place that it may be sent to. */
struct pass {
	struct destination to;
	struct buf value;
};

struct registry {
	struct image_source source; /* first, so that it leads back here */
	const struct reference *name;
	struct staging *staging;
	struct https https;
	struct login login;
	bool login_sought;
	struct pass own, other; /* for the registry, and for one that it redirects to */
};

static bool is_at(const struct location *location, const struct destination *place)
{
	return host_equal(&location->destination.host, &place->host) &&
	       location->destination.port == place->port;
}

static const char *pass_for(const struct registry *registry, const struct location *location)
{
	const struct pass *pass =
		is_at(location, &registry->own.to) ? &registry->own : &registry->other;

	return pass->value.len > 0 && is_at(location, &pass->to) ? buf_text(&pass->value) : NULL;
}

/* *last is where the reply came from. What the request itself holds stays with its first host. */
static err_t follow(struct registry *registry, const struct https_request *first, struct why *why,
		    struct location *last, struct https_reply *reply)
{
	struct https_request request = *first;

	*last = *first->location;
	request.location = last;
	for (unsigned hops = 0;; hops++) {
		const bool is_first_host = is_at(last, &first->location->destination);

		request.form = is_first_host ? first->form : NULL;
		request.authorization = is_first_host && first->authorization
						? first->authorization
						: pass_for(registry, last);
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
	const bool closed = status == STATUS_UNAUTHORIZED || status == STATUS_FORBIDDEN;
	const bool absent = closed || status == STATUS_NOT_FOUND;
	AUTO_BUF struct buf message = { 0 };

	registry_error_read(buf_view(&reply->body), &message);
	reply->may_pass = status == STATUS_TIMEOUT || status == STATUS_TOO_MANY ||
			  status >= STATUS_SERVER_ERROR;
	return FAIL(why, absent ? ERR_REFUSED : ERR_CLOSED, "%s answers %ld%s%s%s%s",
		    from->destination.host.text, status, message.len ? " (" : "",
		    buf_text(&message), message.len ? ")" : "",
		    closed   ? "; check the name, and that you have a valid login (" LOG_IN ")"
		    : absent ? "; check the name and the tag"
		    : status == STATUS_TOO_MANY ? "; its rate limit is reached, so try later"
						: "");
}

/* A challenge, from *last, is left in *reply, with ERR_SHORT. */
static err_t get_patiently(struct registry *registry, const struct https_request *request,
			   struct why *why, struct location *last, struct https_reply *reply)
{
	for (unsigned tries = 1, pause_ms = FIRST_PAUSE_MS;; tries++, pause_ms *= 4) {
		err_t err = follow(registry, request, why, last, reply);

		if (err == ERR_NONE && reply->status != STATUS_OK &&
		    reply->status != STATUS_PARTIAL)
			err = explain(last, reply, why);
		if (reply->status == STATUS_UNAUTHORIZED)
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

/* Only the token server that the registry itself names is given the `login`, which may be empty. */
static err_t fetch_token(struct registry *registry, const struct location *server,
			 const struct login *login, struct why *why, struct buf *out)
{
	AUTO_REPLY struct https_reply reply = { 0 };
	AUTO_BUF struct buf text = { .secret = true };
	AUTO_BUF struct buf proof = { .secret = true };
	AUTO_FD int file = -1;
	struct location last;

	TRY(staging_scratch_file(registry->staging, why, &file));

	struct https_request request = { .location = server,
					 .file = file,
					 .max_bytes = METADATA_MAX_BYTES };

	if (login->refresh.len > 0) {
		buf_addf(&proof, "%s&client_id=postern&grant_type=refresh_token&refresh_token=",
			 strchr(server->target, '?') + 1);
		location_add_escaped(&proof, buf_view(&login->refresh));
		request.form = buf_text(&proof);
	} else if (login->basic.len > 0) {
		buf_addf(&proof, "Basic %s", buf_text(&login->basic));
		request.authorization = buf_text(&proof);
	}

	const err_t err = get_patiently(registry, &request, why, &last, &reply);

	if (err != ERR_NONE)
		return FAIL(why, err == ERR_SHORT ? ERR_REFUSED : err, "no token: %s", why->text);
	TRY(read_back(file, why, &text));
	buf_add_text(out, "Bearer ");
	return token_read(buf_view(&text), why, out);
}

/* Another registry may keep the image under another name, which its URL gives. */
static void find_repository(const struct location *location, char out[REFERENCE_SIZE])
{
	const char *start = location->target + strlen("/v2/");
	const char *end =
		strstr(location->target, "/manifests/") ?: strstr(location->target, "/blobs/");

	if (end && end > start && strncmp(location->target, "/v2/", strlen("/v2/")) == 0 &&
	    text_is_word(cursor_of(start, (size_t)(end - start)), "/._-"))
		(void)snprintf(out, REFERENCE_SIZE, "%.*s", (int)(end - start), start);
}

static err_t answer_challenge(struct registry *registry, const struct location *from,
			      struct cursor challenge, struct why *why)
{
	static const struct login anonymous;
	const bool is_own = is_at(from, &registry->own.to);
	const struct login *login = is_own ? &registry->login : &anonymous;
	struct pass *pass = is_own ? &registry->own : &registry->other;
	AUTO_BUF struct buf value = { .secret = true };
	char repository[REFERENCE_SIZE];
	struct location server;

	/* A public image must not depend on a helper that is missing or locked. */
	if (is_own && !registry->login_sought && login_find(registry->name, why, &registry->login))
		say("%s; going on without one", why->text);
	registry->login_sought |= is_own;
	memcpy(repository, registry->name->repository, sizeof repository);
	if (!is_own)
		find_repository(from, repository);
	buf_truncate(&pass->value, 0);

	const err_t err = challenge_read(challenge, repository, why, &server);

	if (err == ERR_SHORT && login->basic.len == 0)
		return FAIL(why, ERR_REFUSED, "%s wants a password%s", from->destination.host.text,
			    is_own ? "; " LOG_IN : ", and a login goes only to its own registry");
	if (err == ERR_SHORT)
		buf_addf(&value, "Basic %s", buf_text(&login->basic));
	else
		TRY(err ? err : fetch_token(registry, &server, login, why, &value));
	pass->to = from->destination;
	buf_add_cursor(&pass->value, buf_view(&value));
	return value.failed || pass->value.failed ? FAIL_MEMORY(why) : ERR_NONE;
}

/* Tokens expire, so each object may need a new one from each registry; but only one. */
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

	bool answered[2] = { false, false };
	struct location last;
	err_t err;

	while ((err = get_patiently(registry, &request, why, &last, &reply)) == ERR_SHORT &&
	       !answered[is_at(&last, &registry->own.to)]) {
		answered[is_at(&last, &registry->own.to)] = true;
		TRY(answer_challenge(registry, &last, buf_view(&reply.challenge), why));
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
	struct registry registry = { .source.fetch = fetch,
				     .name = name,
				     .staging = &staging,
				     .own = { name->registry, { .secret = true } } };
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
	/* A stale login in one file hides a good one in the next. */
	if (err == ERR_REFUSED && (registry.login.basic.len > 0 || registry.login.refresh.len > 0))
		say("the login came from %s", buf_text(&registry.login.file));
	https_close(&registry.https);
	login_fini(&registry.login);
	buf_fini(&registry.own.value);
	buf_fini(&registry.other.value);
	policy_free(policy);
	if (err != ERR_NONE)
		return FAIL(why, err, "cannot pull %s: %s", reference_shorten(name->text),
			    why->text);
	return ERR_NONE;
}
