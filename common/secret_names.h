/* Telling from a name that its value is secret. Letter case does not matter. */
#pragma once

#include <stdbool.h>

/* GH_PAT and PGPASSWORD, but not SSH_AUTH_SOCK or MAX_THINKING_TOKENS. */
bool variable_is_secret(const char *name);
/* Authorization, Cookie and X-Goog-Api-Key, but not Idempotency-Key. */
bool header_is_secret(const char *name);
