/* What a signer wrote and sent, as short lines that a test can spell out. */
#pragma once

#include "base/channel.h"

/* Each event from its type on, without quotes. Of run.start, only the type. */
void transcribe_lines(struct cursor lines, struct buf *out);
/* Takes each message that `channel` has read. */
void transcribe_messages(const char *peer, struct channel *channel, struct buf *out);
