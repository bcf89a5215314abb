/* /proc, /sys and /dev for the job. These run inside the new namespaces. */
#pragma once

#include "base/err.h"

/* Mounts the job's own processes at `target`. For root, the kernel's settings are read-only. */
MUST_USE err_t kernel_folders_mount_proc(const char *target, struct why *why);
/* Fills the writable folder `dev` with harmless devices, private terminals and an empty shm/. */
MUST_USE err_t kernel_folders_make_dev(const char *dev, struct why *why);
/* All three for the net wall, in place. `scratch` is a writable folder that the job never sees. */
MUST_USE err_t kernel_folders_share(const char *scratch, struct why *why);
