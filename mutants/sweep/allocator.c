/* Preloaded into Postern's processes, so that the tracer sees allocations as it does calls. */
#include "marker.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);

/* The program's own code, or libc on its behalf, as in strdup(). */
static bool is_own(void *caller)
{
	struct dl_find_object found, libc;

	if (_dl_find_object(caller, &found) != 0 || _dl_find_object(__libc_malloc, &libc) != 0)
		return false;
	return found.dlfo_link_map == libc.dlfo_link_map || !found.dlfo_link_map->l_name[0];
}

static bool must_fail(void *caller)
{
	const int saved = errno;

	(void)syscall(SYS_close,
		      is_own(caller) ? MARKER_OWN_ALLOCATION : MARKER_LIBRARY_ALLOCATION);
	if (errno == ENOMEM)
		return true;
	errno = saved;
	return false;
}

void *malloc(size_t size)
{
	return must_fail(__builtin_return_address(0)) ? NULL : __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
	return must_fail(__builtin_return_address(0)) ? NULL : __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
	return size && must_fail(__builtin_return_address(0)) ? NULL : __libc_realloc(ptr, size);
}
