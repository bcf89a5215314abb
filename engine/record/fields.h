/* The named values of one event, packed to travel to the signer, which checks and writes them. */
#pragma once

#include "base/buf.h"
#include "base/strings.h"

/* Text may be any bytes; the record holds it as valid UTF-8. */
void fields_text(struct buf *fields, const char *key, const char *value);
void fields_number(struct buf *fields, const char *key, uint64_t value);
void fields_flag(struct buf *fields, const char *key, bool value);
void fields_list(struct buf *fields, const char *key, const struct strings *values);
