/* --ssh-agent: the job gets an agent that signs in to the named hosts, and does nothing else. */
#pragma once

#include "job/part.h"

/* It comes after the mediator's part, through which init may have to listen. */
extern const struct job_part ssh_part;
