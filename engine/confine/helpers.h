/* The helpers that can be confined. permitted.c lists what each may call. */
#pragma once

#include <linux/filter.h>

enum helper {
	HELPER_DOORS,
	HELPER_PATH,
	HELPER_SIGNER,       /* during a run, when its files are open */
	HELPER_SIGNER_FILES, /* while it opens or mends a record */
	HELPER_COLLECTOR,
	HELPER_GIT,
	HELPER_WALKER, /* lists and reads the job's files */
	HELPER_COPIER, /* also copies and removes them */
	HELPER_PARSER, /* turns bytes into an answer */
	HELPER_MEDIATOR,
	HELPER_TUNNEL, /* wireguard-go */
	HELPER_SSH,
	HELPER_COUNT,
};

struct helper_filter {
	const char *name;
	const struct sock_fprog *program;
	/* The first Landlock ABI that governs every path which the program lets through. */
	int landlock_abi;
};

/* Written by wall/compile_filters.c when Postern is built. */
extern const struct helper_filter helper_filters[HELPER_COUNT];
