#include "wall/strangers.h"

#include "wall/filters.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LOW_HALF = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 4 : 0 };

#define UNCHANGED UINT32_MAX
#define LOAD(offset) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)(offset))
#define SKIP(value, if_equal, if_not) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, if_equal, if_not)

/* A letter for each argument: u is a user, and g a group. */
static const struct {
	uint32_t number;
	const char *arguments;
} calls[] = {
#ifdef SYS_chown
	{ SYS_chown, "-ug" },     { SYS_lchown, "-ug" },
#endif
	{ SYS_fchown, "-ug" },    { SYS_fchownat, "--ug" }, { SYS_setuid, "u" },
	{ SYS_setgid, "g" },      { SYS_setreuid, "uu" },   { SYS_setregid, "gg" },
	{ SYS_setresuid, "uuu" }, { SYS_setresgid, "ggg" },
};

static void refuse_all_but(uint32_t own, uint32_t call, size_t argument, struct buf *steps)
{
	const struct sock_filter more[] = {
		LOAD(offsetof(struct seccomp_data, nr)),
		SKIP(call, 0, 6),
		LOAD(offsetof(struct seccomp_data, arch)),
		SKIP(filter_architecture, 0, 4),
		LOAD(offsetof(struct seccomp_data, args) + argument * sizeof(uint64_t) + LOW_HALF),
		SKIP(own, 2, 0),
		SKIP(UNCHANGED, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
	};

	buf_add(steps, more, sizeof more);
}

void strangers_refuse(struct buf *steps)
{
	const uint32_t user = getuid(), group = getgid();

	for (size_t i = 0; i < COUNT_OF(calls); i++)
		for (size_t at = 0; calls[i].arguments[at]; at++)
			if (calls[i].arguments[at] != '-')
				refuse_all_but(calls[i].arguments[at] == 'u' ? user : group,
					       calls[i].number, at, steps);
}
