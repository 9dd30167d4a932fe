/* What is kept for each user, so that none can use up another's share. Any thread may call these. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/error.h"

#define USER_CACHE_SIZE (1 << 20)

/* Counts one more client of this user, or fails if there are `limit` already. */
int users_admit(uid_t uid, unsigned limit, struct error *error);
void users_dismiss(uid_t uid);
bool users_have_clients(void);
/* The descriptor of the user's cache, which stays open for good. */
int users_cache(uid_t uid);
