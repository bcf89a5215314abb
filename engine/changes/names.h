/* What a path's name says about it. Paths are relative, and match in any spelling. No I/O. */
#pragma once

#include "base/buf.h"

/* Adds `path` as the most forgiving file system would read it: NTFS, HFS+ or one without case. */
void names_fold(const char *path, struct buf *out);
/* Whether `path` is `folder` or lies in it. */
bool names_is_within(const char *path, const char *folder);

/* Whether one of its names is ".git". */
bool names_is_in_git(const char *path);
/* The same for what names_fold() gave. It needs no memory. */
bool names_folded_is_in_git(struct cursor rest);
/* Whether its last name is that of a credential file or folder. This one is quick. */
bool names_is_credential(const char *path);
/* The same for any of its names. */
bool names_leads_to_credential(const char *path);
/* Whether it is a file of settings that some users put a login in. This one is quick too. */
bool names_may_hold_login(const char *path);
/* Whether the text of such a file sets a token or a password, other than from a variable. */
bool names_text_holds_login(struct cursor text);
/* Whether its last name is usual for a list of public certificate authorities. */
bool names_is_certificate_bundle(const char *path);
/* What the path steers, such as "a CI workflow", or NULL. */
const char *names_sensitive_kind(const char *path);
