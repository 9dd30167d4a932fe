/* The socket that launchers connect to. */
#pragma once

#include "common/error.h"

#define OBSERVER_GROUP "agentjail"

/* The socket that systemd passed, -ENOENT if it passed none, or another error. */
int listener_inherit(struct error *error);
/* Makes a socket that only root and `group`, a name or a number, can use. NULL means the usual group. */
int listener_make(const char *path, const char *group, struct error *error);
