#include "image/store.h"

#include "base/child.h"
#include "base/replace.h"
#include "image/cache.h"
#include "image/helper.h"
#include "record/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#define DISK "root.squashfs"
#define DISK_IN_PART DISK ".part"

enum { MAX_VARIABLES_BYTES = 8 << 20 };

static err_t read_variables(int folder, struct strings *out)
{
	AUTO_BUF struct buf bytes = { 0 };

	TRY(fd_read_file(folder, IMAGE_CACHE_VARIABLES, MAX_VARIABLES_BYTES, &bytes));

	struct cursor in = buf_view(&bytes);

	return strings_get(&in, out);
}

err_t image_open(const char *state_folder, const char *name, struct why *why, struct image *out)
{
	AUTO_FD int cache = -1;
	AUTO_IMAGE struct image image = { 0 };

	TRY(image_cache_open(state_folder, why, &cache));
	TRY(image_cache_hold(cache, name, why, image.digest, &image.folder_fd));
	if (snprintf(image.root, PATH_MAX, "%s/" IMAGE_CACHE "/%s/" IMAGE_CACHE_ROOT, state_folder,
		     IMAGE_CACHE_FOLDER_OF(image.digest)) >= PATH_MAX - (int)sizeof DISK_IN_PART)
		return FAIL(why, ERR_LIMIT, "the state folder's path is too long");
	if (read_variables(image.folder_fd, &image.variables) != ERR_NONE)
		return FAIL(why, ERR_SYS, "the image %s is damaged; `postern image rm` removes it",
			    name);
	*out = image;
	memset(&image, 0, sizeof image);
	return ERR_NONE;
}

void image_close(struct image *image)
{
	if (*image->root)
		fd_drop(&image->folder_fd);
	strings_fini(&image->variables);
	*image->root = '\0';
}

static void path_beside_root(const struct image *image, const char *name, char out[PATH_MAX])
{
	(void)snprintf(out, PATH_MAX, "%.*s%s",
		       (int)(strlen(image->root) - strlen(IMAGE_CACHE_ROOT)), image->root, name);
}

/* Of the guest kernel's decompressors, LZ4 takes the least work. */
static err_t build_disk(const struct image *image, struct why *why)
{
	AUTO_BUF struct buf unused = { 0 };
	char part[PATH_MAX];
	const char *const argv[] = { "mksquashfs",     image->root, part,         "-noappend",
				     "-comp",          "lz4",       "-no-xattrs", "-no-progress",
				     "-exit-on-error", NULL };

	path_beside_root(image, DISK_IN_PART, part);
	/* A builder whose Postern was killed may still be writing to the old one. */
	(void)unlink(part);
	TRY(helper_run(argv, "squashfs-tools", -1, why, &unused));

	AUTO_REPLACEMENT struct replacement disk = { image->folder_fd,
						     open(part, O_RDONLY | O_CLOEXEC), DISK,
						     DISK_IN_PART };

	if (disk.fd < 0 || replacement_commit(&disk, true) != ERR_NONE)
		return FAIL_SYS(why, "cannot store the image's disk");
	return ERR_NONE;
}

err_t image_disk(const struct image *image, struct why *why, char out[PATH_MAX])
{
	/* Any file of the image's will do for the builders' lock; the folder's own is taken. */
	AUTO_FD int guard = openat(image->folder_fd, IMAGE_CACHE_VARIABLES, O_RDONLY | O_CLOEXEC);

	if (guard < 0 || files_lock_within(guard, LOCK_EX, CHILD_IMAGE_MS) != ERR_NONE)
		return FAIL_SYS(why, "cannot lock the image's disk");
	if (faccessat(image->folder_fd, DISK, F_OK, 0) < 0)
		TRY(build_disk(image, why));
	path_beside_root(image, DISK, out);
	return ERR_NONE;
}

static bool kernel_file(const char *folder, const char *version, const char *name,
			char out[PATH_MAX])
{
	return snprintf(out, PATH_MAX, "%s/" IMAGE_CACHE "/" IMAGE_CACHE_KERNELS "/%s/%s", folder,
			version, name) < PATH_MAX &&
	       access(out, R_OK) == 0;
}

err_t image_kernel_find(const char *state_folder, struct why *why, struct image_kernel *out)
{
	struct image_kernel found = { 0 };
	char link[PATH_MAX];

	(void)snprintf(link, sizeof link,
		       "%s/" IMAGE_CACHE "/" IMAGE_CACHE_KERNELS "/" IMAGE_CACHE_CURRENT,
		       state_folder);
	if (readlink(link, found.version, sizeof found.version - 1) < 0 ||
	    !kernel_file(state_folder, found.version, IMAGE_CACHE_KERNEL, found.kernel) ||
	    !kernel_file(state_folder, found.version, IMAGE_CACHE_KERNEL_MODULES, found.modules))
		return FAIL(
			why, ERR_REFUSED,
			"there is no guest kernel yet; run `postern image kernel` once, or give "
			"your own with --kernel");
	if (!kernel_file(state_folder, found.version, IMAGE_CACHE_KERNEL_ELF, found.elf))
		*found.elf = '\0';
	*out = found;
	return ERR_NONE;
}
