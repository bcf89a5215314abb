/* Settings files of npm, pip and git, as the job may see them. No I/O. */
#pragma once

#include "base/buf.h"

/*
 * Adds `text` without comments, credentials, proxies and the paths of the host's caches. True if a
 * setting was dropped or changed.
 */
bool box_scrub_settings(struct cursor text, struct buf *out);

/*
 * Adds the name and email of a git configuration, as lines for a [user] section. False if only git
 * can tell them, because the file includes others or continues a line.
 */
bool box_scrub_identity(struct cursor text, struct buf *out);
