#include "base/mapping.h"

#include "base/files.h"

#include <sys/mman.h>

err_t mapping_open(int fd, struct mapping *out)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return ERR_SYS;

	const size_t size = (size_t)status.st_size;
	const void *bytes = size ? mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0) : "";

	if (bytes == MAP_FAILED)
		return ERR_SYS;
	out->bytes = cursor_of(bytes, size);
	return ERR_NONE;
}

err_t mapping_open_file(int dir, const char *name, struct mapping *out)
{
	struct stat status;
	AUTO_FD int fd = tree_open_regular(dir, name, &status);

	return fd < 0 ? ERR_SYS : mapping_open(fd, out);
}

void mapping_close(struct mapping *mapping)
{
	if (mapping->bytes.left > 0)
		(void)munmap((void *)mapping->bytes.at, mapping->bytes.left);
	*mapping = (struct mapping){ 0 };
}
