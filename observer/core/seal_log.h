/* Keeps the digest of each finished run in the system log, which the run's user cannot rewrite. */
#pragma once

#include <sys/types.h>

#include "common/observer_protocol.h"

/* Does nothing unless both texts have their proper form, since another process has written them. */
void seal_log(const struct observer_seal *seal, uid_t uid);
