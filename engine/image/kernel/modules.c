#include "base/files.h"
#include "image/kernel/kernel.h"
#include "image/stream.h"
#include "wire/cpio.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

enum { MAX_BYTES = 256 << 20, MAX_MODULES = 99, MAX_DEPTH = 16 };

/* What the guest needs, unless it is built in. Their own dependencies are found. */
static const char *const needed[] = {
	"virtio_mmio", "virtio_blk", "virtio_console", "overlay",
	"squashfs",    "ext4",       "nf_tables",      "nft_tproxy",
};
/* ext4 and nf_tables ask for it by its algorithm's name, so nothing depends on it. */
#define CHECKSUM "crc32c_generic"
#define VSOCK "vmw_vsock_virtio_transport"

struct packing {
	int folder;
	struct buf order, built_in; /* the kernel's lists, a path on each line */
	struct strings seen;
	const char *prefix;
	unsigned count;
	struct buf *out;
	struct why *why;
};

err_t kernel_decompress(struct cursor bytes, struct why *why, struct buf *out)
{
	AUTO_STREAM struct stream stream = { 0 };
	struct cursor piece;

	TRY(stream_open_bytes(bytes, why, &stream));
	do {
		TRY(stream_read(&stream, why, &piece));
		if (stream.bytes > MAX_BYTES)
			return FAIL(why, ERR_LIMIT, "it is larger than %d MiB", MAX_BYTES >> 20);
		buf_add_cursor(out, piece);
	} while (piece.left > 0);
	return buf_status(out) == ERR_NONE ? ERR_NONE : FAIL_MEMORY(why);
}

/* A module's name has "_" where its file's may have "-". */
static void normalise(char *name)
{
	while ((name = strchr(name, '-')))
		*name = '_';
}

static bool find(const struct buf *list, const char *name, char path[PATH_MAX])
{
	struct cursor lines = buf_view(list), line;

	while (cursor_until(&lines, '\n', &line) == ERR_NONE) {
		char base[PATH_MAX];

		if (cursor_to_text(line, PATH_MAX, path) != ERR_NONE)
			continue;

		const char *file = basename(path);

		(void)snprintf(base, sizeof base, "%.*s", (int)strcspn(file, "."), file);
		normalise(base);
		if (!strcmp(base, name))
			return true;
	}
	return false;
}

static err_t read_module(const struct packing *p, const char *name, struct buf *out)
{
	static const char *const endings[] = { "", ".xz", ".zst", ".gz" };
	AUTO_BUF struct buf packed = { 0 };
	char path[PATH_MAX], file[PATH_MAX + 8];

	for (size_t i = 0; i < COUNT_OF(endings) && find(&p->order, name, path); i++) {
		(void)snprintf(file, sizeof file, "%s%s", path, endings[i]);
		if (tree_read_within(p->folder, file, MAX_BYTES, &packed) == ERR_NONE)
			return kernel_decompress(buf_view(&packed), p->why, out);
		if (errno != ENOENT)
			return FAIL_SYS(p->why, "cannot read the module %s", name);
	}
	return FAIL(p->why, ERR_REFUSED, "this kernel lacks the module %s, which the guest needs",
		    name);
}

/* Packages hold no modules.dep; each module lists its own in its .modinfo section. */
static struct cursor dependencies_of(struct cursor module)
{
	static const char key[] = "\0depends=";
	const uint8_t *found =
		module.left ? memmem(module.at, module.left, key, sizeof key - 1) : NULL;
	struct cursor list = { 0 };

	if (!found || cursor_skip(&module, (size_t)(found - module.at) + sizeof key - 1) ||
	    cursor_until(&module, '\0', &list))
		return cursor_of_text("");
	return list;
}

static err_t add_module(struct packing *p, struct cursor spelt, unsigned depth)
{
	AUTO_BUF struct buf module = { 0 };
	char name[NAME_MAX], path[PATH_MAX];

	if (cursor_to_text(spelt, sizeof name, name) || depth > MAX_DEPTH ||
	    p->seen.count == MAX_MODULES)
		return FAIL(p->why, ERR_LIMIT, "this kernel's modules depend on too many others");
	normalise(name);
	if (strings_has(&p->seen, name) || find(&p->built_in, name, path))
		return ERR_NONE;
	if (strings_add(&p->seen, name) != ERR_NONE)
		return FAIL_MEMORY(p->why);
	TRY(read_module(p, name, &module));
	for (struct cursor rest = dependencies_of(buf_view(&module)); rest.left > 0;)
		TRY(add_module(p, cursor_field(&rest, ','), depth + 1));
	(void)snprintf(path, sizeof path, "%s/%02u-%s.ko", p->prefix, ++p->count, name);
	cpio_add(p->out, path, S_IFREG | 0644, buf_view(&module));
	return ERR_NONE;
}

static void begin_folder(struct packing *p, const char *prefix)
{
	p->prefix = prefix;
	cpio_add(p->out, prefix, S_IFDIR | 0755, cursor_of_text(""));
}

static err_t pack(struct packing *p)
{
	char path[PATH_MAX];

	if (tree_read_within(p->folder, "modules.order", MAX_BYTES, &p->order) ||
	    tree_read_within(p->folder, "modules.builtin", MAX_BYTES, &p->built_in))
		return FAIL(p->why, ERR_SYNTAX,
			    "the packages hold no list of the modules; add linux-modules-VERSION, "
			    "or linux-base-VERSION where there is one");
	begin_folder(p, "modules");
	if (find(&p->order, CHECKSUM, path))
		TRY(add_module(p, cursor_of_text(CHECKSUM), 0));
	for (size_t i = 0; i < COUNT_OF(needed); i++)
		TRY(add_module(p, cursor_of_text(needed[i]), 0));
	begin_folder(p, "modules/vsock");
	TRY(add_module(p, cursor_of_text(VSOCK), 0));
	cpio_end(p->out);
	return buf_status(p->out) == ERR_NONE ? ERR_NONE : FAIL_MEMORY(p->why);
}

err_t kernel_pack_modules(int folder, struct why *why, struct buf *out)
{
	struct packing p = { .folder = folder, .out = out, .why = why };
	const err_t err = pack(&p);

	buf_fini(&p.order);
	buf_fini(&p.built_in);
	strings_fini(&p.seen);
	return err;
}
