/* Where profiles come from: files, the user's and the system's folders, then the built-in ones.
 * Nothing else in this folder looks at a file system. */
#pragma once

#include "policy/merge.h"

/* A profile_finder. Its context is a struct places. */
int profile_find(void *context, const char *reference, const char *referrer, struct profile_text *found,
                 struct error *error);
