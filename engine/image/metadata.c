#include "image/metadata.h"

#include "wire/json.h"

enum { MAX_LISTED_BYTES = 300 };

/* Up to here, a double holds every whole number. */
#define MAX_SIZE ((1ULL << 53) - 1)

static err_t parse(struct cursor text, const char *what, struct why *why, cJSON **out)
{
	if (text.left > METADATA_MAX_BYTES)
		return FAIL(why, ERR_LIMIT, "the %s is larger than %d MiB", what,
			    METADATA_MAX_BYTES >> 20);
	if (json_read(text, why, out) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX, "the %s is %s", what, why->text);
	return ERR_NONE;
}

/* Empty if it is missing. */
static const char *text_of(const cJSON *object, const char *key)
{
	const cJSON *item = json_member(object, key);

	return cJSON_IsString(item) ? item->valuestring : item ? "(malformed)" : "";
}

static const cJSON *first_of(const cJSON *array)
{
	return array && cJSON_IsArray(array) ? array->child : NULL;
}

static err_t read_descriptor(const cJSON *object, struct why *why, struct descriptor *out)
{
	const char *digest = text_of(object, "digest");

	if (!image_digest_is_valid(digest))
		return FAIL(why, ERR_SYNTAX, "the manifest has \"%.80s\" for a SHA-256 digest",
			    digest);
	if (!json_whole(json_member(object, "size"), MAX_SIZE, &out->bytes))
		return FAIL(why, ERR_SYNTAX, "the manifest gives no size for %s", digest);
	memcpy(out->digest, digest, IMAGE_DIGEST_SIZE);
	return ERR_NONE;
}

static bool is_index_type(const char *type)
{
	return !strcmp(type, TYPE_OCI_INDEX) || !strcmp(type, TYPE_DOCKER_INDEX);
}

static bool is_manifest_type(const char *type)
{
	return !strcmp(type, TYPE_OCI_MANIFEST) || !strcmp(type, TYPE_DOCKER_MANIFEST);
}

static bool is_for_this_machine(const cJSON *platform)
{
	return !strcmp(text_of(platform, "os"), "linux") &&
	       !strcmp(text_of(platform, "architecture"), IMAGE_ARCHITECTURE);
}

static bool suits(const cJSON *entry)
{
	const char *type = text_of(entry, "mediaType");
	const cJSON *platform = json_member(entry, "platform");
	const char *variant = text_of(platform, "variant");

	return (is_index_type(type) || is_manifest_type(type)) &&
	       (!platform ||
		(is_for_this_machine(platform) && (!*variant || !strcmp(variant, IMAGE_VARIANT))));
}

static bool spells(const char *text, const struct reference *name)
{
	struct reference theirs;
	struct why unused;

	return reference_parse(text, &unused, &theirs) == ERR_NONE &&
	       !strcmp(theirs.text, name->text);
}

static const char *label_of(const cJSON *entry)
{
	const cJSON *annotations = json_member(entry, "annotations");
	const char *full = text_of(annotations, "io.containerd.image.name");

	return *full ? full : text_of(annotations, "org.opencontainers.image.ref.name");
}

static void add_listed(struct buf *list, const char *text)
{
	if (*text && list->len < MAX_LISTED_BYTES)
		buf_addf(list, "%s%.100s", list->len ? ", " : "", text);
}

static err_t ambiguous(const struct buf *names, struct why *why)
{
	return FAIL(why, ERR_REFUSED, "it holds several images; pick one with --name: %s",
		    buf_text(names));
}

static err_t none_suits(const cJSON *entries, struct why *why)
{
	AUTO_BUF struct buf others = { 0 };

	for (const cJSON *entry = first_of(entries); entry; entry = entry->next) {
		const cJSON *platform = json_member(entry, "platform");
		const char *variant = text_of(platform, "variant");
		AUTO_BUF struct buf one = { 0 };

		buf_addf(&one, "%s/%s%s%s", text_of(platform, "os"),
			 text_of(platform, "architecture"), *variant ? "/" : "", variant);
		if (platform)
			add_listed(&others, buf_text(&one));
	}
	return FAIL(why, ERR_REFUSED, "there is no image for linux/" IMAGE_ARCHITECTURE "%s%s",
		    others.len ? ", only for " : "", buf_text(&others));
}

static err_t read_index(const cJSON *entries, const struct reference *name, struct why *why,
			struct descriptor *out)
{
	AUTO_BUF struct buf labels = { 0 };
	const cJSON *first = NULL;
	bool several = false;

	for (const cJSON *entry = first_of(entries); entry; entry = entry->next) {
		const char *label = label_of(entry);

		if (!suits(entry))
			continue;
		if (!name || !strcmp(label, name->tag) || spells(label, name))
			return read_descriptor(entry, why, out);
		first = first ? first : entry;
		several |=
			*label && strcmp(text_of(first, "digest"), text_of(entry, "digest")) != 0;
		add_listed(&labels, label);
	}
	if (several)
		return ambiguous(&labels, why);
	return first ? read_descriptor(first, why, out) : none_suits(entries, why);
}

/* Foreign layers come from an address that the manifest chooses, and are left out here. */
static bool is_layer_type(const char *type)
{
	struct cursor rest = cursor_of_text(type);

	if (cursor_eat(&rest, "application/vnd.oci.image.layer.v1.tar"))
		return rest.left == 0 || cursor_is(rest, "+gzip") || cursor_is(rest, "+zstd");
	return cursor_eat(&rest, "application/vnd.docker.image.rootfs.diff.tar") &&
	       (rest.left == 0 || cursor_is(rest, ".gzip") || cursor_is(rest, ".zstd"));
}

static err_t read_layers(const cJSON *json, struct why *why, struct manifest *out)
{
	const cJSON *config = json_member(json, "config"), *layers = json_member(json, "layers");
	const char *type = text_of(config, "mediaType");

	if (strcmp(type, "application/vnd.oci.image.config.v1+json") != 0 &&
	    strcmp(type, "application/vnd.docker.container.image.v1+json") != 0)
		return FAIL(why, ERR_REFUSED, "it is no container image, but \"%.100s\"", type);
	TRY(read_descriptor(config, why, &out->config));
	if (!first_of(layers))
		return FAIL(why, ERR_SYNTAX, "the manifest lists no layers");
	for (const cJSON *layer = layers->child; layer; layer = layer->next) {
		if (out->layer_count == IMAGE_MAX_LAYERS)
			return FAIL(why, ERR_LIMIT, "it has more than %d layers", IMAGE_MAX_LAYERS);
		if (!is_layer_type(text_of(layer, "mediaType")))
			return FAIL(why, ERR_REFUSED, "layers of type \"%.100s\" are not supported",
				    text_of(layer, "mediaType"));
		TRY(read_descriptor(layer, why, &out->layers[out->layer_count++]));
	}
	return ERR_NONE;
}

err_t manifest_read(struct cursor text, const struct reference *name, struct why *why,
		    struct manifest *out)
{
	AUTO_JSON cJSON *json = NULL;

	TRY(parse(text, "manifest", why, &json));

	const cJSON *version = json_member(json, "schemaVersion"),
		    *entries = json_member(json, "manifests");
	const char *type = text_of(json, "mediaType");

	if (!cJSON_IsNumber(version) || version->valuedouble != 2)
		return FAIL(why, ERR_REFUSED, "the manifest is not of schema version 2");
	/* CVE-2021-41190: one digest would name different images for different readers. */
	if (entries ? json_member(json, "layers") || json_member(json, "config") ||
			      (*type && !is_index_type(type))
		    : *type && !is_manifest_type(type))
		return FAIL(why, ERR_SYNTAX, "it is not plainly either a manifest or an index");
	*out = (struct manifest){ .is_index = entries != NULL };
	return entries ? read_index(entries, name, why, &out->chosen) : read_layers(json, why, out);
}

static err_t read_strings(const cJSON *array, const char *what, struct why *why,
			  struct strings *out)
{
	if (array && !cJSON_IsArray(array) && !cJSON_IsNull(array))
		return FAIL(why, ERR_SYNTAX, "the image's %s is no list", what);
	for (const cJSON *item = first_of(array); item; item = item->next) {
		if (!cJSON_IsString(item))
			return FAIL(why, ERR_SYNTAX, "the image's %s holds more than text", what);
		if (strings_add(out, item->valuestring) != ERR_NONE)
			return FAIL_MEMORY(why);
	}
	return ERR_NONE;
}

static err_t check_variables(struct strings *variables, struct why *why)
{
	size_t bytes = 0;

	for (size_t i = 0; i < variables->count; i++)
		bytes += strlen(variables->items[i]) + 1;
	if (bytes > IMAGE_MAX_VARIABLES_BYTES)
		return FAIL(why, ERR_LIMIT, "the image's variables take more than %d KiB",
			    IMAGE_MAX_VARIABLES_BYTES >> 10);
	for (size_t i = variables->count; i-- > 0;)
		if (!strchr(variables->items[i], '=') || variables->items[i][0] == '=')
			strings_remove(variables, i);
	return ERR_NONE;
}

err_t image_config_read(struct cursor text, struct why *why, struct image_config *out)
{
	AUTO_JSON cJSON *json = NULL;

	TRY(parse(text, "image's configuration", why, &json));
	if (!is_for_this_machine(json))
		return FAIL(why, ERR_REFUSED,
			    "the image is for %.40s/%.40s, and this is linux/" IMAGE_ARCHITECTURE,
			    text_of(json, "os"), text_of(json, "architecture"));
	TRY(read_strings(json_member(json_member(json, "config"), "Env"), "Env", why,
			 &out->variables));
	TRY(check_variables(&out->variables, why));
	TRY(read_strings(json_member(json_member(json, "rootfs"), "diff_ids"), "diff_ids", why,
			 &out->layers));
	if (out->layers.count == 0 || out->layers.count > IMAGE_MAX_LAYERS)
		return FAIL(why, ERR_LIMIT, "an image must have 1 to %d layers", IMAGE_MAX_LAYERS);
	for (size_t i = 0; i < out->layers.count; i++)
		if (!image_digest_is_valid(out->layers.items[i]))
			return FAIL(why, ERR_SYNTAX, "the image's diff_ids are no SHA-256 digests");
	return ERR_NONE;
}

void image_config_fini(struct image_config *config)
{
	strings_fini(&config->variables);
	strings_fini(&config->layers);
}

static err_t choose_saved(const cJSON *images, const struct reference *name, struct why *why,
			  const cJSON **out)
{
	AUTO_BUF struct buf tags = { 0 };

	for (*out = first_of(images); *out; *out = (*out)->next) {
		for (const cJSON *tag = first_of(json_member(*out, "RepoTags")); tag;
		     tag = tag->next) {
			if (!cJSON_IsString(tag))
				continue;
			if (spells(tag->valuestring, name))
				return ERR_NONE;
			add_listed(&tags, tag->valuestring);
		}
	}
	*out = first_of(images);
	if (!*out)
		return FAIL(why, ERR_SYNTAX, "manifest.json lists no image");
	return (*out)->next ? ambiguous(&tags, why) : ERR_NONE;
}

err_t saved_manifest_read(struct cursor text, const struct reference *name, struct why *why,
			  struct strings *paths)
{
	AUTO_JSON cJSON *json = NULL;
	const cJSON *image;

	TRY(parse(text, "archive's manifest.json", why, &json));
	TRY(choose_saved(json, name, why, &image));
	if (strings_add(paths, text_of(image, "Config")) != ERR_NONE)
		return FAIL_MEMORY(why);
	return read_strings(json_member(image, "Layers"), "Layers", why, paths);
}

err_t token_read(struct cursor text, struct why *why, struct buf *out)
{
	AUTO_JSON cJSON *json = NULL;

	TRY(parse(text, "token server's reply", why, &json));

	const cJSON *item = json_member(json, *text_of(json, "token") ? "token" : "access_token");
	const char *token = cJSON_IsString(item) ? item->valuestring : "";
	size_t len = 0;

	while (token[len] > ' ' && token[len] <= '~')
		len++;
	if (len == 0 || token[len] || len > TOKEN_MAX_BYTES)
		return FAIL(why, ERR_SYNTAX, "the token server sent no usable token");
	buf_add_text(out, token);
	return buf_status(out) == ERR_NONE ? ERR_NONE : FAIL_MEMORY(why);
}

void registry_error_read(struct cursor text, struct buf *out)
{
	AUTO_JSON cJSON *json = NULL;
	struct why unused;

	if (parse(text, "reply", &unused, &json) == ERR_NONE)
		buf_addf(out, "%.200s", text_of(first_of(json_member(json, "errors")), "message"));
}
