/*
 * The job's namespace has one user and one group, so the kernel answers EINVAL to a call that names
 * another. Outside it answers EPERM, and that is the error which programs know to pass over.
 */
#pragma once

#include "base/buf.h"

/* Adds the steps of a filter that give that EPERM, and leave each other call to those after them.
 */
void strangers_refuse(struct buf *steps);
