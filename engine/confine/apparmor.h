/* AppArmor, which on Ubuntu decides who may use user namespaces. */
#pragma once

#include "base/err.h"

/* Whether it takes the capabilities from the user namespaces of a program with no profile. */
bool apparmor_restricts_namespaces(void);
/* Whether the profile that lifts that restriction for Postern is on this process. */
bool apparmor_excepts_us(void);
/* Whether another profile is enforced on this process, and if so its name. */
bool apparmor_confines_us(struct why *profile);

/* Programs that this process starts from now on do not inherit Postern's profile. */
MUST_USE err_t apparmor_leave_on_exec(struct why *why);
