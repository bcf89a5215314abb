#include "image/assemble.h"

#include "image/stream.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum { MAX_INDEX_DEPTH = 4 };

static err_t fetch_checked(struct image_source *source, const struct descriptor *object,
			   bool is_manifest, struct why *why, int *out)
{
	AUTO_FD int file = -1;
	struct descriptor found;

	TRY(source->fetch(source, object, is_manifest, why, &file));

	const off_t size = lseek(file, 0, SEEK_END);

	if (size >= 0 && (uint64_t)size != object->bytes)
		return FAIL(why, ERR_SYNTAX, "%s should have %" PRIu64 " bytes, but has %jd",
			    object->digest, object->bytes, (intmax_t)size);
	if (image_digest_of_file(file, found.digest, &found.bytes) || lseek(file, 0, SEEK_SET) < 0)
		return FAIL_SYS(why, "cannot read %s", object->digest);
	if (strcmp(found.digest, object->digest) != 0)
		return FAIL(why, ERR_SYNTAX, "%s was damaged or replaced: its digest is %s",
			    object->digest, found.digest);
	*out = fd_move(&file);
	return ERR_NONE;
}

static err_t fetch_text(struct image_source *source, const struct descriptor *object,
			bool is_manifest, struct why *why, struct buf *out)
{
	AUTO_FD int file = -1;

	if (object->bytes > METADATA_MAX_BYTES)
		return FAIL(why, ERR_LIMIT, "a manifest or configuration is larger than %d MiB",
			    METADATA_MAX_BYTES >> 20);
	TRY(fetch_checked(source, object, is_manifest, why, &file));
	if (fd_read_all(file, METADATA_MAX_BYTES, out) != ERR_NONE)
		return FAIL_SYS(why, "cannot read %s", object->digest);
	return ERR_NONE;
}

static err_t find_manifest(struct image_source *source, struct cursor top,
			   const struct reference *name, struct why *why, struct manifest *out,
			   char digest[IMAGE_DIGEST_SIZE])
{
	image_digest_format(digest_of(top), digest);
	TRY(manifest_read(top, name, why, out));
	for (unsigned depth = 0; out->is_index; depth++) {
		AUTO_BUF struct buf text = { 0 };

		if (depth == MAX_INDEX_DEPTH)
			return FAIL(why, ERR_LIMIT, "its indexes are nested more than %d deep",
				    MAX_INDEX_DEPTH);
		memcpy(digest, out->chosen.digest, IMAGE_DIGEST_SIZE);
		TRY(fetch_text(source, &out->chosen, true, why, &text));
		TRY(manifest_read(buf_view(&text), NULL, why, out));
	}
	return ERR_NONE;
}

err_t image_add_layer(struct staging *staging, int file, const struct image_config *config,
		      size_t index, struct why *why)
{
	char found[IMAGE_DIGEST_SIZE];
	const err_t err = unpack(file, UNPACK_LAYER, staging->folder, &staging->budget, why, found);

	if (err != ERR_NONE)
		return FAIL(why, err, "layer %zu: %s", index + 1, why->text);
	if (strcmp(found, config->layers.items[index]) != 0)
		return FAIL(why, ERR_SYNTAX,
			    "layer %zu unpacks to %s, but the image's configuration says %s",
			    index + 1, found, config->layers.items[index]);
	return ERR_NONE;
}

static err_t check_layers(const struct manifest *manifest, const struct image_config *config,
			  uint64_t max_bytes, struct why *why)
{
	uint64_t bytes = 0;

	if (config->layers.count != manifest->layer_count)
		return FAIL(why, ERR_SYNTAX, "the manifest has %zu layers, the configuration %zu",
			    manifest->layer_count, config->layers.count);
	for (size_t i = 0; i < manifest->layer_count; i++)
		bytes += manifest->layers[i].bytes;
	if (bytes > max_bytes)
		return FAIL(why, ERR_LIMIT,
			    "its layers take more than %" PRIu64
			    " bytes; --max-bytes raises the limit",
			    max_bytes);
	return ERR_NONE;
}

static err_t build(struct image_source *source, const struct manifest *manifest, const char *digest,
		   struct staging *staging, struct why *why)
{
	AUTO_IMAGE_CONFIG struct image_config config = { 0 };
	AUTO_BUF struct buf text = { 0 };

	TRY(fetch_text(source, &manifest->config, false, why, &text));
	TRY(image_config_read(buf_view(&text), why, &config));
	TRY(check_layers(manifest, &config, staging->budget.max_bytes, why));
	for (size_t i = 0; i < manifest->layer_count; i++) {
		AUTO_FD int file = -1;

		(void)snprintf(source->label, sizeof source->label, "layer %zu of %zu", i + 1,
			       manifest->layer_count);
		TRY(fetch_checked(source, &manifest->layers[i], false, why, &file));
		TRY(image_add_layer(staging, file, &config, i, why));
	}
	return staging_publish(staging, digest, &config.variables, why);
}

err_t image_assemble(struct image_source *source, struct cursor top, const struct reference *name,
		     struct staging *staging, struct why *why, char digest[IMAGE_DIGEST_SIZE])
{
	struct manifest manifest;
	bool cached;

	TRY(find_manifest(source, top, name, why, &manifest, digest));
	TRY(staging_claim(staging, digest, why, &cached));
	return cached ? ERR_NONE : build(source, &manifest, digest, staging, why);
}
