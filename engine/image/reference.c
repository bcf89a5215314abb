#include "image/reference.h"

#include "base/text.h"

#include <stdio.h>

#define HUB "docker.io"
#define HUB_SERVER "registry-1.docker.io"
#define HUB_LIBRARY "library/"

enum { HTTPS_PORT = 443 };

bool image_digest_is_valid(const char *text)
{
	const size_t prefix = strlen(IMAGE_DIGEST_PREFIX);

	return strlen(text) == IMAGE_DIGEST_SIZE - 1 &&
	       strncmp(text, IMAGE_DIGEST_PREFIX, prefix) == 0 &&
	       text[prefix + strspn(text + prefix, "0123456789abcdef")] == '\0';
}

/* The distribution specification: words joined by "/", ".", "_", "__" or hyphens. */
static bool is_repository(const char *text)
{
	for (;;) {
		const size_t word = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789");

		text += word;
		if (word == 0 || !*text)
			return word > 0;
		if (*text == '-')
			text += strspn(text, "-");
		else if (strchr("/._", *text))
			text += strncmp(text, "__", 2) == 0 ? 2 : 1;
		else
			return false;
	}
}

static bool is_tag(const char *text)
{
	return text_is_word(cursor_of_text(text), "_.-") && !strchr(".-", *text) &&
	       strlen(text) < REFERENCE_TAG_SIZE;
}

/* Ends `text` at the first `separator`, and gives what followed, or NULL. */
static char *cut(char *text, char separator)
{
	char *found = strchr(text, separator);

	if (found)
		*found++ = '\0';
	return found;
}

static bool starts_with_registry(const char *text)
{
	const size_t first = strcspn(text, "/");

	return text[first] &&
	       (strcspn(text, ".:") < first || cursor_is(cursor_of(text, first), "localhost"));
}

static bool is_hub(const struct destination *registry)
{
	const char *host = registry->host.text;

	return registry->port == HTTPS_PORT &&
	       (!strcmp(host, HUB) || !strcmp(host, "index." HUB) || !strcmp(host, HUB_SERVER));
}

static err_t spell(const char *name, struct why *why, struct reference *reference)
{
	const bool hub = is_hub(&reference->registry);
	char registry[DESTINATION_TEXT_SIZE] = HUB;

	if (hub) {
		TRY(host_parse(cursor_of_text(HUB_SERVER), why, &reference->registry.host));
	} else {
		destination_format(&reference->registry, registry);
		/* A host of one label is a registry only by its port. */
		if (reference->registry.port == HTTPS_PORT &&
		    strpbrk(reference->registry.host.text, ".:"))
			*strrchr(registry, ':') = '\0';
	}
	if (snprintf(reference->repository, REFERENCE_SIZE, "%s%s",
		     hub && !strchr(name, '/') ? HUB_LIBRARY : "", name) >= REFERENCE_SIZE ||
	    snprintf(reference->text, REFERENCE_SIZE, "%s/%s%c%s%s", registry,
		     reference->repository, *reference->digest ? '@' : ':', reference->digest,
		     reference->tag) >= REFERENCE_SIZE)
		return FAIL(why, ERR_LIMIT, "in full it is longer than %d bytes",
			    REFERENCE_SIZE - 1);
	return ERR_NONE;
}

static err_t parse(const char *text, struct why *why, struct reference *out)
{
	char copy[2 * REFERENCE_SIZE];

	if (cursor_to_text(cursor_of_text(text), sizeof copy, copy) != ERR_NONE)
		return FAIL(why, ERR_LIMIT, "it is longer than %d bytes", REFERENCE_SIZE - 1);
	if (strstr(copy, "://"))
		return FAIL(why, ERR_SYNTAX, "leave out the scheme; registries are always HTTPS");

	const char *digest = cut(copy, '@');
	char *name = starts_with_registry(copy) ? cut(copy, '/') : copy;
	const char *tag = cut(name, ':');

	TRY(destination_parse(cursor_of_text(name == copy ? HUB : copy), HTTPS_PORT, why,
			      &out->registry));
	if (digest && !image_digest_is_valid(digest))
		return FAIL(why, ERR_SYNTAX, "a digest is sha256: and 64 lower-case hex digits");
	if (!is_repository(name))
		return FAIL(why, ERR_SYNTAX,
			    "a name is lower-case letters and digits, joined by / . _ or -");
	if (tag && !is_tag(tag))
		return FAIL(why, ERR_SYNTAX, "a tag is 1 to 128 letters, digits and . _ -");
	if (digest)
		memcpy(out->digest, digest, IMAGE_DIGEST_SIZE);
	else
		(void)snprintf(out->tag, sizeof out->tag, "%s", tag ? tag : "latest");
	return spell(name, why, out);
}

err_t reference_parse(const char *text, struct why *why, struct reference *out)
{
	struct reference reference = { 0 };
	const err_t err = parse(text, why, &reference);

	if (err != ERR_NONE)
		return FAIL(why, err, "\"%.300s\" is no image reference: %s", text, why->text);
	*out = reference;
	return ERR_NONE;
}

const char *reference_shorten(const char *text)
{
	struct cursor rest = cursor_of_text(text);

	if (!cursor_eat(&rest, HUB "/") || starts_with_registry((const char *)rest.at))
		return text;

	const char *name = (const char *)rest.at;

	if (cursor_eat(&rest, HUB_LIBRARY) && !memchr(rest.at, '/', rest.left) &&
	    !image_digest_is_valid((const char *)rest.at))
		return (const char *)rest.at;
	return name;
}
