/* As in ../scarce_memory.h, for a program in which the kit has replaced malloc() already. */
#pragma once

#include "tests/support/leaks.h"

void expect_each_failed_allocation_reported(err_t (*work)(void));
