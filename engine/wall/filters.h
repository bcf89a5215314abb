/* The seccomp programs, which compile_filters.c writes when Postern is built. */
#pragma once

#include <linux/filter.h>
#include <stdint.h>

extern const struct sock_fprog filter_for_job, filter_for_job_without_unix_sockets;
/* By the options of refusals.h. */
extern const struct sock_fprog *const filters_for_jobs[];
/* AUDIT_ARCH_* */
extern const uint32_t filter_architecture;
