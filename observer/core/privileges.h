/* Giving up capabilities. It must happen before a process has threads. */
#pragma once

#include "common/error.h"

int privileges_keep_for_core(struct error *error);
int privileges_keep_for_spawner(struct error *error);
