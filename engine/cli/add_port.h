/* What publish and forward share. */
#pragma once

#include "cli/command.h"
#include "policy/ports.h"

/* Gives the exit code. */
int add_port(const struct arguments *arguments, enum port_way way);
