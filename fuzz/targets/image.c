/*
 * What a registry or an archive says of an image. Whatever is accepted is safe where it goes next:
 * a digest in a path, a token in a header, a URL to libcurl. References and URLs read back the
 * same.
 */
#include "fuzz.h"
#include "image/challenge.h"
#include "image/login.h"
#include "image/metadata.h"

static bool is_visible(const char *text)
{
	while (*text > ' ' && *text <= '~')
		text++;
	return *text == '\0';
}

static bool same_place(const struct destination *a, const struct destination *b)
{
	return host_equal(&a->host, &b->host) && a->port == b->port;
}

static void check_spelling(const char *text, const struct reference *wanted)
{
	struct reference again;
	struct why why;

	REQUIRE(reference_parse(text, &why, &again) == ERR_NONE);
	REQUIRE(!strcmp(again.text, wanted->text) && !strcmp(again.repository, wanted->repository));
	REQUIRE(same_place(&again.registry, &wanted->registry));
}

static void check_reference(struct cursor input)
{
	struct reference reference;
	struct why why;
	char text[4 * REFERENCE_SIZE];

	if (cursor_to_text(input, sizeof text, text) || reference_parse(text, &why, &reference))
		return;
	REQUIRE(is_visible(reference.text) && !strpbrk(reference.text, "%?#\\"));
	REQUIRE(!strstr(reference.repository, "..") && *reference.tag != '.');
	REQUIRE(*reference.digest ? image_digest_is_valid(reference.digest) : *reference.tag);
	check_spelling(reference.text, &reference);
	check_spelling(reference_shorten(reference.text), &reference);
}

static void check_location(const struct location *location)
{
	AUTO_BUF struct buf url = { 0 };
	struct location again;
	struct why why;

	location_format(location, &url);
	REQUIRE(is_visible(buf_text(&url)) && !strpbrk(buf_text(&url), "\\#"));
	REQUIRE(location->target[0] == '/');

	const err_t err = location_parse(buf_view(&url), &why, &again);

	/* Spelling out the port can take it over the limit. */
	if (err == ERR_LIMIT)
		return;
	REQUIRE(err == ERR_NONE && same_place(&again.destination, &location->destination));
	REQUIRE(!strcmp(again.target, location->target));
}

static void check_manifest(struct cursor input, const struct reference *name)
{
	struct manifest manifest;
	struct why why;

	if (manifest_read(input, name, &why, &manifest) != ERR_NONE)
		return;
	REQUIRE(image_digest_is_valid(
		(manifest.is_index ? manifest.chosen : manifest.config).digest));
	REQUIRE(manifest.is_index == (manifest.layer_count == 0));
	for (size_t i = 0; i < manifest.layer_count; i++)
		REQUIRE(image_digest_is_valid(manifest.layers[i].digest) &&
			manifest.layers[i].bytes < 1ULL << 53);
}

static void check_config(struct cursor input)
{
	AUTO_IMAGE_CONFIG struct image_config config = { 0 };
	struct why why;

	if (image_config_read(input, &why, &config) != ERR_NONE)
		return;
	REQUIRE(config.layers.count > 0);
	for (size_t i = 0; i < config.layers.count; i++)
		REQUIRE(image_digest_is_valid(config.layers.items[i]));
	for (size_t i = 0; i < config.variables.count; i++)
		REQUIRE(config.variables.items[i][0] != '=' &&
			strchr(config.variables.items[i], '='));
}

void fuzz_one(struct cursor input)
{
	AUTO_STRINGS struct strings paths = { 0 };
	AUTO_BUF struct buf text = { 0 };
	struct reference name;
	struct location location;
	struct why why;

	REQUIRE(reference_parse("a:1", &why, &name) == ERR_NONE);
	check_reference(input);
	check_manifest(input, NULL);
	check_manifest(input, &name);
	check_config(input);
	if (saved_manifest_read(input, &name, &why, &paths) == ERR_NONE)
		REQUIRE(paths.count > 0);
	if (token_read(input, &why, &text) == ERR_NONE)
		REQUIRE(text.len > 0 && is_visible(buf_text(&text)));
	registry_error_read(input, &text);
	if (location_parse(input, &why, &location) == ERR_NONE)
		check_location(&location);
	struct login login = { 0 };

	if (login_read_file(input, &name, &why, &login) == ERR_NONE &&
	    login_read_answer(input, &login) != ERR_MEMORY)
		REQUIRE(!strchr(login.helper, '/') && !strpbrk(buf_text(&login.basic), "\r\n"));
	login_fini(&login);
	if (challenge_read(input, name.repository, &why, &location) == ERR_NONE) {
		check_location(&location);
		REQUIRE(strstr(location.target, "scope=repository:library/a:pull"));
	}
}
