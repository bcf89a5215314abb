/*
 * What the page may ask of the engine's policy and learn code. Text comes in through text_new(),
 * and each call leaves its own in output(). The page starts a fresh instance for each question.
 */
#include "base/say.h"
#include "cli/inquiry.h"
#include "learn/learn.h"

#include <stdlib.h>

#ifdef __wasm__
#define EXPORT(name) __attribute__((export_name(#name))) name
#else
#define EXPORT(name) name
#endif

char *EXPORT(text_new)(size_t len);
const char *EXPORT(output)(void);
int EXPORT(check)(const char *policy_text, size_t policy_len, const char *destination,
		  const char *addresses);
int EXPORT(learn_start)(void);
int EXPORT(learn_add)(const char *type, uint64_t conn, const char *host, uint16_t port,
		      const char *address, const char *path, const char *detail, uint64_t bytes_up,
		      uint64_t bytes_down);
int EXPORT(learn_end)(bool ports);

static struct buf shown;
static struct learner *learner;

char *text_new(size_t len)
{
	return calloc(len + 1, 1);
}

const char *output(void)
{
	return buf_text(&shown);
}

/* Each address ends in a space. */
static MUST_USE err_t ask(const struct policy *policy, const char *destination,
			  struct cursor addresses, struct why *why, bool *allowed)
{
	struct inquiry inquiry = { .destination = cursor_of_text(destination) };
	struct cursor address;

	while (cursor_until(&addresses, ' ', &address) == ERR_NONE)
		TRY(inquiry_add_address(&inquiry, address, why));
	return inquiry_answer(policy, &inquiry, why, &shown, allowed);
}

/* Gives the exit code of `postern check`. */
int check(const char *policy_text, size_t policy_len, const char *destination,
	  const char *addresses)
{
	struct policy *policy = policy_new(POLICY_GUARDED);
	bool allowed = false;
	struct why why;
	err_t err = policy ? ERR_NONE : FAIL_MEMORY(&why);

	if (err == ERR_NONE)
		err = policy_read(policy, "policy.toml", cursor_of(policy_text, policy_len), &why);
	if (err == ERR_NONE)
		err = policy_finish(policy, NULL, &why);
	if (err == ERR_NONE)
		err = ask(policy, destination, cursor_of_text(addresses), &why, &allowed);
	policy_free(policy);
	if (err == ERR_NONE)
		return allowed ? 0 : EXIT_NO;
	buf_add_text(&shown, why.text);
	return EXIT_USAGE;
}

int learn_start(void)
{
	learner = learner_new(NULL, 0);
	return learner ? 0 : EXIT_BROKEN;
}

int learn_add(const char *type, uint64_t conn, const char *host, uint16_t port, const char *address,
	      const char *path, const char *detail, uint64_t bytes_up, uint64_t bytes_down)
{
	const struct learn_kind *kind = learn_kind_of(cursor_of_text(type));

	if (!kind)
		return EXIT_BROKEN;

	const struct learn_event event = { .type = kind->type,
					   .conn = conn,
					   .host = cursor_of_text(host),
					   .port = port,
					   .address = cursor_of_text(address),
					   .path = cursor_of_text(path),
					   .detail = cursor_of_text(detail),
					   .bytes_up = bytes_up,
					   .bytes_down = bytes_down };

	return learner_add(learner, &event) == ERR_NONE ? 0 : EXIT_BROKEN;
}

int learn_end(bool ports)
{
	const struct learn_options options = { .ports = ports };
	AUTO_STRINGS struct strings warnings = { 0 };

	return learner_write(learner, &options, &warnings, &shown) == ERR_NONE ? 0 : EXIT_BROKEN;
}
