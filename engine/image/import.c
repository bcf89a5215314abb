#include "image/import.h"

#include "base/files.h"
#include "image/assemble.h"
#include "image/pack.h"
#include "image/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define OCI_MARK "oci-layout"
#define SAVED_MANIFEST "manifest.json"
#define UNPACKED "unpacked"

enum { FOLDER = O_RDONLY | O_DIRECTORY | O_CLOEXEC };

struct import {
	struct image_source source; /* first, so that it leads back here */
	struct staging *staging;
	const struct reference *name;
	int folder;
	char *digest;
};

/* An archive's links, such as those between equal layers, are followed only inside it. */
static err_t open_member(const struct import *import, const char *path, struct why *why, int *out)
{
	*out = tree_open_file_within(import->folder, path);
	if (*out < 0)
		return FAIL(why, ERR_SYNTAX, "cannot read its \"%.200s\": %s", path,
			    strerror(errno));
	return ERR_NONE;
}

static err_t read_member(const struct import *import, const char *path, struct why *why,
			 struct buf *out)
{
	AUTO_FD int file = -1;

	TRY(open_member(import, path, why, &file));
	if (fd_read_all(file, METADATA_MAX_BYTES, out) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX, "cannot read its \"%.200s\": %s", path,
			    strerror(errno));
	return ERR_NONE;
}

static err_t fetch_blob(struct image_source *self, const struct descriptor *object,
			UNUSED bool is_manifest, struct why *why, int *out)
{
	char path[PATH_MAX];

	(void)snprintf(path, sizeof path, "blobs/sha256/%s", IMAGE_CACHE_FOLDER_OF(object->digest));
	return open_member((const struct import *)self, path, why, out);
}

static err_t import_layout(struct import *import, struct why *why)
{
	AUTO_BUF struct buf index = { 0 };

	TRY(read_member(import, "index.json", why, &index));
	return image_assemble(&import->source, buf_view(&index), import->name, import->staging, why,
			      import->digest);
}

/* Before Docker 25 there is no manifest, so the configuration's digest names the image. */
static err_t import_saved(struct import *import, struct why *why)
{
	AUTO_BUF struct buf listing = { 0 };
	AUTO_BUF struct buf text = { 0 };
	AUTO_STRINGS struct strings paths = { 0 };
	AUTO_IMAGE_CONFIG struct image_config config = { 0 };

	TRY(read_member(import, SAVED_MANIFEST, why, &listing));
	TRY(saved_manifest_read(buf_view(&listing), import->name, why, &paths));
	TRY(read_member(import, paths.items[0], why, &text));
	TRY(image_config_read(buf_view(&text), why, &config));
	if (config.layers.count != paths.count - 1)
		return FAIL(why, ERR_SYNTAX, "it has %zu layers, its configuration %zu",
			    paths.count - 1, config.layers.count);
	for (size_t i = 0; i < config.layers.count; i++) {
		AUTO_FD int file = -1;

		TRY(open_member(import, paths.items[i + 1], why, &file));
		TRY(image_add_layer(import->staging, file, &config, i, why));
	}
	image_digest_format(digest_of(buf_view(&text)), import->digest);
	return staging_publish(import->staging, import->digest, &config.variables, why);
}

static bool has(int folder, const char *name)
{
	return faccessat(folder, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool is_root(int folder)
{
	return !has(folder, OCI_MARK) &&
	       (!has(folder, SAVED_MANIFEST) || has(folder, "usr") || has(folder, "bin"));
}

static err_t publish_root(const struct import *import, struct why *why)
{
	const struct strings no_variables = { 0 };

	if (import->staging->budget.entries == 0)
		return FAIL(why, ERR_SYNTAX, "it is empty");
	return staging_publish(import->staging, import->digest, &no_variables, why);
}

static err_t import_folder(struct import *import, struct why *why)
{
	struct staging *staging = import->staging;
	AUTO_FD int archive = -1;

	if (!is_root(import->folder))
		return has(import->folder, OCI_MARK) ? import_layout(import, why)
						     : import_saved(import, why);
	/* By way of an archive, so that it meets the same rules as a layer, and has a digest. */
	TRY(staging_scratch_file(staging, why, &archive));
	TRY(pack_folder(import->folder, staging->work.cache, staging->budget.max_bytes, archive,
			why));
	TRY(unpack(archive, UNPACK_TAR, staging->folder, &staging->budget, why, import->digest));
	return publish_root(import, why);
}

static err_t import_archive(struct import *import, int archive, struct why *why)
{
	struct staging *staging = import->staging;
	struct unpack_budget budget = staging->budget;
	AUTO_FD int jail = tree_make_private(staging->work.fd, UNPACKED);

	if (jail < 0)
		return FAIL_SYS(why, "cannot make a folder among the images");
	TRY(unpack(archive, UNPACK_TAR, jail, &budget, why, import->digest));

	AUTO_FD int folder = openat(jail, IMAGE_CACHE_ROOT, FOLDER | O_NOFOLLOW);

	if (folder < 0)
		return FAIL_SYS(why, "cannot open what was unpacked");
	import->folder = folder;
	if (!is_root(folder))
		return import_folder(import, why);
	if (renameat(jail, IMAGE_CACHE_ROOT, staging->folder, IMAGE_CACHE_ROOT) < 0)
		return FAIL_SYS(why, "cannot store the image");
	staging->budget = budget;
	return publish_root(import, why);
}

static err_t import_path(struct import *import, const char *path, struct why *why)
{
	AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return FAIL(why, ERR_REFUSED, "%s", strerror(errno));
	if (S_ISREG(status.st_mode))
		return import_archive(import, fd, why);
	if (!S_ISDIR(status.st_mode))
		return FAIL(why, ERR_REFUSED, "it is neither a file nor a folder; save it first");
	import->folder = fd;
	return import_folder(import, why);
}

err_t image_import(int cache, const char *path, const struct reference *name,
		   struct unpack_budget budget, struct why *why, char digest[IMAGE_DIGEST_SIZE])
{
	AUTO_STAGING struct staging staging = NO_STAGING;
	struct import import = {
		.source.fetch = fetch_blob, .staging = &staging, .name = name, .digest = digest
	};

	TRY(staging_begin(cache, budget, why, &staging));

	const err_t err = import_path(&import, path, why);

	return err == ERR_NONE ? ERR_NONE
			       : FAIL(why, err, "cannot import %.200s: %s", path, why->text);
}
