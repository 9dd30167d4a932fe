/* Reclaims the private homes and caches of workspaces that are gone, or that no run has used for long. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

/* The bytes that a tree takes on its disk. */
uint64_t disk_use(const char *folder);
int prune_homes(uint64_t age_limit_us, bool is_dry_run, bool is_quiet, struct error *error);
