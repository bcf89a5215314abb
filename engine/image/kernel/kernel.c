#include "image/kernel/kernel.h"

#include "base/files.h"
#include "base/tree.h"
#include "image/cache.h"
#include "image/unpack.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* In the work folder. */
#define DOWNLOADS "downloads"
#define PARTS "parts"
#define FILES "files"
#define RESULT "result"

enum { MAX_KERNEL_BYTES = 256 << 20, FOLDER = O_RDONLY | O_DIRECTORY | O_CLOEXEC };
/* Documentation/arch/x86/boot.rst */
enum { SETUP_SECTORS_AT = 0x1f1, MAGIC_AT = 0x202, PAYLOAD_AT = 0x248, SECTOR_BYTES = 512 };

static err_t unpack_in(const struct work *work, const char *name, int archive,
		       enum unpack_kind kind, struct why *why)
{
	struct unpack_budget budget = UNPACK_DEFAULT_BUDGET;
	AUTO_FD int jail = tree_make_private(work->fd, name);
	char unused[IMAGE_DIGEST_SIZE];

	if (jail < 0)
		return FAIL_SYS(why, "cannot make a folder among the images");
	return unpack(archive, kind, jail, &budget, why, unused);
}

static err_t unpack_package(const struct work *work, int package, struct why *why)
{
	static const char *const members[] = { "data.tar.xz", "data.tar.zst", "data.tar.gz",
					       "data.tar" };

	if (tree_remove(work->fd, PARTS) != ERR_NONE)
		return FAIL_SYS(why, "cannot clear a folder among the images");
	TRY(unpack_in(work, PARTS, package, UNPACK_DEB, why));

	AUTO_FD int parts = openat(work->fd, PARTS "/" IMAGE_CACHE_ROOT, FOLDER);

	for (size_t i = 0; i < COUNT_OF(members); i++) {
		AUTO_FD int data = tree_open_file_within(parts, members[i]);

		if (data >= 0)
			return unpack_in(work, FILES, data, UNPACK_TAR, why);
	}
	return FAIL(why, ERR_SYNTAX, "it is no Debian package");
}

static err_t add_package(const struct work *work, int dir, const char *path, struct why *why)
{
	AUTO_FD int fd = openat(dir, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	const err_t err = fd < 0 ? FAIL(why, ERR_REFUSED, "%s", strerror(errno))
				 : unpack_package(work, fd, why);

	return err == ERR_NONE ? ERR_NONE : FAIL(why, err, "%s: %s", path, why->text);
}

static err_t add_packages(const struct work *work, int dir, const char *path, struct why *why)
{
	AUTO_FD int folder = openat(dir, path, FOLDER);
	AUTO_STRINGS struct strings names = { 0 };

	if (folder < 0)
		return add_package(work, dir, path, why);
	if (tree_list_names(folder, ".", &names) != ERR_NONE)
		return FAIL_SYS(why, "cannot list %s", path);
	for (size_t i = 0; i < names.count; i++) {
		const char *ending = strrchr(names.items[i], '.');

		if (ending && !strcmp(ending, ".deb"))
			TRY(add_package(work, folder, names.items[i], why));
	}
	return ERR_NONE;
}

static err_t open_modules(int root, struct why *why, char version[NAME_MAX + 1], int *out)
{
	AUTO_FD int all = tree_open_within(root, "usr/lib/modules", FOLDER);
	AUTO_STRINGS struct strings versions = { 0 };

	if (all < 0)
		all = tree_open_within(root, "lib/modules", FOLDER);
	if (all < 0 || tree_list_names(all, ".", &versions) != ERR_NONE || versions.count != 1 ||
	    !strcmp(versions.items[0], IMAGE_CACHE_CURRENT))
		return FAIL(
			why, ERR_SYNTAX,
			"the packages must hold one kernel and its modules; on Ubuntu, give both "
			"linux-image-VERSION and linux-modules-VERSION");
	(void)snprintf(version, NAME_MAX + 1, "%s", versions.items[0]);
	*out = tree_open_within(all, version, FOLDER);
	return *out < 0 ? FAIL_SYS(why, "cannot open the modules of %s", version) : ERR_NONE;
}

static err_t number_at(struct cursor bytes, size_t offset, size_t width, size_t *out)
{
	struct cursor field;

	TRY(cursor_skip(&bytes, offset));
	TRY(cursor_take(&bytes, width, &field));
	for (*out = 0; width > 0; width--)
		*out = *out << 8 | field.at[width - 1];
	return ERR_NONE;
}

/* The compressed ELF file in a bzImage, less the four bytes of its length at the end. */
static err_t find_payload(struct cursor kernel, struct cursor *out)
{
	struct cursor magic = kernel;
	size_t sectors, offset, len;

	TRY(cursor_skip(&magic, MAGIC_AT));
	TRY(number_at(kernel, SETUP_SECTORS_AT, 1, &sectors));
	TRY(number_at(kernel, PAYLOAD_AT, 4, &offset));
	TRY(number_at(kernel, PAYLOAD_AT + 4, 4, &len));
	if (!cursor_eat(&magic, "HdrS") || len < 4)
		return ERR_SYNTAX;
	TRY(cursor_skip(&kernel, (sectors + 1) * SECTOR_BYTES + offset));
	return cursor_take(&kernel, len - 4, out);
}

/* Firecracker boots only this form. A kernel that has none still serves QEMU. */
static err_t write_elf(int result, struct cursor kernel)
{
	AUTO_BUF struct buf elf = { 0 };
	struct cursor payload;
	struct why unused;

	if (find_payload(kernel, &payload) || kernel_decompress(payload, &unused, &elf))
		return ERR_NONE;
	payload = buf_view(&elf);
	return cursor_eat(&payload, "\177ELF")
		       ? tree_write(result, IMAGE_CACHE_KERNEL_ELF, buf_view(&elf))
		       : ERR_NONE;
}

static err_t extract(const struct work *work, struct why *why, char version[NAME_MAX + 1])
{
	AUTO_FD int root = openat(work->fd, FILES "/" IMAGE_CACHE_ROOT, FOLDER);
	AUTO_FD int modules = -1;
	AUTO_BUF struct buf kernel = { 0 };
	AUTO_BUF struct buf archive = { 0 };
	char path[PATH_MAX];

	TRY(open_modules(root, why, version, &modules));
	(void)snprintf(path, sizeof path, "boot/vmlinuz-%s", version);
	if (tree_read_within(modules, "vmlinuz", MAX_KERNEL_BYTES, &kernel) != ERR_NONE &&
	    tree_read_within(root, path, MAX_KERNEL_BYTES, &kernel) != ERR_NONE)
		return FAIL(why, ERR_SYNTAX,
			    "the packages hold no vmlinuz; add linux-image-%s, or linux-binary-%s "
			    "where there is one",
			    version, version);
	TRY(kernel_pack_modules(modules, why, &archive));

	AUTO_FD int result = tree_make_private(work->fd, RESULT);

	if (result < 0 || tree_write(result, IMAGE_CACHE_KERNEL, buf_view(&kernel)) ||
	    tree_write(result, IMAGE_CACHE_KERNEL_MODULES, buf_view(&archive)) ||
	    write_elf(result, buf_view(&kernel)) || tree_remove(work->fd, FILES))
		return FAIL_SYS(why, "cannot store the kernel");
	return ERR_NONE;
}

/* A version that is there already is swapped out, since packages are updated under one name. */
static err_t publish(const struct work *work, const char *version, struct why *why)
{
	char place[PATH_MAX];

	(void)snprintf(place, sizeof place, IMAGE_CACHE_KERNELS "/%s", version);
	if (tree_make(work->cache, IMAGE_CACHE_KERNELS, S_IRWXU) != ERR_NONE)
		return FAIL_SYS(why, "cannot store the kernel");
	TRY(work_publish(work, RESULT, place, why));
	if (renameat2(work->fd, RESULT, work->cache, place, RENAME_EXCHANGE) < 0 && errno != ENOENT)
		return FAIL_SYS(why, "cannot replace the kernel %s", version);
	return work_link(work, version, IMAGE_CACHE_KERNELS "/" IMAGE_CACHE_CURRENT, why);
}

err_t kernel_prepare(int cache, const struct strings *from, struct why *why,
		     char version[NAME_MAX + 1])
{
	AUTO_WORK struct work work = NO_WORK;

	TRY(work_begin(cache, why, &work));
	if (from->count == 0) {
		AUTO_FD int downloads = tree_make_private(work.fd, DOWNLOADS);

		if (downloads < 0)
			return FAIL_SYS(why, "cannot make a folder among the images");
		TRY(kernel_download(downloads, why));
		TRY(add_packages(&work, downloads, ".", why));
	}
	for (size_t i = 0; i < from->count; i++)
		TRY(add_packages(&work, AT_FDCWD, from->items[i], why));
	TRY(extract(&work, why, version));
	return publish(&work, version, why);
}
