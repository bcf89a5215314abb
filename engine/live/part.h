/* The supervisor's part in keeping a running box and the checkout in step. */
#pragma once

#include "job/part.h"

/* It does nothing but behind the files wall. */
extern const struct job_part live_part;
