/* Keeps the disk bounded: now and then, a run starts with `agentjail prune`. */
#pragma once

#include "plan/plan.h"

void retention_apply(const struct plan *plan);
