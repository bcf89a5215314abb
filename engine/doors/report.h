/* The doors' channel to the signer. Nothing here blocks. */
#pragma once

#include "doors/state.h"

MUST_USE err_t report_init(struct doors *doors);
/* After each turn of the loop. What nobody waits for may stay queued for a few milliseconds. */
MUST_USE err_t report_flush(struct doors *doors);
/* The signer is behind: take no new connection. */
bool report_is_backed_up(const struct doors *doors);

void report_blocked(struct doors *doors, enum blocked blocked);
void report_blocked_now(struct doors *doors);
void report_upload_cut(struct doors *doors, uint64_t conn, const struct upload_limit *limit);
