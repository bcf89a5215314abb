/* Credentials in text, told by their shape or by the name before them. No I/O. */
#pragma once

#include "base/buf.h"

#define REDACTED "REMOVED"

enum redact_kind {
	REDACT_PROSE,   /* instructions and scripts, which a wrong guess would damage */
	REDACT_SETTING, /* one value of a file of settings, where doubt counts against it */
};

/* Whether a key, a variable or an option of that name holds a credential. */
bool redact_is_credential_name(struct cursor name, enum redact_kind kind);
bool redact_holds_private_key(struct cursor text);
/* Adds `text` with REDACTED for each credential, and no login in its URLs. True if it had any. */
bool redact(struct cursor text, enum redact_kind kind, struct buf *out);
