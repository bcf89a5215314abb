#pragma once

#include "base/channel.h"

/* Joins our standard streams and signals to a command in a box, until it ends. Gives the exit code.
 */
int exec_relay(struct channel *box, bool terminal, bool input_sent);
